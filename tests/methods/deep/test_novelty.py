import numpy as np
import pytest
from scipy.spatial.distance import cdist

from whatwhere.data.targets import Targets
from whatwhere.methods.deep.background import mahalanobis
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.background.fitting import NormalModels
from whatwhere.methods.deep.background.mahalanobis import Mahalanobis, Moments
from whatwhere.methods.deep.classify import pictures as classifier
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.method import TrainingSet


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


def test_held_out_scores_less_their_bias_are_like_those_of_new_pictures():
    rng = np.random.default_rng(0)
    kinds, rest = rng.normal(size=(300, 24)), {"gist": None, "attention": np.ones((6, 6))}
    pictures = [
        {"tokens": rng.choice(kinds, (6, 6)) + rng.normal(0, 0.1, (6, 6, 24)), **rest}
        for _ in range(400)
    ]
    gaps, biases = [], []
    for start in range(0, 200, 20):
        folds, some = np.arange(20) % 5, pictures[start : start + 20]
        models = NormalModels.learn(TrainingSet(some, Targets.of([()] * 20, ()), folds), rng)
        held = [score(one, models.for_fold(fold)) for one, fold in zip(some, folds, strict=True)]
        gaps.append(
            np.median(held) - np.median([score(one, models.whole) for one in pictures[200:]])
        )
        biases.append(models.bias)
    assert np.mean(gaps) > 0.2
    assert np.mean(biases) == pytest.approx(np.mean(gaps), rel=0.4)


def score(picture, normal):
    return AnomalyMap.of(Description(picture), normal).score


def test_identical_vectors_give_finite_distances():
    same = np.full((9, 4), 0.5, np.float32)
    model = covered([same], 20)
    assert np.isfinite(model.squares(model.whiten(np.eye(4, dtype=np.float32)))).all()


def test_one_odd_token_is_told_by_the_extremes_though_the_anomaly_map_misses_it():
    rng, flawed = np.random.default_rng(0), np.arange(120) % 2 == 1
    tokens = rng.normal(size=(120, 10, 10, 32))
    tokens[flawed, 4, 7, :2] += 20
    blind = AnomalyMap(np.ones(100), np.arange(4), np.ones((4, 32)), np.ones((4, 32)))
    rest = {"attention": np.ones((10, 10)), "stability": 1, "cuts": np.zeros((1, 100), int)}
    described = (Description({"tokens": own, "gist": np.ones(64), **rest}) for own in tokens)
    pictures = [classifier.PictureFeatures.of(one, blind, cut=True) for one in described]
    targets = Targets.all_known(flawed[:80, None])
    probe = classifier.BaseClassifiers.fit_probe(np.ones((80, 64)), targets)
    fitted = probe.with_mil(pictures[:80], targets)
    logits = np.array([fitted.score(one).logits[0, classifier.EXTREMES] for one in pictures[80:]])
    assert np.mean((logits > 0) == flawed[80:]) > 0.9
