"""A job ends with the words at the top of its report."""

import pytest
from colours import PLAIN, write_colours

import whatwhere
from whatwhere.model.held_out import STRANGERS

pytestmark = [pytest.mark.usefixtures("colours"), pytest.mark.slow]

COLOURED = [row for row in PLAIN * 2 if row[0]]
QUICKLY = ("--method", "colours", "-j1")


def test_label_and_predict_end_with_the_verdict_and_its_cautions(cli, tmp_path):
    table, out, new = write_colours(tmp_path, COLOURED), tmp_path / "out", tmp_path / "new"
    labelled = cli("label", table, "-o", out, *QUICKLY).err
    predicted = cli("predict", out / "model.whatwhere", tmp_path / "0.png", "-o", new, "-j1").err
    for said, folder in ((labelled, out), (predicted, new)):
        assert whatwhere.Results(folder).verdict in said
        assert said.count(STRANGERS) == 1


def test_only_a_job_that_learned_nothing_speaks_when_quiet(cli, tmp_path):
    shuffled = [(shown, COLOURED[n // 3][1]) for n, (shown, _) in enumerate(COLOURED)]
    for name, rows in (("good", COLOURED), ("shuffled", shuffled)):
        table, out = write_colours(tmp_path / name, rows), tmp_path / name / "out"
        said = cli("label", table, "-o", out, "--quiet", *QUICKLY).err
        page = whatwhere.Results(out).report.read_text("utf-8")
        for text in (said, page):
            assert ("Nothing was learned" in text) == (rows is shuffled)


def test_the_terminal_counts_a_burst_once(cli, tmp_path):
    table = write_colours(tmp_path, [*PLAIN, *[("red", "red")] * 4])
    header, *rows = table.read_text().splitlines()
    rows = [f"{row},{min(n, len(PLAIN))}" for n, row in enumerate(rows)]
    table.write_text("\n".join([f"{header},burst", *rows]))
    assert "of 25 pictures or bursts" in cli("train", table, "-o", tmp_path / "m", *QUICKLY).err
