from casebench_site.doctor import address, background, database, machine, trials
from casebench_site.doctor.findings import Finding


def examine() -> list[Finding]:
    findings = [*machine.check_folder(), *machine.check_settings(), *background.check_broker()]
    usable = database.check_connection()
    findings.append(usable)
    if usable.level == "ok":
        findings += trials.try_database()
        findings += database.check_server()
        findings += database.check_accounts()
        findings += background.check_jobs()
    findings += database.check_backups()
    findings += address.check_public_url()
    return findings
