"""What users have stored opens whole, whatever the rules' own types are called."""

import dataclasses
import json

import pytest
from pydantic import TypeAdapter, ValidationError

from planner.clusters import schema, stored
from planner.clusters.models import SavedCluster, SavedPlan
from planner.clusters.upgrades import CLUSTER_STEPS, upgraded
from planner.sizing.kubernetes.cluster.model import Node
from tests.released.record import RELEASES, changes, saved_by


@pytest.mark.parametrize("release", RELEASES)
def test_every_stored_value_is_still_there_once_opened_and_saved_again(release):
    for text in saved_by(release).values():
        data = json.loads(text)
        before = upgraded(data, data.pop("version"), CLUSTER_STEPS, "cluster")
        again = json.loads(stored.encode(stored.decode(text)))
        assert again.pop("version") == stored.FORMAT_VERSION
        assert not list(changes(before, schema.ClusterRow.model_validate(again).model_dump(mode="json")))


@pytest.mark.parametrize("release", RELEASES)
def test_slurms_nodes_keep_their_use(release):
    busy, drained = stored.decode(saved_by(release)["slurm-busy"]).slurm.nodes
    assert (busy.used_cpus, busy.is_out, drained.used_cpus, drained.is_drained) == (48, False, 0, True)


def test_a_field_that_the_rules_rename_is_an_error_and_never_a_silent_default(monkeypatch):
    own = [(each.name.replace("cordoned", "closed"), each.type, each) for each in dataclasses.fields(Node)]
    renamed = dataclasses.make_dataclass(
        "Node", [(name, kind, dataclasses.field(default=None)) for name, kind, _ in own]
    )
    snapshot = dataclasses.make_dataclass("Snapshot", [("nodes", list[renamed])])
    monkeypatch.setattr(
        stored, "_STORED", TypeAdapter(dataclasses.make_dataclass("Stored", [("kubernetes", snapshot)]))
    )
    with pytest.raises(ValidationError, match="cordoned"):
        stored.decode(saved_by("786b57d")["busy"])


def test_a_newer_version_is_refused_clearly_and_can_still_be_deleted(mine, save):
    key = save()["id"]
    plan = mine.post("/api/v1/saved-plans/", {"name": "a", "request": {"instance_type": "g5.xlarge"}}).json()["id"]
    cluster = SavedCluster.objects.get()
    cluster.data = cluster.data.replace(f'"version":{stored.FORMAT_VERSION}', '"version":99')
    cluster.save()
    SavedPlan.objects.update(format_version=99)
    answers = [
        mine.post("/api/v1/plans/kubernetes/", {"cluster": key}),
        mine.patch(f"/api/v1/clusters/{key}/", {"remove": "pods"}),
    ]
    answers += [
        mine.get(f"{api}/{each}/") for api in ("", "/api/v1") for each in (f"clusters/{key}", f"saved-plans/{plan}")
    ]
    assert {(each.status_code, "saved by a newer Nodefit" in each.text) for each in answers} == {(400, True)}
    assert '"version":99' in SavedCluster.objects.get().data
    assert mine.delete(f"/api/v1/clusters/{key}/").status_code == 204
