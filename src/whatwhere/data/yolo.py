"""Read YOLO: a text file for each picture, with boxes or polygons as shares of the picture."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import yaml

from whatwhere.data.annotations import (
    MALFORMED,
    AnnotatedPicture,
    AnnotatedSet,
    Annotation,
    by_class,
    polygon_box,
    polygon_mask,
    read_json,
)
from whatwhere.data.dataset import Entry
from whatwhere.data.finder import FileFinder
from whatwhere.data.labels import tidy
from whatwhere.data.listing import children, is_split, list_folder, passed_over, subfolders
from whatwhere.data.suffixes import MEDIA, suffix_of, without_suffix
from whatwhere.data.uploads import as_uploaded, original_name
from whatwhere.errors import WhatwhereError
from whatwhere.geometry import Mask
from whatwhere.runtime.wording import counted

DESCRIPTIONS = (".yaml", ".yml")
MAX_BYTES = 64 << 20
# labelImg's and Label Studio's, CVAT's, and Roboflow's.
_NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels")
_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
# Trainers allow a share to stray this far from 0…1; one in pixels strays much further.
_LEEWAY = 0.5


def is_yolo(folder: Path) -> bool:
    """Whether a folder is a YOLO data set, or its ``images``, or one of its splits."""
    parts = [sub for sub in subfolders(folder) if _is_part(sub.name)]
    if found := _description_in(folder):
        parts = subfolders(folder)
        with suppress(WhatwhereError):
            parts += [root for root in [_Description.of(found).root] if root]
    elif folder.name == "images" and len(parts) < len(subfolders(folder)):
        return False  # They are class folders.
    return any(_has_label_folder(place) or _has_labels_beside(place) for place in (folder, *parts))


def read_yolo(path: Path) -> AnnotatedSet:
    """The pictures that a ``data.yaml`` lists, or those of a folder."""
    description = _Description.of(path)
    root = path if path.is_dir() else path.parent
    sources = description.sources if description.path.parent == root else {}
    root = (sources and description.root) or root
    pictures, unannotated, skipped, lacking = [], [], [], 0
    seen: set[Path] = set()
    renamed = cache(_by_original_name)
    for split, source in sources.items() or [("", [root])]:
        files = []
        for place in source:
            named, unread = _pictures_in(place, root)
            files += [(name, file) for name, file in named if file not in seen]
            seen.update(file for _, file in named)
            skipped += unread
        columns = {"split": split} if split else {}
        texts = [_label_file(file) or _renamed_label_file(file, renamed) for _, file in files]
        # To trainers a picture with no label file is background, but not if few have one yet.
        negative = bool(sources) and 2 * sum(map(bool, texts)) > len(texts)
        for (name, file), text in zip(files, texts, strict=True):
            if text or negative:
                lacking += not text
                pictures.append(_picture(name, file, text, description, columns))
            else:
                unannotated.append(Entry(name, file, None, columns=columns))
    notes = [f"Read as YOLO, with the class names in {description.path}."]
    if not description.names:
        notes = ["Read as YOLO. With no data.yaml or classes.txt, the classes are numbers."]
    if sources and description.base not in ("", ".", "./"):
        notes.append(f"For its path {description.base}, the folder {root} was read.")
    if lacking:
        notes.append(f"With no label file, so negative: {counted(lacking, 'picture')}.")
    notes += [f"{name} is listed there, and does not exist." for name in description.missing]
    if sources and path.is_dir():
        unlisted = [name for name in list_folder(root).pictures if root / name not in seen]
        notes += [passed_over(unlisted, f"not in {description.path.name}")] if unlisted else []
    return AnnotatedSet(root, pictures, unannotated, tuple(notes), tuple(skipped))


@dataclass(frozen=True)
class _Description:
    """A ``data.yaml`` or a list of names.

    Attributes:
        sources: For each split, its folders and its lists of pictures.
        missing: Those that it names, and that are not there.
        keypoints: Whether the numbers after a box are keypoints.
        base, root: Its ``path``, and the folder that was taken for that.
    """

    path: Path
    names: Mapping[int, str]
    sources: Mapping[str, Sequence[Path]]
    missing: Sequence[str] = ()
    keypoints: bool = False
    base: str = ""
    root: Path | None = None

    @classmethod
    def of(cls, path: Path) -> Self:
        if not path.is_dir():
            return cls._from_yaml(path)
        for folder in (path, *path.parents[:2]):
            if found := _description_in(folder):
                return cls._from_yaml(found)
            places = (folder, *subfolders(folder))
            for file in (place / name for place in places for name in _NAME_LISTS):
                if os.path.isfile(file):  # noqa: PTH113
                    return cls(file, _numbered(file), {})
            if not _is_part(folder.name):
                break
        return cls(path, {}, {})

    @classmethod
    def _from_yaml(cls, path: Path) -> Self:
        try:
            fields = _load_yaml(path)
            names = fields.get("names") or [str(number) for number in range(int(fields["nc"]))]
            names = names if isinstance(names, dict) else dict(enumerate([*names]))
            splits = [
                (key, name.replace("\\", "/"))
                for key in _SPLIT_KEYS
                for name in _listed(fields.get(key) or [])
                if name not in ("null", "~")
            ]
            # Roboflow starts each with a ../ that is not meant.
            if "roboflow" in fields:
                splits = [(key, name.removeprefix("../")) for key, name in splits]
            base = fields.get("path", "").replace("\\", "/")
            roots = _roots(path.parent, base)
            root = next((r for r in roots if any(_place(r, name) for _, name in splits)), None)
            places = {split: root and _place(root, split[1]) for split in splits}
            named = {int(number): tidy(name) for number, name in names.items()}
        except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise WhatwhereError(
                f"{path}: not a YOLO description with train and names ({error})."
            ) from error
        sources = defaultdict(list)
        for (key, _), place in places.items():
            if place:
                sources[key].append(place)
        missing = [name for (_, name), place in places.items() if not place]
        return cls(path, named, sources, missing, "kpt_shape" in fields, base, root)


def _load_yaml(path: Path) -> Any:
    """Every value stays text, so that the classes ``no`` and ``007`` keep their names."""
    return yaml.load("\n".join(_lines(path)), yaml.BaseLoader)


def _listed(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]


def _numbered(names: Path) -> dict[int, str]:
    """Label Studio lets people number their classes, and then only its notes have the numbers."""
    with suppress(WhatwhereError, *MALFORMED):
        notes = read_json(names.with_name("notes.json"))
        if [category["name"] for category in notes["categories"]] == _lines(names):
            return {int(category["id"]): tidy(category["name"]) for category in notes["categories"]}
    return dict(enumerate(map(tidy, _lines(names))))


def _roots(here: Path, base: str) -> list[Path]:
    """Where the ``path`` of a description in ``here`` may lead, the likeliest first.

    A trainer starts from its working folder, or from ``datasets`` in it, which may be this folder
    or the one above. Failing that, the path is another machine's, and only its end may be here.
    """
    starts = (here, here / "datasets", here.parent, here.parent / "datasets")
    stated = [start / base for start in starts] if base not in ("", ".", "./") else []
    return [Path(os.path.normpath(root)) for root in (*stated, *_ends(here, base), here)]


def _place(root: Path, name: str) -> Path | None:
    places = (Path(os.path.normpath(root / name)), *_ends(root, name))
    return next(filter(os.path.exists, places), None)


def _ends(root: Path, name: str) -> list[Path]:
    """Under ``root``, ever shorter ends of a path."""
    parts = [part for part in name.split("/") if part not in ("", ".", "..")]
    return [root.joinpath(*parts[start:]) for start in range(len(parts))]


def _description_in(folder: Path) -> Path | None:
    files = [folder / c.name for c in children(folder) if suffix_of(c) in DESCRIPTIONS]
    for file in sorted(files, key=lambda file: file.stem != "data"):
        with suppress(WhatwhereError):
            if file.is_file() and any(line.startswith("names") for line in _lines(file)):
                return file
    return None


def _is_part(name: str) -> bool:
    return is_split(name) or name in ("images", "labels") or name.startswith("obj_")


def _has_label_folder(folder: Path) -> bool:
    twin = _twin(folder, "images", "labels") if "images" in folder.parts[-2:] else None
    labels = folder / "labels" if (folder / "images").is_dir() else twin
    names = list_folder(labels).documents if labels and labels.is_dir() else []
    return any(suffix_of(name) == ".txt" for name in names)


def _has_labels_beside(folder: Path) -> bool:
    names = {child.name for child in children(folder)}
    if not any(
        f"{without_suffix(name)}.txt" in names for name in names if suffix_of(name) in MEDIA
    ):
        return False
    return bool(_Description.of(folder).names)


def _twin(path: Path, old: str, new: str) -> Path | None:
    """The path with the last of its folders named ``old`` renamed."""
    if old not in path.parts:
        return None
    at = len(path.parts) - 1 - path.parts[::-1].index(old)
    return Path(*path.parts[:at], new, *path.parts[at + 1 :])


def _label_file(picture: Path) -> Path | None:
    beside = picture.with_name(f"{without_suffix(picture.name)}.txt")
    files = (_twin(beside, "images", "labels"), beside)
    return next((file for file in files if file and file.is_file()), None)


def _renamed_label_file(
    picture: Path, renamed: Callable[[Path], Mapping[str, list[Path]]]
) -> Path | None:
    """Label Studio may export no pictures, and people then put their own into ``images``."""
    folder = _twin(picture.parent, "images", "labels")
    files = renamed(folder).get(as_uploaded(without_suffix(picture.name)), []) if folder else []
    if len(files) > 1:
        raise WhatwhereError(
            f"{picture} could have the labels in {files[0].name} or in {files[1].name}. Export "
            "from Label Studio again in a format with images."
        )
    return files[0] if files else None


def _by_original_name(folder: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for child in children(folder) if folder.is_dir() else ():
        if suffix_of(child) == ".txt" and (original := original_name(child.name[:-4])):
            files[as_uploaded(original)].append(Path(child))
    return files


def _pictures_in(place: Path, root: Path) -> tuple[list[tuple[str, Path]], list[tuple[str, str]]]:
    """The names and paths in a folder or a list, and the files that are skipped.

    Where only label files came along, they stand for their pictures.
    """
    if not place.is_dir():
        lines = [line.strip().replace("\\", "/") for line in _lines(place) if line.strip()]
        finders = [FileFinder(folder) for folder in dict.fromkeys([place.parent, root])]
        return [_listed_picture(line, finders) for line in lines], []
    listing = list_folder(place)
    names = listing.pictures or [
        name[:-4]
        for name in listing.documents
        if suffix_of(name) == ".txt" and not name.endswith(_NAME_LISTS) and not is_split(name[:-4])
    ]
    return [(_short(name), place / name) for name in names], listing.skipped


def _listed_picture(line: str, finders: Sequence[FileFinder]) -> tuple[str, Path]:
    """A line is relative to its list, or else to the data set.

    Darknet's lists start with the folder that it keeps data sets in.
    """
    tries = ((f, name) for name in (line, line.removeprefix("data/")) for f in finders)
    found = ((f.root, own) for f, name in tries if (own := f.find(name)))
    folder, name = next(found, (finders[0].root, line))
    return _short(name), Path(os.path.normpath(folder / name))


def _short(name: str) -> str:
    """A name without the folders that only YOLO has, so that other data can be matched to it."""
    *folders, file = name.split("/")
    return "/".join(
        [*(part for part in folders if part not in (".", "..") and not _is_part(part)), file]
    )


def _picture(
    name: str, path: Path, text: Path | None, description: _Description, columns: dict[str, str]
) -> AnnotatedPicture:
    rows = list(_rows(text, description)) if text else []
    objects, rings = tuple(found for found, _ in rows), [ring for _, ring in rows]
    labels = [found.label for found in objects]
    masks = partial(_masks, rings)
    return AnnotatedPicture(
        name=name,
        path=path,
        labels=frozenset(labels),
        size=None,
        objects=objects,
        read_outlines=(lambda w, h: by_class(labels, masks(w, h))) if rows and all(rings) else None,
        read_masks=masks,
        relative=True,
        columns=columns,
    )


def _rows(path: Path, description: _Description) -> Iterator[tuple[Annotation, list[float]]]:
    """Each object, with its polygon if it has one."""
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        try:
            label, shares = _parse(line, description)
        except ValueError as error:
            raise WhatwhereError(f"{path}, line {number}: {error}. Mend or remove it.") from error
        if len(shares) == 4:
            x, y, width, height = shares
            corners, shares = [x - width / 2, y - height / 2, x + width / 2, y + height / 2], []
        box = polygon_box([min(max(share, 0), 1) for share in shares or corners])
        yield Annotation(label, box), shares


def _parse(line: str, description: _Description) -> tuple[str, list[float]]:
    try:
        index, *numbers = map(float, line.split())
    except ValueError:
        raise ValueError("a YOLO line holds only numbers, with a point for decimals") from None
    # A detector adds its score at the end.
    shares = numbers[: 4 if description.keypoints else len(numbers) // 2 * 2]
    if len(shares) == 4:
        shares[2:] = map(abs, shares[2:])
    if len(numbers) == 5 and not 0 <= numbers[4] <= 1 and not description.keypoints:
        raise ValueError(f"{numbers[4]:g} is no score; a turned box is given by its four corners")
    if len(shares) < 4 or not all(-_LEEWAY <= share <= 1 + _LEEWAY for share in shares):
        raise ValueError("a YOLO line is a class and then a box or polygon, in shares from 0 to 1")
    if not (math.isfinite(index) and index.is_integer() and index >= 0):
        raise ValueError(f"{index:g} is not the number of a class")
    if description.names and not description.names.get(int(index)):
        raise ValueError(f"{description.path} has no name for the class {index:g}")
    return description.names.get(int(index), str(int(index))), shares


def _masks(rings: Sequence[Sequence[float]], width: int, height: int) -> list[Mask | None]:
    scaled = ((np.reshape(ring, (-1, 2)) * (width, height)).ravel().tolist() for ring in rings)
    return [polygon_mask(ring, width, height) if ring else None for ring in scaled]


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise WhatwhereError(f"{path}: YOLO's files are limited to {MAX_BYTES >> 20} MB.")
        return path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise WhatwhereError(f"{path}: cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise WhatwhereError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
