"""A segmenter at work on one picture, which keeps its embedding and its answers in the cache.

Both are rounded to eight bits whether there is a cache or not, so a cache changes no answer.
"""

import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from whatwhere.arrays import Arrays, Pixels
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.tensors import digest
from whatwhere.segmenters.segmenter import Masks, Prompt, Segmenter

EMBED, SEGMENT = "embed", "segment"

STEPS_A_LOGIT, LARGEST_LOGIT = 8, 4
"""Logits far from an edge say nothing more, and clipped ones compress well."""

CACHED_BYTES = 1_400_000
"""About what a picture's embedding and answers take."""

MOST_KEPT = 200
"""The answers to so many prompts are kept of a picture."""


class CachedSegmenter:
    """Neither ``pixels`` nor the network is called until a prompt is new.

    Args:
        identity: The digest of the picture.
    """

    def __init__(
        self, segmenter: Segmenter, pixels: Callable[[], Pixels], identity: str, cache: Cache | None
    ) -> None:
        self._segmenter, self._pixels, self._cache = segmenter, pixels, cache
        self._key = digest(segmenter.key, identity)

    def segment(self, prompts: Sequence[Prompt]) -> list[Masks]:
        """The masks of each prompt."""
        known, names = self._answers, [digest(p.include, p.exclude, p.box)[:16] for p in prompts]
        new = {name: p for name, p in zip(names, prompts, strict=True) if name not in known}
        for name, prompt in new.items():
            # One at a time, since a sum's rounding may depend on what else is in the batch.
            [masks] = self._segmenter.segment(self._embedding, [prompt])
            known[name] = np.frombuffer(_packed(masks), np.uint8)
        if new and self._cache:
            latest = {name: known[name] for name in names} | known
            self._cache.put(SEGMENT, self._key, dict(islice(latest.items(), MOST_KEPT)))
        return [_unpacked(known[name].tobytes()) for name in names]

    @cached_property
    def _answers(self) -> Arrays:
        return (self._cache and self._cache.get(SEGMENT, self._key)) or {}

    @cached_property
    def _embedding(self) -> Arrays:
        def embed() -> Arrays:
            return _quantised(self._segmenter.embed(self._pixels()))

        return _restored(self._cache.fetch(EMBED, self._key, embed) if self._cache else embed())


def _packed(masks: Masks) -> bytes:
    """The logits' shape as three int32, the IoUs as float32, and the deflated logits as int8."""
    steps = np.rint(masks.logits.clip(-LARGEST_LOGIT, LARGEST_LOGIT) * STEPS_A_LOGIT)
    header = np.array(steps.shape, "<i4").tobytes() + masks.ious.astype("<f4").tobytes()
    return header + zlib.compress(steps.astype(np.int8).tobytes(), 1)


def _unpacked(packed: bytes) -> Masks:
    shape = np.frombuffer(packed, "<i4", 3)
    ious = np.frombuffer(packed, "<f4", shape[0], shape.nbytes)
    steps = np.frombuffer(zlib.decompress(packed[shape.nbytes + ious.nbytes :]), np.int8)
    return Masks(steps.reshape(shape) / np.float32(STEPS_A_LOGIT), ious)


def _quantised(embedding: Arrays) -> Arrays:
    """Each (tokens, width) array of floats in eight bits, with a range for each column."""
    packed = dict(embedding)
    for name, array in embedding.items():
        if array.dtype.kind == "f":
            low = array.min(axis=0)
            step = np.maximum(array.max(axis=0) - low, np.float32(1e-6)) / 255
            packed[name] = np.rint((array - low) / step).astype(np.uint8)
            packed[f"{name}/range"] = np.stack([low, step])
    return packed


def _restored(packed: Arrays) -> Arrays:
    embedding = {name: array for name, array in packed.items() if "/" not in name}
    for name, array in embedding.items():
        if (scale := packed.get(f"{name}/range")) is not None:
            embedding[name] = array * scale[1] + scale[0]
    return embedding
