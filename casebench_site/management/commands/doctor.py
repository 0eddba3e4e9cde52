from dataclasses import asdict
from typing import Any

from annotation.errors import CasebenchError
from annotation.management.base import CasebenchCommand
from casebench_site.doctor.examination import examine


class Command(CasebenchCommand):
    help = "Check the set-up, and name what is wrong with it."
    prepares_database = False

    def run(self, **options: Any) -> None:
        findings = examine()
        problems = [finding.check for finding in findings if finding.level == "problem"]
        self.answer(
            {"ok": not problems, "findings": [asdict(finding) for finding in findings]},
            *(f"{each.level:<9}{each.check:<16}{each.message}" for each in findings),
        )
        if problems:
            raise CasebenchError(f"Mend these: {', '.join(dict.fromkeys(problems))}.")
