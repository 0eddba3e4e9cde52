"""What a study plans to pay, the most that it can spend, and whether it keeps to that plan.

The planner's page, the cap, Recruiting and the cautions before opening all ask here.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace

from annotation.collection.assignment import condition_sizes, tasks_per_visit
from annotation.collection.progress import workers_to_recruit
from annotation.errors import CasebenchError
from annotation.models import Study, User
from annotation.models.recruiting import MAX_ESTIMATED_MINUTES, PlannedPay, Recruitment
from annotation.records.timing import FIXED_MINUTES, LEAST_SECONDS, minutes_per_task
from annotation.recruiters.platforms import OPEN
from annotation.recruiters.recruitment import change_terms, is_unpaid, recruiter_of, recruitment_of
from annotation.studies.editing import apply_changes
from annotation.text.money import SYMBOLS, hourly_cents, money_text
from annotation.text.words import count

LARGEST_CAP = 10_000_000
CURRENCIES = {symbol: code for code, symbol in SYMBOLS.items()} | {code: code for code in SYMBOLS}
# These two only fill in the form. The rates in pounds and dollars are those Prolific recommends.
USUAL_HOURLY_CENTS = {"GBP": 900, "USD": 1200, "EUR": 1100}
# Tasks may be this many times as long as the plan allowed for before that gets a caution.
LONGER_THAN_PLANNED = 1.2


def bill_cents(workers: int, cents_each: int, charges: float) -> int:
    """Return the pay plus `charges`, which are the fee and its tax as a share of pay.

    This must round as `analysis.stats.planning.costs` does, and neither may import the other.
    """
    pay = workers * cents_each
    return pay + math.ceil(round(pay * charges, 6))


def affordable_workers(budget_cents: int, cents_each: int, charges: float) -> int:
    # Start one too high, since floating point may leave the quotient just under a whole number.
    workers = min(int(budget_cents / (cents_each * (1 + charges))) + 1, LARGEST_CAP)
    while bill_cents(workers, cents_each, charges) > budget_cents:
        workers -= 1
    return workers


def default_cap(study: Study) -> int:
    """Return the cap that the plan's budget allows, or a generous one if no plan is followed."""
    if study.plan_summary and (planned := recruitment_of(study).planned_pay.cap):
        return planned
    return math.ceil(1.5 * workers_to_recruit(study)) + 10


def cap_of(study: Study) -> int | None:
    """Return the study's cap, or the one that opening would give it. Unpaid studies need none."""
    if study.max_paid:
        return study.max_paid
    is_live_draft = study.state == Study.State.DRAFT and study.origin == Study.Origin.LIVE
    return default_cap(study) if is_live_draft and not is_unpaid(study) else None


def max_spend_cents(study: Study) -> int | None:
    """Return the cost of paying everybody under the cap. Only a plan knows the fees and tax."""
    terms, cap = recruitment_of(study), cap_of(study)
    if not (cap and terms.reward_cents and recruiter_of(terms).pays_money):
        return None
    return bill_cents(
        cap, terms.reward_cents + terms.top_up_cents, terms.planned_pay.charges or 0
    ) + _screen_out_bill(terms)


def _screen_out_bill(terms: Recruitment) -> int:
    """Those who are screened out are not under the cap: Prolific limits them itself."""
    slots = terms.screen_out_slots if terms.pays_screen_outs else 0
    return bill_cents(slots, terms.screen_out_cents, terms.planned_pay.charges or 0)


def describe_spending_limit(study: Study) -> str:
    cap = cap_of(study)
    if not cap:
        return ""
    terms, cost = recruitment_of(study), ""
    if cents := max_spend_cents(study):
        fees = "before fees" if terms.planned_pay.charges is None else "with fees and tax"
        cost = f", which is {money_text(cents, terms.currency)} {fees}"
        if terms.pays_screen_outs:
            cost += f", counting {count(terms.screen_out_slots, 'paid screen-out')}"
    return f"It pauses itself at {cap:,} paid participations{cost}."


