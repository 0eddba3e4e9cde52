from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotation", "0005_surplus_at_look")]

    operations = [
        migrations.AddField("recruitment", "export_digests", models.JSONField(default=list)),
        migrations.AddField("prolificstudy", "busy_since", models.DateTimeField(null=True)),
        migrations.AddField("payment", "reward_cents", models.PositiveIntegerField(null=True)),
        migrations.AddField(
            "payment",
            "currency",
            models.CharField(
                choices=[("GBP", "Pounds (£)"), ("USD", "US dollars ($)"), ("EUR", "Euros (€)")],
                default="GBP",
                max_length=3,
            ),
            preserve_default=False,
        ),
        migrations.AddField("bonus", "top_up_cents", models.PositiveIntegerField(default=0)),
    ]
