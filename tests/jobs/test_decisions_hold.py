"""A decision follows its picture's pixels, until the pixels or the data's word on them change."""

import json
import os
import time

import pytest
from colours import PLAIN, QUICK, draw, read_rows, write_colours
from PIL import Image
from reviewing import review, set_exif, tag

import whatwhere
from whatwhere.jobs.relearn import relearn
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.store import Store
from whatwhere.review.session import ReviewSession

pytestmark = pytest.mark.filterwarnings("error:The review no longer")


@pytest.fixture
def table(colours, tmp_path):
    """Its first picture is a JPEG."""
    table = write_colours(tmp_path / "data")
    Image.open(table.with_name("0.png")).save(table.with_name("0.jpg"), quality=95)
    table.with_name("0.png").unlink()
    edit(table, "\n0.png", "\n0.jpg")
    return table


@pytest.fixture
def out(table, tmp_path):
    return whatwhere.label(table, tmp_path / "out", **QUICK).out


def edit(table, old, new):
    assert old in table.read_text()
    table.write_text(table.read_text().replace(old, new))


def rows(out):
    return {row["picture"]: row for row in read_rows(out / "pictures.csv")}


def again(data, out, picture, **options):
    """Run the job, and give a picture's labels, its review and its objects' classes."""
    results = whatwhere.label(data, out, **QUICK, **options)
    row = rows(out)[picture]
    return row["labels"], row.get("review", ""), [o.label for o in results[picture].objects]


def lapsed(out):
    return [(row["picture"], row["reason"]) for row in read_rows(out / "lapsed.csv")]


@pytest.mark.parametrize("picture", ["0.jpg", "4.png"])
def test_it_outlives_tags_time_and_again(table, out, picture):
    review(out, picture, label="blue")
    for words in ("first", "second"):
        tag(table.with_name(picture), words)
        assert again(table, out, picture) == ("blue", "corrected", ["blue"])
    review(out, picture, label="green")
    tag(table.with_name(picture), "third")
    assert again(table, out, picture) == ("green", "corrected", ["green"])
    Decisions(out).undo()
    assert again(table, out, picture) == ("blue", "corrected", ["blue"])
    assert not (out / "lapsed.csv").exists()


def test_it_follows_a_lossless_copy_of_another_name_and_kind(table, out):
    review(out, "0.jpg", label="blue")
    Image.open(table.with_name("0.jpg")).save(table.with_name("scan.tif"))
    table.with_name("0.jpg").unlink()
    edit(table, "0.jpg", "scan.tif")
    assert again(table, out, "scan.tif") == ("blue", "corrected", ["blue"])


def test_a_tagged_picture_is_still_shown_exported_and_relinked(table, out, tmp_path):
    review(out, "0.jpg")
    tag(table.with_name("0.jpg"))
    with Store(out) as store:
        assert ReviewSession(out).image(store[0].digest, "small")
    assert whatwhere.export(out, format="yolo", accepted=True).pictures == 1
    assert whatwhere.relink(out, table.parent.rename(tmp_path / "elsewhere")) == ()


def test_learn_goes_on_when_every_picture_has_been_tagged(table, out):
    review(out, "4.png", label="blue")
    for path in table.parent.glob("*g"):
        tag(path)
    relearn(out, jobs=1)
    assert (len(rows(out)), rows(out)["4.png"]["review"]) == (24, "corrected")


def test_it_follows_in_the_answers_of_a_model_too(table, out, tmp_path):
    model, answers = whatwhere.load(out / "model.whatwhere"), tmp_path / "answers"
    model.predict(table, out=answers, jobs=1)
    review(answers, "0.jpg", "rejected")
    tag(table.with_name("0.jpg"))
    model.predict(table, out=answers, jobs=1)
    assert rows(answers)["0.jpg"]["review"] == "rejected"


def test_one_that_lapses_is_named_and_holds_again_if_the_picture_comes_back(table, out):
    names = ["0.jpg", "4.png", "8.png"]
    for name in names:
        review(out, name)
    originals = {path: path.read_bytes() for path in (table, *map(table.with_name, names))}
    set_exif(table.with_name("0.jpg"), {0x0112: 3})
    with Image.open(table.with_name("4.png")) as picture:
        picture.putpixel((0, 0), (1, 2, 3))
        picture.save(table.with_name("4.png"))
    edit(table, "\n8.png,red", "")
    with pytest.warns(UserWarning) as said:
        assert again(table, out, "0.jpg")[1] == ""
    warned = " ".join(str(each.message) for each in said)
    assert "pixels have changed: 0.jpg, 4.png" in warned
    assert "has not read: 8.png" in warned
    assert [name for name, _ in lapsed(out)] == names
    assert "review of 0.jpg, 4.png, 8.png no longer" in (out / "report/index.html").read_text()

    for path, content in originals.items():
        path.write_bytes(content)
    assert again(table, out, "8.png")[1] == "accepted"
    assert not (out / "lapsed.csv").exists()


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize(
    ("verdict", "label"), [("accepted", None), ("accepted", "green"), ("rejected", None)]
)
def test_a_label_that_is_fixed_later_wins(table, out, verdict, label, learned):
    review(out, "4.png", verdict, label=label)
    if learned:
        again(table, out, "4.png")
    (out / "results.sqlite").unlink()
    edit(table, "\n4.png,red", "\n4.png,blue")
    for _ in range(2):
        with pytest.warns(UserWarning, match="changed later: 4.png"):
            assert again(table, out, "4.png")[:2] == ("blue", "")
    assert lapsed(out) == [("4.png", "its label or example was changed after the review")]

    edit(table, "\n4.png,blue", "\n4.png,red")
    assert again(table, out, "4.png")[1] == ("corrected" if label else verdict)


