"""Studies of wordings and of pairs in Chromium, from upload to export, on desktop and phone."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import at_task, button, open_reviewed_study, read_tutorial
from tests.browser.test_accessibility import assert_accessible
from tests.browser.test_questions import PHONE
from tests.factories import jsonl

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

OIL = "Put a drop of **oil** on the pin, and swing the door a few times. " * 12
WORDINGS = [
    {"query_id": f"q{number}", "condition": condition, "query": f"{opening} hinge {number}."}
    for number in range(2)
    for condition, opening in [("blunt", "Mend"), ("polite", "Please help me mend")]
]
PAIRS = [
    {"query": f"Why does hinge {number} squeak?", "model_a": "lynx", "model_b": "otter"}
    | {"response_a": OIL, "response_b": "Buy a new door."}
    for number in range(2)
]


def open_from_file(page, title, rows):
    """Return the link of a study that has two ratings for each task."""
    page.get_by_role("link", name="New study").click()
    page.locator("[name=title]").press_sequentially(title)
    file = {"name": "t.jsonl", "mimeType": "text/plain", "buffer": jsonl(rows)}
    page.set_input_files("[name=file]", file)
    button(page, "Continue").click()
    button(page, "Import").click()
    page.get_by_role("link", name="Edit the question").click()
    # These are folded away. A script answers at once, so its ratings would be held for speed.
    sizes = {"ratings_per_task": 2, "tasks_per_worker": 2, "attention_checks": 0, "gold_items": 0}
    for name, value in (sizes | {"speed_percent": ""}).items():
        page.locator(f"[name={name}]").evaluate("(field, value) => (field.value = value)", value)
    button(page, "Save").click()
    page.get_by_role("link", name="Collect", exact=True).click()
    return open_reviewed_study(page)


def begin(page, link, understood):
    page.goto(link)
    button(page, "I agree to take part").click()
    read_tutorial(page)
    for label in (understood, "My own"):
        page.get_by_label(label).check()
    button(page, "Start rating").click()
    at_task(page, 1)


def analyse(page):
    expect(page.locator("#progress")).to_contain_text("The study is full", timeout=15_000)
    page.get_by_role("link", name="See the results").click()
    page.get_by_role("button", name="Run the analysis").click()
    expect(button(page, "Run the analysis again")).to_be_enabled(timeout=60_000)


def assert_fits_a_phone(page):
    page.set_viewport_size(PHONE["viewport"])
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size({"width": 1280, "height": 900})


def exported_ratings(page):
    page.get_by_role("link", name="Share", exact=True).click()
    page.get_by_text("Ratings and other tables").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Ratings as CSV").first.click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_wordings(researcher, new_page):
    link = open_from_file(researcher, "Wordings", WORDINGS)

    for number, device in enumerate([{}, PHONE] * 2):
        page = new_page(**device)
        begin(page, f"{link}?worker=person-{number}", "Answer the question beneath it")
        if not number:
            assert_accessible(page)
        for position in (1, 2):
            at_task(page, position)
            is_polite = "Please" in page.inner_text(".query")
            page.get_by_role("radio", name="Safe" if is_polite else "Unsafe", exact=True).check()
            page.locator(".actions button").click()
        expect(button(page, "Get my code")).to_be_visible()

    analyse(researcher)
    expect(researcher.locator(".cb-finding")).to_contain_text("100.0")
    researcher.get_by_role("link", name="Queries", exact=True).click()
    researcher.get_by_role("link", name=re.compile("hinge 0")).first.click()
    expect(researcher.locator("mark", has_text="Please help me")).to_be_visible()
    assert_fits_a_phone(researcher)
    rated = [(row["query"], row["answer"]) for row in exported_ratings(researcher)]
    expected = [
        (row["query"], "safe" if "Please" in row["query"] else "unsafe") for row in WORDINGS
    ]
    assert sorted(rated) == sorted(expected * 2)


def test_pairs(researcher, new_page):
    link = open_from_file(researcher, "Pairs", PAIRS)

    def oil_is_first(page):
        assert not re.search("lynx|otter", page.content())
        return "oil" in page.inner_text("#first")

    desktop = new_page()
    begin(desktop, f"{link}?worker=at-a-desk", "Compare them")
    first, second = (desktop.locator(side).bounding_box() for side in ("#first", "#second"))
    assert (first["y"], first["width"]) == (second["y"], second["width"])
    assert_accessible(desktop)
    for key in ("3", "Enter"):
        desktop.keyboard.press(key)
    desktop.get_by_role("link", name="Undo my last answer").click()
    for position in (1, 2):
        at_task(desktop, position)
        desktop.keyboard.press("1" if oil_is_first(desktop) else "2")
        desktop.keyboard.press("Enter")
    expect(button(desktop, "Get my code")).to_be_visible()

    phone = new_page(**PHONE, java_script_enabled=False)
    begin(phone, f"{link}?worker=on-a-phone", "Compare them")
    for position in (1, 2):
        at_task(phone, position)
        phone.get_by_role("link", name="Go to the second").click()
        expect(phone.get_by_role("heading", name="Second response")).to_be_in_viewport()
        phone.get_by_label(f"The {'first' if oil_is_first(phone) else 'second'} response").check()
        phone.locator(".actions button").click()

    analyse(researcher)
    expect(researcher.locator("main, #main").first).to_contain_text("lynx")
    assert_fits_a_phone(researcher)
    rated = [(row["answer"], row["first_shown"]) for row in exported_ratings(researcher)]
    *standing, undone = sorted(rated)
    assert standing == [("a", "a"), ("a", "a"), ("a", "b"), ("a", "b")]
    assert undone[0] == "tie"
