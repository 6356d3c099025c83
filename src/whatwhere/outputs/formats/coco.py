"""Write COCO: boxes are ``x, y, width, height``, and ids count from 1."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Literal, TypeAlias

from whatwhere.outputs.formats.polygons import to_polygon
from whatwhere.results import Object, Result

Masks: TypeAlias = Literal["polygons", "run lengths"] | None


def write_coco(
    path: Path,
    classes: Sequence[str],
    results: Iterable[Result | None],
    masks: Masks = "run lengths",
    copies: Mapping[str, str] | None = None,
) -> None:
    """Write every picture and its objects, holding one result in memory at a time.

    None stands for a picture that is left out, so that the later ones keep their ids. A label
    that has no object is listed in its picture's ``not_exhaustive_category_ids``, as in LVIS.

    Args:
        copies: By a picture's name, the file that stands in for it.
    """
    category_ids = {name: number for number, name in enumerate(classes, 1)}
    categories = [{"id": n, "name": name, "supercategory": ""} for name, n in category_ids.items()]
    head = {"info": {"description": "whatwhere"}, "licenses": [], "categories": categories}
    annotation_ids, places = count(1), count(1)
    with (
        path.open("w", encoding="ascii") as file,
        tempfile.TemporaryFile("w+", encoding="ascii", dir=path.parent) as annotations,
    ):
        file.write(json.dumps(head).removesuffix("}") + ',\n"images": [')
        for image_id, result in enumerate(results, 1):
            if result is None:
                continue
            size = {"width": result.width, "height": result.height}
            image: dict[str, Any] = {"id": image_id, "file_name": result.picture, **size}
            if copies and result.picture in copies:
                image |= {"file_name": copies[result.picture], "original": result.picture}
            if unfound := set(result.labels) - {found.label for found in result.objects}:
                image["not_exhaustive_category_ids"] = sorted(category_ids[c] for c in unfound)
            file.write(_item(image, next(places)))
            for found in result.objects:
                ids = {
                    "id": next(annotation_ids),
                    "image_id": image_id,
                    "category_id": category_ids[found.label],
                }
                annotations.write(_item(ids | _geometry(found, masks), ids["id"]))
        file.write('\n],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write("\n]}\n")


def _item(record: dict[str, Any], place: int) -> str:
    """A record of a JSON list, on a line of its own."""
    return ("\n" if place == 1 else ",\n") + json.dumps(record, allow_nan=False)


def _geometry(found: Object, masks: Masks) -> dict[str, Any]:
    x0, y0, x1, y1 = found.box
    return {
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": found.mask.area if masks else (x1 - x0) * (y1 - y0),
        "iscrowd": 0,
        "score": float(found.score),
        "segmentation": _segmentation(found, masks),
    }


def _segmentation(found: Object, masks: Masks) -> object:
    if masks == "polygons":
        return [to_polygon(found.mask).round(2).ravel().tolist()]
    return found.mask.to_rle() if masks else []
