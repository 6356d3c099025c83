"""The grid of objects, through the server's routes."""

import base64
import time
from dataclasses import replace

import numpy as np
import pytest
from plain_discs import BLUE, RED, disc_record
from staged_jobs import COLOUR_EDGES, stage, with_result

import whatwhere
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.decisions import Decisions
from whatwhere.review import seriation
from whatwhere.review.app import create_app
from whatwhere.review.crops import decoded

pytestmark = pytest.mark.usefixtures("by_colour")
CLASSES = "blue", "red"


@pytest.fixture
def records(tmp_path):
    """Each has a red and a blue disc, both called red, and a doubtful blue one."""
    records = []
    for number in range(4):
        record = disc_record(tmp_path, number, [RED, BLUE, BLUE])
        right, misnamed, faint = record.result.objects
        objects = (
            replace(right, score=0.9 - number / 10),
            replace(misnamed, label="red", score=0.85 - number / 10),
        )
        records.append(with_result(record, objects=objects, doubtful=(replace(faint, score=0.11),)))
    return records


@pytest.fixture
def out(tmp_path, records):
    return stage(tmp_path, records, classes=CLASSES, settings=COLOUR_EDGES)


@pytest.fixture
def client(out):
    return create_app(out).test_client()


def listing(client, **filters):
    while (listed := client.get("/api/objects", query_string={"wait": 1} | filters).json)[
        "unsorted"
    ]:
        time.sleep(0.01)
    return listed


def tiles_of(client, **filters):
    """By class and whether they are doubtful."""
    return {
        (group["label"], group["doubtful"]): client.post("/api/tiles", json=group).json["tiles"]
        for group in listing(client, **filters)["groups"]
    }


def is_blue(tile):
    pixels = decoded(base64.b64decode(tile["jpeg"]))
    return bool(pixels[len(pixels) // 2, pixels.shape[1] // 2].argmax() == 2)


def check(client, tiles, keep=True, **more):
    seen = {tile["name"]: tile["seen"] for tile in tiles}
    return client.post("/api/checks", json={"objects": seen, "keep": keep} | more)


def accept(client, record):
    view = client.get(f"/api/pictures/{record.digest}").json
    client.post("/api/decisions", json={"decisions": [view | {"verdict": "accepted", "edits": []}]})


def labels_given_out(out):
    return [sorted(found.label for found in result.objects) for result in whatwhere.Results(out)]


def test_like_ones_are_together_whatever_their_scores_and_the_doubtful_come_last(client):
    tiles = tiles_of(client)
    assert list(tiles) == [("red", False), ("blue", True)]
    assert np.count_nonzero(np.diff([is_blue(tile) for tile in tiles["red", False]])) == 1
    assert [tile["score"] for tile in tiles["blue", True]] == [0.11] * 4


def test_checks_rename_remove_and_add_in_what_is_given_out_until_they_are_undone(client, out):
    tiles = tiles_of(client)
    check(client, filter(is_blue, tiles["red", False]), label="blue")
    assert labels_given_out(out) == [["blue", "red"]] * 4
    check(client, [tile for tile in tiles["red", False] if not is_blue(tile)], keep=False)
    check(client, tiles["blue", True])
    assert labels_given_out(out) == [["blue", "blue"]] * 4
    assert tiles_of(client) == {}
    assert {key: len(own) for key, own in tiles_of(client, state="all").items()} == {
        ("blue", False): 8,
        ("red", False): 4,
    }
    assert client.get("/api/summary").json["counts"] == [
        {"label": "blue", "checked": 8, "unchecked": 0},
        {"label": "red", "checked": 0, "unchecked": 0},
    ]
    undone = [client.post("/api/undo", json={}).json for _ in range(3)]
    assert [len(each["objects"]) for each in undone] == [4, 4, 4]
    assert labels_given_out(out) == [["red", "red"]] * 4


def test_accepting_a_picture_accepts_what_was_found_and_no_doubtful_candidate(client, out, records):
    accept(client, records[0])
    decision = Decisions(out).get(records[0].digest)
    assert decision.verdict == "accepted"
    assert [o.mask for o in decision.objects] == [o.mask for o in records[0].result.objects]
    assert all(
        tile["content"] != records[0].digest for own in tiles_of(client).values() for tile in own
    )


def test_a_picture_is_accepted_as_its_checks_left_it(client, out, records):
    check(client, filter(is_blue, tiles_of(client)["red", False]), label="blue")
    accept(client, records[0])
    decision = Decisions(out).get(records[0].digest)
    assert (decision.verdict, sorted(o.label for o in decision.objects)) == (
        "corrected",
        ["blue", "red"],
    )


def test_two_names_on_one_spot_are_told_and_accepting_one_settles_both(tmp_path):
    record = disc_record(tmp_path, 0, [RED])
    [found] = record.result.objects
    record = with_result(record, objects=(found, replace(found, label="blue")))
    client = create_app(out := stage(tmp_path, [record], classes=CLASSES)).test_client()
    tiles = tiles_of(client)
    assert [tile["doubles"] for own in tiles.values() for tile in own] == [["red"], ["blue"]]
    check(client, tiles["blue", False], label="red")
    assert labels_given_out(out) == [["red"]]
    assert tiles_of(client) == {}


def test_a_check_on_what_has_changed_elsewhere_is_refused_whole(client, out, records):
    tiles = tiles_of(client)["red", False]
    check(client, tiles[:1], keep=False)
    before = labels_given_out(out)
    assert check(client, tiles, label="blue").status_code == 409
    accept(client, next(each for each in records if each.digest == tiles[-1]["content"]))
    assert check(client, tiles[1:], label="blue").status_code == 409
    assert check(client, tiles[1:2], label="green").status_code == 400
    assert labels_given_out(out) == before


def test_a_lost_picture_spoils_only_its_own_tiles(client, records):
    records[0].entry.path.unlink()
    faulty = [tile for tile in tiles_of(client)["red", False] if tile["fault"]]
    assert [tile["content"] for tile in faulty] == [records[0].digest] * 2


def test_without_a_backbone_the_order_is_by_score_and_the_page_is_told_why(client, monkeypatch):
    def fail(*_):
        raise WhatwhereError("The backbone cannot be had.")

    monkeypatch.setattr("whatwhere.review.features.load_backbone", fail)
    assert listing(client)["fault"] == "The backbone cannot be had."
    scores = [tile["score"] for tile in tiles_of(client)["red", False]]
    assert scores == sorted(scores, reverse=True)


def test_points_on_an_arc_are_put_in_its_order_from_the_crowded_end():
    angles = np.random.default_rng(0).permutation(np.linspace(0, 1, 30) ** 3)
    order = seriation.seriate(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert angles[order].tolist() == sorted(angles)
