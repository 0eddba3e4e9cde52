"""The example files. Researchers try them or fill them in, and the demo is made from them."""

import csv
import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

FOLDER = Path(__file__).parent / "example_files"
ROWS_SHOWN = 3


@dataclass(frozen=True)
class Example:
    name: str
    advice: str

    def first_rows(self) -> list[list[str]]:
        """Return the header, and the rows that show the layout."""
        with (FOLDER / f"{self.name}.csv").open(encoding="utf-8", newline="") as file:
            return list(islice(csv.reader(file), ROWS_SHOWN + 1))


# Each of a study's possible goals has a file of its own name.
GOAL_EXAMPLES = {
    name: Example(name, advice)
    for name, advice in {
        "context": "Give each query a row in each condition, or give each condition a column. "
        "Workers read the query and its context, and never the condition’s name.",
        "factors": "Give each scenario (a vignette) a row. Its text has a column, and so has each "
        "detail that varies (a factor).",
        "pairs": "Give each pair of responses a row, or each query a row and each model a column. "
        "Workers see two responses in a random order, and never the models’ names.",
        "labels": "Give each thing to be labelled a row, with its text under “query”. The "
        "category is optional. You set the question and the answers afterwards.",
        "judge": "Give each thing to be rated a row. Leave out the response if the query itself is "
        "rated. If the file has your judge’s verdicts, give it again under Results once "
        "people have rated.",
    }.items()
}
RATINGS_EXAMPLE = Example("ratings", "Give each rating a row, with its worker and their answer.")
# The title of each of the other files.
TASK_LAYOUTS = {
    "tasks-wide": "A row for each query, a column for each condition",
    "tasks-fields": "A column for each Contextual Integrity field",
    "tasks-conversations": "A conversation for each task",
}
RATING_LAYOUTS = {"ratings-wide": "A row for each task, a column for each worker"}
EXAMPLES = [*GOAL_EXAMPLES, RATINGS_EXAMPLE.name, *TASK_LAYOUTS, *RATING_LAYOUTS]
CONTENT_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def example_file(name: str, extension: str) -> bytes:
    text = (FOLDER / f"{name}.csv").read_text(encoding="utf-8")
    if extension == "csv":
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        return text.replace("\n", "\r\n").encode("utf-8-sig")
    # Imported here because it loads numpy, which web processes do without.
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.worksheets[0]
    for row in csv.reader(io.StringIO(text)):
        sheet.append([cell or None for cell in row])
    for cells in sheet.columns:
        # In a column of text, Excel leaves 007 and 1-2 as they are typed.
        column = sheet.column_dimensions[cells[0].coordinate.removesuffix("1")]
        column.number_format = "@"
        column.width = min(60, 3 + max(len(str(cell.value)) for cell in cells))
        for cell in cells:
            cell.number_format = "@"
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
