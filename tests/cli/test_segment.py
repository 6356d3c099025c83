import re

import numpy as np
import pytest
from PIL import Image

from whatwhere.outputs.report.segmentations import without_overlap

pytestmark = pytest.mark.slow


@pytest.fixture
def photo(scenes, tmp_path):
    Image.open(next(scenes.folder.glob("*/*.jpg"))).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def test_five_segmentations_are_drawn_and_scored(cli, photo, tmp_path):
    done = cli("segment", photo, "-o", tmp_path / "cuts.png")
    lines = re.findall(r"(\d) segments, stability [01]\.\d\d, cue weight 0\.[4-7]0\n", done.out)
    assert (done.code, lines) == (0, list("23456"))
    figure = np.asarray(Image.open(tmp_path / "cuts.png").convert("L"))
    panels = [p for row in np.array_split(figure, 2) for p in np.array_split(row, 3, axis=1)]
    assert all((panel < 250).mean() > 0.5 for panel in panels)


def test_a_single_cut_has_no_stability(cli, photo, tmp_path):
    single = ["--set=min_segments=4", "--set=max_segments=4", "--set=perturbations=0"]
    done = cli("segment", photo, "-o", tmp_path / "cut.png", *single)
    assert done.out == "4 segments, cue weight 0.50\n"


@pytest.mark.parametrize("method", ["bag", "compositions", "deep"])
def test_other_methods_show_their_regions(cli, photo, tmp_path, method):
    done = cli("segment", photo, "-o", tmp_path / "regions.png", "--method", method)
    assert done.code == 0
    assert re.match(r"\d+ segment", done.out)
    assert Image.open(tmp_path / "regions.png").format == "PNG"


def test_the_picture_is_never_overwritten(cli, photo):
    before = photo.read_bytes()
    done = cli("segment", photo, "-o", photo)
    assert (done.code, photo.read_bytes()) == (2, before)


def test_bad_files_are_named(cli, photo, tmp_path):
    assert cli("segment", photo, "-o", tmp_path / "cuts.jpg").code == 2
    photo.write_text("not a picture")
    done = cli("segment", photo, "-o", tmp_path / "cuts.png")
    assert done.code == 1
    assert "photo.png" in done.err
    assert not (tmp_path / "cuts.png").exists()


def test_overlapping_regions_go_to_different_panels():
    regions = np.array([[1, 1, 0], [0, 1, 1], [0, 0, 0], [0, 0, 1]], bool)[:, None]
    assert [[mask.area for mask in group] for group in without_overlap(regions)] == [[2, 1], [2]]
