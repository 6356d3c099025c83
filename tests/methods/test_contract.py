"""What holds for every method, through the public interface."""

import json

import numpy as np
import pytest
from quick_settings import QUICK_SETTINGS

import whatwhere
from whatwhere.methods.registry import METHODS
from whatwhere.outputs.store import Store
from whatwhere.scenes import CLASSES, draw_scene

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("method", list(METHODS), scope="module")]


def options(method):
    settings = {name: v for name, v in QUICK_SETTINGS[method].items() if name != "segmenter"}
    return {"method": method, "settings": settings, "jobs": 1}


@pytest.fixture(scope="module")
def results(method, scenes, tmp_path_factory):
    return whatwhere.label(scenes.table, tmp_path_factory.mktemp(method), **options(method))


@pytest.fixture(scope="module")
def model(results):
    return whatwhere.load(results.out / "model.whatwhere")


def check(result, classes):
    json.dumps(result.to_json(), allow_nan=False)
    assert tuple(result.scores) == classes
    assert all(0 <= score <= 1 for score in result.scores.values())
    assert list(result.labels) == sorted(result.labels, key=result.scores.get, reverse=True)
    for found in result.objects:
        assert (found.mask.width, found.mask.height) == (result.width, result.height)
        assert found.mask.area > 0
        assert 0 <= found.score <= 1


def test_label_outlines_each_pictures_own_labels(results):
    for result in results:
        check(result, results.classes)
        if (folder := result.picture.split("/")[1]) != "unlabelled":
            assert {found.label for found in result.objects} == {folder} - {"background"}


def test_outlines_are_what_the_method_promises(method, results, scenes):
    with Store(results.out) as store:
        labelled = [store[index].result for index in range(len(store)) if store[index].entry.labels]
    if method == "bag":
        assert all(r.objects[0].mask.area == r.width * r.height for r in labelled)
    else:
        assert whatwhere.evaluate(results, truth=scenes.truth)["corloc"] >= 80


def test_the_saved_model_answers_as_the_job_did(results, model, scenes):
    for result, again in zip(results, model.predict(scenes.table, jobs=1), strict=True):
        assert (again.scores, again.labels) == (result.scores, result.labels)
        assert {found.label for found in again.objects} <= set(again.labels)
        assert again == result or "unlabelled" not in result.picture


def test_new_pictures_are_told_apart(model):
    rng, labels = np.random.default_rng(1), model.classes * 4
    answers = model.predict([draw_scene([label], rng).pixels for label in labels])
    best = [max(answer.scores, key=answer.scores.get) for answer in answers]
    assert np.equal(best, labels).mean() >= 2 / 3


def test_the_same_seed_gives_the_same_model_for_any_jobs(method, results, scenes, tmp_path):
    afresh = options(method) | {"jobs": 2, "cache": tmp_path / "cache"}
    whatwhere.train(scenes.table, tmp_path / "model", **afresh)
    assert (tmp_path / "model").read_bytes() == (results.out / "model.whatwhere").read_bytes()


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (100, 100), (3, 3000), (3000, 1)], ids=str)
def test_tiny_flat_and_thin_pictures(model, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for result in model.predict([noise, np.zeros(shape, np.uint8)], strict=True):
        assert (result.height, result.width) == shape
        check(result, model.classes)


A, B, C = CLASSES[:3]


@pytest.mark.parametrize(
    "labels",
    [{A: [A], B: [B]}, {A: [A] * 3, "background": [""]}, {A: [A, f"{A};{B}"], B: [B], C: [C, C]}],
    ids=["one picture a class", "one class and one negative", "several labels"],
)
def test_the_least_data(method, scenes, tmp_path, labels):
    rows = [
        f"{scenes.folder / folder / f'{folder}_{number:03}.jpg'},{given}"
        for folder, givens in labels.items()
        for number, given in enumerate(givens)
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["picture,labels", *rows]))
    results = whatwhere.label(tmp_path / "labels.csv", tmp_path / "out", **options(method))
    assert len(results) == len(rows)
    for result in results:
        check(result, results.classes)
