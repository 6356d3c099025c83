"""The grid of objects, doubles and the start from no labels, in a browser."""

import json
from dataclasses import replace

import pytest
from browsing import LAPTOP, MARKUP, PHONE, drag, scrolls_sideways
from plain_discs import BLUE, RED, disc, disc_record
from playwright.sync_api import expect
from review_page import (
    button,
    click,
    decide,
    holding,
    lists,
    press,
    reviewing,
    says,
    shows,
)
from staged_jobs import COLOUR_EDGES, stage, with_result

import whatwhere
from whatwhere.jobs.start import start
from whatwhere.outputs.decisions import Decisions
from whatwhere.results import Mask
from whatwhere.segmenters.loading import NONE

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("by_colour")]


def staged(folder, records, classes=("blue", "red")):
    return stage(folder, records, classes=classes, settings=COLOUR_EDGES)


def labels_given_out(out):
    return [sorted(found.label for found in result.objects) for result in whatwhere.Results(out)]


def middle(tile):
    box = tile.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_objects_are_selected_renamed_removed_and_accepted_by_the_screenful(browser, tmp_path):
    records = []
    for number in range(3):
        record = disc_record(tmp_path, number, [RED, RED, BLUE, BLUE])
        *found, faint = record.result.objects
        objects = tuple(replace(each, label="red") for each in found)
        records.append(with_result(record, objects=objects, doubtful=(faint,)))
    with reviewing(browser, out := staged(tmp_path, records)) as tab:
        crops, selected = tab.locator(".crop"), tab.locator('.crop[aria-pressed="true"]')
        button(tab, "Objects").click()
        expect(tab.locator("#accept")).to_have_text("Accept all 9")
        # The three odd ones are last.
        tab.mouse.move(*middle(crops.nth(6)))
        tab.mouse.down()
        tab.mouse.move(*middle(crops.nth(8)), steps=3)
        tab.mouse.up()
        expect(selected).to_have_count(3)
        tab.reload()
        expect(selected).to_have_count(3)
        press(tab, "1")
        says(tab, "3 objects accepted as blue")
        assert labels_given_out(out) == [["blue", "red", "red"]] * 3

        crops.nth(0).click()
        crops.nth(1).click(modifiers=["Shift"])
        press(tab, "x")
        says(tab, "2 objects removed")
        press(tab, "u")
        says(tab, "Undone")
        expect(selected).to_have_count(2)
        press(tab, "Escape")
        decide(tab, "a")

        expect(tab.locator("#group")).to_have_text("Doubtful: blue")
        expect(tab.locator("#accept")).to_have_text("Next")
        crops.nth(0).click()
        decide(tab, "a", "1 object accepted")
        decide(tab, "a", "")
        expect(tab.locator("#ending")).to_contain_text("the end of these objects")
    assert sorted(map(len, labels_given_out(out))) == [3, 3, 4]
    assert not Decisions(out).all()


def test_a_tile_opens_its_picture_and_every_tile_is_in_sight_with_its_name_as_text(
    browser, tmp_path
):
    kinds = [(MARKUP, RED[1])] * 8
    records = [disc_record(tmp_path, number, kinds, (MARKUP,)) for number in range(7)]
    with reviewing(browser, staged(tmp_path, records, (MARKUP,))) as tab:
        press(tab, "c")
        expect(tab.locator("#place")).to_have_text("1–44 of 56")
        expect(tab.locator("#group")).to_contain_text(MARKUP)
        assert tab.locator("img").count() == 0
        for size in (PHONE, LAPTOP):
            tab.set_viewport_size(size)
            expect(tab.locator("#tiles li").last).to_be_in_viewport(ratio=1)
            assert not scrolls_sideways(tab)
        opener = tab.locator(".caption button").first
        name = opener.get_attribute("title").removeprefix("Open ")
        opener.click()
        expect(tab.locator("#name")).to_have_text(name)
        decide(tab, "a")
        expect(tab.locator("#place")).to_have_text("1–44 of 48")


def test_doubles_are_shown_warned_of_and_merged_by_renaming(browser, tmp_path):
    record = disc_record(tmp_path, 0, [RED, RED])
    first, second = record.result.objects
    record = with_result(record, objects=(replace(first, label="blue"), first, second))
    with reviewing(browser, out := staged(tmp_path, [record])) as tab:
        expect(tab.locator("#marks text")).to_have_text(["blue", "red 1 (double)", "red 2"])
        colours = tab.locator("#outlines path, #choices .swatch").evaluate_all(
            "all => all.map((each) => each.style.color)"
        )
        blue, red = colours[3:]
        assert colours[:3] == [blue, red, red]
        decide(tab, "a", "blue and red 1 lie on one spot")
        assert not Decisions(out).all()
        press(tab, "2")
        lists(tab, "red 1", "red 2")
        decide(tab, "a")
    assert labels_given_out(out) == [["red", "red"]]


