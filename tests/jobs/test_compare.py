import json

import numpy as np
import pytest
from colours import PLAIN, QUICK, write_colours

import whatwhere
from whatwhere.outputs.comparison import Change
from whatwhere.outputs.outcomes import Errors


@pytest.fixture
def desk(colours, tmp_path, monkeypatch):
    """A sound model, one that learned that blue is good, and pictures that are new to both."""
    monkeypatch.chdir(tmp_path)
    whatwhere.train(write_colours(tmp_path / "a"), "sound", **QUICK)
    blind = [(shown, label.replace("blue", "")) for shown, label in PLAIN]
    whatwhere.train(write_colours(tmp_path / "b", blind, seed=100), "blind", **QUICK)
    write_colours(tmp_path / "new", PLAIN * 2, seed=200)


def change(before, after, groups=None):
    everyone = np.ones(len(before), bool)
    groups = np.arange(len(before)) if groups is None else groups
    return Change.of(Errors(before, everyone), Errors(after, everyone), groups)


def test_a_worse_model_exits_with_1_and_names_the_pictures(desk, cli):
    done = cli("compare", "sound", "blind", "new/labels.csv", "--json", "-j1")
    said = json.loads(done.out)
    missed = said["errors"]["missed:blue"]
    assert (done.code, said["worse"], said["pictures"]) == (1, True, 48)
    assert (missed["before"], missed["after"], missed["verdict"]) == (0, 12, "worse")
    blue = [each for each in said["changed"] if each["labels"] == ["blue"]]
    assert {each["picture"] for each in blue} == {f"{n}.png" for n in range(2, 48, 4)}
    assert blue[0]["before"] == {"decision": "fail", "labels": ["blue"]}
    assert "surely worse. It has more" in cli("compare", "sound", "blind", "new/labels.csv").out


def test_a_better_or_an_equal_model_exits_with_0(desk, cli):
    better, same = (cli("compare", m, "sound", "new/labels.csv", "-j1") for m in ("blind", "sound"))
    assert (better.code, same.code) == (0, 0)
    assert "has fewer" in better.out
    assert "the same labels" in same.out


def test_pictures_that_either_model_learned_from_are_no_test(desk, tmp_path, cli):
    rows = [
        f"{folder}/{n}.png,{PLAIN[n][1]}\n" for folder in ("a", "b", "new") for n in range(4)
    ] + ["new/gone.png,red\n", "new/5.png,?\n"]
    (tmp_path / "all.csv").write_text("picture,labels\n" + "".join(rows))
    said = json.loads(cli("compare", "sound", "blind", "all.csv", "--json", "-j1").out)
    assert said["pictures"] == 4
    assert said["notes"][-3:] == [
        "Unlabelled, so left out: 1 picture.",
        "Learned from, so left out: 8 pictures.",
        "Could not be read, so left out: 1 picture.",
    ]
    done = cli("compare", "sound", "blind", "b/labels.csv", "-j1")
    assert (done.code, "no fair test" in done.err) == (1, True)


def test_limits_on_size_are_part_of_the_model(desk):
    lenient = whatwhere.train("a/labels.csv", size="red=12:", **QUICK)
    comparison = whatwhere.compare("sound", lenient, "new/labels.csv", jobs=1)
    assert comparison.worse
    assert {(each.labels, each.after) for each in comparison.changed} == {(("red",), ("pass", ()))}


def test_the_interval_is_bonett_and_prices():
    before, after = np.repeat([[True, False, False], [False, True, False]], [3, 12, 85], axis=1)
    fell, rose = 4 / 102, 13 / 102
    margin = 1.959964 * np.sqrt((rose + fell - (rose - fell) ** 2) / 102)
    assert change(before, after).interval == pytest.approx(rose - fell + np.array([-1, 1]) * margin)


@pytest.mark.parametrize(("count", "in_group"), [(30, 1), (200, 1), (200, 5)])
@pytest.mark.parametrize("rise", [0, 0.1])
def test_the_interval_holds_the_truth_even_where_groups_err_together(count, in_group, rise):
    rng, groups = np.random.default_rng(0), np.arange(count) // in_group
    draws = (rng.random((600, 2, count // in_group)) < [[0.1], [0.1 + rise]])[..., groups]
    low, high = np.transpose([change(*pair, groups).interval for pair in draws])
    assert 0.92 <= np.mean((low <= rise) & (rise <= high)) <= 0.99
