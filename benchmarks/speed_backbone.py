"""The backbone against its two yardsticks: torch, and this CPU's rate of matrix products."""

import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from onnx import helper, numpy_helper

from benchmarks.harness import Ratio, timed
from whatwhere.networks.loading import load_backbone
from whatwhere.networks.precision import Precision
from whatwhere.networks.sessions import start_session
from whatwhere.networks.weights import find_weights
from whatwhere.runtime.parallel import one_thread
from whatwhere.segmenters.loading import DEFAULT, load_segmenter

BACKBONE = "facebook/dinov2-small"
ROWS, COLUMNS, PATCH = 20, 25, 14
SIDE = 1536


def torch_seconds(cores: int) -> float:
    """A picture's forward pass, in the fastest of three ways to use that many cores."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(find_weights(BACKBONE).folder, dtype=torch.float32).eval()

    def forward(batch: int) -> None:
        with torch.inference_mode():
            model(pixel_values=torch.ones(batch, 3, ROWS * PATCH, COLUMNS * PATCH))

    def each(threads: int, batch: int) -> float:
        batches = [batch] * (16 * cores // batch)
        start = {"initializer": torch.set_num_threads, "initargs": (threads,)}
        with ThreadPoolExecutor(cores // threads, **start) as pool:
            list(pool.map(forward, batches[: cores // threads]))
            return timed(lambda: list(pool.map(forward, batches))) / sum(batches)

    return min(each(1, 1), each(cores, 1), each(cores, 8))


def sam_seconds(cores: int, pictures: int) -> float:
    """A picture through the encoder of SAM 2.1 tiny, one on each core at a time."""
    import torch
    from transformers import Sam2Model

    model = Sam2Model.from_pretrained(find_weights(DEFAULT, "segmenter").folder).eval()

    def forward(_: int) -> None:
        with torch.inference_mode():
            model.get_image_embeddings(torch.ones(1, 3, 1024, 1024))

    with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        list(pool.map(forward, range(cores)))
        return timed(lambda: list(pool.map(forward, range(pictures)))) / pictures


def _segmenter_operations() -> tuple[float, float]:
    """Of the encoder at 512², as torch counts them: in linear layers, and in all else."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode
    from transformers import Sam2Model

    folder = find_weights(DEFAULT, "segmenter").folder
    encoder = Sam2Model.from_pretrained(folder, attn_implementation="eager").vision_encoder
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        encoder(torch.ones(1, 3, 512, 512))
    linear = counter.get_flop_counts()["Global"][torch.ops.aten.addmm]
    return linear, counter.get_total_flops() - linear


def rows() -> Iterator[Ratio]:
    """Only matrix products count as work, at two operations for each multiply and add."""
    config, tokens = find_weights(BACKBONE).config, ROWS * COLUMNS + 1
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    linear = 2 * tokens * layers * (4 + 2 * config["mlp_ratio"]) * width**2
    # Attention and the patch embedding stay in fp32 whatever the linear layers do.
    other = 2 * tokens * width * (layers * 2 * tokens + 3 * PATCH**2)
    pixels = np.random.default_rng(0).integers(256, size=(ROWS * PATCH, COLUMNS * PATCH, 3))
    square = np.ones((SIDE, SIDE), np.float32)
    with one_thread():
        fp32 = max(2 * SIDE**3 / _fastest(lambda: square @ square), _rate("MatMul", square, square))
        int8 = _rate("MatMulInteger", square.astype(np.uint8), square.astype(np.int8))
        for name, rate in (("fp32", fp32), ("int8", int8)):
            backbone = load_backbone(
                BACKBONE, "cpu", Precision.INT8 if name == "int8" else Precision.FLOAT32
            )
            ours = _fastest(lambda run=backbone: run([pixels.astype(np.uint8)]))
            limit = linear / rate + other / fp32
            note = f"{limit / ours:.0%} of the limit; {rate / 1e9:.0f} G operations a second"
            work = f"The backbone in {name}, 500 tokens, one core"
            yield Ratio(work, "its matrix products at this CPU's rate", ours, limit, note)
        (linear, other), segmenter = _segmenter_operations(), load_segmenter(DEFAULT)
        ours = _fastest(lambda: segmenter.embed(np.zeros((512, 512, 3), np.uint8)))
        limit, work = (
            linear / int8 + other / fp32,
            "The segmenter's encoder in int8, 512², one core",
        )
        yield Ratio(work, "the same", ours, limit, f"{limit / ours:.0%} of the limit")


def _rate(operator: str, left: np.ndarray, right: np.ndarray) -> float:
    """The operations a second of one large product on ONNX Runtime."""
    kind = helper.np_dtype_to_tensor_dtype(left.dtype)
    graph = helper.make_graph(
        [helper.make_node(operator, ["a", "b"], ["c"])],
        "product",
        [helper.make_tensor_value_info("a", kind, left.shape)],
        [helper.make_empty_tensor_value_info("c")],
        [numpy_helper.from_array(right, "b")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    session = start_session(model.SerializeToString())
    return 2 * SIDE**3 / _fastest(lambda: session.run(None, {"a": left}))


def _fastest(work: Callable[[], object]) -> float:
    """In the time of this thread, which other programs do not lengthen."""
    return min(timeit.repeat(work, timer=time.thread_time, repeat=10, number=1))
