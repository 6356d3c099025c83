import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.data.splits import (
    GroupedSplitter,
    connected_groups,
    learnable_elsewhere,
    with_copies,
)
from whatwhere.data.targets import Targets


def assign_folds(matrix, groups, rng):
    return GroupedSplitter(Targets.all_known(matrix), groups).folds(rng)


def test_groups_chain_through_groupings_and_none_joins_nothing():
    assert connected_groups(["a", "a", None, None, "b"], [1, 2, 2, 3, "a"]).tolist() == [
        0,
        0,
        0,
        1,
        2,
    ]


def test_copies_join_two_groups_but_do_not_chain_nearly_all():
    groups, copies = np.arange(200) // 20, np.arange(200)
    copies[20:160:20] = copies[19:159:20]
    copies[180] = copies[179]
    assert np.bincount(with_copies(groups, copies)).tolist() == [20] * 8 + [40]


def test_rare_classes_and_negatives_reach_every_fold():
    labels = np.repeat([0, 1, 2], [100, 5, 10])
    folds = assign_folds(labels[:, None] == [0, 1], np.arange(115), np.random.default_rng(0))
    for label, each in enumerate([20, 1, 2]):
        assert np.bincount(folds[labels == label]).tolist() == [each] * 5


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 8), st.booleans(), st.booleans()), min_size=1))
def test_no_group_is_parted_and_no_fold_is_empty(rows):
    table = np.array(rows)
    groups = connected_groups(table[:, 0].tolist())
    folds = assign_folds(table[:, 1:] > 0, groups, np.random.default_rng(0))
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(5, len(set(groups)))))


def test_a_class_in_one_fold_cannot_be_checked():
    targets = Targets.all_known(np.array([[1, 0], [1, 0], [0, 1], [0, 0]], bool))
    assert learnable_elsewhere(targets, np.array([0, 1, 1, 0])).tolist() == [1, 1, 0, 0]
