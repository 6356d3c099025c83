"""Every export, read back to the pixel by a reader that is not ours."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from colours import read_rows
from globox import AnnotationSet
from matplotlib.path import Path as Polygon
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.mask import decode, frPyObjects
from staged_exports import HEIGHT, WIDTH, boxed, finished_job, record

from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.data.sheet import unescape
from whatwhere.jobs.export import export
from whatwhere.outputs.formats.masks import painted
from whatwhere.outputs.formats.writers import WRITERS
from whatwhere.outputs.records import Skipped
from whatwhere.results import Mask, Object

RING = np.zeros((HEIGHT, WIDTH), bool)
RING[3:20, 4:25], RING[8:13, 9:15], RING[10, 11], RING[24:27, 30:33] = True, False, True, True
CORNER = np.zeros_like(RING)
CORNER[35:, 50:] = True
FIRST_PIXEL = np.zeros_like(RING)
FIRST_PIXEL[0, 0] = True
TRUE = {
    "a": [("dog", (4, 3, 33, 27), RING), ("cat", (50, 35, WIDTH, HEIGHT), CORNER)],
    "b": [("cat", (0, 0, 1, 1), FIRST_PIXEL)],
    "empty": [],
}
BOXES = {stem: [(label, box) for label, box, _ in own] for stem, own in TRUE.items()}


@pytest.fixture
def out(tmp_path):
    records = [
        record(tmp_path, f"{stem}.jpg", [Object(n, 0.75, Mask.from_array(m)) for n, _, m in own])
        for stem, own in TRUE.items()
    ]
    return finished_job(tmp_path, records, skipped=[Skipped("bad.jpg", "an empty file")])


def boxes_of(annotations, digits=3):
    return {
        each.image_id.removesuffix(".jpg"): [
            (box.label, tuple(round(edge, digits) for edge in box.ltrb)) for box in each.boxes
        ]
        for each in annotations
    }


def centres_inside(corners):
    centres = np.argwhere(np.ones_like(RING))[:, ::-1] + 0.5
    return Polygon(corners).contains_points(centres).reshape(HEIGHT, WIDTH)


@pytest.mark.parametrize("format", ["coco", "coco-rle"])
def test_coco(out, format):
    path = export(out, format=format).folder / "annotations.json"
    coco = COCO(path)
    for image, own in zip(coco.dataset["images"], TRUE.values(), strict=True):
        for annotation, (label, _, mask) in zip(coco.imgToAnns[image["id"]], own, strict=True):
            assert coco.cats[annotation["category_id"]]["name"] == label
            assert np.array_equal(coco.annToMask(annotation), mask)
            assert (annotation["area"], annotation["score"]) == (mask.sum(), 0.75)
    assert boxes_of(AnnotationSet.from_coco(path)) == BOXES


def test_coco_has_polygons_as_torchvisions_loader_takes_them(out):
    coco = COCO(export(out, format="coco").folder / "annotations.json")
    for annotation, (_, _, mask) in zip(coco.anns.values(), TRUE["a"] + TRUE["b"], strict=True):
        assert (annotation["iscrowd"], type(annotation["segmentation"])) == (0, list)
        rings = decode(frPyObjects(annotation["segmentation"], HEIGHT, WIDTH))
        assert np.array_equal(rings.any(axis=2), mask)


def test_cocos_polygons_give_any_mask_back_to_the_pixel(tmp_path):
    rng = np.random.default_rng(0)
    masks = [rng.random((HEIGHT, WIDTH)) < share for share in (0.01, 0.1, 0.5, 0.9, 0.99) * 2]
    objects = [Object("cat", 1, Mask.from_array(mask)) for mask in masks]
    out = finished_job(tmp_path, [record(tmp_path, "p.png", objects)])
    coco = COCO(export(out, format="coco").folder / "annotations.json")
    assert np.array_equal([coco.annToMask(each) for each in coco.anns.values()], masks)


def test_coco_with_boxes_only(out):
    path = export(out, format="coco-boxes").folder / "annotations.json"
    assert boxes_of(AnnotationSet.from_coco(path)) == BOXES
    assert [each["segmentation"] for each in COCO(path).anns.values()] == [[], [], []]


@pytest.mark.parametrize("format", ["yolo", "yolo-seg"])
def test_yolo(out, format):
    folder = export(out, format=format).folder
    data = yaml.safe_load((folder / "data.yaml").read_text())
    assert (data["nc"], data["names"]) == (2, {0: "cat", 1: "dog"})
    assert (folder / data["val"]).is_dir()
    labels = folder / "labels" / "train"
    assert (labels / "empty.txt").read_bytes() == b""
    read = AnnotationSet.from_yolo_v5 if format == "yolo" else AnnotationSet.from_yolo_seg
    annotations = read(labels, image_folder=folder / data["train"])
    assert (
        boxes_of(annotations.map_labels({"0": "cat", "1": "dog"}), 3 if format == "yolo" else 0)
        == BOXES
    )


def test_yolo_polygons_keep_holes_and_pieces(out):
    labels = export(out, format="yolo-seg").folder / "labels" / "train"
    for stem, own in TRUE.items():
        lines = (labels / f"{stem}.txt").read_text().splitlines()
        for line, (_, _, mask) in zip(lines, own, strict=True):
            shares = np.array(line.split()[1:], float).reshape(-1, 2)
            assert len(shares) >= 3 and shares.min() >= 0 and shares.max() <= 1
            assert np.array_equal(centres_inside(shares * (WIDTH, HEIGHT)), mask)


def test_voc_counts_from_one_and_includes_the_far_edge(out):
    folder = export(out, format="voc").folder
    assert boxes_of(AnnotationSet.from_pascal_voc(folder / "Annotations")) == {
        "a": [("dog", (5, 4, 33, 27)), ("cat", (51, 36, WIDTH, HEIGHT))],
        "b": [("cat", (1, 1, 1, 1))],
        "empty": [],
    }
    assert (folder / "ImageSets/Main/train.txt").read_text().split() == list(TRUE)
    assert (folder / "JPEGImages/a.jpg").read_bytes() == (out.parent / "a.jpg").read_bytes()


@pytest.mark.parametrize(("format", "truth"), [("voc", "."), ("coco", "annotations.json")])
def test_an_export_serves_as_truth(out, format, truth):
    truth = read_truth(export(out, format=format).folder / truth)
    for stem, own in TRUE.items():
        picture = truth.find(f"{stem}.jpg")
        assert [(each.label, each.box) for each in picture.objects] == BOXES[stem]
        assert picture.read_outlines(WIDTH, HEIGHT) == {n: Mask.from_array(m) for n, _, m in own}


def test_indexed_masks(out):
    folder = export(out, format="masks").folder
    with Image.open(folder / "masks/a.png") as image:
        assert image.mode == "P"
        assert np.array_equal(image, 1 * CORNER + 2 * RING)
        assert image.getpalette()[:9] == [0, 0, 0, 128, 0, 0, 0, 128, 0]
    names = (folder / "labelmap.txt").read_text().splitlines()[1:]
    assert names == ["background:0,0,0::", "cat:128,0,0::", "dog:0,128,0::"]


def test_masks_hold_more_classes_than_a_palette_and_the_higher_score_on_top(tmp_path):
    objects = [boxed("299", (0, 0, 9, 9), 0.9), boxed("254", (5, 5, 20, 20), 0.4)]
    out = finished_job(tmp_path, [record(tmp_path, "p.png", objects)], [*map(str, range(300))])
    with Image.open(export(out, format="masks").folder / "masks/p.png") as image:
        assert [image.getpixel((at, at)) for at in (6, 12, 30)] == [300, 255, 0]


def test_labelmap_has_four_fields_and_the_names_of_the_xml(tmp_path):
    names = ["defect: crack", "defect_ crack", "#4", "a#b"]
    out = finished_job(tmp_path, [record(tmp_path, "p.png", list(map(boxed, names)))], names)
    folder = export(out, format="voc").folder
    lines = (folder / "labelmap.txt").read_text().splitlines()
    rows = [line.split(":") for line in lines if not line.startswith("#")]
    expected = ["defect_ crack_", "defect_ crack", "_4", "a#b"]
    assert [name for name, _, _, _ in rows[1:]] == expected
    written = ElementTree.parse(folder / "Annotations/p.xml").iter("name")
    assert [name.text for name in written] == expected


def test_a_label_image_numbers_each_of_many_objects(tmp_path):
    places = [(x, y) for x in range(0, 60, 3) for y in range(0, 45, 3)]
    cells = [boxed("cat", (x, y, x + 2, y + 2), 0.5) for x, y in places]
    objects = [boxed("dog", (0, 0, WIDTH, HEIGHT), 0.9), *cells]
    out = finished_job(tmp_path, [record(tmp_path, "p.png", objects), record(tmp_path, "no.png")])
    folder = export(out, format="instances").folder
    dog, *rows = read_rows(folder / "instances.csv")
    with Image.open(folder / dog["file"]) as image:
        assert image.mode == "I;16"
        numbers = np.asarray(image)
    for row, cell in zip(rows, cells, strict=True):
        assert np.array_equal(numbers == int(row["number"]), cell.mask.to_array())
        assert (row["picture"], row["label"], row["score"]) == ("p.png", "cat", "0.5")
    assert (dog["number"], dog["label"]) == ("1", "dog")
    assert int(dog["area"]) == (numbers == 1).sum() == WIDTH * HEIGHT - 4 * 300
    assert not np.any(Image.open(folder / "instances/no.tif"))


def test_painting_by_runs_equals_painting_by_pixels():
    rng = np.random.default_rng(0)
    masks = [rng.random((9, 7)) < share for share in (1, 0.9, 0.5, 0.1, 0)]
    expected = np.zeros((9, 7), np.uint8)
    for number, inside in enumerate(masks, 1):
        expected[inside] = number
    layers = enumerate(map(Mask.from_array, masks), 1)
    assert np.array_equal(painted(layers, 7, 9, np.uint8), expected)


def test_megadetector(out):
    document = json.loads(
        (export(out, format="megadetector").folder / "megadetector.json").read_text()
    )
    *images, failed = document["images"]
    assert failed == {"file": "bad.jpg", "failure": "an empty file", "detections": None}
    assert float(document["info"]["format_version"]) >= 1.3
    for image, (stem, own) in zip(images, BOXES.items(), strict=True):
        assert image["file"] == f"{stem}.jpg"
        for found, (label, (x0, y0, x1, y1)) in zip(image["detections"], own, strict=True):
            [(species, score)] = found["classifications"]
            assert document["detection_categories"][found["category"]] == "animal"
            assert (document["classification_categories"][species], score) == (label, 0.75)
            assert found["conf"] == 0.75
            pixels = np.multiply(found["bbox"], (WIDTH, HEIGHT, WIDTH, HEIGHT))
            assert pixels == pytest.approx([x0, y0, x1 - x0, y1 - y0], abs=0.001)


def brush_alpha(packed, width, height):
    """Label Studio's run lengths, decoded a bit at a time."""
    bits = iter(np.unpackbits(np.array(packed, np.uint8)).tolist())

    def take(count):
        return int("".join(str(next(bits)) for _ in range(count)), 2)

    total, word = take(32), take(5) + 1
    length_bits, values = [take(4) + 1 for _ in range(4)], []
    while len(values) < total:
        repeated, length = take(1), take(length_bits[take(2)]) + 1
        values += [take(word)] * length if repeated else [take(word) for _ in range(length)]
    return np.reshape(values, (height, width, 4))[..., 3]


