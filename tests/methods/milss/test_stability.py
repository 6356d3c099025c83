import numpy as np
import pytest

from whatwhere.methods.milss.stability import stability


def test_renumbering_is_no_change():
    labels = np.array([0, 0, 1, 2, 2])
    assert stability(labels, [(labels + 1) % 3, labels]) == 1


def test_weighted_example_by_hand():
    # Of 10 pixels 9 stay in one trial and 7 in the other: (8 − 5) / (10 − 5).
    labels = np.array([0, 0, 1, 1])
    trials = [np.array([0, 1, 1, 1]), np.array([1, 1, 1, 0])]
    assert stability(labels, trials, np.array([4.0, 1, 3, 2])) == pytest.approx(0.6)


@pytest.mark.parametrize("segments", [2, 6, 20])
def test_chance_is_zero_for_any_number_of_segments(segments):
    labels, *trials = np.random.default_rng(0).integers(segments, size=(4, 50_000), dtype=np.uint8)
    assert stability(labels, trials) < 0.03
