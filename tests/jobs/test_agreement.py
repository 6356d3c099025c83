"""The terminal, the report, the tables and ``evaluate`` tell one story of a real job."""

import json
import re

import pytest
from colours import PLAIN, QUICK, files_of, read_rows, write_colours
from staged_jobs import decide

import whatwhere
from whatwhere.model.held_out import STRANGERS
from whatwhere.outputs.store import Store

pytestmark = [pytest.mark.usefixtures("colours"), pytest.mark.slow]

MUDDLED = [("red", "blue"), ("green", "red"), ((150, 110, 110), "red"), ((110, 110, 150), "green")]
COLOURED = [row for row in PLAIN * 2 if row[0]]
JOBS = {
    "negatives": ([*PLAIN, *MUDDLED, ("red", ""), ("red", "?")], {}),
    "no negatives": ([*COLOURED, *MUDDLED], {}),
    "several labels": ([*PLAIN, *MUDDLED, ("red", "red;green"), ("blue", "blue;green")], {}),
    "recall": ([*PLAIN, *MUDDLED], {"recall": 0.9}),
}


class Listener(whatwhere.Progress):
    def __init__(self):
        self.heard = ""

    def say(self, message):
        self.heard += f"{message}\n"

    warn = say


def text_of(results, part="main"):
    page = results.report.read_text("utf-8")
    start = page.index("<main>" if part == "main" else f'id="{part}"')
    end = page.index("</main>" if part == "main" else "</table>", start)
    return " ".join(re.sub("<.*?>", " ", page[start:end]).split())


def percent(share):
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def labels(cell):
    return set(filter(None, cell.split(";")))


@pytest.mark.parametrize("job", JOBS)
def test_every_figure_follows_from_pictures_csv(tmp_path, job):
    (rows, options), said = JOBS[job], Listener()
    table = write_colours(tmp_path, rows)
    results = whatwhere.label(table, tmp_path / "out", progress=said, **QUICK, **options)
    known = [row for row in read_rows(results.out / "pictures.csv") if row["held_out"] != "?"]
    pairs = [(labels(row["labels"]), labels(row["held_out"])) for row in known]
    wrong = sum(given != answer for given, answer in pairs)
    alarms = sum(bool(answer - given) for given, answer in pairs)
    found = sum(len(given & answer) for given, answer in pairs) / sum(len(g) for g, _ in pairs)
    exact, page, metrics = 1 - wrong / len(pairs), text_of(results), whatwhere.evaluate(results)
    assert 0 < wrong < len(pairs) == sum(label != "?" for _, label in rows)

    assert (
        f"{exact:.1%} get exactly their labels and {found:.1%} of labels are found, "
        f"with false alarms on {alarms} of {len(pairs)} pictures"
    ) in said.heard
    assert f"{percent(exact)} of {len(pairs)} pictures get exactly" in page
    assert f"{wrong} of {len(pairs)} pictures got a wrong answer" in page
    tradeoff = text_of(results, "tradeoff")
    at_a_half, now = re.search(r"\) 0\.5 (.*) 0\.7 .* Now (.*)", tradeoff).groups()
    good = [bool(answer) for given, answer in pairs if not given]
    false, among = (sum(good), len(good)) if good else (alarms, len(pairs))
    assert now.startswith(percent(1 - found))
    assert now.endswith(f"{percent(false / among)} ({false} of {among})")
    assert at_a_half == now or options
    if job != "recall" and exact >= 0.8:
        assert len(results.suspects) == wrong
    elif job != "recall":
        disputed = {row["picture"] for row in known if row["labels"] != row["held_out"]}
        assert {"24.png"} <= {each.picture for each in results.suspects} <= disputed
        least = 0.95 - (exact - 0.5) / 2  # From 0.95 for a model that is half right, to 0.8.
        assert min(each.score for each in results.suspects) >= least
    if job.endswith("negatives"):
        cells = re.findall(r'class="wrong".*?>(\d+)<', results.report.read_text("utf-8"))
        assert sum(map(int, cells)) == wrong

    assert metrics["exact_match"] == pytest.approx(100 * exact)
    assert metrics["labels_found"] == pytest.approx(100 * found)
    for name in results.classes:
        assert percent(metrics.per_class[name]["recall"] / 100) in text_of(results, "labels")
    objects = read_rows(results.out / "objects.csv")
    assert len(objects) == sum(int(row["count"]) for row in read_rows(results.out / "counts.csv"))
    assert f"The model found {len(objects)} objects." in results.verdict
    assert f"Objects outlined {len(objects)} {len(objects)} found by the model" in page