@pytest.mark.parametrize("format", ["label-studio", "label-studio-seg"])
def test_label_studio_has_one_region_for_each_object(out, format):
    folder = export(out, format=format, url_prefix="https://example.org/p").folder
    image, control = ElementTree.parse(folder / "config.xml").getroot()
    tasks = json.loads((folder / "tasks.json").read_text())
    for task, (stem, own) in zip(tasks, TRUE.items(), strict=True):
        assert task["data"] == {image.get("value")[1:]: f"https://example.org/p/{stem}.jpg"}
        regions = task["predictions"][0]["result"]
        assert len({region["id"] for region in regions}) == len(own)
        for region, (label, (x0, y0, x1, y1), mask) in zip(regions, own, strict=True):
            size, value = (region["original_width"], region["original_height"]), region["value"]
            if format == "label-studio":
                percent = [value[key] for key in ("x", "y", "width", "height")]
                pixels = np.multiply(percent, size * 2) / 100
                assert pixels == pytest.approx([x0, y0, x1 - x0, y1 - y0])
            else:
                assert np.array_equal(brush_alpha(value["rle"], *size), 255 * mask)
            assert region["type"] == control.tag.lower()
            assert (region["from_name"], region["to_name"]) == (control.get("name"), "image")
            assert value[region["type"]] == [label]
            assert label in [choice.get("value") for choice in control]


