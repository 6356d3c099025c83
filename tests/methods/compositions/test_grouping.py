import numpy as np
from scipy.spatial.distance import cdist

from whatwhere.algorithms.kmeans import farthest_first
from whatwhere.methods.compositions import grouping
from whatwhere.methods.compositions.hulls import hulls, most_relevant_area

FIRST = np.array([0])


def test_each_seed_is_the_part_farthest_from_the_earlier_ones():
    positions = np.random.default_rng(0).random((200, 2), np.float32) * 300
    expected = [7]
    while len(expected) < 30:
        expected.append(cdist(positions, positions[expected]).min(axis=1).argmax())
    assert farthest_first(positions, 30, 7).tolist() == expected


def test_stratified_seeds_are_a_fair_draw_whose_mean_is_steady():
    rng = np.random.default_rng(0)
    positions = rng.normal(0, 60, (240, 2))
    draws = np.array([grouping.stratified_seeds(positions, 30, rng) for _ in range(400)])
    assert all(len(set(seeds)) == 30 for seeds in draws)
    chances = np.bincount(draws.ravel(), minlength=240) / len(draws)
    np.testing.assert_allclose(chances, 30 / 240, atol=0.06)
    assert positions[draws].mean(axis=1).std(axis=0).max() < 0.5 * 60 / np.sqrt(30)


def test_stratified_seeds_are_distinct_however_few_or_crowded_the_parts():
    rng = np.random.default_rng(0)
    for count in range(1, 70):
        seeds = grouping.stratified_seeds(np.zeros((count, 2)), 30, rng)
        assert len(set(seeds)) == len(seeds) == min(count, 30)


def test_few_places_give_few_seeds():
    positions = np.array([[0, 0], [0, 0], [5, 5]], np.float32)
    assert farthest_first(positions, 30, 1).tolist() == [1, 2]


def test_proximity_takes_each_seeds_own_reach():
    positions = np.array([[0, 0], [30, 40], [60, 80.0]])
    near = grouping.by_proximity(positions, np.array([0, 2]), np.array([50, 49]))
    assert near.tolist() == [[True, True, False], [False, False, True]]


def test_similarity_keeps_near_parts_that_look_alike():
    near, looks = np.array([[True] * 4 + [False]]), np.array([[1], [1.1], [5], [-4], [1]])
    assert grouping.by_similarity(near, FIRST, looks).tolist() == [[1, 1, 0, 0, 0]]


def test_continuity_follows_lines_and_arcs_but_not_crossings_or_parallels():
    arc = np.radians(50)
    parts = {
        "seed": (0, 0, 0),
        "line": (-40, 0, np.pi),
        "arc": (50 * np.sin(arc), 50 * (1 - np.cos(arc)), arc),
        "crossing": (40, 0, np.pi / 2),
        "parallel": (0, 30, 0),
    }
    table = np.array(list(parts.values()))
    members = grouping.by_continuity(np.ones((1, 5), bool), FIRST, table[:, :2], table[:, 2])
    assert np.array(list(parts))[members[0]].tolist() == ["seed", "line", "arc"]


def test_a_partner_lies_to_the_right():
    positions = np.array([[0, 0], [90, 10], [0, 100], [200, 0.0]])
    assert grouping.partners(positions, 100).tolist() == [1, 3, 1, 3]


def test_a_hull_holds_its_parts_even_a_single_one():
    positions = np.array([[10, 10], [50, 10], [10, 50], [80, 55]], np.uint16)
    triangle, dot = hulls(positions, np.array([[1, 1, 1, 0], [0, 0, 0, 1]], bool), 90, 60)
    assert triangle[20, 20] and triangle[10, 50] and not triangle[50, 50]
    assert dot[55, 80] and 50 < dot.sum() < 121


def test_the_outline_is_the_piece_round_the_peak_less_what_speaks_against():
    regions = np.array([[1, 1, 1, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 0, 1]], bool)[:, None]
    assert most_relevant_area(regions, np.array([3, -3, 2])).tolist() == [[1, 1, 0, 0, 0]]
    assert most_relevant_area(regions, np.array([-3, -3, -2])).tolist() == [[0, 0, 0, 0, 1]]
