import shutil
from pathlib import Path

import pytest
from colours import PLAIN, QUICK, read_rows, write_colours

import whatwhere
from whatwhere.jobs.relearn import relearn
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.store import Store

TABLE = "data/labels.csv"


@pytest.fixture
def model(colours, tmp_path, monkeypatch):
    """It knows no blue."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return whatwhere.train(
        write_colours(Path("data"), [r for r in PLAIN if r[0] != "blue"]), **QUICK
    )


def review_a_week(model, name, seed, **options):
    """A red part is accepted, two blue ones corrected, one rejected, and one left alone."""
    write_colours(Path(name), [(shown, "") for shown in ("red", "blue", "blue", "", "")], seed)
    out = Path(f"checked-{name}")
    model.predict(name, out=out, jobs=1, **options)
    with Store(out) as store:
        red, blue, other, rejected, _ = store.records()
    decisions = {
        red.digest: Decision("0.png", Verdict.ACCEPTED, red.result.labels, red.result.objects),
        rejected.digest: Decision("3.png", Verdict.REJECTED),
    }
    for each in (blue, other):
        drawn = whatwhere.Object("blue", 1, each.result.unusual.mask)
        decisions[each.digest] = Decision(each.entry.name, Verdict.CORRECTED, ("blue",), (drawn,))
    Decisions(out).record(decisions)
    return out


def examples_in(out):
    rows = read_rows(Path(out, "pictures.csv"))
    return {row["picture"]: row["labels"] for row in rows if row["review"] == "example"}


def test_several_weeks_teach_the_next_model_and_move_with_it(model, tmp_path, cli):
    weeks = [review_a_week(model, f"week{n}", 100 * n) for n in (1, 2)]
    given = [word for week in weeks for word in ("--examples", week)]
    done = cli("label", TABLE, "-o", "next", "--method", "colours", "-j1", *given)
    assert done.code == 0, done.err
    expected = {
        f"../week{week}/{n}.png": label
        for week in (1, 2)
        for n, label in enumerate(["red", "blue", "blue"])
    }
    assert examples_in("next") == expected
    [result] = whatwhere.load("next/model.whatwhere").predict("week1/1.png")
    assert (result.labels, result.decision) == (("blue",), "fail")
    assert whatwhere.export("next", format="yolo").pictures == 24

    moved = shutil.copytree(Path(), tmp_path / "moved")
    (moved / TABLE).write_text((moved / TABLE).read_text().replace("\n0.png,red", ""))
    relearn(moved / "next", jobs=1)
    assert examples_in(moved / "next") == expected
    assert len(whatwhere.Results(moved / "next")) == 23


def test_a_picture_that_the_data_has_is_not_added_again(model):
    out = review_a_week(model, "week", 100)
    Path("all.csv").write_text("picture,labels\ndata/0.png,red\ndata/2.png,\nweek/1.png,red\n")
    results = whatwhere.label("all.csv", "next", examples=out, **QUICK)
    assert (len(results), examples_in("next")["week/1.png"]) == (5, "blue")


def test_a_defect_that_was_too_small_to_show_is_not_learned_as_good(model):
    out = review_a_week(model, "week", 100, size="red=12:")
    whatwhere.label(TABLE, "next", examples=out, **QUICK)
    assert list(examples_in("next").values()) == ["blue", "blue"]


def test_a_review_never_goes_to_another_picture(model):
    model.predict("data", out="unreviewed", jobs=1)
    with pytest.raises(whatwhere.WhatwhereError, match="whatwhere review unreviewed"):
        whatwhere.train(TABLE, examples="unreviewed", **QUICK)
    out = review_a_week(model, "week", 100)
    shutil.copy("week/4.png", "week/1.png")
    results = whatwhere.label(TABLE, "next", examples=out, **QUICK)
    assert list(examples_in(results)) == ["../week/0.png", "../week/2.png"]
    assert "Moved or changed, so not taken as examples: 1.png" in results.report.read_text("utf-8")
    shutil.rmtree("week")
    with pytest.raises(whatwhere.WhatwhereError, match="whatwhere relink"):
        whatwhere.train(TABLE, examples=out, **QUICK)
