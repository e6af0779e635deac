"""Where each kind keeps its pods, and how many it makes."""

import pytest

from tests.manifests.samples import (
    GPU,
    TYPE,
    codes,
    container,
    deployment,
    job,
    pod,
    pytorch_job,
    resource,
    said,
    template,
)

WORKER, HELPER = template(limits={GPU: 1}), template({"cpu": 1})
RAY = {
    "headGroupSpec": {"template": HELPER},
    "workerGroupSpecs": [
        {"groupName": "gpu", "replicas": 2, "numOfHosts": 2, "template": WORKER},
        {"groupName": "floor", "replicas": 1, "minReplicas": 3, "template": WORKER},
        {"groupName": "ceiling", "replicas": 9, "maxReplicas": 5, "template": WORKER},
    ],
}
RAY_ROLES = [("head", 1), ("gpu", 4), ("floor", 3), ("ceiling", 5)]


def leader_worker_set(**templates):
    return resource("LeaderWorkerSet", {"replicas": 2, "leaderWorkerTemplate": {"size": 4, **templates}})


KINDS = {
    "a Pod is one pod": (pod(limits={GPU: 1}), [("", 1)]),
    "a Deployment has replicas": (deployment(3, WORKER), [("", 3)]),
    "a StatefulSet defaults to one": ({**deployment(None, WORKER), "kind": "StatefulSet"}, [("", 1)]),
    "a Job has parallelism": (job(WORKER, parallelism=4, completions=100), [("", 4)]),
    "a Job runs no more than its completions": (job(WORKER, parallelism=4, completions=2), [("", 2)]),
    "a CronJob wraps a Job": (
        resource("CronJob", {"jobTemplate": job(WORKER, parallelism=2)}, api="batch/v1"),
        [("", 2)],
    ),
    "a JobSet multiplies jobs by parallelism": (
        resource(
            "JobSet", {"replicatedJobs": [{"name": "workers", "replicas": 3, "template": job(WORKER, parallelism=2)}]}
        ),
        [("workers", 6)],
    ),
    "a group's size includes its leader": (
        leader_worker_set(leaderTemplate=WORKER, workerTemplate=WORKER),
        [("leader", 2), ("worker", 6)],
    ),
    "a leader without a template is a worker": (leader_worker_set(workerTemplate=WORKER), [("worker", 8)]),
    "a PyTorchJob has roles": (pytorch_job(3, WORKER, master=WORKER), [("Master", 1), ("Worker", 3)]),
    "a HyperPodPyTorchJob lists its roles": (
        resource("HyperPodPyTorchJob", {"replicaSpecs": [{"name": "pods", "replicas": 4, "template": WORKER}]}),
        [("pods", 4)],
    ),
    "an MPIJob has a launcher": (
        resource(
            "MPIJob",
            {"mpiReplicaSpecs": {"Launcher": {"template": HELPER}, "Worker": {"replicas": 2, "template": WORKER}}},
        ),
        [("Launcher", 1), ("Worker", 2)],
    ),
    "a RayCluster bounds its replicas": (resource("RayCluster", RAY), RAY_ROLES),
    "a RayJob may have a submitter": (
        resource("RayJob", {"rayClusterSpec": RAY, "submitterPodTemplate": HELPER}),
        [*RAY_ROLES, ("submitter", 1)],
    ),
    "a RayService wraps a cluster": (resource("RayService", {"rayClusterConfig": RAY}), RAY_ROLES),
}


@pytest.mark.parametrize(("manifest", "roles"), KINDS.values(), ids=KINDS)
def test_each_kind_gives_its_roles_and_pod_counts(check, manifest, roles):
    checked = check(manifest, instance_type="g5.12xlarge")
    assert [(each.role, each.replicas) for each in checked.workloads] == roles
    assert {(each.kind, each.name) for each in checked.workloads} == {(manifest["kind"], "example")}
    assert checked.fits is True
    assert "replicas_assumed" not in codes(checked)


