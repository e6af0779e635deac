"""Edge cases of admission and scheduling, on a node of 8 CPU, 32Gi and 4 GPUs: Nodefit and the control plane."""

import subprocess
from types import SimpleNamespace

import pytest
import yaml

from planner.formats.manifests import shape
from tests import components
from tests.manifests.samples import GPU, as_text, codes, container, deployment, node, pod, resource, said, template


def init(cpu, name="init"):
    return container({"cpu": cpu}, name=name)


def sidecar(cpu):
    return container({"cpu": cpu}, name="sidecar", restartPolicy="Always")


def row(name, manifest, outcome, code=None, requests=None):
    return pytest.param(manifest, outcome, code, requests, id=name)


ROWS = [
    row("a GPU request needs a limit", pod({GPU: 1}), "refused", "limit_missing"),
    row("a GPU request must equal its limit", pod({GPU: 2}, {GPU: 3}), "refused", "request_not_limit"),
    row("half a GPU is refused", pod(limits={GPU: 0.5}), "refused", "fractional_device"),
    row("a GPU limit is its request", pod(limits={GPU: 1}), "placed", "share_not_requested", {GPU: "1"}),
    row("a memory limit is its request", pod(limits={"memory": "40Gi"}), "pending", None, {"memory": "40Gi"}),
    row("a limit may exceed the node", pod({"memory": "1Gi"}, {"memory": "400Gi"}), "placed", None, {"memory": "1Gi"}),
    row("a request may not exceed its limit", pod({"cpu": 2}, {"cpu": 1}), "refused", "request_above_limit"),
    row("GB is no suffix", pod({"memory": "16GB"}), "refused", "invalid_quantity"),
    row("gi is no suffix", pod({"memory": "16gi"}), "refused", "invalid_quantity"),
    row("32000m is 32 bytes", pod({"memory": "32000m"}), "placed", "memory_in_millibytes", {"memory": "32"}),
    row("400m is placed", pod({"memory": "400m"}), "placed", "memory_in_millibytes", {"memory": "1"}),
    row("CPU rounds up to 1m", pod({"cpu": "0.0001"}), "placed", None, {"cpu": "1m"}),
    row("huge pages need CPU or memory", pod(limits={"hugepages-2Mi": "4Mi"}), "refused", "hugepages_alone"),
    row("huge pages come whole", pod(limits={"cpu": 1, "hugepages-2Mi": "5Mi"}), "refused", "hugepages_not_whole"),
    row("gpu is no resource name", pod(limits={"gpu": 1}), "refused", "invalid_resource_name"),
    row("a misspelt device waits for ever", pod(limits={"nvidia.com/gpus": 1}), "pending", "resource_misspelt"),
    row("none of an absent resource is placed", pod(limits={"example.com/fpga": 0}), "placed"),
    row("an init container runs alone", pod({"cpu": 6}, initContainers=[init(8)]), "placed", None, {"cpu": "8"}),
    row("a sidecar adds to the main", pod({"cpu": 6}, initContainers=[sidecar(3)]), "pending", None, {"cpu": "9"}),
    row("an earlier sidecar adds to an init", pod({"cpu": 1}, initContainers=[sidecar(2), init(7)]), "pending"),
    row(
        "a later sidecar does not", pod({"cpu": 1}, initContainers=[init(7), sidecar(2)]), "placed", None, {"cpu": "7"}
    ),
    row("a pod-level request counts", pod(resources={"requests": {"cpu": 9}}), "pending", None, {"cpu": "9"}),
    row(
        "a pod-level request covers its containers",
        pod({"cpu": 2}, resources={"requests": {"cpu": 1}}),
        "refused",
        "pod_level_too_low",
    ),
    row("a pod-level GPU is refused", pod(resources={"limits": {GPU: 1}}), "refused", "pod_level_resource"),
    row(
        "a pod-level default is summed before its containers are rounded",
        pod({"cpu": "0.0001"}, initContainers=[sidecar("0.0001")], resources={"limits": {"cpu": 1}}),
        "refused",
        "pod_level_too_low",
    ),
    row("a negative request is refused", pod({"cpu": -1}), "refused", "negative_quantity"),
    row("overhead needs a RuntimeClass", pod(overhead={"cpu": 1}), "refused", "overhead_without_class"),
    row("a selector's value is text", pod(nodeSelector={"gpu": True}), "refused", "invalid_selector"),
    row(
        "Exists takes no value",
        pod(tolerations=[{"operator": "Exists", "value": "x"}]),
        "refused",
        "invalid_toleration",
    ),
    row("containers have distinct names", pod(initContainers=[init(1, "main")]), "refused", "duplicate_container"),
    row("a name is lower case", pod(name="My_Job"), "refused", "invalid_name"),
    row("a container's name has no dot", pod(containers=[container(name="a.b")]), "refused", "invalid_name"),
    row(
        "a variable is text",
        pod(containers=[container(env=[{"name": "N", "value": 8}])]),
        "refused",
        "value_needs_quotes",
    ),
    row("an argument is text", pod(containers=[container(args=["--epochs", 3])]), "refused", "value_needs_quotes"),
    row("a pod needs a container", pod(containers=[]), "refused", "no_containers"),
    row("a misspelt field is refused", pod(nodeselector={"a": "b"}), "refused", "unknown_field"),
    row(
        "a device stands under limits",
        pod(containers=[{**container(), "resources": {GPU: 1}}]),
        "refused",
        "unknown_field",
    ),
    row("an empty value is 0", pod({"cpu": None}), "placed", "empty_quantity", {"cpu": "0"}),
]


