"""Write MegaDetector's batch JSON: boxes are x, y, width, height, as shares of the picture."""

import json
from pathlib import Path
from typing import Any

from whatwhere.outputs.formats.export import Export, json_lines, write_lines
from whatwhere.results import Object

FORMAT_VERSION = "1.4"


def write_megadetector(folder: Path, export: Export) -> None:
    """Write megadetector.json. Our classes are its detection categories; it keeps 0 for empty."""
    ids = {name: str(number) for number, name in enumerate(export.classes, 1)}
    images: list[dict[str, Any]] = [
        {
            "file": item.result.picture,
            "width": item.result.width,
            "height": item.result.height,
            "detections": [_detection(found, ids[found.label]) for found in item.result.objects],
        }
        for item in export.items
    ]
    images += [{"file": name, "failure": why, "detections": None} for name, why in export.failures]
    head = {
        "info": {"format_version": FORMAT_VERSION, "detector": "whatwhere"},
        "detection_categories": {number: name for name, number in ids.items()},
    }
    lines = [json.dumps(head).removesuffix("}") + ",", f'"images": {json_lines(images)}}}']
    write_lines(folder / "megadetector.json", lines)


def _detection(found: Object, category: str) -> dict[str, Any]:
    (x0, y0, x1, y1), width, height = found.box, found.mask.width, found.mask.height
    shares = x0 / width, y0 / height, (x1 - x0) / width, (y1 - y0) / height
    box = [round(share, 6) for share in shares]
    return {"category": category, "conf": round(found.score, 4), "bbox": box}
