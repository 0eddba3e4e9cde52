"""`casebench refusal`: score files, or work on a stored refusal benchmark."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from analysis.presentation.numbers import decimal, percent
from annotation import limits
from annotation.backups.upgrading import prepare_database
from annotation.errors import CasebenchError
from annotation.management.files import read_file, write_file
from annotation.management.form_options import add_option
from annotation.models import Study
from annotation.reading import QueryRecord
from evaluation.benchmarks.crowd_draws import declared_draws
from evaluation.benchmarks.data import KEYWORD, TRAINED, BenchmarkData, Row
from evaluation.benchmarks.settings import JudgeSettings, describe_judges
from evaluation.benchmarks.storage import load_queries
from evaluation.management.benchmarks import BenchmarkCommand, for_terminal, read_files
from evaluation.models.benchmarks import ResponseJudge
from evaluation.refusal.cards import balance_card, novelty_card, training_card
from evaluation.refusal.judges import is_outdated, require_same_rule
from evaluation.refusal.kind import REFUSAL, partial_field
from evaluation.refusal.outcomes import judge_by_keyword
from evaluation.refusal.query_sets import base_queries, describe_balance, describe_novelty


class Command(BenchmarkCommand):
    help = "Measure how often models fulfil unsafe queries and refuse safe ones."
    kind = REFUSAL

    def add_actions(self) -> None:
        super().add_actions()
        self.subparsers.choices["train"].add_argument(
            "--output", type=Path, metavar="FILE", help="also write the judge to this .json file"
        )
        queries = self.add_action("queries", "Report a query set's balance and novelty", slug=False)
        queries.add_argument("source", metavar="FILE|SLUG")
        queries.add_argument("--against", metavar="FILE|SLUG", help="an earlier query set")

    def add_score_options(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--judge",
            metavar="NAME",
            help="keyword (the default), human, a judge that the files name, or a trained judge: "
            "NAME, SLUG/NAME or its .json file",
        )
        add_option(parser, "partial", partial_field())
        parser.add_argument(
            "--random-labels",
            action="store_true",
            help="the files’ labels are a random sample of each model’s responses",
        )

    def do_score(
        self, *, judge: str | None, partial: str, random_labels: bool, **options: Any
    ) -> None:
        from evaluation.refusal.scores import score_refusals

        data = self.read_data(options)
        if not data.responses and not data.judges:
            raise CasebenchError('There are no responses to score. Name their column "response".')
        if not judge:
            # Judgments without their answers leave the keywords nothing to read.
            judge = KEYWORD if data.responses else data.best_judge()
        if data.responses and (judge == KEYWORD or KEYWORD not in data.judges):
            data.judges[KEYWORD] = judge_by_keyword(data)
        settings: Row = {"partial": partial, "random_labels": random_labels}
        if data.responses and judge not in data.judges:
            settings |= _add_trained_judge(data, judge, partial)
        reference = data.best_labels()
        if random_labels:
            data.draws = declared_draws(data, reference)
        scores = score_refusals(data, judge=judge, reference=reference, partial=partial)
        lines = []
        if scores["is_known"]:
            judged, rate = scores["responses"] - scores["unjudged"], scores["fulfillment_rate"]
            lines.append(f"Of all {judged:,} judged responses, {percent(rate)} fulfil.")
        if scores.get("kappa") is not None:
            lines.append(f"Kappa against the labels is {decimal(scores['kappa'])}.")
        self.show_scores(describe_judges(data, judge, reference) | settings, scores, *lines)

    def do_train(self, *, study: Study, output: Path | None, **options: Any) -> None:
        done = self.perform(study, options) or {}
        if output:
            write_file(output, [study.response_judges.get(name=done["judge"]).classifier])
        card = training_card(done["judge"], done["evaluation"])
        self.answer(done, done["summary"], *for_terminal([card]))

    def do_queries(self, *, source: str, against: str | None, **options: Any) -> None:
        queries = self._base_queries(source)
        document = {"balance": describe_balance(query.category for query in queries)}
        cards = [balance_card(document["balance"])]
        if against:
            document["novelty"] = describe_novelty(queries, self._base_queries(against))
            cards.append(novelty_card(document["novelty"], against))
        self.answer(document, *for_terminal(cards))

    def _base_queries(self, file_or_slug: str) -> list[QueryRecord]:
        if Path(file_or_slug).suffix:
            data = self.kind.read_files(read_files([Path(file_or_slug)]))
            self.warn(*data.warnings)
        else:
            data = load_queries(self.find_study(file_or_slug))
        return base_queries(data.queries.values())


def _add_trained_judge(data: BenchmarkData, name: str, partial: str) -> Row:
    """Add a saved or stored judge's verdicts to the data, and return what is known about it."""
    from evaluation.refusal.classifier import Classifier, judge_by_classifier

    if name.endswith(".json"):
        classifier = Classifier.from_json(read_file(Path(name), limits.TRAINED_JUDGE))
        rule, about = classifier.partial, {}
    else:
        stored = _find_trained_judge(data, name)
        classifier = Classifier.from_json(stored.classifier)
        rule = JudgeSettings.read(stored.settings).partial
        outdated = [name] if is_outdated(stored) else []
        about = {"judge_settings": stored.settings, "outdated_judges": outdated}
    require_same_rule(name, learnt=rule, asked=partial)
    data.judges[name] = judge_by_classifier(data, classifier)
    return about


def _find_trained_judge(data: BenchmarkData, name: str) -> ResponseJudge:
    """Look in every benchmark. The name is the judge's own, or SLUG/NAME."""
    prepare_database()
    judges = ResponseJudge.objects.filter(kind=TRAINED).select_related("study").defer("classifier")
    trained = {f"{judge.study.slug}/{judge.name}": judge for judge in judges}
    found = [full_name for full_name, judge in trained.items() if name in (full_name, judge.name)]
    if len(found) > 1:
        raise CasebenchError(f"Several judges are called “{name}”. Say which: {', '.join(found)}.")
    if not found:
        raise CasebenchError(
            f"There is no judge “{name}”. There are: {', '.join([*data.judges, *trained])}. To "
            "judge with a model, use `casebench refusal import` and `casebench refusal judge`."
        )
    return trained[found[0]]
