"""A trained model, and its file: flat arrays in safetensors under a JSON header.

Loading runs no code. A checksum covers the header and every array, so that the methods' kernels
never meet a damaged index.
"""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from whatwhere.arrays import Arrays
from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.scale import scale_from_json
from whatwhere.data.sizes import Sizes
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.methods.extractor import Extractor
from whatwhere.methods.method import AnyMethod
from whatwhere.methods.registry import make_method, setting_name, settings_of
from whatwhere.methods.settings import Kind, of_kind
from whatwhere.model.calibration import Calibration
from whatwhere.model.decision import DecisionRule
from whatwhere.model.exemplars import Exemplar
from whatwhere.model.migrations import MODEL_FORMAT, migrate_model
from whatwhere.model.predictor import Predictor
from whatwhere.model.training_record import TrainingRecord
from whatwhere.networks.places import concealed, revealed
from whatwhere.runtime.atomic import check_writable, write_bytes
from whatwhere.runtime.staging import written_into
from whatwhere.runtime.tensors import digest, digest_arrays, nest, to_bytes, under
from whatwhere.runtime.wording import listed

_HEADER = "whatwhere"
_WEIGHTS = ("backbone", "segmenter")


def save_model(predictor: Predictor, path: Path) -> None:
    """Write the file, whole or not at all."""
    write_bytes(path, model_bytes(predictor))


def model_bytes(predictor: Predictor) -> bytes:
    """The content of its file. Equal models give equal bytes."""
    limit, exemplars = predictor.rule.ood_limit, predictor.exemplars
    extractor = predictor.extractor
    header = {
        "format": MODEL_FORMAT,
        "method": predictor.method.name,
        "settings": _portable(settings_of(predictor.method), concealed),
        "classes": list(predictor.classes),
        "seed": extractor.seed,
        "describe_key": dict(predictor.describe_key),
        "ignored": extractor.ignored.to_json() if extractor.ignored else None,
        "scale": dict(extractor.scale),
        "exclusive": predictor.calibration.exclusive,
        "slope": predictor.calibration.slope,
        "none_logit": predictor.calibration.none_logit,
        "ood_limit": limit if math.isfinite(limit) else None,
        "has_negatives": predictor.has_negatives,
        "exemplars_asked": predictor.exemplars_asked,
        "exemplars": [[e.label, e.picture, len(e.jpeg)] for e in exemplars],
    }
    # What only the user sets is written only where they have.
    if predictor.sizes != Sizes():
        header["sizes"] = predictor.sizes.to_json()
    if predictor.min_score is not None:
        header["min_score"] = predictor.min_score
    if predictor.rule.unusual_limit is not None:
        header["unusual_limit"] = predictor.rule.unusual_limit
    if predictor.rule.exclusive != predictor.calibration.exclusive:
        header["thresholds_alone"] = True
    arrays = {
        "biases": predictor.calibration.biases,
        "thresholds": predictor.rule.thresholds,
        "negative_anomaly_scores": predictor.negative_anomaly_scores,
        "exemplar_signatures": np.array([e.signature for e in exemplars], np.float16),
        "exemplar_jpegs": np.frombuffer(b"".join(e.jpeg for e in exemplars), np.uint8),
        **nest("record/", predictor.record.to_arrays()),
        **nest("codebook/", extractor.codebook),
        **nest("state/", predictor.parameters.to_arrays()),
    }
    header["checksum"] = digest(header, digest_arrays(arrays))
    return to_bytes(arrays, {_HEADER: json.dumps(header, sort_keys=True)})


