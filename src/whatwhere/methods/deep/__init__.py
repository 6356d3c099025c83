"""The default method: the papers' architecture on the tokens of a frozen DINOv2.

picture → tokens → stable normalized cuts → Noisy-OR over segments → pseudo-labels
        → one token classifier for the data set → masks from colour edges and a segmenter → objects
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.data.pictures import Picture
from whatwhere.data.targets import Targets
from whatwhere.errors import UsageError
from whatwhere.methods.deep import closer_look, frames, learning
from whatwhere.methods.deep.class_maps import ClassMaps
from whatwhere.methods.deep.description import (
    OVERSAMPLING,
    PIXELS_PER_TOKEN,
    Description,
    grid_of,
    pack,
    with_cuts,
)
from whatwhere.methods.deep.inference import DeepInference
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.regions import scored_regions
from whatwhere.methods.deep.settings import MOST_TOKENS, DeepSettings
from whatwhere.methods.deep.treatments import named_treatments
from whatwhere.methods.method import Fit, Inference, Method, TrainingSet, WorkingPicture
from whatwhere.networks.graph import Precision
from whatwhere.networks.loading import checked_precision, load_backbone, runs_on_onnx
from whatwhere.networks.weights import find_weights
from whatwhere.networks.windows import grid_features
from whatwhere.segmenters.cached import CACHED_BYTES
from whatwhere.segmenters.loading import NONE, check_segmenter

TOKENS_IN_A_GPU_BATCH = 25_600


class Deep(Method[DeepSettings, DeepParameters]):
    """Cuts and multiple instance learning on a frozen backbone, then self-training."""

    name = "deep"
    settings_type = DeepSettings
    describes_at_random = False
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
        return list(map(with_cuts, self.describe_lazily(pictures, rngs)))

    def describe_lazily(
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

    @property
    def outlining_bytes(self) -> int:
        return 0 if self.settings.segmenter == NONE else CACHED_BYTES

    def check_named(self, names: Collection[str]) -> None:
        if "segmenter" in names and self.settings.segmenter != NONE:
            check_segmenter(self.settings.segmenter)

    def check_labels(self, classes: Sequence[str], targets: Targets) -> None:
        named_treatments(classes, self.settings)
        if not (classes or self.settings.novelty):
            raise UsageError("With only negative pictures, novelty=false leaves nothing to learn.")

    def may_look_closer(self, pixels: float) -> bool:
        tokens = min(closer_look.CLOSER * self.settings.tokens, MOST_TOKENS)
        return OVERSAMPLING * pixels / PIXELS_PER_TOKEN >= tokens

    def small_classes(self, training: TrainingSet, rng: np.random.Generator) -> Bools:
        quick = replace(self.settings, teaching=False, things="", defects="", textures="")
        fitted = learning.learn(replace(training, examples={}), quick, rng)
        return closer_look.small_classes(training, fitted.parameters)

    def closer(self) -> tuple[Self, str]:
        tokens = closer_look.CLOSER * self.settings.tokens
        return type(self)(replace(self.settings, tokens=tokens)), (
            f"Each picture is seen closer, in {tokens:,} tokens. That takes longer; "
            f"--set tokens={self.settings.tokens} prevents it."
        )

    def frame_logits(self, training: TrainingSet, bags: Ints, rng: np.random.Generator) -> Floats:
        return frames.frame_logits(training, bags, rng)

    def learn_key(self) -> Mapping[str, object]:
        name = self.settings.segmenter
        return {**super().learn_key(), "segmenter": name == NONE or check_segmenter(name)}

    def calibrated(self, parameters: DeepParameters) -> bool:
        return parameters.selectors is not None

    def treatments(self, parameters: DeepParameters) -> Sequence[Mapping[str, float]]:
        return parameters.treatments.shares()

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Fit[DeepParameters]:
        return learning.learn(training, self.settings, rng)

    def infer(
        self, picture: WorkingPicture, signatures: Arrays, parameters: DeepParameters
    ) -> Inference:
        return DeepInference(picture, Description(signatures), parameters, self.settings)
