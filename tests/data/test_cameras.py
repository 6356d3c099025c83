"""A burst is of one camera."""

from datetime import datetime

import numpy as np
import pytest
from filming import write_clip
from PIL import ExifTags, Image

from whatwhere.data import DataOptions, read_dataset
from whatwhere.data.bursts import bursts_by_time, shot_of, with_table_times
from whatwhere.data.times import read_time


def photo(path, second, **camera):
    tags = Image.Exif()
    own = {ExifTags.Base[name]: text for name, text in camera.items()}
    tags.get_ifd(ExifTags.IFD.Exif).update({36867: f"2025:05:04 06:00:{second:02}"} | own)
    Image.new("RGB", (8, 8)).save(path, exif=tags)


def table(folder, header, rows, **options):
    (folder / "t.csv").write_text("\n".join([f"picture,labels,{header}", *rows]))
    return read_dataset(folder / "t.csv", DataOptions(**options))


def bursts(dataset):
    shots = with_table_times(dataset.entries, map(shot_of, dataset.entries))
    return [entry.burst for entry in bursts_by_time(dataset.entries, shots, 5)]


@pytest.mark.parametrize("sign", ["Camera ID", "site", "BodySerialNumber", "Model"])
@pytest.mark.parametrize("group", ["", "ridge"])
def test_two_cameras_that_fire_together_keep_their_own_bursts(tmp_path, sign, group):
    in_exif, rows = sign in ExifTags.Base.__members__, []
    for number, camera in enumerate("ABAB"):
        photo(tmp_path / f"{number}.jpg", number, **({sign: camera} if in_exif else {}))
        rows.append(f"{number}.jpg,fox,{group},{'' if in_exif else camera}")
    assert bursts(table(tmp_path, f"group,{sign}", rows)) == ["0.jpg", "1.jpg"] * 2


@pytest.mark.parametrize("day", ["2025-05-04", "2025:05:04", "04/05/2025"])
def test_the_columns_that_bursts_go_by_are_read_and_named(tmp_path, day):
    photo(tmp_path / "0.jpg", 59)
    rows = [f"{n}.jpg,fox,A,{day} 06:00:{s},x" for n, s in enumerate([10, 12, 30])]
    dataset = table(tmp_path, "camera,datetime,note", rows, bursts=5)
    assert bursts(dataset) == ["0.jpg", "0.jpg", "2.jpg"]
    assert "camera, datetime (bursts). Passed over: note." in dataset.notes[0]


def test_a_clip_joins_the_pictures_before_its_start_and_after_its_end(tmp_path):
    frames, tags = [np.zeros((16, 16, 3), np.uint8)] * 20, {"creation_time": "2025-05-04T06:00:02Z"}
    write_clip(tmp_path / "1.mp4", frames, "mpeg4", rate=2, tags=tags)
    for number, second in ((0, 0), (2, 16), (3, 30)):
        photo(tmp_path / f"{number}.jpg", second, BodySerialNumber="A")
    dataset = table(tmp_path, "", ["0.jpg,fox", "1.mp4,", "2.jpg,", "3.jpg,"])
    assert bursts(dataset) == ["0.jpg", "0.jpg", "0.jpg", "3.jpg"]


def test_each_camera_may_number_its_bursts_from_one(tmp_path):
    (tmp_path / "0.jpg").touch()
    rows = ["0.jpg,fox,a,1", "1.jpg,owl,b,1", "2.jpg,owl,b,2", "3.jpg,owl,,2"]
    assert [e.burst for e in table(tmp_path, "camera,burst", rows).entries] == [
        "a/1",
        "b/1",
        "2",
        "2",
    ]


@pytest.mark.parametrize(
    "text",
    [
        *[f"{day} 18:00:01" for day in ("2025/05/14", "14/05/2025", "5/14/25", "14.05.2025")],
        *["14-May-2025 18:00:01", "May 14, 2025 6:00:01 PM", "45791.7500115741"],
    ],
)
def test_a_time_is_read_as_spreadsheets_write_it(text):
    assert read_time(text) == datetime(2025, 5, 14, 18, 0, 1)


@pytest.mark.parametrize("text", ["04/05/2025 18:00:01", "2025-05-14 18:00", "18:00:01", "45791"])
def test_a_time_that_is_not_whole_or_has_two_readings_is_none(text):
    assert read_time(text) is None


@pytest.mark.parametrize("days", [("31/05", "01/06"), ("5/31", "6/1")])
def test_one_date_settles_the_order_of_day_and_month_for_its_column(tmp_path, days):
    (tmp_path / "0.jpg").touch()
    rows = [f"0.jpg,fox,{days[0]}/2025 23:59:59", f"1.jpg,,{days[1]}/2025 00:00:01"]
    assert bursts(table(tmp_path, "datetime", rows)) == ["0.jpg", "0.jpg"]
