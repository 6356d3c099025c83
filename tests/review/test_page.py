from dataclasses import replace
from urllib.parse import parse_qs

import numpy as np
import pytest
from browsing import (
    LAPTOP,
    MARKUP,
    PHONE,
    TABLET,
    contrast,
    drag,
    on_screen,
    scrolls_sideways,
)
from PIL import Image
from playwright.sync_api import expect
from review_page import (
    A_LOOK,
    button,
    click,
    decide,
    decide_twice,
    go_to,
    holding,
    lists,
    middle_of,
    press,
    reviewing,
    saved,
    says,
    shows,
    truth,
)
from staged_jobs import COLOUR_EDGES, THREE, scene_record, stage, with_outline, with_result

from whatwhere.data.pictures import content_digest
from whatwhere.jobs.start import start
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.store import Store
from whatwhere.results import Box, Mask, Object

pytestmark = pytest.mark.slow


@pytest.fixture
def tab(browser, job):
    with reviewing(browser, job.out) as tab:
        yield tab


def test_keys_decide_and_an_earlier_visits_decision_is_undone_by_name_and_redone(tab, job):
    decide(tab, "x")
    decide(tab, "a")
    for key, message in (("1", "relabelled as"), ("0", "None of the classes")):
        press(tab, key)
        says(tab, message)
        decide(tab, "a")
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
    says(tab, f"Undone: the earlier decision on {job.records[3].entry.name}")
    assert saved(job, 3) is None
    expect(tab.locator("#tally")).to_have_text("12 to go · 1 accepted · 1 corrected · 1 rejected")
    press(tab, "Control+y")
    says(tab, "Redone")
    assert saved(job, 3).verdict == "corrected"


def test_pictures_are_found_by_class_state_name_score_and_address(tab, job):
    decide(tab, "x")
    tab.select_option("#label", THREE[2])
    shows(tab, job.records[2])
    tab.select_option("#order", "highest score")
    shows(tab, job.records[14])
    tab.select_option("#label", "")
    tab.select_option("#state", "rejected")
    shows(tab, job.records[0])
    tab.select_option("#state", "undecided")
    tab.locator("#search").press_sequentially(job.records[7].entry.name.upper())
    shows(tab, job.records[7])
    expect(tab.locator("#place")).to_have_text("1 of 1")
    second = tab.context.new_page()
    second.goto(tab.url)
    shows(second, job.records[7])
    assert len(Decisions(job.out).all()) == 1


def test_the_address_names_the_filters_that_found_its_picture(tab, job):
    next_request = holding(tab, "**/api/queue*")
    tab.select_option("#label", THREE[2])
    slow = next_request()
    tab.locator("#search").fill(job.records[5].entry.name)
    slow.continue_()
    shows(tab, job.records[2])
    assert parse_qs(tab.evaluate("location.hash.slice(1)")) == {
        "label": [THREE[2]],
        "state": ["undecided"],
        "order": ["least sure"],
        "layout": ["single"],
        "picture": [job.records[2].digest],
    }
    next_request().continue_()
    shows(tab, job.records[5])


def test_an_address_given_while_a_screen_loads_is_followed(tab, job):
    next_request = holding(tab, "**/api/queue*")
    tab.select_option("#label", THREE[2])
    slow = next_request()
    tab.evaluate("content => location.hash = `picture=${content}`", job.records[7].digest)
    slow.continue_()
    next_request().continue_()
    shows(tab, job.records[7])


def test_clicks_make_complete_and_cut_an_outline(tab, job):
    click(tab, truth(job, 0), "A new")
    decide(tab, "a")
    assert saved(job, 0).objects[0].mask.iou(truth(job, 0)) > 0.8

    half = job.records[1].result.objects[0].mask
    click(tab, truth(job, 1).to_array() & ~half.to_array(), "More of", shift=True)
    decide(tab, "a")
    assert saved(job, 1).objects[0].mask.iou(truth(job, 1)) > 0.9

    click(tab, truth(job, 2), "A cut from", button="right")
    press(tab, "[")
    says(tab, "smaller")
    decide(tab, "a")
    assert 0 < saved(job, 2).objects[0].mask.area < truth(job, 2).area


