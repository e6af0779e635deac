"""Saved clusters, their history, and saved plans."""

import uuid

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import models
from django.urls import reverse

from planner.sizing.wording import quoted

MAX_NAME = 253  # characters: room for a kubeconfig context that is an EKS ARN


class Platform(models.TextChoices):
    KUBERNETES = "kubernetes"
    SLURM = "slurm"


class Saved(models.Model):
    """Something that a user named and owns. Its id cannot be guessed."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=MAX_NAME)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class SavedCluster(Saved):
    kind = models.CharField(max_length=16, choices=Platform)
    shared = models.BooleanField(default=False, help_text="Every signed-in user may read it and plan against it.")
    teams = models.ManyToManyField("auth.Group", related_name="+", blank=True, help_text="Their members may, too.")
    node_count = models.PositiveBigIntegerField()
    summary = models.TextField()
    observed_at = models.DateTimeField(help_text="When its nodes or pods were last given.")
    findings = models.JSONField(default=list, help_text="What reading its files had to say.")
    # Text, because PostgreSQL's JSON type reorders keys and is slow at this size. See stored.py.
    data = models.TextField()

    class Meta:
        ordering = ["name", "created_at"]
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="one_cluster_name_per_owner")]

    def get_absolute_url(self) -> str:
        return reverse("cluster", args=[self.pk])

    def name_problem(self, name: str | None, is_open: bool) -> str | None:
        """Why it cannot take that name, or keep its own, if others may then read it. Ask inside the transaction."""
        name, others = name or self.name, SavedCluster.objects.filter(open_to_others())
        if not is_open or others.filter(pk=self.pk, name__iexact=name).exists():
            return None
        get_user_model().objects.select_for_update().order_by("pk").first()  # so that two who share take turns
        if not others.filter(name__iexact=name).exclude(pk=self.pk).exists():
            return None
        return f"A cluster named {quoted(name)} is shared already, and others rely on that name. Choose another."

    @property
    def version(self) -> str:
        """Every change gives another."""
        return f"{self.updated_at:%Y%m%dT%H%M%S.%f}"


def of_teams(**conditions: object) -> models.Q:
    """The clusters that are shared with a team: with any, or with one that meets the conditions."""
    return models.Q(id__in=SavedCluster.teams.through.objects.filter(**conditions).values("savedcluster"))


def open_to_others() -> models.Q:
    return models.Q(shared=True) | of_teams()


class HistoryRow(models.Model):
    """A cluster's accelerators at one push, or their means over an hour or a day. Costs are US dollars an hour."""

    cluster = models.ForeignKey(SavedCluster, models.CASCADE, related_name="+", db_index=False)
    at = models.DateTimeField()
    step = models.PositiveIntegerField(help_text="The seconds that it was thinned to; 0 for a push.")
    seconds = models.FloatField(null=True, help_text="How long it is known to have held. Null until the next push.")
    held = models.FloatField()
    idle = models.FloatField()
    held_cost = models.FloatField()
    idle_cost = models.FloatField()
    unpriced = models.FloatField()
    by_type = models.JSONField(help_text="Those five figures for each instance type, as a list.")
    by_owner = models.JSONField(help_text="`held` and `held_cost` for each namespace or account.")

    class Meta:
        ordering = ["at"]
        indexes = [models.Index(fields=["cluster", "at"], name="history_in_order")]

    def __str__(self) -> str:
        return f"{self.at:%Y-%m-%d %H:%M}"


class SavedPlan(Saved):
    platform = models.CharField(max_length=16, choices=Platform)
    format_version = models.PositiveSmallIntegerField(default=1, help_text="Of `request` and `answer`.")
    request = models.JSONField(help_text="The fields of the plan's question.")
    answer = models.JSONField(help_text="The API's answer when the plan was saved.")
    answered_at = models.DateTimeField()

    class Meta:
        ordering = ["-created_at"]

    def get_absolute_url(self) -> str:
        return reverse("saved-plan", args=[self.pk])
