"""An object's outline, by three votes on superpixels. It is no part of the paper.

A composition is a disc about as large as a whole object, so its relevance says roughly where to
look. The words of single parts say more exactly, and objectness follows the picture's edges.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.objectness import lay_out, standardised
from whatwhere.algorithms.figure_ground.outlines import drawn, local_level, peaks, smoothed_scores
from whatwhere.algorithms.masks import resized
from whatwhere.arrays import Arrays, Bools, Floats, Pixels
from whatwhere.methods.compositions.outcomes import Examples

WORD_WEIGHT = 0.5
RELEVANCE_WEIGHT = 0.4
"""Objectness weighs 1."""
WORD_BLUR = 4.0
"""In the superpixels' pixels, which are about two of the working size."""
SHRINKAGE = 0.2
"""How much of a word's overall frequency both sides get, so that rare words say little."""


def learn_word_odds(examples: Examples) -> Floats:
    """(outcomes, words): log P(word | outcome) − log P(word | the other outcomes)."""
    own = np.array([np.square([p["bag"] for p in pictures]).mean(axis=0) for pictures in examples])
    others = (own.sum(axis=0) - own) / max(len(own) - 1, 1)
    floor = SHRINKAGE * own.mean(axis=0) + 1e-6
    odds: Floats = np.log((own + floor) / (others + floor))
    return odds


def by_votes(
    pixels: Pixels, signatures: Arrays, word_odds: Floats, hulls: Bools, relevance: Floats
) -> Iterator[tuple[Bools, float]]:
    """A mask and its score for each row of the (classes, words) odds.

    ``relevance`` is (classes, compositions), and ``hulls`` are those compositions' masks.
    """
    grey = superpixels.working_grey(pixels)
    nodes = superpixels.superpixels(grey)
    layout, centres = lay_out(pixels, grey, nodes), superpixels.centres(nodes)
    shares = resized(hulls.astype(np.float32), *nodes.shape)
    covers = np.array([superpixels.means(nodes, hull) for hull in shares])
    words = signatures["words"]
    places = signatures["parts"][: len(words)] / signatures["size"]
    x, y = (places * nodes.shape[::-1]).T.astype(int)
    for odds, falls in zip(word_odds, relevance, strict=True):
        spots = np.zeros(nodes.shape)
        np.add.at(spots, (y, x), odds[words])
        by_words = superpixels.means(nodes, cv2.GaussianBlur(spots, (0, 0), WORD_BLUR))
        votes = WORD_WEIGHT * standardised(by_words)
        votes += RELEVANCE_WEIGHT * standardised(falls @ covers)
        heights = smoothed_scores(layout, (layout.objectness + votes)[:, None])[:, 0]
        [(region, score)] = peaks(layout, heights, 1, local_level(layout, heights, centres))
        yield drawn(region, nodes), score
