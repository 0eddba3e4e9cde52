from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0009_sent_forms"),
    ]

    operations = [
        migrations.AddField(
            model_name="recruitment",
            name="planned",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="recruitment",
            name="timed_batch",
            field=models.PositiveIntegerField(null=True),
        ),
    ]
