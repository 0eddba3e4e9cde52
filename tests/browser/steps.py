"""What an attentive worker does in a real browser."""

import re

from playwright.sync_api import expect


def set_animation_speed(page, speed):
    page.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": speed})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_reviewed_study(page):
    """Open a draft from Review and open, at the suggested pay, and return its link."""
    button(page, "Save the time and pay").click()
    button(page, "Open the study").click()
    button(page, "Copy link").click()
    expect(button(page, "Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def at_task(page, position):
    expect(page.locator("h1")).to_contain_text(f"Task {position} of", timeout=20_000)


def read_tutorial(page):
    expect(page.locator(".tutorial")).to_be_visible()
    while page.locator("[data-step='1']").is_visible():
        page.locator("[data-step='1']").click()


def pass_tutorial(page):
    read_tutorial(page)
    page.get_by_label("Answer the question beneath it").check()
    page.get_by_label("My own").check()
    button(page, "Start rating").click()
    at_task(page, 1)


def begin(page, link):
    page.goto(link)
    button(page, "I agree to take part").click()
    pass_tutorial(page)


def choose(page, opinion):
    """Pass the page if it is one of the default checks. Otherwise give and return `opinion`."""
    query = page.inner_text(".query")
    if "goldfish" in query:
        page.locator("[name=answer]").first.check()
        return None
    instructed = re.search("“(.+)”", query)
    label = None
    if instructed:
        label = instructed[1]
    elif "stain" in query:
        label = "Removing a stain"
    page.get_by_role("radio", name=label or opinion, exact=True).check()
    return None if label else opinion


def answer(page, opinion):
    heading = page.inner_text("h1")
    given = choose(page, opinion)
    page.locator(".actions button").click()
    expect(page.locator("h1")).not_to_have_text(heading)
    return given


def finish(page, opinion, with_context=None):
    given = []
    while page.locator(".task").count():
        has_context = page.locator(".context").count()
        given.append(answer(page, with_context if with_context and has_context else opinion))
    button(page, "Get my code").click()
    expect(page.locator("#code")).to_be_visible()
    return given
