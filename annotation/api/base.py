"""The API's routes are built from these views and helpers."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Literal, cast

from django.db.models import QuerySet
from django.http import HttpRequest
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound, PermissionDenied, ValidationError
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import limits
from annotation.access.bodies import receive_body
from annotation.access.roles import Role, has_role
from annotation.api.policies import Pages, StorableJSONParser
from annotation.errors import CasebenchError
from annotation.models import Study, User
from annotation.studies.plain_data import did_you_mean, validated, why_unstorable

RoleName = Literal["viewer", "editor", "owner"]


class ApiView(GenericAPIView[Any]):
    """Checks the token, receives the whole body, and refuses what the route would not read."""

    filterset_class: Any = None

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        # DRF will replace `self.request` with a wrapper of its own.
        self.django_request = request

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        receive_body(self.django_request)
        self._refuse_what_would_be_ignored(request)

    def _refuse_what_would_be_ignored(self, request: Request) -> None:
        """The schema says what each route takes, so a new route is covered without being listed.

        To read that cheaply, this relies on where drf-spectacular keeps what `extend_schema` was
        told. tests/site/test_bodies.py tries every route, and fails if that changes.
        """
        method = "get" if request.method == "HEAD" else str(request.method).lower()
        handler: Any = getattr(self, method, None)
        if not hasattr(handler, "kwargs"):
            # The route does not have this method, which DRF will say.
            return
        route = handler.kwargs["schema"]()
        route.view, route.method = self, method.upper()
        if method in ("get", "delete") or route.get_request_serializer() is None:
            request.parsers = [StorableJSONParser()]
            if request.data:
                raise ValidationError(dict.fromkeys(request.data, "This route takes no body."))
        known = self._known_parameters(route)
        for name, values in request.query_params.lists():
            if name not in known:
                what = "filter" if method == "get" else "parameter of the address"
                message = f"There is no such {what}.{did_you_mean(name, known)}"
                raise ValidationError({name: message})
            if len(values) > 1:
                raise ValidationError({name: "Give this filter one value, or leave it out."})

    def _known_parameters(self, route: Any) -> list[str]:
        known: list[str] = []
        for each in route.get_override_parameters():
            # A serializer stands for one parameter for each of its fields.
            known += [each.name] if isinstance(each, OpenApiParameter) else each().fields
        if isinstance(route.get_response_serializers(), serializers.ListSerializer):
            known += [Pages.page_query_param, Pages.page_size_query_param]
            known += self.filterset_class.base_filters if self.filterset_class else []
        return known

    @property
    def researcher(self) -> User:
        return cast(User, self.request.user)

    def read(
        self, serializer: type[serializers.BaseSerializer[Any]], **options: Any
    ) -> dict[str, Any]:
        """Return the request's body, once the serializer has validated it."""
        context = self.get_serializer_context()
        return validated(serializer(data=self.request.data, context=context, **options))

    def object_to_change(self) -> Any:
        """Return the object that the address names, if the researcher may edit its study."""
        found = self.get_object()
        if found.study:
            study_for(self.researcher, found.study.slug, "editor")
        return found


class StudyView(ApiView):
    """Loads the study that the address names. Viewers read it, and editors change it."""

    study: Study
    # A subclass can ask for another role for a method, such as {"DELETE": "owner"}.
    roles: Mapping[str, RoleName] = {}
    takes_benchmarks = False

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        method = "GET" if request.method in SAFE_METHODS else str(request.method)
        role = self.roles.get(method, "viewer" if method == "GET" else "editor")
        self.study = study_for(self.researcher, kwargs["slug"], role)
        if not self.takes_benchmarks:
            require_crowd_study(self.study)


def paged(
    operation_id: str, serializer: type[serializers.Serializer[Any]], **schema: Any
) -> Callable[[Callable[..., QuerySet[Any] | list[Any]]], Callable[..., Response]]:
    """Decorate a `get` that returns rows, so that the route filters them and sends one page."""

    def decorate(find_rows: Callable[..., Any]) -> Callable[..., Response]:
        @extend_schema(operation_id=operation_id, responses=serializer(many=True), **schema)
        @wraps(find_rows)
        def get(view: ApiView, request: Request, **address: Any) -> Response:
            rows = find_rows(view, request, **address)
            if isinstance(rows, QuerySet):
                rows = view.filter_queryset(rows)
            context = view.get_serializer_context()
            page = serializer(view.paginate_queryset(rows), many=True, context=context)
            return view.get_paginated_response(page.data)

        return get

    return decorate


def study_for(user: User, slug: str, role: RoleName) -> Study:
    """Return the study if the user has the role. One that they cannot see seems not to exist."""
    study = Study.objects.visible_to(user).filter(slug=slug).first()
    if study is None:
        raise NotFound(f"You have no study “{slug}”.")
    if role != "viewer" and not has_role(user, study, Role[role.upper()]):
        raise PermissionDenied(f"Only an {role} of “{slug}” can do this.")
    return study


def require_crowd_study(study: Study) -> None:
    if study.kind != Study.Kind.CROWD:
        raise CasebenchError(f"“{study.slug}” is a benchmark, which has no tasks or workers.")


class UploadField(serializers.FileField):
    def __init__(self, *, limit: limits.Limit = limits.FILE, **options: Any) -> None:
        super().__init__(**options)
        self.limit = limit

    def to_internal_value(self, data: Any) -> Any:
        file = super().to_internal_value(data)
        if file.size > self.limit.most:
            raise serializers.ValidationError(self.limit.message())
        if fault := why_unstorable(file.name):
            raise serializers.ValidationError(f"The file's name {fault}.")
        return file


def file_responses(*content_types: str) -> dict[tuple[int, str], OpenApiTypes]:
    """Return the `responses` that `extend_schema` needs for a route that sends a file."""
    # To OpenAPI, JSON and YAML are values and not bytes.
    return {
        (200, kind): OpenApiTypes.ANY if kind.endswith(("json", "yaml")) else OpenApiTypes.BINARY
        for kind in content_types
    }
