"""A model file gets mailed, so it tells nothing of the pictures or the machine behind it."""

import re
import shutil
from pathlib import Path

import pytest
from colours import COLOURS, QUICK, write_colours
from PIL import Image

import whatwhere
from whatwhere.jobs.explain import explain
from whatwhere.jobs.relearn import relearn
from whatwhere.networks.places import concealed, revealed
from whatwhere.networks.weights import find_weights
from whatwhere.segmenters.loading import DEFAULT

STORED = Path(__file__).parents[1] / "stored" / "format-4"
JPEG = b"\xff\xd8\xff\xe0"


@pytest.fixture
def table(colours, tmp_path):
    """Its folder, its pictures and the picture of the ignored area are all named "secret"."""
    table = write_colours(tmp_path / "secret")
    for picture in table.parent.glob("*.png"):
        picture.rename(picture.with_stem(f"secret{picture.stem}"))
    table.write_text(re.sub(r"(?m)^(?=\d)", "secret", table.read_text()))
    corner = Image.new("L", (32, 32))
    corner.putpixel((0, 0), 255)
    corner.save(tmp_path / "secret.png")
    return table


def lookalikes(model, table):
    _, evidence = explain(model, table.with_name("secret0.png"), table.with_name("why.png"))
    assert evidence.supporting
    return [exemplar.label for exemplar, _ in evidence.supporting[0].lookalikes]


@pytest.mark.parametrize("asked", [False, True])
def test_a_model_holds_pixels_only_if_asked_and_never_names(cli, table, tmp_path, asked):
    options = ["--method", "colours", "-j1", "--ignore", tmp_path / "secret.png"]
    options += ["--keep-exemplars"] * asked
    cli("train", table, "-o", tmp_path / "model", *options)
    cli("label", table, "-o", tmp_path / "out", *options)
    relearn(tmp_path / "out", jobs=1)
    whatwhere.load(tmp_path / "model").save(tmp_path / "copy")
    for name in ("model", "out/model.whatwhere", "copy"):
        content = (tmp_path / name).read_bytes()
        assert (JPEG in content, b"secret" in content) == (asked, False)
    exemplars = whatwhere.load(tmp_path / "copy").predictor.exemplars
    assert {exemplar.label for exemplar in exemplars} == (set(COLOURS) if asked else set())
    assert lookalikes(tmp_path / "copy", table)[:1] == ["red"] * asked


def test_in_its_results_folder_a_model_is_explained_by_the_pictures_that_are_left(table, tmp_path):
    model = whatwhere.label(table, tmp_path / "out", **QUICK).out / "model.whatwhere"
    assert set(lookalikes(model, table)) == {"red"}
    for number in range(4, 24, 4):
        table.with_name(f"secret{number}.png").unlink()
    assert lookalikes(model, table).count("red") == 1


def test_an_old_model_that_is_saved_neither_spreads_its_crops_nor_loses_them(tmp_path):
    shutil.copy(STORED / "bag.whatwhere", old := tmp_path / "old")
    assert JPEG in old.read_bytes() and b"beetle_000" in old.read_bytes()
    whatwhere.load(old).save(old)
    model = whatwhere.load(old)
    with pytest.warns(UserWarning, match="keep_exemplars=True"):
        model.save(tmp_path / "copy")
    model.save(tmp_path / "with", keep_exemplars=True)
    model.save(tmp_path / "without", keep_exemplars=False)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert {name for name, content in files.items() if JPEG in content} == {"old", "with"}
    assert not any(b"beetle_000" in content for content in files.values())


@pytest.mark.parametrize(
    "path", ["/home/ada/w", r"C:\Users\ada\w", r"\\server\ada\w", "~ada/w", "../../ada/w"]
)
def test_no_kind_of_path_names_its_owner(path):
    assert re.fullmatch("local:[0-9a-f]+", concealed(path))
    assert revealed(concealed(path)) == path


@pytest.mark.parametrize("name", [DEFAULT, "none", "weights/sam"])
def test_what_means_the_same_elsewhere_is_kept(name):
    assert concealed(name) == name


@pytest.mark.slow
def test_folders_of_weights_are_found_again_only_on_this_machine(labelled, tmp_path, monkeypatch):
    stored = whatwhere.load(labelled / "model.whatwhere", {"segmenter": DEFAULT})
    folders = {
        role: str(find_weights(stored.settings[role]).folder) for role in ("backbone", "segmenter")
    }
    model = whatwhere.load(labelled / "model.whatwhere", folders)
    model.save(path := tmp_path / "model")
    whatwhere.export_onnx(model, onnx := tmp_path / "model.onnx")
    for folder in folders.values():
        assert Path(folder).name.encode() not in path.read_bytes() + onnx.read_bytes()
    assert whatwhere.load(path).settings == model.settings

    monkeypatch.setattr("whatwhere.networks.places._note", lambda key: tmp_path / key)
    picture = STORED / "new" / "fish.png"
    for given, remedy in (
        ("backbone", "--set segmenter=FOLDER"),
        ("segmenter", "--backbone FOLDER"),
    ):
        with pytest.raises(whatwhere.WhatwhereError, match=remedy):
            whatwhere.load(path, {given: folders[given]}).predict(picture)
    assert whatwhere.load(path, folders).predict(picture, jobs=1)[0].labels == ("fish",)
