"""Read Label Studio's own exports: JSON, JSON-MIN, CSV and TSV. Coordinates are in percent."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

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
    turned,
    turned_box,
)
from whatwhere.data.brush import brush_mask
from whatwhere.data.dataset import Entry
from whatwhere.data.finder import FileFinder
from whatwhere.data.labels import tidy
from whatwhere.data.sheet import read_sheet
from whatwhere.data.suffixes import MEDIA, TABLES, suffix_of
from whatwhere.errors import WhatwhereError
from whatwhere.geometry import Mask
from whatwhere.runtime.wording import listed

ANNOTATION_ID = "annotation_id"
"""A column of its tables, which is empty for a picture that nobody has looked at."""

_BOOKKEEPING = {"id", "annotator", ANNOTATION_ID, "created_at", "updated_at", "lead_time"}
_BOOKKEEPING |= {"agreement", "history"}
_ELLIPSE_CORNERS = 64

_Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class _Task:
    """A picture with what a person said of it.

    Attributes:
        regions: The values of each region, with ``original_width`` and ``original_height``.
        choices: What was chosen for the whole picture, by the name of the question.
    """

    address: str
    annotated: bool
    regions: list[_Record]
    choices: dict[str, list[str]]


def is_task_list(path: Path) -> bool:
    """Whether a JSON file starts as a list of records."""
    with suppress(OSError), path.open("rb") as file:
        return b"".join(file.read(1000).removeprefix(b"\xef\xbb\xbf").split()).startswith(b"[{")
    return False


def read_label_studio(path: Path) -> AnnotatedSet:
    """Each task's latest annotation. A model's predictions are never read."""
    try:
        records = _rows(path) if suffix_of(path) in TABLES else read_json(path)
        tasks: dict[str, _Task] = {}
        for task in map(_task, records):
            # The flat forms have a record for each annotation, the latest first.
            if task.address not in tasks or not tasks[task.address].annotated:
                tasks[task.address] = task
        return _read(path, tasks.values())
    except MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise WhatwhereError(
            f"{path}: not a COCO file, nor Label Studio's export of pictures ({cause})."
        ) from error


def labels_in(cell: str) -> frozenset[str] | None:
    """The classes in a cell of its tables. None if the cell is plain text."""
    if (values := _values(cell)) is None:
        return None
    return frozenset(name for value in values for name in (*_labels(value), *_chosen(value)))


def _read(path: Path, tasks: Collection[_Task]) -> AnnotatedSet:
    drawn = {label for task in tasks for region in task.regions for label in _labels(region)}
    questions = sorted({question for task in tasks for question in task.choices})
    if not drawn and len(questions) > 1:
        raise WhatwhereError(
            f"{path}: {listed(questions)} could each hold the labels. Export as CSV, and name the "
            "right one with --label-column."
        )
    finder, pictures, unannotated, passed = FileFinder(path.parent), [], [], set[str]()
    outlined = any(_has_outline(region) for task in tasks for region in task.regions)
    for task in tasks:
        file = finder.root / (finder.find(task.address) or task.address)
        if not task.annotated:
            unannotated.append(Entry(task.address, file, None))
            continue
        # Beside regions, a choice such as "blurred" says something else of the picture.
        chosen = {name for names in task.choices.values() for name in names}
        passed |= chosen - drawn if drawn else set()
        pictures.append(_picture(task, file, chosen & drawn if drawn else chosen, outlined))
    notes = ["Read as Label Studio's export."]
    if passed:
        notes.append(f"Chosen but never drawn, so no classes: {listed(sorted(passed))}.")
    return AnnotatedSet(finder.root, pictures, unannotated, tuple(notes))


def _picture(task: _Task, file: Path, chosen: set[str], any_outlines: bool) -> AnnotatedPicture:
    labels = frozenset(chosen).union(*map(_labels, task.regions))
    shapes = [(label, r) for r in task.regions if _has_extent(r) for label in _labels(r)]
    placed = [(label, region, box) for label, region in shapes if (box := _box(region))]
    names, regions = [label for label, *_ in placed], [region for _, region, _ in placed]
    masks = partial(_masks, task.address, regions)
    outlined = any_outlines and all(map(_has_outline, regions))
    return AnnotatedPicture(
        name=task.address,
        path=file,
        labels=labels,
        size=_size(regions[0]) if regions else None,
        objects=tuple(Annotation(label, box) for label, _, box in placed),
        read_outlines=(lambda w, h: by_class(names, masks(w, h))) if outlined else None,
        read_masks=masks,
    )


def _rows(path: Path) -> list[_Record]:
    if (sheet := read_sheet(path, ["annotationid"])) is None:
        raise ValueError(f"it has no column {ANNOTATION_ID}")
    return [dict(zip(sheet.header, cells, strict=True)) for _, cells in sheet.rows]


def _task(record: _Record) -> _Task:
    if not isinstance(record.get("data"), dict):
        return _flat_task(record)
    given = record.get("annotations") or record.get("completions") or []
    kept = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
    latest: _Record = max(
        kept, key=lambda a: (bool(a.get("ground_truth")), str(a.get("created_at"))), default={}
    )
    regions, choices = _regions(latest.get("result") or []), {}
    for result in latest.get("result") or []:
        # A choice about one region has that region's id.
        if result.get("id") not in regions and (names := _chosen(result.get("value") or {})):
            choices[result["from_name"]] = names
    return _Task(_address(record["data"]), bool(kept), list(regions.values()), choices)


def _regions(results: Sequence[_Record]) -> dict[object, _Record]:
    """By id. One region may be several results: a shape and its label, or a box and its brush."""
    regions: dict[object, _Record] = defaultdict(dict)
    parents = {}
    for number, result in enumerate(results):
        if _is_shape(value := result.get("value") or {}) or _labels(value):
            sizes = {key: result[key] for key in result if key.startswith("original_")}
            regions[key := result.get("id") or number] |= value | sizes
            parents[key] = result.get("parentID")
    for key, parent in parents.items():
        own, outer = regions[key], regions.get(parent)
        is_inner = outer and _has_outline(own) and not _has_outline(outer)
        if outer and is_inner and _labels(own) == _labels(outer):
            outer |= regions.pop(key)
    return dict(regions)


def _flat_task(record: _Record) -> _Task:
    """JSON-MIN and the tables do not tell a single choice from the task's own data."""
    address, regions, choices = _address(record), [], dict[str, list[str]]()
    for key, cell in record.items():
        if key in _BOOKKEEPING or not cell or cell == address:
            continue
        if (values := _values(cell)) is not None:
            regions += [value for value in values if _labels(value)]
            names = [name for value in values for name in _chosen(value)]
        else:
            names = [tidy(cell)] if isinstance(cell, str) else []
        choices |= {key: names} if names else {}
    return _Task(address, bool(record[ANNOTATION_ID]), regions, choices)


