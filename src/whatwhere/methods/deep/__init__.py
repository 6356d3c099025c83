"""The default method: the papers' ideas on the tokens of a frozen DINOv2.

``train`` takes labels to objects, and those to a small detector. ``detect`` answers with it.
What only learning or the evidence needs is imported there, so that answering starts sooner.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.data.pictures import Picture
from whatwhere.data.targets import Targets
from whatwhere.errors import UsageError
from whatwhere.methods.deep.background.glance import Glancing
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.detect import DeepInference
from whatwhere.methods.deep.features import scale
from whatwhere.methods.deep.features.description import (
    PIXELS_PER_TOKEN,
    Description,
    grid_of,
    pack,
    with_cuts,
)
from whatwhere.methods.deep.features.views import Backbone
from whatwhere.methods.deep.maps.treatments import Treatments, named_treatments
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.select import selector
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import Fit, Inference, Method, TrainingSet, WorkingPicture, Workload
from whatwhere.networks.loading import checked_precision, runs_on_onnx
from whatwhere.networks.precision import Precision
from whatwhere.segmenters.cached import CACHED_BYTES
from whatwhere.segmenters.loading import NONE, check_segmenter

TOKENS_IN_A_GPU_BATCH = 25_600


class Deep(Method[DeepSettings, DeepParameters]):
    """Multiple instance learning on a frozen backbone, which teaches a detector."""

    name = "deep"
    settings_type = DeepSettings
    describes_at_random = False
    sizes_objects = True
    calibrated = True
    parameters_type = DeepParameters

    @property
    def max_pixels(self) -> int:
        return self.settings.tokens * PIXELS_PER_TOKEN

    @property
    def batch_size(self) -> int:
        on_cpu = self.settings.device == "cpu"
        return 1 if on_cpu else max(TOKENS_IN_A_GPU_BATCH // self.settings.tokens, 1)

    @cached_property
    def backbone(self) -> Backbone:
        settings, precision = self.settings, Precision.FLOAT32
        if settings.int8 and runs_on_onnx(settings.backbone, settings.device):
            precision = (
                checked_precision(settings.backbone) if settings.int8_check else Precision.INT8
            )
        return Backbone(settings.backbone, settings.device, precision)

    def describe_key(self) -> Mapping[str, object]:
        zoom = {"zoom": self.settings.zoom} if self.settings.zoom > 1 else {}
        return {"deep": 1, "tokens": self.settings.tokens, **self.backbone.key, **zoom}

    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        return self.describe_batch([picture], [rng])[0]

    def describe_batch(
        self, pictures: Sequence[Picture], rngs: Sequence[np.random.Generator]
    ) -> list[Arrays]:
        return list(map(with_cuts, self.describe_lazily(pictures, rngs)))

    def describe_lazily(
        self, pictures: Sequence[Picture], rngs: Sequence[np.random.Generator]
    ) -> list[Arrays]:
        grids = [grid_of(one, self.settings.tokens, self.settings.zoom) for one in pictures]
        return list(map(pack, self.backbone([one.pixels for one in pictures], grids)))

    def proposals(self, picture: Picture, signatures: Arrays) -> Bools:
        from whatwhere.methods.deep.features.regions import scored_regions

        nothing = Candidates.of(())
        return scored_regions(picture.pixels, Description(signatures), None, nothing, ()).masks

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

    def object_sizes(self, training: TrainingSet, rng: np.random.Generator) -> Floats:
        from whatwhere.methods.deep.sizing import object_sizes

        return object_sizes(training, self.settings, rng)

    def for_sizes(
        self, of_labels: Floats, of_examples: Floats, pixels: float
    ) -> tuple[Self, str] | None:
        if settings := scale.closer(self.settings, scale.weighed(of_labels, of_examples), pixels):
            why = (
                "Many objects are small, so each picture is seen closer, in up to "
                f"{settings.tokens:,} tokens. That takes longer; --set "
                f"tokens={self.settings.tokens} prevents it."
            )
        elif settings := scale.coarser(self.settings, of_labels):
            why = "The objects are large, so the segmenter needs less detail."
        return (type(self)(settings), why) if settings else None

    def seconds(self, work: Workload) -> float | None:
        from whatwhere.methods.deep.workload import seconds

        on_onnx = runs_on_onnx(self.settings.backbone, self.settings.device)
        return seconds(work, self.settings, self.backbone) if on_onnx else None

    def frame_logits(self, training: TrainingSet, bags: Ints, rng: np.random.Generator) -> Floats:
        from whatwhere.methods.deep.classify.frames import frame_logits

        return frame_logits(training, bags, rng)

    def learn_key(self) -> Mapping[str, object]:
        name = self.settings.segmenter
        networks = {"segmenter": name == NONE or check_segmenter(name)}
        return {**super().learn_key(), **networks, "selector": selector.shipped(name != NONE)}

    def treatments(self, parameters: DeepParameters) -> Sequence[Mapping[str, float]]:
        if not (maps := parameters.maps):
            return ()
        return Treatments(maps.defect, maps.texture * maps.fill_pictures).shares()

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Fit[DeepParameters]:
        from whatwhere.methods.deep.train import learn

        return learn(training, self.settings, self.backbone, rng)

    def glance(self, picture: WorkingPicture, parameters: DeepParameters) -> Inference | None:
        if not (self.settings.glance and parameters.glance):
            return None
        return parameters.glance.look(picture, Glancing(self.backbone, self.settings))

    def infer(
        self, picture: WorkingPicture, signatures: Arrays, parameters: DeepParameters
    ) -> Inference:
        description = Description(signatures)
        return DeepInference(picture, description, parameters, self.settings, self.backbone)
