"""How well results' masks meet the true outlines. Void pixels count neither way.

All is counted on run lengths, so the cost follows the outlines and not the pictures' size.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from whatwhere.data.annotations import VOID
from whatwhere.evaluation.metrics import NONE, Figures
from whatwhere.results import Box, Mask, Result


class MaskScorer:
    """Keeps one number for each label of a picture, and pixel counts for each class."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = dict.fromkeys(classes)
        self._ious: dict[str, list[float]] = defaultdict(list)
        self._shared: Counter[str] = Counter()
        self._either: Counter[str] = Counter()

    def add(self, result: Result, labels: frozenset[str], outlines: Mapping[str, Mask]) -> None:
        """Count one picture, given each class's true pixels."""
        empty = Mask.from_box(Box(0, 0, 0, 0), result.width, result.height)
        void = outlines.get(VOID, empty)
        true = {name: mask for name, mask in outlines.items() if name in self._classes}

        def area(mask: Mask) -> int:
            return mask.area - mask.intersection(void).area

        for label in labels & true.keys():
            found = Mask.union([empty, *(o.mask for o in result.objects if o.label == label)])
            either = area(Mask.union([found, true[label]]))
            self._ious[label].append(area(found.intersection(true[label])) / max(either, 1))

        # Where objects overlap the higher score wins, so each one owns what it adds to the union.
        covered = empty
        for each in sorted(result.objects, key=lambda each: -each.score):
            before, covered = covered, Mask.union([covered, each.mask])
            right = true.get(each.label, empty)
            shared = area(covered.intersection(right)) - area(before.intersection(right))
            self._shared[each.label] += shared
            self._either[each.label] += area(covered) - area(before) - shared
        self._either.update({name: area(mask) for name, mask in true.items()})
        counted, any_true = (
            result.width * result.height - void.area,
            Mask.union([empty, *true.values()]),
        )
        self._shared[NONE] += counted - area(Mask.union([covered, any_true]))
        self._either[NONE] += counted - area(covered.intersection(any_true))

    def report(self, figures: Figures) -> None:
        """Enter the mean IoU of pictures, and VOC's, which pools pixels and has a background."""
        figures.by_class("mask_iou", self._ious)
        figures.by_class(
            "miou", {name: [self._shared[name] / n] for name, n in self._either.items() if n}
        )
