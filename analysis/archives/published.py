"""What an archive for publishing holds. Whatever is not listed here stays private.

The default consent lets a worker's answers be published "without anything that identifies you".
So a worker has a pseudonym, a condition, the answers that they chose and whether those count,
and no more. What they wrote is never here.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from django.db.models import Exists, OuterRef, Q

from analysis.archives.contents import RECORDS, Records
from analysis.exports.answers import warm_up_order
from analysis.exports.ratings import FLAG_KINDS, SIGNS, headline_basis, published_reason
from analysis.exports.table import Row
from annotation.erasure.free_text import without_text
from annotation.erasure.quoted_ids import name_remover
from annotation.models import Flag, Place, Study, WarmUpAnswer
from annotation.models.participations import has_batch
from annotation.quality.pace import TOO_FAST
from annotation.records.log import hides_arrival_order, rating_order
from annotation.records.protocols import SETTINGS
from annotation.records.quotas import has_had_quotas
from annotation.studies.editing import FROM_ARCHIVE

# The fields that are published, by the name of their records. The protocol's settings are all here,
# since the protocol is published. The times here are researchers', and only their day is given.
FIELDS = {
    "study": f"{' '.join(SETTINGS)} title slug kind origin state plan_summary unblinded_at draws "
    "most_tasks_per_worker share_at_look max_paid attrition_percent pause_exclusion_percent goal",
    "conditions": "study name is_baseline ratio",
    "protocols": "study version content digest reason created_at",
    "checks": "study kind query context_json response response_b needs_context question options "
    "answer explanation",
    "queries": "study key text category group variant metadata ratings_per_task is_warm_up",
    "responses": "query model text repeat plain_text is_nonsense",
    "tasks": "study key query condition response context_json metadata target taken halt "
    "is_settled messages images response_b wording levels worker_group",
    "images": "study name media_type width height sha256",
    "participations": "study worker is_simulated state protocol condition draw open_conditions "
    "data is_reviewed first_worker warm_up_size found_full",
    "places": "task participation position state reason was_surplus_at_look first_shown",
    "ratings": "place answer other_answers replaced_at",
    "warm-up-answers": "participation task position first_shown answer other_answers",
    "flags": "participation kind evidence",
    "log": "study action description created_at",
    "rulings": "study task name answer is_decision saw_crowd first_shown created_at",
    "plans": "name method inputs result study applied_at simulation created_at",
    "contexts": "study query_key intent problem",
    "context-versions": "context number content_json source is_uploaded created_at approved_at",
    "prompts": "study purpose version text created_at",
    "judges": "study question name method removed source prompt_version samples judged_at",
    "verdicts": "judge task task_digest status is_safe score probability coverage output answer "
    "by_order",
    "safety-facts": "study key text category source",
    "response-sets": "study name settings",
    "response-judges": "study name kind settings seconds classifier evaluation",
    "response-verdicts": "judge response outcome explanation",
    "response-draws": "study purpose declared_for plan parts",
}

# Only the keys that Casebench reads are published. The others are an imported file's further
# columns, which can be anything, people's ids and addresses included.
METADATA = {
    "queries": {"safe", "prompt_type", "validation", "base", "seed", "revised_as"},
    "tasks": {"context_source", "published_rate", "benchmark_source"},
}

# The log's steps that bear on the findings, which depend on their order. A stored description may
# name a colleague or a file, or give a reason, so each is replaced by the one here.
LOG = {
    "create": "Created the study.",
    "import": "Imported a file.",
    "correct": "Edited, revised or removed a benchmark's query, or undid that.",
    "settings": "Changed settings or checks.",
    "plan": "Applied a plan.",
    "open": "Opened the study and froze its protocol.",
    "pause": "The study was paused.",
    "resume": "Resumed the study.",
    "amend": "Amended the protocol.",
    "review": "Decided on workers' data or pay.",
    "reveal": "Revealed workers' conditions and answers on the review page.",
    "set aside": "A task was set aside, or offered again.",
    "unblind": "Unblinded the results.",
    "full": "The study is full, so its results can be seen.",
    "analyze": "Analysed the ratings.",
    "ruling": "Tasks were given to experts, or a ruling was given or withdrawn.",
    "close": "Closed the study.",
    "restore": "The database was restored from a backup.",
    FROM_ARCHIVE: "Restored the study from an archive.",
}
# This description is kept, because the report quotes its count.
UNBLINDED = re.compile(r"Unblinded the results at [\d,]+ counted ratings\.")

# The finding without flagged workers needs to know who had a flag. So one flag of this kind stands
# for all of a worker's signs.
OTHER = "other"
IS_SIGN = Q(kind__in=[*SIGNS, OTHER])
EARLIER_FLAGS = Flag.objects.filter(participation=OuterRef("participation"), pk__lt=OuterRef("pk"))
FIRST_SIGN = IS_SIGN & ~Q(Exists(EARLIER_FLAGS.filter(IS_SIGN)))

# The rows that are published. A worker must have been given tasks, and so must have consented.
ROWS = {
    "participations": has_batch()
    | Q(Exists(Place.objects.filter(participation=OuterRef("pk"))))
    | Q(Exists(WarmUpAnswer.objects.filter(participation=OuterRef("pk")))),
    "flags": (Q(kind__in=FLAG_KINDS) | FIRST_SIGN) & has_batch("participation__"),
    "rulings": Q(withdrawn_at=None),
    "log": Q(action__in=LOG),
}

# The parts of an analysis's result that are published as they are.
RESULTS = (
    "ratings simulated_ratings unsure_ratings unnamed_ratings workers tasks responses "
    "stopped_early short_tasks conditions comparisons categories queries robustness agreement "
    "labels early_look reviewed_after_look follow_up unanswered secondary secondary_tests "
    "other_means warm_up within factors factor_analysis preferences preference_analysis "
    "participants pairs_left_out"
)
BREAKDOWN_COLUMNS = {
    "means": "answer condition workers mean",
    "comparisons": "answer condition baseline queries difference ci_low ci_high z p_value "
    "p_adjusted",
}


def published_records(study: Study) -> list[Records]:
    rewrites = _rewrites(study)
    by_pseudonym = {
        "participations": ["worker"],
        "places": ["task", "participation__worker"],
        "ratings": rating_order(study),
        "warm-up-answers": warm_up_order(study),
        "flags": ["participation__worker", "pk"],
    }
    orders = by_pseudonym if hides_arrival_order(study) else {}
    return [
        replace(
            records,
            only=frozenset(FIELDS[records.name].split()),
            where=ROWS.get(records.name, Q()),
            order=orders.get(records.name, records.order),
            rewrite=rewrites.get(records.name),
        )
        for records in RECORDS
        if records.name in FIELDS
    ]


def _rewrites(study: Study) -> dict[str, Callable[[Row], Row]]:
    """Return the functions that replace the values of fields that are published only in part."""
    without_names = name_remover(study)
    _, _, follow_ups = headline_basis(study)
    # What people wrote beside their labels is private. These are their numbers in the archive.
    kinds = study.response_judges.order_by("pk").values_list("kind", flat=True)
    people = {number for number, kind in enumerate(kinds, 1) if kind in ("labels", "crowd")}
    # Under quotas, the conditions that were open to a worker can show which group they are in.
    hidden: Row = {"open_conditions": []} if has_had_quotas(study) else {}
    return {
        "study": lambda row: {"contact": published_contact(study)},
        "protocols": lambda row: {"reason": without_names(row["reason"])},
        "queries": lambda row: _metadata(row, "queries"),
        "tasks": lambda row: _metadata(row, "tasks"),
        # The analysis needs to know who was drawn, but the real order of the draws is private.
        "participations": lambda row: {"draw": row["id"] if row["draw"] else row["draw"], **hidden},
        "places": lambda row: {
            "reason": published_reason(row["reason"]),
            # Places lose their order here, so those that the tests leave out must be marked.
            "was_surplus_at_look": row["pk"] in follow_ups,
        },
        "ratings": lambda row: {
            "other_answers": without_text(study, row["other_answers"]),
            "replaced_at": True if row["replaced_at"] else None,
        },
        "warm-up-answers": lambda row: {"other_answers": without_text(study, row["other_answers"])},
        "flags": _flag,
        "rulings": lambda row: {"name": "an owner" if row["is_decision"] else "an expert"},
        "log": _log_description,
        "plans": lambda row: {"name": without_names(row["name"])},
        # An imported judge's source is a file's name, which may hold its owner's.
        "judges": lambda row: {} if row["samples"] else {"source": "an imported file"},
        "response-verdicts": lambda row: {"explanation": ""} if row["judge"] in people else {},
    }


def published_contact(study: Study) -> str:
    """An imported study's contact comes from its maker's account, and was on no consent page."""
    return "" if study.origin == Study.Origin.IMPORTED else study.contact


def _metadata(row: Row, name: str) -> Row:
    kept = {key: value for key, value in row["metadata"].items() if key in METADATA[name]}
    return {"metadata": kept}


def _flag(row: Row) -> Row:
    kind = row["kind"] if row["kind"] in FLAG_KINDS else OTHER
    # The analysis tells the two rules for speed apart by these words.
    is_too_fast = row["evidence"].startswith(TOO_FAST)
    return {"kind": kind, "evidence": TOO_FAST if is_too_fast else f"Flagged: {kind}."}


def _log_description(row: Row) -> Row:
    return {} if UNBLINDED.fullmatch(row["description"]) else {"description": LOG[row["action"]]}


def published_result(result: Mapping[str, Any]) -> dict[str, Any]:
    """Return what may be published of an analysis's result.

    Figures of groups are rounded as in the report. Beside every worker's ratings, a group's
    exact figures would fit only one set of workers.
    """
    breakdowns = []
    for stored in result["breakdowns"]:
        breakdown = {name: stored[name] for name in ("key", "question", "hidden", "reason")}
        for part, columns in BREAKDOWN_COLUMNS.items():
            names = columns.split()
            breakdown[part] = [
                {name: _rounded(row[name]) for name in names} for row in stored[part]
            ]
        breakdowns.append(breakdown)
    published = {key: result[key] for key in RESULTS.split() if key in result}
    group_tests = _rounded(result.get("group_tests", []))
    return published | {"breakdowns": breakdowns, "group_tests": group_tests}


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.3g}") if isinstance(value, float) else value
