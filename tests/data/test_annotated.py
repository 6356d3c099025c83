import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.data.annotations import VOID, Annotation
from whatwhere.errors import WhatwhereError
from whatwhere.results import Box, Mask

VOC = Path(__file__).parents[3] / "shared" / "data" / "voc07"
SQUARE = Mask.from_box(Box(2, 1, 6, 4), 10, 8)


def coco(path, annotations=(), names=("a.jpg", "b.jpg")):
    images = [
        {"id": n, "file_name": name, "width": 10, "height": 8} for n, name in enumerate(names)
    ]
    records = [{"image_id": 0, "category_id": 7, **record} for record in annotations]
    categories = [{"id": 7, "name": "cat"}]
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        json.dumps({"images": images, "annotations": records, "categories": categories})
    )
    return path


def voc(folder, objects):
    for name in ("Annotations", "JPEGImages", "SegmentationClass"):
        (folder / name).mkdir()
    (folder / "JPEGImages/a.jpg").touch()
    xml = f"<annotation><filename>C:\\old\\a.jpg</filename>{objects}</annotation>"
    (folder / "Annotations/a.xml").write_text(xml)
    return folder


CAT = """<object><name>cat</name><difficult>1</difficult>
<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
<bndbox><xmin>3</xmin><ymin>2</ymin><xmax>6</xmax><ymax>4</ymax></bndbox></object>"""


@pytest.mark.parametrize("pictures", ["annotations", "annotations/images", "images", "val2017"])
@pytest.mark.parametrize("record", [{"bbox": [2, 1, 4, 3]}, {}])
def test_coco_as_data_with_boxes_or_without(tmp_path, pictures, record):
    path = coco(tmp_path / "annotations/instances_val2017.json", [record])
    (tmp_path / pictures).mkdir(exist_ok=True)
    (tmp_path / pictures / "a.jpg").touch()
    first, second = read_dataset(path).entries
    assert (first.path, first.labels, second.labels) == (
        tmp_path / pictures / "a.jpg",
        {"cat"},
        set(),
    )


@pytest.mark.parametrize(
    "shape",
    [
        [[2, 1, 6, 1, 6, 4, 2, 4], [0, 0, 9, 7]],
        SQUARE.to_rle(),
        {"size": [8, 10], "counts": [17, 3, 5, 3, 5, 3, 5, 3, 36]},
    ],
)
def test_coco_as_truth(tmp_path, shape):
    path = coco(tmp_path / "t.json", [{"bbox": [2, 1, 4, 3], "iscrowd": 1, "segmentation": shape}])
    picture = read_truth(path).find("a.jpg")
    assert picture.objects == (Annotation("cat", (2, 1, 6, 4), difficult=True),)
    assert picture.read_outlines(10, 8) == {"cat": SQUARE}


@pytest.mark.parametrize(
    "shape",
    [
        [[0, 0, 1e12, 0, 5, 5]],
        [[0, 0, float("nan"), 0, 5, 5]],
        [2, 1, 6, 1, 6, 4],
        {"size": [10, 8], "counts": SQUARE.counts},
        {"size": [8, 10], "counts": SQUARE.counts[:-1]},
        {"size": [8, 10], "counts": [17, 300]},
        {"size": [8, 10], "counts": ""},
    ],
)
def test_a_damaged_outline_is_named(tmp_path, shape):
    picture = read_truth(coco(tmp_path / "t.json", [{"segmentation": shape}])).find("a.jpg")
    with pytest.raises(WhatwhereError, match=r"t\.json, a\.jpg: a segmentation"):
        picture.read_outlines(10, 8)


@pytest.mark.parametrize("text", ["", "[]", '{"images": []}', "[" * 10**5], ids=len)
def test_other_json_is_refused(tmp_path, text):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(WhatwhereError, match="not a COCO file"):
        read_dataset(tmp_path / "t.json")


def test_voc_as_data_and_as_truth(tmp_path):
    (entry,) = read_dataset(voc(tmp_path, CAT)).entries
    assert (entry.name, entry.labels) == ("JPEGImages/a.jpg", {"cat"})
    indices = SQUARE.to_array() * np.uint8(8)
    indices[7] = 255
    Image.fromarray(indices).save(tmp_path / "SegmentationClass/a.png")
    picture = read_truth(tmp_path).find(entry.name)
    assert picture.objects == (Annotation("cat", SQUARE.box, difficult=True),)
    assert picture.read_outlines(10, 8) == {"cat": SQUARE, VOID: Mask.from_array(indices == 255)}


def test_a_damaged_voc_file_is_named(tmp_path):
    with pytest.raises(WhatwhereError, match=r"a\.xml: not a VOC annotation"):
        read_truth(voc(tmp_path, CAT[:50]))


def test_truth_is_found_by_the_end_of_a_name_and_never_guessed(tmp_path):
    truth = read_truth(coco(tmp_path / "t.json", names=["all/cat/1.jpg", "all\\dog\\1.jpg"]))
    assert truth.find("dog/1.jpg").name == truth.find("/data/all/dog/1.jpg").name == "all/dog/1.jpg"
    assert truth.find("emu/1.jpg") is None
    assert truth.find("1.jpg", Path("/data/all/cat/1.jpg")).name == "all/cat/1.jpg"
    with pytest.raises(WhatwhereError, match="could be"):
        truth.find("1.jpg")


@pytest.mark.skipif(not VOC.is_dir(), reason="VOC 2007 is absent")
def test_voc_2007_reads_alike_from_its_xml_and_from_coco():
    from_xml, from_coco = read_truth(VOC), read_truth(VOC / "truth.json")
    assert len(from_coco.pictures) > 1000
    assert all(from_xml.find(p.name).objects == p.objects for p in from_coco.pictures)
