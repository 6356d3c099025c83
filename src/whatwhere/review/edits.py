"""Corrections to one picture, as a list of edits that is replayed from what was shown.

Points and boxes are shares of the picture's width and height. ``size`` counts outlines up or down
from the one that an edit gives by default, and ``view`` is the box that was on the screen.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from whatwhere.data.annotations import Corners
from whatwhere.errors import UsageError
from whatwhere.results import Box, Mask, Object
from whatwhere.review import masks
from whatwhere.review.alike import LEAST_SCORES, OFFERED
from whatwhere.review.boxes import MARKING, bearers, boxed, parts_at, rest_of
from whatwhere.review.canvas import Canvas
from whatwhere.review.clicks import ALIKE, Click, Readings
from whatwhere.review.draft import Draft, Piece
from whatwhere.review.window import Window
from whatwhere.segmenters.segmenter import Point

Edit = Mapping[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Editor:
    """Makes the edits that the page describes, on one picture.

    Attributes:
        small_shares: By class, how much of a picture its smaller objects cover.
        find_alike: Gives the things in a window that are like a draft's objects, best first.
    """

    canvas: Canvas
    classes: Collection[str]
    small_shares: Mapping[str, float] = field(default_factory=dict)
    find_alike: Callable[[Draft, Window], Sequence[Object]] = lambda *_: ()

    def apply(self, draft: Draft, edit: Edit) -> Draft:
        """The draft after one edit."""
        self._check(draft, edit)
        draft, end = replace(draft, sizes=(0, 0)), len(draft.pieces)
        match edit:
            case {"do": "point", "object": index, "include": bool(include)}:
                return self._point(draft, index, draft.pieces[index], include, edit)
            case {"do": "click", "object": index}:
                return self._toggle(draft, index, edit)
            case {"do": "add", "label": label}:
                return self._add(draft, label, edit)
            case {"do": "alike"}:
                return self._alike(draft, edit)
            case {"do": "box", "object": index}:
                return self._box(draft, index, draft.objects[index].label, edit)
            case {"do": "box", "label": label}:
                return self._box(draft, end, label, edit)
            case {"do": "frame", "object": index}:
                return draft.with_piece(index, _framed(draft.pieces[index], self._corners(edit)))
            case {"do": "brush", "object": index, "include": bool(include)}:
                return draft.with_piece(index, self._brushed(draft.pieces[index], include, edit))
            case {"do": "brush", "label": label}:
                return draft.with_piece(end, self._brushed(self._new(label), True, edit))
            case {"do": "split", "object": index}:
                return self._split(draft, index, edit)
            case {"do": "join", "object": index, "other": other} if other != index:
                return _joined(draft, index, other)
            case {"do": "step", "object": index, "rank": int(rank)}:
                return self._step(draft, index, draft.pieces[index], rank)
            case {"do": "step", "label": label, "rank": int(rank)}:
                return self._step(draft, end, self._new(label), rank)
            case {"do": "relabel", "label": label}:
                return draft.relabelled(edit.get("object"), label)
            case {"do": "remove", "object": index}:
                return draft.without_piece(index)
            case {"do": "clear"}:
                return draft.cleared(edit.get("label"))
        raise UsageError(f"{edit!r} is not an edit.")

    def prepare(self, request: Edit) -> None:
        """Embed ahead what a click would need, in a ``view`` and on an object with that ``box``."""
        focus = self._corners(request) if request.get("box") else None
        self.canvas.look(self._window(request, focus))

    def readings(self, draft: Draft, piece: Piece, click: Click, edit: Edit) -> Readings:
        """Those of the smallest window that does not cut the likeliest one short."""
        mask, label = piece.found.mask, piece.found.label
        window = self._window(edit, mask.box if mask.area else None)
        while not window.holds(click.point):
            window = window.wider
        foreign = (found.mask for found in draft.objects if found.label != label)
        others = Mask.union([masks.empty(window), *foreign])
        regions = _ranked(draft, label, above=0.5)
        while True:
            clicks = [*(each for each in piece.clicks if window.holds(each.point)), click]
            may_redraw = not piece.painted and window.covers(mask.box)
            readings = Readings(self.canvas.look(window), mask, clicks, others, may_redraw, regions)
            ordered, best = readings.by_size
            if not window.cuts(ordered[best].change):
                return readings
            window = window.wider

    def _check(self, draft: Draft, edit: object) -> None:
        if not isinstance(edit, Mapping):
            raise UsageError(f"{edit!r} is not an edit.")
        label = edit.get("label")
        if "label" in edit and not (isinstance(label, str) and label in self.classes):
            raise UsageError(f"This job has no class {label!r}.")
        for index in (edit[key] for key in ("object", "other") if key in edit):
            if not (isinstance(index, int) and 0 <= index < len(draft.pieces)):
                raise UsageError(f"This picture has no object {index!r}.")

    def _new(self, label: str) -> Piece:
        return Piece(Object(label, 1.0, masks.empty(self.canvas.whole)))

    def _point(self, draft: Draft, index: int, piece: Piece, include: bool, edit: Edit) -> Draft:
        click = Click(self._place(edit.get("x"), edit.get("y")), include)
        readings = self.readings(draft, piece, click, edit)
        reading, sizes = _sized(*readings.by_size, edit)
        piece = replace(piece.outlined(readings.outline(reading)), clicks=(*piece.clicks, click))
        return replace(draft.with_piece(index, piece), sizes=sizes)

    def _add(self, draft: Draft, label: str, edit: Edit) -> Draft:
        """A click that gives far too little for its class is taken to have hit a marking."""
        end, small = len(draft.pieces), self._small_area(draft, label)
        plain = self._point(draft, end, self._new(label), True, {**edit, "size": 0})
        piece = plain.pieces[end]
        marking, point = piece.found.mask, piece.clicks[-1].point
        if marking.area < MARKING * small:
            look = self.canvas.look(_holding(self._window(edit, None), marking.box))
            inside = look.window.take(marking, look.window.shape(masks.OUTLINE_PIXELS))
            sure_first = sorted(bearers(look, inside, point), key=lambda pair: -pair[1])
            outlines = (look.window.put(bearer) for bearer, _ in sure_first)
            fitting = (each for each in outlines if MARKING < each.area / small < 1 / MARKING)
            if found := _distinct(fitting, marking, len(sure_first)):
                ordered = sorted([marking, *found], key=lambda each: each.area)
                mask, sizes = _sized(ordered, ordered.index(found[0]), edit)
                return replace(draft.with_piece(end, piece.outlined(mask)), sizes=sizes)
        return self._point(draft, end, self._new(label), True, edit) if edit.get("size") else plain

    def _small_area(self, draft: Draft, label: str) -> float:
        """That of the class's smaller objects, in the job or else in this picture. 0 if unknown."""
        own = (found.mask.area for found in draft.result.objects if found.label == label)
        in_job = self.small_shares.get(label, 0) * math.prod(self.canvas.whole.size)
        return in_job or min(own, default=0)

    def _alike(self, draft: Draft, edit: Edit) -> Draft:
        """``size`` steps to fewer and surer things, or to more."""
        found = self.find_alike(draft, self._window(edit, None))
        counts = {least: sum(each.score >= least for each in found) for least in LEAST_SCORES}
        options = sorted(set(counts.values()))
        count, sizes = _sized(options, options.index(counts[OFFERED]), edit)
        for each in found[:count]:
            draft = draft.with_piece(len(draft.pieces), Piece(each))
        return replace(draft, sizes=sizes)

    def _toggle(self, draft: Draft, index: int, edit: Edit) -> Draft:
        """Cut a piece out of the object of this class at a point, or else add it to this one."""
        x, y = map(int, self._place(edit.get("x"), edit.get("y")))
        pixel = Mask.from_box(Box(x, y, x + 1, y + 1), *self.canvas.whole.size)
        objects = draft.objects
        kin = [index, *(at for at, o in enumerate(objects) if o.label == objects[index].label)]
        under = [at for at in kin if objects[at].mask.intersection(pixel).area]
        index = under[0] if under else index
        return self._point(
            draft, index, replace(draft.pieces[index], painted=True), not under, edit
        )

    def _box(self, draft: Draft, index: int, label: str, edit: Edit) -> Draft:
        box = self._corners(edit)
        window = _holding(self._window(edit, box), box)
        mask, sizes = _sized(*boxed(self.canvas.look(window), box), edit)
        is_box = mask == Mask.from_box(box, mask.width, mask.height)
        piece = Piece(Object(label, 1.0, mask, box if is_box else None))
        return replace(draft.with_piece(index, piece), sizes=sizes)

    def _brushed(self, piece: Piece, include: bool, edit: Edit) -> Piece:
        """``radius`` is a share of the picture's width."""
        whole, mask = self.canvas.whole, piece.found.mask
        match edit:
            case {"points": [_, *_] as points, "radius": int(radius) | float(radius)} if (
                0 < radius <= 10 and all(isinstance(p, list) and len(p) == 2 for p in points)
            ):
                line = masks.stroke(whole, [self._place(*p) for p in points], radius * whole.width)
                mask = Mask.union([mask, line]) if include else masks.without(mask, line)
                return replace(piece.outlined(mask), painted=True)
        raise UsageError("A brush stroke needs points in the picture, and a radius.")

    def _split(self, draft: Draft, index: int, edit: Edit) -> Draft:
        """The thing in a box, or at a point, becomes an object of its own."""
        found = draft.objects[index]
        window = _holding(self._window(edit, found.mask.box), found.mask.box)
        if "box" in edit:
            look = self.canvas.look(_holding(window, box := self._corners(edit)))
            parts, best = boxed(look, box)
        else:
            x, y = self._place(edit.get("x"), edit.get("y"))
            look = self.canvas.look(_holding(window, (x, y, x + 1, y + 1)))
            parts, best = parts_at(look, found.mask, (x, y), self._small_area(draft, found.label))
        if not parts:
            raise UsageError("This looks like one thing. Drag a box round the part to split off.")
        part, sizes = _sized(parts, best, edit)
        rest = Piece(replace(found, mask=rest_of(look, found.mask, part), drawn_box=None))
        draft = draft.with_piece(len(draft.pieces), Piece(Object(found.label, 1.0, part)))
        return replace(draft.with_piece(index, rest), sizes=sizes)

    def _step(self, draft: Draft, index: int, piece: Piece, rank: int) -> Draft:
        """The method's other candidates, likeliest first, and then the segmenter's for the box."""
        label, mask, whole = piece.found.label, piece.found.mask, self.canvas.whole
        ranked = (each.scaled(*whole.size) for each in _ranked(draft, label))
        others = _distinct(ranked, mask, rank + 1)
        if rank >= len(others):
            box = mask.box if mask.area else whole.box
            outlines, best = boxed(self.canvas.look(whole), box)
            others = _distinct([*others, outlines[best], *outlines], mask, rank + 1)
        if not 0 <= rank < len(others):
            raise UsageError("There is no further outline. Click or drag a box instead.")
        return draft.with_piece(index, Piece(piece.found).outlined(others[rank]))

    def _window(self, edit: Edit, focus: Corners | None) -> Window:
        return self.canvas.window(self._corners(edit, "view") if edit.get("view") else None, focus)

    def _place(self, x: object, y: object) -> Point:
        match x, y:
            case (int(x) | float(x), int(y) | float(y)) if 0 <= x < 1 and 0 <= y < 1:
                return x * self.canvas.whole.width, y * self.canvas.whole.height
        raise UsageError(f"({x!r}, {y!r}) is no point in the picture.")

    def _corners(self, edit: Edit, key: str = "box") -> Box:
        """At least a pixel each way."""
        shares, (width, height) = edit.get(key), self.canvas.whole.size
        match shares:
            case [x0, y0, x1, y1] if all(isinstance(share, int | float) for share in shares) and (
                0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1
            ):
                left, top = min(round(x0 * width), width - 1), min(round(y0 * height), height - 1)
                right, bottom = round(x1 * width), round(y1 * height)
                return Box(left, top, max(right, left + 1), max(bottom, top + 1))
        raise UsageError(f"{shares!r} is no box in the picture.")


