"""Write MegaDetector's batch JSON: boxes are x, y, width, height, as shares of the picture."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from whatwhere.data.bursts import clip_name
from whatwhere.outputs.formats.export import Export, Item, json_lines, write_lines
from whatwhere.outputs.formats.traps import box_in_shares, kind_of
from whatwhere.results import Object

FORMAT_VERSION = "1.6"

# Other tools count on these three, and look for the species among an object's classifications.
_DETECTED = {"1": "animal", "2": "person", "3": "vehicle"}


def write_megadetector(folder: Path, export: Export) -> None:
    """Write megadetector.json, with one entry for each picture or clip."""
    ids = {name: str(number) for number, name in enumerate(export.classes)}
    images = [_image(items, ids) for items in export.files]
    read = {items[0].file_name for items in export.files}
    images += [
        {"file": name, "failure": why, "detections": None}
        for name, why in export.failures
        if clip_name(name) not in read
    ]
    head = {
        "info": {"format_version": FORMAT_VERSION, "detector": "whatwhere"},
        "detection_categories": _DETECTED,
        "classification_categories": {number: name for name, number in ids.items()},
    }
    lines = [json.dumps(head).removesuffix("}") + ",", f'"images": {json_lines(images)}}}']
    write_lines(folder / "megadetector.json", lines)


def _image(items: Sequence[Item], ids: Mapping[str, str]) -> dict[str, Any]:
    first, frames = items[0], [item.frame for item in items if item.frame]
    image = {"file": first.file_name, "width": first.result.width, "height": first.result.height}
    if frames:
        image |= {"frame_rate": frames[0].rate, "frames_processed": [f.number for f in frames]}
    detections = [
        _detection(found, ids) | ({"frame_number": item.frame.number} if item.frame else {})
        for item in items
        for found in item.result.objects
    ]
    return image | {"detections": detections}


def _detection(found: Object, ids: Mapping[str, str]) -> dict[str, Any]:
    category = {"animal": "1", "human": "2", "vehicle": "3"}[kind_of(found.label)]
    score = round(found.score, 4)
    detection = {"category": category, "conf": score, "bbox": box_in_shares(found)}
    if found.label.casefold() == _DETECTED[category]:
        return detection
    return detection | {"classifications": [[ids[found.label], score]]}
