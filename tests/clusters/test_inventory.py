import io
import json

import pytest
import yaml

from tests.clusters.samples import CORE, EFA, GPU, NEURON, codes, listing, message, node
from tests.conftest import ROOT

TRN, P4D = "trn1.32xlarge", "p4d.24xlarge"
HEALTH = "sagemaker.amazonaws.com/node-health-status"


def devices(resources):
    return {name: value for name, value in resources.items() if "/" in name}


def test_two_trn1_give_totals_and_figures_per_node_whatever_node_comes_first(inventory):
    answer = inventory(node("system", "m5.xlarge"), node("a", TRN), node("b", TRN))
    assert answer["node_count"] == 3
    assert devices(answer["totals"]) == {NEURON: "32", CORE: "64", EFA: "16"}
    assert devices(answer["per_node"]) == {NEURON: "16", CORE: "32", EFA: "8"}
    assert answer["env"] == {
        "NEURON_PER_NODE": "16",
        "NEURON_CORE_PER_NODE": "32",
        "EFA_PER_NODE": "8",
        "NUM_WORKERS": "2",
        "NUM_NODES": "2",
    }
    assert [(group["instance_type"], group["node_count"]) for group in answer["groups"]] == [(TRN, 2), ("m5.xlarge", 1)]
    assert codes(answer) == ["worker_resources"]


