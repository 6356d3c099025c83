import io

import numpy as np
import pytest
from PIL import Image

from whatwhere.methods.method import Regions
from whatwhere.model.exemplars import cut_exemplars
from whatwhere.outputs.report.evidence import Explanation
from whatwhere.outputs.report.evidence_figure import draw_explanation
from whatwhere.results import Result

PIXELS = np.zeros((4, 10, 3), np.uint8)


def strips(*rows):
    """Each row: first column, end column, score, signature."""
    regions = np.zeros((len(rows), 4, 10), bool)
    for region, (start, end, *_) in zip(regions, rows, strict=True):
        region[:, start:end] = True
    scores = np.array([row[2] for row in rows]).reshape(-1, 1)
    return Regions(regions, scores, np.array([row[3] for row in rows], float))


def exemplars(picture, label, *signatures):
    found = strips(*((0, 5, 0.9, signature) for signature in signatures))
    return cut_exemplars(picture, PIXELS, found, [label], label)


def test_regions_speak_for_and_against_without_repeats_and_find_their_like():
    found = strips((0, 3, 0.7, (1, 1)), (0, 4, 0.9, (3, 0)), (6, 9, 0.1, (0, 2)), (9, 9, 1, (0, 0)))
    known = exemplars(0, "cat", (1, 0), (9, 1)) + exemplars(1, "dog", (0, 1))
    explanation = Explanation.of("cat", found, known)
    [supporting], [opposing] = explanation.supporting, explanation.opposing
    assert (supporting.score, supporting.mask.box.x1, opposing.score) == (0.9, 4, 0.1)
    assert [(e.picture, cosine) for e, cosine in supporting.lookalikes] == [(0, 1), (1, 0)]
    assert opposing.lookalikes[0][0].label == "dog"
    both = np.average([0.2, 0.4], weights=[1 / 3**2, 1 / 4**2])
    assert explanation.relevance[0] == pytest.approx([both] * 3 + [0.4, 0, 0] + [-0.4] * 3 + [0])


def test_a_picture_without_regions_and_a_name_like_a_formula_are_drawn():
    name = "$\\frac{$ 猫"
    explanation = Explanation.of(name, strips(), [])
    png = draw_explanation(PIXELS, Result("p", 10, 4, (name,), {name: 0.9}), explanation)
    assert Image.open(io.BytesIO(png)).size == (1280, 900)