def document_root(folder):
    return Path(re.search("DOCUMENT_ROOT=(.*)", (folder / "steps.txt").read_text("utf-8"))[1])


@pytest.mark.parametrize(("name", "address"), [("cat/1.jpg", "cat/1.jpg"), ("1.jpg", "data/1.jpg")])
def test_label_studios_storage_lies_below_its_document_root(tmp_path, name, address):
    out = finished_job(tmp_path / "data", [record(tmp_path / "data", name)])
    folder = export(out, format="label-studio").folder
    (task,) = json.loads((folder / "tasks.json").read_text())
    steps, file = (folder / "steps.txt").read_text("utf-8"), tmp_path / "data" / name
    assert task["data"]["image"] == f"/data/local-files/?d={address}"
    assert document_root(folder) / address == file
    assert "SERVING_ENABLED=true" in steps and f" {file.parent}\n" in steps


def test_a_class_may_be_named_background(tmp_path):
    picture = record(tmp_path, "p.png", [boxed("background")])
    folder = export(finished_job(tmp_path, [picture], ["background"]), format="voc").folder
    names = (folder / "labelmap.txt").read_text().splitlines()[1:]
    assert names == ["_background_:0,0,0::", "background:128,0,0::"]
    outlines = read_truth(folder).find("p.jpg").read_outlines(WIDTH, HEIGHT)
    assert outlines == {"background": boxed("background").mask}


