"""Choosing a class's objects among the proposals, and the probability that each one is right.

Two experts rank a proposal: as the whole of what a class's map shows, or as one member of a crowd.
The best is an object, what overlaps it drops out, and so on. The weights are the one thing here
that was fitted to true boxes, by ``benchmarks/deep_selection.py``.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Floats, Ints
from whatwhere.logits import expit

WEIGHTS = Path(__file__).with_name("weights.json")

OVERLAP = 0.3
"""A proposal drops out if it and a better one share this much of either."""

LEAST_PURITY = 0.2
"""What any object needs, after the first."""

Cues = Mapping[str, Floats]


class Selector(NamedTuple):
    """Weights by cue: of the two experts, and of the log-odds that a chosen proposal is right."""

    whole: Mapping[str, float]
    member: Mapping[str, float]
    score: Mapping[str, float]

    def choose(self, cues: Cues, within: Floats, gains: Floats | int = 0) -> tuple[Ints, Cues]:
        """The proposals that are objects, best first, and their cues. There is always one.

        Args:
            within: As in ``Candidates``.
            gains: Added to the ranks.
        """
        whole, member = weighed(self.whole, cues), weighed(self.member, cues)
        ranks = np.logaddexp(whole, member) + gains
        order, free, chosen = np.argsort(-ranks, kind="stable"), cues["purity"] > LEAST_PURITY, []
        free[order[0]] = True
        for number in order.tolist():
            if free[number]:
                chosen.append(number)
                free &= np.maximum(within[number], within[:, number]) < OVERLAP
        ranked = {
            "rank": ranks,
            "behind": np.maximum(ranks - ranks.max(), -10),
            "first": (np.arange(len(ranks)) == order[0]).astype(np.float32),
            "member": expit(member - whole),
        }
        return np.array(chosen), {name: cue[chosen] for name, cue in {**cues, **ranked}.items()}

    def scores(self, chosen: Cues) -> Floats:
        """(objects,) the probability that each one's box has an IoU of ½ with a true one."""
        return np.asarray(expit(weighed(self.score, chosen)), np.float32)


def weighed(weights: Mapping[str, float], cues: Cues) -> Floats:
    return np.asarray(sum(weight * cues[name] for name, weight in weights.items()))


@cache
def shipped(with_segmenter: bool) -> Selector:
    return Selector(**json.loads(WEIGHTS.read_bytes())["segmenter" if with_segmenter else "none"])
