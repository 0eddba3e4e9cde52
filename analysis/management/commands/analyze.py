"""The `analyze` command."""

import shlex
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rich.table import Table

from analysis.management.blinding import add_unblind_option, refuse_or_unblind
from analysis.models import Analysis
from analysis.models.results import Row
from analysis.presentation.cards import Card
from analysis.report import factors, finding, robustness
from analysis.report.wording import caution_lines
from analysis.results.stored import analyze_questions
from annotation.management.base import CasebenchCommand, find_study
from annotation.models import Study
from annotation.records.closed_questions import as_primary, closed_question_names

# A terminal gets no more of a table's rows than this.
MOST_ROWS = 70


class Command(CasebenchCommand):
    help = "Aggregate a study's ratings and test its conditions, factors or preferences."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG")
        parser.add_argument(
            "--question", default="", metavar="NAME", help="one of the study's other questions"
        )
        add_unblind_option(parser)

    def run(self, **options: Any) -> None:
        study, question = find_study(options["slug"]), options["question"]
        parts = _parts(study, question)
        refuse_or_unblind(self, study, asked=options["unblind"])
        with self.progress() as report:
            analyses = analyze_questions(study=study, report=report, questions=parts)
        if parts == [question]:
            self.answer(_document(analyses[0]), *_describe(analyses[0]))
        else:
            self.answer(_joint_document(question, analyses), *_describe_several(analyses))


def _parts(study: Study, question: str) -> list[str]:
    """Each answer of several choices is analysed by itself. A wrong name is refused."""
    parts = [name for name in closed_question_names(study) if name.startswith(f"{question}:")]
    if parts and ":" not in question:
        return parts
    as_primary(study, question)
    return [question]


def _document(analysis: Analysis) -> Row:
    about = {"study": analysis.study.slug, "settings": analysis.settings, "seed": analysis.seed}
    if analysis.question:
        about |= {"question": analysis.question, "cautions": caution_lines(analysis)}
    return {**about, **analysis.result}


def _joint_document(question: str, analyses: list[Analysis]) -> Row:
    rows = {
        key: [{"question": each.question} | row for each in analyses for row in each.result[key]]
        for key in ("conditions", "comparisons", "factors")
    }
    about = {"study": analyses[0].study.slug, "question": question}
    answers = [_document(each) for each in analyses]
    return about | {"ratings": analyses[0].findings.ratings, **rows, "answers": answers}


def _describe(analysis: Analysis) -> Iterator[str | Table]:
    yield f"{analysis.findings.ratings:,} counted ratings of {analysis.findings.tasks:,} tasks."
    yield from caution_lines(analysis)
    if analysis.question:
        yield f"\n{analysis.setup.wording}"
    yield from _cards([*finding.cards(analysis), next(robustness.agreement_cards(analysis))])
    option = f" --question {shlex.quote(analysis.question)}" if analysis.question else ""
    yield f"\n`casebench report {analysis.study.slug}{option}` writes the whole analysis."


def _describe_several(analyses: list[Analysis]) -> Iterator[str | Table]:
    yield from caution_lines(analyses[0])
    for analysis in analyses:
        yield f"\n{analysis.question}: {analysis.setup.wording}"
        if analysis.setup.factors:
            yield from next(factors.cards(analysis)).lead
        if analysis.findings.comparisons:
            card = finding.differences(analysis)
            yield from (*card.lead, *card.warnings)
        if table := finding.conditions(analysis).table:
            yield table.for_terminal()
    yield f"Name one answer, such as {analyses[0].question}, for its whole analysis."


def _cards(cards: list[Card]) -> Iterator[str | Table]:
    for card in cards:
        yield from ("", card.title, *card.lead)
        if card.table:
            rows = card.table.rows
            yield replace(card.table, rows=rows[:MOST_ROWS]).for_terminal()
            if len(rows) > MOST_ROWS:
                yield f"These are the first {MOST_ROWS} of {len(rows):,} rows. The report has all."
        yield from card.warnings
