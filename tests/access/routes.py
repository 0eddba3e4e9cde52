"""Every route of the URL configuration, and the values that fill it in."""

import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver

from analysis.admin.results import PAGES
from analysis.exports.tables import TABLES
from evaluation.benchmarks.exports import DATA_TABLES
from evaluation.benchmarks.kinds import find_kind
from tests.access.private_study import SECRET

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")

# Anybody may open these. Workers' pages ask for their own key or token.
PUBLIC = re.compile(r"home|health:\w+|worker:\w+|admin:login|api:(schema|docs)")

# What the id after this part of a path stands for, as a key of the private objects.
IDS = {
    "checks": "check",
    "classifiers": "classifier",
    "contexts": "query",
    "endpoint": "endpoint",
    "job": "job",
    "jobs": "job",
    "judges": "judge",
    "paper": "judge",
    "planner": "plan",
    "plans": "plan",
    "queries": "query",
    "results": "analysis",
    "rulings": "ruling",
    "runs": "run",
    "study": "study",
    "tasks": "task",
    "tokens": "token",
    "uploads": "upload",
    "user": "user",
    "your-rulings": "referral",
}

EVERY_TABLE = [{"table": name, "extension": each.extensions[0]} for name, each in TABLES.items()]
# Values for the other parameters, by a pattern for the route's name.
EXAMPLES = {
    "study:protocol": [{"version": 1}],
    "experts:image": [{"index": 0}],
    "study:new_check": [{"kind": "gold"}],
    "analysis:download|api:export": EVERY_TABLE,
    "analysis:section": [{"name": name} for name in PAGES],
    "analysis:file": [{"name": "agreement", "extension": "tex"}],
    "api:test_endpoint": [{"name": SECRET}],
    "api:prompts|endpoints:prompt": [{"purpose": "binary"}],
    "api:export_judges|judges:.*export": [{"table": "verdicts", "extension": "csv"}],
    "judges:(paper_|question_)?figure": [{"name": "leaderboard", "extension": "tex"}],
    "judges:.*judge_figure": [{"name": "calibration", "extension": "svg"}],
    "responses:act": [{"verb": action.verb} for action in find_kind("refusal").actions],
    "responses:download": [{"table": table, "extension": "csv"} for table in DATA_TABLES],
    "responses:job": [{"tab": "results"}],
    "responses:card": [{"tab": "results", "name": "models", "extension": "tex"}],
    "importing:template": [{"name": "context", "extension": "csv"}],
}
# Routes written as regular expressions.
EXPRESSIONS = {
    "admin/^(?P<app_label>annotation|evaluation)/$": "admin/annotation/",
    "admin/(?P<url>.*)$": "admin/nothing-here/",
}
# Django's “view on site”, which is shut for everybody and has a test of its own.
SHUT = {"access:no_shortcut", "admin:view_on_site"}


@dataclass(frozen=True)
class Address:
    name: str
    path: str
    names_object: bool
    """Whether the path names something private, besides any study."""
    names_study: bool


def routes(patterns=None, prefix="", namespace=""):
    """Yield each route's name and pattern."""
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            inner = f"{namespace}{each.namespace}:" if each.namespace else namespace
            yield from routes(each.url_patterns, route, inner)
        else:
            yield f"{namespace}{each.name}", EXPRESSIONS.get(route, route)


def private_addresses(objects):
    """Fill in every route that is not public, or fail and say what is missing."""
    return [
        _filled(name, route, objects, example)
        for name, route in routes()
        if not PUBLIC.fullmatch(name) and name not in SHUT
        for example in next((v for key, v in EXAMPLES.items() if re.fullmatch(key, name)), [{}])
    ]


def _filled(name, route, objects, example):
    named = set()

    def value(match):
        parameter, before = match[1], route[: match.start()].split("/")[-2]
        if parameter in example:
            return str(example[parameter])
        if before == "question":
            return "1"
        key = parameter if parameter in ("slug", "worker") else IDS.get(before)
        if before == "<int:number>":
            key = "question_judge"
        assert key in objects, f"Say in {__name__} how to fill in {match[0]} of {name} ({route})."
        named.add(key)
        if key == "slug" and re.search(r"/benchmarks?/", route):
            return objects["benchmark"]
        return str(getattr(objects[key], "pk", objects[key]))

    assert not re.search(r"[(^$]", route), f"Add {route} to EXPRESSIONS in {__name__}."
    path = "/" + PARAMETER.sub(value, route)
    if name == "refusal:novelty":
        path += f"?against={objects['benchmark']}"
    return Address(name, path, names_object=bool(named - {"slug"}), names_study="slug" in named)
