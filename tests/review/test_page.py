import threading
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from browsing import MARKUP, PHONE, chromium, contrast, scrolls_sideways, watched_tab
from playwright.sync_api import expect
from scipy.ndimage import distance_transform_edt
from staged_jobs import THREE, scene_record, stage, with_result
from werkzeug.serving import make_server

from whatwhere.outputs.decisions import Decisions
from whatwhere.results import Object
from whatwhere.review.app import create_app

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def reviewing(browser, out):
    server = make_server("127.0.0.1", 0, create_app(out), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        with watched_tab(browser) as tab:
            tab.goto(f"http://127.0.0.1:{server.port}/")
            expect(tab.locator("#picture")).to_be_visible()
            yield tab
    finally:
        server.shutdown()


@pytest.fixture
def tab(browser, job):
    with reviewing(browser, job.out) as tab:
        yield tab


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def shows(tab, record):
    expect(tab.locator("#name")).to_have_text(record.entry.name)


def click_the_middle_of(tab, inside):
    y, x = np.unravel_index(distance_transform_edt(inside).argmax(), inside.shape)
    box = tab.locator("#picture image").bounding_box()
    scale = box["width"] / inside.shape[1]
    tab.mouse.click(box["x"] + scale * (x + 0.5), box["y"] + scale * (y + 0.5))
    expect(tab.locator("#verdict")).to_have_text("not saved yet")


def truth(job, place):
    return job.truths[place].result.objects[0].mask


def saved(job, place):
    return Decisions(job.out).get(job.records[place].digest)


def test_one_key_accepts_rejects_relabels_and_undoes(tab, job):
    shows(tab, job.records[0])
    press(tab, "x", "a", "1", "0")
    shows(tab, job.records[4])
    assert [(saved(job, n).verdict, saved(job, n).labels) for n in range(4)] == [
        ("rejected", ()),
        ("accepted", (THREE[1],)),
        ("corrected", (THREE[0],)),
        ("corrected", ()),
    ]
    assert saved(job, 2).objects == (Object(THREE[0], 1.0, truth(job, 2)),)

    tab.reload()
    shows(tab, job.records[4])
    press(tab, "u")
    shows(tab, job.records[3])
    assert saved(job, 3) is None
    expect(tab.locator("#tally")).to_have_text("1 accepted · 1 corrected · 1 rejected · 12 to go")

    tab.select_option("#label", THREE[2])
    shows(tab, job.records[5])
    tab.select_option("#label", "")
    tab.select_option("#state", "rejected")
    shows(tab, job.records[0])


def test_a_picture_fetched_ahead_is_shown_afresh_after_an_undo(tab, job):
    press(tab, "ArrowRight", "x", "ArrowLeft", "ArrowLeft", "u")
    expect(tab.locator("#message")).to_contain_text("Took back")
    shows(tab, job.records[1])
    expect(tab.locator("#verdict")).to_have_text("undecided")


def test_clicks_add_a_missed_object_and_complete_an_outline(tab, job):
    click_the_middle_of(tab, truth(job, 0).to_array())
    press(tab, "a")
    shows(tab, job.records[1])
    assert saved(job, 0).objects[0].mask.iou(truth(job, 0)) > 0.8

    half = job.records[1].result.objects[0].mask
    click_the_middle_of(tab, truth(job, 1).to_array() & ~half.to_array())
    press(tab, "ArrowRight")
    expect(tab.locator("#message")).to_contain_text("Save this correction")
    assert saved(job, 1) is None
    press(tab, "a")
    shows(tab, job.records[2])
    assert saved(job, 1).objects[0].mask.iou(truth(job, 1)) > 0.9

    click_the_middle_of(tab, truth(job, 2).to_array())
    press(tab, "[", "a")
    shows(tab, job.records[3])
    assert 0 < saved(job, 2).objects[0].mask.area < truth(job, 2).area


def test_arrows_step_through_the_other_outlines(tab, job):
    press(tab, "ArrowRight", "ArrowDown", "ArrowDown", "ArrowUp", "a", "ArrowDown", "Escape", "a")
    shows(tab, job.records[3])
    assert saved(job, 1).objects[0].mask == truth(job, 1)
    assert saved(job, 2).verdict == "accepted"


def test_the_grid_accepts_a_screenful_but_for_what_is_wrong_or_has_no_outline(tab, job):
    press(tab, "g")
    tab.get_by_role("button", name=f"Accept {job.records[1].entry.name}").click()
    expect(tab.locator("#accept")).to_have_text("Accept 10")
    press(tab, "a")
    expect(tab.locator("#place")).to_have_text("13–15 of 15")
    assert set(Decisions(job.out).all()) == {record.digest for record in job.records[2:12]}
    press(tab, "u")
    expect(tab.locator("#tally")).to_contain_text("15 to go")
    assert not Decisions(job.out).all()


def test_a_second_tab_cannot_overwrite_what_it_has_not_seen(tab, job):
    second = tab.context.new_page()
    second.goto(tab.url)
    shows(second, job.records[0])
    press(tab, "x")
    shows(tab, job.records[1])
    press(second, "a")
    expect(second.locator("#message")).to_contain_text("Not saved")
    expect(second.locator("#verdict")).to_have_text("rejected")
    assert saved(job, 0).verdict == "rejected"


def test_nothing_is_shown_as_done_while_the_server_is_away(tab, job):
    tab.route("**/api/decisions", lambda route: route.abort())
    press(tab, "a")
    expect(tab.locator("#message")).to_contain_text("does not answer")
    shows(tab, job.records[0])
    expect(tab.locator("#tally")).to_contain_text("15 to go")


def test_names_stay_text_and_the_page_fits_a_phone_in_both_schemes(browser, tmp_path):
    record, name = scene_record(tmp_path, 0, THREE[:1]), MARKUP + "x" * 200
    found = replace(record.result.objects[0], label=MARKUP)
    record = with_result(record, labels=(MARKUP,), scores={MARKUP: 0.9}, objects=(found,))
    entry = replace(record.entry, name=name, labels=frozenset([MARKUP]))
    out = stage(tmp_path, [replace(record, entry=entry, held_out=None)], classes=(MARKUP,))
    with reviewing(browser, out) as tab:
        tab.set_viewport_size(PHONE)
        expect(tab.locator("#name")).to_have_text(name)
        expect(tab.locator("#accept")).to_be_in_viewport()
        assert not scrolls_sideways(tab)
        for scheme in ("light", "dark"):
            tab.emulate_media(color_scheme=scheme)
            assert min(contrast(tab, "#name"), contrast(tab, "#tally")) > 4.5
        tab.select_option("#label", MARKUP)
        press(tab, "g")
        expect(tab.locator("#grid li")).to_contain_text(MARKUP)
        assert not scrolls_sideways(tab)
        assert tab.locator("img").count() == 0
