"""Pictures of more than eight bits look the same wherever a job shows or reads them."""

import base64
import io
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from colours import PLAIN, QUICK, draw, write_colours
from PIL import Image

import whatwhere
from whatwhere.jobs.start import start
from whatwhere.outputs.store import Store
from whatwhere.review.app import create_app

pytestmark = [pytest.mark.usefixtures("colours"), pytest.mark.slow]

# By itself, this picture would be stretched from black to white.
NEGATIVE = 3


def counts(colour, seed):
    return draw(colour, seed)[0].astype(np.uint16) + 50_000


def shown(colour, seed, scale):
    black, white = scale["integer"]
    return np.rint(255 * (counts(colour, seed) - black) / (white - black))


@pytest.fixture
def table(tmp_path):
    table = write_colours(tmp_path / "data")
    for number, (colour, _) in enumerate(PLAIN):
        cv2.imwrite(str(table.with_name(f"{number}.png")), counts(colour, number)[..., ::-1])
    return table


def grey(file):
    """The spread of a picture's values, which JPEG keeps well enough."""
    return np.asarray(Image.open(file).convert("L"), float).std()


def test_every_output_goes_by_the_scale_that_the_model_keeps(table, tmp_path):
    out = whatwhere.label(table, tmp_path / "out", format=["yolo", "overlays"], **QUICK).out
    model, path = whatwhere.load(out / "model.whatwhere"), table.with_name(f"{NEGATIVE}.png")
    scale = model.predictor.extractor.scale
    assert scale["integer"][0] < 50_010 and 50_240 < scale["integer"][1] < 50_320
    expected = shown("", NEGATIVE, scale)

    for file in (out / "yolo/images/train" / path.name, out / "overlays" / path.name):
        assert np.array_equal(Image.open(file), expected)
    stored = list(whatwhere.Results(out))[NEGATIVE]
    (of_file,), (of_array,) = model.predict(path), model.predict(counts("", NEGATIVE))
    assert of_file.scores == of_array.scores == stored.scores
    for image in (stored.plot(), of_file.plot(), of_array.plot(counts("", NEGATIVE))):
        assert np.array_equal(image, expected)

    with Store(out) as store:
        page = create_app(out).test_client().get(f"/pictures/{store[NEGATIVE].digest}/small.jpg")
    assert grey(io.BytesIO(page.data)) == pytest.approx(expected.std(), rel=0.1)
    report = (out / "report/index.html").read_text("utf-8")
    jpegs = re.findall(r"data:image/jpeg;base64,([\w+/=]+)", report)
    assert jpegs and all(grey(io.BytesIO(base64.b64decode(text))) < 45 for text in jpegs)


def test_features_are_made_again_when_more_pictures_change_the_scale(table, tmp_path):
    whatwhere.train(table, cache=tmp_path / "cache", **QUICK)
    cv2.imwrite(str(table.with_name("0.png")), counts("red", 0)[..., ::-1] + 150)
    warm, cold = (whatwhere.train(table, cache=tmp_path / n, **QUICK) for n in ("cache", "new"))
    assert warm.predictor.extractor.scale["integer"][1] > 50_380
    assert np.array_equal(warm.predictor.parameters.means, cold.predictor.parameters.means)


def test_a_review_with_no_model_has_a_scale_too(table, tmp_path):
    start(table, tmp_path / "out")
    with Store(tmp_path / "out") as store:
        assert np.array_equal(store[NEGATIVE].result.plot(), shown("", NEGATIVE, store.job.scale))


def test_an_earlier_model_scales_each_picture_by_itself_as_it_learned():
    model = whatwhere.load(Path(__file__).parents[1] / "stored/format-4/bag.whatwhere")
    pixels = model.predictor.extractor.read(counts("", NEGATIVE)).pixels
    assert (pixels.min(), pixels.max()) == (0, 255)
