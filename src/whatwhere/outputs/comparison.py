"""Two models on the same pictures: what got better and worse, and how surely."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from whatwhere.arrays import Ints
from whatwhere.evaluation.metrics import text_table
from whatwhere.outputs.outcomes import (
    DISPOSITIONS,
    MISSED,
    Errors,
    Outcomes,
    Share,
    in_percent,
    title_of,
)
from whatwhere.runtime.wording import counted, listed

RISK = 0.05
"""The chance that an interval misses the truth. The classes' own intervals share it between them,
or one of many would always look worse."""


class Change(NamedTuple):
    """One kind of error under each model. ``interval`` holds the true rise in its share."""

    before: Share
    after: Share
    interval: tuple[float, float]

    @classmethod
    def of(cls, before: Errors, after: Errors, groups: Ints, risk: float = RISK) -> Self:
        """Bonett and Price's interval for paired shares: Wald's, with one more change each way.

        Pictures of a group tend to change together, so their deviations are also summed by group,
        and the larger of the two variances holds.
        """
        rises = (after.made.astype(int) - before.made)[before.among]
        count = len(rises) + 2
        rise = rises.sum() / count
        deviations = rises - rise
        by_group = np.bincount(groups[before.among], deviations)
        squares = max(deviations @ deviations, by_group @ by_group) + 2 * (1 + rise**2)
        margin = -ndtri(risk / 2) * np.sqrt(squares) / count
        low, high = np.clip([rise - margin, rise + margin], -1, 1).tolist()
        return cls(before.share, after.share, (low, high))

    @property
    def verdict(self) -> Literal["better", "worse", "unsure"]:
        low, high = self.interval
        return "worse" if low > 0 else "better" if high < 0 else "unsure"


class Answer(NamedTuple):
    """What a model made of a picture."""

    decision: str
    labels: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([self.decision, ";".join(self.labels)]).strip()


class Changed(NamedTuple):
    """A picture or burst that the models answer differently, with its true labels."""

    picture: str
    labels: tuple[str, ...]
    before: Answer
    after: Answer


@dataclass(frozen=True)
class Comparison:
    """What ``compare`` found.

    Attributes:
        errors: By kind.
        changed: The pictures whose labels or decision changed, with the new errors first.
        pictures: How many were compared. A burst counts once.
    """

    errors: Mapping[str, Change]
    changed: tuple[Changed, ...]
    pictures: int
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        before: Outcomes,
        after: Outcomes,
        pictures: Sequence[tuple[str, frozenset[str]]],
        groups: Ints,
        notes: Sequence[str] = (),
    ) -> Self:
        """From each row's name and true labels, and the number of its group."""
        old, new = before.errors(), after.errors()
        of_classes = sum(name.startswith(MISSED) for name in old)
        risks = {name: RISK / of_classes if name.startswith(MISSED) else RISK for name in old}
        errors = {name: Change.of(old[name], new[name], groups, risks[name]) for name in old}
        differs = (before.answered != after.answered).any(axis=1)
        rows = np.flatnonzero(differs | (before.decisions != after.decisions))
        rises = np.sum([new[name].made.astype(int) - old[name].made for name in old], axis=0)
        changed = (
            Changed(
                pictures[row][0], tuple(sorted(pictures[row][1])), *_answers(before, after, row)
            )
            for row in rows[np.argsort(-rises[rows], kind="stable")]
        )
        return cls(errors, tuple(changed), len(pictures), tuple(notes))

    @property
    def worse(self) -> bool:
        """The second model surely makes more errors of some kind, whatever it gains in others."""
        return any(change.verdict == "worse" for change in self.errors.values())

    def __str__(self) -> str:
        """What ``whatwhere compare`` prints. The verdict comes last, where a long list ends."""
        changed = [["Changed", "Truth", "First model", "Second model"]]
        for picture, labels, before, after in self.changed:
            changed.append([picture, ";".join(labels) or "good", str(before), str(after)])
        errors = [[counted(self.pictures, "picture"), "First", "Second", "Change, points", "Is"]]
        for name, change in self.errors.items():
            low, high = in_percent(change.interval)
            shares = map(str, (change.before, change.after))
            errors.append([title_of(name), *shares, f"{low:+.1f} to {high:+.1f}", change.verdict])
        parts = [text_table(changed), text_table(errors), "\n".join([*self.notes, self._verdict()])]
        return "\n\n".join(filter(None, parts))

    def to_json(self) -> dict[str, Any]:
        """What ``whatwhere compare --json`` prints. Shares are in percent."""
        errors = {
            name: {
                "of": each.before.whole,
                "before": each.before.part,
                "after": each.after.part,
                "interval": in_percent(each.interval),
                "verdict": each.verdict,
            }
            for name, each in self.errors.items()
        }
        changed = [
            each._asdict() | {"before": each.before._asdict(), "after": each.after._asdict()}
            for each in self.changed
        ]
        found = {"worse": self.worse, "errors": errors, "changed": changed}
        return {"pictures": self.pictures, **found, "notes": list(self.notes)}

    def _verdict(self) -> str:
        def titles(verdict: str) -> list[str]:
            own = (title_of(name) for name, each in self.errors.items() if each.verdict == verdict)
            return [title[0].lower() + title[1:] for title in own]

        if self.worse:
            return f"The second model is surely worse. It has more {listed(titles('worse'), 4)}."
        if better := titles("better"):
            return (
                f"The second model is surely worse in nothing, and has fewer {listed(better, 4)}."
            )
        if not self.changed:
            return "The models give the same labels and decisions for all these pictures."
        return "These pictures do not show that either model is worse. More might."


def _answers(before: Outcomes, after: Outcomes, row: int) -> list[Answer]:
    return [
        Answer(
            DISPOSITIONS[own.decisions[row]],
            tuple(compress(own.classes, own.answered[row])),
        )
        for own in (before, after)
    ]
