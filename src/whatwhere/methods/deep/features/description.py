"""What is kept of a picture after the backbone: its tokens, its cuts and where attention fell."""

from functools import cached_property

import numpy as np

from whatwhere.arrays import Arrays, Floats, Ints, unit
from whatwhere.data.pictures import Picture
from whatwhere.networks.backbone import Features
from whatwhere.networks.windows import grid_for

PIXELS_PER_TOKEN = 14**2

OVERSAMPLING = 1.3
"""A picture is enlarged to this many tokens for each square of 14 pixels, if the limit allows."""

FEWEST_TOKENS = 440
"""A small picture is enlarged further, as an outline is only as fine as the grid."""

FINE_SEGMENTS_FROM = 9
"""Attention is averaged in the segments after these, which are of the cuts into 2, 3 and 4."""

POOLS, POOL_TEMPERATURE = 64, 0.1
"""So many tokens, each averaged with those like it, stand in for the segments of a new picture."""


def grid_of(picture: Picture, most_tokens: int, zoom: int = 1) -> tuple[int, int]:
    """The rows and columns of tokens that a picture is seen in."""
    wanted = max(OVERSAMPLING * picture.width * picture.height / PIXELS_PER_TOKEN, FEWEST_TOKENS)
    return grid_for(picture.height, picture.width, min(zoom * wanted, most_tokens))


def quantised(tokens: Floats) -> Ints:
    """Only a token's direction counts, and eight bits keep that."""
    largest = np.maximum(np.abs(tokens).max(axis=-1, keepdims=True), 1e-12)
    return np.asarray(np.rint(tokens * (127 / largest)), np.int8)


def pack(features: Features) -> Arrays:
    """A picture yet to be cut."""
    tokens = unit(features.tokens)
    return {
        "tokens": quantised(tokens),
        "gist": unit(np.r_[unit(features.summary), unit(tokens.mean(axis=(0, 1)))]),
        "attention": features.attention.astype(np.float32),
        "exact_tokens": tokens,
        "keys": features.keys,
    }


def with_cuts(arrays: Arrays) -> Arrays:
    """The arrays to cache, in which the cuts have replaced what they are made from."""
    if "cuts" in arrays:
        return arrays
    from whatwhere.methods.deep.features.token_cuts import cut_tokens

    kept = dict(arrays)
    cuts, stability = cut_tokens(kept.pop("exact_tokens"), kept.pop("keys"))
    return kept | {"cuts": cuts, "stability": stability}


class Description:
    """A view of those arrays. Tokens are numbered row by row.

    Attributes:
        global_embedding: (2 · width,) the class token beside the mean token, of length 1.
        quantised: (rows, columns, width) the tokens in eight bits.
    """

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self.grid: tuple[int, int] = arrays["attention"].shape
        self.global_embedding: Floats = arrays["gist"]
        self.quantised: Ints = arrays["tokens"]

    @cached_property
    def tokens(self) -> Floats:
        """(tokens, width), each of length 1."""
        return unit(self.quantised.reshape(self.grid[0] * self.grid[1], -1))

    @cached_property
    def segments(self) -> Floats:
        """(segments, tokens) of 0 and 1, over all the cuts."""
        from whatwhere.methods.deep.features.token_cuts import members

        return members(self._cut["cuts"])

    @property
    def stability(self) -> Floats:
        """(segments,) in (0, 1]."""
        return self._cut["stability"]

    @cached_property
    def _cut(self) -> Arrays:
        return with_cuts(self._arrays)

    @cached_property
    def signatures(self) -> Floats:
        """(segments, width): the direction of each segment's mean token."""
        return unit(self.segments @ self.tokens)

    @cached_property
    def pools(self) -> Floats:
        """(POOLS, width) like the signatures, but they need no cuts."""
        likeness = self.tokens[np.arange(POOLS) * len(self.tokens) // POOLS] @ self.tokens.T
        return unit(np.exp(likeness / POOL_TEMPERATURE) @ self.tokens)

    @property
    def attention(self) -> Floats:
        """(tokens,) the root of the attention, averaged over the fine segments round each token."""
        fine = self.segments[min(FINE_SEGMENTS_FROM, len(self.segments) - 1) :]
        means = fine @ np.sqrt(self._arrays["attention"].ravel()) / fine.sum(axis=1)
        return np.asarray(means @ fine / np.maximum(fine.sum(axis=0), 1))
