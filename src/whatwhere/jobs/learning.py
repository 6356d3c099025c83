"""From a data set to a model: describe, encode, learn, and then calibrate on held-out folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.arrays import Arrays, Bools, Ints
from whatwhere.datasets import Dataset, Entry
from whatwhere.datasets.ignore import IgnoredArea
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.evaluation.folds import assign_folds, lumps
from whatwhere.evaluation.near_duplicates import near_duplicates
from whatwhere.jobs.describing import CachedArrays, Seen, describe_all, encode_all
from whatwhere.jobs.forecast import census, tell_shrinkage
from whatwhere.jobs.held_out import HeldOut
from whatwhere.jobs.run import Place, Run
from whatwhere.jobs.stages import LEARN, Stages, source_digest
from whatwhere.methods.exemplars import choose_pictures
from whatwhere.methods.method import Method, TrainingSet
from whatwhere.methods.model_file import Trained
from whatwhere.methods.registry import make_method, settings_of
from whatwhere.results import Mask
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.tensors import digest, digest_arrays, generator, nest, under
from whatwhere.runtime.wording import counted, listed
from whatwhere.store.decisions import Decision


@dataclass(frozen=True)
class Recipe:
    """How to learn: the user's options, checked."""

    method: Method[Any]
    seed: int
    ignored: IgnoredArea | None
    recall: float | None

    @classmethod
    def of(
        cls,
        method: str,
        settings: Mapping[str, object] | None,
        seed: int,
        ignore: Place | None,
        recall: float | None,
    ) -> "Recipe":
        if recall is not None and not 0 < recall <= 1:
            raise UsageError(f"--recall is a share above 0 and up to 1, like 0.99, not {recall}.")
        return cls(make_method(method, settings), int(seed), ignored_area(ignore), recall)


@dataclass(frozen=True)
class Learning:
    """A model, without exemplars as yet, and what was found out on the way.

    Attributes:
        pictures: Those that could be read, in the user's order, with a reviewer's labels.
        held_out: Its ``pictures`` are places in that list.
        exemplary: By place, the classes of which a picture is among the clearest.
    """

    trained: Trained
    pictures: Sequence[Seen]
    held_out: HeldOut
    exemplary: Mapping[int, tuple[str, ...]]


def ignored_area(ignore: Place | None) -> IgnoredArea | None:
    """The area that ``--ignore`` names."""
    if ignore is None:
        return None
    return IgnoredArea.parse(ignore if isinstance(ignore, str) else Path(ignore))


def learn(
    dataset: Dataset,
    recipe: Recipe,
    run: Run,
    lessons: Mapping[str, Decision] | None = None,
    *,
    describe_unlabelled: bool = True,
) -> Learning:
    """Train on the labelled and negative pictures. A reviewer's ``lessons`` overrule the data."""
    lessons = lessons or {}
    for note in (census(dataset.entries), *dataset.notes):
        run.note(note)
    if not lessons:
        _check_learnable(dataset.entries)
    stages = Stages.new(recipe.method, recipe.seed, run.cache, recipe.ignored)
    tell_shrinkage(stages, dataset.entries, run)
    entries = [e for e in dataset.entries if describe_unlabelled or e.labels is not None]
    pictures = _reviewed(describe_all(stages, entries, run), lessons, run)

    places = np.flatnonzero([seen.entry.labels is not None for seen in pictures])
    known = [pictures[place] for place in places]
    classes = _check_learnable([seen.entry for seen in known])
    if lost := sorted(set(dataset.classes) - set(classes)):
        run.progress.warn(f"No picture is left of, so nothing is learned of: {listed(lost)}.")
    targets = _targets(known, classes)
    stages = encode_all(stages, known, run)
    training = TrainingSet(
        signatures=CachedArrays(stages, known),
        targets=targets,
        folds=_folds(known, targets, recipe.seed, run),
        corrections=_corrections(known, classes, lessons),
        workers=run.workers,
        progress=run.progress,
    )
    learned = _fit(stages, known, training, run)

    held_out = HeldOut.of(under("held_out/", learned), training, places)
    rule = held_out.rule(recipe.recall)
    for note in held_out.findings(classes, recipe.recall):
        run.note(note)
    trained = Trained(
        method=recipe.method,
        classes=classes,
        seed=recipe.seed,
        describe_key=recipe.method.describe_key(),
        codebook=stages.codebook,
        state=under("state/", learned),
        calibration=held_out.calibration,
        rule=rule,
        negative_oddness=held_out.negative_oddness(),
        ignored=recipe.ignored,
    )
    clarity = np.zeros(targets.shape)
    clarity[np.searchsorted(places, held_out.pictures)] = held_out.probabilities
    exemplary = {
        int(places[index]): tuple(classes[label] for label in labels)
        for index, labels in choose_pictures(clarity, targets).items()
    }
    return Learning(trained, pictures, held_out, exemplary)


