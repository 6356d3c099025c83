"""``dense_head`` and ``dense_boxes`` as ONNX operators."""

import numpy as np

from whatwhere.methods.deep import dense_boxes as boxing
from whatwhere.methods.deep import dense_head as head
from whatwhere.methods.deep.class_maps import FAINT_PEAK, FAINTEST
from whatwhere.methods.deep.description import FEWEST_TOKENS, OVERSAMPLING, PIXELS_PER_TOKEN
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.shape_model import NEAREST_SIDE
from whatwhere.networks.portable import Tensor

FAR = 1e5
"""More tokens than any picture has along a side."""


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
        classifier = parameters.token_classifier
        assert classifier is not None
        self._tokens = tokens.reshape(-1, len(classifier) - 1).unit()
        self._summary, self._allowed = summary, allowed.reshape(-1, 1)
        self._sides, self._parameters = grid.take([1, 0]), parameters
        self._model, self._rules = boxing.voting_of(parameters)
        self._classes = len(self._model)
        self._logits: Tensor = self._tokens @ classifier[:-1] + classifier[-1]

    def logits(self) -> Tensor:
        """(classes,) on the scale of the full model's."""
        distilled, probe = self._parameters.dense_head, self._parameters.classifiers.probe
        assert distilled is not None
        embedding = self._summary.unit().op("Concat", self._tokens.reduce("Mean", 0).unit(), axis=0)
        by_probe = embedding.unit() @ probe[:-1] + probe[-1]
        peaks = self._logits.op("Softmax").cut(0, self._classes, 1).reduce("Max", 0)
        peaks = peaks.op("Clip", head.SUREST, 1 - head.SUREST)
        by_peaks = (peaks / (1 - peaks)).op("Log")
        logits: Tensor = by_probe.constant(distilled.biases)
        features = [by_probe, by_peaks, self._pooled_logits()]
        if (by_extremes := self._parameters.classifiers.extremes_probe) is not None:
            features.append(self._extremes() @ by_extremes[:-1] + by_extremes[-1])
        for feature, weight in zip(features, distilled.weights, strict=False):
            logits += feature * float(weight)
        return logits

    def boxes(self, given: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As ``dense_boxes``, in no order, for the classes that are 1 in (classes,) ``given``."""
        maps, rules = self._maps(given), self._rules
        p, labels, voters = self._voters(maps)
        boxes, scores, labels = self._candidates(p, labels, *self._votes(maps, voters, labels))

        # Each class's boxes are moved to a place of their own, where they overlap no other's.
        boxes /= self._sides.take([0, 1, 0, 1])
        shifts = labels.as_float().expand(1) * 2
        weights = (_ious(boxes + shifts, boxes + shifts) > rules.same_box).as_float()
        weights *= scores * scores
        boxes = weights @ boxes + boxes * boxing.OWN_WEIGHT
        boxes /= weights.reduce("Sum", 1, keep=True) + boxing.OWN_WEIGHT
        limits = [boxing.CANDIDATES], *np.array([[rules.overlap], [rules.least_score]], np.float32)
        apart = (boxes + shifts).expand(0)
        kept = apart.op("NonMaxSuppression", scores.reshape(1, 1, -1), *limits).take(2, 1)
        return boxes.take(kept), scores.take(kept), labels.take(kept)

    def _candidates(
        self, p: Tensor, labels: Tensor, places: Tensor, votes: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """As in ``dense_boxes``."""
        rules, count, x, y = self._rules, p.op("Shape"), places.take(0, 1), places.take(1, 1)
        numbers = (count.as_float() * boxing.WAYS).op("Min", boxing.CANDIDATES).counting().as_int()
        seeds = numbers.op("Mod", count)
        ways = ((x + y * 2).as_int().take(seeds) + numbers / count).op("Mod", [boxing.WAYS])
        same_vote, same_object, least_share, retreat = (
            p.constant(own).take(ways) for own in rules.table()
        )
        same = labels.take(seeds).expand(1).op("Equal", labels).as_float()
        kin = same * p
        weights = (_ious(votes.take(seeds), votes) > same_vote).as_float() * kin
        mean = weights @ votes / _total(weights).expand(1)
        members = (_ious(mean, votes) > same_object).as_float() * same
        itself = seeds.expand(1).op("Equal", count.as_float().counting().as_int())
        members = (members * (p > rules.least_member).as_float()).op("Max", itself.as_float())
        shares = p / (members * p).reduce("Max", 1, keep=True).op("Max", 1e-12)
        members *= shares.op("GreaterOrEqual", least_share).as_float()
        reach = shares * retreat + (rules.reach - retreat) + (members - 1) * FAR
        first, *rest = ((reach + own).reduce("Max", 1, keep=True) for own in (0 - x, 0 - y, x, y))
        extents = first.op("Concat", *rest, axis=1) * boxing.OUTWARDS
        boxes = mean + (extents - mean) * rules.extent_weight

        ious = _ious(boxes, votes)
        x0, y0, x1, y1 = (boxes.cut(n, n + 1, 1) for n in range(4))
        gaps = (x0 - x).op("Max", x - x1, y0 - y, y - y1)
        inside, near = ((1 - (gaps > margin).as_float()) * kin for margin in (0, boxing.RING))
        consensus, support = _total(ious * inside) / _total(inside), _total(ious * ious * kin)
        support /= (same.take(seeds, 1) * support).reduce("Max", 1)
        scores = consensus * support.op("Pow", rules.support_power) * (members @ (p * p))
        scores *= (p.take(seeds) > 0).as_float() / (members @ p).op("Max", 1e-12)
        scores *= (_total(inside) / _total(near)).op("Pow", rules.ring_power)
        return boxes, scores, labels.take(seeds)

    def _extremes(self) -> Tensor:
        """(3 · width,) as in ``PictureFeatures``."""
        tokens = self._tokens
        centred = tokens - tokens.reduce("Mean", 0)
        deviations = (centred * centred).reduce("Mean", 0).op("Sqrt")
        return tokens.reduce("Max", 0).op("Concat", tokens.reduce("Min", 0), deviations, axis=0)

    def _pooled_logits(self) -> Tensor:
        tokens, model = self._tokens, self._parameters.classifiers.segment_mil
        assert model is not None
        seeds = self._sides.reduce("Prod", 0) * (np.arange(head.POOLS, dtype="f4") / head.POOLS)
        likeness = tokens.take(seeds.as_int()) @ tokens.permute(1, 0)
        pools = ((likeness / head.POOL_TEMPERATURE).op("Softmax") @ tokens).unit()
        evidence = (pools @ model[:-1]).op("Add", model[-1]).op("Softplus").reduce("Sum", 0)
        evidence += head.LEAST_EVIDENCE
        return evidence + (evidence / (evidence + 1)).op("Log")

    def _maps(self, given: Tensor) -> Tensor:
        """(tokens, classes) probabilities, with faint classes raised."""
        masked = self._logits + (given.op("Concat", np.ones(1, np.float32), axis=0) - 1) * 1e4
        probabilities = masked.op("Softmax")
        maps = probabilities.cut(0, self._classes, 1) * self._allowed
        peaks = maps.reduce("Max", 0).op("Clip", FAINTEST, FAINT_PEAK)
        maps = maps * ((1 - peaks) / peaks * (FAINT_PEAK / (1 - FAINT_PEAK)))
        background = probabilities.cut(self._classes, self._classes + 1, 1)
        return maps / (maps.reduce("Sum", 1, keep=True) + background + 1e-12)

    def _voters(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Their probabilities, classes and numbers. One that only fills a place has 0."""
        best = maps.reduce("Max", 1)
        # In format 2's file, the boxes of unlikely tokens also set the scale of the scores.
        least = -1 if self._rules == boxing.FORMAT_2 else boxing.LEAST_VOTER
        count = (best > least).as_float().reduce("Sum", 0, keep=True)
        count = count.op("Clip", 1, boxing.VOTERS).as_int()
        names = maps.graph.nodes_of("TopK", 2, best.name, count.name)
        p, voters = (Tensor(maps.graph, name) for name in names)
        labels = maps.take(voters).op("ArgMax", axis=1, keepdims=0)
        return p * (p > boxing.LEAST_VOTER).as_float(), labels, voters

    def _votes(self, maps: Tensor, voters: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The voters' (voters, 2) places and (voters, 4) boxes, in tokens."""
        columns, rows = self._sides.cut(0, 1), self._sides.cut(1, 2)
        numbers = voters.as_float().expand(1) + 0.5
        row = (numbers / columns).op("Floor")
        places = (numbers - row * columns).op("Concat", row + 0.5, axis=1)
        padded = maps.reshape(rows, columns, -1).op("Pad", [1, 1, 0, 1, 1, 0])
        cells = (places.expand(1) + (boxing.AROUND + 1)).take([1, 0], 2).as_int()
        own = labels.reshape(-1, 1, 1).op("Expand", [1, len(boxing.AROUND), 1])
        around = padded.op("GatherND", cells.op("Concat", own, axis=2))
        edges = (places.op("Concat", self._sides - places, axis=1) + 1).op("Log")
        context = around.op("Concat", edges, axis=1) * boxing.CONTEXT_GAIN
        features = self._tokens.take(voters).op("Concat", context, axis=1)

        weights = voters.constant(self._model[:, :-1]).take(labels)
        logs = (features.expand(1) @ weights).reshape(-1, 4)
        logs += voters.constant(self._model[:, -1]).take(labels)
        apart = (logs.op("Exp") - 1).op("Max", NEAREST_SIDE) * boxing.OUTWARDS
        votes = places.op("Concat", places, axis=1) + apart
        return places, votes.op("Relu").op("Min", self._sides.take([0, 1, 0, 1]))


def _total(rows: Tensor) -> Tensor:
    return rows.reduce("Sum", 1).op("Max", 1e-12)


def _ious(first: Tensor, second: Tensor) -> Tensor:
    x0, y0, x1, y1 = (first.cut(n, n + 1, 1) for n in range(4))
    u0, v0, u1, v1 = (second.take(n, 1) for n in range(4))
    width = (x1.op("Min", u1) - x0.op("Max", u0)).op("Relu")
    shared = width * (y1.op("Min", v1) - y0.op("Max", v0)).op("Relu")
    return shared / ((x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - shared).op("Max", 1e-12)
