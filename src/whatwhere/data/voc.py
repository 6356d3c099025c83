"""Read PASCAL VOC, as the challenge, CVAT, labelImg and Roboflow lay it out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from xml.etree import ElementTree

from whatwhere.data.annotations import VOID, AnnotatedPicture, AnnotatedSet, Annotation, turned_box
from whatwhere.data.class_masks import LabelMap, own_masks, pieces, read_instances, read_values
from whatwhere.data.dataset import Entry
from whatwhere.data.finder import FileFinder
from whatwhere.data.labels import tidy
from whatwhere.data.listing import children, is_split, list_folder, subfolders
from whatwhere.data.suffixes import MEDIA, suffix_of
from whatwhere.errors import WhatwhereError
from whatwhere.geometry import Mask

_NOTES = ("annotations", "annotation", "xmls", "labels")
_PICTURES = ("jpegimages", "images")
_CLASS_MASKS, _INSTANCE_MASKS = "SegmentationClass", "SegmentationObject"


def is_voc(folder: Path) -> bool:
    """Whether a folder is laid out as VOC's are, or has XML beside its pictures or its splits'."""
    if (folder / _CLASS_MASKS).is_dir():
        return True
    if (notes := _subfolder(folder, _NOTES)) != folder:
        return bool(_xml_files(notes))
    for place in (folder, *(sub for sub in subfolders(folder) if is_split(sub.name))):
        files = [place / child.name for child in children(place) if suffix_of(child) == ".xml"]
        if any(map(_is_annotation, files[:5])):
            return True
    return False


def read_voc(path: Path) -> AnnotatedSet:
    """Every annotated picture of a folder, or that of one XML file.

    A picture is named by its path below the folder of pictures.
    """
    here = path if path.is_dir() else path.parent
    inside = here.name.casefold() in _NOTES and _subfolder(here.parent, _PICTURES) != here.parent
    folder = here.parent if inside else here
    notes = here if inside else _subfolder(folder, _NOTES)
    finder = FileFinder(_subfolder(folder, _PICTURES))
    files = _xml_files(notes) if path.is_dir() else [path.name]
    found = {name[:-4]: _read_xml(notes, name, finder) for name in files}
    claimed: dict[Path, str] = {}
    for stem, picture in found.items():
        if (other := claimed.setdefault(picture.path, stem)) != stem:
            raise WhatwhereError(
                f"{notes}: {other}.xml and {stem}.xml both name the picture {picture.name}. "
                "Mend the <filename> of one, or remove it."
            )

    masks = list_folder(folder / _CLASS_MASKS).pictures if (folder / _CLASS_MASKS).is_dir() else []
    labels = LabelMap.of(folder, {each.label for p in found.values() for each in p.objects})
    for mask in masks:
        stem = mask.rpartition(".")[0]
        if not files:
            name = finder.find(stem) or stem
            found[stem] = AnnotatedPicture(name, finder.root / name, frozenset(), None, ())
        if stem in found:
            found[stem] = _with_masks(found[stem], folder, mask, labels, drawn=not files)

    if not path.is_dir():
        return AnnotatedSet(folder, list(found.values()))
    for stem, split in _image_sets(folder).items():
        if stem in found:
            found[stem] = replace(found[stem], columns={"split": split})
    listing, annotated = list_folder(finder.root), {picture.path for picture in found.values()}
    others = [
        Entry(name, finder.root / name, None)
        for name in listing.pictures
        if finder.root / name not in annotated
        and not name.startswith((_CLASS_MASKS, _INSTANCE_MASKS))
    ]
    return AnnotatedSet(folder, list(found.values()), others, skipped=tuple(listing.skipped))


def _image_sets(folder: Path) -> dict[str, str]:
    """By stem, the split that lists a picture. Those of Main come before those of Segmentation."""
    return {
        stem.strip(): file.stem
        for task in ("Segmentation", "Main")
        for file in sorted((folder / "ImageSets" / task).glob("*.txt"))
        if is_split(file.stem)
        for stem in file.read_text("utf-8-sig", errors="replace").splitlines()
    }


def _subfolder(folder: Path, names: Sequence[str]) -> Path:
    """The first of these that it has, in any letter case, or else the folder itself."""
    below = {sub.name.casefold(): sub for sub in subfolders(folder)}
    return next((below[name] for name in names if name in below), folder)


def _xml_files(folder: Path) -> list[str]:
    return [name for name in list_folder(folder).documents if suffix_of(name) == ".xml"]


def _is_annotation(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1000).replace(b"\0", b"")
    return b"<annotation>" in start or b"<annotation " in start


def _read_xml(notes: Path, file: str, finder: FileFinder) -> AnnotatedPicture:
    path = notes / file
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
        width, height = (int(float(root.findtext(f"size/{s}") or 0)) for s in ("width", "height"))
        size, first = (width, height) if width and height else None, _first_pixel(root)
        objects = tuple(_annotation(each, first, size) for each in root.findall("object"))
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError, OSError) as error:
        raise WhatwhereError(
            f"{path}: not a VOC annotation ({error}). Mend or remove it."
        ) from error
    given = PureWindowsPath(root.findtext("filename", "").strip() or path.stem)
    stated = str(PurePosixPath(file).parent / given.name)
    # labelImg leaves <filename> as it was when a picture and its XML are renamed.
    names = (stated, given.name if given.anchor else given.as_posix(), file[:-4])
    name = next(filter(None, map(finder.find, names)), None)
    name = name or (stated if suffix_of(stated) in MEDIA else f"{stated}.jpg")
    labels = frozenset(found.label for found in objects)
    return AnnotatedPicture(name, finder.root / name, labels, size, objects)


def _first_pixel(root: ElementTree.Element) -> int:
    """VOC counts pixels from 1 and includes the far edge. Label Studio and CVAT count from 0."""
    from_cvat = root.findtext("source/annotation") == root.findtext("source/image") == "Unknown"
    return 0 if from_cvat or root.findtext("owner/name") == "Label Studio" else 1


def _annotation(
    element: ElementTree.Element, first: int, size: tuple[int, int] | None
) -> Annotation:
    """A box may have been dragged from any corner, and turned in CVAT or roLabelImg."""

    def numbers(parent: str, *tags: str) -> list[float]:
        texts = [element.findtext(f"{parent}/{tag}", "") for tag in tags]
        return list(map(float, texts)) if all(texts) else []

    label = tidy(element.findtext("name", ""))
    if label and (oriented := numbers("robndbox", "cx", "cy", "w", "h", "angle")):
        x, y, width, height, radians = oriented
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        degrees = math.degrees(radians)
    elif label and (edges := numbers("bndbox", "xmin", "ymin", "xmax", "ymax")):
        (x0, x1), (y0, y1) = sorted(edges[::2]), sorted(edges[1::2])
        corners = x0 - first, y0 - first, x1, y1
        degrees = float(element.findtext("attributes/attribute[name='rotation']/value") or 0)
    else:
        raise ValueError("an object lacks its name or its bndbox")
    x0, y0, x1, y1 = turned_box(corners, degrees, size)
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    return Annotation(label, (max(x0, 0), max(y0, 0), x1, y1), difficult)


@dataclass(frozen=True)
class _Masks:
    """A picture's mask files."""

    classes: Path
    instances: Path
    labels: LabelMap
    objects: tuple[Annotation, ...] = ()

    def outlines(self, width: int, height: int) -> dict[str, Mask]:
        return self.labels.read(self.classes, width, height)

    def each(self, width: int, height: int) -> list[Mask]:
        return read_instances(self.instances, width, height) if self.instances.is_file() else []

    def own(self, width: int, height: int) -> list[Mask | None]:
        return own_masks(self.objects, self.outlines(width, height), self.each(width, height))


def _with_masks(
    picture: AnnotatedPicture, folder: Path, name: str, labels: LabelMap, *, drawn: bool
) -> AnnotatedPicture:
    """CVAT, which writes labelmap.txt, keeps polygons and brush strokes in the masks alone."""
    masks = _Masks(folder / _CLASS_MASKS / name, folder / _INSTANCE_MASKS / name, labels)
    objects = picture.objects
    if drawn or labels.path.is_file():
        size = picture.size or read_values(masks.classes).shape[::-1]
        for label, outline in masks.outlines(*size).items():
            if label != VOID and label not in picture.labels:
                own = [m for m in masks.each(*size) if 2 * m.intersection(outline).area > m.area]
                objects += tuple(Annotation(label, m.box) for m in own or pieces(outline))
    return replace(
        picture,
        labels=frozenset(found.label for found in objects),
        objects=objects,
        read_outlines=masks.outlines,
        read_masks=replace(masks, objects=objects).own,
    )
