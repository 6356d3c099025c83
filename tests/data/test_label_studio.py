"""Label Studio's exports, in the forms that its converter writes."""

import csv
import json

import numpy as np
import pytest

from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.data.annotations import Annotation
from whatwhere.errors import WhatwhereError
from whatwhere.results import Box, Mask

SQUARE = Mask.from_box(Box(2, 1, 6, 4), 10, 8)
SIZE = {"original_width": 10, "original_height": 8}
RECTANGLE = {"x": 20, "y": 12.5, "width": 40, "height": 37.5, "rotation": 0}
# The square, as label_studio_sdk's mask2rle encodes it.
BRUSH = {"rle": [0, 0, 1, 64, 57, 27, 254, 47, 0, 191, 255, 133, 192, 47, 255, 225, 112, 11]}
BRUSH["rle"] += [255, 250, 188, 0]
POLYGON = {"points": [[20, 12.5], [60, 12.5], [60, 50], [20, 50]]}
PICTURE, UPLOAD = "cat/IMG 1 (2).JPG", "/data/upload/7/3fa2b100-IMG_1_2.JPG"


def fill(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return root


def coco(*names):
    return {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": [2, 1, 4, 3]}],
        "categories": [{"id": 0, "name": "cat"}],
    }


@pytest.mark.parametrize(
    "name",
    [
        "images/3fa2b100-IMG_1_2.JPG",
        "images\\7\\48151623-IMG_1_2.JPG",
        "../../media/upload/7/3fa2b100-IMG_1_2.JPG",
        "images/f007bc30__IMG 1 (2).JPG",
        "images/f007bc30__3fa2b100-IMG_1_2.JPG",
        "images/f007bc30__all%5Ccat%5CIMG%201%20(2).JPG",
        "IMG%201%20%282%29.JPG",
        "/data/local-files/?d=all/cat/IMG%201%20(2).JPG",
        UPLOAD,
    ],
)
def test_a_renamed_picture_is_found_as_truth_and_as_data(tmp_path, name):
    fill(
        tmp_path, {"export/result.json": coco(name), "all/t.json": coco(name), f"all/{PICTURE}": ""}
    )
    assert read_truth(tmp_path / "export").find(PICTURE, tmp_path / "all" / PICTURE).objects
    assert [(e.name, e.labels) for e in read_dataset(tmp_path / "all/t.json").entries] == [
        (PICTURE, {"cat"})
    ]


@pytest.mark.parametrize("prefix", ["20250504-", "00000012-", "3fa2b10-", "3fa2b100_"])
def test_a_date_or_a_counter_is_part_of_a_name(tmp_path, prefix):
    fill(tmp_path, {"t.json": coco(f"{prefix}a.jpg")})
    assert read_truth(tmp_path / "t.json").find("a.jpg") is None


def test_the_data_may_be_the_renamed_one_but_two_uploads_are_not_one(tmp_path):
    fill(tmp_path, {"t.json": coco("cat/a.jpg", "3fa2b100-b.jpg")})
    truth = read_truth(tmp_path / "t.json")
    assert truth.find("images/f007bc30__a.jpg").name == "cat/a.jpg"
    assert truth.find("f007bc30-b.jpg") is None


def test_uploads_of_one_name_are_told_apart_by_their_copies_or_not_at_all(tmp_path):
    names = ["images/aaaaaaaa-1.jpg", "images/bbbbbbbb-1.jpg"]
    fill(tmp_path / "all", {"north/1.jpg": "n", "south/1.jpg": "s", "t.json": coco(*names)})
    with pytest.raises(WhatwhereError, match=r"could be north/1\.jpg or south/1\.jpg"):
        read_dataset(tmp_path / "all/t.json")
    export = fill(tmp_path / "export", {"result.json": coco(*names)})
    with pytest.raises(WhatwhereError, match="could be"):
        read_truth(export).find("north/1.jpg", tmp_path / "all/north/1.jpg")
    truth = read_truth(fill(export, {names[0]: "s", names[1]: "n"}))
    assert truth.find("north/1.jpg", tmp_path / "all/north/1.jpg").name == names[1]
    assert [entry.labels for entry in read_dataset(export).entries] == [{"cat"}, set()]


def test_an_export_is_still_one_with_results_inside_it(tmp_path):
    files = {"result.json": coco("images/a.jpg"), "images/a.jpg": "a", "out/results.sqlite": ""}
    assert [entry.labels for entry in read_dataset(fill(tmp_path, files)).entries] == [{"cat"}]


def test_yolo_goes_by_the_numbers_that_people_gave_and_finds_the_original_pictures(tmp_path):
    notes = {"categories": [{"id": 1, "name": "cat"}, {"id": 0, "name": "dog"}]}
    files = {"classes.txt": "cat\ndog\n", "notes.json": notes}
    fill(tmp_path, files | {"labels/3fa2b100-IMG_1_2.txt": "1 .4 .3125 .4 .375"})
    assert read_truth(tmp_path).find(PICTURE).labels == {"cat"}
    (entry,) = read_dataset(fill(tmp_path, {"images/IMG 1 (2).JPG": ""})).entries
    assert entry.labels == {"cat"}


def result(value, name="label", **more):
    return {"from_name": name, "value": value, **SIZE, **more}


def task(address, *results, **more):
    return {"data": {"image": address}, "annotations": [{"result": results, **more}]}


def exported(folder, form, values, column="label"):
    """The upload with these values, a picture with nothing on it, and one that nobody opened."""
    fill(folder, {PICTURE: "", "b.jpg": "", "c.jpg": ""})
    if form == "json":
        results = [result(value, column) for value in values]
        tasks = [task(UPLOAD, *results), task("b.jpg"), task("c.jpg", was_cancelled=True)]
        return fill(folder, {"t.json": tasks}) / "t.json"
    single = values[0].get("choices", [])
    cell = single[0] if len(single) == 1 else [value | SIZE for value in values]
    rows = [{"image": UPLOAD, column: cell, "annotation_id": 1}]
    rows += [{"image": "b.jpg", "annotation_id": 2}, {"image": "c.jpg", "annotation_id": None}]
    if form == "min":
        return fill(folder, {"t.json": rows}) / "t.json"
    rows[0][column] = cell if isinstance(cell, str) else json.dumps(cell)
    with (path := folder / f"t.{form}").open("w", newline="") as file:
        names = ["annotation_id", "id", "image", column, "lead_time"]
        writer = csv.DictWriter(file, names, delimiter="," if form == "csv" else "\t")
        writer.writeheader()
        writer.writerows(rows)
    return path


FORMS = ["json", "min", "csv", "tsv"]
TURNED = {"x": 60, "y": 12.5, "width": 30, "height": 50, "rotation": 90}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("value", "mask"),
    [
        (RECTANGLE | {"rectanglelabels": ["cat"]}, None),
        (TURNED | {"rectanglelabels": ["cat"]}, None),
        (POLYGON | {"polygonlabels": ["cat"]}, SQUARE),
        (BRUSH | {"brushlabels": ["cat"]}, SQUARE),
    ],
)
def test_its_own_forms_as_data_and_as_truth(tmp_path, form, value, mask):
    path = exported(tmp_path, form, [value])
    labels = {entry.name: entry.labels for entry in read_dataset(path).entries}
    assert labels == {PICTURE: {"cat"}, "b.jpg": set(), "c.jpg": None}
    truth = read_truth(path)
    assert truth.find(PICTURE).objects_at(10, 8) == (Annotation("cat", SQUARE.box, mask=mask),)
    assert truth.find("c.jpg") is None


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("choices", [["cat"], ["cat", "dog"]])
def test_choices_are_labels(tmp_path, form, choices):
    path = exported(tmp_path, form, [{"choices": choices}], "choice")
    assert [entry.labels for entry in read_dataset(path).entries] == [set(choices), set(), None]


