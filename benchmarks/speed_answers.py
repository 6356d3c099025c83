"""One picture under a trained model, against our own backbone alone, in CPU time on one core."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

import psutil

import whatwhere
from benchmarks.deep import first_of_each_class
from benchmarks.harness import Ratio, write_table
from benchmarks.speed_backbone import BACKBONE
from benchmarks.speed_jobs import WHATWHERE
from whatwhere.data import read_dataset
from whatwhere.data.pictures import read_picture
from whatwhere.data.splits import FOLDS
from whatwhere.methods.deep.features.description import grid_of
from whatwhere.methods.deep.features.scale import SIDE_FOR_LARGE
from whatwhere.model.predictor import Request
from whatwhere.networks.dinov2_graph import build_graph
from whatwhere.networks.loading import load_backbone
from whatwhere.networks.precision import Precision
from whatwhere.networks.sessions import start_session
from whatwhere.networks.weights import find_weights
from whatwhere.networks.windows import grid_features
from whatwhere.runtime.parallel import one_thread
from whatwhere.segmenters.loading import DEFAULT

TOKENS, PICTURES, STREAMED = 600, 12, 2000
AGAINST = "our own backbone alone"


def _each(
    ours: Callable[[int], object],
    paths: Sequence[Path],
    average: Callable[[Sequence[float]], float] = median,
) -> tuple[float, float]:
    """The milliseconds of each side, in turns."""
    backbone, times = load_backbone(BACKBONE, "cpu", Precision.INT8), []
    for number in (0, *range(len(paths))):
        picture = read_picture(paths[number], TOKENS * 14**2)
        started = time.process_time()
        ours(number)
        between = time.process_time()
        with one_thread():
            begun = time.process_time()
            grid_features(backbone, [picture.pixels], [grid_of(picture, TOKENS)])
            times.append((between - started, time.process_time() - begun))
    first, second = (1e3 * average(side) for side in zip(*times[1:], strict=True))
    return first, second


def _trained(data: Path, scratch: Path, name: str, each: int, **settings: object) -> Path:
    entries = list(first_of_each_class(read_dataset(data / name).entries, each))[:120]
    table, model = write_table(scratch / "answers.csv", entries), scratch / "answers.whatwhere"
    whatwhere.train(table, model, settings={"steps": 400, **settings})
    return model


def rows(data: Path, scratch: Path) -> Iterator[Ratio]:
    yield _empty_frames(data, scratch)
    saved = _trained(data, scratch, "voc07/train.csv", 1, segmenter_side=512)
    model = whatwhere.load(saved, {"segmenter": "none"})
    paths = [entry.path for entry in read_dataset(data / "voc07/val.csv").entries[:PICTURES]]
    arrays = [read_picture(path).pixels for path in paths]
    times = _each(lambda number: model.predict(arrays[number]), paths)
    yield Ratio("A warm `Model.predict` of one array, `segmenter=none`", AGAINST, *times, unit="ms")

    # A job on all of VOC07 chooses the second side. These few pictures may not.
    for side in (512, SIDE_FOR_LARGE):
        full = whatwhere.load(_trained(data, scratch, "voc07/train.csv", 1, segmenter_side=side))
        times = _each(lambda number, own=full: own.predict(arrays[number]), paths)
        yield Ratio(f"The same with the segmenter, at a side of {side}", AGAINST, *times, unit="ms")
    yield from (_first_answer(saved, paths[0], name) for name in ("none", DEFAULT))

    whatwhere.export_onnx(model, file := scratch / "answers.onnx")
    session = start_session(file.read_bytes())
    times = _each(lambda number: session.run(None, {"image": arrays[number]}), paths)
    yield Ratio("The ONNX file: a picture", AGAINST, *times, unit="ms")


def _empty_frames(data: Path, scratch: Path) -> Ratio:
    """The mean of all, each under a model that never saw it. Some get the close look."""
    entries = sorted(read_dataset(data / "traps/train.csv").entries, key=lambda e: sorted(e.labels))
    times, spared = [], Counter[bool]()
    for fold in range(FOLDS):
        held = entries[fold::FOLDS]
        table = write_table(scratch / "frames.csv", [e for e in entries if e not in held])
        settings = {"segmenter": "none", "tokens": 3 * TOKENS, "steps": 60}
        model = whatwhere.train(table, settings=settings)
        for entry in held:
            picture = model.predictor.extractor.read(entry.path)
            spared[bool(entry.labels)] += bool(model.predictor.glance(picture, Request("")))
        empty = [entry.path for entry in held if not entry.labels]
        with patch.dict(os.environ, WHATWHERE_CACHE=str(scratch / "nothing cached")):
            times.append(_each(lambda n, m=model, e=empty: m.predict(e[n], jobs=1), empty, fmean))
    labelled = sum(bool(entry.labels) for entry in entries)
    note = (
        f"the first look passed {spared[False]} of {len(entries) - labelled} empty frames, "
        f"and {spared[True]} of the {labelled} others"
    )
    work = "`predict`: an empty camera-trap frame, at 1800 tokens"
    return Ratio(work, AGAINST, *map(fmean, zip(*times, strict=True)), note, unit="ms")


def _first_answer(model: Path, picture: Path, segmenter: str) -> Ratio:
    (graph := model.with_name("backbone.onnx")).write_bytes(
        build_graph((weights := find_weights(BACKBONE)).load(), weights.config, Precision.INT8)
    )
    load = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
    predict = [*WHATWHERE, "predict", model, picture, "--set", f"segmenter={segmenter}"]
    commands = predict, [sys.executable, "-c", load, graph]

    def seconds(command: Sequence[object]) -> float:
        before = psutil.Process().cpu_times()
        subprocess.run(command, capture_output=True, check=True)
        return sum(psutil.Process().cpu_times()[2:4]) - sum(before[2:4])

    ours, theirs = (median(map(seconds, [command] * 3)) for command in commands)
    against = "importing ONNX Runtime and loading the backbone"
    return Ratio(f"`predict` of one picture, from its start, `{segmenter=}`", against, ours, theirs)


def memory(data: Path, scratch: Path) -> Ratio:
    """Few tokens keep it short: a leak would be of results, sessions or pixels all the same."""
    model = whatwhere.load(
        _trained(data, scratch, "voc07/train.csv", 1, tokens=36, segmenter="none")
    )
    entries = read_dataset(data / "voc07/val.csv").entries[:50]
    arrays = [read_picture(entry.path, 160 * 120).pixels for entry in entries]

    def resident(pixels: object) -> float:
        model.predict(pixels)
        return psutil.Process().memory_info().rss / 1e9

    with ThreadPoolExecutor(4) as threads:
        sizes = list(threads.map(resident, islice(cycle(arrays), STREAMED)))
    work = f"A warm model's memory after {STREAMED} arrays from four threads"
    return Ratio(work, "after a tenth of them", sizes[-1], sizes[STREAMED // 10], unit="GB")
