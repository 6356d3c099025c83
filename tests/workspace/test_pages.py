"""``whatwhere open``, in a browser, as a person would use it."""

import re
import shutil

import pytest
from browsing import MARKUP, PHONE, scrolls_sideways
from colours import QUICK, read_rows
from playwright.sync_api import expect

import whatwhere
from whatwhere.outputs.origin import read_origin
from whatwhere.outputs.store import Store

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)
A_LOOK = 300


def use(tab, name):
    tab.get_by_role("link", name=f"Use {name}", exact=True).click()


def piles(tab):
    tab.wait_for_load_state()
    return [" ".join(text.split()) for text in tab.locator("#piles h2").all_inner_texts()]


def in_new_tab(tab, selector):
    with tab.context.expect_page() as opening:
        tab.click(selector)
    return opening.value


def test_from_class_folders_to_an_export_and_new_pictures(tab, opened, project, tmp_path):
    tab.goto(opened().address)
    expect(tab.locator("#folder li .faint")).to_have_text(
        ["4 pictures", "4 subfolders: blue, empty, green, red"]
    )
    tab.get_by_role("link", name="squares", exact=True).click()
    tab.get_by_text("Use these subfolders as classes").click()
    assert piles(tab) == [f"{name} 6 pictures" for name in ("blue", "empty", "green", "red")]
    expect(tab.locator("#piles img").first).to_have_js_property("naturalWidth", 32)
    tab.get_by_text("Yes, they show nothing").click()
    expect(tab.locator("#negative h2")).to_contain_text("6 pictures")
    tab.click("#more summary")
    tab.fill("[name=pixel_size]", "2mm")
    tab.click("#go")
    expect(tab.locator("#lead")).to_contain_text("Learned from 24 pictures: blue, green, red.")
    expect(tab.locator("#verdict h2")).to_contain_text("not known yet")
    expect(tab.locator("#outlined img").last).to_have_js_property("naturalWidth", 32)

    out = project / "whatwhere-results" / "squares"
    typed = {"background": "empty", "pixel_size": "2mm"}
    same = whatwhere.label(project / "squares", tmp_path / "out", **typed, **QUICK)
    assert read_rows(out / "objects.csv") == read_rows(same.out / "objects.csv")

    audit = in_new_tab(tab, "#verdict a:text('the audit')")
    expect(audit.locator("#measure")).to_have_text("Start")
    review = in_new_tab(tab, "#review")
    expect(review.locator("#name")).to_contain_text(".png")
    review.wait_for_timeout(A_LOOK)
    review.keyboard.press("a")
    expect(review.locator("#tally")).to_contain_text("1 accepted")
    tab.evaluate("dispatchEvent(new Event('focus'))")
    expect(tab.locator("#lead")).to_contain_text("You have reviewed 1 picture.")

    report = in_new_tab(tab, "#report")
    expect(report.locator("#summary")).to_contain_text("your own outlines for 1 picture")
    report.locator("#class-0 figure button").first.click()
    expect(report.locator("#stage image")).to_have_attribute("href", re.compile(r"blue/\d+\.png$"))
    with tab.expect_download() as download:
        tab.get_by_role("link", name="counts.csv").click()
    assert download.value.path().read_bytes() == (out / "counts.csv").read_bytes()

    review.click("#learn")
    expect(review.locator("#message")).to_contain_text("Learned.")
    with Store(out) as store:
        assert "Learning from a person's word on 1 picture." in store.job.notes

    expect(tab.locator("[name=val]")).to_be_hidden()
    tab.select_option("#format", "yolo")
    tab.check("[name=val]")
    tab.click("#go")
    expect(tab.locator("#exported")).to_contain_text("Exported 24 pictures with 18 objects")
    assert len(list(out.glob("yolo/labels/val/*.txt"))) == 5

    tab.click("#new")
    use(tab, "new")
    expect(tab.locator("#read")).to_contain_text("“new” has 4 pictures.")
    tab.click("#go")
    expect(tab.locator("#lead")).to_contain_text("answers for 4 pictures")
    answers = whatwhere.Results(out.with_name("new by squares"))
    assert [each.labels for each in answers] == [("red",), ("blue",)] * 2

    tab.click("#home")
    expect(tab.locator("#earlier a")).to_have_text(["new by squares", "squares"])
    tab.set_viewport_size(PHONE)
    assert not scrolls_sideways(tab)
    tab.get_by_role("link", name="squares", exact=True).first.click()
    expect(tab.locator("#verdict")).to_be_visible()
    assert not scrolls_sideways(tab)


