import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.stores import write_store
from whatwhere.data.dataset import Entry
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.records import Job, Record, Skipped, Suspect
from whatwhere.outputs.store import FILE_NAME, Store
from whatwhere.results import Candidate, Mask, Object, Result

MASK = Mask.from_array(np.eye(4, 6, dtype=bool))


def job(root):
    return Job("label", "toy", ("007", "猫"), root, {"007": 0.5, "猫": 0.25}, notes=("Hello.",))


def record(root, name="a/b.png", labels=frozenset({"猫"})):
    result = Result(
        name,
        6,
        4,
        ("猫",),
        {"007": 0.1, "猫": 0.7},
        (Object("猫", 0.6, MASK),),
        Object("unusual", 0.3, MASK),
        (Candidate(MASK, {"猫": 0.9}),),
    )
    entry = Entry(name, root / name, labels, "site", {"note": "=1+1"})
    return Record(entry, "ab" * 32, result, {"007": 0.2, "猫": 0.3} if labels else None)


def test_everything_comes_back(tmp_path):
    records = [
        record(tmp_path),
        record(tmp_path, "caf\udce9.png", frozenset()),
        record(tmp_path, "c.png", None),
    ]
    records[2] = replace(records[2], entry=replace(records[2].entry, path=tmp_path.parent / "c"))
    skipped, suspects = (Skipped("d.png", "empty"),), (Suspect(0, "a/b.png", ("猫",), (), 0.9),)
    write_store(tmp_path / "o?u#t", job(tmp_path), records, skipped, suspects)
    with Store(tmp_path / "o?u#t") as store:
        assert (store.job, store.skipped, store.suspects) == (job(tmp_path), skipped, suspects)
        assert [store[i] for i in range(len(store))] == records
        assert list(store.records()) == [
            replace(r, result=replace(r.result, candidates=())) for r in records
        ]
        with pytest.raises(IndexError):
            store[3]


def test_records_span_pages_in_order(tmp_path):
    names = [f"{i}.png" for i in range(600)]
    write_store(tmp_path, job(tmp_path), (record(tmp_path, name) for name in names))
    with Store(tmp_path) as store:
        assert [r.entry.name for r in store.records()] == names


def test_pictures_and_results_may_move_together(tmp_path):
    data = tmp_path / "old/data"
    data.mkdir(parents=True)
    write_store(tmp_path / "old/out", job(data), [record(data)])
    shutil.move(tmp_path / "old", tmp_path / "new")
    with Store(tmp_path / "new/out") as store:
        assert store[0].entry.path == tmp_path / "new/data/a/b.png"


@pytest.mark.parametrize(
    ("pragma", "message"), [("user_version = 99", "Upgrade"), ("application_id = 0", "not written")]
)
def test_newer_and_foreign_stores_are_refused(tmp_path, pragma, message):
    write_store(tmp_path, job(tmp_path), [])
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.execute(f"PRAGMA {pragma}")
    with pytest.raises(WhatwhereError, match=message):
        Store(tmp_path)


def test_a_file_of_a_results_folder_points_to_the_folder(tmp_path):
    write_store(tmp_path, job(tmp_path), [])
    with pytest.raises(WhatwhereError, match=f"Give its results folder, {tmp_path}"):
        Store(tmp_path / FILE_NAME)


def test_missing_and_damaged_stores_are_refused(tmp_path):
    with pytest.raises(WhatwhereError, match="not a results folder"):
        Store(tmp_path)
    (tmp_path / FILE_NAME).write_text("This is no database. " * 20)
    with pytest.raises(WhatwhereError, match="damaged"):
        Store(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        """UPDATE pictures SET json = replace(json, '"width": 6', '"width": 7')""",
        "UPDATE pictures SET scores = held_out",
        "DELETE FROM pictures WHERE id = 1",
        "DELETE FROM pictures WHERE id = 2",
        "UPDATE candidates SET deflated_json = substr(deflated_json, 1, 20)",
        "UPDATE summary SET json = replace(json, '007', '008')",
        "DELETE FROM summary",
    ],
)
def test_damage_that_sqlite_does_not_notice_is_refused(tmp_path, damage):
    write_store(tmp_path, job(tmp_path), [record(tmp_path)] * 3)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection, connection:
        connection.execute(damage)
    with pytest.raises(WhatwhereError, match="damaged"), Store(tmp_path) as store:
        [*store.records(), store[0]]


def test_damage_in_format_1_is_told_by_the_receipt(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "stored/format-1/out", tmp_path / "out")
    content = (out / FILE_NAME).read_bytes()
    (out / FILE_NAME).write_bytes(content.replace(b'"width": 128', b'"width": 127', 1))
    with pytest.raises(WhatwhereError, match="damaged"):
        Store(out)
