import pytest
from colours import QUICK, read_rows, write_colours
from staged_jobs import decide

import whatwhere
from whatwhere.outputs.store import Store


@pytest.mark.slow
def test_report_takes_in_a_review_and_prints_the_verdict(cli, colours, tmp_path):
    results = whatwhere.label(write_colours(tmp_path), tmp_path / "out", **QUICK)
    with Store(results.out) as store:
        decide(results.out, store[0], "accepted")
    finished = cli("report", results.out)
    assert (finished.code, finished.out.strip()) == (0, results.verdict)
    for text in (finished.out, results.report.read_text("utf-8")):
        assert "the model had 1 right of 1 object" in text
    assert read_rows(results.out / "pictures.csv")[0]["review"] == "accepted"


def test_a_folder_without_results_is_named_and_left_alone(cli, tmp_path):
    finished = cli("report", tmp_path)
    assert finished.code and str(tmp_path) in finished.err
    assert not any(tmp_path.iterdir())
