from dataclasses import replace

import pytest
from browsing import MARKUP, PHONE, chromium, contrast, scrolls_sideways, watched_tab
from PIL import Image
from playwright.sync_api import expect
from staged_jobs import THREE, scene_record, stage, with_outline, with_result

from whatwhere.data.ignore import IgnoredArea
from whatwhere.outputs.records import Skipped, Suspect
from whatwhere.outputs.report import write_report
from whatwhere.results import Mask

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    with watched_tab(browser) as tab:
        yield tab


@pytest.fixture(scope="module")
def fair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fair")
    return [scene_record(folder, n, [THREE[n % 3]], 0.2 + n / 50) for n in range(36)]


@pytest.fixture(scope="module")
def troubled(tmp_path_factory, fair):
    """The report of a job with a shortcut, a wrong label, an object not found and a bad file."""
    folder = tmp_path_factory.mktemp("troubled")
    records = list(fair)
    records[::3] = [scene_record(folder, n, THREE[:1], tiled=True) for n in range(0, 36, 3)]
    records[1] = with_result(records[1], objects=())
    renamed = replace(records[2].entry, name=MARKUP)
    records[2] = replace(records[2], entry=renamed, held_out=records[0].held_out)
    suspect = Suspect(2, MARKUP, THREE[2:], THREE[:1], 0.9)
    return write_report(stage(folder, records, [Skipped(MARKUP, "an empty file")], [suspect]))


def html_of(folder, records, **job):
    return write_report(stage(folder, records, **job)).read_text()


def names(tab, selector):
    return tab.locator(f"{selector} figure").evaluate_all("all => all.map(e => e.title)")


def test_the_report_needs_no_other_file_and_its_first_screen_says_what_matters(tab, troubled, fair):
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(troubled.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [troubled.as_uri()]
    for text in ("97.2%", f"gives away {THREE[0]}", "in doubt on 1 picture", "could not be read"):
        expect(tab.get_by_text(text).first).to_be_in_viewport()

    assert all(name.startswith(THREE[0]) for name in names(tab, "#shortcuts"))
    assert len(names(tab, "#shortcuts")) == 6
    assert names(tab, "#not-found") == [fair[1].entry.name]
    assert names(tab, "#suspects") == [MARKUP]
    expect(tab.locator("#suspects")).to_contain_text(f"{THREE[2]} → {THREE[0]}")
    expect(tab.locator("#skipped")).to_contain_text(f"{MARKUP}: an empty file")
    expect(tab.locator("#confusion .wrong")).to_have_text(["1"])
    assert names(tab, "#class-1 > div:has-text('Surest')")[0] == fair[34].entry.name
    assert names(tab, "#class-1 > div:has-text('Least sure')")[0] == fair[4].entry.name
    assert len(names(tab, "#class-1 > div:has-text('Typical')")) == 6
    assert tab.locator("img").count() == 0
    links = "[...document.querySelectorAll('[href^=\"#\"]')].map(e => e.getAttribute('href'))"
    assert tab.evaluate(f"{links}.filter(link => !document.querySelector(link))") == []


def test_the_keyboard_reaches_the_sections_and_hides_the_outlines(tab, troubled):
    tab.goto(troubled.as_uri())
    for key in ("Tab", "Tab", "Tab", "Tab", "Space"):
        tab.keyboard.press(key)
    expect(tab.locator("#shortcuts .outline").first).to_be_hidden()
    for key in ("Space", "Shift+Tab", "Shift+Tab", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("#shortcuts .outline").first).to_be_visible()
    expect(tab.locator("#calibration")).to_be_in_viewport()


def test_the_report_fits_a_phone_and_is_legible_in_both_schemes(tab, troubled):
    tab.set_viewport_size(PHONE)
    tab.goto(troubled.as_uri())
    assert not scrolls_sideways(tab)
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        assert min(contrast(tab, part) for part in ("h1", ".lead", ".first a")) > 4.5


def test_fair_scenes_get_no_warning_unless_the_outlines_lie_on_the_ground(tmp_path, fair):
    assert 'id="shortcuts"' not in html_of(tmp_path, fair)
    records = list(fair)
    for n in range(1, 36, 3):
        ground = ~fair[n].result.objects[0].mask.to_array()
        records[n] = with_outline(fair[n], Mask.from_array(ground))
    html = html_of(tmp_path, records)
    assert f"gives away {THREE[1]}." in html
    assert "lies on the border" in html


def test_accuracy_is_never_that_of_pictures_the_model_learned_from(tmp_path, fair):
    records = [replace(record, held_out=None) for record in fair[:6]]
    assert "too few pictures to hold any out" in html_of(tmp_path, records)
    assert "of 6 pictures get exactly" in html_of(tmp_path, records, kind="evaluate")


def test_there_is_a_report_without_labels_without_pictures_and_with_files_gone(tmp_path, fair):
    gone = replace(fair[0].entry, labels=None, path=tmp_path / "gone.jpg")
    html = html_of(tmp_path, [replace(fair[0], entry=gone, held_out=None)], kind="predict")
    assert "no labels to compare with" in html
    assert "can no longer be read" in html
    assert "<dd>0</dd>" in html_of(tmp_path, [], kind="predict")


def test_a_suspect_with_several_labels_shows_only_what_would_change(tmp_path, fair):
    suspects = [Suspect(0, "a", THREE[:2], THREE, 0.9), Suspect(1, "b", THREE[:2], THREE[:1], 0.8)]
    html = html_of(tmp_path, fair[:2], suspects=suspects, exclusive=False)
    assert f"<b>also {THREE[2]}</b>" in html
    assert f"<b>without {THREE[1]}</b>" in html


def test_the_page_does_not_grow_with_the_job(tmp_path, fair):
    def figures(count):
        records = [replace(fair[n % 36], digest=str(n)) for n in range(count)]
        return html_of(tmp_path, records).count("<figure")

    assert figures(1000) <= figures(100) + 18


def test_a_telltale_banner_is_no_shortcut_once_it_is_ignored(tmp_path, fair):
    records = list(fair)
    for n in range(0, 36, 3):
        entry = replace(fair[n].entry, path=tmp_path / f"{n}.png")
        picture = Image.open(fair[n].entry.path)
        picture.paste("black", (0, 88, 128, 96))
        picture.save(entry.path)
        records[n] = replace(fair[n], entry=entry)
    out = stage(tmp_path, records)
    assert f"gives away {THREE[0]}." in write_report(out).read_text()
    assert "gives away" not in write_report(out, ignored=IgnoredArea("bottom=10%")).read_text()