def _values(cell: object) -> list[_Record] | None:
    if isinstance(cell, str) and cell.startswith(("[{", '{"')):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    values: list[Any] = cell if isinstance(cell, list) else [cell]
    return values if all(isinstance(value, dict) for value in values) else None


def _address(data: _Record) -> str:
    texts = [value for value in data.values() if isinstance(value, str)]
    found = data.get("image") or next((t for t in texts if suffix_of(t) in MEDIA), None)
    if not isinstance(found, str):
        raise ValueError("a task names no picture")
    return found


def _labels(value: _Record) -> list[str]:
    """They are under ``labels``, ``rectanglelabels``, ``brushlabels`` and so on."""
    names = (name for key in value if key.endswith("labels") for name in value[key])
    return list(dict.fromkeys(map(tidy, names)))


def _chosen(value: _Record) -> list[str]:
    """A taxonomy's choice is a path, of which the last step is the class."""
    names = [*value.get("choices", ()), *(steps[-1] for steps in value.get("taxonomy", ()))]
    return list(map(tidy, names))


def _is_shape(value: _Record) -> bool:
    return "x" in value or _has_outline(value)


def _has_outline(region: _Record) -> bool:
    return any(key in region for key in ("rle", "points", "radiusX"))


def _has_extent(region: _Record) -> bool:
    """A keypoint has none."""
    return "height" in region or _has_outline(region)


def _size(region: _Record) -> tuple[int, int]:
    return int(region["original_width"]), int(region["original_height"])


def _box(region: _Record) -> Corners | None:
    """A rectangle is turned about its first corner. None is for a stroke that was rubbed out."""
    size = width, height = _size(region)
    if "height" in region:
        x, y = region["x"] * width / 100, region["y"] * height / 100
        far = x + region["width"] * width / 100, y + region["height"] * height / 100
        return turned_box((x, y, *far), region.get("rotation") or 0, size, about=(x, y))
    if "rle" in region:
        mask = brush_mask(region["rle"], *size)
        return mask.box if mask.area else None
    return polygon_box(_ring(region))


def _ring(region: _Record) -> list[float]:
    scale = np.divide(_size(region), 100)
    if "points" in region:
        ring: list[float] = (np.array(region["points"], float) * scale).ravel().tolist()
        return ring
    centre, radii = scale * (region["x"], region["y"]), (region["radiusX"], region["radiusY"])
    angles = np.linspace(0, 2 * math.pi, _ELLIPSE_CORNERS, endpoint=False)
    points = centre + scale * radii * np.column_stack([np.cos(angles), np.sin(angles)])
    return turned(points, region.get("rotation") or 0, centre)


def _masks(name: str, regions: Sequence[_Record], width: int, height: int) -> list[Mask | None]:
    def each() -> Iterator[Mask | None]:
        for region in regions:
            if "rle" in region:
                yield brush_mask(region["rle"], width, height)
            else:
                ring = _ring(region) if _has_outline(region) else []
                yield polygon_mask(ring, width, height) if len(ring) >= 6 else None

    try:
        return list(each())
    except MALFORMED as error:
        raise WhatwhereError(f"{name}: an outline cannot be read ({error}).") from error
