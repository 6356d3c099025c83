"""The cheap first look."""

import cv2
import numpy as np
import pytest

import whatwhere
from whatwhere.methods.deep import Deep
from whatwhere.methods.deep.background import glance
from whatwhere.scenes import draw_scene, write_scenes


@pytest.mark.parametrize("count", [15, 40, 250])
def test_about_one_bad_picture_in_200_would_pass(count):
    rng, good = np.random.default_rng(0), np.r_[np.full(60, -99.0), np.full(40, 99.0)]
    limits = [glance.highest_to_pass(good, rng.normal(size=count)) for _ in range(300)]
    assert np.mean(rng.normal(size=(20_000, 1)) <= limits) < 1.2 * glance.MISSED


def test_there_is_none_unless_it_spares_half_and_never_for_the_oddest_tenth():
    good = np.linspace(0, 1, 101)
    assert glance.highest_to_pass(good, np.linspace(0.4, 2, 250)) is None
    assert glance.highest_to_pass(good, np.linspace(5, 6, 250)) == pytest.approx(0.9)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("glance")
    scenes = write_scenes(folder, per_class=7, negatives=20)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(glance, "FEWEST_TOKENS", 40)
        settings = {"tokens": 360, "segmenter": "none", "teaching": False}
        whatwhere.train(scenes.table, folder / "model.whatwhere", settings=settings, jobs=1)
    return folder / "model.whatwhere"


@pytest.fixture
def looks(monkeypatch):
    """Gets an item for each close look."""
    infer, calls = Deep.infer, []
    monkeypatch.setattr(Deep, "infer", lambda *given: calls.append(1) or infer(*given))
    return calls


def drawn(labels, count):
    return [draw_scene(labels, np.random.default_rng(100 + n)).pixels for n in range(count)]


@pytest.mark.slow
def test_most_empty_pictures_are_spared_and_no_other(saved, looks):
    model = whatwhere.load(saved)
    answers = model.predict(drawn([], 12), jobs=1)
    assert len(looks) <= 6
    assert not any(answer.labels or answer.objects for answer in answers)
    assert 0.2 < np.median([answer.unusual.score for answer in answers]) < 0.8
    assert [answer.labels for answer in model.predict(drawn(["fish"], 4))] == [("fish",)] * 4


@pytest.fixture
def spared(saved, looks):
    model = whatwhere.load(saved)
    for pixels in drawn([], 12):
        looks.clear()
        if model.predict(pixels)[0].decision == "pass" and not looks:
            return pixels
    raise AssertionError("No picture was spared.")


@pytest.mark.slow
def test_a_bad_frame_is_held_all_the_same(saved, spared):
    frames = [0 * spared, spared // 10, cv2.GaussianBlur(spared, (0, 0), 4)]
    assert "pass" not in [answer.decision for answer in whatwhere.load(saved).predict(frames)]


@pytest.mark.slow
def test_a_user_who_wants_the_close_look_gets_it(saved, spared, looks):
    whatwhere.load(saved, {"glance": False}).predict(spared)
    whatwhere.load(saved).predict(spared, min_score=0)
    (cautious := whatwhere.load(saved)).predictor.rule.thresholds[0] = 0.4
    cautious.predict(spared)
    assert len(looks) == 3
