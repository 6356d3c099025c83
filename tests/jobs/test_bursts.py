"""Bursts and clips, from the files to every output."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from colours import PLAIN, QUICK, draw, read_rows, write_colours
from filming import write_clip
from PIL import ExifTags, Image

import whatwhere
from whatwhere import PictureError, WhatwhereError
from whatwhere.data import read_dataset
from whatwhere.jobs import label as label_job
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.store import Store
from whatwhere.review.app import create_app

pytestmark = [pytest.mark.usefixtures("colours"), pytest.mark.slow]
BOX = draw("red", 51)[1]


def film(path, shown):
    """A clip of half a second for each colour."""
    frames = [draw(colour, 50 + at)[0] for at, colour in enumerate(shown) for _ in range(2)]
    return write_clip(path, frames, rate=4, qmin="1", qmax="1")


@pytest.fixture
def table(tmp_path):
    """Pictures, and a red clip whose second frame of three shows the square."""
    table = write_colours(tmp_path / "data")
    film(tmp_path / "data/V.AVI", ["", "red", ""])
    table.write_text(table.read_text() + "V.AVI,red\n")
    return table


@pytest.fixture(params=["as given", "narrowed"])
def out(request, table, tmp_path, monkeypatch):
    """A job whose learning leaves each frame its clip's label, or takes it from the empty ones."""
    learn = label_job.learn

    def narrowing(*arguments, **options):
        training = learn(*arguments, **options)
        pictures = [
            picture._replace(entry=replace(picture.entry, labels=frozenset()))
            if picture.entry.name in ("V.AVI#t=0", "V.AVI#t=1")
            else picture
            for picture in training.pictures
        ]
        return training._replace(pictures=pictures)

    if request.param == "narrowed":
        monkeypatch.setattr(label_job, "learn", narrowing)
    return whatwhere.label(table, tmp_path / "out", **QUICK).out


def test_a_clip_is_answered_frame_by_frame_and_as_a_whole(out):
    frames = read_rows(out / "pictures.csv")[-3:]
    assert [(r["picture"], r["labels"], r["objects"], r["burst"], r["time"]) for r in frames] == [
        ("V.AVI#t=0", "red", "0", "V.AVI", "0.0"),
        ("V.AVI#t=0.5", "red", "1", "V.AVI", "0.5"),
        ("V.AVI#t=1", "red", "0", "V.AVI", "1.0"),
    ]
    (burst,) = read_rows(out / "bursts.csv")
    assert float(burst.pop("score")) > 0.5
    assert list(burst.values()) == ["V.AVI", "3", "red", "red", "1", "V.AVI#t=0.5", "red"]


def test_an_empty_frame_is_no_mistake(out):
    report = (out / "report/index.html").read_text("utf-8")
    assert not whatwhere.Results(out).suspects
    assert "1 clip gave 3 frames, at 2 a second" in report
    assert 'id="not-found"' not in report and "can no longer be read" not in report
    assert "of 25 pictures or bursts get exactly" in report
    assert whatwhere.evaluate(out)["recall"] == 100


def test_an_empty_frame_is_exported_as_background(out):
    folder = whatwhere.export(out, format="yolo").folder
    texts = {path.stem: path.read_text() for path in folder.glob("labels/train/V*")}
    assert {stem: len(text.splitlines()) for stem, text in texts.items()} == {
        "V_0s": 0,
        "V_0_5s": 1,
        "V_1s": 0,
    }
    with Image.open(folder / "images/train/V_0_5s.jpg") as frame:
        assert np.asarray(frame.crop(BOX))[..., 0].mean() > 180


def test_a_clip_with_nothing_in_it_is_named_once_and_teaches_no_background(cli, table, tmp_path):
    film(table.with_name("V.AVI"), [""] * 3)
    err = cli("label", table, "-o", tmp_path / "out", "--method", "colours", "-j1").err
    assert "Nothing was found for a label of V.AVI." in err
    assert sum("V.AVI" in s.picture for s in whatwhere.Results(tmp_path / "out").suspects) == 1
    assert len(whatwhere.export(tmp_path / "out", format="yolo").left_out) == 3


