from django.db import models


class Tally(models.Model):
    """How often somebody has lately done something that is rate-limited.

    It points at no participation and no account, and its key is a keyed hash.
    """

    key = models.CharField(max_length=64, primary_key=True)
    count = models.PositiveIntegerField(default=0)
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        verbose_name_plural = "tallies"

    def __str__(self) -> str:
        return f"{self.count} until {self.expires_at:%H:%M}"


class SentForm(models.Model):
    """A form that a researcher has sent, kept so that sending it again does nothing more.

    Its key, and the key to its reply, are both derived from the request, which is not stored.
    """

    key = models.CharField(max_length=64, primary_key=True)
    sent_at = models.DateTimeField(auto_now_add=True, db_index=True)
    # None while the form is being acted on. Empty if that failed, and once the reply is old.
    sealed_reply = models.BinaryField(null=True)

    def __str__(self) -> str:
        return f"A form sent at {self.sent_at:%H:%M}"
