"""Fits the weights by which the review chooses among the readings of a click.

Give it finished `label` jobs of the training tables of VOC07, coffee and tiles, in that order. The
simulated reviewer clicks on them under the present weights, and the new ones maximise the expected
IoU after those clicks. It prints them as `review/click_weights.py` has them.
"""

from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks.harness import arguments
from benchmarks.review import CLICKS, DATA_SETS, Case, queued_cases, sample
from whatwhere.arrays import Floats
from whatwhere.data.annotated import read_truth
from whatwhere.results import Object
from whatwhere.review.click_weights import FEATURES
from whatwhere.review.clicks import Click
from whatwhere.review.draft import Piece
from whatwhere.review.masks import empty
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.segmenters.loading import DEFAULT

DECAY = 2e-4
"""Times the squared weights. It holds those for including and excluding together, too."""


class Sample(NamedTuple):
    """One click: (readings, features), and (readings,) the IoU that each would give."""

    include: bool
    features: Floats
    ious: Floats


def samples_of(case: Case, segmenter: str, seed: int) -> list[Sample]:
    editor, samples = case.editor(segmenter), []
    whole = editor.canvas.whole
    for reviewer in case.reviewers(editor, seed):
        draft = case.draft
        for _ in range(CLICKS):
            if (edit := reviewer.aim(draft)) is None:
                break
            index, include = edit.get("object", len(draft.pieces)), edit.get("include", True)
            piece = (*draft.pieces, Piece(Object(reviewer.label, 1, empty(whole))))[index]
            click = Click((edit["x"] * whole.width, edit["y"] * whole.height), include)
            readings = editor.readings(draft, piece, click, edit)
            outlined = (piece.outlined(readings.outline(each)) for each in readings.all)
            ious = [reviewer.iou(draft.with_piece(index, each)) for each in outlined]
            samples.append(Sample(include, readings.features, np.array(ious)))
            draft = editor.apply(draft, edit)
    return samples


def fit(samples: list[Sample]) -> Floats:
    """(features, 2), for a softmax over each click's readings."""

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, 2)
        apart = weights - weights[:, ::-1]
        total, slope = 0.0, np.zeros_like(weights)
        for include, features, ious in samples:
            beliefs = softmax(features @ weights[:, int(not include)])
            total += (expected := beliefs @ ious)
            slope[:, int(not include)] += (beliefs * (ious - expected)) @ features
        penalty = DECAY * (np.square(weights).sum() + np.square(apart).sum()) / 4
        gradient = DECAY * (weights / 2 + apart) - slope / len(samples)
        return penalty - total / len(samples), gradient.ravel()

    return minimize(loss, np.zeros(2 * len(FEATURES)), jac=True, method="L-BFGS-B").x.reshape(-1, 2)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("results", type=Path, nargs=len(DATA_SETS))
    parser.add_argument("--seed", type=int, default=100, help="of the reviewer's hand")
    parser.add_argument("--segmenter", default=DEFAULT, help="the one whose weights are wanted")
    parser.add_argument("--sample", type=int, help="only so many pictures of each job")
    options = parser.parse_args()
    cases = [
        case
        for out, (truth, _) in zip(options.results, DATA_SETS.values(), strict=True)
        for case in sample(
            [case for case in queued_cases(out, read_truth(options.data / truth)) if case.masks],
            options.sample,
            options.seed,
        )
    ]
    step = partial(samples_of, segmenter=options.segmenter, seed=options.seed)
    samples = list(chain.from_iterable(Workers(options.jobs or usable_cores()).map(step, cases)))
    for name, weights in zip(FEATURES, fit(samples).round(1).tolist(), strict=True):
        print(f'    "{name}": {tuple(weights)},')


if __name__ == "__main__":
    main()
