"""The benchmarks' tables and truth, from small stand-ins for the public downloads."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from benchmarks.prepare import main
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth

CLASSES = dict.fromkeys(["bonsai", "butterfly", "chandelier", "hawksbill", "helicopter"], 1)
CLASSES |= dict.fromkeys(["kangaroo", "ketch", "llama", "starfish", "Motorbikes", "airplanes"], 1)
CLASSES |= {"ibis": 52, "Faces": 1, "Leopards": 103, "BACKGROUND_Google": 151}
RENAMED = {"Faces": "Faces_2", "Motorbikes": "Motorbikes_16", "airplanes": "Airplanes_Side_2"}


def prepare(*arguments):
    main([str(argument) for argument in arguments])


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def names(table, label=None):
    return {e.name for e in read_dataset(table).entries if label is None or label in e.labels}


def test_caltech_101(tmp_path):
    Image.new("RGB", (40, 30)).save(picture := io.BytesIO(), "JPEG")
    contour = [[0.5, 10.5, 10.5, 0.5], [1.5, 1.5, 6.5, 6.5]]
    box = np.array([[3, 31, 11, 25]], np.uint8)
    savemat(mat := io.BytesIO(), {"box_coord": box, "obj_contour": contour})
    for label, count in CLASSES.items():
        for n in range(1, count + 1):
            put(tmp_path / f"101_ObjectCategories/{label}/image_{n:04}.jpg", picture.getvalue())
            if label != "BACKGROUND_Google":
                folder = tmp_path / "Annotations" / RENAMED.get(label, label)
                put(folder / f"annotation_{n:04}.mat", mat.getvalue())
    prepare("--caltech101", tmp_path, "--data", tmp_path / "data")
    data = tmp_path / "data/caltech101"
    for tables, label, sizes in [
        (("train30", "test30"), "ibis", [30, 15]),
        (("four-train", "four-test"), "Leopards", [100, 3]),
    ]:
        train, test = (names(data / f"{table}.csv", label) for table in tables)
        assert [len(train), len(test)] == sizes and not train & test
    assert len(names(data / "ten.csv")) == 50 + 9
    truth = read_truth(data / "truth.json")
    assert sum(not each.objects for each in truth.pictures) == 150
    plane = truth.find("airplanes/image_0001.jpg")
    assert plane.objects[0].box == (10, 2, 25, 30)
    assert plane.read_outlines(40, 30)["airplanes"].box == (11, 4, 21, 9)


def test_voc_2007(tmp_path):
    xml = """<annotation><size><width>9</width><height>9</height></size><object><name>cat</name>
    <bndbox><xmin>1</xmin><ymin>2</ymin><xmax>3</xmax><ymax>4</ymax></bndbox>
    <difficult>1</difficult></object></annotation>"""
    for number in range(10):
        put(tmp_path / f"Annotations/{number}.xml", xml.encode())
        put(tmp_path / f"JPEGImages/{number}.jpg", b"")
    for number in (2, 7, 9):
        put(tmp_path / f"SegmentationClass/{number}.png", b"")
    for split, stems in {"train": "0123", "val": "4567", "trainval": "01234567"}.items():
        put(tmp_path / f"ImageSets/Main/{split}.txt", "\n".join(stems).encode())
    arguments = "--voc07", tmp_path, "--voc-pictures", "4", "--data", tmp_path / "data"
    prepare(*arguments)
    data = tmp_path / "data/voc07"
    train, val, both = (
        names(data / f"{split}.csv", "cat") for split in ("train", "val", "trainval")
    )
    assert train | val == both and len(train) + len(val) == 4
    assert "JPEGImages/2.jpg" in train and "JPEGImages/7.jpg" in val
    (cat,) = read_truth(data / "truth.json").find("2.jpg").objects
    assert (cat.box, cat.difficult) == ((0, 1, 3, 4), True)
    with pytest.raises(SystemExit):
        prepare(*arguments)
