"""Counts, defaults, injected containers and refusals. Each reader in manifests/kinds/ names its source."""

import pytest
import yaml

from tests.manifests.samples import (
    GPU,
    NEURON,
    TYPE,
    as_text,
    case,
    codes,
    container,
    findings,
    node,
    pytorch_job,
    resource,
    said,
    template,
    with_metadata,
)

P5 = {"instance_type": "p5.48xlarge"}
GPUS = {"limits": {GPU: 8}}
WORKER = template(limits={GPU: 8})
ALONE = {"serving.kserve.io/autoscalerClass": "none"}


def kserve(annotations=None, **spec):
    found = resource("InferenceService", spec, api="serving.kserve.io/v1beta1")
    return with_metadata(found, annotations=annotations or {})


def model(form="huggingface", **more):
    return {"modelFormat": {"name": form}, **more}


def llm_service(**spec):
    return resource("LLMInferenceService", {"model": {"uri": "pvc://models"}, **spec})


def main(**resources):
    return {"containers": [{"name": "main", "resources": resources}]}


def endpoint(**spec):
    worker = {"image": "server", "resources": GPUS}
    return resource(
        "InferenceEndpointConfig", {"modelName": "m", "modelSourceConfig": {"a": 1}, "worker": worker, **spec}
    )


def dynamo(**services):
    return resource("DynamoGraphDeployment", {"services": services})


def volcano(*tasks, **spec):
    return resource("Job", {"tasks": list(tasks), **spec}, api="batch.volcano.sh/v1alpha1")


def ray_job(cluster=None, **spec):
    return resource("RayJob", {"rayClusterSpec": {"headGroupSpec": {"template": WORKER}, **(cluster or {})}, **spec})


def mpi_job(api="kubeflow.org/v2beta1", **counts):
    roles = {name: {"replicas": count, "template": WORKER} for name, count in counts.items()}
    return resource("MPIJob", {"mpiReplicaSpecs": roles}, api=api)


def across(gpus, **sizes):
    asked = {side: {GPU: gpus} for side in ("requests", "limits")} if gpus else {}
    workers = {**sizes, "containers": [{"name": "worker-container", "resources": asked}]}
    return kserve(ALONE, predictor={"model": model(storageUri="pvc://m", resources=asked), "workerSpec": workers})


def usual(gpus, cpu="1", memory="2Gi"):
    return {"cpu": cpu, "memory": memory, GPU: str(gpus)}


