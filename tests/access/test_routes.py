"""Walk every route as somebody who has no business there.

A new route is walked without being listed. If it has a new kind of parameter, `routes.py` fails
and says so. Each test gathers all its faults, so that one run shows them all.
"""

import io
import re
import zipfile
from dataclasses import dataclass

import pytest
from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.core.cache import cache
from django.db import connection, transaction
from django.middleware.csrf import get_token
from django.test import Client, RequestFactory
from django.test.utils import CaptureQueriesContext
from django.urls import resolve

from annotation.access.links import entry_path
from annotation.access.tokens import create_token
from annotation.admin import repeats
from annotation.models import Participation, Study, User
from annotation.studies.lifecycle import close_study
from annotation.worker_pages.entry import RESUME_COOKIE
from evaluation.benchmarks.editing import create_benchmark
from tests.access.private_study import FREE_TEXT, RECRUITERS_ID, SECRET, private_objects
from tests.access.routes import private_addresses, routes
from tests.factories import draft_study, opened_study

pytestmark = pytest.mark.django_db

CHANGES = ["POST", "PUT", "PATCH", "DELETE"]
WRITE = re.compile(r'(?:INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM) "(\w+)"')
FORM = re.compile(r'<form[^>]*method="post".*?</form>', re.DOTALL)
BOOKKEEPING = {"django_session", "annotation_apitoken", "annotation_sentform"}
# Downloads that hold nothing that a study collected.
NOT_LOGGED = {
    *("study:protocol", "importing:template", "archives:settings", "api:settings_file"),
    *("opening:preregistration", "api:preregistration"),
}


@pytest.fixture(scope="module")
def private(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), transaction.atomic():
        yield private_objects()
        transaction.set_rollback(True)


@dataclass(frozen=True)
class Answer:
    status: int
    location: str
    text: str
    written: set[str]
    is_download: bool
    filename: str

    @property
    def is_refusal(self):
        return self.status in (401, 403, 404, 405) or self.location.startswith("/admin/login/")


def body_for(path):
    """An API may check the body before the address, and so needs one that it can read."""
    return ('{"study": "own"}', "application/json") if re.search(r"/plans/.*apply", path) else ()


def ask(client, method, path):
    """Whatever the request does is undone, so that it cannot hide a later fault."""
    # The API's throttle would stop the walk.
    cache.clear()
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        response = client.generic(method, path, *body_for(path))
        body = response.getvalue()
        transaction.set_rollback(True)
    if body.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            body = b"".join(map(archive.read, archive.namelist()))
    return Answer(
        status=response.status_code,
        location=response.get("Location", ""),
        text=body.decode(errors="replace"),
        written={found[1] for query in queries if (found := WRITE.match(query["sql"] or ""))}
        - BOOKKEEPING,
        is_download="attachment" in response.get("Content-Disposition", ""),
        filename=response.get("Content-Disposition", ""),
    )


def visits(addresses, methods):
    return [
        (address, method) for address in addresses for method in methods if takes(address, method)
    ]


def takes(address, method):
    """Any page may read a POST. A view of the API has no code for a method that it lacks."""
    if not address.name.startswith("api:"):
        return method in ("GET", "POST")
    view_class = getattr(resolve(address.path).func, "view_class", None)
    return view_class is None or hasattr(view_class, method.lower())


def researcher(user):
    """Logged in to the admin, and with a token for the API."""
    client = Client(headers={"Authorization": f"Bearer {create_token(user=user, name='walk')}"})
    client.force_login(user)
    return client


def member(role, *slugs):
    user = User.objects.create_user(role, is_staff=True)
    for study in Study.objects.filter(slug__in=slugs):
        getattr(study, role).add(user)
    return researcher(user)


def shows(answer, words, path):
    # An error may repeat the address that was asked for.
    text = answer.text + answer.location
    for part in filter(None, re.split(r"[/?&=]", path)):
        text = text.replace(part, "") if SECRET in part else text
    return any(word in text for word in words)


def tokens():
    return list(Participation.objects.values_list("token", flat=True))


def test_the_walk_finds_pages_downloads_and_the_api():
    names = dict(routes())

    assert {"study:workers", "analysis:download", "api:studies", "admin:login"} <= set(names)


@pytest.mark.slow
def test_owner_reaches_everything_but_workers_tokens_and_downloads_are_logged(private):
    """The control: the others are refused addresses that really lead somewhere."""
    owner, hidden, faults = researcher(private["user"]), tokens(), []
    for address in private_addresses(private):
        answer = ask(owner, "GET", address.path)
        if answer.status == 404 and (address.names_study or address.names_object):
            faults.append(f"{address.path} leads nowhere")
        if shows(answer, hidden, address.path):
            faults.append(f"{address.path} shows a worker's token")
        is_logged = "annotation_event" in answer.written or address.name in NOT_LOGGED
        # An SVG is how a page shows its figure.
        if answer.is_download and not is_logged and not address.path.endswith(".svg"):
            faults.append(f"{address.path} is not logged")

    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("who", ["stranger", "worker"])
