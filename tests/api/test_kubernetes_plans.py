from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.sizing.errors import BadInput
from planner.sizing.facts import HYPERPOD_TYPES
from planner.sizing.quantities import amount
from tests.components import FULL
from tests.plans import codes, finding, plan

pytestmark = pytest.mark.django_db
URL = "/api/v1/plans/kubernetes/"
GPU, EFA = "nvidia.com/gpu", "vpc.amazonaws.com/efa"


def test_hyperpod_fills_the_request_in_from_a_limit(api):
    answer = api.post(URL, {"instance_type": "ml.g5.12xlarge", "accelerators_limit": 2}).json()
    assert answer["requests"] == {"cpu": "24", "memory": "96Gi", GPU: "2", EFA: "1"}
    assert answer["limits"] == {"memory": "96Gi", GPU: "2", EFA: "1"}
    assert (answer["fits"], answer["pods_per_node"], answer["stranded"][GPU]) == (True, 1, "2")
    assert answer["node_selector"] == {"node.kubernetes.io/instance-type": "ml.g5.12xlarge"}


def test_hyperpod_caps_the_whole_node_and_says_so():
    answer = plan(" ML.G5.12xlarge ")
    assert answer.requests == {"cpu": "44", "memory": "164Gi", GPU: "4", EFA: "1"}
    assert "hyperpod_trimmed" in codes(answer)


def test_a_whole_node_hyperpod_plan_fits_on_every_hyperpod_type():
    assert [name for name in HYPERPOD_TYPES if not plan(f"ml.{name}").fits] == []


def test_hyp_cannot_leave_efa_out():
    answer = plan("ml.g5.12xlarge", accelerators=2, efa=0)
    assert (EFA in answer.requests, answer.hyp_command) == (False, None)
    assert "cannot leave EFA out" in finding(answer, "hyp_unavailable").message


@pytest.mark.standalone
@pytest.mark.long
def test_every_type_gets_an_answer_under_both_policies(catalogue):
    verdicts = {plan(name, policy=policy).fits for name in catalogue.types for policy in ("packed", "hyperpod")}
    assert verdicts == {True, False, None}


@pytest.mark.parametrize(
    ("fields", "efa"),
    [
        pytest.param({"replicas": 2}, "32", id="several whole nodes get all"),
        pytest.param({}, None, id="one whole node gets none"),
        pytest.param({"replicas": 2, "accelerators": 4}, None, id="parts of a node get none"),
    ],
)
def test_packed_says_who_gets_efa(fields, efa):
    answer = plan("p5.48xlarge", **fields)
    assert (answer.requests[GPU] != "0", answer.requests.get(EFA)) == (True, efa)
    assert "efa_default" in codes(answer)


def test_replicas_share_nodes_and_the_cost_splits_by_accelerators():
    answer = plan("g5.12xlarge", accelerators=3, replicas=2)
    cost = answer.cost.on_demand  # g5.12xlarge lists at $5.672
    assert (answer.nodes, str(cost.nodes), str(cost.job), str(cost.stranded)) == (2, "11.3440", "8.5080", "2.8360")
    assert plan("g5.12xlarge", accelerators=1, replicas=5).nodes == 2


def test_an_ml_type_never_takes_the_ec2_price():
    answer = plan("ml.g5.12xlarge")
    assert (answer.cost.on_demand, "price_unknown" in codes(answer)) == (None, True)


def test_shared_memory_stays_under_the_memory_limit():
    spec = yaml.safe_load(plan("g5.12xlarge", accelerators=2, memory=16).manifest)["spec"]
    assert spec["volumes"][0]["emptyDir"] == {"medium": "Memory", "sizeLimit": "8Gi"}


def test_all_of_a_nodes_vcpus_never_start():
    answer = plan("p4d.24xlarge", vcpu=96)
    assert (answer.fits, answer.pods_per_node) == (False, 0)
    assert "95690m allocatable" in finding(answer, "insufficient_resource").message


def test_karpenter_launches_on_its_own_estimate():
    job = {"accelerators": 1, "vcpu": 3, "provisioner": "karpenter", "daemon_cpu": "250m", "daemon_memory": "2198Mi"}
    answer = plan("g5.xlarge", memory=13, **job)
    assert (answer.fits, answer.node.allocatable["memory"]) == (False, "14162Mi")
    assert "g5.2xlarge" in finding(answer, "other_types_fit").message
    assert (
        "The real node would hold 1" in finding(plan("g5.xlarge", memory="12000Mi", **job), "karpenter_differs").message
    )


def test_more_than_a_real_g6_has_does_not_fit():
    assert plan("g6.4xlarge", memory="59230Mi", daemon_memory=0).fits is False


