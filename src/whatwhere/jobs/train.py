"""Learn a model from a data set."""

from collections.abc import Mapping
from pathlib import Path

from whatwhere.data import read_dataset
from whatwhere.jobs.learning import TrainingConfig, learn
from whatwhere.jobs.predict import Model
from whatwhere.jobs.run import RunOptions
from whatwhere.model.file import check_model_place
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.progress import Progress


def train(
    data: AnyPath,
    out: AnyPath | None = None,
    *,
    method: str = "deep",
    settings: Mapping[str, object] | None = None,
    background: str | None = None,
    unlabelled: str | None = None,
    layout: str | None = None,
    ignore: AnyPath | None = None,
    recall: float | None = None,
    seed: int = 0,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: AnyPath | None = None,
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
    config = TrainingConfig.of(method, settings, seed, ignore, recall)
    if out is not None:
        check_model_place(Path(out))
    dataset = read_dataset(Path(data), background=background, unlabelled=unlabelled, layout=layout)
    with RunOptions(strict, jobs, cluster, cache, progress).start() as run:
        model = Model(learn(dataset, config, run, describe_unlabelled=False).predictor)
    if out is not None:
        model.save(out)
    return model
