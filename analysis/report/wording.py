"""The phrases, table cells and cautions that several sections of a report share."""

from collections.abc import Iterable
from functools import partial

from analysis.models.results import MOST_CONDITIONS_IN_FULL, Analysis, Row
from analysis.presentation import numbers
from annotation.models.studies import setting_label
from annotation.text.words import count

LABEL_MODELS = {"dawid_skene": "Dawid–Skene", "mace": "MACE"}
CORRECTIONS = {
    "holm": "Holm’s correction",
    "bonferroni": "Bonferroni’s correction",
    "fdr": "Benjamini and Hochberg’s correction",
}
UNSURE_RULES = {
    "leave_out": "are left out of the tests, which therefore compare those who decided",
    "not_positive": "count as not positive in the tests",
    "half": "count as half a positive answer in the tests",
}
NO_OUTCOME = (
    "The study does not yet say what its answers mean. In its settings, name the positive answer "
    "or make them a graded scale; or import the file again with --positive or --scale."
)
AWAITS_OUTCOME = "This will be shown once the study says what its answers mean."
SELECTED_BY_ANSWER = (
    "The condition can change who gives those answers, so this compares different people and "
    "tasks in each condition, and a difference need not be an effect of the condition."
)
RESPONSES = {
    "paired": "Conditions are paired on each response and clustered by query, so “queries” here "
    "counts responses. The tests of single queries pool their responses.",
    "pooled": "Conditions do not share all responses, so each query’s responses are pooled. A "
    "difference can then come from the responses, or from how often each was rated.",
}
VIGNETTES = {
    "paired": "Conditions are paired on each vignette and clustered by query, so “queries” here "
    "counts vignettes.",
    "pooled": "Conditions do not share all vignettes, so each query’s are pooled. A difference "
    "can then come from their levels.",
}
FOLLOW_UP = (
    "This uses all counted ratings and the settings as they are now. They were chosen after "
    "results could be seen, so it describes the data and confirms nothing."
)
SAMPLES = {
    "counted": "As in the finding",
    "unflagged": "Without flagged workers",
    "with_flagged": "With all flagged workers",
    "all_ratings": "All workers’ ratings",
    "concurrent": "While both recruited",
}
# The tests of a pair of conditions on one query, by the names under which they are stored.
PAIR_TESTS = {
    "Fisher's exact": "Fisher’s exact test",
    "Mann-Whitney, exact": "the exact Mann–Whitney test",
    "Mann-Whitney, tie-corrected normal": "the Mann–Whitney test’s normal approximation",
}


def is_for_labels(analysis: Analysis) -> bool:
    """Whether the study compares nothing, so that its result is each task's label."""
    setup = analysis.setup
    return len(setup.conditions) < 2 and not (setup.factors or setup.matches)


def units(analysis: Analysis) -> tuple[str, str]:
    """Return the word for one query and for several. A vignette without a text stands alone."""
    if analysis.setup.factors and not analysis.study.queries.exclude(text="").exists():
        return "vignette", "vignettes"
    return "query", "queries"


def either(answers: Iterable[str]) -> str:
    return " or ".join(f"“{answer}”" for answer in answers)


def correction(analysis: Analysis) -> str:
    return CORRECTIONS[analysis.setup.query_correction]


def difference_heading(analysis: Analysis) -> str:
    return "Difference" if analysis.setup.graded else "Difference, points"


def estimate_cells(analysis: Analysis, row: Row, *more: str) -> list[str]:
    """Write a comparison's difference, then its interval and `more`, or why it has no test."""
    write = partial(numbers.difference, graded=analysis.setup.graded)
    if row["p_value"] is None:
        return [write(row["difference"]), f"Undefined. {row['reason']}"]
    return [write(row["difference"]), numbers.interval(row, write), *more]


def match_of(row: Row) -> str:
    return f"{row['model']} against {row['opponent']}"


def outcome_of(analysis: Analysis, row: Row) -> str:
    return f"win rate of {match_of(row)}" if "model" in row else analysis.setup.outcome


def pair_cells(row: Row) -> list[str]:
    models = f" ({row['model']} v. {row['opponent']})" if "model" in row else ""
    return [row["condition"] + models, row["baseline"]]


