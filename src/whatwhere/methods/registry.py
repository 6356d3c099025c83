"""The methods by name, and their settings from what users type."""

import dataclasses
import difflib
import math
import os
import pkgutil
from collections.abc import Mapping
from typing import Any, get_type_hints

import numpy as np

from whatwhere.errors import UsageError
from whatwhere.methods.method import Method

# By name, so that a job imports only the method that it runs.
METHODS = {
    "deep": "whatwhere.methods.deep:Deep",
    "milss": "whatwhere.methods.milss:Milss",
    "bag": "whatwhere.methods.bag:Bag",
    "compositions": "whatwhere.methods.compositions:Compositions",
}

_TRUTHS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(
    ["false", "no", "off", "0"], False
)
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def make_method(name: str, settings: Mapping[str, object] | None = None) -> Method[Any]:
    """A method with some of its defaults replaced, by values or by their text."""
    if (name := name.lower()) not in METHODS:
        raise UsageError(f"There is no method {name}. Choose from {', '.join(METHODS)}.")
    method_type: type[Method[Any]] = pkgutil.resolve_name(METHODS[name])
    defaults = dataclasses.asdict(method_type.settings_type())
    kinds = get_type_hints(method_type.settings_type)
    values = {}
    for written, value in (settings or {}).items():
        setting = written.lower().replace("-", "_")
        if setting not in defaults:
            guess = difflib.get_close_matches(setting, defaults, n=1)
            raise UsageError(
                f"The method {name} has no setting {written}. "
                + (f"Did you mean {guess[0]}? " if guess else "")
                + "Its settings and their defaults are: "
                + ", ".join(f"{known}={default}" for known, default in defaults.items())
            )
        values[setting] = _convert(setting, value, kinds[setting])
    try:
        return method_type(method_type.settings_type(**values))
    except ValueError as error:
        raise UsageError(f"Wrong setting for {name}: {error}") from error


def settings_of(method: Method[Any]) -> dict[str, object]:
    """Every setting, by name."""
    return dataclasses.asdict(method.settings)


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
