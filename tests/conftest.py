import os
from pathlib import Path
from typing import NamedTuple

import pytest
from browsing import chromium, watched_tab
from colours import Colours
from hypothesis import settings
from quick_settings import QUICK_SETTINGS

import whatwhere
from whatwhere.cli import main
from whatwhere.methods.registry import METHODS
from whatwhere.scenes import write_scenes

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_collection_modifyitems(items):
    """Files that are slow throughout come first, so that no worker is left alone with one."""
    items.sort(key=lambda item: not item.getparent(pytest.Module).get_closest_marker("slow"))


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """No test touches the user's own cache, or their notes of where weights lie."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("WHATWHERE_CACHE", str(folder))
        notes = tmp_path_factory.mktemp("notes")
        patch.setattr("whatwhere.networks.places._note", lambda key: notes / key)
        yield folder


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("WHATWHERE_DATA", beside))
    if not folder.is_dir():
        pytest.skip("needs the real data sets; set WHATWHERE_DATA")
    return folder


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Three classes of six pictures, six negative pictures and two unlabelled ones."""
    return write_scenes(tmp_path_factory.mktemp("scenes"), per_class=6, negatives=6, unlabelled=2)


@pytest.fixture(scope="session")
def labelled(scenes, tmp_path_factory):
    """The results folder of ``scenes``. Copy it before you change it."""
    out = tmp_path_factory.mktemp("labelled") / "out"
    return whatwhere.label(scenes.table, out, settings=QUICK_SETTINGS["deep"], jobs=1).out


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    with watched_tab(browser) as tab:
        yield tab


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def colours(monkeypatch, tmp_path):
    """Makes ``colours`` a method, with an empty cache. Yields the calls of its steps."""
    monkeypatch.setitem(METHODS, "colours", "colours:Colours")
    monkeypatch.setenv("WHATWHERE_CACHE", str(tmp_path / "cache"))
    Colours.calls.clear()
    return Colours.calls
