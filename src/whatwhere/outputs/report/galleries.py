"""Which pictures a report shows. Their number is bounded, however large the job."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.targets import Targets
from whatwhere.outputs.records import Suspect
from whatwhere.outputs.report import shortcuts
from whatwhere.outputs.report.mistakes import NONE
from whatwhere.outputs.report.thumbnails import Pick, Show, read_pixels
from whatwhere.outputs.store import Store
from whatwhere.outputs.survey import Survey
from whatwhere.outputs.suspects import FIT_TO_DOUBT
from whatwhere.results import Mask

ROW = 6
MOST_LISTED = 12
MOST_CLASS_GALLERIES = 120
MOST_SHORTCUT_GALLERIES = 4
# What the class galleries, and again the search for shortcuts, may decode.
PICTURE_BUDGET = 360
PIXEL_BUDGET = 600_000_000
SHORTCUT_SAMPLE = (5, 24)


class Gallery(NamedTuple):
    """The first of a list of pictures.

    Attributes:
        key, title: Name the list on the page.
        members: All of its pictures, in order.
    """

    key: str
    title: str
    members: Ints
    picks: list[Pick]


class ClassGallery(NamedTuple):
    """A class's pictures, least sure first, and some of its objects under each heading."""

    members: Ints
    rows: dict[str, list[Pick]]


class ShortcutWarning(NamedTuple):
    """A class, the sign of its shortcut, in how many of how many pictures, and examples."""

    name: str
    sign: str
    shown: int
    tried: int
    picks: list[Pick]


