import numpy as np
import pytest

import whatwhere
from benchmarks.plates import write_plates
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.proposals import Origin, Proposal
from whatwhere.methods.deep.pseudo_labels import TokenObject
from whatwhere.methods.deep.selection import Choice, Contest, Evidence
from whatwhere.methods.deep.specks import LARGEST_HALO, halos, without_halos

GRID, SHAPE = (12, 16), (60, 80)


def square(origin, x, y, side):
    inside = np.zeros(SHAPE, bool)
    inside[y : y + side, x : x + side] = True
    return Proposal.of_outline(origin, inside, SHAPE)


def example(label, side):
    return TokenObject(label, np.zeros(100), np.array([0, 0, side, side]) / 10)


def test_a_mask_gives_way_to_its_own_specks_if_it_is_no_more_than_a_halo():
    proposals = {
        "chosen": square(Origin.OUTLINE, 10, 10, 15),
        "speck": square(Origin.SPECK, 12, 12, 2),
        "another speck": square(Origin.SPECK, 20, 20, 2),
        "speck that was not chosen": square(Origin.SPECK, 70, 5, 2),
        "trimming": square(Origin.TRIMMING, 15, 15, 4),
        "halo": square(Origin.OUTLINE, 18, 18, 14),
        "rest of the halo": square(Origin.OUTLINE, 26, 26, 6),
        "elsewhere": square(Origin.OUTLINE, 60, 40, 6),
    }
    description = Description(
        {"tokens": np.ones((*GRID, 2)), "attention": np.ones(GRID), "gist": 0}
    )
    contest = Contest([*proposals.values()], Evidence(description, np.ones(GRID), 0.99, 1, 0))
    names, scores = [*proposals], {"chosen": 0.9, "rest of the halo": 0.2, "elsewhere": 0.1}
    choices = [Choice(names.index(name), score) for name, score in scores.items()]
    kept = [(names[number], score) for number, score in without_halos(contest, choices, halo=10)]
    assert kept == [("speck", 0.9), ("another speck", 0.9), ("elsewhere", 0.1)]
    assert without_halos(contest, choices, halo=8) == choices


def test_only_a_class_of_mostly_specks_has_halos():
    pictures = [{0: number > 0, 1: number == 0, 2: False} for number in range(8)]
    pits, eye_shine, stains, unseen = halos(pictures, [], 4)
    assert pits > 0.95 * LARGEST_HALO and eye_shine < 0.25 and stains == unseen == 0


def test_examples_of_larger_things_overrule_specks():
    small, large = halos([{0: True, 1: True}] * 5, [example(0, 1), example(1, 3)], 2)
    assert small > 0.95 * LARGEST_HALO and large == 0


@pytest.mark.slow
@pytest.mark.parametrize("segmenter", [{}, {"segmenter": "none"}], ids=["sam", "colour"])
def test_a_flaw_too_small_for_the_segmenter_keeps_its_own_outline(segmenter, tmp_path):
    plates = write_plates(tmp_path, per_class=6, negatives=6, size=(2000, 1500), flaw_pixels=20)
    settings = {"tokens": 600, **segmenter}
    out = whatwhere.label(plates.table, tmp_path / "out", settings=settings, jobs=1).out
    metrics = whatwhere.evaluate(out, truth=plates.truth)
    assert metrics["corloc"] == 100 and metrics["mask_iou"] > 65
