"""``predict -o`` killed midway and run again; and 100,000 small pictures, then 100 more.

The pictures are generated scenes of 96 × 72 pixels, no two alike, at 20 sites and with times in
their EXIF. The model is ``bag`` with 30 words, the quickest real one, against which the work on
pictures that are done already weighs most. Each run is the command itself, start-up, JSON lines,
tables and report included. It needs Linux or macOS.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from PIL import ExifTags, Image

import whatwhere
from benchmarks.harness import arguments, print_table
from whatwhere.scenes import CLASSES, draw_scene, write_scenes

SIZE, SITES, SCENES, MORE = (96, 72), 20, 120, 100
TABLES = ("pictures.csv", "objects.csv", "counts.csv", "events.csv", "sites.csv")


class Ran(NamedTuple):
    """A run of the command. Its processor time counts its workers, and its memory does not."""

    seconds: float
    processor: float
    megabytes: float
    lines: list[str]
    kept: int


@cache
def scene(number: int) -> np.ndarray:
    """A third of them show an animal."""
    shown = [CLASSES[number % 2]] if number % 3 == 0 else []
    return draw_scene(shown, np.random.default_rng(number), SIZE).pixels


def write_season(folder: Path, numbers: range) -> Path:
    """Pictures by their numbers."""
    for number in numbers:
        rng, exif = np.random.default_rng(number), Image.Exif()
        grain = rng.integers(-3, 4, (*SIZE[::-1], 1))
        pixels = (scene(int(rng.integers(SCENES))) + grain).clip(0, 255).astype(np.uint8)
        taken = datetime(2025, 5, 1) + timedelta(minutes=number + rng.uniform(0, SITES))
        exif[ExifTags.Base.DateTime] = f"{taken:%Y:%m:%d %H:%M:%S}"
        (site := folder / f"site{number % SITES:02}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(site / f"IMG_{number:06}.jpg", quality=92, exif=exif)
    return folder


def peak_megabytes(job: psutil.Process) -> float:
    """Sampled until it has gone. The system's own figure starts from what its parent holds."""
    peak = 0
    with suppress(psutil.NoSuchProcess):
        while resident := job.memory_info().rss:
            peak = max(peak, resident)
            time.sleep(0.1)
    return peak / 1e6


def predict(model: Path, pictures: Path, out: Path, jobs: int, kill_at: int | None = None) -> Ran:
    """Run it to its end, or until it has printed ``kill_at`` lines."""
    command = ["predict", model, pictures, "--layout", "group", "-o", out, f"--jobs={jobs}"]
    with (
        tempfile.TemporaryFile("w+") as printed,
        tempfile.TemporaryFile("w+") as said,
        ThreadPoolExecutor(1) as sampler,
    ):
        started = time.perf_counter()
        job = subprocess.Popen(
            [sys.executable, "-m", "whatwhere", *command],
            stdout=printed if kill_at is None else subprocess.PIPE,
            stderr=said,
            text=True,
        )
        peak = sampler.submit(peak_megabytes, psutil.Process(job.pid))
        for count, line in enumerate(job.stdout or (), 1):
            printed.write(line)
            if count == kill_at:
                os.kill(job.pid, 9)
        _, job.returncode, usage = os.wait4(job.pid, 0)
        seconds = time.perf_counter() - started
        printed.seek(0)
        said.seek(0)
        lines, messages = printed.readlines(), said.read()
    if job.returncode and kill_at is None:
        raise SystemExit(messages)
    kept = re.search(r"answers for ([\d,]+)", messages)
    return Ran(
        seconds,
        usage.ru_utime + usage.ru_stime,
        peak.result(),
        lines,
        int(kept[1].replace(",", "")) if kept else 0,
    )


def killed(folder: Path, model: Path, count: int, jobs: int) -> None:
    pictures = write_season(folder / "few", range(count))
    whole = predict(model, pictures, folder / "whole", jobs)
    stopped = predict(model, pictures, folder / "resumed", jobs, kill_at=count // 2)
    resumed = predict(model, pictures, folder / "resumed", jobs)
    same = resumed.lines == whole.lines and all(
        (folder / "whole" / name).read_bytes() == (folder / "resumed" / name).read_bytes()
        for name in TABLES
    )
    print_table(
        ["Pictures", "Printed before the kill", "Of those, redone", "Same lines and tables"],
        [[count, len(stopped.lines), len(stopped.lines) - resumed.kept, same]],
    )


def grown(folder: Path, model: Path, count: int, few: int, jobs: int, *, copies: bool) -> None:
    pictures = folder / "season"

    def run(total: int, kept: int) -> Ran:
        ran = predict(model, pictures, folder / "results", jobs)
        assert (len(ran.lines), ran.kept) == (total, kept)
        return ran

    def add(numbers: range) -> Ran:
        write_season(pictures, numbers)
        return run(numbers.stop, numbers.start)

    def copy(numbers: range) -> Ran:
        originals = sorted(pictures.glob("*/*.jpg"))
        for number, original in zip(numbers, cycle(originals)):
            original.with_name(f"IMG_{number:06}.jpg").hardlink_to(original)
        return run(numbers.stop, numbers.stop)

    def row(name: str, ran: Ran) -> list[object]:
        runs.append(ran)
        return [name, ran.seconds, ran.processor, ran.megabytes]

    def rows() -> Iterator[list[object]]:
        yield row(f"{few:,} pictures", add(range(few)))
        yield row(f"{MORE} more", add(range(few, few + MORE)))
        rest = range(few + MORE, count)
        yield row(f"Up to {count:,}" + ", by copies" * copies, (copy if copies else add)(rest))
        yield row(f"{MORE} more", add(range(count, count + MORE)))

    runs: list[Ran] = []
    print_table(["Run", "Seconds", "Processor seconds", "Peak MB"], rows())
    first, second, long, last = (ran.processor for ran in runs)
    each = (first - second) / (few - MORE)
    whole = long + each * (count if copies else few + MORE)
    print(
        f"A picture takes {1000 * each:.1f} ms of processor time, so one run over {count:,} takes "
        f"{whole:,.0f} s. The last run took {100 * last / whole:.2f}% of that."
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["killed", "grown"])
    parser.add_argument("--few", type=int, default=2000, help="the pictures of the short runs")
    parser.add_argument("--pictures", type=int, default=100_000, help="those of the long run")
    parser.add_argument(
        "--copies",
        action="store_true",
        help="fill the long run with copies, which skip the model, and add the model's time to it",
    )
    parser.add_argument("--keep", type=Path, help="a new folder to work in, which then stays")
    options = parser.parse_args()
    if not MORE < options.few < options.pictures - MORE:
        parser.error(f"--few must be over {MORE}, and that much under --pictures.")
    jobs = options.jobs or os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as name:
        folder = options.keep or Path(name)
        tagged = write_scenes(folder / "tagged", classes=CLASSES[:2], negatives=24, size=SIZE)
        model, cache = folder / "model.whatwhere", folder / "cache"
        settings = {"words": 30}
        whatwhere.train(tagged.table, model, method="bag", settings=settings, cache=cache, jobs=1)
        if options.part == "killed":
            killed(folder, model, options.few, jobs)
        else:
            grown(folder, model, options.pictures, options.few, jobs, copies=options.copies)


if __name__ == "__main__":
    main()
