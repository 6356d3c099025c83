"""What a new operating point costs and gains."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from whatwhere.evaluation.metrics import text_table
from whatwhere.outputs.outcomes import Share, in_percent, title_of
from whatwhere.runtime.wording import counted


@dataclass(frozen=True)
class Tuning:
    """What ``tune`` did.

    Attributes:
        thresholds: By class, the new ones. A model with no classes has that of ``unusual``.
        before, after: By kind of error, its ``part`` of a ``whole``, with a 95% ``interval``.
        pictures: How many the figures rest on. A burst counts once.
        held_out: They are the model's own training pictures, from while they were held out.
    """

    thresholds: Mapping[str, float]
    before: Mapping[str, Share]
    after: Mapping[str, Share]
    pictures: int
    held_out: bool
    notes: tuple[str, ...]

    def __str__(self) -> str:
        """What ``whatwhere tune`` prints."""
        thresholds = [["Class", "Threshold"]]
        thresholds += [[label, f"{value:.4g}"] for label, value in self.thresholds.items()]
        pictures = counted(self.pictures, "held-out training " * self.held_out + "picture")
        errors = [[pictures, "Before", "Now", "95% interval"]]
        for name, share in self.after.items():
            interval = "{:.1%} to {:.1%}".format(*share.interval)
            errors.append([title_of(name), str(self.before[name]), str(share), interval])
        parts = [text_table(thresholds), text_table(errors), "\n".join(self.notes)]
        return "\n\n".join(filter(None, parts))

    def to_json(self) -> dict[str, Any]:
        """What ``whatwhere tune --json`` prints. Shares are in percent."""
        errors = {
            name: {
                "of": share.whole,
                "before": self.before[name].part,
                "after": share.part,
                "interval": in_percent(share.interval),
            }
            for name, share in self.after.items()
        }
        scored = {"pictures": self.pictures, "held_out": self.held_out, "errors": errors}
        return {"thresholds": dict(self.thresholds), **scored, "notes": list(self.notes)}
