"""Write Label Studio tasks with predictions: boxes in percent, and masks as brush strokes."""

from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from whatwhere.outputs.formats.export import Export, json_lines, write_lines, write_xml
from whatwhere.results import Mask, Object, Result

LOCAL_FILES = "/data/local-files/?d="
"""The address under which Label Studio serves files from its own disk."""

_LENGTH_BITS = (3, 4, 8, 16)
_LONGEST_RUN = 1 << _LENGTH_BITS[-1]


def write_label_studio(folder: Path, export: Export) -> None:
    """Write tasks.json, and config.xml, the labelling interface that goes with it."""
    tasks = (_task(item.result, export.url_prefix) for item in export.each("Writing tasks"))
    write_lines(folder / "tasks.json", [json_lines(tasks)])
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    for tag, name in (("RectangleLabels", "box"), ("BrushLabels", "mask")):
        control = SubElement(view, tag, name=name, toName="image")
        for label in export.classes:
            SubElement(control, "Label", value=label)
    write_xml(folder / "config.xml", view)


def _task(result: Result, prefix: str) -> dict[str, Any]:
    name = quote(result.picture.lstrip("/") if prefix else result.picture, errors="surrogateescape")
    prediction = {
        "model_version": "whatwhere",
        # The weakest object, so that sorting tasks by score brings the doubtful ones first.
        "score": min((found.score for found in result.objects), default=0.0),
        "result": [region for n, o in enumerate(result.objects) for region in _regions(o, n)],
    }
    address = prefix + ("" if not prefix or prefix.endswith(("/", "=")) else "/") + name
    return {"data": {"image": address}, "predictions": [prediction]}


def _regions(found: Object, number: int) -> list[dict[str, Any]]:
    (x0, y0, x1, y1), width, height = found.box, found.mask.width, found.mask.height
    box = {
        "x": 100 * x0 / width,
        "y": 100 * y0 / height,
        "width": 100 * (x1 - x0) / width,
        "height": 100 * (y1 - y0) / height,
        "rotation": 0,
    }
    brush = {"format": "rle", "rle": brush_runs(found.mask)}
    return [
        {
            "id": f"{name}{number}",
            "type": kind,
            "from_name": name,
            "to_name": "image",
            "original_width": width,
            "original_height": height,
            "image_rotation": 0,
            "score": found.score,
            "value": {**value, kind: [found.label]},
        }
        for name, kind, value in (("box", "rectanglelabels", box), ("mask", "brushlabels", brush))
    ]


def brush_runs(mask: Mask) -> list[int]:
    """Label Studio's bit-packed run lengths of a row-major RGBA picture, as bytes.

    The header is the number of values (32 bits), their width less one (5), and four widths for
    lengths, each less one (4). A run is a 1, which width its length has (2), that length less
    one, and the value.
    """
    inside = mask.to_array().ravel()
    starts = np.concatenate([[0], np.flatnonzero(inside[1:] != inside[:-1]) + 1])
    bits = [f"{4 * inside.size:032b}{7:05b}", *(f"{width - 1:04b}" for width in _LENGTH_BITS)]
    for start, length in zip(starts, 4 * np.diff(starts, append=inside.size), strict=True):
        for rest in range(length, 0, -_LONGEST_RUN):
            bits.append(f"111{min(rest, _LONGEST_RUN) - 1:016b}{255 * int(inside[start]):08b}")
    digits = np.frombuffer("".join(bits).encode(), np.uint8) - ord("0")
    packed: list[int] = np.packbits(digits).tolist()
    return packed
