import numpy as np

from whatwhere.methods.compositions.relevance import learn_prototypes, prototype_costs, retain


def test_clutter_in_every_class_has_high_entropy_and_a_classs_own_has_low():
    rng = np.random.default_rng(0)
    classes = [
        np.vstack([rng.normal(own, 0.05, (200, 3)), rng.normal(0, 0.05, (200, 3))])
        for own in np.eye(3)
    ]
    prototypes, shares, entropies = learn_prototypes(classes, 12, rng)
    clutter = prototypes.max(axis=1) < 0.5
    assert entropies[clutter].min() > 1 and entropies[~clutter].max() < 0.5
    np.testing.assert_allclose(shares[clutter].sum(axis=0), 0.5, atol=1e-6)


def test_equation_6_by_hand():
    costs = prototype_costs(np.array([0.1, 0.3, 0.6]), np.array([2, 4, 3.0]), 0.5)
    np.testing.assert_allclose(costs, [0, -0.4 + 0.5, -1 + 0.25])


def test_relevant_candidates_stay_and_never_fewer_than_five():
    ranks = np.array([900, 3, 500, 249, 250, 700, 0, 999])
    assert ranks[retain(ranks, 250)].tolist() == [3, 500, 249, 250, 0]
    assert retain(ranks, 901).sum() == 7
    assert retain(ranks[:2], 0).all()
