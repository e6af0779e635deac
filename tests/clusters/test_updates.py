"""An update never undoes another, and never changes a cluster's kind in silence."""

import pytest

from planner.clusters.models import SavedCluster
from planner.services.clusters import saving
from tests.clusters.samples import CONFIG, GPU, codes, listing, node, running

PODS = listing(running("a", {GPU: "1"}))
THREE_NODES = listing(node("a"), node("b"), node("c"))


@pytest.fixture
def cluster(save):
    saved = save()
    return saved | {"url": f"/api/v1/clusters/{saved['id']}/"}


@pytest.fixture
def meanwhile(monkeypatch):
    """Lets another request run whole between this one's reading of the cluster and its writing."""

    def arrange(other):
        def overlapped(*arguments, usual=saving.require_owner):
            monkeypatch.undo()
            assert other().status_code in (200, 204)
            return usual(*arguments)

        monkeypatch.setattr(saving, "require_owner", overlapped)

    return arrange


@pytest.mark.parametrize("change", [{"pods": PODS}, {"text": listing(node("z"))}], ids=["pods only", "other nodes"])
def test_an_update_that_overlaps_a_push_gets_a_conflict_and_the_push_stands(mine, cluster, meanwhile, change):
    meanwhile(lambda: mine.put(cluster["url"], {"name": "research", "text": THREE_NODES}))
    refused = mine.patch(cluster["url"], change)
    assert (refused.status_code, refused.json()["errors"][0]["code"]) == (409, "conflict")
    assert mine.get(f"{cluster['url']}nodes/").json()["count"] == 3
    assert mine.patch(cluster["url"], change).status_code == 200


def test_a_rename_that_overlaps_a_push_keeps_both(mine, cluster, meanwhile):
    meanwhile(lambda: mine.patch(cluster["url"], {"text": THREE_NODES}))
    assert mine.patch(cluster["url"], {"name": "renamed"}).status_code == 200
    assert SavedCluster.objects.values_list("name", "node_count").get() == ("renamed", 3)


def test_an_update_that_overlaps_a_deletion_is_not_said_to_be_saved(mine, cluster, meanwhile):
    meanwhile(lambda: mine.delete(cluster["url"]))
    assert mine.patch(cluster["url"], {"text": THREE_NODES}).status_code == 409


def test_a_stale_version_cannot_share_a_cluster_again(mine, cluster):
    seen = mine.patch(cluster["url"], {"shared": True, "version": cluster["version"]}).json()["version"]
    assert mine.patch(cluster["url"], {"shared": False}).status_code == 200
    assert mine.patch(cluster["url"], {"name": "renamed", "shared": True, "version": seen}).status_code == 409
    now = mine.get(cluster["url"]).json()
    assert (now["name"], now["shared"]) == ("research", False)
    assert mine.patch(cluster["url"], {"shared": True, "version": now["version"]}).json()["shared"]


@pytest.mark.parametrize(("allowed", "kind", "warned"), [(None, "slurm", True), (True, "slurm", False)])
def test_a_change_of_kind_is_warned_of_unless_it_was_asked_for(mine, cluster, allowed, kind, warned):
    answer = mine.put(cluster["url"], {"name": "research", "text": CONFIG, "change_kind": allowed}).json()
    assert (answer["kind"], "cluster_kind_changed" in codes(answer)) == (kind, warned)
    assert "cluster_kind_changed" not in codes(mine.get(cluster["url"]).json())


def test_a_change_of_kind_can_be_forbidden(mine, cluster):
    [problem] = mine.patch(cluster["url"], {"text": CONFIG, "change_kind": False}).json()["errors"]
    assert (problem["code"], problem["attr"]) == ("kind_changes", "change_kind")
    assert mine.get(cluster["url"]).json()["version"] == cluster["version"]
    assert mine.patch(cluster["url"], {"text": THREE_NODES, "change_kind": False}).json()["node_count"] == 3
