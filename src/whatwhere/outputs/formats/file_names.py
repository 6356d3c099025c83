"""Names for exported files that are safe on every system and never collide."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath

# Besides what file systems forbid: spaces, which break VOC's lists; what breaks a URL; and dots,
# at which some readers cut a name.
_UNSAFE = re.compile(r'[\s<>:"/\\|?*#%.\x00-\x1f\x7f\ud800-\udfff]+')
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)")
_MOST_BYTES = 180


def unique_stems(names: Sequence[str]) -> list[str]:
    """A stem for each picture: its own if all of those differ, or else its path's, flattened."""
    paths = [PurePosixPath(name) for name in names]
    stems = [_safe(path.stem) for path in paths]
    if len(set(map(_folded, stems))) < len(stems):
        stems = [_safe(f"{path.parent}/{path.stem}") for path in paths]
    taken: set[str] = set()
    for index, stem in enumerate(stems):
        while _folded(stems[index]) in taken:
            stems[index] = f"{stem}-{index + 1}" if stems[index] == stem else stems[index] + "_"
        taken.add(_folded(stems[index]))
    return stems


def _safe(text: str) -> str:
    """The end of a long name is kept, since that is where names differ."""
    stem = _UNSAFE.sub("_", text).encode()[-_MOST_BYTES:].decode(errors="ignore").lstrip("_-")
    return f"{stem}_" if not stem or _WINDOWS_DEVICE.fullmatch(stem) else stem


def _folded(stem: str) -> str:
    """Names that macOS and Windows take for the same are equal."""
    return unicodedata.normalize("NFC", stem).casefold()
