import itertools
import json

import pytest

from planner.clusters.models import SavedCluster
from planner.services.access import ANONYMOUS, Caller
from planner.services.checks.manifest import check_manifest
from planner.services.checks.question import CheckQuestion
from planner.services.clusters.saving import NewCluster, save_cluster
from tests.manifests.samples import as_text, inventory, listing


@pytest.fixture
def check(bundled_catalogue):
    """Checks text or objects; `nodes` and `pods` are a pasted inventory."""

    def run(*objects, nodes=None, pods=None, caller=ANONYMOUS, **fields):
        pasted = nodes and (json.dumps(listing(nodes)) if pods is None else inventory(nodes, pods))
        question = CheckQuestion.read({"text": as_text(*objects), "inventory": pasted, **fields})
        return check_manifest(question, caller)

    return run


@pytest.fixture
def saved(user):
    """Saves nodes and pods as the user's only cluster, and gives the fields that name it."""
    numbers = itertools.count()

    def save(nodes, pods=()):
        name, caller = f"cluster-{next(numbers)}", Caller.of(user)
        SavedCluster.objects.all().delete()  # a user may keep only so many
        fields = {"name": name, "text": json.dumps(listing(nodes)), "pods": json.dumps(listing(pods))}
        save_cluster(NewCluster.read(fields), caller)
        return {"cluster": name, "caller": caller}

    return save
