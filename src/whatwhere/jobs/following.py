"""Finds the pictures of a review among those of a new job."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from whatwhere.data import Entry
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.run import Run
from whatwhere.outputs.checks import Checks
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.same_pixels import pixel_digest, remember_pixels
from whatwhere.outputs.store import Store
from whatwhere.outputs.whereabouts import digest_of


def contents_of(entries: Sequence[Entry], run: Run) -> list[str]:
    """The digest of each picture's file. It is empty for one that cannot be read."""
    return list(run.map(_contents, entries, "Checking pictures", light=True))


def follow_pictures(
    entries: Sequence[Entry], out: Path, run: Run, known: Callable[[], list[str]] | None = None
) -> list[str] | None:
    """Let the decisions in ``out`` hold for files that have changed in all but their pixels.

    Args:
        known: Gives ``contents_of`` the entries, where that needs no reading.

    Returns:
        ``contents_of`` the entries, or None if nothing has been reviewed.
    """
    decisions = Decisions(out)
    if not (reviewed := _reviewed(out)):
        return None
    contents = known() if known else contents_of(entries, run)
    files = dict(zip(contents, entries, strict=True))
    here = {reviewed[content] for content in reviewed if content in files}
    lost = {
        pixels: content
        for content, pixels in decisions.pixels().items()
        if content in reviewed and reviewed[content] not in here
    }
    if not lost:
        return contents
    names = {reviewed[content][0] for content in lost.values()}
    new = sorted(files.keys() - reviewed.keys() - _read_before(out) - {""})
    for has_its_name in (True, False):
        tried = [key for key in new if lost and (files[key].name in names) == has_its_name]
        found = run.map(_pixels, [files[key] for key in tried], "Following pictures", light=True)
        twins = {key: pixels for key, pixels in zip(tried, found, strict=True) if pixels in lost}
        for content, pixels in twins.items():
            decisions.share(lost[pixels], content)
        lost = {pixels: content for pixels, content in lost.items() if pixels not in twins.values()}
    return contents


def remember_decided(out: Path) -> None:
    """Keep the pixel digests that the review has not, so that the next job can follow them."""
    decisions = Decisions(out)
    reviewed = decisions.verdicts().keys() | Checks(out).pictures().keys()
    if unknown := reviewed - decisions.pixels().keys():
        with Store(out) as store:
            files = {r.digest: r.entry.path for r in store.records() if r.digest in unknown}
        remember_pixels(decisions, files.items())


def _reviewed(out: Path) -> dict[str, tuple[str, object]]:
    """By digest, the name of each reviewed picture, and a mark that only its twins share."""
    checks, latest = Checks(out), Decisions(out).latest()
    stamps = checks.stamps()
    checked = {key: (name, stamps.get(key)) for key, name in checks.pictures().items()}
    return checked | {
        k: (each.decision.picture, each.decision.revision) for k, each in latest.items()
    }


def _read_before(out: Path) -> set[str]:
    """The files that the last job had, and that need not be tried again."""
    with suppress(WhatwhereError), Store(out) as store:
        return {record.digest for record in store.records()}
    return set()


def _contents(entries: Sequence[Entry]) -> list[str]:
    return [digest_of(entry.path) for entry in entries]


def _pixels(entries: Sequence[Entry]) -> list[str]:
    return [pixel_digest(entry.path) or "" for entry in entries]
