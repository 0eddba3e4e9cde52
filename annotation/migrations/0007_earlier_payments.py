from collections import defaultdict

from django.db import migrations


def fill_currencies(apps, schema_editor):
    """Rewards that were marked as paid keep no amount: the reward may have changed since."""
    Payment = apps.get_model("annotation", "Payment")
    for study, currency in apps.get_model("annotation", "Recruitment").objects.values_list("study", "currency"):
        Payment.objects.filter(study=study).update(currency=currency)


def tell_top_ups_apart(apps, schema_editor):
    """Only finishers get top-ups, and only on Prolific can their reward come as a bonus too."""
    Bonus = apps.get_model("annotation", "Bonus")
    Submission = apps.get_model("annotation", "Submission")
    RecruiterId = apps.get_model("annotation", "RecruiterId")
    for terms in apps.get_model("annotation", "Recruitment").objects.all():
        submissions = Submission.objects.filter(study=terms.study_id)
        statuses = defaultdict(set)
        for participant, status in submissions.values_list("participant_id", "status"):
            statuses[participant.lower()].add(status)
        keys = dict(RecruiterId.objects.filter(study=terms.study_id).values_list("participation", "key"))
        bonuses = Bonus.objects.filter(payment__study=terms.study_id, participation__state="finished")
        by_worker = defaultdict(list)
        for bonus in bonuses.exclude(payment__state="failed").order_by("pk"):
            by_worker[bonus.participation_id].append(bonus)
        reward = terms.reward_cents or 0
        for worker, theirs in by_worker.items():
            seen = statuses[keys.get(worker)]
            gave_up = bool(seen) and seen <= {"returned", "timed_out"}
            total = sum(each.cents for each in theirs)
            # In doubt it was the reward: they are then listed as a mismatch, and not paid twice.
            had_reward = total > terms.top_up_cents and (gave_up or total >= reward)
            left = reward if terms.recruiter == "prolific" and had_reward else 0
            for bonus in theirs:
                for_work = min(left, bonus.cents)
                bonus.top_up_cents, left = bonus.cents - for_work, left - for_work
            Bonus.objects.bulk_update(theirs, ["top_up_cents"])


class Migration(migrations.Migration):
    dependencies = [("annotation", "0006_amounts_on_record")]

    operations = [
        migrations.RunPython(fill_currencies, migrations.RunPython.noop),
        migrations.RunPython(tell_top_ups_apart, migrations.RunPython.noop),
    ]