def test_a_verdict_within_the_estimates_error_says_so():
    assert "within_estimate_error" in codes(plan("g5.xlarge", accelerators=1, memory=13))
    assert "within_estimate_error" not in codes(plan("g5.xlarge", accelerators=1, memory=20))
    assert finding(plan("p4d.24xlarge", accelerators=8, memory=1100), "within_estimate_error").severity == "warning"


def test_mig_slices_replace_whole_gpus():
    answer = plan("p4d.24xlarge", accelerator_partition_type="1g.5gb")
    assert (answer.pods_per_node, GPU in answer.node.allocatable) == (56, False)
    assert plan("p4d.24xlarge", accelerator_partition_type="mig-1g.10gb").pods_per_node == 32


def test_a_fractional_gpu_fits_and_says_what_it_is():
    answer = plan("g6f.2xlarge", accelerators=1)
    assert answer.fits
    assert "a quarter of an L4, with 5722 MiB" in finding(answer, "fractional_gpu").message


def test_neuron_devices_go_by_the_policys_name():
    assert plan("trn3.48xlarge").requests["aws.amazon.com/neuron"] == "16"
    old = plan("ml.trn1.32xlarge", accelerators=4)
    assert old.requests["aws.amazon.com/neurondevice"] == "4"
    assert {"neuron_old_name", "neuron_scheduler_needed"} <= codes(old)
    cores = plan("trn2.48xlarge", neuron_cores=1)
    assert (cores.pods_per_node, "neuron_logical_cores" in codes(cores)) == (64, True)


def test_an_accelerator_with_no_resource_name_gives_no_verdict():
    assert (plan("f2.6xlarge").fits, plan("f2.6xlarge", accelerators=0).fits) == (None, True)


def test_overrides_change_the_node():
    node = plan("g5.xlarge", max_pods=20, reserved_cpu=1, hugepages=1, daemon_pods=2, daemon_memory="1Gi").node
    assert node.daemons == {"cpu": "250m", "memory": "1Gi", "pods": "2"}
    assert [node.allocatable[name] for name in ("cpu", "pods", "hugepages-2Mi")] == ["3", "20", "1Gi"]


@pytest.mark.parametrize(
    ("name", "fields", "code"),
    [
        ("g5.12xlarge", {"accelerators": 8}, "insufficient_resource"),
        ("ml.g5.12xlarge", {"accelerators_limit": 5}, "insufficient_resource"),
        ("g5.12xlarge", {"accelerators": 8}, "other_types_fit"),
        ("p4d.24xlarge", {"vcpu": 96, "vcpu_limit": 96}, "insufficient_resource"),
        ("g5.xlarge", {"accelerators": 1, "memory": 16}, "insufficient_resource"),
        ("p5en.48xlarge", {"efa": 32}, "insufficient_resource"),
        ("g5.xlarge", {"efa": 1}, "resource_missing"),
        ("c5.xlarge", {"accelerators": 1}, "resource_missing"),
        ("ml.c5.xlarge", {"accelerators": 1}, "hyperpod_accelerators_dropped"),
        ("inf2.xlarge", {"neuron_cores": 3}, "insufficient_resource"),
        ("trn1.32xlarge", {"accelerators": 2}, "neuron_count_not_allowed"),
        ("ml.g5.12xlarge", {"accelerators": 2, "vcpu_limit": 4}, "request_above_limit"),
        ("ml.p5.48xlarge", {"accelerators": 1}, "accelerators_stranded"),
        ("g5.12xlarge", {"accelerators": 1, "memory": 100}, "accelerators_stranded"),
        ("g5.12xlarge", {"accelerators": 3}, "accelerators_uneven"),
        ("g5.12xlarge", {"vcpu": 4}, "accelerators_unused"),
        ("inf1.xlarge", {"accelerators": 1, "replicas": 2}, "neuron_device_unshared"),
    ],
)
def test_every_one_click_fix_gives_a_plan_that_fits_without_the_finding(name, fields, code):
    actions = finding(plan(name, **fields), code).actions
    assert actions
    for action in actions:
        fixed = plan(**{"instance_type": name, **fields, **action.set})
        assert (fixed.fits, code in codes(fixed)) == (True, False), action


@pytest.mark.parametrize(
    ("field", "given", "resource", "read"),
    [
        ("memory", 1.5, "memory", "1536Mi"),
        ("memory", "512Mi", "memory", "512Mi"),
        ("memory", "16 GiB", "memory", "16Gi"),
        ("memory", "16GB", "memory", "16G"),
        ("vcpu", 0.5, "cpu", "500m"),
        ("vcpu", "3600m", "cpu", "3600m"),
        ("accelerators", "2", GPU, "2"),
        ("accelerators", 2.0, GPU, "2"),
        ("accelerators", 0, GPU, None),
    ],
)
def test_amounts_are_read_as_people_write_them(api, field, given, resource, read):
    assert api.post(URL, {"instance_type": "g5.12xlarge", field: given}).json()["requests"].get(resource) == read


