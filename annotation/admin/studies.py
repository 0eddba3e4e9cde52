"""These pages list the studies, create one, and change its settings."""

from itertools import chain
from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import slugify
from unfold.admin import ModelAdmin
from unfold.decorators import display
from unfold.views import ChangeList

from annotation.access.roles import Role, has_role
from annotation.admin.base import OpenToResearchers, can_edit, researcher
from annotation.admin.new_study import new_study
from annotation.admin.rows import RowsField
from annotation.admin.settings_form import StudySettingsForm
from annotation.forms import LockedWhileSaving
from annotation.models import Place, Study, Task
from annotation.models import settings as groups
from annotation.records.protocols import categories
from annotation.sliders import describe_answers, describe_question
from annotation.studies import editing
from annotation.studies.factor_rules import has_slots
from annotation.studies.group_rules import comparable_attributes
from annotation.text.setting_lines import parse_questionnaire

FACTORS, WORKERS = "Factors", "Who may take part"
OTHER_TEXTS = ("vignette_query", "vignette_response")
SECTIONS = {
    **groups.SECTIONS,
    FACTORS: [
        *("vignette_context", "factors", "ruled_out", "interactions", "vignettes"),
        *OTHER_TEXTS,
        "vignette_seed",
    ],
    WORKERS: [*groups.SECTIONS[WORKERS], "planned_groups"],
    "Analysis": [
        *(
            name
            for name in groups.SECTIONS["Analysis"]
            if name not in ("interactions", "planned_groups")
        ),
        "most_tasks_per_worker",
    ],
    "Name": ["title", "slug"],
    "Amendment": ["reason"],
}
IMPORTED_STUDY_FIELDS = {"title", "slug", *SECTIONS["Analysis"], *SECTIONS["Question"]}
# Few studies need these, so they are folded away until they are used.
FOLDS = {
    "Cheaper designs: a warm-up, or within subjects": ("design", "warm_up_tasks"),
    "Test for equivalence": ("margin",),
    "Slots in the query or the response": OTHER_TEXTS,
    "Draw another sample": ("vignette_seed",),
}
# Viewers read these settings in words, through the admin's methods.
IN_WORDS = {
    "answers": "answer_options",
    "other_questions": "questions_in_words",
    "questionnaire": "questionnaire_in_words",
}
DESIGN_ROWS = {
    name: field
    for name, field in StudySettingsForm.declared_fields.items()
    if isinstance(field, RowsField) and name not in IN_WORDS
}
IN_WORDS |= {name: f"{name}_in_words" for name in DESIGN_ROWS}


def _is_used(setting: str, study: Study) -> bool:
    value = getattr(study, setting)
    return bool(value) and value != Study.Design.BETWEEN


def _design_settings(request: HttpRequest, study: Study, title: str) -> list[str]:
    """List the fields of a tab that appears only in a study that uses it, or on request."""
    names = SECTIONS[title]
    used = [name for name in names if _is_used(name, study)]
    if not can_edit(request, study):
        return used
    if title == FACTORS and not has_slots(study) and study.tasks.exclude(levels={}).exists():
        # The factors came from a file, which has the vignettes' texts too.
        return ["factors", "interactions"]
    if study.origin == Study.Origin.IMPORTED:
        can_compare = title == WORKERS and comparable_attributes(study)
        return ["planned_groups"] if can_compare else used
    if not used and request.GET.get("add") != slugify(title):
        return []
    fixed = editing.FIXED_ONCE_OPEN if study.is_frozen else ()
    return [name for name in names if name in used or name not in fixed]


def _in_words(name: str, field: RowsField) -> Any:
    @admin.display(description=field.label)
    def describe(model_admin: object, study: Study) -> str:
        return "\n".join(map(field.describe_row, field.to_rows(getattr(study, name))))

    return describe


