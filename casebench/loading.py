"""Read a ratings export or an archive into the frame that the statistics take."""

import io
import json
import warnings
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import stats
from analysis.stats.answers import PAIR_VALUES
from analysis.stats.coded import pairing_keys
from annotation.errors import CasebenchError
from annotation.reading import read_table

IN_AN_ARCHIVE = "tables/ratings.csv"
NEEDED = ["task_id", "query_id", "condition", "worker", "answer", "counted"]
# These are passed on where the file has any value in them.
KEPT = ["category", "group", "model", "model_a", "model_b", "first_shown", "warm_up", "position"]
OWN = {*KEPT, "query", "task", "condition", "worker", "answer", "value", "pairing"}
FACTOR, ATTRIBUTE, ANSWER = "factor_", "attribute_", "answer_"
# What can differ between the tasks of one query in one condition, besides the factors' levels.
SHOWN = ["model", "response", "model_a", "response_a", "model_b", "response_b"]


def load(path: str | Path, *, follow_ups: bool = False) -> pd.DataFrame:
    """Return the counted ratings, with `query`, `condition`, `worker` and `value`.

    As in the report, unsure answers follow the study's rule, and ratings that were added after a
    look at the results are left out, unless `follow_ups` is true.
    """
    rows, records = _read(Path(path))
    rows = rows[_is_true(rows["counted"])]
    if rows.empty:
        raise CasebenchError(f"{path} has no counted ratings.")
    # Every row states the study's settings. An older export lacks the newer ones.
    study: dict[Any, str] = rows.iloc[0].to_dict()
    keys = pairing_keys(*_tasks(rows, records.get("tasks")))
    rows = rows.assign(pairing=rows["task_id"].map(keys))
    if "model_a" in rows:
        rows = _one_way_round(rows)
    if not follow_ups and "follow_up" in rows and (added := _is_true(rows["follow_up"])).any():
        message = f"Left out {added.sum():,} ratings that were added after a look at the results."
        warnings.warn(message, stacklevel=2)
        rows = rows[~added]
    ratings = _with_values(_columns(rows), study).reset_index(drop=True)
    ratings.attrs["circumstances"] = {
        "graded": bool(study.get("scale")),
        "covariate": "warm_up" if "warm_up" in ratings else None,
        "margin": float(study.get("margin") or 0) or None,
        "share_at_look": float(study.get("share_at_look") or 0) or None,
        "tasks_per_worker": int(study.get("most_tasks_per_worker") or 0) or None,
    }
    if factors := json.loads(study.get("factors") or "[]"):
        _note_factors(ratings, factors, study)
        ratings.attrs["model"]["has_queries"] = _has_queries(rows, factors, records)
    return ratings


