"""Proposals, the choice among them, and the models behind its cues, on made-up tokens."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whatwhere.algorithms.boxes import box_ious
from whatwhere.errors import UsageError
from whatwhere.methods.deep import selection
from whatwhere.methods.deep.box_style import BoxStyle
from whatwhere.methods.deep.closer_look import are_small
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.examples import usual_sizes
from whatwhere.methods.deep.prompts import AS_IN_FORMAT_2, STEADY
from whatwhere.methods.deep.proposals import Origin, Proposal, cover_of, from_segmenter
from whatwhere.methods.deep.pseudo_labels import TokenObject
from whatwhere.methods.deep.selection import CUES, Contest, Evidence
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.shape_model import fit_shape_model, voted_boxes, votes_of
from whatwhere.methods.deep.treatments import Treatments, texture_share, texture_signs
from whatwhere.segmenters.segmenter import Masks, Prompt

GRID, SHAPE = (12, 16), (60, 80)


def described(tokens):
    return Description({"tokens": tokens, "attention": np.ones(GRID), "gist": 0})


def rectangle(x0, y0, x1, y1):
    inside = np.zeros(SHAPE, bool)
    inside[y0:y1, x0:x1] = True
    return inside


def contest(true, asked):
    """The map is that of the ``true`` rectangles, and each of ``asked`` answers a point."""
    union = np.any([rectangle(*box) for box in true], axis=0)
    probability = 0.01 + 0.98 * cover_of(union, GRID)
    tokens = np.dstack([probability, 1 - probability])
    answers = [Masks(np.where(rectangle(*box), 4.0, -4.0)[None], np.array([0.9])) for box in asked]
    proposals = [Proposal.of_outline(Origin.OUTLINE, union, SHAPE)]
    proposals += from_segmenter([Prompt(((0, 0),))] * len(asked), answers, SHAPE)
    return Contest(proposals, Evidence(described(tokens), probability, 0.99, 0, 0))


def chosen_boxes(contest):
    numbers = [number for number, _ in contest.choose(selection.FIRST_ROUND)]
    return sorted(map(tuple, np.rint(contest.boxes[numbers] * (SHAPE[::-1] * 2)).tolist()))


def test_the_whole_beats_its_part_and_its_surroundings():
    whole = (20, 10, 60, 50)
    assert chosen_boxes(contest([whole], [(20, 10, 40, 30), whole, (0, 0, 80, 60)])) == [whole]


def test_a_mask_that_leaves_some_of_the_class_out_has_a_remainder():
    body, whole, with_ground = (20, 10, 50, 50), (20, 10, 60, 50), (20, 10, 70, 50)
    found = contest([whole], [body, whole, with_ground])
    assert found.cues["remainder"][1:] == pytest.approx([0.9, 0, 0], abs=0.02)


def test_two_that_touch_are_parted_where_points_agree_on_them():
    pair = [(10, 10, 40, 50), (40, 10, 70, 50)]
    assert chosen_boxes(contest(pair, pair * 4)) == pair


corner = st.tuples(st.integers(0, 70), st.integers(0, 50), st.integers(1, 40), st.integers(1, 40))
rectangles = st.lists(
    corner.map(lambda c: (*c[:2], c[0] + c[2], c[1] + c[3])), min_size=1, max_size=5
)


@given(rectangles, rectangles)
def test_objects_hardly_overlap_and_every_cue_is_a_number(true, asked):
    found = contest(true, asked)
    assert found.cues.keys() == CUES.keys()
    assert np.isfinite(list(found.cues.values())).all()
    masks = [found.proposals[n].inside for n, _ in found.choose(selection.FIRST_ROUND)]
    for number, first in enumerate(masks):
        for second in masks[:number]:
            assert (first & second).sum() <= selection.OVERLAP * min(first.sum(), second.sum())


@given(rectangles, st.sampled_from([STEADY, AS_IN_FORMAT_2]))
def test_points_lie_on_the_mask_and_apart(boxes, prompting):
    inside = np.any([rectangle(*box) for box in boxes], axis=0)
    for prompts in (prompting.points(inside, 6), prompting.middle(inside)):
        cells = [(int(y * 60), int(x * 80)) for [(x, y)] in (p.include for p in prompts)]
        assert cells and len(set(cells)) == len(cells) and all(inside[cell] for cell in cells)


def test_a_map_that_grew_a_little_is_asked_about_at_mostly_the_same_points():
    rng, kept = np.random.default_rng(0), []
    for x, y in rng.integers(25, size=(30, 2)):
        maps = rectangle(x, y, x + 40, y + 30), rectangle(x, y, x + 41, y + 31)
        before, after = (set(STEADY.points(inside, 10)) for inside in maps)
        kept.append(len(before & after))
    assert np.mean(kept) > 8.5


@given(corner)
def test_a_rounded_box_is_near_its_outline(corner):
    x, y, width, height = corner
    box = np.array([x, y, x + width + 10, y + height + 10]) / 120
    assert box_ious(np.array([STEADY.box(box).box]), box[None]).item() > 0.75


def test_examples_give_a_size_only_where_their_class_relies_on_them():
    boxes = [np.array([0, 0, side, side]) for side in (0.1, 0.4)]
    objects = [TokenObject(label, np.ones(1), box) for label in range(2) for box in boxes]
    relied, half, without = usual_sizes(objects, np.array([1, 0.5, 1]))
    assert relied[0] == pytest.approx(np.log(0.2)) and np.log(2) < relied[1] < 1
    assert np.isnan([half, without]).all()


def test_tokens_learn_to_vote_for_their_box():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(4, 6, 64))

    def picture(row, column):
        tokens, cover = rng.normal(size=(*GRID, 64)), np.zeros(GRID)
        tokens[row : row + 4, column : column + 6] = parts
        cover[row : row + 4, column : column + 6] = 1
        box = np.array([column, row, column + 6, row + 4]) / (GRID[::-1] * 2)
        return described(tokens), TokenObject(0, cover.ravel(), box)

    [model] = fit_shape_model([votes_of(*picture(n % 8, n % 9)) for n in range(200)], 1)
    description, new = picture(7, 10)
    assert box_ious(voted_boxes(description, model)[new.inside], new.box[None]).min() > 0.7


@pytest.mark.parametrize(("factor", "learned"), [(1.02, 1), (1.6, 1.6)])
def test_a_margin_is_learned_only_where_it_is_clear(factor, learned):
    centres = np.random.default_rng(0).uniform(0.3, 0.7, (20, 2))
    tight, drawn = (np.hstack([centres - half, centres + half]) for half in (0.05, 0.05 * factor))
    style = BoxStyle.fit(tight, tight + 0.1, drawn)
    assert style == pytest.approx((np.log(learned), np.log(learned), 0))
    assert BoxStyle.fit(tight[:2], tight[:2], drawn[:2]) == BoxStyle()


def test_a_scattered_map_on_like_tokens_is_a_texture():
    rng = np.random.default_rng(0)
    description = described(3 + rng.normal(size=(*GRID, 16)))
    blob = cover_of(rectangle(10, 10, 50, 40), GRID)
    for salience in (None, blob.ravel()):
        assert texture_share([texture_signs(description, rng.random(blob.size), salience)]) > 0.95
        assert texture_share([texture_signs(description, blob.ravel(), salience)]) < 0.05


def test_a_thing_that_stands_out_is_no_texture_however_scattered_its_map():
    blob = cover_of(rectangle(10, 10, 50, 40), GRID)
    description = described(np.dstack([blob, 1 - blob]))
    scattered = np.random.default_rng(0).random(blob.size)
    assert texture_share([texture_signs(description, scattered, None)]) > 0.95
    assert texture_share([texture_signs(description, scattered, blob.ravel())]) < 0.05


@pytest.mark.parametrize(
    ("found", "drawn", "small"),
    [
        pytest.param([[5, 5, 50], [50] * 60], [[], []], [True, False], id="most of one class"),
        pytest.param(
            [[5] * 4 + [50] * 16, [50] * 19], [[], []], [True, False], id="a tenth of all"
        ),
        pytest.param([[5] * 4 + [50] * 16, [50] * 21], [[], []], [False, False], id="fewer"),
        pytest.param([[5, 5], [50] * 3], [[], []], [False, False], id="too few to tell"),
        pytest.param([[50] * 9, [50] * 9], [[5], [50]], [True, False], id="small examples"),
        pytest.param([[50] * 20], [[5] * 4 + [50] * 5], [False], id="some small examples"),
    ],
)
def test_which_classes_ask_for_a_closer_look(found, drawn, small):
    assert are_small(found, drawn).tolist() == small


def test_the_user_overrules_a_treatment_by_name():
    measured, classes = Treatments(np.full(3, 0.5), np.full(3, 0.2)), ["a", "B b", "c"]
    shares = measured.overruled(classes, DeepSettings(things=" b B", textures="c")).shares()
    assert [list(own.values()) for own in shares] == [[0.4, 0.4, 0.2], [1, 0, 0], [0, 0, 1]]
    for wrong, why in ({"things": "d"}, "no class d"), ({"things": "a", "defects": "a"}, "both"):
        with pytest.raises(UsageError, match=why):
            measured.overruled(classes, DeepSettings(**wrong))
