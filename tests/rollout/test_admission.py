import pytest

from tests.clusters.samples import GPU, listing, node, running
from tests.rollout.test_teams_and_tokens import as_token, save

SECRET = "hunter2"


def deployment(gpus=1, memory="8Gi", replicas=1, **metadata):
    main = {"name": "main", "image": "a", "env": [{"name": "KEY", "value": SECRET}]}
    main["resources"] = {"limits": {"cpu": "1", "memory": memory, **({GPU: str(gpus)} if gpus else {})}}
    labels = {"app": "a"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [main]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", **metadata}, "spec": spec}


def reviewed(client, found, cluster="prod", **request):
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    body["request"] = {"uid": "7", "namespace": "default", "operation": "CREATE", "object": found, **request}
    answer = client.post(f"/api/v1/admission/?cluster={cluster}", body)
    assert (answer.status_code, SECRET in answer.text) == (200, False)
    response = answer.json()["response"]
    assert (response["uid"], response["allowed"]) == ("7", True)
    return response


@pytest.fixture
def hook(user):
    save(as_token(user), text=listing(node("a"), node("b")), pods=listing(running("a", {GPU: 4}, "ReplicaSet")))
    return as_token(user, scope="push", cluster_name="prod")


@pytest.mark.parametrize(
    ("found", "words"),
    [
        pytest.param(deployment(5), "No current node fits", id="too big"),
        pytest.param(deployment(1, "100Gi"), "strand", id="strands GPUs"),
        pytest.param(deployment(3), "stranded", id="three of four GPUs"),
        pytest.param(deployment(4, replicas=2), "servers", id="servers hold the room"),
    ],
)
def test_one_short_warning_with_a_link(hook, settings, found, words):
    settings.PUBLIC_URL = "https://nodefit.example.com"
    [warning] = reviewed(hook, found)["warnings"]
    assert words in warning
    assert warning.endswith(" See https://nodefit.example.com/check/?cluster=prod")
    assert len(warning) <= 256


@pytest.mark.parametrize(
    ("found", "more"),
    [
        pytest.param(deployment(2), {}, id="it fits"),
        pytest.param(deployment(0, "900Gi"), {}, id="no accelerator"),
        pytest.param(deployment(5, replicas=0), {}, id="scaled to zero"),
        pytest.param(deployment(5, ownerReferences=[{"controller": True}]), {}, id="a controller's"),
        pytest.param(
            deployment(5, labels={"a": "b"}), {"operation": "UPDATE", "oldObject": deployment(5)}, id="a label"
        ),
        pytest.param(None, {"operation": "DELETE"}, id="a deletion"),
        pytest.param(deployment(5) | {"spec": [SECRET]}, {}, id="unreadable"),
    ],
)
def test_nothing_is_said(hook, found, more):
    assert reviewed(hook, found, **more)["warnings"] == []


def test_an_update_takes_the_place_of_its_own_pods_and_of_no_others(user):
    own = running("a", {"cpu": "1", "memory": "8Gi", GPU: 4}, "ReplicaSet")
    own["metadata"]["labels"] = {"app": "a"}
    save(as_token(user), text=listing(node("a"), node("b")), pods=listing(own))
    hook, update = (
        as_token(user, scope="push", cluster_name="prod"),
        {"operation": "UPDATE", "oldObject": deployment(4)},
    )
    assert reviewed(hook, deployment(4, replicas=2), **update)["warnings"] == []
    assert "only 2 of 3 pods" in reviewed(hook, deployment(4, replicas=3), **update)["warnings"][0]


def test_an_outsider_cannot_even_tell_that_the_cluster_exists(hook, api, user, other_user):
    unknown = reviewed(hook, deployment(5), "absent")
    assert unknown["warnings"] == []
    for client in (api, as_token(other_user), as_token(user, scope="push", cluster_name="other")):
        assert reviewed(client, deployment(5)) == unknown
