"""The evidence behind a model's answer for one picture, drawn as a PNG."""

from collections.abc import Mapping
from pathlib import Path

from whatwhere.errors import UsageError
from whatwhere.jobs.answers import Question, answer
from whatwhere.jobs.run import Place, start_run
from whatwhere.jobs.stages import Stages
from whatwhere.methods.model_file import load_model
from whatwhere.pictures import read_picture
from whatwhere.report.evidence import Explanation
from whatwhere.report.evidence_figure import draw_explanation
from whatwhere.results import Result
from whatwhere.runtime.atomic import write_bytes
from whatwhere.runtime.wording import listed

SHOWN_PIXELS = 1_000_000


def explain(
    model: Place,
    picture: Place,
    out: Place,
    *,
    label: str | None = None,
    settings: Mapping[str, object] | None = None,
    cache: Place | None = None,
) -> tuple[Result, Explanation]:
    """Draw the evidence on ``label``, or else on the likeliest class, to the PNG ``out``."""
    source, target = Path(picture), Path(out)
    if target.suffix.lower() != ".png":
        raise UsageError(f"-o {target}: the explanation is a PNG, so its name must end in .png.")
    shown = read_picture(source, SHOWN_PIXELS).pixels
    if target.exists() and target.samefile(source):
        raise UsageError(f"-o {target} would overwrite the picture itself. Choose another name.")
    trained = load_model(Path(model), settings)
    if label is not None and label not in trained.classes:
        raise UsageError(f"The model has no class {label}. It knows {listed(trained.classes, 30)}.")

    with start_run(jobs=1, cache=cache) as run:
        stages = Stages.of(trained, run.cache)
        seen = stages.read(source)
        question = Question(source.as_posix(), source)
        [(_, reply)] = answer(trained, [question], run, "Explaining", candidates=False)
        result = reply.result
        label = label or max(trained.classes, key=lambda name: result.scores[name])
        wanted = [trained.classes.index(label)]
        found = trained.method.localise(seen, stages.signatures(seen), trained.state, wanted)
    explanation = Explanation.of(label, found, trained.exemplars)
    write_bytes(target, draw_explanation(shown, result, explanation))
    return result, explanation
