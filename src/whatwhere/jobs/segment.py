"""The regions that a method would weigh in one picture, drawn as a PNG. It needs no model."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from whatwhere.arrays import Arrays
from whatwhere.data.bursts import one_picture
from whatwhere.data.pictures import read_picture
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.methods.extractor import CODEBOOK, Extractor
from whatwhere.methods.registry import make_method
from whatwhere.outputs.own_files import check_figure_place, write_figure
from whatwhere.outputs.report.segmentations import draw_segmentations, without_overlap
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.cache import Cache, Writes
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.wording import counted

SHOWN_PIXELS = 300_000


def segment(
    picture: AnyPath,
    out: AnyPath,
    *,
    method: str = "milss",
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    cache: AnyPath | None = None,
) -> list[str]:
    """Draw the segmentations to the PNG ``out``, and return the title of each."""
    source, target = Path(picture), Path(out)
    check_figure_place(target)
    chosen = make_method(method, settings)
    shown = read_picture(located := one_picture(source), SHOWN_PIXELS).pixels

    extractor = Extractor(chosen, seed)
    cached = CachedExtractor.of(extractor, Cache.at(cache, Writes.IF_POSSIBLE))
    decoded, rng = extractor.read(located), extractor.rng(CODEBOOK)
    with one_thread():
        signatures = description = cached.signatures([decoded])[0]
        if chosen.encode_key() is not None:
            signatures = chosen.encode(description, chosen.fit_codebook([description], rng, 1), rng)
        groups = without_overlap(chosen.proposals(decoded, signatures))
    titles = [
        counted(len(group), "segment") + _scores(description, place, len(groups))
        for place, group in enumerate(groups)
    ]
    write_figure(target, draw_segmentations(shown, groups, titles))
    return titles


def _scores(description: Arrays, place: int, segmentations: int) -> str:
    """What the method recorded of one segmentation, if anything."""
    return "".join(
        f", {name} {values[place]:.2f}"
        for key, name in (("stabilities", "stability"), ("cue_weights", "cue weight"))
        if len(values := description.get(key, np.empty(0))) == segmentations
        and np.isfinite(values[place])
    )
