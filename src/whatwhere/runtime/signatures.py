"""Arguments that several functions share, declared once."""

import inspect
from collections.abc import Callable, Iterable
from inspect import Parameter
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def spelling_out(keywords: Iterable[Parameter], before: str) -> Callable[[F], F]:
    """Puts keyword-only parameters, ``before`` another, in place of a function's ``**rest``.

    Only the signature changes, which is what ``help``, Typer and ``checked`` go by.
    """
    spelled = list(keywords)

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        at = list(signature.parameters).index(before)
        later = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in own[at:]]
        vars(function)["__signature__"] = signature.replace(parameters=own[:at] + spelled + later)
        del function.__annotations__[rest.name]
        function.__annotations__.update({each.name: each.annotation for each in spelled})
        return function

    return decorate
