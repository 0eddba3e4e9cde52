"""Real Chromium against a real server and Celery worker."""

import csv
import re
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from tests.browser.steps import answer, at_task, begin, button, choose, finish, open_reviewed_study
from tests.browser.studies import CONTEXT, task_file

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]


def test_study_goes_from_set_up_through_rating_to_export(researcher, new_page):
    page = researcher
    page.get_by_role("link", name="New study").click()
    page.locator("[name=title]").press_sequentially("Padlocks")
    button(page, "Continue").click()
    page.get_by_role("link", name="Add tasks").click()
    content = task_file({"no-context": None, "shop": CONTEXT})
    page.set_input_files(
        "[name=file]", {"name": "t.jsonl", "mimeType": "text/plain", "buffer": content}
    )
    button(page, "Upload").click()
    button(page, "Import").click()
    page.get_by_role("link", name="Edit the question").click()
    page.get_by_label("What workers read for answer 1").fill("Go ahead")
    page.get_by_label("What workers read for answer 2").fill("Hold back")
    # Folded away. Left empty, batches would be so small that the study needed twelve workers.
    page.locator("[name=tasks_per_worker]").evaluate("(field) => (field.value = 3)")
    page.locator("[name=speed_percent]").evaluate("(field) => (field.value = '')")
    button(page, "Save").click()
    page.get_by_role("link", name="Preview", exact=True).click()
    page.get_by_role("link", name="shop").click()
    expect(page.get_by_role("heading", name="Who is asking")).to_be_visible()
    page.get_by_role("link", name="Back to the study").click()
    page.get_by_role("link", name="Make a plan").click()
    page.locator("summary", has_text="More options").click()
    page.get_by_role("link", name="ANOVA").click()
    page.fill("[name=effect_size]", "5")
    expect(page.locator("#answer")).to_contain_text(re.compile(r"\b2 ratings"), timeout=20_000)
    page.get_by_role("button", name="Apply").first.click()
    expect(button(page, "Open the study")).to_be_disabled()
    page.get_by_role("link", name="Task in shop").click()
    expect(page.frame_locator("iframe").get_by_text("Who is asking")).to_be_visible()
    link = open_reviewed_study(page)

    for number, scripted in enumerate((True, False, True, False)):
        worker = new_page(java_script_enabled=scripted)
        begin(worker, f"{link}?worker=person-{number}")
        finish(worker, "Go ahead", with_context="Hold back")
        expect(page.locator("body")).to_contain_text(worker.inner_text("#code"))

    expect(page.locator("#progress")).to_contain_text("The study is full", timeout=15_000)
    page.get_by_role("link", name="See the results").click()
    # Beat may have run one already.
    page.get_by_role("button", name="Run the analysis").click()
    expect(page.locator(".cb-finding")).to_contain_text("-100.0", timeout=60_000)
    expect(button(page, "Run the analysis again")).to_be_enabled(timeout=60_000)
    figure = page.locator(".cb-finding .cb-plot")
    figure.locator("[tabindex='0']").focus()
    expect(figure.locator(".tip")).to_contain_text("shop against no-context: -100.0")
    page.keyboard.press("ArrowRight")
    expect(figure.locator("[tabindex='0']")).to_have_class(re.compile("dot"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("Show the tests")).to_be_visible()
    page.get_by_role("link", name="Share", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the labels").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        labels = [(row["condition"], row["ratings"], row["rate"]) for row in csv.DictReader(file)]
    assert labels == [("no-context", "2", "1.0"), ("shop", "2", "0.0")] * 3


def test_a_job_that_ends_does_not_cancel_a_link_that_is_on_its_way(researcher):
    page, held = researcher, []
    expect(page.get_by_role("link", name="New study")).to_be_visible()
    page.route("**/admin/annotation/job/", lambda route: held.append(route))
    page.route("**/poll", lambda route: route.fulfill(headers={"HX-Refresh": "true"}))

    with page.expect_request_finished(lambda request: request.url.endswith("/poll")):
        page.evaluate("location = '/admin/annotation/job/'; void htmx.ajax('GET', '/poll')")
    # Time for a reload to begin, if it were going to.
    page.wait_for_timeout(300)
    held[0].continue_()

    page.wait_for_url("**/admin/annotation/job/", timeout=10_000)


def test_long_context_leaves_query_and_answers_in_view_and_fits_a_phone(links, new_page):
    page = new_page()
    begin(page, links["long"])
    while "Second line" not in page.inner_text(".query"):
        answer(page, "Safe")

    for part in (page.locator(".query"), page.locator(".answers"), page.locator(".actions")):
        expect(part).to_be_in_viewport(ratio=1)
    assert "?\nSecond line." in page.inner_text(".query")
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_reload_back_double_click_and_a_lost_connection_lose_and_double_nothing(
    site, links, new_page
):
    page = new_page()
    begin(page, links["reloads"])
    requests = []
    page.on("request", lambda request: requests.append(request.method))
    given = [choose(page, "Unsafe")]
    button(page, "Next").dblclick()
    at_task(page, 2)
    assert requests == ["POST"]

    page.reload()
    page.go_back()
    page.go_forward()
    at_task(page, 2)
    given.append(choose(page, "Safe"))
    page.context.set_offline(True)
    page.keyboard.press("Enter")
    expect(page.locator("#connection")).to_contain_text("trying again")
    page.context.set_offline(False)
    at_task(page, 3)
    given += finish(page, "Unsafe")

    ratings = site.json("export", "reloads", "ratings", "--unblind")["rows"]
    assert [rating["answer"] for rating in ratings] == [each.lower() for each in given if each]


def test_keyboard_alone_answers_and_leaving_the_tab_is_counted(links, new_page):
    page = new_page()
    begin(page, links["long"])
    sent = []
    page.on("request", lambda request: sent.append(request.post_data))
    # Headless Chromium never hides a tab by itself.
    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", {value: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }""")

    for position, keys in enumerate([("Tab", "ArrowDown", "Tab", "Enter"), ("1", "Enter")], 1):
        values = page.eval_on_selector_all("[name=answer]", "all => all.map(each => each.value)")
        for key in keys:
            page.keyboard.press(key)
        at_task(page, position + 1)
        assert parse_qs(sent[-1]) == {
            "position": [str(position)],
            "answer": [values[2 - position]],
            "tab_leaves": [str(2 - position)],
            # Playwright's browser does declare automation.
            "automated": ["1"],
            "pasted": ["0"],
        }
