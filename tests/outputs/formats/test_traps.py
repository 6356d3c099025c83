"""What the makers of MegaDetector, Timelapse and Camtrap DP ask of their files."""

import json
import re

import pytest
from colours import read_rows
from staged_exports import boxed, finished_job, record

from whatwhere.jobs.export import export
from whatwhere.outputs.records import Skipped

pytestmark = pytest.mark.filterwarnings("ignore:No time zone")

FILE_PATH = re.compile(r"^(?=^[^./~])(^((?!\.{2}).)*$).*$")
"""The pattern of Camtrap DP's schema for media."""


def megadetector(out):
    return json.loads((export(out, format="megadetector").folder / "megadetector.json").read_text())


def test_a_clip_that_failed_has_one_entry_with_a_frame_rate(tmp_path):
    names = ("a.AVI", "b.mpg", "c.mp4#t=0", "c.mp4#t=1")
    skipped = [Skipped(name, "damaged") for name in names]
    _, *failed = megadetector(finished_job(tmp_path, [record(tmp_path, "p.jpg")], (), skipped))[
        "images"
    ]
    rest = {"failure": "damaged", "detections": None, "frame_rate": -1, "frames_processed": []}
    assert failed == [{"file": name} | rest for name in ("a.AVI", "b.mpg", "c.mp4")]


def test_no_classification_is_named_like_a_category_of_detection(tmp_path):
    names = ("animal", "Person", "vehicle", "fox", "car")
    picture = record(tmp_path, "p.jpg", [boxed(name, score=1) for name in names])
    document = megadetector(finished_job(tmp_path, [picture], names))
    assert document["classification_categories"] == {"0": "fox", "1": "car"}
    found = document["images"][0]["detections"]
    assert [(each["category"], each.get("classifications")) for each in found] == [
        *[(category, None) for category in "123"],
        ("1", [["0", 1]]),
        ("3", [["1", 1]]),
    ]
    assert all(isinstance(each["conf"], float) for each in found)


def test_paths_are_relative_to_a_folder_that_holds_every_picture(cli, tmp_path):
    (root := tmp_path / "tables").mkdir()
    names = ["../photos/a/1.jpg", (tmp_path / "photos/b/1.jpg").as_posix()]
    out = finished_job(root, [record(root, name) for name in names])
    assert [image["file"] for image in megadetector(out)["images"]] == ["a/1.jpg", "b/1.jpg"]
    said = cli("export", out, "--format", "camtrap-dp").err
    assert str(tmp_path / "photos") in said.replace("\n", "")
    media = read_rows(out / "camtrap-dp/media.csv")
    assert [(row["mediaID"], row["filePath"]) for row in media] == [
        ("a/1.jpg",) * 2,
        ("b/1.jpg",) * 2,
    ]


def test_a_file_whose_name_the_schema_forbids_is_put_into_the_package(tmp_path):
    names = ["a..b.jpg", "~1.jpg", ".old/2.jpg", "-3.jpg", "./4.jpg"]
    out = finished_job(tmp_path, [record(tmp_path, name) for name in names])
    export(out, tmp_path, format="camtrap-dp")
    for row, name in zip(read_rows(tmp_path / "media.csv"), names, strict=True):
        assert FILE_PATH.match(row["filePath"])
        assert (tmp_path / row["filePath"]).read_bytes() == (tmp_path / name).read_bytes()


def test_only_a_taxon_is_a_scientific_name(tmp_path):
    expected = {
        "Vulpes vulpes": ("animal", "Vulpes vulpes", ""),
        "Homo sapiens": ("human", "Homo sapiens", ""),
        "person": ("human", "", "class:person"),
        "Car": ("vehicle", "", "class:Car"),
        "animal": ("animal", "", ""),
        "unknown": ("unknown", "", ""),
        "empty": ("blank", "", "class:empty"),
    }
    out = finished_job(tmp_path, [record(tmp_path, "p.jpg", list(map(boxed, expected)))], expected)
    folder = export(out, format="camtrap-dp").folder
    keys = ("observationType", "scientificName", "observationTags")
    rows = [tuple(map(row.get, keys)) for row in read_rows(folder / "observations.csv")]
    assert rows == list(expected.values())
    taxa = json.loads((folder / "datapackage.json").read_text())["taxonomic"]
    assert [taxon["scientificName"] for taxon in taxa] == ["Homo sapiens", "Vulpes vulpes"]
