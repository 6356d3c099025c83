"""What a click means for an outline.

A click is ambiguous, so it is read in many ways: the segmenter is given the point alone, the point
with the outline, and the point with the outline's box, and patches of like colour stand in for
what it does not see. A reading either changes only the piece under the pointer, as in FocalClick
(Chen et al., 2022), or redraws the outline. A linear model says how likely each is to be meant,
and the choice is the one that overlaps most with the likely ones.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import softmax

from whatwhere.algorithms.masks import depth_of, shared_pixels, without_specks
from whatwhere.arrays import Bools, Floats
from whatwhere.results import Mask
from whatwhere.review import masks
from whatwhere.review.canvas import Look
from whatwhere.review.click_weights import COLOUR_WEIGHTS, FEATURES, SAM_WEIGHTS
from whatwhere.segmenters.colour_crf import ColourCrf
from whatwhere.segmenters.segmenter import Masks, Point, Prompt

ALIKE = 0.85
"""Changes that overlap by more than this look alike, and only one of them is offered."""

TOLERANCES = (5, 9, 15, 24, 38, 60)
"""How far a patch's colours may stray from the clicked one, in OpenCV's 8-bit CIELAB."""

STABLE = 0.8
"""A patch that has this share of the next tolerance's patch has a clear edge, as in MSER."""

CENTRAL = 0.6
"""A click is near the middle of a change if it lies at this share of its greatest depth."""

PRIOR_LOGIT = 4

SPECK_PIXELS = 100
"""Of ``Look.colours``. A smaller change lies round the click by chance, more often than not."""


class Click(NamedTuple):
    """A point in the picture's pixels, which is on the object or off it."""

    point: Point
    include: bool


class Reading(NamedTuple):
    """One thing that a click may mean.

    Attributes:
        field: Over the window, positive in the new outline, or else in the piece to add or cut.
        redraws: The field is the new outline.
        change: The pixels that would change, at the size of ``Look.colours``.
        features: Those that say where it comes from.
    """

    field: Floats
    redraws: bool
    change: Bools
    features: dict[str, float]


