"""``detect`` as ONNX operators, for the ONNX file. Each step names the code that it mirrors."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.logits import logit
from whatwhere.methods.deep.background.anomaly import GAUSSIAN_WEIGHT, TOP_PATCHES
from whatwhere.methods.deep.background.frame_checks import BAD_FRAME
from whatwhere.methods.deep.classify import decision, naming
from whatwhere.methods.deep.classify.pictures import NEAREST_NEIGHBOURS, SCENE_WEIGHT
from whatwhere.methods.deep.detector.graph import Detections, detections, sampled
from whatwhere.methods.deep.detector.network import CELL_PIXELS, CELLS
from whatwhere.methods.deep.detector.samples import RELIEF
from whatwhere.methods.deep.features import description
from whatwhere.methods.deep.features.views import CROP_TOKENS
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.networks import dinov2_portable
from whatwhere.networks.portable import Tensor
from whatwhere.networks.weights import Weights


class Anomalies(NamedTuple):
    """As ``AnomalyMap``."""

    distances: Tensor
    signatures: Tensor
    residuals: Tensor
    gaussian_score: Tensor
    bank_score: Tensor


def grid_of(size: Tensor, settings: DeepSettings) -> Tensor:
    """(2,) rows and columns, from (2,) height and width, as ``description.grid_of``."""
    area = size.reduce("Prod", 0)
    usual = area * (description.OVERSAMPLING / description.PIXELS_PER_TOKEN)
    wanted = (usual.op("Max", description.FEWEST_TOKENS) * settings.zoom).op("Min", settings.tokens)
    sides = (size * (wanted / area).op("Sqrt")).op("Round")
    return sides.op("Max", 1).op("Min", wanted.op("Floor"))


class DeepGraph:
    """One picture under a model.

    Args:
        planes: (3, height, width), scaled to the (2,) ``grid``.
        detail: (3, height, width), from which crops are cut.
    """

    def __init__(
        self, planes: Tensor, detail: Tensor, grid: Tensor, weights: Weights, model: DeepParameters
    ) -> None:
        tokens, summary = dinov2_portable.features(planes, grid, weights)
        size = planes.sizes(3, grid * (CELLS * CELL_PIXELS))
        self._cells = planes.op("Resize", "", "", size, mode="linear")
        self._detail, self._grid = detail, grid
        self._weights, self._model = weights, model
        self._on_grid, self._summary = tokens.unit(), summary.unit()
        self._tokens = self._on_grid.reshape(-1, weights.config["hidden_size"])

    @cached_property
    def detections(self) -> Detections:
        """As ``DeepInference.detections``, but with the names' probabilities for logits."""
        model = self._model
        assert model.detector and model.decision
        tokens = self._on_grid
        if self.anomalies:
            logs = self.anomalies.distances.op("Log")
            relief = (logs - logs.reduce("Mean", 0)) * RELIEF
            tokens = tokens.op("Concat", relief.reshape(self._grid, 1), axis=2)
        found = detections(model.detector.weights, tokens, self._cells)
        names = (self._renamed(found, model.namer) if model.namer else found.logits).op("Softmax")
        above = (found.scores / (names @ model.decision.levels) + 1e-9).op("Log")
        scores = (above * decision.STEEPNESS + logit(decision.FOUND).item()).op("Sigmoid")
        return found._replace(scores=scores.op("Min", decision.SUREST), logits=names)

    def logits(self) -> Tensor:
        """(classes,) as ``BaseClassifiers.score``, stacked."""
        fitted, tokens, found = self._model.classifiers, self._tokens, self.detections
        embedding = self._summary.op("Concat", tokens.reduce("Mean", 0).unit(), axis=0).unit()
        base = [_linear(embedding, fitted.probe), _noisy_or(self._pools, fitted.segment_mil)]
        if anomalies := self.anomalies:
            classes, centred = fitted.probe.shape[1], tokens - tokens.reduce("Mean", 0)
            patches = _noisy_or(anomalies.signatures, fitted.patch_mil)
            residuals = _noisy_or(anomalies.residuals, fitted.residual_mil)
            rest = tokens.reduce("Min", 0), (centred * centred).reduce("Mean", 0).op("Sqrt")
            extremes = tokens.reduce("Max", 0).op("Concat", *rest, axis=0)
            base += [patches.cut(0, classes), anomalies.gaussian_score, patches.take(classes)]
            base += [anomalies.bank_score, residuals.cut(0, classes), residuals.take(classes)]
            base.append(_linear(extremes, fitted.extremes_probe))
        p = found.scores.expand(1) * found.logits
        rates = (0 - (1 - p * p).op("Log")).reduce("Sum", 0)
        rates = rates.op("Clip", np.exp(-decision.STRONGEST).item(), decision.STRONGEST)
        *weights, of_objects = map(float, self._model.stacking)
        terms = (one * weight for one, weight in zip(base, weights, strict=False))
        return ((rates.op("Exp") - 1).op("Log") * of_objects).op("Sum", *terms)

    def ood_scores(self) -> Tensor:
        """(classes,) as in ``BaseClassifiers.score``."""
        fitted = self._model.classifiers
        cosines = self._summary.constant(fitted.neighbours) @ self._summary
        nearest, _ = cosines.best_first(min(NEAREST_NEIGHBOURS, fitted.neighbours.shape[1]))
        counted = fitted.neighbour_counts.clip(1, NEAREST_NEIGHBOURS).astype(np.float32)
        of_scene = 1 - nearest.reduce("Sum", 1) / counted
        if fitted.prototypes is None:
            return of_scene
        return 1 - (self._pools @ fitted.prototypes.T).reduce("Max", 0) + of_scene * SCENE_WEIGHT

    @cached_property
    def anomalies(self) -> Anomalies | None:
        """As ``AnomalyMap.of``."""
        if (normal := self._model.normal) is None or normal.bank is None:
            return None
        tokens, centres = self._tokens, np.vstack([0 * normal.mean, normal.coreset])
        count = self._grid.reduce("Prod", 0, keep=True).op("Min", TOP_PATCHES)
        white = (tokens - normal.mean) @ normal.whitening
        cross = (white @ (-2 * centres.T) + np.square(centres).sum(axis=1)).reduce("Min", 1)
        distances = (cross + (white * white).reduce("Sum", 1)).op("Relu") + 1e-3
        top, patches = distances.best_first(count)
        nearest = (tokens @ normal.bank.T).op("ArgMax", axis=1, keepdims=0)
        residuals = tokens - tokens.constant(normal.bank).take(nearest)
        lengths, farthest = (residuals * residuals).reduce("Sum", 1).best_first(count)
        return Anomalies(
            distances,
            white.take(patches).unit(),
            residuals.take(farthest),
            (top.take(0) * top.reduce("Mean", 0)).op("Log"),
            (lengths.reduce("Mean", 0) / 2 + 1e-4).op("Log") * 4,
        )

    def anomaly_score(self, anomalies: Anomalies) -> Tensor:
        """As in ``DeepInference.scores``, with ``frame_checks``."""
        score, green = (
            anomalies.gaussian_score * GAUSSIAN_WEIGHT + anomalies.bank_score,
            self._cells.take(1),
        )
        if not self._model.normal or (least := self._model.normal.limits) is None:
            return score
        mean = green.reduce("Mean", 0, 1, keep=True)
        contrast = ((green - mean) * (green - mean)).reduce("Mean", 0, 1, keep=True).op("Sqrt") + 1
        down, across = (
            (green.cut(1, 2**31 - 1, axis) - green.cut(0, -1, axis)).op("Abs").reduce("Mean", 0, 1)
            for axis in (0, 1)
        )
        own = (mean + 1).op("Concat", contrast, (down + across + 0.1) / contrast, axis=1).op("Log")
        nearness = 0 - anomalies.distances.op("Log").reduce("Mean", 0)
        own = own.op("Concat", nearness.reshape(1, 1), axis=1)
        return score + own.op("Less", least).as_float().reduce("Max", 0, 1) * BAD_FRAME

    def named(self, given: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each detection's score, class, and whether it is found, as ``decision.named``.

        Args:
            given: (classes,) 1 for the picture's labels, and else 0.
        """
        sure, classes = self.detections.scores, self._model.classifiers.probe.shape[1]
        own = (self.detections.logits + 1e-6) * given
        absent = (1 - sure.expand(1) * own * decision.SUREST).op("Log")
        without = (absent.reduce("Sum", 0) - absent).op("Exp") * (1 - decision.MISSED / classes)
        odds = own / (1 - without)
        others = (1 - own.reduce("Sum", 1)).op("Relu") * decision.OTHER_CLASS
        scores = sure * odds.reduce("Max", 1) / (odds.reduce("Sum", 1) + others)
        labels = odds.op("ArgMax", axis=1, keepdims=0)
        bests = labels.expand(1).op("Equal", np.arange(classes)).as_float() * scores.expand(1)
        least = bests.reduce("Max", 0).op("Clip", decision.FAINTEST, decision.FOUND)
        return scores, labels, scores.op("GreaterOrEqual", least.take(labels))

    @cached_property
    def _pools(self) -> Tensor:
        steps = np.arange(description.POOLS, dtype=np.float32) / description.POOLS
        seeds = self._tokens.take((self._grid.reduce("Prod", 0) * steps).as_int())
        likeness = seeds @ self._tokens.permute(1, 0) / description.POOL_TEMPERATURE
        return (likeness.op("Softmax") @ self._tokens).unit()

    def _renamed(self, found: Detections, namer: naming.Namer) -> Tensor:
        """The logits, as ``Cropping`` and ``Namer`` leave them."""
        likely = (found.scores > naming.CROPPED_FROM).as_float().reduce("Sum", 0, keep=True)
        count = likely.op("Clip", 1, naming.MOST_CROPS)
        first, side = count.counting().as_int(), CROP_TOKENS + 2
        boxes = found.boxes.take(first)
        margins = (boxes - boxes.take([2, 3, 0, 1], 1)) / CROP_TOKENS
        crops = sampled(self._detail.expand(0), boxes + margins, 14 * side, "bilinear")
        tokens = dinov2_portable.crop_tokens(crops, side, self._weights).unit()
        size = found.masks.sizes(count, CROP_TOKENS, CROP_TOKENS)
        covers = found.masks.take(first).op("Resize", "", "", size, mode="linear")
        outside = (covers.reduce("Max", 1, 2, keep=True) / 2 > covers).as_float().expand(3) * 2
        inner = tokens.cut(1, -1, 1).cut(1, -1, 2)
        highest, lowest = (
            (inner - outside).reduce("Max", 1, 2),
            (inner + outside).reduce("Min", 1, 2),
        )
        logits = _linear(highest.op("Concat", lowest, axis=1), namer.model)
        logits += found.logits.take(first) * namer.weight
        return found.logits.op("ScatterND", first.expand(1), logits)


def _linear(features: Tensor, model: Floats | None) -> Tensor:
    assert model is not None
    return (features @ model[:-1]).op("Add", model[-1])


def _noisy_or(bag: Tensor, model: Floats | None) -> Tensor:
    """As ``bag_logits``. Single precision has no log(1 − e⁻ˣ) for a small x, but its series."""
    logits = _linear(bag, model)
    small = (logits.op("Min", 0).op("Exp") * (0 - logits > 10).as_float()).reduce("Sum", 0)
    rates = (logits.op("Softplus") * (logits > -10).as_float()).reduce("Sum", 0) + small + 1e-30
    present = (rates > 0.01).op("Where", 1 - (0 - rates).op("Exp"), rates)
    return rates + present.op("Log")
