"""Boxes as arrays of ``x0, y0, x1, y1``."""

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats


def box_ious(first: Floats, second: Floats) -> Floats:
    """(n, m) intersection over union of (n, 4) and (m, 4) boxes."""
    x0, y0, x1, y1 = first.T[..., None]
    u0, v0, u1, v1 = second.T
    width, height = np.minimum(x1, u1) - np.maximum(x0, u0), np.minimum(y1, v1) - np.maximum(y0, v0)
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    united = (x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - shared
    return np.asarray(shared / np.maximum(united, 1e-12))


def are_doubles(boxes: Floats, iou: float) -> Bools:
    """(n,) whether each of (n, 4) boxes has more than that IoU with an earlier one."""
    return np.asarray(np.triu(box_ious(boxes, boxes) > iou, 1).any(axis=0))


def box_in_shares(inside: Bools) -> Floats:
    """(4,) the box round a (height, width) mask, as shares of its width and height."""
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    return np.asarray(np.divide([x, y, x + width, y + height], inside.shape[::-1] * 2))
