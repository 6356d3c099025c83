"""Do stable cuts fit the true outlines better than others? On VOC07's pictures that have masks.

A choice of five cuts is as good as the best of its 20 segments: its mask IoU with a class's
outline, as a mean over the picture's classes. A lead is that of the most stable cuts on the same
pictures, with its 95% interval. The correlation is by rank, between the Φ and the fit of a
picture's four cuts of one q.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import rankdata, sem

from benchmarks.harness import arguments, print_table
from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.outlines import overlaps
from whatwhere.arrays import Floats, Pixels
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.data.pictures import read_picture
from whatwhere.methods.milss.stable_cuts import (
    CUE_WEIGHTS,
    OF_THE_PICTURE,
    Perturbation,
    search,
    segments_of,
)
from whatwhere.results import Mask
from whatwhere.runtime.parallel import one_thread

COUNTS = range(2, 7)
UNSEARCHED = CUE_WEIGHTS.index(0.5)
STABLE = "five cuts, most stable p"


def measure(grey: Pixels, truths: Sequence[Mask], published: bool) -> tuple[Floats, Floats]:
    """Each cut's (p, q) Φ, and the (p, q, classes) IoU of its best segment."""
    changes = [OF_THE_PICTURE if published else Perturbation()] * 5
    found = search(grey, COUNTS, changes, np.random.default_rng(0), published=published)
    nodes = found.graph.cues.nodes
    covered = [superpixels.means(nodes, m.scaled(*nodes.shape[::-1]).to_array()) for m in truths]
    areas, fits = superpixels.areas(nodes), np.empty((*found.stabilities.shape, len(truths)))
    for p, q in np.ndindex(found.stabilities.shape):
        segments = segments_of(found.graph.finished(found.labels[p, q], CUE_WEIGHTS[p])[None])
        fits[p, q] = [overlaps(segments, shares, areas).max() for shares in covered]
    return found.stabilities, fits


def choices(stabilities: Floats, fits: Floats) -> dict[str, float]:
    """One picture's fit in percent, by how its cuts are chosen."""
    each_q = np.arange(len(COUNTS))
    cuts = {
        STABLE: fits[stabilities.argmax(axis=0), each_q],
        "… no search, p = 0.5": fits[UNSEARCHED],
        "… least stable p": fits[stabilities.argmin(axis=0), each_q],
        "… best p, by the truth": fits.max(axis=0),
        "one cut, q = 4": fits[[UNSEARCHED], COUNTS.index(4)],
        "one cut, q = 6": fits[[UNSEARCHED], COUNTS.index(6)],
    }
    return {name: 100 * chosen.max(axis=0).mean() for name, chosen in cuts.items()}


def rows(measured: Sequence[tuple[Floats, Floats]]) -> Iterator[list[object]]:
    pictures = [choices(*one) for one in measured]
    columns = {name: np.array([one[name] for one in pictures]) for name in pictures[0]}
    for name, fits in columns.items():
        leads = columns[STABLE] - fits
        lead = None if name == STABLE else f"{leads.mean():+.1f} ± {1.96 * sem(leads):.1f}"
        yield [name, fits.mean(), lead]


def correlation(measured: Sequence[tuple[Floats, Floats]]) -> float:
    ranks = rankdata([(stabilities, fits.mean(axis=2)) for stabilities, fits in measured], axis=2)
    return float(np.corrcoef(ranks[:, 0].ravel(), ranks[:, 1].ravel())[0, 1])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--every", type=int, default=1, help="take every Nth picture")
    options = parser.parse_args()
    truth, objects = read_truth(options.data / "voc07"), []
    for entry in read_dataset(options.data / "voc07" / "trainval.csv").entries[:: options.every]:
        if read_outlines := truth.find(entry.name, entry.path).read_outlines:
            picture = read_picture(entry.path, superpixels.PIXELS)
            masks = read_outlines(picture.width, picture.height)
            if shown := [masks[label] for label in sorted(entry.labels) if label in masks]:
                objects.append((superpixels.working_grey(picture.pixels), shown))
    for title, published in ("As published", True), ("By default", False):
        with one_thread():
            measured = [measure(*one, published) for one in objects]
        print(f"{title}, on {len(objects)} pictures. Correlation: {correlation(measured):.2f}\n")
        print_table(["Regions", "Mask IoU", "Lead of the stable cuts"], rows(measured))


if __name__ == "__main__":
    main()