def test_folders_hold_the_files_themselves_and_read_back_as_data(out):
    folder = export(out, format="folders").folder
    assert (folder / "dog/a.jpg").read_bytes() == (out.parent / "a.jpg").read_bytes()
    assert {entry.name: entry.labels for entry in read_dataset(folder).entries} == {
        "cat/a.jpg": {"cat", "dog"},
        "cat/b.jpg": {"cat"},
        "dog/a.jpg": {"cat", "dog"},
        "empty/empty.jpg": {"empty"},
    }


def test_crops_and_overlays(tmp_path):
    out = finished_job(tmp_path, [record(tmp_path, "p.png", [boxed("dog", (5, 25, 30, 40))])])
    original = np.asarray(Image.open(tmp_path / "p.png"))
    crops, overlays = (export(out, format=name).folder for name in ("crops", "overlays"))
    assert np.array_equal(Image.open(crops / "dog/p_1.png"), original[25:40, 5:30])
    assert [(r["picture"], r["source"]) for r in read_rows(crops / "crops.csv")] == [
        ("dog/p_1.png", "p.png")
    ]
    drawn = (np.asarray(Image.open(overlays / "p.png")) != original).any(axis=2)
    assert drawn[25:40, 5:30].all() and drawn[15:24].any() and not drawn[25:, 35:][3:].any()


def test_camtrap_dp_has_each_box_and_reads_back_beside_the_pictures(out):
    with pytest.warns(UserWarning, match="No time zone"):
        folder = export(out, out.parent, format="camtrap-dp").folder
    *seen, blank = read_rows(folder / "observations.csv")
    for row, (label, (x0, y0, x1, y1)) in zip(seen, BOXES["a"] + BOXES["b"], strict=True):
        shares = [float(row[f"bbox{side}"]) for side in ("X", "Y", "Width", "Height")]
        pixels = np.multiply(shares, (WIDTH, HEIGHT) * 2)
        assert pixels == pytest.approx([x0, y0, x1 - x0, y1 - y0], abs=0.001)
        assert (row["scientificName"], row["classificationProbability"]) == (label, "0.75")
    assert (blank["mediaID"], blank["observationType"], blank["count"]) == (
        "empty.jpg",
        "blank",
        "",
    )
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", blank["eventStart"])
    entries = read_dataset(folder / "datapackage.json").entries
    assert [entry.labels for entry in entries] == [{"cat", "dog"}, {"cat"}, set()]


