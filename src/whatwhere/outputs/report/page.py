"""A results folder as one page that needs no other file, no script and no network."""

import math
import shlex
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from whatwhere.data.ignore import IgnoredArea
from whatwhere.outputs.records import count_strong
from whatwhere.outputs.report.galleries import Galleries
from whatwhere.outputs.report.mistakes import Mistakes
from whatwhere.outputs.report.survey import Survey
from whatwhere.outputs.store import Store
from whatwhere.runtime.atomic import write_bytes

PAGE = Path("report", "index.html")


def write_report(
    out: Path, *, shown_as: Path | None = None, ignored: IgnoredArea | None = None
) -> Path:
    """Write the report of the results folder ``out``, and return its path.

    Args:
        shown_as: Where the folder will lie, if it is yet to be moved.
        ignored: What the model never sees, and so cannot take as a shortcut.
    """
    folder = shown_as or out
    with Store(out) as store:
        survey = Survey.of(store)
        galleries = Galleries(store, survey)
        rows = survey.judged
        judged = survey.given[rows], survey.answers[rows], survey.probabilities[rows]
        mistakes = None
        if rows.any():
            mistakes = Mistakes.of(store.job.classes, *judged, exclusive=store.job.exclusive)
        page = _templates().get_template("report.html")
        html = page.render(
            name=folder.resolve().name,
            folder=shlex.quote(str(folder)),
            job=store.job,
            pictures=len(store),
            labelled=survey.given.any(axis=1).sum(),
            unlabelled=(~survey.known).sum(),
            bursts=survey.bursts,
            skipped=store.skipped,
            mistakes=mistakes,
            classes=galleries.classes(),
            shortcuts=galleries.shortcuts(ignored),
            suspects=galleries.suspects(),
            suspect_count=len(store.suspects),
            strong_count=count_strong(store.suspects),
            not_found=galleries.not_found(),
            not_found_count=survey.not_found.any(axis=1).sum(),
            unusual=galleries.unusual(),
            jpegs=galleries.thumbnails.jpegs,
        )
    # A file name need not be valid Unicode.
    write_bytes(out / PAGE, html.encode(errors="replace"))
    return out / PAGE


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("whatwhere.outputs.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number="{:,}".format, counted=_counted, percent=_percent)
    return templates


def _counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{100 * share:.1f}".removesuffix(".0") + "%"
