"""What ``whatwhere open`` refuses, and how it starts and ends."""

import os
import shutil
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from colours import QUICK, write_colours

import whatwhere
from whatwhere.data import read_dataset
from whatwhere.outputs.formats.writers import WRITERS
from whatwhere.workspace.boundary import OUTSIDE, Boundary
from whatwhere.workspace.folders import place_for
from whatwhere.workspace.following import FORMATS
from whatwhere.workspace.preview import read_labelled
from whatwhere.workspace.results import answers_for


def ask(address, page, form=None, **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    connection.request("POST" if form else "GET", page, form and urlencode(form), headers)
    answer = connection.getresponse()
    answer.text = answer.read().decode(errors="replace")
    connection.close()
    return answer


def ending(address):
    """The job's page, once it has ended."""
    while "true" in ask(address, "/job.json?since=99").text:
        time.sleep(0.05)
    return ask(address, "/job")


@pytest.fixture
def elsewhere(tmp_path):
    """A table with its pictures, beside the project and with a name that starts alike."""
    return write_colours(tmp_path / "project-private").parent


def test_no_address_leads_out_of_the_folder(opened, project, elsewhere):
    (project / "link").symlink_to(elsewhere)
    (project / "link.png").symlink_to(elsewhere / "0.png")
    (project / "notes.csv").write_text("secret")
    address = opened().address
    assert ask(address, "/").text.count("A link that leads out") == 2
    ways = ["../project-private/0.png", "%2E%2E/project-private/0.png", "link/0.png", "link.png"]
    for way in [*ways, str(elsewhere / "0.png"), "\0"]:
        for page in ("/?path", "/thumbnail?path", "/data?path", "/results?out", "/review?out"):
            assert ask(address, page + urlencode({"": way})).status == 403, (page, way)
        assert ask(address, "/label", {"path": way}).status == 403
    assert {ask(address, f"/files/{way}").status for way in ways} == {403}
    assert ask(address, "/files/notes.csv").status == 404
    assert ask(address, "/files/new/24.png").status == 200


def test_no_data_leads_out_of_the_folder(opened, project, elsewhere):
    (project / "table.csv").write_text("picture,labels\n../project-private/0.png,red\n")
    (project / "squares" / "more").symlink_to(elsewhere)
    (project / "new" / "link.png").symlink_to(elsewhere / "0.png")
    (elsewhere / "list.txt").write_text("secret.png\n")
    (project / "data.yaml").write_text(f"path: {elsewhere}\ntrain: list.txt\nnames: [red]\n")
    address = opened().address
    for data in ("table.csv", "squares", "new", "data.yaml"):
        page = ask(address, f"/data?path={data}").text
        assert OUTSIDE in page and 'id="go"' not in page and "secret" not in page, data
    ask(address, "/label", {"path": "table.csv"})
    assert OUTSIDE in ending(address).text
    assert not (project / "whatwhere-results").exists()


def test_results_of_pictures_elsewhere_open_no_picture(opened, project, elsewhere):
    whatwhere.label(elsewhere / "labels.csv", project / "out", **QUICK)
    address = opened().address
    page = ask(address, "/results?out=out").text
    assert OUTSIDE in page and 'id="review"' not in page and 'id="new"' in page
    for page in ("/review", "/audit", "/latest", "/outlined/0"):
        assert ask(address, f"{page}?out=out").status == 403
    report = ask(address, "/files/out/report/index.html")
    assert "script-src 'sha256-" in report.headers["Content-Security-Policy"]


def test_learning_again_does_not_follow_a_link_that_the_data_has_gained(opened, project, elsewhere):
    whatwhere.label(project / "squares", project / "out", **QUICK)
    (project / "squares" / "red" / "link.png").symlink_to(elsewhere / "0.png")
    address = opened().address
    ask(address, "/learn", {"out": "out"})
    assert "squares/red/link.png" in (page := ending(address).text) and OUTSIDE in page
    assert len(whatwhere.Results(project / "out")) == 24


def test_other_sites_are_refused(opened):
    address = opened().address
    assert urlsplit(address).hostname == "127.0.0.1"
    assert ask(address, "/label", {"path": "squares"}, Origin="http://other.test").status == 403
    assert ask(address, "/data", **{"Sec-Fetch-Site": "same-site"}).status == 403
    renamed = ask(address, "/", Host="other.test")
    assert renamed.status == 400 and "project" not in renamed.text
    assert "frame-ancestors 'none'" in ask(address, "/").headers["Content-Security-Policy"]
    assert ask(address, "/job").headers["Location"] == "/"


def test_new_results_never_replace_others(project, colours):
    boundary, home = Boundary(project), project.resolve() / "whatwhere-results"
    model = whatwhere.label(project / "squares", place_for("a", boundary), **QUICK).out
    assert (model, place_for("a", boundary)) == (home / "a", home / "a (2)")
    whatwhere.load(model / "model.whatwhere").predict(project / "new", out=home / "b", jobs=1)
    for pictures, name in (("new", "b"), ("squares", "b (2)")):
        place = place_for("b", boundary, lambda out, p=pictures: answers_for(out, project / p))
        assert place == home / name


def test_the_results_are_no_part_of_data_that_they_lie_in(opened, project):
    shutil.rmtree(project / "new")
    out = project / "whatwhere-results" / "first"
    whatwhere.label(project / "squares", out, format="overlays", background="empty", **QUICK)
    assert "has 24 pictures of 1 class" in ask(opened().address, "/data").text


@pytest.mark.parametrize("kind", ["yolo", "voc"])
def test_another_tools_data_set_is_read_whole_from_within_its_own_folder(project, colours, kind):
    out = whatwhere.label(project / "squares", project / "out", background="empty", **QUICK)
    data = whatwhere.export(out, project / kind, format=kind).folder.resolve()
    dataset = read_labelled(data, {}, Boundary(data))
    assert len(dataset.entries) == 24 and dataset.entries == read_dataset(data).entries


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_no_unicode_can_be_chosen(opened, project):
    (project / "new").rename(project / os.fsdecode(b"gr\xf6\xdfe"))
    address = opened().address
    assert "/data?path=gr%25F6%25DFe" in ask(address, "/").text
    assert "has 4 pictures" in ask(address, "/data?path=gr%25F6%25DFe").text
    assert ask(address, "/files/gr%F6%DFe/24.png").status == 200


def test_every_export_is_offered():
    assert sorted(name for own in FORMATS.values() for name in own) == sorted(WRITERS)


def test_closing_stops_the_job_and_gives_up_the_port(opened):
    with opened(pause=1.0) as workspace:
        ask(workspace.address, "/label", {"path": "squares"})
        runner = workspace._desk.runner
    assert runner._process.poll() not in (None, 0)
    port = urlsplit(workspace.address).port
    whatwhere.open(runner._root, port=port, browser=False, method="colours").close()


def test_wrong_usage_is_told_before_anything_is_served(cli, project):
    for arguments, words in (
        ([project / "nowhere"], "is not a folder"),
        ([project, "--method", "deeep"], "There is no method deeep"),
        ([project, "--jobs", "0"], "--jobs is a number of cores"),
    ):
        finished = cli("open", *arguments, "--no-browser")
        assert finished.code == 2 and words in finished.err


def test_a_star_import_leaves_the_built_in_open():
    assert "open" not in whatwhere.__all__ and "open" in dir(whatwhere)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_the_command_serves_the_working_folder_until_ctrl_c(project):
    script = Path(__file__).parents[1] / "colours.py"
    command = [sys.executable, script, "open", "--no-browser", "--method", "colours"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "Use squares" in ask(process.stdout.readline().strip(), "/").text
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
