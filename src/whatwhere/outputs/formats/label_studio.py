"""Write Label Studio tasks with predictions: boxes in percent, or masks as brush strokes.

An object is one region. Label Studio keeps one shape for each id, and its converters take every
region for an object of its own, whatever links it to another.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from whatwhere.data.dataset import file_of
from whatwhere.errors import UsageError
from whatwhere.outputs.formats.copies import write_stand_ins
from whatwhere.outputs.formats.export import Export, json_lines, write_lines, write_xml
from whatwhere.results import Mask, Object, Result

LOCAL_FILES = "/data/local-files/?d="
"""The address under which Label Studio serves files from its own disk."""

_STEPS = "steps.txt"
_STEPS_TEXT = """\
1. Start Label Studio with these two environment variables set:
     LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true
     LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}
2. Create a project, and paste config.xml into its labelling interface.
3. Under Settings, Cloud Storage, add a source storage of the type Local files for each of these
   paths. Save it, but do not sync it.{storages}
4. Import tasks.json."""

_CONTROLS = {False: ("RectangleLabels", "box"), True: ("BrushLabels", "mask")}
_LENGTH_BITS = (3, 4, 8, 16)
_LONGEST_RUN = 1 << _LENGTH_BITS[-1]


def write_label_studio(folder: Path, export: Export, *, brushes: bool = False) -> None:
    """Write tasks.json, config.xml with its labelling interface, and the steps to take."""
    copies, items = write_stand_ins(folder, export), export.items
    if export.url_prefix is None:
        written = {stem: export.folder / name for stem, name in copies.items()}
        files = [written.get(item.stem) or file_of(item.entry.path) for item in items]
        addresses = _local_addresses(folder, export, [Path(os.path.normpath(f)) for f in files])
    else:
        names = [copies.get(item.stem, item.result.picture) for item in items]
        addresses = [_address(export.url_prefix, name) for name in names]
    pairs = zip(export.each("Writing tasks"), addresses, strict=True)
    write_lines(folder / "tasks.json", [json_lines(_task(i.result, a, brushes) for i, a in pairs)])
    view, (tag, name) = Element("View"), _CONTROLS[brushes]
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    control = SubElement(view, tag, name=name, toName="image")
    for label in export.classes:
        SubElement(control, "Label", value=label)
    write_xml(folder / "config.xml", view)


def _local_addresses(folder: Path, export: Export, files: Sequence[Path]) -> list[str]:
    """Label Studio serves a file only from a storage, which must lie below its document root."""
    try:
        root = Path(
            os.path.commonpath(
                [os.path.normpath(export.root), *{file.parent.parent for file in files}]
            )
        )
    except ValueError:
        raise UsageError(
            "The pictures lie on several drives, and Label Studio serves only one. Export to the "
            "pictures' drive, or give --url-prefix."
        ) from None
    names = [file.relative_to(root) for file in files]
    storages = "".join(f"\n     {root / top}" for top in sorted({name.parts[0] for name in names}))
    write_lines(folder / _STEPS, [_STEPS_TEXT.format(root=root, storages=storages)])
    export.progress.say(
        f"Label Studio shows the pictures after the steps in {export.folder / _STEPS}."
    )
    return [_address(LOCAL_FILES, name.as_posix()) for name in names]


def _address(prefix: str, name: str) -> str:
    name = quote(name.lstrip("/") if prefix else name, errors="surrogateescape")
    return prefix + ("" if not prefix or prefix.endswith(("/", "=")) else "/") + name


def _task(result: Result, address: str, brushes: bool) -> dict[str, Any]:
    is_whole = {found.label for found in result.objects}.issuperset(result.labels)
    prediction = {
        "model_version": "whatwhere",
        # The weakest object, so that sorting tasks by score brings the doubtful ones first.
        "score": min((found.score for found in result.objects), default=0.0) if is_whole else 0.0,
        "result": [_region(found, n, brushes) for n, found in enumerate(result.objects)],
    }
    return {"data": {"image": address}, "predictions": [prediction]}


def _region(found: Object, number: int, brush: bool) -> dict[str, Any]:
    tag, name = _CONTROLS[brush]
    shape = {"format": "rle", "rle": brush_runs(found.mask)} if brush else _rectangle(found)
    return {
        "id": f"{name}{number}",
        "type": tag.lower(),
        "from_name": name,
        "to_name": "image",
        "original_width": found.mask.width,
        "original_height": found.mask.height,
        "image_rotation": 0,
        "score": found.score,
        "value": {**shape, tag.lower(): [found.label]},
    }


def _rectangle(found: Object) -> dict[str, Any]:
    (x0, y0, x1, y1), width, height = found.box, found.mask.width, found.mask.height
    return {
        "x": 100 * x0 / width,
        "y": 100 * y0 / height,
        "width": 100 * (x1 - x0) / width,
        "height": 100 * (y1 - y0) / height,
        "rotation": 0,
    }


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
