"""Do stable cuts fit the true outlines better than others? On pictures of `four-train`.

A choice of five cuts is as good as the best of its 20 segments: its mask IoU with the object.
The last column is the rank correlation, over all cuts of one q, between Φ and the cut's best IoU.
"""

import numpy as np
from scipy.stats import spearmanr

from benchmarks.harness import arguments, print_table
from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.outlines import overlaps
from whatwhere.arrays import Floats, Pixels
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.data.pictures import read_picture
from whatwhere.methods.milss.stable_cuts import OF_THE_PICTURE, Perturbation, search, segments_of
from whatwhere.results import Mask
from whatwhere.runtime.parallel import one_thread

SEARCHES = {
    "default: noise, shift and stretch": (Perturbation(), False),
    "… noise alone": (Perturbation(shift=0, stretch=1.0), False),
    "… five times the noise": (Perturbation(0.05, 0, 1.0), False),
    "the published graph: noise and shift": (OF_THE_PICTURE, True),
}


def measure(grey: Pixels, truth: Mask, change: Perturbation, published: bool) -> Floats:
    """(2, p, q): each cut's Φ, and the IoU of its best segment."""
    found = search(grey, range(2, 7), [change] * 5, np.random.default_rng(0), published=published)
    nodes = found.graph.cues.nodes
    covered = superpixels.means(nodes, truth.scaled(*nodes.shape[::-1]).to_array())
    areas, fits = superpixels.areas(nodes), np.empty_like(found.stabilities)
    for p, q in np.ndindex(fits.shape):
        labels = found.graph.finished(found.labels[p, q], found.cue_weights[p])
        fits[p, q] = overlaps(segments_of(labels[None]), covered, areas).max()
    return np.array([found.stabilities, fits])


def cells(stabilities: Floats, fits: Floats) -> list[object]:
    """From two of (pictures, p, q)."""
    stable, unstable = (
        np.take_along_axis(fits, order.argmax(axis=1, keepdims=True), 1).max(axis=2)
        for order in (stabilities, -stabilities)
    )
    shuffled = np.random.default_rng(0).permuted(fits, axis=1)
    choices = fits[:, 1, 2], stable, shuffled.max(axis=2), unstable, fits.max(axis=(1, 2))
    rho = np.mean(
        [spearmanr(stabilities[..., q].ravel(), fits[..., q].ravel())[0] for q in range(5)]
    )
    return [*(100 * each.mean() for each in choices), f"{stabilities.mean():.2f}", f"{rho:.2f}"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--every", type=int, default=8, help="take every Nth picture")
    options = parser.parse_args()
    truth, objects = read_truth(options.data / "caltech101" / "truth.json"), []
    for entry in read_dataset(options.data / "caltech101" / "four-train.csv").entries[
        :: options.every
    ]:
        picture = read_picture(entry.path, superpixels.PIXELS)
        masks = truth.find(entry.name, entry.path).read_outlines(picture.width, picture.height)
        objects.append((superpixels.working_grey(picture.pixels), masks[min(entry.labels)]))
    choices = ["One cut, q = 4", "Most stable p", "Random p", "Least stable p", "Best p"]
    with one_thread():
        print_table(
            [f"Search, on {len(objects)} pictures", *choices, "Mean Φ", "Correlation"],
            (
                [name, *cells(*np.stack([measure(*one, *how) for one in objects], axis=1))]
                for name, how in SEARCHES.items()
            ),
        )


if __name__ == "__main__":
    main()
