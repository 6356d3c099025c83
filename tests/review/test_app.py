import io
import os
import shutil
import time
from dataclasses import replace

import pytest
from PIL import Image
from staged_jobs import THREE, scene_record, stage, with_result

from whatwhere.outputs.decisions import Decisions
from whatwhere.review.app import create_app


@pytest.fixture
def client(job):
    return create_app(job.out).test_client()


def decide(client, record, verdict="accepted", edits=(), seen=None, **request):
    seen = seen or client.get(f"/api/pictures/{record.digest}").json["seen"]
    decision = {"content": record.digest, "seen": seen, "verdict": verdict, "edits": edits}
    return client.post("/api/decisions", json={"decisions": [decision]}, **request)


def queue(client, **filters):
    return client.get("/api/queue", query_string=filters).json["pictures"]


def test_the_queue_is_least_sure_first_and_filters_by_class_and_state(client, job):
    digests = [record.digest for record in job.records]
    assert queue(client) == digests
    assert queue(client, label=THREE[1]) == digests[1::3]

    decide(client, job.records[2], "rejected")
    decide(client, job.records[3], edits=[{"do": "relabel", "object": 0, "label": THREE[1]}])
    assert queue(client) == digests[:2] + digests[4:]
    assert queue(client, state="rejected") == [digests[2]]
    assert queue(client, state="corrected", label=THREE[1]) == [digests[3]]
    assert queue(client, state="corrected", label=THREE[0]) == []
    assert queue(client, state="all") == digests


def test_a_correction_stays_one_when_it_is_accepted_again(client, job):
    decide(client, job.records[2], edits=[{"do": "clear"}])
    tally = decide(client, job.records[2]).json["tally"]
    assert tally == {"accepted": 0, "corrected": 1, "rejected": 0, "undecided": 14}
    assert Decisions(job.out).get(job.records[2].digest).labels == ()


def test_outlines_that_a_new_job_has_replaced_are_not_accepted_unseen(client, job):
    record = job.records[1]
    seen = client.get(f"/api/pictures/{record.digest}").json["seen"]
    stage(job.out.parent, job.truths)
    assert decide(client, record, seen=seen).status_code == 409
    assert decide(client, record).status_code == 200
    saved = Decisions(job.out).get(record.digest)
    assert saved.objects[0].mask == job.truths[1].result.objects[0].mask


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example"},
    ],
    ids=str,
)
def test_other_origins_and_host_names_can_neither_read_nor_decide(client, job, headers):
    record = job.records[0]
    assert decide(client, record, headers=headers).status_code in (400, 403)
    for path in ("/api/queue", f"/pictures/{record.digest}/small.jpg"):
        assert client.get(path, headers=headers).status_code in (400, 403)
        assert client.get(path, headers={"Origin": "http://localhost"}).status_code == 200
    assert not Decisions(job.out).all()


def test_only_the_jobs_pictures_are_served(tmp_path):
    ours, other = (scene_record(tmp_path, n, [THREE[0]]) for n in range(2))
    client = create_app(stage(tmp_path, [ours])).test_client()
    served = client.get(f"/pictures/{ours.digest}/large.jpg")
    assert Image.open(io.BytesIO(served.data)).size == (128, 96)
    for path in (
        f"/pictures/{other.digest}/large.jpg",
        f"/pictures/{other.entry.name}/large.jpg",
        "/static/../app.py",
        "/results.sqlite",
    ):
        assert client.get(path).status_code == 404

    shutil.copy(other.entry.path, ours.entry.path)
    assert "has changed" in client.get(f"/pictures/{ours.digest}/large.jpg").json["error"]


@pytest.mark.parametrize(
    "edit",
    [
        "click",
        {"do": "paint"},
        {"do": "remove", "object": 1},
        {"do": "remove", "object": -1},
        {"do": "relabel", "label": "unicorn"},
        {"do": "relabel", "label": ["a list"]},
        {"do": "click", "object": 0, "x": 1, "y": 0.5, "size": 0},
        {"do": "click", "object": 0, "x": "left", "y": 0.5, "size": 0},
        {"do": "step", "object": 0, "rank": 999},
        {"do": "point", "object": 0, "x": 0.5, "y": 0.5},
        {"do": "add", "label": THREE[0], "x": 0.5, "y": 0.5, "view": [0, 0, 2, 2]},
        {"do": "box", "object": 0, "box": [0.5, 0.5, 0.2, 0.9]},
        {"do": "frame", "object": 0, "box": "all"},
        {"do": "brush", "object": 0, "include": True, "points": [], "radius": 0.1},
        {"do": "brush", "object": 0, "include": True, "points": [[0.5]], "radius": 0.1},
        {"do": "join", "object": 0, "other": 0},
        {"do": "join", "object": 0, "other": 5},
    ],
    ids=str,
)
def test_a_senseless_edit_is_refused_and_nothing_is_saved(client, job, edit):
    assert decide(client, job.records[1], edits=[edit]).status_code == 400
    assert not Decisions(job.out).all()


