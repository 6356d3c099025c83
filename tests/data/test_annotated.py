import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from staged_exports import HEIGHT, WIDTH, boxed, finished_job, record

import whatwhere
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
    crowd, one = {"iscrowd": 1, "segmentation": shape}, {"image_id": 1}
    path = coco(tmp_path / "t.json", [{"bbox": [2, 1, 4, 3], **crowd}, one])
    picture = read_truth(path).find("a.jpg")
    assert picture.objects == (Annotation("cat", (2, 1, 6, 4), difficult=True),)
    assert picture.read_outlines(10, 8) == {"cat": SQUARE}
    assert picture.objects_at(10, 8)[0].mask == SQUARE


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


def fill(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    return root


def labels(path):
    return {entry.name: entry.labels for entry in read_dataset(path).entries}


@pytest.mark.parametrize(
    ("brush", "other"),
    [({"attributes": {"occluded": False}}, {"iscrowd": 0}), ({}, {"iscrowd": 1})],
)
def test_brushed_masks_are_no_crowds_and_need_no_box(tmp_path, brush, other):
    records = [{"iscrowd": 1, "segmentation": SQUARE.to_rle(), **brush}, {"image_id": 1, **other}]
    picture = read_truth(coco(tmp_path / "t.json", records)).find("a.jpg")
    assert picture.objects_at(10, 8) == (Annotation("cat", SQUARE.box, False, SQUARE),)


@pytest.mark.parametrize(
    ("key", "repeat", "message"),
    [
        ("images", {"id": 0, "file_name": "c.jpg"}, "image id 0"),
        ("images", {"id": 5, "file_name": "a.jpg"}, "file_name 'a.jpg'"),
        ("categories", {"id": 7, "name": "dog"}, "category id 7"),
    ],
)
def test_repeats_in_coco_stop_the_job(tmp_path, key, repeat, message):
    document = json.loads(coco(tmp_path / "t.json").read_text())
    document[key].append(repeat)
    (tmp_path / "t.json").write_text(json.dumps(document))
    for read in (read_dataset, read_truth):
        with pytest.raises(WhatwhereError, match=f"{message} is listed 2 times"):
            read(tmp_path / "t.json")


def test_coco_camera_traps(tmp_path):
    images = [
        {"id": "a", "file_name": "a.jpg", "location": 0, "seq_id": "s"},
        {"id": "b", "file_name": "b.jpg", "location": 0, "seq_id": "s"},
        {"id": "c", "file_name": "c.jpg", "location": "ridge"},
    ]
    document = {
        "images": images,
        "categories": [{"id": 0, "name": "empty"}, {"id": 1, "name": "fox"}],
        "annotations": [{"image_id": "a", "category_id": 1}, {"image_id": "b", "category_id": 0}],
    }
    path = fill(tmp_path, {"t.json": json.dumps(document), "a.jpg": ""}) / "t.json"
    assert [(e.labels, e.group, e.burst) for e in read_dataset(path).entries] == [
        ({"fox"}, "0", "s"),
        (set(), "0", "s"),
        (None, "ridge", None),
    ]
    assert read_truth(path).find("b.jpg").labels == set()


def test_an_empty_place_that_has_a_box_is_a_class(tmp_path):
    path = coco(fill(tmp_path, {"a.jpg": ""}) / "t.json", [{"bbox": [2, 1, 4, 3]}])
    path.write_text(path.read_text().replace('"cat"', '"empty"'))
    assert read_dataset(path).classes == ("empty",)


def test_roboflows_coco_files_are_read_together(tmp_path):
    for split, records in (("train", [{"bbox": [2, 1, 4, 3]}]), ("valid", [])):
        coco(fill(tmp_path / split, {"a.jpg": ""}) / "_annotations.coco.json", records, ["a.jpg"])
    assert labels(tmp_path) == {"train/a.jpg": {"cat"}, "valid/a.jpg": set()}
    assert read_truth(tmp_path).find("a.jpg", tmp_path / "train/a.jpg").objects


def xml(name, objects=CAT):
    return f"<annotation><filename>{name}</filename>{objects}</annotation>"


@pytest.mark.parametrize(
    ("picture", "note", "stated"),
    [
        ("a.jpg", "a.xml", "a.jpg"),
        ("a.JPG", "a.xml", "before it was renamed.jpg"),
        ("images/a.png", "annotations/a.xml", "a"),
        ("train/a.jpg", "train/a.xml", "a.jpg"),
        ("JPEGImages/site/a.png", "Annotations/site/a.xml", "site/a.png"),
    ],
)
def test_voc_as_other_tools_lay_it_out(tmp_path, picture, note, stated):
    fill(tmp_path, {picture: "", note: xml(stated), (other := picture.replace("a.", "b.")): ""})
    assert labels(tmp_path) == {picture: {"cat"}, other: None}
    for truth in (tmp_path, tmp_path / note):
        assert read_truth(truth).find(picture).objects[0].box == SQUARE.box


def test_boxes_beside_a_few_pictures_leave_class_folders_as_they_are(tmp_path):
    fill(tmp_path, {"cat/a.jpg": "1", "cat/a.xml": xml("a.jpg"), "dog/a.jpg": "2"})
    assert labels(tmp_path) == {"cat/a.jpg": {"cat"}, "dog/a.jpg": {"dog"}}
    assert [picture.name for picture in read_truth(tmp_path).pictures] == ["cat/a.jpg"]


def test_two_voc_files_for_one_picture_stop_the_job(tmp_path):
    fill(tmp_path, {"a.jpg": "", "b.jpg": "", "a.xml": xml("a.jpg"), "b.xml": xml("a.jpg")})
    with pytest.raises(WhatwhereError, match=r"a\.xml and b\.xml both name"):
        read_dataset(tmp_path)


def box_xml(x0, y0, x1, y1):
    corners = f"<xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
    return f"<object><name>cat</name><bndbox>{corners}</bndbox></object>"


@pytest.mark.parametrize("boxes", ["in the XML", "left out", "no XML"])
def test_cvats_coloured_masks_give_each_object_its_own(tmp_path, boxes):
    upper, lower = np.tri(8, 10, 1, bool), ~np.tri(8, 10, 1, bool)
    files = {"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:9,8,7::\n"}
    objects = box_xml(0, 0, 9, 8) + box_xml(2, 0, 10, 8) if boxes == "in the XML" else ""
    files |= {"Annotations/a.xml": xml("a.jpg", objects)} if boxes != "no XML" else {}
    fill(tmp_path, files | {"JPEGImages/a.jpg": ""})
    instances = upper[..., None] * [0, 128, 0] + lower[..., None] * [128, 0, 0]
    for folder, pixels in (("Class", np.full((8, 10, 3), [9, 8, 7])), ("Object", instances)):
        (tmp_path / f"Segmentation{folder}").mkdir()
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"Segmentation{folder}/a.png")
    assert labels(tmp_path) == {"JPEGImages/a.jpg": {"cat"}}
    found = read_truth(tmp_path).find("a.jpg").objects_at(10, 8)
    masks = [Mask.from_array(upper), Mask.from_array(lower)]
    assert {each.box: each.mask for each in found} == {mask.box: mask for mask in masks}


