"""``deep`` on a few real pictures of each kind. The benchmarks have the full figures."""

import pytest

import whatwhere
from benchmarks.deep import first_of_each_class
from benchmarks.harness import write_table
from whatwhere.data import read_dataset

pytestmark = pytest.mark.slow


def test_photographs_are_named_and_outlined(shared, tmp_path):
    folder, classes = shared / "caltech101", {"elephant", "kangaroo", "ketch", "lamp"}

    def table(name):
        entries = [e for e in read_dataset(folder / name).entries if e.labels <= classes]
        return write_table(tmp_path / name, first_of_each_class(entries, 6))

    model = whatwhere.train(table("train30.csv"), jobs=1)
    metrics = whatwhere.evaluate(model, table("test30.csv"), truth=folder / "truth.json", jobs=1)
    assert metrics["accuracy"] >= 95 and metrics["corloc"] >= 75 and metrics["mask_iou"] >= 70


def test_a_species_that_looks_like_another_is_no_texture(shared, tmp_path):
    folder = shared / "caltech101"
    entries = read_dataset(folder / "train30.csv").entries
    close = [entry for entry in entries if entry.labels <= {"crayfish", "lobster"}]
    table = write_table(tmp_path / "close.csv", close)
    results = whatwhere.label(table, tmp_path / "out", settings={"segmenter": "none"}, jobs=1)
    metrics = whatwhere.evaluate(results, truth=folder / "truth.json")
    assert metrics.per_class["crayfish"]["mask_iou"] >= 50
