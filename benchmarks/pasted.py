"""Pictures pasted off centre on backgrounds of four times their area, so that place is no clue."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from whatwhere.data import Entry, read_dataset
from whatwhere.data.annotated import Truth, read_truth

LEAST_OFFSET = 0.25
"""From the middle along one axis, as a share of the room that the picture has to move in."""


def paste(
    entries: Sequence[Entry], truth: Truth, backgrounds: Path, folder: Path
) -> tuple[list[Entry], Truth]:
    """Write the pictures to a new folder. The backgrounds are the negatives of that table."""
    grounds = [entry.path for entry in read_dataset(backgrounds).entries if not entry.labels]
    classes = sorted({label for entry in entries for label in entry.labels})
    rng, pasted, images, boxes = np.random.default_rng(0), [], [], []
    folder.mkdir()
    for number, entry in enumerate(entries):
        picture, name = Image.open(entry.path).convert("RGB"), f"{number}.jpg"
        width, height = 2 * picture.width, 2 * picture.height
        ground = Image.open(rng.choice(grounds)).convert("RGB").resize((width, height))
        while np.abs((place := rng.random(2)) - 0.5).max() < LEAST_OFFSET:
            pass
        left, top = (place * picture.size).astype(int).tolist()
        ground.paste(picture, (left, top))
        ground.save(folder / name, quality=95)
        pasted.append(replace(entry, name=name, path=folder / name))
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for one in truth.find(entry.name, entry.path).objects:
            (x0, y0, x1, y1), label = one.box, classes.index(one.label)
            box = [left + x0, top + y0, x1 - x0, y1 - y0]
            boxes.append({"id": len(boxes), "image_id": number, "category_id": label, "bbox": box})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes)]
    coco = {"images": images, "annotations": boxes, "categories": categories}
    (folder / "truth.json").write_text(json.dumps(coco))
    return pasted, read_truth(folder / "truth.json")
