"""``published=true`` through the public interface."""

import pytest
from quick_settings import QUICK_SETTINGS

import whatwhere


@pytest.mark.slow
@pytest.mark.parametrize("method", ["milss", "bag", "compositions"])
def test_a_published_model_learns_and_is_saved_whole(method, scenes, tmp_path):
    options = {"method": method, "settings": QUICK_SETTINGS[method] | {"published": "true"}}
    trained = whatwhere.train(scenes.table, tmp_path / "model.whatwhere", **options, jobs=1)
    loaded = whatwhere.load(tmp_path / "model.whatwhere")
    assert loaded.settings["published"] is True
    before, after = (list(model.predict(scenes.table, jobs=1)) for model in (trained, loaded))
    assert after == before
    folders = [result.picture.split("/")[1] for result in after]
    right = [r.labels == (f,) for r, f in zip(after, folders, strict=True) if f in loaded.classes]
    assert sum(right) > 0.8 * len(right)
