"""Normalized cuts of a backbone's tokens, from coarse to fine, and how stable each segment is."""

import math

import numpy as np

from whatwhere.algorithms.ncuts import cut, embed, re_embed
from whatwhere.arrays import Floats, Ints, unit

SEGMENT_COUNTS = (2, 3, 4, 6, 8, 12, 18, 26)
"""The coarse cuts hold whole objects; the fine ones hold small objects, and parts."""

TEMPERATURE = 0.13
"""The affinity of two tokens is exp((cosine − 1) / TEMPERATURE)."""

MOST_NODES = 1000
"""A larger grid is cut in square blocks of tokens."""


def cut_tokens(tokens: Floats, keys: Floats) -> tuple[Ints, Floats]:
    """(cuts, rows, columns) segment numbers, and the (segments,) stability of all in that order.

    The graph's cosine is the mean of the tokens' and of the centred keys'. A segment's stability
    is its best IoU with a segment of the graph that the tokens give alone: a perturbation that
    needs no second pass through the backbone.
    """
    rows, columns = tokens.shape[:2]
    block = math.ceil(math.sqrt(rows * columns / MOST_NODES))
    nodes, node_keys = _pooled(tokens, block), _pooled(keys, block)
    shape = nodes.shape[:2]
    nodes = unit(nodes.reshape(-1, nodes.shape[2]))
    node_keys = unit(node_keys - node_keys.mean(axis=(0, 1))).reshape(len(nodes), -1)
    cosines = nodes @ nodes.T
    embedding = embed(_affinity((cosines + node_keys @ node_keys.T) / 2), max(SEGMENT_COUNTS))
    perturbed = re_embed(_affinity(cosines), embedding)
    cuts, others = (np.stack([cut(e, q) for q in SEGMENT_COUNTS]) for e in (embedding, perturbed))
    ours, theirs = members(cuts), members(others)
    shared = ours @ theirs.T
    stability = (shared / (ours.sum(axis=1)[:, None] + theirs.sum(axis=1) - shared)).max(axis=1)
    on_grid = cuts.reshape(-1, *shape).repeat(block, axis=1).repeat(block, axis=2)
    return on_grid[:, :rows, :columns].astype(np.uint8), stability


def members(cuts: Ints) -> Floats:
    """(segments, nodes) of 0 and 1, from (cuts, ...) segment numbers."""
    flat = cuts.reshape(len(cuts), -1)
    counts = flat.max(axis=1).astype(np.intp) + 1
    segments = np.zeros((counts.sum(), flat.shape[1]), np.float32)
    segments[flat + (np.cumsum(counts) - counts)[:, None], np.arange(flat.shape[1])] = 1
    return segments


def _affinity(cosines: Floats) -> Floats:
    return np.asarray(np.exp((cosines - 1) / np.float32(TEMPERATURE)))


def _pooled(grid: Floats, block: int) -> Floats:
    for axis in (0, 1) if block > 1 else ():
        starts = np.arange(0, grid.shape[axis], block)
        sizes = np.diff(starts, append=grid.shape[axis]).astype(np.float32)
        grid = np.add.reduceat(grid, starts, axis) / np.expand_dims(sizes, (1 - axis, 2))
    return grid
