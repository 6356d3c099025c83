from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image
from staged_jobs import THREE, scene_record

from whatwhere.algorithms.boxes import box_ious
from whatwhere.algorithms.masks import depth_of
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.data.pictures import read_picture, read_size
from whatwhere.results import Box, Mask, Object, Result
from whatwhere.review.canvas import Canvas
from whatwhere.review.draft import Draft
from whatwhere.review.edits import Editor
from whatwhere.segmenters.loading import DEFAULT, NONE, load_segmenter

each_segmenter = pytest.mark.parametrize(
    "segmenter", [NONE, pytest.param(DEFAULT, marks=pytest.mark.slow)]
)


def editing(result, source, segmenter=NONE, small_shares=()):
    """A function from edits to the draft after them. The result has no candidates."""
    size = result.width, result.height
    canvas = Canvas(size, partial(read_picture, source), partial(load_segmenter, segmenter))

    def after(*edits):
        draft = Draft.of(replace(result, candidates=()))
        for edit in edits:
            draft = Editor(canvas, THREE, dict(small_shares)).apply(draft, edit)
        return draft

    return after


def middle(box, width=128, height=96):
    return {"x": (box.x0 + box.x1) / 2 / width, "y": (box.y0 + box.y1) / 2 / height}


def shares(box, width=128, height=96):
    return np.divide(box, [width, height] * 2).tolist()


def test_relabelling_one_of_two_objects_keeps_the_old_label_until_both_are_changed(tmp_path):
    record = scene_record(tmp_path, 0, [THREE[0]] * 2)
    after = editing(replace(record.result, labels=THREE[:1]), record.entry.path)
    first, second = ({"do": "relabel", "object": index, "label": THREE[1]} for index in (0, 1))
    assert after(first).labels == THREE[:2]
    assert after(first, second).labels == (THREE[1],)


def test_a_click_on_another_object_of_the_class_cuts_from_that_one(tmp_path):
    record = scene_record(tmp_path, 0, [THREE[0]] * 2)
    first, second = record.result.objects
    click = {"do": "click", "object": 0, "size": 99} | middle(second.box)
    assert editing(record.result, record.entry.path)(click).result.objects == (first,)


@pytest.mark.parametrize("seed", range(3))
def test_a_click_only_adds_or_only_cuts_and_flips_the_point_at_every_size(tmp_path, seed):
    record = scene_record(tmp_path, seed, THREE[:1])
    after, before = editing(record.result, record.entry.path), record.result.objects[0].mask
    before, rng = before.to_array(), np.random.default_rng(seed)
    for cutting in (True, False):
        y, x = rng.choice(np.argwhere(before == cutting)).tolist()
        changes = []
        for size in (-99, 0, 99):
            point = {"x": (x + 0.5) / 128, "y": (y + 0.5) / 96, "size": size}
            changed = (
                after({"do": "click", "object": 0} | point).objects[0].mask.to_array() != before
            )
            assert changed[y, x]
            assert (before[changed] == cutting).all()
            changes.append(changed.sum())
        assert changes == sorted(changes)
        assert changes[0] < changes[-1]


@each_segmenter
def test_a_thin_crack_takes_one_click(segmenter):
    rows, columns = np.mgrid[:200, :300]
    crack = (np.abs(rows - 100 - 30 * np.sin(columns / 40)) < 2.5) & (np.abs(columns - 150) < 90)
    grain = np.random.default_rng(0).integers(-8, 9, crack.shape)
    pixels = (np.where(crack, 60, 140) + grain).astype(np.uint8)
    after = editing(Result("tile", 300, 200, (), {}), pixels, segmenter)
    [found] = after({"do": "add", "label": THREE[0], "x": 126 / 300, "y": 0.5}).objects
    assert found.mask.iou(Mask.from_array(crack)) > 0.7


@each_segmenter
@pytest.mark.parametrize(("start", "end"), [(403, 1401), (1401, 403)])
def test_clicks_on_a_large_picture_leave_no_seam_and_no_sliver(start, end, segmenter):
    image = Image.new("RGB", (2001, 1003), "green")
    image.paste("red", (99, 201, 403, 802))
    image.paste("red" if end > start else "blue", (403, 201, 1401, 802))
    before, true = (Mask.from_box(Box(99, 201, x, 802), *image.size) for x in (start, end))
    result = Result("large", *image.size, THREE[:1], {}, (Object(THREE[0], 1, before),))
    click = {"do": "click", "object": 0, "x": 0.45, "y": 0.5}
    corrected = editing(result, image, segmenter)(click).objects[0].mask
    assert corrected.iou(true) > 0.9
    assert corrected.to_array()[500, 110 : end - 15].all()
    assert corrected.box.x1 < end + 15


