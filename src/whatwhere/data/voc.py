"""Read a PASCAL VOC folder: boxes in Annotations, class masks in SegmentationClass."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from whatwhere.data.annotations import VOID, AnnotatedPicture, Annotation
from whatwhere.errors import WhatwhereError
from whatwhere.results import Mask

# A class mask of the VOC challenge numbers these from 1.
VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
_VOID_INDEX = 255


def is_voc(folder: Path) -> bool:
    """Whether a folder is laid out as VOC's are."""
    return any((folder / "Annotations").glob("*.xml"))


def read_voc(folder: Path) -> list[AnnotatedPicture]:
    """Every annotated picture, under its bare file name."""
    files = sorted(p for p in (folder / "Annotations").rglob("*.xml") if p.name[0] != ".")
    pictures = [_read_xml(folder, path) for path in files]
    classes = _mask_classes(folder, {found.label for p in pictures for found in p.objects})
    for index, path in enumerate(files):
        mask = folder / "SegmentationClass" / f"{path.stem}.png"
        if mask.is_file():
            pictures[index] = replace(
                pictures[index], read_outlines=partial(_read_class_mask, mask, classes)
            )
    return pictures


def _read_xml(folder: Path, path: Path) -> AnnotatedPicture:
    try:
        root = ElementTree.parse(path).getroot()
        name = PureWindowsPath(root.findtext("filename", "").strip() or path.stem).name
        name += "" if Path(name).suffix else ".jpg"
        width, height = (int(float(root.findtext(f"size/{s}") or 0)) for s in ("width", "height"))
        objects = tuple(map(_annotation, root.findall("object")))
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError, OSError) as error:
        raise WhatwhereError(
            f"{path}: not a VOC annotation ({error}). Mend or remove it."
        ) from error
    size = (width, height) if width and height else None
    labels = frozenset(found.label for found in objects)
    return AnnotatedPicture(name, folder / "JPEGImages" / name, labels, size, objects)


def _annotation(element: ElementTree.Element) -> Annotation:
    """VOC counts pixels from 1 and includes the far edge."""
    corners = [element.findtext(f"bndbox/{edge}", "") for edge in ("xmin", "ymin", "xmax", "ymax")]
    label = element.findtext("name", "").strip()
    if not (label and all(corners)):
        raise ValueError("an object lacks its name or its bndbox")
    x0, y0, x1, y1 = map(float, corners)
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    return Annotation(label, (max(x0 - 1, 0), max(y0 - 1, 0), x1, y1), difficult)


def _mask_classes(folder: Path, labels: set[str]) -> Sequence[str]:
    """The classes numbered from 1 in masks: as labelmap.txt lists them after the background."""
    if not (folder / "labelmap.txt").is_file():
        return VOC_CLASSES if labels <= set(VOC_CLASSES) else ()
    lines = (folder / "labelmap.txt").read_text("utf-8-sig", errors="replace").splitlines()
    names = [line.rsplit(":", 3)[0] for line in lines if line and not line.startswith("# label:")]
    return names[1:]


def _read_class_mask(
    path: Path, classes: Sequence[str], width: int, height: int
) -> dict[str, Mask]:
    try:
        with Image.open(path) as image:
            indices = np.asarray(image)
    except (OSError, Image.DecompressionBombError) as error:
        raise WhatwhereError(f"{path}: cannot be read ({error}). Mend or remove it.") from error
    if indices.shape != (height, width):
        raise WhatwhereError(f"{path}: a class mask must be an indexed PNG of {width}×{height}.")
    names = {_VOID_INDEX: VOID} | dict(enumerate(classes, 1))
    present = np.flatnonzero(np.bincount(indices.ravel())[1:]) + 1
    if unnamed := set(present.tolist()) - set(names):
        raise WhatwhereError(
            f"{path}: no class has the index {min(unnamed)}. List the classes, one a line and the "
            f"background first, in {path.parent.parent / 'labelmap.txt'}."
        )
    return {names[index]: Mask.from_array(indices == index) for index in present.tolist()}