def _sized(options: Sequence[T], best: int, edit: Edit) -> tuple[T, tuple[int, int]]:
    """The option that an edit's ``size`` asks for, and the range of that."""
    if not isinstance(size := edit.get("size", 0), int):
        raise UsageError(f"{size!r} is not a size.")
    least, greatest = -best, len(options) - 1 - best
    return options[best + min(max(size, least), greatest)], (least, greatest)


def _ranked(draft: Draft, label: str, above: float = -1) -> list[Mask]:
    """The doubtful objects of a class that are not taken yet, and then the method's regions."""
    taken = [found.mask for found in draft.objects]
    doubtful = (each.mask for each in draft.shown.doubtful if each.label == label)
    free = [mask for mask in doubtful if all(mask.iou(other) < ALIKE for other in taken)]
    scored = [(each.scores.get(label, 0.5), each.mask) for each in draft.shown.candidates]
    ranked = sorted(scored, key=lambda pair: -pair[0])
    return free + [mask for score, mask in ranked if score > above]


def _holding(window: Window, corners: Corners) -> Window:
    while not (window.covers(corners) or window.is_whole):
        window = window.wider
    return window


def _distinct(outlines: Iterable[Mask], present: Mask, most: int) -> list[Mask]:
    seen = [present]
    for outline in outlines:
        if outline.area and all(outline.iou(other) < ALIKE for other in seen):
            seen.append(outline)
        if len(seen) > most:
            break
    return seen[1:]


def _framed(piece: Piece, box: Box) -> Piece:
    """The outline is cut to the box. An object that was only a box stays so."""
    mask = piece.found.mask
    filled = Mask.from_box(box, mask.width, mask.height)
    x0, y0, x1, y1 = piece.found.box
    cut = mask.intersection(filled)
    mask = cut if cut.area and mask.area < (x1 - x0) * (y1 - y0) else filled
    return replace(piece, found=replace(piece.found, mask=mask, drawn_box=box), framed=True)


def _joined(draft: Draft, index: int, other: int) -> Draft:
    first, second = draft.pieces[index], draft.pieces[other]
    joined = first.outlined(Mask.union([first.found.mask, second.found.mask]))
    draft = draft.with_piece(index, replace(joined, clicks=(), painted=True))
    return draft.without_piece(other).without_spare(second.found.label)
