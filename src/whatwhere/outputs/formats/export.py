"""What every export writes, and the files that several of them share."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL import Image

from whatwhere.arrays import Pixels
from whatwhere.data.bursts import clip_name
from whatwhere.data.dataset import Entry, Frame, file_of
from whatwhere.data.pictures import is_plain, read_picture
from whatwhere.data.suffixes import suffix_of
from whatwhere.results import Result
from whatwhere.runtime.progress import Progress

_JPEG = (".jpg", ".jpeg")
_PHOTOS = (*_JPEG, ".jpe", ".jfif", ".mpo", ".heic", ".heif", ".avif")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Item:
    """One picture to export.

    Attributes:
        result: With the best known labels, and the scores of those alone.
        stem: Names its exported files. It is safe in a path, and no other item has it.
        split: "train" or "val".
        reviewed: A person accepted or corrected it.
    """

    result: Result
    entry: Entry
    stem: str
    split: str = "train"
    reviewed: bool = False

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
    """

    classes: Sequence[str]
    items: Sequence[Item]
    root: Path
    folder: Path
    failures: Sequence[tuple[str, str]] = ()
    url_prefix: str | None = None
    progress: Progress = field(default_factory=Progress)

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
        splits = {name: [i for i in self.items if i.split == name] for name in ("train", "val")}
        return {name: items for name, items in splits.items() if items}


def copy_picture(item: Item, folder: Path, *, jpeg: bool = False) -> str:
    """Put a picture in ``folder`` as the boxes see it, and return its file name.

    Training tools differ on EXIF orientation, 16 bits and alpha, so such a picture is written
    anew, upright and in RGB: as JPEG if it is a photo or ``jpeg`` is set, and else as PNG.
    """
    source, target = item.entry.path, folder / (item.stem + (".jpg" if jpeg else item.suffix))
    alike = _JPEG if target.suffix == ".jpg" else (".png",)
    if isinstance(source, Path) and suffix_of(source) in alike and is_plain(source):
        shutil.copyfile(source, target)
    else:
        save_pixels(read_picture(source).pixels, target)
    return target.name


def write_frames(folder: Path, export: Export) -> dict[str, Path]:
    """For formats that only name files: write clips' frames, and say by stem where they will be."""
    frames = [item for item in export.items if item.frame]
    if frames:
        (folder / "frames").mkdir()
    return {
        item.stem: export.folder / "frames" / copy_picture(item, folder / "frames")
        for item in export.progress.track(frames, "Writing frames", len(frames))
    }


def save_pixels(pixels: Pixels, path: Path) -> None:
    """Write a PNG, or a JPEG that loses little."""
    options = {"quality": 95, "subsampling": 0} if path.suffix == ".jpg" else {"compress_level": 3}
    Image.fromarray(pixels).save(path, None, **options)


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
