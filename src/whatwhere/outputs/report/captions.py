"""Short names for pictures, which still tell them apart."""

from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest


def short_names(names: Sequence[str], wanted: Iterable[int]) -> dict[int, str]:
    """For some places in ``names``: the file's name, and the folders in which namesakes differ.

    So ``2025/north/DCIM/1.jpg`` becomes ``north/…/1.jpg`` beside ``2025/south/DCIM/1.jpg``.
    """
    files = {place: names[place].rpartition("/")[2] for place in wanted}
    namesakes: dict[str, set[str]] = {file: set() for file in files.values()}
    for name in names:
        if (file := name.rpartition("/")[2]) in namesakes:
            namesakes[file].add(name)
    telling = {file: _telling_levels(own) for file, own in namesakes.items()}
    return {place: _shortened(names[place], telling[file]) for place, file in files.items()}


def _telling_levels(names: Iterable[str]) -> set[int]:
    """Counted from the file, which is level 0."""
    levels = zip_longest(*(name.split("/")[::-1] for name in names))
    return {0} | {level for level, parts in enumerate(levels) if len(set(parts)) > 1}


def _shortened(name: str, levels: set[int]) -> str:
    parts = list(enumerate(name.split("/")[::-1]))[: max(levels) + 1][::-1]
    runs = groupby(parts, lambda pair: pair[0] in levels)
    return "/".join("/".join(part for _, part in run) if kept else "…" for kept, run in runs)