EIGHT = {GPU: "8"}
PODS = {
    "KServe fills in requests, which a limit does not replace": (
        kserve(predictor={"minReplicas": 3, "model": model(resources={"limits": {GPU: 8, "cpu": 90}})}),
        [("predictor", 3, usual(8))],
    ),
    "KServe's custom container and transformer": (
        kserve(predictor=WORKER["spec"], transformer={"minReplicas": 2, **template()["spec"]}),
        [("predictor", 1, usual(8)), ("transformer", 2, {"cpu": "1", "memory": "2Gi"})],
    ),
    "KServe's agent and Knative's proxy": (
        kserve(
            {"serving.kserve.io/deploymentMode": "Serverless"}, predictor={"logger": {}, "triton": {"resources": GPUS}}
        ),
        [("predictor", 1, usual(8, "1125m", "2148Mi"))],
    ),
    "KServe spreads tensor x pipeline GPUs over its workers' size": (
        across(8, tensorParallelSize=8, pipelineParallelSize=3),
        [("predictor", 1, usual(8, "2", "6Gi")), ("worker", 2, usual(8, "2", "6Gi"))],
    ),
    "KServe gives one GPU a pod where none is stated": (
        across(0, tensorParallelSize=2, pipelineParallelSize=2),
        [("predictor", 1, usual(1, "2", "6Gi")), ("worker", 3, usual(1, "2", "6Gi"))],
    ),
    "KServe starts no worker where the head has enough": (
        across(8, tensorParallelSize=4),
        [("predictor", 1, usual(4, "2", "6Gi"))],
    ),
    "an LLM service's groups, prefill and scheduler": (
        llm_service(
            replicas=2,
            parallelism={"data": 24, "dataLocal": 8},
            template=main(**GPUS),
            worker=main(**GPUS),
            prefill={"replicas": 3, "template": main(**GPUS)},
            router={"scheduler": {}},
        ),
        [
            ("decode", 2, EIGHT),
            ("decode-worker", 4, EIGHT),
            ("prefill", 3, EIGHT),
            ("scheduler", 1, {"cpu": "1", "memory": "2Gi"}),
        ],
    ),
    "an LLM service downloads its model first": (
        llm_service(model={"uri": "s3://m"}, scaling={"minReplicas": 2}, template=main(**GPUS)),
        [("main", 2, usual(8, "100m", "100Mi"))],
    ),
    "an endpoint": (endpoint(replicas=2, instanceTypes=["ml.g5.xlarge", "ml.p5.48xlarge"]), [("", 2, EIGHT)]),
    "an endpoint's prefill and decode": (
        endpoint(pdSpec={"prefillSpec": {"replicas": 2, "resources": {"limits": {GPU: 4}}}, "decodingSpec": {}}),
        [("prefill", 2, {GPU: "4"}), ("decode", 1, EIGHT)],
    ),
    "a NIM gets a GPU unasked": (resource("NIMService", {"replicas": 2}), [("", 2, {GPU: "1"})]),
    "a NIM's groups": (
        resource("NIMService", {"replicas": 2, "multiNode": {"parallelism": {"pipeline": 3, "tensor": 8}}}),
        [("", 6, EIGHT)],
    ),
    "a NIM's autoscaler": (
        resource("NIMService", {"resources": GPUS, "scale": {"enabled": True, "hpa": {"minReplicas": 4}}}),
        [("", 4, EIGHT)],
    ),
    "a NIM pipeline": (
        resource("NIMPipeline", {"services": [{"name": "llm", "enabled": True, "spec": {"resources": GPUS}}]}),
        [("llm", 1, EIGHT)],
    ),
    "Dynamo's short names, and its two nodes by default": (
        dynamo(
            Frontend={"resources": {"requests": {"cpu": "2"}}},
            Worker={
                "replicas": 2,
                "multinode": {},
                "resources": {"limits": {"gpu": "8", "custom": {"vpc.amazonaws.com/efa": "32"}}},
            },
        ),
        [("Frontend", 1, {"cpu": "2"}), ("Worker", 4, {**EIGHT, "vpc.amazonaws.com/efa": "32"})],
    ),
    "Dynamo's main container wins": (
        dynamo(W={"resources": {"limits": {"gpu": "1"}}, "extraPodSpec": {"mainContainer": {"resources": GPUS}}}),
        [("W", 1, EIGHT)],
    ),
    "Volcano's tasks, on its own scheduler": (
        volcano({"replicas": 2, "template": WORKER}, {"name": "idle", "template": WORKER}, schedulerName="volcano"),
        [("default0", 2, EIGHT), ("idle", 0, EIGHT)],
    ),
    "a RayJob's submitter and its workers' init container": (
        ray_job({"workerGroupSpecs": [{"groupName": "w", "replicas": 2, "template": WORKER}]}),
        [("head", 1, EIGHT), ("w", 2, usual(8, "200m", "256Mi")), ("submitter", 1, {"cpu": "500m", "memory": "200Mi"})],
    ),
    "a submitter beside the head": (ray_job(submissionMode="SidecarMode"), [("head", 1, usual(8, "500m", "200Mi"))]),
    "the autoscaler's own resources": (
        ray_job(
            {"enableInTreeAutoscaling": True, "autoscalerOptions": {"resources": {"limits": {"cpu": 2}}}},
            submissionMode="HTTPMode",
        ),
        [("head", 1, {"cpu": "2", **EIGHT})],
    ),
    "PyTorch workers wait for their master": (
        pytorch_job(2, WORKER, master=WORKER),
        [("Master", 1, EIGHT), ("Worker", 2, usual(8, "50m", "10Mi"))],
    ),
}


@pytest.mark.parametrize(("manifest", "roles"), PODS.values(), ids=PODS)
def test_the_pods_are_those_that_the_operator_makes(check, manifest, roles):
    checked = check(manifest, **P5)
    assert [(each.role, each.replicas, each.requests) for each in checked.workloads] == roles
    assert checked.fits is True


