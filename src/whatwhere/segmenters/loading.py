"""The segmenter for a name, loaded once in each process."""

import functools

from whatwhere.errors import WhatwhereError
from whatwhere.networks.weights import find_weights
from whatwhere.segmenters.segmenter import AREA, Segmenter

DEFAULT = "facebook/sam2.1-hiera-tiny"
NONE = "none"
"""Stands for colour edges, which need no network."""


def check_segmenter(name: str) -> str:
    """Fetch a network's weights if need be, and return their digest."""
    weights = find_weights(name, "segmenter")
    if not str(weights.config.get("model_type")).startswith("sam2"):
        raise WhatwhereError(
            f"The segmenter {name} is not a SAM 2 model. Try --set segmenter={DEFAULT}."
        )
    return weights.digest


@functools.lru_cache(maxsize=2)
def load_segmenter(name: str, device: str = "cpu", area: int = AREA) -> Segmenter:
    """SAM 2 from a folder or the hub, which sees so many pixels; or for ``NONE`` the colour CRF."""
    if name == NONE:
        from whatwhere.segmenters.colour_crf import ColourCrf

        return ColourCrf()
    check_segmenter(name)
    if device != "cpu":
        from whatwhere.segmenters.torch_sam2 import TorchSam2

        return TorchSam2(find_weights(name, "segmenter"), device, area)
    from whatwhere.segmenters.sam2 import Sam2

    return Sam2(find_weights(name, "segmenter"), area=area)
