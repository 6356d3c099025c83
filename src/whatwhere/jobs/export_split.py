"""Which of an export's pictures are for training, for validation and for testing."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from whatwhere.arrays import Ints
from whatwhere.data.near_duplicates import near_duplicates
from whatwhere.data.own_split import TEST, TRAIN, VAL, own_split
from whatwhere.data.pictures import read_picture
from whatwhere.data.splits import GroupedSplitter, connected_groups
from whatwhere.data.targets import Targets
from whatwhere.data.thumbnails import SIDE, Thumbnail, thumbnail
from whatwhere.errors import PictureError, WhatwhereError
from whatwhere.jobs.export_choice import Choice
from whatwhere.runtime.parallel import Workers, one_thread, usable_cores
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed

_GLIMPSE_PIXELS = 256 * 256
_ANEW = "--new-split --val 0.2 draws another split."


def split(
    choices: Sequence[Choice], share: float, anew: bool, seed: int, progress: Progress
) -> list[str]:
    """Each picture's part: the user's own, and else with ``share`` of the training for "val"."""
    own = None if anew else own_split([choice.entry for choice in choices])
    if not (own or share):
        return [TRAIN] * len(choices)
    copies, parts = _copies(choices, progress), np.array(own or [TRAIN] * len(choices))
    if own:
        sizes = [f"{own.count(part):,} in {part}" for part in (TRAIN, VAL, TEST) if part in own]
        unused = ", so --val is not used" if share and VAL in own else ""
        progress.say(f"Your own split is kept{unused}: {', '.join(sizes)}. {_ANEW}")
        _check_own(choices, own, copies, progress)
    if share and VAL not in parts:
        training = np.flatnonzero(parts == TRAIN)
        held = _drawn([choices[at] for at in training.tolist()], copies[training], share, seed)
        parts[training[held]] = VAL
    return list(map(str, parts))


def _drawn(choices: Sequence[Choice], copies: Ints, share: float, seed: int) -> Ints:
    labels = [{found.label for found in choice.result.objects} for choice in choices]
    groups = connected_groups(
        [choice.entry.group for choice in choices],
        [choice.entry.burst for choice in choices],
        copies.tolist(),
    )
    splitter = GroupedSplitter(Targets.with_classes(labels)[0], groups)
    reviewed = np.array([choice.reviewed for choice in choices])
    held = splitter.hold_out(share, reviewed, np.random.default_rng(seed % 2**64))
    if not held.any():
        raise WhatwhereError(
            "--val: no group of pictures can be set aside without taking the whole of a class "
            "from training. Add pictures from other groups, or export without --val."
        )
    return np.flatnonzero(held)


def _check_own(
    choices: Sequence[Choice], parts: Sequence[str], copies: Ints, progress: Progress
) -> None:
    sides, classes = defaultdict[int, dict[str, str]](dict), defaultdict[str, set[str]](set)
    for choice, part, original in zip(choices, parts, copies.tolist(), strict=True):
        sides[original].setdefault(part, choice.result.picture)
        classes[part].update(found.label for found in choice.result.objects)
    if parted := [" and ".join(names.values()) for names in sides.values() if len(names) > 1]:
        progress.warn(
            f"Your split parts the copies of {counted(len(parted), 'picture')}, such as "
            f"{parted[0]}, which flatters a trainer's scores. {_ANEW}"
        )
    if untaught := (classes[VAL] | classes[TEST]) - classes[TRAIN]:
        progress.warn(f"Your split has no {listed(sorted(untaught))} in train. {_ANEW}")


def _copies(choices: Sequence[Choice], progress: Progress) -> Ints:
    read = Workers(usable_cores()).map(_thumbnail, choices, light=True)
    thumbnails = list(progress.track(read, "Reading pictures", len(choices)))
    with one_thread():
        alike = near_duplicates(thumbnails, [choice.entry.name for choice in choices], progress)
    return connected_groups(alike.tolist(), [choice.digest for choice in choices])


def _thumbnail(choice: Choice) -> Thumbnail:
    try:
        return thumbnail(read_picture(choice.entry.path, _GLIMPSE_PIXELS).pixels)
    except PictureError:
        # COCO needs no pictures, and a blank thumbnail matches none.
        return np.zeros((SIDE, SIDE), np.uint8)
