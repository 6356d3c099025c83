"""Draw the manual's screenshots into docs/images, from real jobs on generated pictures.

It needs Chromium on the PATH. The pages' own snippets are tested on the same kinds of data.
"""

import contextlib
import io
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

import whatwhere
from benchmarks.harness import arguments
from benchmarks.plates import FLAWS, draw_plate
from whatwhere.outputs.tables import write_sheet
from whatwhere.scenes import CLASSES, draw_scene, write_scenes

WINDOW = {"width": 1200, "height": 760}
SITES = ("north", "pond", "ridge")


def write_parts(folder: Path, each: int = 15) -> None:
    """Plates to inspect: ``parts``, with a folder for each defect."""
    rng = np.random.default_rng(0)
    kinds = [(f"parts/{flaw}", flaw) for flaw in FLAWS] + [("parts/good", None)] * 2
    for number, (subfolder, flaw) in enumerate(kinds * each):
        _save(draw_plate(flaw, rng, (480, 360), 28).pixels, folder / subfolder / f"{number:03}.jpg")


def write_survey(folder: Path, each: int = 15) -> None:
    """The camera-trap page's data: a ``season``, whose first month is tagged in ``survey.csv``."""
    rng, species, tagged = np.random.default_rng(0), (*CLASSES[:2], ""), 3 * each
    tags, times = [], []
    for number in range(2 * tagged):
        site, shown = SITES[number // len(species) % len(SITES)], species[number % len(species)]
        month = datetime(2025, 5 if number < tagged else 6, 1)
        if number >= tagged:
            shares = (0.2, 0.6, 0.2) if site == "pond" else (0.6, 0, 0.4)
            shown = str(rng.choice(species, p=shares))
        hours = 24 * rng.integers(28) + rng.normal(22 if shown == species[0] else 9, 2.5)
        taken = month + timedelta(seconds=round(3600 * hours))
        name = f"season/{site}/{'may' if number < tagged else 'june'}/IMG_{number:04}.jpg"
        _save(draw_scene([shown] if shown else [], rng).pixels, folder / name, taken)
        tags.append((name, shown, site))
        times.append((name, site, taken))
    write_sheet(folder / "survey.csv", ("file", "species", "site"), tags[:tagged])
    write_sheet(folder / "season.csv", ("file", "site", "datetime"), times)


def _save(pixels: np.ndarray, path: Path, taken: datetime | None = None) -> None:
    exif = Image.Exif()
    if taken:
        exif[ExifTags.Base.DateTime] = f"{taken:%Y:%m:%d %H:%M:%S}"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=92, exif=exif)


def run_jobs(jobs: int | None) -> None:
    """In the working folder, so that the pages name no folder of this machine."""
    scenes = write_scenes(Path(), per_class=15, negatives=10, most_objects=2, size=(400, 300))
    whatwhere.label(scenes.table, "results", jobs=jobs)
    write_parts(Path())
    whatwhere.label("parts", "inspected", background="good", jobs=jobs)
    write_survey(Path())
    whatwhere.label("survey.csv", "tagged", group_column="site", jobs=jobs)
    whatwhere.load("tagged/model.whatwhere").predict(
        "season", layout="group", out="season-results", jobs=jobs
    )


def main() -> None:
    from playwright.sync_api import sync_playwright

    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images"))
    options = parser.parse_args()
    (images := options.out.absolute()).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        run_jobs(options.jobs)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(viewport=WINDOW)

            def keep(png: bytes, file: str) -> None:
                Image.open(io.BytesIO(png)).convert("RGB").save(images / file, quality=80)

            def visit(out: str) -> None:
                tab.goto(whatwhere.Results(out).report.absolute().as_uri())
                tab.evaluate("document.querySelector('nav').style.position = 'static'")

            with whatwhere.open(browser=False) as workspace:
                tab.goto(f"{workspace.address}data?path=pictures")
                keep(tab.screenshot(), "open-classes.webp")
                tab.goto(f"{workspace.address}results?out=results")
                keep(tab.screenshot(), "open-results.webp")
            visit("results")
            keep(tab.screenshot(), "verdict.webp")
            keep(tab.locator("#class-0").screenshot(), "class.webp")
            tab.locator("#class-0 figure button").first.click()
            tab.wait_for_selector("#viewer-note:empty", state="attached")
            keep(tab.locator("#viewer").screenshot(), "enlarged.webp")
            visit("inspected")
            keep(tab.locator("#class-1").screenshot(), "defects.webp")
            visit("season-results")
            top, end = (tab.locator(part).bounding_box() for part in ("#by-class", "#by-hour"))
            height = end["y"] + end["height"] - top["y"] + 32
            clip = WINDOW | {"x": 0, "y": top["y"] - 16, "height": height}
            keep(tab.screenshot(clip=clip, full_page=True), "finds.webp")
        whatwhere.Results("results")[0].plot().save(images / "plot.webp", quality=80)


if __name__ == "__main__":
    main()
