"""``--watch``, on a clock that moves only when the watch sleeps."""

import io
import shutil
from contextlib import closing
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
from colours import QUICK, draw, read_rows, write_colours
from filming import write_clip
from PIL import Image

import whatwhere
from whatwhere.jobs.arrivals import PATIENCE, SETTLED


class Clock:
    """Does what is ``planned`` as its time comes, and presses Ctrl-C at the ``end``."""

    def __init__(self):
        self.now, self.end, self.planned = 0.0, 100.0, {}

    def sleep(self, seconds):
        self.now += seconds
        for when in [when for when in sorted(self.planned) if when <= self.now]:
            self.planned.pop(when)()
        if self.now > self.end:
            raise KeyboardInterrupt


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in ("watch", "arrivals"):
        time = SimpleNamespace(monotonic=lambda: clock.now, sleep=clock.sleep)
        monkeypatch.setattr(f"whatwhere.jobs.{module}.time", time)
    return clock


@pytest.fixture
def model(colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    return whatwhere.train(write_colours(tmp_path / "data"), "model", **QUICK)


def watched(model, clock, **options):
    """Each answer, with the time at which it came."""
    answers = []
    with pytest.raises(KeyboardInterrupt):
        for answer in model.stream("in", watch=True, jobs=1, **options):
            answers.append((answer.picture, answer.error or answer.labels, clock.now))
    return answers


def content(colour, format="PNG"):
    pixels = Image.fromarray(draw(colour, 100)[0]).resize((128, 128), Image.Resampling.NEAREST)
    pixels.save(file := io.BytesIO(), format)
    return file.getvalue()


def writes(name, data):
    return lambda: Path("in", name).write_bytes(data)


@pytest.mark.parametrize("out", [None, "out"])
@pytest.mark.parametrize("format", ["PNG", "JPEG", "BMP", "TIFF"])
def test_half_a_file_is_waited_for(model, clock, out, format):
    whole, name = content("red", format), f"a.{format.lower()}"
    clock.planned = {
        2: writes(name, b""),
        5: writes(name, whole[: len(whole) // 2]),
        7: writes("b.png", content("blue")),
        15: writes(name, whole),
    }
    answers = watched(model, clock, out=out)
    assert answers == [("b.png", ("blue",), 7 + SETTLED), (name, ("red",), 15 + SETTLED)]


def test_a_jpeg_whose_room_was_taken_in_advance_is_waited_for(model, clock):
    whole = content("red", "JPEG")
    blank = whole[: 2 * len(whole) // 3].ljust(len(whole), b"\0")
    clock.planned = {1: writes("a.jpg", blank), 9: writes("a.jpg", whole)}
    assert watched(model, clock) == [("a.jpg", ("red",), 9 + SETTLED)]


def test_a_jpeg_that_could_be_read_without_its_end_is_waited_for(model, clock):
    whole = content("red", "JPEG")
    clock.planned = {
        1: writes("a.jpg", whole[:-4]),
        2: writes("b.jpg", whole[:-4]),
        9: writes("a.jpg", whole),
    }
    answers = watched(model, clock)
    assert answers == [("a.jpg", ("red",), 9 + SETTLED), ("b.jpg", ("red",), 2 + PATIENCE)]


def test_half_a_clip_is_waited_for(model, clock):
    write_clip(Path("c.avi"), [draw("" if n < 40 else "red", n)[0] for n in range(50)])
    whole = Path("c.avi").read_bytes()
    clock.planned = {1: writes("c.avi", whole[: 2 * len(whole) // 3]), 9: writes("c.avi", whole)}
    assert watched(model, clock) == [("c.avi", ("red",), 9 + PATIENCE)]


def test_files_that_were_still_waited_for_are_named_at_the_stop(model, clock):
    clock.planned = {1: writes("a.png", content("red")), 95: writes("b.png", b"")}
    with pytest.warns(UserWarning, match=r"still being written: 1 file \(b.png\)"):
        assert [name for name, *_ in watched(model, clock, out="out")] == ["a.png"]


def test_a_file_that_is_never_finished_is_told_once_and_may_still_be_mended(model, clock):
    clock.planned = {
        1: writes("a.png", b""),
        2: writes("b.png", b""),
        50: writes("a.png", content("red")),
    }
    with pytest.warns(UserWarning, match="Skipped"):
        answers = watched(model, clock, out="out")
    assert answers == [
        ("a.png", "an empty file", 1 + PATIENCE),
        ("b.png", "an empty file", 2 + PATIENCE),
        ("a.png", ("red",), 50 + SETTLED),
    ]
    rows = read_rows(Path("out/pictures.csv"))
    assert [(row["picture"], row["decision"]) for row in rows] == [
        ("a.png", "fail"),
        ("b.png", "hold"),
    ]


def test_a_file_that_is_renamed_when_whole_is_answered_under_that_name(model, clock):
    clock.planned = {
        1: writes("a.part", content("red")),
        5: lambda: Path("in/a.part").rename("in/a.png"),
    }
    assert [name for name, *_ in watched(model, clock)] == ["a.png"]


def test_the_folder_is_written_meanwhile_and_keeps_files_that_have_gone(model, clock, colours):
    seen = []
    clock.planned = {
        1: writes("a.png", content("red")),
        3: lambda: write_clip(Path("in/c.avi"), [draw("green", 100)[0]] * 12),
        9 + PATIENCE: lambda: seen.extend(whatwhere.Results("out")),
        10 + PATIENCE: lambda: [Path("in", name).unlink() for name in ("a.png", "c.avi")],
        11 + PATIENCE: writes("b.png", content("blue")),
    }
    assert [name for name, *_ in watched(model, clock, out="out")] == ["a.png", "c.avi", "b.png"]
    clock.now, clock.planned = 0, {5: writes("d.png", content(""))}
    colours.clear()
    assert [name for name, *_ in watched(model, clock, out="out")] == ["b.png", "d.png"]
    # One is the picture that warms it up.
    assert colours.count(("describe", None)) == 2
    *first, b, d = whatwhere.Results("out")
    assert (first, b.labels, d.labels, len(seen) > 2) == (seen, ("blue",), (), True)
    assert not Path("out/earlier").exists()


def test_closing_the_iterator_writes_the_folder(model, clock):
    for colour in ("blue", "red"):
        writes(f"{colour}.png", content(colour))()
    with closing(model.stream("in", watch=True, out="out", jobs=1)) as answers:
        taken = list(islice(answers, 2))
    assert list(whatwhere.Results("out")) == taken


def test_a_share_that_drops_out_and_a_table_in_the_way_stop_nothing(model, clock):
    clock.planned = {
        1: writes("a.png", content("red")),
        5: lambda: Path("in").rename("away"),
        9: lambda: Path("away").rename("in"),
        10: lambda: shutil.copy("out/pictures.csv", "saved.csv"),
        11: lambda: Path("out/pictures.csv").write_text("edited"),
        12: writes("b.png", content("blue")),
        30: lambda: Path("saved.csv").replace("out/pictures.csv"),
    }
    with pytest.warns(UserWarning, match="Still watching") as warned:
        assert [name for name, *_ in watched(model, clock, out="out")] == ["a.png", "b.png"]
    assert [each.category for each in warned].count(UserWarning) == 2
    assert len(whatwhere.Results("out")) == 2


def test_the_command_stops_with_ctrl_c(model, clock, cli):
    clock.planned = {1: writes("a.png", content("red"))}
    done = cli("predict", "model", "in", "--watch", "-o", "out", "-j1")
    assert (done.code, done.out.count("\n"), len(whatwhere.Results("out"))) == (130, 1, 1)


@pytest.mark.parametrize("words", [["data/labels.csv"], ["absent"], ["in", "--bursts", "5"]])
def test_what_cannot_be_watched(model, cli, words):
    done = cli("predict", "model", *words, "--watch")
    assert (done.code, "--watch" in done.err) == (2, True)
