"""A backbone's files, from a folder or from the Hugging Face hub."""

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.errors import WhatwhereError

CONFIG, WEIGHTS, PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


@dataclass(frozen=True)
class Weights:
    """A model folder in Hugging Face's layout.

    Attributes:
        gain, offset: (3,) such that ``pixels * gain + offset`` is the network's input.
    """

    folder: Path
    config: dict[str, Any]
    gain: Floats
    offset: Floats

    @property
    def file(self) -> Path:
        return self.folder / WEIGHTS

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 of the weights, in hexadecimal."""
        with self.file.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def find_weights(name: str) -> Weights:
    """The model in the folder ``name``, or else of that name on the hub, which is asked once."""
    folder = Path(name).expanduser()
    if not folder.exists():
        folder = _from_hub(name)
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        preprocessor = folder / PREPROCESSOR
        scaling = IMAGENET | (
            json.loads(preprocessor.read_bytes()) if preprocessor.exists() else {}
        )
        (folder / WEIGHTS).stat()
    except (OSError, ValueError) as error:
        raise WhatwhereError(
            f"{name} is not a backbone: {error}. "
            f"--backbone takes a folder with {CONFIG} and {WEIGHTS}, or a name on the hub."
        ) from error
    mean, spread = (np.array(scaling[key], np.float32) for key in IMAGENET)
    return Weights(folder, config, 1 / (255 * spread), -mean / spread)


def _from_hub(name: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, WEIGHTS)
        if isinstance(cached, str) and Path(cached).with_name(CONFIG).exists():
            return Path(cached).parent
        return Path(snapshot_download(name, allow_patterns=[CONFIG, WEIGHTS, PREPROCESSOR]))
    # The hub's client raises its own errors, and those of whichever HTTP library it uses.
    except Exception as error:
        raise WhatwhereError(
            f"The backbone {name} is not a folder here, and could not be fetched from the Hugging "
            f"Face hub ({type(error).__name__}). Copy its {CONFIG} and {WEIGHTS} into a folder "
            "and pass --backbone FOLDER, or use --method milss, which needs no weights."
        ) from error