def test_a_box_its_edge_and_the_brush_land_where_the_pointer_is_at_any_zoom(tab, job):
    box = truth(job, 0).box
    drag(tab, box[:2], box[2:])
    says(tab, "A new")
    tab.mouse.wheel(0, -100)
    expect(tab.locator("#zoom")).to_have_text("Fit")
    press(tab, "z")
    expect(tab.locator("#zoom")).to_have_text("Zoom")
    handle = tab.locator('[data-edges="2"]').bounding_box()
    x, y = handle["x"] + 4, handle["y"] + 4
    tab.mouse.move(x, y)
    tab.mouse.down()
    tab.mouse.move(x - (on_screen(tab, 10, 0)[0] - on_screen(tab, 0, 0)[0]), y, steps=3)
    tab.mouse.up()
    says(tab, "The box of")
    decide(tab, "a")
    [found] = saved(job, 0).objects
    assert found.drawn_box == pytest.approx(box._replace(x1=box.x1 - 10), abs=2)
    assert found.mask.iou(truth(job, 0).intersection(Mask.from_box(found.box, 128, 96))) > 0.8

    tab.mouse.move(*on_screen(tab, 10, 10))
    tab.mouse.wheel(0, -600)
    expect(tab.locator("#zoom")).to_have_text("Fit")
    drag(tab, (12, 12), (14, 14), button="right")
    button(tab, "Brush").click()
    expect(button(tab, "Brush")).to_have_attribute("aria-pressed", "true")
    drag(tab, (6.5, 8.5), (20.5, 8.5))
    says(tab, "Paint on")
    decide(tab, "a")
    painted = saved(job, 1).objects[0].mask.to_array()
    before = job.records[1].result.objects[0].mask.to_array()
    assert np.argwhere(painted != before).tolist() == [[8, x] for x in range(6, 21)]


def test_one_outline_is_split_and_joined_and_a_click_selects(browser, tmp_path):
    record = scene_record(tmp_path, 3, [THREE[0], THREE[0], THREE[1]], size=(256, 192))
    first, second, other = sorted(record.result.objects, key=lambda found: found.label != THREE[0])
    merged = replace(first, mask=Mask.union([first.mask, second.mask]))
    out = stage(tmp_path, [with_result(record, objects=(merged, other))])
    with reviewing(browser, out) as tab:
        click(tab, other.mask, f"Selected: {THREE[1]}")
        expect(tab.locator("#verdict")).to_have_text("undecided")
        press(tab, "s")
        expect(tab.locator("#hint")).to_contain_text("one of the things")
        drag(tab, first.box[:2], first.box[2:])
        lists(tab, f"{THREE[0]} 1", THREE[1], f"{THREE[0]} 2")
        press(tab, "j")
        click(tab, second.mask, "joined to")
        lists(tab, THREE[1], THREE[0])
        press(tab, "Control+z")
        says(tab, "Undone")
        decide(tab, "a")
    rest, same, part = Decisions(out).get(record.digest).objects
    assert same.mask == other.mask
    assert min(part.mask.iou(first.mask), rest.mask.iou(second.mask)) > 0.8


def test_a_class_chosen_for_a_new_object_is_that_objects_alone(tab, job):
    go_to(tab, job.records[2])
    button(tab, "New").click()
    tab.locator("#choices").get_by_role("button", name=THREE[0]).click()
    click(tab, ~truth(job, 2).to_array(), f"A new {THREE[0]}")
    lists(tab, THREE[2], THREE[0])
    shows(tab, job.records[2])
    assert not Decisions(job.out).all()


