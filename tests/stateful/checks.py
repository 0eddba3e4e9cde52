"""What must hold after every step. Each check sets the product's readings beside the account."""

import math
import re
from collections import Counter
from datetime import timedelta

from django.utils import timezone

from tests.recruiters.steps import pid
from tests.stateful.account import APPROVED, AWAITING, RETURNED, TIMED_OUT

IDLE_MINUTES = 20
# Prolific's academic fee of 33.3%, with 20% tax on the fee.
CHARGES = 1 + 0.333 * 1.2
# How the methods paragraph words each fate. A person has the first that any of their batches has.
PHRASES = {
    "counted": "(?:was|were) counted",
    "surplus": "rated only tasks that had enough",
    "awaiting_review": "awaited review",
    "active": "(?:was|were) still rating",
    "excluded": "finished but (?:was|were) excluded",
    "skipped": "skipped their tasks",
    "dropped": "did not finish",
    "erased": "had their data erased",
}


def fate_of(person, read):
    if person.is_erased:
        return "erased"
    batches = [each for each in person.batches if each.condition] or person.batches
    return min((fate_of_batch(each, read) for each in batches), key=list(PHRASES).index)


def fate_of_batch(batch, read):
    if batch.data == "counts" and batch.answers:
        counts = any(row["counted"] for row in read.ratings if row["worker"] == batch.worker)
        return "counted" if counts else "surplus"
    if batch.state == "finished":
        return {"held": "awaiting_review", "excluded": "excluded", "counts": "skipped"}[batch.data]
    # Somebody who is slow, or whom Prolific has timed out, can lose their places sooner than this.
    is_recent = timezone.now() - batch.acted_at < timedelta(minutes=IDLE_MINUTES)
    is_active = batch.state == "working" and is_recent and batch.pk in read.deadlines
    return "active" if is_active else "dropped"


def _number_before(phrase, paragraph):
    found = re.search(rf"(\d+) {phrase}", paragraph)
    return int(found[1]) if found else 0


def every_worker_is_in_one_row(account, read):
    expected = Counter((each.condition, fate_of(each, read)) for each in account.randomised)
    shown = Counter(
        {(row["condition"], fate): row.get(fate, 0) for row in read.flow for fate in PHRASES}
    )
    assert shown == expected, f"The flow table has {+shown}, not {expected}."
    drawn = Counter(each.condition for each in account.randomised)
    assert Counter({row["condition"]: row["randomised"] for row in read.flow}) == drawn
    overview = {row.condition.name: row.workers.total() for row in read.overview.conditions}
    overview[None] = read.overview.without_condition.total()
    is_within = account.design == "within"
    arms = Counter(None if is_within else each.condition for each in account.people)
    assert Counter(overview) == arms, f"The overview has {overview} workers, not {arms}."


def the_methods_give_the_same_numbers(account, read):
    said = Counter({fate: _number_before(words, read.paragraph) for fate, words in PHRASES.items()})
    fates = Counter(fate_of(each, read) for each in account.randomised)
    assert said == fates, f"“{read.paragraph}” does not account for {fates}."
    assert _number_before("randomised", read.paragraph) == len(account.randomised)
    undrawn = len(account.people) - len(account.randomised)
    assert _number_before("(?:more )?workers? began the warm-up", read.not_randomised) == undrawn


def batches_follow_the_design(account, read):
    given = [
        (batch.pk, position, value)
        for batch in account.batches()
        for position, value in enumerate(batch.warm_up, 1)
        if value
    ]
    assert sorted(read.warm_up) == sorted(given), "These are not the warm-up answers acknowledged."
    for batch in account.batches():
        places = [each for each in read.places if each["participation"] == batch.pk]
        assert batch.condition or not places, f"{batch} holds places before its draw."
        assert len({each["task__query"] for each in places}) == len(places)
        shares = Counter(each["task__condition"] for each in places).values()
        if account.design != "within":
            assert len(shares) <= 1
        elif not batch.is_continuation:
            assert len(shares) == 2
            assert max(shares) - min(shares) <= 1


def unreviewed_flags_are_reported(account, read):
    counted = [each for each in account.batches() if fate_of_batch(each, read) == "counted"]
    flagged = sum(each.is_flagged and not each.is_reviewed for each in counted)
    said = _number_before("counted workers? had a quality flag", read.paragraph)
    assert said == flagged, f"“{read.paragraph}” does not tell of {flagged} unreviewed flags."


