"""The row editors for factors, for groups of workers, and for choices by category or condition."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from annotation.admin.question_fields import ANSWER, AnswersField, Row
from annotation.admin.rows import RowsField
from annotation.errors import CasebenchError
from annotation.factors import describe_cell
from annotation.studies.question_rules import about_question
from annotation.text.setting_lines import read_lines
from annotation.worker_groups import Quota

# One factor's level, or one attribute's value.
TERM = {"name": str, "value": str}


class _AsStored(RowsField):
    def to_rows(self, stored: Any) -> list[Any]:
        return list(stored)

    def from_rows(self, rows: list[Any]) -> Any:
        return rows


class FactorsField(_AsStored):
    editor = "factors"
    shape = {"name": str, "levels": [{"name": str, "wording": str}], "reference": str}

    def from_rows(self, rows: list[Row]) -> list[Row]:
        return [
            row | {"levels": [level for level in row["levels"] if any(level.values())]}
            for row in rows
        ]

    def describe_row(self, row: Row) -> str:
        levels = (
            each["name"] + (f" (“{each['wording']}”)" if each["wording"] else "")
            for each in row["levels"]
        )
        return f"{row['name']}: {', '.join(levels)}, against {row['reference']}"


def _terms(cell: Mapping[str, str]) -> list[Row]:
    return [{"name": name, "value": value} for name, value in sorted(cell.items())]


def _cell(terms: Sequence[Row]) -> dict[str, str]:
    names = [term["name"] for term in terms]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise CasebenchError(f"One row names “{repeated[0]}” twice. Give each a row of its own.")
    return {term["name"]: term["value"].strip() for term in terms}


class RuledOutField(RowsField):
    editor = "ruled_out"
    shape = [TERM]

    def to_rows(self, stored: Sequence[Mapping[str, str]]) -> list[list[Row]]:
        return list(map(_terms, stored))

    def from_rows(self, rows: list[list[Row]]) -> list[dict[str, str]]:
        return [_cell(row) for row in rows if row]

    def describe_row(self, row: list[Row]) -> str:
        return describe_cell(_cell(row))


class InteractionsField(_AsStored):
    editor = "interactions"
    shape = [str]

    def from_rows(self, rows: list[list[str]]) -> list[list[str]]:
        return list(filter(None, rows))

    def describe_row(self, row: list[str]) -> str:
        return " × ".join(row)


class ScreenerField(_AsStored):
    editor = "screener"
    shape = {"name": str, "question": str, "answers": [ANSWER], "accepted": [str]}

    def from_rows(self, rows: list[Row]) -> list[Row]:
        questions = []
        for number, row in enumerate(rows, start=1):
            with about_question(row, number):
                questions.append(row | {"answers": AnswersField().from_rows(row["answers"])})
        return questions

    def describe_row(self, row: Row) -> str:
        answers = ", ".join(map(AnswersField().describe_row, row["answers"]))
        accepted = ", ".join(row["accepted"]) or "any"
        return f"{row['question']} [{row['name']}, accepted: {accepted}] {answers}"


class LinkAttributesField(_AsStored):
    editor = "link_attributes"
    shape = str

    def from_rows(self, rows: list[str]) -> list[str]:
        return list(filter(None, rows))

    def describe_row(self, row: str) -> str:
        return row


class PlannedGroupsField(LinkAttributesField):
    editor = "planned_groups"


class QuotasField(RowsField):
    editor = "quotas"
    shape = {"group": [TERM], "percent": str}

    def to_rows(self, stored: Sequence[Quota]) -> list[Row]:
        return [
            {"group": _terms(each["group"]), "percent": str(each["percent"]).removesuffix(".0")}
            for each in stored
        ]

    def from_rows(self, rows: list[Row]) -> list[Quota]:
        try:
            return [Quota(group=_cell(row["group"]), percent=float(row["percent"])) for row in rows]
        except ValueError:
            raise CasebenchError("Give every quota its percentage.") from None

    def describe_row(self, row: Row) -> str:
        return f"{describe_cell(_cell(row['group']))}, at most {row['percent']}%"


class ChoiceByNameField(RowsField):
    """Gives some categories, or some conditions, one choice each. It is stored as lines."""

    editor = "choice_by_name"
    shape = TERM

    def offer(self, noun: str, names: Sequence[str], what: str, values: Mapping[str, str]) -> None:
        offered = {"noun": noun, "names": names, "what": what, "values": list(values.items())}
        self.widget.attrs["data-offered"] = json.dumps(offered)

    def to_rows(self, stored: str) -> list[Row]:
        return [{"name": name, "value": value} for name, value in read_lines(stored)]

    def from_rows(self, rows: list[Row]) -> str:
        filled = [row for row in rows if any(row.values())]
        if not all(all(row.values()) for row in filled):
            raise CasebenchError("Choose from both menus in each row, or remove the row.")
        return "\n".join(f"{row['name']} = {row['value']}" for row in filled)

    def describe_row(self, row: Row) -> str:
        return f"{row['name']}: {row['value']}"
