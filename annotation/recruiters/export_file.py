"""Read Prolific's demographic export, and match it with a study's participations."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from django.utils import timezone

from annotation.database.locking import locked
from annotation.errors import CasebenchError
from annotation.models import Study, User
from annotation.models.participations import id_key
from annotation.models.recruiting import Recruitment, Submission
from annotation.reading import FileReport, RowError, Table, as_text, read_table
from annotation.reading.tables.sources import Content
from annotation.records.log import log_event
from annotation.recruiters import departures, submissions
from annotation.recruiters.recruitment import recruitment_of, require_prolific
from annotation.recruiters.submissions import SubmissionReport, attach_demographics, clean_id
from annotation.text.words import count, printable, quote

SUBMISSION, PARTICIPANT, STATUS = REQUIRED = ("Submission id", "Participant id", "Status")
CODE, SECONDS = "Completion code", "Time taken"
DEMOGRAPHICS = (
    "Age",
    "Sex",
    "Ethnicity simplified",
    "Country of birth",
    "Country of residence",
    "Nationality",
    "Language",
    "Student status",
    "Employment status",
)
TIMES = ("Started at", "Completed at", "Reviewed at", "Archived at")
# These would tie a pseudonym to Prolific's records, for ever.
IDENTIFYING = (SUBMISSION, PARTICIPANT, "Custom study tncs accepted at", *TIMES)
# A file with this many codes and none of ours is another study's, even if it has our workers.
MIN_FOREIGN_CODES = 3
# Prolific writes a decimal point. A comma before three digits could be a spreadsheet's thousands.
NUMBER = re.compile(r"\d{1,9}(\.\d+|,(\d\d?|\d{4,}))?|\d([.,]\d+)?e\+?0?\d", re.ASCII | re.I)


class ExportFile(NamedTuple):
    submissions: list[SubmissionReport]
    cells: dict[str, dict[str, str]]
    """The chosen columns, by participant."""
    latest: datetime | None
    """The latest time in the file, which cannot have been downloaded before then."""
    warnings: list[str]


def match_export(
    *,
    study: Study,
    content: Content,
    filename: str,
    columns: Sequence[str] = (),
    is_newest: bool = False,
    by: User | None,
) -> tuple[str, list[str]]:
    """Store an export's statuses, and the demographics in `columns` in place of earlier ones.

    A file does not say when it was made, so `is_newest` says that it was downloaded a moment ago.
    Return a summary and any warnings.
    """
    require_prolific(study)
    file = read_export(content, filename, columns=columns)
    known = set(study.recruiter_ids.values_list("key", flat=True))
    matched = sum(id_key(each.participant_id) in known for each in file.submissions)
    codes = [each.code.upper() for each in file.submissions if each.code not in ("", "NOCODE")]
    has_our_code = any(code in codes for code in study.codes.values())
    if not has_our_code and (not matched or len(codes) >= MIN_FOREIGN_CODES):
        raise CasebenchError(
            f"{printable(filename)} seems to be another study’s export: none of this study’s "
            f"codes is in it{'' if matched else ', and none of its workers'}. Nothing was changed."
        )
    with locked(study.pk) as current:
        warnings = [*file.warnings, *_store_statuses(current, file, is_newest=is_newest)]
        attached = attach_demographics(current, file.cells)
        Recruitment.objects.filter(study=study).update(demographic_columns=list(columns))
    released = departures.release_departed_workers(study)
    if reversed_returns := departures.excluded_for_reversed_return(study):
        warnings.append(
            f"The data of {count(len(reversed_returns), 'worker')} is still excluded for a return "
            "that Prolific no longer shows. See the mismatches."
        )
    summary = (
        f"Read {count(len(file.submissions), 'submission')} from Prolific’s export, of which "
        f"{matched:,} matched. Reopened the places of {count(released, 'worker')}. "
        f"Demographics are attached for {count(attached, 'worker')}."
    )
    log_event(study, "recruit", summary, by=by)
    return summary, warnings


def _store_statuses(study: Study, file: ExportFile, *, is_newest: bool) -> list[str]:
    """Store the statuses, and the time up to which they can be trusted. Return any warnings.

    Bonuses rest on that time: a time-out of an hour ago may have been approved since.
    """
    recruitment, now = recruitment_of(study), timezone.now()
    statuses = {each.submission_id: each.status for each in file.submissions}
    listed = " ".join(f"{pk}={statuses[pk]}" for pk in sorted(statuses))
    digest = submissions.salted_digest(study, listed)
    is_repeat = digest in recruitment.export_digests
    reports = file.submissions
    if is_newest:
        _require_payments_kept(study, statuses)
    elif is_repeat:
        # A repeat can still bring codes and times, where its statuses are those on record.
        stored = set(study.submissions.values_list("submission_id", "status"))
        reports = [each for each in reports if (each.submission_id, each.status) in stored]
    outdated = submissions.record_submissions(
        study=study, reports=reports, may_be_old=not is_newest
    )
    if is_newest:
        as_of = now
    elif file.latest and file.latest > study.created_at:
        as_of = min(file.latest, now)
    elif is_repeat or outdated:
        as_of = recruitment.matched_at or now
    else:
        as_of = now
    Recruitment.objects.filter(study=study).update(
        matched_at=max(as_of, recruitment.matched_at or as_of),
        export_digests=sorted({*recruitment.export_digests, digest}),
    )
    again = "upload it again and tick “I have only just downloaded this file”."
    if outdated:
        return [
            f"The file gives {count(outdated, 'submission')} an earlier status than is on record, "
            "which was ignored. If it is new, Prolific has reversed a return or rejection: before "
            f"you pay, {again}"
        ]
    if is_repeat and not is_newest:
        return [
            "These statuses have been uploaded before, so they were not taken for today’s. If the "
            f"file is new, {again}"
        ]
    return []


def _require_payments_kept(study: Study, statuses: dict[str, Submission.Status]) -> None:
    paid = study.submissions.filter(status__in=Submission.PAID)
    ids = paid.values_list("submission_id", flat=True)
    if undone := sum(pk in statuses and statuses[pk] not in Submission.PAID for pk in ids):
        raise CasebenchError(
            f"This file is an old one: it shows {count(undone, 'submission')} as unpaid that "
            "Prolific has paid since. Nothing was changed. Download the export again."
        )


def read_export(content: Content, filename: str, *, columns: Sequence[str] = ()) -> ExportFile:
    table = read_table(content, filename, expected=[*REQUIRED, CODE, SECONDS])
    try:
        return _read_rows(table, columns)
    except CasebenchError as error:
        raise CasebenchError(f"Cannot read {printable(filename)}. {error}") from None


def _read_rows(table: Table, columns: Sequence[str]) -> ExportFile:
    positions, report = _column_positions(table, columns), FileReport()
    by_id: dict[str, SubmissionReport] = {}
    cells: dict[str, dict[str, str]] = {}
    times: list[datetime] = []
    untimed = 0
    for where, row in table.rows:
        try:
            texts = {name: as_text(row[at], name).strip() for name, at in positions.items()}
            submission = _submission(texts)
            if by_id.setdefault(submission.submission_id, submission) != submission:
                raise RowError("an earlier row says something else of this submission.")
        except RowError as error:
            report.fault(where, error)
            continue
        times += _times(texts)
        if submission.seconds is None and any(map(str.isdigit, texts.get(SECONDS, ""))):
            untimed += 1
        cells[submission.participant_id] = {name: " ".join(texts[name].split()) for name in columns}
    report.refuse_if_faulty()
    if not by_id:
        raise CasebenchError("It has a header but no submissions.")
    warnings = list(table.warnings)
    if untimed:
        warnings.append(
            f"The time taken is not a plain number of seconds for {count(untimed, 'submission')}, "
            "so it was left out there. Casebench’s own clock stands in for it."
        )
    return ExportFile(list(by_id.values()), cells, max(times, default=None), warnings)


def _column_positions(table: Table, columns: Sequence[str]) -> dict[str, int]:
    found = {name: table.position_of(name) for name in (*REQUIRED, CODE, SECONDS, *TIMES, *columns)}
    identifying = {table.position_of(name) for name in IDENTIFYING}
    for name in REQUIRED:
        if found[name] is None:
            raise CasebenchError(
                f"It has no column “{name}”. Upload the file that Prolific calls the study’s "
                "demographic data."
            )
    for name in columns:
        if found[name] is None:
            raise CasebenchError(f"It has no column {quote(name)} to attach.")
        if found[name] in identifying:
            raise CasebenchError(f"{quote(name)} identifies a person, so it is not attached.")
    return {name: at for name, at in found.items() if at is not None}


def _submission(texts: dict[str, str]) -> SubmissionReport:
    for name in (SUBMISSION, PARTICIPANT):
        if not clean_id(texts[name]):
            raise RowError(
                f"{quote(texts[name])} is not a {name.lower()}. Upload the file as Prolific "
                "gave it: a spreadsheet can turn ids into numbers."
            )
    status = submissions.parse_status(texts[STATUS])
    if status is None:
        raise RowError(f"{quote(texts[STATUS])} is not one of Prolific’s statuses.")
    seconds = texts.get(SECONDS, "")
    return SubmissionReport(
        submission_id=clean_id(texts[SUBMISSION]),
        participant_id=clean_id(texts[PARTICIPANT]),
        status=status,
        code=texts.get(CODE, "")[:100],
        seconds=float(seconds.replace(",", ".")) if NUMBER.fullmatch(seconds) else None,
    )


def _times(texts: dict[str, str]) -> Iterator[datetime]:
    """Yield the row's times. One without a zone was rewritten by a spreadsheet, and is ignored."""
    for name in TIMES:
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(texts.get(name, ""))
            if time.tzinfo:
                yield time.astimezone(UTC)