def test_an_ellipse_is_an_outline_and_a_keypoint_only_a_label(tmp_path):
    ellipse = {"x": 50, "y": 50, "radiusX": 40, "radiusY": 25, "rotation": 90}
    values = [ellipse | {"ellipselabels": ["cat"]}, {"x": 5, "y": 5, "keypointlabels": ["dog"]}]
    picture = read_truth(exported(tmp_path, "json", values)).find(PICTURE)
    (found,) = picture.objects_at(10, 8)
    assert (picture.labels, found.box) == ({"cat", "dog"}, (3, 0, 7, 8))
    assert found.mask.area == pytest.approx(np.pi * 4 * 2, abs=3)


@pytest.mark.parametrize("link", [{"id": "a"}, {"id": "b", "parentID": "a"}])
def test_one_region_may_be_several_results(tmp_path, link):
    results = [
        result(RECTANGLE, id="a"),
        result(RECTANGLE | {"labels": ["cat"]}, id="a"),
        result(BRUSH | {"brushlabels": ["cat"]}, **link),
        result({"choices": ["young"]}, "age", id="a"),
        result({"choices": ["blurred"]}, "quality", id="c"),
    ]
    truth = read_truth(fill(tmp_path, {"t.json": [task("a.jpg", *results)]}) / "t.json")
    assert truth.find("a.jpg").labels == {"cat"}
    assert truth.find("a.jpg").objects_at(10, 8) == (Annotation("cat", SQUARE.box, mask=SQUARE),)


def test_the_latest_annotation_counts_and_a_prediction_never(tmp_path):
    annotations = [
        {"created_at": f"2025-05-0{day}", "result": [result({"choices": [name]})]}
        for day, name in ((1, "dog"), (3, "cat"), (2, "emu"))
    ]
    tasks = [
        {"data": {"image": "a.jpg"}, "annotations": annotations},
        {"data": {"image": "b.jpg"}, "predictions": annotations},
    ]
    dataset = read_dataset(fill(tmp_path, {"t.json": tasks, "a.jpg": ""}) / "t.json")
    assert [entry.labels for entry in dataset.entries] == [{"cat"}, None]


TWO_QUESTIONS = [task("a.jpg", result({"choices": ["x"]}, "p"), result({"choices": ["y"]}, "q"))]


@pytest.mark.parametrize(
    ("files", "way", "message"),
    [
        ({"task-1-annotation-1-by-1-label-cat-0.png": ""}, ".", "again as JSON"),
        ({"project.zip": ""}, "project.zip", "Unpack it"),
        ({"t.json": TWO_QUESTIONS}, "t.json", "p, q could each hold the labels"),
        ({"t.json": [{"data": {"text": "a"}}]}, "t.json", "names no picture"),
    ],
)
def test_what_cannot_be_read_is_named_with_a_remedy(tmp_path, files, way, message):
    with pytest.raises(WhatwhereError, match=message):
        read_truth(fill(tmp_path, files) / way)
