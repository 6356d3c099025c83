"""Whatever picture an export names or holds, a plain reader sees it as the outlines do."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from staged_exports import HEIGHT, WIDTH, finished_job, record

from whatwhere.data.annotated import read_truth
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.export import export
from whatwhere.results import Mask, Object

CORNER = np.zeros((HEIGHT, WIDTH), bool)
CORNER[35:, 50:] = True
PLAIN = {"1.jpg", "bitmap.bmp", "opaque.png", "scan.tif"}


@pytest.fixture
def out(tmp_path):
    turns = Image.Transpose
    stored = [None, turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM]
    stored += [turns.TRANSPOSE, turns.ROTATE_90, turns.TRANSVERSE, turns.ROTATE_270]
    upright = Image.fromarray(CORNER.astype(np.uint8) * 255)
    for orientation, turn in enumerate(stored, 1):
        (tags := Image.Exif())[ExifTags.Base.Orientation] = orientation
        image = upright if turn is None else upright.transpose(turn)
        image.save(tmp_path / f"{orientation}.jpg", exif=tags, quality=95)
    for name in ("turned.png", "turned-scan.tif"):
        image.save(tmp_path / name, exif=tags)
    Image.fromarray(CORNER.astype(np.uint16) * 3000 + 1000).save(tmp_path / "twelve-bits.png")
    upright.convert("RGBA").save(tmp_path / "opaque.png")
    upright.save(tmp_path / "bitmap.bmp")
    upright.save(tmp_path / "scan.tif")
    pillow_heif.from_pillow(upright.convert("RGB")).save(tmp_path / "phone.heic", quality=95)
    found = [Object("cat", 0.9, Mask.from_array(CORNER))]
    return finished_job(tmp_path, [record(tmp_path, p.name, found) for p in tmp_path.iterdir()])


def seen(path, formats=("JPEG", "PNG", "BMP", "TIFF")):
    with Image.open(path, formats=formats) as image:
        assert image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        grey = np.asarray(image.convert("L"))
    return grey > (int(grey.min()) + int(grey.max())) / 2


@pytest.mark.parametrize(("format", "images"), [("yolo", "images/train"), ("voc", "JPEGImages")])
def test_copied_pictures_are_as_the_boxes_see_them(out, format, images):
    copies = list((export(out, format=format).folder / images).iterdir())
    assert len(copies) == 15
    assert all(np.array_equal(seen(path), CORNER) for path in copies)


def test_coco_names_a_copy_where_a_loader_would_see_another_picture(out):
    coco = COCO(export(out, format="coco").folder / "annotations.json")
    for image, annotation in zip(coco.imgs.values(), coco.anns.values(), strict=True):
        assert np.array_equal(seen(out.parent / image["file_name"]), coco.annToMask(annotation))
    assert {i["file_name"] for i in coco.imgs.values() if "original" not in i} == PLAIN
    assert len(coco.imgs) == 15


def test_originals_and_copies_are_named_from_one_folder_if_the_names_were_absolute(out):
    (root := out.parent / "tables").mkdir()
    records = [record(root, (out.parent / name).as_posix()) for name in ("1.jpg", "6.jpg")]
    coco = COCO(export(finished_job(root, records), format="coco").folder / "annotations.json")
    names = [image["file_name"] for image in coco.imgs.values()]
    assert names == ["1.jpg", "tables/out/coco/images/6.jpg"]


def test_a_coco_export_is_truth_for_the_originals(out):
    truth = read_truth(export(out, format="coco").folder / "annotations.json")
    for name in ("6.jpg", "turned-scan.tif", "phone.heic"):
        assert truth.find(name).name == name


@pytest.mark.parametrize("format", ["masks", "instances"])
def test_masks_come_with_their_pictures_if_one_is_turned(out, format):
    folder = export(out, format=format).folder
    pictures, masks = (sorted((folder / name).iterdir()) for name in ("images", format))
    assert len(masks) == 15
    for picture, mask in zip(pictures, masks, strict=True):
        assert picture.stem == mask.stem
        assert np.array_equal(seen(picture), Image.open(mask))


def test_masks_of_upright_pictures_come_alone(tmp_path):
    out = finished_job(tmp_path, [record(tmp_path, "p.tif")])
    assert not (export(out, format="masks").folder / "images").exists()


def test_label_studio_gets_pictures_that_a_browser_shows(out):
    folder = export(out, format="label-studio").folder
    root = Path(re.search("DOCUMENT_ROOT=(.*)", (folder / "steps.txt").read_text("utf-8"))[1])
    tasks = json.loads((folder / "tasks.json").read_text())
    files = [root / unquote(task["data"]["image"].partition("?d=")[2]) for task in tasks]
    assert all(np.array_equal(seen(file, ("JPEG", "PNG", "BMP")), CORNER) for file in files)
    assert {file.name for file in files if file.parent == out.parent} == PLAIN - {"scan.tif"}


@pytest.mark.parametrize("format", ["coco", "masks", "label-studio"])
def test_the_copy_of_a_picture_that_is_gone_is_not_deleted(out, format):
    folder = export(out, format=format).folder
    (out.parent / "6.jpg").unlink()
    with pytest.raises(WhatwhereError, match="would delete its copy"):
        export(out, format=format)
    assert (folder / "images/6.jpg").is_file()
