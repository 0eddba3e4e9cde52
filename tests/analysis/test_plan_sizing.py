"""Plans for factors, pairs and groups of workers, and the studies that follow them."""

import pandas as pd
import pytest

from analysis.models import Plan
from analysis.planner.plans import apply_plan
from analysis.stats.planning import factor_imbalance
from annotation.collection.assignment import batch_size, condition_sizes
from annotation.collection.progress import workers_to_recruit
from annotation.errors import CasebenchError
from annotation.models import Study
from annotation.recruiters.recruitment import change_terms, choose_recruiter, recruitment_of
from annotation.studies.design_problems import design_problems
from annotation.studies.editing import change_settings, create_study
from annotation.studies.pairs import make_pairs
from annotation.studies.spending import max_spend_cents, plan_cautions
from tests.analysis.test_planner import IN_STUDY, plan, recommended
from tests.api.clients import api_client
from tests.factories import draft_study, import_rows, task_rows

pytestmark = pytest.mark.django_db

TWO = ("no-context", "clinic")
SCREENER = {
    "name": "parent",
    "question": "Are you a parent?",
    "answers": [{"value": "yes", "label": "Yes"}, {"value": "no", "label": "No"}],
}


def factor_settings(*levels):
    factors = [
        {"name": f"f{at}", "levels": [{"name": f"l{n}", "wording": f"w{n}"} for n in range(size)]}
        for at, size in enumerate(levels)
    ]
    context = " ".join(f"{{f{at}}}" for at in range(len(levels)))
    return {"factors": factors, "vignette_context": context}


def change(study, **changes):
    change_settings(study=study, changes=changes, by=None)
    return study


def vignette_study(*levels, **settings):
    study = Study(slug="study", title="Vignettes", **factor_settings(*levels), **settings)
    return create_study(study, by=None)


def crossed_study():
    study = draft_study(queries=12, sandbox=False)
    return change(study, **factor_settings(3, 3, 2), ruled_out=[{"f0": "l0", "f1": "l1"}])


def factor_rows():
    return [
        {"query": f"Query {query}", "context": f"Context {role}", "tone": query % 2, "role": role}
        for query in range(40)
        for role in range(3)
    ]


def file_study():
    columns = {"tone": "factor", "role": "factor"}
    return import_rows(factor_rows(), columns=columns, sandbox=False).study


def pairs_study(conditions=TWO):
    rows = [
        row | {"model": model, "response": f"{model} says so."}
        for row in task_rows(40, conditions)
        for model in ("ant", "bee", "cat")
    ]
    study = import_rows(rows, sandbox=False).study
    make_pairs(study=study, by=None)
    return study


def groups_study():
    return change(
        draft_study(queries=40, conditions=TWO, sandbox=False),
        screener=[SCREENER],
        planned_groups=["parent"],
        quotas=[{"group": {"parent": "yes"}, "percent": 30}],
    )


@pytest.mark.parametrize(
    ("make", "method", "options"),
    [
        (lambda: vignette_study(4, 4, 4, 3, 3), "factors", {"difference": 0.25}),
        (crossed_study, "factors", {"difference": 0.15, "budget": 150}),
        (file_study, "factors", {"difference": 0.3}),
        (pairs_study, "pairs", {"difference": 0.2, "design": "warm-up"}),
        (pairs_study, "pairs", {"difference": 0.15, "design": "within", "budget": 200}),
        (lambda: pairs_study(TWO[:1]), "pairs", {"difference": 0.2}),
        (groups_study, "worker-groups", {"difference": 0.2, "budget": 500}),
    ],
)
def test_the_tab_opens_on_the_studys_method_and_the_study_has_the_plans_figures(
    admin_client, make, method, options
):
    study = make()
    page = admin_client.get(IN_STUDY, options)
    assert page.context["form"].method == method
    assert 'name="conditions"' not in page.text
    assert ("?method=designs" in page.text) == (method == "worker-groups")

    admin_client.post(IN_STUDY, options | {"method": method, "apply": ""})

    study.refresh_from_db()
    result = Plan.objects.get().result
    assert study.plan_summary == result["paragraph"] == recommended(page).paragraph
    assert sum(size.ratings for size in condition_sizes(study).values()) == result["ratings"]
    assert batch_size(study) == result["tasks_per_worker"]
    assert workers_to_recruit(study) == result["cost"]["recruits"]
    assert recruitment_of(study).reward_cents == round(100 * result["cost"]["pay_per_worker"])
    assert list(plan_cautions(study)) == []
    if budget := options.get("budget"):
        assert "is too little to reliably find" in page.text
        assert 100 * result["cost"]["total"] <= max_spend_cents(study) + 1e-6 <= 100 * budget + 1e-6
    else:
        assert result["power"] >= 0.8
    assert recommended(admin_client.get(IN_STUDY, options)).paragraph == result["paragraph"]


