"""The methods by name, and their settings from what users type."""

import difflib
import math
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from typing import get_type_hints

import numpy as np

from whatwhere.errors import UsageError
from whatwhere.methods.method import AnyMethod
from whatwhere.methods.settings import of_kind

# By name, so that a job imports only the method that it runs.
METHODS = {
    "deep": "whatwhere.methods.deep:Deep",
    "milss": "whatwhere.methods.milss:Milss",
    "bag": "whatwhere.methods.compositions.bag:Bag",
    "compositions": "whatwhere.methods.compositions.pipeline:Compositions",
}

_TRUTHS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(
    ["false", "no", "off", "0"], False
)
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def method_named(name: str) -> type[AnyMethod]:
    """The class of a method, from its name in any letter case."""
    if (name := name.lower()) not in METHODS:
        raise UsageError(f"There is no method {name}. Choose from {', '.join(METHODS)}.")
    method_type: type[AnyMethod] = pkgutil.resolve_name(METHODS[name])
    return method_type


def make_method(name: str, settings: Mapping[str, object] | None = None) -> AnyMethod:
    """A method with some of its defaults replaced, by values or by their text.

    ``published`` brings the values of the method's paper, for the settings that are not named.
    """
    method_type, name = method_named(name), name.lower()
    defaults = {field.name: field.default for field in fields(method_type.settings_type)}
    kinds = get_type_hints(method_type.settings_type)
    values = {}
    for written, value in (settings or {}).items():
        setting = setting_name(written)
        if setting not in defaults:
            guess = difflib.get_close_matches(setting, defaults, n=1)
            raise UsageError(
                f"The method {name} has no setting {written}. "
                + (f"Did you mean {guess[0]}? " if guess else "")
                + "Its settings and their defaults are: "
                + ", ".join(f"{known}={default}" for known, default in defaults.items())
            )
        values[setting] = _convert(setting, value, kinds[setting])
    if values.get("published"):
        values = {**method_type.settings_type.PUBLISHED, **values}
    try:
        return method_type(method_type.settings_type(**values))
    except ValueError as error:
        raise UsageError(f"Wrong setting for {name}: {error}") from error


def setting_name(written: str) -> str:
    """A setting's name, from any letter case, and with hyphens or underscores."""
    return written.lower().replace("-", "_")


def settings_of(method: AnyMethod) -> dict[str, object]:
    """Every setting, by name."""
    return of_kind(method.settings)


def _convert(setting: str, value: object, kind: type) -> object:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    text = str(value.item() if isinstance(value, np.generic) else value).strip()
    try:
        converted = _TRUTHS[text.lower()] if kind is bool else kind(text)
        if kind is not float or math.isfinite(converted):
            return converted
    except (KeyError, ValueError):
        pass
    raise UsageError(f"The setting {setting} takes {_KINDS[kind]}, not {value!r}.")
