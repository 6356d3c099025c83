import hashlib
import json
import shutil
import time

import numpy as np
import pytest
from safetensors.numpy import save_file

from whatwhere.arrays import unit
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.methods.registry import make_method
from whatwhere.networks.dinov2 import Dinov2
from whatwhere.networks.loading import checked_precision, runs_on_onnx
from whatwhere.networks.precision import Precision
from whatwhere.networks.weights import find_weights
from whatwhere.scenes import draw_scene

pytestmark = pytest.mark.slow
SMALL = "facebook/dinov2-small"


def scene(width, height, seed=0):
    return draw_scene(["fish"], np.random.default_rng(seed), (width, height)).pixels


def by_transformers(weights, pixels):
    """The last layer's tokens, and the class token's attention averaged over the heads."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    model = transformers.AutoModel.from_pretrained(weights.folder, attn_implementation="eager")
    inputs = torch.tensor(pixels * weights.gain + weights.offset).permute(2, 0, 1)[None]
    with torch.inference_mode():
        output = model(inputs, output_attentions=True)
    attention = output.attentions[-1][0, :, 0, 1:].numpy()
    attention = (attention / attention.mean(axis=1, keepdims=True)).mean(axis=0)
    return output.last_hidden_state[0].numpy(), attention


def assert_matches_transformers(weights, pixels):
    tokens, attention = by_transformers(weights, pixels)
    (ours,) = Dinov2(weights, Precision.FLOAT32)([pixels])
    np.testing.assert_allclose(ours.summary, tokens[0], atol=5e-3)
    np.testing.assert_allclose(ours.tokens.reshape(tokens[1:].shape), tokens[1:], atol=5e-3)
    np.testing.assert_allclose(ours.attention.ravel(), attention, rtol=5e-3, atol=1e-3)


def test_the_graph_gives_what_transformers_gives():
    assert_matches_transformers(find_weights(SMALL), scene(182, 126))


@pytest.mark.parametrize("swiglu", [False, True])
def test_other_sizes_load_from_a_folder(tmp_path, swiglu):
    """The giant model differs from the others in its gated feed-forward layers."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.Dinov2Config(**sizes, use_swiglu_ffn=swiglu, initializer_range=0.1)
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    assert runs_on_onnx(str(tmp_path), "cpu")
    assert_matches_transformers(find_weights(str(tmp_path)), scene(98, 140))


def test_eight_bits_keep_the_tokens_direction():
    pixels, weights = scene(252, 196), find_weights(SMALL)
    (exact,), (quick,) = (Dinov2(weights, p)([pixels]) for p in (Precision.FLOAT32, Precision.INT8))
    cosines = (unit(exact.tokens) * unit(quick.tokens)).sum(axis=2)
    assert 0.97 < cosines.mean() < 0.99999
    assert unit(exact.summary) @ unit(quick.summary) > 0.97


def test_a_network_that_eight_bits_would_ruin_keeps_that_layer_in_float(tmp_path):
    """One huge activation, which its layer ignores, starves all the others of levels."""
    source = find_weights(SMALL)
    arrays = source.load()
    for layer in range(12):
        arrays[f"encoder.layer.{layer}.mlp.fc1.bias"][0] = 3000
        arrays[f"encoder.layer.{layer}.mlp.fc2.weight"][:, 0] = 0
    save_file(arrays, tmp_path / "model.safetensors")
    shutil.copy(source.folder / "config.json", tmp_path)
    assert checked_precision(str(tmp_path)) is Precision.MIXED
    assert checked_precision(SMALL) is Precision.INT8
    unchecked = make_method("deep", {"backbone": tmp_path, "int8_check": False})
    assert unchecked.describe_key()["precision"] == "int8"


def test_a_graph_is_built_once(monkeypatch):
    Dinov2(find_weights(SMALL), Precision.INT8)
    monkeypatch.delattr("whatwhere.networks.dinov2_graph.build_graph")
    assert Dinov2(find_weights(SMALL), Precision.INT8)([scene(28, 28)])[0].tokens.shape == (
        2,
        2,
        384,
    )


def test_torch_gives_the_same_features_in_a_batch_of_mixed_sizes():
    pytest.importorskip("transformers")
    from whatwhere.networks.torch_backbone import TorchBackbone

    pictures, weights = [scene(98, 70), scene(70, 84), scene(98, 70, 1)], find_weights(SMALL)
    pairs = zip(
        TorchBackbone(weights, "cpu")(pictures),
        Dinov2(weights, Precision.FLOAT32)(pictures),
        strict=True,
    )
    for theirs, ours in pairs:
        for first, second in zip(theirs, ours, strict=True):
            np.testing.assert_allclose(first, second, atol=1e-2)
    with pytest.raises(UsageError, match="--device cpu"):
        TorchBackbone(weights, "abacus")


def test_offline_with_no_weights_gives_both_remedies(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(WhatwhereError, match=r"--backbone FOLDER.*--method milss"):
        find_weights.__wrapped__(SMALL)


def test_a_folder_without_weights_or_with_half_of_them_is_named(tmp_path):
    source = find_weights(SMALL)
    (tmp_path / "config.json").write_text(json.dumps(source.config))
    with pytest.raises(WhatwhereError, match="is not a backbone"):
        find_weights(str(tmp_path))
    with source.file.open("rb") as file:
        (tmp_path / "model.safetensors").write_bytes(file.read(100_000))
    with pytest.raises(WhatwhereError, match=r"model\.safetensors is damaged"):
        Dinov2(find_weights(str(tmp_path)), Precision.INT8)


def test_weights_are_known_by_their_content(tmp_path):
    copy = shutil.copytree(find_weights(SMALL).folder, tmp_path / "copy")
    assert find_weights(str(copy)).digest == find_weights(SMALL).digest


def test_weights_that_change_in_place_get_another_digest(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    for content in (b"some", b"more"):
        (tmp_path / "model.safetensors").write_bytes(content)
        twice = [find_weights.__wrapped__(str(tmp_path)).digest for _ in range(2)]
        assert twice == [hashlib.sha256(content).hexdigest()] * 2
        time.sleep(0.05)  # A file's times move in ticks.
