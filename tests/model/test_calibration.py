import numpy as np
import pytest
from scipy.special import expit, softmax

from whatwhere.data.targets import Targets
from whatwhere.model import calibration


def calibrate(logits, matrix, **kind):
    return calibration.calibrate(logits, Targets.all_known(matrix), **kind)


@pytest.mark.parametrize("scale", [0.02, 1, 300])
@pytest.mark.parametrize("negatives", [False, True])
def test_a_softmax_is_recovered_from_logits_on_any_scale(scale, negatives):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 4))
    truth = softmax(np.column_stack([logits, np.full(4000, 1.5 if negatives else -99)]), axis=1)
    targets = rng.multinomial(1, truth)[:, :4].astype(bool)
    given = scale * (logits + 7)
    fitted = calibrate(given, targets, exclusive=True, negatives=negatives)
    assert np.abs(fitted.probabilities(given) - truth[:, :4]).max() < 0.05


@pytest.mark.parametrize("scale", [0.02, 1, 300])
def test_sigmoids_are_recovered_for_common_and_rare_classes(scale):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (6000, 3))
    truth = expit(logits + np.array([1, -1, -3]))
    fitted = calibrate(
        scale * logits, rng.random(truth.shape) < truth, exclusive=False, negatives=True
    )
    assert np.abs(fitted.probabilities(scale * logits) - truth).max() < 0.05


@pytest.mark.parametrize("count", [4, 40, 400])
def test_no_mistake_in_n_pictures_is_worth_laplaces_confidence(count):
    targets = np.eye(2, dtype=bool)[np.arange(count) % 2]
    fitted = calibrate(5.0 * targets, targets, exclusive=True, negatives=False)
    doubt = fitted.probabilities(np.array([5.0, 0]))[1]
    assert doubt == pytest.approx(1 / (count + 2), rel=0.25)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("count", [0, 1, 6])
def test_flat_or_missing_evidence_gives_finite_probabilities(exclusive, count):
    targets = np.eye(3, 2, dtype=bool)[np.arange(count) % 3]
    fitted = calibrate(np.zeros((count, 2)), targets, exclusive=exclusive, negatives=True)
    probabilities = fitted.probabilities(np.zeros(2))
    assert ((probabilities > 0) & (probabilities < 1)).all()