@pytest.mark.parametrize(
    ("odd", "code", "workers"),
    [
        pytest.param(node("odd", P4D, {GPU: None}), "device_plugin_missing", "1", id="no GPU plugin"),
        pytest.param(node("odd", P4D, {GPU: "0"}), "device_plugin_missing", "1", id="a plugin that died"),
        pytest.param(node("odd", P4D, {EFA: None}), "device_plugin_missing", "2", id="no EFA plugin"),
        pytest.param(node("odd", P4D, {GPU: "7"}), "devices_short", "2", id="a failed GPU"),
        pytest.param(node("odd", P4D, {GPU: "32"}), "devices_shared", "2", id="time slicing"),
        pytest.param(node("odd", P4D, unschedulable=True), "node_cordoned", "1", id="cordoned"),
        pytest.param(node("odd", P4D, ready="False"), "node_not_ready", "1", id="not ready"),
        pytest.param(node("odd", P4D, ready="Unknown"), "node_not_ready", "1", id="unreachable"),
        pytest.param(node("odd", P4D, labels={HEALTH: "Unschedulable"}), "node_unavailable", "1", id="unhealthy"),
        pytest.param(
            node("odd", P4D, taints=[{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]),
            "node_unavailable",
            "1",
            id="being removed",
        ),
    ],
)
def test_an_odd_node_is_named(inventory, odd, code, workers):
    answer = inventory(odd, node("sound", P4D))
    assert message(answer, code).startswith("odd ")
    assert {problem["node"] for problem in answer["node_problems"]} == {"odd"}
    assert answer["env"]["NUM_WORKERS"] == workers


def test_nodes_that_differ_give_the_lowest_figure_and_never_an_average(inventory):
    answer = inventory(node("a", P4D), node("b", P4D, {GPU: "6"}))
    assert (answer["totals"][GPU], answer["per_node"][GPU], answer["env"]["GPU_PER_NODE"]) == ("14", "6", "6")
    assert "6 on b; 8 on 1 node" in message(answer, "nodes_differ")


def test_a_few_kilobytes_of_memory_are_no_difference(inventory):
    answer = inventory(node("a", P4D), node("b", P4D, {"memory": "1167634900Ki"}))
    assert "nodes_differ" not in codes(answer)
    assert answer["per_node"]["memory"] == "1167634900Ki"


def test_unusable_nodes_count_in_totals_only(inventory):
    answer = inventory(node("a", P4D), node("b", P4D, {GPU: "2"}, unschedulable=True))
    assert [answer[figure][GPU] for figure in ("totals", "usable_totals", "per_node")] == ["10", "8", "8"]


def test_of_several_types_the_largest_pool_is_chosen_and_that_is_said(inventory):
    nodes = node("a"), node("b", f"ml.{P4D}")
    assert "g5.12xlarge" in inventory(*nodes)["findings"][0]["fix"]
    assert inventory(*nodes)["instance_type"] == f"ml.{P4D}"
    assert inventory(*nodes, instance_type="ML.G5.12xlarge")["env"]["GPU_PER_NODE"] == "4"


def test_a_type_that_no_node_has_is_refused(api):
    response = api.post("/api/v1/inventories/", {"text": listing(node("a")), "instance_type": P4D})
    assert response.status_code == 400
    assert "Choose g5.12xlarge" in response.json()["errors"][0]["detail"]


@pytest.mark.parametrize(
    ("only", "code"),
    [(node("a", "m5.xlarge"), "no_accelerator_nodes"), (node("a", TRN, {NEURON: None, CORE: None}), "no_usable_nodes")],
)
def test_no_usable_accelerator_is_an_error_and_never_a_zero(inventory, only, code):
    answer = inventory(only)
    assert (answer["findings"][0]["severity"], answer["findings"][0]["code"]) == ("error", code)
    assert (answer["per_node"], answer["env"], answer["launchers"]) == ({}, {}, None)


def test_mig_slices_are_no_missing_plugin_and_no_whole_gpu(inventory):
    answer = inventory(node("a", P4D, {GPU: "0", "nvidia.com/mig-1g.5gb": "56"}))
    assert devices(answer["per_node"]) == {"nvidia.com/mig-1g.5gb": "56", EFA: "4"}
    assert (answer["node_problems"], answer["launchers"]) == ([], None)


def test_the_old_neuron_name_is_the_same_hardware(inventory):
    answer = inventory(node("a", TRN, {NEURON: None, "aws.amazon.com/neurondevice": "16"}))
    assert (answer["env"]["NEURON_PER_NODE"], answer["node_problems"]) == ("16", [])


def test_unlabelled_system_nodes_do_not_dilute_unlabelled_gpu_nodes(inventory):
    answer = inventory(node("system", ""), node("gpu", "", {GPU: "4"}))
    assert (answer["env"]["GPU_PER_NODE"], answer["env"]["NUM_WORKERS"]) == ("4", "1")
    assert "node_type_unknown" in codes(answer)


def test_for_a_type_that_the_catalogue_lacks_its_other_nodes_set_the_standard(inventory):
    answer = inventory(node("a", "p99.huge", {GPU: "8"}), node("b", "p99.huge"))
    assert message(answer, "device_plugin_missing").startswith("b has no nvidia.com/gpu")


def test_every_node_is_named_even_when_a_message_cannot_hold_them(inventory, client):
    nodes = [node(f"node-{index}", unschedulable=True) for index in range(30)]
    assert len(inventory(*nodes)["node_problems"]) == 30
    assert "node-29" in client.post("/clusters/inventory/", {"text": listing(*nodes)}).text


def test_the_offered_jobs_run_a_process_for_each_neuron_core(inventory):
    answer = inventory(node("a", TRN), node("b", TRN), workers=3, image="x: {y}")
    mpi, torch = (yaml.safe_load(answer["launchers"][kind])["spec"] for kind in ("mpijob", "pytorchjob"))
    worker = mpi["mpiReplicaSpecs"]["Worker"]
    [container] = worker["template"]["spec"]["containers"]
    assert (mpi["slotsPerWorker"], torch["nprocPerNode"], worker["replicas"]) == (32, "32", 3)
    assert [role["replicas"] for role in torch["pytorchReplicaSpecs"].values()] == [1, 2]
    assert (devices(container["resources"]["limits"]), container["image"]) == ({NEURON: "16", EFA: "8"}, "x: {y}")
    assert "too_few_nodes" in codes(answer)


def test_the_api_and_the_page_take_an_upload_from_powershell(api, client):
    def upload():
        return {"file": io.BytesIO(listing(node("a")).replace("\n", "\r\n").encode("utf-16"))}

    assert api.post("/api/v1/inventories/", upload(), format="multipart").json()["env"]["GPU_PER_NODE"] == "4"
    assert "export GPU_PER_NODE=4" in client.post("/clusters/inventory/", upload()).text


def test_the_page_keeps_what_was_pasted_after_an_error(db, client):
    response = client.post("/clusters/inventory/", {"text": "<b>not nodes"})
    assert response.status_code == 400
    assert "&lt;b&gt;not nodes</textarea>" in response.text


def test_the_command_gives_the_apis_answer(nodefit, api):
    path = ROOT / "examples/nodes.json"
    done = nodefit("inventory", path, "--json")
    assert json.loads(done.stdout) == api.post("/api/v1/inventories/", {"text": path.read_text()}).json()


def test_the_command_prints_only_variables_for_a_shell(nodefit):
    done = nodefit("inventory", "-o", "env", stdin=listing(node("a"), node("b", ready="False")))
    expected = "export GPU_PER_NODE=4\nexport EFA_PER_NODE=1\nexport NUM_WORKERS=1\nexport NUM_NODES=1\n"
    assert (done.returncode, done.stdout) == (0, expected)
    assert "b is not ready" in done.stderr


@pytest.mark.parametrize(("text", "status"), [(listing(), 2), (listing(node("a", ready="False")), 1)])
def test_the_command_fails_when_it_has_no_figures(nodefit, text, status):
    done = nodefit("inventory", "-o", "env", stdin=text)
    assert (done.returncode, done.stdout) == (status, "")