UNKNOWN = {
    "no count is one pod": (resource("Notebook", {"template": WORKER}), ("", 1)),
    "the nearest count is taken": (
        resource("TFJob", {"tfReplicaSpecs": {"PS": {"replicas": 3, "template": WORKER}}}),
        ("PS", 3),
    ),
    "another project's Job is not Kubernetes's": (
        resource("Job", {"tasks": [{"name": "train", "replicas": 2, "template": WORKER}]}, api="batch.example.com/v1"),
        ("train", 2),
    ),
    "a spec may have fields of its own": (
        resource("InferenceService", {"predictor": {"minReplicas": 1, **WORKER["spec"]}}),
        ("predictor", 1),
    ),
}


@pytest.mark.parametrize(("manifest", "role"), UNKNOWN.values(), ids=UNKNOWN)
def test_an_unknown_kinds_templates_are_found_and_its_count_is_assumed(check, manifest, role):
    checked = check(manifest, instance_type="g5.12xlarge")
    assert [(each.role, each.replicas, each.requests) for each in checked.workloads] == [(*role, {GPU: "1"})]
    assert checked.fits is True
    assert "assumed" in said(checked, "replicas_assumed")


def test_a_launcher_is_checked_on_its_workers_type_and_costs_no_node(check):
    workers = template(limits={GPU: 8}, nodeSelector={TYPE: "p4d.24xlarge"})
    launcher, worker = check(pytorch_job(2, workers, master=HELPER)).workloads
    assert (launcher.fits, launcher.instance_type, launcher.cost) == (True, "p4d.24xlarge", None)
    assert "accelerators_unused" not in {finding.code for finding in launcher.findings}
    assert (launcher.picture, launcher.stranded, worker.nodes) == ((), {}, 2)


def test_a_role_scaled_to_zero_is_checked_for_its_first_pod(check):
    checked = check(deployment(0, template(limits={GPU: 8})), instance_type="g5.12xlarge")
    assert (checked.fits, checked.workloads[0].replicas) == (False, 0)
    assert "scaled_to_zero" in codes(checked)


def runtime(**policy):
    pods = template(containers=[container({"cpu": 4}, {GPU: 4}, name="node")], nodeSelector={TYPE: "g5.12xlarge"})
    jobs = [{"name": "node", "template": job(pods)}]
    return resource(
        "ClusterTrainingRuntime", {"mlPolicy": policy, "template": {"spec": {"replicatedJobs": jobs}}}, "torch"
    )


def train_job(**spec):
    return resource("TrainJob", {"runtimeRef": {"name": "torch"}, **spec})


def test_a_train_job_takes_its_resources_from_its_runtime(check):
    (workload,) = check(runtime(numNodes=2), train_job(trainer={"numNodes": 3})).workloads
    assert (workload.kind, workload.replicas, workload.instance_type) == ("TrainJob", 3, "g5.12xlarge")
    assert workload.requests == {"cpu": "4", GPU: "4"}


def test_a_train_jobs_own_resources_and_selector_win_and_are_the_ones_corrected(check):
    override = {"targetJobs": [{"name": "node"}], "spec": {"nodeSelector": {TYPE: "g5.48xlarge"}}}
    own = train_job(trainer={"resourcesPerNode": {"limits": {GPU: 16}}}, podTemplateOverrides=[override])
    checked = check(own, runtime(numNodes=2))
    assert (checked.fits, checked.workloads[0].replicas) == (False, 2)
    assert checked.workloads[0].requests == {"cpu": "4", GPU: "16"}
    assert "keeps the runtime's cpu" in said(checked, "runtime_resources_replaced")
    assert f"{GPU}: 8" in checked.fixed_text.partition("---")[0]


def test_a_train_job_whose_runtime_is_in_another_file_asks_for_it(check):
    checked = check(train_job(trainer={"numNodes": 2}), instance_type="g5.12xlarge")
    assert checked.fits is None
    assert "'torch'" in said(checked, "runtime_missing")


def test_a_train_job_with_its_own_resources_is_checked_without_its_runtime(check):
    checked = check(train_job(trainer={"resourcesPerNode": {"limits": {GPU: 4}}}), instance_type="g5.12xlarge")
    assert (checked.fits, "runtime_missing" in codes(checked)) == (True, True)


def test_a_runtime_alone_is_checked_as_it_stands(check):
    checked = check(runtime(numNodes=2, torch={"numProcPerNode": 8}))
    assert [(each.kind, each.replicas) for each in checked.workloads] == [("ClusterTrainingRuntime", 2)]
    assert "Set it to 4" in said(checked, "processes_mismatch")
