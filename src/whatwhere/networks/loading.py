"""The backbone for a name and a device, loaded once in each process."""

import functools

from whatwhere.networks.backbone import Backbone
from whatwhere.networks.weights import find_weights


def runs_on_onnx(name: str, device: str) -> bool:
    """Whether the backbone needs no torch."""
    return device == "cpu" and find_weights(name).config.get("model_type") == "dinov2"


@functools.lru_cache(maxsize=1)
def load_backbone(name: str, device: str, *, int8: bool) -> Backbone:
    """DINOv2 on a CPU runs on ONNX Runtime, where ``int8`` counts. All else runs on torch."""
    if runs_on_onnx(name, device):
        from whatwhere.networks.dinov2 import Dinov2

        return Dinov2(find_weights(name), int8=int8)
    from whatwhere.networks.torch_backbone import TorchBackbone

    return TorchBackbone(find_weights(name), device)
