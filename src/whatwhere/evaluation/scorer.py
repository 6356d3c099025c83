"""Every metric, from results that arrive one at a time."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace

from whatwhere.data.annotated import Truth
from whatwhere.data.annotations import AnnotatedPicture
from whatwhere.data.dataset import Location
from whatwhere.errors import WhatwhereError
from whatwhere.evaluation.box_metrics import BoxScorer
from whatwhere.evaluation.label_metrics import LabelScorer
from whatwhere.evaluation.mask_metrics import MaskScorer
from whatwhere.evaluation.metrics import NONE, Figures, Metrics
from whatwhere.results import Result
from whatwhere.runtime.wording import listed


class Scorer:
    """Scores results' labels and, where there is a truth, their boxes and masks.

    A ``min_score`` replaces the decision on which objects are found, and AP then has only those.
    """

    def __init__(
        self, classes: Sequence[str], truth: Truth | None = None, min_score: float | None = None
    ) -> None:
        self._classes, self._truth, self._min_score = tuple(classes), truth, min_score
        self._labels = LabelScorer(classes)
        self._boxes = BoxScorer(classes)
        self._masks = MaskScorer(classes)
        self._pictures, self._several = 0, False
        self._labels_seen: set[str] = set()
        self._matched: dict[int, str] = {}
        self._unmatched: list[str] = []
        self._bursts: dict[str, tuple[Result, frozenset[str]]] = {}

    def add(
        self, result: Result, labels: Iterable[str] | None = None, *, path: Location | None = None
    ) -> None:
        """Count one picture.

        Args:
            result: With no ``scores``, only its objects are scored.
            labels: Its true classes. None takes them from the truth.
            path: Its file, which tells pictures of equal names apart in the truth.
        """
        annotated = self._find(result, path)
        if labels is None:
            if annotated is None:
                return
            labels = annotated.labels
        labels = frozenset(labels)
        self._pictures += 1
        self._labels_seen |= labels
        answers = bool(result.scores) or not self._classes
        self._several |= answers and len(labels.intersection(self._classes)) > 1
        if answers and result.burst:
            self._bursts[result.burst] = _pooled(self._bursts.get(result.burst), result, labels)
        elif answers:
            self._labels.add(result, labels)
        if annotated and self._classes:
            # A class that is said to be there, but not where, makes no object right or wrong.
            unplaced = annotated.labels - {found.label for found in annotated.objects}
            if self._min_score is not None:
                result = replace(result.with_min_score(self._min_score), doubtful=())
            found, doubtful = (
                tuple(each for each in objects if each.label not in unplaced)
                for objects in (result.objects, result.doubtful)
            )
            result = replace(result, objects=found, doubtful=doubtful)
            true = annotated.objects_at(result.width, result.height, masks=False)
            self._boxes.add(result, labels, true)
            if annotated.read_outlines:
                outlines = annotated.read_outlines(result.width, result.height)
                self._masks.add(result, labels, outlines)

    def tallies(self) -> dict[str, tuple[int, int, int]]:
        """By class, the objects found, the right ones and the true ones. Empty without a truth."""
        return self._boxes.tallies()

    def metrics(self) -> Metrics:
        """The figures for the pictures so far."""
        if self._truth and self._unmatched and not self._matched:
            raise self._truth.mismatch(self._unmatched[0])
        figures, of_labels = Figures(), deepcopy(self._labels) if self._bursts else self._labels
        for burst in self._bursts.values():
            of_labels.add(*burst)
        for scorer in (of_labels, self._boxes, self._masks):
            scorer.report(figures)
        names = [name for name in (*self._classes, NONE) if name in figures.per_class]
        per_class = {name: figures.per_class[name] for name in names}
        confusion = of_labels.confusion()
        return Metrics(figures.overall, per_class, confusion, self._pictures, self._notes())

    def _find(self, result: Result, path: Location | None) -> AnnotatedPicture | None:
        if self._truth is None:
            return None
        annotated = self._truth.find(result.picture, path)
        if annotated is None:
            self._unmatched.append(result.picture)
            return None
        if (earlier := self._matched.setdefault(id(annotated), result.picture)) != result.picture:
            raise WhatwhereError(
                f"The truth's {annotated.name} could be {earlier} or {result.picture}. "
                "Name the pictures in the truth as they are named in the data."
            )
        return annotated

    def _notes(self) -> tuple[str, ...]:
        notes = []
        if not self._classes:
            notes.append("The model has no classes, so any label counts as a defect.")
        elif unknown := sorted(self._labels_seen - set(self._classes)):
            notes.append(
                f"Not classes of the model, so counted as none of them: {listed(unknown)}."
            )
        if self._several:
            notes.append(
                "Pictures have several labels, and the best class is only one of them. "
                "Go by 'All labels right' and 'Labels found'."
            )
        if self._bursts:
            notes.append(
                f"Labels are scored once for each burst or clip ({len(self._bursts):,} in all), "
                "and outlines for each picture."
            )
        if self._unmatched:
            notes.append(
                "Not in the truth, so their outlines are not scored: "
                f"{self._unmatched[0]} ({len(self._unmatched)} in all)."
            )
        if self._truth:
            if self._min_score is not None:
                notes.append(f"All objects from a score of {self._min_score:g} count as found.")
            boxed = {found.label for picture in self._truth.pictures for found in picture.objects}
            if unboxed := sorted((self._labels_seen & set(self._classes)) - boxed):
                notes.append(f"The truth has no objects of: {listed(unboxed)}.")
        return tuple(notes)


def _pooled(
    earlier: tuple[Result, frozenset[str]] | None, result: Result, labels: frozenset[str]
) -> tuple[Result, frozenset[str]]:
    """A burst shows what any of its pictures shows, with the highest of their scores."""
    before, given = earlier or (result, labels)
    unusual = filter(None, (before.unusual, result.unusual))
    pooled = replace(
        result,
        labels=tuple({*before.labels, *result.labels}),
        scores={name: max(score, before.scores[name]) for name, score in result.scores.items()},
        objects=(),
        unusual=max(unusual, key=lambda found: found.score, default=None),
    )
    return pooled, given | labels
