"""Real units: how long a pixel is, and which lengths of each class count."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from whatwhere.data.labels import tidy
from whatwhere.errors import UsageError
from whatwhere.runtime.wording import listed

PIXELS = "px"
MILLIMETRES = {"nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3, "in": 25.4}

_LENGTH = re.compile(rf"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d\d?)?) *({'|'.join(MILLIMETRES)}|{PIXELS})?")


class Length(NamedTuple):
    """A number of pixels, or of one of ``MILLIMETRES``."""

    amount: float
    unit: str

    def __str__(self) -> str:
        return f"{self.amount:g} {self.unit}"


class Limits(NamedTuple):
    """The lengths that count, with both ends. None leaves an end open."""

    shortest: Length | None
    longest: Length | None

    def __str__(self) -> str:
        ends = zip(("from", "up to"), self, strict=True)
        return " ".join(f"{word} {end}" for word, end in ends if end)


@dataclass(frozen=True)
class Sizes:
    """What ``--pixel-size`` and ``--size`` say.

    Attributes:
        pixel: The side of a pixel of the picture at its full size, on the part.
        limits: By class. Each keeps its own unit, and so outlasts a change of camera.
    """

    pixel: Length | None = None
    limits: Mapping[str, Limits] = field(default_factory=dict)

    def changed(self, pixel_size: str | None, size: str | Sequence[str]) -> Self:
        """With what the user typed in the place of what it says of the same things."""
        pixel = self.pixel if pixel_size is None else _pixel(pixel_size)
        texts = [size] if isinstance(size, str) else size
        sizes = replace(self, pixel=pixel)
        return replace(sizes, limits={**self.limits, **dict(map(sizes._limits, texts))})

    def of_classes(self, classes: Collection[str]) -> Self:
        """Without the limits that were lifted. It fails if one names none of ``classes``."""
        for label in self.limits:
            if label not in classes:
                known = f"among {listed(sorted(classes))}" if classes else "as the model has none"
                raise UsageError(f"--size {label}: no such class, {known}.")
        return replace(self, limits={label: own for label, own in self.limits.items() if any(own)})

    def renamed(self, name_of: Callable[[str], str]) -> Self:
        """With other names for the classes."""
        return replace(self, limits={name_of(label): own for label, own in self.limits.items()})

    @property
    def measure(self) -> Length | None:
        """What a pixel is in the outputs. None, if the user has asked nothing about sizes."""
        return self.pixel or (Length(1.0, PIXELS) if self.limits else None)

    def counts(self, label: str, pixels: float) -> bool:
        """Whether an object of a class that has limits, and of that length, is within them."""
        shortest, longest = self._in_pixels(self.limits[label])
        return shortest <= pixels <= longest

    def __str__(self) -> str:
        pixel = [f"A pixel is {self.pixel}."] if self.pixel else []
        limits = "; ".join(f"{label} {own}" for label, own in self.limits.items())
        return " ".join(pixel + [f"The lengths that count: {limits}."] * bool(limits))

    def to_json(self) -> dict[str, Any]:
        """The form for a model's header."""
        return {"pixel": self.pixel, "limits": dict(self.limits)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """The inverse of ``to_json``."""
        limits = {label: Limits(*map(_stored, own)) for label, own in saved["limits"].items()}
        return cls(_stored(saved["pixel"]), limits)

    def _limits(self, text: str) -> tuple[str, Limits]:
        label, _, span = text.rpartition("=")
        ends = [_LENGTH.fullmatch(_plain(end)) or end.strip() for end in span.split(":")]
        matches = [end for end in ends if isinstance(end, re.Match)]
        if not label.strip() or len(ends) != 2 or len(matches) + ends.count("") != 2:
            raise UsageError(
                f"--size takes CLASS=MIN:MAX, such as pit=0.5mm:3mm, or pit=0.5mm: for no upper "
                f"limit, and not {text}. Write decimals with a point."
            )
        # As in 0.5:3mm, a bare number has the unit of the other end.
        units = [match[2] for match in matches if match[2]]
        if not self.pixel and set(units) - {PIXELS}:
            raise UsageError(f"--size {text} needs --pixel-size, such as --pixel-size 0.05mm.")
        unit = next(iter(units), self.pixel.unit if self.pixel else PIXELS)
        limits = Limits(
            *(None if isinstance(e, str) else Length(float(e[1]), e[2] or unit) for e in ends)
        )
        shortest, longest = self._in_pixels(limits)
        if shortest > longest:
            raise UsageError(f"--size {text}: no length is within that. The shorter goes first.")
        return tidy(label), limits

    def _in_pixels(self, limits: Limits) -> tuple[float, float]:
        def pixels(length: Length | None, otherwise: float) -> float:
            if length is None:
                return otherwise
            if length.unit == PIXELS:
                return length.amount
            assert self.pixel
            ratio = MILLIMETRES[length.unit] / MILLIMETRES[self.pixel.unit]
            # 0.3 / 0.1 is just short of 3, and an object of exactly a limit's length counts.
            return round(length.amount * ratio / self.pixel.amount, 6)

        return pixels(limits.shortest, 0), pixels(limits.longest, math.inf)


def _pixel(text: str) -> Length:
    match = _LENGTH.fullmatch(_plain(text))
    if not (match and match[2] in MILLIMETRES and 0 < float(match[1]) < math.inf):
        raise UsageError(
            f"--pixel-size takes a length above 0 with its unit, such as 0.05mm, and not {text}. "
            f"Write decimals with a point. The units are {', '.join(MILLIMETRES)}."
        )
    return Length(float(match[1]), match[2])


def _plain(text: str) -> str:
    """Case folding makes the micro sign a Greek mu."""
    return text.strip().casefold().replace("μ", "u")


def _stored(pair: Sequence[Any] | None) -> Length | None:
    return None if pair is None else Length(float(pair[0]), str(pair[1]))
