"""The planner's page: its three questions, and what it offers when a study is too small."""

import pytest

from analysis.models import Plan
from analysis.planner.everyday import Summary, choose_among
from analysis.planner.inputs import PlanInputs
from analysis.planner.stored import PlanResult
from annotation.collection.assignment import condition_sizes
from annotation.collection.progress import workers_to_recruit
from annotation.models import Study
from annotation.recruiters.recruitment import recruitment_of
from annotation.studies.editing import change_settings
from annotation.studies.spending import bill_cents, max_spend_cents, plan_cautions
from tests.analysis.test_plan_sizing import pairs_study, vignette_study
from tests.analysis.test_planner import IN_STUDY, PLANNER, recommended
from tests.factories import draft_study

pytestmark = pytest.mark.django_db


def study_of(queries, conditions="ab", goal=""):
    study = draft_study(queries=queries, conditions=list(conditions))
    Study.objects.update(goal=goal, origin=Study.Origin.LIVE)
    return study


def on_a_scale():
    points = [{"value": str(point), "label": str(point)} for point in range(1, 6)]
    changes = {"answer_kind": "scale", "answers": points, "positive_answer": ""}
    change_settings(study=study_of(30), changes=changes, by=None)


@pytest.mark.parametrize(
    ("make", "answers", "shortfall", "key"),
    [
        (lambda: study_of(20), {}, "", "asked"),
        (lambda: study_of(20), {"budget": 5000}, "", "enough"),
        (lambda: study_of(20), {"budget": 100}, "£100.00 is too little", "larger"),
        (lambda: study_of(3), {}, "This study is too small", "pilot"),
        (lambda: study_of(1), {}, "This study is too small", "pilot"),
        (on_a_scale, {}, "", "asked"),
        (lambda: pairs_study(["a"]), {"difference_percent": 3}, "too small", "larger"),
        (lambda: vignette_study(3, 2, 4), {"budget": 15}, "too little", "pilot"),
        (lambda: study_of(30, "a"), {}, "", "asked"),
        (lambda: study_of(30, "ab", "labels"), {"budget": 40}, "too little for labels", "asked"),
        (lambda: study_of(30, "a", "judge"), {}, "too few queries", "asked"),
        (lambda: study_of(30, "a", "judge"), {"precision_percent": 20}, "", "asked"),
    ],
)
def test_every_draft_gets_a_plan_whose_price_is_then_the_studys(
    admin_client, make, answers, shortfall, key
):
    make()
    page = admin_client.get(IN_STUDY, answers)
    advice, shown = page.context["advice"], recommended(page)
    assert len(page.context["form"].questions()) == 3
    assert (shortfall in advice.shortfall, bool(advice.shortfall)) == (True, bool(shortfall))
    assert advice.offers[0].key == key

    admin_client.post(IN_STUDY, answers | {"method": page.context["form"].method, "apply": key})

    study = Study.objects.get()
    terms = recruitment_of(study)
    bill = bill_cents(workers_to_recruit(study), terms.reward_cents, terms.planned_pay.charges)
    assert bill == round(100 * shown.cost["total"])
    assert sum(size.ratings for size in condition_sizes(study).values()) == shown.ratings
    assert (study.plan_summary, list(plan_cautions(study))) == (shown.paragraph, [])
    if "budget" in answers and study.origin == Study.Origin.LIVE:
        assert max_spend_cents(study) <= 100 * answers["budget"]


def test_a_plan_with_no_pay_makes_a_study_of_labels_unpaid(admin_client):
    study_of(30, "a", "labels")
    answers = {"method": "labels", "hourly_pay": 0, "budget": 10}
    assert recommended(admin_client.get(IN_STUDY, answers)).cost["total"] == 0

    admin_client.post(IN_STUDY, answers | {"apply": "asked"})

    study = Study.objects.get()
    terms = recruitment_of(study)
    assert (terms.pay_by, terms.reward_cents, list(plan_cautions(study))) == ("unpaid", 0, [])
    refused = admin_client.get(PLANNER, {"method": "designs", "hourly_pay": 0})
    assert "needs a pay above 0" in refused.text


def test_labels_and_a_judge_get_the_textbook_sizes(admin_client):
    result = recommended(admin_client.get(PLANNER, {"method": "judge", "queries": 1000}))

    # By hand: at least 3 of 5 at 0.8 is 0.2048 + 0.4096 + 0.32768, and 2 of 3 only 0.896.
    assert (result.ratings_per_task, result.chance) == (5, pytest.approx(0.94208))
    # The normal formula gives 1.96² * 0.8 * 0.2 / 0.05² = 245.9.
    assert result.queries == pytest.approx(246, abs=1)


def test_the_page_opens_on_the_answers_that_were_applied(admin_client):
    study_of(20)
    admin_client.post(IN_STUDY, {"difference_percent": 20, "hourly_pay": 12, "apply": ""})

    page = admin_client.get(IN_STUDY)

    assert recommended(page).paragraph == Plan.objects.get().result["paragraph"]
    assert "Next: Collect" in page.text


def test_an_address_cannot_show_one_design_while_apply_sets_another(admin_client):
    study_of(20)

    result = recommended(admin_client.get(IN_STUDY, {"design": "within", "groups": 4}))

    assert result.design == result.recommended != "within"


def test_a_mistake_is_named_and_not_taken_for_a_small_study(admin_client):
    study_of(3)

    page = admin_client.get(IN_STUDY, {"power": 80})

    assert "advice" not in page.context
    assert "“Power” must be above 0" in page.text


def test_a_study_about_context_with_one_condition_is_sent_to_add_one(admin_client):
    study_of(20, "a", "context")

    page = admin_client.get(IN_STUDY).text

    assert ("Add contexts" in page, 'name="apply"' in page) == (True, False)


def test_the_sidebars_planner_takes_its_answers_to_the_drafts_own(admin_client):
    study_of(20)

    asked = {"difference_percent": 20, "apply": "asked", "study": "study"}
    page = admin_client.post(PLANNER, asked, follow=True)

    inputs = page.context["advice"].offers[0].inputs
    assert (inputs.difference, inputs.max_queries, Plan.objects.count()) == (0.2, 20, 0)


@pytest.mark.parametrize(
    ("plans", "best", "reason"),
    [
        ([(0.9, 500), (0.82, 300), (0.6, 100)], 1, "It costs least of those"),
        ([(0.5, 100), (0.7, 300)], 1, "comes closest"),
    ],
)
def test_comparing_chooses_the_cheapest_plan_that_is_enough(plans, best, reason):
    summaries = [
        Summary(PlanInputs(method="cost"), PlanResult(headline="", power=p, cost={"total": cost}))
        for p, cost in plans
    ]

    place, words = choose_among(summaries)

    assert (place, reason in words) == (best, True)
