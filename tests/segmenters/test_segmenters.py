import cv2
import numpy as np
import pytest

from whatwhere.arrays import unit
from whatwhere.errors import WhatwhereError
from whatwhere.networks.precision import Precision
from whatwhere.networks.weights import find_weights
from whatwhere.results import Mask
from whatwhere.scenes import draw_scene
from whatwhere.segmenters.loading import DEFAULT, NONE, load_segmenter
from whatwhere.segmenters.sam2 import Sam2
from whatwhere.segmenters.segmenter import Prompt

pytestmark = pytest.mark.slow


def scene(size=(256, 192)):
    return draw_scene(["fish"], np.random.default_rng(0), size)


@pytest.mark.parametrize(("height", "width"), [(256, 256), (160, 480)])
def test_sam_gives_what_transformers_gives(height, width):
    """Its model takes only squares, so another shape is put through its parts."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers", minversion="4.56")
    weights, pixels = find_weights(DEFAULT, "segmenter"), scene((width, height)).pixels
    model = transformers.Sam2Model.from_pretrained(weights.folder).eval()
    model.backbone_feature_sizes = [(height // n, width // n) for n in (4, 8, 16)]
    encoder = model.prompt_encoder
    encoder.image_embedding_size, encoder.mask_input_size = model.backbone_feature_sizes[::-2]
    encoder.input_image_size = 1
    ours = Sam2(weights, Precision.FLOAT32, height * width)
    embedding, prior = ours.embed(pixels), None
    inputs = torch.tensor(pixels * weights.gain + weights.offset).permute(2, 0, 1)[None]
    with torch.inference_mode():
        features = model.get_image_embeddings(inputs)
    for prompt in (
        Prompt(include=((0.4, 0.5),)),
        Prompt(include=((0.4, 0.5), (0.6, 0.4)), exclude=((0.1, 0.2),)),
        Prompt(include=((0.5, 0.5),), box=(0.2, 0.3, 0.7, 0.9)),
    ):
        # It adds half a pixel to every point, and here the picture is one pixel wide.
        given = {
            "input_points": torch.tensor([[prompt.include + prompt.exclude]]) - 0.5,
            "input_labels": torch.tensor([[[1] * len(prompt.include) + [0] * len(prompt.exclude)]]),
            "input_boxes": torch.tensor([[prompt.box]]) - 0.5 if prompt.box else None,
            "input_masks": None if prior is None else torch.tensor(prior)[None, None],
        }
        with torch.inference_mode():
            theirs = model(image_embeddings=features, **given)
        [masks] = ours.segment(embedding, [prompt], prior)
        np.testing.assert_allclose(masks.logits[1:], theirs.pred_masks[0, 0], atol=2e-3)
        np.testing.assert_allclose(masks.ious[1:], theirs.iou_scores[0, 0], atol=1e-4)
        prior = masks.logits[1]


def test_the_encoder_for_a_gpu_gives_the_same_embedding_on_a_cpu():
    pytest.importorskip("transformers", minversion="4.56")
    from whatwhere.segmenters.torch_sam2 import TorchSam2

    weights, pixels = find_weights(DEFAULT, "segmenter"), scene((256, 160)).pixels
    theirs = TorchSam2(weights, "cpu", 256 * 160).embed(pixels)
    for name, ours in Sam2(weights, Precision.FLOAT32, 256 * 160).embed(pixels).items():
        np.testing.assert_allclose(ours, theirs[name], atol=2e-3)


def test_eight_bits_pass_their_check_and_keep_the_features():
    weights, pixels = find_weights(DEFAULT, "segmenter"), scene().pixels
    quick, exact = Sam2(weights, area=256**2), Sam2(weights, Precision.FLOAT32, 256**2)
    features = [unit(sam.embed(pixels)["stride16"]) for sam in (quick, exact)]
    assert quick.precision is Precision.INT8
    assert 0.97 < (features[0] * features[1]).sum(axis=1).mean() < 0.99999


@pytest.mark.parametrize(("name", "least"), [(DEFAULT, 0.9), (NONE, 0.7)])
def test_a_box_or_a_point_gives_the_object_and_prompts_keep_their_order(name, least):
    drawn, segmenter = scene(), load_segmenter(name)
    true = drawn.objects[0].mask
    depth = cv2.distanceTransform(np.ascontiguousarray(true.to_array(), np.uint8), cv2.DIST_L2, 3)
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    prompts = [
        Prompt(box=tuple(np.divide(true.box, [256, 192] * 2))),
        Prompt(include=((0.01, 0.01),)),
        Prompt(include=((x / 256, y / 192),)),
    ]
    boxed, corner, clicked = (
        [Mask.from_array(cv2.resize(logits, (256, 192)) > 0).iou(true) for logits in masks.logits]
        for masks in segmenter.segment(segmenter.embed(drawn.pixels), prompts)
    )
    assert boxed[0] > least and max(clicked) > least - 0.1 and max(corner) < 0.3


def test_another_kind_of_network_is_no_segmenter():
    with pytest.raises(WhatwhereError, match="not a SAM 2 model"):
        load_segmenter("facebook/dinov2-small")