@pytest.mark.parametrize(("manifest", "outcome", "code", "requests"), ROWS)
def test_the_control_plane_does_what_the_row_says(kube, manifest, outcome, code, requests):
    kube.create_node(node())
    (real,) = kube.schedule([manifest])
    assert ("refused" if real.rejected else "placed" if real.node else "pending") == outcome


@pytest.mark.parametrize(("manifest", "outcome", "code", "requests"), ROWS)
def test_nodefit_says_what_the_row_says(check, manifest, outcome, code, requests):
    checked = check(manifest, nodes=[node()])
    (workload,) = checked.workloads
    assert ("refused" if workload.refused else "placed" if workload.fits else "pending") == outcome
    assert code is None or code in codes(checked)
    assert requests is None or workload.requests == requests


def test_a_runtime_class_in_the_file_adds_its_overhead(kube, check):
    sandbox = resource("RuntimeClass", {}, "sandboxed", "node.k8s.io/v1")
    del sandbox["spec"]
    sandbox |= {"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}}
    manifest = pod({"cpu": "7751m"}, runtimeClassName="sandboxed")
    kube.create(sandbox)
    kube.create_node(node())

    assert "Insufficient cpu" in kube.schedule([manifest])[0].unschedulable
    assert check(manifest, sandbox, nodes=[node()]).workloads[0].short == ("cpu",)


def test_a_runtime_class_that_is_not_in_the_file_is_a_stated_assumption(check):
    manifest = pod({"cpu": "7751m"}, runtimeClassName="sandboxed")
    assert "sandboxed" in said(check(manifest, nodes=[node()]), "runtime_class_assumed")


def test_known_fields_are_those_of_the_api_servers_schema(kube):
    schemas = kube.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]
    ours = {
        "PodSpec": shape.POD_FIELDS,
        "Container": shape.CONTAINER_FIELDS,
        "ResourceRequirements": shape.RESOURCES_FIELDS,
    }
    assert ours == {name: set(schemas[f"io.k8s.api.core.v1.{name}"]["properties"]) for name in ours}


def kubectl_create(scheduler, text):
    def run():
        kube = scheduler.kube
        command = [components.program("kubectl"), f"--kubeconfig={kube.kubeconfig}", f"--cache-dir={kube.dir}/cache"]
        options = ["create", "--dry-run=server", "-o", "yaml", "-f", "-"]
        done = subprocess.run([*command, *options], input=text, capture_output=True, text=True, timeout=120)
        return [{"returncode": done.returncode, "stdout": done.stdout, "stderr": done.stderr}]

    return SimpleNamespace(**scheduler.verdicts([text], run)[0])


def test_numbers_are_read_as_kubectl_reads_yaml(scheduler, check):
    spellings = {
        "3.6": "3600m",
        "010": "8",
        "0x10": "16",
        "1_000": "1k",
        "1e3": "1k",
        "'2'": "2",
        "2.": "2",
        "+.5": "500m",
    }
    text = as_text(*(as_text(pod({"cpu": "CPU"})).replace("CPU", written) for written in spellings))
    stored = yaml.safe_load_all(kubectl_create(scheduler, text).stdout)

    assert [each["spec"]["containers"][0]["resources"]["requests"]["cpu"] for each in stored] == [*spellings.values()]
    assert [each.requests["cpu"].replace("1000", "1k") for each in check(text).workloads] == [*spellings.values()]


def test_a_pair_of_ports_is_text_and_not_a_base_60_number(scheduler, check):
    text = as_text(pod(containers=[container(args=["PORTS"])])).replace("PORTS", "22:22")
    assert kubectl_create(scheduler, text).returncode == 0
    assert check(text, nodes=[node()]).fits is True


def test_a_kind_is_case_sensitive(scheduler, check):
    text = as_text({**deployment(2, template()), "kind": "deployment"})
    assert kubectl_create(scheduler, text).returncode != 0
    assert "Write Deployment" in said(check(text), "kind_misspelt")


def test_admission_mends_a_timed_device_toleration_in_a_pod_but_not_in_a_template(scheduler, check):
    timed = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule", "tolerationSeconds": 5}]
    objects = (pod(limits={GPU: 1}, tolerations=timed), deployment(1, template(limits={GPU: 1}, tolerations=timed)))
    assert [kubectl_create(scheduler, as_text(each)).returncode != 0 for each in objects] == [False, True]
    assert [check(each).workloads[0].refused for each in objects] == [False, True]


def test_a_template_is_refused_like_a_pod(scheduler, check):
    text = as_text(deployment(2, template({GPU: 1})))
    assert "Limit must be set" in kubectl_create(scheduler, text).stderr
    checked = check(text)
    assert checked.fits is False
    assert kubectl_create(scheduler, checked.fixed_text).returncode == 0
