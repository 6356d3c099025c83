"""All that is known of earlier formats. What was stored in one is turned into today's on loading.

A model keeps its classes and its quality, not each pixel. A step takes one format to the next, and
``tests/stored`` holds files of every released format.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from whatwhere.arrays import Arrays

Header = dict[str, Any]

MODEL_FORMAT = 5


def migrate_model(header: Header, arrays: Arrays) -> None:
    """Change a model file's header and arrays, in place, to those of today's format."""
    for version, step in _MODEL_STEPS.items():
        if header["format"] <= version:
            step(header, arrays)
    header["format"] = MODEL_FORMAT


_SETTINGS_NEW_IN_2: Mapping[str, Mapping[str, object]] = {
    "bag": {"grid": False, "published": False},
    "compositions": {"grid": False, "published": False, "tempering": 0.0},
    "milss": {"whole_picture": 0.0, "published": False},
    "deep": {
        "int8_check": False,
        "segmenter": "none",
        "teaching": False,
        "things": "",
        "defects": "",
        "textures": "",
    },
}
"""By method, with the values that a model of format 1 was in effect trained with."""


def _model_from_1(header: Header, arrays: Arrays) -> None:
    header["settings"] = {**_SETTINGS_NEW_IN_2[header["method"]], **header["settings"]}
    for name in ("bag", "layer0", "layer1"):
        if f"state/{name}.landmarks" in arrays:
            arrays[f"state/{name}.splits"] = np.zeros(0, np.intp)


def _model_from_4(header: Header, arrays: Arrays) -> None:
    header["ood_limit"] = header.pop("strangeness_limit")
    arrays["negative_anomaly_scores"] = arrays.pop("negative_oddness")
    if header["method"] in ("bag", "compositions"):
        header["describe_key"] = {"sparse": False, "grid": False} | header["describe_key"]


_MODEL_STEPS: Mapping[int, Callable[[Header, Arrays], None]] = {1: _model_from_1, 4: _model_from_4}
"""In order, by the last format that needs the step."""
