import unicodedata

from django.db import migrations


def fill_keys(apps, schema_editor):
    """Two spellings of one id keep their rows and ratings, and from now on are paid as one."""
    RecruiterId = apps.get_model("annotation", "RecruiterId")
    ids = list(RecruiterId.objects.exclude(study__origin__in=["imported", "staging"]))
    for each in ids:
        each.key = unicodedata.normalize("NFKC", each.value).casefold()
    RecruiterId.objects.bulk_update(ids, ["key"], batch_size=500)


def keep_paying_by_code(apps, schema_editor):
    """A study that has opened, and holds no id, goes on letting people in without one."""
    Study = apps.get_model("annotation", "Study")
    Recruitment = apps.get_model("annotation", "Recruitment")
    running = Study.objects.filter(origin="live", state__in=["open", "paused"], recruiter_ids=None)
    for study in running:
        recruitment, _ = Recruitment.objects.get_or_create(study=study)
        if recruitment.recruiter == "open":
            recruitment.pay_by = "code"
            recruitment.save(update_fields=["pay_by"])


class Migration(migrations.Migration):
    dependencies = [("annotation", "0003_people_and_pay")]

    operations = [
        migrations.RunPython(fill_keys, migrations.RunPython.noop),
        migrations.RunPython(keep_paying_by_code, migrations.RunPython.noop),
    ]