TASK = {"name": "a", "replicas": 2, "template": WORKER}
REFUSED = {
    "two Masters": (case("pytorchjob-refused.yaml"), "2 Masters"),
    "no container named pytorch": (case("pytorchjob-refused.yaml"), "named pytorch"),
    "no workers": (pytorch_job(0, WORKER, master=WORKER), "no replicas"),
    "two process counts": (pytorch_job(1, WORKER, nprocPerNode="8", elasticPolicy={"nProcPerNode": 8}), "twice"),
    "a name that starts with a digit": (with_metadata(pytorch_job(1, WORKER), name="7b"), "'7b'"),
    "no launcher": (mpi_job(Worker=2), "no Launcher"),
    "two launchers": (mpi_job(Launcher=2, Worker=2), "2 Launchers"),
    "no MPI workers": (mpi_job(Launcher=1, Worker=0), "no replicas"),
    "a long name for Ray": (with_metadata(ray_job(), name="a" * 48), "cannot name its hosts"),
    "Ray's bounds": (
        ray_job({"workerGroupSpecs": [{"minReplicas": 2, "maxReplicas": 1, "template": WORKER}]}),
        "above",
    ),
    "a suspended RayJob that keeps its cluster": (ray_job(suspend=True), "suspended"),
    "an empty group": (
        resource("LeaderWorkerSet", {"leaderWorkerTemplate": {"size": 0, "workerTemplate": WORKER}}),
        "size",
    ),
    "KServe's bounds": (kserve(predictor={"minReplicas": 3, "maxReplicas": 2, "model": model()}), "above"),
    "two models": (kserve(predictor={"triton": {}, "model": model()}), "exactly one"),
    "workers that autoscale": (with_metadata(across(8), annotations={}), "autoscale"),
    "workers that download": (
        kserve(ALONE, predictor={"model": model(storageUri="hf://m"), "workerSpec": {}}),
        "pvc://",
    ),
    "a worker with no parallelism": (llm_service(template=main(**GPUS), worker=main(**GPUS)), "needs data"),
    "data with no dataLocal": (llm_service(template=main(**GPUS), parallelism={"data": 2}), "dataLocal"),
    "two choices of nodes": (endpoint(instanceType="ml.p5.48xlarge", instanceTypes=["ml.p5.48xlarge"]), "both"),
    "replicas beside an autoscaler": (resource("NIMService", {"replicas": 1, "scale": {"enabled": True}}), "scale"),
    "one node of several": (dynamo(W={"multinode": {"nodeCount": 1}}), "below 2"),
    "Kubernetes' name in Dynamo's field": (dynamo(W={"resources": GPUS}), GPU),
    "a gang larger than the job": (volcano(TASK, minAvailable=3), "minAvailable"),
    "two tasks of one name": (volcano(TASK, TASK), "two tasks"),
}


@pytest.mark.parametrize(("manifest", "words"), REFUSED.values(), ids=REFUSED)
def test_what_an_operator_refuses_does_not_fit(check, manifest, words):
    checked = check(manifest, **P5)
    assert (checked.fits, checked.gates["accepted"].lead) == (False, "Refused by its operator.")
    assert any(words in each.message for each in findings(checked) if each.code == "operator_refuses")


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("ray-autoscaler.yaml", {"cpu": "4"}),
        ("trainjob-merge.yaml", {"memory": "64Gi"}),
        ("kserve-beside-pod.yaml", EIGHT),
        ("crd-beside-deployment.yaml", {"cpu": "8", "memory": "64Gi", GPU: "4"}),
    ],
)
def test_what_the_operator_adds_or_holds_is_too_big(check, name, short):
    checked = check(case(name))
    first = checked.workloads[0]
    assert (checked.fits, {name: first.requests[name] for name in first.short}) == (False, short)


def test_dynamos_four_nodes_are_four_pods(check):
    checked = check(case("dynamo-multinode.yaml"), inventory=case("one-p5.json"))
    (worker,) = checked.workloads
    assert (checked.fits, worker.replicas, worker.nodes, worker.placement.eventually) == (False, 4, 4, 1)


def test_a_head_that_selects_another_pool_is_left_unchecked_and_whole(check):
    checked = check(case("ray-head-too-big.yaml"))
    assert (checked.fits, checked.fixed_text, checked.workloads[0].gates["nodes"].state) == (True, None, "unchecked")
    assert "head was not checked" in checked.headline and "role_unchecked" in codes(checked)


SHARED_MEMORY = {
    "KubeRay mounts it": (case("ray-shm.yaml"), False),
    "unless the object store is elsewhere": (
        resource("RayCluster", {"headGroupSpec": {"rayStartParams": {"plasma-directory": "/x"}, "template": WORKER}}),
        True,
    ),
    "KServe's Hugging Face runtime does": (kserve(predictor={"model": model(resources=GPUS)}), False),
    "its Triton runtime does not": (kserve(predictor={"triton": {"resources": GPUS}}), True),
    "the NIM operator does": (resource("NIMService", {"resources": GPUS}), False),
    "Dynamo does": (dynamo(W={"resources": {"limits": {"gpu": "8"}}}), False),
    "unless told not to": (dynamo(W={"sharedMemory": {"disabled": True}, "resources": {"limits": {"gpu": "8"}}}), True),
}


