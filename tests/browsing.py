"""Headless Chromium for the tests of the pages."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1280, "height": 720}
PHONE = {"width": 375, "height": 740}
MARKUP = "<img src=x onerror=alert(1)>&amp;\"'"


@contextmanager
def chromium():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def watched_tab(browser):
    """A tab in which a script error, a dialog or a breach of the content policy fails the test."""
    faults = []
    with browser.new_context(viewport=LAPTOP) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: (faults.append(dialog.type), dialog.dismiss()))
        tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield tab
    assert not faults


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