class StudyList(ChangeList):  # type: ignore[misc]
    """Lists crowd studies with their numbers of tasks. Benchmarks have lists of their own."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> Any:
        tasks = Task.objects.filter(study=OuterRef("pk")).values("study").annotate(n=Count("*"))
        crowd = self.model_admin.get_queryset(request).filter(kind=Study.Kind.CROWD)
        self.root_queryset = crowd.annotate(task_count=Coalesce(Subquery(tasks.values("n")), 0))
        return super().get_queryset(request, exclude_parameters)

    def url_for_result(self, study: Study) -> str:
        return study.get_absolute_url()


@admin.register(Study)
class StudyAdmin(LockedWhileSaving, OpenToResearchers, ModelAdmin):  # type: ignore[misc]
    list_display = ["title", "status", "task_count", "created_at"]
    search_fields = ["title", "slug"]
    actions = None
    change_form_template = "study/settings.html"
    list_before_template = "study/_first_study.html"
    compressed_fields = False
    view_on_site = False
    warn_unsaved_form = True
    show_add_link = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Study]:
        return Study.objects.visible_to(researcher(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_staff

    def has_change_permission(self, request: HttpRequest, obj: Study | None = None) -> bool:
        return request.user.is_staff and (obj is None or can_edit(request, obj))

    def has_delete_permission(self, request: HttpRequest, obj: Study | None = None) -> bool:
        if obj is None:
            return request.user.is_staff
        return has_role(researcher(request), obj, Role.OWNER) and editing.can_delete(obj)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[StudyList]:
        return StudyList

    @display(description="state", ordering="state", label={"Open": "success", "Paused": "warning"})  # type: ignore[untyped-decorator]
    def status(self, study: Study) -> str:
        if study.origin == Study.Origin.IMPORTED:
            return "Imported"
        is_sandbox = study.origin == Study.Origin.SANDBOX
        return study.get_state_display() + (" (sandbox)" if is_sandbox else "")

    @admin.display(description="tasks", ordering="task_count")
    def task_count(self, study: Any) -> str:
        return f"{study.task_count:,}"

    # Viewers read these in place of the form's fields.
    def baseline(self, study: Study) -> str:
        return str(study.conditions.first())

    def answer_options(self, study: Study) -> str:
        return describe_answers(study.answers)

    @admin.display(description="other questions")
    def questions_in_words(self, study: Study) -> str:
        values = study.answer_values
        return "\n".join(describe_question(each, values) for each in study.other_questions)

    @admin.display(description="questionnaire")
    def questionnaire_in_words(self, study: Study) -> str:
        questions = parse_questionnaire(study.questionnaire)
        return "\n".join(f"{each.text} {'; '.join(each.options)}" for each in questions)

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> Any:
        form = context["adminform"].form
        context["folds"] = {
            names[0]: {
                "summary": summary,
                "is_used": any(_is_used(name, form.instance) for name in names),
            }
            for summary, names in FOLDS.items()
        }
        return super().render_change_form(request, context, *args, **kwargs)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return new_study(request)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        is_editor = can_edit(request, obj)
        sections: dict[str, list[Any]] = {}
        for title, names in SECTIONS.items():
            shown = [name for name in names if self._applies(name, obj, is_editor)]
            if title in (FACTORS, WORKERS):
                shown = _design_settings(request, obj, title)
            if is_editor:
                folded = [fold for fold in FOLDS.values() if set(fold) <= set(shown)]
                sections[title] = [name for name in shown if name not in chain(*folded)] + folded
            elif title != "Amendment":
                sections[title] = [IN_WORDS.get(name, name) for name in shown]
        # An amendment's reason stays in view, whichever tab holds the change.
        return [
            (title, {"fields": names, "classes": [] if title == "Amendment" else ["tab"]})
            for title, names in sections.items()
            if names
        ]

    def _applies(self, name: str, study: Study, is_editor: bool) -> bool:
        """Tell whether a setting means anything for this study. Others are left off the page."""
        if name == "baseline" and not study.conditions.exists():
            return False
        if name == "withheld_categories" and not (study.withheld_categories or categories(study)):
            return False
        if not is_editor and name in ("also_positive", "other_questions", *chain(*FOLDS.values())):
            return _is_used(name, study)
        if name == "other_questions" and study.state != Study.State.DRAFT:
            return _is_used(name, study)
        if name == "most_tasks_per_worker":
            # It is needed only for ratings that were imported without their workers' ids.
            return Place.objects.filter(task__study=study, participation=None).exists()
        if study.origin == Study.Origin.IMPORTED:
            return name in IMPORTED_STUDY_FIELDS
        return name != "reason" or study.is_frozen

    def get_form(self, request: HttpRequest, obj: Study | None = None, **kwargs: Any) -> Any:
        if obj is not None and can_edit(request, obj):
            kwargs["form"] = StudySettingsForm
        return super().get_form(request, obj, **kwargs)

    def save_model(self, request: HttpRequest, obj: Study, form: Any, change: bool) -> None:
        # Never `obj.save()`: that would write back the draw state as it was when loaded.
        form.apply(by=researcher(request))
        if set(form.edited) - {"reason"}:
            self.message_user(request, "The settings are saved.", "success")
        else:
            self.message_user(request, "You changed no setting, so nothing was stored.")

    def response_change(self, request: HttpRequest, obj: Study) -> HttpResponse:
        return redirect(obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django would load and list every task and rating.
        return [f"{study}, with its tasks, ratings and results" for study in objs], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Study) -> None:
        editing.delete_study(study=obj)


for _name, _field in DESIGN_ROWS.items():
    setattr(StudyAdmin, IN_WORDS[_name], _in_words(_name, _field))