def test_a_class_mask_is_shared_out_only_among_boxes_that_stand_apart(tmp_path):
    voc(tmp_path, box_xml(0, 0, 2, 2) + box_xml(4, 0, 8, 4) + box_xml(5, 1, 9, 5))
    Image.fromarray(np.full((8, 10), 8, np.uint8)).save(tmp_path / "SegmentationClass/a.png")
    masks = [each.mask for each in read_truth(tmp_path).find("a.jpg").objects_at(10, 8)]
    assert masks == [Mask.from_box(Box(0, 0, 2, 2), 10, 8), None, None]


BOX, RING = "1 0.4 0.3125 0.4 0.375\n", "1 .2 .125 .6 .125 .6 .5 .2 .5\n"
YOLO = {
    "ultralytics": (
        {"data.yaml": "path: /gone\ntrain: images/train\nval: images/val\nnames: {0: no, 1: cat}"},
        ("images/train/a.jpg", "labels/train/a.txt"),
        [".", "data.yaml", "images", "images/train"],
    ),
    "roboflow": (
        {"data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['no', 'cat']"},
        ("train/images/a.jpg", "train/labels/a.txt"),
        [".", "data.yaml", "train", "train/images"],
    ),
    "a list": (
        {"data.yaml": "train: train.txt\nnames:\n- no\n- cat", "train.txt": "data/images/a.jpg"},
        ("images/a.jpg", "labels/a.txt"),
        [".", "data.yaml"],
    ),
    "labelImg": ({"classes.txt": "no\r\ncat\r\n"}, ("a.jpg", "a.txt"), ["."]),
    "label studio": ({"classes.txt": "no\ncat"}, ("images/a.jpg", "labels/a.txt"), [".", "images"]),
    "cvat": ({"obj.names": "no\ncat"}, ("obj_train_data/a.jpg", "obj_train_data/a.txt"), ["."]),
}