def _check_learnable(entries: Sequence[Entry]) -> tuple[str, ...]:
    """The classes, sorted, if each has pictures that show it and pictures that do not."""
    known = {entry.labels for entry in entries if entry.labels is not None}
    if not any(known):
        raise WhatwhereError(
            "No picture has a label, so there is nothing to learn. Put pictures in one subfolder "
            "for each class, or name their classes in the table's column labels."
        )
    if everywhere := sorted(frozenset.intersection(*known)):
        raise WhatwhereError(
            f"Every picture shows {listed(everywhere)}, so nothing tells it from the rest of a "
            "picture. Add a second class, or negative pictures without it: in a folder that "
            "--background names, or in the table with an empty label."
        )
    return tuple(sorted(frozenset().union(*known)))


def _reviewed(pictures: list[Seen], lessons: Mapping[str, Decision], run: Run) -> list[Seen]:
    def relabel(seen: Seen) -> Seen:
        labels = frozenset(lessons[seen.content].labels)
        return seen._replace(entry=replace(seen.entry, labels=labels))

    if count := sum(seen.content in lessons for seen in pictures):
        run.note(f"Learning from the review of {counted(count, 'picture')}.")
    return [relabel(seen) if seen.content in lessons else seen for seen in pictures]


def _targets(known: Sequence[Seen], classes: Sequence[str]) -> Bools:
    column = {label: index for index, label in enumerate(classes)}
    targets = np.zeros((len(known), len(classes)), bool)
    for row, seen in zip(targets, known, strict=True):
        row[[column[label] for label in seen.entry.labels or ()]] = True
    return targets


def _folds(known: Sequence[Seen], targets: Bools, seed: int, run: Run) -> Ints:
    identities = [seen.identity for seen in known]
    alike = near_duplicates(np.stack([seen.fingerprint for seen in known])).tolist()
    lump = lumps([seen.entry.group for seen in known], identities, alike)
    if not lump.any():
        run.progress.warn(
            "All pictures are of one group, or copies of each other, so the held-out folds must "
            "part them. Probabilities may be too sure of pictures from elsewhere."
        )
        lump = np.arange(len(known))
    return assign_folds(targets, lump, generator(digest("folds", seed)))


def _corrections(
    known: Sequence[Seen], classes: Sequence[str], lessons: Mapping[str, Decision]
) -> dict[int, dict[int, Mask]]:
    return {
        index: {classes.index(label): mask for label, mask in lesson.outlines().items()}
        for index, seen in enumerate(known)
        if (lesson := lessons.get(seen.content)) and lesson.objects
    }


def _fit(stages: Stages, known: Sequence[Seen], training: TrainingSet, run: Run) -> Arrays:
    """The method's state and its held-out evidence, cached so that an interrupted job resumes."""
    method = stages.method

    def fit() -> Arrays:
        run.progress.say("Learning.")
        with one_thread():
            learned = method.learn(training, generator(digest(LEARN, stages.seed)))
        evidence = HeldOut.pack(learned.held_out, training.targets.shape[1])
        return nest("state/", learned.state) | nest("held_out/", evidence)

    key = digest(
        source_digest(),
        method.name,
        settings_of(method),
        stages.encoding or stages.describing,
        [seen.identity for seen in known],
        digest_arrays({"targets": training.targets, "folds": training.folds}),
        {i: {c: m.counts for c, m in masks.items()} for i, masks in training.corrections.items()},
    )
    return run.cache.fetch(LEARN, key, fit)
