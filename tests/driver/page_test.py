"""usage: page_test.py PAGE

Uses the page that Files.ThePageWorksInChromium makes, by keyboard and by mouse.
"""
import sys

sys.dont_write_bytecode = True
from browser import Browser  # noqa: E402

MARKUP = "</script><img src=x onerror=window.ran=1><!--\"'&"
FIRST_NAME = "#functions tbody button"


def brightness(browser):
    colour = browser.value("getComputedStyle(document.body).backgroundColor")
    return sum(map(int, colour.strip("rgb()").split(",")))


def check_opening(browser):
    assert browser.text("#verdict") == "Verified: no difference found"
    assert browser.text("#count") == "5,000 of 5,000"
    assert browser.text("#chart button") == "clause5,000precaution"
    assert browser.text(FIRST_NAME) == "kernel1234", "the costliest comes first"
    assert browser.value("document.querySelectorAll('tbody tr').length") <= 100
    browser.prefer("dark")
    dark = brightness(browser)
    browser.prefer("light")
    assert dark < 150 and brightness(browser) > 600


def check_keyboard(browser):
    browser.press("/")
    browser.type("KERNEL123")
    assert browser.text("#count") == "11 of 5,000"
    for key in "ArrowDown", "ArrowDown", "ArrowUp", "Enter":
        browser.press(key)
    assert browser.text("dialog[open] h2") == "kernel1234"
    assert "s_clause" in browser.text("#code del") and "s_nop" in browser.text("#code ins")
    assert "A0 corrupts the data" in browser.text("#code")
    browser.press("Escape")
    assert not browser.value("document.querySelector('dialog').open")
    assert browser.value("document.activeElement.textContent") == "kernel1234"


def check_loops(browser):
    assert browser.text("#loops .name") == "kernel1234+0x0"
    browser.click("#loops button")
    assert browser.text("#code .in-loop .warn") == "in the loop at +0x0"
    browser.click("#close")


def check_names_are_text(browser):
    browser.press("/")
    browser.type("onerror")
    browser.click(FIRST_NAME)
    assert browser.text(FIRST_NAME) == browser.text("dialog[open] h2") == MARKUP
    assert browser.text(FIRST_NAME + " .name > :last-child") == MARKUP[-18:], "its end stays"
    assert browser.value("document.images.length + (window.ran ?? 0)") == 0
    browser.click("#close")


def check_sorting_and_filtering(browser):
    browser.press("/")
    browser.type("kernel")
    browser.click("th button")
    assert browser.text(FIRST_NAME) == "kernel1"
    browser.press("Enter")
    assert browser.text(FIRST_NAME) == "kernel999"
    browser.click("#more")
    assert browser.value("document.querySelectorAll('tbody tr').length") == 200
    browser.click("#chart button:last-child")
    assert browser.text("#count") == "1 of 5,000, with ds-2addr"


with Browser() as chromium:
    chromium.open(sys.argv[1])
    check_opening(chromium)
    check_keyboard(chromium)
    check_loops(chromium)
    check_names_are_text(chromium)
    check_sorting_and_filtering(chromium)
    assert not chromium.errors(), chromium.errors()
