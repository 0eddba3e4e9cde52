"""The pages of model endpoints. Researchers see those they may use; administrators change them."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables
from unfold.admin import ModelAdmin

from annotation.admin.base import OpenToResearchers, researcher
from annotation.errors import CasebenchError
from annotation.forms import EditForm, LockedWhileSaving, showing_refusals
from annotation.models import User
from evaluation.endpoints.catalogue import configure_endpoint, probe_endpoint
from evaluation.models.endpoints import Endpoint

ABILITIES = ["takes_temperature", "gives_logprobs"]
PRICES = ["input_price", "output_price"]


class EndpointForm(EditForm, forms.ModelForm[Endpoint]):
    key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="It is stored encrypted and never shown. Leave it empty to keep the stored one.",
    )
    forget_key = forms.BooleanField(label="Forget the stored key", required=False)
    researchers = forms.ModelMultipleChoiceField(
        User.objects.order_by("username"),
        required=False,
        help_text=Endpoint.researchers.field.help_text,
    )

    @sensitive_variables()
    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        typed = self.cleaned_data
        self.instance.name, self.instance.model = typed["name"], typed["model"]
        self.instance.provider, self.instance.url = typed["provider"], typed["url"]
        keeps_stored_key = not typed["key"] and not typed["forget_key"]
        with showing_refusals(self):
            configure_endpoint(self.instance, key=None if keeps_stored_key else typed["key"])
        if typed["provider"] == Endpoint.Provider.ANTHROPIC:
            typed.update(dict.fromkeys(ABILITIES, False))


@admin.register(Endpoint)
class EndpointAdmin(LockedWhileSaving, OpenToResearchers, ModelAdmin):  # type: ignore[misc]
    form = EndpointForm
    list_display = ["name", "provider", "model", "gives_logprobs"]
    actions = None
    change_form_template = "endpoints/endpoint.html"
    list_before_template = "endpoints/_about.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Endpoint]:
        return Endpoint.objects.usable_by(researcher(request))

    def get_fieldsets(self, request: HttpRequest, obj: Endpoint | None = None) -> list[Any]:
        if not researcher(request).is_superuser:
            return [(None, {"fields": ["name", "provider", "model", *ABILITIES, *PRICES]})]
        keys = ["key", "forget_key"] if obj and obj.sealed_key else ["key"]
        quirks = [*ABILITIES, "takes_images", "length_field"]
        quirks += ["reasoning_effort", "reasoning_tokens"]
        return [
            (None, {"fields": ["name", "provider", "model", "url", *keys]}),
            (
                "Spending",
                {"fields": ["researchers", "is_shared", "concurrency", "timeout", *PRICES]},
            ),
            ("What the model takes", {"fields": quirks, "classes": ["collapse"]}),
        ]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return researcher(request).is_superuser

    has_add_permission = has_delete_permission = has_change_permission

    def save_model(self, request: HttpRequest, obj: Endpoint, form: Any, change: bool) -> None:
        def test() -> None:
            try:
                messages.success(request, " ".join(probe_endpoint(obj)))
            except CasebenchError as error:
                messages.error(request, str(error))

        obj.save()
        # "Save and test" is the admin's "_continue" button, which comes back to this page.
        if "_continue" in request.POST:
            # The admin saves in a transaction, which must not wait for an outside service.
            transaction.on_commit(test)
