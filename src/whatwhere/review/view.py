"""A picture as the page shows it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whatwhere.drawing.overlay import colour
from whatwhere.outputs.checked import checked_labels, with_checks
from whatwhere.outputs.decisions import Decision, Verdict
from whatwhere.outputs.doubles import doubles
from whatwhere.outputs.records import Record
from whatwhere.results import Result
from whatwhere.review import queue
from whatwhere.review.draft import Draft
from whatwhere.review.masks import svg_path
from whatwhere.runtime.tensors import digest

DIGIT_KEYS = 9


@dataclass(frozen=True)
class View:
    """A picture with its decision, or else its checks, laid over the model's answer."""

    record: Record
    decision: Decision | None

    @cached_property
    def result(self) -> Result:
        """A rejected picture still shows what was rejected, to be corrected after all."""
        if self.decision and self.decision.approved:
            return self.decision.apply(self.record.result)
        own, checks = self.record.result, self.record.checks
        labels = queue.proposed_labels(self.record)
        if checks:
            labels = checked_labels(labels, own, checks, self.record.entry.labels)
        return replace(with_checks(own, checks), labels=labels)

    @property
    def is_corrected(self) -> bool:
        """Whether a person has changed what the model gave, as a whole or by checking objects."""
        if self.decision and self.decision.approved:
            return self.decision.verdict is Verdict.CORRECTED
        own, now = (
            {(o.label, o.mask) for o in r.objects} for r in (self.record.result, self.result)
        )
        return own != now

    @property
    def revision(self) -> int:
        return self.decision.revision if self.decision else 0

    @property
    def state(self) -> str:
        """An example counts as accepted."""
        if self.decision:
            return self.decision.verdict
        return Verdict.ACCEPTED if self.record.example else queue.UNDECIDED

    @cached_property
    def token(self) -> str:
        """Changes with anything that the person saw, or that their edits refer to."""
        result = self.result
        objects = [(found.label, found.mask.counts, found.drawn_box) for found in result.objects]
        candidates = [each.mask.counts for each in result.candidates]
        candidates += [each.mask.counts for each in result.doubtful]
        return digest(self.record.digest, self.revision, result.labels, objects, candidates)

    def draft(self) -> Draft:
        """The picture before any edit."""
        vouched = self.state == Verdict.CORRECTED or self.record.example
        return Draft.of(self.result, vouched=vouched)

    def to_json(self, draft: Draft, classes: Sequence[str]) -> dict[str, Any]:
        """What the page needs to draw a draft of this picture. The canvas is its own pixels."""
        result, given = self.result, self.record.entry.labels
        probabilities = self.record.held_out or result.scores
        likeliest = sorted(classes, key=lambda label: -probabilities.get(label, 0))
        colours = {label: colour(index) for index, label in enumerate(classes)}
        return {
            "content": self.record.digest,
            "seen": self.token,
            "name": result.picture,
            "state": self.state,
            "example": self.record.example,
            "given": None if given is None else sorted(given),
            "labels": draft.labels,
            "canvas": (result.width, result.height),
            "objects": [
                {
                    "label": found.label,
                    "score": found.score,
                    "colour": colours.get(found.label, colour(-1)),
                    "path": svg_path(found.mask),
                    "box": found.box,
                    "framed": found.drawn_box is not None,
                    "doubles": np.flatnonzero(on_spot).tolist(),
                }
                for found, on_spot in zip(draft.objects, doubles(draft.objects), strict=True)
            ],
            "sizes": draft.sizes,
            "likeliest": next(iter(likeliest), None),
            # With few classes each keeps its key from picture to picture.
            "choices": classes if len(likeliest) <= DIGIT_KEYS else likeliest[:DIGIT_KEYS],
        }
