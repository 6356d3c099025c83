"""Results folders and reviews of every released format open whole, and go on being used."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from colours import QUICK, files_of, read_rows
from reviewing import review, tag

import whatwhere
from whatwhere.jobs.relearn import relearn
from whatwhere.model.migrations import DECISIONS_FORMAT
from whatwhere.outputs.decisions import Decisions
from whatwhere.review.session import ReviewSession
from whatwhere.runtime.tensors import digest_file

STORED = sorted(Path(__file__).with_name("stored").glob("format-?"))
WITH_WORKING_FOLDER = STORED[1:4]


def each(folders):
    return pytest.mark.parametrize("folder", folders, ids=lambda path: path.name, indirect=True)


@pytest.fixture
def folder(request, tmp_path, colours):
    return shutil.copytree(request.param, tmp_path / "project")


def column(out, name):
    return {row["picture"]: row.get(name) for row in read_rows(out / "pictures.csv")}


def stored_root(out):
    with closing(sqlite3.connect(out / "results.sqlite")) as store:
        [(job,)] = store.execute("SELECT json FROM summary WHERE name = 'job'")
    return json.loads(job)["root"]


@each(STORED)
def test_every_picture_object_and_decision_is_there_and_reading_changes_nothing(folder):
    out, before = folder / "out", files_of(folder)
    results, coco = whatwhere.Results(out), json.loads((out / "annotations.json").read_text())
    assert [result.picture for result in results] == list(column(out, "labels"))
    assert [result.path for result in results] == [str(folder / r.picture) for r in results]
    assert list(Decisions(out).verdicts().values()) == ["rejected"]
    assert results[0].objects == ()
    for image in coco["images"][1:]:
        boxes = [each["bbox"] for each in coco["annotations"] if each["image_id"] == image["id"]]
        found = [each.box for each in results[image["file_name"]].objects]
        assert [[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1 in found] == boxes
    assert files_of(folder) == before

    then = [column(out, name) for name in ("labels", "predicted", "score")]
    results.refresh()
    assert [column(out, name) for name in ("labels", "predicted", "score")] == then


@each(STORED)
def test_its_review_goes_on_and_follows_a_picture_that_is_tagged_later(folder):
    out = folder / "out"
    first, second = list(column(out, "labels"))[:2]
    assert ReviewSession(out).tally()["rejected"] == 1
    review(out, second)
    with closing(sqlite3.connect(out / "decisions.sqlite")) as log:
        assert log.execute("PRAGMA user_version").fetchone() == (DECISIONS_FORMAT,)
    tag(folder / first)
    whatwhere.label(folder / "labels.csv", out, **QUICK)
    assert list(column(out, "review").values())[:3] == ["rejected", "accepted", ""]


@each(STORED[:4])
def test_a_decision_whose_pixels_were_never_noted_is_named_when_its_file_changes(folder):
    out = folder / "out"
    first = next(iter(column(out, "labels")))
    with closing(sqlite3.connect(out / "decisions.sqlite")) as log, log:
        log.execute("UPDATE log SET picture = ?", (first,))
    tag(folder / first)
    with pytest.warns(UserWarning, match=f"whose file has changed: {first}"):
        whatwhere.label(folder / "labels.csv", out, **QUICK)


@each(WITH_WORKING_FOLDER)
@pytest.mark.parametrize("typed", ["labels.csv", "{root}/labels.csv"])
def test_learn_reads_the_table_that_came_with_it(folder, typed):
    """These releases noted an absolute working folder, and ``tests/stored`` lacks that file."""
    out, table, root = folder / "out", folder / "labels.csv", stored_root(folder / "out")
    arguments = {"data": typed.format(root=root), "method": "colours", "ignore": "top=1"}
    origin = {"folder": root, "arguments": arguments, "data_classes": [], "class_changes": 0}
    (out / "label-job.json").write_text(json.dumps(origin))
    receipt = json.loads((out / ".whatwhere-results.json").read_text())
    receipt["label-job.json"] = [digest_file(out / "label-job.json")]
    (out / ".whatwhere-results.json").write_text(json.dumps(receipt))
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-2]))
    count = len(whatwhere.Results(out))
    relearn(out, jobs=1)
    assert len(whatwhere.Results(out)) == count - 2
    assert json.loads((out / "label-job.json").read_text())["paths"] == {"data": "../labels.csv"}


@each(WITH_WORKING_FOLDER)
def test_pictures_that_were_relinked_by_absolute_paths_are_found(folder):
    out, root = folder / "out", stored_root(folder / "out")
    files = {digest_file(Path(r.path)): r.picture for r in whatwhere.Results(out)}
    moved = {content: f"{root}/sorted/{name}" for content, name in files.items()}
    (out / "moved-pictures.json").write_text(json.dumps(moved))
    (folder / "sorted").mkdir()
    (folder / "pictures").rename(folder / "sorted/pictures")
    assert all(r.path == str(folder / "sorted" / r.picture) for r in whatwhere.Results(out))
