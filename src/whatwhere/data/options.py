"""What the user says of how their data is to be read."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from inspect import Parameter
from typing import Any

from whatwhere.errors import UsageError
from whatwhere.runtime.signatures import F, spelling_out


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """``whatwhere.train`` explains them.

    Attributes:
        needs_labels: False where examples or a review teach the classes. Data that has no label
            at all is then unlabelled, and not a mistake.
    """

    background: str | None = None
    unlabelled: str | None = None
    layout: str | None = None
    picture_column: str | None = None
    label_column: str | Sequence[str] = ()
    class_column: str | Sequence[str] = ()
    group_column: str | None = None
    label_separator: str | None = None
    bursts: float | str | None = None
    frame_rate: float | None = None
    needs_labels: bool = True

    def __post_init__(self) -> None:
        if self.label_separator == "":
            raise UsageError("--label-separator takes a sign, such as ',' or ' '.")
        if self.frame_rate is not None and not 0 < self.frame_rate < math.inf:
            raise UsageError(f"--frame-rate is frames a second, above 0, not {self.frame_rate:g}.")
        if self.burst_seconds is not None and not 0 <= self.burst_seconds < math.inf:
            raise UsageError(f"--bursts is a number of seconds, such as 5, not {self.bursts}.")

    @property
    def burst_seconds(self) -> float | None:
        """The longest gap within a burst, if ``bursts`` is a number."""
        try:
            return None if self.bursts is None else float(self.bursts)
        except ValueError:
            return None

    @property
    def burst_column(self) -> str | None:
        """``bursts``, if it is no number."""
        return str(self.bursts) if self.bursts and self.burst_seconds is None else None

    def refuse_columns(self, path: os.PathLike[str]) -> None:
        """Fail if a column is named, since ``path`` is no table."""
        named = {
            "--picture-column": self.picture_column,
            "--label-column": self.label_column,
            "--class-column": self.class_column,
            "--group-column": self.group_column,
            "--bursts": self.burst_column,
        }
        for option, value in named.items():
            if value:
                seconds = " Give it a number of seconds." * (option == "--bursts")
                raise UsageError(f"{option} names a column, and {path} is no table.{seconds}")


AS_IT_IS = DataOptions()


def data_options_in(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those among a job's arguments."""
    return {f.name: arguments[f.name] for f in fields(DataOptions) if f.name in arguments}


def with_data_options(*names: str) -> Callable[[F], F]:
    """Spells a job's ``**data_options`` out in its signature: those named, or else all."""
    keywords = (
        Parameter(field.name, Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for field in fields(DataOptions)
        if field.name in names or not (names or field.name == "needs_labels")
    )
    return spelling_out(keywords, before="strict")
