import csv
import json
from contextlib import nullcontext
from dataclasses import replace

import pytest
from colours import files_of
from PIL import Image, ImageOps
from staged_exports import boxed, finished_job, record

from whatwhere.data import read_dataset
from whatwhere.data.dataset import Frame
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.jobs.export import export
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.folder import Results
from whatwhere.outputs.formats.writers import WRITERS
from whatwhere.outputs.records import Skipped


def labels(folder, split="*"):
    """The class numbers in each file of a YOLO export."""
    paths = sorted(folder.glob(f"labels/{split}/*.txt"))
    assert [p.stem for p in sorted(folder.glob(f"images/{split}/*"))] == [p.stem for p in paths]
    return {p.stem: [int(line.split()[0]) for line in p.read_text().splitlines()] for p in paths}


def decide(out, picture, verdict, objects=()):
    names = tuple(found.label for found in objects)
    decision = Decision(picture.entry.name, verdict, names, tuple(objects))
    Decisions(out).record({picture.digest: decision})


def test_yolo_leaves_out_and_lists_what_it_would_teach_as_background(tmp_path):
    records = [
        record(tmp_path, "sure.png", [boxed("dog"), boxed("dog", score=0.2)]),
        record(tmp_path, "weak.png", [boxed("cat", score=0.2)]),
        record(tmp_path, "unfound.png", labels=["cat"]),
        record(tmp_path, "guessed.png", [boxed("cat", score=0.2)], labels=None),
        record(tmp_path, "negative.png"),
    ]
    out = finished_job(tmp_path, records, skipped=[Skipped("bad.png", "an empty file")])
    done = export(out, format="yolo", min_score=0.5)
    assert labels(done.folder) == {"negative": [], "sure": [1]}
    assert (done.pictures, done.objects) == (2, 1)
    with (done.folder / "left-out-yolo.csv").open() as file:
        listed = {row["picture"]: row["reason"] for row in csv.DictReader(file)}
    assert listed == dict(done.left_out)
    assert list(listed) == ["weak.png", "unfound.png", "guessed.png", "bad.png"]
    assert "--min-score" in listed["weak.png"] and "--min-score" not in listed["unfound.png"]
    assert export(out, format="label-studio", min_score=0.5).pictures == 5


@pytest.fixture
def wanting(tmp_path):
    records = [
        record(tmp_path, "whole.png", [boxed("cat"), boxed("dog")]),
        record(tmp_path, "unfound.png", labels=["cat"]),
        record(tmp_path, "half.png", [boxed("dog")], labels=["cat", "dog"]),
        record(tmp_path, "negative.png"),
    ]
    return finished_job(tmp_path, records)


@pytest.mark.filterwarnings("ignore:No time zone")
@pytest.mark.parametrize("format", WRITERS)
def test_no_format_says_that_a_labelled_picture_is_empty(wanting, format):
    teaches = format.startswith(("coco", "yolo", "voc", "masks"))
    unfound = ["unfound.png"] * (teaches or format in ("megadetector", "instances"))
    done = export(wanting, format=format)
    assert [name for name, _ in done.left_out] == unfound + ["half.png"] * teaches
    files = {n: b for n, b in files_of(done.folder).items() if not n.startswith("left-out")}
    assert not (unfound and any("unfound" in n or b"unfound" in b for n, b in files.items()))
    assert [name for name, _ in export(wanting, format=format, incomplete=True).left_out] == unfound


def test_the_results_coco_file_has_every_object_and_no_false_empty_picture(wanting):
    Results(wanting).refresh()
    images = json.loads((wanting / "annotations.json").read_text())["images"]
    assert [(i["id"], i["file_name"], i.get("not_exhaustive_category_ids")) for i in images] == [
        (1, "whole.png", None),
        (3, "half.png", [1]),
        (4, "negative.png", None),
    ]


@pytest.mark.parametrize("given", [frozenset({"cat"}), None])
def test_a_clip_does_not_pass_for_empty_when_its_only_object_is_dropped(tmp_path, given):
    def frame(number, objects):
        still = record(tmp_path, f"{number}.png", objects, labels=given)
        name, path = f"v.mp4#t={number}", Frame(tmp_path / "v.mp4", number, number, number, 1.0)
        entry = replace(still.entry, name=name, path=path, burst="v.mp4", burst_labels=given)
        return replace(still, entry=entry, result=replace(still.result, picture=name))

    records = [frame(0, []), frame(1, [boxed("cat", score=0.2)]), record(tmp_path, "empty.png")]
    done = export(finished_job(tmp_path, records), format="megadetector", min_score=0.5)
    images = json.loads((done.folder / "megadetector.json").read_text())["images"]
    assert [image["file"] for image in images] == ["empty.png"]


