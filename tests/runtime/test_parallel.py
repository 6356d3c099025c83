import os
import time
from concurrent.futures import Future

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from whatwhere.errors import PictureError, WhatwhereError
from whatwhere.runtime.parallel import Workers, in_order


@pytest.mark.parametrize("jobs", [1, 2])
def test_answers_come_in_order_from_one_thread_each(jobs):
    state = np.arange(40) ** 2

    def step(item):
        threads = {cv2.getNumThreads()} | {pool["num_threads"] for pool in threadpool_info()}
        return state[item], threads, os.getpid()

    before = threadpool_info()
    squares, threads, processes = zip(*Workers(jobs).map(step, range(40)), strict=True)
    assert list(squares) == list(state)
    assert set().union(*threads) == {1}
    assert (os.getpid() in processes) == (jobs == 1)
    assert threadpool_info() == before


def test_only_a_window_of_items_is_under_way():
    submitted = []

    def submit(item):
        submitted.append(item)
        future = Future()
        future.set_result(item)
        return future

    for item in in_order(submit, range(100), 5):
        assert len(submitted) <= item + 5
    assert submitted == list(range(100))


def test_a_steps_error_reaches_the_caller():
    def step(item):
        raise PictureError(f"picture {item}")

    with pytest.raises(PictureError, match="picture 0"):
        list(Workers(2).map(step, range(40)))


def test_a_worker_that_loads_a_network_late_is_kept():
    loaded = []

    def step(item):
        if item >= 8 and not loaded:
            loaded.append(np.ones(400_000_000, np.uint8))
        time.sleep(0.1)  # Workers weigh themselves once a second.
        return os.getpid()

    assert len(set(Workers(2).map(step, range(50)))) <= 2


def test_a_dead_worker_gives_a_remedy():
    with pytest.raises(WhatwhereError, match="fewer --jobs"):
        list(Workers(2).map(os._exit, [1] * 40))
