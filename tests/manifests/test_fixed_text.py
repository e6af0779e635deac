"""The corrected file: only resource values change, and the real scheduler places it."""

import json

import pytest
import yaml

from tests.manifests.samples import (
    EFA,
    GPU,
    as_text,
    case,
    container,
    fixed_resources,
    node,
    pod,
    pytorch_job,
    said,
    template,
)

HEAD = """\
apiVersion: v1
kind: Pod
metadata: {name: example}  # naïve 🚀 comment
spec:
  containers:
  - name: main
    image: none
    resources:"""
EDITS = {
    "comments and quotes stay": (
        "\n      requests:\n        cpu: '9'  # all of it\n        # why\n        memory: \"16GB\"\n",
        "\n      requests:\n        cpu: '8'  # all of it\n        # why\n        memory: \"16G\"\n",
    ),
    "a flow map stays one": (" {limits: {memory: 40Gi, cpu: 1}}\n", " {limits: {memory: 32Gi, cpu: 1}}\n"),
    "an equal limit follows its request": (
        " {requests: {cpu: 9}, limits: {cpu: 9}}\n",
        " {requests: {cpu: 8}, limits: {cpu: 8}}\n",
    ),
    "a higher limit stays": (
        " {requests: {cpu: 9}, limits: {cpu: 12}}\n",
        " {requests: {cpu: 8}, limits: {cpu: 12}}\n",
    ),
    "a limit rises to its request": (
        " {requests: {cpu: 2}, limits: {cpu: 1}}\n",
        " {requests: {cpu: 2}, limits: {cpu: 2}}\n",
    ),
    "an anchored map changes once": (
        "\n      limits: &all {cpu: 9}\n      requests: *all\n",
        "\n      limits: &all {cpu: 8}\n      requests: *all\n",
    ),
    "an anchored value keeps its anchor": (
        "\n      limits: {cpu: &cpu 9}\n      requests: {cpu: *cpu }\n",
        "\n      limits: {cpu: &cpu 8}\n      requests: {cpu: 8 }\n",
    ),
    "a merged value changes at its source": (
        "\n      requests: &base {cpu: 9}\n      limits: {<<: *base, memory: 1Gi}\n",
        "\n      requests: &base {cpu: 8}\n      limits: {<<: *base, memory: 1Gi}\n",
    ),
    "a missing limit joins the others": (
        f"\n      requests:\n        {GPU}: 4\n      limits:\n        cpu: 1\n",
        f"\n      requests:\n        {GPU}: 4\n      limits:\n        {GPU}: 4\n        cpu: 1\n",
    ),
    "missing limits take the file's indentation": (
        f"\n        requests:\n            {GPU}: 4\n",
        f"\n        limits:\n            {GPU}: 4\n        requests:\n            {GPU}: 4\n",
    ),
    "empty limits are filled": (
        f"\n      limits:\n      requests: {{{GPU}: 4}}\n",
        f"\n      limits: {{{GPU}: 4}}\n      requests: {{{GPU}: 4}}\n",
    ),
    "a part of a GPU becomes one": (f" {{limits: {{{GPU}: 0.5}}}}\n", f" {{limits: {{{GPU}: 1}}}}\n"),
    "EFA that the node lacks becomes 0": (f" {{limits: {{{EFA}: 4}}}}\n", f" {{limits: {{{EFA}: 0}}}}\n"),
    "a pod that strands GPUs gets its share": (
        f" {{limits: {{{GPU}: 1, memory: 20Gi, cpu: 1}}}}\n",
        f" {{limits: {{{GPU}: 1, memory: 8Gi, cpu: 1}}}}\n",
    ),
}


@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_only_resource_values_change(check, saved, before, after):
    assert check(HEAD + before, **saved([node()])).fixed_text == HEAD + after


@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_the_scheduler_places_what_comes_of_each_edit(kube, before, after):
    kube.create_node(node())
    assert kube.schedule([yaml.safe_load(HEAD + after)])[0].node


@pytest.mark.parametrize("instance_type", ["g5.xlarge", "g6.4xlarge", "p4d.24xlarge", "ml.p5.48xlarge"])
def test_a_correction_for_an_estimated_node_is_placed_beside_its_daemons(kube, check, instance_type):
    checked = check(pod({"cpu": 500, "memory": "9TB", GPU: 16}, {EFA: 64}), instance_type=instance_type)
    estimated = checked.workloads[0].node
    kube.add_node("estimated", estimated.allocatable)
    daemons = {name: estimated.daemons[name] for name in ("cpu", "memory")}
    kube.bind([pod(daemons, name="daemons", nodeName="estimated")])
    assert kube.schedule([yaml.safe_load(checked.fixed_text)])[0].node


@pytest.mark.parametrize("indent", [None, 2])
def test_json_stays_json(check, saved, indent):
    fixed = check(
        json.dumps(pod({"cpu": 9.5, GPU: 4}), indent=indent), **saved([node(allocatable={"cpu": "7500m"})])
    ).fixed_text
    resources = json.loads(fixed)["spec"]["containers"][0]["resources"]
    assert resources == {"requests": {"cpu": "7500m", GPU: 4}, "limits": {GPU: "4"}}


