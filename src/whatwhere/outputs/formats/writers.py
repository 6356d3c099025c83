"""The export formats, by name. A new one is a function and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from pathlib import Path

from whatwhere.errors import UsageError
from whatwhere.outputs.formats.camtrap_dp import write_camtrap_dp
from whatwhere.outputs.formats.coco import Masks, write_coco
from whatwhere.outputs.formats.copies import (
    browsers_differ,
    is_turned,
    trainers_differ,
    write_stand_ins,
)
from whatwhere.outputs.formats.export import Export
from whatwhere.outputs.formats.instances import write_instances
from whatwhere.outputs.formats.label_studio import write_label_studio
from whatwhere.outputs.formats.masks import write_masks
from whatwhere.outputs.formats.megadetector import write_megadetector
from whatwhere.outputs.formats.pictures import write_crops, write_folders, write_overlays
from whatwhere.outputs.formats.voc import write_voc
from whatwhere.outputs.formats.yolo import write_yolo
from whatwhere.runtime.paths import path_from
from whatwhere.runtime.staging import NONE, Exceptions


class Needs(IntEnum):
    """What a labelled picture must have, since a format says that all else is background."""

    NOTHING = 0
    AN_OBJECT = 1
    EVERY_LABEL = 2


@dataclass(frozen=True)
class Writer:
    """How to write a format into an empty folder.

    Attributes:
        splits: It can tell training pictures from validation pictures.
        copies: It holds the pictures themselves.
        unfit: Which files its readers would see wrong. It holds copies of those, and of frames.
        pairs: Its readers find pictures by stem in one folder, so it copies all of them or none.
        needs: A labelled picture that lacks this is left out.
        joins_frames: It tells of a clip only what its frames' objects do.
        keeps_rejected: A picture that a reviewer rejected stays, with no objects, to be drawn on.
    """

    write: Callable[[Path, Export], None]
    splits: bool = False
    copies: bool = False
    unfit: Callable[[Path], bool] | None = None
    pairs: bool = False
    needs: Needs = Needs.NOTHING
    joins_frames: bool = False
    keeps_rejected: bool = False
    exceptions: Exceptions = NONE


def _write_coco(folder: Path, export: Export, *, masks: Masks) -> None:
    """A copy is named by its path from the folder of the other pictures."""
    written = write_stand_ins(folder, export)
    copies = {
        item.result.picture: path_from(export.root, export.folder / written[item.stem])
        for item in export.items
        if item.copied
    }
    splits = export.splits
    files = {"annotations": export.items} | (splits if len(splits) > 1 else {})
    for name, items in files.items():
        results = (item.result for item in items)
        write_coco(folder / f"{name}.json", export.classes, results, masks, copies)


# Ultralytics saves a JPEG anew if bytes follow its end, and may trust its cache of old labels.
_ULTRALYTICS = Exceptions(unguarded=["images/*.jpg"], outdated=["labels/*.cache"])
_TRAINING = partial(Writer, splits=True, needs=Needs.EVERY_LABEL)
_YOLO = partial(_TRAINING, copies=True, exceptions=_ULTRALYTICS)
_COCO = partial(_TRAINING, unfit=trainers_differ)
_LABEL_STUDIO = partial(Writer, unfit=browsers_differ, keeps_rejected=True)

WRITERS = {
    "coco": _COCO(partial(_write_coco, masks="polygons")),
    "coco-rle": _COCO(partial(_write_coco, masks="run lengths")),
    "coco-boxes": _COCO(partial(_write_coco, masks=None)),
    "yolo": _YOLO(write_yolo),
    "yolo-seg": _YOLO(partial(write_yolo, polygons=True)),
    "voc": _TRAINING(write_voc, copies=True),
    "label-studio": _LABEL_STUDIO(write_label_studio),
    "label-studio-seg": _LABEL_STUDIO(partial(write_label_studio, brushes=True)),
    "megadetector": Writer(write_megadetector, needs=Needs.AN_OBJECT, joins_frames=True),
    "camtrap-dp": Writer(write_camtrap_dp),
    "masks": Writer(write_masks, unfit=is_turned, pairs=True, needs=Needs.EVERY_LABEL),
    "instances": Writer(write_instances, unfit=is_turned, pairs=True, needs=Needs.AN_OBJECT),
    "overlays": Writer(write_overlays, copies=True),
    "crops": Writer(write_crops, copies=True),
    "folders": Writer(write_folders, copies=True),
}


def format_named(name: str) -> str:
    """The key of ``WRITERS`` that a user means, in any letter case."""
    if name.lower() not in WRITERS:
        raise UsageError(f"--format is one of {', '.join(WRITERS)}, not {name!r}.")
    return name.lower()
