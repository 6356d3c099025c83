"""``deep`` on a few real pictures of each kind. The benchmarks have the full figures."""

import pytest

import whatwhere
from benchmarks.deep import first_of_each_class
from benchmarks.harness import write_table
from benchmarks.inventory import chosen, score_others, write_boxes
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth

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
    results = whatwhere.label(
        table, tmp_path / "out", settings={"segmenter": "none", "teaching": False}, jobs=1
    )
    metrics = whatwhere.evaluate(results, truth=folder / "truth.json")
    assert metrics.per_class["crayfish"]["mask_iou"] >= 50


@pytest.mark.parametrize(
    ("name", "every", "examples", "tokens", "least_f1"),
    [("cards", 3, 0, 300, 45), ("nuclei", 8, 3, 600, 45)],
)
def test_the_inventory_of_real_pictures(shared, tmp_path, name, every, examples, tokens, least_f1):
    """The floors lie some points under what these few pictures, tokens and steps reach."""
    entries, truth = (
        read_dataset(shared / name / "train.csv").entries[::every],
        read_truth(shared / name / "truth.json"),
    )
    shown = chosen(entries, examples)
    boxes = write_boxes(tmp_path / "boxes.json", shown, truth) if shown else None
    settings = {"tokens": tokens, "segmenter": "none", "steps": 200}
    table = write_table(tmp_path / "few.csv", entries)
    out = whatwhere.label(table, tmp_path / "out", examples=boxes, settings=settings, jobs=1).out
    assert score_others(out, shown, truth)["f1"] >= least_f1
