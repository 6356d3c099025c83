"""Read the masks of MVTec's layout: ``ground_truth/KIND/N_mask.png`` for ``test/KIND/N.png``."""

from pathlib import Path

from whatwhere.data.annotations import AnnotatedPicture, AnnotatedSet, Annotation, by_class
from whatwhere.data.class_masks import pieces
from whatwhere.data.finder import FileFinder
from whatwhere.data.listing import list_folder
from whatwhere.data.pictures import read_picture
from whatwhere.data.suffixes import without_suffix
from whatwhere.results import Mask

MASKS, GOOD = "ground_truth", "good"


def is_mvtec(folder: Path) -> bool:
    """Whether a folder has masks beside its splits, and good pictures."""
    has_good = any((folder / split / GOOD).is_dir() for split in ("train", "test"))
    return has_good and (folder / MASKS).is_dir()


def read_mvtec(folder: Path) -> AnnotatedSet:
    """The good pictures and those that have a mask. Each piece of a mask is an object."""
    finder, pictures = FileFinder(folder / MASKS), []
    for name in list_folder(folder).pictures:
        split, kind, *rest = [*without_suffix(name).split("/"), ""]
        stem = "/".join([kind, *rest[:-1]])
        if kind == GOOD:
            pictures.append(_picture(name, folder / name, kind, []))
        elif split != MASKS and (mask := finder.find(f"{stem}_mask") or finder.find(stem)):
            marked = Mask.from_array(read_picture(finder.root / mask).pixels.max(axis=2) > 0)
            pictures.append(_picture(name, folder / name, kind, pieces(marked)))
    return AnnotatedSet(folder, pictures)


def _picture(name: str, path: Path, kind: str, masks: list[Mask]) -> AnnotatedPicture:
    return AnnotatedPicture(
        name=name,
        path=path,
        labels=frozenset() if kind == GOOD else frozenset([kind]),
        size=(masks[0].width, masks[0].height) if masks else None,
        objects=tuple(Annotation(kind, mask.box) for mask in masks),
        read_outlines=lambda *_: by_class([kind] * len(masks), masks),
        read_masks=lambda *_: masks,
    )
