"""Sites, times, events and effort, from ``predict`` to its tables, its report and Camtrap DP."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from colours import QUICK, draw, read_rows, write_colours
from filming import write_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from staged_exports import boxed

import whatwhere
from whatwhere.data import DataOptions, Entry, list_pictures
from whatwhere.data.pictures import content_digest
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.season import Season

pytestmark = pytest.mark.filterwarnings("ignore:No time zone")

SEASON = {
    "north/DCIM/100RECNX/1.png": ("red", "2025:05:01 23:40:00"),
    "north/DCIM/100RECNX/2.png": ("blue", "2025:05:01 23:50:00"),
    "north/DCIM/101RECNX/1.png": ("red", "2025:05:02 00:10:00"),
    "north/DCIM/101RECNX/2.png": ("red", "2025:05:02 00:40:01"),
    "north/DCIM/101RECNX/3.png": ("", "2025:05:10 12:00:00"),
    "pond/1.png": ("red", "2025:05:01 23:45:00"),
    "ridge/1.png": ("", "2025:05:03 08:00:00"),
    "ridge/2.png": ("", "2025:05:06 08:00:00"),
}


def shoot(name, colour, taken, seed):
    (exif := Image.Exif())[ExifTags.Base.DateTime] = taken or ""
    (path := Path("season", name)).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw(colour, seed)[0]).save(path, exif=exif)


@pytest.fixture
def model(colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, shot) in enumerate(SEASON.items(), 100):
        shoot(name, *shot, seed)
    return whatwhere.train(write_colours(tmp_path / "data"), "model", **QUICK)


def cells(table, *names):
    return [tuple(map(row.__getitem__, names)) for row in read_rows(Path("out", table))]


def test_events_sites_and_the_package_agree(model, cli):
    done = cli("predict", "model", "season", "--layout=group", "-o", "out", "--format=camtrap-dp")
    assert "3 sites (north, pond, ridge): 15 days of effort, and 4 events" in done.err
    assert cells("pictures.csv", "group", "time_taken") == [
        (name.split("/")[0], taken.replace(":", "-", 2)) for name, (_, taken) in SEASON.items()
    ]
    assert cells("events.csv", "site", "label", "start", "end", "pictures", "gap_minutes") == [
        ("north", "red", "2025-05-01 23:40:00", "2025-05-02 00:10:00", "2", "30"),
        ("north", "blue", "2025-05-01 23:50:00", "2025-05-01 23:50:00", "1", "30"),
        ("north", "red", "2025-05-02 00:40:01", "2025-05-02 00:40:01", "1", "30"),
        ("pond", "red", "2025-05-01 23:45:00", "2025-05-01 23:45:00", "1", "30"),
    ]
    figures = "site", "label", "pictures", "events", "days", "events_per_100_days"
    assert cells("sites.csv", *figures, "longest_silence") == [
        ("north", "blue", "1", "1", "10", "10.0", "7"),
        ("north", "green", "0", "0", "10", "0.0", "7"),
        ("north", "red", "3", "2", "10", "20.0", "7"),
        ("pond", "blue", "0", "0", "1", "0.0", "0"),
        ("pond", "green", "0", "0", "1", "0.0", "0"),
        ("pond", "red", "1", "1", "1", "100.0", "0"),
        *[("ridge", label, "0", "0", "4", "0.0", "2") for label in model.classes],
    ]
    assert cells("camtrap-dp/deployments.csv", "deploymentID", "deploymentEnd") == [
        ("north", "2025-05-10T12:00:00Z"),
        ("pond", "2025-05-01T23:45:00Z"),
        ("ridge", "2025-05-06T08:00:00Z"),
    ]
    keys = "observationLevel", "eventID", "deploymentID", "scientificName", "count"
    observed = cells("camtrap-dp/observations.csv", *keys)
    events = cells("events.csv", "event", "site", "label", "count")
    assert [row[1:] for row in observed if row[0] == "event"] == events
    assert {row[1:] for row in observed if row[0] == "media" and row[3]} == set(events)
    page = Path("out/report/index.html").read_text()
    assert page.count("From 23:00: 2 events") == page.count("From 0:00: 1 event<") == 1
    assert page.count('title="20.0 in 100 days">2<') == 1


def test_another_gap_needs_no_new_answers(model, colours):
    model.predict("season", layout="group", out="out", jobs=1)
    colours.clear()
    model.predict("season", layout="group", event_gap=60, out="out", jobs=1)
    assert (cells("events.csv", "pictures", "gap_minutes"), colours) == (
        [("3", "60"), ("1", "60"), ("1", "60")],
        [],
    )


def test_the_review_changes_events_and_their_largest_count(model):
    model.predict("season", layout="group", out="out", jobs=1)
    first, second, third, *_ = (content_digest(Path("season", name)) for name in SEASON)
    decided = {
        first: Decision("", Verdict.CORRECTED, ("red",), (boxed("red"),) * 2),
        second: Decision("", Verdict.REJECTED),
        third: Decision("", Verdict.CORRECTED, ("red", "fox"), (*[boxed("red")] * 3, boxed("fox"))),
    }
    Decisions(Path("out")).record(decided)
    whatwhere.Results("out").refresh()
    assert cells("events.csv", "label", "count", "best")[:2] == [
        ("red", "3", "north/DCIM/101RECNX/1.png"),
        ("fox", "1", "north/DCIM/101RECNX/1.png"),
    ]
    assert {("pond", "fox", "0"), ("north", "blue", "0")} < {
        *cells("sites.csv", "site", "label", "events")
    }


def test_no_time_is_made_up_and_no_events_is_not_zero(model):
    shoot("marsh/1.png", "red", None, 200)
    with pytest.warns(UserWarning, match="no time taken, so in no event: 1 picture, at marsh"):
        model.predict("season", layout="group", out="out", jobs=1)
    assert cells("pictures.csv", "time_taken")[0] == ("",)
    assert cells("sites.csv", "label", "pictures", "events", "days")[2] == ("red", "1", "", "")


def test_a_clock_that_was_reset_is_pointed_out(model):
    shoot("pond/2.png", "", "2000:01:01 00:00:00", 200)
    with pytest.warns(UserWarning, match="No picture for 90 days or more at pond"):
        model.predict("season", layout="group", out="out", jobs=1)


def test_a_table_gives_sites_times_effort_and_coordinates(model):
    write_clip(Path("season/pond/2.avi"), [draw("blue", 200)[0]] * 30)
    Path("season.csv").write_text(
        "file,site,datetime,deploymentStart,deploymentEnd,latitude,longitude\n"
        "season/pond/1.png,=pond,,2025-04-01,2025-05-30,51.5,4\n"
        "season/pond/2.avi,=pond,2025-05-04 06:00:00,2025-04-01,2025-05-30,51.5,4\n"
    )
    model.predict("season.csv", group_column="site", out="out", format="camtrap-dp", jobs=1)
    assert {*cells("sites.csv", "site", "days", "start")} == {("'=pond", "60", "2025-04-01")}
    red, blue = cells("events.csv", "start", "end")
    assert (red[0], blue[0]) == ("2025-05-01 23:45:00", "2025-05-04 06:00:00")
    assert blue[0] < blue[1] < "2025-05-04 06:00:09"
    spans = cells("camtrap-dp/deployments.csv", "deploymentStart", "deploymentEnd")
    assert spans == [("2025-04-01T00:00:00Z", "2025-05-30T23:59:59Z")]
    package = json.loads(Path("out/camtrap-dp/datapackage.json").read_text())
    assert package["spatial"]["coordinates"] == [[4, 51.5]]


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("DateTime", "2025-05-14 06:07:08", "2025-05-14 06:07:08"),
        ("timestamp", "2025-05-14T06:07:08+02:00", "2025-05-14 06:07:08+02:00"),
        ("datetime", "14/05/2025 06:07", "2025-05-14 06:07:00"),
        ("datetime", "5/14/2025 6:07 PM", "2025-05-14 18:07:00"),
        ("Date,Time", "14-May-2025,06:07:08", "2025-05-14 06:07:08"),
        ("datetime", "04/05/2025 06:07:08", "None"),
    ],
)
def test_times_as_spreadsheets_write_them(tmp_path, header, cell, expected):
    (tmp_path / "1.png").touch()
    (table := tmp_path / "t.csv").write_text(f"file,{header}\n1.png,{cell}\n")
    listed = list_pictures([table])
    assert str(listed.entries[0].taken) == expected
    assert any("time is not used" in note for note in listed.notes) == (expected == "None")


@pytest.mark.parametrize(
    ("folders", "sites"),
    [
        (["season"], {"north", "pond", "ridge"}),
        (["season/north", "season/pond"], {"north", "pond"}),
        (["season/north/DCIM"], {"north"}),
    ],
)
def test_a_cameras_own_folders_are_no_sites(model, folders, sites):
    assert {e.group for e in list_pictures(folders, DataOptions(layout="group")).entries} == sites


@pytest.mark.parametrize(
    "words",
    [
        ["season", "--event-gap=5"],
        ["season", "--layout=group", "--event-gap=0"],
        ["season", "--layout=site"],
        ["data/labels.csv", "--layout=group"],
    ],
)
def test_wrong_options(model, cli, words):
    done = cli("predict", "model", *words, "-o", "out")
    assert (done.code, done.out) == (2, "")


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy"), st.integers(0, 40))))
def test_an_event_begins_at_each_picture_with_none_like_it_in_the_gap_before(shots):
    season, start = Season("xy", 5), datetime(2025, 5, 1)
    for number, (site, label, minute) in enumerate(shots):
        entry = Entry(str(number), Path(), None, site, taken=start + timedelta(minutes=minute))
        season.add(entry, whatwhere.Result("", 1, 1, (label,), {}))
    firsts = {
        (site, label, start + timedelta(minutes=minute))
        for site, label, minute in shots
        if not any((site, label, minute - back) in shots for back in range(1, 6))
    }
    assert sorted((e.site, e.label, e.sightings[0].taken) for e in season.events) == sorted(firsts)
    assert sum(len(event.sightings) for event in season.events) == len(shots)
