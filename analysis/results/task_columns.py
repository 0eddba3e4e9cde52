"""Add to a frame of ratings what their tasks vary: the levels of factors, or a pair's models.

Each function takes a frame with the columns `task` and `value`, as `counted_ratings` gives it.
"""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis.models.results import Row
from analysis.results.setups import matches_of, models_of
from annotation.models import Place, Study

# The columns that the statistics of factors read. A factor may have the name of any other.
FOR_FACTORS = ["value", "worker", "query", "group", "condition", "warm_up"]


def levels_by_task(study: Study) -> pd.DataFrame:
    """Return a column for each factor, with its levels in the study's order."""
    cells = dict(study.tasks.values_list("pk", "levels"))
    columns = {
        factor["name"]: pd.Categorical(
            [cell.get(factor["name"]) for cell in cells.values()],
            [level["name"] for level in factor["levels"]],
        )
        for factor in study.factors
    }
    return pd.DataFrame(columns, index=list(cells))


def with_levels(study: Study, ratings: pd.DataFrame) -> pd.DataFrame:
    """Return the frame that `analyse_factors` takes."""
    levels = levels_by_task(study).loc[ratings["task"]].set_axis(ratings.index)
    kept = [name for name in FOR_FACTORS if name in ratings and name not in levels]
    frame = pd.concat([ratings[kept], levels], axis="columns")
    return frame if _has_queries(study) else frame.assign(query="")


def _has_queries(study: Study) -> bool:
    """Whether the errors must allow for a sample of queries or vignettes.

    A file of ratings with nothing but factors has none. The statistics recognise a full design by
    themselves, but cannot know which combinations were ruled out.
    """
    # Imported here because it loads the REST framework, which other analyses do not need.
    from annotation.studies.vignettes import stand_for_themselves

    if study.ruled_out and stand_for_themselves(study):
        return False
    is_worded = any(level["wording"] for each in study.factors for level in each["levels"])
    if study.origin != Study.Origin.IMPORTED or is_worded:
        return True
    return study.queries.exclude(text="").exists()


def factor_options(study: Study) -> dict[str, Any]:
    """Return the `factors`, `references` and `interactions` that `analyse_factors` takes."""
    references = {factor["name"]: factor["reference"] for factor in study.factors}
    return {
        "factors": list(references),
        "references": references,
        "interactions": study.interactions,
    }


def with_pairs(study: Study, ratings: pd.DataFrame) -> pd.DataFrame:
    """Add `model_a`, `model_b`, their `match`, and `first_shown` if the frame has `place`.

    Any two models are always the same way round, so a task that has them the other way has its
    `value` and `first_shown` turned too. Its `answer` stays as it was stored.
    """
    matches, models = matches_of(study), models_of(study)
    codes = {match: code for code, match in enumerate(matches)}
    is_turned = ratings["task"].isin([pk for pk, own in models.items() if own not in codes])
    code_of = {pk: codes.get(own, codes.get(own[::-1])) for pk, own in models.items()}
    match = ratings["task"].map(code_of).to_numpy(int)
    names = pd.DataFrame(matches, columns=["model_a", "model_b"]).iloc[match]
    ratings = ratings.assign(
        match=pd.Categorical.from_codes(match, pd.Index([json.dumps(each) for each in matches])),
        value=ratings["value"].mask(is_turned, 1 - ratings["value"]),
        model_a=names["model_a"].to_numpy(),
        model_b=names["model_b"].to_numpy(),
    )
    if "place" not in ratings:
        return ratings
    sides = Place.objects.filter(task__study=study).exclude(first_shown="")
    side = ratings["place"].map(dict(sides.values_list("pk", "first_shown"))).astype(object)
    return ratings.assign(first_shown=side.mask(is_turned, side.map({"a": "b", "b": "a"})))


def by_match(ratings: pd.DataFrame) -> Iterator[tuple[Row, pd.DataFrame]]:
    """Yield each `model` and `opponent` with their ratings, or once all ratings if not of pairs.

    Every selection from one study's ratings gives the same matches in the same order.
    """
    if "match" not in ratings:
        yield {}, ratings
        return
    for match in ratings["match"].cat.categories:
        model, opponent = json.loads(match)
        yield {"model": model, "opponent": opponent}, ratings[ratings["match"] == match]


def mixes_models(ratings: pd.DataFrame) -> bool:
    """Whether a mean of these values would mix the win rates of different pairs of models."""
    return "match" in ratings and len(ratings["match"].cat.categories) > 1
