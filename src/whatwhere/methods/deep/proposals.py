"""The masks that might be a class's objects: its colour outlines, and the segmenter's answers.

They are compared at the size at which edges are refined. Only those chosen are drawn in full.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import cv2
import numpy as np

from whatwhere.algorithms.boxes import box_in_shares
from whatwhere.algorithms.masks import without_specks
from whatwhere.arrays import Bools, Floats
from whatwhere.results import Mask
from whatwhere.segmenters.segmenter import Masks, Prompt

LEAST_IOU = 0.15
"""A reading that the segmenter itself expects less of is dropped."""

SPECK = 0.1
"""So is a piece with less than this share of its mask's largest piece."""


class Origin(Enum):
    """What made a proposal: an outline, by itself or as a box prompt; its trimming; or a point.

    A trimming that leaves one stark dot is a speck.
    """

    OUTLINE = auto()
    TRIMMING = auto()
    SPECK = auto()
    POINT = auto()


@dataclass(frozen=True)
class Proposal:
    """One mask.

    Attributes:
        inside: (height, width) at the size at which proposals are compared.
        box: (4,) in shares of the picture.
        detail: A colour outline itself, or the segmenter's logits.
        quality: The IoU that the segmenter expects, times the mask's stability.
        prompt: The number of the prompt that it answers, or -1.
    """

    origin: Origin
    inside: Bools
    box: Floats
    detail: Mask | Floats
    quality: float = 0.0
    prompt: int = -1

    @classmethod
    def of_outline(cls, origin: Origin, outline: Bools, shape: tuple[int, int]) -> Self:
        """An outline that is thinner than a cell still gets the cells that it covers most."""
        cover = cover_of(outline, shape)
        inside = cover >= 0.4 * cover.max()
        return cls(origin, inside, box_in_shares(outline), Mask.from_array(outline))

    def drawn(self, height: int, width: int) -> Bools:
        """The mask at a larger size."""
        if isinstance(self.detail, Mask):
            return np.ascontiguousarray(self.detail.scaled(width, height).to_array())
        kept = cv2.dilate(self.inside.view(np.uint8), np.ones((3, 3), np.uint8))
        near = cv2.resize(kept, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        return np.asarray((cv2.resize(self.detail, (width, height)) > 0) & near.view(bool))


def from_segmenter(
    prompts: Sequence[Prompt], answers: Sequence[Masks], shape: tuple[int, int]
) -> Iterator[Proposal]:
    """Every reading of every prompt."""
    for number, (prompt, masks) in enumerate(zip(prompts, answers, strict=True)):
        origin = Origin.OUTLINE if prompt.box else Origin.POINT
        for logits, iou in zip(masks.logits, masks.ious.tolist(), strict=True):
            if iou >= LEAST_IOU and (inside := cv2.resize(logits, shape[::-1]) > 0).any():
                stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
                inside = without_specks(inside, SPECK)
                box = box_in_shares(inside)
                yield Proposal(origin, inside, box, logits, iou * stability, number)


def cover_of(inside: Bools, shape: tuple[int, int]) -> Floats:
    """The share of each cell of a coarser grid that a mask covers."""
    fine = inside.astype(np.float32)
    return np.asarray(cv2.resize(fine, shape[::-1], interpolation=cv2.INTER_AREA))
