import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from staged_jobs import (
    COLOUR_EDGES,
    THREE,
    left_half,
    scene_record,
    stage,
    with_outline,
    with_result,
)

from whatwhere.networks.backbone import Features


@dataclass
class Staged:
    """Records in the order of the queue, as stored, and as they would be if all were right."""

    out: Path
    records: list
    truths: list


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """Of fifteen pictures, the least sure has no outline and the next only half of one."""
    folder = tmp_path_factory.mktemp("review")
    truths = [scene_record(folder, n, [THREE[n % 3]], 0.2 + n / 20) for n in range(15)]
    half = left_half(truths[1].result.objects[0].mask)
    records = [with_result(truths[0], objects=()), with_outline(truths[1], half), *truths[2:]]
    return Staged(stage(folder, records[::-1], settings=COLOUR_EDGES), records, truths)


@pytest.fixture
def job(template, tmp_path):
    out = shutil.copytree(template.out, tmp_path / "out")
    return Staged(out, template.records, template.truths)


class ByColour:
    """A backbone whose tokens are their patches' mean colours. Grey has an axis of its own."""

    patch = 4

    def __call__(self, pictures):
        [pixels] = pictures
        patches = pixels.reshape(len(pixels) // self.patch, self.patch, -1, self.patch, 3)
        colours = patches.mean(axis=(1, 3), dtype=np.float32) - 128
        tokens = np.pad(colours, [(0, 0), (0, 0), (0, 1)], constant_values=30)
        return [Features(tokens, tokens, np.ones(tokens.shape[:2]), tokens.mean(axis=(0, 1)))]


@pytest.fixture
def by_colour(monkeypatch, tmp_path):
    monkeypatch.setenv("WHATWHERE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("whatwhere.review.features.runs_on_onnx", lambda *_: False)
    monkeypatch.setattr("whatwhere.review.features.load_backbone", lambda *_: ByColour())
