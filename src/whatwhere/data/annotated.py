"""Other tools' boxes and masks, as a data set of labels alone or as the truth."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from whatwhere.data.annotations import AnnotatedPicture, AnnotatedSet
from whatwhere.data.coco import read_coco
from whatwhere.data.dataset import Dataset, Entry, Location, file_of
from whatwhere.data.finder import folded
from whatwhere.data.label_studio import is_task_list, read_label_studio
from whatwhere.data.listing import list_folder, subfolders
from whatwhere.data.mvtec import is_mvtec, read_mvtec
from whatwhere.data.suffixes import TABLES, suffix_of, without_suffix
from whatwhere.data.uploads import as_uploaded, original_name
from whatwhere.data.voc import is_voc, read_voc
from whatwhere.data.yolo import DESCRIPTIONS, is_yolo, read_yolo
from whatwhere.errors import WhatwhereError
from whatwhere.runtime.staging import written_into

ONLY_LABELS = "Only the pictures' labels are read, not boxes or masks."
_ROBOFLOW_COCO = "_annotations.coco.json"
_LABEL_STUDIO_COCO = ("result.json", "result_coco.json")


def find_reader(path: Path) -> Callable[[Path], AnnotatedSet] | None:
    """The reader for COCO, VOC, YOLO or Label Studio's JSON; None for anything else."""
    if not path.is_dir():
        if suffix_of(path) == ".zip":
            raise WhatwhereError(f"{path} is an archive. Unpack it, and give the folder.")
        if suffix_of(path) == ".json" and path.is_file() and is_task_list(path):
            return read_label_studio
        readers = {".json": read_coco, ".xml": read_voc} | dict.fromkeys(DESCRIPTIONS, read_yolo)
        return readers.get(suffix_of(path))
    if written_into(path) and list_folder(path).ours:
        return None  # What looks like another tool's files is an export among class folders.
    if _roboflow_files(path):
        return _read_roboflow
    for file in (path / name for name in _LABEL_STUDIO_COCO):
        if file.is_file() and all(map(_is_no_class, subfolders(path))):
            return lambda _: (find_reader(file) or read_coco)(file)
    return read_voc if is_voc(path) else read_yolo if is_yolo(path) else None


def _is_no_class(folder: Path) -> bool:
    """Results that were put into the data's folder have no pictures of the user's."""
    return folder.name == "images" or not list_folder(folder).pictures


def as_dataset(annotated: AnnotatedSet) -> Dataset:
    """The pictures with their labels, and no boxes."""
    root = annotated.root

    def name_of(location: Location) -> str:
        path = file_of(location)
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    entries = [
        Entry(name_of(p.path), p.path, p.labels, p.group, p.columns, p.burst) for p in annotated
    ]
    others = [replace(entry, name=name_of(entry.path)) for entry in annotated.unannotated]
    notes = [ONLY_LABELS, *annotated.notes]
    if others:
        notes.append(f"Not annotated, so unlabelled: {others[0].name} ({len(others)} in all).")
    return Dataset(root, (*entries, *others), tuple(notes), annotated.skipped, annotated.background)


def _roboflow_files(folder: Path) -> list[Path]:
    files = (place / _ROBOFLOW_COCO for place in (folder, *subfolders(folder)))
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113


def _read_roboflow(folder: Path) -> AnnotatedSet:
    """Roboflow writes a COCO file into the folder of each split."""
    pictures = [
        replace(picture, columns={"split": file.parent.name})
        for file in _roboflow_files(folder)
        for picture in read_coco(file)
    ]
    listing, annotated = list_folder(folder), {picture.path for picture in pictures}
    others = [Entry(n, folder / n, None) for n in listing.pictures if folder / n not in annotated]
    return AnnotatedSet(folder, pictures, others, skipped=tuple(listing.skipped))


