import re
import shutil
from dataclasses import replace

import numpy as np
import pypdfium2
import pytest
from browsing import MARKUP, PHONE, contrast, scrolls_sideways
from PIL import Image, ImageColor
from playwright.sync_api import expect
from staged_jobs import THREE, scene_record, stage, with_outline, with_result

from whatwhere.data.ignore import IgnoredArea
from whatwhere.drawing.overlay import colour
from whatwhere.outputs.records import Skipped, Suspect, Tally
from whatwhere.outputs.report import write_report
from whatwhere.results import Mask, Object

pytestmark = pytest.mark.slow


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
    for text in (
        "is not known yet",
        "97.2%",
        f"gives away {THREE[0]}",
        "in doubt on 1 picture",
        "could not be read",
    ):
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
    expect(tab.locator("#verdict code").first).to_contain_text("whatwhere audit")
    links = "[...document.querySelectorAll('[href^=\"#\"]')].map(e => e.getAttribute('href'))"
    assert tab.evaluate(f"{links}.filter(link => !document.querySelector(link))") == []


def test_the_keyboard_reaches_the_sections_and_hides_the_outlines(tab, troubled):
    tab.goto(troubled.as_uri())
    for key in ("Tab", "Tab", "Tab", "Tab", "Tab", "Space"):
        tab.keyboard.press(key)
    expect(tab.locator("#shortcuts .outline").first).to_be_hidden()
    for key in ("Space", "Shift+Tab", "Shift+Tab", "Shift+Tab", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("#shortcuts .outline").first).to_be_visible()
    expect(tab.locator("#labels")).to_be_in_viewport()


def test_the_report_fits_a_phone_and_is_legible_in_both_schemes(tab, troubled):
    tab.set_viewport_size(PHONE)
    tab.goto(troubled.as_uri())
    assert not scrolls_sideways(tab)
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        assert min(contrast(tab, part) for part in ("h1", "#verdict h2", ".lead", ".first a")) > 4.5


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
    assert "ccuracy" not in html
    assert "can no longer be read" in html
    assert "<dd>0</dd>" in html_of(tmp_path, [], kind="predict")


def test_a_suspect_with_several_labels_shows_only_what_would_change(tmp_path, fair):
    suspects = [Suspect(0, "a", THREE[:2], THREE, 0.9), Suspect(1, "b", THREE[:2], THREE[:1], 0.8)]
    html = html_of(tmp_path, fair[:2], suspects=suspects, exclusive=False)
    assert f"<b>also {THREE[2]}</b>" in html
    assert f"<b>without {THREE[1]}</b>" in html


def test_the_page_does_not_grow_with_the_job(tmp_path, fair, monkeypatch):
    for limit, value in (("MOST_PICTURES", 200), ("MOST_BOXES", 150), ("MASK_BYTES", 10_000)):
        monkeypatch.setattr(f"whatwhere.outputs.report.catalogue.{limit}", value)
    monkeypatch.setattr("whatwhere.outputs.report.thumbnails.MOST_OTHERS", 100)
    small, large = (
        html_of(tmp_path, [replace(fair[n % 36], digest=str(n)) for n in range(count)])
        for count in (300, 1500)
    )
    assert len(large) < 1.2 * len(small)
    assert "of them can be found here" in large


def test_the_worst_object_is_shown_though_its_picture_has_the_best(tab, tmp_path, fair):
    [whole] = fair[33].result.objects
    speck = Object(THREE[0], 0.01, Mask.from_box((3, 3, 9, 9), 128, 96))
    records = [*fair[:33], with_result(fair[33], objects=(whole, speck), candidates=())]
    tab.goto(write_report(stage(tmp_path, records)).as_uri())
    worst = tab.locator("#class-0 > div:has-text('Least sure: 6 of 13') figure").first
    expect(worst).to_contain_text(f"close up 0.01 {fair[33].entry.name}")
    assert names(tab, "#class-0 > div:has-text('Surest')")[0] == fair[33].entry.name


