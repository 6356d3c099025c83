"""One scale for all of a job's pictures that have more than eight bits."""

from collections.abc import Sequence
from pathlib import Path

from whatwhere.data import Entry
from whatwhere.data.pictures import read_extremes
from whatwhere.data.scale import Scale, fit_scale
from whatwhere.data.suffixes import DEEP_PICTURES, suffix_of
from whatwhere.jobs.run import Run


def job_scale(entries: Sequence[Entry], run: Run) -> Scale:
    """Fitted to every such picture, labelled or not. Empty if there is none."""
    files = [
        (entry.labels, entry.path)
        for entry in entries
        if isinstance(entry.path, Path) and suffix_of(entry.path) in DEEP_PICTURES
    ]
    if not files:
        return {}
    extremes = run.map(_extremes, [path for _, path in files], "Reading brightness", light=True)
    scale = fit_scale(zip((labels for labels, _ in files), extremes, strict=True))
    if scale:
        ranges = (
            f"{black:g} to {white:g}" + f" ({kind})" * (len(scale) > 1)
            for kind, (black, white) in scale.items()
        )
        run.note(
            "Pictures of more than 8 bits share one scale, which runs from black to white over "
            f"{', '.join(ranges)}."
        )
    return scale


def _extremes(paths: Sequence[Path]) -> list[Scale]:
    return list(map(read_extremes, paths))
