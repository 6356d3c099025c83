"""Figures 3 to 5 of Ommer and Buhmann (2006), drawn from finished trials."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.compositions_trials import Caltech
from whatwhere.arrays import Arrays, Floats
from whatwhere.data.pictures import read_picture

GALLERY_SHAPE = (6, 4)
EXAMPLES = 3
TILE = 96


def codebook_sweep(
    accuracies: Mapping[int, Floats], paper: Mapping[int, float | None], file: Path
) -> None:
    """Figure 3a: the bag's accuracy by the size of its codebook, with a dot for each split."""
    figure = Figure(figsize=(5, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(accuracies), [each.mean() for each in accuracies.values()], label="measured")
    for words, each in accuracies.items():
        axes.plot([words] * len(each), each, "C0.")
    stated = {words: value for words, value in paper.items() if value}
    axes.plot(list(stated), list(stated.values()), "C1s", label="paper")
    axes.set(xscale="log", xlabel="words", ylabel="accuracy, %")
    axes.set_xticks(list(paper), list(map(str, paper)))
    axes.legend()
    figure.savefig(file, dpi=150)


def confusion_table(table: Floats, classes: Sequence[str], title: str, file: Path) -> None:
    """Figures 3b and 4a."""
    figure = Figure(figsize=(12, 11), layout="constrained")
    axes = figure.subplots()
    shown = axes.imshow(table, cmap="magma_r", vmin=0, vmax=100)
    figure.colorbar(shown, shrink=0.5, label="% of the true class")
    axes.set_xticks(range(len(classes)), classes, rotation=90, fontsize=6)
    axes.set_yticks(range(len(classes)), classes, fontsize=6)
    axes.set(title=f"{title}: {table.diagonal().mean():.1f}%", xlabel="answer", ylabel="true class")
    figure.savefig(file, dpi=120)


def parts_per_composition(sizes: Floats, file: Path) -> None:
    """Figure 4b."""
    figure = Figure(figsize=(5, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.hist(sizes, bins=40)
    axes.set(xlabel="parts", ylabel="relevant compositions", title=f"mean {sizes.mean():.0f}")
    figure.savefig(file, dpi=150)


def gallery(trial: Arrays, test: Caltech, file: Path) -> None:
    """Figure 5: for the prototypes of least cost, the nearest compositions in test pictures."""
    figure = Figure(figsize=(12, 8), layout="constrained")
    panels = figure.subplots(*GALLERY_SHAPE).ravel()
    for axes, rank in zip(panels, np.unique(trial["ranks"]), strict=False):
        found = np.flatnonzero(trial["ranks"] == rank)
        found = found[np.argsort(trial["gaps"][found])]
        firsts = np.sort(np.unique(trial["pictures"][found], return_index=True)[1])
        chosen = found[firsts[:EXAMPLES]]
        pictures = trial["pictures"][chosen]
        tiles = map(_tile, [test.paths[i] for i in pictures], trial["boxes"][chosen])
        axes.imshow(np.hstack(list(tiles)))
        axes.set_title(", ".join(test.classes[c] for c in test.labels[pictures]), fontsize=8)
        axes.set_axis_off()
    figure.savefig(file, dpi=110)


def _tile(path: Path, box: Floats) -> Image.Image:
    image = Image.fromarray(read_picture(path).pixels)
    return image.resize((TILE, TILE), box=(box * np.tile(image.size, 2)).tolist())
