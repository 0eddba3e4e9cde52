"""What a design costs, in whichever currency the hourly pay is given."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import Floats, StatsError
from ..tables import Result
from .checks import MAX_CONDITIONS, whole_number
from .dealing import BETWEEN, read_dealing
from .designs import Designs, Groups, read_design

MAX_MINUTES = 600
MAX_HOURLY_PAY = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Prices:
    """The time, pay and charges for one worker. `fee`, `tax` and `attrition` are fractions.

    `fixed_minutes` is each worker's time on consent, tutorial and checks. The platform's `fee` is
    added to pay. `tax` is charged on the fee, and with `tax_on_pay` on the pay too. `attrition` is
    the share of paid workers whose ratings do not count. `minimum_hourly_pay` is the platform's,
    and only raises a note.
    """

    minutes_per_task: float
    fixed_minutes: float
    hourly_pay: float
    fee: float = 0.0
    tax: float = 0.0
    tax_on_pay: bool = False
    attrition: float = 0.0
    minimum_hourly_pay: float = 0.0

    def __post_init__(self) -> None:
        for name, low, high, example in (
            ("minutes_per_task", 0.01, MAX_MINUTES, "0.5 for 30 seconds"),
            ("fixed_minutes", 0, MAX_MINUTES, "3 for a short tutorial"),
            ("hourly_pay", 0, MAX_HOURLY_PAY, "9 for 9.00 an hour"),
            ("minimum_hourly_pay", 0, MAX_HOURLY_PAY, "6 for 6.00 an hour"),
            ("fee", 0, 1, "0.333 for 33.3%"),
            ("tax", 0, 1, "0.2 for 20%"),
            ("attrition", 0, 0.9, "0.1 for 10%"),
        ):
            value = getattr(self, name)
            if not low <= value <= high:
                raise StatsError(f"{name} must be from {low} to {high:,} ({example}), not {value}.")


@dataclass(frozen=True, kw_only=True)
class Cost(Result):
    """The bill for `recruits` workers, which includes those expected to be lost."""

    recruits: int
    minutes_per_worker: float
    pay_per_worker: float
    pay: float
    fee: float
    tax: float
    total: float
    notes: tuple[str, ...]


def design_cost(
    *,
    queries: int,
    ratings_per_task: int,
    tasks_per_worker: int | None,
    prices: Prices,
    groups: int | Groups | None = None,
    conditions: int = 2,
    design: str = BETWEEN,
    warm_up_tasks: int | None = None,
) -> Cost:
    """Return the cost of collecting a design in all of its conditions.

    Every worker is paid for any warm-up and a full batch, because a short last batch is padded.
    Recruiters take whole minutes, so the time is rounded up, and so are the pay and charges, to a
    hundredth. To end with m workers, m / (1 - attrition) are recruited, rounded up.
    """
    dealing = read_dealing(design, warm_up_tasks, conditions)
    sized = read_design(queries, ratings_per_task, tasks_per_worker, groups, dealing)
    return cost_of_design(sized, prices, whole_number("conditions", conditions, 1, MAX_CONDITIONS))


def cost_of_design(design: Designs, prices: Prices, conditions: int) -> Cost:
    return cost_of_workers(prices, design.all_workers(conditions), design.pages)


def cost_of_workers(prices: Prices, workers: ArrayLike, pages: ArrayLike) -> Cost:
    """Return the cost of this many counted workers, who are each paid for `pages` tasks."""
    recruits, pay_each, pay, fee, tax = map(float, _bill(prices, workers, pages))
    notes = []
    if 0 < prices.hourly_pay < prices.minimum_hourly_pay:
        notes.append(
            f"{prices.hourly_pay:,.2f} an hour is below the platform's minimum of "
            f"{prices.minimum_hourly_pay:,.2f}. Raise the pay, or expect to top it up."
        )
    return Cost(
        recruits=int(recruits),
        minutes_per_worker=float(_minutes(prices, pages)),
        pay_per_worker=pay_each / 100,
        pay=pay / 100,
        fee=fee / 100,
        tax=tax / 100,
        total=math.fsum((pay, fee, tax)) / 100,
        notes=tuple(notes),
    )


def total_costs(prices: Prices, workers: ArrayLike, batch: ArrayLike) -> Floats:
    """Return `design_cost`'s total for arrays of counted workers and the tasks paid for."""
    _, _, pay, fee, tax = _bill(prices, workers, batch)
    return (pay + fee + tax) / 100


def _bill(prices: Prices, workers: ArrayLike, batch: ArrayLike) -> tuple[Floats, ...]:
    """Return the recruits, and in whole hundredths the pay of each, all pay, the fee and tax."""
    each = _round_up(100 * prices.hourly_pay * _minutes(prices, batch) / 60)
    recruits = _round_up(np.asarray(workers) / (1 - prices.attrition))
    pay = recruits * each
    fee = _round_up(pay * prices.fee)
    taxed = prices.fee + 1 if prices.tax_on_pay else prices.fee
    charges = prices.fee + taxed * prices.tax
    return recruits, each, pay, fee, _round_up(pay * charges) - fee


def _minutes(prices: Prices, batch: ArrayLike) -> Floats:
    return _round_up(prices.fixed_minutes + np.asarray(batch) * prices.minutes_per_task)


def _round_up(amounts: Floats) -> Floats:
    """Round up, but not a whole number that floating point has left just above itself."""
    return np.asarray(np.ceil(np.round(amounts, 6)))
