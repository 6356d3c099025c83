"""Other views of a picture through the backbone: turned and rescaled ones, and objects' crops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from whatwhere.arrays import Arrays, Floats, Pixels, unit
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.features.description import pack
from whatwhere.methods.extractor import DESCRIBE, identify
from whatwhere.methods.method import WorkingPicture
from whatwhere.networks.backbone import Features
from whatwhere.networks.loading import load_backbone
from whatwhere.networks.precision import Precision
from whatwhere.networks.weights import find_weights
from whatwhere.networks.windows import grid_features
from whatwhere.runtime.tensors import digest

CROP_TOKENS = 12
"""Along a side of an object's box in its crop, which has one more token all round."""

CROP_SOURCE = 3
"""Crops are cut from the picture at so many times the pixels that it is seen in."""

SCALES = (1.0, 0.84, 1.12, 0.92, 1.2)
"""Of a view's sides, in turn."""


@dataclass(frozen=True)
class Backbone:
    """Names a network, which is loaded where it is first called."""

    name: str
    device: str
    precision: Precision

    @property
    def key(self) -> dict[str, str]:
        """What its tokens depend on."""
        precision = str(self.precision) if self.device == "cpu" else "float16"
        return {"weights": find_weights(self.name).digest, "precision": precision}

    def __call__(
        self, pictures: Sequence[Pixels], grids: Sequence[tuple[int, int]]
    ) -> list[Features]:
        """Each picture is scaled to its grid of (rows, columns)."""
        return grid_features(load_backbone(self.name, self.device, self.precision), pictures, grids)


def describe_view(
    backbone: Backbone, picture: WorkingPicture, pixels: Pixels, grid: tuple[int, int], view: int
) -> Arrays:
    """A ``Description``'s arrays, with no cuts, for the ``pixels`` of one of a picture's views."""

    def describe() -> Arrays:
        arrays = pack(*backbone([pixels], [grid]))
        return {name: arrays[name] for name in ("tokens", "gist", "attention")}

    key = digest("turned", identify(picture), view, grid, backbone.key)
    return picture.cache.fetch(DESCRIBE, key, describe) if picture.cache else describe()


def turned(pixels: Pixels, grid: tuple[int, int], view: int) -> tuple[Pixels, tuple[int, int]]:
    """View 0 is the picture. The next seven are its mirrors and turns, and then they repeat."""
    scaled = [max(round(side * SCALES[view % len(SCALES)]), 1) for side in grid]
    rows, columns = scaled[::-1] if view & 4 else scaled
    return _turned(pixels, view, 0), (rows, columns)


def turned_objects(objects: Candidates, view: int) -> Candidates:
    """A picture's objects in that view."""
    boxes = objects.boxes.copy()
    for axis in (axis for axis in (0, 1) if view >> axis & 1):
        boxes[:, axis::2] = 1 - boxes[:, axis::2][:, ::-1]
    boxes = boxes[:, [1, 0, 3, 2]] if view & 4 else boxes
    return replace(objects, boxes=boxes, masks=_turned(objects.masks, view, 1))


def _turned(array: Pixels, view: int, rows: int) -> Pixels:
    """``rows`` is the axis of its rows, which that of its columns follows."""
    flipped = np.flip(array, tuple(rows + 1 - axis for axis in (0, 1) if view >> axis & 1))
    return np.ascontiguousarray(flipped.swapaxes(rows, rows + 1) if view & 4 else flipped)


def crop_features(backbone: Backbone, pixels: Pixels, objects: Candidates) -> Floats:
    """(objects, 2 · width): each feature's maximum and minimum over the tokens in the mask.

    Close classes differ in a small part, which a mean over the tokens would drown.
    """
    side = 14 * (CROP_TOKENS + 2)
    crops, features = [], []
    for x0, y0, x1, y1 in objects.boxes * (pixels.shape[1::-1] * 2):
        across, down = np.array([x1 - x0, y1 - y0]) / (14 * CROP_TOKENS)
        back = np.array([[across, 0, x0 - 13.5 * across - 0.5], [0, down, y0 - 13.5 * down - 0.5]])
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        crops.append(cv2.warpAffine(pixels, back, (side, side), flags=flags, borderMode=border))
    seen = backbone(crops, [(CROP_TOKENS + 2,) * 2] * len(crops))
    for one, mask in zip(seen, objects.masks, strict=True):
        cover = cv2.resize(mask, (CROP_TOKENS, CROP_TOKENS))
        tokens = unit(one.tokens[1:-1, 1:-1][cover >= cover.max() / 2])
        features.append(np.r_[tokens.max(axis=0), tokens.min(axis=0)])
    return np.array(features)
