"""Release 0.1.0 imported a missing value as an answer, which tests counted as not positive."""

from django.db import migrations

MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "-99", "-999", "-9999"}


def leave_out_of_tests(apps, schema_editor):
    studies = apps.get_model("annotation", "Study").objects
    for study in studies.filter(origin="imported", answer_kind="choices", unsure_answer=""):
        values = [answer["value"] for answer in study.answers]
        missing = [value for value in values if value.casefold() in MISSING]
        if not missing or len(values) < 3:
            continue
        study.unsure_answer, study.unsure_rule = missing[0], "leave_out"
        # No rate is shown until the researcher has said what the other answers mean.
        if len(missing) > 1 or study.positive_answer in missing:
            study.positive_answer = ""
        study.data_version += 1
        study.save()


class Migration(migrations.Migration):
    dependencies = [("annotation", "0010_planned_pay")]

    operations = [migrations.RunPython(leave_out_of_tests, migrations.RunPython.noop)]
