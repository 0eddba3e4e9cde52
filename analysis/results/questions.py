"""Each closed question's ratings and rules, and the tests of the other questions as one family."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import pandas as pd

from analysis import stats
from analysis.models.results import Row
from analysis.results import factors, frames
from analysis.results.comparisons import as_corrected_rows, compare, condition_means
from analysis.results.headline import Rules, headline_rules
from analysis.results.setups import setup_of
from analysis.results.task_columns import with_pairs
from annotation.models import Study
from annotation.records.closed_questions import as_primary, closed_question_names


@dataclass(frozen=True, kw_only=True)
class QuestionRatings:
    """`study` and `rules.study` are copies whose primary question is this one."""

    name: str
    study: Study
    rules: Rules
    # All the counted ratings that answered it.
    counted: pd.DataFrame
    # Those of the size that was planned, counted or not, with their values.
    as_planned: pd.DataFrame
    # How many of the counted ratings came from a target that was raised after a look.
    added_after_look: int

    @cached_property
    def tested(self) -> pd.DataFrame:
        return self.as_planned[self.as_planned["counted"]]


class StudyRatings:
    """A study's ratings, read once for all its questions."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._standing = frames.standing_ratings(study)
        self.counted = self._standing[self._standing["counted"]]
        # A page is one rating, so the same pages are in the tests of every question.
        self.rules, is_follow_up = headline_rules(study, self.counted)
        self._follow_ups = self.counted.index[is_follow_up]
        self._workers = set(self.counted.loc[~is_follow_up, "worker"].dropna())

    def of(self, name: str) -> QuestionRatings:
        """Return a question's ratings. Another question's rules correct over the whole family."""
        found = self._alone(name)
        return replace(found, rules=self._in_family(name)) if name else found

    @cached_property
    def secondary(self) -> list[Row]:
        """The planned comparisons on all the other questions, with one correction over them."""
        rows = []
        for name, tests in self._secondary_tests.items():
            rules = self._in_family(name)
            about = _about(rules.study, name) | {"scale_range": rules.scale_range}
            rows += [about | row for row in as_corrected_rows(rules, tests)]
        return rows

    @cached_property
    def other_factors(self) -> dict[str, Row]:
        """The factors' effects on each of the other questions, not yet corrected together."""
        questions = map(self._alone, closed_question_names(self.study))
        return {
            each.name: factors.estimate(each.rules, each.tested) | {"graded": each.study.is_graded}
            for each in questions
        }

    def other_means(self) -> list[Row]:
        rows = []
        for name in closed_question_names(self.study):
            question = self._alone(name)
            means = condition_means(question.rules, frames.paired_by_response(question.tested))
            rows += [_about(question.rules.study, name) | row for row in means]
        return rows

    @cached_property
    def _secondary_tests(self) -> dict[str, list[stats.Comparison]]:
        tests = {}
        for name in closed_question_names(self.study):
            question = self._alone(name)
            rules, paired = question.rules, frames.paired_by_response(question.tested)
            tests[name] = compare(rules, paired, rules.planned_pairs)
        return tests

    def _in_family(self, name: str) -> Rules:
        others = [tests for each, tests in self._secondary_tests.items() if each != name]
        return replace(self._rules_of(name), other_tests=list(chain(*others)))

    def _rules_of(self, name: str) -> Rules:
        study = as_primary(self.rules.study, name)
        return replace(self.rules, study=study, is_secondary=bool(name))

    @cached_property
    def _other_answers(self) -> pd.DataFrame:
        return frames.other_answers(self.study, closed_question_names(self.study))

    def _alone(self, name: str) -> QuestionRatings:
        ratings = self._standing
        if name and name in self._other_answers:
            ratings = frames.with_answers(ratings, self._other_answers[name])
        else:
            ratings = frames.for_question(self.study, ratings, name)
        rules = self._rules_of(name)
        as_planned = ratings.drop(index=self._follow_ups, errors="ignore")
        as_planned = with_outcome(rules.study, as_planned)
        return QuestionRatings(
            name=name,
            study=as_primary(self.study, name),
            rules=rules,
            counted=ratings[ratings["counted"]],
            as_planned=frames.with_warm_up(self.rules.study, as_planned, name, self._workers),
            added_after_look=int(ratings.index.isin(self._follow_ups).sum()),
        )


def with_outcome(study: Study, ratings: pd.DataFrame) -> pd.DataFrame:
    """Add the `value` that is tested, which for pairs is a win of one model over the other."""
    ratings = frames.with_values(study, ratings)
    return with_pairs(study, ratings) if study.has_pairs else ratings


def _about(study: Study, name: str) -> Row:
    setup = setup_of(study, name)
    return {
        "question": name,
        "wording": setup.wording,
        "outcome": setup.outcome,
        "graded": setup.graded,
        "shown_after": setup.shown_after,
    }
