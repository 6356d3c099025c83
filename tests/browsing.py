"""Headless Chromium for the tests of the pages."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1280, "height": 720}
TABLET = {"width": 768, "height": 1024}
PHONE = {"width": 375, "height": 740}
MARKUP = "<img src=x onerror=alert(1)>&amp;\"'"


@contextmanager
def chromium():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def watched_tab(browser, **options):
    """A tab in which a script error, a dialog or a breach of the content policy fails the test."""
    faults = []
    with browser.new_context(**{"viewport": LAPTOP} | options) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: (faults.append(dialog.type), dialog.dismiss()))
        tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield tab
    assert not faults


def on_screen(tab, x, y):
    """Where a point of the picture under review lies in the window."""
    return tab.locator("#picture").evaluate(
        """(svg, [x, y]) => {
            const point = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
            return [point.x, point.y];
        }""",
        [float(x), float(y)],
    )


def drag(tab, *points, button="left"):
    """Press at the first of some points of the picture, and let go at the last."""
    first, *others = (on_screen(tab, *point) for point in points)
    tab.mouse.move(*first)
    tab.mouse.down(button=button)
    for point in others:
        tab.mouse.move(*point, steps=4)
    tab.mouse.up(button=button)


def scrolls_sideways(tab):
    return tab.evaluate("document.documentElement.scrollWidth > innerWidth")


def contrast(tab, selector):
    """WCAG's contrast ratio of an element's text against the page."""
    colours = tab.locator(selector).first.evaluate(
        "e => [getComputedStyle(e).color, getComputedStyle(document.body).backgroundColor]"
    )

    def luminance(colour):
        channels = [
            ((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in colour[4:-1].split(",")
        ]
        return 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2]

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)
