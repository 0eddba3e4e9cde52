"""From picking tasks to exporting their rulings, with an expert who uses only the keyboard."""

import csv

import pytest
from axe_playwright_python.base import AxeResults
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.disputed import tied_pairs
from tests.browser.steps import button
from tests.browser.test_accessibility import RULES

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]


def assert_accessible(page):
    page.evaluate(Axe().axe_script)
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        results = AxeResults(page.evaluate("options => axe.run('.cb', options)", RULES))
        assert results.violations_count == 0, results.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_from_picking_to_export(site, researcher, new_page):
    second_task, page = site.call(tied_pairs), researcher
    page.goto(f"{site.server['admin_url']}studies/disputed/results/")
    page.get_by_text("Agreement and labels").click()
    page.get_by_role("link", name="ask experts to rule").click()
    expect(page.locator("[name=tasks]")).to_be_hidden()
    page.fill("[name=experts]", "ann")
    page.get_by_label("Show them the crowd’s answers").check()
    button(page, "Give them the tasks").click()
    expect(page.get_by_text("Gave 2 tasks with tied votes to ann")).to_be_visible()

    expert = new_page()
    expert.goto(page.get_by_role("link", name="your-rulings").get_attribute("href"))
    expert.fill("[name=username]", "ann")
    expert.fill("[name=password]", "a long password")
    expert.keyboard.press("Enter")
    next_task = expert.get_by_role("link", name="Rule on the next task")
    # Chromium does not act on this in every load, so only the attribute is checked.
    expect(next_task).to_have_attribute("autofocus", "")
    assert_accessible(expert)
    next_task.press("Enter")
    for left in ("2 tasks left", "1 task left"):
        expect(expert.get_by_text(left)).to_be_visible()
        expect(expert.locator("[name=answer]").first).to_be_focused()
        is_first = "whetstone" in expert.locator(".pair .turn").first.inner_text()
        wanted = expert.locator(f"[name=answer][value={'first' if is_first else 'second'}]")
        expert.keyboard.type(f"{wanted.get_attribute('data-key')}It answers in 1 step.")
        if left == "2 tasks left":
            assert_accessible(expert)
        expert.keyboard.press("Enter")
    expect(expert.get_by_text("You have ruled on all your tasks")).to_be_visible()

    other = f"task_id,ruling,expert\n{second_task},b,Dr Lee\n".encode()
    page.get_by_text("Import rulings from a file").click()
    page.set_input_files("[name=file]", {"name": "r.csv", "mimeType": "text/csv", "buffer": other})
    button(page, "Import the rulings").click()
    expect(page.get_by_text("1 ruled, 0 waiting, and 1 open")).to_be_visible()
    assert_accessible(page)
    page.set_viewport_size({"width": 360, "height": 900})
    page.select_option("[name=answer]", "b")
    page.fill("[name=reason]", "The kitchen is busy.")
    button(page, "Decide").click()
    button(page, "Run the analysis again").click()
    expect(page.get_by_role("button", name="Run the analysis again")).to_be_enabled(timeout=90_000)
    page.get_by_role("link", name="Share", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the labels").click()

    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["label"], row["ruling"], row["rate"]) for row in rows] == [
        ("a", "a", "0.5"),
        ("b", "b", "0.5"),
    ]
