"""Copies of pictures, for tools that would not see the originals as the outlines do."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from whatwhere.arrays import Pixels
from whatwhere.data.pictures import is_plain, read_extremes, read_picture
from whatwhere.data.quiet import no_warnings
from whatwhere.data.suffixes import suffix_of
from whatwhere.outputs.formats.export import Export, Item
from whatwhere.runtime.wording import counted

_JPEG = (".jpg", ".jpeg")
_IN_BROWSERS = (*_JPEG, ".png", ".bmp", ".gif", ".webp")
_IN_TRAINERS = (*_IN_BROWSERS, ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".ppm", ".pgm", ".pbm")
_OPENED = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "PPM")
_UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def browsers_differ(path: Path) -> bool:
    """Whether a browser cannot show a file, or it or a trainer would see another picture."""
    return suffix_of(path) not in _IN_BROWSERS or trainers_differ(path)


def trainers_differ(path: Path) -> bool:
    """Whether ``Image.open(path).convert("RGB")``, as trainers read, gives another picture."""
    if suffix_of(path) not in _IN_TRAINERS:
        return True
    if is_plain(path):
        return False
    if is_turned(path) or read_extremes(path):
        return True
    with suppress(*_UNREADABLE), no_warnings(), Image.open(path, "r", _OPENED) as image:
        return not np.array_equal(np.asarray(image.convert("RGB")), read_picture(path).pixels)
    return True


def is_turned(path: Path) -> bool:
    """Whether a file has a tag that turns or mirrors it, which only some readers heed."""
    with suppress(*_UNREADABLE), no_warnings(), Image.open(path, "r", (*_OPENED, "AVIF")) as image:
        return image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
    return False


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
        save_pixels(read_picture(source, scale=item.result.scale).pixels, target)
    return target.name


def write_stand_ins(folder: Path, export: Export) -> dict[str, str]:
    """For formats that name files: copy the pictures that have no fit one.

    Returns each copy's name within the export, by stem.
    """
    frames = [item for item in export.items if item.frame]
    unfit = [item for item in export.items if item.copied and not item.frame]
    if unfit:
        export.progress.say(
            f"Other tools would see {counted(len(unfit), 'picture')} turned, in other tones or "
            f"not at all, so the export names plain copies in {export.folder / 'images'}."
        )
    return _copy(frames, folder / "frames", export) | _copy(unfit, folder / "images", export)


def write_upright(folder: Path, export: Export) -> None:
    """For formats that pair files by stem: the pictures, if the originals would not fit."""
    if _copy([item for item in export.items if item.copied], folder / "images", export):
        export.progress.say(
            "Some pictures are stored turned, or in clips. Pair the exported files with the "
            f"upright pictures in {export.folder / 'images'}, and not with the originals."
        )


def _copy(items: Sequence[Item], folder: Path, export: Export) -> dict[str, str]:
    if not items:
        return {}
    folder.mkdir()
    return {
        item.stem: f"{folder.name}/{copy_picture(item, folder)}"
        for item in export.progress.track(items, "Copying pictures", len(items))
    }


def save_pixels(pixels: Pixels, path: Path) -> None:
    """Write a PNG, or a JPEG that loses little."""
    options = {"quality": 95, "subsampling": 0} if path.suffix == ".jpg" else {"compress_level": 3}
    Image.fromarray(pixels).save(path, None, **options)