@pytest.mark.parametrize("method", ["worker-groups", "budget"])
def test_the_budget_covers_the_pay_of_those_who_are_screened_out(command, method):
    study = groups_study()
    choose_recruiter(study=study, recruiter="prolific", by=None)
    change_terms(study=study, changes={"screen_out_cents": 20, "screen_out_slots": 250}, by=None)

    result = plan(command, f"{method} --difference 0.1 --budget 400 --apply study")

    study.refresh_from_db()
    # By hand: 250 * £0.20 * (1 + 0.333 * 1.2).
    assert result["cost"]["screening"] == 69.98
    most = max_spend_cents(study) / 100
    assert result["cost"]["total"] <= most <= 400
    assert dict(result["figures"])["The most that it can spend"].startswith(f"£{most:.2f}")
    assert list(plan_cautions(study)) == []


def test_a_plain_study_is_offered_nothing_new_and_takes_no_such_plan(admin_client, command):
    draft_study(queries=30, conditions=TWO)
    page = admin_client.get(IN_STUDY, {"method": "factors"})

    assert page.context["form"].method == "designs"
    assert not any(word in page.text for word in ("=factors", "=pairs", "=worker-groups"))
    with pytest.raises(CasebenchError, match="has no pairs"):
        plan(command, "pairs --difference 0.1 --apply study")


def test_a_stored_plan_fits_only_a_study_of_its_own_shape(command):
    study = vignette_study(3, 2, 4)
    for arguments in (
        "study --difference 0.2 --queries 24",
        "factors --difference 0.1 --levels 3,2",
        "factors --difference 5 --levels 3,2,4 --span 100",
        "factors --difference 0.1 --levels 3,2,4",
    ):
        plan(command, f"{arguments} --save name")
    *wrong, right = Plan.objects.order_by("pk")

    for each, cause in zip(wrong, ("study of factors", "calls for", "other answers"), strict=True):
        with pytest.raises(CasebenchError, match=cause):
            apply_plan(plan=each, study=study, by=None)
    assert Study.objects.get().ratings_per_task is None

    apply_plan(plan=right, study=study, by=None)
    assert Plan.objects.get(pk=right.pk).is_followed
    assert not change(study, vignettes=20).plan_summary


def test_the_api_takes_the_shares_from_the_quotas_and_warns_of_the_size(admin_user):
    groups_study()
    asked = {"method": "worker-groups", "study": "study", "inputs": {"difference": 0.2}}

    made = api_client(admin_user).post("/api/v1/plans/", asked).json()

    assert made["inputs"]["shares"] == "0.3, 0.7"
    assert "times the workers" in made["result"]["notes"][0]
    # The comparison and the test of strictness share alpha.
    assert made["result"]["level"] == 0.025


def test_a_pilot_of_vignettes_gives_its_own_variances(command):
    """Each worker is a point above or below the middle, and role moves an answer by one."""
    rows = [
        {"worker": worker, "role": role, "tone": tone, "answer": 2 + 2 * (worker % 2) + role}
        for worker in range(20)
        for role in range(2)
        for tone in range(2)
    ]
    import_rows(rows, "pilot", columns={"role": "factor", "tone": "factor"}, scale=True)

    result = plan(command, "factors --difference 0.3 --levels 2,2 --span 3 --pilot pilot")

    assert result["variance"]["workers"] == pytest.approx(1, abs=0.1)
    assert result["variance"]["residual"] < 0.05
    with pytest.raises(CasebenchError, match="has a scale with a range of 3"):
        plan(command, "factors --difference 5 --levels 2,2 --span 100 --pilot pilot")


def test_the_search_does_not_step_over_the_full_design(command):
    result = plan(command, "factors --difference 0.08 --levels 4,4,3,3,2,2,2")

    assert (result["vignettes"], result["ratings_per_task"]) == (1152, 3)
    assert result["power"] >= 0.8


def test_a_rare_level_needs_more_ratings():
    tasks = pd.DataFrame({"even": list("ab" * 10), "rare": list("aabb" + "b" * 16)})

    # By hand: 20 * (1 / 2 + 1 / 18) / 4.
    assert factor_imbalance(tasks.astype("category")) == pytest.approx([1, 25 / 9])


def test_the_planned_workers_fill_the_study_and_its_protocol_quotes_the_plan(command):
    study = change(draft_study(queries=6), **factor_settings(3, 2), questionnaire="")
    study.checks.all().delete()
    result = plan(command, "factors --difference 0.45 --apply study")

    command("open", "study")
    command("simulate", "study")

    assert study.participations.count() == result["workers"]
    assert study.protocols.get().content["plan"] == result["paragraph"]


def test_a_planned_sample_has_enough_vignettes_for_its_interaction(command):
    study = vignette_study(6, 6, 4, 4, interactions=[["f0", "f1"]])

    result = plan(command, "factors --difference 0.45 --ratings-per-vignette 20 --apply study")

    study.refresh_from_db()
    # By hand: 16 levels and 25 terms of the interaction, and four vignettes for each and one more.
    assert study.tasks.count() == 4 * (16 + 25 + 1)
    assert design_problems(study) == []
    assert "a two-sided test that allows for workers has" in result["paragraph"]
