"""What a reviewer does and sees on the review page, for its tests in a browser."""

import threading
from contextlib import contextmanager

import numpy as np
from browsing import on_screen, watched_tab
from playwright.sync_api import expect
from scipy.ndimage import distance_transform_edt
from werkzeug.serving import make_server

from whatwhere.outputs.decisions import Decisions
from whatwhere.review.app import create_app

expect.set_options(timeout=30_000)
A_LOOK = 300


@contextmanager
def reviewing(browser, out, **options):
    server = make_server("127.0.0.1", 0, create_app(out), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        with watched_tab(browser, **options) as tab:
            tab.goto(f"http://127.0.0.1:{server.port}/")
            expect(tab.locator("#picture")).to_be_visible()
            yield tab
    finally:
        server.shutdown()


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def button(tab, name):
    return tab.get_by_role("button", name=name)


def says(tab, text):
    expect(tab.locator("#message")).to_contain_text(text)


def shows(tab, record):
    expect(tab.locator("#name")).to_have_text(record.entry.name)


def lists(tab, *names):
    expect(tab.locator("#objects .clipped")).to_have_text(list(names))


def decide(tab, key, message="Saved"):
    """Look, press, and wait until the next screen is there."""
    place = tab.locator("#place").inner_text()
    tab.wait_for_timeout(A_LOOK)
    press(tab, key)
    says(tab, message)
    if message == "Saved":
        expect(tab.locator("#place")).not_to_have_text(place)


def decide_twice(tab, key, caution):
    decide(tab, key, caution)
    decide(tab, key)


def middle_of(mask):
    inside = mask if isinstance(mask, np.ndarray) else mask.to_array()
    y, x = np.unravel_index(distance_transform_edt(inside).argmax(), inside.shape)
    return x + 0.5, y + 0.5


def click(tab, mask, message, *, shift=False, **options):
    if shift:
        tab.keyboard.down("Shift")
    tab.mouse.click(*on_screen(tab, *middle_of(mask)), **options)
    tab.keyboard.up("Shift")
    says(tab, message)


def go_to(tab, record):
    tab.evaluate("content => location.hash = `picture=${content}`", record.digest)
    shows(tab, record)


def holding(tab, pattern):
    """Keep requests back. The function returned waits for the next one, and gives its route."""
    held = []
    tab.route(pattern, lambda route: held.append(route))

    def next_request():
        for _ in range(3000):
            if held:
                break
            tab.wait_for_timeout(10)
        return held.pop(0)

    return next_request


def truth(job, place):
    return job.truths[place].result.objects[0].mask


def saved(job, place):
    return Decisions(job.out).get(job.records[place].digest)
