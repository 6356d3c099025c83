"""Gathers exemplars from a picture's draft and from accepted pictures, and searches with them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from whatwhere.errors import UsageError
from whatwhere.outputs.decisions import Decision
from whatwhere.outputs.records import Record
from whatwhere.results import Object
from whatwhere.review.alike import Appearance, Exemplar, Search
from whatwhere.review.canvas import EMBEDDED_PIXELS, Canvas, Reader, crop
from whatwhere.review.draft import Draft
from whatwhere.review.features import Describer
from whatwhere.review.recent import Recent
from whatwhere.review.window import Window
from whatwhere.runtime.tensors import digest

MOST_PICTURES = 4
"""Each accepted picture that gives exemplars costs a pass of the backbone."""

PICTURES_A_CLASS = 2
MOST_EXEMPLARS = 50
"""Of one class in one picture."""

KEPT = 16

Accepted = Callable[[], Sequence[tuple[Record, Sequence[Object]]]]
"""Gives some other pictures, with the objects that a person has vouched for."""


class Finder:
    """Keeps the last few pictures' appearances, and the last few searches."""

    def __init__(self, describer: Describer, reader: Callable[[Record], Reader]) -> None:
        self._describer, self._reader = describer, reader
        self._seen, self._found = Recent[Appearance](KEPT), Recent[list[Object]](KEPT)

    def find(
        self, record: Record, canvas: Canvas, accepted: Accepted, draft: Draft, window: Window
    ) -> list[Object]:
        """The things in a window that are like the draft's objects, or like accepted ones."""
        own = draft.result.objects
        sources = [(record, own), *accepted()]
        if not any(objects for _, objects in sources):
            raise UsageError("Outline one thing first. Then others like it can be found.")

        def search() -> list[Object]:
            exemplars = list(self._exemplars(record, own, window))
            for other, objects in sources[1:]:
                whole = Window.whole(other.result.width, other.result.height)
                exemplars += self._exemplars(other, objects, whole)
            seen = self.appearance(record, window)
            return Search(canvas.look(window), seen, exemplars).beside([o.mask for o in own])

        named = [[r.digest, [(o.label, o.mask.counts) for o in objects]] for r, objects in sources]
        return self._found.fetch(digest(window.box, named), search)

    def appearance(self, record: Record, window: Window) -> Appearance:
        def describe() -> Appearance:
            pixels = crop(self._reader(record), window, EMBEDDED_PIXELS)
            return Appearance.of(window, pixels, self._describer.tokens(pixels))

        return self._seen.fetch(digest(record.digest, window.box), describe)

    def _exemplars(
        self, record: Record, objects: Sequence[Object], window: Window
    ) -> Iterator[Exemplar]:
        counts, whole = Counter[str](), Window.whole(window.width, window.height)
        for found in objects:
            counts[found.label] += 1
            if counts[found.label] <= MOST_EXEMPLARS:
                holding = window if window.covers(found.box) else whole
                yield Exemplar.of(found, self.appearance(record, holding))


def latest_of_each_class(decisions: Mapping[str, Decision]) -> Iterator[str]:
    """A few of the pictures, which between them show as many classes as they can."""
    latest = sorted(decisions, key=lambda content: -decisions[content].revision)
    shown, chosen = Counter[str](), set[str]()
    for most in range(1, PICTURES_A_CLASS + 1):
        for content in latest:
            labels = {found.label for found in decisions[content].objects}
            if content not in chosen and any(shown[label] < most for label in labels):
                shown.update(labels)
                chosen.add(content)
                yield content
                if len(chosen) == MOST_PICTURES:
                    return
