"""Timelapse's CSV has a row for every picture, whether or not anybody has looked at it."""

from collections.abc import Sequence

from whatwhere.data.sheet import column_key

UNTAGGED = "untagged"
"""What ``--background`` calls the rows with no tag, where somebody has looked at them all."""

# Flags that people add to their templates.
EMPTY_FLAGS = ("empty", "isempty", "blank", "isblank", "nothing", "noanimal", "falsetrigger")
SEEN_FLAGS = (
    *("analyzed", "analysed", "reviewed", "viewed", "checked", "verified", "processed", "tagged"),
    *("done", "complete", "completed"),
)

UNTAGGED_NOTE = (
    "With no tag, so unlabelled: {}. Timelapse also exports those that nobody has looked at. If "
    f"they are all empty, add --background {UNTAGGED}; or else tick a flag named Empty there."
)


def is_timelapse(header: Sequence[str]) -> bool:
    """Whether a table has the columns that every template has."""
    keys = set(map(column_key, header))
    return "file" in keys and not keys.isdisjoint(("relativepath", "rootfolder"))