@dataclass(frozen=True)
class Readings:
    """The readings of the last of an object's ``clicks``.

    Attributes:
        mask: The object before the click.
        others: The picture's objects of other classes.
        may_redraw: Whether anything but the piece under the pointer may change.
        regions: The method's candidates for the class, likeliest first, at any size.
    """

    look: Look
    mask: Mask
    clicks: Sequence[Click]
    others: Mask
    may_redraw: bool
    regions: Sequence[Mask] = ()

    @cached_property
    def all(self) -> list[Reading]:
        """Never empty, since the clicked pixel is like itself in colour."""
        # The segmenter frees the interpreter, so its prompts and the colours run side by side.
        with ThreadPoolExecutor() as threads:
            asked = {
                source: threads.submit(self.look.segment, [prompt], prior)
                for source, prompt, prior in self._prompts()
            }
            plain = [*self._connected(), *self._coloured(), *self._region()]
            read = (self._read(found.result()[0], source) for source, found in asked.items())
            return [*chain(*read), *plain]

    @cached_property
    def overlaps(self) -> Floats:
        """(readings, readings): the IoU of their changes."""
        shared = shared_pixels([reading.change for reading in self.all])
        areas = shared.diagonal()
        return np.asarray(shared / (areas[:, None] + areas - shared))

    @cached_property
    def features(self) -> Floats:
        """(readings, features), in the order of ``FEATURES``."""
        others = self.look.window.take(self.others, self._inside.shape)
        rows = (
            reading.features | self._shape_features(reading.change, others) | {"agreement": agreed}
            for reading, agreed in zip(self.all, self.overlaps.mean(axis=1), strict=True)
        )
        return np.array([[row.get(name, 0) for name in FEATURES] for row in rows], float)

    @cached_property
    def by_size(self) -> tuple[list[Reading], int]:
        """The distinct readings from the least change to the most, and the place of the best."""
        expected = self.overlaps @ self._beliefs()
        kept: list[int] = []
        for at in np.argsort(-expected, kind="stable").tolist():
            if (self.overlaps[at, kept] < ALIKE).all():
                kept.append(at)
        ordered = sorted(kept, key=lambda at: masks.area(self.all[at].change))
        return [self.all[at] for at in ordered], ordered.index(kept[0])

    def outline(self, reading: Reading) -> Mask:
        """The object after the click, with edges as fine as the segmenter's."""
        window, (point, include) = self.look.window, self.clicks[-1]
        inside = masks.above_zero(reading.field, shape := window.shape(masks.OUTLINE_PIXELS))
        cell = window.cell(point, shape)
        if reading.redraws:
            clicked = masks.connected(inside, cell) if include else False
            return window.put(without_specks(inside, masks.SPECK) | clicked)
        near = cv2.resize(cv2.dilate(reading.change.view(np.uint8), None), shape[::-1]) > 0
        within = window.take(self.mask, shape) != include
        scale = shape[0] / len(reading.change) if "colour" in reading.features else 1
        piece = masks.seamless(inside & near & within, within, scale)
        piece[cell] = True
        change = window.put(piece)
        return Mask.union([self.mask, change]) if include else masks.without(self.mask, change)

    def _beliefs(self) -> Floats:
        """(readings,) how likely each is to be meant.

        The colour CRF only knows a fixed reach round a point. So the method's region goes before
        its readings, and so does the widest patch of one colour that has a clear edge.
        """
        table, column = SAM_WEIGHTS, not self.clicks[-1].include
        if self._by_colour:
            table, named = COLOUR_WEIGHTS, dict(zip(FEATURES, self.features.T, strict=True))
            regions = ["region" in reading.features for reading in self.all]
            plain = (named["colour_stability"] >= STABLE) | regions
            plain &= named["centrality"] >= CENTRAL
            if plain.any():
                return np.asarray(np.eye(len(plain))[np.flatnonzero(plain)[-1]])
        weights = [table.get(name, (0, 0))[column] for name in FEATURES]
        return np.asarray(softmax(self.features @ weights))

    @property
    def _by_colour(self) -> bool:
        return isinstance(self.look.segmenter, ColourCrf)

    @cached_property
    def _cell(self) -> tuple[int, int]:
        return self.look.window.cell(self.clicks[-1].point, self.look.edges.shape)

    @cached_property
    def _inside(self) -> Bools:
        """The object in the window. A click is taken to be where the outline is wrong."""
        inside = self.look.window.take(self.mask, self.look.edges.shape)
        inside[self._cell] = not self.clicks[-1].include
        return inside

    def _prompts(self) -> Iterator[tuple[str, Prompt, Floats | None]]:
        """Each with its name among the features, and the outline that it is to mend, if any."""
        inside, share = self._inside, self.look.window.share
        yield "alone", Prompt((share(self.clicks[-1].point),)), None
        if not inside.any():
            return
        on = tuple(share(point) for point, is_on in self.clicks if is_on)
        off = tuple(share(point) for point, is_on in self.clicks if not is_on)
        marked = inside.astype(np.uint8)
        marked[self._cell] = 1
        x, y, width, height = cv2.boundingRect(marked)
        rows, columns = inside.shape
        box = x / columns, y / rows, (x + width) / columns, (y + height) / rows
        yield "with_box", Prompt(on, off, box), None
        prior = np.where(inside, np.float32(PRIOR_LOGIT), np.float32(-PRIOR_LOGIT))
        yield "with_outline", Prompt((*on, self._anchor()), off), prior

    def _connected(self) -> Iterator[Reading]:
        inside, include = self._inside, self.clicks[-1].include
        piece = masks.connected(inside != include, self._cell)
        if not include or masks.area(piece) < masks.area(inside):
            yield Reading(np.ones((1, 1), np.float32), False, piece, {"all_connected": 1})

    def _anchor(self) -> Point:
        """A point that stands for the outline so far: deep in it, and far from what is excluded."""
        depth = depth_of(self._inside)
        rows, columns = np.ogrid[: depth.shape[0], : depth.shape[1]]
        for point, include in self.clicks:
            if not include:
                row, column = self.look.window.cell(point, depth.shape)
                depth = np.minimum(depth, np.hypot(rows - row, columns - column) / 3)
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        return (float(x) + 0.5) / depth.shape[1], (float(y) + 0.5) / depth.shape[0]

    def _read(self, found: Masks, source: str) -> Iterator[Reading]:
        """The point alone asks for the piece under it, and the others for the new outline."""
        include, is_piece = self.clicks[-1].include, source == "alone"
        kinds = "first", "part", "object", "surroundings"
        for kind, logits, iou in zip(kinds, *found, strict=True):
            stability = masks.area(logits > 1) / max(masks.area(logits > -1), 1)
            features = {source: 1, kind: 1, "predicted_iou": iou, "stability": stability}
            field = logits if include or is_piece else -logits
            wanted = masks.above_zero(field, self._inside.shape)
            if wanted[self._cell]:
                yield self._piece(field, wanted, features)
                if self.may_redraw and not is_piece:
                    change = (wanted == include) != self._inside
                    yield Reading(logits, True, change, features | {"redraws": 1})

    def _coloured(self) -> Iterator[Reading]:
        offsets = self.look.colours - self.look.colours[self._cell].astype(np.float32)
        distances = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
        patches = [self._piece(most - distances, distances < most, {}) for most in TOLERANCES]
        areas = [masks.area(patch.change) for patch in patches]
        for patch, area, wider in zip(patches, areas, [*areas[1:], np.inf], strict=True):
            yield patch._replace(features={"colour": 1, "colour_stability": area / wider})

    def _region(self) -> Iterator[Reading]:
        window = self.look.window
        for region in self.regions if self._by_colour and self.clicks[-1].include else ():
            mask = region.scaled(window.width, window.height)
            if (wanted := window.take(mask, self._inside.shape))[self._cell]:
                yield self._piece(wanted - np.float32(0.5), wanted, {"region": 1})
                return

    def _piece(self, field: Floats, wanted: Bools, features: dict[str, float]) -> Reading:
        change = masks.connected(wanted & (self._inside != self.clicks[-1].include), self._cell)
        return Reading(field, False, change, features)

    def _shape_features(self, change: Bools, others: Bools) -> dict[str, float]:
        """People click near the middle of what is wrong, and true outlines run along edges."""
        inside, count = self._inside, masks.area
        x, y, width, height = cv2.boundingRect(change.view(np.uint8))
        depth = depth_of(change[y : y + height, x : x + width])
        centrality = depth[self._cell[0] - y, self._cell[1] - x] / depth.max()
        after, area = inside ^ change, count(change)
        border = cv2.morphologyEx(after.view(np.uint8), cv2.MORPH_GRADIENT, None).view(np.bool_)
        near = cv2.dilate(change.view(np.uint8), None).view(np.bool_)
        cells = ((self.look.window.cell(point, after.shape), on) for point, on in self.clicks)
        return {
            "centrality": centrality,
            "shallowness": max(CENTRAL - centrality, 0),
            "log_area": np.log(area / change.size),
            "log_contrast": np.log1p(masks.mean(self.look.edges, border)),
            "log_new_contrast": np.log1p(masks.mean(self.look.edges, border & near)),
            "speck": max(np.log(SPECK_PIXELS / area), 0),
            "on_others": count(change & others) / area,
            "against_clicks": sum(after[cell] != on for cell, on in cells),
            "share_lost": count(change & inside) / max(count(inside), 1),
            "touches": bool((near & inside).any()),
        }
