"""The labels that a kind's controller adds to its pods, which rules about neighbours often select by."""

from planner.sizing.kubernetes.placing.revisions import REVISION_LABEL

_KUBEFLOW, _JOB, _JOB_SET = "training.kubeflow.org/", "batch.kubernetes.io/", "jobset.sigs.k8s.io/"
_LEADER_WORKER, _RAY = "leaderworkerset.sigs.k8s.io/", "ray.io/"
_OF_JOBS = (_JOB, "job-name", "controller-uid")
_OF_SETS = ("statefulset.kubernetes.io/", "apps.kubernetes.io/", "controller-revision-hash")
# Each controller's label keys start with one of these. A kind that is not here may add any label.
_PREFIXES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("Pod", "Deployment", "ReplicaSet", "ReplicationController", "DaemonSet"), ()),
    **dict.fromkeys(("Job", "CronJob"), _OF_JOBS),
    **dict.fromkeys(("JobSet", "TrainJob"), (_JOB_SET, *_OF_JOBS)),
    **dict.fromkeys(("PyTorchJob", "MPIJob"), (_KUBEFLOW,)),
    **dict.fromkeys(("RayCluster", "RayJob", "RayService"), (_RAY, "app.kubernetes.io/")),
    "StatefulSet": _OF_SETS,
    "LeaderWorkerSet": (_LEADER_WORKER, *_OF_SETS),
}


def controller_labels(kind: str, name: str, role: str) -> dict[str, str]:
    """Those that all of a role's pods share. A value that is made up later is one that no other pod has."""
    own = f"({kind} {name})"
    match kind:
        case "Deployment":
            return {REVISION_LABEL: own}
        case "StatefulSet":
            return {"controller-revision-hash": own}
        case "Job" | "CronJob":
            values = {"job-name": name if kind == "Job" else own, "controller-uid": own}
            return {prefix + key: value for key, value in values.items() for prefix in ("", _JOB)}
        case "JobSet" | "TrainJob":
            return {f"{_JOB_SET}jobset-name": name, f"{_JOB_SET}replicatedjob-name": role}
        case "PyTorchJob":
            return {f"{_KUBEFLOW}job-name": name, f"{_KUBEFLOW}replica-type": role.lower()}
        case "MPIJob":
            return {f"{_KUBEFLOW}job-name": name, f"{_KUBEFLOW}job-role": role.lower()}
        case "LeaderWorkerSet":
            return {f"{_LEADER_WORKER}name": name}
        case "RayCluster" | "RayJob" | "RayService" if role != "submitter":
            kinds = (
                {"node-type": "head", "group": "headgroup"}
                if role == "head"
                else {"node-type": "worker", "group": role}
            )
            cluster = {"cluster": name} if kind == "RayCluster" else {}
            return {_RAY + key: value for key, value in {**kinds, **cluster}.items()}
    return {}


def may_be_added(kind: str, key: str) -> bool:
    return kind not in _PREFIXES or key.startswith(_PREFIXES[kind])
