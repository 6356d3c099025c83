import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize_scalar
from scipy.special import expit

from whatwhere.algorithms.milboost.binning import Binned
from whatwhere.algorithms.milboost.boosting import Schedule, boost_classes
from whatwhere.algorithms.milboost.descent import (
    ENDLESS_STEP,
    SHORT_STEP,
    Bags,
    gradient,
    line_search,
)
from whatwhere.algorithms.milboost.splitting import best_sorted_stump, best_stump, thin
from whatwhere.algorithms.noisy_or import bag_offsets

SEEDS = pytest.mark.parametrize("seed", range(5))


def random_bags(rng, count=30):
    """Negative bags, positive ones, and positive ones in which only some instances are suspects."""
    sizes = rng.integers(1, 7, count)
    chances = np.repeat(rng.choice([0, 0.5, 1], count), sizes)
    return Bags(bag_offsets(sizes), rng.uniform(0.5, 2, count), rng.random(sizes.sum()) < chances)


def loss(logits, bags):
    """Eq. 2 and 3, as printed."""
    total = 0.0
    for first, end, weight in zip(bags.offsets, bags.offsets[1:], bags.weights, strict=False):
        absent, suspects = 1 - expit(logits[first:end]), bags.suspects[first:end]
        total -= weight * np.log(absent[~suspects].prod())
        if suspects.any():
            total -= weight * np.log(1 - absent[suspects].prod())
    return total


def binned(values, bins, rng):
    return Binned.of(lambda _: values, bag_offsets([len(values)]), bins, rng)


@SEEDS
def test_gradient_matches_finite_differences(seed):
    bags = random_bags(rng := np.random.default_rng(seed))
    logits = rng.normal(-1, 2, len(bags.suspects))
    expected = approx_fprime(logits, loss, 1e-6, bags)
    np.testing.assert_allclose(gradient(np.exp(logits), bags), expected, atol=1e-4)


@pytest.mark.parametrize(("logit", "slopes"), [(-300, [-0.05, 0]), (300, [0, 1])])
def test_gradient_has_its_limits_where_probabilities_round_off(logit, slopes):
    bags = Bags(bag_offsets([20, 20]), np.ones(2), np.repeat([True, False], 20))
    found = gradient(np.full(40, np.exp(logit)), bags)
    np.testing.assert_allclose(found, np.repeat(slopes, 20), atol=1e-12)


@SEEDS
def test_line_search_finds_the_least_loss(seed):
    bags = random_bags(rng := np.random.default_rng(seed))
    logits = rng.normal(-1, 1, len(bags.suspects))
    above = bags.suspects ^ (rng.random(len(logits)) < 0.1 + 0.2 * seed)
    best = minimize_scalar(
        lambda step: loss(logits + np.where(above, step, -step), bags),
        bounds=(-SHORT_STEP, SHORT_STEP),
    )
    assert line_search(np.exp(logits), bags, above, SHORT_STEP) == pytest.approx(best.x, abs=0.005)


@pytest.mark.parametrize("way", [1, -1])
def test_a_line_search_without_limit_goes_as_far_as_the_loss_falls(way):
    # One instance a bag, of which 999 in 1000 are on the right side: the best odds are 999.
    bags = Bags(bag_offsets([1, 1]), np.array([999.0, 1.0]), np.array([True, False]))
    above = np.full(2, way > 0)
    assert line_search(np.ones(2), bags, above, SHORT_STEP) == pytest.approx(2 * way, abs=0.005)
    found = line_search(np.ones(2), bags, above, ENDLESS_STEP)
    assert found == pytest.approx(way * np.log(999), abs=0.01)
    parted = line_search(np.ones(2), bags, bags.suspects == above, ENDLESS_STEP)
    assert parted == pytest.approx(way * ENDLESS_STEP, rel=0.01)