def test_undo_reverses_the_last_thing_done_whatever_it_was(tab, job):
    decide_twice(tab, "a", "has no outline")
    press(tab, "Delete", "n", "Escape")
    expect(tab.locator("#verdict")).to_have_text("not saved yet")
    press(tab, "Escape")
    says(tab, "discarded")
    press(tab, "g")
    button(tab, f"Mark {job.records[5].entry.name}").click()
    for name in ("marking", "the edits discarded", f"{THREE[1]} removed"):
        press(tab, "Control+z")
        says(tab, f"Undone: {name}")
        assert saved(job, 0)
    lists(tab, THREE[1])
    press(tab, "Control+Shift+z")
    says(tab, "Redone")
    decide_twice(tab, "x", "drops your corrections")
    button(tab, "Undo").click()
    says(tab, "rejected")
    expect(tab.locator("#verdict")).to_have_text("not saved yet")
    assert saved(job, 1) is None


def test_edits_stay_through_filters_moves_and_a_job_that_ends_meanwhile(tab, job):
    go_to(tab, job.records[1])
    press(tab, "1")
    says(tab, "relabelled")
    tab.select_option("#label", THREE[2])
    shows(tab, job.records[2])
    stage(job.out.parent, job.truths, settings=COLOUR_EDGES)
    says(tab, "The job has changed")
    button(tab, "1 not saved").click()
    shows(tab, job.records[1])
    tab.wait_for_timeout(1000)
    decide(tab, "a")
    [found] = saved(job, 1).objects
    assert (found.label, found.mask) == (THREE[0], job.records[1].result.objects[0].mask)


def test_double_clicks_and_hasty_keys_do_one_thing(browser, tmp_path):
    records = [scene_record(tmp_path, n, THREE) for n in range(4)]
    out = stage(tmp_path, records)
    with reviewing(browser, out) as tab:
        tab.locator("#objects button").nth(1).dblclick(delay=150)
        says(tab, "removed")
        expect(tab.locator("#objects").get_by_text("no outline yet")).to_have_count(1)
        button(tab, "Save").dblclick(delay=150)
        says(tab, "has no outline")
        button(tab, "Save").dblclick(delay=150)
        expect(tab.locator("#place")).to_have_text("2 of 4")
        tab.wait_for_timeout(A_LOOK)
        # Sent at once, they all come before the server has answered the first.
        tab.evaluate(
            "[...'aaa'].map((key) => document.body.dispatchEvent("
            "new KeyboardEvent('keydown', { key, bubbles: true })))"
        )
        says(tab, "had moved on")
    assert sorted(len(each.objects) for each in Decisions(out).all().values()) == [2, 3]


def test_the_grid_keeps_its_marks_accepts_rejects_and_leads_to_what_is_left(tab, job):
    press(tab, "g")
    for place in (0, 1, 2):
        button(tab, f"Mark {job.records[place].entry.name}").click()
    button(tab, f"Mark {job.records[0].entry.name}").click(delay=600)
    tab.get_by_title(job.records[9].entry.name).click()
    shows(tab, job.records[9])
    press(tab, "g")
    expect(tab.locator("#place")).to_have_text("1–12 of 15")
    expect(tab.locator("#reject")).to_have_text("Reject 3")
    decide(tab, "a")
    assert set(Decisions(job.out).all()) == {record.digest for record in job.records[3:12]}

    button(tab, f"Mark {job.records[13].entry.name}").click()
    decide(tab, "x", "1 picture rejected")
    expect(tab.locator("#reject")).to_have_text("Reject 0")
    decide(tab, "a")
    assert [saved(job, n).verdict for n in (12, 13, 14)] == ["accepted", "rejected", "accepted"]
    button(tab, "Go to the 3 still undecided").click()
    expect(tab.locator("#grid li")).to_have_count(3)


def test_every_tile_that_accept_would_take_is_in_sight(tab):
    press(tab, "g")
    expect(tab.locator("#tools")).to_be_hidden()
    for size in (LAPTOP, TABLET, PHONE):
        tab.set_viewport_size(size)
        last, footer = (tab.locator(part).last.bounding_box() for part in ("#grid li", "footer"))
        assert 60 < last["height"] <= footer["y"] - last["y"]
        expect(tab.locator("#accept")).to_be_in_viewport(ratio=1)


