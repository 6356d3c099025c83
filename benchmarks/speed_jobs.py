"""Whole commands, timed from outside as a user would time them."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import psutil

import whatwhere
from benchmarks.harness import Ratio, timed, write_table
from benchmarks.inventory import chosen, write_boxes
from benchmarks.speed_backbone import sam_seconds, torch_seconds
from whatwhere.data import Entry, read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.scenes import write_scenes

WHATWHERE = (sys.executable, "-m", "whatwhere")
TABLES = {"deep": "voc07/trainval.csv", "milss": "caltech101/four-train.csv"}
MANY_CLASSES = "caltech101/pictures"

UNITS = {"second": 1, "minute": 60, "hour": 3600}
FORECAST = re.compile(rf"whole job should take \D*([\d.]+) ({'|'.join(UNITS)})")


class Cost(NamedTuple):
    """What a job took.

    Attributes:
        gigabytes: The peak of all processes' resident memory, shared pages counted in each.
        central_seconds: The CPU time of the first process, which a cluster cannot share out.
        forecast: Its whole seconds, as it had foretold them a tenth of the way in.
    """

    seconds: float
    gigabytes: float
    cache_bytes: int
    central_seconds: float
    worker_seconds: float
    forecast: float


@dataclass
class Jobs:
    """Runs ``label``, each job from an empty cache unless it names an earlier one's."""

    data: Path
    scratch: Path
    cores: int
    every: int = 1
    peer_pictures: int = 30
    many_classes: str = MANY_CLASSES
    _costs: dict[str, Cost] = field(default_factory=dict)

    def against_torch(self) -> Iterator[Ratio]:
        entries = self._entries(TABLES["deep"])
        before = torch_seconds(self.cores)
        first = self._standard("deep", self.cores)
        again = self._label(f"deep-{self.cores}", _one_changed(entries), "deep", self.cores)
        boxes = write_boxes(
            self.scratch / "ten.json", chosen(entries, 10), read_truth(self.data / "voc07")
        )
        taught = self._label(f"deep-{self.cores}", entries, "deep", self.cores, "--examples", boxes)
        peer = len(entries) * (before + sam_seconds(self.cores, self.peer_pictures))
        against = "the DINOv2 pass and SAM 2.1 tiny's encoder at 1024², in torch"
        note = (
            f"{len(entries)} pictures, {self.cores} cores, peak {first.gigabytes:.2f} GB, "
            f"{first.cache_bytes / len(entries) / 1e6:.2f} MB of cache a picture; "
            "the peer is timed on a sample, and scaled"
        )
        yield Ratio("`deep`: `label` on VOC07, empty cache", against, first.seconds, peer, note)
        yield Ratio(
            "The same again, one label changed", "its own first run", again.seconds, first.seconds
        )
        yield Ratio("… with ten pictures corrected", "the same", taught.seconds, first.seconds)
        yield Ratio("The first run's forecast", "its true time", first.forecast, first.seconds)

    def without_segmenter(self) -> Ratio:
        entries, before = self._entries(TABLES["deep"]), torch_seconds(self.cores)
        ours = self._label("colour", entries, "deep", self.cores, "--set", "segmenter=none")
        peer = len(entries) * (before + torch_seconds(self.cores)) / 2
        work, note = "`label` on VOC07 with `segmenter=none`", f"{len(entries)} pictures"
        return Ratio(
            work, "the DINOv2 pass: `transformers`, fp32, 500 tokens", ours.seconds, peer, note
        )

    def two_workers(self, method: str) -> Ratio:
        two, one = (self._standard(method, cores).seconds for cores in (2, 1))
        gain = _second_core_gain()
        pictures = len(self._entries(TABLES[method]))
        note = f"{pictures} pictures; the second core makes torch's forward pass {gain:.2f}× faster"
        return Ratio(f"`{method}`: `label` with two workers", "one", two, one, note)

    def small_job(self) -> Iterator[Ratio]:
        """Few pictures a class, so that learning weighs most."""
        entries = self._entries(self.many_classes)[::10]
        two, one = (self._once(f"tenth-{cores}", entries, "deep", cores) for cores in (2, 1))
        again = self._label("tenth-2", _one_changed(entries), "deep", 2)
        work = f"`deep`: `label` on {len(entries)} pictures of {self.many_classes}, two workers"
        yield Ratio(work, "one", two.seconds, one.seconds)
        yield Ratio(
            "The same again, one label changed", "its own first run", again.seconds, two.seconds
        )

    def tenfold(self) -> Iterator[Ratio]:
        entries = self._entries(self.many_classes)
        few = self._once(f"tenth-{self.cores}", entries[::10], "deep", self.cores)
        many = self._label("whole", entries, "deep", self.cores)
        work = f"`deep`: `label` on {len(entries)} pictures of {self.many_classes}"
        against = f"{len(entries[::10])} of them"
        for cost, count in ((few, len(entries[::10])), (many, len(entries))):
            yield Ratio(
                f"The forecast for {count} of them", "its true time", cost.forecast, cost.seconds
            )
        added = len(entries) - len(entries[::10])
        each = Cost(*((more - less) / added for more, less in zip(many, few, strict=True)))
        note = (
            f"each further picture costs {each.worker_seconds * 1e3:.0f} ms on a worker, "
            f"{each.central_seconds * 1e3:.1f} ms centrally and {each.cache_bytes / 1e6:.2f} MB "
            f"of cache; so a million take {each.worker_seconds * 1e6 / 3600:.0f} core-hours, "
            f"{each.central_seconds * 1e6 / 3600:.1f} more centrally, "
            f"and {each.cache_bytes / 1e3:.0f} GB"
        )
        yield Ratio(work, against, many.seconds, few.seconds, note)
        yield Ratio(
            "Its peak memory, all processes", against, many.gigabytes, few.gigabytes, unit="GB"
        )

    def central(self) -> Ratio:
        """What ``predict -o`` leaves to the first process, once its workers are under way."""
        entries, cores = self._entries(self.many_classes), max(self.cores, 2)
        (folder := self.scratch / "central").mkdir()
        options = {"cache": folder / "cache", "jobs": cores}
        model = whatwhere.train(write_table(folder / "labels.csv", entries[::50]), **options)
        answers = model.stream([e.path for e in entries[25::50]], out=folder / "out", **options)
        clocks = np.array([(time.process_time(), cores * time.perf_counter()) for _ in answers])
        ours, theirs = 1e3 * np.diff(clocks[len(clocks) // 10 :], axis=0).mean(axis=0)
        work = "`predict -o`: a new picture, in the first process"
        return Ratio(work, "on all cores", ours, theirs, unit="ms")

    def _entries(self, name: str) -> Sequence[Entry]:
        return read_dataset(self.data / name).entries[:: self.every]

    def _standard(self, method: str, cores: int) -> Cost:
        return self._once(f"{method}-{cores}", self._entries(TABLES[method]), method, cores)

    def _once(self, name: str, entries: Sequence[Entry], method: str, cores: int) -> Cost:
        """A job that several rows share."""
        if name not in self._costs:
            self._costs[name] = self._label(name, entries, method, cores)
        return self._costs[name]

    def _label(
        self, name: str, entries: Sequence[Entry], method: str, cores: int, *options: str | Path
    ) -> Cost:
        # The first job of a method compiles its kernels and fetches its weights.
        if not (warm := self.scratch / f"warm-{method}").exists():
            _run_label(write_scenes(warm, per_class=2, negatives=2).table, method, 1)
        (folder := self.scratch / name).mkdir(exist_ok=True)
        return _run_label(write_table(folder / "labels.csv", entries), method, cores, *options)


def _one_changed(entries: Sequence[Entry]) -> list[Entry]:
    other = next(entry.labels for entry in entries if entry.labels != entries[0].labels)
    return [replace(entries[0], labels=other), *entries[1:]]


@cache
def _second_core_gain() -> float:
    return torch_seconds(1) / torch_seconds(2)


def start_up() -> Ratio:
    commands = ([*WHATWHERE, "--help"], [sys.executable, "-c", "import typer, rich.console"])
    rounds = [
        [timed(lambda c=c: subprocess.run(c, capture_output=True, check=True)) for c in commands]
        for _ in range(21)
    ]
    ours, theirs = map(median, zip(*rounds, strict=True))
    return Ratio("`whatwhere --help`", "`import typer, rich.console`", ours, theirs, "median of 21")


def _run_label(table: Path, method: str, cores: int, *more: str | Path) -> Cost:
    out, cache = table.with_name("out"), table.with_name("cache")
    options = ["-o", out, "--cache", cache, "--method", method, "--jobs", str(cores)]
    started, peak, log, forecasts = time.perf_counter(), 0, table.with_name("log.txt"), []
    with log.open("w") as file:
        job = psutil.Popen([*WHATWHERE, "label", table, *options, *more], stderr=file)
    while job.poll() is None:
        with suppress(psutil.NoSuchProcess):
            times = job.cpu_times()
            family = [job, *job.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        for count, unit in FORECAST.findall(log.read_text())[len(forecasts) :]:
            forecasts.append((time.perf_counter() - started, float(count) * UNITS[unit]))
        time.sleep(0.2)
    seconds = time.perf_counter() - started
    if job.returncode:
        raise SystemExit(f"whatwhere label {table} failed: {log.read_text()}")
    cached = sum(path.stat().st_size for path in cache.rglob("*.arrays"))
    workers = times.children_user + times.children_system
    foretold = [np.nan, *(at + left for at, left in forecasts if at <= seconds / 10)][-1]
    return Cost(seconds, peak / 1e9, cached, times.user + times.system, workers, foretold)
