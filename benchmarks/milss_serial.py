"""How much of `label` with `milss` a second worker cannot share, in CPU-seconds of one worker.

Unlike `benchmarks.speed workers-milss`, it needs no idle machine. It leaves out the start of the
workers and their waits for each other, so the gain that it allows is an upper bound.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import whatwhere
from benchmarks.harness import arguments, print_table, write_table
from whatwhere.data import Entry, read_dataset

SHARED = {
    "Describing": "jobs.learning.describe_all",
    "Encoding": "jobs.learning.encode_all",
    "The vocabulary tree's distances": "methods.milss.vocabulary_tree._descend",
    "Boosting": "methods.milss.learning.boost_classes",
    "Outlining": "jobs.label._outline",
}
SERIAL = {
    "The rest of the codebook": "methods.milss.pipeline.Milss.fit_codebook",
    "Learning outlines": "methods.milss.location.learn_word_odds",
    "Bins, histograms and ridge regression": "methods.milss.learning.learn_classes",
}
REST = "Folds, report and tables"


class Clock:
    """Gives each moment to the innermost stage that is running."""

    def __init__(self) -> None:
        self.seconds, self._running, self._last = Counter[str](), [REST], time.process_time()

    def charge(self) -> None:
        now = time.process_time()
        self.seconds[self._running[-1]] += now - self._last
        self._last = now

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.charge()
        self._running.append(name)
        yield
        self.charge()
        self._running.pop()


def measure(entries: Sequence[Entry], **settings: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as patches:
        folder, clock = Path(scratch), Clock()
        for name, path in (SHARED | SERIAL).items():
            original = resolve_name(f"whatwhere.{path}")
            patches.enter_context(patch(f"whatwhere.{path}", clock.stage(name)(original)))
        table, out, cache = write_table(folder / "labels.csv", entries), folder / "o", folder / "c"
        whatwhere.label(table, out, method="milss", settings=settings, jobs=1, cache=cache)
        clock.charge()
    return clock.seconds


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--every", type=int, default=1, help="take every Nth picture")
    options = parser.parse_args()
    entries = read_dataset(options.data / "caltech101" / "four-train.csv").entries
    # Loads the libraries and the compiled kernels.
    measure(entries[::140], samples=300, stumps=10)
    seconds = measure(entries := entries[:: options.every])
    rows = ([name, spent, "yes" if name in SHARED else "no"] for name, spent in seconds.items())
    print_table(["Stage", "CPU-seconds", "Shared out"], rows)
    serial = 1 - sum(seconds[name] for name in SHARED) / seconds.total()
    print(f"{len(entries)} pictures: {serial:.0%} of {seconds.total():.1f} s is serial.")
    print(f"Two workers can be at most {2 / (1 + serial):.2f} times as fast as one.")


if __name__ == "__main__":
    main()