def load_model(path: Path, settings: Mapping[str, object] | None = None) -> Predictor:
    """Read and check a model file. ``settings`` may hold only inference settings."""
    header, arrays = _read(path)
    try:
        migrate_model(header, arrays)
        method = make_method(header["method"], _portable(header["settings"], revealed))
    except UsageError as error:
        raise WhatwhereError(f"{path} needs a newer whatwhere. {error}") from error
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    method = with_inference_settings(method, settings or {})
    try:
        return _assemble(method, header, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error


def with_inference_settings(method: AnyMethod, settings: Mapping[str, object]) -> AnyMethod:
    """The method with other settings, none of which may have shaped what it learned."""
    fixed = of_kind(method.settings, Kind.FEATURE, Kind.TRAINING)
    for name in settings:
        if setting_name(name) in fixed:
            free = list(of_kind(method.settings, Kind.INFERENCE))
            rest = f"Only these can change afterwards: {listed(free)}." if free else "Train again."
            raise UsageError(f"The setting {name} was fixed in training. {rest}")
    changed = make_method(method.name, {**settings_of(method), **settings})
    changed.check_named([setting_name(name) for name in settings])
    return changed


def check_model_place(path: Path) -> None:
    """Fail if a model cannot be saved at ``path``, or only over something else."""
    if path.exists() and not is_model(path) and (path.is_dir() or path.stat().st_size):
        raise WhatwhereError(
            f"{path} exists and is not a model, so it is left alone. "
            "Give the model another name, such as model.whatwhere."
        )
    if path.exists() and path.name in written_into(path.parent).get("results", {}):
        raise WhatwhereError(
            f"{path} belongs to the results in its folder, so it is left alone. "
            "Give the new model another name."
        )
    check_writable(path.parent)


def is_model(path: Path) -> bool:
    """Whether a file has a model's header, of any format version."""
    try:
        with safe_open(path, "numpy") as file:
            return _HEADER in (file.metadata() or {})
    except (OSError, SafetensorError):
        return False


def _portable(settings: Mapping[str, Any], place: Callable[[str], str]) -> dict[str, object]:
    """The machine that trained a model says nothing about the one that runs it."""
    changed = {name: place(settings[name]) for name in _WEIGHTS if name in settings}
    return {**settings, **changed} | ({"device": "cpu"} if "device" in settings else {})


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
            if header["format"] > MODEL_FORMAT:
                raise WhatwhereError(
                    f"{path} has format {header['format']}, and this whatwhere reads up to "
                    f"{MODEL_FORMAT}. Upgrade whatwhere."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        sound = header.pop("checksum") == digest(header, digest_arrays(arrays))
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    if not sound:
        raise _damaged(path)
    return header, arrays


def _assemble(method: AnyMethod, header: dict[str, Any], arrays: Arrays) -> Predictor:
    classes, exclusive = tuple(header["classes"]), header["exclusive"]
    if not arrays["biases"].shape == arrays["thresholds"].shape == (len(classes),):
        raise ValueError("The classes do not match the arrays.")
    if not all(isinstance(label, str) for label in classes):
        raise ValueError("A class is not text.")
    limit, none_logit = header["ood_limit"], header["none_logit"]
    limit = math.inf if limit is None else float(limit)
    none_logit = None if none_logit is None else float(none_logit)
    jpegs, exemplars, start = arrays["exemplar_jpegs"].tobytes(), [], 0
    for (label, picture, length), signature in zip(
        header["exemplars"], arrays["exemplar_signatures"], strict=True
    ):
        exemplars.append(Exemplar(label, picture, signature, jpegs[start : start + length]))
        start += length
    ignored = IgnoredArea.from_json(header["ignored"]) if header["ignored"] else None
    scale = scale_from_json(header["scale"])
    gives_best = exclusive and "thresholds_alone" not in header
    unusual_limit = float(header["unusual_limit"]) if "unusual_limit" in header else None
    return Predictor(
        extractor=Extractor(
            method, int(header["seed"]), ignored, under("codebook/", arrays), scale
        ),
        classes=classes,
        describe_key=dict(header["describe_key"]),
        parameters=method.parameters_type.from_arrays(under("state/", arrays)),
        calibration=Calibration(exclusive, float(header["slope"]), arrays["biases"], none_logit),
        rule=DecisionRule(gives_best, arrays["thresholds"], limit, unusual_limit),
        negative_anomaly_scores=arrays["negative_anomaly_scores"],
        has_negatives=bool(header["has_negatives"]),
        record=TrainingRecord.from_arrays(under("record/", arrays)),
        exemplars=tuple(exemplars),
        exemplars_asked=bool(header["exemplars_asked"]),
        sizes=Sizes.from_json(header["sizes"]) if "sizes" in header else Sizes(),
        min_score=float(header["min_score"]) if "min_score" in header else None,
    )


def _damaged(path: Path) -> WhatwhereError:
    return WhatwhereError(f"{path} is damaged. Copy it again, or train it again.")
