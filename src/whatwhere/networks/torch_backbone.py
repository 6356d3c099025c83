"""Hugging Face vision backbones on torch, in batches, and in half precision on a GPU."""

import inspect
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from whatwhere.arrays import Floats, Pixels
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.networks.backbone import Features, summary_attention
from whatwhere.networks.weights import Weights

try:
    import torch as torch
    import transformers as transformers
except ImportError as missing:
    raise WhatwhereError(
        "A GPU, or a backbone other than DINOv2, needs an extra: pip install 'whatwhere[torch]'"
    ) from missing

MOST_IN_A_BATCH = 32

CONVOLUTIONAL_PATCH = 16
"""The grid that a convolutional network's maps are resampled to."""

_PROJECTIONS = {"query": "queries", "q_proj": "queries", "key": "keys", "k_proj": "keys"}


class TorchBackbone:
    """A vision transformer with a class token, or a convolutional network."""

    def __init__(self, weights: Weights, device: str) -> None:
        self._weights = weights
        self._device = usable_device(device)
        self._dtype = torch.float32 if self._device.type == "cpu" else torch.float16
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model = transformers.AutoModel.from_pretrained(
                weights.folder, use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise WhatwhereError(f"{weights.folder} could not be loaded: {error}") from error
        if model.main_input_name != "pixel_values":
            raise WhatwhereError(
                f"{weights.folder} holds a {model.config.model_type} model, which is not a vision "
                "backbone. Try facebook/dinov2-small."
            )
        self._model = model.to(self._device, self._dtype).eval()
        takes = inspect.signature(model.forward).parameters
        self._options = {name: True for name in ["interpolate_pos_encoding"] if name in takes}
        is_transformer = hasattr(model.config, "num_attention_heads")
        self.patch: int = model.config.patch_size if is_transformer else CONVOLUTIONAL_PATCH
        self._projected: dict[str, Any] = {}
        by_role = {_PROJECTIONS.get(n.rpartition(".")[2]): m for n, m in model.named_modules()}
        for role in ("queries", "keys"):
            if role in by_role:
                by_role[role].register_forward_hook(
                    lambda _module, _inputs, output, role=role: self._projected.update(
                        {role: output}
                    )
                )

    def __call__(self, pictures: Sequence[Pixels]) -> list[Features]:
        by_shape = defaultdict(list)
        for index, pixels in enumerate(pictures):
            by_shape[pixels.shape].append(index)
        features: dict[int, Features] = {}
        for alike in by_shape.values():
            for start in range(0, len(alike), MOST_IN_A_BATCH):
                batch = alike[start : start + MOST_IN_A_BATCH]
                stacked = np.stack([pictures[index] for index in batch])
                features.update(zip(batch, self._batch(stacked), strict=True))
        return [features[index] for index in range(len(pictures))]

    def _batch(self, pixels: Pixels) -> list[Features]:
        rows, columns = (side // self.patch for side in pixels.shape[1:3])
        gain, offset, inputs = (
            torch.from_numpy(array).to(self._device)
            for array in (self._weights.gain, self._weights.offset, pixels)
        )
        with torch.inference_mode():
            scaled = (inputs * gain + offset).permute(0, 3, 1, 2).to(self._dtype)
            output = self._model(pixel_values=scaled, **self._options)
        last = output.last_hidden_state
        tokens = _on_grid(last, rows, columns)
        if len(self._projected) == 2 and last.ndim == 3:
            summaries, queries = _numpy(last[:, 0]), _numpy(self._projected["queries"][:, 0])
            keys = _on_grid(self._projected["keys"], rows, columns)
            heads = self._model.config.num_attention_heads
            attention = [
                summary_attention(query, grid.reshape(rows * columns, -1), heads)
                for query, grid in zip(queries, keys, strict=True)
            ]
        else:
            # Without attention, a network's strongest responses mark what it finds salient.
            summaries, keys = tokens.mean(axis=(1, 2)), tokens
            attention = [energy / (energy.mean() or 1) for energy in (tokens**2).sum(axis=3)]
        return [
            Features(tokens[i], keys[i], attention[i].reshape(rows, -1), summaries[i])
            for i in range(len(pixels))
        ]


def usable_device(name: str) -> Any:
    """The torch device of that name, or an error that says why not."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UsageError(f"--device {name} cannot be used: {reason}. Try --device cpu.") from error
    return device


def _on_grid(layer: Any, rows: int, columns: int) -> Floats:
    """(batch, rows, columns, width) from a sequence that ends with the patches, or from maps."""
    if layer.ndim == 3:
        return _numpy(layer[:, -rows * columns :].reshape(len(layer), rows, columns, -1))
    resampled = torch.nn.functional.interpolate(layer, (rows, columns), mode="bilinear")
    return _numpy(resampled.permute(0, 2, 3, 1))


def _numpy(tensor: Any) -> Floats:
    return np.asarray(tensor.cpu().numpy(), np.float32)
