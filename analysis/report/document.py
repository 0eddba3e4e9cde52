"""An analysis written up: as one HTML file that needs no server, and as a methods paragraph."""

import base64
from collections.abc import Iterator

from django.template.loader import render_to_string

from analysis.models import Analysis
from analysis.presentation.cards import as_latex
from analysis.presentation.drawing import FIGURE_TYPES, draw
from analysis.report import (
    claims,
    designs,
    factors,
    preferences,
    robustness,
    secondary,
    wording,
    worker_groups,
)
from analysis.report.doubts import doubts_about
from analysis.report.protocol import amendments, written_settings
from analysis.report.sections import all_cards, sections_of
from annotation.records.blinding import EARLY_LOOKS
from annotation.records.protocols import read_protocol
from annotation.text.words import count


def report_files(analysis: Analysis) -> dict[str, str | bytes]:
    """Return the report, its tables as LaTeX and each figure in every format, by file name."""
    cards = all_cards(analysis)
    files: dict[str, str | bytes] = {
        "report.html": html_report(analysis),
        "tables.tex": as_latex(cards, wording.caution_lines(analysis)),
    }
    for card in cards:
        if card.chart:
            files |= {f"{card.name}.{kind}": draw(card.chart, kind) for kind in FIGURE_TYPES}
    return files


def html_report(analysis: Analysis) -> str:
    study = analysis.study
    original = study.protocols.first()
    cards = sections_of(analysis)
    sections = [
        (name.capitalize(), [(card, card.chart and _data_url(draw(card.chart))) for card in own])
        for name, own in cards.items()
    ]
    context = {
        "study": study,
        "analysis": analysis,
        "doubts": doubts_about(analysis, cards["finding"]),
        "sections": sections,
        "terms": {
            term: meaning
            for own in cards.values()
            for card in own
            for term, meaning in (card.lead_terms() | card.table_terms()).items()
        },
        "methods": methods_paragraph(analysis),
        "protocol": original,
        "settings": written_settings(original).items() if original else [],
        "plan": read_protocol(original).plan if original else "",
        "unblindings": study.events.filter(action__in=EARLY_LOOKS).order_by("pk"),
        "amendments": list(amendments(study)),
    }
    return render_to_string("analysis/report.html", context)


def _data_url(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def methods_paragraph(analysis: Analysis) -> str:
    """Write a paragraph for a paper, from what the analysis really did."""
    writers = [
        _about_data,
        factors.in_methods,
        preferences.in_methods,
        _about_tests,
        secondary.in_methods,
        worker_groups.in_methods,
        _about_labels,
    ]
    parts = [sentence for write in writers for sentence in write(analysis)]
    software = f"We used Casebench {analysis.setup.casebench} with seed {analysis.seed}."
    return " ".join([*parts, software])


def _about_data(analysis: Analysis) -> Iterator[str]:
    findings, setup = analysis.findings, analysis.setup
    rated = count(findings.labels["rated"], "task")
    sentence = f"We analysed {count(findings.ratings, 'rating')} of {rated}"
    if setup.compares_queries or len(setup.conditions) > 1:
        conditions = count(len(setup.conditions), "condition")
        sentence += f" in {conditions} ({', '.join(setup.conditions)})"
    if findings.workers:
        sentence += f", given by {count(findings.workers, 'worker')}"
    if findings.simulated_ratings:
        sentence += f"; {findings.simulated_ratings:,} of the ratings were simulated"
    yield f"{sentence}."
    if setup.has_wordings:
        yield "Conditions differed in the wording of the queries, and tests paired the wordings."
    yield from worker_groups.turned_away(analysis)
    if findings.robustness["flow"]:
        yield designs.assignment_in_methods(analysis)
        yield from robustness.flow_in_words(findings.robustness)
    if findings.stopped_early:
        yield (
            "Tasks were stopped once their majority was settled, so rates are biased and all "
            "tests are exploratory."
        )
    if setup.protocol_version and setup.protocol_version > 1:
        changes = count(setup.protocol_version - 1, "amendment")
        yield f"The protocol had {changes} after the study opened."
    yield from wording.cautions_about_looks(analysis).values()
    if findings.reviewed_after_look:
        yield "Some workers were reviewed after results could be seen."
    if answer := setup.unsure_answer:
        yield f"Answers of “{answer}” {wording.UNSURE_RULES[setup.unsure_rule]}."


def _about_tests(analysis: Analysis) -> Iterator[str]:
    rows, setup = analysis.findings.comparisons, analysis.setup
    tested = [row for row in rows if row["p_value"] is not None]
    if tested:
        sources = " or ".join(dict.fromkeys(row["method"] for row in tested))
        yield (
            f"Conditions were compared on the {setup.outcome}, as the mean difference over "
            f"the queries rated in both. Its standard error allows for variation between "
            f"{sources}, and two-sided p-values and 95% intervals use Student’s t with "
            f"Satterthwaite’s degrees of freedom, at α = {setup.alpha:g}."
        )
        if unnamed := analysis.findings.unnamed_ratings:
            batch = setup.tasks_per_worker
            extent = f"up to {count(batch, 'task')}" if batch else "every task"
            yield (
                f"For the {count(unnamed, 'rating')} without worker ids we assumed that each "
                f"worker rated {extent}, and that all disagreement within a task was between "
                "workers, which gives an upper bound on the standard error."
            )
        yield from wording.about_responses(analysis)
        yield from designs.tests_in_methods(analysis)
        if setup.margin is not None:
            fixed = ", which the protocol fixed" if setup.protocol_version else ""
            yield (
                "Equivalence was tested by two one-sided t-tests with the same standard error, "
                f"against {claims.margin_in_words(analysis)}{fixed}."
            )
        planned = sum(row["planned"] for row in tested)
        if planned > 1 and not analysis.question:
            kind = "planned comparisons" if setup.protocol_version else "comparisons"
            yield f"Holm’s correction was applied over the {planned} {kind}."
    if analysis.findings.queries["tested"]:
        names = analysis.findings.queries["pairwise_tests"]
        pairwise = " or ".join(wording.PAIR_TESTS[name] for name in names)
        yield (
            "Single queries were tested across conditions by the Kruskal–Wallis test and in "
            f"pairs by {pairwise}, with {wording.correction(analysis)} over queries."
        )


def _about_labels(analysis: Analysis) -> Iterator[str]:
    agreement = analysis.findings.agreement
    rate = ", and its rate has a 95% Wilson interval" if analysis.setup.positive else ""
    if analysis.setup.is_slider:
        yield "Each task was summarised by its mean answer."
    else:
        yield f"Each task’s label is its majority answer, with ties left unbroken{rate}."
    if policy := analysis.setup.policy_labels:
        yield f"Labels in these categories were set by policy instead: {', '.join(policy)}."
    yield from robustness.rulings_in_words(analysis)
    if agreement["krippendorff_alpha"] is not None:
        raw = f", with raw agreement of {agreement['raw_agreement']:.1%}"
        yield (
            f"Krippendorff’s alpha ({agreement['level']}) was "
            f"{agreement['krippendorff_alpha']:.3f}{'' if analysis.setup.is_slider else raw}."
        )
