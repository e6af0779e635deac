import json

import pytest
import yaml

from planner.formats.kubectl import nodes as node_list
from planner.formats.kubectl.nodes import looks_like_node_list, node_items, read_nodes
from planner.formats.kubectl.pods import write_pods
from planner.formats.text import decode
from planner.services.clusters.reading import updated_kubernetes
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.kubernetes.cluster.model import Node, Taint
from planner.sizing.kubernetes.inventory.use import with_pods
from tests.clusters.samples import EFA, GPU, TYPE_LABEL, listing, node, read_pods, running

GIB = 2**30
ITEM = node("a", unschedulable=True, taints=[{"key": "team", "value": "x", "effect": "NoSchedule"}])
AMOUNTS = {"cpu": 48000, "memory": 180 * GIB, "pods": 110, GPU: 4, EFA: 1}
EXPECTED = Node(
    "a", "g5.12xlarge", AMOUNTS, AMOUNTS, {TYPE_LABEL: "g5.12xlarge"}, (Taint("team", "NoSchedule", "x"),), True, True
)
RESOURCES = "".join(f"  {name}:  {value}\n" for name, value in ITEM["status"]["capacity"].items())
DESCRIBED = f"""\
Name:               a
Roles:              <none>
Labels:             {TYPE_LABEL}=g5.12xlarge
Annotations:        note:
                      Name: not-a-node
Taints:             team=x:NoSchedule
Unschedulable:      true
Conditions:
  Type    Status
  ----    ------
  Ready   True
Capacity:
{RESOURCES}Allocatable:
{RESOURCES}System Info:
  Machine ID:
"""
TEXTS = {"json": listing(ITEM), "yaml": yaml.safe_dump({"kind": "List", "items": [ITEM]}), "describe": DESCRIBED}
SAVED = {
    "as is": lambda text: text.encode(),
    "with a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "as UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "with Windows line ends": lambda text: text.replace("\n", "\r\n").encode(),
    "in a Markdown fence": lambda text: f"```\n{text}```\n".encode(),
    "with the terminal's prompts": lambda text: f"me@box:~$ kubectl get nodes\n{text}me@box:~$ ".encode(),
    "after kubectl's warning": lambda text: f"Warning: v1 is deprecated\n{text}".encode(),
    "indented as a whole": lambda text: "".join(f"    {line}" for line in text.splitlines(True)).encode(),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("form", TEXTS)
def test_a_file_saved_another_way_reads_like_the_clean_one(form, way):
    text = decode(SAVED[way](TEXTS[form]))
    assert read_nodes(text) == (EXPECTED,)
    assert looks_like_node_list(text)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(json.dumps(ITEM), id="one node"),
        pytest.param(json.dumps([ITEM]), id="a bare array"),
        pytest.param(json.dumps(running("a", {})) + json.dumps(ITEM), id="objects in a row, as jq writes them"),
        pytest.param(listing(running("a", {}), ITEM), id="pods and nodes in one list"),
        pytest.param(
            json.dumps({"kind": "NodeList", "items": node_items([EXPECTED])}), id="the stripped list that push sends"
        ),
    ],
)
def test_other_wrappings_give_the_same_node(text):
    assert read_nodes(text) == (EXPECTED,)


def test_the_old_instance_type_label_counts():
    item = node("a", "", labels={"beta.kubernetes.io/instance-type": "p3.2xlarge"})
    assert read_nodes(listing(item))[0].instance_type == "p3.2xlarge"