class Galleries:
    """Picks the pictures for each part of the report.

    Attributes:
        lists: Those that have any picture, by their keys.
        classes: By a class's place. Of very many, those with the weakest objects.
    """

    def __init__(self, store: Store, survey: Survey, ignored: IgnoredArea | None) -> None:
        self._store, self._survey, self._classes = store, survey, store.job.classes
        self._budget = int(min(PICTURE_BUDGET, PIXEL_BUDGET / max(survey.pixels, 1)))
        lists = self._suspects(), self._not_found(), self._mistakes(), self._near_misses()
        self.lists = {g.key: g for g in (*lists, self._unusual()) if len(g.members)}
        self.classes = self._class_galleries()
        has_labels = store.job.kind != "predict" and self._classes and len(store)
        self.shortcuts = self._shortcuts(ignored) if has_labels else []

    def picks(self) -> Iterator[Pick]:
        """All that is shown."""
        for gallery in self.lists.values():
            yield from gallery.picks
        for warning in self.shortcuts:
            yield from warning.picks
        for own in self.classes.values():
            for row in own.rows.values():
                yield from row

    def _suspects(self) -> Gallery:
        """A job of an earlier release has them even where its model was too weak to judge."""
        answers = self._survey.answers
        is_unfit = answers and (answers.exact < FIT_TO_DOUBT or answers.learned_nothing)
        suspects = {each.index: each for each in self._store.suspects if not is_unfit}
        members = np.array(list(suspects), int)
        return _gallery(
            "suspects",
            "Labels that look wrong",
            members,
            lambda at: Pick(at, _change(suspects[at])),
        )

    def _not_found(self) -> Gallery:
        """Labels without an outline, taking the classes in turn."""
        missing = self._survey.without_object()
        turns = np.where(missing, missing.cumsum(axis=0), len(missing))
        return _gallery(
            "not-found",
            "A label, but no outline",
            _ordered(turns.min(axis=1, initial=len(missing)), missing.sum(axis=1) > 0),
            lambda at: Pick(at, f"no {self._names(missing[at])}"),
        )

    def _mistakes(self) -> Gallery:
        """After ``label`` the suspects show them, so they are only listed."""
        survey = self._survey
        gaps = np.abs(survey.probabilities - survey.given).max(axis=1, initial=0)
        return _gallery(
            "mistakes",
            "Wrong answers",
            _ordered(-gaps, survey.mistaken),
            lambda at: Pick(
                at, f"{self._names(survey.given[at])} taken for {self._names(survey.answered[at])}"
            ),
            most=0 if survey.job.kind == "label" else MOST_LISTED,
        )

    def _near_misses(self) -> Gallery:
        survey, best = self._survey, self._survey.best_probabilities
        is_empty = ~(survey.labels.any(axis=1) | survey.known | survey.vouched) & (best > 0)
        return _gallery(
            "near-misses",
            "Nothing found",
            _ordered(-best, is_empty),
            lambda at: Pick(
                at, f"{self._classes[survey.probabilities[at].argmax()]} {best[at]:.2f}"
            ),
            most=ROW,
        )

    def _unusual(self) -> Gallery:
        survey = self._survey
        chosen = ~np.isnan(survey.unusual)
        chosen[survey.objects["picture"]] = False
        return _gallery(
            "unusual",
            "No object, but unusual" if self._classes else "The most unusual",
            _ordered(-survey.unusual, chosen),
            lambda at: Pick(at, f"{survey.unusual[at]:.3f}", Show.UNUSUAL),
            most=ROW if self._classes else 3 * MOST_LISTED,
        )

    def _class_galleries(self) -> dict[int, ClassGallery]:
        objects, count = self._survey.objects, len(self._classes)
        sizes = np.bincount(objects["label"], minlength=count)
        means = np.bincount(objects["label"], objects["score"], count) / np.maximum(sizes, 1)
        pictured = sorted(_ordered(means, sizes > 0)[:MOST_CLASS_GALLERIES].tolist())
        row = int(np.clip(self._budget // (4 * max(len(pictured), 1)), 1, ROW))
        # Rows of these lengths fill the page's width.
        row = max(length for length in (1, 3, ROW) if length <= row)
        return {label: self._class_gallery(label, row) for label in pictured}

    def _class_gallery(self, label: int, row: int) -> ClassGallery:
        survey = self._survey
        objects = survey.objects[survey.objects["label"] == label]
        objects = objects[np.argsort(objects["score"], kind="stable")]
        members = np.array(list(dict.fromkeys(objects["picture"].tolist())), int)
        own = objects[~survey.vouched[objects["picture"]]]
        vouched = objects[survey.vouched[objects["picture"]]]
        low, high = min(row, len(own) // 2), max(len(own) - row, len(own) // 2)
        rng = np.random.default_rng(0)
        # Unlike the two ends, a sample of all shows what the user will get.
        sample = np.sort(rng.permutation(len(own))[:row]) if high > low else np.arange(0)
        chosen = {
            "Least sure": own[:low],
            "Picked at random": own[sample],
            "Surest": own[high:][::-1],
            "Yours": vouched[: row * (len(own) < row)],
        }
        rows = {
            heading: [Pick(at, f"{score:.2f}", Show.OBJECT, place) for at, place, _, score in some]
            for heading, some in ((heading, some.tolist()) for heading, some in chosen.items())
        }
        if survey.job.kind == "label":
            clearest = members[np.argsort(-survey.probabilities[members, label], kind="stable")]
            rows["Typical regions"] = [
                Pick(at, "", Show.REGION, label) for at in clearest[:row].tolist()
            ]
        return ClassGallery(members, {heading: picks for heading, picks in rows.items() if picks})

    def _shortcuts(self, ignored: IgnoredArea | None) -> list[ShortcutWarning]:
        """The classes that their background or frame gives away, from a sample of each."""
        survey = self._survey
        labels = np.where(survey.known[:, None], survey.given, survey.answered)
        sample, borders, on_border = [], [], []
        for index in self._sample(labels):
            record = self._store.record(index)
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
            picks = [
                Pick(sample[i], "") for i in pictures[: ROW * (rank < MOST_SHORTCUT_GALLERIES)]
            ]
            warnings.append(ShortcutWarning(self._classes[at], sign, len(pictures), tried, picks))
        return warnings

    def _sample(self, labels: Bools) -> list[int]:
        """As many pictures of each class, and of none, one of a group before a second."""
        kinds = Targets.all_known(labels).outcomes.T
        kinds = kinds[np.argsort(-kinds.sum(axis=1), kind="stable")[:MOST_CLASS_GALLERIES]]
        quota = int(np.clip(self._budget // len(kinds), *SHORTCUT_SAMPLE))
        order = np.random.default_rng(0).random(len(labels))
        order[np.unique(self._survey.groups, return_index=True)[1]] -= 1
        return sorted({at for kind in kinds for at in _ordered(order, kind)[:quota].tolist()})

    def _names(self, labels: Bools) -> str:
        return ", ".join(self._classes[at] for at in np.flatnonzero(labels)) or NONE


def _gallery(
    key: str, title: str, members: Ints, pick: Callable[[int], Pick], most: int = MOST_LISTED
) -> Gallery:
    return Gallery(key, title, members, [pick(at) for at in members[:most].tolist()])


def _change(suspect: Suspect) -> str:
    """What would go and what would come, without the labels that would stay."""
    going = ", ".join(label for label in suspect.labels if label not in suspect.suggested)
    coming = ", ".join(label for label in suspect.suggested if label not in suspect.labels)
    if set(suspect.labels) & set(suspect.suggested) and not (going and coming):
        return f"without {going}" if going else f"also {coming}"
    return f"{going or NONE} → {coming or NONE}"


def _ordered(values: Floats, among: Bools) -> Ints:
    """The indices ``among`` some, by their values, lowest first."""
    indices = np.flatnonzero(among)
    return indices[np.argsort(values[indices], kind="stable")]
