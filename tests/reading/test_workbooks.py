import io
import random
import zipfile
from contextlib import suppress
from datetime import datetime

import pytest

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading import read_dataset
from tests.reading.saving import saved, workbook

SHEET = "xl/worksheets/sheet1.xml"
TASKS = [["query"], ["a"]]


def read(content, **options):
    return read_dataset(content, filename="book.xlsx", **options)


def texts(dataset):
    return [query.text for query in dataset.queries]


def edited(content, part, edit):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name == part else old.read(name))
    return file.getvalue()


def test_cells_are_read_as_excel_shows_them():
    cells = [7, 12.0, 0.1 + 0.2, True, datetime(2026, 2, 1), "two_x000D_\nlines"]  # noqa: DTZ001
    book = workbook(Data=[["query"], *([cell] for cell in cells)])
    book["Data"]["A2"].number_format = "000"

    dataset = read(saved(book))

    assert texts(dataset) == ["007", "12", "0.3", "true", "2026-02-01", "two\nlines"]
    assert "a date or time in 1 cell (A6)" in dataset.warnings[0]


def test_a_formula_gives_its_saved_result_or_else_its_text():
    content = saved(workbook(Data=[["query"], ["=1+1"], ["plain"], ["=2+2"], ["=3+3"]]))
    content = edited(content, SHEET, lambda xml: xml.replace(b"2+2</f><v />", b"2+2</f><v>4</v>"))

    dataset = read(content)

    assert texts(dataset) == ["=1+1", "plain", "4", "=3+3"]
    assert "Read 2 formulas (first at A2) as text" in dataset.warnings[0]


def test_an_error_cell_is_refused_with_its_place():
    with pytest.raises(CasebenchError, match='Row 3, column A: the cell shows the error "#NAME'):
        read(saved(workbook(Data=[*TASKS, ["#NAME?"]])))


def test_a_wrongly_stated_size_loses_no_rows():
    content = saved(workbook(Data=[*TASKS, ["b"]]))

    assert texts(read(edited(content, SHEET, lambda xml: xml.replace(b"A1:A3", b"A1:A1")))) == [
        "a",
        "b",
    ]


def test_the_sheet_with_known_columns_is_read():
    dataset = read(saved(workbook(Notes=[["Read this first"]], Empty=[], Data=TASKS)))

    assert (texts(dataset), dataset.warnings) == (["a"], ['Read the sheet "Data", not "Notes".'])


def test_of_two_likely_sheets_one_must_be_chosen():
    content = saved(workbook(Old=TASKS, New=[["query"], ["b"]]))

    with pytest.raises(CasebenchError, match='"Old", "New" could each hold the data'):
        read(content)
    with pytest.raises(CasebenchError, match='no sheet "Newer"'):
        read(content, sheet="Newer")
    assert texts(read(content, sheet="New")) == ["b"]


@pytest.mark.parametrize(
    ("part", "limit", "expected"),
    [
        (SHEET, "WORKBOOK", "MB once unpacked, the limit for a workbook"),
        (SHEET, "ELEMENTS", "over 1,000 XML elements"),
        ("xl/styles.xml", "STYLES", "over 1,000 elements of styles"),
    ],
)
def test_a_workbook_that_unpacks_to_too_much_is_refused(monkeypatch, part, limit, expected):
    monkeypatch.setattr(getattr(limits, limit), "most", 1000)
    content = edited(saved(workbook(Data=TASKS)), part, lambda xml: xml + b"<a/>" * 1000)

    with pytest.raises(CasebenchError, match=expected):
        read(content)


def test_a_far_off_row_is_refused_by_the_limit_on_rows(monkeypatch):
    monkeypatch.setattr(limits.ROWS, "most", 100)
    content = saved(workbook(Data=TASKS))

    with pytest.raises(CasebenchError, match="over 100 rows"):
        read(edited(content, SHEET, lambda xml: xml.replace(b'r="2"', b'r="999999999999"')))


def test_a_damaged_workbook_is_read_or_refused():
    content, generator = saved(workbook(Data=TASKS)), random.Random(6)
    read_whole = 0

    for part in [SHEET, "xl/workbook.xml", "xl/styles.xml", "[Content_Types].xml"] * 8:
        at = generator.randrange(400)
        with suppress(CasebenchError):
            read(edited(content, part, lambda xml, at=at: xml[:at] + xml[at + 9 :]))
            read_whole += 1

    assert read_whole < 32
