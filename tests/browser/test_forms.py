"""A researcher's forms, as Chromium really sends them."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]


def test_reloading_a_new_tokens_page_makes_no_second_token(researcher, site):
    researcher.goto(site.server["admin_url"].rstrip("/") + "/tokens/")
    researcher.fill("[name=name]", "reloaded laptop")
    researcher.click("text=Make the token")
    secret = researcher.input_value("#new-token")

    researcher.reload()

    assert researcher.input_value("#new-token") == secret
    names = [token["name"] for token in site.json("token", "list")["tokens"]]
    assert names.count("reloaded laptop") == 1
