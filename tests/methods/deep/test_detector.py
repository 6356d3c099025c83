"""The detector's gradients against finite differences, and its graph against its training pass."""

import weakref
from dataclasses import replace

import numpy as np
import pytest

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import unit
from whatwhere.methods.deep.candidates import SIDE, Candidates
from whatwhere.methods.deep.detector import Detector, graph
from whatwhere.methods.deep.detector.losses import loss
from whatwhere.methods.deep.detector.network import initial_weights, network
from whatwhere.methods.deep.detector.samples import BACKGROUND, IGNORED, Sample, relief
from whatwhere.methods.deep.detector.tape import Tape, Value
from whatwhere.methods.deep.detector.training import train
from whatwhere.networks.portable import PortableGraph, Tensor
from whatwhere.networks.sessions import start_session
from whatwhere.runtime.parallel import one_thread

WIDTH = 8


def sample(rng, grid=(9, 11), count=3):
    """Bright squares of one token, whose tokens tell their class."""
    tokens, pixels = (
        rng.normal(size=(*grid, WIDTH)),
        rng.integers(0, 40, (grid[0] * 12, grid[1] * 12, 3)),
    )
    places = rng.permutation(np.argwhere(np.indices(grid).prod(axis=0) % 2))[:count]
    labels, boxes = (
        rng.integers(2, size=count),
        np.tile(places[:, ::-1], 2) + np.array([0, 0, 1, 1]),
    )
    for (row, column), label in zip(places, labels, strict=True):
        tokens[row, column, label] += 8
        pixels[12 * row : 12 * row + 12, 12 * column : 12 * column + 12] += 200
    objects = Candidates.of((box / (grid[::-1] * 2), np.full((SIDE, SIDE), 255)) for box in boxes)
    return Sample(
        tokens,
        relief(None, grid),
        pixels.astype(np.uint8),
        replace(objects, labels=labels, scores=np.ones(count)),
    )


def forward(weights, crop):
    tape = Tape(weights)
    return tape, *network(tape, Value(crop.tokens, is_input=True), Value(crop.cells, is_input=True))


def test_the_networks_gradients():
    rng = np.random.default_rng(0)
    weights = {name: array.astype(float) for name, array in initial_weights(WIDTH, 2, rng).items()}
    crop = sample(rng).crop(rng, 0)
    tape, *outputs = forward(weights, crop)
    for output in outputs:
        output.gradient = rng.normal(size=output.data.shape)

    def value(name, step):
        moved = forward(weights | {name: weights[name] + step}, crop)[1:]
        return sum(np.vdot(a.data, b.gradient) for a, b in zip(moved, outputs, strict=True))

    for name, gradient in tape.backward().items():
        step = 1e-7 * rng.normal(size=gradient.shape)
        change = (value(name, step) - value(name, -step)) / 2
        assert change == pytest.approx(np.vdot(gradient, step), rel=1e-3), name


def test_a_pass_is_freed_without_the_garbage_collector():
    rng = np.random.default_rng(0)
    tape, *outputs = forward(initial_weights(WIDTH, 2, rng), sample(rng).crop(rng, 0))
    for output in outputs:
        output.gradient = output.data
    tape.backward()
    left = weakref.ref(tape)
    del tape
    assert left() is None


def test_the_losses_gradients():
    """The goal of a cell's score follows its box, but passes no gradient to it."""
    rng = np.random.default_rng(1)
    own = sample(rng)
    crop, votes, classes = (
        own.crop(rng, 0),
        rng.normal(size=(36, 44, 5)),
        rng.normal(size=(9, 11, 2)),
    )
    for channels in (slice(0, 1), slice(1, 5)):
        step, other = np.zeros_like(votes), 1e-6 * rng.normal(size=classes.shape)
        step[..., channels] = 1e-6 * rng.normal(size=step[..., channels].shape)
        if channels.start:
            step[..., 0], votes[..., 0] = 0, 0
        more, less = (loss(votes + s * step, classes + s * other, crop, own) for s in (1, -1))
        expected = np.vdot(more.by_votes, step) + np.vdot(more.by_classes, other)
        assert (more.value - less.value) / 2 == pytest.approx(
            expected, rel=0.15 * channels.start + 1e-3
        )


def test_the_graph_is_the_network_that_is_trained():
    rng = np.random.default_rng(2)
    weights, own = initial_weights(WIDTH, 2, rng), sample(rng)
    crop = next(c for c in iter(lambda: own.crop(rng, 0), None) if (c.owners == own.owners).all())
    built = PortableGraph({})
    outputs = graph.outputs(weights, Tensor(built, "tokens"), Tensor(built, "planes"))
    inputs = {"tokens": unit(own.tokens), "planes": own.pixels.transpose(2, 0, 1).astype("f4")}
    declared = dict.fromkeys(inputs, (np.float32, [None] * 3))
    file = built.serialise(declared, {f"out{n}": one.name for n, one in enumerate(outputs)})
    for theirs, ours in zip(
        start_session(file).run(None, inputs), forward(weights, crop)[1:], strict=True
    ):
        np.testing.assert_allclose(theirs[0].transpose(1, 2, 0), ours.data, atol=1e-4)


def test_a_doubtful_candidate_is_neither_object_nor_background():
    own = sample(np.random.default_rng(3))
    own = replace(own, objects=replace(own.objects, scores=np.array([0.9, 0.2, 0.05])))
    values, counts = np.unique(own.owners, return_counts=True)
    assert dict(zip(values, counts, strict=True)) == {IGNORED: 16, BACKGROUND: 36 * 44 - 32, 0: 16}


def test_it_finds_a_greater_crowd_than_it_learned_from_whatever_the_threads():
    samples, odds = [sample(np.random.default_rng(n)) for n in range(12)], np.full(12, 1 / 12)

    def trained(steps, threads):
        with one_thread():
            return train(samples, odds, 2, range(steps), steps, np.random.default_rng(0), threads)

    np.testing.assert_equal(trained(5, 1), trained(5, 2))
    crowd = sample(np.random.default_rng(99), (60, 60), 150)
    found = Detector(trained(150, 1))(unit(crowd.tokens), crowd.pixels)
    found = found[found.scores > 0.35]
    ious = box_ious(found.boxes, crowd.objects.boxes)
    assert len(found) == 150 and ious.max(axis=0).min() > 0.5
    assert np.mean(found.labels == crowd.objects.labels[ious.argmax(axis=1)]) > 0.95