@pytest.mark.filterwarnings("ignore:No time zone")
def test_other_formats_keep_a_clip_whole_or_write_its_frames(table, tmp_path):
    formats = ["megadetector", "folders", "coco", "camtrap-dp"]
    out = whatwhere.label(table, tmp_path / "out", format=formats, **QUICK).out
    clip = json.loads((out / "megadetector/megadetector.json").read_text())["images"][-1]
    assert (clip["file"], clip["frame_rate"], clip["frames_processed"]) == ("V.AVI", 4, [0, 2, 4])
    assert [found["frame_number"] for found in clip["detections"]] == [2]
    assert [path.parent.name for path in out.glob("folders/*/V.AVI")] == ["red"]
    images = json.loads((out / "coco/annotations.json").read_text())["images"]
    assert all(Image.open(table.parent / image["file_name"]).size == (32, 32) for image in images)
    seen = [row for row in read_rows(out / "camtrap-dp/observations.csv") if row["eventID"]]
    assert [(r["observationLevel"], r["scientificName"], r["count"]) for r in seen] == [
        ("media", "red", "1"),
        ("event", "red", "1"),
    ]


def test_the_review_shows_each_frame_and_decides_on_it_alone(out):
    client = create_app(out).test_client()
    with Store(out) as store:
        empty, shown, _ = (store[index].digest for index in (24, 25, 26))
    pages = [client.get(f"/pictures/{content}/small.jpg").data for content in (empty, shown)]
    assert pages[0] != pages[1] and pages[0].startswith(b"\xff\xd8")
    view = client.get(f"/api/pictures/{empty}").json
    client.post("/api/decisions", json={"decisions": [view | {"verdict": "accepted", "edits": []}]})
    decided = Decisions(out).all()
    assert [(content, decision.labels) for content, decision in decided.items()] == [(empty, ())]


def test_the_results_table_names_frames_that_can_be_read_again(table, tmp_path):
    out = whatwhere.label(table, tmp_path / "out", **QUICK).out
    again = shutil.copy(out / "pictures.csv", table.parent)
    results = whatwhere.label(again, tmp_path / "again", **QUICK)
    assert list(results) == list(whatwhere.Results(out))


@pytest.mark.parametrize("saved", [False, True])
def test_predict_prints_one_line_for_a_clip(cli, table, tmp_path, saved):
    whatwhere.train(table, model := tmp_path / "model", **QUICK)
    clip, options = table.with_name("V.AVI"), ["-o", tmp_path / "out"] * saved
    empty = film(tmp_path / "empty.avi", [""] * 2)
    done = cli("predict", model, clip, clip, table.with_name("1.png"), empty, *options, "-j1")
    first, second, picture, nothing = map(json.loads, done.out.splitlines())
    assert (first["picture"], first["time"], first["labels"]) == (clip.as_posix(), 0.5, ["red"])
    assert first == second and first["objects"][0]["box"] == list(BOX)
    assert "time" not in picture and (nothing["labels"], "time" in nothing) == ([], True)
    sparse = cli("predict", model, clip, "--frame-rate", 1, "-j1").out
    assert json.loads(sparse)["labels"] == []


def test_a_stream_answers_a_clip_before_it_takes_the_next(table):
    model, taken = whatwhere.train(table, **QUICK), []
    clips = (taken.append(n) or table.with_name("V.AVI") for n in range(9))
    assert (next(model.stream(clips)).time, taken) == (0.5, [0])


def test_files_that_cannot_be_read_are_listed_or_stop_a_strict_job(tmp_path):
    for number, (shown, _) in enumerate(PLAIN[:8]):
        film(tmp_path / f"data/{shown or 'empty'}/{number}.avi", [shown])
    for name in ("red/raw.CR3", "red/broken.mp4"):
        (tmp_path / "data" / name).write_bytes(b"?")
    with pytest.warns(UserWarning):
        results = whatwhere.label(tmp_path / "data", tmp_path / "out", background="empty", **QUICK)
    assert results.classes == ("blue", "green", "red")
    skipped = [row["picture"] for row in read_rows(results.out / "skipped.csv")]
    assert skipped == ["red/raw.CR3", "red/broken.mp4"]
    with pytest.raises(PictureError, match=r"raw\.CR3"):
        whatwhere.train(tmp_path / "data", strict=True, **QUICK)


def with_columns(table, **columns):
    rows = read_rows(table)
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0], *columns])
        writer.writeheader()
        for number, row in enumerate(rows):
            writer.writerow(row | {name: cell(number) for name, cell in columns.items()})
    return table


BURSTS = [(shown, label) for label in ("red", "blue", "") * 4 for shown in ("", label, "")]


