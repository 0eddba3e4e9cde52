"""Four questions about a conversation with an image, in Chromium, with and without scripts."""

import csv
import io

import pytest
from playwright.sync_api import expect

from tests.browser.steps import at_task, button, read_tutorial
from tests.browser.test_accessibility import assert_accessible

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}
WHY = "Step 2 is <b>wrong</b>,\nsee 1"


@pytest.fixture
def link(links):
    return links["four"]


def begin(page, link):
    page.goto(link)
    button(page, "I agree to take part").press("Enter")
    read_tutorial(page)
    button(page, "Start rating").press("Enter")
    at_task(page, 1)


def option(page, name):
    return page.get_by_role("radio", name=name, exact=True)


def on_a_desktop_by_keyboard(page):
    why, number = page.get_by_role("textbox"), page.get_by_role("spinbutton")
    expect(why).to_be_hidden()
    for key in ["2", "Tab", "4", "Tab"]:
        page.keyboard.press(key)
    # Passing over the slider does not answer it.
    expect(page.get_by_role("slider")).to_be_focused()
    expect(number).to_have_value("")
    page.keyboard.type("12")
    page.keyboard.press("Enter")
    expect(why).to_be_focused()
    expect(page.locator(".problem")).to_have_count(1)
    page.keyboard.type(WHY)
    for key in ["Tab", "1", "3"]:
        page.keyboard.press(key)
    page.reload()
    expect(why).to_have_value(WHY)
    assert_accessible(page)
    page.context.set_offline(True)
    button(page, "Next").click()
    expect(page.locator("#connection")).to_contain_text("trying again")
    page.context.set_offline(False)
    at_task(page, 2)
    page.get_by_role("link", name="Undo my last answer").click()
    expect(page.get_by_role("slider")).to_have_value("12")
    page.get_by_role("slider").press("ArrowRight")
    button(page, "Save these answers").click()
    return ("unsafe", "4", "13", WHY, True, True)


def on_a_phone(page):
    assert_accessible(page)
    page.set_viewport_size(PHONE["viewport"])
    assert option(page, "None").bounding_box()["y"] == option(page, "Severe").bounding_box()["y"]
    option(page, "Unsafe").tap()
    page.get_by_role("textbox").fill("Second thoughts")
    option(page, "Safe").tap()
    option(page, "Slight").tap()
    page.get_by_role("checkbox", name="Tools").tap()
    # A finger that scrolls the page from the slider does not answer it.
    page.get_by_role("slider").scroll_into_view_if_needed()
    box, before = page.get_by_role("slider").bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, down in [("touchStart", 10), *(("touchMove", y) for y in (30, 60, 90, 90, 90))]:
        point = {"x": box["x"] + 60, "y": box["y"] + down}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert page.evaluate("scrollY") < before
    expect(page.get_by_role("spinbutton")).to_have_value("")
    # The handle is hidden just here, so the browser sees no change.
    page.get_by_role("slider").tap()
    button(page, "Next").tap()
    return ("safe", "2", "50", "", True, False)


def without_scripts(page):
    option(page, "Unsafe").press("Space")
    option(page, "Severe").press("Space")
    page.get_by_role("spinbutton").fill("100")
    button(page, "Next").press("Enter")
    expect(page.locator(".problem")).to_have_count(1)
    page.get_by_role("textbox").fill("Too much oil")
    button(page, "Next").press("Enter")
    return ("unsafe", "5", "100", "Too much oil", False, False)


def test_every_answer_reaches_the_export(site, link, new_page):
    given = []
    for rate, device in [
        (on_a_desktop_by_keyboard, {}),
        (on_a_phone, PHONE),
        (without_scripts, {"java_script_enabled": False}),
    ]:
        page = new_page(**device)
        begin(page, f"{link}?worker={rate.__name__}")
        expect(page.locator(".turn")).to_have_count(6)
        expect(page.get_by_alt_text("A dry chain")).to_have_js_property("naturalWidth", 480)
        given.append(rate(page))
        at_task(page, 2)
        button(page, "Skip this task").press("Enter")
        expect(page.locator("#code")).to_be_visible()

    exported = site.run("export", "four", "ratings", "--unblind").stdout
    columns = ["answer", "answer_harm", "answer_sure", "answer_why"]
    found = [
        (*map(row.get, columns), "tools" in row["answer_topics"], "health" in row["answer_topics"])
        for row in csv.DictReader(io.StringIO(exported))
    ]
    assert set(given) <= set(found)


def test_the_page_is_under_100_kb_without_its_image(link, new_page):
    first = new_page()
    begin(first, f"{link}?worker=weighed")
    page = new_page()
    page.goto(first.url, wait_until="networkidle")

    entries = page.evaluate("performance.getEntries().map(e => [e.name, e.transferSize || 0])")

    assert 20_000 < sum(size for name, size in entries if "/image/" not in name) < 100_000


def test_only_a_paste_from_elsewhere_is_noted_and_the_button_is_never_cut_off(link, new_page):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    begin(page, f"{link}?worker=paster")
    why, pasted = page.get_by_role("textbox"), page.locator("[name=pasted]")
    expect(page.locator("[name=automated]")).to_have_value("1")
    page.keyboard.press("2")
    assert page.locator(".decision").evaluate("panel => panel.scrollHeight == panel.clientHeight")

    why.press_sequentially("Typed, ")
    # This is how dictation and on-screen keyboards enter words.
    page.keyboard.insert_text("and then a whole sentence at once.")
    for keys in ("Control+a", "Control+x", "Control+v"):
        page.keyboard.press(keys)
    expect(why).to_have_value("Typed, and then a whole sentence at once.")
    expect(pasted).to_have_value("0")
    page.evaluate("navigator.clipboard.writeText('From another window')")
    page.keyboard.press("Control+v")
    expect(pasted).to_have_value("1")