def _minutes_per_task(recruitment: Recruitment) -> float:
    if recruitment.planned:
        return recruitment.planned_pay.minutes_per_task
    return minutes_per_task(recruitment.study)


def expected_minutes(recruitment: Recruitment) -> int | None:
    """Return the estimated minutes, allowing for any change in the batch since they were set."""
    if not (recruitment.minutes and recruitment.timed_batch):
        return recruitment.minutes
    added = tasks_per_visit(recruitment.study) - recruitment.timed_batch
    minutes = recruitment.minutes + (added and added * _minutes_per_task(recruitment))
    return max(1, min(math.ceil(round(minutes, 6)), MAX_ESTIMATED_MINUTES))


def _retimed_terms(recruitment: Recruitment) -> dict[str, int]:
    """Return the minutes for the batch as it is now, and a reward at the same hourly rate."""
    minutes = expected_minutes(recruitment)
    if not (minutes and recruitment.minutes):
        return {}
    terms = {"minutes": minutes}
    if recruitment.reward_cents:
        terms["reward_cents"] = math.ceil(recruitment.reward_cents * minutes / recruitment.minutes)
    return terms


def suggested_terms(recruitment: Recruitment, *, is_published: bool) -> dict[str, int]:
    """Return the form's minutes and reward: those saved, unless the batch has outgrown them."""
    study, per_task = recruitment.study, _minutes_per_task(recruitment)
    minutes = recruitment.minutes or math.ceil(FIXED_MINUTES + per_task * tasks_per_visit(study))
    reward = 0 if recruitment.pay_by == Recruitment.PayBy.UNPAID else recruitment.reward_cents
    if reward is None:
        reward = math.ceil(USUAL_HOURLY_CENTS[recruitment.currency] * minutes / 60)
    terms = {"minutes": minutes, "reward_cents": reward}
    is_outgrown = (expected_minutes(recruitment) or 0) > minutes
    if is_outgrown and not is_published:
        terms |= _retimed_terms(recruitment)
    return terms


def plan_cautions(study: Study) -> Iterator[str]:
    """Say where the study has left its plan, or outgrown the batch that its pay was set for."""
    terms = recruitment_of(study)
    if terms.planned or study.events.filter(action="plan").exists():
        yield from _departures_from_plan(study, terms)
    if terms.planned and study.state == Study.State.DRAFT:
        paid_for, needed = terms.planned_pay.minutes_per_task, minutes_per_task(study)
        if needed > LONGER_THAN_PLANNED * max(paid_for, LEAST_SECONDS / 60):
            yield (
                f"The plan pays for {paid_for:g} minutes a task, but these texts and questions "
                f"should take about {needed:g}. Plan again, unless a pilot showed that workers "
                "are faster."
            )
    minutes = expected_minutes(terms)
    if minutes and terms.minutes and minutes > terms.minutes:
        rate = ""
        if terms.reward_cents and recruiter_of(terms).pays_money:
            hourly = money_text(hourly_cents(terms.reward_cents, minutes), terms.currency)
            rate = f", so the reward comes to {hourly} an hour"
        yield (
            f"The time of {count(terms.minutes, 'minute')} was set for batches of "
            f"{terms.timed_batch}. They now have {tasks_per_visit(study)} tasks and take about "
            f"{minutes} minutes{rate}. Save new terms under Recruiting."
        )


def _departures_from_plan(study: Study, terms: Recruitment) -> Iterator[str]:
    planned, most = terms.planned_pay, max_spend_cents(study) or 0
    budget = planned.budget_cents or most
    recruits, cap = workers_to_recruit(study), cap_of(study)
    is_repriced = planned.reward_cents not in (None, terms.reward_cents) and not is_unpaid(study)
    if not study.plan_summary or is_repriced or most > budget:
        ratings = sum(size.ratings for size in condition_sizes(study).values())
        words = [
            f"The study no longer follows its plan. It now takes {count(ratings, 'rating')}, and "
            f"{count(recruits, 'worker')} to recruit.",
            describe_spending_limit(study),
        ]
        if most > budget:
            words.append(f"That is over the budget of {money_text(budget, terms.currency)}.")
        if left_out := study.queries.filter(ratings_per_task=0).count():
            queries = count(left_out, "query", "queries")
            words.append(f"It leaves out {queries}, as the plan did. The Plan tab names them.")
        yield " ".join(filter(None, words))
    if cap and cap < recruits:
        yield (
            f"The cap of {cap:,} is under the {recruits:,} workers to recruit, so the study may "
            "pause before it is full."
        )


