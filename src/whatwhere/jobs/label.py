"""The main job: learn from a data set, then outline each picture's own labels."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from whatwhere.datasets import read_dataset
from whatwhere.jobs.answers import Question, answer
from whatwhere.jobs.learning import Learning, Recipe, learn
from whatwhere.jobs.results_folder import Destination, FolderWriter, Results
from whatwhere.jobs.run import Place, Run, start_run
from whatwhere.methods.exemplars import Exemplar
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed
from whatwhere.store.decisions import Decisions
from whatwhere.store.records import STRONG_DOUBT, Record


def label(
    data: Place,
    out: Place,
    *,
    method: str = "deep",
    settings: Mapping[str, object] | None = None,
    background: str | None = None,
    unlabelled: str | None = None,
    layout: str | None = None,
    ignore: Place | None = None,
    recall: float | None = None,
    format: str | Iterable[str] = (),
    seed: int = 0,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: Place | None = None,
    progress: Progress | None = None,
) -> Results:
    """Learn from ``data``, and write outlines, a model and a report to the folder ``out``.

    Labelled pictures get the outlines of their own labels, and unlabelled ones are predicted.
    Review decisions already in ``out`` are kept, and learned from. ``format`` names one or more
    exports, each written to a subfolder of its name. The other arguments are those of ``train``.
    """
    recipe = Recipe.of(method, settings, seed, ignore, recall)
    destination = Destination.of(out, "label", format)
    dataset = read_dataset(
        Path(data), background=background, unlabelled=unlabelled, layout=layout, exclude=Path(out)
    )
    lessons = Decisions(destination.out).lessons(dataset.classes)
    with start_run(
        jobs=jobs, cluster=cluster, cache=cache, strict=strict, progress=progress
    ) as run:
        learning = learn(dataset, recipe, run, lessons)
        with destination.writing(learning.trained.classes, dataset.root, run) as writer:
            _outline(learning, writer, run)
    return Results(out)


def _outline(learning: Learning, writer: FolderWriter, run: Run) -> None:
    trained, held_out = learning.trained, learning.held_out
    questions = list(_questions(learning))
    exemplars: list[Exemplar] = []
    stored: dict[int, int] = {}
    objects, empty = 0, []
    for place, reply in answer(trained, questions, run, "Outlining", candidates=True):
        scores = None
        if (row := held_out.row(place)) is not None:
            scores = dict(zip(trained.classes, held_out.probabilities[row].tolist(), strict=True))
        record = Record(learning.pictures[place].entry, reply.content, reply.result, scores)
        writer.store.add(record, reply.candidates)
        stored[place] = len(stored)
        exemplars += reply.exemplars
        objects += len(reply.result.objects)
        if record.not_found:
            empty.append(record.entry.name)
    suspects = [
        replace(suspect, index=stored[suspect.index])
        for suspect in held_out.suspects(trained.classes, [q.name for q in questions])
        if suspect.index in stored
    ]
    say = run.progress.say
    say(f"Outlined {counted(objects, 'object')} in {counted(len(stored), 'picture')}.")
    if empty:
        say(f"Nothing was found for a label of {listed(empty, 3)}.")
    if suspects:
        strong = sum(suspect.score >= STRONG_DOUBT for suspect in suspects)
        say(
            f"Labels are in doubt on {counted(len(suspects), 'picture')}, strongly on {strong:,}: "
            "see suspects.csv."
        )
    writer.finish(replace(trained, exemplars=tuple(exemplars)), suspects)


def _questions(learning: Learning) -> Iterator[Question]:
    for place, seen in enumerate(learning.pictures):
        entry, row = seen.entry, learning.held_out.row(place)
        oddness = math.nan if entry.labels or row is None else learning.held_out.oddness[row]
        exemplary = learning.exemplary.get(place, ())
        own = None if math.isnan(oddness) else float(oddness)
        yield Question(entry.name, entry.path, entry.labels, exemplary, own)
