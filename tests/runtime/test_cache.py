import os
import time

import numpy as np
import pytest

from whatwhere.runtime.cache import Cache
from whatwhere.runtime.tensors import digest, digest_arrays

ARRAYS = {
    "transposed": np.arange(12, dtype=np.float16).reshape(3, 4).T,
    "strided": np.arange(10)[::3],
    "scalar": np.array(3.5),
    "empty": np.zeros((0, 5), np.uint8),
    "flags": np.array([True, False]),
}


def test_arrays_of_any_layout_come_back(tmp_path):
    cache = Cache(tmp_path)
    assert cache.get("stage", digest(1)) is None
    cache.put("stage", digest(1), ARRAYS)
    assert digest_arrays(cache.get("stage", digest(1))) == digest_arrays(ARRAYS)


def test_any_damaged_byte_or_truncation_is_rebuilt(tmp_path):
    cache = Cache(tmp_path)
    cache.put("stage", digest(1), ARRAYS)
    (file,) = cache.files()
    whole = file.path.read_bytes()
    for at in range(0, len(whole), 7):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.path.write_bytes(damaged)
            assert cache.get("stage", digest(1)) is None
    cache.fetch("stage", digest(1), lambda: ARRAYS)
    assert cache.fetch("stage", digest(1), pytest.fail)["scalar"] == 3.5


def test_trimming_drops_the_least_recently_used_and_no_foreign_file(tmp_path):
    cache = Cache(tmp_path)
    for number in range(4):
        cache.put("stage", digest(number), ARRAYS)
    files = list(cache.files())
    for file in files:
        os.utime(file.path, (1, 1))
    foreign = files[0].path.with_name("mine.arrays")
    foreign.write_text("precious")
    cache.get("stage", digest(2))
    cache.set_limit(files[0].size)
    cache.trim_if_due()
    assert [cache.has("stage", digest(number)) for number in range(4)] == [0, 0, 1, 0]
    assert cache.trim(0) == files[0].size
    assert foreign.read_text() == "precious"


def test_digests_tell_shape_and_type_but_not_key_order():
    zeros = np.zeros(4, np.int32)
    variants = [zeros, zeros.reshape(2, 2), zeros.view(np.float32)]
    assert len({digest_arrays({"a": array}) for array in variants}) == 3
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})


def test_jobs_trim_now_and_then_and_less_often_where_that_is_slow(tmp_path, monkeypatch):
    now, trims = [time.time()], []

    def slow_trim(_):
        trims.append(now[0])
        now[0] += 10

    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(Cache, "trim", slow_trim)
    for _ in range(1000):
        Cache(tmp_path).trim_if_due()
        now[0] += 1
    assert np.diff(trims).tolist() == pytest.approx([510], abs=2)
