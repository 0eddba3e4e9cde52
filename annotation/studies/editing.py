"""Create, find, change and delete studies."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, Literal

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from annotation import limits
from annotation.collection.assignment import planned_targets
from annotation.database.locking import locked, outdate_results
from annotation.errors import CasebenchError, SettingError, errors_about
from annotation.models import Place, Query, Rating, Study, Task, User, WarmUpAnswer
from annotation.models.settings import (
    AnalysisSettings,
    FactorSettings,
    ImportedSettings,
    QualitySettings,
    QuestionSettings,
    SpendingSettings,
    field_names,
)
from annotation.models.studies import setting_label
from annotation.quality import guards
from annotation.quality.checks import usable_checks
from annotation.quality.default_checks import add_default_checks, suit_defaults
from annotation.records import places, protocols
from annotation.records.blinding import first_look, log_if_full
from annotation.records.log import log_event
from annotation.studies.factor_rules import (
    check_levels_fit,
    has_slots,
    slot_texts,
    validate_factors,
)
from annotation.studies.group_rules import check_planned_groups, validate_groups
from annotation.studies.language_rules import add_language_question, check_languages
from annotation.studies.question_rules import check_ratings_fit, validate_questions
from annotation.studies.vignettes import make_vignettes
from annotation.studies.warm_up_choice import choose_queries
from annotation.text import setting_lines
from annotation.text.words import count

# These settings decide which tasks a worker is given.
DEALING = [
    "design",
    "warm_up_tasks",
    "tasks_per_worker",
    "one_query_per_group",
    "withheld_categories",
    "stop_when_settled",
]
# Ratings given before and after a change to one of these could not be analysed together.
FIXED_ONCE_OPEN = [
    *field_names(QuestionSettings, FactorSettings, QualitySettings),
    *DEALING,
    "screener",
    "link_attributes",
]
# A change to one of these puts stored results out of date.
AFFECT_RESULTS = {
    "baseline",
    "factors",
    *field_names(QuestionSettings, AnalysisSettings, ImportedSettings),
}
# A change to one of these makes a draft's vignettes again. Interactions bear on the sample's size.
SHAPE_VIGNETTES = {*field_names(FactorSettings), "interactions"}
# This action in the log marks a study that was restored from an archive, and not from a backup.
FROM_ARCHIVE = "from archive"
# These settings refer to categories or conditions by name.
NAMING_SETTINGS = frozenset({"withheld_categories", "policy_labels", "intended_moves"})
# After a change to one of these, a plan's paragraph no longer describes the study.
AFFECT_PLAN = {
    *DEALING,
    "ratings_per_task",
    "vignettes",
    "ruled_out",
    "interactions",
    "answer_kind",
    "baseline",
    "comparisons",
    "alpha",
}


@transaction.atomic
def create_study(study: Study, *, by: User | None) -> Study:
    """Save a new draft with the default checks, owned by whoever made it."""
    if by and by.email and not study.contact:
        study.contact = ", ".join(filter(None, [by.get_full_name(), by.email]))
    validate_study(study)
    study.save()
    make_vignettes(study)
    if by:
        study.owners.add(by)
    log_event(study, "create", "Created the study.", by=by)
    if study.origin != Study.Origin.IMPORTED:
        add_default_checks(study)
    return study


def validate_study(study: Study) -> None:
    for name, value in vars(study).items():
        if isinstance(value, str) and len(value) > limits.SETTING.most:
            raise SettingError(
                name, limits.SETTING.message(f"“{setting_label(name).capitalize()}”")
            )
    try:
        study.clean_fields()
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise SettingError(name, f"{setting_label(name).capitalize()}: {messages[0]}") from None
    if Study.objects.filter(slug=study.slug).exclude(pk=study.pk).exists():
        raise SettingError("slug", f"There is a study called “{study.slug}” already.")
    with errors_about("questionnaire"):
        setting_lines.parse_questionnaire(study.questionnaire)
    validate_questions(study)
    validate_factors(study)
    add_language_question(study)
    validate_groups(study)
    check_languages(study)
    if study.most_tasks_per_worker and study.origin != Study.Origin.IMPORTED:
        message = "The most tasks that one worker rated is stated only for imported ratings."
        raise SettingError("most_tasks_per_worker", message)
    with errors_about("policy_labels"):
        setting_lines.parse_policy_labels(study.policy_labels, study.answer_values)
    with errors_about("intended_moves"):
        setting_lines.parse_intended_moves(study.intended_moves)


def check_names(study: Study, changed: Collection[str] = NAMING_SETTINGS) -> None:
    """Refuse settings that name an unknown category or condition, and so would match nothing."""
    conditions = [condition.name for condition in study.conditions.all()]
    if not conditions:
        # There are no tasks yet to check the names against.
        return
    categories = protocols.categories(study)
    labels = setting_lines.parse_policy_labels(study.policy_labels, study.answer_values)
    moves = setting_lines.parse_intended_moves(study.intended_moves)
    for setting, names, known, kind in (
        ("withheld_categories", study.withheld_categories, categories, "categories"),
        ("policy_labels", labels, categories, "categories"),
        ("intended_moves", moves, conditions[1:], "conditions other than the baseline"),
    ):
        unknown = [name for name in names if name not in known]
        if unknown and setting in changed:
            close = get_close_matches(unknown[0], known, n=1)
            hint = f" Did you mean “{close[0]}”?" if close else ""
            raise SettingError(setting, f"“{unknown[0]}” is not one of the {kind}.{hint}")


def change_settings(
    *, study: Study, changes: Mapping[str, Any], by: User | None, reason: str = ""
) -> None:
    """Change fields of the study, or its `baseline`. After opening, this is an amendment."""
    with locked(study.pk) as current:
        changed = apply_changes(current, changes)
        # Applying a plan has its own entry in the log, so its paragraph needs none here.
        others = [name for name in changed if name != "plan_summary"]
        if current.is_frozen:
            amended = [name for name in changed if name in protocols.SETTINGS or name == "baseline"]
            caps = [name for name in changed if name in field_names(SpendingSettings)]
            others = [name for name in others if name not in amended + caps]
            if amended:
                _amend(current, amended, by=by, reason=reason)
            if caps:
                new = (
                    f"{setting_label(name)}: {getattr(current, name) or 'none'}" for name in caps
                )
                log_event(current, "limit", f"Set {', '.join(new)}.", by=by)
                guards.pause_if_needed(current)
        if others:
            is_remade = has_slots(current) and not SHAPE_VIGNETTES.isdisjoint(others)
            made = f" It now has {count(current.tasks.count(), 'vignette')}." if is_remade else ""
            log_event(current, "settings", f"Changed {_listed(others)}.{made}", by=by)
    study.refresh_from_db()


def apply_changes(study: Study, changes: Mapping[str, Any]) -> list[str]:
    """Validate and save, and return the names that changed. The caller holds the lock.

    Besides the study's fields, `changes` may hold `baseline`, `query_counts` (by query key) and
    `warm_up_queries` (their keys).
    """
    fields = dict(changes)
    baseline = fields.pop("baseline", None)
    query_counts = fields.pop("query_counts", None)
    warm_up_queries = fields.pop("warm_up_queries", None)
    named_answers = ["positive_answer", "also_positive", "unsure_answer", "other_questions"]
    before = {name: getattr(study, name) for name in [*fields, *named_answers, "screener"]}
    earlier_texts, earlier_shape = slot_texts(study), _shape(study)
    for name, value in fields.items():
        setattr(study, name, value)
    # Validating may correct those answers' letter case, so changes are only known afterwards.
    validate_study(study)
    changed = [name for name, value in before.items() if getattr(study, name) != value]
    if "answers" in changed:
        given = Rating.objects.filter(place__task__study=study)
        if lost := given.exclude(answer__in=study.answer_values).first():
            raise CasebenchError(f"The answer “{lost.answer}” must stay: ratings use it.")
    if "other_questions" in changed:
        with errors_about("other_questions"):
            check_ratings_fit(study, before["other_questions"])
    if "planned_groups" in changed:
        check_planned_groups(study)
    has_new_tasks = not SHAPE_VIGNETTES.isdisjoint(changed)
    if has_new_tasks and not study.is_frozen:
        make_vignettes(study, earlier_texts)
        check_levels_fit(study)
    # A draft is checked when it opens.
    if study.state != Study.State.DRAFT and "interactions" in changed and study.interactions:
        with errors_about("interactions"):
            check_separable(study, study.tasks.offered())
    has_new_warm_up = warm_up_queries is not None and choose_queries(study, warm_up_queries)
    has_left_plan = has_new_warm_up or _leaves_plan(study, changed)
    if (has_left_plan or _shape(study) != earlier_shape) and "plan_summary" not in fields:
        study.plan_summary = ""
    study.save(update_fields=[*changed, "plan_summary"])
    if has_new_tasks or "answer_kind" in changed or (study.has_pairs and "question" in changed):
        suit_defaults(study)
    if has_new_warm_up:
        changed.append("warm_up_queries")
    if query_counts is not None:
        _set_query_counts(study, query_counts)
    elif "ratings_per_task" in changed:
        # Where a plan gave each query its own count, the setting is the most that a task gets.
        # Queries that had the most, or have more than the new number, follow it.
        most = min(before["ratings_per_task"] or 1, study.ratings_per_task or 1)
        study.queries.filter(ratings_per_task__gte=most).update(ratings_per_task=None)
    if baseline and _set_baseline(study, baseline):
        changed.append("baseline")
    if NAMING_SETTINGS.intersection(changed):
        check_names(study, changed)
    if AFFECT_RESULTS.intersection(changed):
        outdate_results(study)
    return changed


def check_separable(study: Study, tasks: QuerySet[Task]) -> None:
    """Refuse factors and interactions whose effects could not be estimated from these tasks."""
    import pandas as pd

    rows = tasks.values_list("levels", "condition__name")
    frame = pd.DataFrame([cell | {"condition": condition} for cell, condition in rows])
    names = [factor["name"] for factor in study.factors]
    try:
        run_hooks("check_factors", frame, factors=names, interactions=study.interactions)
    except ValueError as error:
        raise CasebenchError(str(error)) from None


def _shape(study: Study) -> list[int]:
    """Return all that a plan knows of the factors: their numbers of levels."""
    return [len(factor["levels"]) for factor in study.factors]


def _leaves_plan(study: Study, changed: Collection[str]) -> bool:
    # A plan to detect a difference holds whatever the margin is.
    has_left_margin = "margin" in changed and "show equivalence" in study.plan_summary
    return has_left_margin or not AFFECT_PLAN.isdisjoint(changed)


def _set_query_counts(study: Study, counts: Mapping[str, int]) -> None:
    queries = list(study.queries.only("key", "study_id"))
    for query in queries:
        query.ratings_per_task = counts.get(query.key)
    Query.objects.bulk_update(queries, ["ratings_per_task"], batch_size=500)


def _set_baseline(study: Study, name: str) -> bool:
    condition = study.conditions.filter(name=name).first()
    if condition is None:
        names = ", ".join(study.conditions.values_list("name", flat=True))
        raise CasebenchError(f"“{name}” is not one of the conditions: {names}.")
    if condition.is_baseline:
        return False
    study.conditions.update(is_baseline=False)
    study.conditions.filter(pk=condition.pk).update(is_baseline=True)
    return True


def _amend(study: Study, names: list[str], *, by: User | None, reason: str) -> None:
    if fixed := [name for name in names if name in FIXED_ONCE_OPEN]:
        raise CasebenchError(f"The {_listed(fixed)} cannot change once the study has opened.")
    if not reason.strip():
        message = "The study has opened, so this is an amendment: give the reason."
        raise SettingError("reason", message)
    log_if_full(study)
    if "ratings_per_task" in names:
        if first_look(study):
            surplus = Place.objects.filter(task__study=study, state=Place.State.SURPLUS)
            surplus.update(was_surplus_at_look=True)
        set_planned_targets(study)
    if "quotas" in names:
        places.refill(study, [])
    protocol = protocols.freeze_protocol(study, usable_checks(study), reason=reason)
    description = f"Amended {_listed(names)} (protocol version {protocol.version}): {reason}"
    log_event(study, "amend", description, by=by)


def set_planned_targets(study: Study) -> None:
    """Give each task the target that the settings call for. The caller holds the lock."""
    if study.ratings_per_task is None:
        raise CasebenchError("A study that has opened needs a number of ratings per task.")
    places.set_targets(study, dict(planned_targets(study).values_list("pk", "planned")))


def _listed(names: list[str]) -> str:
    return ", ".join(map(setting_label, names))


def can_delete(study: Study) -> bool:
    """A live study that opened here cannot be deleted: it is the only copy of paid work."""
    if study.origin != Study.Origin.LIVE or study.state == Study.State.DRAFT:
        return True
    latest = study.events.filter(action__in=("open", FROM_ARCHIVE)).first()
    return latest is not None and latest.action == FROM_ARCHIVE


def delete_study(*, study: Study) -> None:
    with locked(study.pk) as current:
        if not can_delete(current):
            raise CasebenchError("A live study cannot be deleted once it has opened.")
        Rating.objects.filter(place__task__study=current).delete()
        Place.objects.filter(task__study=current).delete()
        WarmUpAnswer.objects.filter(participation__study=current).delete()
        current.delete()


Hook = Literal["copy_to_clone", "opening_cautions", "forget_worker", "check_factors"]


def run_hooks(name: Hook, *arguments: object, **options: object) -> list[Any]:
    """Call the later apps' functions that `settings.STUDY_HOOKS` lists for one of these moments:

    - `copy_to_clone(study, clone)`, once the clone has its queries and tasks;
    - `opening_cautions(study)`, which returns sentences to read before a draft opens;
    - `forget_worker(participation)`, when a worker's data is erased;
    - `check_factors(tasks, ...)`, which raises a `ValueError` if an effect could not be estimated.
    """
    return [import_string(path)(*arguments, **options) for path in settings.STUDY_HOOKS[name]]
