import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from colours import PLAIN, draw, write_colours

from whatwhere.cli import COMMANDS
from whatwhere.cli.console import Terminal
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.wording import duration, parse_size, size

QUICK = ("--method", "colours", "--jobs", 1)


@pytest.fixture
def table(colours, tmp_path):
    return write_colours(tmp_path / "data", [*PLAIN, ("red", "?")])


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "whatwhere", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in finished.stdout for name in COMMANDS)
    assert "typer" in finished.stderr
    assert "numpy" not in finished.stderr


def test_label_tells_of_the_data_first_and_only_on_stderr(cli, table, tmp_path):
    code, out, err = cli("label", table, "-o", tmp_path / "out", *QUICK)
    assert (code, out) == (0, "")
    counts, columns, sizes, time, *_ = err.splitlines()
    assert counts == (
        "25 pictures: 18 labelled, 6 negative, 1 unlabelled. "
        "3 classes: blue (6), green (6), red (6)."
    )
    assert columns == "Columns used: picture (pictures); labels (labels). Passed over: none."
    assert "32×32, is seen in full" in sizes
    assert "expect about" in time
    assert cli("label", table, "-o", tmp_path / "out", "--quiet", *QUICK) == (0, "", "")


def test_shrinking_is_told(cli, table, tmp_path, monkeypatch):
    monkeypatch.setattr("colours.Colours.max_pixels", 16 * 16)
    err = cli("train", table, "-o", tmp_path / "model", *QUICK).err
    assert "shrunk 2.0 times: things under about 16 pixels" in err


def test_predict_prints_json_lines_in_order_and_lists_skips_even_when_quiet(cli, table, tmp_path):
    model, data = tmp_path / "model", table.parent
    assert cli("train", table, "-o", model, *QUICK).code == 0
    pictures = [data / "3.png", data / "gone.png", data / "0.png"]
    code, out, err = cli("predict", model, *pictures, "--quiet")
    none, gone, red = map(json.loads, out.splitlines())
    assert gone.keys() == {"picture", "error", "decision"}
    assert (code, none["labels"], none["objects"], len(none["scores"])) == (0, [], [], 3)
    assert (red["picture"], red["labels"]) == (pictures[2].as_posix(), ["red"])
    assert red["objects"][0]["box"] == list(draw("red", 0)[1])
    assert "gone.png" in err
    assert cli("predict", model, *pictures, "--strict").code == 1


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--set", "raech=1"], "Did you mean reach? Its settings and their defaults are: batch=1"),
        (["--set", "reach"], "NAME=VALUE"),
        (["--set", "reach=nan"], "takes a number"),
        (["--set", "batch=1.5"], "takes a whole number"),
        (["--method", "magic"], "Choose from deep"),
        (["--device", "cuda"], "no setting device"),
        (["--recall", "99"], "like 0.99"),
        (["--jobs", "0"], "--jobs"),
        (["--format", "jpeg"], "one of coco"),
        (["--ignore", "banner.png"], "--ignore"),
        (["--background", "sky"], "no such class"),
        (["--cluster", "8786"], "tcp://HOST:8786"),
        (["--colour"], "--colour"),
    ],
)
def test_wrong_usage_exits_with_2_before_any_work(cli, table, tmp_path, colours, options, said):
    code, out, err = cli("label", table, "-o", tmp_path / "out", *QUICK, *options)
    assert (code, out) == (2, "")
    assert said in err
    assert not colours


def test_names_may_be_typed_in_any_letter_case(cli, table, tmp_path):
    options = ("--method", "Colours", "--set", "BATCH=2", "--format", "YOLO")
    assert cli("label", table, "-o", tmp_path / "out", *QUICK, *options).code == 0
    assert cli("export", tmp_path / "out", "--format", "Coco").code == 0
    assert {"yolo", "coco"} <= {path.name for path in (tmp_path / "out").iterdir()}


def test_no_commands_summary_is_cut_short(cli):
    assert "..." not in cli("--help").out.partition("Commands:")[2]


def test_a_job_that_cannot_be_done_exits_with_1(cli, table, tmp_path):
    for arguments in (
        ("label", tmp_path / "nowhere", "-o", tmp_path / "out", *QUICK),
        ("label", table, "-o", table, *QUICK),
        ("label", table, "-o", tmp_path / "out", "--cache", table, *QUICK),
        ("predict", table, table),
    ):
        code, _, err = cli(*arguments)
        assert code == 1
        assert err.splitlines()[-1].startswith(f"Error: {tmp_path}")


def test_cache_shows_trims_and_spares_other_files(cli, table, tmp_path):
    cli("train", table, "-o", tmp_path / "model", *QUICK)
    shelf = Cache.at()
    (mine := shelf.folder / "describe" / "notes.txt").write_text("mine")
    assert "in 24 entries" in cli("cache").out
    assert "of at most 5 KB" in cli("cache", "--limit", "5kb").out
    assert 0 < sum(file.size for file in shelf.files()) <= 5000
    assert cli("cache", "--trim", "5").code == 2
    assert ": 0 B of" in cli("cache", "--clear").out
    assert mine.exists()


@pytest.mark.slow
def test_demo_scores_itself_and_can_run_again(cli, tmp_path):
    for _ in range(2):
        code, out, _ = cli(
            "demo",
            "-o",
            tmp_path,
            "--set",
            "tokens=64",
            "--set",
            "steps=120",
            "--set",
            "segmenter=none",
            "-j1",
        )
        assert code == 0
    corloc, _, report = out.splitlines()
    assert float(corloc.split()[-1].rstrip("%")) >= 70
    assert report == f"Report: {tmp_path / 'report' / 'index.html'}"


def test_names_stay_text_beside_a_bar(monkeypatch):
    pty = pytest.importorskip("pty")
    reading, writing = pty.openpty()
    with os.fdopen(writing, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        patch.setenv("TERM", "xterm")
        with Terminal() as progress:
            for _ in progress.track([1], "Describing"):
                progress.say("[bold]cat[/dog] :smile: \x1b[2J")
    shown = ""
    # A terminal hands its output over in pieces, and ends with an error or with nothing.
    with suppress(OSError):
        while piece := os.read(reading, 10_000):
            shown += piece.decode(errors="replace")
    os.close(reading)
    assert "Describing" in shown
    assert "[bold]cat[/dog] :smile: \\x1b[2J" in shown


def test_sizes_and_durations():
    assert [size(parse_size(text)) for text in ("0", "1.5 g", "20GB")] == ["0 B", "1.5 GB", "20 GB"]
    assert [duration(s) for s in (0.1, 119, 7300)] == ["1 second", "119 seconds", "2 hours"]


@pytest.mark.slow
def test_a_first_answer_waits_for_nothing_that_learns_or_writes_a_folder(scenes, labelled):
    picture = scenes.folder / "fish/fish_000.jpg"
    command = ["-X", "importtime", "-m", "whatwhere", "predict", labelled / "model.whatwhere"]
    done = subprocess.run([sys.executable, *command, picture], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert '"fish"' in done.stdout and "onnxruntime" in imported
    slow = {
        "jinja2",
        "matplotlib",
        "numba",
        "sklearn",
        "scipy.ndimage._filters",
        "scipy.optimize._lsap",
    }
    assert not imported & slow
