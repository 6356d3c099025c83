"""One pass over a results store, into the arrays that its verdict and its report come from."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.evaluation.box_metrics import count_right
from whatwhere.model.answers import Answers, bags_of, pooled
from whatwhere.outputs.decisions import Decision
from whatwhere.outputs.records import Tally
from whatwhere.outputs.reviewed import Reviewed, reviewed_pictures
from whatwhere.outputs.store import Store
from whatwhere.results import Disposition

_OBJECT = np.dtype([("picture", int), ("place", int), ("label", int), ("score", float)])


class Survey:
    """Every picture of a job, without its masks. Objects are as the review left them.

    Attributes:
        names: Of the pictures.
        known: (pictures,) labelled or negative.
        judged: (pictures,) known, and answered by a model that did not learn from it.
        vouched, rejected: (pictures,) a person drew or approved its objects, or rejected them.
        given: (pictures, classes) the user's labels.
        answered, probabilities: (pictures, classes) the model's, held out where there are such.
        labels: (pictures, classes) the best known: a reviewer's, else those that a ``label`` job
            was given, else the model's.
        unusual: (pictures,) the score of the most unusual region, or NaN.
        objects: A row for each: its ``picture``, its ``place`` there, its ``label`` and ``score``.
        doubtful: (classes,) how many objects were weighed and not found, where nobody has looked.
        bags: (pictures,) numbers, equal within a burst.
        groups: (pictures,) numbers, equal within a group or burst, and for copies of a file.
        group_names: Each picture's group, as the user named it.
        bursts: How many there are, clips included.
        checked: By class, how the model did where a person has said what is right.
        added: The classes that the review has given to pictures, and the job does not know.
        dispositions: How many pictures pass, fail or are held, the unread among the last. It is
            empty if the model decides nothing.
        pixels: The mean size of a picture.
        has_negatives: False if the model is known to have learned from no negative picture.
    """

    def __init__(
        self,
        store: Store,
        decisions: Mapping[str, Decision],
        pictures: Iterable[Reviewed] | None = None,
    ) -> None:
        """``pictures`` are the store's, where somebody is reading them anyway."""
        self.job, count = store.job, len(store)
        self._column = {label: index for index, label in enumerate(self.job.classes)}
        shape = (count, len(self._column))
        self.known, self.judged, self.vouched, self.rejected = np.zeros((4, count), bool)
        self.given, self.answered, self.labels = np.zeros((3, *shape), bool)
        self.probabilities, self.unusual = np.zeros(shape), np.full(count, np.nan)
        self.checked = {name: self.job.checked.get(name, Tally(0, 0, 0)) for name in self._column}
        self.doubtful, added = np.zeros(len(self._column), int), set[str]()
        self.dispositions = Counter[Disposition]()
        self.names: list[str] = []
        self.group_names: list[str | None] = []
        bursts, groups, objects, pixels = [], [], [], 0
        for row, picture in enumerate(pictures or reviewed_pictures(store, decisions)):
            record, result = picture.record, picture.result
            self._enter(row, picture)
            if picture.decision and not record.example:
                self._check(picture, learned=store.has_learned_from(record.digest))
            added.update(picture.decision.labels if picture.decision else ())
            objects += [
                (row, place, self._column[found.label], found.score)
                for place, found in enumerate(result.objects)
                if found.label in self._column
            ]
            bursts.append(record.entry.burst)
            groups.append(record.entry.group or record.entry.burst or record.digest)
            pixels += result.width * result.height
        if self.dispositions:
            self.dispositions["hold"] += len(store.unread)
        self.added = sorted(added - self._column.keys())
        self.objects: NDArray[Any] = np.array(objects, _OBJECT)
        self.bags, self.groups = bags_of(bursts), bags_of(groups)
        self.bursts, self.pixels = len(set(bursts) - {None}), pixels / max(count, 1)
        if self.job.kind == "label":
            self.has_negatives = bool((self.known & ~self.given.any(axis=1)).any())
        else:
            self.has_negatives = store.model is None or store.model.has_negatives

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def answers(self) -> Answers | None:
        """The judged pictures, if there are any. A burst is one row."""
        if not (rows := self.judged).any() or not self._column:
            return None
        matrices = self.given[rows], self.answered[rows], self.probabilities[rows]
        return Answers.of(*matrices, self.bags[rows])

    @cached_property
    def mistaken(self) -> Bools:
        """(pictures,) one for each wrong row of ``answers``."""
        mistaken = np.zeros(len(self), bool)
        if self.answers:
            mistaken[self.clearest(self.judged)] = self.answers.wrong
        return mistaken

    def without_object(self) -> Bools:
        """(pictures, classes) labels that have no object, where nobody has reviewed the picture.

        A burst counts once, by its clearest picture.
        """
        outlined = np.zeros_like(self.labels)
        outlined[self.objects["picture"], self.objects["label"]] = True
        settled = outlined | (self.vouched | self.rejected)[:, None]
        missing, clearest = np.zeros_like(self.labels), self.clearest(np.ones(len(self), bool))
        missing[clearest] = pooled(self.labels, self.bags) & ~pooled(settled, self.bags)
        return missing

    def clearest(self, among: Bools) -> Ints:
        """Of each bag, in order, the picture with the likeliest class ``among`` some pictures."""
        rows = np.flatnonzero(among)
        rows = rows[np.lexsort((-self.best_probabilities[rows], self.bags[rows]))]
        return rows[np.unique(self.bags[rows], return_index=True)[1]]

    @cached_property
    def best_probabilities(self) -> Floats:
        """(pictures,) that of the likeliest class."""
        return np.asarray(self.probabilities.max(axis=1, initial=0))

    def _enter(self, row: int, picture: Reviewed) -> None:
        record, result, decision = picture
        entry, is_label_job = record.entry, self.job.kind == "label"
        self.names.append(entry.name)
        self.group_names.append(entry.group)
        self.known[row] = entry.labels is not None
        self.judged[row] = self.known[row] and (record.held_out is not None or not is_label_job)
        self.vouched[row], self.rejected[row] = picture.vouched, picture.rejected
        answered = result.labels if record.held_out_labels is None else record.held_out_labels
        labels = frozenset(result.labels)
        if is_label_job and entry.given is not None:
            labels = entry.given.difference(result.dismissed)
        for matrix, names in (
            (self.given, entry.given or ()),
            (self.answered, answered),
            (self.labels, decision.labels if decision and decision.approved else labels),
        ):
            for name in self._column.keys() & names:
                matrix[row, self._column[name]] = True
        self.probabilities[row] = list((record.held_out or result.scores).values())
        for each in result.doubtful:
            self.doubtful[self._column[each.label]] += 1
        if result.decision:
            self.dispositions[result.decision] += 1
        if result.unusual:
            self.unusual[row] = result.unusual.score

    def _check(self, picture: Reviewed, *, learned: bool) -> None:
        """Set the model's objects against a reviewer's, unless ``Job.checked`` has them already.

        All objects of a rejected picture count as wrong, and each of its labels as one missed.
        """
        if learned and not picture.rejected:
            return
        own = picture.record.result.objects
        missed = (picture.record.entry.labels or frozenset()) if picture.rejected else frozenset()
        named = {found.label for found in (*own, *picture.result.objects)} | missed
        for label in named & self._column.keys():
            found = [each for each in own if each.label == label]
            true = [each for each in picture.result.objects if each.label == label]
            counts = len(found), count_right(found, true), len(true) + (label in missed)
            self.checked[label] = Tally(*np.add(self.checked[label], counts).tolist())
