"""A model's ONNX file, and how closely it agrees with the model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.data import DataOptions, list_pictures
from whatwhere.data.pictures import read_picture
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.predict import Model
from whatwhere.jobs.prediction import predict_entries
from whatwhere.jobs.run import Run, RunOptions
from whatwhere.model.file import load_model, with_inference_settings
from whatwhere.model.onnx_file import build_file, exportable
from whatwhere.model.predictor import Predictor
from whatwhere.networks.sessions import start_session
from whatwhere.outputs.own_files import check_onnx_place
from whatwhere.runtime.atomic import AnyPath, write_bytes
from whatwhere.runtime.cache import Writes
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, size
from whatwhere.segmenters.loading import NONE

MOST_CHECKED = 200
"""So many of the pictures, evenly spread, are put to both the file and the model."""


def export_onnx(
    model: AnyPath | Model,
    out: AnyPath,
    *,
    check: AnyPath | None = None,
    float32: bool = False,
    progress: Progress | None = None,
) -> dict[str, float]:
    """Write a model as one ONNX file.

    Args:
        check: A folder or table of pictures, on which both are run, the model without its
            segmenter. It then returns the shares of pictures with the same ``labels`` and the same
            ``objects``, of the model's objects that are ``found``, and of the file's that are
            ``right``.
        float32: No layer multiplies in eight bits. That suits a GPU.
    """
    target = Path(out)
    check_onnx_place(target)
    predictor = model.predictor if isinstance(model, Model) else load_model(Path(model))
    exportable(predictor)
    predictor.check_features()
    with RunOptions(progress=progress).start(Writes.NEVER) as run:
        file = build_file(predictor, float32=float32)
        write_bytes(target, file)
        run.progress.say(f"Wrote {target} ({size(len(file))}).")
        return {} if check is None else _compare(file, predictor, Path(check), run)


def _compare(file: bytes, predictor: Predictor, data: Path, run: Run) -> dict[str, float]:
    reading, session = DataOptions(), start_session(file)
    entries = gather(list_pictures([data], reading), reading, run).entries
    method = with_inference_settings(predictor.method, {"segmenter": NONE})
    predictor = replace(predictor, extractor=replace(predictor.extractor, method=method))
    classes, same, counts = np.array(predictor.classes, str), [], np.zeros(4)
    for record in predict_entries(predictor, entries[:: len(entries) // MOST_CHECKED + 1], run):
        pixels = read_picture(record.entry.path, scale=predictor.extractor.scale).pixels
        scores, boxes, _, labels, *_ = session.run(None, {"image": pixels})
        own, given = record.result.objects, classes[predictor.rule.decide(scores, -np.inf)]
        hits = box_ious(boxes, np.reshape([one.box for one in own], (-1, 4))) >= 0.5
        hits &= classes[labels, None] == np.array([one.label for one in own], str)
        found, right = np.asarray(hits.any(axis=0)), np.asarray(hits.any(axis=1))
        alike = len(own) == len(boxes) and found.all() and right.all()
        same.append(({*given} == {*record.result.labels}, alike))
        counts += found.sum(), right.sum(), len(found), len(right)
    shares = *np.array(same).mean(axis=0), *((counts[:2] + 1e-9) / (counts[2:] + 1e-9))
    agreement = dict(zip(("labels", "objects", "found", "right"), map(float, shares), strict=True))
    run.progress.say(
        "On {pictures}, the file gave {labels:.0%} the model's labels and {objects:.0%} just its "
        "objects. It found {found:.0%} of the model's objects, and {right:.0%} of its own were "
        "among them.".format(pictures=counted(len(same), "picture"), **agreement)
    )
    return agreement