def _read(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the ratings' cells as text, and an archive's tasks, queries and results."""
    records: dict[str, Any] = {}
    if path.is_dir() or path.suffix.lower() == ".zip":
        try:
            folder = path if path.is_dir() else zipfile.Path(io.BytesIO(path.read_bytes()))
            content, name = (folder / IN_AN_ARCHIVE).read_bytes(), IN_AN_ARCHIVE
            for each in ("tasks", "queries"):
                lines = (folder / f"records/{each}.jsonl").read_bytes().splitlines()
                records[each] = pd.DataFrame([json.loads(line) for line in lines])
            if (folder / "results.json").exists():
                records["results"] = json.loads((folder / "results.json").read_bytes())
        except (zipfile.BadZipFile, KeyError, FileNotFoundError):
            raise CasebenchError(f"{path} is not the archive of a study with ratings.") from None
    else:
        content, name = path.read_bytes(), path.name
    table = read_table(content, name)
    if missing := [column for column in NEEDED if column not in table.header]:
        raise CasebenchError(
            f"{path} is not a ratings export, since it has no column “{missing[0]}”. Import it "
            "into a study, and export that study’s ratings."
        )
    texts = [[_as_text(cell) for cell in cells] for _, cells in table.rows]
    return pd.DataFrame(texts, columns=list(table.header), dtype=object), records


def _as_text(cell: object) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return json.dumps(cell, default=str)


def _is_true(cells: pd.Series) -> pd.Series:
    return cells.str.lower() == "true"


def _tasks(rows: pd.DataFrame, records: pd.DataFrame | None) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each task, and the columns that hold its responses and levels."""
    if records is not None:
        # These also tell responses apart whose texts were left out.
        rated = records[records["halt"] != "warm-up"].set_index("key")
        tasks = rated.map(lambda cell: json.dumps(cell, sort_keys=True))
        shown = list(tasks.columns.intersection(["response", "response_b", "levels"]))
    else:
        tasks = rows.drop_duplicates("task_id").set_index("task_id")
        tasks["query"] = tasks["query_id"]
        shown = [name for name in tasks.columns if name in SHOWN or name.startswith(FACTOR)]
    return tasks, shown


def _one_way_round(rows: pd.DataFrame) -> pd.DataFrame:
    """Turn each two models the way that most of their tasks have them, as the report does."""
    a, b = (rows[f"model_{side}"].replace("", side) for side in "ab")
    matches = list(zip(a, b, strict=True))
    tasks = Counter(dict(zip(rows["task_id"], matches, strict=True)).values())
    is_turned = pd.Series([(tasks[x, y], y) < (tasks[y, x], x) for x, y in matches], rows.index)
    sides = {
        name: rows[name].mask(is_turned, rows[name].replace({"a": "b", "b": "a"}))
        for name in ("answer", "first_shown")
    }
    return rows.assign(model_a=a.mask(is_turned, b), model_b=b.mask(is_turned, a), **sides)


def _note_factors(ratings: pd.DataFrame, factors: list[Any], study: dict[Any, str]) -> None:
    """Put each factor's levels in the study's order, and note the model that the report fits."""
    names = {each["name"]: each["name"] for each in factors}
    names |= {name: FACTOR + name for name in names if FACTOR + name in ratings}
    for each in factors:
        name = names[each["name"]]
        ratings[name] = pd.Categorical(ratings[name], [level["name"] for level in each["levels"]])
    references = {names[each["name"]]: each["reference"] for each in factors}
    interactions = json.loads(study["interactions"] or "[]")
    ratings.attrs["model"] = {
        "references": references,
        "interactions": [[names.get(name, name) for name in pair] for pair in interactions],
    }


def _has_queries(rows: pd.DataFrame, factors: list[Any], records: dict[str, Any]) -> bool:
    """Say whether the errors must allow for a sample of queries or vignettes."""
    if (fitted := records.get("results", {}).get("factor_analysis")) and not fitted["reason"]:
        # Only the study knew whether the missing combinations were ruled out or not drawn.
        return fitted["queries"] is not None
    is_worded = any(level["wording"] for each in factors for level in each["levels"])
    return is_worded or any(records["queries"]["text"] if records else rows["query"])


def _columns(rows: pd.DataFrame) -> pd.DataFrame:
    names = {"query_id": "query", "task_id": "task"}
    names |= {name: name for name in ("condition", "worker", "answer")}
    names |= {name: name for name in [*KEPT, "pairing"] if name in rows and any(rows[name])}
    for column in rows.columns:
        if column.startswith((FACTOR, ATTRIBUTE)):
            short = column.partition("_")[2]
            names[column] = column if short in {*OWN, *names.values()} else short
        elif column.startswith(ANSWER):
            names[column] = column
    ratings = rows[list(names)].rename(columns=names)
    ratings = ratings.mask(ratings == "")
    return ratings.astype({name: float for name in ("warm_up", "position") if name in ratings})


def _with_values(ratings: pd.DataFrame, study: dict[Any, str]) -> pd.DataFrame:
    if "model_a" in study:
        return ratings.assign(value=ratings["answer"].map(PAIR_VALUES))
    written = study.get("scale", "")
    scale = json.loads(written) if written.startswith("[") else written.split()
    if not scale and not study.get("positive_answer"):
        raise CasebenchError(
            "The study does not say what its answers mean. Name its positive answer or make it a "
            "scale, and export it again."
        )
    positive = [study["positive_answer"], *json.loads(study.get("also_positive") or "[]")]
    unsure = [study["unsure_answer"]] if study.get("unsure_answer") else []
    return stats.answer_values(
        ratings,
        answers=[*scale, *unsure] if scale else sorted({*ratings["answer"], *positive, *unsure}),
        positive=None if scale else positive,
        unsure=unsure,
        rule=study.get("unsure_rule") or "leave_out",  # type: ignore[arg-type]
    )
