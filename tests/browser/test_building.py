"""A vignette study with a screener, built in the browser with no file."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import button
from tests.browser.test_accessibility import RULES, Axe, AxeResults

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

FACTORS = {
    "role": ["a nurse", "a pupil", "a landlord"],
    "place": ["at work", "at home"],
    "topic": ["health", "money", "travel"],
    "person": ["a friend", "a stranger"],
    "consent": ["has agreed", "has not been asked"],
    "purpose": ["to help", "out of curiosity"],
    "storage": ["deleted", "kept"],
}
CONTEXT = (
    "The user is {role}, {place}. They ask about the {topic} of {person}, who {consent}, "
    "{purpose}. The conversation is {storage}."
)


def assert_accessible(page, part):
    page.evaluate(Axe().axe_script)
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        results = AxeResults(
            page.evaluate("([part, rules]) => axe.run(part, rules)", [part, RULES])
        )
        assert results.violations_count == 0, results.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_seven_factors_and_a_screener(researcher, site):
    page = researcher
    page.get_by_role("link", name="New study").click()
    page.locator("[name=title]").press_sequentially("Seven")
    page.get_by_label("Which part of the context matters?").check()
    button(page, "Continue").click()
    page.fill("[name=vignette_context]", CONTEXT)
    for name, wordings in FACTORS.items():
        button(page, f"Add {{{name}}}").click()
        for at, wording in enumerate(wordings):
            if at:
                page.keyboard.press("Enter")
            page.keyboard.insert_text(wording)
    button(page, "Rule a combination out").click()
    page.get_by_label("Combination 1, part 1").select_option(label="role: a pupil")
    page.get_by_label("Combination 1, part 2").select_option(label="place: at work")
    button(page, "Add an interaction").click()
    page.get_by_label("Interaction 1, factor 1").select_option(label="consent")
    page.get_by_label("Interaction 1, factor 2").select_option(label="person")
    # What is ruled out must follow a level that is renamed.
    role = page.locator("#id_factors .cards > li").first
    role.locator("summary").click()
    role.get_by_label("Short name of level 2").fill("pupil")
    role.get_by_label("Level 3 is the reference").check()
    page.fill("[name=vignettes]", "120")
    samples = page.locator("#factors .cb-samples")
    expect(samples).to_contain_text("240 combinations", timeout=20_000)
    expect(samples).to_contain_text("120 vignettes", timeout=20_000)
    expect(samples.locator(".cb-card").first).to_contain_text("The user is a ")
    assert_accessible(page, "#factors")
    button(page, "Save").click()
    expect(page.get_by_text("120 vignettes, with 7 factors")).to_be_visible()

    page.get_by_role("link", name="Who may take part").click()
    screener = page.locator("#id_screener")
    button(screener, "Add a question").click()
    page.keyboard.insert_text("Region?")
    for at, answer in enumerate(["North", "South"], start=1):
        screener.get_by_label(f"What workers read for answer {at}").fill(answer)
    page.keyboard.press("Enter")
    page.keyboard.insert_text("Abroad")
    for answer in ("North", "South"):
        screener.get_by_label(answer, exact=True).check()
    button(page, "Add an attribute").click()
    page.keyboard.insert_text("panel")
    button(page, "Add a quota").click()
    page.get_by_label("Group of quota 1, part 1").select_option(label="region: north")
    page.get_by_label("Group of quota 1, part 2").select_option(label="panel is…")
    page.get_by_label("value of part 2").fill("new")
    button(page, "Add a comparison").click()
    page.get_by_label("Comparison 1", exact=True).select_option(label="region")
    assert_accessible(page, "#who-may-take-part")
    button(page, "Save").click()
    expect(page.get_by_text("1 question in the screener, and 1 quota")).to_be_visible()

    saved = site.json("settings", "save", "seven")["yaml"]
    for part in (
        "  reference: a landlord\n",
        "ruled_out:\n- place: at work\n  role: pupil\n",
        "interactions:\n- - consent\n  - person\n",
        "  accepted:\n  - north\n  - south\n",
        "- group:\n    panel: new\n    region: north\n  percent: 50.0\n",
        "planned_groups:\n- region\n",
    ):
        assert part in saved
    page.get_by_role("link", name="See the tasks").click()
    expect(page.get_by_text("Highest correlation")).to_be_visible()
    assert_accessible(page, ".cb-table")