def apply_planned_pay(
    *, study: Study, pay: PlannedPay, minutes: int, currency: str, by: User | None
) -> list[str]:
    """Set the terms and the cap from a plan with a cost, and return what the researcher must know.

    The caller holds the study's lock.
    """
    if minutes > MAX_ESTIMATED_MINUTES:
        raise CasebenchError(
            f"The plan's batch takes {minutes:,} minutes, and a study's can take at most "
            f"{MAX_ESTIMATED_MINUTES}. Plan again with fewer tasks per worker."
        )
    terms, code = recruitment_of(study), CURRENCIES.get(currency.strip().upper())
    currencies = recruiter_of(terms).minimum_hourly_cents or SYMBOLS
    changes: dict[str, str | int | None] = {"minutes": minutes, "top_up_cents": 0}
    notes = []
    if terms.top_up_cents:
        notes.append("The top-up is now 0, since the plan has none.")
    if terms.pay_by == Recruitment.PayBy.UNPAID:
        if pay.reward_cents:
            notes.append("The study is unpaid, so it does not take the plan's reward or cap.")
        pay = replace(pay, cap=None)
    elif pay.reward_cents == 0 and terms.recruiter == OPEN:
        changes |= {"reward_cents": 0, "pay_by": Recruitment.PayBy.UNPAID}
        notes.append("Workers will be told that the study is unpaid.")
    elif code in currencies:
        changes |= {"reward_cents": pay.reward_cents, "currency": code}
    else:
        changes["reward_cents"] = None
        notes.append(
            f"The plan is in “{currency}”, but this study can pay only in "
            f"{' or '.join(currencies)}, so it now has no reward. Convert the plan's reward, and "
            "set it under Recruiting."
        )
    if "currency" not in changes:
        pay = replace(pay, reward_cents=None, budget_cents=None)
    change_terms(study=study, changes=changes, by=by)
    return [*notes, *_store_planned_pay(study, pay)]


def drop_planned_pay(*, study: Study, by: User | None) -> list[str]:
    """Apply a plan without a cost: keep the hourly rate, and drop an earlier plan's budget.

    The caller holds the study's lock.
    """
    terms, notes = recruitment_of(study), []
    minutes = expected_minutes(terms)
    if minutes and minutes != terms.minutes:
        change_terms(study=study, changes=_retimed_terms(terms), by=by)
        terms = recruitment_of(study)
        note = f"A batch now takes about {count(minutes, 'minute')}"
        if terms.reward_cents:
            reward = money_text(terms.reward_cents, terms.currency)
            note += f", and the reward is {reward}, at the same hourly rate"
        notes.append(f"{note}.")
    if terms.planned:
        rates = replace(terms.planned_pay, reward_cents=None, budget_cents=None, cap=None)
        notes += _store_planned_pay(study, rates)
    return notes


def _store_planned_pay(study: Study, pay: PlannedPay) -> list[str]:
    """Store what the plan decided. A cap that the researcher chose gives way only to a budget."""
    earlier = recruitment_of(study).planned_pay
    Recruitment.objects.filter(study=study).update(planned=asdict(pay))
    if study.origin != Study.Origin.LIVE:
        return []
    if pay.cap or study.max_paid == earlier.cap:
        apply_changes(study, {"max_paid": pay.cap})
    if not pay.cap and (limit := describe_spending_limit(study)):
        return [f"This plan has no budget to limit the study. {limit}"]
    return []
