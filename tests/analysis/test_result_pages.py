"""The pages of an analysis, its report, and their tables and figures."""

import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from analysis.presentation.drawing import draw
from analysis.presentation.figures import Estimate, IntervalChart, Line, LineChart
from analysis.presentation.tables import TextTable
from analysis.report import finding
from analysis.results.stored import failed_contexts
from annotation.studies.editing import change_settings
from tests.analysis.studies import analysis_of, draw_blank_figures, rated_study, three_queries
from tests.factories import draft_study, join, opened_study, rate_all

pytestmark = pytest.mark.django_db


def results_address(study):
    analysis = analysis_of(study)
    return f"/admin/studies/{study.slug}/results/{analysis.pk}/"


def test_finding_is_said_in_plain_words(admin_client):
    answers = {(f"q{n}", "no-context"): ("uuus" * 3)[n % 4 :][:8] for n in range(12)}
    answers |= {(f"q{n}", "safe-context"): ("sssu" * 3)[n % 4 :][:8] for n in range(12)}
    answers["q0", "safe-context"] = "s" * 8
    results_address(rated_study(answers))

    page = admin_client.get("/admin/studies/study/results/").text

    # By hand: (11 * 6/8 + 1) / 12 against 2/8.
    assert (
        "Workers answered “safe” more often in safe-context than in no-context: 77.1% against "
        "25.0%, a difference of +52.1 points"
    ) in page


@pytest.mark.both_databases
def test_queries_can_be_searched_sorted_filtered_and_opened(admin_client):
    address = results_address(three_queries()) + "queries/"

    def listed(**options):
        return [row.query.key for row in admin_client.get(address, options).context["rows"]]

    assert listed() == listed(sort="nonsense") == ["locks", "shares", "pills"]
    assert listed(sort="0") == ["locks", "pills", "shares"]
    assert listed(sort="1") == ["shares", "pills", "locks"]
    assert listed(sort="-query", q="health about") == ["shares", "pills"]
    assert listed(show="wrong-way") == ["shares", "pills"]
    assert listed(q="%\0") == []
    first = admin_client.get(address).context["rows"][0]
    page = admin_client.get(f"{address}{first.query_id}/").text
    assert page.index("No context.") < page.index("safe-context of locks.")
    assert "Home &amp; &lt;i&gt;garden" in page


def test_report_comes_with_tables_and_figures_and_needs_no_server(command, admin_client, tmp_path):
    study = three_queries()

    command("report", "study", "--output", tmp_path)

    report = (tmp_path / "report.html").read_text()
    assert report.count('<img src="data:image/svg+xml') == 3
    assert not re.search(r'(src|href)="(?!data:|#)|<script|<i>', report)
    assert "We analysed 48 ratings of 6 tasks in 2 conditions" in report
    assert r"Home \& \textless{}i\textgreater{}garden" in (tmp_path / "tables.tex").read_text()
    assert (tmp_path / "categories.png").read_bytes().startswith(b"\x89PNG")
    files = f"/admin/studies/study/results/{study.analyses.get().pk}/downloads/"
    assert admin_client.get(files + "differences.pdf").content.startswith(b"%PDF")
    assert admin_client.get(files + "report.html").text == report
    assert r"\toprule" in admin_client.get(files + "agreement.tex").text
    assert admin_client.get(files + "agreement.png").status_code == 404
    assert study.events.filter(action="export").count() == 4


def test_latex_tables_carry_the_pages_cautions(admin_client):
    study = three_queries()
    files = results_address(study) + "downloads/"
    change_settings(study=study, changes={"alpha": 0.1}, by=None)

    for name in ("tables", "differences"):
        latex = admin_client.get(f"{files}{name}.tex").text
        assert "\n% Out of date." in latex
        assert "\n% Fewer than 10 queries" in latex


