"""Write a YOLO data set: classes count from 0, and coordinates are shares of the picture."""

from pathlib import Path

import numpy as np
import yaml

from whatwhere.data.own_split import TEST, TRAIN, VAL
from whatwhere.outputs.formats.copies import copy_picture
from whatwhere.outputs.formats.export import Export, write_lines
from whatwhere.outputs.formats.polygons import to_polygon
from whatwhere.results import Object


def write_yolo(folder: Path, export: Export, *, polygons: bool = False) -> None:
    """Write data.yaml, images/SPLIT and labels/SPLIT. A background picture's file is empty."""
    numbers = {name: number for number, name in enumerate(export.classes)}
    splits = export.splits
    for split in splits:
        (folder / "images" / split).mkdir(parents=True)
        (folder / "labels" / split).mkdir(parents=True)
    for item in export.each("Copying pictures"):
        copy_picture(item, folder / "images" / item.split)
        lines = (f"{numbers[o.label]} {_shape(o, polygons)}" for o in item.result.objects)
        write_lines(folder / "labels" / item.split / f"{item.stem}.txt", lines)
    stand_in = next(split for split in (VAL, TEST, TRAIN) if split in splits)
    if stand_in == TRAIN:
        export.progress.say(
            "It validates on its training pictures. To hold some out, export with --val."
        )
    elif stand_in == TEST:
        export.progress.say("It validates on your test pictures. To spare them, export with --val.")
    # With no "path", Ultralytics looks beside this file, so the folder can be moved.
    description = {
        TRAIN: f"images/{TRAIN}",
        VAL: f"images/{stand_in}",
        **({TEST: f"images/{TEST}"} if TEST in splits else {}),
        "nc": len(numbers),
        "names": dict(enumerate(export.classes)),
    }
    text = yaml.safe_dump(description, allow_unicode=True, sort_keys=False)
    write_lines(folder / "data.yaml", [text.rstrip("\n")])


def _shape(found: Object, polygons: bool) -> str:
    """The polygon's corners, or the box's centre and size."""
    x0, y0, x1, y1 = found.box
    box = [((x0 + x1) / 2, (y0 + y1) / 2), (x1 - x0, y1 - y0)]
    points = to_polygon(found.mask) if polygons else np.array(box)
    shares = points / (found.mask.width, found.mask.height)
    return " ".join(f"{share:.6f}" for share in shares.ravel())