class Truth:
    """Annotated pictures, found by name."""

    def __init__(self, pictures: Iterable[AnnotatedPicture]) -> None:
        self.pictures = tuple(pictures)
        self._by_stem = defaultdict(list)
        for picture in self.pictures:
            for renamed, name in enumerate([picture.name, _before_upload(picture.name)]):
                if parts := PurePosixPath(name or "").parts:
                    key = as_uploaded(without_suffix(parts[-1]))
                    self._by_stem[key].append((parts, picture, bool(renamed)))

    def find(self, name: str, path: Location | None = None) -> AnnotatedPicture | None:
        """The picture of that name, or else the one that shares most of its end, or of its path's.

        So ``cat/1.jpg`` finds ``pictures/cat/1.jpg``, and ``train/1.jpg`` never ``test/1.jpg``.
        Letter case, Unicode form and a missing extension count only between equals. Failing all
        that, the truth or the data may have been renamed by Label Studio.
        """
        found = self._matches(name, path, renamed=False) or self._matches(name, path, renamed=True)
        if not found and (original := original_name(name)):
            found = self._matches(original, path, renamed=False)
        if len(found) > 1:
            same = found[0].name == found[1].name
            first, second = (p.path if same else p.name for p in found[:2])
            raise WhatwhereError(
                f"{name} could be the truth's {first} or its {second}. "
                "Name the pictures in the truth as they are named in the data."
            )
        return found[0] if found else None

    def _matches(
        self, name: str, path: Location | None, *, renamed: bool
    ) -> list[AnnotatedPicture]:
        """Those that fit best, by their names in the truth or by those that they had before."""
        wanted, located = PurePosixPath(name).parts, path.parts if isinstance(path, Path) else ()
        matches, fold = defaultdict(list), as_uploaded if renamed else folded
        for parts, picture, kind in self._by_stem.get(as_uploaded(without_suffix(wanted[-1])), ()):
            if kind != renamed or (renamed and _is_copy_of_another(picture, path)):
                continue
            if shared := max(_shared_end(parts, wanted, fold), _shared_end(parts, located, fold)):
                rank = parts == wanted, shared, parts[-1] == wanted[-1], picture.path == path
                matches[rank].append(picture)
        return matches[max(matches)] if matches else []

    def mismatch(self, name: str) -> WhatwhereError:
        """The error for pictures, such as ``name``, of which none is in the truth."""
        example = next((picture.name for picture in self.pictures), "none")
        return WhatwhereError(
            f"None of the pictures is in the truth. They have names such as {name}, "
            f"and the truth has names such as {example}."
        )


def _before_upload(name: str) -> str | None:
    """Label Studio's exports also put every picture into one folder, ``images``."""
    folder, _, file = name.rpartition("/")
    return original_name(name) or (file if folder == "images" else None)


def _is_copy_of_another(picture: AnnotatedPicture, path: Location | None) -> bool:
    """Two cameras' files may have one name, and then the export's own copies tell them apart."""
    is_copy = picture.path.name == picture.name.rpartition("/")[2] and picture.path.is_file()
    if not (is_copy and isinstance(path, Path) and path.is_file()):
        return False
    return not filecmp.cmp(picture.path, path, shallow=False)


def _shared_end(first: Sequence[str], second: Sequence[str], fold: Callable[[str], str]) -> int:
    """The length of the shorter path if the longer ends in it, and else 0."""
    length = min(len(first), len(second))
    if not length:
        return 0
    (*folders, one), (*others, other) = (map(fold, p[-length:]) for p in (first, second))
    same_file = one in (other, without_suffix(other)) or without_suffix(one) == other
    return length if same_file and folders == others else 0


def read_truth(path: Path | str) -> Truth:
    """Read boxes and masks: COCO, VOC, YOLO, Label Studio's export or MVTec's masks."""
    path = Path(path).absolute()
    if path.is_file():
        other = read_label_studio if suffix_of(path) in TABLES else read_coco
        annotated = (find_reader(path) or other)(path)
    elif path.is_dir():
        annotated = (find_reader(path) or _reader_of_sidecars(path))(path)
    else:
        raise WhatwhereError(f"{path}: neither a COCO file nor a VOC or YOLO data set.")
    pictures = annotated.pictures
    if any(picture.relative and picture.read_outlines for picture in pictures):
        # Among YOLO's polygons, a picture with no object is outlined too.
        pictures = [p if p.objects else replace(p, read_outlines=lambda *_: {}) for p in pictures]
    return Truth(pictures)


def _reader_of_sidecars(folder: Path) -> Callable[[Path], AnnotatedSet]:
    """Class folders are data by their names, but may have a few pictures' boxes beside them."""
    if is_mvtec(folder):
        return read_mvtec
    if any(folder.glob("task-*-annotation-*-by-*")):
        raise WhatwhereError(
            f"{folder}: Label Studio's brush masks do not say which picture each is of. Export "
            "from it again as JSON."
        )
    suffixes = set(map(suffix_of, list_folder(folder).documents))
    if not suffixes & {".xml", ".txt"}:
        raise WhatwhereError(f"{folder}: neither a COCO file nor a VOC or YOLO data set.")
    return read_voc if ".xml" in suffixes else read_yolo