def test_a_click_adds_a_box_redraws_and_nothing_unseen_is_saved(browser, tmp_path):
    record = disc_record(tmp_path, 0, [RED, RED])
    first, second = record.result.objects
    x0, y0, x1, y1 = first.box
    speck = Mask.from_box(
        first.box._replace(x0=x0 + 10, y0=y0 + 10, x1=x1 - 10, y1=y1 - 10), 192, 128
    )
    record = with_result(record, objects=(replace(first, mask=speck),))
    with reviewing(browser, out := staged(tmp_path, [record])) as tab:
        click(tab, speck, "Selected")
        drag(tab, (x0 - 1, y0 - 1), (x1 + 1, y1 + 1))
        says(tab, "Red redrawn")
        next_request = holding(tab, "**/api/preview")
        click(tab, second.mask, "")
        slow = next_request()
        expect(tab.locator("#busy")).to_be_visible()
        press(tab, "a")
        slow.continue_()
        says(tab, "was not on the screen yet")
        expect(tab.locator("#busy")).to_be_hidden()
        assert not Decisions(out).all()
        decide(tab, "a")
    objects = Decisions(out).get(record.digest).objects
    assert (
        min(own.mask.iou(true.mask) for own, true in zip(objects, (first, second), strict=True))
        > 0.8
    )


def test_back_stays_on_the_page_marks_outlive_a_reload_and_reject_asks_first(browser, tmp_path):
    records = [disc_record(tmp_path, number, [RED]) for number in range(3)]
    with reviewing(browser, out := staged(tmp_path, records)) as tab:
        first = tab.locator("#name").inner_text()
        press(tab, "1")
        says(tab, "relabelled")
        decide(tab, "a")
        tab.go_back()
        expect(tab.locator("#name")).to_have_text(first)
        decide(tab, "x", "drops your corrections")
        assert [each.verdict for each in Decisions(out).all().values()] == ["corrected"]
        press(tab, "g")
        tab.get_by_label("as wrong").last.click()
        expect(tab.locator("#reject")).to_have_text("Reject 1")
        tab.reload()
        expect(tab.locator("#reject")).to_have_text("Reject 1")
        decide(tab, "a")
    assert len(Decisions(out).all()) == 2


def test_from_no_labels_to_counts_and_an_export_by_finding_like_ones(
    browser, tmp_path, monkeypatch
):
    monkeypatch.setattr("whatwhere.review.workbench.DEFAULT", NONE)
    (folder := tmp_path / "flat").mkdir()
    records = [disc_record(folder, number, [RED, BLUE, RED, RED, BLUE]) for number in range(2)]
    start(folder, out := tmp_path / "out")
    records.append(disc_record(folder, 2, [RED]))
    with reviewing(browser, out) as tab:
        expect(tab.locator("#tally")).to_have_text("3 to go")
        tab.get_by_placeholder("A new class").fill("red")
        press(tab, "Enter")
        says(tab, "red added")
        tab.get_by_placeholder("A new class").fill("blue")
        button(tab, "Done").click()
        expect(tab.locator("#choices .clipped")).to_have_text(["red", "blue"])
        shows(tab, records[0])
        expect(tab.locator("#steps [data-now]")).to_contain_text("Click one thing")
        click(tab, disc(0), "A new")
        press(tab, "1")
        lists(tab, "red")
        click(tab, disc(1), "A new")
        press(tab, "2")
        lists(tab, "red", "blue")
        press(tab, "l")
        says(tab, "Found 3 like objects")
        decide(tab, "a", "")
        says(tab, "Found 5 like objects")
        press(tab, "Delete")
        click(tab, disc(4), "removed")
        decide(tab, "a", "")
        says(tab, "Found 1 like object.")
        button(tab, "Export…").click()
        expect(tab.locator("#counts tr")).to_have_text(["red606", "blue303"])
        tab.select_option("#format", "coco")
        tab.locator("#export button").click()
        expect(tab.locator("#exported")).to_contain_text("9 objects")
    assert len(json.loads((out / "coco" / "annotations.json").read_text())["annotations"]) == 9
