"""A method that takes a millisecond, for testing all that surrounds the methods.

Its pictures are grey noise with a square in the colour of their class. Its regions are the cells
of a grid, and a class is the mean colour of its pictures' most colourful cells.
Run as a script, this is the command line with that method added.
"""

import csv
import signal
import time
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from PIL import Image

from whatwhere.cli import main
from whatwhere.methods.method import Fit, Inference, Method, Outline, Regions, Scores
from whatwhere.methods.registry import METHODS
from whatwhere.methods.settings import feature, inference, training

COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}
GRID, CELL = 4, 8
CELLS = np.eye(GRID**2, dtype=bool).reshape(-1, GRID, GRID)
PLAIN = [(colour, colour) for colour in (*COLOURS, "")] * 6
QUICK = {"method": "colours", "jobs": 1}


def draw(colour, seed):
    """Pixels, and the box of the square."""
    rng = np.random.default_rng(seed)
    pixels = np.repeat(rng.integers(60, 200, (GRID * CELL, GRID * CELL, 1), np.uint8), 3, axis=2)
    x, y = (rng.integers(GRID, size=2) * CELL).tolist()
    if colour:
        pixels[y : y + CELL, x : x + CELL] = COLOURS.get(colour, colour) + rng.integers(-20, 20, 3)
    return pixels, (x, y, x + CELL, y + CELL)


def write_colours(folder, rows=PLAIN, seed=0):
    """``labels.csv`` and its pictures, 0.png and on, from (what is shown, the label) pairs."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (shown, _) in enumerate(rows):
        Image.fromarray(draw(shown, seed + number)[0]).save(folder / f"{number}.png")
    lines = [f"{number}.png,{label}\n" for number, (_, label) in enumerate(rows)]
    (folder / "labels.csv").write_text("picture,labels\n" + "".join(lines))
    return folder / "labels.csv"


@dataclass(frozen=True)
class Settings:
    batch: int = inference(1)
    pause: float = feature(0.0)
    reach: float = training(0.3)
    backbone: str = inference("plain")
    faintest: float = inference(0.5)


class Means(NamedTuple):
    means: np.ndarray
    negatives: np.ndarray

    def to_arrays(self):
        return self._asdict()

    @classmethod
    def from_arrays(cls, arrays):
        return cls(**arrays)


class Colours(Method[Settings, Means]):
    name = "colours"
    settings_type = Settings
    parameters_type = Means
    max_pixels = 10_000
    calls: ClassVar[list] = []

    @property
    def batch_size(self):
        return self.settings.batch

    def describe_key(self):
        return {"method": self.name, "weights": self.settings.backbone}

    def describe_batch(self, pictures, rngs):
        self.calls.append(("batch", len(pictures)))
        return super().describe_batch(pictures, rngs)

    def describe(self, picture, rng):
        self.calls.append(("describe", None))
        time.sleep(self.settings.pause)
        cells = Image.fromarray(picture.pixels).resize((GRID, GRID), Image.Resampling.BOX)
        return {"cells": np.reshape(cells, (-1, 3)) / 255 + rng.normal(0, 1e-3, (GRID**2, 3))}

    def encode_key(self):
        return {}

    def fit_codebook(self, descriptions, rng, jobs):
        self.calls.append(("codebook", len(descriptions)))
        return {"grey": np.full((3, 3), 1 / 3)}

    def encode(self, description, codebook, rng):
        self.calls.append(("encode", None))
        return {"hues": description["cells"] - description["cells"] @ codebook["grey"]}

    def proposals(self, picture, signatures):
        return CELLS

    def learn(self, training, rng):
        self.calls.append(("learn", training))
        known = np.flatnonzero(training.targets.known).tolist()
        hues = np.array([_brightest(training.signatures[index]) for index in known])

        def fit(without):
            targets = (training.targets.matrix & (training.folds != without)[:, None])[known]
            means = targets.T @ hues / np.maximum(targets.sum(axis=0), 1)[:, None]
            return Means(means, np.array(training.targets.negative.any()))

        out_of_fold = {
            i: self.infer(None, training.signatures[i], fit(training.folds[i])).scores()
            for i in known
        }
        return Fit(fit(None), out_of_fold)

    def infer(self, picture, signatures, parameters):
        return Nearest(signatures, parameters, self.settings)


class Nearest(Inference):
    def __init__(self, signatures, parameters, settings):
        self.signatures, self.parameters, self.settings = signatures, parameters, settings
        self.distances = np.linalg.norm(signatures["hues"][:, None] - parameters.means, axis=2)

    def scores(self):
        distances = self.distances.min(axis=0)
        anomaly = np.linalg.norm(_brightest(self.signatures)) if self.parameters.negatives else None
        return Scores(20 * (self.settings.reach - distances), distances.min(initial=9), anomaly)

    def outlines(self, wanted):
        return [
            Outline(label, own.max(), CELLS[own.argmax()])
            for label, own in zip(wanted, self.regions(wanted).scores.T, strict=True)
            if own.max() > self.settings.faintest
        ]

    def regions(self, wanted):
        scores = np.clip(1 - self.distances[:, wanted] / self.settings.reach / 2, 0, 1)
        return Regions(CELLS, scores, self.signatures["hues"])

    def anomalous_region(self):
        return CELLS[np.linalg.norm(self.signatures["hues"], axis=1).argmax()]


def _brightest(signatures):
    return max(signatures["hues"], key=np.linalg.norm)


def files_of(folder):
    """Every file under a folder, with its content."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


if __name__ == "__main__":
    # Ctrl-C is inherited as ignored where a script starts the tests with `&`.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    METHODS["colours"] = "colours:Colours"
    main()
