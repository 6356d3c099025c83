import json
import re

import numpy as np
import pytest
from colours import COLOURS, PLAIN, QUICK, draw, read_rows, write_colours
from PIL import Image, ImageOps
from pycocotools.coco import COCO

import whatwhere
from whatwhere import Box, Mask, Object, PictureError, WhatwhereError
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.store import Store
from whatwhere.review.session import ReviewSession

pytestmark = pytest.mark.usefixtures("colours")


def label(folder, rows=PLAIN, **options):
    return whatwhere.label(write_colours(folder / "data", rows), folder / "out", **QUICK, **options)


def last_training(calls):
    return [training for step, training in calls if step == "learn"][-1]


def test_each_state_of_picture_gets_its_own_kind_of_answer(tmp_path, colours):
    rows = [*PLAIN, ("green", "?"), ("", "?"), ("red", "")]
    results = label(tmp_path, rows)
    coco = COCO(results.out / "annotations.json")
    assert [image["file_name"] for image in coco.imgs.values()] == [f"{n}.png" for n in range(27)]
    for number, (shown, given) in enumerate(rows):
        x0, y0, x1, y1 = draw(shown, number)[1]
        expected = [(shown, [x0, y0, x1 - x0, y1 - y0])] if shown and given else []
        found = [
            (coco.cats[a["category_id"]]["name"], a["bbox"]) for a in coco.imgToAnns[number + 1]
        ]
        assert found == expected
    table = read_rows(results.out / "pictures.csv")
    assert [(row["labels"], row["predicted"]) for row in table[-3:]] == [
        ("?", "green"),
        ("?", ""),
        ("", "red"),
    ]
    assert np.flatnonzero(~last_training(colours).targets.known).tolist() == [24, 25]
    assert "whatwhere report out<" in results.report.read_text()


def test_wrong_labels_are_the_suspects_and_get_no_invented_object(tmp_path):
    results = label(tmp_path, [*PLAIN, *PLAIN, ("red", "blue"), ("", "green")])
    suspects = read_rows(results.out / "suspects.csv")
    assert {(s["picture"], s["label"], s["suggested"]) for s in suspects} == {
        ("48.png", "blue", "red"),
        ("49.png", "green", ""),
    }
    assert float(suspects[0]["score"]) >= float(suspects[1]["score"]) > 0.5
    with Store(results.out) as store:
        assert [store[48].not_found, store[49].not_found] == [{"blue"}, {"green"}]


def test_a_kind_never_seen_is_unusual_though_it_gets_no_label(tmp_path):
    *known, novel = label(tmp_path, [*PLAIN, ((230, 230, 25), "?")])
    assert novel.labels == novel.objects == ()
    assert novel.unusual.box == draw("red", 24)[1]
    assert novel.unusual.score > max(result.unusual.score for result in known[3::4])


def test_unreadable_pictures_are_listed_and_suspects_still_point_right(tmp_path):
    table = write_colours(tmp_path, [*PLAIN, ("red", "blue")])
    (tmp_path / "1.png").write_bytes(b"not a picture")
    (tmp_path / "2.png").unlink()
    with pytest.warns(UserWarning, match="Skipped") as warned:
        results = whatwhere.label(table, tmp_path / "out", **QUICK)
    assert any("2 pictures in all" in str(warning.message) for warning in warned)
    assert [row["picture"] for row in read_rows(results.out / "skipped.csv")] == ["1.png", "2.png"]
    assert list(results)[results.suspects[0].index].picture == "24.png"
    with pytest.raises(PictureError, match=r"1\.png"):
        whatwhere.label(table, tmp_path / "strict", strict=True, **QUICK)
    assert not (tmp_path / "strict").exists()


def test_a_class_whose_pictures_are_all_damaged_is_dropped_aloud(tmp_path):
    table = write_colours(tmp_path, [("red", "rare"), *PLAIN])
    (tmp_path / "0.png").write_bytes(b"")
    with pytest.warns(UserWarning, match="0.png|rare") as warned:
        assert whatwhere.train(table, **QUICK).classes == tuple(sorted(COLOURS))
    assert any("rare" in str(warning.message) for warning in warned)


@pytest.mark.parametrize(
    ("labels", "remedy"),
    [(["red", "red"], "negative pictures"), (["", "?"], "No picture has a label")],
)
def test_data_that_cannot_teach_is_refused_before_any_work(tmp_path, colours, labels, remedy):
    with pytest.raises(WhatwhereError, match=remedy):
        label(tmp_path, [("red", given) for given in labels])
    assert not colours


def test_folds_part_neither_groups_nor_near_duplicates(tmp_path, colours):
    table = write_colours(tmp_path)
    ImageOps.mirror(Image.open(tmp_path / "0.png")).save(tmp_path / "copy.jpg", quality=95)
    rows = [f"{n}.png,{given},site {n // 3}" for n, (_, given) in enumerate(PLAIN)]
    table.write_text("\n".join(["picture,labels,group", *rows, "copy.jpg,red,elsewhere"]))
    for seed in range(3):
        whatwhere.train(table, seed=seed, **QUICK)
        folds = last_training(colours).folds
        assert folds[24] == folds[0]
        assert (folds[:24:3] == folds[:24].reshape(-1, 3).T).all()
        assert len(set(folds)) == 5


