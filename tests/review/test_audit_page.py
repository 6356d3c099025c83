"""The audit's page, in a browser."""

import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from auditing import audit_folder, auditor_of
from browsing import MARKUP, PHONE, on_screen, scrolls_sideways, watched_tab
from colours import QUICK, write_colours
from playwright.sync_api import expect
from reviewing import review
from staged_jobs import THREE, scene_record, stage, with_outline, with_result
from werkzeug.serving import make_server

import whatwhere
from whatwhere.jobs.relearn import relearn
from whatwhere.outputs.audit.log import AuditLog
from whatwhere.outputs.audit.questions import NamedBox, Question
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.folder import restaged
from whatwhere.outputs.other_model import MODEL
from whatwhere.outputs.store import Store
from whatwhere.results import Box, Mask, Object
from whatwhere.review.app import create_app

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)
A_LOOK = 280
CORNER = Mask.from_box(Box(0, 0, 9, 9), 128, 96)


@pytest.fixture(scope="module")
def true(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    return [scene_record(folder, n, [THREE[n % 3]]) for n in range(6)]


def records_of(out):
    with Store(out) as store:
        return list(store.records())


def truth_of(records):
    return {record.digest: record.result.objects for record in records}


@contextmanager
def auditing(browser, out, **options):
    """A tab, with the rounds of questions that it has been sent as ``tab.rounds``."""
    server = make_server("127.0.0.1", 0, create_app(out), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        with watched_tab(browser, **options) as tab:
            tab.rounds = []
            tab.on("response", lambda sent: "/questions" in sent.url and tab.rounds.append(sent))
            tab.goto(f"http://127.0.0.1:{server.port}/audit")
            expect(tab.locator("#overview")).to_be_visible()
            yield tab
    finally:
        server.shutdown()


def shown(tab):
    """The question on the screen, once the page is at rest, or None at the overview."""
    expect(tab.locator("body")).not_to_have_class("busy")
    tab.wait_for_timeout(A_LOOK)
    expect(tab.locator("body")).not_to_have_class("busy")
    if tab.locator("#overview").is_visible():
        return None
    key = tab.locator("#picture").get_attribute("data-question")
    [sent] = [each for each in tab.rounds[-1].json()["questions"] if each["id"] == key]
    boxes = tuple(NamedBox(label, Box(*box)) for label, box in sent["boxes"])
    return Question(sent["content"], boxes, Box(*sent["parts"][0]) if "parts" in sent else None)


def check_drawn(tab, question):
    """Each box of the question is on the screen, where it belongs."""
    drawn = tab.locator("#picture .box rect:first-child").evaluate_all(
        """all => all.map((rect) => rect.getBoundingClientRect()).map(
            ({left, top, right, bottom}) => [left, top, right, bottom])"""
    )
    wanted = [on_screen(tab, *box[:2]) + on_screen(tab, *box[2:]) for _, box in question.boxes]
    assert sorted(drawn) == [pytest.approx(corners, abs=3) for corners in sorted(wanted)]


def answer_all(tab, auditor, earlier=None):
    """``earlier`` is asked about the objects that only the earlier model has."""
    while question := shown(tab):
        check_drawn(tab, question)
        try:
            answer = auditor.answer(question)
        except KeyError:
            answer = earlier.answer(question)
        for label, x, y in answer.missed:
            tab.mouse.click(*on_screen(tab, x, y))
            tab.locator("#marking").get_by_role("button", name=label).click()
        tab.keyboard.press("Enter" if answer.missed else "y" if answer.yes else "n")


def test_an_audit_from_its_first_question_to_the_report(browser, tmp_path, true):
    staged = [with_outline(true[0], CORNER), with_result(true[1], objects=()), *true[2:]]
    with auditing(browser, out := stage(tmp_path, staged)) as tab:
        expect(tab.locator("#headline")).to_contain_text("It is not known yet")
        tab.get_by_role("link", name="Start").click()
        answer_all(tab, auditor_of(staged, truth_of(true)))
        expect(tab.locator("#next-title")).to_have_text("Enough has been seen.")
        expect(tab.locator("#findings")).to_contain_text("Measured: 80% of the objects found")
        expect(tab.locator("#rows tr").nth(1)).to_have_text(f"{THREE[1]}100%50%67")
        expect(tab.locator("#message")).to_have_text("The report is up to date.")
    assert "Measured: 67% of the true objects" in whatwhere.Results(out).report.read_text("utf-8")
    assert not Decisions(out).all()


def test_undo_reload_and_back_lose_nothing_and_a_hasty_key_answers_nothing(browser, tmp_path, true):
    with auditing(browser, out := stage(tmp_path, true), viewport=PHONE) as tab:
        tab.click("#measure")
        first = shown(tab)
        assert not scrolls_sideways(tab)
        tab.evaluate("for (const k of 'ny') document.querySelector(`[data-key=${k}]`).click()")
        second = shown(tab)
        assert len(book := AuditLog(out).book()) == 1 and book.get(first).yes is False
        tab.reload()
        assert shown(tab) == second
        tab.get_by_role("button", name="Undo").click()
        assert shown(tab) == first
        tab.get_by_role("button", name="Cannot tell").click()
        assert shown(tab) == second
        tab.go_back()
        expect(tab.locator("#next-title")).to_have_text("The audit is not finished.")
        assert AuditLog(out).book().get(first).yes is None and not scrolls_sideways(tab)


def test_too_many_misses_are_marked_in_a_half(browser, tmp_path, true):
    record = with_result(true[0], objects=(), scores={MARKUP: 0.9}, candidates=())
    record = replace(record, entry=replace(record.entry, labels=frozenset([MARKUP])), held_out=None)
    with auditing(browser, out := stage(tmp_path, [record], classes=(MARKUP,))) as tab:
        tab.click("#measure")
        question = shown(tab)
        tab.keyboard.press("n")
        expect(tab.locator("#message")).to_contain_text("Click the middle of each")
        tab.keyboard.press("t")
        shown(tab)
        x0, _, x1, _ = question.part(1)
        tab.mouse.click(*on_screen(tab, x0 - 5 if x0 else x1 + 5, 40))
        expect(tab.locator("#message")).to_contain_text("bright part")
        for y in (20, 50, 80, 50):
            tab.mouse.click(*on_screen(tab, x0 + 30, y))
        expect(tab.locator(".mark text")).to_have_text([MARKUP] * 2)
        tab.get_by_role("button", name="2 missed. Next").click()
        expect(tab.locator("#headline")).to_have_text("Most of the true objects are missed.")
    answer = AuditLog(out).book().get(question)
    assert answer.halvings == 1
    assert [miss.y for miss in answer.missed] == pytest.approx([20, 80], abs=1)


def test_a_picture_that_is_gone_can_only_be_passed_over(browser, tmp_path, true):
    gone = replace(true[0], entry=replace(true[0].entry, path=tmp_path / "gone.jpg"))
    with auditing(browser, out := stage(tmp_path, [gone])) as tab:
        tab.click("#measure")
        question = shown(tab)
        expect(tab.locator("#message")).to_contain_text("gone.jpg")
        tab.keyboard.press("y")
        assert shown(tab) == question
        tab.keyboard.press("c")
        assert shown(tab).place and len(AuditLog(out).book()) == 1


def test_a_better_threshold_is_offered_used_and_taken_back(browser, tmp_path, true):
    speck = Object(THREE[0], 0.3, CORNER)
    staged = [with_result(one, objects=(*one.result.objects, speck)) for one in true]
    audit_folder(out := stage(tmp_path, staged, kind="predict"), truth_of(true))
    with restaged(out) as folder:  # Only a store with a job's receipt is ever replaced.
        shutil.copy(out / "results.sqlite", folder)
    with auditing(browser, out) as tab:
        expect(tab.locator("#proposal")).to_contain_text("drop 6, and change the F1 by +20 points")
        tab.click("#move")
        expect(tab.locator("#proposal-title")).to_have_text(
            "Objects are found from a score of 0.35."
        )
        assert [len(result.objects) for result in whatwhere.Results(out)] == [1] * 6
        tab.click("#reset")
        expect(tab.locator("#findings")).to_contain_text("Measured: 50% of the objects found")


def test_after_learn_the_page_says_what_changed_and_leads_back(browser, tmp_path, colours):
    rows = [(name, name) for name in ("red", "green")] * 4
    table, out = write_colours(tmp_path, rows), tmp_path / "out"
    whatwhere.label(table, out, **QUICK)
    model, earlier = (out / MODEL).read_bytes(), records_of(out)
    for number in (0, 2, 4):
        review(out, f"{number}.png", label="green")
    review(out, "1.png", label="red")
    review(out, "3.png", label="red")
    relearn(out, 1)
    # Misled, the model outlines grey cells in the two green pictures, and nothing in the red one.
    assert [len(record.result.objects) for record in records_of(out)[5:]] == [1, 0, 1]
    with auditing(browser, out) as tab:
        expect(tab.locator("#changes")).to_contain_text("2 came and 3 went, in 3 pictures")
        expect(tab.locator("#examples .box").first).to_be_visible()
        expect(tab.locator("#examples figure")).to_have_count(6)
        tab.click("#measure")
        answer_all(tab, *(auditor_of(own, truth_of(earlier)) for own in (records_of(out), earlier)))
        expect(tab.locator("#changes-title")).to_have_text(
            "This model is worse than the earlier one."
        )
        tab.get_by_role("button", name="Go back to the earlier model").click()
        expect(tab.get_by_role("button", name="Return to the later model")).to_be_visible()
        expect(tab.locator("#changes")).to_contain_text("3 came and 2 went")
    assert (out / MODEL).read_bytes() == model and len(Decisions(out).all()) == 5


def test_bad_requests_are_refused_and_change_nothing(tmp_path, true):
    client = create_app(out := stage(tmp_path, [with_result(true[0], objects=())])).test_client()
    [question] = client.get("/api/audit/questions").json["questions"]
    sound = {"question": question["id"], "yes": False, "missed": [[THREE[0], 5, 5]], "halvings": 0}
    for changes, status in (
        ({"question": "of another day"}, 409),
        ({"yes": True}, 400),
        ({"missed": [["no class", 5, 5]]}, 400),
        ({"missed": [[THREE[0], 500, 5]]}, 400),
        ({"halvings": 99}, 400),
    ):
        assert client.post("/api/audit/answers", json=sound | changes).status_code == status
    for path, body in (("threshold", {"minScore": 1.5}), ("model", {"to": "earlier-model"})):
        assert client.post(f"/api/audit/{path}", json=body).status_code == 400
    foreign = {"Origin": "http://example.org"}
    assert client.post("/api/audit/answers", json=sound, headers=foreign).status_code == 403
    assert not Decisions(out).path.exists()
    assert client.post("/api/audit/answers", json=sound).status_code == 200
