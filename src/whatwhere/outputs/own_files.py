"""Single files that a command writes where it is told, and that replace only their own kind.

A folder has a receipt for this. A single file says within itself who wrote it.
"""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from whatwhere.errors import UsageError
from whatwhere.runtime.atomic import check_writable, write_bytes

_MAKER = "whatwhere"


def check_figure_place(path: Path) -> None:
    """Fail unless ``path`` is free for a PNG, or holds a figure that nobody has drawn on since."""
    _check_place(path, ".png", _is_figure)


def check_onnx_place(path: Path) -> None:
    """Fail unless ``path`` is free for an ONNX file, or holds an earlier export."""
    _check_place(path, ".onnx", _is_export)


def write_figure(path: Path, png: bytes) -> None:
    """Write a PNG, signed with the digest of its pixels."""
    with Image.open(io.BytesIO(png)) as figure:
        (text := PngInfo()).add_text(_MAKER, _signature(figure))
        figure.save(signed := io.BytesIO(), "PNG", pnginfo=text, dpi=figure.info.get("dpi"))
    write_bytes(path, signed.getvalue())


def _check_place(path: Path, suffix: str, is_ours: Callable[[Path], bool]) -> None:
    if path.suffix.lower() != suffix:
        raise UsageError(f"-o {path}: the name must end in {suffix}.")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
        raise UsageError(
            f"-o {path} is in the way: whatwhere did not write it, or it was changed since. "
            "Nothing was replaced. Move it, or choose another name."
        )
    check_writable(path.parent)


def _signature(figure: Image.Image) -> str:
    return hashlib.sha256(figure.tobytes()).hexdigest()


def _is_figure(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as figure:
            return _MAKER in figure.info and figure.info[_MAKER] == _signature(figure)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


def _is_export(path: Path) -> bool:
    """An ONNX file opens with its version, and then its producer's name as protobuf's field 2."""
    with path.open("rb") as file:
        return bytes([2 << 3 | 2, len(_MAKER)]) + _MAKER.encode() in file.read(32)
