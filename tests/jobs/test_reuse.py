"""Only what changed is done again, and the cache never changes an answer."""

import shutil
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from colours import PLAIN, QUICK, Colours, write_colours

import whatwhere
from whatwhere.methods.extractor import Extractor
from whatwhere.runtime import cache


@pytest.fixture
def rerun(colours, tmp_path):
    """Runs the job after a first run, and gives how often each step was called, and the answers."""

    def run(rows=PLAIN, **options):
        colours.clear()
        table = write_colours(tmp_path / "data", rows)
        results = whatwhere.label(table, tmp_path / "out", **QUICK | options)
        return Counter(step for step, _ in colours if step != "batch"), list(results)

    steps, run.first = run()
    assert steps == {"describe": 24, "codebook": 1, "encode": 24, "learn": 1}
    return run


def test_the_same_job_computes_nothing(rerun):
    assert rerun() == ({}, rerun.first)


def test_a_changed_label_or_setting_is_only_learned_again(rerun):
    assert rerun([("red", "blue"), *PLAIN[1:]])[0] == {"learn": 1}
    assert rerun(settings={"reach": 0.4})[0] == {"learn": 1}


def test_an_inference_setting_is_not_even_learned_again(rerun):
    steps, results = rerun(settings={"faintest": 1})
    assert steps == {}
    assert not any(result.objects for result in results)


def test_a_known_file_is_decoded_only_to_be_outlined(rerun, monkeypatch):
    monkeypatch.setattr("whatwhere.jobs.forecast.few_pictures", lambda *_: [])
    decoded, read = [], Extractor.read
    monkeypatch.setattr(Extractor, "read", lambda *given: decoded.append(1) or read(*given))
    assert rerun()[1] == rerun.first
    assert len(decoded) == len(PLAIN)
    assert rerun(ignore="top=25%")[0]["describe"] == len(PLAIN)


def test_only_added_pictures_are_described(rerun):
    assert rerun([*PLAIN, ("red", "?")])[0] == {"describe": 1, "encode": 1}
    assert rerun([*PLAIN, ("red", "red"), ("red", "red")])[0]["describe"] == 1


def test_a_file_with_new_content_is_described_again(rerun):
    assert rerun([("green", "green"), *PLAIN[1:]])[0]["describe"] == 1


@pytest.mark.parametrize("change", [{"seed": 1}, {"settings": {"backbone": "other"}}])
def test_another_seed_or_backbone_shares_nothing(rerun, change):
    assert rerun(**change)[0]["describe"] == 24


def test_damaged_entries_are_rebuilt(rerun, tmp_path):
    for path in (tmp_path / "cache").rglob("*.arrays"):
        path.write_bytes(path.read_bytes()[:-9])
    assert rerun()[1] == rerun.first
    assert rerun()[0] == {}


def test_a_cache_too_small_for_the_job_gives_the_same_answers_and_says_so(
    rerun, tmp_path, monkeypatch
):
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setattr(cache.Cache, "trim_if_due", cache.Cache.trim)
    cache.Cache.at().set_limit(2000)
    with pytest.warns(UserWarning, match="whatwhere cache --limit"):
        assert rerun()[1] == rerun.first
    assert sum(file.size for file in cache.Cache.at().files()) <= 2000


def test_describing_is_batched(colours, tmp_path):
    whatwhere.train(write_colours(tmp_path), settings={"batch": 10}, **QUICK)
    assert [size for step, size in colours if step == "batch"] == [10, 10, 4]


def test_signatures_are_never_all_in_memory(colours, tmp_path, monkeypatch):
    bulk, encode = np.zeros(2_000_000, np.uint8), Colours.encode
    monkeypatch.setattr(Colours, "encode", lambda *given: encode(*given) | {"bulk": bulk})
    table = write_colours(tmp_path / "data", PLAIN * 3)
    whatwhere.label(table, tmp_path / "warm", seed=1, **QUICK)
    tracemalloc.start()
    try:
        whatwhere.label(table, tmp_path / "out", **QUICK)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10 * bulk.size
