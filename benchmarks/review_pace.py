"""Both pages in headless Chromium, on a real job's records repeated to 10,000 pictures."""

import hashlib
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.harness import timed
from benchmarks.stores import write_store
from whatwhere.outputs.records import Record
from whatwhere.outputs.report import write_report
from whatwhere.outputs.store import Store
from whatwhere.review.server import ReviewServer

PICTURES = 10_000
PRESSES = 40
LOOK_MILLISECONDS = 250

# From the key to the end of the first frame that shows the next picture.
_STOPWATCH = """() => {
  let pressed;
  window.laps = [];
  addEventListener("keydown", (event) => (pressed = event.timeStamp));
  new MutationObserver(() =>
    requestAnimationFrame(() => setTimeout(() => laps.push(performance.now() - pressed))),
  ).observe(document.getElementById("picture"), { childList: true });
}"""


def pace_rows(real: Path) -> Iterator[tuple[str, str]]:
    """``real`` is a results folder of JPEGs."""
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, out = Path(name), Path(name, "large")
        with Store(real) as store:
            write_store(out, replace(store.job, root=folder), _repeated(store, folder))
        yield "Writing the report", f"{timed(lambda: write_report(out)):.1f} s"
        report = out / "report/index.html"
        yield "Its size", f"{report.stat().st_size / 1e6:.1f} MB"
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(report.as_uri())
        loaded = tab.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
        yield "Opening it", f"{loaded / 1000:.1f} s"

        def open_review() -> None:
            server = ReviewServer(out)
            threading.Thread(target=server.run, daemon=True).start()
            tab.goto(server.address)
            tab.wait_for_selector("#picture image")

        yield "Starting the review, to its first picture", f"{timed(open_review):.1f} s"
        for key, what in (("ArrowRight", "Next picture"), ("a", "Accept, save, next picture")):
            tab.reload()
            tab.wait_for_selector("#picture image")
            tab.evaluate(_STOPWATCH)
            for done in range(1, PRESSES + 1):
                tab.wait_for_timeout(LOOK_MILLISECONDS)
                tab.keyboard.press(key)
                while tab.evaluate("laps.length") < done:
                    tab.wait_for_timeout(50)
            median, slow = np.percentile(tab.evaluate("laps"), (50, 95))
            yield what, f"median {median:.0f} ms, 95th percentile {slow:.0f} ms"


def _repeated(store: Store, folder: Path) -> Iterator[Record]:
    """Each copy is a file of its own, made distinct by bytes after the JPEG's end."""
    records = [store[number] for number in range(len(store))]
    for number in range(PICTURES):
        record, path = records[number % len(records)], folder / f"{number}.jpg"
        content = record.entry.path.read_bytes() + path.name.encode()
        path.write_bytes(content)
        entry = replace(record.entry, name=path.name, path=path)
        yield replace(record, entry=entry, digest=hashlib.sha256(content).hexdigest())
