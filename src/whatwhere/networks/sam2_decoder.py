"""SAM 2's mask decoder as an ONNX graph, for a batch of prompts on one picture.

A prompt has a few tokens and the picture has a thousand. So every projection of the picture's
tokens is moved to the prompt's side of the product, which gives the same values in a third of the
operations.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.networks.graph import CONTRIB, Graph

MASKS = 4
"""For each prompt: the one for an unambiguous prompt, then three readings of an ambiguous one."""

_AT = "mask_decoder"


def build_decoder(weights: Arrays, config: Mapping[str, Any]) -> bytes:
    """The serialised model. Tokens are in the encoder's order.

    Inputs are ``prompts`` (prompts, points, width), the encoder's three outputs, with the dense
    prompt added to ``stride16``, and the ``positions`` of that one's tokens. Outputs are ``logits``
    (prompts, masks, tokens of stride 4) and ``ious`` (prompts, masks).
    """
    graph = _Decoder(weights, config["hidden_size"], config["num_attention_heads"])
    names = ("obj_score_token", "iou_token", "mask_tokens")
    learned = np.concatenate([weights[f"{_AT}.{name}.weight"] for name in names])
    before = np.array([0, len(learned), 0, 0, 0, 0], np.int64)
    count = graph.node("Shape", "prompts", start=1, end=2)
    after = graph.node("Concat", np.zeros(2, np.int64), count, np.zeros(1, np.int64), axis=0)
    prompts = graph.node(
        "Add", graph.node("Pad", "prompts", before), graph.node("Pad", learned, after)
    )
    tokens, image = prompts, "stride16"
    placed = graph.node("Add", image, "positions")
    for layer in range(config["num_hidden_layers"]):
        at = f"{_AT}.transformer.layers.{layer}"
        if layer:
            mixed = graph.self_attention(graph.node("Add", tokens, prompts), tokens, at)
            tokens = graph.add_and_norm(tokens, mixed, f"{at}.layer_norm1")
        else:
            mixed = graph.self_attention(tokens, tokens, at)
            tokens = graph.norm(mixed, *graph.parameters(f"{at}.layer_norm1"), 1e-5)
        queries = graph.node("Add", tokens, prompts)
        read = graph.tokens_to_image(queries, placed, image, f"{at}.cross_attn_token_to_image")
        tokens = graph.add_and_norm(tokens, read, f"{at}.layer_norm2")
        tokens = graph.add_and_norm(tokens, graph.mlp(tokens, f"{at}.mlp"), f"{at}.layer_norm3")
        keys = graph.node("Add", tokens, prompts)
        written = graph.image_to_tokens(placed, keys, tokens, f"{at}.cross_attn_image_to_token")
        image = graph.add_and_norm(written, image, f"{at}.layer_norm4")
        placed = graph.node("Add", image, "positions")
    at, queries = f"{_AT}.transformer", graph.node("Add", tokens, prompts)
    read = graph.tokens_to_image(queries, placed, image, f"{at}.final_attn_token_to_image")
    tokens = graph.add_and_norm(tokens, read, f"{at}.layer_norm_final_attn")

    ious = graph.mlp(graph.columns(tokens, 1, 2, axis=1), f"{_AT}.iou_prediction_head")
    filters = [
        graph.mlp(
            graph.columns(tokens, 2 + n, 3 + n, axis=1), f"{_AT}.output_hypernetworks_mlps.{n}"
        )
        for n in range(MASKS)
    ]
    logits = graph.product(graph.node("Concat", *filters, axis=1), graph.upscale(image), transB=1)
    matrices = ("stride16", "stride8", "stride4", "positions")
    inputs = dict.fromkeys(matrices, (np.float32, (None, None)))
    return graph.serialise(
        {"prompts": (np.float32, (None, None, graph.width)), **inputs},
        {"logits": logits, "ious": graph.reshape(graph.node("Sigmoid", ious), -1, MASKS)},
    )


class _Decoder(Graph):
    """The decoder's layers. Its tokens are (prompts, tokens, width)."""

    def __init__(self, weights: Arrays, width: int, heads: int) -> None:
        super().__init__(weights)
        self.width, self.heads = width, heads

    def product(self, left: str, right: str, **transposed: Any) -> str:
        return self.node("FusedMatMul", left, right, domain=CONTRIB, **transposed)

    def add_and_norm(self, x: str, branch: str, norm: str) -> str:
        return self.norm(self.node("Add", x, branch), *self.parameters(norm), 1e-5)

    def mlp(self, x: str, at: str) -> str:
        for layer in ("proj_in", "layers.0"):
            if f"{at}.{layer}.weight" in self.weights:
                x = self.node("Relu", self.linear(x, *self.parameters(f"{at}.{layer}")))
        return self.linear(x, *self.parameters(f"{at}.proj_out"))

    def self_attention(self, placed: str, tokens: str, layer: str) -> str:
        at = f"{layer}.self_attn"
        inputs = zip((placed, placed, tokens), "qkv", strict=True)
        parts = [self.linear(x, *self.parameters(f"{at}.{part}_proj")) for x, part in inputs]
        mixed = self.node("MultiHeadAttention", *parts, num_heads=self.heads, domain=CONTRIB)
        return self.linear(mixed, *self.parameters(f"{at}.o_proj"))

    def tokens_to_image(self, queries: str, placed: str, image: str, at: str) -> str:
        """The keys' bias is the same for every key, so the softmax drops it."""
        to_keys, _ = self._by_head(f"{at}.k_proj")
        to_values, bias = self._by_head(f"{at}.v_proj")
        scale = to_keys.shape[1] ** -0.5
        queries = self._widened(self._heads(queries, f"{at}.q_proj"), scale * to_keys)
        weights = self.node("Softmax", self.product(queries, placed, transB=1))
        pooled = self.reshape(self.product(weights, image), 0, self.heads, -1, self.width)
        values = self.node(
            "Add", self.node("MatMul", pooled, to_values.swapaxes(1, 2)), bias[:, None]
        )
        joined = self.reshape(self.node("Transpose", values, perm=[0, 2, 1, 3]), 0, 0, -1)
        return self.linear(joined, *self.parameters(f"{at}.o_proj"))

    def image_to_tokens(self, placed: str, keys: str, tokens: str, at: str) -> str:
        """(prompts, image tokens, width): what each of the picture's tokens reads of the prompt."""
        to_queries, bias = self._by_head(f"{at}.q_proj")
        scale, keys = to_queries.shape[1] ** -0.5, self._heads(keys, f"{at}.k_proj")
        logits = self.node(
            "Add",
            self.product(self._widened(keys, scale * to_queries), placed, transB=1),
            self._widened(keys, scale * bias[..., None]),
        )
        # The softmax runs over a short middle axis, where ONNX Runtime's own is slow.
        shape, image_tokens = self.node("Shape", logits), self.node("Shape", logits, start=2)
        by_head = self.node("Concat", np.array([0, self.heads, -1], np.int64), image_tokens, axis=0)
        logits, axis = self.node("Reshape", logits, by_head), np.array([2], np.int64)
        odds = self.node("Exp", self.node("Sub", logits, self.node("ReduceMax", logits, axis)))
        weights = self.node("Div", odds, self.node("ReduceSum", odds, axis))
        weight, offset = self.parameters(f"{at}.o_proj")
        out = weight.T.reshape(self.heads, -1, self.width)
        # Each head's weights sum to one, so each can carry its share of the bias.
        values = self._widened(self._heads(tokens, f"{at}.v_proj"), out)
        values = self.node("Add", values, offset / self.heads)
        return self.product(self.node("Reshape", weights, shape), values, transA=1)

    def upscale(self, image: str) -> str:
        """Two transposed convolutions. In Z-order, each is a linear layer and a reshape."""
        for number, skip in ((1, "stride8"), (2, "stride4")):
            kernel, bias = self.parameters(f"{_AT}.upscale_conv{number}")
            quarters = kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1)
            image = self.reshape(self.node("MatMul", image, quarters), 0, -1, len(bias))
            image = self.node("Add", image, self.node("Add", skip, bias))
            if number == 1:
                image = self.norm(image, *self.parameters(f"{_AT}.upscale_layer_norm"), 1e-6)
            image = self.node("Gelu", image)
        return image

    def _by_head(self, layer: str) -> tuple[Floats, Floats]:
        """(heads, head width, width) and (heads, head width)."""
        weight, bias = self.parameters(layer)
        return weight.reshape(self.heads, -1, self.width), bias.reshape(self.heads, -1)

    def _heads(self, tokens: str, layer: str) -> str:
        """(prompts, heads, tokens, head width)."""
        split = self.reshape(self.linear(tokens, *self.parameters(layer)), 0, 0, self.heads, -1)
        return self.node("Transpose", split, perm=[0, 2, 1, 3])

    def _widened(self, heads: str, matrices: Floats) -> str:
        """(prompts, heads · tokens, n), from each head's (head width, n) matrix."""
        return self.reshape(self.node("MatMul", heads, matrices), 0, -1, matrices.shape[2])
