"""The main job on generated scenes, whose truth is known."""

from collections.abc import Mapping
from pathlib import Path

from whatwhere.errors import UsageError
from whatwhere.evaluation.metrics import Metrics
from whatwhere.jobs.evaluate import evaluate
from whatwhere.jobs.label import label
from whatwhere.outputs.folder import Results
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.staging import staged, written_into
from whatwhere.scenes import write_scenes


def demo(
    out: Path,
    *,
    method: str,
    settings: Mapping[str, object],
    seed: int,
    jobs: int | None,
    cluster: str | None,
    cache: Path | None,
    progress: Progress,
) -> tuple[Results, Metrics]:
    """Draw scenes into ``out/scenes``, label them into ``out``, and score the outlines."""
    folder = out / "scenes"
    if "results" in written_into(out) and "scenes" not in written_into(folder):
        raise UsageError(f"{out} holds other results, which stay. Give -o another folder.")
    with staged(folder, "scenes") as stage:
        scenes = write_scenes(stage, per_class=15, negatives=10, unlabelled=5, seed=abs(seed))
    table = folder / scenes.table.name
    progress.say(f"Drew scenes in {folder}. The job sees only their labels, in {table.name}.")
    results = label(
        table,
        out,
        method=method,
        settings=settings,
        seed=seed,
        jobs=jobs,
        cluster=cluster,
        cache=cache,
        progress=progress,
    )
    return results, evaluate(results, truth=folder / scenes.truth.name)
