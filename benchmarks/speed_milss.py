"""MILSS's signatures against scikit-learn and OpenCV, and MILBoost against LightGBM; one thread.

Run it as `python -m benchmarks.speed milss`.
"""

import itertools
import warnings
from functools import partial
from pathlib import Path

import cv2
import lightgbm
import numpy as np
from sklearn.cluster import spectral_clustering
from sklearn.feature_extraction.image import img_to_graph

from benchmarks.harness import Ratio, timed
from whatwhere import MILBoost
from whatwhere.data import read_dataset
from whatwhere.data.pictures import read_picture
from whatwhere.methods.milss.stability import stability
from whatwhere.methods.milss.stable_cuts import CUE_WEIGHTS
from whatwhere.methods.milss.vocabulary_tree import count_words, leaves
from whatwhere.methods.registry import make_method
from whatwhere.runtime.parallel import one_thread

BAGS = 200
PEER_SIDE = 160


def peer_cuts(grey: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The same search on a pixel grid: 4 cue weights × 6 versions × 5 segment counts."""
    shrink = PEER_SIDE / max(grey.shape)
    small = cv2.resize(grey / 255, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    versions = [small, *(small + rng.normal(0, 0.01, small.shape) for _ in range(5))]
    labels = {}
    for (number, version), p in itertools.product(enumerate(versions), CUE_WEIGHTS):
        texture = cv2.GaussianBlur(np.abs(cv2.Laplacian(version, -1)), (0, 0), 2)
        graph, textures = img_to_graph(version), img_to_graph(texture)
        costs = p * graph.data / version.std() + (1 - p) * textures.data / texture.std()
        graph.data = np.exp(-5 * costs) + 1e-4
        for q in range(2, 7):
            labels[q, p, number] = spectral_clustering(
                graph, n_clusters=q, assign_labels="cluster_qr", eigen_tol=1e-4, random_state=0
            )

    def score(q: int, p: float) -> float:
        return stability(labels[q, p, 0], [labels[q, p, number] for number in range(1, 6)])

    best = [(q, max(CUE_WEIGHTS, key=partial(score, q))) for q in range(2, 7)]
    return [(labels[q, p, 0] == k).reshape(small.shape) for q, p in best for k in range(q)]


def peer_signatures(grey: np.ndarray, tree: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """OpenCV describes each size on the octave that suits it. The tree is ours."""
    sift, words = cv2.SIFT_create(), []
    for segment in peer_cuts(grey, rng):
        places = rng.choice(np.argwhere(segment), 5000) + rng.random((5000, 2))
        places *= np.divide(grey.shape, segment.shape)
        widths = np.exp(rng.uniform(np.log(12), np.log(min(grey.shape)), 5000))
        keys = [
            cv2.KeyPoint(x, y, width / 6, 0, octave=int(np.log2(width / 12)))
            for (y, x), width in zip(places.tolist(), widths.tolist(), strict=True)
        ]
        words.append(leaves(tree, sift.compute(grey, keys)[1].astype(np.uint8)))
    return count_words(tree, np.array(words))


def boosting_rows(bags: list[np.ndarray], labels: list[bool]) -> list[Ratio]:
    """Both sides bin their input. LightGBM gives each instance its bag's label."""
    instances = np.vstack(bags).astype(np.float32)
    targets = np.repeat(labels, [len(bag) for bag in bags])
    shared = {"objective": "binary", "max_depth": 1, "num_leaves": 2, "max_bin": 63}
    shared |= {"num_threads": 1, "verbose": -1, "bin_construct_sample_cnt": 1024}
    shared |= {"enable_bundle": False}
    sampled = {"feature_fraction": 0.1, "data_sample_strategy": "goss", "force_col_wise": True}
    sampled |= dict.fromkeys(["top_rate", "other_rate"], 128 / len(instances))
    contests = {
        "both sample a tenth of the features and 256 instances": ({}, sampled),
        "both search everything": ({"feature_share": 1, "search_instances": 0}, {}),
    }

    def ours(settings: dict, stumps: int) -> None:
        MILBoost(stumps, **settings).fit(bags, labels)

    def theirs(settings: dict, stumps: int) -> None:
        booster = lightgbm.train(shared | settings, lightgbm.Dataset(instances, targets), stumps)
        if booster.num_trees() != stumps:
            raise SystemExit(f"LightGBM stopped after {booster.num_trees()} trees.")

    ours({}, 2), theirs(sampled, 2)
    return [
        Ratio(
            "`MILBoost`, 500 stumps",
            "LightGBM, 500 trees of depth 1",
            timed(partial(ours, own, 500)),
            timed(partial(theirs, peers, 500)),
            f"{len(instances)} × {instances.shape[1]}; {note}",
        )
        for note, (own, peers) in contests.items()
    ]


def rows(data: Path) -> list[Ratio]:
    method, rng = make_method("milss"), np.random.default_rng(0)
    entries = rng.choice(read_dataset(data / "caltech101" / "four-train.csv").entries, BAGS, False)
    pictures = [read_picture(entry.path, method.max_pixels) for entry in entries]
    with one_thread(), warnings.catch_warnings(action="ignore"):
        descriptions = [method.describe(picture, rng) for picture in pictures[:30]]
        codebook, bags = method.fit_codebook(descriptions, rng, 1), []
        method.encode(descriptions[0], codebook, rng)
        encoded = (method.encode(method.describe(p, rng), codebook, rng) for p in pictures)
        ours = timed(lambda: bags.extend(signatures["counts"] for signatures in encoded)) / BAGS
        theirs = timed(lambda: peer_signatures(descriptions[0]["grey"], codebook["tree"], rng))
        signatures = Ratio(
            "`milss`: a picture to its 20 signatures",
            "`spectral_clustering` and OpenCV's SIFT",
            ours,
            theirs,
            f"we cut 200 superpixels and they cut pixels; the mean of {BAGS} pictures against one",
        )
        return [signatures, *boosting_rows(bags, ["airplanes" in e.labels for e in entries])]
