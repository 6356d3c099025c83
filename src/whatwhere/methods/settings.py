"""The three kinds of setting. Each enters only the cache keys that it must."""

import dataclasses
from enum import Enum
from typing import Any, TypeVar

T = TypeVar("T")


class Kind(Enum):
    """What has to be done again when a setting changes."""

    FEATURE = "every picture is described or encoded again"
    TRAINING = "the model is learned again"
    INFERENCE = "only the answers; it may change when a model is loaded"


def feature(default: T) -> T:
    """A field of a method's settings that shapes each picture's signatures."""
    return dataclasses.field(default=default, metadata={"kind": Kind.FEATURE})


def training(default: T) -> T:
    """A field that shapes what is learned, or the held-out scores that calibrate it."""
    return dataclasses.field(default=default, metadata={"kind": Kind.TRAINING})


def inference(default: T) -> T:
    """A field that a trained model can be given anew."""
    return dataclasses.field(default=default, metadata={"kind": Kind.INFERENCE})


def of_kind(settings: Any, *kinds: Kind) -> dict[str, object]:
    """By name, the settings of some kinds, or with none named all of them."""
    return {
        field.name: getattr(settings, field.name)
        for field in dataclasses.fields(settings)
        if not kinds or field.metadata["kind"] in kinds
    }
