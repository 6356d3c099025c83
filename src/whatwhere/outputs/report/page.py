"""A results folder as one page, which needs no other file and no network."""

import base64
import hashlib
import math
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path, PureWindowsPath

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from whatwhere.data.ignore import IgnoredArea
from whatwhere.drawing.overlay import colour
from whatwhere.model.predictor import UNUSUAL as UNUSUAL_CLASS
from whatwhere.outputs.assessment import Assessment
from whatwhere.outputs.class_names import lasting_order
from whatwhere.outputs.decisions import Decision, Decisions
from whatwhere.outputs.findings import with_limits
from whatwhere.outputs.lapses import lapses
from whatwhere.outputs.records import count_strong
from whatwhere.outputs.report.activity import Activity
from whatwhere.outputs.report.catalogue import Catalogue
from whatwhere.outputs.report.finds import Census
from whatwhere.outputs.report.galleries import Galleries
from whatwhere.outputs.report.mistakes import Mistakes
from whatwhere.outputs.report.thumbnails import Show, Thumbnails
from whatwhere.outputs.reviewed import RenamedStore
from whatwhere.outputs.season import Season
from whatwhere.outputs.store import Store
from whatwhere.outputs.survey import Survey
from whatwhere.outputs.verdict import UNUSUAL, JobVerdict, typed, verdict_on
from whatwhere.runtime.atomic import write_bytes
from whatwhere.runtime.paths import is_absolute, plain
from whatwhere.runtime.wording import counted, duration, listed

PAGE = Path("report", "index.html")

LEAST_TREATMENT = 0.1
"""A smaller share of a way of outlining goes unsaid."""


def write_report(out: Path, *, ignored: IgnoredArea | None = None) -> Path:
    """Write the report of the results folder ``out``, and return its path."""
    with RenamedStore(out) as store:
        write_page(out / PAGE, store, Decisions(out).all(), out, ignored)
    return out / PAGE


def write_page(
    path: Path,
    store: Store,
    decisions: Mapping[str, Decision],
    out: Path,
    ignored: IgnoredArea | None,
    survey: Survey | None = None,
    season: Season | None = None,
) -> JobVerdict:
    """Write a store's report to ``path``, and return the verdict at its top.

    Args:
        out: Where the results folder will lie.
        ignored: What the model never sees, and so cannot take as a shortcut.
        survey: The store's, if it has been made already.
        season: Its sites and events, if it has any.
    """
    assessment = Assessment.of(store, decisions, survey)
    survey = assessment.survey
    known = lasting_order(store.job.classes, Decisions(out).class_changes())
    colours = {name: colour(at) for at, name in enumerate(dict.fromkeys([*known, *survey.added]))}
    colours.setdefault(UNUSUAL_CLASS, colour(len(colours)))
    # The page gets passed on, so its commands do not say where the folder is.
    shown = Path(Path(plain(out)).name) if out.anchor or ".." in out.parts else out
    galleries = Galleries(store, survey, ignored)
    thumbnails = Thumbnails(store, decisions, survey.names, galleries.picks(), colours)
    is_label_job = store.job.kind == "label"
    html = (
        _templates()
        .get_template("label.html" if is_label_job else "predict.html")
        .render(
            name=out.resolve().name,
            folder=typed(shown),
            job=store.job,
            model=store.model,
            skipped=store.skipped,
            lapsed=lapses(store, Decisions(out)),
            strong_doubts=count_strong(store.suspects),
            survey=survey,
            answers=survey.answers,
            assessment=assessment,
            verdict=verdict_on(assessment, shown),
            mistakes=Mistakes.of(survey, store.rule),
            census=None if is_label_job else Census.of(survey),
            activity=Activity.of(season) if season and season.is_timed else None,
            galleries=galleries,
            thumbnails=thumbnails,
            colours=colours,
            catalogue=Catalogue(survey, out / PAGE, colours).to_json(
                store, decisions, galleries, thumbnails.whole
            ),
            script=Markup(_script()),
            script_hash=script_hash(),
        )
    )
    # A file name need not be valid Unicode.
    write_bytes(path, html.encode(errors="replace"))
    return verdict_on(assessment, out)


def script_hash() -> str:
    """By which a content security policy lets the page's one script run."""
    return base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()


def _script() -> str:
    return (files(__package__) / "templates" / "report.js").read_text("utf-8")


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("whatwhere.outputs.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals.update(UNUSUAL=UNUSUAL, Show=Show)
    templates.filters.update(
        number="{:,}".format,
        counted=counted,
        duration=duration,
        listed=listed,
        percent=_percent,
        with_limits=with_limits,
        commands=_commands,
        treatment=_treatment,
        without_folders=_without_folders,
    )
    return templates


def _percent(share: float, digits: int = 1) -> str:
    return "–" if math.isnan(share) else f"{100 * share:.{digits}f}".removesuffix(".0") + "%"


def _without_folders(setting: object) -> object:
    return PureWindowsPath(str(setting)).name if is_absolute(str(setting)) else setting


def _commands(text: str) -> Markup:
    """Escaped, with what stands between backticks as code."""
    return Markup(re.sub(r"`(.*?)`", r"<code>\1</code>", str(escape(text))))


def _treatment(shares: Mapping[str, float]) -> str:
    """As in "a defect", or "a defect (70%) and a texture (30%)"."""
    ways = sorted((way for way in shares if shares[way] >= LEAST_TREATMENT), key=shares.__getitem__)
    if len(ways) == 1:
        return f"a {ways[0]}"
    return " and ".join(f"a {way} ({shares[way]:.0%})" for way in reversed(ways))
