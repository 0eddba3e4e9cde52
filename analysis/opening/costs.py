"""What a draft should cost, from its own tasks and the pay that it offers."""

from dataclasses import dataclass

from analysis.planner.inputs import PlanInputs
from annotation.collection.progress import with_attrition
from annotation.models import Study
from annotation.models.recruiting import Recruitment
from annotation.recruiters.platforms import PROLIFIC
from annotation.recruiters.recruitment import recruiter_of
from annotation.studies.spending import bill_cents
from annotation.text.money import money_text
from annotation.text.words import count


@dataclass(frozen=True)
class Cost:
    # What each sum is for, and the sum in cents.
    lines: list[tuple[str, int]]
    lacks_fees: bool

    @property
    def total_cents(self) -> int:
        return sum(cents for _, cents in self.lines)


def pays_workers(terms: Recruitment) -> bool:
    return recruiter_of(terms).pays_money and terms.pay_by != Recruitment.PayBy.UNPAID


def lacks_terms(terms: Recruitment) -> bool:
    """Whether workers could not yet be told how long the study takes, or what it pays."""
    return terms.minutes is None or (pays_workers(terms) and terms.reward_cents is None)


def expected_cost(study: Study, terms: Recruitment, workers: int) -> Cost | None:
    """Return the cost of `workers` whose ratings count, or None if no money is on offer."""
    each = (terms.reward_cents or 0) + terms.top_up_cents
    if not (workers and each and pays_workers(terms)):
        return None
    recruits, pay = with_attrition(study, workers), money_text(each, terms.currency)
    lines = [(f"{count(workers, 'worker')} at {pay} each", workers * each)]
    if lost := recruits - workers:
        label = f"{lost:,} more, to replace the {study.attrition_percent}% who may not count"
        lines.append((label, lost * each))
    charges, label = _charges(terms)
    total = bill_cents(recruits, each, charges or 0)
    if terms.pays_screen_outs:
        slots, cents = terms.screen_out_slots, terms.screen_out_cents
        screened = f"Up to {slots:,} screened out, at {money_text(cents, terms.currency)} each"
        lines.append((screened, slots * cents))
        total += bill_cents(slots, cents, charges or 0)
    if charges:
        lines.append((label, total - sum(cents for _, cents in lines)))
    return Cost(lines, lacks_fees=charges is None and bool(recruiter_of(terms).site))


def _charges(terms: Recruitment) -> tuple[float | None, str]:
    """Return the fee and its tax as a share of pay, if that is known, and where it comes from."""
    if (planned := terms.planned_pay.charges) is not None:
        return planned, f"The recruiter’s fee and tax, at the plan’s {planned:.0%}"
    if terms.recruiter != PROLIFIC:
        return None, ""
    fee, tax = PlanInputs.fee, PlanInputs.tax
    return fee + fee * tax, f"Prolific’s academic fee of {fee:.1%}, with {tax:.0%} tax on the fee"
