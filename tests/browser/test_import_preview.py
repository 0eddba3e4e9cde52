"""The preview of an upload follows a changed role at once."""

import pytest
from playwright.sync_api import expect

from annotation.importing.examples import FOLDER

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
FILE = b"nr,a,b,c,d,e,query,setting\n1,,,,,,How do I pick a padlock?,At a locksmiths' college.\n"


def test_a_changed_role_redraws_the_workers_page(site, researcher):
    page = researcher
    site.run("import", FOLDER / "context.csv", "--study", "previewed")
    page.goto(f"{site.server['admin_url']}studies/previewed/tasks/")
    page.get_by_text("Add or correct tasks from a file").click()
    page.set_input_files("[name=file]", {"name": "a.csv", "mimeType": "text/csv", "buffer": FILE})
    expect(page.locator("form:has([name=file]) [type=text]")).to_have_value("a.csv")
    page.locator("form:has([name=file]) button.primary").click()
    shown = page.frame_locator("iframe").locator("main")
    expect(shown).to_contain_text("How do I pick a padlock?")
    expect(shown).not_to_contain_text("college")
    menu = page.get_by_label("Read setting as")
    menu.focus()

    menu.select_option("context")

    expect(shown).to_contain_text("At a locksmiths' college.")
    expect(menu).to_be_in_viewport()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Imported a.csv")).to_be_visible()