def test_a_review_after_the_fix_wins_in_its_turn(table, out):
    review(out, "4.png")
    edit(table, "\n4.png,red", "\n4.png,")
    with pytest.warns(UserWarning, match="4.png"):
        assert again(table, out, "4.png") == ("", "", [])
    review(out, "4.png", "rejected")
    assert again(table, out, "4.png")[1] == "rejected"


def test_a_review_wins_over_a_fix_that_came_before_it_with_no_job_between(table, out):
    edit(table, "\n4.png,red", "\n4.png,blue")
    for path, age in ((out / "results.sqlite", 120), (table, 60)):
        os.utime(path, (time.time() - age,) * 2)
    review(out, "4.png", label="green")
    assert again(table, out, "4.png")[:2] == ("green", "corrected")
    edit(table, "\n8.png,red", "\n8.png,blue")
    assert again(table, out, "4.png")[:2] == ("green", "corrected")


def test_a_fix_between_an_undone_decision_and_a_new_one_is_the_earlier_act(table, out):
    review(out, "4.png")
    Decisions(out).undo()
    edit(table, "\n4.png,red", "\n4.png,green")
    again(table, out, "4.png")
    review(out, "4.png", "rejected")
    assert again(table, out, "4.png")[1] == "rejected"


def test_a_correction_stands_while_the_data_says_nothing_new(table, out):
    review(out, "4.png", label="green")
    for old, new in (("red", "red"), ("red", "?"), ("?", "red"), ("red", "green")):
        edit(table, f"\n4.png,{old}", f"\n4.png,{new}")
        assert again(table, out, "4.png")[:2] == ("green", "corrected")
    edit(table, "\n4.png,green", "\n4.png,red")
    with pytest.warns(UserWarning, match="4.png"):
        assert again(table, out, "4.png")[:2] == ("red", "")


def test_a_picture_that_is_moved_to_another_class_folder_gets_that_class(colours, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for number, (shown, _) in enumerate(PLAIN):
        (data / (shown or "grey")).mkdir(parents=True, exist_ok=True)
        Image.fromarray(draw(shown, number)[0]).save(data / (shown or "grey") / f"{number}.png")
    again(data, out, "red/4.png")
    review(out, "red/4.png")
    tag((data / "red/4.png").rename(data / "blue/4.png"))
    with pytest.warns(UserWarning, match="changed later: blue/4.png"):
        assert again(data, out, "blue/4.png")[:2] == ("blue", "")


def test_an_example_that_is_drawn_later_wins_and_an_earlier_one_does_not(table, out):
    def with_example(box):
        coco = {
            "images": [{"id": 1, "file_name": "4.png", "width": 32, "height": 32}],
            "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": box}],
            "categories": [{"id": 1, "name": "red"}],
        }
        (examples := table.with_name("examples.json")).write_text(json.dumps(coco))
        return again(table, out, "4.png", examples=examples)[:2]

    review(out, "4.png")
    with pytest.warns(UserWarning, match="changed later: 4.png"):
        assert with_example([3, 3, 20, 20]) == ("red", "example")
    review(out, "4.png", label="green")
    for _ in range(2):
        assert with_example([3, 3, 20, 20]) == ("green", "corrected")
    with pytest.warns(UserWarning, match="changed later: 4.png"):
        assert with_example([3, 3, 26, 26]) == ("red", "example")


def test_the_report_and_tables_go_by_classes_that_the_review_renamed_or_added(table, out, cli):
    edit(table, "\n12.png,red", "\n12.png,green")
    again(table, out, "4.png")
    review(out, "4.png")
    ReviewSession(out).name_class("rust", "red")
    ReviewSession(out).name_class("teal")
    review(out, "1.png", label="teal")
    assert cli("report", out).code == 0

    for path in out.glob("*.csv"):
        assert "red" not in {cell for row in read_rows(path) for cell in row.values()}
    assert read_rows(out / "suspects.csv")[0]["suggested"] == "rust"
    objects = {row["picture"]: row for row in read_rows(out / "objects.csv")}
    assert [(objects[name]["label"], objects[name]["score"]) for name in ("4.png", "1.png")] == [
        ("rust", "1.0"),
        ("teal", "1.0"),
    ]
    assert (objects["8.png"]["label"], rows(out)["8.png"]["held_out"]) == ("rust", "rust")
    coco = json.loads((out / "annotations.json").read_text())
    assert [each["name"] for each in coco["categories"]] == ["blue", "green", "rust", "teal"]
    results = whatwhere.Results(out)
    assert results.classes == ("blue", "green", "rust")
    assert [results[name].objects[0].label for name in ("4.png", "1.png")] == ["rust", "teal"]
    page = results.report.read_text()
    assert ("has not learned teal" in page, '"name":"red"' in page) == (True, False)
