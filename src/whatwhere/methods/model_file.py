"""A trained model, and its file: flat arrays in safetensors under a JSON header.

Loading runs no code. A checksum covers the header and every array, so that the methods' kernels
never meet a damaged index.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from whatwhere.arrays import Arrays, Floats
from whatwhere.datasets.ignore import IgnoredArea
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.learners.calibration import Calibration
from whatwhere.learners.decision import DecisionRule
from whatwhere.methods.exemplars import Exemplar
from whatwhere.methods.method import Method
from whatwhere.methods.registry import make_method, settings_of
from whatwhere.runtime.atomic import check_writable, write_bytes
from whatwhere.runtime.tensors import digest, digest_arrays, nest, to_bytes, under

FORMAT_VERSION = 1

PLACE_SETTINGS = ("backbone", "device")
"""They say where the weights lie and run, and so may change after training."""

_HEADER = "whatwhere"


@dataclass(frozen=True)
class Trained:
    """All that is needed to answer for a new picture.

    Attributes:
        describe_key: As it was in training. Its entry ``weights``, if any, names the backbone's.
        negative_oddness: Sorted, from held-out negatives. Empty where nothing can be unusual.
    """

    method: Method[Any]
    classes: tuple[str, ...]
    seed: int
    describe_key: Mapping[str, object]
    codebook: Arrays
    state: Arrays
    calibration: Calibration
    rule: DecisionRule
    negative_oddness: Floats
    ignored: IgnoredArea | None = None
    exemplars: tuple[Exemplar, ...] = ()


def save_model(trained: Trained, path: Path) -> None:
    """Write the file, whole or not at all. Equal models give equal bytes."""
    limit, exemplars = trained.rule.strangeness_limit, trained.exemplars
    header = {
        "format": FORMAT_VERSION,
        "method": trained.method.name,
        "settings": settings_of(trained.method),
        "classes": list(trained.classes),
        "seed": trained.seed,
        "describe_key": dict(trained.describe_key),
        "ignored": trained.ignored.to_json() if trained.ignored else None,
        "exclusive": trained.calibration.exclusive,
        "slope": trained.calibration.slope,
        "none_logit": trained.calibration.none_logit,
        "strangeness_limit": limit if math.isfinite(limit) else None,
        "exemplars": [[e.label, e.picture, len(e.jpeg)] for e in exemplars],
    }
    arrays = {
        "biases": trained.calibration.biases,
        "thresholds": trained.rule.thresholds,
        "negative_oddness": trained.negative_oddness,
        "exemplar_signatures": np.array([e.signature for e in exemplars], np.float16),
        "exemplar_jpegs": np.frombuffer(b"".join(e.jpeg for e in exemplars), np.uint8),
        **nest("codebook/", trained.codebook),
        **nest("state/", trained.state),
    }
    header["checksum"] = digest(header, digest_arrays(arrays))
    write_bytes(path, to_bytes(arrays, {_HEADER: json.dumps(header, sort_keys=True)}))


def load_model(path: Path, settings: Mapping[str, object] | None = None) -> Trained:
    """Read and check a model file. ``settings`` may hold only those of ``PLACE_SETTINGS``."""
    for name in settings or {}:
        if name not in PLACE_SETTINGS:
            raise UsageError(
                f"The setting {name} was fixed in training. "
                f"Only {' and '.join(PLACE_SETTINGS)} can change afterwards."
            )
    header, arrays = _read(path)
    try:
        # The machine that trained a model says nothing about the one that runs it.
        stored = {name: value for name, value in header["settings"].items() if name != "device"}
        make_method(header["method"], stored)
    except UsageError as error:
        raise WhatwhereError(f"{path} needs a newer whatwhere. {error}") from error
    except (KeyError, AttributeError, TypeError) as error:
        raise _damaged(path) from error
    method = make_method(header["method"], stored | dict(settings or {}))
    try:
        return _assemble(method, header, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error


def check_model_place(path: Path) -> None:
    """Fail if a model cannot be saved at ``path``, or only over something else."""
    if path.exists() and not is_model(path) and (path.is_dir() or path.stat().st_size):
        raise WhatwhereError(
            f"{path} exists and is not a model, so it is left alone. "
            "Give the model another name, such as model.whatwhere."
        )
    check_writable(path.parent)


def is_model(path: Path) -> bool:
    """Whether a file has a model's header, of any format version."""
    try:
        with safe_open(path, "numpy") as file:
            return _HEADER in (file.metadata() or {})
    except (OSError, SafetensorError):
        return False


def _read(path: Path) -> tuple[dict[str, Any], Arrays]:
    if not path.is_file():
        inside = path / "model.whatwhere"
        remedy = f"Did you mean {inside}?" if inside.exists() else "`whatwhere train` makes one."
        raise WhatwhereError(f"{path}: no such model file. {remedy}")
    if not is_model(path):
        raise WhatwhereError(
            f"{path} is not a whatwhere model, or was cut short. "
            "Copy it again, or make one with `whatwhere train`."
        )
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_HEADER])
            if header["format"] > FORMAT_VERSION:
                raise WhatwhereError(
                    f"{path} has format {header['format']}, and this whatwhere reads up to "
                    f"{FORMAT_VERSION}. Upgrade whatwhere."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        sound = header.pop("checksum") == digest(header, digest_arrays(arrays))
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    if not sound:
        raise _damaged(path)
    return header, arrays


def _assemble(method: Method[Any], header: dict[str, Any], arrays: Arrays) -> Trained:
    classes, exclusive = tuple(header["classes"]), header["exclusive"]
    if not arrays["biases"].shape == arrays["thresholds"].shape == (len(classes),):
        raise ValueError("The classes do not match the arrays.")
    if not all(isinstance(label, str) for label in classes):
        raise ValueError("A class is not text.")
    limit, none_logit = header["strangeness_limit"], header["none_logit"]
    limit = math.inf if limit is None else float(limit)
    none_logit = None if none_logit is None else float(none_logit)
    jpegs, exemplars, start = arrays["exemplar_jpegs"].tobytes(), [], 0
    for (label, picture, length), signature in zip(
        header["exemplars"], arrays["exemplar_signatures"], strict=True
    ):
        exemplars.append(Exemplar(label, picture, signature, jpegs[start : start + length]))
        start += length
    return Trained(
        method=method,
        classes=classes,
        seed=int(header["seed"]),
        describe_key=dict(header["describe_key"]),
        codebook=under("codebook/", arrays),
        state=under("state/", arrays),
        calibration=Calibration(exclusive, float(header["slope"]), arrays["biases"], none_logit),
        rule=DecisionRule(exclusive, arrays["thresholds"], limit),
        negative_oddness=arrays["negative_oddness"],
        ignored=IgnoredArea.from_json(header["ignored"]) if header["ignored"] else None,
        exemplars=tuple(exemplars),
    )


def _damaged(path: Path) -> WhatwhereError:
    return WhatwhereError(f"{path} is damaged. Copy it again, or train it again.")
