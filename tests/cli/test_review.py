import json
import shutil
import socket
import subprocess
import sys
from urllib.request import ProxyHandler, Request, build_opener

from staged_jobs import THREE, scene_record, stage

from whatwhere.outputs.decisions import Decisions
from whatwhere.review.app import create_app


def call(address, body=None):
    request = Request(address, body and json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        return json.load(response)


def test_the_command_serves_on_loopback_and_a_decision_survives_a_kill(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:1])
    out = stage(tmp_path, [record])
    program = "from whatwhere.cli import main; main()"
    command = [sys.executable, "-c", program, "review", out, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            view = call(f"{address}api/pictures/{record.digest}")
            call(f"{address}api/decisions", {"decisions": [view | {"verdict": "rejected"}]})
        finally:
            server.kill()
    assert Decisions(out).verdicts() == {record.digest: "rejected"}


def test_a_taken_port_and_a_wrong_folder_are_named(cli, tmp_path):
    out = stage(tmp_path, [scene_record(tmp_path, 0, THREE[:1])])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        finished = cli("review", out, "--port", taken.getsockname()[1])
    assert (finished.code, "cannot be used" in finished.err) == (1, True)
    assert "is not a results folder" in cli("review", tmp_path).err


def test_a_rerun_keeps_a_correction_and_export_takes_it(cli, scenes, labelled, tmp_path):
    out = shutil.copytree(labelled, tmp_path / "out")
    client = create_app(out).test_client()
    content = client.get(f"/api/queue?label={THREE[0]}").json["pictures"][0]
    view = client.get(f"/api/pictures/{content}").json
    edits = [{"do": "clear"}, {"do": "add", "label": THREE[1], "x": 0.5, "y": 0.5, "size": 0}]
    decision = view | {"verdict": "accepted", "edits": edits}
    client.post("/api/decisions", json={"decisions": [decision]})
    [corrected] = Decisions(out).get(content).objects

    assert (
        cli(
            "label",
            scenes.table,
            "-o",
            out,
            "--set",
            "tokens=64",
            "--set",
            "segmenter=none",
            "--jobs",
            1,
        ).code
        == 0
    )
    after = client.get(f"/api/pictures/{content}").json
    assert (after["state"], after["given"]) == ("corrected", [THREE[1]])
    exported = tmp_path / "coco"
    assert cli("export", out, "--format", "coco", "--accepted", "-o", exported).code == 0
    files = [json.loads(path.read_text()) for path in exported.rglob("[!.]*.json")]
    [annotation] = [found for file in files for found in file["annotations"]]
    assert annotation["area"] == corrected.mask.area