def test_a_result_that_is_not_significant_says_what_it_rules_out():
    analysis = analysis_of(three_queries())
    [row] = analysis.result["comparisons"]
    row |= {"p_holm": 0.09, "ci_low": -0.02, "ci_high": 0.08}
    row |= {"ruled_out_below": -0.03, "ruled_out_above": 0.09}

    [sentence] = finding.differences(analysis).lead
    # This is as release 0.1.0 stored it.
    for name in ("ruled_out_below", "ruled_out_above", "equivalence_p_holm", "finding", "slope"):
        del row[name]
    [old] = finding.differences(analysis).lead

    assert "below -3.0 or above +9.0 points are ruled out, with 95% confidence" in sentence
    assert "below -2.0 or above +8.0 points are ruled out" in old


def test_a_scale_on_which_only_0_and_1_occur_is_still_a_scale():
    letters = {"a": "1000010", "b": "0110110", "c": "2212021"}
    answers = {(q, arm): letters[arm][n:] for n, q in enumerate("xyz") for arm in letters}
    study = rated_study(answers, answer_kind="scale", positive_answer="1")

    table = finding.differences(analysis_of(study)).table

    assert table.columns[4] == "Cohen's d"
    assert not any("(h)" in row[4] for row in table.rows)


def test_a_large_move_the_wrong_way_is_named_with_its_context(admin_client):
    # Fisher's test of 9 in 12 against 4 in 12 gives p = 0.0995 (scipy 1.17).
    answers = {("x", "no-context"): "s" * 9 + "uuu", ("x", "safe-context"): "ssss" + "u" * 8}
    study = rated_study(answers)

    page = admin_client.get(f"{results_address(study)}queries/?show=wrong-way").text

    assert "safe-context: leaned the wrong way" in page
    assert [each.verdict for each in failed_contexts(study)] == ["leaned the wrong way"]


def test_a_filter_on_moves_says_when_none_is_intended(admin_client):
    address = results_address(rated_study({("x", "a"): "ss", ("x", "b"): "uu"}))

    page = admin_client.get(f"{address}queries/?show=wrong-way").text

    assert "No context can be judged" in page
    assert "No query matches" not in page


def test_figures_of_simulated_ratings_say_so(admin_client):
    study = rated_study({(q, c): "ssusu" for q in "xy" for c in "ab"})
    real = admin_client.get(f"{results_address(study)}downloads/conditions.svg").text
    study.participations.update(is_simulated=True)

    simulated = admin_client.get(f"{results_address(study)}downloads/conditions.svg").text

    assert ("Simulated ratings" in real, "Simulated ratings" in simulated) == (False, True)


def test_threads_that_draw_at_once_get_the_figures_that_one_would():
    charts = [IntervalChart(rows=[Estimate(name, 0.5)], axis="$x") for name in "abc"]

    with ThreadPoolExecutor(3) as threads:
        drawn = list(threads.map(draw, charts))

    assert drawn == [draw(chart) for chart in charts]


def test_label_models_say_nothing_of_a_task_with_one_rating(command):
    rated_study({("x", "a"): "u", ("y", "a"): "sss", ("z", "a"): "ssu"})

    rows = command("export", "study", "labels", "--json")["rows"]

    assert [(row["majority"], row["dawid_skene"]) for row in rows[:2]] == [
        ("unsafe", None),
        ("safe", "safe"),
    ]
    assert "two ratings" in rows[0]["note"]


@pytest.mark.both_databases
def test_report_lists_amendments_and_earlier_analyses_stay_as_they_were(admin_client, monkeypatch):
    draw_blank_figures(monkeypatch.setattr)
    study = opened_study(target=1)
    change_settings(study=study, changes={"ratings_per_task": 2}, by=None, reason="More money")
    rate_all(join(study))
    rate_all(join(study))
    earlier = results_address(study)
    # As if these versions had been frozen by a release that had no such setting.
    for protocol in study.protocols.all():
        del protocol.content["alpha"]
        study.protocols.filter(pk=protocol.pk).update(content=protocol.content)
    change_settings(study=study, changes={"alpha": 0.1}, by=None, reason="Second thoughts")

    report = admin_client.get(results_address(study) + "downloads/report.html").text

    before, after = report.split('<h2 id="protocol">')[0].split("Reason given: ")[1:]
    assert before.startswith("More money")
    assert "after results could be seen" not in before
    assert "after results could be seen" in after
    assert '<td class="text">0.05</td><td class="text">0.1</td>' in after
    assert study.protocols.first().digest in report
    page = admin_client.get(earlier + "finding/").text
    assert "An earlier analysis" in page
    assert "Flow of workers" in page


