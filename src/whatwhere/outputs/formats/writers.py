"""The export formats, by name. A new one is a function and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from whatwhere.errors import UsageError
from whatwhere.outputs.formats.coco import write_coco
from whatwhere.outputs.formats.export import Export
from whatwhere.outputs.formats.label_studio import write_label_studio
from whatwhere.outputs.formats.masks import write_masks
from whatwhere.outputs.formats.megadetector import write_megadetector
from whatwhere.outputs.formats.voc import write_voc
from whatwhere.outputs.formats.yolo import write_yolo


@dataclass(frozen=True)
class Writer:
    """How to write a format into an empty folder.

    Attributes:
        splits: It can tell training pictures from validation pictures.
        copies: It holds the pictures themselves.
        needs_objects: A picture with a label and no object is left out, as it would be learned
            as background.
        keeps_rejected: A picture that a reviewer rejected stays, with no objects, to be drawn on.
    """

    write: Callable[[Path, Export], None]
    splits: bool = False
    copies: bool = False
    needs_objects: bool = False
    keeps_rejected: bool = False


def _write_coco(folder: Path, export: Export, *, masks: bool) -> None:
    splits = export.splits
    files = {"annotations": export.items} | (splits if "val" in splits else {})
    for name, items in files.items():
        results = (item.result for item in items)
        write_coco(folder / f"{name}.json", export.classes, results, masks=masks)


_YOLO = partial(Writer, splits=True, copies=True, needs_objects=True)

WRITERS = {
    "coco": Writer(partial(_write_coco, masks=True), splits=True),
    "coco-boxes": Writer(partial(_write_coco, masks=False), splits=True),
    "yolo": _YOLO(write_yolo),
    "yolo-seg": _YOLO(partial(write_yolo, polygons=True)),
    "voc": Writer(write_voc, splits=True, copies=True),
    "label-studio": Writer(write_label_studio, keeps_rejected=True),
    "megadetector": Writer(write_megadetector),
    "masks": Writer(write_masks),
}


def format_named(name: str) -> str:
    """The key of ``WRITERS`` that a user means, in any letter case."""
    if name.lower() not in WRITERS:
        raise UsageError(f"--format is one of {', '.join(WRITERS)}, not {name!r}.")
    return name.lower()
