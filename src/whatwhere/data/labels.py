"""Class names as people type them."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from whatwhere.data.dataset import MAX_CLASSES
from whatwhere.errors import WhatwhereError

SIGNS = (",", ";", "|", "/", "+", "&")
TYPED_SIGNS = (*SIGNS, " and ", " ", "_", "-", ":", "\\")
"""What people join labels with, in a cell or a folder's name."""

_MOST_PIECES = 20
# As Python and JSON write a list: ['fox', 'owl'] or {"choices": ["fox", "owl"]}.
_LIST = re.compile(r"""(\{"\w+": ?)?\[(?=['"\]])""")


def tidy(text: str) -> str:
    """The text in composed Unicode, as macOS does not keep it, with plain single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def split_labels(text: str, separator: str | None) -> frozenset[str]:
    """The names in a text. Without a ``separator`` it is one name."""
    if separator == "," and (start := _LIST.match(text)):
        names = [name.strip(" '\"") for name in text[start.end() :].rstrip("]}").split(",")]
    else:
        names = text.split(separator) if separator else [text]
    return frozenset(filter(None, map(tidy, names)))


def check_classes(source: object, first_seen: Mapping[str, str], signs: Sequence[str] = ()) -> None:
    """Refuse too many classes, and names that may or may not mean one class.

    Args:
        first_seen: For each class, a place in ``source`` where it stands, such as "row 12".
        signs: Those that might join several labels.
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
        if sign := _joining_sign(label, first_seen, signs):
            raise WhatwhereError(
                f"{source}, {place}: {label!r} may be one class or several. If several, add "
                f'--label-separator "{sign}"; if one, add --label-separator ";".'
            )


def _joining_sign(label: str, classes: Collection[str], signs: Sequence[str]) -> str | None:
    """A comma joins if any piece is a class. Signs that names hold too join only if all are."""
    if signs and _LIST.match(label):
        return ","
    for sign in filter(label.__contains__, signs):
        pieces = [piece.strip() for piece in label.split(sign)]
        if sign == "|" or (sign in ",;" and any(piece in classes for piece in pieces)):
            return sign
        if len(pieces) > _MOST_PIECES:
            continue
        # A class may hold the sign itself, as in "red fox barn owl".
        ends = [0]
        for end in range(1, len(pieces) + 1):
            spans = (label.split(sign)[start:end] for start in ends if start or end < len(pieces))
            if any(sign.join(span).strip() in classes for span in spans):
                ends.append(end)
        if ends[-1] == len(pieces):
            return sign
    return None
