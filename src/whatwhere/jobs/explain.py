"""The evidence behind a model's answer for one picture, drawn as a PNG."""

from collections.abc import Mapping
from pathlib import Path

from whatwhere.data.bursts import one_picture
from whatwhere.errors import UsageError
from whatwhere.jobs.exemplars import exemplars_beside
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.jobs.run import RunOptions
from whatwhere.model.file import load_model
from whatwhere.model.predictor import Request
from whatwhere.outputs.own_files import check_figure_place, write_figure
from whatwhere.outputs.report.evidence import Explanation
from whatwhere.outputs.report.evidence_figure import draw_explanation
from whatwhere.results import Result
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.cache import Cache, Writes
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import listed


def explain(
    model: AnyPath,
    picture: AnyPath,
    out: AnyPath,
    *,
    label: str | None = None,
    settings: Mapping[str, object] | None = None,
    cache: AnyPath | None = None,
    progress: Progress | None = None,
) -> tuple[Result, Explanation]:
    """Draw the evidence on ``label``, or else on the likeliest class, to the PNG ``out``."""
    source, target = Path(picture), Path(out)
    if target.exists() and source.exists() and target.samefile(source):
        raise UsageError(f"-o {target} would overwrite the picture itself. Choose another name.")
    check_figure_place(target)
    predictor = load_model(Path(model), settings)
    classes = predictor.classes
    if not classes:
        raise UsageError(
            f"{model} learned from good pictures alone, so it has no class to explain. The report "
            "of `whatwhere predict -o OUT` shows the most unusual region of each picture."
        )
    if label is not None and label not in classes:
        raise UsageError(f"The model has no class {label}. It knows {listed(classes, 30)}.")
    predictor.check_ready()

    decoded = predictor.extractor.read(one_picture(source))
    cached = CachedExtractor.of(predictor.extractor, Cache.at(cache, Writes.NEVER))
    with one_thread():
        inference = predictor.infer(decoded, *cached.signatures([decoded]))
        result = predictor.result(decoded, inference, Request(source.as_posix()))
        label = label or max(classes, key=lambda name: result.scores[name])
        regions = inference.regions([classes.index(label)])
    with RunOptions(cache=cache, progress=progress).start(Writes.NEVER) as run:
        exemplars = predictor.exemplars or exemplars_beside(Path(model), predictor, run)
        if not exemplars:
            run.progress.say(
                "No training regions are shown, since the model holds no pixels. To see them, use "
                "the model in its results folder, or train with --keep-exemplars."
            )
    explanation = Explanation.of(label, regions, exemplars)
    write_figure(target, draw_explanation(decoded.pixels, result, explanation))
    return result, explanation
