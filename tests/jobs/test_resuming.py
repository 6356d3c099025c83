"""Run again, ``predict -o`` answers only the rest, and gives what one fresh run would."""

import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import islice

import colours as method
import pytest
from colours import PLAIN, QUICK, draw, files_of, read_rows, write_colours
from filming import write_clip
from PIL import Image

import whatwhere
from whatwhere.jobs import prediction
from whatwhere.jobs.amend import move_threshold
from whatwhere.outputs.decisions import Decision, Decisions, Verdict

DERIVED = ("pictures.csv", "objects.csv", "counts.csv", "skipped.csv", "annotations.json")


@pytest.fixture
def model(colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_colours(tmp_path / "new", seed=100).unlink()
    return whatwhere.train(write_colours(tmp_path / "data"), tmp_path / "model", **QUICK)


@pytest.fixture
def answered(model, colours, tmp_path):
    """Predicts into ``out``, checks it against a fresh folder, and counts the pictures done."""

    def run(pictures="new", by=model, **options):
        colours.clear()
        answers = by.predict(pictures, out="out", jobs=1, **options)
        done = colours.count(("describe", None))
        shutil.rmtree("fresh", ignore_errors=True)
        fresh = by.predict(pictures, out="fresh", jobs=1, **options)
        assert [each.to_json() for each in answers] == [each.to_json() for each in fresh]
        ours, theirs = files_of(tmp_path / "out"), files_of(tmp_path / "fresh")
        assert [ours[name] for name in DERIVED] == [theirs[name] for name in DERIVED]
        return done

    return run


def save(name, colour, seed):
    Image.fromarray(draw(colour, seed)[0]).save(name)


def earlier(tmp_path):
    return [list(whatwhere.Results(own)) for own in sorted(tmp_path.glob("out/earlier/*"))]


@pytest.mark.filterwarnings("ignore:Skipped")
def test_only_new_pictures_are_answered_wherever_they_come(answered, tmp_path):
    write_clip(tmp_path / "new/clip.avi", [draw("red", 200)[0]] * 12)
    (tmp_path / "new/broken.png").write_bytes(b"no")
    assert answered() > 24
    assert answered() == 0
    for seed, name in enumerate(("00.png", "15b.png", "z.png"), 300):
        save(f"new/{name}", "blue", seed)
    assert answered() == 3
    assert earlier(tmp_path) == list(tmp_path.glob("out/.whatwhere-answers*")) == []


def test_a_stopped_job_keeps_its_answers_and_the_earlier_results(model, answered, tmp_path):
    answered()
    before = files_of(tmp_path / "out")
    write_colours(tmp_path / "new/later", seed=200).unlink()
    assert len(list(islice(model.stream("new", out="out", jobs=1), 24 + 10))) == 34
    assert before.items() <= files_of(tmp_path / "out").items()
    assert answered() == 14


@pytest.mark.filterwarnings("ignore:The earlier results")
def test_another_job_in_between_takes_nothing_from_a_stopped_one(model, answered):
    list(islice(model.stream("new", out="out", jobs=1), 10))
    answered("new/9.png")
    answered("new/9.png", min_score=0.1)
    assert answered() == 14


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_a_killed_job_redoes_few_pictures(colours, tmp_path, cli, stop):
    whatwhere.train(
        write_colours(tmp_path / "data"), tmp_path / "m", settings={"pause": 0.01}, **QUICK
    )
    write_colours(tmp_path / "new", PLAIN * 8, seed=100).unlink()
    command = ["predict", tmp_path / "m", tmp_path / "new", "-j1"]
    whole = [sys.executable, method.__file__, *command, "-o", tmp_path / "out"]
    with subprocess.Popen(whole, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        first = list(islice(job.stdout, 40))
        job.send_signal(stop)
        first += job.stdout
    assert len(first) < 192
    colours.clear()
    lines = cli(*command, "-o", tmp_path / "out").out
    assert colours.count(("describe", None)) <= 192 - len(first) + (stop != signal.SIGINT) * 16
    assert lines == cli(*command).out
    assert len(read_rows(tmp_path / "out/pictures.csv")) == 192


@pytest.mark.parametrize(
    "change",
    [
        {"min_score": 0.99},
        {"ignore": "left=50%"},
        {"seed": 1},
        {"pixel_size": "1mm"},
        {"settings": {"faintest": 0.99}},
        {"model": 1},
    ],
    ids=lambda change: next(iter(change)),
)
def test_another_model_or_option_answers_all_again_and_loses_nothing(answered, tmp_path, change):
    answered()
    before, options = list(whatwhere.Results("out")), dict(change)
    if seed := options.pop("model", None):
        table = write_colours(tmp_path / "other", seed=seed)
        whatwhere.train(table, "model", **QUICK)
    other = whatwhere.load("model", options.pop("settings", None))
    with pytest.warns(UserWarning, match="24 pictures are of another model"):
        assert answered(by=other, **options) == 24
    assert earlier(tmp_path) == [before]


def test_a_changed_file_is_answered_again_though_its_size_and_time_stay(answered, tmp_path):
    save(file := tmp_path / "new/a.bmp", "red", 200)
    answered()
    status, old = file.stat(), whatwhere.Results("out")["a.bmp"]
    save(tmp_path / "b.bmp", "blue", 200)
    os.utime(tmp_path / "b.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    (tmp_path / "b.bmp").replace(file)
    with pytest.warns(UserWarning, match="1 picture are of files that have changed"):
        assert answered() == 1
    assert (whatwhere.Results("out")["a.bmp"].labels, earlier(tmp_path)) == (("blue",), [[old]])


@pytest.mark.filterwarnings("ignore:The earlier results")
def test_a_file_that_changes_while_it_is_read_keeps_no_answer(model, answered, monkeypatch):
    digest = prediction.content_digest

    def meddling(path):
        save(path, "blue", 200)
        return digest(path)

    with monkeypatch.context() as patch:
        patch.setattr(prediction, "content_digest", meddling)
        assert model.predict("new/0.png", out="out")[0].labels == ("red",)
    assert answered("new/0.png") == 1


def test_renamed_and_copied_files_are_known_by_their_bytes(answered, tmp_path):
    answered()
    shutil.copytree("new", "cards/north", copy_function=shutil.copyfile)
    shutil.rmtree("new")
    assert answered("cards", layout="group") == 0
    assert earlier(tmp_path) == []


def test_a_review_stays_and_goes_with_what_is_set_aside(model, tmp_path):
    model.predict("new", out="out", jobs=1)
    for name in ("0.png", "1.png"):
        digest = prediction.content_digest(tmp_path / "new" / name)
        Decisions(tmp_path / "out").record({digest: Decision(name, Verdict.REJECTED)})
    (tmp_path / "new/1.png").unlink()
    with pytest.warns(UserWarning, match="earlier results|no longer holds"):
        model.predict("new", out="out", jobs=1)
    [aside] = tmp_path.glob("out/earlier/*")
    for folder, name in ((tmp_path / "out", "0.png"), (aside, "1.png")):
        reviewed = [row["picture"] for row in read_rows(folder / "pictures.csv") if row["review"]]
        assert reviewed == [name]


def test_the_threshold_of_an_audit_holds_for_the_pictures_that_are_added(model, tmp_path):
    assert any(each.objects for each in model.predict("new", out="out", jobs=1))
    move_threshold(tmp_path / "out", 1.0)
    save("new/z.png", "red", 200)
    answers = model.predict("new", out="out", jobs=1)
    assert answers == list(whatwhere.Results("out"))
    assert answers[-1].doubtful and not any(each.objects for each in answers)


def test_a_damaged_store_gives_no_answer(answered, tmp_path):
    answered()
    store = tmp_path / "out/results.sqlite"
    store.write_bytes(store.read_bytes().replace(b'"labels": ["red"]', b'"labels": ["rod"]'))
    assert answered() == 24


def test_a_note_on_a_kept_picture_is_said_again(model, cli):
    pages = [Image.fromarray(draw("red", seed)[0]) for seed in (200, 201)]
    pages[0].save("pages.tif", save_all=True, append_images=pages[1:])
    first, second = (cli("predict", "model", "pages.tif", "-o", "out") for _ in range(2))
    assert json.loads(first.out) == json.loads(second.out)
    assert "first of several" in second.err
    assert "answers for 1 picture already" in second.err