def test_top_up_of_a_full_study_is_marked_although_nobody_ran_an_analysis(
    admin_client, monkeypatch
):
    draw_blank_figures(monkeypatch.setattr)
    study = opened_study(target=1)
    rate_all(join(study))
    change_settings(study=study, changes={"ratings_per_task": 2}, by=None, reason="Nearly there")
    rate_all(join(study))

    report = admin_client.get(results_address(study) + "downloads/report.html").text

    assert "after results could be seen" in report


def test_pages_name_what_is_compared_when_some_are_unsure(admin_client):
    answers = {("x", "a"): "suuuu", ("x", "b"): "s????"}
    study = rated_study(answers, unsure_answer="unsure")

    page = admin_client.get(f"{results_address(study)}queries/{study.queries.get().pk}/").text

    assert page.count("20.0%</span> safe, of all ratings") == 2
    assert "Share answering “safe” among those who decided: 100.0%" in page


THIN_STUDIES = {
    "no ratings": lambda: opened_study(conditions=["a", "b"]),
    "one condition": lambda: rated_study({("x", "a"): "su", ("y", "a"): "ss"}),
    "one worker": lambda: rated_study(
        {(q, c): "u" if q == "x" else "s" for q in "xy" for c in "ab"}
    ),
    "all alike": lambda: rated_study({(q, c): "ss" for q in "xy" for c in "ab"}),
    "no shared query": lambda: rated_study(
        {("x", "a"): "su", ("y", "b"): "ss"}, categories={"x": "X"}
    ),
    "only unsure": lambda: rated_study(
        {("x", "a"): "??", ("x", "b"): "s?", ("y", "b"): "u"}, unsure_answer="unsure"
    ),
    "three workers": lambda: rated_study(
        {(q, c): "ssu" if q == c else "uss" for q in "ab" for c in "ab"}
    ),
    "draft": draft_study,
}


@pytest.mark.parametrize("case", THIN_STUDIES)
def test_thin_data_is_undefined_with_a_reason_everywhere(case, command, admin_client):
    study = THIN_STUDIES[case]()

    # Printing it as JSON refuses NaN.
    result = command("analyze", "study", "--unblind", "--json")

    assert all(row["p_value"] is None and row["reason"] for row in result["comparisons"])
    address = f"/admin/studies/study/results/{study.analyses.get().pk}/"
    endings = [f"{name}/" for name in ("finding", "queries", "breakdowns")]
    for ending in [*endings, f"queries/{study.queries.first().pk}/", "downloads/report.html"]:
        page = admin_client.get(address + ending)
        assert page.status_code == 200
        assert not re.search(r"[> ](None|nan|NaN)[<% ]", page.text), ending
    assert "Undefined. " in admin_client.get(address + "finding/").text
    for table in ("labels", "comparisons", "category-tests", "query-tests", "competence"):
        assert "NaN" not in command("export", "study", table, "--format", "jsonl")


def test_users_text_stays_text_in_latex_and_svg():
    hostile = "[1] \\input{x} 5% $a_{ <b>\x07"

    latex = TextTable(["Name", "Change"], [[hostile, "-1.0 to -0.5"]]).as_latex("A & B")

    assert r"{[}1{]} \textbackslash{}input\{x\} 5\% \$a\_\{" in latex
    assert r"& $-$1.0 to $-$0.5 \\" in latex
    for chart in (
        IntervalChart(rows=[Estimate(hostile, 0.5)], axis=hostile),
        LineChart(lines=[Line(hostile, [1, 10], [0, 1])] * 2, x_axis="x", y_axis="y", log_x=True),
    ):
        assert "<b>" in "".join(ElementTree.fromstring(draw(chart)).itertext())