def test_one_group_for_all_still_trains_with_a_warning(tmp_path):
    table = write_colours(tmp_path)
    rows = [f"{n}.png,{given},site" for n, (_, given) in enumerate(PLAIN)]
    table.write_text("\n".join(["picture,labels,group", *rows]))
    with pytest.warns(UserWarning, match="one group"):
        model = whatwhere.train(table, **QUICK)
    assert model.predict(draw("red", 99)[0])[0].labels == ("red",)


def test_recall_finds_faint_ones_and_tells_the_price(tmp_path):
    faint = [((150, 110, 110), "red"), ((165, 100, 100), "")] * 4
    rows = [("red", "red"), ("", "")] * 10 + faint
    plain, eager = label(tmp_path / "plain", rows), label(tmp_path / "eager", rows, recall=0.99)

    def alarms_and_misses(results):
        pairs = list(zip(results, rows, strict=True))
        alarms = sum(bool(result.labels) for result, (_, given) in pairs if not given)
        return alarms, sum(not result.labels for result, (_, given) in pairs if given)

    assert alarms_and_misses(plain)[1] > 0
    alarms, misses = alarms_and_misses(eager)
    assert misses == 0
    assert alarms >= 4
    with Store(eager.out) as store:
        notes = " ".join(store.job.notes)
    told = re.search(r"100.0% of labels are found, with false alarms on (\d+) of 28", notes)
    assert int(told[1]) >= 4
    assert "Too few pictures to promise" in notes


def test_nothing_is_learned_or_found_in_the_ignored_area_even_by_the_saved_model(tmp_path):
    results = label(tmp_path, PLAIN * 2, ignore="bottom=25%")
    assert max(found.box.y1 for result in results for found in result.objects) == 24
    bannered = draw("", 0)[0]
    bannered[24:, :8] = COLOURS["red"]
    model = whatwhere.load(results.out / "model.whatwhere")
    assert model.predict(bannered)[0].labels == ()
    assert model.predict(bannered, ignore="top=1")[0].labels == ("red",)


def test_a_rerun_keeps_review_decisions_and_learns_from_them(tmp_path, colours):
    rows = [*PLAIN, ("red", "blue"), ("green", "?"), ("red", "red")]
    out = label(tmp_path, rows).out
    drawn = Mask.from_box(Box(1, 2, 9, 12), 32, 32)
    with Store(out) as store:
        verdicts = {
            store[24].digest: Decision("", Verdict.CORRECTED, ("red",), (Object("red", 1, drawn),)),
            store[25].digest: Decision("", Verdict.ACCEPTED, ("green",), store[25].result.objects),
            store[26].digest: Decision("", Verdict.REJECTED),
        }
    Decisions(out).record(verdicts)
    ReviewSession(out)
    before = (out / "decisions.sqlite").read_bytes()

    results = label(tmp_path, rows)
    training, red = last_training(colours), results.classes.index("red")
    assert (out / "decisions.sqlite").read_bytes() == before
    assert training.targets.matrix[24:].argmax(axis=1).tolist() == [
        red,
        results.classes.index("green"),
        red,
    ]
    assert training.corrections.keys() == {24, 25}
    assert training.corrections[24] == {red: drawn}
    assert not results.suspects
    annotations = json.loads((out / "annotations.json").read_text())["annotations"]
    assert [a["bbox"] for a in annotations if a["image_id"] in (25, 27)] == [[1, 2, 8, 10]]
    for name in ("objects.csv", "counts.csv"):
        areas = {row["picture"]: row["area"] for row in read_rows(out / name)}
        assert (areas["24.png"], "26.png" in areas) == ("80", False)
    with Store(out) as store:
        assert store[24].result.objects[0].box == draw("red", 24)[1]


def test_folders_with_formats_and_the_output_inside_them(tmp_path):
    for number, (shown, _) in enumerate([*PLAIN, ("red", "")]):
        folder = tmp_path / f"site{number % 3}" / ("new" if number == 24 else shown or "empty")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(draw(shown, number)[0]).save(folder / f"{number}.png")
    options = {"background": "empty", "unlabelled": "new", "layout": "group/class"}
    for _ in range(2):
        results = whatwhere.label(tmp_path, tmp_path / "out", format="yolo", **options, **QUICK)
        assert (results.classes, len(results)) == (("blue", "green", "red"), 25)
    assert (results.out / "yolo" / "data.yaml").exists()


def test_train_and_label_give_the_same_model_for_any_jobs_and_batch(tmp_path):
    table = write_colours(tmp_path / "data", [*PLAIN, ("red", "?")])
    whatwhere.label(table, tmp_path / "out", method="colours", jobs=2, cache=tmp_path / "other")
    model = whatwhere.train(table, tmp_path / "model", **QUICK)
    assert (tmp_path / "model").read_bytes() == (tmp_path / "out/model.whatwhere").read_bytes()
    batched = whatwhere.train(table, settings={"batch": 5}, cache=tmp_path / "third", **QUICK)
    assert np.array_equal(batched.predictor.parameters.means, model.predictor.parameters.means)
