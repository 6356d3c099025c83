import numpy as np

from whatwhere.runtime.cache import Cache
from whatwhere.segmenters.cached import CachedSegmenter
from whatwhere.segmenters.segmenter import Masks, Prompt, Segmenter

FEATURES = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float32)
FIRST, SECOND = Prompt(((0.1, 0.2),)), Prompt(box=(0.3, 0, 1, 1))


class Counting(Segmenter):
    def __init__(self):
        self.calls = []

    def embed(self, pixels):
        self.calls.append("embed")
        return {"features": FEATURES, "grid": np.array([2, 3])}

    def segment(self, embedding, prompts, prior=None):
        self.calls += prompts
        return [Masks(embedding["features"][None] + bool(p.box), np.ones(1)) for p in prompts]


def test_a_cache_spares_the_work_and_changes_no_answer(tmp_path):
    segmenter, cache = Counting(), Cache(tmp_path)
    CachedSegmenter(segmenter, lambda: None, "picture", cache).segment([FIRST])
    cached = CachedSegmenter(segmenter, None, "picture", cache).segment([SECOND, FIRST])
    assert segmenter.calls == ["embed", FIRST, SECOND]
    fresh = CachedSegmenter(segmenter, lambda: None, "picture", None).segment([SECOND, FIRST])
    for one, other, shift in zip(cached, fresh, (1, 0), strict=True):
        assert np.array_equal(one.logits, other.logits)
        np.testing.assert_allclose(one.logits[0], FEATURES + shift, atol=0.08)
