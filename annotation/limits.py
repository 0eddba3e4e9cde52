"""The most that each input may hold. `python -m tests.limits_page` lists these in docs/limits.md.

The planner's are in `analysis/stats/planning/`, which imports nothing from here. The lengths of
names are those of their columns in the database.
"""

from dataclasses import dataclass

from annotation.errors import CasebenchError

MB = 2**20
SCALES = {"MB": MB, "megapixels": 10**6}


@dataclass
class Limit:
    subject: str
    most: int
    unit: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.most / SCALES.get(self.unit.split()[0], 1):,.10g} {self.unit}"

    def message(self, what: str = "It") -> str:
        verb = "is" if self.unit == "MB" else "has"
        return f"{what} {verb} over {self}, the limit for {self.subject}. {self.advice}".strip()

    def check(self, amount: float, what: str = "It") -> None:
        if amount > self.most:
            raise CasebenchError(self.message(what))


SPLIT = "Split it into smaller files."
SHORTEN = "Shorten or split it."
AS_CSV = 'Save the sheet as "CSV UTF-8" and import that.'
IN_PARTS = "Import a part at a time."

FILE = Limit("a file", 500 * MB, "MB", SPLIT)
UNPACKED = Limit("a file", 500 * MB, "MB once unpacked", SPLIT)
# Python takes up to four bytes for a character, and over twenty times the size of some JSON.
IN_MEMORY = Limit("a file", 300 * MB, "MB in memory once read", SPLIT)
LINES = Limit("a file", 25_000_000, "lines", SPLIT)
# This holds for one item of a JSON list too.
LINE = Limit("a line", 10_000_000, "characters", SHORTEN)
FILES = Limit("a zip or folder", 20_000, "files", "Leave out those that are not needed.")
# An upload waits in one row of the database.
UPLOAD = Limit("an upload", 250 * MB, "MB once compressed", "Split it, or use the command.")

ROWS = Limit("a table", 2_000_000, "rows", SPLIT)
COLUMNS = Limit("a table", 20_000, "columns", "Remove those not needed.")
CELLS = Limit("a table", 50_000_000, "cells", SPLIT)
# This is below the csv module's own limit, which is global to the process and so is left alone.
CELL = Limit("a cell", 100_000, "characters", SHORTEN)
NESTING = Limit("a table", 20, "levels of nesting", "Flatten it.")
TASKS = Limit("an import", 200_000, "tasks", SPLIT)
RATINGS = Limit("an import", 2_000_000, "ratings", SPLIT)
WORKERS = Limit("an import", 200_000, "workers", SPLIT)
CONDITIONS = Limit("an import", 1_000, "conditions", "Check which column names them.")
# These files are held whole, and not read a row at a time.
HELD_ROWS = Limit("a file of responses, verdicts or submissions", 300_000, "rows", IN_PARTS)
OUTPUTS = Limit(HELD_ROWS.subject, 1_000_000, "judges’ outputs", IN_PARTS)

# openpyxl keeps some hundreds of bytes for an element, and far more for one of a style.
WORKBOOK = Limit("a workbook", 200 * MB, "MB once unpacked", AS_CSV)
ELEMENTS = Limit("a workbook", 5_000_000, "XML elements (about two to a cell)", AS_CSV)
STYLES = Limit("a workbook", 500_000, "elements of styles", AS_CSV)

IMAGE = Limit("an image", 20 * MB, "MB", "Scale it down.")
PIXELS = Limit("an image", 50_000_000, "megapixels", "Scale it down.")
TASK_IMAGES = Limit("a task", 10, "images")
# A larger image is scaled down, so that phones load it quickly and judges' providers accept it.
STORED_PIXELS = 4_000_000
STORED_SIDE = 8_000
STORED_BYTES = 7 * MB // 2

ARCHIVE = Limit("an archive", 1024 * MB, "MB")
ARCHIVE_UNPACKED = Limit("an archive", 4096 * MB, "MB once unpacked")
RECORDS = Limit("an archive", 20_000_000, "records")
RECORD = Limit("an archive", 32 * MB, "MB in one record or image")
# A query's record is a text and its metadata.
QUERY_RECORD = Limit("an archive", 16 * MB, "MB in one query")

SMALL_FILE = Limit("a settings file or prompt", MB, "MB")
TRAINED_JUDGE = Limit("a trained judge", 50 * MB, "MB")
BODY = Limit("a form or JSON body", 5 * MB // 2, "MB", "Send data as an uploaded file.")
FIELDS = Limit("a form or JSON body", 1_000, "form fields")
VALUES = Limit("JSON bodies and settings", 50_000, "values")
DEPTH = Limit("JSON bodies and settings", 30, "levels of nesting")
# No form or settings file holds this much, so every study that was ever stored is within it.
SETTING = Limit("an archive", BODY.most, "characters in one setting")
DECISIONS = Limit("one request", 1_000, "workers to decide on")
INVITATIONS = Limit("one request", 10_000, "invitations")

IMAGES = Limit("a study", 2_000, "images")
ALL_IMAGES = Limit("a study", 500 * MB, "MB of images", "Scale them down, or save photos as JPEG.")
OTHER_QUESTIONS = Limit("a study", 40, "other questions")
DISTINCT_ANSWERS = Limit("the primary question", 1_000, "different answers")
# This allows a slider from -100 to 100.
ANSWERS = Limit("a slider or another question", 201, "answers")
CHECKS = Limit("a study", 10_000, "checks")
ATTRIBUTES = Limit("a study", 10, "attributes from the link")
SCREENER = Limit("a study", 10, "screening questions")
QUOTAS = Limit("a study", 100, "quotas")
RATINGS_PER_TASK = Limit("a study", 10_000, "ratings per task")
TASKS_PER_WORKER = Limit("a study", 1_000, "tasks per worker")
FACTORS = Limit("a design", 20, "factors")
LEVELS = Limit("a design", 50, "levels of one factor")
RULED_OUT = Limit("a design", 100, "combinations ruled out")
VIGNETTES = Limit("a design", 20_000, "vignettes", "Ask for fewer.")
PAIRS = Limit("a design", 50_000, "pairs", "Pair each model with a baseline, or use fewer queries.")
DESIGN_TEXT = Limit("a design", 100_000_000, "characters in all", "Shorten the texts.")

FREE_TEXT = Limit("a worker’s text", 2_000, "characters in an answer")
FEEDBACK = Limit("a worker’s text", 5_000, "characters of feedback")
