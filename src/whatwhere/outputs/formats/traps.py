"""What the formats for camera traps share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from whatwhere.data.dataset import file_of
from whatwhere.errors import UsageError
from whatwhere.outputs.formats.export import Export
from whatwhere.results import Object

_PEOPLE = {"human", "humans", "person", "persons", "people", "homo sapiens", "pedestrian", "hiker"}
_VEHICLES = {"vehicle", "vehicles", "car", "cars", "truck", "trucks", "van", "bus", "tractor"}
_VEHICLES |= {"atv", "quad", "bicycle", "bike", "motorbike", "motorcycle", "snowmobile"}


def kind_of(label: str) -> Literal["animal", "human", "vehicle"]:
    """These formats know three kinds of thing. A class is an animal unless its name says not."""
    name = label.casefold()
    return "human" if name in _PEOPLE else "vehicle" if name in _VEHICLES else "animal"


def relative_paths(export: Export, unread: Iterable[str] = ()) -> tuple[Path, dict[str, str]]:
    """A folder that holds all the files, the export's root if it does, and by name their paths."""
    places = {name: export.root / name for name in unread}
    places |= {item.file_name: file_of(item.entry.path) for item in export.items}
    files = {name: Path(os.path.normpath(path.absolute())) for name, path in places.items()}
    base = Path(os.path.normpath(export.root.absolute()))
    if not all(file.is_relative_to(base) for file in files.values()):
        try:
            base = Path(os.path.commonpath([file.parent for file in files.values()]))
        except ValueError:
            raise UsageError(
                "The pictures lie on several drives, and this format names them from one folder. "
                "Gather them on one drive, and run the job again."
            ) from None
    return base, {name: file.relative_to(base).as_posix() for name, file in files.items()}


def relative_bbox(found: Object) -> list[float]:
    """x, y, width and height, as shares of the picture."""
    (x0, y0, x1, y1), width, height = found.box, found.mask.width, found.mask.height
    shares = x0 / width, y0 / height, (x1 - x0) / width, (y1 - y0) / height
    return [round(share, 6) for share in shares]
