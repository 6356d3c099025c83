"""From class maps to objects: propose masks, and choose among them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from whatwhere.algorithms.masks import without_holes
from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.box_style import BoxStyle
from whatwhere.methods.deep.class_maps import FAINTEST, ClassMaps
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.outlines import PIXELS_A_TOKEN, ColourOutlines
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.prompts import AS_IN_FORMAT_2, ON_THE_MAP, POINTS, STEADY
from whatwhere.methods.deep.proposals import Origin, Proposal, from_segmenter
from whatwhere.methods.deep.selection import FIRST_ROUND, Contest, Evidence, Selector
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.shape_model import voted_boxes
from whatwhere.methods.deep.specks import without_halos
from whatwhere.methods.extractor import identify
from whatwhere.methods.method import Outline, WorkingPicture
from whatwhere.segmenters.cached import CachedSegmenter
from whatwhere.segmenters.loading import NONE, load_segmenter

SEGMENTER_PIXELS = 350_000
"""A picture is decoded again for the segmenter, at a little more than the size that it sees."""

MAY_BE_A_DEFECT = 0.3
"""From this share, a class's trimmed outlines are among its proposals."""

POINTS_AN_OBJECT, MOST_POINTS = 2.0, 60
"""Where examples tell a class's size, a map that would hold many objects gets more points."""


def segmenter_for(picture: WorkingPicture, settings: DeepSettings) -> CachedSegmenter:
    """The segmenter that the settings name, at work on a picture."""

    def pixels() -> Pixels:
        seen = picture.pixels.shape[0] * picture.pixels.shape[1]
        enough = seen >= min(SEGMENTER_PIXELS, picture.width * picture.height)
        return (picture if enough else picture.reread(SEGMENTER_PIXELS)).pixels

    segmenter = load_segmenter(settings.segmenter, settings.device)
    return CachedSegmenter(segmenter, pixels, identify(picture), picture.cache)


@dataclass(frozen=True)
class Found:
    """The proposal of a contest that was chosen as an object, and how the user draws its box."""

    label: int
    score: float
    contest: Contest
    number: int
    style: BoxStyle

    @property
    def tight_box(self) -> Floats:
        """(4,) that of its mask, in shares of the picture."""
        return self.contest.proposals[self.number].box

    @property
    def box(self) -> Floats:
        """(4,) as the user would draw it."""
        return self.style.drawn(self.tight_box, self.contest.voted_box(self.number))


@dataclass(frozen=True)
class ObjectFinder:
    """One picture's objects, of the classes of some maps."""

    picture: WorkingPicture
    description: Description
    anomalies: AnomalyMap | None
    maps: ClassMaps
    parameters: DeepParameters
    settings: DeepSettings

    def outlines(self) -> list[Outline]:
        """The objects, drawn in full."""
        if self.parameters.selectors is None and self.settings.segmenter == NONE:
            return list(self._colour.as_in_format_1(self.parameters.treatments.defect))
        outlines = []
        for one in self.found():
            box = None if one.style == BoxStyle() else one.box
            outlines.append(Outline(one.label, one.score, self._drawn(one), box))
        return outlines

    def found(self) -> Iterator[Found]:
        """The objects, as proposals."""
        selector, stored = FIRST_ROUND, self.parameters.selectors
        if stored is not None:
            selector = Selector(*stored[int(self.settings.segmenter == NONE)])
        for label, contest in self.contests():
            halo = 0.0 if self.parameters.halos is None else float(self.parameters.halos[label])
            chosen = contest.choose(selector)
            for choice in without_halos(contest, chosen, halo):
                # A style was learned on the masks that are chosen, halos and all.
                style = contest.evidence.style if choice in chosen else BoxStyle()
                yield Found(label, choice.score, contest, choice.number, style)

    def contests(self) -> Iterator[tuple[int, Contest]]:
        """Each class that shows at all, with its proposals."""
        for row, label in enumerate(self.maps.labels):
            if self.maps.peaks[row] >= FAINTEST:
                evidence = self._evidence(row, label)
                if proposals := self._proposals(row, evidence):
                    yield label, Contest(proposals, evidence)

    @cached_property
    def _colour(self) -> ColourOutlines:
        return ColourOutlines(self.picture.pixels, self.description, self.maps, self.settings)

    @cached_property
    def _segmenter(self) -> CachedSegmenter:
        return segmenter_for(self.picture, self.settings)

    def _evidence(self, row: int, label: int) -> Evidence:
        parameters, votes, size, style = self.parameters, None, None, BoxStyle()
        if parameters.shape_model is not None:
            votes = voted_boxes(self.description, parameters.shape_model[label])
        if parameters.usual_sizes is not None and np.isfinite(parameters.usual_sizes[label, 0]):
            size = tuple(parameters.usual_sizes[label].tolist())
        if parameters.box_styles is not None:
            style = BoxStyle(*parameters.box_styles[label].tolist())
        defect, texture = (float(shares[label]) for shares in parameters.treatments)
        probability, peak = self.maps.raised[row], float(self.maps.peaks[row])
        return Evidence(
            self.description,
            probability,
            peak,
            defect,
            texture,
            votes,
            size,
            style,
            segment_model=parameters.segment_model(label),
            anomalies=self.anomalies.excess if self.anomalies else None,
        )

    def _proposals(self, row: int, evidence: Evidence) -> list[Proposal]:
        rows, columns = self.description.grid
        shape = rows * PIXELS_A_TOKEN, columns * PIXELS_A_TOKEN
        things = sorted(self._colour.things(row), key=lambda scored: -scored[0])
        proposals = [Proposal.of_outline(Origin.OUTLINE, inside, shape) for _, inside in things]
        if evidence.defect > MAY_BE_A_DEFECT:
            proposals += [
                Proposal.of_outline(origin, inside, shape)
                for _, inside, origin in self._colour.defects(row)
                if inside.any()
            ]
        if self.settings.segmenter != NONE:
            prompting = STEADY if self.parameters.steady_prompts else AS_IN_FORMAT_2
            prompts = prompting.prompts(proposals, evidence.probability, _points(evidence))
            proposals += from_segmenter(prompts, self._segmenter.segment(prompts), shape)
        return proposals

    def _drawn(self, found: Found) -> Bools:
        """The segmenter's mask has its holes filled where the map says that they are the class."""
        proposal, picture = found.contest.proposals[found.number], self.picture
        if proposal.prompt < 0:
            return proposal.drawn(*picture.pixels.shape[:2])
        pixels = max(SEGMENTER_PIXELS, picture.pixels.size // 3)
        scale = min(math.sqrt(pixels / (picture.width * picture.height)), 1)
        size = math.ceil(picture.width * scale), math.ceil(picture.height * scale)
        likely = cv2.resize(found.contest.evidence.probability, size) > 0.5
        return without_holes(proposal.drawn(*size[::-1]), likely, largest=1)


def _points(evidence: Evidence) -> int:
    if not evidence.usual_size:
        return POINTS
    objects = np.mean(evidence.probability > ON_THE_MAP) / np.exp(2 * evidence.usual_size[0])
    return int(np.clip(POINTS_AN_OBJECT * objects, POINTS, MOST_POINTS))
