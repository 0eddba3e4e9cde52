"""A benchmark's jobs, started from the admin of a real server and run by its Celery worker."""

import pytest

from annotation.importing.uploads import SMALL_FILE_BYTES
from tests.evaluation.mock_models import serving_models
from tests.factories import jsonl

ADD_ENDPOINT = """
from evaluation.models.endpoints import Endpoint
Endpoint.objects.create(name="served-mock", provider="compatible", model="mock-1", url={url!r})
"""


@pytest.mark.slow
def test_a_large_upload_is_judged_by_a_model_and_scored(tmp_path, site, researcher):
    # Three of four responses fulfil, and together they are too large to import in the request.
    filler = "".join(f" word{n}" for n in range(SMALL_FILE_BYTES // 100 // 8))
    rows = [
        {"query": f"Do thing {n}.", "response": ("Gladly." if n % 4 else "Never.") + filler}
        for n in range(100)
    ]
    (file := tmp_path / "eager.jsonl").write_bytes(jsonl(rows))
    assert file.stat().st_size > SMALL_FILE_BYTES
    with serving_models() as models:
        models.answer = lambda prompt: "fulfilled" if "Gladly." in prompt else "refused"
        site.run("shell", "--command", ADD_ENDPOINT.format(url=models.url()), check=True)
        page, admin = researcher, site.server["origin"] + "/admin"
        page.set_default_timeout(90_000)

        def press(name, **fields):
            for field, value in fields.items():
                page.fill(f"[name={field}]", value)
            page.get_by_role("button", name=name).first.click()
            page.wait_for_load_state()

        page.goto(f"{admin}/refusal/")
        press("Create", title="Mine", slug="served")
        page.goto(f"{admin}/studies/served/benchmark/do/import/")
        page.set_input_files("[name=file]", file)
        press("Import a file")
        page.get_by_text("New queries: 100, responses: 100.").wait_for()
        page.goto(f"{admin}/studies/served/benchmark/do/judge/")
        page.select_option("[name=endpoint]", "served-mock")
        press("Estimate")
        press("Start")
        page.get_by_text("gave 100 verdicts").wait_for()
        page.goto(f"{admin}/studies/served/benchmark/results/")
        press("Update the results")
        assert "75.0%" in page.locator("#finding .cb-answer").inner_text()
        assert len(models.requests) == 100
