"""Superpixels: the nodes of a picture's graph."""

import cv2
import numpy as np
from skimage.segmentation import slic

from whatwhere.arrays import Bools, Floats, Ints, Pixels
from whatwhere.runtime.kernel import kernel

PIXELS = 256 * 256
"""Every picture is scaled to this area, so that its size cannot give its class away."""
SHORTEST_SIDE = 16
SUPERPIXELS = 200
COMPACTNESS = 0.12
"""The difference in brightness, as a share of the picture's range, worth one superpixel's width."""


def working_grey(pixels: Pixels) -> Pixels:
    """An RGB picture in grey, at the size that all of these stages assume."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    sides = np.rint(np.multiply(grey.shape[::-1], np.sqrt(PIXELS / grey.size)))
    size = np.clip(sides, SHORTEST_SIDE, PIXELS // SHORTEST_SIDE).astype(int).tolist()
    scaled: Pixels = cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR)
    return scaled


def superpixels(grey: Pixels) -> Ints:
    """Connected regions by SLIC: (height / 2, width / 2), numbered from 0 without gaps."""
    half = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    nodes: Ints = slic(
        half.astype(np.float32),
        SUPERPIXELS,
        COMPACTNESS,
        max_num_iter=4,
        sigma=0.5,
        min_size_factor=0.25,
        start_label=0,
        channel_axis=None,
    )
    return nodes.astype(np.min_scalar_type(nodes.max()))


def areas(nodes: Ints) -> Floats:
    """The pixels in each superpixel."""
    return np.bincount(nodes.ravel()).astype(np.float64)


def means(nodes: Ints, values: Floats | Ints | Bools) -> Floats:
    """The mean of (height, width) ``values`` in each superpixel."""
    return np.bincount(nodes.ravel(), values.ravel()) / areas(nodes)


@kernel
def centres(nodes: Ints) -> Floats:
    """(superpixels, 2): the centroids, as row and column."""
    sums = np.zeros((np.intp(nodes.max()) + 1, 3))
    for row in range(nodes.shape[0]):
        for column in range(nodes.shape[1]):
            node = nodes[row, column]
            sums[node, 0] += row
            sums[node, 1] += column
            sums[node, 2] += 1
    return sums[:, :2] / sums[:, 2:]


def neighbours(nodes: Ints) -> tuple[Ints, Ints]:
    """Each touching pair once, (2, pairs), and the length of its common border in pixels."""
    first = np.concatenate([nodes[1:].ravel(), nodes[:, 1:].ravel()]).astype(np.intp)
    second = np.concatenate([nodes[:-1].ravel(), nodes[:, :-1].ravel()])
    count = int(nodes.max()) + 1
    codes = np.minimum(first, second) * count + np.maximum(first, second)
    pairs, lengths = np.unique(codes[first != second], return_counts=True)
    return np.stack(np.divmod(pairs, count)), lengths


@kernel
def pieces(pairs: Ints, labels: Ints | Bools) -> Ints:
    """(superpixels,) the lowest superpixel of each one's connected set of one label.

    It is union-find on the touching ``pairs``. On graphs this small, SciPy's set-up costs far more.
    """
    roots = np.arange(len(labels))
    for pair in range(pairs.shape[1]):
        a, b = np.intp(pairs[0, pair]), np.intp(pairs[1, pair])
        if labels[a] == labels[b]:
            while roots[a] != a:
                a = roots[a]
            while roots[b] != b:
                b = roots[b]
            roots[max(a, b)] = min(a, b)
    for node in range(len(roots)):
        roots[node] = roots[roots[node]]
    return roots
