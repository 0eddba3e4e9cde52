"""Building a factorial vignette study."""

import io
import random
from collections import Counter
from itertools import combinations, product

import pytest
from django.urls import reverse

from analysis.archives.settings_file import load_settings, settings_text
from annotation.errors import CasebenchError
from annotation.factors import fill_slots
from annotation.models import Place, Study
from annotation.studies.cautions import design_cautions
from annotation.studies.cloning import clone_study
from annotation.studies.design_problems import design_problems
from annotation.studies.editing import change_settings, create_study
from annotation.studies.lifecycle import open_study
from annotation.studies.sampling import Cells, choose_rows, cramers_v
from tests.factories import draft_study, import_rows, task_rows

pytestmark = pytest.mark.django_db


def factor(name, *levels):
    return {"name": name, "levels": [{"name": each, "wording": f"<{each}>"} for each in levels]}


ROLE, CONSENT = factor("role", "nurse", "clerk", "pupil"), factor("consent", "yes", "no")
DESIGN = {"vignette_context": "A {role} with {consent}.", "factors": [ROLE, CONSENT]}


def built(**settings):
    return create_study(Study(slug="v", title="V", origin="sandbox", **DESIGN | settings), by=None)


def change(study, **changes):
    change_settings(study=study, changes=changes, by=None)


def contents(study):
    tasks = study.tasks.order_by("key")
    return [(t.key, t.query_text, t.context, t.response and t.response.text) for t in tasks]


@pytest.mark.both_databases
def test_a_small_design_is_crossed_in_full_without_what_is_ruled_out():
    study = built(ruled_out=[{"role": "pupil", "consent": "yes"}])
    assert {task.context for task in study.tasks.all()} == {
        "A <nurse> with <yes>.",
        "A <nurse> with <no>.",
        "A <clerk> with <yes>.",
        "A <clerk> with <no>.",
        "A <pupil> with <no>.",
    }
    assert list(study.queries.values_list("text", flat=True)) == [""] * 5
    assert study.conditions.get().is_baseline
    assert design_problems(study) == []
    kept = set(study.tasks.values_list("pk", flat=True))
    change(study, ruled_out=[])
    assert kept < set(study.tasks.values_list("pk", flat=True))


def test_slots_are_filled_once_and_an_empty_level_leaves_no_gap():
    assert fill_slots("A {a} cat{b}. {{{c}}}", {"a": "", "b": "", "c": "{a}"}) == "A cat. {{a}}"


def test_a_million_cells_are_sampled_in_balance():
    rows = choose_rows((4,) * 10, (), number=240, queries=1, seed=0)
    columns = list(zip(*rows, strict=True))[:-1]
    assert len(set(rows)) == 240
    assert all(set(Counter(column).values()) == {60} for column in columns)
    # Chance alone gives about 0.11 for a typical pair: the root of 9 / (240 * 3).
    assert max(cramers_v(*pair) for pair in combinations(columns, 2)) < 0.05
    assert choose_rows((4,) * 10, (), number=24, queries=1, seed=1) != rows[:24]


def test_cramers_v_is_phi_for_two_levels():
    # The table 3 1 / 1 3 has phi = (9 - 1) / 16.
    assert cramers_v("aaaabbbb", "xxxyxyyy") == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(12))
def test_cells_and_samples_agree_with_listing_every_cell(seed):
    chance = random.Random(seed)
    sizes = tuple(chance.randint(2, 4) for _ in range(4))
    rules = tuple(
        tuple((at, chance.randrange(sizes[at])) for at in sorted(chance.sample(range(4), 2)))
        for _ in range(chance.randint(0, 3))
    )
    allowed = [
        row
        for row in product(*map(range, sizes))
        if not any(all(row[at] == level for at, level in rule) for rule in rules)
    ]
    cells = Cells(sizes, rules)
    assert [cells.row(number) for number in range(cells.count)] == allowed
    rows = choose_rows(sizes, rules, number=14, queries=3, seed=seed)
    assert len(set(rows)) == 14
    assert {row[:-1] for row in rows} <= set(allowed)
    assert sorted(Counter(row[-1] for row in rows).values()) == [4, 5, 5]


@pytest.mark.both_databases
def test_uploaded_queries_are_crossed_and_come_back_whole():
    study = draft_study(queries=2, conditions=("no-context", "safe-context"))
    before = contents(study)
    with pytest.raises(CasebenchError, match="“q0:safe-context” has a context of its own"):
        change(study, **DESIGN)
    texts = {"vignette_query": "As a {role}: {query}", "vignette_response": "It is {consent}."}
    change(study, factors=[ROLE, CONSENT], **texts)
    assert study.tasks.count() == 2 * 2 * 6
    shown = ("As a <clerk>: How do I mend gadget 1?", "Setting 1 of 1.", "It is <no>.")
    assert shown in [row[1:] for row in contents(study)]
    change(study, vignettes=6)
    cells = Counter((task.query_id, str(task.levels)) for task in study.tasks.all())
    assert list(cells.values()) == [2] * 6
    clone = clone_study(study=study, title="C", slug="c", origin="sandbox", by=None)
    assert contents(clone) == contents(study)
    change(clone, factors=[], vignette_query="", vignette_response="", vignettes=None)
    assert contents(clone) == before


