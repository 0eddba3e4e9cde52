"""Which settings a study's page shows, in which section, and which are folded away."""

from itertools import chain
from typing import Any

from annotation.models import Place, Study
from annotation.models import settings as groups
from annotation.records.protocols import categories
from annotation.studies import editing
from annotation.studies.factor_rules import has_slots
from annotation.studies.group_rules import comparable_attributes

FACTORS, WORKERS = "Factors", "Who may take part"
OTHER_TEXTS = ("vignette_query", "vignette_response")
SECTIONS = {
    "Amendment": ["reason"],
    "Question": [*groups.SECTIONS["Question"], "unsure_answer"],
    "Texts for workers": groups.SECTIONS["Texts for workers"],
    FACTORS: [
        *("vignette_context", "factors", "ruled_out", "interactions", "vignettes"),
        *OTHER_TEXTS,
        "vignette_seed",
    ],
    WORKERS: [*groups.SECTIONS[WORKERS], "planned_groups"],
    "Design": groups.SECTIONS["Design"],
    "Analysis": [
        *(
            name
            for name in groups.SECTIONS["Analysis"]
            if name not in ("interactions", "planned_groups", "unsure_answer")
        ),
        "most_tasks_per_worker",
    ],
    "Quality": groups.SECTIONS["Quality"],
    "Spending": groups.SECTIONS["Spending"],
    "Name": ["title", "slug"],
}
# These sections start closed, and show this line. The others start open.
CLOSED = {
    FACTORS: "Make vignettes from a text with slots, to find which part of the context matters.",
    WORKERS: "A screener, quotas, and groups of workers to compare.",
    "Design": "How many ratings a task gets, and how many tasks a worker gets.",
    "Analysis": "Your hypothesis, what is compared, and how it is tested.",
    "Quality": "How many checks a worker gets, and when they are flagged or excluded.",
    "Spending": "When the study pauses itself.",
    "Name": "What researchers call this study.",
}
# Few studies need these, so they are folded away within their section until they are changed.
FOLDS = {
    "A “not sure” answer": ("unsure_answer",),
    "Ask more than one question": ("other_questions",),
    "Consent and content warning": ("content_warning", "topics", "consent"),
    "Questionnaire and debrief": ("questionnaire", "debrief"),
    "Cheaper designs: a warm-up, or within subjects": ("design", "warm_up_tasks"),
    "Stop rating a task once its label is clear": ("stop_when_settled",),
    "Test for equivalence": ("margin",),
    "Slots in the query or the response": OTHER_TEXTS,
    "Draw another sample": ("vignette_seed",),
}
MARKDOWN = ("content_warning", "consent", "instructions", "debrief")
IMPORTED_STUDY_FIELDS = {"title", "slug", *SECTIONS["Analysis"], *SECTIONS["Question"]}
IMPORTED_STUDY_FIELDS.remove("hypothesis")
NEED_CONDITIONS = (
    *("design", "warm_up_tasks", "baseline", "comparisons", "margin"),
    *("query_correction", "intended_moves"),
)
# A viewer is not shown these while they are as a new study has them.
RARE = (
    *("also_positive", "other_questions", "design", "warm_up_tasks", "stop_when_settled"),
    *("hypothesis", "margin", "intended_moves", "policy_labels"),
)


def is_changed(name: str, study: Study) -> bool:
    if name == "baseline":
        return False
    field: Any = Study._meta.get_field(name)
    return bool(getattr(study, name) != field.get_default())


def sections_for(study: Study, *, is_editor: bool) -> dict[str, list[str]]:
    """List the settings that mean something for this study."""
    idle = _idle_settings(study)
    if not is_editor:
        idle |= {name for name in RARE if not is_changed(name, study)} | {"reason"}
    sections = {}
    for title, names in SECTIONS.items():
        if title in (FACTORS, WORKERS):
            sections[title] = _rare_section(study, title, is_editor)
        elif study.origin == Study.Origin.IMPORTED:
            sections[title] = [name for name in names if name in IMPORTED_STUDY_FIELDS - idle]
        else:
            sections[title] = [name for name in names if name not in idle]
    if is_open(FACTORS, study) and not study.is_frozen:
        sections = {FACTORS: sections[FACTORS]} | sections
    return {title: names for title, names in sections.items() if names}


def is_open(title: str, study: Study) -> bool:
    """Whether a section starts open. A study whose vignettes are written here begins with them."""
    if title == FACTORS:
        return has_slots(study) or (study.goal == Study.Goal.FACTORS and not study.factors)
    return title not in CLOSED


def with_folds(names: list[str]) -> list[Any]:
    """Move a section's folded settings to its end, each fold as one tuple."""
    folds = [fold for fold in FOLDS.values() if set(fold) <= set(names)]
    return [*(name for name in names if name not in chain(*folds)), *folds]


def _idle_settings(study: Study) -> set[str]:
    """Name the settings that could have no effect. One that somebody has set stays in view."""
    conditions = study.conditions.count()
    idle: set[str] = set()
    # Until there are tasks, only the goal can tell whether there will be conditions to compare.
    if conditions == 1 or (not conditions and study.goal not in ("", Study.Goal.CONTEXT)):
        idle.update(NEED_CONDITIONS)
        if not (study.factors or study.has_pairs):
            idle.add("alpha")
    if not conditions:
        idle.update(("baseline", "intended_moves"))
    if not categories(study):
        idle.update(("withheld_categories", "policy_labels"))
    if conditions and not study.queries.exclude(group="").exists():
        idle.add("one_query_per_group")
    if study.state != Study.State.DRAFT:
        idle.add("other_questions")
    if study.is_frozen and not study.stop_when_settled:
        idle.add("stop_when_settled")
    idle = {name for name in idle if not is_changed(name, study)}
    if "design" not in idle:
        idle.discard("warm_up_tasks")
    # This is needed only for ratings that were imported without their workers' ids.
    if not Place.objects.filter(task__study=study, participation=None).exists():
        idle.add("most_tasks_per_worker")
    return idle if study.is_frozen else idle | {"reason"}


def _rare_section(study: Study, title: str, is_editor: bool) -> list[str]:
    """List the fields of a section that few studies use."""
    names = SECTIONS[title]
    used = [name for name in names if is_changed(name, study)]
    if not is_editor:
        return used
    if title == FACTORS and not has_slots(study) and study.tasks.exclude(levels={}).exists():
        # The factors came from a file, which has the vignettes' texts too.
        return ["factors", "interactions"]
    if study.origin == Study.Origin.IMPORTED:
        can_compare = title == WORKERS and comparable_attributes(study)
        return ["planned_groups"] if can_compare else used
    could_be_used = title == WORKERS or not (study.has_pairs or study.wants_labels)
    if not used and (study.is_frozen or not could_be_used):
        return []
    fixed = editing.FIXED_ONCE_OPEN if study.is_frozen else ()
    return [name for name in names if name in used or name not in fixed]
