"""Does a reader ever answer with anything but an import or a clear refusal?

pip install atheris
python -m benchmarks.fuzz READER [--minutes 10] [--faults FOLDER]

The minutes are CPU time. The first input of each distinct fault is saved with its traceback.
"""

import argparse
import os
import resource
import shutil
import signal
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random

import atheris
import django

from benchmarks.fuzz.mutations import mutate

READERS = ("tables", "archives", "settings", "images", "benchmarks", "outputs")
SLOW_SECONDS = 20
MEMORY_BYTES = 4 * 2**30


class TooSlowError(BaseException):
    """No reader may take this for a damaged file, so it is not an `Exception`."""


def interrupt(*_: object) -> None:
    raise TooSlowError


def split(data: bytes) -> tuple[str, bytes]:
    """The fuzzer holds a file as its name, a line break and its content."""
    name, _, content = data.partition(b"\n")
    return name.decode(errors="replace"), content


def mutated(data: bytes, most: int, seed: int) -> bytes:
    name, content = split(data)
    content = mutate(content, Random(seed), lambda part: atheris.Mutate(part, len(part) + 200))
    return (name.encode() + b"\n" + content)[:most]


def save_fault(error: BaseException, name: str, content: bytes, folder: Path) -> str:
    """Faults are told apart by their type and by the last of our lines that they came through."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "site-packages" not in frame.filename]
    last = [frame for frame in ours if frame.filename.startswith(str(Path.cwd()))][-1]
    fault = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
    if not (folder / fault).exists():
        (folder / fault).mkdir(parents=True)
        (folder / fault / Path(name).name).write_bytes(content)
        told = "".join(traceback.format_exception(error))
        (folder / fault / "traceback").write_text(told, errors="backslashreplace")
    return fault


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--faults", type=Path, default=Path("fuzz-faults"))
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    with atheris.instrument_imports(include=["annotation", "analysis", "evaluation"]):
        django.setup()
        from annotation.errors import CasebenchError
        from benchmarks.fuzz import readers
    from django.conf import settings
    from django.db import connection, transaction

    database = connection.creation.create_test_db(verbosity=0, autoclobber=True, serialize=False)
    seeds, read = getattr(readers, options.reader)()
    corpus = Path(tempfile.mkdtemp(dir=settings.DATA_DIR))
    for number, (name, content) in enumerate(seeds):
        (corpus / str(number)).write_bytes(name.encode() + b"\n" + content)
    results: Counter[str] = Counter()
    start, reported = time.process_time(), []

    def attempt(data: bytes) -> None:
        name, content = split(data)
        signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS)
        try:
            with transaction.atomic():
                read(name, content)
                transaction.set_rollback(True)
            results["accepted"] += 1
        except CasebenchError:
            results["refused"] += 1
        except (Exception, TooSlowError) as error:
            results[save_fault(error, name, content, options.faults / options.reader)] += 1
        signal.setitimer(signal.ITIMER_PROF, 0)
        minutes = (time.process_time() - start) / 60
        if minutes >= min(options.minutes, len(reported) + 1):
            reported.append(minutes)
            found = ", ".join(f"{times:,} {each}" for each, times in results.items())
            print(f"{minutes:.1f} minutes, {results.total():,} inputs: {found}", flush=True)
        if minutes >= options.minutes:
            connection.creation.destroy_test_db(database, verbosity=0)
            shutil.rmtree(settings.DATA_DIR)
            # This is the only way out of libFuzzer's loop that it does not report as a crash.
            os._exit(bool(results.keys() - {"accepted", "refused"}))

    signal.signal(signal.SIGPROF, interrupt)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    flags = ["-max_len=400000", "-rss_limit_mb=0", "-verbosity=0", "-report_slow_units=1000"]
    # Slow inputs are found by CPU time above. libFuzzer would go by the clock, and stop.
    flags.append("-timeout=1000000")
    atheris.Setup(["fuzz", str(corpus), *flags], attempt, custom_mutator=mutated)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
