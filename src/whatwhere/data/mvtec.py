"""Read the masks of MVTec's layout: ``ground_truth/KIND/N_mask.png`` for ``test/KIND/N.png``.

A picture may have several, also in a folder ``ground_truth/KIND/N``, as in MVTec LOCO.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from whatwhere.data.annotations import AnnotatedPicture, AnnotatedSet, Annotation, by_class
from whatwhere.data.class_masks import pieces
from whatwhere.data.finder import folded
from whatwhere.data.listing import list_folder
from whatwhere.data.pictures import read_picture
from whatwhere.data.suffixes import without_suffix
from whatwhere.errors import WhatwhereError
from whatwhere.geometry import Mask

MASKS, GOOD = "ground_truth", "good"
_MASK_ENDING = re.compile(r"[_-](mask|gt|label|seg)([_-]?\d+)?$")


def is_mvtec(folder: Path) -> bool:
    """Whether a folder has masks beside its splits, and good pictures."""
    has_good = any((folder / split / GOOD).is_dir() for split in ("train", "test"))
    return has_good and (folder / MASKS).is_dir()


def read_mvtec(folder: Path) -> AnnotatedSet:
    """The good pictures and those that have a mask. Each piece of a mask is an object."""
    masks, pictures, lacking = _masks_by_picture(folder / MASKS), [], []
    for name in list_folder(folder).pictures:
        split, kind, *rest = [*without_suffix(name).split("/"), ""]
        if kind == GOOD:
            pictures.append(_picture(name, folder / name, kind, []))
        elif split != MASKS and (own := masks.get(folded("/".join([kind, *rest[:-1]])))):
            pictures.append(_picture(name, folder / name, kind, pieces(_marked(own))))
        elif split != MASKS and rest:
            lacking.append(name)
    if lacking and not any(picture.labels for picture in pictures):
        raise WhatwhereError(
            f"{folder / MASKS}: no mask of {lacking[0]}, nor of any other flawed picture. The mask "
            "of test/KIND/N.png is KIND/N_mask.png there, or the files in KIND/N."
        )
    return AnnotatedSet(folder, pictures)


def _masks_by_picture(root: Path) -> dict[str, list[Path]]:
    """The files under each ``KIND/N`` that they may be the masks of, in lower case."""
    masks = defaultdict(list)
    for name in list_folder(root).pictures:
        stem = folded(without_suffix(name))
        for owner in {stem, _MASK_ENDING.sub("", stem), stem.rpartition("/")[0]}:
            masks[owner].append(root / name)
    return masks


def _marked(files: Sequence[Path]) -> Mask:
    masks = [Mask.from_array(read_picture(file).pixels.max(axis=2) > 0) for file in files]
    if len({(mask.width, mask.height) for mask in masks}) > 1:
        raise WhatwhereError(f"{files[0].parent}: the masks of one picture differ in size.")
    return Mask.union(masks)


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
