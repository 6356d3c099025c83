"""What a review's decisions and classes do to the next job."""

import shutil

import pytest
from colours import PLAIN, QUICK, files_of, write_colours

import whatwhere
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.jobs.relearn import relearn
from whatwhere.jobs.start import start
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.origin import FILE_NAME
from whatwhere.outputs.store import Store
from whatwhere.results import Box, Mask, Object

pytestmark = pytest.mark.usefixtures("colours")


def decide(out, labels):
    """``labels`` maps a picture's number to the class of the one object that it is given."""
    mask = Mask.from_box(Box(1, 2, 9, 12), 32, 32)
    with Store(out) as store:
        for number, name in labels.items():
            decision = Decision(
                f"{number}.png", Verdict.CORRECTED, (name,), (Object(name, 1, mask),)
            )
            Decisions(out).record({store[number].digest: decision})


def label(tmp_path, rows=PLAIN, **options):
    table = write_colours(tmp_path / "data", rows)
    return whatwhere.label(table, tmp_path / "out", **QUICK, **options)


def exported_classes(out):
    lines = (whatwhere.export(out, format="yolo").folder / "data.yaml").read_text().splitlines()
    return sorted(line.split()[-1] for line in lines[lines.index("names:") + 1 :])


@pytest.mark.parametrize(("new", "classes"), [("rust", "blue green rust"), ("blue", "blue green")])
def test_decisions_follow_a_class_that_the_data_renames_or_joins_to_another(tmp_path, new, classes):
    out = label(tmp_path).out
    decide(out, {0: "red", 1: "red"})
    results = label(tmp_path, [(shown, new if own == "red" else own) for shown, own in PLAIN])
    assert list(results.classes) == exported_classes(out) == classes.split()
    assert [(r.objects[0].label, r.objects[0].mask.area) for r in results if r.objects][:2] == [
        (new, 80)
    ] * 2


def test_a_class_that_is_split_in_two_stops_the_job_and_nothing_is_replaced(tmp_path):
    out = label(tmp_path).out
    decide(out, {0: "red"})
    before = files_of(out)
    rows = [(s, ("pink", "rust")[n > 12] if s == "red" else s) for n, (s, _) in enumerate(PLAIN)]
    with pytest.raises(WhatwhereError, match=r"no longer has the class red.*0\.png"):
        label(tmp_path, rows)
    assert files_of(out) == before


def test_names_given_in_the_review_hold_in_exports_and_in_every_later_job(tmp_path):
    out = label(tmp_path).out
    decide(out, {0: "red"})
    for old, new in (("red", "spare"), ("green", "red"), ("spare", "green"), (None, "grey")):
        Decisions(out).name_class(new, old)
    decide(out, {3: "grey", 7: "grey"})
    for _ in range(3):
        assert exported_classes(out) == ["blue", "green", "grey", "red"]
        yolo = out / "yolo" / "labels" / "train"
        assert (yolo / "0.txt").read_text()[0] == (yolo / "4.txt").read_text()[0]
        results = list(label(tmp_path))
        assert [results[n].objects[0].label for n in (0, 4, 5)] == ["green", "green", "red"]


@pytest.mark.parametrize("change", ["none", "moved", "older"])
def test_the_job_is_run_again_with_its_own_options(tmp_path, monkeypatch, change):
    write_colours(tmp_path / "here" / "data")
    monkeypatch.chdir(tmp_path / "here")
    options = {"ignore": "bottom=25%", "settings": {"reach": 0.4}, "seed": 3}
    whatwhere.label("data/labels.csv", "out", **options, **QUICK)
    monkeypatch.chdir(tmp_path)
    out = tmp_path / "here" / "out"
    if change == "moved":
        out = shutil.move(tmp_path / "here", tmp_path / "there") / "out"
    if change == "older":
        (out / FILE_NAME).unlink()
    Decisions(out).name_class("rust", "red")
    decide(out, {1: "rust"})
    for _ in range(2):
        relearn(out, jobs=1)
        with Store(out) as store:
            assert (store.job.settings["reach"], store.job.seed, len(store)) == (0.4, 3, 24)
            assert [store[n].entry.labels for n in range(3)] == [{"rust"}, {"rust"}, {"blue"}]
            assert max(o.box.y1 for r in store.records() for o in r.result.objects) == 24


def test_a_review_can_start_from_pictures_with_no_labels(tmp_path):
    data, out = write_colours(tmp_path / "data").parent, tmp_path / "out"
    start(data, out)
    with Store(out) as store:
        shown = {n: PLAIN[int(store[n].entry.name[:-4])][0] for n in range(12)}
    decide(out, {number: name for number, name in shown.items() if name})
    assert whatwhere.export(out, format="coco").pictures == sum(map(bool, shown.values()))
    assert whatwhere.label(data, out, **QUICK).classes == ("blue", "green", "red")

    before = files_of(out)
    start(data, out)
    with pytest.raises(UsageError, match="holds other results"):
        start(tmp_path, out)
    assert files_of(out) == before
