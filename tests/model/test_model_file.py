import json
import pickle

import pytest
from colours import QUICK, write_colours
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import whatwhere
from whatwhere import UsageError, WhatwhereError
from whatwhere.methods.registry import METHODS
from whatwhere.runtime.tensors import digest, digest_arrays


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(METHODS, "colours", "colours:Colours")
        whatwhere.train(write_colours(folder), folder / "model", ignore="top=1", **QUICK)
        yield folder / "model"


def rewritten(path, **changes):
    """A copy with another header, under a sound checksum."""
    arrays = load_file(path)
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["whatwhere"]) | changes
    del header["checksum"]
    header["checksum"] = digest(header, digest_arrays(arrays))
    save_file(arrays, path.with_name("changed"), {"whatwhere": json.dumps(header)})
    return path.with_name("changed")


def test_saving_what_was_loaded_gives_the_same_bytes(path, tmp_path):
    whatwhere.load(path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@settings(max_examples=150)
@given(st.integers(0, 4000), st.integers(1, 255), st.booleans())
def test_a_cut_or_changed_file_is_refused_or_means_the_same(path, place, flip, cut):
    content, damaged = bytearray(path.read_bytes()), path.with_name("damaged")
    place %= len(content)
    place = place if flip % 2 else len(content) - 1 - place
    content[place] ^= flip
    damaged.write_bytes(content[:place] if cut else content)
    try:
        model = whatwhere.load(damaged)
    except WhatwhereError as error:
        assert str(damaged) in str(error)
    else:
        model.save(damaged)
        assert damaged.read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"format": 99}, "Upgrade"),
        ({"method": "later"}, "newer whatwhere"),
        ({"settings": {"later": 1}}, "newer whatwhere"),
        ({"classes": ["one"]}, "damaged"),
        ({"method": []}, "damaged"),
        ({"slope": "steep"}, "damaged"),
        ({"classes": [1, 2, 3]}, "damaged"),
    ],
)
def test_newer_and_inconsistent_headers(path, changes, remedy):
    with pytest.raises(WhatwhereError, match=remedy):
        whatwhere.load(rewritten(path, **changes))


def test_foreign_files(path, tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps({"state": 1}))
    save_file(load_file(path), tmp_path / "weights")
    for name in ("pickled", "weights"):
        with pytest.raises(WhatwhereError, match="not a whatwhere model"):
            whatwhere.load(tmp_path / name)
    (tmp_path / "model.whatwhere").touch()
    with pytest.raises(WhatwhereError, match="Did you mean"):
        whatwhere.load(tmp_path)


def test_a_model_of_other_features_is_refused(path):
    model = whatwhere.load(rewritten(path, describe_key={"method": "v2", "weights": "plain"}))
    with pytest.raises(WhatwhereError, match="features that this whatwhere does not compute"):
        model.predict(path.with_name("0.png"))


def test_only_inference_settings_can_change(path):
    assert not whatwhere.load(path, {"Faintest": 1}).predict(path.with_name("0.png"))[0].objects
    assert whatwhere.load(path, {"backbone": "moved"}).settings["backbone"] == "moved"
    with pytest.raises(UsageError, match="fixed in training"):
        whatwhere.load(path, {"reach": 1})
