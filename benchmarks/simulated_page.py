"""The review page without a browser: the same calls to the server, and a count of what they cost.

An action is one click, one drag or one key. Typing a name counts as one. Waiting costs nothing.
Where the page's script decides what a gesture means, the same rule is followed here.
"""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.review.app import create_app

TILES, PICTURES = 44, 12
"""On one screen of a window of 1280 × 720."""

NAMED_IN_PICTURE = 12
REDRAWS, REDRAWS_ANY = 0.3, 0.65

Json = dict[str, Any]


class Page:
    """Attributes: ``actions`` counts them by kind."""

    def __init__(self, out: Path) -> None:
        self.actions = Counter[str]()
        self.last_label: str | None = None
        self._client = create_app(out).test_client()

    def call(self, path: str, body: Mapping[str, Any] | None = None) -> Json:
        answer = self._client.post(path, json=body) if body else self._client.get(path)
        assert answer.status_code == 200, answer.json
        return answer.json

    def act(self, kind: str, count: int = 1) -> None:
        self.actions[kind] += count

    def add_classes(self, names: Sequence[str]) -> None:
        """The dialog is open from the start. Each name is ended by Enter, and the last by Done."""
        for name in names:
            self.last_label = self.call("/api/classes", {"name": name})["name"]
        self.act("typing", len(names))
        self.act("keys", len(names) - 1)
        self.act("clicks")

    def object_groups(self) -> list[Json]:
        """Once like ones have been brought together."""
        while (listed := self.call("/api/objects?wait=1"))["unsorted"]:
            time.sleep(0.2)
        assert not listed["fault"], listed["fault"]
        return listed["groups"]

    def tiles(self, names: Sequence[str]) -> list[Json]:
        return self.call("/api/tiles", {"objects": list(names)})["tiles"]

    def check(self, tiles: Sequence[Json], chosen: Sequence[bool], label: str | None) -> None:
        """Select, by a click or a drag for each run of tiles, and press a class's key or Remove."""
        for is_chosen, run in groupby(chosen):
            self.act("clicks" if len(list(run)) == 1 else "drags", is_chosen)
        seen = {tile["name"]: tile["seen"] for tile, on in zip(tiles, chosen, strict=True) if on}
        self.call("/api/checks", {"objects": seen, "keep": bool(label), "label": label})
        self.act("keys")

    def accept_objects(self, names: Sequence[str]) -> None:
        """The rest of a screen, and on to the next."""
        if seen := {t["name"]: t["seen"] for t in self.tiles(names) if t["fate"] == "found"}:
            self.call("/api/checks", {"objects": seen, "keep": True})
        self.act("keys")

    def accept_pictures(self, views: Sequence[Json]) -> None:
        """In the grid, where those that the page has marked must be unmarked first."""
        self.act("clicks", sum(map(has_caution, views)))
        if decisions := [_decision(view, []) for view in views]:
            self.call("/api/decisions", {"decisions": decisions})
        self.act("keys")


class OpenPicture:
    """One picture while it is corrected."""

    def __init__(self, page: Page, content: str) -> None:
        self.page, self.edits = page, list[Json]()
        self.view = page.call(f"/api/pictures/{content}")
        self.selected: int | None = 0 if self.objects else None

    @property
    def objects(self) -> list[Json]:
        return self.view["objects"]

    @property
    def label_to_add(self) -> str:
        own = None if self.selected is None else self.objects[self.selected]["label"]
        wishes = *_bare_labels(self.view), own, self.page.last_label, self.view["likeliest"]
        return next(filter(None, wishes))

    def remove(self, indices: Sequence[int]) -> None:
        """By the crosses in the list. In a crowd, with Remove and a click on each."""
        if indices and len(self.objects) > NAMED_IN_PICTURE:
            self.page.act("clicks", self.selected is not None)
            self.page.act("keys")
            self.selected = None
        for index in sorted(indices, reverse=True):
            labels = [each["label"] for each in self.objects]
            goes = labels.count(label := labels[index]) == 1 and label not in (
                self.view["given"] or ()
            )
            self._edit(
                {"do": "clear", "label": label} if goes else {"do": "remove", "object": index}
            )
            self.page.act("clicks")
            if self.selected is not None:
                self.selected = (
                    None if self.selected == index else self.selected - (self.selected > index)
                )

    def relabel(self, index: int, label: str) -> None:
        self.page.act("clicks", index != self.selected)
        self.page.act("keys")
        path, self.page.last_label = self.objects[index]["path"], label
        self._edit({"do": "relabel", "object": index, "label": label})
        self.selected = [(o["path"], o["label"]) for o in self.objects].index((path, label))

    def drag(self, box: Sequence[float]) -> None:
        """A new object in a box of shares. New is pressed first, if the box would redraw one."""
        others = np.array([each["box"] for each in self.objects], float).reshape(-1, 4)
        [overlaps] = box_ious(np.multiply([box], self.view["canvas"] * 2), others)
        after_box = bool(self.edits) and self.edits[-1]["do"] == "box"
        on_selected = self.selected is not None and overlaps[self.selected] > REDRAWS
        self.page.act(
            "keys", bool((on_selected and not after_box) or (overlaps > REDRAWS_ANY).any())
        )
        self.page.act("drags")
        self.page.last_label = self.label_to_add
        self._edit({"do": "box", "box": list(box), "size": 0, "label": self.page.last_label})
        self.selected = len(self.objects) - 1

    def enlarge(self) -> bool:
        """Press ] if that can change the last edit."""
        if can := self.edits[-1]["size"] < self.view["sizes"][1]:
            last = self.edits.pop()
            self._edit(last | {"size": last["size"] + 1})
            self.page.act("keys")
        return can

    def find_alike(self, *, by_itself: bool) -> None:
        """The page does so ``by_itself`` after a picture in which it was asked to."""
        self.page.act("keys", not by_itself)
        self._edit({"do": "alike", "size": 0})
        self.selected = None
        for label, _ in Counter(each["label"] for each in self.objects).most_common(1):
            self.page.last_label = label

    def save(self) -> None:
        self.page.act("keys", 1 + has_caution(self.view))
        self.page.call("/api/decisions", {"decisions": [_decision(self.view, self.edits)]})

    def _edit(self, edit: Json) -> None:
        self.edits.append(edit)
        self.view = self.page.call("/api/preview", _decision(self.view, self.edits))


def has_caution(view: Json) -> bool:
    """Whether the page warns of a double or of a label with no outline."""
    return bool(_bare_labels(view)) or any(each["doubles"] for each in view["objects"])


def _bare_labels(view: Json) -> list[str]:
    outlined = {each["label"] for each in view["objects"] if each["path"]}
    return [label for label in view["labels"] if label not in outlined]


def _decision(view: Json, edits: Sequence[Json]) -> Json:
    return {"content": view["content"], "seen": view["seen"], "verdict": "accepted", "edits": edits}
