"""Names for exported files that are safe on every system and never collide."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from whatwhere.data.bursts import AT
from whatwhere.data.finder import folded
from whatwhere.data.suffixes import CLIPS, suffix_of, without_suffix

# Besides what file systems forbid: spaces, which break VOC's lists; what breaks a URL; and dots,
# at which some readers cut a name.
_UNSAFE = re.compile(r'[\s<>:"/\\|?*#%.\x00-\x1f\x7f\ud800-\udfff]+')
_UNSAFE_IN_A_FOLDER = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]|^[. ]|[. ]$|^$')
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)")
_MOST_BYTES = 180


def unique_stems(names: Sequence[str]) -> list[str]:
    """A stem for each picture: its own if all of those differ, or else its path's, flattened."""
    paths = [PurePosixPath(_as_a_file(name)) for name in names]
    stems = [_safe(path.stem) for path in paths]
    if len(set(map(folded, stems))) < len(stems):
        stems = [_safe(f"{path.parent}/{path.stem}") for path in paths]
    taken: set[str] = set()
    for index, stem in enumerate(stems):
        while folded(stems[index]) in taken:
            stems[index] = f"{stem}-{index + 1}" if stems[index] == stem else stems[index] + "_"
        taken.add(folded(stems[index]))
    return stems


def folder_names(labels: Sequence[str]) -> list[str]:
    """A folder's name for each class, which is the class's own wherever it can be."""
    names, taken = [], set()
    for label in labels:
        name = _safe(label) if _UNSAFE_IN_A_FOLDER.search(label) or _is_awkward(label) else label
        while folded(name) in taken:
            name += "_"
        names.append(name)
        taken.add(folded(name))
    return names


def _is_awkward(name: str) -> bool:
    return len(name.encode()) > _MOST_BYTES or bool(_WINDOWS_DEVICE.fullmatch(name.split(".")[0]))


def _as_a_file(name: str) -> str:
    """A frame's time takes the place of its clip's extension: ``1.avi#t=2.5`` is ``1_2.5s.jpg``."""
    clip, _, time = name.rpartition(AT)
    return f"{without_suffix(clip)}_{time}s.jpg" if suffix_of(clip) in CLIPS else name


def _safe(text: str) -> str:
    """The end of a long name is kept, since that is where names differ."""
    stem = _UNSAFE.sub("_", text).encode()[-_MOST_BYTES:].decode(errors="ignore").lstrip("_-")
    return f"{stem}_" if not stem or _WINDOWS_DEVICE.fullmatch(stem) else stem
