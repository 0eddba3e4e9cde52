"""A stored analysis: the formats of its JSON, and its rows for each task, query and worker.

An analysis is never rewritten, so the formats only grow. Give a new field the default that
describes what earlier releases did. The fields without a default were stored by release 0.1.0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

from django.db import models
from django.utils.text import slugify

from analysis.models.freshness import Freshness
from annotation.answers import is_in_words
from annotation.models import Job, Participation, Query, Study, Task
from annotation.questions import is_slider

# Raise this when the same ratings would give other results, so that stored ones say so.
METHODS_VERSION = 2
# No result is shown for a group of fewer workers than this.
SMALLEST_GROUP = 10
# With more conditions than this, exploratory tests compare each only with the baseline.
MOST_CONDITIONS_IN_FULL = 12

Row = dict[str, Any]


@dataclass(frozen=True)
class _StoredFormat:
    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})


@dataclass(frozen=True, kw_only=True)
class Setup(_StoredFormat):
    """The settings under which an analysis ran, which it stores as `settings`."""

    # The version of the program.
    casebench: str
    methods_version: int = 1
    protocol_version: int | None
    # Only for one of the other questions: its text, and the primary answers that it follows.
    wording: str = ""
    shown_after: list[str] = field(default_factory=list)
    design: str = "between"
    margin: float | None = None
    # The baseline comes first.
    conditions: list[str]
    answers: list[str]
    positive: list[str]
    graded: bool
    # What the tests compare, in words, such as "share answering “safe”".
    outcome: str
    unsure_answer: str | None
    unsure_rule: str
    # The most tasks that one worker rated, if that was stated for ratings without worker ids.
    tasks_per_worker: int | None = None
    alpha: float
    query_correction: str
    # Each item is a condition's name and "up" or "down". JSON stores it as a list.
    intended_moves: list[Any]
    policy_labels: dict[str, str]
    # The names of the factors, if the study has any.
    factors: list[str] = field(default_factory=list)
    # Whether conditions word a query differently. A vignette's wording comes from its factors.
    has_wordings: bool = False
    # In a study of pairs, each model and opponent that it compares.
    matches: list[Any] = field(default_factory=list)

    @property
    def baseline(self) -> str:
        return self.conditions[0]

    @property
    def has_outcome(self) -> bool:
        """Whether the study said what its answers mean. Nothing can be tested until it does."""
        return bool(self.graded or self.positive)

    @property
    def compares_queries(self) -> bool:
        """Whether tests of single queries make sense, as they do in a study of plain queries."""
        if self.factors or self.matches:
            return len(self.conditions) > 1 and len(self.matches) < 2
        return True

    @property
    def points(self) -> list[str]:
        return [answer for answer in self.answers if answer != self.unsure_answer]

    @property
    def is_slider(self) -> bool:
        return self.graded and is_slider(self.points)

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that a mean can be."""
        return limits_of(self.points) if self.graded else (0, 1)


def limits_of(points: Sequence[str]) -> tuple[float, float]:
    """Return the numbers for which a scale's two ends stand."""
    return (1, len(points)) if is_in_words(points) else (float(points[0]), float(points[-1]))


@dataclass(frozen=True, kw_only=True)
class Findings(_StoredFormat):
    """What an analysis found, which it stores as `result`. `casebench analyze` prints these keys.

    An archive for publishing holds only those that `archives.published.RESULTS` names.
    """

    ratings: int
    # The counted ratings on whose page another question was not asked, or was left empty.
    unanswered: int = 0
    simulated_ratings: int
    unsure_ratings: int
    # The number of ratings that have no worker id.
    unnamed_ratings: int = 0
    workers: int | None
    tasks: int
    # "paired" or "pooled", if a query has several responses in one condition.
    responses: str | None
    stopped_early: bool
    short_tasks: int
    conditions: list[Row]
    comparisons: list[Row]
    # With many conditions: how many pairs are `untested` and `unexplored`, `of` how many.
    pairs_left_out: Row | None = None
    # The comparisons on the other questions, corrected together. Only the primary's has them.
    secondary: list[Row] = field(default_factory=list)
    # The number of tests over which the other questions are corrected.
    secondary_tests: int = 0
    # Each other question's mean, in the primary's analysis of a study with nothing to compare.
    other_means: list[Row] = field(default_factory=list)
    # Each level's effect against its reference.
    factors: list[Row] = field(default_factory=list)
    # The factors' `tests`, the levels' `means`, and the same on other `samples` of ratings.
    factor_analysis: Row | None = None
    # Each model's win rate against each opponent, in each condition.
    preferences: list[Row] = field(default_factory=list)
    # The `rankings`, the `side_bias`, and the win rates on other `samples` of ratings.
    preference_analysis: Row | None = None
    categories: Row
    breakdowns: list[Row]
    # Whether groups of workers differ, in an effect or in strictness.
    group_tests: list[Row] = field(default_factory=list)
    # Who the counted workers were, and how many people were turned away.
    participants: Row | None = None
    # In a warm-up design: its tasks and workers, and how many answers are missing.
    warm_up: Row | None = None
    # In a within-subject design: `order` has each pair on first tasks, and its drift.
    within: Row | None = None
    early_look: Row | None = None
    follow_up: Row | None = None
    queries: Row
    robustness: Row
    reviewed_after_look: bool = False
    agreement: Row
    labels: Row


def file_prefix(study: Study, question: str) -> str:
    """Return the start of the names of an analysis's files, which differs for each question."""
    return f"{study.slug}-{slugify(question.replace(':', '-'))}" if question else study.slug


