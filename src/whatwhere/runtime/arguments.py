"""Checks the arguments of public functions against their annotations, before any work."""

import inspect
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from types import NoneType, UnionType
from typing import ParamSpec, SupportsFloat, TypeVar, Union, get_args, get_origin

from whatwhere.errors import UsageError
from whatwhere.runtime.progress import Progress

P = ParamSpec("P")
R = TypeVar("R")

_NAMES: dict[object, str] = {
    str: "text",
    os.PathLike: "a path",
    int: "a whole number",
    float: "a number",
    Mapping: "a dict",
    Sequence: "a list of texts",
    Iterable: "a list",
    NoneType: "None",
}


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """The function, which raises a ``UsageError`` for an argument of the wrong type.

    Whatever Python would take for false, such as None, stands for an empty default.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def checking(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if _fits(value, parameter.annotation) or _is_seed(name, value):
                continue
            if parameter.default or not _is_empty(value):
                wanted = " or ".join(map(_name, _kinds(parameter.annotation)))
                raise UsageError(
                    f"{function.__qualname__}: {name} takes {wanted}, "
                    f"not the {type(value).__name__} {reprlib.repr(value)}."
                )
            bound.arguments[name] = parameter.default
        return function(*bound.args, **bound.kwargs)

    return checking


def _kinds(annotation: object) -> tuple[object, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _fits(value: object, annotation: object) -> bool:
    return any(_is_a(value, kind) for kind in _kinds(annotation))


def _is_a(value: object, kind: object) -> bool:
    """Whether a value can stand in for a type, as a numpy integer can for an int."""
    base = get_origin(kind) or kind
    if base in (bool, inspect.Parameter.empty) or not isinstance(base, type):
        return True
    if base in (int, float):
        if not isinstance(value, SupportsFloat) or getattr(value, "ndim", None):
            return False
        return base is float or float(value).is_integer()
    if base is Mapping:
        return hasattr(value, "items")
    if base is Progress:
        return hasattr(value, "track") and not isinstance(value, type)
    if base in (Sequence, Iterable) and get_args(kind) == (str,):
        # An iterator would be used up by a look at it.
        texts = value if isinstance(value, Sequence) else ()
        return isinstance(value, Iterable) and all(isinstance(text, str) for text in texts)
    return isinstance(value, base)


def _is_seed(name: str, value: object) -> bool:
    """A seed may also be text, as from ``sys.argv``, or any number, such as the time."""
    is_digits = isinstance(value, str) and value.removeprefix("-").isdecimal()
    return name == "seed" and (is_digits or _is_a(value, float))


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, int | str | list | tuple) and not value)


def _name(kind: object) -> str:
    base = get_origin(kind) or kind
    return _NAMES.get(base) or f"a {getattr(base, '__name__', base)}"
