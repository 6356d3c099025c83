"""Learn a model from a data set."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from whatwhere.data import DataOptions, read_dataset
from whatwhere.data.options import with_data_options
from whatwhere.jobs.examples import read_examples
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.learning import TrainingConfig, learn
from whatwhere.jobs.predict import Model
from whatwhere.jobs.run import RunOptions
from whatwhere.model.file import check_model_place
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.progress import Progress


@with_data_options()
def train(
    data: AnyPath,
    out: AnyPath | None = None,
    *,
    method: str = "deep",
    settings: Mapping[str, object] | None = None,
    examples: AnyPath | Sequence[AnyPath] | None = None,
    ignore: AnyPath | None = None,
    recall: float | None = None,
    keep_exemplars: bool = False,
    pixel_size: str | None = None,
    size: str | Sequence[str] = (),
    seed: int = 0,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: AnyPath | None = None,
    progress: Progress | None = None,
    **data_options: Any,
) -> Model:
    """Learn from the labelled and negative pictures of ``data``.

    Args:
        data: A folder of class folders, a table, or a COCO, VOC, YOLO or Camtrap DP data set.
        out: The model file to write, if any.
        method: "deep", "milss", "compositions" or "bag".
        settings: The method's settings, where they differ from its defaults.
        background: The class whose pictures show none of the classes.
        unlabelled: The class whose pictures have no labels yet.
        layout: "group/class" or "class/group" reads a folder level as the group.
        picture_column, group_column: A table's columns of file names, and of groups.
        label_column: One or more columns that hold the names of classes.
        class_column: One or more columns that are each a class, and hold 1 and 0 or counts.
        label_separator: What stands between several labels; ";" in a table by default.
        bursts: Pictures of one folder or group with at most so many seconds between them are
            labelled together. Or the name of a column that says which are.
        frame_rate: How many frames of a clip are taken each second; 2 by default.
        examples: COCO, VOC or YOLO boxes or masks for a few pictures of ``data``, each outlined
            in full. The other pictures then need no labels. Or a results folder, whose accepted
            and corrected pictures join the data. Or a list of these.
        ignore: Margins such as "bottom=8%", or a picture that is white where to ignore.
        recall: The share of each class's pictures that should get its label.
        keep_exemplars: The model keeps small crops of some training pictures, for ``explain``.
        pixel_size: The side of a pixel on the part, such as "0.05mm". Objects then get their
            length, width and area in that unit.
        size: One or more limits such as "pit=0.5mm:3mm": the lengths of a class that count.
        seed: The same data, settings and seed give the same model.
        strict: Stop at a picture that cannot be read, instead of skipping it with a warning.
        jobs: How many cores to use; all of them by default.
        cluster: The address of a Dask scheduler, for the work on each picture.
        cache: The cache folder; by default ``$WHATWHERE_CACHE``, or the user's own.
        progress: Receives messages and progress.
    """
    config = TrainingConfig.of(
        method, settings, seed, ignore, recall, keep_exemplars, pixel_size, size
    )
    if out is not None:
        check_model_place(Path(out))
    reading = DataOptions(**data_options, needs_labels=not examples)
    dataset = read_dataset(Path(data), reading)
    with RunOptions(strict, jobs, cluster, cache, progress).start() as run:
        dataset, corrections = read_examples(examples, gather(dataset, reading, run))
        model = Model(learn(dataset, config, run, corrections, describe_unlabelled=False).predictor)
    if out is not None:
        model.save(out)
    return model
