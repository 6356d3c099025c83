"""A trained model on its set's ``test`` table: ``unusual``, bad frames, and its ONNX file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import whatwhere
from benchmarks.harness import arguments, print_table
from whatwhere.arrays import Pixels
from whatwhere.data import read_dataset
from whatwhere.data.pictures import read_picture
from whatwhere.networks.sessions import start_session
from whatwhere.runtime.cache import Cache

SPOILED = 3
"""So many good pictures are each spoiled in every way."""


def bad_frames(good: Pixels, other: Pixels, rng: np.random.Generator) -> Iterator[Pixels]:
    """Black, grey, with the lamp off, out of focus, and of something else."""
    noise = rng.normal(0, 1.5, good.shape)
    blurred = cv2.GaussianBlur(good, (0, 0), good.shape[1] / 80)
    for frame in (0 * good, 128 + noise, good / 10 + noise, blurred, other):
        yield frame.clip(0, 255).astype(np.uint8)


def rows(data: Path, name: str, path: Path, check: bool, jobs: int | None) -> Iterator[tuple]:
    table, model = data / name / "test.csv", whatwhere.load(path, {"segmenter": "none"})
    entries, results = (
        read_dataset(table).entries,
        model.predict(table, jobs=jobs, cache=Cache.at().folder),
    )
    unusual, bad = (
        np.array([r.unusual.score for r in results]),
        np.array([bool(e.labels) for e in entries]),
    )
    yield "median unusual of good pictures", 100 * np.median(unusual[~bad])
    yield "median unusual of the others", 100 * np.median(unusual[bad])
    yield "good pictures over 0.9", 100 * np.mean(unusual[~bad] > 0.9)
    with tempfile.TemporaryDirectory() as scratch:
        shares = whatwhere.export_onnx(
            model, file := Path(scratch, "m.onnx"), check=table if check else None
        )
        session = start_session(file.read_bytes())
    yield from ((f"the ONNX file's agreement: {n}", 100 * share) for n, share in shares.items())
    good, others = (
        [e for e in entries if not e.labels],
        read_dataset(data / "voc07/val.csv").entries,
    )
    rng, passed = np.random.default_rng(0), []
    for entry, other in zip(good[:: len(good) // SPOILED][:SPOILED], others, strict=False):
        for frame in bad_frames(*(read_picture(e.path).pixels for e in (entry, other)), rng):
            passed.append(
                session.run(["unusual"], {"image": frame})[0] < model.predictor.rule.held_from
            )
    yield f"bad frames that the file does not hold, of {len(passed)}", int(sum(passed))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("set")
    parser.add_argument("model", type=Path)
    parser.add_argument("--check", action="store_true", help="compare the file with predict")
    given = parser.parse_args()
    print_table(
        ("Figure", "Value"), rows(given.data, given.set, given.model, given.check, given.jobs)
    )


if __name__ == "__main__":
    main()
