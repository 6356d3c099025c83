"""The backbone, as the review uses it to tell which things are alike."""

import math
import threading

import cv2
import numpy as np

from whatwhere.arrays import Floats, Pixels, unit
from whatwhere.networks.backbone import Features
from whatwhere.networks.loading import checked_precision, load_backbone, runs_on_onnx
from whatwhere.networks.precision import Precision
from whatwhere.outputs.records import Job

DEFAULT = "facebook/dinov2-small"
"""For a job that has no backbone of its own."""

PICTURE_TOKENS, CROP_TOKENS = 1200, 64


class Describer:
    """Loads the job's backbone when it is first needed. Threads may share it."""

    def __init__(self, job: Job) -> None:
        self.name = str(job.settings.get("backbone") or DEFAULT)
        self._loading = threading.Lock()

    def tokens(self, pixels: Pixels) -> Floats:
        """(rows, columns, width) of a picture, each of length 1."""
        return unit(self._features(pixels, PICTURE_TOKENS).tokens)

    def signature(self, crop: Pixels) -> Floats:
        """(width,) of length 1."""
        return unit(self._features(crop, CROP_TOKENS).summary)

    def _features(self, pixels: Pixels, tokens: int) -> Features:
        with self._loading:
            on_onnx = runs_on_onnx(self.name, "cpu")
            precision = checked_precision(self.name) if on_onnx else Precision.FLOAT32
            backbone = load_backbone(self.name, "cpu", precision)
        scale = math.sqrt(tokens / math.prod(pixels.shape[:2]))
        size = [
            backbone.patch * min(max(round(side * scale), 1), tokens)
            for side in pixels.shape[1::-1]
        ]
        how = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC
        return backbone([np.asarray(cv2.resize(pixels, size, interpolation=how))])[0]
