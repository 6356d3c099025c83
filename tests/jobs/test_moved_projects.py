"""A project is whole wherever it goes, and never mistaken for another that takes its place."""

import json
import shutil
from pathlib import Path

import pytest
from colours import PLAIN, QUICK, draw, files_of, read_rows, write_colours
from PIL import Image
from reviewing import review

import whatwhere
from benchmarks.stores import write_store
from whatwhere import WhatwhereError
from whatwhere.jobs.relearn import relearn
from whatwhere.jobs.start import start
from whatwhere.outputs.records import Job, Skipped
from whatwhere.outputs.store import Store
from whatwhere.runtime.paths import joined, naming_folders, relative, without_start

pytestmark = pytest.mark.usefixtures("colours")


def write_other(folder):
    """Other pictures and labels under the same names."""
    write_colours(folder, [(shown, shown and f"other {shown}") for shown, _ in PLAIN])
    for number, (shown, _) in enumerate(PLAIN):
        Image.fromarray(draw(shown, 100 + number)[0]).save(folder / f"{number}.png")


def folders_of(out):
    return {Path(result.path).parent for result in whatwhere.Results(out)}


def fix_and_learn(table, out):
    """Whether Learn reads that table."""
    table.write_text(table.read_text().replace("\n8.png,red", "\n8.png,blue"))
    relearn(out, jobs=1)
    rows = read_rows(out / "pictures.csv")
    assert (whatwhere.Results(out).classes, rows[4]["review"]) == (
        ("blue", "green", "red"),
        "accepted",
    )
    return rows[8]["labels"] == "blue"


@pytest.fixture(params=["relative", "absolute"])
def project(tmp_path, monkeypatch, request):
    folder = tmp_path / "project"
    write_colours(folder / "data")
    mask = Image.new("L", (32, 32))
    mask.paste(255, (0, 31, 32, 32))
    mask.save(folder / "ignored.png")
    monkeypatch.chdir(folder if request.param == "relative" else tmp_path)
    base = Path() if request.param == "relative" else folder
    whatwhere.label(base / "data/labels.csv", base / "out", ignore=base / "ignored.png", **QUICK)
    monkeypatch.chdir(tmp_path)
    review(folder / "out", "4.png")
    return folder


@pytest.mark.parametrize("way", ["renamed", "copied", "zipped"])
def test_a_project_goes_by_its_own_files(project, tmp_path, way):
    archive = tmp_path / "archive" / "2025"
    if way == "zipped":
        shutil.unpack_archive(shutil.make_archive(tmp_path / "packed", "zip", project), archive)
    else:
        shutil.copytree(project, archive)
    if way != "copied":
        write_other(project / "data")
    before = files_of(project)
    assert folders_of(archive / "out") == {archive / "data"}
    assert "project" not in (archive / "out/label-job.json").read_text()
    assert whatwhere.export(archive / "out", format="voc").pictures == 24
    assert fix_and_learn(archive / "data/labels.csv", archive / "out")
    assert files_of(project) == before


@pytest.mark.parametrize("beside", [None, "other pictures"])
def test_a_results_folder_may_move_alone(project, tmp_path, beside):
    (tmp_path / "elsewhere").mkdir()
    out = shutil.move(project / "out", tmp_path / "elsewhere/out")
    if beside:
        write_other(tmp_path / "elsewhere/data")
    assert folders_of(out) == {project / "data"}
    assert fix_and_learn(project / "data/labels.csv", out) == (beside is None)
    assert folders_of(out) == {project / "data"}


@pytest.mark.parametrize("place", ["project/archived", "elsewhere/out"])
def test_nothing_is_learned_from_pictures_that_have_only_taken_the_names(project, tmp_path, place):
    (tmp_path / "elsewhere").mkdir()
    out = shutil.move(project / "out", tmp_path / place)
    shutil.move(project / "data", tmp_path / "attic")
    write_other(project / "data")
    before = files_of(out)
    with pytest.raises(WhatwhereError, match=r"24 of the job's 24 pictures have moved.*relink"):
        relearn(out, jobs=1)
    assert files_of(out) == before

    assert whatwhere.relink(out, tmp_path / "attic") == ()
    assert not fix_and_learn(project / "data/labels.csv", out)
    assert folders_of(out) == {tmp_path / "attic"}


def test_relinked_pictures_go_with_their_project(project, tmp_path):
    whatwhere.relink(project / "out", (project / "data").rename(project / "sorted"))
    copy = shutil.copytree(project, tmp_path / "copy")
    write_other(project / "sorted")
    assert folders_of(copy / "out") == {copy / "sorted"}


