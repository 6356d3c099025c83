import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from PIL import Image, ImageOps
from staged_exports import boxed, finished_job, record

from whatwhere.data import read_dataset
from whatwhere.data.dataset import Entry
from whatwhere.data.own_split import own_split
from whatwhere.jobs.export import export


def job(folder, parts):
    records = [record(folder, f"p{n}.png", [boxed("cat")]) for n in range(len(parts))]
    entries = (replace(r.entry, columns={"split": p}) for r, p in zip(records, parts, strict=True))
    return finished_job(
        folder, [replace(r, entry=e) for r, e in zip(records, entries, strict=True)]
    )


def stems(folder, part):
    return sorted(path.stem for path in folder.glob(f"images/{part}/*"))


@pytest.mark.parametrize("val", [0, 0.5])
def test_the_users_split_is_kept_in_every_format_that_has_one(tmp_path, val):
    out = job(tmp_path, ["train", "valid", "", "test", "Validation"])
    yolo, coco, voc = (export(out, format=name, val=val) for name in ("yolo", "coco", "voc"))
    for part, own in {"train": ["p0", "p2"], "val": ["p1", "p4"], "test": ["p3"]}.items():
        assert stems(yolo.folder, part) == own
        assert yaml.safe_load((yolo.folder / "data.yaml").read_text())[part] == f"images/{part}"
        images = json.loads((coco.folder / f"{part}.json").read_text())["images"]
        assert [Path(image["file_name"]).stem for image in images] == own
        assert (voc.folder / f"ImageSets/Main/{part}.txt").read_text().split() == own
    assert yolo.validation == 2
    for folder in (yolo.folder, voc.folder):
        entries = sorted(read_dataset(folder).entries, key=lambda entry: entry.path.name)
        assert own_split(entries) == ["train", "val", "train", "test", "val"]


def test_test_pictures_are_never_trained_on_unless_a_new_split_is_asked_for(cli, tmp_path):
    out = job(tmp_path, ["train"] * 4 + ["test"] * 2)
    folder = export(out, format="yolo").folder
    assert yaml.safe_load((folder / "data.yaml").read_text())["val"] == "images/test"
    export(out, format="yolo", val=0.25)
    assert [len(stems(folder, part)) for part in ("train", "val")] == [3, 1]
    assert stems(folder, "test") == ["p4", "p5"]
    cli("export", out, "--format", "yolo", "--new-split", "--val", "0.5")
    assert [len(stems(folder, part)) for part in ("train", "val", "test")] == [3, 3, 0]


def test_a_split_that_parts_copies_is_pointed_out(tmp_path):
    with Image.open(record(tmp_path, "p0.png").entry.path) as image:
        ImageOps.mirror(image).save(tmp_path / "p2.png")
    with pytest.warns(UserWarning, match="parts the copies of 1 picture, such as p0.png and p2"):
        export(job(tmp_path, ["train", "train", "val"]), format="coco")


def entry(name="p.png", label="cat", **columns):
    return Entry(name, Path(name), frozenset([label]), columns=columns)


@pytest.mark.parametrize(
    ("entries", "parts"),
    [
        ([entry(Subset="Training"), entry(Subset="val2017")], ["train", "val"]),
        ([entry(is_valid="False"), entry(is_valid="True")], ["train", "val"]),
        ([entry("d/train/1.png"), entry("d/test/cat/2.png"), entry()], ["train", "test", "train"]),
        (
            [entry("train/train/1.png", "train"), entry("val/train/2.png", "train")],
            ["train", "val"],
        ),
        ([entry(split="test"), entry(split="val")], None),
        ([entry(split="train"), entry(set="3")], None),
        ([entry("test/1.png"), entry("north/2.png")], None),
        ([entry("train/good/1.png", "good"), entry("test/crack/1.png", "crack")], None),
    ],
)
def test_how_users_say_it(entries, parts):
    assert own_split(entries) == parts