@pytest.mark.parametrize(("manifest", "is_small"), SHARED_MEMORY.values(), ids=SHARED_MEMORY)
def test_shared_memory_that_an_operator_mounts_counts(check, manifest, is_small):
    assert ("shm_small" in codes(check(manifest, **P5))) is is_small


def test_a_request_above_kserves_default_limit_is_refused_and_given_a_limit(check):
    checked = check(kserve(predictor={"model": model(resources={"requests": {"cpu": 4}, "limits": {GPU: 1}})}), **P5)
    assert checked.fits is False and "operator_assumed" in codes(checked)
    assert yaml.safe_load(checked.fixed_text)["spec"]["predictor"]["model"]["resources"]["limits"] == {"cpu": 4, GPU: 1}


RUNTIME = resource(
    "ServingRuntime",
    {
        "supportedModelFormats": [{"name": "own", "autoSelect": True}],
        "nodeSelector": {TYPE: "g5.xlarge"},
        "containers": [container(limits={GPU: 2}, name="kserve-container")],
    },
    "big",
)
MADE_FROM = {
    "a named runtime": (kserve(predictor={"model": model("x", runtime="big")}), RUNTIME),
    "a runtime that takes the format": (kserve(predictor={"model": model("own")}), RUNTIME),
    "a base config": (
        llm_service(baseRefs=[{"name": "big"}]),
        resource(
            "LLMInferenceServiceConfig",
            {"template": {**main(limits={GPU: 2}), "nodeSelector": {TYPE: "g5.xlarge"}}},
            "big",
        ),
    ),
}


@pytest.mark.parametrize(("manifest", "base"), MADE_FROM.values(), ids=MADE_FROM)
def test_a_service_is_made_from_objects_in_its_file_or_beside_it(check, manifest, base):
    within, beside = check(manifest, base), check(manifest, beside=as_text(base))
    for checked in (within, beside):
        assert [(each.fits, each.instance_type, each.short) for each in checked.workloads] == [
            (False, "g5.xlarge", (GPU,))
        ]
    assert beside.fixed_text is None
    assert all(each.line is None or 0 < each.line <= as_text(manifest).count("\n") for each in findings(beside))


def test_a_service_whose_resources_are_in_a_missing_runtime_has_no_verdict(check):
    checked = check(MADE_FROM["a named runtime"][0], **P5)
    assert checked.fits is None and "'big'" in said(checked, "runtime_missing")


def test_a_correction_edits_dynamos_own_field(check):
    checked = check(dynamo(W={"resources": {"limits": {"gpu": "16"}}}), **P5)
    assert "gpu: '8'" in checked.fixed_text and GPU not in checked.fixed_text


def test_volcano_may_start_a_part_of_a_job_and_its_queue_may_stop_it(check):
    assert [check(volcano(TASK, minAvailable=n), nodes=[node(allocatable={GPU: "8"})]).fits for n in (2, 1)] == [
        False,
        None,
    ]
    assert check(volcano(TASK), resource("Queue", {"capability": {GPU: 1}}, "default"), **P5).fits is None


def test_a_train_jobs_patch_chooses_its_nodes(check):
    runtime, job = yaml.safe_load_all(case("trainjob-merge.yaml"))
    pods = {"spec": {"template": {"spec": {"nodeSelector": {TYPE: "g5.8xlarge"}}}}}
    job["spec"]["runtimePatches"] = [
        {"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [{"name": "node", "template": pods}]}}}}
    ]
    assert [(each.fits, each.instance_type) for each in check(runtime, job).workloads] == [(True, "g5.8xlarge")]
    job["spec"]["trainer"]["env"] = [{"name": "PET_NNODES", "value": "2"}]
    assert "PET_NNODES" in said(check(runtime, job), "operator_refuses")


def test_a_head_goes_through_neurons_scheduler_with_its_workers(check):
    head, workers = (template(limits=limits, schedulerName="my-scheduler") for limits in ({"cpu": 1}, {NEURON: 2}))
    cluster = {"headGroupSpec": {"template": head}, "workerGroupSpecs": [{"replicas": 1, "template": workers}]}
    checked = check(resource("RayCluster", cluster), instance_type="inf2.48xlarge")
    assert checked.fits is True and "neuron_scheduler_needed" not in codes(checked)
