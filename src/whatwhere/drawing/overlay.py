"""Masks drawn over pictures: into pixels, or as SVG paths that a page lays on top."""

from collections.abc import Iterable

import cv2
import numpy as np
from PIL import ImageColor

from whatwhere.arrays import Pixels
from whatwhere.geometry import Mask

# Bright, so that they show on photographs and on grey. The first ten are farthest apart in hue.
PALETTE = (
    "#ffd21f",
    "#22d3ee",
    "#ff5fa8",
    "#7ee04a",
    "#ff8a2b",
    "#a98bff",
    "#4f9dff",
    "#ff5449",
    "#2fe0b0",
    "#f3b8ff",
    "#c8ff00",
    "#e040fb",
    "#ffc9a3",
    "#00b341",
    "#b3e5ff",
    "#c98a00",
    "#6b6bff",
    "#fff7b0",
    "#e6194b",
    "#009e9e",
)
FILL_OPACITY = 0.22
# A path may stray this many pixels from the mask's edge, which drops its stair steps.
PATH_TOLERANCE = 0.6


def colour(index: int) -> str:
    """The colour of a class or segment, as ``#rrggbb``."""
    return PALETTE[index % len(PALETTE)]


def draw_outlines(pixels: Pixels, outlines: Iterable[tuple[Mask, str]]) -> Pixels:
    """A copy of (height, width, 3) ``pixels`` with each mask tinted and edged in its colour.

    A mask spans the whole picture, at any resolution.
    """
    height, width = pixels.shape[:2]
    drawn = np.array(pixels, order="C")
    thickness = max(1, round(max(height, width) / 250))
    for mask, name in outlines:
        inside = mask.scaled(width, height).to_array()
        rgb = ImageColor.getrgb(name)
        drawn[inside] = (1 - FILL_OPACITY) * drawn[inside] + FILL_OPACITY * np.array(rgb)
        edges, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(drawn, edges, -1, (0, 0, 0), thickness + 1, cv2.LINE_AA)
        cv2.drawContours(drawn, edges, -1, rgb, thickness, cv2.LINE_AA)
    return drawn


def outline_path(mask: Mask, width: int, height: int) -> str:
    """SVG path data for a mask on a ``width`` × ``height`` canvas, to be filled even-odd.

    A mask too small or thin to survive the shrinking is drawn as its box.
    """
    inside = mask.scaled(width, height).to_array()
    if mask.area and not inside.any():
        x0, y0, x1, y1 = np.multiply(mask.box, [width / mask.width, height / mask.height] * 2)
        return f"M{x0:.1f} {y0:.1f}H{x1:.1f}V{y1:.1f}H{x0:.1f}Z"
    edges, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = (cv2.approxPolyDP(edge, PATH_TOLERANCE, closed=True)[:, 0] for edge in edges)
    # Contours run through pixel centres; relative steps keep the numbers short.
    return "".join(
        f"M{ring[0, 0]}.5 {ring[0, 1]}.5l"
        + " ".join(map(str, np.diff(ring, axis=0, append=ring[:1]).ravel().tolist()))
        + "Z"
        for ring in rings
    )
