"""Interrupts, kills, full disks and other people's files."""

import errno
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import colours as method
import psutil
import pytest
from colours import PLAIN, QUICK, files_of, write_colours

import whatwhere
from whatwhere import WhatwhereError
from whatwhere.runtime.atomic import PARTIAL

CHANGED = [("red", "blue"), *PLAIN[1:]]


@pytest.fixture
def out(colours, tmp_path):
    """A finished job, whose table has changed since."""
    folder = whatwhere.label(write_colours(tmp_path / "data"), tmp_path / "out", **QUICK).out
    write_colours(tmp_path / "data", CHANGED)
    return folder


def again(out, **options):
    return whatwhere.label(out.parent / "data/labels.csv", out, **QUICK | options)


def start(table, out, *options):
    command = ["label", table, "-o", out, "--method", "colours", *options]
    return subprocess.Popen(
        [sys.executable, method.__file__, *command],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


@pytest.mark.skipif(os.name != "posix", reason="sends signals to a process group")
@pytest.mark.parametrize("stop", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
@pytest.mark.slow
def test_a_stopped_job_leaves_results_whole_and_no_worker_and_resumes(out, colours, stop):
    before, table = files_of(out), write_colours(out.parent / "data", PLAIN * 3)
    with start(table, out, "--set", "pause=0.2", "--jobs", "2") as job:
        assert any("a picture: expect" in line for line in job.stderr)
        workers = psutil.Process(job.pid).children()
        # A terminal sends Ctrl-C to the whole group; a kill reaches the parent alone.
        (os.killpg if stop == signal.SIGINT else os.kill)(job.pid, stop)
        said = job.stderr.read()
    if stop == signal.SIGINT:
        assert job.returncode == 130
        assert "resumes" in said
        assert "Traceback" not in said
    _, left = psutil.wait_procs(workers, timeout=1)
    assert workers
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
    assert files_of(out) == before
    colours.clear()
    assert len(again(out)) == 72
    assert colours.count(("describe", None)) <= 48 - 5


@pytest.mark.parametrize(
    ("step", "failure"),
    [
        ("StoreWriter.add", sqlite3.OperationalError("database or disk is full")),
        ("write_coco", OSError(errno.ENOSPC, "No space left on device")),
        ("write_page", OSError(errno.ENOSPC, "No space left on device")),
        ("write_page", KeyboardInterrupt()),
    ],
)
def test_a_failure_while_writing_changes_no_file(out, monkeypatch, step, failure):
    def fail(*_, **__):
        raise failure

    before = files_of(out)
    monkeypatch.setattr(f"whatwhere.outputs.folder.{step}", fail)
    with pytest.raises((WhatwhereError, KeyboardInterrupt), match=r"Free some space|^$"):
        again(out)
    assert files_of(out) == before


def test_a_real_limit_on_file_size_gives_a_message_and_changes_no_file(out, cli):
    resource = pytest.importorskip("resource")
    before, limits = files_of(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        finished = cli(
            "label", out.parent / "data/labels.csv", "-o", out, "--method", "colours", "-j1"
        )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert finished.code == 1
    assert "could not be written" in finished.err
    assert files_of(out) == before


def test_a_stop_between_two_renames_is_mended_by_the_same_command(out, monkeypatch):
    rename, moved = Path.replace, []

    def falter(path, target):
        if target.parent == out and not target.name.startswith("."):
            if len(moved) == 3:
                raise KeyboardInterrupt
            moved.append(target)
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", falter)
        again(out)
    assert again(out).suspects[0].picture == "0.png"


def test_other_files_stay_and_a_killed_jobs_leavings_go(out):
    (out / "notes.txt").write_text("mine")
    (out / "report" / "figure.png").write_text("mine")
    (out / f"{PARTIAL}old").mkdir()
    (out / f"{PARTIAL}running").mkdir()
    os.utime(out / f"{PARTIAL}old", (0, 0))
    again(out)
    assert (out / "notes.txt").read_text() == (out / "report/figure.png").read_text() == "mine"
    assert [path.name for path in out.glob(f"{PARTIAL}*")] == [f"{PARTIAL}running"]


@pytest.mark.parametrize("name", ["annotations.json", "pictures.csv", "report", "model.whatwhere"])
def test_a_users_file_of_the_same_name_stops_the_job_before_it_starts(colours, tmp_path, name):
    table = write_colours(tmp_path / "data")
    (tmp_path / name).write_text("mine")
    with pytest.raises(WhatwhereError, match=f"{name} is in the way"):
        whatwhere.label(table, tmp_path, **QUICK)
    assert (tmp_path / name).read_text() == "mine"
    assert not colours


def test_an_edited_result_is_the_users(out):
    (out / "pictures.csv").write_text("my corrections")
    with pytest.raises(WhatwhereError, match="changed since"):
        again(out)


def test_train_replaces_only_a_model(colours, tmp_path):
    table = write_colours(tmp_path)
    for place in (table, tmp_path, table / "model"):
        with pytest.raises(WhatwhereError, match=r"not a model|is a file"):
            whatwhere.train(table, place, **QUICK)
    assert not colours
    for seed in (0, 1):
        whatwhere.train(table, tmp_path / "model", seed=seed, **QUICK)
    assert whatwhere.load(tmp_path / "model").predictor.extractor.seed == 1


def test_two_jobs_share_a_cache(colours, tmp_path):
    table = write_colours(tmp_path / "data")
    jobs = [start(table, tmp_path / name, "--set", "pause=0.02", "-j1") for name in "ab"]
    for job in jobs:
        assert "Report" in job.communicate()[1]
    assert list(whatwhere.Results(tmp_path / "a")) == list(whatwhere.Results(tmp_path / "b"))


def test_a_damaged_store_is_mended_by_the_same_command(out):
    (out / "results.sqlite").write_bytes(b"")
    with pytest.raises(WhatwhereError, match=r"damaged.*run the job again"):
        whatwhere.Results(out)
    assert len(again(out)) == 24


@pytest.mark.slow
def test_the_folder_is_written_though_nothing_reads_the_lines(out, tmp_path):
    command = ["predict", out / "model.whatwhere", tmp_path / "data", "-o", tmp_path / "new", "-j1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, method.__file__, *command], **pipes) as job:
        job.stdout.close()
        said = job.stderr.read()
    assert (job.returncode, said.count(b"Going on"), b"Traceback" in said) == (0, 1, False)
    assert len(whatwhere.Results(tmp_path / "new")) == 24
