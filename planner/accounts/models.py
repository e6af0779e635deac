"""Users and teams are Django's users and groups, and tokens are knox's. These add to them."""

from django.conf import settings
from django.db import models
from knox.models import AuthToken


class Identity(models.Model):
    """An account at the provider. Only these two never change and cannot be claimed by someone else."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255, help_text="The `sub` claim. Add one to let a local user sign on.")

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_identity")]

    def __str__(self) -> str:
        return self.subject


class Scope(models.TextChoices):
    ALL = "all", "Do all"
    READ = "read", "Read and plan"
    PUSH = "push", "Push one cluster"


class TokenDetail(models.Model):
    """A token that has none is unnamed, and may do all."""

    token = models.OneToOneField(AuthToken, models.CASCADE, primary_key=True, related_name="detail")
    name = models.CharField(max_length=253, blank=True)
    scope = models.CharField(max_length=8, choices=Scope, default=Scope.ALL)
    cluster_name = models.CharField(max_length=253, blank=True, help_text="Its owner's cluster that it may push.")
    last_used = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name
