"""Runs the ``sh`` and ``python`` blocks of each page, in order, among generated scenes.

Lines that install, serve or need other hardware are not run; of those, a ``whatwhere`` line must
still parse. Methods are made small, except for the settings that a page gives.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main
from line_data import write_line
from quick_settings import QUICK_SETTINGS

import whatwhere
from benchmarks.screenshots import write_survey
from whatwhere.cli import make_app
from whatwhere.methods import registry

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
ONLY_PARSED = {"open", "audit", "review", "--cluster", "--device", "--backbone", "--watch"}
REDIRECTIONS = {"|", ">", "&&"}
OWN_DATA = {"inspection.md": write_line, "camera-traps.md": write_survey}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words and words[0] == "whatwhere":
            end = next((n for n, word in enumerate(words) if word in REDIRECTIONS), len(words))
            yield words[1:end]


@pytest.fixture
def desk(scenes, labelled, tmp_path, monkeypatch):
    """The working folder that the pages assume."""
    shutil.copytree(scenes.table.parent, tmp_path, dirs_exist_ok=True)
    shutil.copytree(labelled, tmp_path / "out")
    shutil.copytree(scenes.folder / "unlabelled", tmp_path / "new")
    shutil.copy(labelled / "model.whatwhere", tmp_path)
    shutil.copy(next((tmp_path / "new").iterdir()), tmp_path / "photo.jpg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("whatwhere.jobs.run.usable_cores", lambda: 1)
    small = QUICK_SETTINGS | {"deep": QUICK_SETTINGS["deep"] | {"steps": 40}}
    monkeypatch.setattr(
        "whatwhere.jobs.learning.make_method",
        lambda name, settings: registry.make_method(name, small[name] | (settings or {})),
    )


@each_page
def test_snippets_run(page, desk, cli):
    names = {}
    if page.name in OWN_DATA:
        OWN_DATA[page.name](Path(), each=6)
    for language, block in blocks(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        for words in commands(block) if language == "sh" else ():
            if ONLY_PARSED.intersection(words):
                typer.main.get_command(make_app()).commands[words[0]].make_context("", words[1:])
            else:
                finished = cli(*words)
                assert finished.code == 0, f"{shlex.join(words)}: {finished.err}"


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_reference_names_every_command_flag_and_function():
    reference = (ROOT / "docs" / "commands.md").read_text()
    found = typer.main.get_command(make_app()).commands
    flags = {o for c in found.values() for p in c.params for o in p.opts if o.startswith("--")}
    names = [*(f"whatwhere {name}" for name in found), *flags, *whatwhere.__all__]
    assert [name for name in names if name not in reference] == []


def test_every_screenshot_is_on_a_page():
    text = "".join(page.read_text() for page in PAGES)
    assert [p.name for p in ROOT.glob("docs/images/*") if f"images/{p.name})" not in text] == []
