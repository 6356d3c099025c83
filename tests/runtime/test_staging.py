import errno
import threading
from pathlib import Path

import pytest

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.staging import staged


def export(folder, files, kind="yolo", then=None):
    with staged(folder, kind) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_text(text)
        if then:
            raise then


def content(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and not p.name.startswith(".whatwhere-"))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_an_export_replaces_the_last_one_and_nothing_else(tmp_path):
    export(tmp_path, {"train/a": "1", "train/b": "1"})
    export(tmp_path, {"other": "1"}, "coco")
    (tmp_path / "train/mine").write_text("mine")
    export(tmp_path, {"train/a": "2", "val/b": "2"})
    assert content(tmp_path) == {"train/a": "2", "val/b": "2", "train/mine": "mine", "other": "1"}


@pytest.mark.parametrize(
    ("name", "message"), [("new", "is in the way"), ("kept", "changed"), ("dropped", "changed")]
)
def test_a_persons_file_stops_the_export_before_anything_moves(tmp_path, name, message):
    export(tmp_path, {"a": "1", "kept": "1", "dropped": "1"})
    (tmp_path / name).write_text("mine")
    before = content(tmp_path)
    with pytest.raises(WhatwhereError, match=f"{name} .*{message}"):
        export(tmp_path, {"a": "2", "kept": "2", "new": "2"})
    assert content(tmp_path) == before


@pytest.mark.parametrize(
    ("cause", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), WhatwhereError)],
)
def test_an_interruption_or_a_full_disk_leaves_the_last_export_whole(tmp_path, cause, seen):
    export(tmp_path, {"a": "1"})
    with pytest.raises(seen):
        export(tmp_path, {"a": "2", "b": "2"}, then=cause)
    assert content(tmp_path) == {"a": "1"}


def test_the_next_export_mends_one_that_was_killed_among_its_moves(tmp_path, monkeypatch):
    export(tmp_path, {"a": "1", "b": "1", "c": "1"})
    moves, replace = [], Path.replace

    def dying(source, target):
        moves.append(target)
        if len(moves) == 3:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", dying)
    with pytest.raises(KeyboardInterrupt):
        export(tmp_path, {"a": "2", "b": "2"})
    assert sorted(content(tmp_path).values()) == ["1", "2"]
    export(tmp_path, {"a": "3", "b": "3"})
    assert content(tmp_path) == {"a": "3", "b": "3"}


def test_two_exports_at_once_leave_one_of_them_and_no_mixture(tmp_path, monkeypatch):
    first, second = {"train/a": "1", "val/b": "1"}, {"val/a": "2", "train/b": "2"}
    rival, replace = threading.Thread(target=export, args=(tmp_path, second)), Path.replace

    def overtaken(source, target):
        if target.name in "ab" and rival.ident is None:
            rival.start()
            rival.join(0.3)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", overtaken)
    export(tmp_path, first)
    rival.join()
    assert content(tmp_path) == second


def test_a_receipt_has_no_say_outside_its_folder(tmp_path):
    export(tmp_path / "to", {"a": "1"})
    (tmp_path / "to/a").rename(tmp_path / "a")
    (receipt,) = (tmp_path / "to").glob("*.json")
    receipt.write_text(receipt.read_text().replace('"a"', '"../a"'))
    export(tmp_path / "to", {"b": "1"})
    assert content(tmp_path) == {"a": "1", "to/b": "1"}
