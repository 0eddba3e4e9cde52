"""Studies, with their conditions, their protocols and their log."""

import secrets
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse

from annotation.models.access import User
from annotation.models.settings import ImportedSettings, ProtocolSettings, SpendingSettings
from annotation.questions import is_slider

# The origin of the hidden study that holds an import's rows until all of them are written.
STAGING = "staging"


class Ending(models.TextChoices):
    """The ways a worker leaves a study. Each has its own page and code."""

    COMPLETE = "complete"
    NO_CONSENT = "no_consent", "No consent"
    FAILED_COMPREHENSION = "failed_comprehension", "Failed comprehension"
    SCREENED_OUT = "screened_out", "Screened out"
    STOPPED = "stopped", "Stopped early"
    BARRED = "barred", "Took part in an earlier study"
    FULL = "full", "Study full"
    PAUSED = "paused", "Study paused"
    CLOSED = "closed", "Study closed"


def new_entry_key() -> str:
    return secrets.token_hex(8)


def new_codes() -> dict[str, str]:
    # It has no 0, 1, I or O, which people mistype.
    alphabet = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
    return {ending: "".join(secrets.choice(alphabet) for _ in range(8)) for ending in Ending.values}


class StudyQuerySet(models.QuerySet["Study"]):
    def visible_to(self, user: User) -> "StudyQuerySet":
        return self._with_role(user, "owners", "editors", "viewers")

    def editable_by(self, user: User) -> "StudyQuerySet":
        return self._with_role(user, "owners", "editors")

    def owned_by(self, user: User) -> "StudyQuerySet":
        return self._with_role(user, "owners")

    def _with_role(self, user: User, *roles: str) -> "StudyQuerySet":
        if user.is_superuser:
            return self.all()
        has_role = models.Q()
        for role in roles:
            members = getattr(Study, role).through.objects.filter(user=user)
            has_role |= models.Q(pk__in=members.values("study"))
        return self.filter(has_role)


class StudyManager(models.Manager["Study"]):
    """Hides the studies that an import or a restore is still writing."""

    def get_queryset(self) -> models.QuerySet["Study"]:
        return super().get_queryset().exclude(origin=STAGING)


