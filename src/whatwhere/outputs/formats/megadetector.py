"""Write MegaDetector's batch JSON: boxes are x, y, width, height, as shares of the picture."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from whatwhere.data.bursts import AT, clip_name
from whatwhere.data.suffixes import CLIPS, suffix_of
from whatwhere.outputs.formats.export import Export, Item, json_lines, write_lines
from whatwhere.outputs.formats.traps import kind_of, relative_bbox, relative_paths
from whatwhere.results import Object

FORMAT_VERSION = "1.6"

# Other tools count on these three, and look for the species among an object's classifications.
_DETECTED = {"1": "animal", "2": "person", "3": "vehicle"}
# The format takes these for clips too, and wants a frame rate even of one that failed.
_CLIPS = CLIPS | {".mpeg", ".mpg", ".flv"}


def write_megadetector(folder: Path, export: Export) -> None:
    """Write megadetector.json, with one entry for each picture or clip."""
    # Timelapse refuses a classification that is named like a category of detection.
    species = [name for name in export.classes if name.casefold() not in _DETECTED.values()]
    ids = {name: str(number) for number, name in enumerate(species)}
    images = {items[0].file_name: _image(items, ids) for items in export.files}
    for name, why in export.failures:
        file = clip_name(name) if AT in name and suffix_of(clip_name(name)) in CLIPS else name
        of_clip = {"frame_rate": -1.0, "frames_processed": []} if suffix_of(file) in _CLIPS else {}
        images.setdefault(file, {"failure": why, "detections": None, **of_clip})
    base, paths = relative_paths(export, images)
    export.progress.say(f"The paths in megadetector.json are relative to {base}.")
    named = ({"file": paths[name], **image} for name, image in images.items())
    head = {
        "info": {"format_version": FORMAT_VERSION, "detector": "whatwhere"},
        "detection_categories": _DETECTED,
        "classification_categories": {number: name for name, number in ids.items()},
    }
    lines = [json.dumps(head).removesuffix("}") + ",", f'"images": {json_lines(named)}}}']
    write_lines(folder / "megadetector.json", lines)


def _image(items: Sequence[Item], ids: Mapping[str, str]) -> dict[str, Any]:
    first, frames = items[0], [item.frame for item in items if item.frame]
    image: dict[str, Any] = {"width": first.result.width, "height": first.result.height}
    if frames:
        image |= {"frame_rate": frames[0].rate, "frames_processed": [f.tick for f in frames]}
    detections = [
        _detection(found, ids) | ({"frame_number": item.frame.tick} if item.frame else {})
        for item in items
        for found in item.result.objects
    ]
    return image | {"detections": detections}


def _detection(found: Object, ids: Mapping[str, str]) -> dict[str, Any]:
    category = {"animal": "1", "human": "2", "vehicle": "3"}[kind_of(found.label)]
    score = round(float(found.score), 4)
    detection = {"category": category, "conf": score, "bbox": relative_bbox(found)}
    if found.label not in ids:
        return detection
    return detection | {"classifications": [[ids[found.label], score]]}