def test_a_job_shows_its_progress_and_a_forecast_and_can_be_stopped(tab, opened, project):
    address = opened(pause=1.0).address
    tab.goto(f"{address}data?path=squares&background=empty")
    tab.click("#go")
    expect(tab.locator("#said")).to_contain_text("24 pictures: 18 labelled, 6 negative")
    expect(tab.locator("#forecast")).to_contain_text(re.compile(r"About \d+ seconds left"))
    assert re.search(r"\d+ of 24$", tab.inner_text("#doing"))
    assert 0 < tab.locator("#share").evaluate("bar => bar.value") < 1

    tab.go_back()
    tab.click("#go")
    expect(tab.locator("#error")).to_contain_text("Learning from “squares” is still under way")
    tab.click("#banner a")
    tab.click("#stop")
    expect(tab.locator("#stopped")).to_be_visible()
    assert not [path for path in project.glob("whatwhere-results/**/*") if path.is_file()]
    tab.click("#back")
    expect(tab.locator("#negative")).to_be_visible()


def test_an_unclear_table_is_mended_in_the_page_and_names_stay_text(tab, opened, project):
    files = sorted(project.glob("squares/*/*.png"))
    rows = [f"{f.relative_to(project).as_posix()},{f.parent.name},s{f.stem[-1]}" for f in files]
    (project / "a&b #1 100%.csv").write_text("\n".join(["shot,Art,Ort", *rows, ""]))
    shutil.move(project / "new", project / "odd" / MARKUP)
    tab.set_viewport_size(PHONE)
    tab.goto(opened().address)
    use(tab, "a&b #1 100%.csv")
    expect(tab.locator("#error")).to_contain_text("a&b #1 100%.csv: no column is named")
    assert str(project) not in tab.inner_text("#error")
    tab.fill("[name=picture_column]", "shot")
    tab.keyboard.press("Enter")
    tab.check("[name=label_column][value=Art]")
    tab.select_option("[name=group_column]", "Ort")
    expect(tab.locator("#read")).to_contain_text("24 pictures of 4 classes, in 10 groups")
    assert not scrolls_sideways(tab)

    tab.click("#home")
    use(tab, "odd")
    assert piles(tab) == [f"{MARKUP} 4 pictures"]
    tab.get_by_text("They have no labels yet").click()
    expect(tab.locator("h1")).to_have_text("These pictures have no labels")


def test_pictures_with_no_labels_lead_to_the_review(tab, opened, project):
    (project / "new" / "broken.png").write_text("no picture")
    tab.goto(opened(reach=0.4).address)
    tab.get_by_role("link", name="new", exact=True).click()
    tab.click("#use")
    tab.click("#reading summary")
    tab.fill("[name=label_separator]", "+")
    expect(tab.locator("#go")).to_have_text("Start by outlining a few")
    tab.click("#go")
    expect(tab.locator("#lead")).to_contain_text("4 pictures to outline")
    expect(tab.locator("#warnings")).to_contain_text("Skipped broken.png")
    expect(in_new_tab(tab, "#review").locator("#tally")).to_contain_text("4 to go")
    for_learn = {"method": "colours", "settings": {"reach": 0.4}, "label_separator": "+"}
    assert for_learn.items() <= read_origin(project / "whatwhere-results" / "new").arguments.items()


def test_a_job_that_fails_says_why_and_leads_back_to_what_was_typed(tab, opened):
    tab.goto(f"{opened().address}data?path=squares")
    tab.click("#more summary")
    tab.fill("[name=pixel_size]", "tiny")
    tab.click("#go")
    expect(tab.locator("#error")).to_contain_text("tiny")
    tab.click("#back")
    expect(tab.locator("[name=pixel_size]")).to_have_value("tiny")
