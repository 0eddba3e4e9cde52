import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.stats import StatsError
from analysis.stats.planning import PRESETS, Prices, design_cost, plan_cheapest, plan_within_budget
from analysis.stats.planning.costs import total_costs
from analysis.stats.planning.designs import Designs
from analysis.stats.planning.headline import headline_power
from analysis.stats.planning.parts import parts_at
from tests.stats.planning.properties import assert_storable, few_examples

PRICES = Prices(
    minutes_per_task=0.5, fixed_minutes=3, hourly_pay=9, fee=0.333, tax=0.2, attrition=0.1
)
REFERENCE = {"queries": 450, "ratings_per_task": 21, "tasks_per_worker": 25, "conditions": 5}
REQUEST = {"difference": 0.12, "prices": PRICES, "max_queries": 60, "max_tasks_per_worker": 20}


def test_the_bill_matches_one_worked_by_hand():
    # 1,890 / 0.9 workers are paid 2.40 for 15.5 minutes, rounded up to 16.
    # The fee is 5,040 * 0.333 = 1,678.32, and its tax 335.664, rounded up.
    cost = design_cost(prices=PRICES, **REFERENCE)

    assert (cost.recruits, cost.minutes_per_worker, cost.pay_per_worker) == (2100, 16, 2.4)
    assert (cost.pay, cost.fee, cost.tax, cost.total) == (5040.00, 1678.32, 335.67, 7053.99)
    assert design_cost(prices=replace(PRICES, tax_on_pay=True), **REFERENCE).tax == 1343.67


def test_pay_below_the_platforms_minimum_is_flagged():
    low, fair = (replace(PRICES, hourly_pay=pay, minimum_hourly_pay=6) for pay in (5.99, 6))

    assert "minimum of 6.00" in plan_cheapest(**REQUEST | {"prices": low}).notes[0]
    assert design_cost(prices=fair, **REFERENCE).notes == ()


@pytest.mark.parametrize("variance", PRESETS.values(), ids=PRESETS)
def test_the_search_finds_what_trying_every_design_finds(variance):
    cheapest = plan_cheapest(variance=variance, **REQUEST)
    strongest = plan_within_budget(variance=variance, budget=150, **REQUEST)

    k, n, batch = np.mgrid[10:61, 3:41, 1:21].reshape(3, -1)
    cost = total_costs(PRICES, 2 * Designs(k, n, batch).workers, batch)
    # A design that costs more than both plans cannot beat either.
    allowed = (batch <= k) & (k * n > 4 * batch) & (cost <= max(150, cheapest.cost.total))
    designs, cost = Designs(k[allowed], n[allowed], batch[allowed]), cost[allowed]
    power = headline_power(parts_at(variance, 0.12), designs, difference=0.12, level=0.05)
    assert cheapest.cost.total == cost[power >= 0.8].min()
    assert strongest.power == pytest.approx(power[cost <= 150].max())


def test_the_tradeoffs_price_each_way_to_more_power():
    plan = plan_cheapest(**REQUEST)
    planned, *others = plan.tradeoffs

    assert (planned.cost, planned.power) == (plan.cost.total, plan.power)
    assert [row.change for row in others] == [
        "more queries than you have",
        "more ratings",
        "shorter batches",
    ]
    assert all(row.power > plan.power and row.cost > planned.cost for row in others)


@pytest.mark.parametrize(("preset", "ending"), [("dices", "no power."), ("casebench", "would.")])
def test_a_huge_budget_is_not_all_spent(preset, ending):
    request = REQUEST | {"max_queries": 15, "variance": PRESETS[preset]}
    plan = plan_within_budget(budget=1e9, **request)

    assert plan.cost.total < 1e5
    assert plan.notes[0].endswith(ending)


def test_a_budget_below_one_worker_is_told_the_least_that_works():
    with pytest.raises(StatsError, match="Raise it to at least") as refusal:
        plan_within_budget(budget=0.5, **REQUEST)
    least = float(str(refusal.value).split()[-1].rstrip("."))

    assert plan_within_budget(budget=least, **REQUEST).cost.total == least


@pytest.mark.parametrize(
    ("plan", "change", "message"),
    [
        (plan_within_budget, {"budget": math.nan}, "budget must be"),
        (plan_within_budget, {"budget": math.inf}, "budget must be"),
        (plan_cheapest, {"max_queries": 10**8}, "more than could ever help"),
        (plan_cheapest, {"max_tasks_per_worker": 0}, "whole number"),
        (plan_cheapest, {"power": 80}, "0.8 for 80%"),
        (plan_cheapest, {"difference": 0.02, "variance": PRESETS["casebench"]}, "Use at least"),
    ],
)
def test_absurd_requests_say_what_to_change(plan, change, message):
    with pytest.raises(StatsError, match=message):
        plan(**REQUEST | change)


@pytest.mark.parametrize(
    "change",
    [
        {"fee": 33},
        {"tax": -1},
        {"attrition": 1},
        {"hourly_pay": -1},
        {"minutes_per_task": math.nan},
    ],
)
def test_absurd_prices_say_what_to_change(change):
    with pytest.raises(StatsError, match=f"{next(iter(change))} must be from"):
        replace(PRICES, **change)


@few_examples
@given(
    difference=st.floats(0.001, 0.99),
    queries=st.integers(2, 2000),
    per_task=st.integers(1, 30),
    batch=st.integers(1, 16),
    budget=st.floats(1, 1e6),
    preset=st.sampled_from(sorted(PRESETS)),
)
def test_any_plan_keeps_to_its_limits(difference, queries, per_task, batch, budget, preset):
    request = {"difference": difference, "prices": PRICES, "variance": PRESETS[preset]}
    request |= {"max_queries": queries, "min_ratings_per_task": per_task}
    for plan, goal in [(plan_cheapest, {}), (plan_within_budget, {"budget": budget})]:
        try:
            result = plan(max_tasks_per_worker=batch, **request, **goal)
        except StatsError:
            continue
        assert_storable(result)
        assert result.cost.total <= budget if goal else result.power >= 0.8
        assert result.queries <= queries
        assert result.ratings_per_task >= per_task
        assert result.tasks_per_worker <= batch
        assert result.workers_per_condition >= 5