class Study(ProtocolSettings, SpendingSettings, ImportedSettings):
    class Kind(models.TextChoices):
        CROWD = "crowd", "Crowd study"
        REFUSAL = "refusal", "Refusal benchmark"
        FACTS = "facts", "Safety-fact benchmark"

    class Origin(models.TextChoices):
        LIVE = "live"
        SANDBOX = "sandbox"
        IMPORTED = "imported"

    class Goal(models.TextChoices):
        CONTEXT = "context", "Does context change the answer?"
        FACTORS = "factors", "Which part of the context matters?"
        PAIRS = "pairs", "Which response do people prefer?"
        LABELS = "labels", "Label a data set"
        JUDGE = "judge", "Check a model judge"

    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    title = models.CharField(max_length=200, help_text="Only researchers see this.")
    slug = models.SlugField(
        "short name",
        unique=True,
        max_length=80,
        help_text="Names the study in commands and file names: letters, digits and hyphens.",
    )
    # A benchmark holds queries and responses but no tasks: its crowd samples are separate studies.
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.CROWD, editable=False)
    origin = models.CharField(
        max_length=10,
        choices=Origin,
        default=Origin.LIVE,
        help_text="Live: real workers rate here. Sandbox: for trying things, also with simulated "
        "workers. Imported: ratings collected elsewhere. This cannot be changed later.",
    )
    # What the researcher said that they want to learn, if they were asked. It chooses defaults,
    # examples and advice. Collection and analysis go by the tasks and the settings alone.
    goal = models.CharField(max_length=10, choices=Goal, blank=True, editable=False)
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT, editable=False)
    owners = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="studies", blank=True)
    editors = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="edits", blank=True)
    viewers = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="views", blank=True)

    # Anybody who started a batch in one of these studies is turned away from this one.
    barred_studies = models.ManyToManyField("self", symmetrical=False, related_name="barring")
    # The methods paragraph of the study's plan. It is cleared when the study departs from the plan.
    plan_summary = models.TextField(blank=True, editable=False)
    # Why the study paused itself. It is empty if a researcher paused it, and after resuming.
    pause_reason = models.CharField(max_length=300, blank=True, editable=False)
    resumed_at = models.DateTimeField(null=True, editable=False)
    unblinded_at = models.DateTimeField(null=True, editable=False)
    # If these ratings were exported from a study that may have stopped because of its results, this
    # is their share of its planned ratings. Importing them must not lift the stricter threshold.
    share_at_look = models.FloatField(null=True, editable=False)

    entry_key = models.CharField(max_length=32, unique=True, default=new_entry_key, editable=False)
    codes = models.JSONField(default=new_codes, editable=False)
    # The ids of the conditions left in the current shuffled block.
    block = models.JSONField(default=list, editable=False)
    # How many workers have been drawn into a condition.
    draws = models.PositiveIntegerField(default=0, editable=False)
    # This rises whenever results could change, so that stored ones can tell they are out of date.
    data_version = models.PositiveBigIntegerField(default=0, editable=False)
    created_at = models.DateTimeField("created", auto_now_add=True)

    objects = StudyManager.from_queryset(StudyQuerySet)()
    # A copy made by records/closed_questions.py holds the name of the other question that it shows.
    question_name = ""

    class Meta:
        verbose_name_plural = "studies"
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        name = "study:overview" if self.kind == self.Kind.CROWD else "responses:results"
        return reverse(name, args=[self.slug])

    @cached_property
    def image_hashes(self) -> dict[str, str]:
        return dict(self.images.values_list("name", "sha256"))

    @property
    def chosen_for_warm_up(self) -> "models.QuerySet[Any]":
        return self.queries.filter(is_warm_up=True).order_by("pk")

    @property
    def answer_values(self) -> list[str]:
        return [answer["value"] for answer in self.answers]

    @property
    def is_graded(self) -> bool:
        return self.answer_kind == self.AnswerKind.SCALE

    @property
    def has_slider(self) -> bool:
        return self.is_graded and is_slider(self.sure_values)

    @property
    def has_pairs(self) -> bool:
        return self.answer_kind == self.AnswerKind.PAIR

    @property
    def wants_labels(self) -> bool:
        """Whether it was started for its labels, and not to compare anything."""
        return self.goal in (self.Goal.LABELS, self.Goal.JUDGE)

    @property
    def sorts_workers(self) -> bool:
        """Whether it learns workers' attributes before they start, as quotas and groups need."""
        return bool(self.screener or self.link_attributes)

    def has_sorted(self, attributes: dict[str, str]) -> bool:
        """Whether a worker with these attributes has no screener left to answer."""
        return all(question["name"] in attributes for question in self.screener)

    @property
    def endings(self) -> list[Ending]:
        """The endings that its workers can reach."""
        return [each for each in Ending if self.sorts_workers or each != Ending.SCREENED_OUT]

    @property
    def has_outcome(self) -> bool:
        """Whether somebody has said what the answers mean, so that they can be averaged."""
        return self.is_graded or bool(self.positive_answer)

    @property
    def positive_values(self) -> list[str]:
        if not self.positive_answer:
            return []
        if not self.is_graded:
            return [self.positive_answer, *self.also_positive]
        return self.sure_values[self.sure_values.index(self.positive_answer) :]

    @property
    def sure_values(self) -> list[str]:
        """The values of all the answers except “I am not sure”."""
        return [value for value in self.answer_values if value != self.unsure_answer]

    @property
    def is_running(self) -> bool:
        """Whether it has opened and not yet closed. It may be paused or full."""
        return self.state in (self.State.OPEN, self.State.PAUSED)

    @property
    def is_frozen(self) -> bool:
        """Whether it has a protocol, so that changes are amendments."""
        return self.state != self.State.DRAFT and self.origin != self.Origin.IMPORTED


class Condition(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="conditions")
    name = models.CharField(max_length=100)
    is_baseline = models.BooleanField(default=False)
    ratio = models.PositiveSmallIntegerField(
        default=1, help_text="How often it appears in each shuffled block of draws."
    )

    class Meta:
        ordering = ["-is_baseline", "pk"]
        constraints = [
            models.UniqueConstraint(fields=["study", "name"], name="condition_name_once"),
            models.UniqueConstraint(
                fields=["study"], condition=models.Q(is_baseline=True), name="one_baseline"
            ),
            models.CheckConstraint(condition=models.Q(ratio__gte=1), name="ratio_positive"),
        ]

    def __str__(self) -> str:
        return self.name


class Protocol(models.Model):
    """What was frozen when the study opened (version 1), or as an amendment left it."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="protocols")
    version = models.PositiveIntegerField()
    content = models.JSONField()
    digest = models.CharField("SHA-256", max_length=64)
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["version"]
        get_latest_by = "version"
        constraints = [
            models.UniqueConstraint(fields=["study", "version"], name="protocol_version_once")
        ]

    def __str__(self) -> str:
        return f"Protocol version {self.version}"


class Event(models.Model):
    """One line of a study's log: who did what."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="events")
    # This is empty for the command line, and for what the study did by itself.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=30)
    description = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.description


def setting_label(name: str) -> str:
    """Return what people call a setting. Some, such as the baseline, are not fields."""
    labels = {field.name: field.verbose_name for field in Study._meta.fields}
    return str(labels.get(name, name.replace("warm_up_", "warm-up ")))
