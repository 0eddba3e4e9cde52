"""What the analysis will estimate and test, in the words of a preregistration."""

from collections.abc import Iterator

from analysis.models.results import SMALLEST_GROUP, Setup
from analysis.report.wording import CORRECTIONS, SELECTED_BY_ANSWER, UNSURE_RULES, either, listed
from annotation.records.protocols import ProtocolContent


def questions(content: ProtocolContent, setup: Setup) -> Iterator[str]:
    yield f"Workers are asked: “{content.question}” The primary outcome is the {setup.outcome}."
    for each in content.other_questions:
        after = f", only after {either(each['shown_after'])}" if each["shown_after"] else ""
        role = "It is free text, and is in no test." if each["kind"] == "text" else ""
        yield f"They are also asked{after}: “{each['question']}” {role or 'It is secondary.'}"


def hypotheses(content: ProtocolContent, setup: Setup) -> Iterator[str]:
    claims = list(_claims(content, setup))
    if content.hypothesis:
        yield f"In the researchers’ words: {content.hypothesis}"
    yield from (f"H{number}. {claim}" for number, claim in enumerate(claims, 1))
    if claims:
        yield f"Tests are two-sided, at α = {content.alpha:g}. Any other test is exploratory."
    elif content.stop_when_settled:
        yield "None. Tasks stop once their majority is settled, so every test is exploratory."
    elif setup.matches:
        yield "None. The study estimates each model’s win rate, with a 95% interval."
    else:
        yield "None. The study estimates a label for each task, and compares no conditions."


def _claims(content: ProtocolContent, setup: Setup) -> Iterator[str]:
    if content.stop_when_settled:
        return
    each_pair = ", for each pair of models" if len(setup.matches) > 1 else ""
    for condition, baseline in content.planned_comparisons:
        yield f"The {setup.outcome} differs between “{condition}” and “{baseline}”{each_pair}."
    for name in setup.factors:
        yield f"The {setup.outcome} depends on the factor “{name}”."
    for first, second in content.interactions:
        yield f"The effect of “{first}” depends on “{second}”."
    for name in content.planned_groups:
        yield f"The {setup.outcome} differs between groups of workers by “{name}”."
        if content.planned_comparisons or setup.factors:
            yield f"The effects above differ between groups of workers by “{name}”."


def analysis(content: ProtocolContent, setup: Setup) -> Iterator[str]:
    if content.planned_comparisons:
        yield " ".join(_comparisons(content, setup))
    if setup.factors:
        terms = "all factors" if len(setup.conditions) == 1 else "condition and all factors"
        tested = "factor and named interaction" if content.interactions else "factor"
        yield (
            f"Each level’s effect, against its factor’s reference, will be estimated by one linear "
            f"regression on {terms}, with standard errors that allow for ratings by the same "
            f"worker. Each {tested} gets one F test, with Holm’s correction over these tests."
        )
    if setup.matches:
        yield " ".join(_win_rates(setup))
    if content.planned_groups:
        yield (
            f"Groups of at least {SMALLEST_GROUP} workers will be compared by F tests in a linear "
            "regression, with errors that allow for workers and queries, and with Holm’s "
            f"correction over the tests by {listed(content.planned_groups)}."
        )
    yield from _other_questions(content, setup)
    if setup.unsure_answer:
        yield f"Answers of “{setup.unsure_answer}” {UNSURE_RULES[setup.unsure_rule]}."
    if setup.is_slider:
        yield "Each task will be summarised by its mean answer."
    else:
        yield "Each task’s label will be its majority answer, with ties left unbroken."
    if setup.policy_labels:
        yield f"Labels in these categories are set by policy: {', '.join(setup.policy_labels)}."
    yield "Agreement between workers will be measured by Krippendorff’s alpha."


def _comparisons(content: ProtocolContent, setup: Setup) -> Iterator[str]:
    yield (
        f"Conditions will be compared on the {setup.outcome}, as the mean difference over the "
        "queries rated in both. Its standard error allows for variation between workers and "
        "between queries, and p-values and 95% intervals use Student’s t with Satterthwaite’s "
        "degrees of freedom."
    )
    if content.design == "warm-up":
        yield "Differences will be adjusted for each worker’s mean warm-up answer."
    if content.design == "within":
        yield "As a check, each difference will also be estimated from workers’ first tasks alone."
    if content.margin is not None:
        margin = f"{100 * content.margin:g} percentage points"
        if setup.graded:
            margin = f"{content.margin:g} points on the scale"
        yield f"Equivalence within {margin} will be tested by two one-sided t-tests."
    if (tests := len(content.planned_comparisons) * max(len(setup.matches), 1)) > 1:
        yield f"Holm’s correction will be applied over the {tests:,} planned comparisons."
    if setup.compares_queries:
        correction = CORRECTIONS[content.query_correction]
        yield f"Single queries will also be tested across conditions, with {correction}."


def _win_rates(setup: Setup) -> Iterator[str]:
    yield (
        "A model’s win rate against another is a mean over queries in which a tie is half a win, "
        "and its 95% interval allows for workers and queries."
    )
    if len({model for match in setup.matches for model in match}) > 2:
        yield "Models will be ranked in each condition by a Bradley–Terry model."
    yield "Any bias for the side that is shown first will be reported."


def _other_questions(content: ProtocolContent, setup: Setup) -> Iterator[str]:
    closed = [each for each in content.other_questions if each["kind"] != "text"]
    if not closed or not (content.planned_comparisons or setup.factors):
        return
    yield (
        f"The secondary outcomes ({', '.join(each['name'] for each in closed)}) will be tested in "
        "the same way, with Holm’s correction over their tests, apart from the primary outcome’s."
    )
    for each in closed:
        if each["shown_after"]:
            yield f"“{each['name']}” follows only some answers. {SELECTED_BY_ANSWER}"
