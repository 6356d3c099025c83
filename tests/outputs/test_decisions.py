import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from whatwhere.errors import WhatwhereError
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.review_file import StaleDecisionError
from whatwhere.results import Box, Mask, Object, Result


def block(label, x0, y0, x1, y1, score=1.0):
    inside = np.zeros((30, 40), bool)
    inside[y0:y1, x0:x1] = True
    return Object(label, score, Mask.from_array(inside))


CAT = Decision("a.jpg", Verdict.CORRECTED, ("cat",), (block("cat", 2, 3, 12, 9),))
REJECTED = Decision("b.jpg", Verdict.REJECTED)


def test_reading_creates_no_file(tmp_path):
    decisions = Decisions(tmp_path)
    assert (decisions.all(), decisions.verdicts(), decisions.get("a")) == ({}, {}, None)
    assert not list(tmp_path.iterdir())


def test_the_latest_decision_stands_and_undo_brings_back_the_one_before(tmp_path):
    decisions = Decisions(tmp_path)
    decisions.record({"a": CAT})
    first = decisions.get("a")
    assert first == replace(CAT, revision=1)

    decisions.record({"a": replace(REJECTED, revision=first.revision), "b": CAT})
    assert decisions.verdicts() == {"a": Verdict.REJECTED, "b": Verdict.CORRECTED}

    assert decisions.undo() == ["a", "b"]
    assert Decisions(tmp_path).all() == {"a": first}
    assert decisions.undo() == ["a"]
    assert (decisions.undo(), decisions.all()) == ([], {})


def test_a_step_with_one_stale_decision_records_nothing(tmp_path):
    decisions = Decisions(tmp_path)
    decisions.record({"a": CAT})
    with pytest.raises(StaleDecisionError, match=r"b\.jpg was decided elsewhere"):
        decisions.record({"c": CAT, "a": REJECTED})
    assert decisions.verdicts() == {"a": Verdict.CORRECTED}


def test_of_many_writers_one_wins_each_picture(tmp_path):
    def decide(turn):
        try:
            Decisions(tmp_path).record({str(turn // 4): CAT})
        except StaleDecisionError:
            return False
        return len(Decisions(tmp_path).all()) > 0

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(decide, range(20))) == 5
    assert len(Decisions(tmp_path).all()) == 5


def test_a_kill_keeps_what_was_recorded_and_drops_the_half_written_step(tmp_path):
    script = """if True:
        import os, sys, pathlib
        from whatwhere.outputs.decisions import Decision, Decisions, Verdict

        class Dying(dict):
            def items(self):
                yield from super().items()
                os._exit(9)

        decisions = Decisions(pathlib.Path(sys.argv[1]))
        decisions.record({"kept": Decision("a.jpg", Verdict.ACCEPTED)})
        decisions.record(Dying(lost=Decision("b.jpg", Verdict.ACCEPTED)))
    """
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert Decisions(tmp_path).verdicts() == {"kept": Verdict.ACCEPTED}


def test_decisions_change_results():
    result = Result("a.jpg", 40, 30, ("dog",), {"dog": 0.9}, (block("dog", 0, 0, 5, 5, 0.4),))
    assert CAT.apply(result) == replace(result, labels=("cat",), objects=CAT.objects)
    assert REJECTED.apply(result) == replace(result, objects=())


def test_corrections_leave_out_rejections(tmp_path):
    two_cats = replace(CAT, objects=(*CAT.objects, block("cat", 20, 20, 30, 25)))
    background = Decision("d.jpg", Verdict.CORRECTED)
    decisions = Decisions(tmp_path)
    decisions.record({"a": two_cats, "b": REJECTED, "d": background})
    corrections = decisions.corrections()
    assert {content: lesson.labels for content, lesson in corrections.items()} == {
        "a": ("cat",),
        "d": (),
    }
    assert corrections["a"].outlines()["cat"].area == 60 + 50


def test_any_step_is_undone_and_redone_unless_its_picture_was_decided_again(tmp_path):
    decisions = Decisions(tmp_path)
    first, _ = decisions.record({"a": CAT}), decisions.record({"b": CAT})
    assert (decisions.undo(first), list(decisions.all())) == (["a"], ["b"])
    assert (decisions.redo(first), list(decisions.all())) == (["a"], ["a", "b"])
    decisions.record({"a": replace(REJECTED, revision=first)})
    with pytest.raises(StaleDecisionError):
        decisions.undo(first)
    assert decisions.verdicts()["a"] == "rejected"


def test_a_rename_reaches_earlier_decisions_and_not_a_later_class_of_that_name(tmp_path):
    decisions = Decisions(tmp_path)
    decisions.record({"a": CAT})
    decisions.name_class("lynx", "cat")
    decisions.name_class("cat")
    decisions.record({"b": CAT})
    found = [(each.labels, each.objects[0].label) for each in decisions.all().values()]
    assert found == [(("lynx",), "lynx"), (("cat",), "cat")]


def test_format_1_stays_readable(tmp_path):
    shutil.copy(Path(__file__).with_name("decisions-1.sqlite"), tmp_path / "decisions.sqlite")
    decisions = Decisions(tmp_path)
    assert decisions.verdicts() == {"a": "corrected", "b": "rejected", "c": "accepted"}
    assert [(o.label, o.box) for o in decisions.get("a").objects] == [("cat", Box(2, 3, 12, 9))]
    assert decisions.undo() == ["b", "c"]


def test_format_1_is_raised_by_the_first_change_alone_and_keeps_its_decisions(tmp_path):
    original = Path(__file__).with_name("decisions-1.sqlite")
    decisions = Decisions(tmp_path)
    shutil.copy(original, decisions.path)
    before = decisions.all()
    with pytest.raises(StaleDecisionError):
        decisions.record({"a": CAT})
    assert decisions.class_changes() == []
    assert decisions.path.read_bytes() == original.read_bytes()

    decisions.name_class("dog")
    assert decisions.all() == before
    decisions.name_class("lynx", "cat")
    assert decisions.get("a").labels == ("lynx",)
    with closing(sqlite3.connect(decisions.path)) as log:
        assert log.execute("PRAGMA user_version").fetchone() == (3,)


def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path):
    decisions = Decisions(tmp_path)
    with closing(sqlite3.connect(decisions.path)) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(WhatwhereError, match=r"format 99.*Upgrade"):
        decisions.record({"a": CAT})

    decisions.path.write_text("my own notes, " * 20)
    with pytest.raises(WhatwhereError, match=r"decisions\.sqlite: file is not a database"):
        decisions.record({"a": CAT})
    assert decisions.path.read_text() == "my own notes, " * 20


def test_an_emptied_file_or_a_damaged_row_is_not_taken_for_no_decisions(tmp_path):
    decisions = Decisions(tmp_path)
    decisions.record({"a": CAT})
    with closing(sqlite3.connect(decisions.path)) as log, log:
        log.execute("UPDATE log SET objects = substr(objects, 1, 9)")
    with pytest.raises(WhatwhereError, match="restore it from a backup"):
        decisions.all()
    decisions.path.write_bytes(b"")
    for use in (decisions.all, decisions.undo):
        with pytest.raises(WhatwhereError, match="is empty"):
            use()
