"""These pages list the studies, create one, and change its settings."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from unfold.admin import ModelAdmin
from unfold.decorators import display
from unfold.views import ChangeList

from annotation.access.roles import Role, has_role
from annotation.admin import settings_layout as layout
from annotation.admin.base import OpenToResearchers, can_edit, researcher
from annotation.admin.new_study import new_study
from annotation.admin.rows import RowsField
from annotation.admin.settings_form import StudySettingsForm
from annotation.forms import LockedWhileSaving
from annotation.models import Study, Task
from annotation.sliders import describe_answers, describe_question
from annotation.studies import editing
from annotation.text.setting_lines import parse_questionnaire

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


def _is_used(fold: tuple[str, ...], study: Study) -> bool:
    # A starting text may have been fitted to the study, which is no reason to unfold it.
    return any(layout.is_changed(name, study) for name in fold if name != "debrief")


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
        study = form.instance
        context |= {
            "folds": {
                names[0]: {"summary": summary, "is_used": _is_used(names, study)}
                for summary, names in layout.FOLDS.items()
            },
            "open_sections": [
                title
                for title, names in layout.SECTIONS.items()
                if layout.is_open(title, study) or form.errors.keys() & names
            ],
            "markdown_fields": layout.MARKDOWN,
        }
        return super().render_change_form(request, context, *args, **kwargs)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return new_study(request)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        is_editor = can_edit(request, obj)
        sections = layout.sections_for(obj, is_editor=is_editor)
        return [
            (
                title,
                {
                    "fields": layout.with_folds(names)
                    if is_editor
                    else [IN_WORDS.get(name, name) for name in names],
                    "description": layout.CLOSED.get(title),
                },
            )
            for title, names in sections.items()
        ]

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