def test_nobody_gets_in_without_an_account(private, who):
    client = Client()
    if who == "worker":
        worker = private["study"].participations.first()
        client = Client(headers={"Authorization": f"Bearer {worker.token}"})
        client.cookies[RESUME_COOKIE] = worker.token
        resumed = client.get(entry_path(private["study"]), {"worker": worker.recruiter_id.value})
        assert resumed.url == worker.get_absolute_url()
        client.cookies[settings.SESSION_COOKIE_NAME] = worker.token
    faults = []
    for address, method in visits(private_addresses(private), ["GET", *CHANGES]):
        answer = ask(client, method, address.path)
        # These two only lead on to a page that asks for a login.
        is_signpost = address.path in ("/admin/", "/admin/logout/") and answer.status == 302
        if not (answer.is_refusal or is_signpost) or answer.written:
            faults.append(f"{method} {address.path}: {answer.status} {answer.written}")

    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_owner_of_another_study_sees_and_changes_nothing(private):
    own = opened_study(slug="own")
    # Or its blinding would refuse requests before their ids were looked at.
    close_study(study=own, by=None)
    benchmark = create_benchmark(kind="refusal", slug="own-benchmark", title="Own", by=None)
    client, faults = member("owners", own.slug, benchmark.slug), []
    hidden = [SECRET, RECRUITERS_ID, *tokens()]
    addresses = private_addresses(private)
    theirs = [each for each in addresses if each.names_study or each.names_object]
    through_own = private_addresses(private | {"slug": own.slug, "benchmark": benchmark.slug})
    theirs += [each for each in through_own if each.names_study and each.names_object]
    for address, method in visits(theirs, ["GET", *CHANGES]):
        answer = ask(client, method, address.path)
        # Django's admin answers an unknown id with a redirect.
        is_unknown = address.name.startswith("admin:") and answer.status == 302
        if not (answer.is_refusal or is_unknown) or answer.written:
            faults.append(f"{method} {address.path}: {answer.status} {answer.written}")
        if shows(answer, hidden, address.path):
            faults.append(f"{method} {address.path} shows something private")
    pointers = "&".join(f"{key}={private[key].pk}" for key in ("study", "plan", "check"))
    pointers += f"&task={private['study'].tasks.first().pk}&s=hush&term=hush"
    pointers += f"&against={private['benchmark']}"
    for address in through_own:
        # These two refuse parameters that they do not know.
        is_strict = re.fullmatch(r"api:.*|.*_changelist", address.name)
        path = address.path if is_strict else f"{address.path.partition('?')[0]}?{pointers}"
        if not address.names_object and shows(ask(client, "GET", path), hidden, path):
            faults.append(f"GET {path} shows something private")

    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_viewer_changes_nothing_and_sees_no_recruiters_id_or_free_text(private):
    client, faults = member("viewers", private["slug"], private["benchmark"]), []
    draft_study(slug="own").owners.add(User.objects.get(username="viewers"))
    hidden = [RECRUITERS_ID, FREE_TEXT, *tokens(), private["study"].entry_key]
    hidden += private["study"].codes.values()
    theirs = [each for each in private_addresses(private) if each.names_study or each.names_object]
    for address, method in visits(theirs, ["GET", *CHANGES]):
        answer = ask(client, method, address.path)
        written = answer.written - ({"annotation_event"} if answer.is_download else set())
        only_reads = method == "GET" or answer.is_download or address.name.endswith("_history")
        is_allowed = only_reads or (address.name.startswith("admin:") and answer.status == 302)
        if written or not (answer.is_refusal or is_allowed):
            faults.append(f"{method} {address.path}: {answer.status} {written}")
        if "private-" in answer.filename:
            faults.append(f"{method} {address.path} gives {answer.filename}")
        if shows(answer, hidden, address.path):
            faults.append(f"{method} {address.path} shows who a worker is, or how to become one")
        # Django's own pages put their menus and dialogues inside the form.
        for form in [] if address.name.startswith("admin:") else FORM.findall(answer.text):
            if re.search('<button(?! disabled| type="button")', form) and "/logout/" not in form:
                faults.append(f"{address.path} offers {form.partition('>')[0]}>")

    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_every_form_that_is_sent_twice_reaches_its_page_once(private, monkeypatch):
    reached, faults = [], []
    admit = repeats.ActOnceMiddleware.process_view

    def watched(*arguments):
        reply = admit(*arguments)
        reached.append(reply is None)
        return reply

    monkeypatch.setattr(repeats.ActOnceMiddleware, "process_view", watched)
    owner = researcher(private["user"])
    for address in private_addresses(private):
        if address.name.startswith("api:") or address.name == "admin:logout":
            continue
        reached.clear()
        form = {"csrfmiddlewaretoken": get_token(RequestFactory().get("/"))}
        with transaction.atomic():
            first, second = (owner.post(address.path, form) for _ in range(2))
            first.getvalue(), second.getvalue()
            transaction.set_rollback(True)
        is_same = first.get("Location") == second.get("Location")
        # Neither a refusal nor a download has done anything that could be done twice.
        if first.status_code >= 400 or first.streaming:
            continue
        if reached != [True, False] or not is_same or first.content != second.content:
            faults.append(f"{address.path}: {reached}, {second.status_code}")

    assert not faults, "\n".join(faults)


def test_view_on_site_gives_nobody_a_workers_address(private):
    kind = ContentType.objects.get_for_model(Participation)
    path = f"/admin/r/{kind.pk}/{private['study'].participations.first().pk}/"

    assert ask(researcher(private["user"]), "GET", path).status == 404
