"""What Windows does differently, simulated."""

import errno
import io
import mimetypes
import os
import sqlite3
import sys
from pathlib import Path

import psutil
import pytest
from colours import PLAIN, QUICK, files_of, write_colours

import whatwhere
from whatwhere import WhatwhereError
from whatwhere.review.app import create_app


@pytest.fixture
def out(colours, tmp_path, monkeypatch):
    """A finished job, whose table has changed since."""
    monkeypatch.setattr("whatwhere.runtime.atomic._WAITS", (0, 0))
    folder = whatwhere.label(write_colours(tmp_path / "data"), tmp_path / "out", **QUICK).out
    write_colours(tmp_path / "data", [("red", "blue"), *PLAIN[1:]])
    return folder


def again(out):
    return whatwhere.label(out.parent / "data/labels.csv", out, **QUICK)


def refuse(monkeypatch, owner, name, when, error=errno.EACCES):
    real = getattr(owner, name)

    def refusing(*arguments, **options):
        if when(*arguments):
            raise OSError(error, "Access is denied")
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, refusing)


def results(out):
    return {name: content for name, content in files_of(out).items() if name[0] != "."}


def test_no_database_is_opened_by_an_address(out, monkeypatch):
    """That of a file on a share has a host in it, which SQLite refuses."""
    refuse(monkeypatch, sqlite3, "connect", lambda name: str(name).startswith("file:"))
    exported = whatwhere.export(again(out), format="coco")
    assert (exported.pictures, list(dict(exported.left_out))) == (23, ["0.png"])


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("held", ["pictures.csv", "suspects.csv", "results.sqlite"])
def test_a_file_that_is_held_open_leaves_every_result_as_it_was(out, monkeypatch, held, links):
    before = results(out)
    with monkeypatch.context() as patch:
        refuse(patch, Path, "replace", lambda *paths: out / held in paths)
        refuse(patch, Path, "hardlink_to", lambda *_: not links, errno.EINVAL)
        with pytest.raises(WhatwhereError, match=rf"{held} could not.*untouched.*Excel"):
            again(out)
    assert results(out) == before
    assert again(out).suspects


def test_a_file_that_is_held_for_a_moment_is_waited_for(out, monkeypatch):
    tries = iter([True, True])
    refuse(monkeypatch, Path, "replace", lambda _, to: to.name == "pictures.csv" and next(tries, 0))
    assert again(out).suspects


def test_a_table_that_is_open_in_excel_stops_the_job_before_the_work(out, monkeypatch, colours):
    colours.clear()
    refuse(monkeypatch, Path, "open", lambda *given: given == (out / "pictures.csv", "rb+"))
    with pytest.raises(WhatwhereError, match=r"pictures\.csv.*Excel"):
        again(out)
    assert not colours


def test_the_review_holds_no_file_open_and_follows_a_new_job(out):
    client = create_app(out).test_client()
    content = client.get("/api/queue?label=red").json["pictures"][0]
    assert client.get(f"/api/pictures/{content}").status_code == 200
    assert not [file for file in psutil.Process().open_files() if str(out) in file.path]
    again(out)
    assert len(client.get("/api/queue?label=red").json["pictures"]) == 5


def test_results_are_made_in_no_private_folder(out, monkeypatch):
    """Windows gives a folder of mode 700 permissions that its files keep when they move."""
    refuse(monkeypatch, os, "mkdir", lambda _, mode=0o777: mode != 0o777, errno.EIO)
    assert whatwhere.export(again(out), format="yolo").pictures


def test_a_forbidden_folder_is_refused_though_it_claims_to_be_writable(out, monkeypatch, colours):
    colours.clear()
    refuse(monkeypatch, os, "mkdir", lambda path, *_: out in Path(path).parents)
    with pytest.raises(WhatwhereError, match="may not be written to"):
        again(out)
    assert not colours


def test_scripts_are_served_as_scripts_whatever_the_registry_says(out, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    assert mimetypes.guess_type("review.js")[0] == "text/plain"
    with create_app(out).test_client().get("/static/review.js") as response:
        assert response.mimetype == "text/javascript"


def test_a_class_in_another_script_is_printed_to_a_file_in_a_code_page(
    cli, colours, tmp_path, monkeypatch
):
    table = write_colours(tmp_path)
    table.write_text(table.read_text().replace("red", "\u72d0"), "utf-8")
    out = whatwhere.label(table, tmp_path / "out", **QUICK).out
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert cli("evaluate", out).code == 0
    sys.stdout.flush()
    assert b"\\u72d0" in written.getvalue()
