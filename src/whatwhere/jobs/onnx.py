"""A model's ONNX file, and how closely it agrees with the model."""

from pathlib import Path

import numpy as np

from whatwhere.data import DataOptions, list_pictures
from whatwhere.data.pictures import read_picture
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.predict import Model
from whatwhere.jobs.prediction import predict_entries
from whatwhere.jobs.run import Run, RunOptions
from whatwhere.methods.deep.dense_boxes import Boxes
from whatwhere.methods.deep.dense_head import COUNTED_SCORE, count_matches
from whatwhere.model.file import load_model
from whatwhere.model.onnx_file import Agreement, build_file, exportable, training_agreement
from whatwhere.model.predictor import Predictor
from whatwhere.networks.sessions import start_session
from whatwhere.outputs.own_files import check_onnx_place
from whatwhere.runtime.atomic import AnyPath, write_bytes
from whatwhere.runtime.cache import Writes
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, size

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
    """Write a model as one ONNX file, and return how closely that agrees with the model.

    The shares are of pictures with the same ``labels``, of the model's objects that are ``found``,
    and of the file's boxes that are ``right``.

    Args:
        check: A folder or table of pictures, on which both are run. Without it, the shares are
            those that were measured on training pictures.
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
        if check is None:
            agreement, where = training_agreement(predictor), "In training"
        else:
            agreement, count = _compare(file, predictor, Path(check), run)
            where = f"On {counted(count, 'picture')}"
        run.progress.say(
            f"{where}, it agreed with the full model on the labels of {agreement.labels:.0%} of "
            f"the pictures. It found {agreement.found:.0%} of the model's objects, and "
            f"{agreement.right:.0%} of its boxes from a score of {COUNTED_SCORE} were among them."
            + " --check PICTURES measures that on new ones."
            * (check is None)
        )
    return agreement._asdict()


def _compare(file: bytes, predictor: Predictor, data: Path, run: Run) -> tuple[Agreement, int]:
    reading, session = DataOptions(), start_session(file)
    entries = gather(list_pictures([data], reading), reading, run).entries
    classes, same, matches = np.array(predictor.classes), [], np.zeros(4)
    for record in predict_entries(predictor, entries[:: len(entries) // MOST_CHECKED + 1], run):
        pixels = read_picture(record.entry.path, scale=predictor.extractor.scale).pixels
        scores, boxes, box_scores, labels = session.run(None, {"image": pixels})
        same.append({*classes[predictor.rule.decide(scores, -np.inf)]} == {*record.result.labels})
        own = record.result.objects
        objects = [(predictor.classes.index(one.label), np.array(one.box)) for one in own]
        matches += count_matches(Boxes(boxes, box_scores, labels), objects)
    found, right = (matches[::2] / np.maximum(matches[1::2], 1)).tolist()
    return Agreement(float(np.mean(same)), found, right), len(same)
