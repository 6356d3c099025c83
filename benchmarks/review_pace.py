"""How quickly the pages answer in headless Chromium: to a click, and on 10,000 pictures."""

import hashlib
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, Playwright, sync_playwright

from benchmarks.harness import timed
from benchmarks.stores import write_store
from whatwhere.outputs.records import Record
from whatwhere.outputs.report import write_report
from whatwhere.outputs.store import Store
from whatwhere.review.edits import Edit
from whatwhere.review.server import ReviewServer

PICTURES = 10_000
PRESSES = 40
LOOK_MILLISECONDS = 300
QUIET_MILLISECONDS = 500

# From a key or a pointer's release to the end of the first frame that shows other outlines.
_STOPWATCH = """() => {
  let pressed;
  window.laps = [];
  for (const type of ["keydown", "pointerup"]) {
    addEventListener(type, (event) => (pressed = event.timeStamp));
  }
  new MutationObserver(() =>
    requestAnimationFrame(() => setTimeout(() => laps.push(performance.now() - pressed))),
  ).observe(document.getElementById("outlines"), { childList: true });
}"""


_ON_SCREEN = """([x, y]) => {
  const { width, height } = overview.getBBox();
  const point = new DOMPoint(x * width, y * height).matrixTransform(picture.getScreenCTM());
  return [point.x, point.y];
}"""


def latency_rows(out: Path, clicks: Mapping[str, Edit | None]) -> Iterator[tuple[object, ...]]:
    """Make each picture's click once it is open and embedded, and then drag a box."""
    laps: dict[str, list[float]] = {"a click": [], "a dragged box": []}
    with sync_playwright() as playwright:
        tab, address, waiting = _new_tab(playwright), _serve(out), set()
        tab.on("request", lambda request: "prepare" in request.url and waiting.add(request))
        for event in ("requestfinished", "requestfailed"):
            tab.on(event, lambda request: waiting.discard(request))

        def after_key(key: str) -> None:
            tab.keyboard.press(key)
            tab.wait_for_timeout(QUIET_MILLISECONDS)
            while waiting:
                tab.wait_for_timeout(QUIET_MILLISECONDS)

        tab.goto(address)
        tab.wait_for_selector("#picture")
        tab.evaluate(_STOPWATCH)
        for content, click in clicks.items():
            if click is None:
                continue
            _lap(tab, partial(tab.evaluate, "c => location.hash = `picture=${c}`", content))
            for _ in range(click.get("object", 0)):
                tab.keyboard.press("o")
            after_key({True: "i", False: "e", None: "n"}[click.get("include")])
            x, y = tab.evaluate(_ON_SCREEN, [click["x"], click["y"]])
            laps["a click"].append(_lap(tab, partial(tab.mouse.click, x, y)))
            after_key("n")
            tab.mouse.move(*tab.evaluate(_ON_SCREEN, [0.2, 0.2]))
            tab.mouse.down()
            tab.mouse.move(*tab.evaluate(_ON_SCREEN, [0.8, 0.8]), steps=3)
            laps["a dragged box"].append(_lap(tab, tab.mouse.up))
    for what, times in laps.items():
        yield what, len(times), *np.percentile(times, (50, 95)).tolist()


def pace_rows(real: Path) -> Iterator[tuple[str, str]]:
    """``real`` is a results folder of JPEGs."""
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, out = Path(name), Path(name, "large")
        with Store(real) as store:
            write_store(out, replace(store.job, root=folder), _repeated(store, folder))
        yield "Writing the report", f"{timed(lambda: write_report(out)):.1f} s"
        report = out / "report/index.html"
        yield "Its size", f"{report.stat().st_size / 1e6:.1f} MB"
        tab = _new_tab(playwright)
        tab.goto(report.as_uri())
        loaded = tab.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
        yield "Opening it", f"{loaded / 1000:.1f} s"

        def open_review() -> None:
            tab.goto(_serve(out))
            tab.wait_for_selector("#picture")

        yield "Starting the review, to its first picture", f"{timed(open_review):.1f} s"
        for key, what in (("ArrowRight", "Next picture"), ("a", "Accept, save, next picture")):
            tab.reload()
            tab.wait_for_selector("#picture")
            tab.evaluate(_STOPWATCH)
            laps = []
            for _ in range(PRESSES):
                tab.wait_for_timeout(LOOK_MILLISECONDS)
                laps.append(_lap(tab, partial(tab.keyboard.press, key)))
            median, slow = np.percentile(laps, (50, 95))
            yield what, f"median {median:.0f} ms, 95th percentile {slow:.0f} ms"


def _new_tab(playwright: Playwright) -> Page:
    return playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()


def _serve(out: Path) -> str:
    server = ReviewServer(out)
    threading.Thread(target=server.run, daemon=True).start()
    return server.address


def _lap(tab: Page, act: Callable[[], object]) -> float:
    """The milliseconds until the page has answered."""
    tab.evaluate("laps.length = 0")
    act()
    while not (laps := tab.evaluate("laps")):
        tab.wait_for_timeout(50)
    return float(laps[0])


def _repeated(store: Store, folder: Path) -> Iterator[Record]:
    """Each copy is a file of its own, made distinct by bytes after the JPEG's end."""
    records = [store[number] for number in range(len(store))]
    for number in range(PICTURES):
        record, path = records[number % len(records)], folder / f"{number}.jpg"
        content = record.entry.path.read_bytes() + path.name.encode()
        path.write_bytes(content)
        entry = replace(record.entry, name=path.name, path=path)
        yield replace(record, entry=entry, digest=hashlib.sha256(content).hexdigest())
