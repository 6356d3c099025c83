"""A vocabulary tree by hierarchical k-means (Nistér and Stewénius, 2006).

A tree is one array of centres, (inner nodes, branches, length), in breadth-first order: child c
of node n is node n · branches + 1 + c. Its words are all nodes but the root. Descriptors and
centres are bytes, so distances are exact and the whole tree fits the processor's cache.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from whatwhere.arrays import Ints, Pixels
from whatwhere.runtime.kernel import kernel

LLOYD_ITERATIONS = 12


def fit_tree(
    descriptors: Pixels, branches: int, depth: int, rng: np.random.Generator, threads: int = 1
) -> Pixels:
    """Cluster (n, length) descriptors, all nodes of a level at once."""
    descriptors = rng.permutation(descriptors)
    inner = 1 + word_count(branches, depth - 1)
    tree = np.zeros((inner, branches, descriptors.shape[1]), np.uint8)
    nodes: Ints = np.zeros(len(descriptors), np.int32)

    def children(nodes: Ints) -> Ints:
        shares = np.array_split(descriptors, threads), np.array_split(nodes, threads)
        return np.concatenate(list(pool.map(partial(_descend, tree), *shares)))

    with ThreadPoolExecutor(threads) as pool:
        for _ in range(depth):
            _seed_children(tree, descriptors, nodes)
            for _ in range(LLOYD_ITERATIONS):
                _move_centres(tree, descriptors, children(nodes))
            nodes = children(nodes)
    return tree


def word_count(branches: int, depth: int) -> int:
    """The nodes below the root."""
    return sum(branches**level for level in range(1, depth + 1))


def leaves(tree: Pixels, descriptors: Pixels) -> Ints:
    """The leaf that each descriptor reaches, as a word: its node's number less one."""
    nodes: Ints = np.zeros(len(descriptors), np.int32)
    while len(nodes) and nodes[0] < len(tree):
        nodes = _descend(tree, descriptors, nodes)
    return nodes - 1


@kernel
def count_words(tree: Pixels, bags: Ints) -> Ints:
    """(bags, words) from (bags, samples) leaves. An inner word counts all that pass through it."""
    inner, branches, _ = tree.shape
    counts = np.zeros((len(bags), inner * branches), np.int32)
    for bag in range(len(bags)):
        for leaf in bags[bag]:
            counts[bag, leaf] += 1
        for node in range(inner - 1, 0, -1):
            counts[bag, node - 1] = counts[bag, node * branches : (node + 1) * branches].sum()
    return counts


@kernel
def _descend(tree: Pixels, descriptors: Pixels, nodes: Ints) -> Ints:
    """The nearest child of each descriptor's node; of equal ones, the first."""
    _, branches, length = tree.shape
    children = np.empty(len(nodes), np.int32)
    for row in range(len(nodes)):
        node, nearest, least = nodes[row], 0, np.int32(np.iinfo(np.int32).max)
        for child in range(branches):
            # Without the casts numba widens to 64 bits, and the loop no longer vectorises well.
            distance = np.int32(0)
            for axis in range(length):
                gap = np.int16(np.int16(descriptors[row, axis]) - np.int16(tree[node, child, axis]))
                distance = np.int32(distance + np.int32(gap) * np.int32(gap))
            if distance < least:
                nearest, least = child, distance
        children[row] = node * branches + 1 + nearest
    return children


@kernel
def _seed_children(tree: Pixels, descriptors: Pixels, nodes: Ints) -> None:
    """Start each node's children at its first distinct descriptors."""
    seeded = np.zeros(len(tree), np.int64)
    for row, node in enumerate(nodes):
        if seeded[node] < tree.shape[1]:
            for child in range(seeded[node]):
                if (tree[node, child] == descriptors[row]).all():
                    break
            else:
                # Children left over are copies, which lose every tie.
                tree[node, seeded[node] :] = descriptors[row]
                seeded[node] += 1


@kernel
def _move_centres(tree: Pixels, descriptors: Pixels, children: Ints) -> None:
    centres = tree.reshape(-1, tree.shape[2])
    sums = np.zeros(centres.shape, np.int64)
    for row, child in enumerate(children):
        for axis in range(centres.shape[1]):
            sums[child - 1, axis] += descriptors[row, axis]
    for word, members in enumerate(np.bincount(children - 1)):
        if members:
            centres[word] = (sums[word] + members // 2) // members
