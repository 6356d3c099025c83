"""Candidates, and the steps from proposals to named objects."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import check_grad

from benchmarks.crowds import draw_discs
from whatwhere.algorithms.boxes import box_ious
from whatwhere.geometry import Mask
from whatwhere.methods.deep.candidates import SIDE, Candidates, local_mask
from whatwhere.methods.deep.classify import decision, naming
from whatwhere.methods.deep.features.views import turned, turned_objects
from whatwhere.methods.deep.propose.blobs import blobs
from whatwhere.methods.deep.propose.edges import with_edges
from whatwhere.methods.deep.propose.prompts import box_prompt, dithered_points
from whatwhere.methods.deep.select.fusion import fused, matches
from whatwhere.methods.deep.select.sharpening import drawn

SIZE = (240, 180)
seeds = st.integers(0, 10_000)


def ellipses(seed, count=5):
    rng, masks = np.random.default_rng(seed), np.zeros((count, *SIZE[::-1]), np.uint8)
    for mask in masks:
        oval = (
            rng.uniform(50, 130, 2).tolist(),
            rng.uniform(20, 100, 2).tolist(),
            rng.uniform(0, 180),
        )
        cv2.ellipse(mask, oval, 1, -1)
    return masks > 0, Candidates.of(local_mask(mask > 0, (0, 0), SIZE) for mask in masks)


def objects(*rows):
    """Each row is a box's left edge, its score, and its names' probabilities."""
    boxes = [(np.array([x, 0, x + 0.2, 0.2]), np.full((SIDE, SIDE), 255)) for x, *_ in rows]
    scores, logits = np.array([row[1] for row in rows]), np.log([row[2:] for row in rows])
    return replace(Candidates.of(boxes), scores=scores, labels=logits.argmax(axis=1)).with_cues(
        logits=logits
    )


@given(seeds)
def test_local_masks_overlap_and_cover_as_whole_ones_do(seed):
    masks, local = ellipses(seed)
    shared = (masks[:, None] & masks).sum(axis=(2, 3))
    np.testing.assert_allclose(local.within, shared / masks.sum(axis=(1, 2))[:, None], atol=0.08)
    np.testing.assert_allclose(local.areas, masks.mean(axis=(1, 2)), rtol=0.03)
    covers = masks.reshape(-1, 9, 20, 12, 20).mean(axis=(2, 4))
    np.testing.assert_allclose(local.covers((9, 12)), covers, atol=0.06)


@given(seeds)
def test_a_local_mask_is_drawn_back_in_its_place(seed):
    [mask], local = ellipses(seed, 1)
    box = local.boxes[0]
    assert (
        drawn(local.masks[0] - np.float32(127.5), box, box, *SIZE).iou(Mask.from_array(mask)) > 0.95
    )


@given(seeds, st.integers(0, 3), st.integers(0, 2))
def test_a_window_is_encoded_as_the_whole_picture_would_be(seed, x, y):
    window, whole = np.random.default_rng(seed).random((3, 4)) < 0.6, np.zeros((5, 7), bool)
    whole[y : y + 3, x : x + 4] = window
    assert Mask.from_window(window, x, y, 7, 5) == Mask.from_array(whole)


@pytest.mark.parametrize("view", range(8))
def test_objects_turn_with_their_picture(view):
    [mask], local = ellipses(3, 1)
    pixels, grid = turned(np.dstack([mask] * 3), (9, 12), view)
    moved = turned_objects(local, view)
    box, expected = local_mask(np.ascontiguousarray(pixels[..., 0]), (0, 0), pixels.shape[1::-1])
    np.testing.assert_allclose(moved.boxes[0], box, atol=1e-6)
    assert np.abs(moved.masks[0] - expected.astype(int)).mean() < 2
    assert (grid[0] < grid[1]) == (pixels.shape[0] < pixels.shape[1])


def test_every_disc_of_a_crowd_is_a_blob_with_a_clear_edge():
    scene = draw_discs(300, np.random.default_rng(0))
    found = with_edges(blobs(scene.pixels, np.ones((36, 48), bool)), scene.pixels)
    found = found[found.cues["edge"] > 0.8]
    ious = box_ious(np.array([one.box for one in scene.objects]), found.boxes * ((640, 480) * 2))
    assert len(ious) == 300 and ious.max(axis=1).min() > 0.7


def test_touching_discs_are_parted():
    pixels = np.zeros((200, 200, 3), np.uint8)
    for x in (80, 104):
        cv2.circle(pixels, (x, 100), 13, (200, 200, 200), -1)
    boxes = blobs(pixels, np.ones((14, 14), bool)).boxes * 200
    true = np.array([[67, 87, 94, 114], [91, 87, 118, 114]])
    assert box_ious(true, boxes).max(axis=1).min() > 0.7


def test_a_map_that_grew_a_little_is_asked_about_at_mostly_the_same_points():
    inside = np.pad(np.ones((12, 14), bool), 4)
    grown = cv2.dilate(inside.view(np.uint8), np.ones((2, 1))) > 0
    before, after = (set(dithered_points(one, 10)) for one in (inside, grown))
    assert len(before) == 10 and len(before & after) >= 7
    assert all(inside[int(y * 20), int(x * 22)] for [(x, y)] in (one.include for one in before))


@given(st.floats(0, 0.5), st.floats(0.05, 0.5))
def test_a_rounded_box_is_near_its_outline(corner, side):
    box = np.array([corner, corner, corner + side, corner + side])
    assert box_ious(box[None], np.array([box_prompt(box).box])).item() > 0.7


def test_an_object_takes_the_name_that_no_other_can_bear():
    named = decision.named(objects((0, 0.9, 0.95, 0.05), (0.3, 0.8, 0.6, 0.4)), [0, 1])
    assert named.labels.tolist() == [0, 1] and named.cues["found"].all()


def test_a_label_has_its_best_object_however_unsure_but_no_second():
    named = decision.named(objects((0, 0.1, 0.9, 0.1), (0.3, 0.2, 0.9, 0.1)), [0])
    assert named.boxes[:, 0] == pytest.approx([0.3, 0]) and named.cues["found"].tolist() == [1, 0]
    assert not decision.named(objects((0, 0.001, 0.9, 0.1)), [0])


def test_a_sure_thing_of_another_class_is_not_found_beside_the_labels_own():
    named = decision.named(objects((0, 0.9, 0.99, 0.01), (0.3, 0.9, 0.05, 0.95)), [0])
    assert named.cues["found"].tolist() == [1, 0]


def test_the_evidence_is_the_noisy_or():
    some = objects((0, 0.9, 0.7, 0.3), (0.3, 0.6, 0.2, 0.8), (0.6, 0.5, 0.5, 0.5))
    p = np.square(some.scores[:, None] * decision.names(some))
    outcomes = np.array(list(product([0, 1], repeat=3)))[1:, :, None]
    present = np.where(outcomes, p, 1 - p).prod(axis=1).sum(axis=0)
    np.testing.assert_allclose(decision.evidence(some), np.log(present / (1 - present)), atol=1e-5)


def bags(rng, told):
    """Pictures of two objects each, of four classes, which the detector cannot tell apart."""
    for number in range(80):
        labels = rng.integers(4, size=2)
        features = rng.normal(0, 0.3, (2, 12)) + told * np.eye(12)[labels]
        pair = objects((0, 0.9, *[0.25] * 4), (0.3, 0.9, *[0.25] * 4))
        yield naming.Bag(pair, features.astype("f4"), np.isin(range(4), labels), number % 4)


def test_names_are_learned_from_picture_labels_alone_and_only_if_crops_tell_them():
    rng = np.random.default_rng(0)
    namer, by_fold = naming.Namer.fit(list(bags(rng, 1)))
    unnamed = objects(*[(0, 0.9, *[0.25] * 4)] * 4)
    assert namer(unnamed, np.eye(12)[:4]).cues["logits"].argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert len(by_fold) == 4 and naming.Namer.fit(list(bags(rng, 0))) is None


def test_the_gradient_of_the_naming_loss():
    rng = np.random.default_rng(0)
    loss = naming._NoisyOr.of(list(bags(rng, 1))[:3])
    value, gradient = (lambda x, n=n: np.ravel(loss(x.reshape(6, 4))[n]) for n in (0, 1))
    assert check_grad(value, gradient, rng.normal(size=24)) < 1e-5


def test_fusion_keeps_each_object_once_and_trusts_agreement():
    first = objects((0, 0.8, 0.9, 0.1), (0.3, 0.6, 0.9, 0.1))
    second = objects((0.02, 0.6, 0.2, 0.8), (0.6, 0.9, 0.9, 0.1))
    both = fused(first, second, np.full(2, 0.5))
    assert both.boxes[:, 0] == pytest.approx([0, 0.6, 0.3])
    assert both.scores == pytest.approx([0.7, 0.45, 0.3])
    assert both.cues["logits"][0].argmax() == 1
    assert matches(Candidates.joined([first, first]), second).tolist() == [0, -1, -1, -1]
