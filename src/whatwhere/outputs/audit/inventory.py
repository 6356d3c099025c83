"""What an audit draws from: the pictures that nobody has reviewed, and their objects."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.outputs.audit.questions import NamedBox, Question
from whatwhere.outputs.records import Job
from whatwhere.outputs.reviewed import Reviewed
from whatwhere.results import Box

DOUBLE_IOU = 0.25
"""Two boxes that overlap by less are hardly ever both right for one object."""

_OBJECT = np.dtype(
    [("picture", int), ("label", int), ("score", float), ("box", int, 4), ("found", bool)]
)


class Inventory:
    """Boxes without masks. A file that occurs twice counts once.

    Attributes:
        contents, indices, sizes: Each picture's digest, place in the store, and width and height.
        known: (pictures,) the objects were sought for the user's own labels.
        presence: (pictures, classes) those labels, or else the model's probabilities.
        objects: A row for each, by picture. Those that were ``found`` come before the doubtful
            ones, and both best first.
    """

    def __init__(self, job: Job, pictures: Iterable[Reviewed]) -> None:
        self.classes = job.classes
        column = {label: at for at, label in enumerate(job.classes)}
        indices: dict[str, int] = {}
        sizes, known, presence, objects = [], [], [], []
        for index, picture in enumerate(pictures):
            record, result = picture.record, picture.result
            if picture.vouched or picture.rejected or record.digest in indices:
                continue
            objects += [
                (len(indices), column[each.label], each.score, each.box, found)
                for found, some in ((True, result.objects), (False, result.doubtful))
                for each in some
                if each.label in column
            ]
            indices[record.digest] = index
            given = record.entry.labels if job.kind == "label" else None
            scores = result.scores if given is None else dict.fromkeys(given, 1.0)
            sizes.append((result.width, result.height))
            known.append(given is not None)
            presence.append(np.array([scores.get(label, 0) for label in column], np.float32))
        self.contents, self.indices = list(indices), list(indices.values())
        self.sizes: list[tuple[int, int]] = sizes
        self.known: Bools = np.array(known, bool)
        self.presence: Floats = np.array(presence).reshape(len(sizes), len(column))
        self.objects: NDArray[Any] = np.array(objects, _OBJECT)
        self._starts = np.searchsorted(self.objects["picture"], np.arange(len(sizes) + 1))

    def rows_of(self, picture: int) -> Ints:
        """Those of ``objects`` that are of one picture."""
        return np.arange(*self._starts[picture : picture + 2])

    def found_in(self, picture: int) -> Ints:
        """The same, without the doubtful ones."""
        rows = self.rows_of(picture)
        return np.asarray(rows[self.objects["found"][rows]])

    def named(self, rows: Ints | Sequence[int]) -> tuple[NamedBox, ...]:
        some = self.objects[np.asarray(rows, int)]
        pairs = zip(some["label"].tolist(), some["box"].tolist(), strict=True)
        return tuple(NamedBox(self.classes[label], Box(*box)) for label, box in pairs)

    def doubles(self, rows: Ints, among: Ints) -> Bools:
        """(rows, among) the latter is surer, of the same class, and may be on the same object."""
        own, others = self.objects[rows], self.objects[among]
        overlap = box_ious(own["box"], others["box"]) >= DOUBLE_IOU
        is_rival = (own["label"][:, None] == others["label"]) & (rows[:, None] > among)
        return np.asarray(overlap & is_rival)

    def question(self, row: int) -> Question:
        """Is this object right?"""
        picture = int(self.objects["picture"][row])
        others = self.rows_of(picture)
        rivals = others[self.doubles(np.array([row]), others)[0]]
        return Question(self.contents[picture], self.named([row, *rivals]))
