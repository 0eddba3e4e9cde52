"""The command that plans a study, with a subcommand for each of the planner's methods."""

from typing import Any

from django.db import transaction

from analysis.planner import plans
from analysis.planner.from_study import plannable_tasks
from analysis.planner.inputs import PlanInputs, form_field
from analysis.planner.methods import METHODS
from analysis.planner.stored import PlanResult
from analysis.planner.wording import money
from analysis.presentation.numbers import percent
from annotation.backups.upgrading import prepare_database
from annotation.errors import CasebenchError
from annotation.management.base import CommandWithActions, find_study
from annotation.management.form_options import add_option, flag_for

# Each subcommand has its help, and the inputs that it requires because a default would be a guess.
SUBCOMMANDS = {
    "designs": ("the three designs side by side, with one recommended", "difference max_queries"),
    "study": (
        "the test over all queries; leave out --ratings-per-task or --difference to solve for it",
        "queries",
    ),
    "proportions": ("one query, two conditions", "p1 p2"),
    "anova": ("one query, several conditions", "effect_size conditions"),
    "kruskal": ("one query, Kruskal-Wallis by simulation", "rates"),
    "counts": ("a count for each query, from a pilot", "pilot"),
    "interval": ("labels with an interval of a given width", "width"),
    "pooled": ("pooled labels with an interval of a given width", "width"),
    "majority": ("labels whose majority is right with a given chance", "agreement"),
    "budget": ("the most powerful design within a budget", "budget difference max_queries"),
    "cheapest": ("the cheapest design that reaches a power", "difference max_queries"),
    "cost": ("the cost and power of a design", "difference queries ratings_per_task"),
    "factors": ("the workers and vignettes to find a level's effect", "difference levels"),
    "pairs": ("a study of pairs of responses", "difference queries"),
    "worker-groups": ("a difference between two groups of workers", "difference queries"),
}
# `plan study` solves for whichever of these inputs is left out, with the method beside it.
SOLVABLE = {"ratings_per_task": "study-ratings", "difference": "study-difference"}
# These are required only if no study's tasks can supply them.
FROM_TASKS = {"queries", "max_queries", "levels"}


class Command(CommandWithActions):
    help = "Work out how many ratings to buy, with what power and at what cost."
    action_metavar = "METHOD"
    # Most plans need no database.
    prepares_database = False

    def add_actions(self) -> None:
        for method, (purpose, required) in SUBCOMMANDS.items():
            parser = self.add_action(method, purpose, slug=False)
            names, without_default = METHODS[method].inputs, required.split()
            if method == "study":
                names.append("power")
                without_default += SOLVABLE
            for name in names:
                field = form_field(method, name)
                text = f"{field.label}. {field.help_text}"
                if field.required and name not in without_default:
                    text += f" ({field.initial})"
                # The defaults are filled in later, since a study's own settings come before them.
                is_required = name in required.split() and name not in FROM_TASKS
                add_option(parser, name, field, default=None, required=is_required, help=text)
            if METHODS[method].sizes_headline_test:
                parser.add_argument(
                    "--simulate", type=int, metavar="TRIALS", help="confirm with the real test"
                )
            parser.add_argument("--save", metavar="NAME", help="store the plan under this name")
            parser.add_argument(
                "--apply", metavar="SLUG", help="plan for this draft, store the plan and apply it"
            )

    def do_other(self, **options: Any) -> None:
        # Imported here, so that --help does not wait for SciPy.
        from analysis.planner.compute import complete_inputs, compute_plan, simulate_plan

        given = {name: value for name, value in options.items() if value is not None}
        method = _method(given)
        if given.keys() & {"pilot", "save", "apply"}:
            prepare_database()
        study = find_study(given["apply"]) if "apply" in given else None
        for name in FROM_TASKS.intersection(SUBCOMMANDS[given["action"]][1].split()):
            if name not in given and not (study and plannable_tasks(study).exists()):
                raise CasebenchError(f"Give {flag_for(name)}, or --apply to a study with tasks.")
        pilot = find_study(given["pilot"]) if "pilot" in given else None
        inputs = complete_inputs(method, given, study)
        stored = compute_plan(method, inputs, pilot, study, label_for=flag_for)
        result, simulation = PlanResult.read(stored), None
        document = {"method": method, "inputs": inputs, **stored}
        if "simulate" in given:
            with self.progress() as report:
                simulation = document["simulation"] = simulate_plan(
                    PlanInputs.read(method, inputs), result, trials=given["simulate"], report=report
                )
        notes = list(result.notes)
        if study or "save" in given:
            with transaction.atomic():
                plan = plans.save_plan(
                    method=method,
                    inputs=inputs,
                    result=stored,
                    name=given.get("save", ""),
                    simulation=simulation,
                    by=None,
                )
                if study:
                    notes += plans.apply_plan(plan=plan, study=study, by=None)
        self.warn(*notes)
        self.answer(
            document | {"notes": notes},
            *_design_lines(PlanInputs.read(method, inputs), result),
            *_lines(result, simulation),
        )


def _method(given: dict[str, Any]) -> str:
    method: str = given["action"]
    missing = [name for name in SOLVABLE if name not in given]
    if method != "study" or not missing:
        return method
    if len(missing) > 1:
        raise CasebenchError("Give --difference, --ratings-per-task or both.")
    return SOLVABLE[missing[0]]


def _design_lines(inputs: PlanInputs, result: PlanResult) -> list[str]:
    lines = []
    for row in result.designs:
        mark = " (recommended)" if row["design"] == result.recommended else ""
        lines += [
            f"{row['title']}{mark}: {percent(row['power'])} power for "
            f"{money(inputs, row['cost'])}, with {row['recruits']:,} workers to recruit",
            f"  {row['size']}",
            f"  {row['assumes']}",
        ]
    lines += [f"{row['title']} is not possible. {row['problem']}" for row in result.unavailable]
    if not lines:
        return []
    why = f"Why --design {result.recommended}: {result.reason}"
    return [*lines, "", why, "", f"The plan for --design {result.design}:"]


def _lines(result: PlanResult, simulation: dict[str, Any] | None) -> list[str]:
    lines = [result.headline, *(f"  {label}: {value}" for label, value in result.figures)]
    if simulation:
        span = " to ".join(percent(simulation[end]) for end in ("power_low", "power_high"))
        trials, power = simulation["trials"], percent(simulation["power"])
        lines.append(f"  Power in {trials:,} simulations: {power} ({span})")
    lines += [
        f"  {row['change'].capitalize()}: {row['queries']:,} queries, {row['ratings_per_task']} "
        f"ratings per task, {row['tasks_per_worker']} tasks per worker: {percent(row['power'])} "
        f"for {row['cost']:,.2f}"
        for row in result.tradeoffs
    ]
    if result.unresolved:
        queries = ", ".join(row["query"] for row in result.unresolved)
        lines.append(f"  Not resolved within the cap: {queries}")
    return [*lines, f"This powers {result.powers}.", "", result.paragraph]