@pytest.mark.parametrize("field", ["accelerators", "accelerators_limit", "efa", "neuron_cores", "replicas"])
@pytest.mark.parametrize("value", [-1, 1.5, 10**12, "two", "", True, [], {}, "NaN", "٣"], ids=repr)
def test_a_bad_count_is_a_400_that_names_its_field(api, field, value):
    response = api.post(URL, {"instance_type": "g5.12xlarge", field: value})
    (error,) = response.json()["errors"]
    assert (response.status_code, error["attr"]) == (400, field)
    assert "whole number" in error["detail"]


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"accelerators": 2, "accelerators_limit": 3}, "Accelerator request must equal accelerator limit"),
        ({"efa": 0, "efa_limit": 1}, "EFA request must equal EFA limit"),
        ({"instance_type": "ml.g5.12xlarg"}, "Did you mean ml.g5.12xlarge"),
        ({"instance_type": None}, "instance_type is required"),
        ({"acelerators": 1}, "Did you mean accelerators?"),
        ({"memory": "256m"}, "Write 256Mi"),
        ({"memory": "1e999"}, "must be a size"),
        ({"memory": 20, "memory_limit": 10}, "above its limit"),
        ({"vcpu": -1}, "must be from 0"),
        ({"accelerator_partition_type": "mig-1g.5gb"}, "no known MIG profiles"),
        ({"accelerator_partition_type": "mig-1g.5gb", "accelerators": 1}, "cannot be used together"),
        ({"region": "us-east1"}, "Did you mean us-east-1"),
        ({"job_name": "a\nb: c"}, "one line"),
        ({"image": "x; rm -r y"}, "container image"),
    ],
)
def test_input_that_cannot_be_understood_names_the_cause(api, fields, says):
    response = api.post(URL, {"instance_type": "ml.g5.12xlarge", **fields})
    assert (response.status_code, response.json()["type"]) == (400, "validation_error")
    assert says in response.json()["errors"][0]["detail"]


@pytest.mark.parametrize("body", ["[]", "null", "{", '{"accelerators": NaN}', '{"\\ud800": 1}', '{"image": "\\ud800"}'])
def test_a_malformed_body_is_a_400(api, body):
    assert api.post(URL, body, content_type="application/json").status_code == 400


COUNTS = st.sampled_from([0, 1, 2, 3, 8, 57, 1024])
AMOUNTS = st.sampled_from([0, "0.0001", 0.5, 3, 44, 2000, 100_000])
VALUES = {
    **dict.fromkeys(("accelerators", "efa", "neuron_cores", "max_pods", "daemon_pods", "replicas"), COUNTS),
    **dict.fromkeys(("vcpu", "vcpu_limit", "reserved_cpu", "daemon_cpu", "memory", "memory_limit"), AMOUNTS),
    **dict.fromkeys(("reserved_memory", "daemon_memory", "hugepages"), AMOUNTS),
    "accelerator_partition_type": st.just("1g.10gb"),
    "policy": st.sampled_from(["packed", "hyperpod"]),
    "provisioner": st.just("karpenter"),
}
FIELD = st.sampled_from(sorted(VALUES)).flatmap(lambda name: st.tuples(st.just(name), VALUES[name]))
ODD_TYPES = ["t3.nano", "ml.c5.large", "g6f.large", "ml.p4d.24xlarge", "inf1.xlarge", "ml.trn1.32xlarge", "vt1.3xlarge"]


@pytest.mark.slow
@settings(max_examples=800 if FULL else 400)
@given(st.sampled_from([*ODD_TYPES, "p6e-gb200.36xlarge"]), st.lists(FIELD, max_size=5).map(dict))
def test_any_mix_of_fields_is_refused_or_answered_within_the_node(name, fields):
    with suppress(BadInput):
        answer = plan(name, **fields)
        assert (answer.fits is False) == any(found.severity == "error" for found in answer.findings)
        assert yaml.safe_load(answer.manifest)["kind"] in ("Pod", "Job")
        for resource, request in answer.requests.items():
            allocatable = answer.node.allocatable.get(resource, "0")
            assert amount(resource, request) * answer.pods_per_node <= amount(resource, allocatable)


def test_a_warm_plan_costs_one_query(api, django_assert_num_queries):
    api.post(URL, {"instance_type": "g5.xlarge"})
    with django_assert_num_queries(1):
        api.post(URL, {"instance_type": "p5.48xlarge", "accelerators": 9})


def test_hyperpod_reads_no_accelerators_as_the_whole_node(api):
    answer = api.post(URL, {"instance_type": "ml.g5.12xlarge", "accelerators": 0}).json()
    assert answer["requests"][GPU] == "4"
    assert "hyperpod_zero_ignored" in {each["code"] for each in answer["findings"]}
