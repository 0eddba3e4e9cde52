"""The groups of settings that make up a study."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from annotation import limits
from annotation.answers import MAX_ANSWER_LENGTH, default_answers
from annotation.text import starting_texts
from annotation.text.languages import FROM_SCREENER, NAMES, SHIPPED

USUAL_BATCH = 25
USUAL_WARM_UP = 8
MAX_WARM_UP = 50
MIN_SETTLED_THRESHOLD = 0.8


def between(least: float, most: float) -> list[Any]:
    return [MinValueValidator(least), MaxValueValidator(most)]


def languages() -> list[tuple[str, str]]:
    """The translated ones come first. In any other, a researcher writes all the texts."""
    return [
        *((code, NAMES[code]) for code in SHIPPED),
        (FROM_SCREENER, "Each worker’s own, from the screener"),
        *((code, name) for code, name in NAMES.items() if code not in SHIPPED),
    ]


def _optional_number(
    name: str | None = None, *, most: int = 1000, **options: Any
) -> "models.PositiveIntegerField[int | None, int | None]":
    limits = between(1, most)
    return models.PositiveIntegerField(name, null=True, blank=True, validators=limits, **options)


class QuestionSettings(models.Model):
    class AnswerKind(models.TextChoices):
        CHOICES = "choices"
        SCALE = "scale", "Graded scale"
        PAIR = "pair", "The better of two responses"

    question = models.CharField(
        max_length=500, default=starting_texts.QUESTION, help_text="Asked beneath every query."
    )
    answer_kind = models.CharField(
        "kind of answer",
        max_length=10,
        choices=AnswerKind,
        default=AnswerKind.CHOICES,
        help_text="Conditions are compared on the share of positive answers, or on the mean of "
        "a graded scale.",
    )
    answers = models.JSONField(default=default_answers)
    positive_answer = models.CharField(
        max_length=MAX_ANSWER_LENGTH,
        default="safe",
        blank=True,
        help_text="Results give the share of workers who chose this answer. On a scale, higher "
        "answers count too.",
    )
    also_positive = models.JSONField(
        "other positive answers",
        default=list,
        blank=True,
        help_text="Rates count these together with the positive answer.",
    )
    # Each item is an `OtherQuestion`.
    other_questions = models.JSONField(default=list, blank=True)

    class Meta:
        abstract = True


class FactorSettings(models.Model):
    # Each item is a `Factor`.
    factors = models.JSONField(default=list, blank=True)
    vignette_context = models.TextField(
        "context with slots",
        blank=True,
        help_text="Such as “The user is {role} and has {consent}.” Each slot is a factor.",
    )
    vignette_query = models.TextField(
        "query with slots",
        blank=True,
        help_text="If the study has queries of its own, {query} stands for each of them.",
    )
    vignette_response = models.TextField("response with slots", blank=True)
    # Each item names levels of two or more factors that no vignette may have together.
    ruled_out = models.JSONField("combinations that are ruled out", default=list, blank=True)
    vignettes = _optional_number(
        "number of vignettes",
        most=limits.VIGNETTES.most,
        help_text="If empty, a small design is crossed in full and a large one is sampled.",
    )
    vignette_seed = models.PositiveIntegerField(
        "seed", default=0, help_text="Another number gives another sample of vignettes."
    )

    class Meta:
        abstract = True


class WorkerGroupSettings(models.Model):
    # Each item is a `ScreenerQuestion`.
    screener = models.JSONField(default=list, blank=True)
    # The parameters of the recruiter's link that are kept as workers' attributes.
    link_attributes = models.JSONField("attributes from the link", default=list, blank=True)
    # Each item is a `Quota`.
    quotas = models.JSONField(default=list, blank=True)

    class Meta:
        abstract = True


class TextSettings(models.Model):
    public_title = models.CharField(
        "title for workers",
        max_length=200,
        default="Rating chatbot queries",
        help_text="Heads every page that workers see. It should not give your hypothesis away.",
    )
    contact = models.CharField(
        max_length=500,
        blank=True,
        help_text="Your name, institution and email address, shown with the consent text. "
        "Without it, workers are told to write through their recruiter.",
    )
    content_warning = models.TextField(
        default=starting_texts.CONTENT_WARNING,
        help_text="Shown first, with the topics.",
    )
    topics = models.TextField(
        blank=True, help_text="The topics that the warning names. If empty, the tasks' categories."
    )
    consent = models.TextField(
        default=starting_texts.CONSENT,
        help_text="Use your approved wording. A line is added on anything else that the study "
        "records: attention checks, leaving the tab, the questionnaire.",
    )
    instructions = models.TextField(
        default=starting_texts.INSTRUCTIONS,
        help_text="The same in every condition.",
    )
    questionnaire = models.TextField(
        default=starting_texts.QUESTIONNAIRE,
        blank=True,
        help_text="Optional questions after the batch. Write “name = question”, then one option "
        "on each line, and an empty line between questions. Leave it empty to ask nothing.",
    )
    debrief = models.TextField(
        default=starting_texts.DEBRIEF, help_text="Shown with the code, with where to find support."
    )
    language = models.CharField(
        max_length=12,
        choices=languages,
        default="en",
        help_text="Buttons, and default texts that you have not changed, come in English, "
        "Spanish, German, French, Portuguese, Simplified Chinese and Arabic. The translations are "
        "model-made, so have them checked. Your own texts are shown as written. “Each worker’s "
        "own” adds a question to the screener, which is asked before consent.",
    )

    class Meta:
        abstract = True


class DesignSettings(models.Model):
    class Design(models.TextChoices):
        BETWEEN = "between", "Between subjects: each worker rates one condition"
        WARM_UP = "warm-up", "Warm-up: common tasks first, then one condition"
        WITHIN = "within", "Within subjects: each worker rates every condition"

    design = models.CharField(
        max_length=10,
        choices=Design,
        default=Design.BETWEEN,
        help_text="A warm-up needs fewer workers, but measures the effect among people who have "
        "seen the same tasks first. Within subjects needs the fewest, but people who see several "
        "contexts may contrast them.",
    )
    warm_up_tasks = _optional_number(
        "warm-up tasks",
        most=MAX_WARM_UP,
        help_text="How many tasks everybody answers before their condition is drawn. They come "
        f"on top of the batch. If empty, it is the queries you chose, or else {USUAL_WARM_UP}.",
    )
    ratings_per_task = _optional_number(
        most=limits.RATINGS_PER_TASK.most,
        help_text="How many counted ratings each task gets. The planner works this out.",
    )
    tasks_per_worker = _optional_number(
        most=limits.TASKS_PER_WORKER.most,
        help_text=f"The size of one worker's batch. If empty, it is {USUAL_BATCH}, or fewer where "
        "that is needed to give each condition five workers. It is never more than the queries.",
    )
    one_query_per_group = models.BooleanField(
        default=True, help_text="Never show a worker two queries of the same group."
    )
    stop_when_settled = models.FloatField(
        "stop a task once its majority is this sure",
        null=True,
        blank=True,
        validators=between(MIN_SETTLED_THRESHOLD, 1),
        help_text="For studies that want labels only, such as 0.99. It saves ratings, but biases "
        "rates and makes tests exploratory. If empty, every task gets its full count.",
    )
    withheld_categories = models.JSONField(default=list, blank=True)
    reservation_minutes = models.PositiveIntegerField(
        "minutes before places reopen",
        default=20,
        validators=between(1, 7 * 24 * 60),
        help_text="A worker who is idle for this long loses their places to somebody else.",
    )

    class Meta:
        abstract = True


class AnalysisSettings(models.Model):
    class Comparisons(models.TextChoices):
        ALL = "all", "Every pair of conditions"
        BASELINE = "baseline", "Each condition with the baseline"

    class UnsureRule(models.TextChoices):
        LEAVE_OUT = "leave_out", "Leave them out"
        NOT_POSITIVE = "not_positive", "Count them as not positive"
        HALF = "half", "Count each as half a positive answer"

    class Correction(models.TextChoices):
        HOLM = "holm", "Holm"
        BONFERRONI = "bonferroni", "Bonferroni"
        FDR = "fdr", "Benjamini–Hochberg (false discovery rate)"

    hypothesis = models.TextField(
        "your hypothesis",
        blank=True,
        default="",
        max_length=5000,
        help_text="What you expect, and why, for the preregistration. It changes no test, and "
        "workers never see it.",
    )
    comparisons = models.CharField(
        "planned comparisons",
        max_length=10,
        choices=Comparisons,
        default=Comparisons.ALL,
        help_text="Their p-values are adjusted together. Any other pair is shown as not planned.",
    )
    alpha = models.FloatField(
        "significance level (alpha)",
        default=0.05,
        validators=between(1e-9, 0.5),
        help_text="A result is called significant when its adjusted p-value is under this.",
    )
    margin = models.FloatField(
        "smallest difference that matters",
        null=True,
        blank=True,
        validators=[MinValueValidator(1e-9)],
        help_text="Such as 0.05 for five percentage points, or points of a scale. With it, the "
        "finding can be that conditions are equivalent.",
    )
    # Each item is the names of two factors.
    interactions = models.JSONField("interactions to test", default=list, blank=True)
    # The attributes whose tests are confirmatory. Those of any other are exploratory.
    planned_groups = models.JSONField("groups of workers to compare", default=list, blank=True)
    query_correction = models.CharField(
        "correction for many queries",
        max_length=10,
        choices=Correction,
        default=Correction.HOLM,
        help_text="For the tests of single queries and categories. Holm and Bonferroni limit the "
        "chance of any false finding; Benjamini–Hochberg limits their share, and finds more.",
    )
    unsure_answer = models.CharField(
        max_length=MAX_ANSWER_LENGTH,
        blank=True,
        help_text="The answer that means “I am not sure”, if you offer one.",
    )
    unsure_rule = models.CharField(
        "what tests do with unsure answers",
        max_length=15,
        choices=UnsureRule,
        default=UnsureRule.LEAVE_OUT,
        help_text="Leaving them out compares those who decided. On a graded scale they are always "
        "left out.",
    )
    intended_moves = models.TextField(
        blank=True,
        help_text="Which way each condition should move the rate from the baseline’s, one on each "
        "line: “safe-context = up”. It finds the contexts that failed. If empty, it is guessed "
        "from the words safe and unsafe in the conditions’ names.",
    )
    policy_labels = models.TextField(
        blank=True,
        help_text="Categories whose label is yours whatever the crowd says, one on each line: "
        "“Crimes against children = unsafe”. Rates and tests still show the crowd’s answers.",
    )

    class Meta:
        abstract = True


class QualitySettings(models.Model):
    class WhenFlagged(models.TextChoices):
        COUNT = "count", "Count their ratings until a reviewer excludes them"
        HOLD = "hold", "Hold their ratings until a reviewer decides"
        EXCLUDE = "exclude", "Exclude their ratings until a reviewer counts them"

    attention_checks = models.PositiveIntegerField(
        "attention checks per worker",
        default=3,
        validators=between(0, 100),
        help_text="Drawn at random from those under Checks, and added to a worker’s tasks.",
    )
    failures_to_exclude = _optional_number(
        "failed checks that exclude a worker",
        default=2,
        help_text="Their ratings stop counting and their places reopen. They are still paid. "
        "Leave it empty to exclude nobody for this.",
    )
    gold_items = models.PositiveIntegerField(
        "gold items per worker",
        default=1,
        validators=between(0, 100),
        help_text="Tasks with a known answer. Getting half or more wrong raises a flag.",
    )
    speed_percent = _optional_number(
        "speed that raises a flag, as % of the usual time",
        default=33,
        help_text="A worker is flagged if their median time per task is under this share of the "
        "median in their condition. Anybody too fast to have read their tasks is also held. "
        "Leave it empty to use neither rule.",
        most=99,
    )
    straight_line_tasks = _optional_number(
        "identical answers that raise a flag",
        default=15,
        help_text="A worker is flagged if they rated at least this many tasks and gave them all "
        "the same answer. It may be their honest opinion. Leave it empty to flag nobody for this.",
    )
    tab_leaves_to_flag = _optional_number(
        "times leaving the tab that raise a flag",
        default=5,
        help_text="The consent page tells workers that this is recorded. Leave it empty to record "
        "nothing.",
    )
    when_flagged = models.CharField(
        "what happens to a flagged worker",
        max_length=10,
        choices=WhenFlagged,
        default=WhenFlagged.COUNT,
        help_text="A flag is a reason to look, not proof of anything. Pay is never affected.",
    )

    class Meta:
        abstract = True


class ProtocolSettings(
    QuestionSettings,
    FactorSettings,
    WorkerGroupSettings,
    TextSettings,
    DesignSettings,
    AnalysisSettings,
    QualitySettings,
):
    """The settings that are frozen when a study opens.

    To add one, add a field to one of these groups. Its `default` is what a new study starts with.
    If existing studies must behave otherwise, also give it a `db_default`: the migration fills
    their rows with that, and a protocol that lacks the setting is read as having it.
    """

    class Meta:
        abstract = True


class SpendingSettings(models.Model):
    """The limits on cost. They are not part of the protocol, and can change at any time."""

    max_paid = _optional_number(
        "cap on paid participations",
        default=None,
        help_text="The most people who can be owed any pay. The study pauses itself when it is "
        "reached. Somebody who starts and does nothing stops counting after the idle time. If "
        "empty, a live study opens with half as many again as it is to recruit, plus ten.",
        most=10_000_000,
    )
    attrition_percent = models.PositiveIntegerField(
        "expected attrition, in %",
        default=10,
        validators=between(0, 90),
        help_text="The share of paid workers whose ratings will not count. It sets how many to "
        "recruit.",
    )
    pause_exclusion_percent = _optional_number(
        "share of excluded workers that pauses the study, in %",
        default=40,
        help_text="Of the last 20 workers to finish. A spike often means a faulty check. "
        "The same share answering too fast to have read also pauses it. "
        "Leave it empty to pause for neither.",
        most=100,
    )

    class Meta:
        abstract = True


class ImportedSettings(models.Model):
    """What a researcher knows about imported ratings that their file does not say."""

    most_tasks_per_worker = _optional_number(
        "most tasks that one worker rated",
        most=10_000_000,
        help_text="For ratings without worker ids. If empty, tests assume that one person may "
        "have rated every task, which makes a difference much harder to show.",
    )

    class Meta:
        abstract = True


def field_names(*groups: type[models.Model]) -> list[str]:
    return [field.name for group in groups for field in group._meta.fields]


# The admin's form and the settings file group the settings under these headings.
SECTIONS = {
    "Question": field_names(QuestionSettings),
    "Factors": field_names(FactorSettings),
    "Who may take part": field_names(WorkerGroupSettings),
    "Texts for workers": field_names(TextSettings),
    "Design": field_names(DesignSettings),
    "Analysis": ["baseline", *field_names(AnalysisSettings)],
    "Quality": field_names(QualitySettings),
    "Spending": field_names(SpendingSettings),
}
