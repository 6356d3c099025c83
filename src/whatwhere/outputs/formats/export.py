"""What every export is given, and the text files that several of them write."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from whatwhere.data.bursts import clip_name
from whatwhere.data.dataset import Entry, Frame, file_of
from whatwhere.data.own_split import TEST, TRAIN, VAL
from whatwhere.data.suffixes import suffix_of
from whatwhere.results import Result
from whatwhere.runtime.progress import Progress

_PHOTOS = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".heic", ".heif", ".avif")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Item:
    """One picture to export.

    Attributes:
        result: With the best known labels, and the scores of those alone.
        stem: Names its exported files. It is safe in a path, and no other item has it.
        split: "train", "val" or "test".
        reviewed: A person accepted or corrected it.
        copied: The export holds a copy of it.
    """

    result: Result
    entry: Entry
    stem: str
    split: str = TRAIN
    reviewed: bool = False
    copied: bool = False

    @property
    def frame(self) -> Frame | None:
        """The frame of a clip that it is, if any."""
        return self.entry.path if isinstance(self.entry.path, Frame) else None

    @property
    def file_name(self) -> str:
        """The name of its file, which for a frame is its clip's."""
        return clip_name(self.result.picture) if self.frame else self.result.picture

    @property
    def suffix(self) -> str:
        """That of a file written from it: JPEG's for a photo or a frame, and else PNG's."""
        return ".jpg" if self.frame or suffix_of(file_of(self.entry.path)) in _PHOTOS else ".png"


@dataclass(frozen=True)
class Export:
    """Pictures and their objects, best first.

    Attributes:
        root: The folder that the pictures' names are relative to.
        folder: Where the export will lie.
        failures: The pictures that could not be read, each with the reason.
        url_prefix: What goes before a picture's name to make its address, if the user said.
        event_gap: The minutes between independent events, if the job has a season's tables.
    """

    classes: Sequence[str]
    items: Sequence[Item]
    root: Path
    folder: Path
    failures: Sequence[tuple[str, str]] = ()
    url_prefix: str | None = None
    progress: Progress = field(default_factory=Progress)
    event_gap: float | None = None

    @property
    def files(self) -> list[list[Item]]:
        """The items of each file: one for a picture, and the frames for a clip."""
        files = defaultdict(list)
        for item in self.items:
            files[item.file_name].append(item)
        return list(files.values())

    def each(self, doing: str) -> Iterable[Item]:
        """The items, counted off for the user."""
        return self.progress.track(self.items, doing, len(self.items))

    @property
    def splits(self) -> dict[str, list[Item]]:
        """The items of each split that has any."""
        splits = {name: [i for i in self.items if i.split == name] for name in (TRAIN, VAL, TEST)}
        return {name: items for name, items in splits.items() if items}


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write UTF-8 text with Unix line endings."""
    text = "".join(f"{line}\n" for line in lines)
    path.write_bytes(text.encode(errors="backslashreplace"))


def json_lines(records: Iterable[dict[str, Any]]) -> str:
    """A JSON list with one record on each line."""
    return "[\n" + ",\n".join(json.dumps(record, allow_nan=False) for record in records) + "\n]"


def write_xml(path: Path, root: ElementTree.Element) -> None:
    """Write indented UTF-8. The few characters that XML cannot hold become U+FFFD."""
    ElementTree.indent(root)
    write_lines(path, [_NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))])
