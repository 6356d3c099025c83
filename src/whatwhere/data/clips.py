"""Clips to frames, and a frame to its pixels."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
from PIL import Image

from whatwhere.data.dataset import Frame, Shot
from whatwhere.errors import PictureError

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.frame import VideoFrame
    from av.video.stream import VideoStream

FRAME_RATE = 2.0
"""Frames a second that are taken by default: an animal seldom crosses the view in less."""

# Of FFmpeg's other formats some are playlists, which open further files and addresses.
_CONTAINERS = "avi,mov,mp4,matroska,webm"
# A display matrix takes (x, y) to (a x + c y, b x + d y). Its a, b, c, d to EXIF orientations:
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
# Apple's is in the local time, as its photos are. The second is in UTC, and the third AVI's.
_TIME_TAGS = ("com.apple.quicktime.creationdate", "creation_time", "date")
# A clock that was never set counts from this year, or from 1904.
_UNSET_YEAR = 1970
# No standard's pixels are further from square than this.
_MOST_ASPECT = 4


def all_frames(file: IO[bytes], path: Path) -> list[Frame]:
    """Every frame of the clip at ``path``, in the order shown. None is decoded."""
    with _video(file) as (container, stream):
        packets = (p for p in container.demux(stream) if p.size and not p.is_discard)
        stamps = sorted(
            {s for p in packets if (s := p.dts if p.pts is None else p.pts) is not None}
        )
        unit, rate = stream.time_base, stream.guessed_rate or stream.average_rate
        aspect = float(stream.sample_aspect_ratio or 1)
    if not stamps or not unit:
        raise PictureError("a clip with no frames")
    aspect = aspect if 1 / _MOST_ASPECT <= aspect <= _MOST_ASPECT else 1.0
    times = [round(float((stamp - stamps[0]) * unit), 3) for stamp in stamps]
    return [
        Frame(path, stamp, time, number, float(rate or 1), pixel_aspect=aspect)
        for number, (stamp, time) in enumerate(zip(stamps, times, strict=True))
    ]


def clip_shot(file: IO[bytes]) -> Shot:
    """When a clip began, and how long it lasts."""
    with _video(file) as (container, stream):
        tags = {
            key.casefold(): text for key, text in (stream.metadata | container.metadata).items()
        }
        seconds = (container.duration or 0) / 1e6
    for text in (tags.get(tag, "").strip() for tag in _TIME_TAGS):
        with suppress(ValueError):
            if ":" in text and (time := datetime.fromisoformat(text)).year > _UNSET_YEAR:
                return Shot(time, seconds=seconds)
    return Shot(seconds=seconds)


def nearest_frame(frames: list[Frame], time: float) -> Frame:
    """The frame that is shown closest to a time."""
    at = bisect_left(frames, time, key=lambda frame: frame.time)
    return min(frames[max(at - 1, 0) : at + 1], key=lambda frame: abs(frame.time - time))


def sample_frames(frames: list[Frame], rate: float) -> list[Frame]:
    """The first frame, and then the first of each further 1 / ``rate`` seconds."""
    firsts: dict[int, Frame] = {}
    for frame in frames:
        firsts.setdefault(int((frame.time + 0.001) * rate), frame)
    *earlier, last = firsts.values()
    return [*(replace(frame, last=False) for frame in earlier), last]


def decode_frame(file: IO[bytes], frame: Frame) -> tuple[Image.Image, int]:
    """The frame with square pixels, and the EXIF orientation that would set it upright.

    Each is decoded afresh from a key frame, so its pixels never depend on what else was read.
    """
    with _video(file) as (container, stream):
        stream.codec_context.thread_count = 1
        # AVI does not say when reordered frames are shown, so they are counted from the start.
        untimed = container.format.name == "avi" and stream.codec_context.has_b_frames
        if untimed or not frame.number:
            found = next(islice(container.decode(stream), frame.number, None), None)
        else:
            found = _seek(container, stream, frame.pts)
        if found is None:
            raise PictureError("a frame that cannot be decoded")
        image = Image.fromarray(found.to_ndarray(format="rgb24"))
        size = max(round(image.width * frame.pixel_aspect), 1), image.height
        return image.resize(size, Image.Resampling.BICUBIC), _orientation(found)


def _orientation(frame: "VideoFrame") -> int:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    a, b, c, d = np.sign(turn).astype(int).tolist()
    sideways = abs(turn[1]) > abs(turn[0])
    return _ORIENTATIONS.get((0, b, c, 0) if sideways else (a, 0, 0, d), 1)


def _seek(container: "InputContainer", stream: "VideoStream", pts: int) -> "VideoFrame | None":
    """An index in the order of decoding may lead to a key frame that is too late. Then the one a
    second earlier is tried."""
    for start in (pts, max(pts - int(1 / (stream.time_base or 1)), 0)):
        container.seek(start, stream=stream)
        found = next((f for f in container.decode(stream) if f.pts is None or f.pts >= pts), None)
        if found and found.pts == pts:
            break
    return found


@contextmanager
def _video(file: IO[bytes]) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    import av

    options = {"format_whitelist": _CONTAINERS}
    try:
        with av.open(file, "r", container_options=options, metadata_errors="ignore") as container:
            if not container.streams.video:
                raise PictureError("a clip with no frames")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise PictureError(f"not a clip, or damaged ({error.strerror})") from error