def test_doubtful_objects_are_exported_only_with_a_min_score(tmp_path):
    picture = record(tmp_path, "p.png", [boxed("dog")])
    result = replace(picture.result, doubtful=(boxed("cat", score=0.1),))
    out = finished_job(tmp_path, [replace(picture, result=result)])
    assert labels(export(out, format="yolo").folder) == {"p": [1]}
    assert labels(export(out, format="yolo", min_score=0).folder) == {"p": [1, 0]}


@pytest.fixture
def reviewed(tmp_path):
    names = ("accepted", "corrected", "emptied", "rejected", "unseen")
    records = [record(tmp_path, f"{name}.png", [boxed("cat", score=0.3)]) for name in names]
    out = finished_job(tmp_path, records)
    decide(out, records[0], Verdict.ACCEPTED, records[0].result.objects)
    decide(out, records[1], Verdict.CORRECTED, [boxed("dog"), boxed("emu", (1, 2, 3, 4))])
    decide(out, records[2], Verdict.CORRECTED)
    decide(out, records[3], Verdict.REJECTED)
    return out


@pytest.mark.parametrize("options", [{}, {"accepted": True}, {"min_score": 0.99}])
def test_decisions_are_honoured(reviewed, options):
    done = export(reviewed, format="yolo", **options)
    vouched = {"accepted": [0], "corrected": [1, 2], "emptied": []}
    assert labels(done.folder) == vouched | ({} if options else {"unseen": [0]})
    assert ("rejected.png", "rejected in review") in done.left_out
    assert "2: emu" in (done.folder / "data.yaml").read_text()


def test_a_rejected_picture_goes_to_label_studio_to_be_drawn_on(reviewed):
    tasks = json.loads((export(reviewed, format="label-studio").folder / "tasks.json").read_text())
    assert [len(task["predictions"][0]["result"]) for task in tasks] == [1, 2, 0, 0, 1]


def test_accepted_before_any_review_says_so(tmp_path):
    out = finished_job(tmp_path, [record(tmp_path, "p.png", [boxed("cat")])])
    with pytest.raises(WhatwhereError, match=r"no picture is left.*whatwhere review"):
        export(out, format="coco", accepted=True)
    assert not (out / "coco").exists()


def herd(folder, group=lambda number: None):
    names = [(label, number) for label in ("cat", "dog") for number in range(10)]
    return [record(folder, f"{c}{n}.png", [boxed(c)], group=group(n)) for c, n in names]


