import itertools

import numpy as np
import pytest
from colours import COLOURS, PLAIN, QUICK, draw, files_of, write_colours
from PIL import Image

import whatwhere
from whatwhere import UsageError, WhatwhereError
from whatwhere.model.predictor import Request


@pytest.fixture
def model(colours, tmp_path):
    return whatwhere.train(write_colours(tmp_path / "data"), tmp_path / "model", **QUICK)


def test_a_file_an_image_and_an_array_get_one_answer(model, tmp_path):
    pixels, box = draw("blue", 100)
    Image.fromarray(pixels).save(path := tmp_path / "new.png")
    answers = model.predict([path, str(path), Image.fromarray(pixels), pixels])
    assert [answer.picture for answer in answers] == [path.as_posix()] * 2 + ["2", "3"]
    for answer in answers + model.predict(pixels) + model.predict(np.stack([pixels])):
        assert (answer.labels, answer.objects[0].box) == (("blue",), box)
        assert answer.scores == answers[0].scores
    assert model.predict([]) == []


def test_boxes_are_in_the_upright_picture_at_its_full_size(model, tmp_path):
    pixels, box = draw("red", 100)
    large = Image.fromarray(pixels).resize((640, 320), Image.Resampling.NEAREST)
    (exif := Image.Exif())[0x0112] = 6
    large.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.jpg", exif=exif)
    [answer] = model.predict(tmp_path / "turned.jpg")
    assert (answer.width, answer.height) == (640, 320)
    assert list(answer.objects[0].box) == list(np.multiply(box, [20, 10, 20, 10]))


def test_answers_stream(model, colours):
    colours.clear()
    answers = model.stream([draw("red", 100 + n)[0] for n in range(20)], jobs=1)
    assert next(answers).picture == "0"
    assert colours.count(("describe", None)) == 1


def test_none_of_them_without_having_seen_a_negative(colours, tmp_path):
    model = whatwhere.train(write_colours(tmp_path, [row for row in PLAIN * 3 if row[0]]), **QUICK)
    for shown in ("", (230, 230, 25)):
        [answer] = model.predict(draw(shown, 100)[0])
        assert answer.labels == answer.objects == ()
        assert answer.scores.keys() == COLOURS.keys()
    familiar = model.predict([draw("red", 100 + n)[0] for n in range(40)], jobs=1)
    assert sum(answer.labels == ("red",) for answer in familiar) >= 38


def test_a_results_folder_holds_the_same_answers(model, tmp_path):
    answers = model.predict(tmp_path / "data", out=tmp_path / "out", format=["voc", "coco"], jobs=1)
    assert list(whatwhere.Results(tmp_path / "out")) == answers
    assert {"voc", "coco", "report"} < {path.name for path in (tmp_path / "out").iterdir()}


def test_other_weights_are_refused(model, tmp_path):
    with pytest.raises(WhatwhereError, match="not those that the model was trained with"):
        whatwhere.load(tmp_path / "model", {"backbone": "other"}).predict(draw("red", 0)[0])


@pytest.mark.parametrize(
    ("pictures", "options"),
    [(3, {}), ([None], {}), (np.zeros((8, 8)), {"out": "out"}), ("a.png", {"format": "voc"})],
)
def test_wrong_arguments(model, pictures, options):
    with pytest.raises(UsageError):
        model.predict(pictures, **options)


def test_no_readable_picture_is_a_failure(model, tmp_path):
    with pytest.warns(UserWarning), pytest.raises(WhatwhereError, match="No picture could be"):
        model.predict(tmp_path / "missing.png")


def test_an_endless_iterator_is_answered_as_it_goes(model):
    taken = []

    def camera():
        for number in itertools.count():
            taken.append(number)
            yield draw("red", 100 + number)[0]

    for number, answer in enumerate(itertools.islice(model.stream(camera()), 20)):
        assert (answer.picture, answer.labels, taken[-1]) == (str(number), ("red",), number)


def test_workers_take_an_iterator_in_order(model):
    pictures = [draw(colour, 100)[0] for colour, _ in PLAIN]
    assert list(model.stream(iter(pictures), jobs=2)) == model.predict(pictures, jobs=1)


def test_predicting_writes_to_no_cache_unless_one_is_named(model, tmp_path):
    Image.fromarray(draw("red", 100)[0]).save(path := tmp_path / "new.png")
    before = files_of(tmp_path / "cache")
    model.predict([path, draw("red", 101)[0]])
    assert files_of(tmp_path / "cache") == before
    model.predict(path, cache=tmp_path / "named")
    assert list((tmp_path / "named").rglob("*.arrays"))


def test_a_cache_that_cannot_be_written_stops_no_prediction(model, tmp_path):
    (blocked := tmp_path / "a file").touch()
    table = tmp_path / "data" / "labels.csv"
    assert model.predict(table, cache=blocked, jobs=1) == model.predict(table, jobs=1)
    metrics = whatwhere.evaluate(model, table, include_training=True, cache=blocked, jobs=1)
    assert metrics["accuracy"] == 100


def test_the_predictor_alone_gives_the_same_answer(model):
    pixels, predictor = draw("green", 100)[0], model.predictor
    assert [predictor.predict(predictor.extractor.read(pixels), Request("0"))] == model.predict(
        pixels
    )


def test_a_note_on_how_a_picture_was_read_is_passed_on(cli, model, tmp_path):
    pages = [Image.fromarray(draw("red", seed)[0]) for seed in (0, 1)]
    pages[0].save(tmp_path / "pages.tif", save_all=True, append_images=pages[1:])
    assert "first of several" in cli("predict", tmp_path / "model", tmp_path / "pages.tif").err