@pytest.mark.parametrize("layout", YOLO)
@pytest.mark.parametrize(("line", "mask"), [(BOX, None), (BOX[:-1] + " 0.9", None), (RING, SQUARE)])
def test_yolo_as_data_and_as_truth(tmp_path, layout, line, mask):
    files, (picture, text), ways = YOLO[layout]
    fill(tmp_path, files | {picture: "", text: line})
    for way in ways:
        (entry,) = read_dataset(tmp_path / way).entries
        assert (entry.path, entry.labels) == (tmp_path / picture, {"cat"})
        (found,) = read_truth(tmp_path / way).find("sorted/cat/a.jpg").objects_at(10, 8)
        assert (found.label, found.box, found.mask) == ("cat", pytest.approx(SQUARE.box), mask)


def test_yolo_labels_serve_as_truth_without_their_pictures(tmp_path):
    fill(tmp_path, {"classes.txt": "no\ncat\n", "labels/a.txt": BOX})
    for way in (tmp_path, tmp_path / "labels"):
        assert [p.labels for p in read_truth(way).pictures] == [{"cat"}]
        assert read_truth(way).find("cat/a.png")


def test_no_label_file_means_background_unless_few_pictures_have_one(tmp_path):
    pictures = [f"images/{name}.jpg" for name in ("train/a", "train/b", "train/c", "test/d")]
    texts = {"labels/train/a.txt": BOX, "labels/train/b.txt": ""}
    description = {"data.yaml": "train: images/train\ntest: images/test\nnames: [no, cat]"}
    fill(tmp_path, dict.fromkeys(pictures, "") | texts | description)
    assert list(labels(tmp_path).values()) == [{"cat"}, set(), set(), None]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 20 30 40 50", "from 0 to 1"),
        ("2 .5 .5 .1 .1", "no name"),
        ("0 0,5 0,5 0,1 0,1", "point"),
    ],
)
def test_a_wrong_yolo_line_is_named(tmp_path, line, message):
    fill(tmp_path, {"classes.txt": "no\ncat", "a.jpg": "", "a.txt": f"{BOX}{line}"})
    with pytest.raises(WhatwhereError, match=rf"a\.txt, line 2: .*{message}"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("format", ["coco", "voc", "yolo-seg"])
def test_an_export_gives_each_object_its_own_mask_back(tmp_path, format):
    objects = [boxed("cat"), boxed("cat", (35, 7, 50, 40)), boxed("dog", (0, 30, 9, 47))]
    folder = whatwhere.export(
        finished_job(tmp_path, [record(tmp_path, "a.png", objects)]), format=format
    ).folder
    truth = read_truth(folder / "annotations.json" if format == "coco" else folder)
    found = truth.pictures[0].objects_at(WIDTH, HEIGHT)
    assert [(o.label, o.mask) for o in found] == [(o.label, o.mask) for o in objects]


def test_mvtecs_masks_are_a_truth(tmp_path):
    fill(tmp_path, {"train/good/0.png": "", "test/dent/0.png": "", "ground_truth/dent/.keep": ""})
    Image.fromarray(SQUARE.to_array()).save(tmp_path / "ground_truth/dent/0_mask.png")
    truth = read_truth(tmp_path)
    dent = Annotation("dent", SQUARE.box, mask=SQUARE)
    assert truth.find("test/dent/0.png").objects_at(10, 8) == (dent,)
    assert truth.find("train/good/0.png").objects == ()


def test_truth_is_found_in_another_letter_case_unless_it_is_there_as_written(tmp_path):
    truth = read_truth(coco(tmp_path / "t.json", names=["Caf\xe9.JPG", "b.jpg", "B.jpg", "c"]))
    names = ("cafe\u0301.jpg", "B.jpg", "c.png")
    assert [truth.find(name).name for name in names] == ["Caf\xe9.JPG", "B.jpg", "c"]
    assert truth.find("b.png") is None


def test_what_a_yolo_description_lacks_or_leaves_out_is_told(tmp_path):
    files = {"images/train/a.jpg": "", "labels/train/a.txt": BOX, "images/more/b.jpg": ""}
    fill(tmp_path, files | {"data.yaml": "train: images/train\nval: images/v\nnames: [no, ' cat']"})
    dataset = read_dataset(tmp_path)
    assert dataset.classes == ("cat",)
    assert "images/v is listed" in dataset.notes[-2] and "images/more/b.jpg" in dataset.notes[-1]


def only_box(path):
    (found,) = read_truth(path).find("a.jpg").objects_at(10, 8)
    return found.box


@pytest.mark.parametrize(
    ("record", "box"),
    [
        ({"bbox": [6, 4, -4, -3]}, SQUARE.box),
        ({"bbox": [2, 4, 4, -3]}, SQUARE.box),
        ({"bbox": [2, 3, 6, 2], "attributes": {"rotation": 90.0}}, (4, 1, 6, 7)),
        ({"bbox": [2, 3, 6, 2], "attributes": {"rotation": 180}}, (2, 3, 8, 5)),
        ({"bbox": [4, 3, 2, 2], "attributes": {"rotation": 45}}, (3.586, 2.586, 6.414, 5.414)),
        ({"bbox": [0, 3, 10, 2], "attributes": {"rotation": 270}}, (4, 0, 6, 8)),
        ({"bbox": [2, 1, 4, 3], "rotation": 90, "segmentation": SQUARE.to_rle()}, SQUARE.box),
    ],
)
def test_cocos_boxes_may_be_dragged_backwards_or_turned(tmp_path, record, box):
    assert only_box(coco(tmp_path / "t.json", [record])) == pytest.approx(box, abs=1e-3)


def edges(*numbers, tags=("xmin", "ymin", "xmax", "ymax"), parent="bndbox"):
    inner = "".join(f"<{tag}>{n}</{tag}>" for tag, n in zip(tags, numbers, strict=True))
    return f"<{parent}>{inner}</{parent}>"


CVAT = "<source><annotation>Unknown</annotation><image>Unknown</image></source>"
TURN = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"


@pytest.mark.parametrize(
    ("tool", "shape"),
    [
        ("", edges(6, 4, 3, 2)),
        ("", edges(3, 4, 6, 2)),
        ("<owner><name>Label Studio</name></owner>", edges(2, 1, 6, 4)),
        (CVAT, edges(2.0, 1.0, 6.0, 4.0)),
        (CVAT, edges(2.5, 0.5, 5.5, 4.5) + TURN),
        (
            "",
            edges(4, 2.5, 3, 4, 1.570796, tags=("cx", "cy", "w", "h", "angle"), parent="robndbox"),
        ),
    ],
)
def test_vocs_boxes_as_each_tool_writes_them(tmp_path, tool, shape):
    voc(tmp_path, f"{tool}<object><name>cat</name>{shape}</object>")
    assert only_box(tmp_path) == pytest.approx(SQUARE.box, abs=1e-3)


def test_yolos_boxes_may_be_dragged_backwards_but_have_no_angle(tmp_path):
    fill(tmp_path, {"classes.txt": "cat", "a.jpg": "", "a.txt": "0 0.5 0.5 -0.8 -0.25"})
    assert only_box(tmp_path) == pytest.approx((1, 3, 9, 5))
    fill(tmp_path, {"a.txt": "0 0.5 0.5 0.8 0.25 90"})
    with pytest.raises(WhatwhereError, match="a turned box is given by its four corners"):
        read_truth(tmp_path)


@pytest.mark.parametrize(
    ("lines", "place"),
    [
        ("path: ../other\ntrain: images/train", "other"),
        ("path: {}/other\ntrain: images/train\nval: images/val", "other"),
        ("path: other\ntrain: images/train", "here/other"),
        ("path: other\ntrain: images/train", "datasets/other"),
        ("path: C:\\gone\\other\ntrain: images\\train", "here/other"),
        ("train: ../images/train", "."),
        ("train: ../images/train\nroboflow: {{version: 1}}", "here"),
    ],
)
def test_a_description_leads_where_it_says_past_a_neighbouring_set(tmp_path, lines, place):
    for folder in ("here", ".") if place == "here" else ("here",):
        others = {"images/train/b.jpg": "", "images/val/b.jpg": "", "labels/train/b.txt": BOX}
        fill(tmp_path / folder, others if folder != place else {})
    fill(tmp_path / place, {"images/train/a.jpg": "", "labels/train/a.txt": BOX})
    fill(tmp_path, {"here/data.yaml": lines.format(tmp_path) + "\nnames: [no, cat]"})
    for way in ("here/data.yaml", "here"):
        (entry,) = read_dataset(tmp_path / way).entries
        assert (entry.path, entry.labels) == (tmp_path / place / "images/train/a.jpg", {"cat"})


@pytest.mark.parametrize(
    ("line", "place"),
    [("./images/a.jpg", "lists"), ("images/a.jpg", "lists"), ("../images/a.jpg", ".")],
)
def test_the_lines_of_a_list_are_relative_to_it(tmp_path, line, place):
    for folder in ("lists", "."):
        fill(tmp_path / folder, {"images/a.jpg": "", "labels/a.txt": BOX * (folder == place)})
    fill(tmp_path, {"data.yaml": "train: lists/t.txt\nnames: [no, cat]", "lists/t.txt": line})
    (entry,) = read_dataset(tmp_path / "data.yaml").entries
    assert (entry.path, entry.labels) == (tmp_path / place / "images/a.jpg", {"cat"})


@pytest.mark.parametrize("names", [("0/000.png", "0/001.png"), ("0_mask_1.png", "0_mask_2.png")])
def test_a_flawed_picture_may_have_several_masks(tmp_path, names):
    fill(tmp_path, {"train/good/0.png": "", "test/dent/0.png": "", "test/dent/000.png": ""})
    (tmp_path / "ground_truth/dent/0").mkdir(parents=True)
    with pytest.raises(WhatwhereError, match=r"no mask of test/dent/0\.png"):
        read_truth(tmp_path)
    masks = [SQUARE, Mask.from_box(Box(8, 6, 10, 8), 10, 8)]
    for name, mask in zip(names, masks, strict=True):
        Image.fromarray(mask.to_array() * np.uint8(240)).save(tmp_path / "ground_truth/dent" / name)
    truth = read_truth(tmp_path)
    assert [each.mask for each in truth.find("test/dent/0.png").objects_at(10, 8)] == masks
    assert truth.find("test/dent/000.png") is None
