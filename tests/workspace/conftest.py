import sys
from pathlib import Path

import pytest
from colours import COLOURS, draw
from PIL import Image

import whatwhere

WORKER = f"""
import sys
sys.path.append({str(Path(__file__).parents[1])!r})
from whatwhere.methods.registry import METHODS
METHODS["colours"] = "colours:Colours"
from whatwhere.workspace.worker import main
main()
"""


@pytest.fixture
def project(tmp_path):
    """``squares`` has class folders, and ``new`` has four pictures with no labels."""
    kinds = [(f"squares/{name}", name) for name in COLOURS] + [("squares/empty", "")]
    kinds = kinds * 6 + [("new", "red"), ("new", "blue")] * 2
    for number, (folder, shown) in enumerate(kinds):
        (place := tmp_path / "project" / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(draw(shown, number)[0]).save(place / f"{number}.png")
    return tmp_path / "project"


@pytest.fixture
def opened(project, colours, monkeypatch):
    """Opens the project with the method ``colours``, and closes it after the test."""
    monkeypatch.setattr("whatwhere.workspace.runner.COMMAND", (sys.executable, "-c", WORKER))
    workspaces = []

    def open_project(**settings):
        options = {"method": "colours", "settings": settings, "jobs": 1, "browser": False}
        workspaces.append(whatwhere.open(project, **options))
        return workspaces[-1]

    yield open_project
    for workspace in workspaces:
        workspace.close()