def test_yaml_that_lost_its_quotes_has_text_labels():
    text = "kind: Node\nmetadata: {name: a, labels: {gpu: true, count: 8}}\nstatus: {capacity: {cpu: 4}}"
    [found] = read_nodes(text)
    assert (found.labels, found.allocatable) == ({"gpu": "true", "count": "8"}, {"cpu": 4000})


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        pytest.param("", "no_nodes", "no nodes", id="nothing"),
        pytest.param(listing(), "no_nodes", "context", id="an empty list"),
        pytest.param("No resources found\n", "no_nodes", "context", id="kubectl's own words for it"),
        pytest.param(listing({"metadata": {"name": "a"}}), "no_capacity", "capacity", id="no capacity on any node"),
        pytest.param("NAME  STATUS  ROLES\na  Ready  <none>", "wrong_kind", "-o json", id="the default table"),
        pytest.param(listing(running("a", {})), "wrong_kind", "Pod objects", id="pods"),
        pytest.param(listing(ITEM)[:-30], "invalid_json", "Line", id="JSON that is cut off"),
        pytest.param(
            DESCRIBED.partition("Allocatable")[0], "invalid_node", "cut off", id="text cut before Allocatable"
        ),
        pytest.param(DESCRIBED.partition("Capacity")[0], "invalid_node", "cut off", id="text cut before Capacity"),
        pytest.param(DESCRIBED.rpartition("  nvidia")[0], "invalid_node", "cut off", id="text cut inside Allocatable"),
        pytest.param(listing(ITEM, node("b") | {"kind": "node"}), "wrong_kind", "'node'", id="a misspelt kind"),
        pytest.param(listing(ITEM, ITEM), "duplicate_node", "'a'", id="a node twice"),
        pytest.param(listing(node("a", changes={GPU: "many"})), "invalid_node", "'many'", id="a word for a quantity"),
        pytest.param(listing(node("a", changes={GPU: "-1"})), "invalid_node", "'-1'", id="a negative quantity"),
        pytest.param(listing(node("a", changes={GPU: "1e999"})), "invalid_node", "1e999", id="a huge quantity"),
        pytest.param(listing(node("a\0")), "invalid_node", "number 1", id="a control character in a name"),
    ],
)
def test_bad_input_names_its_cause(text, code, words):
    with pytest.raises(BadInput) as refusal:
        read_nodes(text)
    assert refusal.value.problems[0].code == code
    assert words in str(refusal.value)


def test_too_many_nodes_is_too_large(monkeypatch):
    monkeypatch.setattr(node_list, "MAX_NODES", 1)
    with pytest.raises(TooLarge):
        read_nodes(listing(node("a"), node("b")))


def test_a_manifest_is_no_node_list():
    assert not looks_like_node_list("apiVersion: v1\nkind: Pod\nmetadata:\n  ownerReferences: [{kind: Node}]")


def test_pods_are_summed_as_daemons_or_running_and_ended_ones_hold_nothing():
    pods = listing(
        running("a", {"cpu": "100m"}, "DaemonSet"),
        running("a", {"cpu": "50m"}, "Node"),
        running("a", {"cpu": "2", GPU: "1"}),
        running("a", {"cpu": "3"}, phase="Pending"),
        running("a", {"cpu": "9"}, phase="Succeeded"),
        running("a", {"cpu": "9"}, phase="Failed"),
        running(None, {"cpu": "9"}, phase="Pending"),
    )
    for text in (pods, write_pods(read_pods(pods))):
        [found] = with_pods([EXPECTED], read_pods(text))
        assert (found.daemons, found.running) == ({"cpu": 150, "pods": 2}, {"cpu": 5000, GPU: 1, "pods": 2})


def test_a_pod_that_is_being_shrunk_still_holds_its_old_request():
    pod = running("a", {"cpu": "1"})
    pod["status"]["containerStatuses"] = [{"name": "main", "resources": {"requests": {"cpu": "4"}}}]
    assert read_pods(listing(pod))[0].requests == {"cpu": 4000}


@pytest.mark.parametrize("text", [listing(ITEM), "", "NAMESPACE  NAME  READY\nx  y  1/1", '{"items": [{"spec": 1}]}'])
def test_what_is_no_pod_list_is_refused_on_its_own_field(text):
    with pytest.raises(BadInput) as refusal:
        updated_kubernetes(None, listing(node("a")), text, ())
    assert refusal.value.problems[0].field == "pods"
