import numpy as np
import pytest

from whatwhere.data.splits import GroupedSplitter
from whatwhere.data.targets import Targets


def choose(labels, share, groups=None, seed=0):
    groups = np.arange(len(labels)) if groups is None else groups
    unreviewed = np.zeros(len(labels), bool)
    splitter = GroupedSplitter(Targets.of(labels, sorted(set().union(*labels))), groups)
    return splitter.hold_out(share, unreviewed, np.random.default_rng(seed))


def test_each_class_and_the_negatives_give_their_share():
    held = choose(["a"] * 100 + ["b"] * 10 + [""] * 40, 0.2)
    assert (held[:100].sum(), held[100:110].sum(), held[110:].sum()) == (20, 2, 8)


def test_classes_too_small_for_a_quota_still_fill_the_split():
    assert choose([[str(number // 2)] for number in range(100)], 0.2).sum() == 20


def test_a_small_share_is_at_least_one_picture():
    assert choose(["a", "a", "b"], 0.01).tolist() in ([True, False, False], [False, True, False])


@pytest.mark.parametrize("seed", range(20))
def test_groups_stay_whole_and_every_class_stays_in_training(seed):
    rng = np.random.default_rng(seed)
    labels = [set(rng.choice(list("abcdefgh"), rng.integers(3))) for _ in range(80)]
    groups = np.unique(rng.integers(30, size=80), return_inverse=True)[1]
    share = rng.uniform(0.1, 0.6)
    held = choose(labels, share, groups, seed)
    assert not set(groups[held]) & set(groups[~held])
    assert set().union(*(labels[at] for at in np.flatnonzero(~held))) == set().union(*labels)
    assert held.mean() == pytest.approx(share, abs=0.1)
