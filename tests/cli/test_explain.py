from types import SimpleNamespace

import pytest
from PIL import Image
from quick_settings import QUICK_SETTINGS

import whatwhere
from whatwhere.data.annotated import read_truth
from whatwhere.jobs.explain import explain


@pytest.fixture
def beetle(scenes):
    return scenes.folder / "beetle/beetle_000.jpg"


def test_the_evidence_lies_on_the_object_and_resembles_its_class(
    scenes, labelled, beetle, tmp_path
):
    result, evidence = explain(labelled / "model.whatwhere", beetle, tmp_path / "why.png")
    truth = read_truth(scenes.truth).find(beetle.as_posix())
    true = truth.read_outlines(result.width, result.height)["beetle"]
    inside = true.scaled(*evidence.relevance.shape[::-1]).to_array()
    assert evidence.label == "beetle"
    assert evidence.relevance[inside].mean() > evidence.relevance[~inside].mean()
    assert evidence.supporting[0].lookalikes[0][0].label == "beetle"
    assert Image.open(tmp_path / "why.png").format == "PNG"


@pytest.mark.parametrize("method", ["bag", "compositions", "milss"])
def test_the_papers_methods_explain_themselves(scenes, beetle, tmp_path, method):
    model = whatwhere.train(
        scenes.table, method=method, settings=QUICK_SETTINGS[method], keep_exemplars=True, jobs=1
    )
    model.save(tmp_path / "model.whatwhere")
    _, evidence = explain(
        tmp_path / "model.whatwhere", beetle, tmp_path / "why.png", label="beetle"
    )
    assert evidence.supporting[0].lookalikes[0][0].label == "beetle"
    assert evidence.relevance.max() > 0


def test_another_class_can_be_explained(cli, labelled, beetle, tmp_path):
    model, png = labelled / "model.whatwhere", tmp_path / "why.png"
    finished = cli("explain", model, beetle, "--label", "fish", "-o", png)
    assert (finished.code, finished.out, png.is_file()) == (0, "", True)
    assert "evidence on fish" in finished.err


def test_mistakes_are_named_and_the_picture_is_never_overwritten(cli, labelled, beetle, tmp_path):
    model, photo, png = labelled / "model.whatwhere", tmp_path / "photo.png", tmp_path / "why.png"
    Image.open(beetle).save(photo)
    before = photo.read_bytes()
    for arguments, code, words in (
        ((photo, "-o", photo), 2, "overwrite the picture"),
        ((photo, "-o", tmp_path / "why.pdf"), 2, "must end in .png"),
        ((photo, "-o", png, "--label", "unicorn"), 2, "It knows beetle, fish, flower"),
        ((tmp_path / "absent.jpg", "-o", png), 1, "absent.jpg"),
    ):
        finished = cli("explain", model, *arguments)
        assert (finished.code, words in finished.err) == (code, True)
    assert (photo.read_bytes(), list(tmp_path.iterdir())) == (before, [photo])


def test_a_model_of_good_pictures_alone_says_where_to_look_instead(monkeypatch, tmp_path):
    monkeypatch.setattr("whatwhere.jobs.explain.load_model", lambda *_: SimpleNamespace(classes=()))
    with pytest.raises(whatwhere.UsageError, match=r"no class to explain.*predict -o"):
        explain("normal.whatwhere", "photo.jpg", tmp_path / "why.png")
