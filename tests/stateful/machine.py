"""Workers, reviewers, Prolific and the clock act on one tiny study, in any order.

Each rule acts on the product and notes what it did in an `Account`. After every step, `checks`
compares that account with what the product says.
"""

import sys
from collections import Counter, deque
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import count
from random import Random

import time_machine
from django.db import connection, transaction
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    run_state_machine_as_test,
)

from analysis.planner.plans import apply_plan, save_plan
from annotation.collection.capacity import Availability, availability
from annotation.recruiters.recruitment import change_terms, choose_recruiter, recruitment_of
from annotation.studies import editing
from annotation.studies.lifecycle import open_study, resume_study
from tests import factories
from tests.groups import HAND, quota, screened
from tests.stateful import checks, readings
from tests.stateful.account import (
    Account,
)
from tests.stateful.paying import PayRules
from tests.stateful.researcher import PLANS, PRICES, ResearcherRules, planned, plans
from tests.stateful.rules import picks
from tests.stateful.workers import WorkerRules

SETTINGS = {
    "questionnaire": "",
    "reservation_minutes": checks.IDLE_MINUTES,
    "attention_checks": 1,
    "failures_to_exclude": 1,
    "gold_items": 0,
    "straight_line_tasks": 2,
    "speed_percent": None,
    "pause_exclusion_percent": None,
}
DESIGNS = ["between", "warm-up", "within"]
WARM_UP_ROWS = [
    {"query_id": f"w{n}", "query": f"Is gadget {n} safe?", "condition": "a", "warm_up": True}
    for n in range(2)
]


