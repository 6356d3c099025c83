"""A network's files, from a folder or from the Hugging Face hub."""

import functools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from whatwhere.arrays import Arrays, Floats
from whatwhere.errors import WhatwhereError
from whatwhere.networks.hub import CONFIG, PREPROCESSOR, WEIGHTS, HubError, fetch
from whatwhere.networks.places import is_concealed
from whatwhere.runtime.cache import Cache, Writes
from whatwhere.runtime.tensors import digest, digest_file

STAGE = "graph"
"""Of the cache, for all that is made of weights."""

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}

_REMEDIES = {
    "backbone": ("--backbone FOLDER", "use --method milss, which needs no weights"),
    "segmenter": ("--set segmenter=FOLDER", "go without it: --set segmenter=none"),
}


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
        """The SHA-256 of the weights, in hexadecimal. Each version of the file is read once."""
        status = self.file.stat()
        version = str(self.file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns

        def read() -> Arrays:
            return {"digest": np.frombuffer(bytes.fromhex(digest_file(self.file)), np.uint8)}

        cache = Cache.at(writes=Writes.IF_POSSIBLE)
        return cache.fetch(STAGE, digest(version), read)["digest"].tobytes().hex()

    def load(self, *prefixes: str) -> Arrays:
        """In float32, the tensors whose names start with one of ``prefixes``, or else all."""
        with safe_open(self.file, "numpy") as file:
            names = [name for name in file.keys() if name.startswith(prefixes or "")]  # noqa: SIM118
            return {name: file.get_tensor(name).astype(np.float32, copy=False) for name in names}

    @contextmanager
    def reading(self, network: str) -> Iterator[None]:
        """Turns what goes wrong while a network is built from the files into a message."""
        try:
            yield
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise WhatwhereError(
                f"{self.file} is damaged, or is not a plain {network} ({error}). Fetch it again."
            ) from error


@functools.cache
def find_weights(name: str, role: str = "backbone") -> Weights:
    """The model in the folder ``name``, or else of that name on the hub, which is asked once."""
    folder, (option, without) = Path(name).expanduser(), _REMEDIES[role]
    if is_concealed(name):
        raise WhatwhereError(
            f"The model was trained with a {role} from a folder, and does not hold that folder's "
            f"path. Say where the same weights lie here: {option}."
        )
    try:
        folder = folder if folder.exists() else fetch(name)
    except HubError as error:
        raise WhatwhereError(
            f"The {role} {name} is not a folder here, and {error} You can also copy its {CONFIG} "
            f"and {WEIGHTS} into a folder and pass {option}, or {without}."
        ) from error
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        preprocessor = folder / PREPROCESSOR
        scaling = IMAGENET | (
            json.loads(preprocessor.read_bytes()) if preprocessor.exists() else {}
        )
        (folder / WEIGHTS).stat()
    except (OSError, ValueError) as error:
        raise WhatwhereError(
            f"{name} is not a {role}: {error}. "
            f"{option} takes a folder with {CONFIG} and {WEIGHTS}, or a name on the hub."
        ) from error
    mean, spread = (np.array(scaling[key], np.float32) for key in IMAGENET)
    return Weights(folder, config, 1 / (255 * spread), -mean / spread)
