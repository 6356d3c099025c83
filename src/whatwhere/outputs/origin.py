"""How a ``label`` job was called, so that the review can run it again."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.errors import WhatwhereError
from whatwhere.outputs.class_names import ClassChange, Renaming

FILE_NAME = "label-job.json"

NO_MODEL = ""
"""The method of a results folder that holds only pictures, from which nothing is learned yet."""


@dataclass(frozen=True)
class Origin:
    """What a results folder keeps of the call that made it.

    Attributes:
        folder: The working folder, which paths among the arguments are relative to.
        arguments: Those of ``whatwhere.label`` that say what to learn, and how. Empty if unknown.
        data_classes: The classes of the data itself, without those of examples and the review.
            None if it had no labels at all.
        class_changes: How many of the review's changes to classes the results go by.
    """

    folder: str
    arguments: Mapping[str, Any]
    data_classes: Sequence[str] | None
    class_changes: int


def read_origin(out: Path) -> Origin | None:
    """None for the answers of a model, and for a ``label`` job of the first release."""
    if not (path := out / FILE_NAME).is_file():
        return None
    try:
        return Origin(**json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise WhatwhereError(f"{path} is damaged. Delete it, and run the job again.") from error


def write_origin(folder: Path, origin: Origin) -> None:
    """The inverse of ``read_origin``."""
    (folder / FILE_NAME).write_text(json.dumps(asdict(origin), indent=1, default=_plain) + "\n")


def renaming_of(out: Path, classes: Sequence[str], changes: Sequence[ClassChange]) -> Renaming:
    """What the ``classes`` of the results in ``out`` are called now."""
    origin = read_origin(out) if changes else None
    return Renaming.of(classes, changes[origin.class_changes if origin else 0 :])


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else list(value)
