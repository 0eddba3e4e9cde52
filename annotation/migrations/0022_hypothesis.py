from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0021_plain_labels")]

    operations = [
        migrations.AddField(
            model_name="study",
            name="hypothesis",
            field=models.TextField(
                blank=True,
                default="",
                help_text="What you expect, and why, for the preregistration. It changes no "
                "test, and workers never see it.",
                max_length=5000,
                verbose_name="your hypothesis",
            ),
        ),
    ]
