"""What the formats for camera traps share."""

from typing import Literal

from whatwhere.results import Object

_PEOPLE = {"human", "humans", "person", "people", "homo sapiens"}
_VEHICLES = {"vehicle", "vehicles", "car", "truck", "bus", "atv", "bicycle", "motorbike"}


def kind_of(label: str) -> Literal["animal", "human", "vehicle"]:
    """These formats know three kinds of thing. A class is an animal unless its name says not."""
    name = label.casefold()
    return "human" if name in _PEOPLE else "vehicle" if name in _VEHICLES else "animal"


def box_in_shares(found: Object) -> list[float]:
    """x, y, width and height, as shares of the picture."""
    (x0, y0, x1, y1), width, height = found.box, found.mask.width, found.mask.height
    shares = x0 / width, y0 / height, (x1 - x0) / width, (y1 - y0) / height
    return [round(share, 6) for share in shares]