def test_a_brush_run_may_be_longer_than_its_length_field(tmp_path):
    inside = np.zeros((300, 200), bool)
    inside[100:, :] = True
    picture = record(
        tmp_path, "p.png", [Object("cat", 1, Mask.from_array(inside))], size=(200, 300)
    )
    folder = export(finished_job(tmp_path, [picture]), format="label-studio-seg").folder
    [brush] = json.loads((folder / "tasks.json").read_text())[0]["predictions"][0]["result"]
    assert np.array_equal(brush_alpha(brush["value"]["rle"], 200, 300), 255 * inside)


AWKWARD = ("../x", "<script>&", "=1+1", "007", "no", "a: b", "#1", "猫 'q\"")
NAMES = (
    "a/1.jpg",
    "b/1.jpg",
    "b/1.png",
    "a_1.jpg",
    "A/1.JPG",
    "../up.jpg",
    "<b>#%.jpg",
    "=1+1.jpg",
)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
@pytest.mark.filterwarnings("ignore:No time zone")
@pytest.mark.parametrize("format", WRITERS)
def test_awkward_names_stay_text_and_never_collide(tmp_path, format):
    (root := tmp_path / "data").mkdir()
    records = [record(root, n, [boxed(label)]) for n, label in zip(NAMES, AWKWARD, strict=True)]
    out, folder = finished_job(root, records, AWKWARD), tmp_path / "deep" / "export"
    before = {*tmp_path.rglob("*"), folder.parent}
    export(out, folder, format=format)
    assert all(path.is_relative_to(folder) for path in set(tmp_path.rglob("*")) - before)
    if format.startswith("coco"):
        coco = COCO(folder / "annotations.json")
        assert tuple(image["file_name"] for image in coco.imgs.values()) == NAMES
        labels = [category["name"] for category in coco.cats.values()]
    elif format.startswith("yolo"):
        names = yaml.safe_load((folder / "data.yaml").read_bytes())["names"]
        labels = [names[int(path.read_text().split()[0])] for path in folder.glob("labels/*/*")]
        assert len({path.stem.casefold() for path in folder.glob("images/*/*")}) == len(NAMES)
    elif format == "voc":
        labels = [
            box.label for box in AnnotationSet.from_pascal_voc(folder / "Annotations").all_boxes
        ]
    elif format == "masks":
        lines = (folder / "labelmap.txt").read_text("utf-8").splitlines()[1:]
        numbers = [np.max(Image.open(path)) for path in folder.glob("masks/*")]
        labels = [lines[number].split(":")[0] for number in numbers]
    elif format == "instances":
        rows = read_rows(folder / "instances.csv")
        labels = [unescape(row["label"]) for row in rows]
        assert len({(folder / unescape(row["file"])).stat().st_ino for row in rows}) == len(NAMES)
    elif format.startswith("label-studio"):
        addresses = [t["data"]["image"] for t in json.loads((folder / "tasks.json").read_text())]
        served = [document_root(folder) / unquote(a.partition("?d=")[2]) for a in addresses]
        assert all(path.samefile(root / name) for path, name in zip(served, NAMES, strict=True))
        assert not set("<>#") & set("".join(addresses))
        labels = [e.get("value") for e in ElementTree.parse(folder / "config.xml").getroot()[1]]
    elif format == "megadetector":
        document = json.loads((folder / "megadetector.json").read_text())
        labels = document["classification_categories"].values()
    elif format == "camtrap-dp":
        labels = [unescape(r["scientificName"]) for r in read_rows(folder / "observations.csv")]
    else:
        written = [path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".png")]
        assert len({str(path).casefold() for path in written}) == len(NAMES)
        assert format == "overlays" or len({path.parent.name for path in written}) == len(AWKWARD)
        return
    in_a_labelmap = {"a: b": "a_ b", "#1": "_1"} if format in ("voc", "masks") else {}
    assert sorted(labels) == sorted(in_a_labelmap.get(label, label) for label in AWKWARD)