def test_any_thumbnail_enlarges_to_its_file_or_else_to_its_copy(tab, troubled, tmp_path):
    tab.goto(troubled.as_uri())
    assert tab.locator("figure").count() == tab.locator("figure [data-picture]").count()
    first, second, *_ = names(tab, "#class-1")
    tab.locator("#class-1 figure button").first.click()
    expect(tab.locator("#viewer-name")).to_have_text(first)
    expect(tab.locator("#stage image")).to_have_attribute("href", re.compile(f"/{first}$"))
    assert tab.locator("#stage image").bounding_box()["width"] > 600
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#viewer-name")).to_have_text(second)
    tab.locator("#stage").click()
    expect(tab.locator("#stage")).to_have_attribute("viewBox", re.compile(" 32 24$"))
    tab.keyboard.press("Escape")
    expect(tab.locator("#viewer")).to_be_hidden()
    # Closing it steps back in the history, which would cut off another page that is loading.
    tab.wait_for_function("history.state === null")

    (far := tmp_path / "sent" / "by" / "mail").mkdir(parents=True)
    tab.goto(shutil.copyfile(troubled, far / "report.html").as_uri())
    tab.locator("#class-1 figure button").first.click()
    expect(tab.locator("#stage image")).to_have_attribute("href", re.compile("^data:image/jpeg"))
    expect(tab.locator("#viewer-note")).to_contain_text("small copy")


@pytest.mark.parametrize("name", ["a #1 50%.jpg", "größe.jpg"])
def test_a_picture_in_no_gallery_is_found_by_name_with_its_exact_outline(tab, tmp_path, fair, name):
    inside = np.random.default_rng(0).random((96, 128)) < 0.6
    inside[:, 40:43], inside[:, 90:] = True, False
    entry = replace(fair[0].entry, name=name, path=shutil.copy(fair[0].entry.path, tmp_path / name))
    wanted = replace(with_outline(fair[0], Mask.from_array(inside)), entry=entry)
    wanted = with_result(wanted, objects=(replace(wanted.result.objects[0], score=0.55),))
    crowd = [replace(fair[n % 12 * 3], digest=str(n)) for n in range(240)]
    tab.goto(write_report(stage(tmp_path, [*crowd, wanted], kind="predict")).as_uri())
    assert name not in names(tab, "main")
    tab.fill("#search", name[:3].upper())
    expect(tab.locator("#tally")).to_have_text("1 of 1")
    tab.locator("#found button").click()
    expect(tab.locator("#stage image")).to_have_attribute("href", re.compile(r"\.jpg$"))

    path = tab.locator("#stage path").get_attribute("d")
    across, down = np.zeros((97, 128), bool), np.zeros((96, 129), bool)
    for x, y in re.findall(r"M(\d+) (\d+)h1", path):
        across[int(y), int(x)] = True
    for x, top, bottom in re.findall(r"M(\d+) (\d+)V(\d+)", path):
        down[int(top) : int(bottom), int(x)] = True
    for axis, edges in enumerate((across, down)):
        assert (edges == np.diff(inside, axis=axis, prepend=False, append=False)).all()


def test_a_gallery_says_how_many_there_are_and_leads_to_the_rest(tab, tmp_path, fair):
    records = [with_result(record, objects=(), candidates=()) for record in fair[:30]]
    tab.goto(write_report(stage(tmp_path, [*records, *fair[30:]])).as_uri())
    expect(tab.locator("#not-found")).to_contain_text("Here are 12 of 30.")
    tab.locator("#not-found [data-list]").click()
    expect(tab.locator("#tally")).to_have_text("20 of 30")
    tab.click("#more")
    listed = tab.locator("#found button > :first-child").all_inner_texts()
    assert listed[:12] == names(tab, "#not-found")
    assert sorted(listed) == sorted(record.entry.name for record in records)


def test_a_copied_folder_shows_every_picture_with_named_outlines(tab, tmp_path, fair):
    """The page no longer reaches the files, and most pictures are in no gallery."""
    crowd = [replace(fair[n % 12 * 3], digest=str(n)) for n in range(90)]
    page = write_report(stage(tmp_path, crowd, kind="predict"))
    (far := tmp_path / "sent" / "by" / "mail" / "out" / "report").mkdir(parents=True)
    tab.goto(shutil.copyfile(page, far / page.name).as_uri())
    assert tab.locator("figure").count() < len(crowd)
    tab.locator("#found button").first.click()
    shown = tab.evaluate(
        """() => Array.from({length: 90}, () => {
            const part = (selector) => document.querySelector(selector);
            const seen = [part("#stage image").href.baseVal, part("#stage text").textContent];
            part("#next").click();
            return seen;
        })"""
    )
    assert all(href.startswith("data:image/jpeg") for href, _ in shown)
    objects = [record.result.objects[0] for record in crowd]
    assert [caption for _, caption in shown] == [f"{o.label} {o.score:.2f}" for o in objects]