@pytest.mark.parametrize("clock", ["exif", "table", "column"])
def test_bursts_come_from_the_time_taken_or_from_a_column(tmp_path, clock):
    def time(number):
        return f"06:{number // 3:02}:{number % 3 * 4:02}"

    # Only the first picture of each burst is tagged.
    rows = [(shown, label * (n % 3 == 0)) for n, (shown, label) in enumerate(BURSTS)]
    table = write_colours(tmp_path, rows)
    if clock == "exif":
        for number, (shown, _) in enumerate(rows):
            (tags := Image.Exif())[ExifTags.Base.DateTime] = f"2025:05:04 {time(number)}"
            Image.fromarray(draw(shown, number)[0]).save(tmp_path / f"{number}.png", exif=tags)
    elif clock == "table":
        with_columns(table, DateTime=lambda number: f"2025-05-04 {time(number)}")
    else:
        with_columns(table, seq_id=lambda n: n // 3 % 2, group=lambda n: f"site {n // 6}")
    out = whatwhere.label(
        table, tmp_path / "out", bursts=None if clock == "column" else 4, **QUICK
    ).out
    bursts = read_rows(out / "bursts.csv")
    assert [(b["pictures"], b["labels"]) for b in bursts] == [("3", b) for _, b in BURSTS[::3]]
    assert [row["labels"] for row in read_rows(out / "pictures.csv")] == [b for _, b in BURSTS]

    for seed in (0, 1, -1):
        folder = whatwhere.export(out, format="coco", val=0.3, seed=seed).folder
        held = [
            int(i["file_name"][:-4])
            for i in json.loads((folder / "val.json").read_text())["images"]
        ]
        assert held and set(np.bincount(np.array(held) // 3)) <= {0, 3}

    whatwhere.label(write_colours(tmp_path), out, **QUICK)
    assert not (out / "bursts.csv").exists()


def test_a_picture_that_was_marked_as_empty_stays_so_in_its_burst(tmp_path):
    table = write_colours(tmp_path, [*PLAIN, ("red", "red"), ("", "none"), ("", "?")])
    with_columns(table, burst=lambda number: "b" * (number >= 24))
    out = whatwhere.label(table, tmp_path / "out", background="none", **QUICK).out
    assert [row["labels"] for row in read_rows(out / "pictures.csv")[24:]] == ["red", "", "red"]
    assert read_dataset(table).entries[0].burst is None


def test_bursts_without_any_time_are_refused(tmp_path):
    with pytest.raises(WhatwhereError, match="no picture says when it was taken"):
        whatwhere.train(write_colours(tmp_path), bursts=5, **QUICK)


def test_a_clip_is_found_again_after_it_has_moved(table, tmp_path):
    out = whatwhere.label(table, tmp_path / "out", **QUICK).out
    table.parent.rename(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/0.png").unlink()
    with pytest.warns(UserWarning):
        assert whatwhere.relink(out, tmp_path / "elsewhere") == ("0.png",)
        assert whatwhere.export(out, format="voc").pictures == 26


def test_a_frame_can_be_explained(cli, table, tmp_path):
    whatwhere.train(table, model := tmp_path / "model", **QUICK)
    clip, figure = table.with_name("V.AVI"), ("-o", tmp_path / "why.png")
    assert "#t=" in cli("explain", model, clip, *figure).err
    assert "evidence on red" in cli("explain", model, f"{clip}#t=0.5", *figure).err


def test_folds_never_part_a_burst(tmp_path, colours):
    table = with_columns(write_colours(tmp_path, BURSTS), burst=lambda number: number // 3)
    whatwhere.train(table, **QUICK)
    folds = next(training for step, training in colours if step == "learn").folds
    assert (folds[::3] == folds.reshape(-1, 3).T).all()


def test_a_frames_number_leads_to_its_time_though_frames_were_dropped(table, tmp_path):
    frames = [draw("red" * (number == 6), 50)[0] for number in range(8)]
    write_clip(table.with_name("V.AVI"), frames, rate=4, dropped=[1, 2, 3], qmin="1", qmax="1")
    out = whatwhere.label(table, tmp_path / "out", format="megadetector", **QUICK).out
    clip = json.loads((out / "megadetector/megadetector.json").read_text())["images"][-1]
    assert [found["frame_number"] / clip["frame_rate"] for found in clip["detections"]] == [1.5]