def _reasons_for(batch):
    """Why a standing rating of this batch may fail to count. None means that it counts."""
    if batch.data == "undecided" and batch.state == "stopped":
        return {"stopped", "expired"}
    return {
        "undecided": {"batch not finished", "surplus", "expired"},
        "held": {"awaiting review", "surplus"},
        "counts": {None, "surplus"},
        "excluded": {"excluded"},
    }[batch.data]


def every_rating_counts_or_says_why_not(account, read):
    changed = "changed by the worker"
    exported = Counter(
        (row["worker"], row["task_id"], row["answer"], row["reason"] == changed)
        for row in read.ratings
    )
    assert exported == account.ratings(), "The export is not the ratings that were acknowledged."
    batches = {each.worker: each for each in account.batches()}
    for row in read.ratings:
        batch, reason = batches[row["worker"]], row["reason"]
        assert row["counted"] == (reason is None), f"Counted is {row['counted']}, with “{reason}”."
        assert account.design == "within" or row["condition"] == batch.person.condition
        kind = reason and reason.partition(":")[0]
        assert kind in {changed, *_reasons_for(batch)}, f"“{reason}” is not true of {batch}."


def the_exports_agree_with_the_pages(account, read):
    counted = [row for row in read.ratings if row["counted"]]
    overview = {row.condition.name: row.counted for row in read.overview.conditions}
    assert Counter(overview) == Counter(row["condition"] for row in counted)


def the_other_exports_agree(account, read, *, workers, pay_lists):
    """These are slow to make, so downloading them is a step of its own."""
    assert pay_lists == (read.approvals, read.bonuses)
    listed = {row["worker"]: row for row in workers}
    by_worker = Counter(row["worker"] for row in read.ratings if row["counted"])
    for batch in account.batches():
        row = listed[batch.worker]
        assert (row["ratings"], row["counted"]) == (len(batch.standing), by_worker[batch.worker])
        assert row["data"] == batch.data.replace("held", "undecided"), f"{row} is not {batch}."


def tasks_keep_to_their_targets(account, read):
    places = Counter((place["task__key"], place["state"]) for place in read.places)
    counted = Counter(row["task_id"] for row in read.ratings if row["counted"])
    hands = {each.pk: each.person.hand for each in account.batches()}
    for task, target, taken in read.tasks:
        assert target == account.target
        assert taken == sum(places[task, each] for each in ("reserved", "held", "counted"))
        # Only a full quota can keep surplus out of a free place.
        waiting = [
            hands[each["participation"]]
            for each in read.places
            if (each["task__key"], each["state"]) == (task, "surplus")
        ]
        must_be_full = "right" in waiting or (waiting and not account.percent)
        assert taken == target if must_be_full else taken <= target
        assert counted[task] == places[task, "counted"]
    assert read.overview.short == account.target * len(read.tasks) - counted.total()
    for batch in account.batches():
        assert len({each.query for each in batch.standing}) == len(batch.standing)
    assert read.study.protocols.count() == 1 + account.amendments


