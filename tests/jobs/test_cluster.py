"""Jobs on a real scheduler and worker processes, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import colours as method
import pytest
from colours import PLAIN, QUICK, write_colours

import whatwhere
from whatwhere import WhatwhereError

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("colours")]

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(method.__file__).parent)}
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as run:
        try:
            yield run
        finally:
            run.kill()


def worker(folder, address):
    return dask(folder, "worker", address, "--nthreads", "1", "--no-nanny")


@pytest.fixture
def scheduler(tmp_path):
    """Its address, and its process."""
    file = tmp_path / "scheduler.json"
    with dask(tmp_path, "scheduler", "--port", "0", "--scheduler-file", file) as process:
        while not (file.exists() and file.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"], process


class Killer(whatwhere.Progress):
    """Kills a process when the tenth picture has been described."""

    def __init__(self, victim):
        self.victim = victim

    def track(self, items, doing, total=None):
        for number, item in enumerate(items):
            if (doing, number) == ("Describing", 10):
                self.victim.kill()
            yield item


def test_the_same_results_as_here_though_a_worker_dies(scheduler, tmp_path, colours):
    address, _ = scheduler
    table = write_colours(tmp_path / "data", PLAIN * 2)
    options = QUICK | {"settings": {"pause": 0.02}}
    with worker(tmp_path, address) as victim, worker(tmp_path, address):
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        there = whatwhere.label(
            table, tmp_path / "there", cluster=address, progress=Killer(victim), **options
        )
        assert victim.poll() is not None
    assert [step for step, _ in colours] == ["codebook", "learn"]
    here = whatwhere.label(table, tmp_path / "here", cache=tmp_path / "other", **options)
    for name in ("annotations.json", "pictures.csv", "model.whatwhere"):
        assert (there.out / name).read_bytes() == (here.out / name).read_bytes()


def test_no_workers_a_cache_out_of_reach_and_a_lost_scheduler(scheduler, tmp_path, monkeypatch):
    address, process = scheduler
    table = write_colours(tmp_path / "data", PLAIN * 2)
    options = QUICK | {"cluster": address, "settings": {"pause": 0.05}}
    with monkeypatch.context() as patch, pytest.raises(WhatwhereError, match="dask worker"):
        patch.setattr("whatwhere.runtime.cluster.WORKER_WAIT", 0.1)
        whatwhere.train(table, **options)
    with worker(tmp_path, address):
        # A relative folder is another one for the worker, as a local disk is on another machine.
        from whatwhere.runtime.cluster import connect

        monkeypatch.chdir(tmp_path / "data")
        with pytest.raises(WhatwhereError, match="cannot see"), connect(address, 1, Path("own")):
            pass
        with pytest.raises(WhatwhereError, match="scheduler was lost"):
            whatwhere.train(table, progress=Killer(process), **options)


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_is_not_there(tmp_path, cli, monkeypatch, listens):
    monkeypatch.setattr("whatwhere.runtime.cluster.SCHEDULER_WAIT", 0.2)
    table = write_colours(tmp_path)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        finished = cli(
            "train", table, "-o", tmp_path / "m", "--method=colours", "--cluster", address
        )
    assert finished.code == 1
    assert f"No Dask scheduler answers at {address}" in finished.err


def test_without_the_extra_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "whatwhere.runtime.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(WhatwhereError, match=r"pip install 'whatwhere\[cluster\]'"):
        whatwhere.train(write_colours(tmp_path), cluster="unused", **QUICK)
