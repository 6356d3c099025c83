"""SAM 2 (Ravi et al., 2024) on ONNX Runtime, for pictures in their own shape."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache

import cv2
import numpy as np
import scipy

from whatwhere.arrays import Arrays, Floats, Ints, Pixels
from whatwhere.networks.precision import Precision
from whatwhere.networks.quantisation import cached_graph, fastest_sound_precision
from whatwhere.networks.sam2_decoder import build_decoder
from whatwhere.networks.sam2_encoder import SIDE_STEP, EncoderInputs, build_encoder, z_order
from whatwhere.networks.sessions import Session, start_session
from whatwhere.networks.weights import Weights
from whatwhere.segmenters.segmenter import AREA, Masks, Prompt, Segmenter

PROMPTS_AT_ONCE = 4
"""More would push the decoder's activations out of the processor's cache."""

_FEATURES = ("stride16", "stride8", "stride4")
_EXCLUDE, _INCLUDE, _NEAR_CORNER, _FAR_CORNER = range(4)


class Sam2(Segmenter):
    """Any size of SAM 2 or 2.1. Without a ``precision`` it takes the fastest that is sound."""

    def __init__(self, weights: Weights, precision: Precision | None = None, area: int = AREA):
        self._weights, self._area = weights, area
        with weights.reading("SAM 2"):
            self._config = weights.config["vision_config"]["backbone_config"]
            self._prompting = weights.load("prompt_encoder.", "shared_image_embedding.")
            positions = weights.load("vision_encoder.backbone.pos_embed")
            self._inputs = EncoderInputs(positions, self._config)
        self.precision = precision or fastest_sound_precision(weights, self._test_tokens)
        self._layout = lru_cache(4)(self._find_layout)

    @property
    def key(self) -> object:
        return ["sam2", 1, self._weights.digest, str(self.precision), self._area]

    def embed(self, pixels: Pixels) -> Arrays:
        """The encoder's features, and the ``grid`` of 32-pixel squares that they cover."""
        return self._embed(self._encoder, pixels)

    def segment(
        self, embedding: Arrays, prompts: Sequence[Prompt], prior: Floats | None = None
    ) -> list[Masks]:
        rows, columns = embedding["grid"].tolist()
        positions, raster = self._layout(rows, columns)
        inputs = {name: embedding[name] for name in _FEATURES} | {"positions": positions}
        inputs["stride16"] = inputs["stride16"] + self._dense_prompt(prior, rows, columns)
        by_length = defaultdict(list)
        for number, prompt in enumerate(prompts):
            tokens = self._sparse_prompt(prompt)
            by_length[len(tokens)].append((number, tokens))
        found: dict[int, Masks] = {}
        for alike in by_length.values():
            for start in range(0, len(alike), PROMPTS_AT_ONCE):
                numbers, batch = zip(*alike[start : start + PROMPTS_AT_ONCE], strict=True)
                logits, ious = self._decoder.run(None, inputs | {"prompts": np.stack(batch)})
                found.update(zip(numbers, map(Masks, logits.take(raster, 2), ious), strict=True))
        return [found[number] for number in range(len(prompts))]

    @cached_property
    def _encoder(self) -> Session:
        return start_session(
            cached_graph(self._weights, self.precision, lambda: self._build(self.precision))
        )

    @cached_property
    def _decoder(self) -> Session:
        with self._weights.reading("SAM 2"):
            config = self._weights.config["mask_decoder_config"]
            return start_session(build_decoder(self._weights.load("mask_decoder."), config))

    def _build(self, precision: Precision) -> bytes:
        with self._weights.reading("SAM 2"):
            arrays = self._weights.load("vision_encoder.", "mask_decoder.conv", "no_memory_emb")
            return build_encoder(arrays, self._config, precision)

    def _test_tokens(self, precision: Precision, pixels: Pixels) -> Floats:
        return self._embed(start_session(self._build(precision)), pixels)["stride16"]

    def _embed(self, encoder: Session, pixels: Pixels) -> Arrays:
        planes, rows, columns = self._scaled(pixels)
        inputs = {"pixels": planes, **self._inputs.for_shape(rows, columns)}
        features = dict(zip(_FEATURES, encoder.run(_FEATURES, inputs), strict=True))
        return features | {"grid": np.array([rows, columns])}

    def _scaled(self, pixels: Pixels) -> tuple[Floats, int, int]:
        """(1, 3, height, width) as the encoder takes it, and its rows and columns of squares."""
        height, width = pixels.shape[:2]
        squares = self._area / SIDE_STEP**2
        scale = math.sqrt(squares / (height * width))
        rows, columns = (min(max(round(side * scale), 1), int(squares)) for side in (height, width))
        size = (columns * SIDE_STEP, rows * SIDE_STEP)
        how = cv2.INTER_AREA if size[0] < 0.8 * width else cv2.INTER_CUBIC
        planes = cv2.resize(pixels, size, interpolation=how).transpose(2, 0, 1)
        scaled = planes.astype(np.float32, order="C")
        scaled *= self._weights.gain[:, None, None]
        scaled += self._weights.offset[:, None, None]
        return scaled[None], rows, columns

    def _find_layout(self, rows: int, columns: int) -> tuple[Floats, Ints]:
        """The positional encoding of the decoder's tokens, and where each logit comes from."""
        places = z_order(rows, columns, 2)
        y, x = np.unravel_index(np.argsort(places, axis=None), places.shape)
        centres = (np.column_stack([x, y]) + 0.5) / places.shape[::-1]
        return self._fourier(centres), z_order(rows, columns, 0)

    def _fourier(self, points: Floats) -> Floats:
        frequencies = self._prompting["shared_image_embedding.positional_embedding"]
        angles = 2 * np.pi * (2 * points - 1) @ frequencies
        return np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32)

    def _sparse_prompt(self, prompt: Prompt) -> Floats:
        """(points + 1, width). The last token is the padding that the model was trained with."""
        marks = [(p, _INCLUDE) for p in prompt.include] + [(p, _EXCLUDE) for p in prompt.exclude]
        if prompt.box:
            marks += [(prompt.box[:2], _NEAR_CORNER), (prompt.box[2:], _FAR_CORNER)]
        tokens = self._fourier(np.reshape([point for point, _ in marks], (-1, 2)))
        tokens += self._prompting["prompt_encoder.point_embed.weight"][[kind for _, kind in marks]]
        return np.vstack([tokens, self._prompting["prompt_encoder.not_a_point_embed.weight"]])

    def _dense_prompt(self, prior: Floats | None, rows: int, columns: int) -> Floats:
        """(tokens, width), or one row for all. In Z-order, each convolution is a linear layer."""
        if prior is None:
            return self._prompting["prompt_encoder.no_mask_embed.weight"]

        def parameters(layer: str) -> tuple[Floats, Floats]:
            at = f"prompt_encoder.mask_embed.{layer}"
            return self._prompting[f"{at}.weight"], self._prompting[f"{at}.bias"]

        raster = self._layout(rows, columns)[1]
        x: Floats = np.empty(raster.size, np.float32)
        x[raster] = cv2.resize(
            prior.astype(np.float32), raster.shape[::-1], None, 0, 0, cv2.INTER_AREA
        )
        for number in (1, 2, 3):
            kernel, bias = parameters(f"conv{number}")
            matrix = kernel.transpose(2, 3, 1, 0).reshape(-1, len(bias))
            x = x.reshape(-1, len(matrix)) @ matrix + bias
            if number < 3:
                gain, shift = parameters(f"layer_norm{number}")
                x -= x.mean(axis=1, keepdims=True)
                x = gain * x / np.sqrt(np.square(x).mean(axis=1, keepdims=True) + 1e-6) + shift
                x *= scipy.special.ndtr(x)
        return x