def quotas_are_never_overfilled(account, read):
    if not account.percent:
        return
    taking = ("reserved", "held", "counted")
    with_place = {each["participation"] for each in read.places if each["state"] in taking}
    holders = {each.person for each in account.batches() if each.pk in with_place}
    workers = Counter(each.condition for each in holders)
    arms, batch = 1 if account.design == "within" else 2, read.study.tasks_per_worker
    ratings = account.target * len(read.tasks) / arms
    planned = max(math.ceil(ratings / batch), account.target * 2 // arms)
    left = Counter(each.condition for each in holders if each.hand == "left")
    workers_before, left_before = account.holders
    # A lower target removes nobody, so a group may be over its quota, but may not then grow.
    for condition in left - left_before:
        size = max(planned, workers[condition], workers_before[condition])
        limit = math.ceil(account.percent * size / 100)
        assert left[condition] <= limit, f"{left} overfills the quota of {limit} in {condition}."
    account.holders = workers, left


def places_follow_their_workers(account, read):
    for place in read.places:
        assert bool(place["reason"]) == (place["state"] == "released"), place
        if place["state"] == "reserved":
            assert place["participation__state"] == "rating", place
        if place["state"] == "held":
            assert place["participation__state"] == "finished", place


def _may_wait(account, person):
    """Whether it is too early to say, mostly because Prolific may yet pay them itself."""
    if not person.has_finished:
        is_settled = account.news_at is None or person.known_status in (RETURNED, TIMED_OUT)
        return person.is_working or not is_settled
    if person.known_status == TIMED_OUT:
        return account.news_at <= person.finished_at + timedelta(hours=1)
    # A return is what is asked of somebody who failed the checks, so a reviewer has to decide.
    has_failed = any(each.failed_check for each in person.batches)
    return person.known_status == RETURNED and has_failed and not person.is_cleared


def every_amount_is_owed_paid_or_withheld_once(account, read):
    owed = dict(read.bonuses)
    assert len(owed) == len(read.bonuses), "Somebody is listed for two bonuses."
    assert len(set(read.approvals)) == len(read.approvals), "Somebody is listed for two rewards."
    payable = [each for each in account.present if not each.is_withheld]
    strangers = {*owed, *read.approvals} - {pid(each.number) for each in payable}
    assert not strangers, f"{strangers} are listed, although they are not to be paid."
    assert read.bonuses_paid == sum(each.bonuses for each in account.people)
    for person in payable:
        name = pid(person.number)
        _check_pay(account, person, owed=owed.get(name, 0), is_listed=name in read.approvals)


def is_known_paid(account, person):
    return person.known_status == APPROVED if account.on_prolific else person.is_rewarded


def _check_pay(account, person, *, owed, is_listed):
    is_given_up = person.known_status in (RETURNED, TIMED_OUT)
    is_rewarded = is_known_paid(account, person)
    is_due = person.has_finished and not (is_given_up or is_rewarded)
    assert is_listed == is_due, f"The reward is {'' if is_listed else 'not '}listed for {person}."

    earned = person.earned(account)
    top_up = account.top_up * person.has_finished
    # The researcher may not know yet that somebody has handed in, but must not pay them twice.
    is_paid_in_full = is_due or is_rewarded or person.status in (AWAITING, APPROVED)
    as_bonus = 0 if is_paid_in_full else earned
    most = as_bonus + max(top_up, person.largest_top_up) - person.bonuses
    assert owed <= most, f"A bonus of {owed} would pay {person} twice."
    least = 0 if _may_wait(account, person) else as_bonus + top_up - person.bonuses
    assert owed >= least, f"Only {owed} of {least} is listed for {person}."


def statements_show_every_amount_once(account, read):
    lines = {each.recruiter_id: each.lines for each in read.statements}
    for person in account.present:
        name = pid(person.number)
        if person.is_working and not person.has_finished:
            assert name not in lines
            continue
        cents = Counter()
        for line in lines[name]:
            cents[line.standing] += line.cents
        top_up = max(account.top_up * person.has_finished, person.largest_top_up)
        assert cents.total() == person.earned(account) + top_up, f"{lines[name]}: {person}"
        assert cents["paid"] == person.bonuses + account.reward * is_known_paid(account, person)
        listed = dict(read.bonuses).get(name, 0) + account.reward * (name in read.approvals)
        assert cents["owed"] + cents["unknown"] == listed
        assert cents["withheld"] == (cents.total() - cents["paid"]) * person.is_withheld
    of_erased = [line for each in read.statements if not each.recruiter_id for line in each.lines]
    assert sum(line.cents for line in of_erased) == sum(
        each.bonuses + account.reward * (each.is_rewarded and not account.on_prolific)
        for each in account.people
        if each.is_erased
    )


def erasure_waits_for_pay(account, read, person):
    """`read` is from before it. Prolific can still pay a reward when the id is gone from here."""
    owed = {*dict(read.bonuses), *([] if account.on_prolific else read.approvals)}
    name = pid(person.number)
    lines = [line for each in read.statements if each.recruiter_id == name for line in each.lines]
    is_part_way = person.is_working and person.pages and not person.has_finished
    is_open = name in owed or is_part_way or any(line.standing == "waiting" for line in lines)
    assert person.is_erased != bool(is_open), f"Erasing {person} went wrong."


def spending_stays_within_the_budget(account, read):
    """Top-ups are left out: they are the researcher's choice, on top of the plan."""
    paid = [
        each
        for each in account.people
        if each.was_paid_first or (each.pages and not each.is_withheld)
    ]
    assert len(paid) <= account.cap, f"{len(paid)} people are paid under a cap of {account.cap}."
    assert read.study.max_paid == account.cap
    if account.budget:
        most = account.cap * account.reward * CHARGES
        assert round(most) <= account.budget, f"It can spend {most:.0f} of {account.budget}."


CHECKS = [
    every_worker_is_in_one_row,
    the_methods_give_the_same_numbers,
    batches_follow_the_design,
    unreviewed_flags_are_reported,
    every_rating_counts_or_says_why_not,
    the_exports_agree_with_the_pages,
    tasks_keep_to_their_targets,
    quotas_are_never_overfilled,
    places_follow_their_workers,
    every_amount_is_owed_paid_or_withheld_once,
    statements_show_every_amount_once,
    spending_stays_within_the_budget,
]
