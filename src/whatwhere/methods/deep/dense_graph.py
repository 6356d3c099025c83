"""``dense_head`` as ONNX operators."""

import numpy as np

from whatwhere.methods.deep import dense_head as head
from whatwhere.methods.deep.class_maps import FAINT_PEAK, FAINTEST
from whatwhere.methods.deep.description import FEWEST_TOKENS, OVERSAMPLING, PIXELS_PER_TOKEN
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.shape_model import NEAREST_SIDE
from whatwhere.networks.portable import Tensor


def grid_of(size: Tensor, most_tokens: int) -> Tensor:
    """(2,) rows and columns, from (2,) height and width, as in ``description.grid_of``."""
    area = size.reduce("Prod", 0)
    wanted = (
        (area * (OVERSAMPLING / PIXELS_PER_TOKEN)).op("Max", FEWEST_TOKENS).op("Min", most_tokens)
    )
    return (
        (size * (wanted / area).op("Sqrt")).op("Round").op("Max", 1).op("Min", wanted.op("Floor"))
    )


class DenseGraph:
    """One picture's (rows, columns, width) tokens and (width,) summary, under a model.

    Args:
        grid: (2,) rows and columns.
        allowed: (rows, columns), 0 where nothing may be found and else 1.
    """

    def __init__(
        self,
        tokens: Tensor,
        summary: Tensor,
        grid: Tensor,
        allowed: Tensor,
        parameters: DeepParameters,
    ) -> None:
        classifier, shape_model = parameters.token_classifier, parameters.shape_model
        assert classifier is not None and shape_model is not None
        self._tokens = tokens.reshape(-1, len(classifier) - 1).unit()
        self._summary, self._allowed = summary, allowed.reshape(-1, 1)
        self._sides, self._parameters = grid.take([1, 0]), parameters
        self._shape_model, self._classes = shape_model, len(shape_model)
        self._logits = self._tokens @ classifier[:-1] + classifier[-1]

    def logits(self) -> Tensor:
        """(classes,) on the scale of the full model's."""
        distilled, probe = self._parameters.dense_head, self._parameters.classifiers.probe
        assert distilled is not None
        embedding = self._summary.unit().op("Concat", self._tokens.reduce("Mean", 0).unit(), axis=0)
        by_probe = embedding.unit() @ probe[:-1] + probe[-1]
        peaks = self._logits.op("Softmax").cut(0, self._classes, 1).reduce("Max", 0)
        peaks = peaks.op("Clip", head.SUREST, 1 - head.SUREST)
        by_peaks = (peaks / (1 - peaks)).op("Log")
        of_probe, of_peaks = distilled.weights.tolist()
        logits: Tensor = by_probe * float(of_probe) + by_peaks * float(of_peaks)
        return logits.op("Add", distilled.biases)

    def boxes(self, given: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As ``dense_boxes``, in no order, for the classes that are 1 in (classes,) ``given``."""
        p, labels, voters = self._voters(given)
        same = labels.expand(1).op("Equal", labels).as_float()
        places, votes = self._votes(voters, labels)

        weights = (_ious(votes, votes) > head.SAME_VOTE).as_float() * same * p
        mean = weights @ votes / weights.reduce("Sum", 1, keep=True).op("Max", 1e-12)
        members = (_ious(mean, votes) > head.SAME_OBJECT).as_float() * same
        itself = voters.expand(1).op("Equal", voters).as_float()
        members = (members * (p > head.LEAST_MEMBER).as_float()).op("Max", itself)
        reach, spread = head.REACH / self._sides, members.expand(1)
        near = 1 - (spread * (1 - (places - reach)).permute(1, 0)).reduce("Max", 2)
        far = (spread * (places + reach).permute(1, 0)).reduce("Max", 2)
        boxes = mean + (near.op("Concat", far, axis=1) - mean) * head.EXTENT_WEIGHT

        ious, corners = _ious(boxes, votes) * same * (p > 0).as_float(), boxes.expand(2)
        gaps = corners.cut(0, 2, 1) - places.permute(1, 0)
        gaps = gaps.op("Max", places.permute(1, 0) - corners.cut(2, 4, 1)).reduce("Max", 1)
        inside = (1 - (gaps > 0).as_float()) * same
        consensus, support = (ious * inside) @ p / (inside @ p + 1e-6), (ious * ious) @ p
        support = support / (same * support).reduce("Max", 1).op("Max", 1e-6)
        scores = consensus * support.op("Pow", head.SUPPORT_POWER) * (members @ (p * p))
        scores = scores / (members @ p).op("Max", 1e-12) * (p > 0).as_float()

        # Each class's boxes are moved to a place of their own, so one suppression serves all.
        apart = (boxes + labels.as_float().expand(1) * 2).expand(0)
        limits = [head.VOTERS], *np.array([[head.OVERLAP], [head.LEAST_SCORE]], np.float32)
        kept = apart.op("NonMaxSuppression", scores.reshape(1, 1, -1), *limits).take(2, 1)
        return boxes.take(kept), scores.take(kept), labels.take(kept)

    def _voters(self, given: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The likeliest tokens: their probability, 0 if too low, their class and their number."""
        masked = self._logits + (given.op("Concat", np.ones(1, np.float32), axis=0) - 1) * 1e4
        probabilities = masked.op("Softmax")
        maps = probabilities.cut(0, self._classes, 1) * self._allowed
        peaks = maps.reduce("Max", 0).op("Clip", FAINTEST, FAINT_PEAK)
        maps = maps * ((1 - peaks) / peaks * (FAINT_PEAK / (1 - FAINT_PEAK)))
        background = probabilities.cut(self._classes, self._classes + 1, 1)
        maps = maps / (maps.reduce("Sum", 1, keep=True) + background + 1e-12)
        count = self._sides.reduce("Prod", 0, keep=True).op("Min", head.VOTERS).as_int()
        graph = maps.graph
        names = graph.nodes_of("TopK", 2, maps.reduce("Max", 1).name, count.name)
        p, voters = (Tensor(graph, name) for name in names)
        labels = maps.take(voters).op("ArgMax", axis=1, keepdims=0)
        return p * (p > head.LEAST_VOTER).as_float(), labels, voters

    def _votes(self, voters: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The voters' (voters, 2) places and (voters, 4) boxes, in shares of the picture."""
        numbers, columns = voters.as_float().expand(1) + 0.5, self._sides.cut(0, 1)
        row = (numbers / columns).op("Floor")
        places = (numbers - row * columns).op("Concat", row + 0.5, axis=1)
        weights = voters.constant(self._shape_model[:, :-1]).take(labels)
        logs = (self._tokens.take(voters).expand(1) @ weights).reshape(-1, 4)
        logs = logs + voters.constant(self._shape_model[:, -1]).take(labels)
        sides = (logs.op("Exp") - 1).op("Max", NEAREST_SIDE)
        near, far = places - sides.cut(0, 2, 1), places + sides.cut(2, 4, 1)
        votes = (near / self._sides).op("Concat", far / self._sides, axis=1).op("Clip", 0, 1)
        return places / self._sides, votes


def _ious(first: Tensor, second: Tensor) -> Tensor:
    x0, y0, x1, y1 = (first.cut(n, n + 1, 1) for n in range(4))
    u0, v0, u1, v1 = (second.take(n, 1) for n in range(4))
    width = (x1.op("Min", u1) - x0.op("Max", u0)).op("Relu")
    shared = width * (y1.op("Min", v1) - y0.op("Max", v0)).op("Relu")
    return shared / ((x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - shared).op("Max", 1e-12)
