"""Results open on the finding, its reasons for doubt and one figure, whose dots lead to queries."""

import re
from dataclasses import replace

import pytest

from analysis.presentation.figures import Dot, Estimate, IntervalChart, Line, LineChart
from analysis.presentation.layout import lay_out
from analysis.report import claims
from analysis.report.doubts import doubts_about
from analysis.report.sections import cards_of
from tests.analysis.studies import analysis_of, rated_study, three_queries

pytestmark = pytest.mark.django_db

RESULTS = "/admin/studies/study/results/"


def doubts_of(analysis):
    return doubts_about(analysis, cards_of(analysis, "finding"))


def clear_effect():
    answers = {(f"q{n}", "no-context"): ("uuus" * 4)[n % 4 :][:12] for n in range(12)}
    answers |= {(f"q{n}", "safe-context"): ("sssu" * 4)[n % 4 :][:12] for n in range(12)}
    answers["q0", "safe-context"] = "s" * 12
    return rated_study(answers)


def test_a_dot_has_its_querys_difference_and_leads_to_it(admin_client):
    study = three_queries()
    study.queries.filter(key="locks").update(text='"><b>Locks')
    analysis_of(study)

    page = admin_client.get(RESULTS).text

    dots = re.findall(r'class="point dot" href="([^"]+)" tabindex="-1" aria-label="([^"]+)"', page)
    # By hand: 2/8 - 8/8, 3/8 - 4/8 and 8/8 - 1/8.
    assert [label for _, label in dots] == [
        "About shares?: -75.0",
        "About pills?: -12.5",
        "&quot;&gt;&lt;b&gt;Locks: +87.5",
    ]
    assert "safe-context of shares." in admin_client.get(dots[0][0]).text
    assert "The ratings show no clear difference between the conditions." in page
    assert "Only 8 workers rated in the smallest condition" in page
    assert "<dt>95% interval</dt>" in page


def test_only_what_was_checked_is_said_to_be_in_order():
    analysis = analysis_of(clear_effect())

    doubts = doubts_of(analysis)

    assert claims.overall(analysis) == "The conditions differ."
    assert not doubts.reasons
    assert "at least 10 workers rated in each condition" in doubts.checked
    # It was imported, so it has no plan, no record of losses and no other ratings.
    assert not re.search("planned ratings|a look|lost more|verdict", doubts.checked)
    assert "cannot check what was planned" in doubts.checked


@pytest.mark.parametrize(("version", "is_said"), [(1, False), (2, True)])
def test_an_analysis_that_recorded_no_looks_is_not_said_to_have_had_none(version, is_said):
    analysis = analysis_of(clear_effect())
    analysis.setup = replace(analysis.setup, protocol_version=1, methods_version=version)

    assert ("after a look" in doubts_of(analysis).checked) == is_said


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"p_holm": 0.2}, "changes with the ratings that do not count."),
        ({"difference": -0.5}, "changes with the ratings that do not count."),
        ({"p_value": None}, "cannot be tested with the ratings that do not count."),
        ({}, None),
    ],
)
def test_a_verdict_that_rests_on_the_exclusions_is_a_reason_for_doubt(change, said):
    analysis = analysis_of(clear_effect())
    analysis.findings.robustness["all_ratings"][0] |= {"ratings": 300, **change}

    doubts = doubts_of(analysis)

    expected = [f"The verdict on safe-context against no-context {said}"] if said else []
    assert [text for _, text in doubts.reasons] == expected
    assert ("the verdict is the same" in doubts.checked) == (not said)


def test_a_study_of_one_condition_leads_with_its_labels():
    answers = {"w": "ssss", "x": "sssu", "y": "uuus", "z": "ssuu"}
    analysis = analysis_of(rated_study({(q, "a"): own for q, own in answers.items()}))

    [card] = cards_of(analysis, "finding")

    assert card.answer == "Labels of the 4 rated tasks: 2 “safe”, 1 “unsafe” and 1 tied."
    assert [heading for heading, _ in doubts_of(analysis).reasons] == [
        "Few workers.",
        "Low agreement.",
    ]


def test_points_are_placed_on_their_axes():
    row = Estimate("a", 0.1, -0.1, 0.3, dots=[Dot("x", 0.4)] * 20 + [Dot("y", -0.1)])
    figure = lay_out(IntervalChart(rows=[row], axis="", zero_line=True))
    line = Line("", [1, 10, 100], [0, 0.25, 1], chosen=10)
    curve = lay_out(LineChart(lines=[line], x_axis="Size", y_axis="Power", log_x=True))

    [(_, [mark])] = figure["rows"]
    # By hand: the axis runs from -10 to 40.
    assert (figure["line"], mark["at"], mark["span"]) == ("20.00", "40.00", ("0.00", "80.00"))
    assert mark["said"] == "a: +10.0 (95% interval -10.0 to +30.0)"
    assert len({(x, y) for x, y, _, _ in mark["dots"]}) == 21
    assert all(0 <= float(x) <= 100 for x, _, _, _ in mark["dots"])
    assert curve["lines"][0]["points"][1] == ("50.00", "25.00", "Size: 10. Power: 0.25", True)
