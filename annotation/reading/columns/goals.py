"""Find the columns that only the goal of a study explains: models' responses, and factors."""

import re

from annotation.reading.basics.records import fold_header
from annotation.reading.columns.matrices import is_side_column
from annotation.reading.columns.roles import (
    ANSWER_ROLES,
    ASKED,
    CONFLICTING_ROLES,
    Columns,
    is_prose,
)
from annotation.reading.columns.traits import FACTOR_PREFIX

# In "response_1" or "output_a", what remains would be no name for a model.
RESPONSE_AFFIX = re.compile(
    r"^(?:response|output|answer|completion)[\s_:.\-]+(?=\S\S)|"
    r"(?<=\S\S)[\s_:.\-]+(?:response|output|answer|completion)$",
    re.IGNORECASE,
)


def find_models(columns: Columns) -> None:
    """Beside a query, several columns of sentences are each one model's responses."""
    if not columns.has("query") or columns.has(*CONFLICTING_ROLES["model_response"], ASKED):
        return
    free = {at: name for at, name in columns.unknown() if not is_side_column(name)}
    found = [at for at in free if is_prose(columns.values_at(at))]
    # If other columns name the models, a column of responses may hold those of several.
    if any(re.fullmatch(r"model\w?", fold_header(free[at])) for at in free.keys() - found):
        return
    if found and len(found) + len(columns.positions("model_response")) > 1:
        columns.assign("model_response", found)
        columns.report.warn(f"Read each of {columns.quoted(found)} as one model's responses.")


def find_factors(columns: Columns) -> None:
    """The longest text that differs by row is the vignette. Columns that repeat are its factors."""
    if columns.has(*ANSWER_ROLES, ASKED, "context_field", "condition_context"):
        return
    values = {at: columns.values_at(at) for at, _ in columns.unknown()}
    repeating = [at for at, each in values.items() if 2 * len(set(each)) <= len(each)]
    texts = [at for at, each in values.items() if at not in repeating and is_prose(each)]
    if texts and not columns.has("context", "query", "messages"):
        longest = max(texts, key=lambda at: sum(map(len, values[at])))
        columns.assign("context", [longest])
        columns.report.warn(f"Read the column {columns.quoted([longest])} as the vignettes.")
    if columns.has("context") and not any(map(FACTOR_PREFIX.match, columns.plain)):
        full = [at for at in repeating if len(values[at]) == len(columns.sample)]
        columns.assign("factor", [at for at in full if len(set(values[at])) > 1])


FINDERS = {"pairs": find_models, "factors": find_factors}