def test_val_keeps_groups_whole_and_a_new_split_leaves_nothing_of_the_last(tmp_path):
    out, splits = finished_job(tmp_path, herd(tmp_path, lambda n: f"site{n // 2}")), set()
    for seed in range(5):
        done = export(out, format="yolo", val=0.2, seed=seed)
        train, val = labels(done.folder, "train"), labels(done.folder, "val")
        assert (len(train), len(val), done.validation) == (16, 4, 4)
        assert len({int(stem[3:]) // 2 for stem in val}) == 1
        assert "val: images/val" in (done.folder / "data.yaml").read_text()
        splits.add(tuple(val))
    assert len(splits) > 1


def test_val_takes_reviewed_pictures_first_with_their_near_copies(tmp_path):
    with Image.open(record(tmp_path, "cat7.png").entry.path) as image:
        ImageOps.mirror(image).point(lambda value: 0.8 * value).save(tmp_path / "cat2.png")
    records = herd(tmp_path)
    out = finished_job(tmp_path, records)
    for picture in (records[7], records[11], records[15]):
        decide(out, picture, Verdict.ACCEPTED, picture.result.objects)
    folder = export(out, format="yolo", val=0.2).folder
    assert list(labels(folder, "val")) == ["cat2", "cat7", "dog1", "dog5"]


def test_coco_splits_even_where_the_pictures_are_gone(tmp_path):
    out = finished_job(tmp_path, herd(tmp_path))
    for path in tmp_path.glob("*.png"):
        path.unlink()
    folder = export(out, format="coco", val=0.3).folder
    counts = {p.stem: len(json.loads(p.read_text())["images"]) for p in folder.glob("[a-z]*.json")}
    assert counts == {"annotations": 20, "train": 14, "val": 6}


def test_one_group_cannot_be_split(tmp_path):
    with pytest.raises(WhatwhereError, match="no group"):
        export(finished_job(tmp_path, herd(tmp_path, lambda n: "all")), format="voc", val=0.2)


def test_a_picture_that_changed_or_went_is_left_out(tmp_path):
    out = finished_job(tmp_path, herd(tmp_path)[:3])
    (tmp_path / "cat1.png").replace(tmp_path / "cat0.png")
    with pytest.warns(UserWarning, match="2 pictures.*whatwhere relink"):
        done = export(out, format="yolo")
    assert list(labels(done.folder)) == ["cat2"]
    assert "changed" in done.left_out[0][1] and "no longer" in done.left_out[1][1]


def test_an_empty_mask_is_no_object(tmp_path):
    nothing = replace(boxed("cat"), mask=boxed("cat", (0, 0, 0, 0)).mask)
    out = finished_job(
        tmp_path, [record(tmp_path, "p.png", [boxed("dog"), nothing], labels=["dog"])]
    )
    assert labels(export(out, format="yolo-seg").folder) == {"p": [1]}


def test_results_and_exports_inside_the_data_are_no_classes(tmp_path):
    out = finished_job(tmp_path, [record(tmp_path, "cat/1.png", [boxed("cat")])])
    export(out, format="voc")
    export(out, tmp_path / "for-yolo", format="yolo")
    assert [entry.name for entry in read_dataset(tmp_path).entries] == ["cat/1.png"]


@pytest.mark.parametrize(("to", "message"), [("out", "of its own"), ("p.png", "is a file")])
def test_places_that_are_no_export_folder(tmp_path, to, message):
    out = finished_job(tmp_path, [record(tmp_path, "p.png", [boxed("cat")])])
    with pytest.raises(UsageError, match=message):
        export(out, tmp_path / to, format="coco")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "yolo5"}, "one of coco, "),
        ({"format": "yolo", "val": 20}, "such as 0.2"),
        ({"format": "masks", "val": 0.2}, "no place for a split"),
        ({"format": "coco", "min_score": float("nan")}, "between 0 and 1"),
        ({"format": "coco", "url_prefix": "/"}, "label-studio"),
    ],
)
def test_wrong_options(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        export(tmp_path, **options)


@pytest.mark.parametrize("format", ["yolo", "voc", "crops", "overlays", "folders"])
@pytest.mark.parametrize("to", ["cat", "."])
def test_an_export_among_the_pictures_costs_no_class_and_adds_none(tmp_path, format, to):
    records = [record(tmp_path / "data", f"{name}/1.png", [boxed(name)]) for name in ("cat", "dog")]
    refused = to == "." and format in ("crops", "folders")
    with pytest.raises(UsageError, match="would mix") if refused else nullcontext():
        export(finished_job(tmp_path / "data", records), tmp_path / "data" / to, format=format)
    names = [entry.name for entry in read_dataset(tmp_path / "data").entries]
    assert names == ["cat/1.png", "dog/1.png"]


@pytest.mark.parametrize("format", ["yolo", "voc", "crops", "overlays", "folders"])
def test_the_copies_of_moved_pictures_stay_until_they_are_relinked(cli, tmp_path, format):
    out = finished_job(tmp_path, herd(tmp_path / "old")[:3])
    before = files_of(folder := export(out, format=format).folder)
    (tmp_path / "new/deep").mkdir(parents=True)
    (tmp_path / "old/cat1.png").rename(tmp_path / "new/deep/renamed.png")
    with pytest.raises(WhatwhereError, match=r"cat1\.png.*would delete its copy.*whatwhere relink"):
        export(out, format=format)
    assert files_of(folder) == before
    assert "none of the missing" in cli("relink", out, tmp_path / "old").err
    assert "Found 1 picture" in cli("relink", out, tmp_path / "new").err
    assert export(out, format=format).pictures == 3
    assert files_of(folder) == before


def test_what_ultralytics_leaves_behind_neither_stops_nor_spoils_the_next_export(tmp_path):
    out = finished_job(tmp_path, [record(tmp_path, "p.jpg", [boxed("cat")])])
    before = files_of(folder := export(out, format="yolo").folder)
    (folder / "labels/train.cache").write_bytes(b"old labels")
    Image.open(tmp_path / "p.jpg").save(folder / "images/train/p.jpg", quality=100)
    export(out, format="yolo")
    assert files_of(folder) == before
