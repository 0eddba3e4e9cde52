"""Read Prolific's demographic export, and match it with a study's participations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from annotation.errors import CasebenchError
from annotation.models import Study, User
from annotation.models.participations import id_key
from annotation.models.recruiting import Recruitment
from annotation.plurals import count
from annotation.reading import Report, RowError, Table, as_text, read_table
from annotation.reading.messages import printable, quote
from annotation.recruiters.demographics import attach_demographics
from annotation.recruiters.platforms import PROLIFIC
from annotation.recruiters.recruitment import recruitment_of
from annotation.recruiters.submissions import (
    Reported,
    clean_id,
    record_submissions,
    release_departed,
    status_named,
)
from annotation.services.events import log_event
from annotation.services.locking import locked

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
# These would tie a pseudonym to Prolific's records, for ever.
IDENTIFYING = (
    SUBMISSION,
    PARTICIPANT,
    "Custom study tncs accepted at",
    "Started at",
    "Completed at",
    "Reviewed at",
    "Archived at",
)
# With so many codes and none of ours, a file is another study's, whoever took part in both.
TELLING_CODES = 3
# Not three digits after a mark: they could be thousands, and the hourly rate rests on this.
NUMBER = re.compile(r"\d{1,9}([.,](\d\d?|\d{4,}))?|\d([.,]\d+)?e\+?0?\d", re.ASCII | re.I)


@dataclass(frozen=True)
class ExportFile:
    submissions: list[Reported]
    cells: dict[str, dict[str, str]]
    """The chosen columns, by participant."""
    warnings: list[str]


@dataclass(frozen=True)
class Matched:
    submissions: int
    matched: int
    released: int
    with_demographics: int
    warnings: list[str]

    def __str__(self) -> str:
        return (
            f"Read {count(self.submissions, 'submission')} from Prolific’s export, of which "
            f"{self.matched:,} matched. Reopened the places of {count(self.released, 'worker')}. "
            f"Demographics are attached for {count(self.with_demographics, 'worker')}."
        )


def match_export(
    *,
    study: Study,
    content: bytes,
    filename: str,
    columns: Sequence[str] = (),
    is_newest: bool = False,
    by: User | None,
) -> Matched:
    """`columns` are the demographics to keep, in place of any that were kept before.

    A file does not say when it was made, so it takes a status back only if it `is_newest`.
    """
    if recruitment_of(study).recruiter != PROLIFIC:
        raise CasebenchError("Choose Prolific as the study’s recruiter first.")
    file = read_export(content, filename, columns=columns)
    known = set(study.recruiter_ids.values_list("key", flat=True))
    matched = sum(id_key(each.participant_id) in known for each in file.submissions)
    codes = [each.code.upper() for each in file.submissions if each.code not in ("", "NOCODE")]
    has_our_code = not set(codes).isdisjoint(study.codes.values())
    if not has_our_code and (not matched or len(codes) >= TELLING_CODES):
        raise CasebenchError(
            f"{printable(filename)} seems to be another study’s export: none of this study’s "
            f"codes is in it{'' if matched else ', and none of its workers'}. Nothing was changed."
        )
    with locked(study.pk) as current:
        behind = record_submissions(
            study=current, reported=file.submissions, may_be_old=not is_newest
        )
        attached = attach_demographics(current, file.cells)
        Recruitment.objects.filter(study=study).update(
            matched_at=timezone.now(), demographic_columns=list(columns)
        )
    released = release_departed(study)
    warnings = list(file.warnings)
    if behind:
        warnings.append(
            f"The file gives {count(behind, 'submission')} an earlier status than is on record, "
            "which was ignored. If you have only just downloaded it, Prolific has reversed a "
            "return or rejection: before you pay, upload it again as the newest."
        )
    result = Matched(len(file.submissions), matched, released, attached, warnings)
    log_event(study, "recruit", str(result), by=by)
    return result


def read_export(content: bytes, filename: str, *, columns: Sequence[str] = ()) -> ExportFile:
    table = read_table(content, filename, expected=[*REQUIRED, CODE, SECONDS])
    try:
        positions = _positions(table, columns)
        report = Report()
        submissions: dict[str, Reported] = {}
        cells: dict[str, dict[str, str]] = {}
        for where, row in table.rows:
            try:
                texts = {name: as_text(row[at], name).strip() for name, at in positions.items()}
                each = _submission(texts)
                if submissions.setdefault(each.submission_id, each) != each:
                    raise RowError("an earlier row says something else of this submission.")
            except RowError as error:
                report.fault(where, error)
            else:
                cells[each.participant_id] = {
                    name: " ".join(texts[name].split()) for name in columns
                }
        report.refuse_if_faulty()
        if not submissions:
            raise CasebenchError("It has a header but no submissions.")
    except CasebenchError as error:
        raise CasebenchError(f"Cannot read {printable(filename)}. {error}") from None
    return ExportFile(list(submissions.values()), cells, table.warnings)


def _positions(table: Table, columns: Sequence[str]) -> dict[str, int]:
    found = {name: table.position_of(name) for name in (*REQUIRED, CODE, SECONDS, *columns)}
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


def _submission(texts: dict[str, str]) -> Reported:
    for name in (SUBMISSION, PARTICIPANT):
        if not clean_id(texts[name]):
            raise RowError(
                f"{quote(texts[name])} is not a {name.lower()}. Upload the file as Prolific "
                "gave it: a spreadsheet can turn ids into numbers."
            )
    status = status_named(texts[STATUS])
    if status is None:
        raise RowError(f"{quote(texts[STATUS])} is not one of Prolific’s statuses.")
    return Reported(
        submission_id=clean_id(texts[SUBMISSION]),
        participant_id=clean_id(texts[PARTICIPANT]),
        status=status,
        code=texts.get(CODE, "")[:100],
        seconds=_seconds(texts.get(SECONDS, "")),
    )


def _seconds(text: str) -> float | None:
    if not any(map(str.isdigit, text)):
        return None
    if not NUMBER.fullmatch(text):
        raise RowError(f"the time taken, {quote(text)}, is not a plain number of seconds.")
    return float(text.replace(",", "."))