def test_bursts_count_once_in_the_report_the_table_and_evaluate(tmp_path):
    rows = [*PLAIN, *[("", "red"), ("red", "red"), ("", "green"), ("blue", "green")] * 2]
    table = write_colours(tmp_path, rows)
    lines = [
        f"{n}.png,{label},{n // 2 if n >= 24 else n + 99}" for n, (_, label) in enumerate(rows)
    ]
    table.write_text("\n".join(["picture,labels,burst", *lines]))
    results = whatwhere.label(table, tmp_path / "out", **QUICK)
    bursts = read_rows(results.out / "bursts.csv")
    wrong = sum(row["labels"] != row["held_out"] for row in bursts)
    assert wrong >= 2
    assert f"{wrong} of 28 pictures or bursts got a wrong answer" in text_of(results)
    assert whatwhere.evaluate(results)["exact_match"] == pytest.approx(100 - 100 * wrong / 28)


def test_with_several_labels_evaluate_leads_with_whole_pictures(cli, tmp_path):
    out = whatwhere.label(
        write_colours(tmp_path, JOBS["several labels"][0]), tmp_path / "o", **QUICK
    )
    _, overall, notes = cli("evaluate", out.out).out.split("\n\n")
    assert overall.splitlines()[1].startswith("All labels right")
    assert "ccuracy" not in overall and "the best class is only one of them" in notes


def test_shuffled_labels_are_called_out_in_the_terminal(cli, tmp_path):
    rows = [(shown, COLOURED[n // 3][1]) for n, (shown, _) in enumerate(COLOURED)]
    said = cli(
        "train", write_colours(tmp_path, rows), "-o", tmp_path / "m", "--method", "colours", "-j1"
    )
    assert "nothing was learned from these labels" in said.err


def test_a_review_reaches_every_file_at_once_and_is_counted_only_while_it_is_new(tmp_path):
    table = write_colours(tmp_path)
    results = whatwhere.label(table, tmp_path / "out", **QUICK)
    assert "No picture had been reviewed" in text_of(results)
    with Store(results.out) as store:
        decide(results.out, store[0], "rejected")
        decide(results.out, store[1], "accepted")
    before = files_of(results.out)
    results.refresh()
    assert files_of(results.out).keys() == before.keys()
    coco = json.loads((results.out / "annotations.json").read_text())
    assert [image["id"] for image in coco["images"]] == list(range(2, 25))
    rejected, accepted, other, *_ = read_rows(results.out / "pictures.csv")
    assert [
        (r["objects"], r["review"], r["review_labels"]) for r in (rejected, accepted, other)
    ] == [
        ("", "rejected", "?"),
        ("1", "accepted", "green"),
        ("1", "", "?"),
    ]
    assert "the model had 1 right of 2 objects" in text_of(results)

    again = whatwhere.label(table, results.out, **QUICK)
    assert "the model had 0 right of 1 object" in again.verdict


def test_refreshing_spares_a_table_that_was_edited(tmp_path):
    results = whatwhere.label(write_colours(tmp_path), tmp_path / "out", **QUICK)
    (results.out / "counts.csv").write_text("mine")
    with pytest.raises(whatwhere.WhatwhereError, match=r"counts\.csv is in the way"):
        results.refresh()
    assert (results.out / "counts.csv").read_text() == "mine"


def test_the_report_of_predict_names_the_model_and_counts_the_finds(cli, tmp_path):
    model = tmp_path / "careful.whatwhere"
    whatwhere.train(write_colours(tmp_path / "old"), model, **QUICK)
    shown = ["red", "red", "green", "", "", "red"]
    table = write_colours(tmp_path / "new", [(colour, "?") for colour in shown])
    lines = [f"{n}.png,{'north' if n < 4 else 'south'}" for n in range(6)]
    table.write_text("\n".join(["picture,group", *lines]))
    assert cli("predict", model, table, "-o", tmp_path / "out", "-j1").code == 0
    results = whatwhere.Results(tmp_path / "out")
    page = text_of(results)
    assert "/careful.whatwhere looked at 6 pictures" in page and str(model) not in page
    assert "Pictures with a find 4 of 6" in page
    assert text_of(results, "by-class").endswith("blue 0 0 6 of 6 green 1 1 6 of 6 red 3 3 6 of 6")
    assert text_of(results, "by-group").endswith("north 4 3 red 2 green 1 south 2 1 red 1")
    assert not re.search("ccuracy|eld-out|negative pictures, so", page)


@pytest.mark.parametrize("rows", [COLOURED, COLOURED[:6], PLAIN], ids=["many", "few", "negatives"])
def test_training_without_negatives_warns_of_strangers(tmp_path, rows):
    whatwhere.train(write_colours(tmp_path, rows), progress=(terminal := Listener()), **QUICK)
    assert ("may give a label to a picture of anything" in terminal.heard) == (rows is not PLAIN)
    assert ("look strangest" in terminal.heard) == (rows is COLOURED)


def test_a_model_without_negatives_warns_when_it_predicts(cli, tmp_path):
    table, model = write_colours(tmp_path, COLOURED), tmp_path / "model"
    whatwhere.train(table, model, **QUICK).predict(tmp_path / "0.png", out=tmp_path / "out")
    assert STRANGERS in text_of(whatwhere.Results(tmp_path / "out"))
    assert STRANGERS in cli("predict", model, tmp_path / "0.png").err
