"""Learn a model from a data set."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from whatwhere.datasets import read_dataset
from whatwhere.jobs.answers import Question, answer
from whatwhere.jobs.learning import Recipe, learn
from whatwhere.jobs.predict import Model
from whatwhere.jobs.run import Place, start_run
from whatwhere.methods.model_file import check_model_place
from whatwhere.runtime.progress import Progress


def train(
    data: Place,
    out: Place | None = None,
    *,
    method: str = "deep",
    settings: Mapping[str, object] | None = None,
    background: str | None = None,
    unlabelled: str | None = None,
    layout: str | None = None,
    ignore: Place | None = None,
    recall: float | None = None,
    seed: int = 0,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: Place | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn from the labelled and negative pictures of ``data``.

    Args:
        data: A folder of class folders, a table, a COCO file or a VOC folder.
        out: The model file to write, if any.
        method: "deep", "milss", "compositions" or "bag".
        settings: The method's settings, where they differ from its defaults.
        background: The class whose pictures show none of the classes.
        unlabelled: The class whose pictures have no labels yet.
        layout: "group/class" or "class/group" reads a folder level as the group.
        ignore: Margins such as "bottom=8%", or a picture that is white where to ignore.
        recall: The share of each class's pictures that should get its label.
        seed: The same data, settings and seed give the same model.
        strict: Stop at a picture that cannot be read, instead of skipping it with a warning.
        jobs: How many cores to use; all of them by default.
        cluster: The address of a Dask scheduler, for the work on each picture.
        cache: The cache folder; by default ``$WHATWHERE_CACHE``, or the user's own.
        progress: Receives messages and progress.
    """
    recipe = Recipe.of(method, settings, seed, ignore, recall)
    if out is not None:
        check_model_place(Path(out))
    dataset = read_dataset(Path(data), background=background, unlabelled=unlabelled, layout=layout)
    with start_run(
        jobs=jobs, cluster=cluster, cache=cache, strict=strict, progress=progress
    ) as run:
        learning = learn(dataset, recipe, run, describe_unlabelled=False)
        entries = {place: learning.pictures[place].entry for place in sorted(learning.exemplary)}
        questions = [
            Question(entry.name, entry.path, entry.labels, learning.exemplary[place])
            for place, entry in entries.items()
        ]
        replies = answer(learning.trained, questions, run, "Keeping examples", candidates=False)
        exemplars = tuple(exemplar for _, reply in replies for exemplar in reply.exemplars)
    model = Model(replace(learning.trained, exemplars=exemplars))
    if out is not None:
        model.save(out)
    return model
