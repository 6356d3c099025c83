import numpy as np

from whatwhere.data.targets import Targets


def test_a_sample_keeps_rare_classes_whole():
    targets = np.zeros((1000, 3), bool)
    targets[:900, 0], targets[900:903, 1] = True, True
    sample = Targets.all_known(targets).balanced_sample(23, np.random.default_rng(0))
    assert (targets[sample].sum(axis=0).tolist(), len(sample)) == ([10, 3, 0], 23)
    assert len(Targets.all_known(targets).balanced_sample(1, np.random.default_rng(0))) == 3


def test_an_unlabelled_picture_is_neither_negative_nor_sampled():
    targets = Targets.of([{"b"}, None, set(), {"a", "b"}], ["a", "b"])
    assert targets.outcomes.tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 1], [1, 1, 0]]
    assert targets.balanced_sample(9, np.random.default_rng(0)).tolist() == [0, 2, 3]
    assert not targets.exclusive and targets[[0, 1, 2]].exclusive