def test_a_decision_that_cannot_be_written_is_an_error(client, job):
    seen = client.get(f"/api/pictures/{job.records[0].digest}").json["seen"]
    Decisions(job.out).path.mkdir()
    answer = decide(client, job.records[0], seen=seen)
    assert (answer.status_code, "decisions.sqlite" in answer.json["error"]) == (500, True)


def test_a_file_name_that_is_not_unicode_can_be_decided(tmp_path):
    record, name = scene_record(tmp_path, 0, [THREE[0]]), os.fsdecode(b"caf\xe9.jpg")
    record = with_result(replace(record, entry=replace(record.entry, name=name)), picture=name)
    client = create_app(stage(tmp_path, [record])).test_client()
    assert decide(client, record).status_code == 200


def test_a_class_is_added_used_and_renamed_and_an_unused_one_is_dropped(client, job):
    def classes():
        return [each["name"] for each in client.get("/api/job").json["classes"]]

    def status(path="", **body):
        return client.post(f"/api/classes{path}", json=body).status_code

    assert [status(name=name) for name in (" red  fox ", "typo")] == [200, 200]
    decide(client, job.records[2], edits=[{"do": "relabel", "object": 0, "label": "red fox"}])
    assert [status("/drop", name=name) for name in ("red fox", THREE[0], "typo")] == [400, 400, 200]
    assert [status(name="owl", old=THREE[0]), status(name="fox", old="red fox")] == [200, 200]
    assert classes() == ["owl", *THREE[1:], "fox"]
    assert queue(client, label="fox", state="all") == [job.records[2].digest]
    assert client.get(f"/api/pictures/{job.records[3].digest}").json["labels"] == ["owl"]
    assert {status(name=name) for name in ("", "OWL", "fox", "a;b", "?", "\0", 5)} == {400}


def test_a_segmenter_that_cannot_be_had_leaves_colour_edges_and_a_note(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:1])
    (tmp_path / "no weights").mkdir()
    out = stage(tmp_path, [record], settings={"segmenter": str(tmp_path / "no weights")})
    client = create_app(out).test_client()
    box = {"do": "box", "label": THREE[1], "box": [0.1, 0.1, 0.9, 0.9]}
    assert decide(client, record, edits=[box]).status_code == 200
    assert "colour edges" in client.get("/api/job").json["note"]


def test_examples_count_as_accepted(tmp_path):
    records = [replace(scene_record(tmp_path, n, THREE[:1]), example=not n) for n in range(2)]
    client = create_app(stage(tmp_path, records)).test_client()
    assert [queue(client, state="accepted"), queue(client)] == [[r.digest] for r in records]


@pytest.mark.slow
def test_learning_that_fails_or_cannot_be_done_says_why_and_replaces_nothing(tmp_path):
    records = [scene_record(tmp_path, 0, [])]
    client = create_app(out := stage(tmp_path, records)).test_client()
    before, status = (out / "results.sqlite").read_bytes(), client.post("/api/learning").json
    while status["state"] == "running":
        time.sleep(0.1)
        status = client.get("/api/job").json["learning"]
    assert (status["state"], bool(status["message"])) == ("failed", True)
    assert client.post("/api/learning").json["state"] == "running"
    assert client.post("/api/learning/stop").json["state"] == "idle"
    assert (out / "results.sqlite").read_bytes() == before

    stage(tmp_path, records, kind="predict")
    assert "--examples" in client.post("/api/learning").json["error"]


def test_a_class_keeps_its_place_and_colour_when_it_is_renamed_or_learned(client, job):
    def classes():
        return [(each["name"], each["colour"]) for each in client.get("/api/job").json["classes"]]

    client.post("/api/classes", json={"name": "aardvark"})
    before = classes()
    learned = tuple(sorted([*THREE, "aardvark"]))
    stage(
        job.out.parent, [scene_record(job.out.parent, 0, THREE, classes=learned)], classes=learned
    )
    assert classes() == before
    client.post("/api/classes", json={"name": "zebra", "old": before[0][0]})
    assert classes() == [("zebra", before[0][1]), *before[1:]]