def test_the_largest_container_gives_way_first(check, saved):
    checked = check(pod(containers=[container({"cpu": 8}), container({"cpu": "500m"}, name="logs")]), **saved([node()]))
    assert [fixed_resources(checked, index)["requests"]["cpu"] for index in (0, 1)] == ["7500m", "500m"]


def test_a_correction_leaves_room_for_daemons_that_were_not_observed(check):
    checked = check(pod({"cpu": 9}), nodes=[node()])
    assert fixed_resources(checked) == {"requests": {"cpu": "7750m"}}


def test_placeholders_that_need_no_correction_stay(check, saved):
    text = as_text(pod({"cpu": "${CPU}", "memory": "${MEMORY}"}))
    fixed = check(text, variables={"CPU": "9", "MEMORY": "1Gi"}, **saved([node()])).fixed_text
    assert fixed == text.replace("${CPU}", "8")


def test_a_file_that_fits_has_no_correction(check):
    assert check(pod({"cpu": 1}, {GPU: 1}), instance_type="g5.12xlarge").fixed_text is None


def test_no_correction_is_offered_where_values_alone_cannot_help(check):
    assert check(pod({"memory": "1GB"}, nodeSelector={"pool": "gone"}), nodes=[node()]).fixed_text is None


def test_no_correction_is_offered_that_an_anchor_would_carry_elsewhere(check):
    text = HEAD + " {limits: {cpu: &n '9'}}\n    env: [{name: THREADS, value: *n }]\n"
    checked = check(text, nodes=[node()])
    assert (checked.fits, checked.fixed_text) == (False, None)


def test_huge_pages_with_no_unit_get_that_of_their_pages(check):
    checked = check(case("hugepages-no-unit.yaml"))
    assert [side["hugepages-2Mi"] for side in fixed_resources(checked).values()] == ["256Mi", "256Mi"]


def test_a_lone_replica_is_cut_no_further_than_its_finding_says(check):
    checked = check(pod({"cpu": 40, "memory": "200Gi"}, {GPU: 1}), instance_type="g5.12xlarge")
    assert "at most 168794Mi" in said(checked, "insufficient_resource")
    assert fixed_resources(checked)["requests"] == {"cpu": 40, "memory": "168794Mi"}


def test_each_changed_value_has_its_reason(check, saved):
    text = HEAD + f"\n      requests:\n        cpu: 9\n        memory: 16GB\n        {GPU}: 4\n"
    told = [each for each in check(text, **saved([node()])).findings if each.code == "value_corrected"]
    reasons = {each.message.split()[4]: (each.line, each.message) for each in told}
    assert reasons["cpu"][0] == 10 and "from 9 to 8: gpu-0 has no more" in reasons["cpu"][1]
    assert "from 16GB to 16G: that is how Kubernetes spells" in reasons["memory"][1]
    assert "limit to 4: the API server wants" in reasons[GPU][1] and len(told) == 3


def eight_gpus(**more):
    return pod(containers=[container(limits={GPU: 8}, **more)])


COUNTED = {
    "a tensor-parallel size": (case("fix-cuts-gpus.yaml"), False),
    "a product of sizes": (eight_gpus(command=["vllm", "serve", "m", "-tp", "4", "-pp", "2"]), False),
    "torchrun's flag": (eight_gpus(command=["sh", "-c", "torchrun --nproc_per_node=8 a.py"]), False),
    "a count that a variable hides": (eight_gpus(command=["sh", "-c", "torchrun --nproc_per_node=$N a.py"]), False),
    "an operator's field": (pytorch_job(1, template(limits={GPU: 8}), nprocPerNode="8"), False),
    "another server's flag": (eight_gpus(args=["--num-shard", "8"]), False),
    "a variable": (eight_gpus(env=[{"name": "TENSOR_PARALLEL_SIZE", "value": "8"}]), False),
    "a count that the node has": (eight_gpus(command=["vllm", "serve", "m", "-tp", "4"]), True),
    "a count that follows the GPUs": (eight_gpus(command=["torchrun", "--nproc_per_node=gpu", "a.py"]), True),
    "no count": (eight_gpus(), True),
}


@pytest.mark.parametrize(("manifest", "is_cut"), COUNTED.values(), ids=COUNTED)
def test_gpus_are_never_cut_under_a_count_that_the_job_sets(check, manifest, is_cut):
    checked = check(manifest, instance_type="g6e.12xlarge")
    assert (checked.fixed_text is not None, "at most 4" in said(checked, "insufficient_resource")) == (is_cut, is_cut)
    assert "48xlarge" in said(checked, "other_types_fit")


def test_efa_is_not_taken_from_a_job_that_spans_nodes(check):
    assert check(pytorch_job(2, template(limits={GPU: 1, EFA: 1})), instance_type="g5.xlarge").fixed_text is None
