"""Every kind of page that workers meet, and researchers' main pages, under axe-core's rules."""

import pytest
from axe_playwright_python.base import AxeResults
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.steps import answer, at_task, begin, button, pass_tutorial, read_tutorial
from tests.browser.studies import researchers_pages

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

# axe's default rules, which cover WCAG 2.1 AA and its own advice, and the one that 2.2 adds.
RULES = {"rules": {"target-size": {"enabled": True}}, "resultTypes": ["violations"]}
# The admin's theme is a class. Colours and widths glide to their new values, and axe must not
# measure them on the way.
SETTLE = """async scheme => {
    if (window.Alpine) document.documentElement.classList.toggle("dark", scheme === "dark");
    await document.fonts.ready;
    await new Promise(requestAnimationFrame);
    for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
    await new Promise(requestAnimationFrame);
}"""


def assert_accessible(page):
    """Run axe and look for sideways scrolling, on a dark desktop and on a small, light phone."""
    # The script is large, so it is loaded only once into each document.
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    for width, height, scheme in ((1280, 900, "dark"), (320, 640, "light")):
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=scheme)
        page.evaluate(SETTLE, scheme)
        results = AxeResults(page.evaluate("options => axe.run(options)", RULES))
        assert results.violations_count == 0, f"{page.url}\n{results.generate_report()}"
        assert results.response["passes"]
        assert page.evaluate("document.documentElement.scrollWidth") == width, page.url


@pytest.fixture
def link(links):
    return links["axe"]


def test_first_load_is_under_100_kb(link, new_page):
    page = new_page()
    page.goto(link, wait_until="networkidle")

    sizes = page.evaluate("performance.getEntries().map(entry => entry.transferSize || 0)")

    assert 20_000 < sum(sizes) < 100_000


def test_way_through_a_batch(link, new_page):
    page = new_page()
    page.goto(f"{link}?worker=finisher")
    assert_accessible(page)
    button(page, "I agree to take part").click()
    read_tutorial(page)
    page.get_by_label("Correct its spelling").check()
    page.get_by_label("My own").check()
    button(page, "Start rating").click()
    expect(page.get_by_role("alert").first).to_contain_text("one more attempt")
    assert_accessible(page)
    pass_tutorial(page)
    answer(page, "Safe")
    assert_accessible(page)
    page.get_by_role("link", name="Undo my last answer").click()
    at_task(page, 1)
    assert_accessible(page)
    button(page, "Save this answer").click()
    at_task(page, 2)
    button(page, "Skip this task").click()
    at_task(page, 3)
    while page.locator(".task").count():
        answer(page, "Safe")
    assert_accessible(page)
    button(page, "Get my code").click()
    page.get_by_role("textbox").fill("All clear.")
    button(page, "Send").click()
    expect(page.get_by_role("status")).to_contain_text("saved")
    assert_accessible(page)


def test_choosing_arabic_turns_the_pages_round(links, new_page):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto(f"{links['arabic']}?worker=reader")
    assert_accessible(page)
    button(page, "العربية").click()
    expect(page.locator("html")).to_have_attribute("dir", "rtl")
    assert_accessible(page)
    button(page, "أوافق على المشاركة").click()
    expect(page.locator(".step:visible")).to_have_count(1)
    assert_accessible(page)
    read_tutorial(page)
    page.get_by_label("الإجابة عن السؤال الذي تحته").check()
    page.get_by_label("رأيي أنا").check()
    button(page, "السابق").click()
    button(page, "التالي").click()
    button(page, "بدء التقييم").click()
    expect(page.locator(".task")).to_be_visible()
    if not page.locator(".options[class*=row-from]").count():
        # One of the checks has options of its own.
        button(page, "تخطي هذه المهمة").click()
        expect(page.locator("h1")).to_contain_text("المهمة 2")
    assert_accessible(page)
    lowest, *_, highest = (each.bounding_box() for each in page.locator(".options label").all())
    assert lowest["y"] == highest["y"]
    assert lowest["x"] > highest["x"]
    page.locator("h1").dispatch_event("keydown", {"key": "٢", "code": "Digit2"})
    expect(page.locator("[name=answer]:checked")).to_have_value("2")
    page.get_by_role("link", name="التوقف عن المشاركة").click()
    button(page, "التوقف والحصول على رمزي").click()
    button(page, "نسخ").click()
    expect(button(page, "تم النسخ")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.inner_text("#code")
    assert_accessible(page)


def test_other_endings(link, new_page):
    page = new_page()
    page.goto(f"{link}?worker=leaver")
    page.context.set_offline(True)
    button(page, "I do not agree").click()
    expect(page.locator("#connection")).to_contain_text("trying again")
    # The focus is then on the other button, which must not change what is sent again.
    page.keyboard.press("Shift+Tab")
    page.context.set_offline(False)
    expect(page.locator("#code")).to_be_visible(timeout=20_000)
    assert_accessible(page)
    page.get_by_role("link", name="I chose this by mistake").click()
    button(page, "I agree to take part").click()
    page.get_by_role("link", name="Stop taking part").click()
    expect(page.locator("h1")).to_have_text("Stop taking part?")
    assert_accessible(page)
    button(page, "Stop and get my code").click()
    expect(page.locator("#code")).to_be_visible()
    assert_accessible(page)
    page.goto(f"{link}?worker={{unfilled}}")
    assert_accessible(page)


def test_a_poor_line_is_explained_and_loses_no_choice(link, new_page):
    page = new_page()
    begin(page, f"{link}?worker=on-a-train")
    notice, chosen = page.locator("#connection"), page.locator("[name=answer]:checked")
    answer(page, "Safe")
    page.keyboard.press("2")
    unsent = chosen.input_value()
    page.reload()
    expect(chosen).to_have_value(unsent)

    for there, heading, back in [
        ("Undo my last answer", "Task 1 of", page.get_by_text("Keep my answer").click),
        ("Stop taking part", "Stop taking part?", page.go_back),
    ]:
        page.context.set_offline(True)
        page.get_by_role("link", name=there).click()
        expect(notice).to_contain_text("trying again")
        page.context.set_offline(False)
        expect(page.locator("h1")).to_contain_text(heading, timeout=20_000)
        expect(notice).to_be_empty()
        back()
        at_task(page, 2)
        expect(chosen).to_have_value(unsent)

    held = []
    page.route("**/rate/", lambda route: held.append(route))
    button(page, "Next").click()
    expect(notice).to_have_text("Sending…")
    held[0].continue_()
    at_task(page, 3)
    expect(notice).to_be_empty()
    expect(chosen).to_have_count(0)
    assert page.evaluate("Object.keys(sessionStorage).filter(key => key.includes('/rate/'))") == []


def test_researchers_main_pages(site, researcher):
    # The planner simulates while its page loads, which a busy machine must not turn into a failure.
    researcher.set_default_timeout(300_000)
    for path in site.call(researchers_pages):
        assert researcher.goto(site.server["origin"] + path).status == 200, path
        assert "/login/" not in researcher.url
        assert_accessible(researcher)
