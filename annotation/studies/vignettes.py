"""Make a draft's tasks from its factors and its texts with slots.

Vignettes stand alone, or are crossed with the tasks that were uploaded. A text with slots may only
fill a part that those leave empty, so each can be had back from any of its vignettes.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import combinations

from annotation import limits
from annotation.database import bulk
from annotation.errors import SettingError, errors_about
from annotation.factors import Cell, Factor, fill_slots, level_names, slots_in
from annotation.models import Query, Response, Study, Task
from annotation.reading.basics.naming import DEFAULT_CONDITION
from annotation.reading.basics.values import MAX_CHARACTERS
from annotation.studies.dependants import replace_tasks
from annotation.studies.factor_rules import slot_texts
from annotation.studies.sampling import Cells, Rule, choose_rows, cramers_v

# Unless a number is given, a design is crossed in full up to this size, and a larger one sampled.
FULL_UP_TO = 256
# This many can be shared equally among 2, 3, 4, 5, 6, 8, 10 or 12 levels.
USUAL_SAMPLE = 240
MADE_KEY = re.compile(r"(.*):vignette-[0-9a-f]{10}", re.DOTALL)


@dataclass(frozen=True)
class Vignette:
    cell: Cell
    # The filled texts, by their setting's name.
    texts: dict[str, str]
    # The uploaded task that it is a version of, unless it stands alone.
    base: Task | None


def count_cells(study: Study) -> int:
    """Count the combinations of levels that are not ruled out."""
    return Cells(*_design(study)).count


def count_effects(study: Study) -> int:
    """Count the levels that are compared with a reference, and the terms of interactions."""
    others = {factor["name"]: len(factor["levels"]) - 1 for factor in study.factors}
    return sum(others.values()) + sum(others[a] * others[b] for a, b in study.interactions)


def fewest_vignettes(effects: int) -> int:
    """A sample needs vignettes to spare beyond its effects, or their errors cannot be estimated."""
    return 4 * (effects + 1)


def count_queries(study: Study) -> int:
    """Count the queries that vignettes are crossed with. One that stands alone has no text."""
    return study.tasks.exclude(query__text="").values("query").distinct().count()


def stand_for_themselves(study: Study) -> bool:
    """Whether its vignettes stand alone and are most of those that there can be, so no sample."""
    if count_queries(study):
        return False
    return 2 * study.tasks.count() > count_cells(study) * study.conditions.count()


def _design(study: Study) -> tuple[tuple[int, ...], tuple[Rule, ...]]:
    levels = {factor["name"]: level_names(factor) for factor in study.factors}
    rules = tuple(
        tuple(
            (at, levels[name].index(rule[name])) for at, name in enumerate(levels) if name in rule
        )
        for rule in study.ruled_out
    )
    return tuple(map(len, levels.values())), rules


def uploaded_tasks(study: Study, made_from: Mapping[str, str]) -> list[Task]:
    """Return the tasks as they were before the texts `made_from` made vignettes of them."""
    found: dict[str, Task] = {}
    for task in study.tasks.select_related("query", "response", "response_b").order_by("pk"):
        made = MADE_KEY.fullmatch(task.key) if made_from else None
        if not made:
            found[task.key] = task
        elif task.query.text and made[1] not in found:
            task.key, task.levels = made[1], {}
            if "vignette_context" in made_from:
                task.context_json = "null"
            if "vignette_query" in made_from:
                task.wording = ""
            if "vignette_response" in made_from:
                task.response = None
            found[task.key] = task
    return list(found.values())


def plan_vignettes(study: Study, bases: Sequence[Task]) -> list[Vignette]:
    """Work out the vignettes and store nothing. A query has the same cells in every condition."""
    texts = slot_texts(study)
    for base in bases:
        _check_crossing(base, texts)
    # A query with several responses counts once for each.
    units: dict[tuple[str, int], list[Task]] = defaultdict(list)
    seen: Counter[tuple[int, int]] = Counter()
    for base in sorted(bases, key=lambda task: task.key):
        seen[base.query_id, base.condition_id] += 1
        units[base.query.key, seen[base.query_id, base.condition_id]].append(base)
    versions: list[Sequence[Task | None]] = [*units.values()] or [[None]]
    with errors_about("ruled_out"):
        number = _number_wanted(study, count_cells(study), len(versions))
    if number < len(versions):
        raise SettingError(
            "vignettes", f"Each of the {len(versions):,} queries needs a vignette: ask for more."
        )
    with errors_about("vignettes"):
        total = number * max(map(len, versions))
        limits.VIGNETTES.check(total, f"With {total:,} in all its conditions, the design")
    rows = choose_rows(
        *_design(study), number=number, queries=len(versions), seed=study.vignette_seed
    )
    vignettes, length = [], 0
    slots = [slot for text in texts.values() for slot in slots_in(text)]
    own_length = sum(map(len, texts.values()))
    for *positions, unit in rows:
        chosen = zip(study.factors, positions, strict=True)
        levels = {factor["name"]: factor["levels"][at] for factor, at in chosen}
        cell = {name: level["name"] for name, level in levels.items()}
        wordings = {name: level["wording"] for name, level in levels.items()}
        for version in versions[unit]:
            wordings["query"] = version.query.text if version else "{query}"
            length += sum(len(wordings[slot]) for slot in slots) + own_length
            length += text_length(version) if version else 0
            if length > limits.DESIGN_TEXT.most:
                raise SettingError("factors", limits.DESIGN_TEXT.message("The design"))
            filled = {name: fill_slots(text, wordings) for name, text in texts.items()}
            vignettes.append(Vignette(cell, filled, version))
    return vignettes


def text_length(task: Task) -> int:
    """Count the characters that every copy of the task repeats."""
    return len(task.context_json) + len(task.wording) + len(str([task.messages, task.metadata]))


def _number_wanted(study: Study, cells: int, queries: int) -> int:
    if not cells:
        raise SettingError("ruled_out", "Every combination of levels is ruled out.")
    if study.vignettes or cells * queries <= FULL_UP_TO:
        return min(study.vignettes or FULL_UP_TO, cells * queries)
    sizes = {factor["name"]: len(factor["levels"]) for factor in study.factors}
    effects = sum(sizes.values()) + sum(sizes[a] * sizes[b] for a, b in study.interactions)
    # With two cells or more to a query, levels can be compared within it.
    each = max(2, -(-max(USUAL_SAMPLE, 4 * effects) // queries))
    return min(each, cells) * queries


def _check_crossing(base: Task, texts: Mapping[str, str]) -> None:
    """Refuse to write over any part of an uploaded task."""
    own = {
        "vignette_context": base.context is not None and "a context",
        "vignette_query": (base.wording and "a wording") or (base.messages and "a conversation"),
        "vignette_response": (base.response_id and "a response")
        or (base.messages and "a conversation"),
    }
    for setting in texts:
        if part := (base.levels and "levels") or own[setting]:
            raise SettingError(
                setting,
                f"The uploaded task “{base.key}” has {part} of its own, which the vignettes would "
                "replace. Cross them with queries that have none, or clear the text with slots.",
            )
    if "query" not in slots_in(texts.get("vignette_query", "{query}")):
        message = "The study has queries of its own. Put {query} where each is to stand."
        raise SettingError("vignette_query", message)
    if len(base.key) + 20 > MAX_CHARACTERS["task_id"]:
        raise SettingError("factors", f"The task id “{base.key[:40]}…” is too long to be crossed.")


def awaits_queries(study: Study) -> bool:
    """Whether its vignettes can only be made from queries that are uploaded."""
    return "query" in slots_in(study.vignette_query)


def make_vignettes(study: Study, made_from: Mapping[str, str] | None = None) -> None:
    """Bring a draft's tasks into line with its settings. The caller holds the lock.

    `made_from` has the texts with slots as they were, if they have just changed.
    """
    texts = slot_texts(study)
    made_from = texts if made_from is None else made_from
    if not (texts or made_from):
        return
    bases = uploaded_tasks(study, made_from)
    if not texts or (awaits_queries(study) and not bases):
        tasks = bases
    else:
        tasks = _as_tasks(study, plan_vignettes(study, bases))
    with errors_about("factors"):
        replace_tasks(study, tasks)
    if (first := study.conditions.first()) and not first.is_baseline:
        study.conditions.filter(pk=first.pk).update(is_baseline=True)


def _as_tasks(study: Study, vignettes: Sequence[Vignette]) -> list[Task]:
    alone = _blank_tasks(study, [each.cell for each in vignettes if each.base is None])
    tasks = alone or [copy(each.base) for each in vignettes if each.base]
    for task, vignette in zip(tasks, vignettes, strict=True):
        # The key covers all that the task holds, so that one which has not changed can stay.
        held = [getattr(task, name) for name in ("context_json", "wording", "messages", "images")]
        held += [each and (each.model, each.text) for each in (task.response, task.response_b)]
        held += [task.metadata, task.worker_group]
        task.key += f":vignette-{digest([vignette.cell, vignette.texts, held])}"
        task.levels = vignette.cell
        task.wording = vignette.texts.get("vignette_query", task.wording)
        if context := vignette.texts.get("vignette_context"):
            task.context_json = json.dumps(context, ensure_ascii=False)
    responses = [each.texts.get("vignette_response") for each in vignettes]
    if any(responses):
        stored = Response.objects.filter(query__study=study, model="")
        ids = {(query, text): pk for pk, query, text in stored.values_list("pk", "query", "text")}
        wanted = [(task.query_id, text or "") for task, text in zip(tasks, responses, strict=True)]
        new = [each for each in dict.fromkeys(wanted) if each[1] and each not in ids]
        ids |= zip(new, bulk.insert(Response, ["query", "text"], new), strict=True)
        for task, each in zip(tasks, wanted, strict=True):
            task.response_id = ids.get(each)
    return tasks


def _blank_tasks(study: Study, cells: Sequence[Cell]) -> list[Task]:
    """Give each vignette that stands alone a query of its own, so that nobody sees it twice."""
    if not cells:
        return []
    condition = study.conditions.first() or study.conditions.create(name=DEFAULT_CONDITION)
    keys = [f"v-{digest(cell)}" for cell in cells]
    ids = dict(study.queries.values_list("key", "pk"))
    new = [key for key in keys if key not in ids]
    added = bulk.insert(Query, ["key"], [[key] for key in new], study=study)
    ids |= zip(new, added, strict=True)
    return [Task(study=study, key=key, query_id=ids[key], condition=condition) for key in keys]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Balance:
    """How evenly a factor's levels occur, and which other factor it goes with most."""

    factor: str
    counts: list[tuple[str, int]]
    closest: str
    correlation: float


def balance_of(factors: Sequence[Factor], cells: Sequence[Cell]) -> list[Balance]:
    columns = {each["name"]: [cell.get(each["name"]) for cell in cells] for each in factors}
    closest = dict.fromkeys(columns, (0.0, ""))
    for one, other in combinations(columns, 2):
        correlation = cramers_v(columns[one], columns[other])
        closest[one] = max(closest[one], (correlation, other))
        closest[other] = max(closest[other], (correlation, one))
    rows = []
    for factor in factors:
        counts, (correlation, other) = Counter(columns[factor["name"]]), closest[factor["name"]]
        by_level = [(name, counts[name]) for name in level_names(factor)]
        rows.append(Balance(factor["name"], by_level, other, correlation))
    return rows
