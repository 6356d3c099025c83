import numpy as np
from scipy.spatial.distance import cdist

from whatwhere.methods.deep import mahalanobis
from whatwhere.methods.deep.mahalanobis import Mahalanobis, Moments


def covered(batches, per_batch):
    moments = Moments.of(batches)
    return Mahalanobis.of(moments, Mahalanobis.of(moments).select_coreset(batches, per_batch))


def test_it_is_the_mahalanobis_distance_to_the_nearest_landmark_or_the_mean(monkeypatch):
    monkeypatch.setattr(mahalanobis, "ROWS_AT_ONCE", 7)
    rng = np.random.default_rng(0)
    ordinary = (rng.normal(size=(300, 5)) @ rng.normal(size=(5, 5)) + 1).astype(np.float32)
    batches, new = np.split(ordinary, 3), rng.normal(0, 3, (20, 5)).astype(np.float32)
    model = covered(batches, 2)
    covariance = np.cov(ordinary.T, bias=True)
    covariance += mahalanobis.SHRINKAGE * np.trace(covariance) / 5 * np.eye(5)
    chosen = cdist(model.coreset, model.whiten(ordinary)).argmin(axis=1)
    places = np.vstack([ordinary.mean(axis=0), ordinary[chosen]])
    distances = cdist(new, places, "mahalanobis", VI=np.linalg.inv(covariance)).min(axis=1)
    assert len(set(chosen)) == 6
    np.testing.assert_allclose(model.squares(model.whiten(new)), distances**2 / 5, rtol=1e-3)


def test_what_is_rare_but_ordinary_is_excused():
    batches = np.random.default_rng(0).normal(size=(4, 2000, 6)).astype(np.float32)
    bolt, flaw = 30 * np.eye(6, dtype=np.float32)[:2]
    batches[:, 0] += bolt
    gaussian = Mahalanobis.of(Moments.of(batches))
    white = gaussian.whiten(np.stack([bolt, flaw]))
    assert gaussian.squares(white).min() > 50
    at_bolt, at_flaw = covered(batches, 2).squares(white)
    assert at_bolt < 3 and at_flaw > 50


def test_identical_vectors_give_finite_distances():
    same = np.full((9, 4), 0.5, np.float32)
    model = covered([same], 20)
    assert np.isfinite(model.squares(model.whiten(np.eye(4, dtype=np.float32)))).all()
