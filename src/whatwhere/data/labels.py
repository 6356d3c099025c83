"""Class names as people type them."""

import re
import unicodedata
from collections.abc import Mapping

from whatwhere.data.dataset import MAX_CLASSES
from whatwhere.errors import WhatwhereError


def tidy(text: str) -> str:
    """The text in composed Unicode, as macOS does not keep it, with plain single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def check_classes(source: object, first_seen: Mapping[str, str]) -> None:
    """Refuse too many classes, and names that may or may not mean one class.

    Args:
        first_seen: For each class, a place in ``source`` where it stands, such as "row 12".
    """
    if len(first_seen) > MAX_CLASSES:
        raise WhatwhereError(
            f"{source}: more classes than the limit of {MAX_CLASSES:,}. "
            "Check that the labels are class names, not captions or serial numbers."
        )
    spellings: dict[str, str] = {}
    for label, place in first_seen.items():
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
            raise WhatwhereError(
                f"{source}, {place}: {label!a} holds a control character or a byte that is not "
                "UTF-8. Type the name again."
            )
        other = spellings.setdefault(label.casefold(), label)
        if other != label:
            raise WhatwhereError(
                f"{source}, {place}: {label!r} differs only in letter case from {other!r} "
                f"({first_seen[other]}). Spell them alike, or give them different names."
            )
        pieces = [piece.strip() for piece in re.split("[,|]", label)]
        if len(pieces) > 1 and any(piece in first_seen for piece in pieces):
            raise WhatwhereError(
                f"{source}, {place}: {label!r} may be one class or several. "
                "Put ';' between several labels, or rename the class."
            )
