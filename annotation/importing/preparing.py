"""Work out everything that importing a dataset would do to a study. Nothing is written."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from annotation.errors import CasebenchError
from annotation.importing.designs import describe_factors, factor_settings, pair_settings
from annotation.importing.first_file import first_file_settings
from annotation.importing.images import Files, NewImages, unpack
from annotation.importing.later_answers import completed_answers
from annotation.importing.options import ImportOptions
from annotation.importing.other_questions import OtherQuestions
from annotation.importing.outcomes import ask_for_outcome, describe_outcome, outcome_settings
from annotation.importing.rating_changes import RatingChanges
from annotation.importing.task_changes import TaskChanges
from annotation.jobs.runner import Report
from annotation.models import Study
from annotation.models.settings import MIN_SETTLED_THRESHOLD
from annotation.reading.basics.account import Account, describe_account
from annotation.reading.basics.meanings import known_meaning
from annotation.reading.basics.naming import fold_name
from annotation.reading.basics.records import Dataset
from annotation.reading.columns.roles import ONLY_OF_RATINGS
from annotation.records.images import describe_gaps
from annotation.studies.editing import validate_study
from annotation.studies.starting import awaits_first_file
from annotation.text.words import count, quote_all

TASKS_ONLY = "ratings are not imported"


@dataclass(frozen=True)
class ImportSummary:
    """What the file held, and how much of it was new to the study."""

    study: Study
    queries: int
    tasks: int
    ratings: int
    new_tasks: int
    new_ratings: int
    changed_tasks: int
    # How many of the study's tasks the file lacks.
    missing_tasks: int
    # Sentences on what is new, changed, missing and deleted, if the study had tasks.
    changes: list[str]
    baseline: str
    # This is empty until somebody has said which answer is the positive one.
    positive: str
    also_positive: list[str]
    answers: list[str]
    scale: bool
    unsure: str
    # A sentence on what is done with each answer, once that is known.
    outcome: str
    ratings_without_ids: int
    tasks_per_worker: int | None
    warnings: list[str]
    # How many images the study's tasks name.
    images: int
    # What became of each row and column, and that in words.
    account: Account | None
    account_text: str

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"study": self.study.slug, "origin": self.study.origin}

    def __str__(self) -> str:
        text = f"{count(self.queries, 'query', 'queries')}, {count(self.tasks, 'task')}"
        text += f" ({self.new_tasks:,} new)"
        if self.ratings:
            text += f" and {count(self.ratings, 'rating')} ({self.new_ratings:,} new)"
        return text


class PreparedImport:
    """An import that is checked and ready to be stored. Making one raises any refusal."""

    def __init__(
        self,
        dataset: Dataset,
        slug: str,
        options: ImportOptions,
        image_files: Files = (),
        report: Report = lambda share, step: None,
    ) -> None:
        self._dataset, self.options = dataset, options
        self._ratings = [] if options.tasks_only else dataset.ratings
        self._warnings = list(dataset.warnings)
        if dataset.ratings and options.tasks_only:
            self._warnings = [
                *(text for text in dataset.warnings if text not in dataset.rating_warnings),
                f"The file's {len(dataset.ratings):,} ratings were left out. "
                "To analyse them, import the file as a new study.",
            ]
        self.study = Study.objects.filter(slug=slug).first() or self._new_study(slug)
        from_first_file = self._take_first_file() if awaits_first_file(self.study) else {}
        self._check_study()
        self.task_changes = TaskChanges(self.study, dataset, options)
        # A category that was withheld before there were tasks has never been checked against them.
        categories = {query["category"] for query in self.task_changes.queries.values.values()}
        self._warnings += [
            f"The study withholds “{name}” from workers, but no query has that category."
            for name in self.study.withheld_categories
            if name not in categories
        ]
        self._check_warm_up()
        self._others = OtherQuestions(self.study, dataset, options) if self._ratings else None
        task_ids = self.task_changes.tasks.ids
        self.rating_changes = RatingChanges(self.study, self._ratings, task_ids)
        self.warm_up_answers = dataset.warm_up_answers if self._ratings else []
        reread = self._others.reread if self._others else {}
        self._completed = completed_answers(self.study, self.rating_changes, task_ids, reread)
        # The other answers of the stored ratings for which the file changes or adds some.
        self.other_answers = reread | self._completed
        self.attributes = self.rating_changes.attributes(dataset) if self._ratings else {}
        self.settings = from_first_file | self._new_settings()
        self.images = None
        if image_files:
            names = self.task_changes.images
            self.images = NewImages(self.study, unpack(image_files), names, report)
        self.summary = self._summarise()

    def _new_study(self, slug: str) -> Study:
        origin = Study.Origin.SANDBOX if self.options.sandbox else Study.Origin.LIVE
        if self._ratings:
            origin = Study.Origin.IMPORTED
        return Study(slug=slug, title=slug[:80] or "?", origin=origin)

    def _take_first_file(self) -> dict[str, Any]:
        """Change the study in memory, so that the rest is worked out for what it will be."""
        keeps_ratings = bool(self._ratings)
        changes, notes = first_file_settings(self.study, self._dataset, keeps_ratings=keeps_ratings)
        for name, value in changes.items():
            setattr(self.study, name, value)
        self._warnings[:0] = notes
        return changes

    def _check_study(self) -> None:
        study, options = self.study, self.options
        if study.kind != Study.Kind.CROWD:
            raise CasebenchError(f"“{study.slug}” is a benchmark, which has no tasks or ratings.")
        if study.is_frozen:
            raise CasebenchError(
                f"“{study.slug}” has opened, so its tasks are frozen. Import into a new study."
            )
        if self._ratings and study.origin != Study.Origin.IMPORTED:
            raise CasebenchError(
                f"The file holds ratings, but “{study.slug}” collects its own. Import it as a new "
                "study, or take its tasks alone with --tasks-only."
            )
        if (options.replace or options.remove_missing) and study.state != Study.State.DRAFT:
            raise CasebenchError("Tasks that have ratings cannot be replaced or removed.")
        if options.sandbox and study.origin == Study.Origin.LIVE:
            raise CasebenchError(f"“{study.slug}” is a live study and cannot become a sandbox.")
        if options.sandbox and study.origin == Study.Origin.IMPORTED:
            self._warnings.append(
                "A study with ratings from elsewhere is an imported study, not a sandbox. "
                "For a sandbox on the same tasks, add --tasks-only and choose a new name."
            )

    def _check_warm_up(self) -> None:
        """Keep answers to the warm-up's queries out of the results, and say if it goes unused."""
        queries, tasks = self.task_changes.queries.values, self.task_changes.tasks.values
        marked = {key for key, query in queries.items() if query["is_warm_up"]}
        if not marked:
            return
        answers = [each for each in self._ratings if tasks[each.task_key]["query"] in marked]
        for rating in answers:
            rating.counted, rating.reason = False, "warm-up"
        if answers:
            self._warnings.append(
                f"Did not count {count(len(answers), 'rating')} of warm-up queries. Tests do not "
                "adjust for them, since the file does not show that they came before the draw."
            )
        if self.study.origin != Study.Origin.IMPORTED and self.study.design != Study.Design.WARM_UP:
            self._warnings.append(
                f"The study has {count(len(marked), 'warm-up query', 'warm-up queries')}, but "
                "another design. Choose the warm-up in its settings, or open it with "
                "--design warm-up."
            )

    def _new_settings(self) -> dict[str, Any]:
        study, dataset, options = self.study, self._dataset, self.options
        are_first_ratings = bool(self._ratings) and study.state == Study.State.DRAFT
        is_pair = bool(known_meaning(dataset.answers).positive)
        if options.scale and self._ratings and dataset.other_columns and is_pair:
            # The scale is then said of the other questions, and yes or no stays a rate.
            options = replace(options, scale=None)
        tasks = self.task_changes.tasks.values
        settings = pair_settings(study, tasks, dataset, options)
        if settings is None:
            settings = outcome_settings(study, dataset if are_first_ratings else None, options)
        settings |= factor_settings(study, tasks, dataset)
        if not self._ratings:
            if options.tasks_per_worker is not None:
                raise CasebenchError(
                    "Tasks per worker describes ratings without worker ids, and no ratings are "
                    "imported. The size of a batch in a study that collects its own is one of its "
                    "settings."
                )
            return settings
        if are_first_ratings:
            settings["state"] = Study.State.CLOSED
            settings["unsure_rule"] = dataset.unsure_rule or study.unsure_rule
            settings["design"] = dataset.design or study.design
            settings["planned_groups"] = dataset.planned_groups or study.planned_groups
            settings["margin"] = dataset.margin or study.margin
        if self._others and self._others.questions != study.other_questions:
            settings["other_questions"] = self._others.questions
        if dataset.share_at_look:
            settings["share_at_look"] = min(dataset.share_at_look, study.share_at_look or 1)
        if dataset.stopped_early:
            # The file lacks the threshold, but results only need to know that there was one.
            settings["stop_when_settled"] = study.stop_when_settled or MIN_SETTLED_THRESHOLD
        most = self.rating_changes.most_tasks_per_worker(dataset, options.tasks_per_worker)
        return settings | {"most_tasks_per_worker": most}

    def _summarise(self) -> ImportSummary:
        ratings = self._ratings
        task_changes, rating_changes = self.task_changes, self.rating_changes
        # Try the settings on a copy, so that bad ones are refused before anything is written.
        trial = copy(self.study)
        for name, value in self.settings.items():
            setattr(trial, name, value)
        validate_study(trial)
        warnings = self._warnings + rating_changes.warnings
        if ratings and not trial.has_outcome:
            warnings.append(ask_for_outcome(trial))
        outcome = describe_outcome(trial) if ratings and trial.has_outcome else ""
        if self._others:
            warnings += self._others.warnings
            outcome = f"{outcome} {self._others.describe()}".strip()
        if any(task.levels for task in self._dataset.tasks):
            outcome = f"{outcome} {describe_factors(trial.factors)}".strip()
        given = {answer.answer for answer in self.warm_up_answers if answer.answer}
        if strays := given.difference(trial.answer_values):
            raise CasebenchError(f"The warm-up answer “{min(strays)}” is not one of the study's.")
        image_changes, gaps = self._describe_images()
        changes = [*task_changes.sentences, *image_changes]
        if self._completed:
            changes.append(f"Given further answers: {count(len(self._completed), 'rating')}.")
        if rating_changes.missing > 0:
            changes.append(f"Not in the file, and kept: {count(rating_changes.missing, 'rating')}.")
        account = self._account()
        return ImportSummary(
            study=self.study,
            queries=len(self._dataset.queries),
            tasks=len(self._dataset.tasks),
            ratings=len(ratings),
            new_tasks=len(task_changes.tasks.values) - len(task_changes.tasks.ids),
            new_ratings=len(rating_changes.added),
            changed_tasks=task_changes.changed,
            missing_tasks=len(task_changes.missing),
            changes=changes,
            positive=trial.positive_answer,
            also_positive=trial.also_positive,
            answers=trial.answer_values,
            scale=trial.is_graded,
            unsure=trial.unsure_answer,
            outcome=outcome,
            ratings_without_ids=sum(rating.worker is None for rating in ratings),
            tasks_per_worker=trial.most_tasks_per_worker,
            baseline=self._choose_baseline(),
            warnings=warnings + gaps,
            images=len(task_changes.images),
            account=account,
            account_text=describe_account(account) if account else "",
        )

    def _account(self) -> Account | None:
        """Return the file's account, which differs if its ratings are left out."""
        account, dataset = self._dataset.account, self._dataset
        if not account or not dataset.ratings or self._ratings:
            return account
        used, first_rows = account["columns_used"], len({task.where for task in dataset.tasks})
        rated = {name: TASKS_ONLY for name, role in used.items() if role in ONLY_OF_RATINGS}
        others = account["rows_used"] - first_rows
        return account | {
            "rows_used": first_rows,
            "rows_set_aside": account["rows_set_aside"] | ({TASKS_ONLY: others} if others else {}),
            "columns_used": {name: role for name, role in used.items() if name not in rated},
            "columns_set_aside": account["columns_set_aside"] | rated,
        }

    def _describe_images(self) -> tuple[list[str], list[str]]:
        """Say what happens to the study's images, and which it will still lack."""
        study, named = self.study, self.task_changes.images
        stored = set(study.images.values_list("name", flat=True)) if study.pk else set()
        changes = list(self.images.sentences) if self.images else []
        if unused := sorted(stored - named.keys()):
            which = f"{count(len(unused), 'image')} ({quote_all(unused)})"
            changes.append(f"Named by no task, and deleted: {which}.")
        stored.update(self.images.pictures if self.images else ())
        return changes, describe_gaps(named, stored, study.slug)

    def _choose_baseline(self) -> str:
        """Take the researcher's choice, or else the study's baseline, or else the file's."""
        tasks, existing = self.task_changes.tasks.values, self.task_changes.existing
        conditions: list[str] = [task["condition"] for task in tasks.values()]
        names = {fold_name(name): name for name in conditions}
        if chosen := self.options.baseline:
            if fold_name(chosen) not in names:
                listed = ", ".join(names.values())
                raise CasebenchError(f"“{chosen}” is not one of the conditions: {listed}.")
            return names[fold_name(chosen)]
        current = existing.conditions.filter(is_baseline=True).first() if existing else None
        if current and fold_name(current.name) in names:
            return names[fold_name(current.name)]
        return names[fold_name(self._dataset.baseline)]
