"""A model file gets mailed, so it tells nothing of the pictures or the machine behind it."""

import re
from pathlib import Path

import pytest

import whatwhere
from whatwhere.networks.places import concealed, revealed
from whatwhere.networks.weights import find_weights
from whatwhere.segmenters.loading import DEFAULT

STORED = Path(__file__).parents[1] / "stored" / "format-4"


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
def test_folders_of_weights_are_found_again_only_on_this_machine(tmp_path, monkeypatch):
    stored = whatwhere.load(STORED / "deep.whatwhere")
    folders = {
        role: str(find_weights(stored.settings[role]).folder) for role in ("backbone", "segmenter")
    }
    model = whatwhere.load(STORED / "deep.whatwhere", folders)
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