def test_search_and_arrows_reach_beyond_the_list_and_back_closes_the_viewer(tab, troubled, fair):
    tab.goto(troubled.as_uri())
    tab.select_option("#list", "class-0")
    tab.fill("#search", fair[4].entry.name)
    expect(tab.locator("#tally")).to_have_text("No picture in this list has such a name.")
    tab.get_by_text("Search all pictures: 1 more").click()
    expect(tab.locator("#tally")).to_have_text("1 of 1")

    tab.fill("#search", "")
    expect(tab.locator("#tally")).to_have_text("20 of 36")
    tab.locator("#found button").last.click()
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#viewer-facts")).to_contain_text("21 of 36")
    tab.go_back()
    expect(tab.locator("#viewer")).to_be_hidden()
    expect(tab.locator("#tally")).to_have_text("20 of 36")


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """The report of a job with many classes of long names, with every column that there is."""
    folder = tmp_path_factory.mktemp("crowded")
    classes = tuple(f"Odocoileus_virginianus_{n:02}" for n in range(30))
    plain, records = scene_record(folder, 0, THREE[:1]), []
    for n in range(90):
        label, answer = classes[n % 30], classes[(n + (n < 30)) % 30]
        scores = {name: 0.9 if name == answer else 0.001 for name in classes}
        objects = (replace(plain.result.objects[0], label=label),)
        entry = replace(
            plain.entry, name=f"site {n}/DCIM/{'x' * 40}.jpg", labels=frozenset([label])
        )
        record = with_result(plain, labels=(label,), scores=scores, objects=objects, candidates=())
        records.append(replace(record, entry=entry, held_out=scores, example=n == 89))
    job = {
        "treatments": {name: {"thing": 0.6, "defect": 0.05, "texture": 0.35} for name in classes},
        "checked": dict.fromkeys(classes, Tally(1200, 1100, 1300)),
    }
    return write_report(stage(folder, records, classes=classes, calibrated=True, **job))


CUT_OR_COVERED = """() => {
  const parts = [...document.querySelectorAll("main :is(.card, table, .plot, figure, td, p)")];
  const shown = parts.filter((part) => part.checkVisibility());
  const isCut = (part) => {
    const holder = part.parentElement.closest(".card, section").getBoundingClientRect();
    return part.getBoundingClientRect().right > holder.right + 1;
  };
  const cards = shown.filter((part) => part.matches(".card")).map((c) => c.getBoundingClientRect());
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const covered = cards.filter((a) => cards.some((b) => a !== b && meet(a, b)));
  return [...shown.filter(isCut).map((part) => part.outerHTML.slice(0, 80)), ...covered];
}"""


@pytest.mark.parametrize(
    ("media", "width"), [("screen", 320), ("screen", 770), ("screen", 910), ("print", 688)]
)
def test_nothing_is_cut_or_covered_on_a_phone_a_tablet_or_paper(tab, crowded, media, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.emulate_media(media=media)
    tab.goto(crowded.as_uri())
    assert tab.evaluate(CUT_OR_COVERED) == []
    assert not scrolls_sideways(tab)
    expect(tab.locator("#by-class")).to_contain_text("a thing (60%) and a texture (35%)")
    expect(tab.locator("#class-0 figcaption").first).to_contain_text(re.compile(r"site \d+/…/x"))


def test_a_pdf_has_every_row_and_gallery_in_colour_on_white(tab, crowded):
    tab.emulate_media(color_scheme="dark")
    tab.goto(crowded.as_uri())
    pages = pypdfium2.PdfDocument(tab.pdf(format="A4"))
    text = "".join("".join(page.get_textpage().get_text_range() for page in pages).split())
    # In the table of outlines, in that of labels, and over its gallery.
    assert all(text.count(f"virginianus_{n:02}") >= 3 for n in range(30))
    assert text.count("Surest") == 30
    pixels = np.asarray(pages[0].render(scale=2).to_pil().convert("RGB"), int)
    assert (np.abs(pixels - ImageColor.getrgb(colour(0))).max(axis=2) < 8).any()
    assert (pixels.min(axis=2) > 240).mean() > 0.7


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
