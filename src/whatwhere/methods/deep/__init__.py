"""The default method: the papers' architecture on the tokens of a frozen DINOv2.

picture → tokens → stable normalized cuts → Noisy-OR over segments → pseudo-labels
        → one token classifier for the data set → colour edges → objects
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from whatwhere.arrays import Arrays, Bools
from whatwhere.data.pictures import Picture
from whatwhere.methods.deep import learning
from whatwhere.methods.deep.class_maps import ClassMaps
from whatwhere.methods.deep.description import PIXELS_PER_TOKEN, Description, grid_of, pack
from whatwhere.methods.deep.inference import DeepInference
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.regions import scored_regions
from whatwhere.methods.deep.settings import UNNAMED_SETTINGS, DeepSettings
from whatwhere.methods.method import Fit, Inference, Method, TrainingSet
from whatwhere.networks.graph import Precision
from whatwhere.networks.loading import checked_precision, load_backbone, runs_on_onnx
from whatwhere.networks.weights import find_weights
from whatwhere.networks.windows import grid_features

TOKENS_IN_A_GPU_BATCH = 25_600


class Deep(Method[DeepSettings, DeepParameters]):
    """Cuts and multiple instance learning on a frozen backbone, then self-training."""

    name = "deep"
    settings_type = DeepSettings
    unnamed_settings = UNNAMED_SETTINGS
    parameters_type = DeepParameters

    @property
    def max_pixels(self) -> int:
        return self.settings.tokens * PIXELS_PER_TOKEN

    @property
    def batch_size(self) -> int:
        on_cpu = self.settings.device == "cpu"
        return 1 if on_cpu else max(TOKENS_IN_A_GPU_BATCH // self.settings.tokens, 1)

    @cached_property
    def _precision(self) -> Precision:
        settings = self.settings
        if not (settings.int8 and runs_on_onnx(settings.backbone, settings.device)):
            return Precision.FLOAT32
        return checked_precision(settings.backbone) if settings.int8_check else Precision.INT8

    def describe_key(self) -> Mapping[str, object]:
        return {
            "deep": 1,
            "tokens": self.settings.tokens,
            "weights": find_weights(self.settings.backbone).digest,
            "precision": str(self._precision) if self.settings.device == "cpu" else "float16",
        }

    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        return self.describe_batch([picture], [rng])[0]

    def describe_batch(
        self, pictures: Sequence[Picture], rngs: Sequence[np.random.Generator]
    ) -> list[Arrays]:
        settings = self.settings
        backbone = load_backbone(settings.backbone, settings.device, self._precision)
        grids = [grid_of(picture, settings.tokens) for picture in pictures]
        return list(map(pack, grid_features(backbone, [p.pixels for p in pictures], grids)))

    def proposals(self, picture: Picture, signatures: Arrays) -> Bools:
        description = Description(signatures)
        background = ClassMaps.empty(description.grid)
        return scored_regions(picture.pixels, description, None, background).masks

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Fit[DeepParameters]:
        return learning.learn(training, self.settings, rng)

    def infer(self, picture: Picture, signatures: Arrays, parameters: DeepParameters) -> Inference:
        return DeepInference(picture, Description(signatures), parameters, self.settings)
