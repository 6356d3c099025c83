"""Which pictures a report shows. Their number is bounded, however large the job."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.targets import Targets
from whatwhere.outputs.records import Suspect
from whatwhere.outputs.report import shortcuts
from whatwhere.outputs.report.mistakes import NONE
from whatwhere.outputs.report.overlay import colour
from whatwhere.outputs.report.survey import Survey
from whatwhere.outputs.report.thumbnails import Figure, Thumbnails, read_pixels
from whatwhere.outputs.store import Store
from whatwhere.results import Mask

ROW = 6
MOST_LISTED = 12
MOST_CLASS_GALLERIES = 120
MOST_SHORTCUT_GALLERIES = 4
# What the class galleries, and again the search for shortcuts, may decode.
PICTURE_BUDGET = 360
PIXEL_BUDGET = 600_000_000
SHORTCUT_SAMPLE = (5, 24)


@dataclass(frozen=True)
class ClassSummary:
    """A class's row in the table, and its gallery. ``recall`` is NaN if nothing was held out."""

    name: str
    colour: str
    pictures: int
    objects: int
    not_found: int
    recall: float
    false_alarms: int
    outline_score: float
    surest: list[Figure]
    least_sure: list[Figure]
    typical: list[Figure]


class ShortcutWarning(NamedTuple):
    """A class, the sign of its shortcut, in how many of how many pictures, and examples."""

    name: str
    sign: str
    shown: int
    tried: int
    figures: list[Figure]


class Galleries:
    """Picks the pictures for each part of the report."""

    def __init__(self, store: Store, survey: Survey) -> None:
        self._store, self._survey, self._classes = store, survey, store.job.classes
        self._budget = int(min(PICTURE_BUDGET, PIXEL_BUDGET / max(survey.pixels, 1)))
        self.thumbnails = Thumbnails(store)

    def classes(self) -> list[ClassSummary]:
        """Every class. Of very many, those with the weakest outlines get the galleries."""
        survey = self._survey
        outlined = ~np.isnan(survey.outlines)
        means = np.nansum(survey.outlines, axis=0) / np.maximum(outlined.sum(axis=0), 1)
        pictured = _lowest(means, outlined.sum(axis=0) > 0, MOST_CLASS_GALLERIES)
        row = int(np.clip(self._budget // (2 * max(len(pictured), 1)), 1, ROW))
        return [self._class(at, means[at], row * (at in pictured)) for at in range(len(means))]

    def suspects(self) -> list[Figure]:
        """The labels that look most wrong, each with the suggested one."""
        return [
            self.thumbnails.outlined(suspect.index, _change(suspect))
            for suspect in self._store.suspects[:MOST_LISTED]
        ]

    def not_found(self) -> list[Figure]:
        """Labelled pictures without an outline, taking the classes in turn."""
        missing = self._survey.not_found
        turn = np.where(missing, missing.cumsum(axis=0), len(missing)).min(axis=1)
        return [
            self.thumbnails.outlined(
                index, "no " + ", ".join(np.compress(missing[index], self._classes))
            )
            for index in _lowest(turn, missing.sum(axis=1) > 0, MOST_LISTED)
        ]

    def unusual(self) -> list[Figure]:
        """Pictures with no object, but a region unlike the negatives."""
        survey = self._survey
        chosen = np.isnan(survey.outlines).all(axis=1) & ~np.isnan(survey.unusual)
        return [self.thumbnails.unusual(at) for at in _lowest(-survey.unusual, chosen, ROW)]

    def shortcuts(self, ignored: IgnoredArea | None) -> list[ShortcutWarning]:
        """The classes that their background or frame gives away, from a sample of each."""
        survey = self._survey
        labels = np.where(survey.known[:, None], survey.given, survey.answers)
        sample, borders, on_border = [], [], []
        for index in self._sample(labels):
            record = self._store[index]
            if (pixels := read_pixels(record, shortcuts.DECODED_PIXELS, ignored)) is None:
                continue
            sample.append(index)
            borders.append(shortcuts.describe_border(pixels))
            on_border.append(np.zeros(len(self._classes), bool))
            for label in {found.label for found in record.result.objects}:
                outline = Mask.union(o.mask for o in record.result.objects if o.label == label)
                on_border[-1][self._classes.index(label)] = shortcuts.lies_on_border(outline)
        if not sample:
            return []
        found = shortcuts.find_shortcuts(
            np.array(borders), labels[sample], np.array(on_border), survey.groups[sample]
        )
        warnings = []
        for rank, (at, sign, pictures, tried) in enumerate(found):
            name, examples = self._classes[at], pictures[: ROW * (rank < MOST_SHORTCUT_GALLERIES)]
            figures = [self.thumbnails.outlined(sample[i], "", [name]) for i in examples]
            warnings.append(ShortcutWarning(name, sign, len(pictures), tried, figures))
        return warnings

    def _sample(self, labels: Bools) -> list[int]:
        """As many pictures of each class, and of none, one of a group before a second."""
        kinds = Targets.all_known(labels).outcomes.T
        kinds = kinds[np.argsort(-kinds.sum(axis=1), kind="stable")[:MOST_CLASS_GALLERIES]]
        quota = int(np.clip(self._budget // len(kinds), *SHORTCUT_SAMPLE))
        order = np.random.default_rng(0).random(len(labels))
        order[np.unique(self._survey.groups, return_index=True)[1]] -= 1
        return sorted({index for kind in kinds for index in _lowest(order, kind, quota)})

    def _class(self, at: int, outline_score: float, row: int) -> ClassSummary:
        survey, name = self._survey, self._classes[at]
        scores, given = survey.outlines[:, at], survey.given[:, at]
        answers, outlined = survey.answers[:, at], ~np.isnan(scores)
        surest = _lowest(-scores, outlined, min(row, (outlined.sum() + 1) // 2))
        least_sure = [index for index in _lowest(scores, outlined, row) if index not in surest]
        typical = _lowest(-survey.probabilities[:, at], outlined, row)
        true = given & survey.judged

        def scored(indices: list[int]) -> list[Figure]:
            return [self.thumbnails.outlined(i, f"{scores[i]:.2f}", [name]) for i in indices]

        return ClassSummary(
            name=name,
            colour=colour(at),
            pictures=int(np.where(survey.known, given, answers).sum()),
            objects=int(survey.objects[at]),
            not_found=int(survey.not_found[:, at].sum()),
            recall=answers[true].mean() if true.any() else np.nan,
            false_alarms=int((answers & survey.judged & ~given).sum()),
            outline_score=outline_score,
            surest=scored(surest),
            least_sure=scored(least_sure),
            typical=[self.thumbnails.region(index, name) for index in typical],
        )


def _change(suspect: Suspect) -> str:
    """What would go and what would come, without the labels that would stay."""
    going = ", ".join(label for label in suspect.labels if label not in suspect.suggested)
    coming = ", ".join(label for label in suspect.suggested if label not in suspect.labels)
    if set(suspect.labels) & set(suspect.suggested) and not (going and coming):
        return f"without {going}" if going else f"also {coming}"
    return f"{going or NONE} → {coming or NONE}"


def _lowest(values: Floats, among: Bools, count: int) -> list[int]:
    """The indices of the ``count`` lowest values ``among`` some, lowest first."""
    indices = np.flatnonzero(among)
    lowest: list[int] = indices[np.argsort(values[indices], kind="stable")[:count]].tolist()
    return lowest