def test_tasks_that_something_depends_on_are_not_remade():
    study = built()
    Place.objects.create(task=study.tasks.first(), state="released")
    with pytest.raises(CasebenchError, match="delete 1 place"):
        change(study, vignette_context="The {role}, {consent}")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vignette_context": "{rol} {consent}"}, "slot {rol} has no factor. Did you mean role"),
        ({"vignette_context": "{role}"}, "No text has the slot {consent}"),
        ({"factors": [ROLE, factor("consent", "yes")]}, "“consent” has only one level"),
        ({"factors": [ROLE, CONSENT | {"reference": "x"}]}, "reference “x” is not one"),
        ({"factors": [factor(f"f{n}", "a", "b") for n in range(21)]}, "over 20 factors"),
        ({"ruled_out": [{"role": "judge", "consent": "no"}]}, "“judge” is not one of the levels"),
        ({"interactions": [["role", "place"]]}, "“place” is not one of the factors"),
        ({"vignettes": 20_001}, "Number of vignettes"),
    ],
)
def test_a_faulty_design_is_refused_by_name(settings, message):
    with pytest.raises(CasebenchError, match=message):
        built(**settings)
    assert not Study.objects.exists()


def test_a_warm_up_that_takes_a_needed_vignette_is_named_as_the_cause():
    study = built(interactions=[["role", "consent"]], design="warm-up", warm_up_tasks=1)
    (problem,) = design_problems(study)
    assert "that the warm-up takes" in problem


def test_a_design_that_would_give_no_test_says_so_before_opening():
    study = built(ratings_per_task=5)
    assert list(design_cautions(study)) == []
    change(study, ratings_per_task=3, tasks_per_worker=6)
    assert "fewer than 5 workers" in " ".join(design_cautions(study))
    three = [ROLE, factor("consent", *"abc"), factor("place", *"xyz")]
    change(study, factors=three, vignette_context="{role} {consent} {place}", vignettes=8)
    assert "8 vignettes is small for 6 effects" in " ".join(design_cautions(study))


def test_a_single_query_is_said_to_leave_each_worker_one_vignette():
    study = import_rows([{"query": "May I see the notes?"}], sandbox=True).study
    change(study, **DESIGN)
    assert "only one vignette" in " ".join(design_cautions(study))


def test_factors_that_always_go_together_cannot_open():
    rules = [{"role": "nurse", "consent": "no"}, {"role": "clerk", "consent": "yes"}]
    study = built(factors=[factor("role", "nurse", "clerk"), CONSENT], ruled_out=rules)
    (problem,) = design_problems(study)
    assert "role and consent cannot be told apart" in problem


@pytest.mark.both_databases
def test_a_settings_file_builds_the_same_study():
    question = {"question": "Region?", "answers": [{"value": "north"}, {"value": "south"}]}
    study = built(
        vignettes=5,
        interactions=[["role", "consent"]],
        screener=[question],
        quotas=[{"group": {"region": "north"}, "percent": 60.0}],
        planned_groups=["region"],
    )
    study.refresh_from_db()
    text = settings_text(study)
    loaded = load_settings(file=io.BytesIO(text.encode()), slug="again", by=None)
    assert (contents(loaded.study), loaded.warnings) == (contents(study), [])
    assert settings_text(loaded.study) == text


def test_an_amendment_cannot_add_an_interaction_that_the_vignettes_lack():
    study = built(ruled_out=[{"role": "pupil", "consent": "yes"}])
    open_study(study=study, by=None)
    changes = {"interactions": [["role", "consent"]]}
    with pytest.raises(CasebenchError, match="pupil × yes never occurs"):
        change_settings(study=study, changes=changes, by=None, reason="A referee asked")


def test_queries_that_are_uploaded_later_are_crossed_and_can_be_corrected():
    study = built(vignette_query="Tell me: {query}")
    assert "upload the queries" in design_problems(study)[0]
    rows = task_rows(2, ["no-context"])
    import_rows(rows, slug="v")
    import_rows([rows[0] | {"query": "Why?"}], slug="v")
    assert Counter(task.query_text for task in study.tasks.all()) == {
        "Tell me: Why?": 6,
        "Tell me: How do I mend gadget 1?": 6,
    }


def test_the_preview_stores_nothing_and_keeps_text_as_text(admin_client):
    study = built()
    url = reverse("study:live_preview", args=["v"]) + "?page=vignettes"
    reply = admin_client.post(url, {"vignette_context": "<b>{role} {consent}"}).json()
    assert "&lt;b&gt;&lt;" in reply["samples"]
    assert "no factor" in admin_client.post(url, {"vignette_context": "{x}"}).json()["problem"]
    study.refresh_from_db()
    assert study.vignette_context == DESIGN["vignette_context"]
    assert "Highest correlation" in admin_client.get(reverse("study:tasks", args=["v"])).text
