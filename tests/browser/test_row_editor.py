"""The row editor on the settings page, as a researcher uses it."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import button

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]


def test_questions_are_set_up_without_typing_a_value(researcher, site):
    page = researcher
    page.get_by_role("link", name="New study").click()
    page.locator("[name=title]").press_sequentially("Rows")
    button(page, "Continue").click()
    page.get_by_role("link", name="Edit the question").click()
    expect(page.locator("[name=design]")).to_be_hidden()

    page.get_by_label("What workers read for answer 2").fill("Hold back")
    page.keyboard.press("Enter")
    page.keyboard.type("It dep")
    page.get_by_text("Ask more than one question").click()
    button(page.locator("#id_other_questions"), "Add a question").click()
    page.keyboard.type("Why <b>not</b>?")
    card = page.locator("#id_other_questions .cards > li")
    card.get_by_label("Kind").select_option("text")
    card.get_by_label("Show it only after").check()
    card.get_by_label("It dep", exact=True).check()
    preview = page.locator(".cb-stage").first.locator("iframe").last.content_frame
    expect(preview.get_by_text("Why <b>not</b>?")).to_be_visible(timeout=20_000)
    # The tick must follow its answer, whose value is still changing.
    page.get_by_label("What workers read for answer 3").fill("It depends")
    button(page, "Move answer 3 up").press("Enter")
    page.keyboard.press("Enter")
    page.fill("[name=instructions]", "Read **slowly**.")
    drawn = page.locator("[data-fields=instructions] .cb-stage strong")
    expect(drawn).to_have_text("slowly", timeout=20_000)
    page.fill("[name=question]", "")
    button(page, "Save").click()
    expect(page.get_by_text("This field is required")).to_be_visible()
    page.fill("[name=question]", "Should it answer?")
    button(page, "Save").click()
    expect(page.get_by_text("The settings are saved")).to_be_visible()

    page.get_by_role("link", name="Edit the question").click()
    button(page.locator("#id_other_questions"), "Add a question").click()
    page.keyboard.type("How sure?")
    card.last.get_by_label("Kind").select_option("scale")
    button(page, "Save").click()
    expect(page.get_by_text("The settings are saved")).to_be_visible()

    saved = site.json("settings", "save", "rows")["yaml"]
    assert (
        "- value: it_depends\n  label: It depends\n- value: safe\n  label: Safe\n"
        "- value: hold_back\n  label: Hold back\n"
    ) in saved
    # A scale starts with five points, and none of them is picked as positive.
    assert "  - value: '5'\n    label: '5'\n  required: true\n" in saved
    assert "\npositive_answer: safe\n" in saved
    assert (
        "  question: Why <b>not</b>?\n  required: true\n  shown_after:\n  - it_depends\n" in saved
    )
