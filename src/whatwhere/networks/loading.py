"""The backbone for a name and a device, loaded once in each process."""

import functools

from whatwhere.networks.backbone import Backbone
from whatwhere.networks.precision import Precision
from whatwhere.networks.weights import find_weights


def runs_on_onnx(name: str, device: str) -> bool:
    """Whether the backbone needs no torch."""
    return device == "cpu" and find_weights(name).config.get("model_type") == "dinov2"


@functools.cache
def checked_precision(name: str) -> Precision:
    """The fastest at which a DINOv2 gives nearly its exact tokens."""
    from whatwhere.networks.dinov2 import Dinov2
    from whatwhere.networks.quantisation import fastest_sound_precision

    weights = find_weights(name)
    return fastest_sound_precision(
        weights,
        lambda precision, pixels: Dinov2(weights, precision, keep=False)([pixels])[0].tokens,
    )


@functools.lru_cache(maxsize=1)
def load_backbone(name: str, device: str, precision: Precision) -> Backbone:
    """DINOv2 on a CPU runs on ONNX Runtime, where ``precision`` counts. All else runs on torch."""
    if runs_on_onnx(name, device):
        from whatwhere.networks.dinov2 import Dinov2

        return Dinov2(find_weights(name), precision)
    from whatwhere.networks.torch_backbone import TorchBackbone

    return TorchBackbone(find_weights(name), device)
