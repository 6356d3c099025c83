"""Clips to frames, and a frame to its pixels."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from PIL import Image

from whatwhere.data.dataset import Frame
from whatwhere.errors import PictureError

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.frame import VideoFrame
    from av.video.stream import VideoStream

FRAME_RATE = 2.0
"""Frames a second that are taken by default: an animal seldom crosses the view in less."""

# Of FFmpeg's other formats some are playlists, which open further files and addresses.
_CONTAINERS = "avi,mov,mp4,matroska,webm"
# Degrees anticlockwise, as FFmpeg gives them, to EXIF orientations.
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}


def all_frames(file: IO[bytes], path: Path) -> list[Frame]:
    """Every frame of the clip at ``path``, in the order shown. None is decoded."""
    with _video(file) as (container, stream):
        packets = (p for p in container.demux(stream) if p.size and not p.is_discard)
        stamps = sorted(
            {s for p in packets if (s := p.dts if p.pts is None else p.pts) is not None}
        )
        unit, rate = stream.time_base, stream.average_rate or stream.guessed_rate
    if not stamps or not unit:
        raise PictureError("a clip with no frames")
    times = [round(float((stamp - stamps[0]) * unit), 3) for stamp in stamps]
    return [
        Frame(path, stamp, time, number, float(rate or 1))
        for number, (stamp, time) in enumerate(zip(stamps, times, strict=True))
    ]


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
    """The frame as it is stored, and the EXIF orientation that would set it upright.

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
        pixels = found.to_ndarray(format="rgb24")
        return Image.fromarray(pixels), _ORIENTATIONS.get(found.rotation % 360, 1)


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
