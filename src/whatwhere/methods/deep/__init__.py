"""The default method: the papers' architecture on the tokens of a frozen DINOv2.

picture → tokens → stable normalized cuts → Noisy-OR over segments → seeds
        → one token classifier for the data set → colour edges → objects
"""

from collections.abc import Mapping, Sequence

import numpy as np

from whatwhere.arrays import Arrays
from whatwhere.backbones.loading import load_backbone, runs_on_onnx
from whatwhere.backbones.weights import find_weights
from whatwhere.backbones.windows import grid_features
from whatwhere.methods.deep import learning, what, where
from whatwhere.methods.deep.description import PIXELS_PER_TOKEN, Description, grid_of, pack
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.spots import Ordinary, Spots
from whatwhere.methods.method import Evidence, Learned, Localisation, Method, TrainingSet
from whatwhere.pictures import Picture

TOKENS_IN_A_GPU_BATCH = 25_600


class Deep(Method[DeepSettings]):
    """Cuts and multiple instance learning on a frozen backbone, then self-training."""

    name = "deep"
    settings_type = DeepSettings

    @property
    def max_pixels(self) -> int:
        return self.settings.tokens * PIXELS_PER_TOKEN

    @property
    def batch_size(self) -> int:
        on_cpu = self.settings.device == "cpu"
        return 1 if on_cpu else max(TOKENS_IN_A_GPU_BATCH // self.settings.tokens, 1)

    def describe_key(self) -> Mapping[str, object]:
        backbone, device = self.settings.backbone, self.settings.device
        int8 = self.settings.int8 and runs_on_onnx(backbone, device)
        return {
            "deep": 1,
            "tokens": self.settings.tokens,
            "weights": find_weights(backbone).digest,
            "precision": "int8" if int8 else "float32" if device == "cpu" else "float16",
        }

    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        return self.describe_batch([picture], [rng])[0]

    def describe_batch(
        self, pictures: Sequence[Picture], rngs: Sequence[np.random.Generator]
    ) -> list[Arrays]:
        settings = self.settings
        backbone = load_backbone(settings.backbone, settings.device, int8=settings.int8)
        grids = [grid_of(picture, settings.tokens) for picture in pictures]
        return list(map(pack, grid_features(backbone, [p.pixels for p in pictures], grids)))

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Learned:
        return learning.learn(training, self.settings, rng)

    def score(self, signatures: Arrays, state: Arrays) -> Evidence:
        clues = what.Clues.of(*_read(signatures, state))
        unlike = what.strangeness(clues.gist, state)
        return what.evidence(what.opinions(clues, state), unlike, clues.oddness, state)

    def localise(
        self, picture: Picture, signatures: Arrays, state: Arrays, wanted: Sequence[int]
    ) -> Localisation:
        description, spots = _read(signatures, state)
        return where.localise(picture, description, spots, state, list(wanted), self.settings)


def _read(signatures: Arrays, state: Arrays) -> tuple[Description, Spots | None]:
    description, ordinary = Description(signatures), Ordinary.from_state(state)
    return description, ordinary.spots(description) if ordinary else None
