"""What the page's script knows of each picture, to find it by name and to enlarge it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from whatwhere.data.dataset import Location
from whatwhere.data.pictures import is_plain
from whatwhere.data.suffixes import suffix_of
from whatwhere.errors import PictureError
from whatwhere.outputs.decisions import Decision
from whatwhere.outputs.privacy import may_link
from whatwhere.outputs.report.galleries import Galleries
from whatwhere.outputs.report.thumbnails import Jpeg
from whatwhere.outputs.reviewed import Reviewed, reviewed_pictures
from whatwhere.outputs.store import Store
from whatwhere.outputs.survey import Survey
from whatwhere.results import Object
from whatwhere.runtime.paths import path_from

MOST_PICTURES = 20_000
MOST_BOXES = 30_000
MASK_BYTES = 1_500_000
LONG_MASK, COARSE_SIDE = 3000, 640
"""In the galleries' pictures, which come first, a mask of more bytes is shrunk to this side."""

_FOR_BROWSERS = (".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp", ".avif")


class Catalogue:
    """The galleries' pictures, and as many of the others as a page of bounded size can hold.

    Once the masks have filled their share, objects are only boxes, and then only counted.
    """

    def __init__(self, survey: Survey, page: Path, colours: Mapping[str, str]) -> None:
        self._colours = colours
        self._survey, self._folder = survey, page.parent
        self._root = survey.job.root.absolute()
        self._root_address = self._address(self._root)
        self._under_root = self._root.as_posix() + "/"
        self._addresses = cache(self._address)
        self._places = {label: at for at, label in enumerate([*survey.job.classes, *survey.added])}
        self._boxes, self._bytes = MOST_BOXES, MASK_BYTES

    def to_json(
        self,
        store: Store,
        decisions: Mapping[str, Decision],
        galleries: Galleries,
        shown: Mapping[int, Jpeg | None],
    ) -> dict[str, Any]:
        """``pictures`` is by index, and each of the ``lists`` holds such indices."""
        pictures = {}
        for index, jpeg in shown.items():
            record = store.record(index)
            picture = Reviewed.of(record, decisions.get(record.digest))
            pictures[index] = self._picture(index, picture, shrink=True)
            pictures[index] |= {"jpeg": jpeg.number} if jpeg else {}
        for index, picture in enumerate(islice(reviewed_pictures(store, decisions), MOST_PICTURES)):
            if index not in pictures:
                pictures[index] = self._picture(index, picture, shrink=False)
        lists = {key: gallery.members for key, gallery in galleries.lists.items()}
        lists |= {f"class-{label}": own.members for label, own in galleries.classes.items()}
        listed = np.array(list(pictures), int)
        names = [*self._places, "unusual"]
        return {
            "classes": [{"name": name, "colour": self._colours[name]} for name in names],
            "root": self._root_address,
            "pictures": pictures,
            "lists": {key: own[np.isin(own, listed)].tolist() for key, own in lists.items()},
        }

    def _picture(self, index: int, picture: Reviewed, *, shrink: bool) -> dict[str, Any]:
        survey, (record, result, _) = self._survey, picture
        unusual = [result.unusual] if result.unusual and not result.objects else []
        drawn = [*result.objects, *unusual][: self._boxes]
        self._boxes -= len(drawn)
        fields = {
            "name": result.picture,
            "size": [result.width, result.height],
            "given": np.flatnonzero(survey.given[index]).tolist() if survey.known[index] else None,
            "answer": survey.answered[index].nonzero()[0].tolist(),
            "heldOut": 1 if record.held_out else None,
            "review": picture.state,
            "count": len(result.objects),
            "objects": [self._object(found, shrink=shrink) for found in drawn] or None,
            "file": self._file(record.entry.path, result.picture),
        }
        return {name: value for name, value in fields.items() if value is not None}

    def _object(self, found: Object, *, shrink: bool) -> list[object]:
        """Its class, score and box, and then its mask's width, height and runs."""
        fields = [
            self._places.get(found.label, len(self._places)),
            round(found.score, 3),
            found.box,
        ]
        mask = found.mask
        if (
            shrink
            and len(mask.counts) > LONG_MASK
            and (scale := COARSE_SIDE / max(mask.width, mask.height)) < 0.5
        ):
            mask = mask.scaled(
                max(round(mask.width * scale), 1), max(round(mask.height * scale), 1)
            )
        if len(mask.counts) > self._bytes:
            return fields
        self._bytes -= len(mask.counts)
        return [*fields, mask.width, mask.height, mask.counts]

    def _file(self, location: Location, name: str) -> str | None:
        """Its address, if a browser would see it as we do. Empty if its name leads there."""
        if not isinstance(location, Path):
            return None
        is_shown = suffix_of(location) in _FOR_BROWSERS
        if suffix_of(location) == ".png":
            with suppress(PictureError):
                is_shown = is_plain(location)
        if not is_shown:
            return None
        rest = (path := location.as_posix()).removeprefix(self._under_root)
        if self._root_address is None or rest == path:
            folder, rest = self._addresses(location.parent), location.name
        elif rest == name and name.isascii():
            return ""
        else:
            folder = self._root_address
        return folder and f"{folder}/{quote(os.fsencode(rest))}"

    def _address(self, folder: Path) -> str | None:
        """From the page, so that it holds if results and pictures are moved together.

        None for a folder so far away that the way there would tell a reader where it is.
        """
        path = path_from(self._folder, folder)
        return quote(os.fsencode(path)) if may_link(self._folder, path) else None