@SEEDS
def test_stump_search_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    values = (rng.integers(-6, 7, (80, 12)) * (rng.random((80, 12)) < 0.6)).astype(np.float32)
    slopes, allowed = rng.normal(size=80), np.sort(rng.permutation(12)[:7])

    def steepness(feature, threshold):
        return abs(np.where(values[:, feature] > threshold, 1, -1) @ slopes)

    best = max(steepness(f, threshold) for f in allowed for threshold in np.unique(values[:, f]))
    cut = binned(values, 16, rng)
    for feature, place in (
        best_stump(cut.bins, 16, slopes, allowed),
        best_sorted_stump(cut.sorted_columns, slopes, allowed),
        best_sorted_stump(cut.sorted_columns, slopes * 1e-200, allowed),
    ):
        assert feature in allowed
        assert steepness(feature, cut.thresholds[feature, place]) == pytest.approx(best)


@pytest.mark.parametrize("shape", [(1, 1), (256, 3), (300, 130)])
def test_sorted_columns_list_the_instances_of_every_bin_but_the_first(shape):
    rng = np.random.default_rng(0)
    cut = binned(rng.poisson(1, shape), 4, rng)
    instances, ends = cut.sorted_columns
    assert len(instances) == np.count_nonzero(cut.bins)
    for feature, place in np.ndindex(shape[1], 3):
        listed = instances[ends[feature, place] : ends[feature, place + 1]]
        assert listed.tolist() == np.flatnonzero(cut.bins[:, feature] == place + 1).tolist()


@pytest.mark.parametrize("bins", [2, 16, 256])
def test_bins_agree_with_their_thresholds(bins):
    rng = np.random.default_rng(0)
    close = np.float32(1) + np.finfo(np.float32).eps * rng.integers(3, size=2000)
    columns = [rng.normal(size=2000), close, np.zeros(2000), rng.choice([-3e38, 3e38], 2000)]
    values = np.column_stack(columns).astype(np.float32)
    cut = binned(values, bins, rng)
    np.testing.assert_array_equal(cut.bins, (values[..., None] > cut.thresholds).sum(axis=2))
    assert [len(set(column)) for column in cut.bins.T] == [bins, min(bins, 3), 1, 2]


def test_a_sparse_feature_spends_its_bins_on_its_rare_values():
    rng = np.random.default_rng(0)
    values = (rng.random((1000, 1)) * (rng.random((1000, 1)) < 0.1)).astype(np.float32)
    sizes = np.bincount(binned(values, 8, rng).bins.ravel())
    assert sizes[0] == (values == 0).sum()
    assert len(sizes) == 8
    assert np.ptp(sizes[1:]) <= 2


def test_thinning_is_unbiased_and_bounded():
    slopes = np.random.default_rng(0).standard_cauchy(300)
    draws = np.array([thin(slopes, 40.0, phase) for phase in np.arange(1000) / 1000])
    np.testing.assert_allclose(draws.mean(axis=0), 40 * slopes / np.abs(slopes).sum(), atol=2e-3)
    assert np.count_nonzero(draws, axis=1).max() <= 41


def test_every_exact_round_lowers_the_loss_and_the_predictor_repeats_training():
    bags = random_bags(rng := np.random.default_rng(0), 60)
    values = rng.normal(size=(len(bags.suspects), 5)) + bags.suspects[:, None]
    cut, losses = binned(values, 16, rng), []
    for rounds in range(1, 12):
        stumps, logits = boost_classes(cut, [bags], Schedule(rounds, 1.0, 1.0, 0), rng)
        np.testing.assert_allclose(stumps.logits(values), logits, atol=1e-9)
        losses.append(loss(logits[:, 0], bags))
    assert (np.diff(losses) < 0).all()


def test_held_out_bags_teach_nothing():
    bags = random_bags(rng := np.random.default_rng(0))
    bags.weights[20:] = 0
    flipped = bags.suspects ^ (np.arange(len(bags.suspects)) >= bags.offsets[20])
    cut = binned(rng.normal(size=(len(flipped), 5)), 16, rng)
    first, second = (
        boost_classes(cut, [given], Schedule(20, 0.5, 1.0, 16), np.random.default_rng(1))[1]
        for given in (bags, bags._replace(suspects=flipped))
    )
    np.testing.assert_allclose(first, second, atol=1e-12)
