"""An explanation as one picture."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from whatwhere.arrays import Pixels
from whatwhere.drawing.overlay import colour, draw_outlines
from whatwhere.outputs.report.evidence import (
    MOST_LOOKALIKES,
    MOST_REGIONS,
    Explanation,
    RegionEvidence,
)
from whatwhere.outputs.report.mistakes import NONE
from whatwhere.outputs.report.thumbnails import close_up
from whatwhere.results import Result

MOST_BARS = 5
LONGEST_NAME = 22
FOR, AGAINST = "#b2182b", "#2166ac"
# A dollar sign in a name is no formula, whatever the user's own matplotlibrc says.
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "axes.titlesize": 10}


def draw_explanation(pixels: Pixels, result: Result, explanation: Explanation) -> bytes:
    """A PNG of the answer, the relevance map, and the regions for and against."""
    png, label = io.BytesIO(), _short(explanation.label)
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(12.8, 9), dpi=100)
        grid = figure.add_gridspec(2, 2, height_ratios=(4, 5))
        above, left, right = map(figure.add_subfigure, (grid[0, :], grid[1, 0], grid[1, 1]))
        _draw_answer(above.add_axes((0.02, 0.05, 0.33, 0.82)), pixels, result)
        _draw_relevance(above.add_axes((0.37, 0.05, 0.37, 0.82)), pixels, explanation)
        _draw_scores(above.add_axes((0.79, 0.15, 0.19, 0.72)), result, explanation.label)
        _draw_regions(left, f"For {label}", FOR, pixels, explanation.supporting)
        _draw_regions(right, f"Against {label}", AGAINST, pixels, explanation.opposing)
        figure.savefig(png, format="png")
    return png.getvalue()


def _draw_answer(axes: Axes, pixels: Pixels, result: Result) -> None:
    classes = list(result.scores)
    outlines = [(found.mask, colour(classes.index(found.label))) for found in result.objects]
    axes.imshow(draw_outlines(pixels, outlines))
    answer = _short(", ".join(result.labels), 2 * LONGEST_NAME) or NONE
    axes.set_title(f"Answer: {answer}", fontsize=13, fontweight="bold")
    axes.set_axis_off()


def _draw_relevance(axes: Axes, pixels: Pixels, explanation: Explanation) -> None:
    extent = (0, pixels.shape[1], pixels.shape[0], 0)
    reach = float(np.abs(explanation.relevance).max(initial=1e-9))
    axes.imshow(pixels.mean(axis=2), cmap="gray", vmin=0, vmax=255, extent=extent)
    tint = axes.imshow(
        explanation.relevance, cmap="RdBu_r", vmin=-reach, vmax=reach, alpha=0.65, extent=extent
    )
    bar = axes.figure.colorbar(tint, ax=axes, fraction=0.08, pad=0.03, shrink=0.7)
    bar.set_ticks([-reach, reach], labels=["against", "for"])
    axes.set_title(f"Evidence on {_short(explanation.label)}", fontsize=13)
    axes.set_axis_off()


def _draw_scores(axes: Axes, result: Result, explained: str) -> None:
    ranked = sorted(result.scores, key=lambda name: (name != explained, -result.scores[name]))
    for row, name in enumerate(ranked[:MOST_BARS]):
        axes.barh(row, 1, 0.25, color="0.92")
        axes.barh(row, result.scores[name], 0.25, color=FOR if name == explained else "0.5")
        axes.text(0, row - 0.22, _short(name))
        axes.text(1, row - 0.22, f"{result.scores[name]:.2f}", ha="right")
    axes.set(xlim=(0, 1), ylim=(MOST_BARS - 0.5, -0.7))
    axes.set_title("Probabilities", fontsize=13)
    axes.set_axis_off()


def _draw_regions(
    panel: SubFigure, heading: str, ink: str, pixels: Pixels, evidence: Sequence[RegionEvidence]
) -> None:
    panel.text(0.04, 0.96, heading, color=ink, fontsize=13, fontweight="bold")
    note = "The regions that weigh most" if evidence else "No region"
    if any(region.lookalikes for region in evidence):
        note = "A region, then the training regions most like it"
    panel.text(0.04, 0.92, note, color="0.35")
    margins = {"left": 0.04, "right": 0.96, "top": 0.84, "bottom": 0.03, "hspace": 0.3}
    cells = panel.subplots(MOST_REGIONS, 1 + MOST_LOOKALIKES, gridspec_kw=margins)
    for cell in cells.flat:
        cell.set_axis_off()
    for row, region in zip(cells, evidence, strict=False):
        row[0].imshow(close_up(pixels, region.mask))
        row[0].set_title(f"score {region.score:.3f}", color=ink, fontweight="bold")
        for cell, (exemplar, cosine) in zip(row[1:], region.lookalikes, strict=False):
            cell.imshow(exemplar.thumbnail())
            cell.set_title(f"{_short(exemplar.label, 14)} {cosine:.2f}")


def _short(name: str, longest: int = LONGEST_NAME) -> str:
    """On one line, in characters that a font can be asked for."""
    name = " ".join(name.encode(errors="replace").decode().split())
    return name if len(name) <= longest else name[: longest - 1] + "…"
