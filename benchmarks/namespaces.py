"""A job on a Dask cluster whose scheduler and two workers each have a network of their own.

One worker is killed while objects are being found, and the results must equal those of one process.
It needs Linux and root. Run it as ``unshare --net python -m benchmarks.namespaces``, so that the
machine's own network is left alone. The networks' weights must have been fetched before.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import distributed

import whatwhere
from whatwhere.scenes import write_scenes

ADDRESS = "tcp://10.77.0.2:8786"
FILES = ("annotations.json", "pictures.csv", "objects.csv", "model.whatwhere")


def ip(command: str, inside: int | None = None) -> None:
    enter = ["nsenter", "--net", "--target", str(inside)] if inside else []
    subprocess.run([*enter, "ip", *command.split()], check=True)


def start(stack: ExitStack, number: int, *arguments: str) -> subprocess.Popen:
    """Dask in a new namespace, which a cable joins to the bridge."""
    waiting = ["unshare", "--net", "sh", "-c", 'echo; read _; exec "$@"', "sh"]
    command = [*waiting, sys.executable, "-m", "dask", *arguments, "--no-dashboard"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = stack.enter_context(subprocess.Popen([*command, f"--host=10.77.0.{number}"], **pipes))
    stack.callback(process.kill)
    process.stdout.readline()
    ip(f"link add cable{number} type veth peer name eth0 netns {process.pid}")
    ip(f"link set cable{number} master bridge0 up")
    for step in (f"address add 10.77.0.{number}/24 dev eth0", "link set eth0 up", "link set lo up"):
        ip(step, process.pid)
    process.stdin.close()
    return process


class Killer(whatwhere.Progress):
    def __init__(self, victim: subprocess.Popen) -> None:
        self.victim = victim

    def track(self, items: Iterable, doing: str, total: int | None = None) -> Iterator:
        for number, item in enumerate(items):
            if (doing, number) == ("Finding objects", 2):
                self.victim.kill()
            yield item


def main() -> None:
    ip("link add bridge0 up type bridge")
    ip("address add 10.77.0.1/24 dev bridge0")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        table = write_scenes(folder / "data", per_class=5, negatives=5, unlabelled=2).table
        start(stack, 2, "scheduler")
        victim, _ = (
            start(stack, n, "worker", ADDRESS, "--nthreads=1", "--no-nanny") for n in (3, 4)
        )
        with distributed.Client(ADDRESS, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        # With so small a sample, the workers also give the other pictures their held-out scores.
        stack.enter_context(patch("whatwhere.methods.deep.detector.lesson.MOST_TOKENS", 800))
        started, options = time.perf_counter(), {"settings": {"tokens": 100}, "jobs": 1}
        there = {"cluster": ADDRESS, "progress": Killer(victim), "cache": folder / "shared"}
        whatwhere.label(table, folder / "there", **there, **options)
        print(
            f"{time.perf_counter() - started:.0f} s; a worker was lost: {victim.poll() is not None}"
        )
        whatwhere.label(table, folder / "here", cache=folder / "own", **options)
        for name in FILES:
            first, second = ((folder / side / name).read_bytes() for side in ("there", "here"))
            print(name, "is the same" if first == second else "DIFFERS")


if __name__ == "__main__":
    main()
