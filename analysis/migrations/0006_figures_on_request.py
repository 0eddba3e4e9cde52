from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("analysis", "0005_rulings")]

    # A figure is drawn from the stored result whenever somebody asks for it.
    operations = [migrations.RemoveField(model_name="analysis", name="figures")]