def listed(names: Iterable[str], joint: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {joint} {last}" if others else last


def holm_cell(row: Row) -> str:
    return numbers.p_value(row["p_holm"]) if row["planned"] else "not planned"


def p_clause(value: float) -> str:
    written = numbers.p_value(value)
    return f"p {written}" if written.startswith("<") else f"p = {written}"


def distinct_notes(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(note for row in rows for note in row["notes"]))


def about_responses(analysis: Analysis) -> list[str]:
    how, setup = analysis.findings.responses, analysis.setup
    if setup.factors:
        return [VIGNETTES[how]] if how else []
    if len(setup.matches) > 1:
        # Each pair of models has a test of its own, so a query's tasks are not pooled.
        return []
    return [RESPONSES[how]] if how else []


def cautions(analysis: Analysis) -> dict[str, str]:
    """Return what every reader must be told first, each sentence by its heading."""
    findings, told = analysis.findings, {}
    if findings.simulated_ratings:
        told["Simulated ratings."] = (
            f"{findings.simulated_ratings:,} of these {findings.ratings:,} ratings came from "
            "simulated workers. They say nothing about what people think."
        )
    if findings.stopped_early:
        told["Biased rates, exploratory tests."] = (
            "This study stopped tasks once their majority was settled. Its majorities stand, but "
            "its rates lean towards 0 and 1, and its tests confirm nothing."
        )
    if analysis.has_old_methods:
        told["Out of date."] = (
            "Casebench has corrected its methods since this analysis, which may have found a "
            "difference that does not hold. Run it again."
        )
    elif analysis.is_out_of_date:
        told["Out of date."] = "Ratings or settings have changed since this analysis."
    if not analysis.setup.has_outcome:
        told["No rates or tests yet."] = NO_OUTCOME
    told |= cautions_about_question(analysis) | cautions_about_looks(analysis)
    if findings.short_tasks:
        told["Short of its target."] = (
            f"{findings.short_tasks:,} of {findings.tasks:,} tasks have fewer counted ratings "
            "than planned."
        )
    if findings.robustness.get("held_ratings"):
        told["Ratings are held."] = held_in_words(findings.robustness)
    if warning := findings.robustness["attrition"]["warning"]:
        told["Unequal attrition."] = warning
    if pairs := findings.pairs_left_out:
        told["Not every pair is tested in full."] = _about_pairs_left_out(analysis, pairs)
    return told


def _about_pairs_left_out(analysis: Analysis, pairs: Row) -> str:
    said = (
        f"With more than {MOST_CONDITIONS_IN_FULL} conditions, exploratory tests (by category, "
        "query, group of workers or order) compare each condition only with "
        f"{analysis.setup.baseline}. That leaves out {pairs['unexplored']:,} of the "
        f"{pairs['of']:,} pairs."
    )
    if pairs["untested"]:
        said += f" The {pairs['untested']:,} of them that were not planned have no test at all."
    return said


def about_uncounted(analysis: Analysis) -> str:
    robustness = analysis.findings.robustness
    held = ", those that are held" if robustness.get("held_ratings") else ""
    return (
        f"“All workers’ ratings” adds the {robustness['uncounted_ratings']:,} that do not count: "
        f"those of workers who dropped out or were excluded{held}, and surplus ones."
    )


def held_in_words(robustness: Row) -> str:
    return (
        f"The results leave out {count(robustness['held_ratings'], 'rating')} by "
        f"{count(robustness['held_workers'], 'worker')} who answered too fast to have read the "
        "tasks, and whom nobody has reviewed."
    )


def caution_lines(analysis: Analysis) -> list[str]:
    return [f"{heading} {text}" for heading, text in cautions(analysis).items()]


def cautions_about_question(analysis: Analysis) -> dict[str, str]:
    """Say that one of the other questions is secondary, and who did not answer it."""
    if not analysis.question:
        return {}
    findings, shown_after = analysis.findings, analysis.setup.shown_after
    name, _, _ = analysis.question.partition(":")
    text = f"“{name}” is not the primary question, so its results are secondary."
    if findings.secondary_tests > 1:
        text += (
            f" Holm’s correction covers all {findings.secondary_tests} tests of the other "
            "questions."
        )
    told = {"Secondary.": f"{text} Tests within categories, queries and groups are exploratory."}
    pages = findings.ratings + findings.unanswered
    answered = f"{findings.ratings:,} of {count(pages, 'counted rating')}"
    if shown_after:
        told["Not asked of everybody."] = (
            f"It was asked only after the answer {either(shown_after)}, and answered in "
            f"{answered}. {SELECTED_BY_ANSWER}"
        )
    elif findings.unanswered:
        told["Not always answered."] = (
            f"It was answered in {answered}, and who answers may depend on the condition."
        )
    return told


def has_exclusions_after_look(analysis: Analysis) -> bool:
    findings = analysis.findings
    flow = findings.robustness["flow"]
    return findings.reviewed_after_look and any(row["excluded"] for row in flow)


def cautions_about_looks(analysis: Analysis) -> dict[str, str]:
    """Say if the study may have been stopped, or was changed, after results could be seen."""
    told = {}
    if look := analysis.findings.early_look:
        share = numbers.percent(look["share"])
        if look["is_collecting"]:
            heading = "Still collecting."
            what = f"The study has {share} of its planned ratings"
        else:
            heading = "Stopped early after a look."
            what = (
                f"Collection ended with {share} of the planned ratings, after results could be seen"
            )
        told[heading] = (
            f"{what}, so the p-values and the intervals of differences are adjusted by an "
            "O’Brien–Fleming boundary. To be significant, a result needs what would otherwise be "
            f"p < {look['threshold']:.2g}."
        )
    if follow_up := analysis.findings.follow_up:
        sentences = []
        if added := follow_up["added_ratings"]:
            sentences.append(
                "The number of ratings per task was raised after results could be seen. The tests "
                f"use the {count(analysis.findings.ratings - added, 'rating')} that were planned "
                f"before then, and the labels use the {added:,} later ones too."
            )
        if amended := [setting_label(name) for name in follow_up["amended"]]:
            sentences.append(
                f"These settings were changed after results could be seen: {', '.join(amended)}. "
                "The tests keep the earlier ones."
            )
        sentences.append("The analysis with the changes is given as an exploratory follow-up.")
        told["Changed after a look."] = " ".join(sentences)
    return told
