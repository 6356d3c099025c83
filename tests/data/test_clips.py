from datetime import UTC, datetime
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from filming import write_clip

from whatwhere.data.clips import nearest_frame, sample_frames
from whatwhere.data.pictures import content_digest, read_frames, read_picture, read_shot
from whatwhere.errors import PictureError

# A white bar that grows by a pixel a frame, so that a frame shows its own number.
BARS = [np.zeros((32, 64, 3), np.uint8) for _ in range(25)]
for number, bar in enumerate(BARS):
    bar[:16, : number + 8] = 255


def number_shown(frame):
    return int((read_picture(frame).pixels[4, :, 1] > 128).sum()) - 8


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("p.AVI", "mjpeg", {}),
        ("p.avi", "libx264", {"g": "6", "bf": "0"}),
        ("p.avi", "libx264", {"g": "6"}),
        ("p.avi", "mpeg4", {"bf": "2"}),
        ("p.mp4", "libx264", {"g": "6", "x264-params": "open-gop=1:b-adapt=0"}),
        ("p.MOV", "libx264", {}),
        ("p.mkv", "libx264", {"g": "6"}),
    ],
)
def test_every_frame_is_found_in_any_order(tmp_path, name, codec, options):
    frames = read_frames(write_clip(tmp_path / name, BARS, codec, **options))
    assert [(frame.number, frame.time) for frame in frames] == [(n, n / 10) for n in range(25)]
    assert [number_shown(frame) for frame in frames[::-1]] == list(range(25))[::-1]


def test_frames_are_taken_at_a_rate_and_each_has_its_own_digest(tmp_path):
    frames = read_frames(write_clip(tmp_path / "p.avi", BARS))
    two, one = sample_frames(frames, 2), sample_frames(frames, 1)
    assert [(f.time, f.last) for f in two] == [(t / 2, t == 4) for t in range(5)]
    assert len(sample_frames(frames, 1000)) == 25
    assert len(set(map(content_digest, two))) == 5
    assert list(map(content_digest, one)) == list(map(content_digest, two[::2]))
    assert [nearest_frame(frames, time).number for time in (-1, 0.34, 0.36, 99)] == [0, 3, 4, 24]


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="an old PyAV")
@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_a_turned_clip_is_upright_as_opencv_shows_it(tmp_path, rotation):
    path = write_clip(tmp_path / "p.mp4", BARS[:2], "libx264", display=[rotation])
    picture, (_, shown) = read_picture(read_frames(path)[0]), cv2.VideoCapture(str(path)).read()
    assert (picture.height, picture.width) == shown.shape[:2]
    assert np.array_equal(picture.pixels > 128, shown > 128)
    assert np.array_equal(picture.pixels > 128, np.rot90(BARS[0], rotation // 90) > 128)


def test_a_clip_that_was_cut_short_keeps_the_frames_that_it_has(tmp_path):
    path = write_clip(tmp_path / "p.avi", BARS)
    path.write_bytes(path.read_bytes()[:-2500])
    frames = read_frames(path)
    assert 5 < len(frames) < 25 and number_shown(frames[5]) == 5


@pytest.mark.parametrize("content", [b"", b"not a clip", b"ffconcat version 1.0\nfile other.avi\n"])
def test_what_is_no_clip_is_refused_in_silence(tmp_path, capfd, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "other.avi", BARS)
    (tmp_path / "p.mp4").write_bytes(content)
    with pytest.raises(PictureError, match=r"p\.mp4: "):
        read_frames(tmp_path / "p.mp4")
    assert not capfd.readouterr().err


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="an old PyAV")
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_mirrored_clip_is_mirrored_and_not_turned_over(tmp_path, rotation):
    path = write_clip(tmp_path / "p.mp4", BARS[:2], "libx264", display=[rotation, True])
    shown = np.rot90(BARS[0], rotation // 90)[:, ::-1]
    assert np.array_equal(read_picture(read_frames(path)[0]).pixels > 128, shown > 128)


@pytest.mark.parametrize(("name", "codec"), [("p.mp4", "libx264"), ("p.avi", "mpeg4")])
@pytest.mark.parametrize(("aspect", "width"), [(Fraction(3, 2), 96), (Fraction(3, 4), 48)])
def test_pixels_are_made_square(tmp_path, name, codec, aspect, width):
    picture = read_picture(read_frames(write_clip(tmp_path / name, BARS, codec, aspect=aspect))[8])
    assert (picture.width, picture.height) == (width, 32)
    assert (picture.pixels[4, :, 1] > 128).sum() == 16 * aspect


@pytest.mark.parametrize(
    ("name", "codec"),
    [("p.avi", "mjpeg"), ("p.avi", "mpeg4"), ("p.mp4", "libx264"), ("p.mkv", "libx264")],
)
def test_frames_that_were_dropped_are_counted(tmp_path, name, codec):
    frames = read_frames(write_clip(tmp_path / name, BARS, codec, dropped=range(3, 9)))
    kept = [0, 1, 2, *range(9, 25)]
    assert [frame.tick for frame in frames] == list(map(number_shown, frames)) == kept
    assert [frame.tick / frame.rate for frame in frames] == [frame.time for frame in frames]


@pytest.mark.parametrize(
    ("name", "tags", "time"),
    [
        ("p.mp4", {"creation_time": "2025-05-04T06:00:01Z"}, datetime(2025, 5, 4, 6, 0, 1, 0, UTC)),
        ("p.mkv", {"creation_time": "2025-05-04T06:00:01Z"}, datetime(2025, 5, 4, 6, 0, 1, 0, UTC)),
        ("p.avi", {"date": "2025-05-04 06:00:01"}, datetime(2025, 5, 4, 6, 0, 1)),
        ("p.avi", {"date": "2025-05-04"}, None),
        ("p.mp4", {"creation_time": "1970-01-01T00:00:09Z"}, None),
        ("p.mp4", {}, None),
    ],
)
def test_a_clip_says_when_it_began_and_how_long_it_lasts(tmp_path, name, tags, time):
    shot = read_shot(write_clip(tmp_path / name, BARS, "mpeg4", tags=tags))
    assert (shot.time, shot.seconds) == (time, 2.5)
