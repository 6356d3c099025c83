import json

import pytest

from whatwhere.data import read_dataset
from whatwhere.errors import WhatwhereError

DEPLOYMENTS = "deploymentID,locationID,latitude\nd1,ridge,51.5\nd2,ridge,51.5\nd3,NA,\n"
MEDIA = """mediaID,deploymentID,timestamp,filePath,fileName
m0,d1,2025-05-04T06:00:00Z,media/0.jpg,
m1,d1,2025-05-04T08:00:01+02:00,media/1.jpg,
m2,d1,2025-05-04T06:00:02Z,media/2.jpg,
m3,d1,2025-05-04T06:00:03Z,media/3.jpg,
m4,d2,2025-05-04T06:00:00Z,https://example.org/4,4.jpg
m5,d3,2025-05-04T06:00:00Z,media/5.jpg,
m6,d3,2025-05-04T07:00:00Z,media/6.jpg,
m7,d3,2025-05-04T08:00:00Z,https://example.org/7,7.jpg
"""
OBSERVATIONS = """\
deploymentID,mediaID,eventID,eventStart,eventEnd,observationLevel,observationType,scientificName
d1,,e1,2025-05-04T06:00:00Z,2025-05-04T06:00:02Z,event,animal,Vulpes vulpes
d1,,e1,2025-05-04T06:00:00Z,2025-05-04T06:00:02Z,event,animal,Meles meles
d1,m2,e1,2025-05-04T06:00:02Z,2025-05-04T06:00:02Z,media,blank,
d2,,e2,2025-05-04T06:00:00Z,2025-05-04T06:00:00Z,event,blank,NA
d3,m5,,2025-05-04T06:00:00Z,2025-05-04T06:00:00Z,media,human,
d3,m6,,2025-05-04T07:00:00Z,2025-05-04T07:00:00Z,media,unknown,
"""


@pytest.fixture
def package(tmp_path):
    tables = {"deployments": DEPLOYMENTS, "media": MEDIA, "observations": OBSERVATIONS}
    for name, text in tables.items():
        (tmp_path / f"{name}.csv").write_text(text)
    resources = [{"name": name, "path": f"{name}.csv"} for name in tables]
    (tmp_path / "datapackage.json").write_text(json.dumps({"resources": resources}))
    (tmp_path / "media").mkdir()
    for number in range(7):
        (tmp_path / f"media/{number}.jpg").touch()
    return tmp_path


@pytest.mark.parametrize("way", [".", "datapackage.json", "observations.csv"])
def test_media_get_their_own_observations_or_their_events(package, way):
    dataset, both = read_dataset(package / way), {"Vulpes vulpes", "Meles meles"}
    assert [(e.name[6], e.labels, e.group, e.burst) for e in dataset.entries] == [
        ("0", both, "ridge", "e1"),
        ("1", both, "ridge", "e1"),
        ("2", set(), "ridge", "e1"),
        ("3", None, "ridge", None),
        ("4", set(), "ridge", "e2"),
        ("5", {"human"}, "d3", None),
        ("6", None, "d3", None),
    ]
    assert [name for name, _ in dataset.skipped] == ["https://example.org/7"]


def test_before_version_1_an_event_was_a_sequence(package):
    (package / "media.csv").write_text(
        "mediaID,deploymentID,sequenceID,filePath\nm,d1,s,media/0.jpg"
    )
    (package / "observations.csv").write_text(
        "deploymentID,sequenceID,observationType\nd1,s,animal"
    )
    (entry,) = read_dataset(package).entries
    assert (entry.labels, entry.burst) == ({"animal"}, "s")


def test_a_time_that_a_spreadsheet_rewrote_is_named(package):
    (package / "media.csv").write_text(MEDIA.replace("2025-05-04T06:00:02Z", "04/05/2025 06:00"))
    with pytest.raises(WhatwhereError, match=r"media\.csv: '04/05/2025 06:00' is not a time"):
        read_dataset(package)


def test_headers_may_be_in_any_letter_case(package):
    before, (header, rest) = read_dataset(package), OBSERVATIONS.split("\n", 1)
    (package / "observations.csv").write_text(f"{header.upper()}\n{rest}")
    assert read_dataset(package) == before


def observed(package, *rows):
    """The labels of the first three media, from rows of medium, method, type and name."""
    header = OBSERVATIONS.partition("\n")[0] + ",classificationMethod"
    span = "e1,2025-05-04T06:00:00Z,2025-05-04T06:00:02Z"
    lines = [
        f"d1,{medium},{span},{'media' if medium else 'event'},{kind},{name},{method}"
        for medium, method, kind, name in rows
    ]
    (package / "observations.csv").write_text("\n".join([header, *lines]))
    return [entry.labels for entry in read_dataset(package).entries[:3]]


MACHINE = [("m0", "machine", "blank", ""), ("m1", "machine", "animal", "cat")]


@pytest.mark.parametrize(
    ("person", "labels"),
    [
        (("", "human", "animal", "fox"), [{"fox"}] * 3),
        (("", "", "animal", "fox"), [{"fox"}] * 3),
        (("", "human", "blank", ""), [set()] * 3),
        (("", "human", "unknown", ""), [None] * 3),
        (("m1", "human", "animal", "fox"), [None, {"fox"}, None]),
        (("", "", "unclassified", ""), [set(), {"cat"}, None]),
    ],
)
def test_a_machine_never_overrules_a_person_nor_adds_to_their_event(package, person, labels):
    assert observed(package, *MACHINE, person) == labels


def test_labels_that_no_person_gave_are_counted(package):
    observed(package, *MACHINE)
    assert read_dataset(package).notes[-1] == "Labelled by a machine alone: 2 files."


def two_deployments(package, paths):
    rows = [f"m{n},d{n},1,{path},IMG.JPG" for n, path in enumerate(paths, 1)]
    header = "mediaID,deploymentID,sequenceID,filePath,fileName"
    (package / "media.csv").write_text("\n".join([header, *rows]))
    (package / "observations.csv").write_text(
        "deploymentID,sequenceID,observationType\nd1,1,animal\nd2,1,human"
    )


def test_hosted_files_of_one_name_are_never_taken_for_each_other(package):
    two_deployments(package, ["https://example.org/a/IMG.JPG", "https://example.org/b/IMG.JPG"])
    (package / "media/d2").mkdir()
    for name in ("IMG.JPG", "d2/IMG.JPG"):
        (package / "media" / name).touch()
    dataset = read_dataset(package)
    assert [(e.name, e.labels) for e in dataset.entries] == [("media/d2/IMG.JPG", {"human"})]
    assert "media/d1" in dataset.skipped[0][1]
    (package / "media/m1.jpg").touch()
    entries = read_dataset(package).entries
    assert [(e.name, e.burst) for e in entries] == [
        ("media/m1.jpg", "d1/1"),
        ("media/d2/IMG.JPG", "d2/1"),
    ]


def test_one_local_file_in_two_deployments_stops_the_job(package):
    two_deployments(package, ["media/0.jpg"] * 2)
    with pytest.raises(WhatwhereError, match="d1 and d2 both have the filePath"):
        read_dataset(package)
