import json

import pytest
from colours import PLAIN, QUICK, draw, write_colours
from PIL import Image

import whatwhere
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.store import Store
from whatwhere.results import Box, Mask, Object

pytestmark = pytest.mark.usefixtures("colours")
LOOSE = Box(1, 2, 20, 30)


def write_coco(path, pictures, size=32):
    """``pictures`` maps a file's name to its (label, box) or (label, box, mask) tuples."""
    names = sorted({own[0] for objects in pictures.values() for own in objects})
    annotations = [
        {"image_id": number, "category_id": names.index(label), "bbox": [x0, y0, x1 - x0, y1 - y0]}
        | ({"segmentation": mask[0].to_rle()} if mask else {})
        for number, objects in enumerate(pictures.values())
        for label, (x0, y0, x1, y1), *mask in objects
    ]
    images = [
        {"id": number, "file_name": name, "width": size, "height": size}
        for number, name in enumerate(pictures)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    path.write_text(json.dumps(document))
    return path


def true(*numbers):
    return {
        f"{n}.png": [(PLAIN[n][0], draw(PLAIN[n][0], n)[1])] * bool(PLAIN[n][0]) for n in numbers
    }


def filled(box):
    return Mask.from_box(Box(*box), 32, 32)


def label(tmp_path, pictures, data=None, **options):
    data = data or write_colours(tmp_path / "data")
    examples = write_coco(tmp_path / "examples.json", pictures, **options)
    return whatwhere.label(data, tmp_path / "out", examples=examples, **QUICK)


def test_examples_are_learned_from_and_keep_their_own_geometry(tmp_path, colours):
    mask = filled((4, 4, 9, 9))
    given = [("red", LOOSE), ("red", LOOSE, mask), ("green", mask.box, mask)]
    results = label(tmp_path, {"0.png": given})
    expected = (
        Object("red", 1, filled(LOOSE), LOOSE),
        Object("red", 1, mask, LOOSE),
        Object("green", 1, mask),
    )
    with Store(results.out) as store:
        assert store[0].result.objects == expected
        assert store[0].entry.labels == {"red", "green"}
        assert [record.example for record in store.records()] == [True] + [False] * 23
    assert [set(training.corrections) for step, training in colours if step == "learn"] == [{0}]
    assert whatwhere.export(results, format="coco", accepted=True).objects == 3


def test_a_review_decision_wins_over_an_example_and_keeps_its_drawn_box(tmp_path):
    out = label(tmp_path, true(0, 1)).out
    drawn = Object("blue", 1, filled((4, 4, 9, 9)), LOOSE)
    with Store(out) as store:
        Decisions(out).record(
            {store[0].digest: Decision("", Verdict.CORRECTED, ("blue",), (drawn,))}
        )
    assert next(iter(label(tmp_path, true(0, 1)))).objects == (drawn,)
    with Store(out) as store:
        assert (store[0].entry.labels, store[0].example, store[1].example) == (
            {"blue"},
            False,
            True,
        )


@pytest.mark.parametrize("kind", ["folder", "images", "names", "blank", "unknown"])
def test_pictures_with_no_labels_and_a_few_examples_are_a_job(tmp_path, kind):
    table = write_colours(tmp_path / "data" / "images")
    header, cell = {"blank": (",labels", ","), "unknown": (",labels", ",?")}.get(kind, ("", ""))
    table.write_text(f"picture{header}\n" + "".join(f"{n}.png{cell}\n" for n in range(24)))
    data = {"folder": table.parent, "images": tmp_path / "data"}.get(kind, table)
    results = label(tmp_path, true(*range(12)), data)
    found = {result.picture.rpartition("/")[2]: result.labels for result in results}
    assert [found[f"{n}.png"] for n in (20, 21, 22)] == [("red",), ("green",), ("blue",)]
    model = whatwhere.train(data, examples=tmp_path / "examples.json", **QUICK)
    assert model.classes == results.classes == ("blue", "green", "red")


def test_yolo_and_voc_give_the_same_examples_as_coco(tmp_path, cli):
    table = write_colours(tmp_path / "data")
    for name, text in {
        "yolo/classes.txt": "red\n",
        "yolo/0.txt": "0 0.5 0.25 0.5 0.25\n",
        "voc/0.xml": "<annotation><filename>0.png</filename><object><name>red</name><bndbox><xmin>9"
        "</xmin><ymin>5</ymin><xmax>24</xmax><ymax>12</ymax></bndbox></object></annotation>",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    for form in ("yolo", "voc"):
        options = ["--examples", tmp_path / form, "--method", "colours", "-j1"]
        finished = cli("label", table, "-o", tmp_path / "out", *options)
        assert "Examples: 1 object in 1 picture." in finished.err
        [found] = next(iter(whatwhere.Results(tmp_path / "out"))).objects
        assert found.drawn_box == (8, 4, 24, 12)


def test_pictures_that_the_tool_only_lists_keep_their_labels(tmp_path):
    out = label(tmp_path, true(0) | {f"{n}.png": [] for n in range(1, 24)}).out
    with Store(out) as store:
        assert (store[1].entry.labels, store[1].example) == ({"green"}, False)
        assert any("not taken as examples: 1.png" in note for note in store.job.notes)


@pytest.mark.parametrize(
    ("pictures", "size", "message"),
    [
        (true(0) | {"cat.jpg": [("red", LOOSE)]}, 32, "no picture of the data is named cat.jpg"),
        (true(0), 64, "0.png is 32×32 when upright"),
        ({"0.png": [("Red", LOOSE)]}, 32, "'Red' differs only in letter case from 'red'"),
        ({"0.png": [("red", (40, 0, 50, 9))]}, 32, "has no pixel in it"),
        ({"0.png": [("0", LOOSE)]}, 32, "classes.txt"),
        ({"0.png": []}, 32, "no box and no mask"),
    ],
)
def test_bad_examples_are_named_before_any_picture_is_described(
    tmp_path, colours, pictures, size, message
):
    with pytest.raises(WhatwhereError, match=rf"--examples .*examples\.json: .*{message}"):
        label(tmp_path, pictures, size=size)
    assert not colours


def test_a_name_that_two_folders_have_must_say_which(tmp_path):
    for number, (shown, _) in enumerate(PLAIN):
        (folder := tmp_path / "data" / (shown or "grey")).mkdir(parents=True, exist_ok=True)
        Image.fromarray(draw(shown, number)[0]).save(folder / f"{number // 4}.png")
    with pytest.raises(WhatwhereError, match=r"0\.png could be blue/0\.png or green/0\.png"):
        label(tmp_path, true(0), tmp_path / "data")
    results = label(tmp_path, {"red/0.png": [("red", LOOSE)]}, tmp_path / "data")
    assert [r.picture for r in results if r.objects and r.objects[0].drawn_box] == ["red/0.png"]
