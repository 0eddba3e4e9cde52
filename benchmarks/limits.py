"""How soon is an input past a limit refused, and how much memory do the largest ones need?

python -m benchmarks.limits [past] [earlier] [within] [--only WORDS] [--commit b9a3490]

Each input goes once through the `casebench` command, whose start is included. `earlier` gives the
inputs that once ran out of memory to that commit too. A run is stopped at 3 GB, and one past a
limit after 10 s of CPU time. `within` takes some minutes, so it runs only if it is named.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from annotation import limits
from annotation.limits import MB, Limit
from benchmarks.installation import scratch_installation
from benchmarks.limits_files import (
    Writer,
    archive,
    empty,
    image,
    many_files,
    parquet,
    text,
    workbook,
)
from tests.processes import CHECKOUT, COMMAND, Installation

MOST_BYTES, MOST_SECONDS = 3 * 2**30, 10
COMMANDS = {
    "import": "import FILE --study SLUG",
    "images": "images pictures FILE",
    "archive": "archive restore FILE --study SLUG",
    "settings": "settings load FILE --study SLUG",
    "refusal": "refusal import FILE --study SLUG",
    "judge": "judge import FILE --study pictures --name m --method binary",
}


class Case(NamedTuple):
    name: str
    # The key of a command, and the file's name.
    how: str
    write: Writer
    # The refusal must name this. Without it, the input must be accepted.
    limit: Limit | None = None


def past(limit: Limit, how: str, write: Writer) -> Case:
    return Case(f"{limit} ({how.split()[1]})", how, write, limit)


CSV, JSONL, XLSX, YAML = "import a.csv", "import a.jsonl", "import a.xlsx", "settings a.yaml"
RATED, SETTINGS = "query,worker,answer\n", "casebench_settings: 1\n"
WIDE = "query," + ",".join(f"rater{number}" for number in range(999)) + "\n"
ANSWERED = "query_id,query,model,response,label\n"
SHEET_ROW = "<row><c><v>{0}</v></c></row>"


def long_queries(path: Path) -> None:
    query = '{{"id": {0}, "key": "q{0}", "text": "' + "a" * 30 * MB + '"}}\n'
    archive("records/queries.jsonl", query, 110)(path)


def design(slots: int, vignettes: int) -> Writer:
    levels = ", ".join(f"{{name: l{at}, wording: w{at}{'x' * 90}}}" for at in range(30))
    factors = "".join(f"- {{name: {name}, levels: [{levels}]}}\n" for name in "abc")
    start = f"{SETTINGS}vignettes: {vignettes}\nfactors:\n{factors}vignette_query: A {{b}} {{c}}"
    return text(start, " {a}", slots)


EARLIER = [
    Case(
        "CSV of 10 million ratings",
        CSV,
        text(WIDE, "q{0}" + ",1" * 999 + "\n", 10_000),
        limits.RATINGS,
    ),
    Case("Archive with 110 queries of 30 MB", "archive a.zip", long_queries, limits.QUERY_RECORD),
    Case("One line of 150 MB", JSONL, text('{"query": [', "{},", 50 * MB, "1]}"), limits.LINE),
    Case(
        "50 million lines in a fence",
        CSV,
        text("```\nquery\n", "ab\n", 50_000_000, "```"),
        limits.LINES,
    ),
    Case("Workbook of 2,001,000 rows", XLSX, workbook("", SHEET_ROW, 2_001_000), limits.ELEMENTS),
    Case(
        "Workbook with a row of 4 million cells",
        XLSX,
        workbook("<row>", "<c/>", 4_000_000, "</row>"),
        limits.COLUMNS,
    ),
    Case(
        "JSON list of 2,000,001 objects",
        "import a.json",
        text("[", '{{"query": "q{0}"}},', 2_000_000, '{"query": "a"}]'),
        limits.ROWS,
    ),
    Case("One cell of 400 MB", CSV, text("query\n", "a", 400 * MB), limits.LINE),
    Case("A file of 4 GB", CSV, empty(4096 * MB), limits.FILE),
]
PAST = [
    past(limits.UNPACKED, "import a.csv.gz", text("query\n", "a\n", 250 * MB)),
    past(limits.UNPACKED, "import a.parquet", parquet(90_000, 100_000)),
    past(limits.IN_MEMORY, CSV, text("query\n", "{0}" + "a" * 9_000 + "🙂\n", 9_000)),
    past(
        limits.IN_MEMORY,
        JSONL,
        text("", '{{"query": "q", "context": [{0}' + ",[]" * 9_000 + "]}}\n", 900),
    ),
    past(limits.ROWS, CSV, text("query\n", "q{0}\n", 2_000_001)),
    past(limits.COLUMNS, CSV, text("query", ",c{0}", 20_000)),
    past(limits.CELLS, CSV, text(WIDE, "q" + "," * 999 + "\n", 50_001)),
    past(limits.CELL, CSV, text("query\n", "a", 100_001)),
    past(limits.TASKS, CSV, text("query\n", "q{0}\n", 200_001)),
    past(limits.WORKERS, CSV, text(RATED, "q,w{0},yes\n", 200_001)),
    past(limits.CONDITIONS, CSV, text("query,condition\n", "q,c{0}\n", 1_001)),
    past(limits.DISTINCT_ANSWERS, CSV, text(RATED, "q,w{0},{0}\n", 1_001)),
    past(limits.WORKBOOK, XLSX, workbook("", " ", 200 * MB)),
    past(limits.HELD_ROWS, "refusal a.csv", text(ANSWERED, "{0},q{0},m,No.,0\n", 300_001)),
    past(limits.HELD_ROWS, "judge a.jsonl", text("", '{"task_id": "a", "m": 1}\n', 300_001)),
    past(limits.FILES, "images a.zip", many_files(20_001)),
    past(limits.IMAGE, "images a.png", empty(20 * MB + 1)),
    past(limits.PIXELS, "images a.png", image(10_000, 5_001)),
    past(limits.ARCHIVE, "archive a.zip", empty(1024 * MB + 1)),
    past(limits.RECORDS, "archive a.zip", archive("records/places.jsonl", "{}\n", 20_000_001)),
    past(limits.SMALL_FILE, YAML, text(SETTINGS, "#", MB)),
    past(limits.VALUES, YAML, text(f"{SETTINGS}answers: [", "a,", 50_000, "]")),
    past(limits.DEPTH, YAML, text(f"{SETTINGS}answers: ", "[", 100_000)),
    past(limits.DESIGN_TEXT, YAML, design(60, 20_000)),
]
WITHIN = [
    Case(
        "200,000 tasks of 700 characters",
        CSV,
        text("query,context\n", "q{0},{0}" + "a" * 700 + "\n", 200_000),
    ),
    Case("2,000,000 ratings of 50,000 tasks", CSV, text(RATED, "q{2},w{1},yes\n", 1_999_999)),
    Case(
        "200,000 ratings, each with its own task and worker",
        JSONL,
        text("", '{{"query": "q{0}", "worker": "w{0}", "answer": 1}}\n', 200_000),
    ),
    Case(
        "Workbook of 4,900,000 elements",
        XLSX,
        workbook("", "<row><c><v>{0}</v></c>" + "<c/>" * 46 + "</row>", 100_000),
    ),
    Case(
        "300,000 responses of 200 characters",
        "refusal a.csv",
        text(ANSWERED, "{0},q{0},m,{0}" + "word " * 40 + ",0\n", 299_999),
    ),
    Case("Transparent image of 50 megapixels", "images a.png", image(10_000, 5_000)),
    Case("20,000 vignettes of 4,700 characters", YAML, design(48, 20_000)),
]


def measure(site: Installation, case: Case, file: Path, slug: str) -> tuple[str, bool]:
    """Return the figures and the outcome in words, and whether that is the right outcome."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        if case.limit:
            resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))

    given = {"FILE": str(file), "SLUG": slug}
    arguments = [given.get(word, word) for word in COMMANDS[case.how.split()[0]].split()]
    with tempfile.TemporaryFile("w+") as output:
        streams = {"stdout": output, "stderr": output}
        process = subprocess.Popen(
            [COMMAND, *arguments], env=site.environment, preexec_fn=cap, **streams
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        said = output.read().strip()
    outcome = "refused" if process.returncode else "accepted"
    if os.WIFSIGNALED(process.returncode):
        outcome = "stopped"
    elif "Traceback" in said:
        outcome = "no memory" if "MemoryError" in said else "crashed"
    is_right = f"over {case.limit}" in said if case.limit else outcome == "accepted"
    if not is_right and site.environment["PYTHONPATH"] == str(CHECKOUT):
        outcome += f": {said[-200:]}"
    cpu = usage.ru_utime + usage.ru_stime
    return f"{cpu:>7.1f}{usage.ru_maxrss / 1024:>7.0f}  {outcome:<10}", is_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["earlier", "past"], metavar="PART")
    parser.add_argument("--only", default="", help="the cases with these words in their names")
    parser.add_argument("--commit", default="b9a3490", help="(%(default)s, release 0.1.0)")
    options = parser.parse_args()
    parts, wrong = {"earlier": EARLIER, "past": PAST, "within": WITHIN}, 0
    with ExitStack() as stack:
        now = stack.enter_context(scratch_installation())
        # It starts empty, because the earlier code would refuse a database made by today's.
        earlier = Installation(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        code = subprocess.check_output(["git", "archive", options.commit], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", earlier.folder], input=code, check=True)
        now.environment["PYTHONPATH"] = str(CHECKOUT)
        earlier.environment["PYTHONPATH"] = str(earlier.folder)
        (now.folder / "tasks.csv").write_text("query,image,alt\nWhat is it?,a.png,A square\n")
        now.json("import", "tasks.csv", "--study", "pictures")
        for part in options.parts:
            sides = [now, earlier] if part == "earlier" and options.commit != "HEAD" else [now]
            titles = zip(sides, ("now", options.commit), strict=False)
            print(f"{part:<54}" + "".join(f"  CPU s     MB  {title:<10}" for _, title in titles))
            assert sides[-1].run("migrate").returncode == 0
            for number, case in enumerate(parts[part]):
                if options.only not in case.name:
                    continue
                file = now.folder / case.how.split()[1]
                # It has a process of its own, because a child's peak memory starts at its parent's.
                writer = multiprocessing.get_context("fork").Process(target=case.write, args=[file])
                writer.start()
                writer.join()
                results = [measure(side, case, file, f"{part}-{number}") for side in sides]
                print(f"{case.name:<54}" + "".join(said for said, _ in results), flush=True)
                wrong += not results[0][1]
                file.unlink()
    raise SystemExit(f"{wrong} inputs had the wrong outcome." if wrong else 0)


if __name__ == "__main__":
    main()
