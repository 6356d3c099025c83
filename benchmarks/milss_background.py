"""MILSS on each Caltech class against background pictures.

Colour and size would give the class away, so every picture is first turned grey and scaled to one
area.
"""

import csv
import tempfile
from pathlib import Path

from PIL import Image

import whatwhere
from benchmarks.harness import arguments, print_table
from whatwhere.data import read_dataset
from whatwhere.evaluation.metrics import NONE

PAPER = {"airplanes": 100.0, "cars": 97.1, "faces": 97.6, "motorbikes": 97.2}
AREA = 40_000


def levelled(table: Path, folder: Path) -> Path:
    """A copy of the table and its pictures."""
    rows = [("picture", "labels")]
    for number, entry in enumerate(read_dataset(table).entries):
        grey, name = Image.open(entry.path).convert("L"), f"{table.stem}-{number}.png"
        size = [round(side * (AREA / grey.width / grey.height) ** 0.5) for side in grey.size]
        grey.resize(size, Image.Resampling.LANCZOS).save(folder / name, compress_level=0)
        rows.append((name, ";".join(entry.labels)))
    with (folder / table.name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / table.name


def row(name: str, data: Path, jobs: int | None) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        train, test = (levelled(data / f"{name}-{p}.csv", Path(scratch)) for p in ("train", "test"))
        model = whatwhere.train(train, method="milss", jobs=jobs)
        metrics = whatwhere.evaluate(model, test, jobs=jobs)
    outcomes = (model.classes[0], NONE)
    counts = [metrics.confusion[true].get(said, 0) for true in outcomes for said in outcomes]
    return [name, metrics["accuracy"], PAPER[name], *counts]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=PAPER, default=list(PAPER))
    options = parser.parse_args()
    rows = [row(name, options.data / "caltech4", options.jobs) for name in options.only]
    means = (sum(each[column] for each in rows) / len(rows) for column in (1, 2))
    header = ["Class", "Accuracy", "Paper", "Found", "Missed", "False alarms", "Rightly none"]
    print_table(header, [*rows, ["mean", *means, *[None] * 4]])


if __name__ == "__main__":
    main()
