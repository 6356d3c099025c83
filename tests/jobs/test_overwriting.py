"""No command replaces what it did not write."""

import shutil

import onnx
import pytest
from colours import QUICK, files_of, write_colours
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import whatwhere
from whatwhere.outputs.own_files import check_onnx_place


@pytest.fixture
def out(colours, tmp_path):
    return whatwhere.label(write_colours(tmp_path / "data"), tmp_path / "out", **QUICK).out


@pytest.mark.parametrize("lacking", [None, "model.whatwhere", "results.sqlite"])
@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_answers_do_not_replace_a_label_job(out, tmp_path, cli, command, lacking):
    model = shutil.copy(out / "model.whatwhere", tmp_path)
    if lacking:
        (out / lacking).unlink()
    before = files_of(out)
    done = cli(command, model, tmp_path / "data/labels.csv", "-o", out)
    assert (done.code, done.out, "holds a `label` job" in done.err) == (1, "", True)
    assert files_of(out) == before


def test_the_demo_replaces_only_a_demo(out, tmp_path, cli):
    before = files_of(out)
    done = cli("demo", "-o", out, "--method", "colours", "-j1")
    assert (done.code, "holds other results" in done.err) == (2, True)
    assert files_of(out) == before
    for _ in range(2):
        assert cli("demo", "-o", tmp_path / "demo", "--method", "colours", "-j1").code == 0


def test_train_leaves_the_model_of_a_label_job_alone(out, tmp_path):
    before = files_of(out)
    with pytest.raises(whatwhere.WhatwhereError, match="belongs to the results"):
        whatwhere.train(tmp_path / "data/labels.csv", out / "model.whatwhere", seed=1, **QUICK)
    assert files_of(out) == before


@pytest.mark.parametrize("command", ["explain", "segment"])
def test_a_figure_replaces_only_a_figure_that_is_as_it_was_drawn(out, tmp_path, cli, command):
    picture, figure = tmp_path / "data/0.png", tmp_path / "figure.png"
    given = [out / "model.whatwhere"] if command == "explain" else ["--method", "colours"]
    assert [cli(command, *given, picture, "-o", figure).code for _ in range(2)] == [0, 0]

    with Image.open(figure) as edited:
        (text := PngInfo()).add_text("whatwhere", edited.info["whatwhere"])
        edited.paste("red", (0, 0, 9, 9))
        edited.save(figure, pnginfo=text)
    (tmp_path / "notes.png").write_text("no picture")
    (tmp_path / "folder.png").mkdir()
    before = files_of(tmp_path)
    for name in ("figure.png", "data/1.png", "notes.png", "folder.png"):
        done = cli(command, *given, picture, "-o", tmp_path / name)
        assert (done.code, f"{name} is in the way" in done.err.replace("\\", "/")) == (2, True)
    assert files_of(tmp_path) == before


def test_an_onnx_file_replaces_only_an_earlier_export(out, tmp_path, cli):
    for maker in ("whatwhere", "pytorch"):
        onnx.save(onnx.ModelProto(producer_name=maker), tmp_path / f"{maker}.onnx")
    (tmp_path / "notes.onnx").write_text("no network")
    check_onnx_place(tmp_path / "whatwhere.onnx")
    for name in ("pytorch.onnx", "notes.onnx"):
        done = cli("onnx", out / "model.whatwhere", "-o", tmp_path / name)
        assert (done.code, f"{name} is in the way" in done.err) == (2, True)
