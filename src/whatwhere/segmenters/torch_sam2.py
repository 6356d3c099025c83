"""SAM 2 with its image encoder on torch, for a GPU. The small decoder stays on the CPU."""

import threading

import numpy as np

from whatwhere.arrays import Arrays, Floats, Pixels
from whatwhere.networks.precision import Precision
from whatwhere.networks.sam2_encoder import z_order
from whatwhere.networks.torch_backbone import torch, transformers, usable_device
from whatwhere.networks.weights import Weights
from whatwhere.segmenters.sam2 import Sam2
from whatwhere.segmenters.segmenter import AREA


class TorchSam2(Sam2):
    """It gives the embedding that ``Sam2`` gives in float32."""

    def __init__(self, weights: Weights, device: str, area: int = AREA) -> None:
        super().__init__(weights, Precision.FLOAT32, area)
        self._device, self._lock = usable_device(device), threading.Lock()
        model = transformers.Sam2Model.from_pretrained(weights.folder, use_safetensors=True)
        self._model = model.to(self._device).eval()

    def embed(self, pixels: Pixels) -> Arrays:
        planes, rows, columns = self._scaled(pixels)
        with self._lock, torch.inference_mode():
            # The model takes its maps to be square, unless it is told their sizes.
            self._model.backbone_feature_sizes = [(n * rows, n * columns) for n in (8, 4, 2)]
            maps = self._model.get_image_embeddings(torch.from_numpy(planes).to(self._device))
        embedding: Arrays = {"grid": np.array([rows, columns])}
        for stage, one in enumerate(maps):
            tokens: Floats = one[0].flatten(1).T.cpu().numpy()
            embedding[f"stride{4 << stage}"] = tokens[z_order(rows, columns, stage).argsort(None)]
        return embedding