class Analysis(models.Model):
    """One run's results for one question, with all that is needed to say how they came about."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="analyses")
    job = models.ForeignKey(Job, models.CASCADE, related_name="analyses")
    # The name of the other question that it is about, or empty for the primary question.
    question = models.CharField(max_length=200, blank=True)
    # The study's data version, as it was before the ratings were read.
    data_version = models.PositiveBigIntegerField()
    # Read this through `setup`.
    settings = models.JSONField()
    seed = models.PositiveIntegerField()
    # The ids of the ratings that were used, as ranges of [first, last].
    rating_ids = models.JSONField()
    # Read this through `findings`.
    result = models.JSONField()
    # This is false until all its rows are stored.
    is_complete = models.BooleanField(default=False)
    # Whether the periodic refresh made it and nobody has used it, so that it may be deleted.
    is_automatic = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "analyses"
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Analysis {self.pk}"

    @property
    def file_prefix(self) -> str:
        return file_prefix(self.study, self.question)

    @cached_property
    def setup(self) -> Setup:
        return Setup.read(self.settings)

    @cached_property
    def findings(self) -> Findings:
        return Findings.read(self.result)

    @property
    def has_old_methods(self) -> bool:
        return self.setup.methods_version < METHODS_VERSION

    @property
    def is_out_of_date(self) -> bool:
        return ANALYSES.is_out_of_date(self)

    def is_made_from(self, data_version: int) -> bool:
        return self.data_version == data_version and not self.has_old_methods


ANALYSES = Freshness(
    is_made_from=Analysis.is_made_from,
    refusal="The study has no up-to-date results: run the analysis first.",
)


class Label(models.Model):
    """The aggregate of one task's counted ratings. An empty value is undefined."""

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="labels", db_index=False)
    task = models.ForeignKey(Task, models.CASCADE, related_name="labels")
    ratings = models.PositiveIntegerField(default=0)
    simulated = models.BooleanField(default=False)
    rate = models.FloatField(null=True)
    ci_low = models.FloatField(null=True)
    ci_high = models.FloatField(null=True)
    mean = models.FloatField(null=True)
    # An estimate that borrows from other tasks and allows for who rated. No test uses it.
    pooled_rate = models.FloatField(null=True)
    pooled_ci_low = models.FloatField(null=True)
    pooled_ci_high = models.FloatField(null=True)
    majority = models.CharField(max_length=100, blank=True)
    tie = models.BooleanField(default=False)
    dawid_skene = models.CharField(max_length=100, blank=True)
    mace = models.CharField(max_length=100, blank=True)
    # The label that the study sets for the task's category, whatever the crowd said.
    policy_label = models.CharField(max_length=100, blank=True)
    # The answer on which experts settled, if any.
    ruling = models.CharField(max_length=100, blank=True)
    # The ruling, the policy label or else the majority, which on a slider is the rounded mean.
    label = models.CharField(max_length=100, blank=True)
    # These three follow the order of the analysis's answers.
    counts = models.JSONField(default=list)
    dawid_skene_posterior = models.JSONField(null=True)
    mace_posterior = models.JSONField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["analysis", "task"], name="one_label_per_task")
        ]

    def __str__(self) -> str:
        return f"Label of {self.task}"

    def of_the_crowd(self, *, has_slider: bool) -> str:
        # On a slider, two people who happen to choose the same point would be the majority.
        return str(round(self.mean)) if has_slider and self.mean is not None else self.majority


class Verdict(models.TextChoices):
    AS_INTENDED = "moved as intended"
    UNCLEAR = "too few ratings to tell"
    NOT_MOVED = "failed to move"
    LEANED = "leaned the wrong way"
    WRONG_WAY = "moved the wrong way"


class QueryResult(models.Model):
    """The tests of one query by itself."""

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="queries", db_index=False)
    query = models.ForeignKey(Query, models.CASCADE, related_name="results")
    ratings = models.PositiveIntegerField(default=0)
    # Each condition's mean, in the analysis's order, or null if it has no ratings.
    means = models.JSONField(default=list)
    # The highest mean less the lowest.
    spread = models.FloatField(null=True)
    # The next five fields are the Kruskal-Wallis test across all conditions.
    statistic = models.FloatField(null=True)
    p_value = models.FloatField(null=True)
    p_adjusted = models.FloatField(null=True)
    is_significant = models.BooleanField(default=False)
    reason = models.CharField(max_length=200, blank=True)
    # The test of each pair of conditions, with a `verdict` where a move was intended.
    pairs = models.JSONField(default=list)
    has_unmoved_context = models.BooleanField(default=False)
    has_wrong_way_context = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["analysis", "query"], name="one_result_per_query")
        ]

    def __str__(self) -> str:
        return f"Tests of {self.query}"

    def failures(self) -> list[Row]:
        """Return the tests of the contexts that did not move people as intended."""
        failing = (Verdict.NOT_MOVED, Verdict.LEANED, Verdict.WRONG_WAY)
        return [pair for pair in self.pairs if pair["verdict"] in failing]


class Competence(models.Model):
    """How reliable each label model takes a worker to be, from 0 to 1."""

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="competences")
    participation = models.ForeignKey(Participation, models.CASCADE, related_name="competences")
    ratings = models.PositiveIntegerField()
    dawid_skene = models.FloatField()
    mace = models.FloatField()

    def __str__(self) -> str:
        return f"Competence of {self.participation}"
