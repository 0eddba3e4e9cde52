"""The test's own record of what it did and what was acknowledged. It reads no database."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction

# These are the statuses in Prolific's export.
ACTIVE, AWAITING, APPROVED = "ACTIVE", "AWAITING REVIEW", "APPROVED"
RETURNED, TIMED_OUT = "RETURNED", "TIMED-OUT"


@dataclass
class Answer:
    task: str
    query: str
    value: str
    is_changed: bool = False


@dataclass(eq=False)
class Batch:
    """What one person did in one browser."""

    person: "Person" = field(repr=False)
    pk: int
    worker: str = field(repr=False)
    size: int
    acted_at: datetime
    warm_up_pages: int
    # This is None until they are dealt tasks. Within subjects it is then the flow table's one row.
    condition: str | None = None
    # The answers to the warm-up's pages, in order. A page that was skipped has "".
    warm_up: list[str] = field(default_factory=list)
    found_full: bool = False
    # What was on each page that they answered or skipped: a task's id, or a check of their own.
    done: list[object] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    # The answer on the page before, while it can be changed.
    last: Answer | None = None
    failed_check: bool = False
    # This is working, finished or stopped.
    state: str = "working"
    # This is undecided, held, counts or excluded.
    data: str = "undecided"
    is_reviewed: bool = False
    was_returned: bool = False

    @property
    def pages(self):
        return len(self.done)

    @property
    def standing(self):
        return [each for each in self.answers if not each.is_changed]

    @property
    def is_flagged(self):
        """The study flags a failed check, and one answer given to two or more tasks."""
        values = [each.value for each in self.standing]
        return self.failed_check or (len(values) > 1 and len(set(values)) == 1)

    @property
    def rivals(self):
        theirs = self.person.batches
        return [each for each in theirs if each is not self and each.data in ("counts", "held")]

    @property
    def is_continuation(self):
        return self is not self.person.batches[0]

    @property
    def only_skipped_the_rest(self):
        """A stranger who knows the id might do this, so it must cost the worker nothing."""
        return self.is_continuation and self.state == "finished" and not self.answers

    def decide(self, data):
        """At most one of a person's batches counts."""
        self.data = data
        for rival in self.rivals if data != "excluded" else []:
            rival.data = "excluded"

    def finish(self, *, holds_flagged):
        self.state = "finished"
        rivals = [each for each in self.rivals if each.answers or not each.is_continuation]
        is_spare = any(each.is_reviewed or self.is_continuation for each in rivals)
        if is_spare or self.failed_check:
            self.decide("excluded")
        else:
            self.decide("held" if holds_flagged and self.is_flagged else "counts")


@dataclass(eq=False)
class Person:
    number: int
    batches: list[Batch] = field(default_factory=list)
    is_erased: bool = False
    is_withheld: bool = False
    # A reviewer has said to pay them.
    is_cleared: bool = False
    # They were known to have had money when the rest was withheld.
    was_paid_first: bool = False
    finished_at: datetime | None = None
    # Their status on Prolific, and in the newest export that was uploaded.
    status: str = ACTIVE
    known_status: str | None = None
    is_rewarded: bool = False
    bonuses: int = 0
    largest_top_up: int = 0

    @property
    def hand(self):
        return "right" if self.number % 3 == 1 else "left"

    @property
    def has_finished(self):
        return self.finished_at is not None

    @property
    def condition(self):
        return next((each.condition for each in self.batches if each.condition), None)

    @property
    def is_working(self):
        return any(each.state == "working" for each in self.batches)

    @property
    def pages(self):
        """A task that they did in two browsers is paid for once."""
        return len({page for each in self.batches for page in each.done})

    @property
    def may_change_browser(self):
        if any(
            each.state == "finished" and not each.only_skipped_the_rest for each in self.batches
        ):
            return False
        return self.is_working or not self.pages

    def earned(self, account):
        """The whole reward, or its share for the pages done, rounded up.

        Whoever found the study full is paid for all of the time before the first task.
        """
        whole = self.batches[0].size
        share = 1 if self.has_finished else Fraction(min(self.pages, whole), whole)
        if share and any(each.found_full for each in self.batches):
            share += (1 - share) * account.fixed_share
        return math.ceil(account.reward * share)


@dataclass
class Account:
    design: str
    on_prolific: bool
    holds_flagged: bool
    reward: int
    fixed_share: Fraction
    target: int
    cap: int
    budget: int | None
    # The quota of left-handed workers, if the study has one.
    percent: int | None = None
    # Those who held places at the last check, by condition: all of them, and the left-handed.
    holders: tuple = field(default_factory=lambda: (Counter(), Counter()))
    top_up: int = 0
    amendments: int = 0
    people: list[Person] = field(default_factory=list)
    # The exports that were uploaded, and when the newest of them was downloaded.
    uploads: list[list[tuple[int, str]]] = field(default_factory=list)
    news_at: datetime | None = None

    @property
    def present(self):
        return [each for each in self.people if not each.is_erased]

    @property
    def randomised(self):
        return [each for each in self.people if each.condition]

    def batches(self, *states):
        theirs = [batch for person in self.present for batch in person.batches]
        return [each for each in theirs if not states or each.state in states]

    def ratings(self):
        return Counter(
            (batch.worker, each.task, each.value, each.is_changed)
            for batch in self.batches()
            for each in batch.answers
        )
