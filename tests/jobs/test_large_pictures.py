"""Very large and very long pictures, through whole jobs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from colours import draw, write_colours
from PIL import Image

import whatwhere
from whatwhere.outputs.formats.coco import write_coco
from whatwhere.results import Box, Mask, Object, Result
from whatwhere.scenes import CLASSES, draw_scene

pytestmark = pytest.mark.slow

MEASURED = """
import re, sys, whatwhere
from pathlib import Path
from whatwhere.methods.registry import METHODS
METHODS["colours"] = "colours:Colours"
for folder in map(Path, sys.argv[1:]):
    out = whatwhere.label(folder / "labels.csv", folder / "out", method="colours", jobs=1)
    iou = whatwhere.evaluate(out, truth=folder / "truth.json")["mask_iou"]
    whatwhere.export(out, format="yolo")
    print(iou, re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_fifty_megapixel_photo_costs_a_job_little_more_memory_than_a_small_one(tmp_path):
    pixels, box = draw("red", 99)
    for side in (640, 7104):
        table = write_colours(tmp_path / str(side), [("red", "red"), ("green", "green")] * 3)
        table.write_text(table.read_text() + "photo.jpg,red\n")
        photo = Image.fromarray(pixels).resize((side, side), Image.Resampling.NEAREST)
        photo.save(table.with_name("photo.jpg"))
        true = Object("red", 1, Mask.from_box(Box(*box), 32, 32).scaled(side, side))
        truth = Result("photo.jpg", side, side, (), {}, (true,))
        write_coco(table.with_name("truth.json"), ["red"], [truth])
    command = [sys.executable, "-c", MEASURED, tmp_path / "640", tmp_path / "7104"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    small, large = np.array(printed.split(), float).reshape(2, 2)
    assert small[0] == large[0] == 100
    assert large[1] - small[1] < 30_000


@pytest.mark.parametrize("upright", [False, True])
def test_an_object_at_the_far_end_of_a_panorama_is_found(labelled, upright):
    rng, (width, height) = np.random.default_rng(3), (256, 192)
    scene = draw_scene([CLASSES[0]], rng)
    ground = np.pad(scene.pixels[:, :12], ((0, 0), (0, 5 * width - 12), (0, 0)), "symmetric")
    pixels, true = np.hstack([ground, scene.pixels]), np.zeros((height, 6 * width), bool)
    true[:, -width:] = scene.objects[0].mask.to_array()
    if upright:
        pixels, true = pixels.swapaxes(0, 1), true.T
    (result,) = whatwhere.load(labelled / "model.whatwhere").predict(pixels, jobs=1)
    assert result.objects[0].mask.iou(Mask.from_array(true)) > 0.3
