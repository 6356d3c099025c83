import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from whatwhere.data import look_alikes
from whatwhere.data.near_duplicates import near_duplicates
from whatwhere.data.thumbnails import SIDE, thumbnail
from whatwhere.scenes import CLASSES, draw_scene

DATA = Path(__file__).parents[3] / "shared" / "data"


def cropped(image, share):
    width, height = image.size
    return image.crop((round(share * width), 0, width, round((1 - share) * height)))


CHANGES = {
    "recompressed": lambda image: image,
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "tilted": lambda image: image.rotate(7, Image.Resampling.BILINEAR),
    "cropped": lambda image: cropped(image, 0.03),
    "squashed": lambda image: image.resize((128, 128)),
    "darker": lambda image: image.point(lambda value: 0.7 * value + 9),
    "grey": ImageOps.grayscale,
    "all": lambda image: ImageOps.flip(cropped(image, 0.1)).resize((160, 160)).convert("L"),
}


def groups(images, names=None):
    thumbnails = []
    for image in images:
        image.save(file := io.BytesIO(), "JPEG", quality=70)
        thumbnails.append(thumbnail(np.asarray(Image.open(file).convert("RGB"))))
    return near_duplicates(thumbnails, names or [""] * len(images)).tolist()


@pytest.fixture(scope="module")
def scenes():
    rng = np.random.default_rng(0)
    return [Image.fromarray(draw_scene(CLASSES[:1], rng).pixels) for _ in range(12)]


@pytest.mark.parametrize("change", CHANGES)
def test_copies_are_joined_and_other_scenes_are_not(scenes, change):
    lump = groups([*scenes, *map(CHANGES[change], scenes)])
    assert len(set(lump)) == 12
    assert lump[12:] == lump[:12]


def test_many_copies_of_one_picture_make_one_group(scenes):
    lump = groups([*scenes, *(change(scenes[0]) for change in CHANGES.values())])
    assert len(set(lump)) == 12
    assert set(lump[12:]) == {lump[0]}


def test_a_fixed_cameras_scenes_stay_apart_and_keep_their_copies(scenes):
    frames = [scenes[0].copy() for _ in range(16)]
    for number, frame in enumerate(frames):
        x, y = (np.array(divmod(number, 4)) * 0.22 + 0.1) * frame.size
        ImageDraw.Draw(frame).ellipse((x, y, x + 20, y + 16), fill="white", outline="black")
    lump = groups([*frames, *(ImageOps.mirror(cropped(frame, 0.03)) for frame in frames)])
    assert len(set(lump)) == 16
    assert lump[16:] == lump[:16]


def test_frames_that_are_all_alike_do_not_make_one_lump(scenes):
    rng, pixels = np.random.default_rng(0), np.asarray(scenes[0])
    noisy = [(pixels + rng.normal(0, 4, pixels.shape)).clip(0, 255) for _ in range(30)]
    lump = groups([Image.fromarray(frame.astype(np.uint8)) for frame in noisy])
    assert np.unique(lump, return_counts=True)[1].max() <= 15


@pytest.mark.parametrize("count", [1, 2, 9])
def test_blank_thumbnails_match_nothing(count):
    blanks = [np.full((SIDE, SIDE), level, np.uint8) for level in range(count)]
    assert len(set(near_duplicates(blanks, [""] * count))) == count


def test_roboflows_names_join_versions_that_look_unlike(scenes):
    stems = ["train/a_jpg", "valid/a_jpg", "train/b_jpg", "train/a_png"]
    lump = groups(scenes[:4], [f"{stem}.rf.{n:032x}.jpg" for n, stem in enumerate(stems)])
    assert [lump.index(group) for group in lump] == [0, 0, 2, 3]


def test_copies_are_found_across_the_cells_of_a_large_set(monkeypatch):
    monkeypatch.setattr(look_alikes, "CELL", 40)
    noise = np.random.default_rng(0).integers(0, 256, (100, 12, 12, 3), np.uint8)
    images = [Image.fromarray(n).resize((96, 96), Image.Resampling.BICUBIC) for n in noise]
    lump = groups([*images, *map(ImageOps.mirror, images)])
    assert len(set(lump[:100])) == 100
    assert np.mean(np.equal(lump[:100], lump[100:])) >= 0.95


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the benchmarks' data")
@pytest.mark.parametrize("name", ["traps", "blood"])
def test_real_pictures(name):
    with (DATA / name / "train.csv").open() as table:
        images = [Image.open(DATA / name / row["picture"]) for row in csv.DictReader(table)][:57]
    for image in images:
        image.thumbnail((320, 320))
    lump = groups([*images, *(ImageOps.mirror(cropped(image, 0.03)) for image in images)])
    assert len(set(lump)) == 57
    assert lump[57:] == lump[:57]
