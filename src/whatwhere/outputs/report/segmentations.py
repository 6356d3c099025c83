"""A picture's regions as a figure, with one panel for each segmentation."""

import io
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from whatwhere.arrays import Bools, Pixels
from whatwhere.drawing.overlay import colour, draw_outlines
from whatwhere.results import Mask

COLUMNS = 3
PANEL_INCHES = 4.2
TITLE_INCHES = 0.45


def without_overlap(regions: Bools) -> list[list[Mask]]:
    """Put each region in the first group where it overlaps nothing.

    Segmentations that were listed one after another come back as they were.
    """
    groups: list[list[Mask]] = []
    taken = np.zeros_like(regions)
    for region in regions[regions.any(axis=(1, 2))]:
        place = next(place for place, used in enumerate(taken) if not (used & region).any())
        if place == len(groups):
            groups.append([])
        groups[place].append(Mask.from_array(region))
        taken[place] |= region
    return groups


def draw_segmentations(
    pixels: Pixels, groups: Sequence[Sequence[Mask]], titles: Sequence[str]
) -> bytes:
    """A PNG of the plain picture, then of each group over it."""
    panels = [(pixels, "")] + [
        (draw_outlines(pixels, [(mask, colour(i)) for i, mask in enumerate(group)]), title)
        for group, title in zip(groups, titles, strict=True)
    ]
    columns, rows = min(len(panels), COLUMNS), math.ceil(len(panels) / COLUMNS)
    tallness = min(max(pixels.shape[0] / pixels.shape[1], 0.2), 1.5)
    size = columns * PANEL_INCHES, rows * (PANEL_INCHES * tallness + TITLE_INCHES)
    figure = Figure(size, layout="constrained")
    for place, (drawn, title) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(drawn)
        axes.set_title(title, fontsize=11)
        axes.set_axis_off()
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    return png.getvalue()
