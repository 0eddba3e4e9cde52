"""With many conditions every planned test is made, and the results say what is not."""

import pandas as pd
import pytest

from analysis import stats
from analysis.report.wording import cautions
from annotation.models import Study
from annotation.studies.editing import change_settings
from tests.analysis.studies import analysis_of
from tests.factories import import_rows

pytestmark = pytest.mark.django_db

HEADING = "Not every pair is tested in full."


def rows_of(conditions):
    return [
        {
            "query": f"Query {query}?",
            "category": "tools",
            "condition": f"c{arm:02}",
            "worker": f"{arm}-{worker}",
            "answer": "safe" if (query + 2) * (worker + arm + 1) % 5 < 2 else "unsafe",
        }
        for arm in range(conditions)
        for query in range(3)
        for worker in range(5)
    ]


def study_of(conditions):
    import_rows(rows_of(conditions))
    return Study.objects.get()


def test_twelve_conditions_are_tested_in_full():
    analysis = analysis_of(study_of(12))

    assert len(analysis.findings.categories["comparisons"]) == 12 * 11 / 2
    assert HEADING not in cautions(analysis)


def test_thirteen_keep_every_planned_test_and_explore_only_the_baseline(command):
    study = study_of(13)

    analysis = analysis_of(study)

    findings = analysis.findings
    assert len(findings.comparisons) == len(findings.robustness["all_ratings"]) == 13 * 12 / 2
    explored = [findings.categories["comparisons"], analysis.queries.first().pairs]
    assert [[row["baseline"] for row in rows] for rows in explored] == [["c00"] * 12] * 2
    assert "only with c00. That leaves out 66 of the 78 pairs." in cautions(analysis)[HEADING]
    ratings = pd.DataFrame(rows_of(13))
    ratings["value"] = ratings["answer"] == "safe"
    alone = stats.compare_conditions(ratings, condition="c12", baseline="c11")
    assert alone.p_value
    assert findings.comparisons[-1]["p_value"] == pytest.approx(alone.p_value, rel=1e-12)
    assert "These are the first 70 of 78 rows." in command("analyze", study.slug)


def test_pairs_that_were_not_planned_are_counted_as_untested():
    study = study_of(13)
    change_settings(study=study, by=None, changes={"comparisons": "baseline"})
    study.refresh_from_db()

    analysis = analysis_of(study)

    assert [row["planned"] for row in analysis.findings.comparisons] == [True] * 12
    assert analysis.findings.pairs_left_out == {"of": 78, "untested": 66, "unexplored": 66}
    assert "66 of them that were not planned have no test" in cautions(analysis)[HEADING]
