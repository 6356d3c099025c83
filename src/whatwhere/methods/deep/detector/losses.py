"""The detector's loss on one crop, with its gradient."""

from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.logits import expit, log_softmax
from whatwhere.methods.deep.detector.network import CELLS, LOG_DISTANCES
from whatwhere.methods.deep.detector.samples import BACKGROUND, Crop, Sample

BOX_WEIGHT, CLASS_WEIGHT = 4.0, 1.0

NEAREST_SIDE = 0.02
"""In tokens. A speck's only cell may have its centre outside the speck."""


class Loss(NamedTuple):
    """A sum over cells, and its gradients by the network's two outputs."""

    value: float
    by_votes: Floats
    by_classes: Floats


def loss(votes: Floats, classes: Floats, crop: Crop, sample: Sample) -> Loss:
    """Quality focal loss (Li et al., 2020) on the logits, IoU on the boxes, and cross-entropy."""
    rows, columns = np.nonzero(crop.owners >= 0)
    owners, objects = crop.owners[rows, columns], sample.objects
    balance, trust = sample.weights[owners], objects.scores[owners]
    centres = ((np.column_stack([columns, rows]) + 0.5) / CELLS).astype(np.float32)
    sides = np.hstack([centres - crop.boxes[owners, :2], crop.boxes[owners, 2:] - centres])
    ious, by_logs = _ious(votes[rows, columns, 1:], np.maximum(sides, NEAREST_SIDE))
    by_votes, weights = np.zeros_like(votes), balance * trust
    value = BOX_WEIGHT * weights @ (1 - np.sqrt(ious))
    by_votes[rows, columns, 1:] = (-BOX_WEIGHT / 2 * weights * np.sqrt(ious))[:, None] * by_logs

    goals, counted = np.zeros_like(votes[..., 0]), (crop.owners == BACKGROUND).astype(votes.dtype)
    goals[rows, columns], counted[rows, columns] = np.sqrt(trust * ious), balance
    focal, by_logits = _quality_focal(np.ascontiguousarray(votes[..., 0]), goals)
    by_votes[..., 0] = counted * by_logits

    shares = np.zeros_like(classes)
    np.add.at(shares, (rows // CELLS, columns // CELLS, objects.labels[owners]), weights)
    log_p = log_softmax(classes, axis=2)
    by_classes = CLASS_WEIGHT * (np.exp(log_p) * shares.sum(axis=2, keepdims=True) - shares)
    value += np.vdot(counted, focal) - CLASS_WEIGHT * np.vdot(shares, log_p)
    return Loss(float(value), by_votes, by_classes)


def _ious(logs: Floats, true: Floats) -> tuple[Floats, Floats]:
    """Of (n, 4) distances from one point, and the gradient of the log IoU by the ``logs``."""
    said = np.exp(logs.clip(*LOG_DISTANCES))
    common = np.minimum(said, true)
    spans, true_spans, common_spans = (one[:, :2] + one[:, 2:] for one in (said, true, common))
    shared = common_spans.prod(axis=1, keepdims=True)
    united = spans.prod(axis=1, keepdims=True) + true_spans.prod(axis=1, keepdims=True) - shared
    by_shared = (said < true) * np.tile(common_spans[:, ::-1], 2)
    by_united = np.tile(spans[:, ::-1], 2) - by_shared
    return (shared / united)[:, 0], said * (by_shared / shared - by_united / united)


def _quality_focal(logits: Floats, goals: Floats) -> tuple[Floats, Floats]:
    """The cross-entropy times the squared error, and its gradient."""
    logits = logits.clip(-12, 12)
    p = expit(logits)
    error, entropy = p - goals, np.log1p(np.exp(logits)) - goals * logits
    return entropy * error**2, error**3 + 2 * entropy * error * p * (1 - p)
