"""Write the table in docs/limits.md from the code: python -m tests.limits_page"""

import re
from collections import defaultdict

from analysis.stats.factor_design import MAX_EFFECTS
from analysis.stats.planning import checks, preferences, simulation
from annotation import limits
from annotation.limits import Limit
from tests.processes import CHECKOUT

PAGE = CHECKOUT / "docs" / "limits.md"
PLANNER = [
    Limit("a plan", checks.MAX_QUERIES, "queries"),
    Limit("a plan", checks.MAX_CONDITIONS, "conditions"),
    Limit("a plan", checks.MAX_RATINGS_PER_TASK, "ratings per task"),
    Limit("a plan", preferences.MAX_MODELS, "models"),
    Limit("a plan", MAX_EFFECTS, "effects of factors"),
    Limit("a plan’s simulation", simulation.MAX_TRIALS, "trials"),
    Limit("a plan’s simulation", simulation.MAX_RATINGS, "ratings"),
]


def with_table(page):
    rows = defaultdict(list)
    for limit in [*vars(limits).values(), *PLANNER]:
        if isinstance(limit, Limit):
            rows[re.sub("^(an?|the) ", "", limit.subject)].append(str(limit))
    lines = [
        f"| {name[0].upper()}{name[1:]} | {'; '.join(most)} |\n" for name, most in rows.items()
    ]
    return re.sub(r"(\|.*\n)+", "".join(["| Input | At most |\n|---|---|\n", *lines]), page)


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
