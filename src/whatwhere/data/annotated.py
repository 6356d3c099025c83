"""A COCO file or a VOC folder, as a data set of labels alone or as the truth."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from whatwhere.data.annotations import AnnotatedPicture
from whatwhere.data.coco import read_coco
from whatwhere.data.dataset import Dataset, Entry
from whatwhere.data.labels import check_classes
from whatwhere.data.voc import is_voc, read_voc
from whatwhere.errors import WhatwhereError


def is_annotated(path: Path) -> bool:
    """Whether the path names a COCO file or a VOC folder."""
    return is_voc(path) if path.is_dir() else path.suffix.lower() == ".json"


def read_annotated(path: Path) -> Dataset:
    """The pictures with their labels, and no boxes.

    COCO's names are relative to the file, to ``images`` beside it or above it, or to the folder
    that its own name ends in, as ``annotations/instances_val2017.json`` goes with ``val2017``.
    """
    if path.is_dir():
        root, pictures = path, read_voc(path)
        names = [picture.path.relative_to(root).as_posix() for picture in pictures]
    else:
        pictures = read_coco(path)
        names = [picture.name for picture in pictures]
        here, split = path.parent, path.stem.rpartition("_")[2]
        roots = [here, here / "images", here.parent / split, here.parent / "images" / split]
        roots.append(here.parent / "images")
        root = max(roots, key=lambda root: sum((root / name).is_file() for name in names[:20]))
    labelled = list(zip(names, (picture.labels for picture in pictures), strict=True))
    check_classes(path, {label: name for name, labels in labelled for label in labels})
    entries = tuple(Entry(name, root / name, labels) for name, labels in labelled)
    return Dataset(root, entries, ("Only the pictures' labels are read, not boxes or masks.",))


class Truth:
    """Annotated pictures, found by name."""

    def __init__(self, pictures: Iterable[AnnotatedPicture]) -> None:
        self.pictures = tuple(pictures)
        self._by_file_name = defaultdict(list)
        for picture in self.pictures:
            parts = PurePosixPath(picture.name).parts or ("",)
            self._by_file_name[parts[-1]].append((parts, picture))

    def find(self, name: str, path: Path | None = None) -> AnnotatedPicture | None:
        """The picture of that name, or else the one that shares most of its end, or of its path's.

        So ``cat/1.jpg`` finds ``pictures/cat/1.jpg``, and ``train/1.jpg`` never ``test/1.jpg``.
        """
        wanted = PurePosixPath(name).parts
        matches = defaultdict(list)
        for parts, picture in self._by_file_name.get(wanted[-1], ()):
            shared = max(_shared_end(parts, wanted), _shared_end(parts, (path or Path()).parts))
            if shared:
                matches[parts == wanted, shared].append(picture)
        if not matches:
            return None
        best, *others = matches[max(matches)]
        if others:
            raise WhatwhereError(
                f"{name} could be the truth's {best.name} or its {others[0].name}. "
                "Name the pictures in the truth as they are named in the data."
            )
        return best

    def mismatch(self, name: str) -> WhatwhereError:
        """The error for pictures, such as ``name``, of which none is in the truth."""
        example = next((picture.name for picture in self.pictures), "none")
        return WhatwhereError(
            f"None of the pictures is in the truth. They have names such as {name}, "
            f"and the truth has names such as {example}."
        )


def _shared_end(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """The length of the shorter path if the longer ends in it, and else 0."""
    length = min(len(first), len(second))
    return length if first[-length:] == second[-length:] else 0


def read_truth(path: Path | str) -> Truth:
    """Read a COCO file or a VOC folder for scoring."""
    path = Path(path)
    if not (is_voc(path) or path.is_file()):
        raise WhatwhereError(f"{path}: neither a COCO file nor a folder with Annotations/*.xml.")
    return Truth(read_voc(path) if path.is_dir() else read_coco(path))
