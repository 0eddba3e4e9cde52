from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('annotation', '0002_answers_and_batches'),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='recruiterid',
            name='recruiter_id_once',
        ),
        migrations.AddField(
            model_name='participation',
            name='first_worker',
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name='recruiterid',
            name='key',
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name='recruiterid',
            name='proof',
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name='recruitment',
            name='pay_by',
            field=models.CharField(choices=[('id', 'By id: whoever comes without one is asked for it'), ('code', 'By completion code: no id is needed'), ('unpaid', 'Not at all: workers are told that the study is unpaid')], default='id', help_text='For an open link. Only workers with an id are on the lists under Payments.', max_length=10, verbose_name='how workers are paid'),
        ),
        migrations.AddIndex(
            model_name='recruiterid',
            index=models.Index(fields=['study', 'key'], name='recruiter_ids_by_key'),
        ),
        migrations.AddConstraint(
            model_name='recruiterid',
            constraint=models.UniqueConstraint(fields=('study', 'value', 'proof'), name='arrival_once'),
        ),
    ]
