"""The export formats, by name. A new one is a function and a line here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from whatwhere.errors import UsageError
from whatwhere.outputs.formats.camtrap_dp import write_camtrap_dp
from whatwhere.outputs.formats.coco import Masks, write_coco
from whatwhere.outputs.formats.export import Export, write_frames
from whatwhere.outputs.formats.label_studio import write_label_studio
from whatwhere.outputs.formats.masks import write_masks
from whatwhere.outputs.formats.megadetector import write_megadetector
from whatwhere.outputs.formats.pictures import write_crops, write_folders, write_overlays
from whatwhere.outputs.formats.voc import write_voc
from whatwhere.outputs.formats.yolo import write_yolo
from whatwhere.outputs.store import path_from
from whatwhere.runtime.staging import NONE, Exceptions


@dataclass(frozen=True)
class Writer:
    """How to write a format into an empty folder.

    Attributes:
        splits: It can tell training pictures from validation pictures.
        copies: It holds the pictures themselves.
        frames: It names the pictures' files, and so holds the frames of clips, which have none.
        needs_objects: A picture with a label and no object is left out, as it would be learned
            as background.
        keeps_rejected: A picture that a reviewer rejected stays, with no objects, to be drawn on.
    """

    write: Callable[[Path, Export], None]
    splits: bool = False
    copies: bool = False
    frames: bool = False
    needs_objects: bool = False
    keeps_rejected: bool = False
    exceptions: Exceptions = NONE


def _write_coco(folder: Path, export: Export, *, masks: Masks) -> None:
    """A frame is named by its exported file's path from the folder of the other pictures."""
    frames = {stem: path_from(export.root, f) for stem, f in write_frames(folder, export).items()}
    splits = export.splits
    files = {"annotations": export.items} | (splits if "val" in splits else {})
    for name, items in files.items():
        results = (replace(i.result, picture=frames.get(i.stem, i.result.picture)) for i in items)
        write_coco(folder / f"{name}.json", export.classes, results, masks)


# Ultralytics saves a JPEG anew if bytes follow its end, and may trust its cache of old labels.
_ULTRALYTICS = Exceptions(unguarded=["images/*.jpg"], outdated=["labels/*.cache"])
_YOLO = partial(Writer, splits=True, copies=True, needs_objects=True, exceptions=_ULTRALYTICS)

WRITERS = {
    "coco": Writer(partial(_write_coco, masks="polygons"), splits=True, frames=True),
    "coco-rle": Writer(partial(_write_coco, masks="run lengths"), splits=True, frames=True),
    "coco-boxes": Writer(partial(_write_coco, masks=None), splits=True, frames=True),
    "yolo": _YOLO(write_yolo),
    "yolo-seg": _YOLO(partial(write_yolo, polygons=True)),
    "voc": Writer(write_voc, splits=True, copies=True),
    "label-studio": Writer(write_label_studio, frames=True, keeps_rejected=True),
    "megadetector": Writer(write_megadetector),
    "camtrap-dp": Writer(write_camtrap_dp),
    "masks": Writer(write_masks),
    "overlays": Writer(write_overlays, copies=True),
    "crops": Writer(write_crops, copies=True),
    "folders": Writer(write_folders, copies=True),
}


def format_named(name: str) -> str:
    """The key of ``WRITERS`` that a user means, in any letter case."""
    if name.lower() not in WRITERS:
        raise UsageError(f"--format is one of {', '.join(WRITERS)}, not {name!r}.")
    return name.lower()