def test_pictures_within_a_project_move_and_those_outside_it_stay(tmp_path):
    write_colours(tmp_path / "share")
    write_colours(tmp_path / "project/data")
    rows = [
        f"{tmp_path / ('share' if n % 2 else 'project/data') / f'{n}.png'},{label}\n"
        for n, (_, label) in enumerate(PLAIN)
    ]
    (table := tmp_path / "project/labels.csv").write_text("picture,labels\n" + "".join(rows))
    whatwhere.label(table, tmp_path / "project/out", **QUICK)
    copy = shutil.copytree(tmp_path / "project", tmp_path / "years/2025/project")
    assert folders_of(copy / "out") == {copy / "data", tmp_path / "share"}


def test_a_review_of_bare_pictures_is_taken_up_in_a_copy(tmp_path):
    start(write_colours(tmp_path / "project/data").parent, tmp_path / "project/out")
    copy = shutil.copytree(tmp_path / "project", tmp_path / "copy")
    before = files_of(copy)
    start(copy / "data", copy / "out")
    assert files_of(copy) == before


@pytest.mark.parametrize(
    ("folder", "path", "way"),
    [
        ("/a/out", "/a/data/1.png", "../data/1.png"),
        ("C:/a/out", "C:/a/data/1.png", "../data/1.png"),
        ("//nas/share/out", "//nas/share/data", "../data"),
        ("C:/a/out", "D:/data", "D:/data"),
    ],
)
def test_stored_paths_mean_the_same_on_any_system(folder, path, way):
    assert (relative(folder, path), joined(folder, way)) == (way, path)


@pytest.mark.parametrize(
    ("names", "short", "root"),
    [
        (["a/1", "/job/b/2"], ["a/1", "b/2"], "/job"),
        (["/mnt/x/a/1", "/mnt/x/b/2"], ["a/1", "b/2"], "/mnt/x"),
        (["1", "/mnt/x/a/1"], ["1", "a/1"], "/job"),
        (["C:/Users/me/a/1", "D:/x/b/1"], ["a/1", "b/1"], "/job"),
        (["D:/DCIM/1", "E:/DCIM/1"], ["D:/DCIM/1", "E:/DCIM/1"], "/job"),
    ],
)
def test_absolute_names_are_cut_short_and_stay_apart(names, short, root):
    starts, found = naming_folders(names, "/job")
    assert ([without_start(name, starts) for name in names], found) == (short, root)


@pytest.mark.parametrize("names", ["relative", "absolute"])
def test_what_gets_passed_on_does_not_say_where_the_data_lies(tmp_path, cli, names):
    data = tmp_path / "secret client" / "contract 7" / "raw" / "pictures"
    table = write_colours(data)
    (data / "3.png").write_bytes(b"broken")
    if names == "absolute":
        header, *lines = table.read_text().splitlines()
        table = data.parent / "all.csv"
        table.write_text("\n".join([header, *(f"{data}/{line}" for line in lines)]))
    model = data.parent / "models" / "first.whatwhere"
    quick = ["--method", "colours", "--set", f"backbone={data.parent / 'weights'}", "-j1"]
    folders = [tmp_path / name for name in ("label", "predict", "evaluate")]
    given = [table] if names == "relative" else [data, data / "0.png"]
    for command in (
        ("train", table, "-o", model, *quick),
        ("label", table, "-o", folders[0], *quick, "--format", "coco"),
        ("predict", model, *given, "-o", folders[1], "-j1"),
        ("evaluate", model, table, "-o", folders[2], "-j1", "--include-training"),
    ):
        assert cli(*command).code == 0
    for out in folders:
        first = "0.png" if names == "relative" or out.name == "predict" else "pictures/0.png"
        assert read_rows(out / "pictures.csv")[0]["picture"] == first
        assert json.loads((out / "annotations.json").read_text())["images"][0]["file_name"] == first
        assert whatwhere.Results(out)[data / "1.png"].path == str(data / "1.png")
        for name, content in files_of(out).items():
            if name not in ("results.sqlite", "label-job.json", "model.whatwhere"):
                assert not [w for w in ("secret", tmp_path.name) if w.encode() in content], name


def test_notes_and_reasons_lose_their_folders(tmp_path):

    data = tmp_path / "my data"
    job = Job("label", "toy", (), data, notes=(f"Read {data / 'a.csv'} in {data}, and a/b.",))
    write_store(tmp_path / "out", job, [], [Skipped("a.png", f"'{data / 'x' / 'a.png'}' is bad")])
    with Store(tmp_path / "out") as store:
        assert store.job.notes == ("Read a.csv in my data, and a/b.",)
        assert store.skipped[0].reason == f"'{Path('x', 'a.png')}' is bad"
