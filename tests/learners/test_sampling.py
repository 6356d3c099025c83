import numpy as np

from whatwhere.learners.sampling import balanced_sample


def test_a_sample_keeps_rare_classes_whole():
    targets = np.zeros((1000, 3), bool)
    targets[:900, 0], targets[900:903, 1] = True, True
    sample = balanced_sample(targets, 23, np.random.default_rng(0))
    assert (targets[sample].sum(axis=0).tolist(), len(sample)) == ([10, 3, 0], 23)
    assert len(balanced_sample(targets, 1, np.random.default_rng(0))) == 3
