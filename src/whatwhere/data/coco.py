"""Read COCO and COCO Camera Traps: boxes, and outlines as polygons or run lengths."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from whatwhere.data.annotations import (
    MALFORMED,
    AnnotatedPicture,
    AnnotatedSet,
    Annotation,
    Corners,
    by_class,
    polygon_box,
    polygon_mask,
    read_json,
    turned_box,
)
from whatwhere.data.dataset import Entry
from whatwhere.data.finder import FileFinder
from whatwhere.data.labels import tidy
from whatwhere.errors import WhatwhereError
from whatwhere.geometry import Mask

_Record: TypeAlias = dict[str, Any]


def read_coco(path: Path) -> AnnotatedSet:
    """Every image of a COCO file, in its order. Crowds count as difficult."""
    try:
        return _read(path, read_json(path))
    except MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise WhatwhereError(
            f"{path}: not a COCO file with images, annotations and categories ({cause})."
        ) from error


def _read(path: Path, document: _Record) -> AnnotatedSet:
    images, annotations = document["images"], document["annotations"]
    # Where an export of ours names a copy, the picture meant is still the user's own.
    key = "original" if document.get("info") == {"description": "whatwhere"} else "file_name"
    given = (image.get(key) or image["file_name"] for image in images)
    files = [name.replace("\\", "/").removeprefix("./") for name in given]
    _check_unique(path, "image id", (image["id"] for image in images))
    _check_unique(path, "category id", (category["id"] for category in document["categories"]))
    _check_unique(path, "file_name", files)
    names = {category["id"]: _name(category) for category in document["categories"]}
    records: dict[object, list[_Record]] = {image["id"]: [] for image in images}
    for record in annotations:
        for key, known in (("image_id", records), ("category_id", names)):
            if record[key] not in known:
                raise ValueError(f"an annotation has the {key} {record[key]!r}, which is unknown")
        records[record["image_id"]].append(record)

    empty = _empty_category(document, names)
    single = {record["category_id"] for record in annotations if not _is_crowd(record)}
    any_outlines = any(record.get("segmentation") for record in annotations)
    says_empty = any(record["category_id"] == empty for record in annotations)
    finder = FileFinder.best(_picture_folders(path), files)
    pictures, unannotated = [], []
    for image, name in zip(images, files, strict=True):
        file = finder.root / (finder.find(name) or name)
        group, burst = _text(image.get("location")), _text(image.get("seq_id"))
        columns = {"datetime": str(image["datetime"])} if image.get("datetime") else {}
        if says_empty and not records[image["id"]]:
            unannotated.append(Entry(name, file, None, group, columns, burst))
            continue
        own = [record for record in records[image["id"]] if record["category_id"] != empty]
        width, height = int(image.get("width") or 0), int(image.get("height") or 0)
        size = (width, height) if width and height else None
        labels, place = [names[record["category_id"]] for record in own], f"{path}, {name}"
        shapes = [record.get("segmentation") for record in own]
        boxed = [(at, box) for at, record in enumerate(own) if (box := _box(record, size))]
        outlined = any_outlines and all(shapes)
        pictures.append(
            AnnotatedPicture(
                name=name,
                path=file,
                labels=frozenset(labels),
                size=size,
                objects=tuple(
                    Annotation(labels[at], box, _is_difficult(own[at], single)) for at, box in boxed
                ),
                read_outlines=partial(_outlines, place, labels, shapes) if outlined else None,
                read_masks=partial(_masks, place, [shapes[at] for at, _ in boxed]),
                group=group,
                burst=burst,
                columns=columns,
            )
        )
    background = None if empty is None else names[empty]
    notes = [f"The category {background} is read as negative."] if says_empty else []
    for key, meaning in (("location", "group"), ("seq_id", "burst")):
        if any(_text(image.get(key)) for image in images):
            notes.append(f"Each picture's {key} is its {meaning}.")
    return AnnotatedSet(finder.root, pictures, unannotated, tuple(notes), background=background)


def _name(category: _Record) -> str:
    return tidy(_text(category["name"]) or str(category["id"]))


def _check_unique(path: Path, what: str, values: Iterable[object]) -> None:
    for value, count in Counter(values).most_common(1):
        if count > 1:
            raise WhatwhereError(
                f"{path}: the {what} {value!r} is listed {count} times, as happens when files are "
                "joined. Give each its own, or remove the repeats."
            )


def _picture_folders(path: Path) -> list[Path]:
    """Names are relative to the file, to ``images`` beside it or above it, or to the folder that
    its own name ends in, as ``annotations/instances_val2017.json`` goes with ``val2017``."""
    here, split = path.parent, path.stem.rpartition("_")[2]
    images = here.parent / "images"
    return [here, here / "images", here.parent / split, images / split, images, here / "data"]


def _empty_category(document: _Record, names: dict[Any, str]) -> Any:
    """The id that COCO Camera Traps gives to blank pictures. An empty shelf, though, has a box."""
    empty = next((key for key, name in names.items() if name.casefold() == "empty"), None)
    from_traps = any("location" in image or "seq_id" in image for image in document["images"])
    boxed = any(r["category_id"] == empty and _box(r) for r in document["annotations"])
    return None if boxed and not from_traps else empty


def _text(value: object) -> str | None:
    return None if value is None else str(value).strip() or None


def _is_crowd(record: _Record) -> bool:
    """CVAT, which gives every shape ``occluded``, sets ``iscrowd`` on all that is brushed."""
    return record.get("iscrowd") in (1, "1") and "occluded" not in (record.get("attributes") or {})


def _is_difficult(record: _Record, single: Collection[object]) -> bool:
    """If a category has nothing but crowds, the flag only says that its masks are run lengths."""
    flags = record | (record.get("attributes") or {})
    is_crowd = _is_crowd(record) and record["category_id"] in single
    return is_crowd or flags.get("difficult") in (1, "1", "true")


def _box(record: _Record, size: tuple[int, int] | None = None) -> Corners | None:
    """Its own, or else that of its outline. A damaged outline is named when it is read.

    CVAT writes a rectangle as it was before it was turned, but an outline's box as it lies.
    """
    if record.get("bbox"):
        x, y, width, height = map(float, record["bbox"])
        rotation = (record | (record.get("attributes") or {})).get("rotation")
        degrees = 0 if record.get("segmentation") else float(rotation or 0)
        return turned_box((x, y, x + width, y + height), degrees, size)
    with suppress(*MALFORMED):
        if isinstance(shape := record["segmentation"], dict):
            return _run_lengths(shape).box
        return polygon_box([float(number) for ring in shape for number in ring])
    return None


def _outlines(
    place: str, labels: Sequence[str], shapes: Sequence[Any], width: int, height: int
) -> dict[str, Mask]:
    return by_class(labels, _masks(place, shapes, width, height))


def _masks(place: str, shapes: Sequence[Any], width: int, height: int) -> list[Mask | None]:
    try:
        return [_mask(shape, width, height) for shape in shapes]
    except MALFORMED as error:
        raise WhatwhereError(f"{place}: a segmentation cannot be read ({error}).") from error


def _mask(shape: Any, width: int, height: int) -> Mask | None:
    if shape and isinstance(shape, dict):
        mask = _run_lengths(shape)
        if (mask.width, mask.height) != (width, height):
            raise ValueError(f"a mask is {mask.width}×{mask.height}, unlike its picture")
        return mask
    # pycocotools would take a polygon of two points for a box.
    rings = [polygon_mask(ring, width, height) for ring in shape or () if len(ring) >= 6]
    return Mask.union(rings) if rings else None


def _run_lengths(shape: _Record) -> Mask:
    mask = Mask.from_rle(shape)
    # pycocotools trusts the runs to cover the picture, and may loop for ever if they do not.
    runs = mask.runs
    if sum(runs) != mask.width * mask.height or min(runs) < 0:
        raise ValueError("a mask's runs do not add up to its size")
    return mask
