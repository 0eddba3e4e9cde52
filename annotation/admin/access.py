"""These pages manage researchers' accounts, their API tokens and their roles in a study."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST, require_safe
from unfold.admin import ModelAdmin
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm

from annotation.access.links import absolute_url
from annotation.access.roles import Role, members, role_of, set_role
from annotation.access.tokens import MAX_NAME, create_token, revoke_token, tokens_managed_by
from annotation.admin.base import admin_page, owner_view, researcher, study_page, study_view
from annotation.errors import CasebenchError
from annotation.forms import EditForm, Form, LockedWhileSaving, showing_refusals
from annotation.models import Study, User

# Access follows a study's owners, not groups and model permissions.
admin.site.unregister(Group)

EVENTS_PER_PAGE = 50
ROLES = {role.label: role for role in Role}
ROLE_CHOICES = [(name, name) for name in [*ROLES, "none"]]
ACCESS_FIELDS = ("is_active", "is_superuser")
WORDING: dict[str, Any] = {
    "labels": {"is_superuser": "Administrator"},
    "help_texts": {
        "is_active": "Switch it off to end their access. Their API tokens stop working too.",
        "is_superuser": "Owns every study, and makes accounts.",
    },
}


class ResearcherForm(EditForm, UserChangeForm):  # type: ignore[misc]
    """As an `EditForm`, it keeps a page that was left open from switching an account back on."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        link = '<span class="cb"><a class="cb-button" href="../password/">{}</a></span>'
        self.fields["password"].help_text = format_html(link, "Set a new password")


@admin.register(User)
class ResearcherAdmin(LockedWhileSaving, UserAdmin[User], ModelAdmin):  # type: ignore[misc]
    form = ResearcherForm
    add_form = UserCreationForm
    change_password_form = AdminPasswordChangeForm
    list_display = ["username", "first_name", "last_name", "email", "is_active", "administrator"]
    list_filter = []
    actions = None
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2"]})]
    fieldsets = [
        (None, {"fields": ["username", "password", "first_name", "last_name", "email"]}),
        ("Access", {"fields": ACCESS_FIELDS}),
    ]

    @admin.display(boolean=True, ordering="is_superuser")
    def administrator(self, user: User) -> bool:
        return user.is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        # Logs, decisions and payments name them, so an account is switched off instead.
        return False

    def get_form(
        self, request: HttpRequest, obj: User | None = None, change: bool = False, **options: Any
    ) -> Any:
        form = super().get_form(request, obj, change=change, **options, **WORDING)
        if obj == request.user:
            # Nobody can remove their own rights, so that an administrator is always left.
            for name in ACCESS_FIELDS:
                form.base_fields[name].disabled = True
        return form

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        # The admin is all there is for a researcher to log in to.
        obj.is_staff = True
        super().save_model(request, obj, form, change)


class TokenForm(Form):
    name = forms.CharField(
        max_length=MAX_NAME,
        help_text="Where you will use it, such as “Notebook on my laptop”.",
    )
    read_only = forms.BooleanField(
        label="It can only read",
        required=False,
        help_text="Enough to follow progress and to download results.",
    )


@admin.site.admin_view
def tokens(request: HttpRequest) -> HttpResponse:
    user = researcher(request)
    form = TokenForm(request.POST if request.method == "POST" else None)
    secret = None
    if form.is_valid():
        with showing_refusals(form, "name"):
            # The token is shown in this reply, since a redirect would have to store it somewhere.
            secret = create_token(user=user, **form.cleaned_data)
            form = TokenForm()
    context = {
        "form": form,
        "secret": secret,
        "tokens": tokens_managed_by(user).select_related("user"),
        "studies_url": absolute_url(reverse("api:studies"), request),
    }
    return admin_page(request, "api/tokens.html", "API tokens", context)


@admin.site.admin_view
@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(tokens_managed_by(researcher(request)), pk=pk)
    revoke_token(token=token)
    messages.success(request, f"The token “{token}” no longer works.")
    return redirect("tokens:list")


class RoleForm(forms.Form):
    username = forms.CharField(max_length=150)
    role = forms.ChoiceField(choices=ROLE_CHOICES)
    # This is the role that the page showed, which a colleague may have changed since.
    held = forms.ChoiceField(choices=ROLE_CHOICES, required=False)


@study_view
@require_safe
def sharing(request: HttpRequest, study: Study) -> HttpResponse:
    return _sharing_page(request, study)


@owner_view
def share(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method != "POST":
        return redirect("access:sharing", study.slug)
    form, user = RoleForm(request.POST), researcher(request)
    if not form.is_valid():
        return _sharing_page(request, study, problem="Give a user name and a role.")
    username, role = form.cleaned_data["username"], ROLES.get(form.cleaned_data["role"])
    held = form.cleaned_data["held"]
    only_from = [ROLES.get(held)] if held else None
    try:
        set_role(study=study, username=username, role=role, by=user, only_from=only_from)
    except CasebenchError as error:
        return _sharing_page(request, study, problem=str(error))
    messages.success(
        request, f"{username} has the role of {role.label}." if role else f"{username} is removed."
    )
    if role_of(user, study) is None:
        return redirect("admin:annotation_study_changelist")
    return redirect("access:sharing", study.slug)


def _sharing_page(request: HttpRequest, study: Study, *, problem: str = "") -> HttpResponse:
    context = {"members": members(study).items(), "roles": ROLES, "problem": problem}
    return study_page(request, study, "access/sharing.html", context)


@study_view
@require_safe
def log(request: HttpRequest, study: Study) -> HttpResponse:
    actions = list(study.events.order_by("action").values_list("action", flat=True).distinct())
    events = study.events.select_related("user")
    if (action := request.GET.get("action")) in actions:
        events = events.filter(action=action)
    context = {
        "actions": actions,
        "action": action,
        "page": Paginator(events, EVENTS_PER_PAGE).get_page(request.GET.get("page")),
    }
    return study_page(request, study, "access/log.html", context)


def no_shortcut(request: HttpRequest, **arguments: Any) -> HttpResponse:
    """Shut Django's “view on site”, which would give any researcher any worker's own address."""
    raise Http404