class Accounts(WorkerRules, ResearcherRules, PayRules, RuleBasedStateMachine):
    # These count how often each rule ran, and in how many runs somebody got to each state.
    rules_run = Counter()
    reached = Counter()

    def __init__(self):
        super().__init__()
        self.seen, self.numbers = set(), count()
        self.results = (0, None)
        # What the product said after the last step, or None if that may have changed.
        self.read = None
        self.resting = deque(maxlen=12)
        self.cleanup = ExitStack()
        start = datetime(2030, 1, 7, tzinfo=UTC)
        self.clock = self.cleanup.enter_context(time_machine.travel(start, tick=False))
        self.cleanup.enter_context(transaction.atomic())
        self.cleanup.callback(transaction.set_rollback, True)
        self.cleanup.enter_context(connection.execute_wrapper(self.note_writes))

    def note_writes(self, execute, sql, *arguments):
        """Reading is most of a step's cost, and is repeated only after a write or a wait."""
        if sql.startswith(("INSERT", "UPDATE", "DELETE")):
            self.read = None
        return execute(sql, *arguments)

    def teardown(self):
        self.reached.update(self.seen)
        with self.cleanup:
            has_failed = sys.exception() is not None
            if not has_failed:
                self.fills_exactly()

    def fills_exactly(self):
        """From any state, enough good workers bring every task to exactly its target."""
        study, workers = self.study, self.study.participations
        editing.change_settings(study=study, changes={"max_paid": None}, by=None)
        if study.state == "paused":
            resume_study(study=study, by=None)
        while (found := availability(study)) != Availability.FULL:
            if found == Availability.OPEN:
                factories.start(screened(study, hand="right"))
            for worker in workers.filter(state="rating"):
                factories.rate_all(worker)
            for worker in workers.filter(state="finished", data="undecided"):
                factories.decide("count", worker)
        for task in study.tasks.offered():
            assert task.places.filter(state="counted").count() == self.account.target

    @initialize(
        recruiter=st.sampled_from(["prolific", "prolific", "prolific", "open"]),
        names=st.lists(plans, min_size=1, max_size=3),
        policy=st.sampled_from(["count", "hold"]),
        cap=st.sampled_from([None, 4, 6]),
        size=st.sampled_from([1, 2, None]),
        draws=picks,
        design=st.sampled_from(DESIGNS),
        percent=st.sampled_from([None, 30]),
    )
    def plan_and_open(
        self, recruiter, names, policy, cap, size, draws, design="between", percent=None
    ):
        """A smaller cap or target than the plan's lets a short run reach them."""
        self.rng = Random(draws)
        self.study = study = factories.draft_study(conditions=["a", "b"], sandbox=False)
        study.checks.filter(kind="comprehension").delete()
        choose_recruiter(study=study, recruiter=recruiter, by=None)
        if design == "within" and names[-1] == "small budget":
            # That plan's batch of one cannot hold both conditions.
            names = [*names, "larger budget"]
        for name in names:
            apply_plan(plan=save_plan(**planned(name), by=None), study=study, by=None)
        if recruitment_of(study).reward_cents is None:
            change_terms(study=study, changes={"minutes": 7, "reward_cents": 105}, by=None)
        changes = {"when_flagged": policy, "design": design}
        if percent:
            changes |= {"screener": [HAND], "quotas": [quota(percent, hand="left")]}
        if design == "warm-up":
            factories.import_rows(WARM_UP_ROWS)
        open_study(study=study, by=None, changes=SETTINGS | changes)
        self.seen.add(design)
        budget = PLANS[names[-1]][1].get("budget")
        self.planned_cap = study.max_paid
        terms, fixed = recruitment_of(study), PRICES["fixed_minutes"]
        if terms.planned:
            # A plan rounds its minutes up, and what that adds belongs to no task.
            fixed = terms.minutes - Fraction(str(PRICES["minutes_per_task"])) * terms.timed_batch
        self.account = Account(
            design=design,
            on_prolific=recruiter == "prolific",
            holds_flagged=policy == "hold",
            reward=terms.reward_cents,
            fixed_share=Fraction(fixed, terms.minutes),
            target=study.ratings_per_task,
            cap=study.max_paid,
            budget=budget and 100 * budget,
            percent=percent,
        )
        self.pays_the_planned_rate()
        self.set_cap(cap or self.planned_cap)
        for pages in (0, 2, 4):
            if batch := self.admit_somebody_new():
                self.answer_pages(batch, pages, ["safe", "unsafe"])
        if percent:
            checks.quotas_are_never_overfilled(self.account, readings.read(study))
        self.set_target(size or study.ratings_per_task)

    def pays_the_planned_rate(self):
        minutes = PRICES["fixed_minutes"] + PRICES["minutes_per_task"] * self.study.tasks_per_worker
        hourly = self.account.reward * 60 / minutes
        assert round(hourly) >= 100 * PRICES["hourly_pay"], f"It pays {hourly:.0f} an hour."

    @invariant()
    def accounts_add_up(self):
        if self.read is None:
            self.clock.shift(timedelta(seconds=5))
            self.read = readings.read(self.study)
        read = self.read
        for check in checks.CHECKS:
            check(self.account, read)
        self.results_know_when_they_are_out_of_date(read)
        self.seen.update(checks.fate_of(each, read) for each in self.account.people)
        if read.study.state == "paused":
            self.seen.add("at the cap")
        if read.overview.short == 0:
            self.seen.add("full")

    def results_know_when_they_are_out_of_date(self, read):
        # Who is at work changes with the clock alone, so it is left out. That goes by batch, since
        # somebody whose batch has ended can be at work again in another browser.
        settled = {"counted", "surplus", "excluded", "skipped"}
        batches = self.account.batches()
        fates = {each.number: checks.fate_of(each, read) for each in self.account.people}
        results = (
            [(row["worker"], row["task_id"]) for row in read.ratings if row["counted"]],
            {number: fate for number, fate in fates.items() if fate in ("counted", "erased")},
            {each.pk for each in batches if checks.fate_of_batch(each, read) in settled},
            read.paragraph.partition(". ")[2],
        )
        version, before = self.results
        is_told = before in (None, results) or read.study.data_version > version
        assert is_told, "An earlier analysis would not say that it is out of date."
        self.results = (read.study.data_version, results)


def run(*, runs, steps=60, with_seed, phases=(Phase.generate, Phase.shrink)):
    chosen = settings(
        max_examples=runs,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        phases=phases,
    )
    run_state_machine_as_test(seed(with_seed)(lambda: Accounts()), settings=chosen)


def summary():
    """Say how much has been tried in this process."""
    return {
        "steps": Accounts.rules_run.total(),
        "rules": dict(Accounts.rules_run.most_common()),
        "reached": dict(Accounts.reached.most_common()),
    }