def test_a_second_tab_overwrites_nothing_unasked_and_loses_no_edit(tab, job):
    second = tab.context.new_page()
    second.goto(tab.url)
    shows(second, job.records[0])
    decide(tab, "x")
    decide(tab, "x")
    decide(second, "a", "has no outline")
    decide(second, "a", "changed by another tab")
    expect(second.locator("#verdict")).to_have_text("rejected")

    go_to(second, job.records[2])
    press(second, "1")
    says(second, "relabelled")
    decide(tab, "a")
    decide(second, "a", "Save again")
    assert [saved(job, n).verdict for n in range(3)] == ["rejected", "rejected", "accepted"]
    decide(second, "a")
    assert saved(job, 2).labels == (THREE[0],)


def test_nothing_is_shown_as_done_while_the_server_is_away(tab, job):
    tab.route("**/api/decisions", lambda route: route.abort())
    decide(tab, "x", "does not answer")
    shows(tab, job.records[0])
    expect(tab.locator("#tally")).to_contain_text("15 to go")


def test_from_no_labels_to_a_model_without_the_terminal(browser, tmp_path):
    (tmp_path / "flat").mkdir()
    records = [scene_record(tmp_path / "flat", n, [THREE[n % 2]]) for n in range(8)]
    start(tmp_path / "flat", out := tmp_path / "out", settings={"tokens": 64, "steps": 20})
    with reviewing(browser, out) as tab:
        for name in ("typo", "second"):
            tab.get_by_placeholder("A new class").fill(name)
            press(tab, "Enter")
            says(tab, f"{name} added")
        tab.get_by_label("The name of typo").fill("first")
        press(tab, "Enter")
        says(tab, "renamed to first")
        button(tab, "Done").click()
        for number, record in enumerate(records[:6]):
            go_to(tab, record)
            press(tab, "n", str(number % 2 + 1))
            box = record.result.objects[0].box
            drag(tab, box[:2], box[2:])
            says(tab, "A new")
            decide(tab, "a")
        go_to(tab, records[6])
        button(tab, "Learn").click()
        expect(tab.locator("#message")).to_contain_text("Learned", timeout=240_000)
        shows(tab, records[6])
    with Store(out) as store:
        assert (store.job.method, store.job.classes) == ("deep", ("first", "second"))


def test_a_close_view_of_a_large_picture_shows_its_own_pixels(browser, tmp_path):
    record, size = scene_record(tmp_path, 0, THREE[:1]), (3000, 2000)
    Image.open(record.entry.path).resize(size).save(record.entry.path)
    record = with_outline(record, Mask.from_box(Box(1500, 900, 1540, 930), *size))
    record = with_result(record, width=size[0], height=size[1], candidates=())
    record = replace(record, digest=content_digest(record.entry.path))
    with reviewing(browser, stage(tmp_path, [record], settings=COLOUR_EDGES)) as tab:
        press(tab, "z")
        detail = tab.locator("#detail image")
        expect(detail).to_have_count(1)
        natural = detail.evaluate(
            "async e => { const i = new Image(); i.src = e.href.baseVal; await i.decode(); "
            "return i.width; }"
        )
        assert natural == int(detail.get_attribute("width")) < 200


def test_saving_stays_in_view_with_30_classes_and_a_tablet_has_the_pictures_width(
    browser, tmp_path
):
    classes = (*THREE, *(f"a class with a long name {number}" for number in range(27)))
    record = scene_record(tmp_path, 0, THREE, classes=classes)
    record = with_result(record, objects=record.result.objects * 10)
    out = stage(tmp_path, [record], classes=classes, settings=COLOUR_EDGES)
    with reviewing(browser, out, has_touch=True) as tab:
        tab.select_option("#relabel", classes[-1])
        says(tab, classes[-1])
        for size in (None, TABLET):
            tab.set_viewport_size(size or tab.viewport_size)
            for part in ("#accept", "#message", "#tools"):
                expect(tab.locator(part)).to_be_in_viewport(ratio=1)
        tab.wait_for_function("() => overview.getBoundingClientRect().width > innerWidth - 1")
        tab.touchscreen.tap(*on_screen(tab, *middle_of(record.result.objects[1].mask)))
        says(tab, "Selected")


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
