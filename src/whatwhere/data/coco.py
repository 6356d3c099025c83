"""Read COCO: boxes, and outlines as polygons or run lengths."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from pycocotools import mask as coco

from whatwhere.data.annotations import AnnotatedPicture, Annotation
from whatwhere.errors import WhatwhereError
from whatwhere.results import Mask

MAX_BYTES = 1 << 30
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def read_coco(path: Path) -> list[AnnotatedPicture]:
    """Every image of a COCO file, in its order. Crowds count as difficult."""
    if path.stat().st_size > MAX_BYTES:
        raise WhatwhereError(f"{path}: COCO files are limited to {MAX_BYTES >> 20} MB. Split it.")
    try:
        return _pictures(path, json.loads(path.read_bytes()))
    except OSError as error:
        raise WhatwhereError(f"{path}: cannot be read ({error.strerror}).") from error
    except MemoryError as error:
        raise WhatwhereError(f"{path}: too large for the memory that is free. Split it.") from error
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise WhatwhereError(
            f"{path}: not a COCO file with images, annotations and categories ({cause})."
        ) from error


def _pictures(path: Path, document: dict[str, Any]) -> list[AnnotatedPicture]:
    names = {category["id"]: str(category["name"]) for category in document["categories"]}
    records: dict[object, list[dict[str, Any]]] = {image["id"]: [] for image in document["images"]}
    for record in document["annotations"]:
        records[record["image_id"]].append(record)
    any_outlines = any(record.get("segmentation") for record in document["annotations"])
    pictures = []
    for image in document["images"]:
        name, own = image["file_name"].replace("\\", "/"), records[image["id"]]
        size = int(image.get("width") or 0), int(image.get("height") or 0)
        labelled = [(names[record["category_id"]], record) for record in own]
        labels = frozenset(label for label, _ in labelled)
        objects = tuple(_annotation(label, rec) for label, rec in labelled if rec.get("bbox"))
        shapes = [(label, record.get("segmentation")) for label, record in labelled]
        outlined = any_outlines and all(shape for _, shape in shapes)
        outlines = partial(_outlines, f"{path}, {name}", shapes) if outlined else None
        pictures.append(
            AnnotatedPicture(
                name, path.parent / name, labels, size if all(size) else None, objects, outlines
            )
        )
    return pictures


def _annotation(label: str, record: dict[str, Any]) -> Annotation:
    x, y, width, height = map(float, record["bbox"])
    flags = record | (record.get("attributes") or {})
    difficult = any(flags.get(flag) in (1, "1") for flag in ("difficult", "iscrowd"))
    return Annotation(label, (x, y, x + width, y + height), difficult)


def _outlines(
    place: str, shapes: list[tuple[str, Any]], width: int, height: int
) -> dict[str, Mask]:
    pieces = defaultdict(list)
    try:
        for label, shape in shapes:
            if isinstance(shape, dict):
                pieces[label].append(_run_lengths(shape, width, height))
            else:
                # pycocotools would take a polygon of two points for a box.
                for ring in (ring for ring in shape if len(ring) >= 6):
                    pieces[label].append(_polygon(ring, width, height))
    except _MALFORMED as error:
        raise WhatwhereError(f"{place}: a segmentation cannot be read ({error}).") from error
    return {label: Mask.union(masks) for label, masks in pieces.items()}


def _run_lengths(shape: dict[str, Any], width: int, height: int) -> Mask:
    mask = Mask.from_rle(shape)
    if (mask.width, mask.height) != (width, height):
        raise ValueError(f"a mask is {mask.width}×{mask.height}, unlike its picture")
    # pycocotools trusts the runs to cover the picture, and may loop for ever if they do not.
    runs = mask.runs
    if sum(runs) != width * height or min(runs) < 0:
        raise ValueError("a mask's runs do not add up to its size")
    return mask


def _polygon(ring: list[float], width: int, height: int) -> Mask:
    # pycocotools takes memory in proportion to a polygon's length.
    if not all(abs(number) <= 10 * max(width, height) for number in ring):
        raise ValueError("a polygon lies far outside its picture")
    return Mask.from_rle(coco.frPyObjects([ring], height, width)[0])