@each_segmenter
def test_a_tiny_thing_is_outlined_to_the_pixel_in_a_close_view_or_by_a_box(segmenter):
    image, box = Image.new("RGB", (3000, 2000), "green"), Box(2011, 307, 2037, 325)
    image.paste("red", box)
    after = editing(Result("large", *image.size, (), {}), image, segmenter)
    view = shares((1960, 270, 2100, 370), *image.size)
    for edit in (
        {"do": "add", "view": view} | middle(box, *image.size),
        {"do": "box", "box": shares(np.add(box, [-2, -2, 2, 2]), *image.size)},
    ):
        [found] = after(edit | {"label": THREE[0]}).objects
        assert found.mask.iou(Mask.from_box(box, *image.size)) > 0.8


@each_segmenter
def test_two_things_in_one_outline_are_parted_by_a_click_or_a_box(tmp_path, segmenter):
    record = scene_record(tmp_path, 0, [THREE[0]] * 2)
    first, second = record.result.objects
    merged = replace(first, mask=Mask.union([first.mask, second.mask]))
    after = editing(replace(record.result, objects=(merged,)), record.entry.path, segmenter)
    for where in (middle(first.box), {"box": shares(first.box)}):
        rest, part = after(split := {"do": "split", "object": 0} | where).objects
        assert min(part.mask.iou(first.mask), rest.mask.iou(second.mask)) > 0.75
        [joined] = after(split, {"do": "join", "object": 0, "other": 1}).objects
        assert joined.mask == Mask.union([rest.mask, part.mask])


def test_a_persons_box_and_paint_outlast_later_clicks(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:1])
    [found], after = record.result.objects, editing(record.result, record.entry.path)
    frame = {"do": "frame", "object": 0, "box": shares(loose := Box(0, 0, 127, 95))}
    dab = {"do": "brush", "object": 0, "include": True, "points": [[0.02, 0.02]], "radius": 0.01}
    cut = {"do": "point", "object": 0, "include": False} | middle(found.box)
    assert after(frame).objects == [replace(found, drawn_box=loose)]
    [mended] = after(frame, dab, cut).objects
    assert (mended.drawn_box, mended.mask.to_array()[1, 2]) == (loose, True)
    assert after(dab, dab | {"include": False}).objects == [found]


def test_the_largest_reading_of_a_box_is_the_box_and_it_follows_its_edges(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:1])
    after = editing(record.result, record.entry.path)
    drawn = {"do": "box", "object": 0, "box": shares((8, 6, 40, 30)), "size": 99}
    [found] = after(drawn, {"do": "frame", "object": 0, "box": shares((8, 6, 64, 48))}).objects
    assert found == Object(THREE[0], 1, Mask.from_box(Box(8, 6, 64, 48), 128, 96), (8, 6, 64, 48))


def test_stepping_needs_no_candidates(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:1])
    step = {"do": "step", "object": 0, "rank": 0}
    [found] = editing(record.result, record.entry.path)(step).objects
    assert 0 < found.mask.iou(record.result.objects[0].mask) < 0.85


def test_doubtful_objects_are_not_accepted_but_can_be_picked_in_turn(tmp_path):
    record = scene_record(tmp_path, 0, [THREE[0]] * 3)
    first, *others = record.result.objects
    after = editing(replace(record.result, objects=(first,), doubtful=others), record.entry.path)
    assert after().result.objects == (first,)
    pick = {"do": "step", "label": THREE[0], "rank": 0}
    assert [each.mask for each in after(pick, pick).objects] == [o.mask for o in (first, *others)]


@pytest.mark.slow
def test_a_click_on_a_pip_splits_off_its_card(shared):
    truth, right = read_truth(shared / "cards" / "truth.json"), []
    for entry in read_dataset(shared / "cards" / "train.csv").entries:
        size = read_size(entry.path)
        boxes = [each.box for each in truth.find(entry.name).objects_at(*size)]
        overlaps = np.triu(box_ious(np.array(boxes), np.array(boxes)), 1)
        if overlaps.max() < 0.1:
            continue
        first, second = (Box(*map(int, boxes[at])) for at in divmod(overlaps.argmax(), len(boxes)))
        after = editing(
            Result(entry.name, *size, (), {}, ()), entry.path, DEFAULT, {THREE[0]: 0.04}
        )
        drawn = [{"do": "box", "label": THREE[0], "box": shares(b, *size)} for b in (first, second)]
        joined = *drawn, {"do": "join", "object": 0, "other": 1}
        card = after(drawn[0]).objects[0].mask
        x, y = most_inked(read_picture(entry.path).pixels, card)
        split = {"do": "split", "object": 0, "x": x / size[0], "y": y / size[1]}
        right.append(after(*joined, split).objects[1].mask.iou(card))
        if len(right) == 6:
            break
    assert sum(iou > 0.5 for iou in right) >= 4


def most_inked(pixels, card):
    """The middle of the largest dark or red marking."""
    inside, green = card.to_array(), pixels[..., 1]
    depth = depth_of(inside & (green < 0.6 * np.quantile(green[inside], 0.8)))
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return float(x) + 0.5, float(y) + 0.5
