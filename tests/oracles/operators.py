"""The pods that each operator makes of a manifest, for a control plane that runs none of them."""

import yaml


def _roles(found, runtime):
    spec = found["spec"]
    match found["kind"]:
        case "Pod":
            return [(1, found)]
        case "Job":
            return [(spec["parallelism"], spec["template"])]
        case "Deployment":
            return [(spec["replicas"], spec["template"])]
        case "LeaderWorkerSet":
            group = spec["leaderWorkerTemplate"]
            leader, workers = group.get("leaderTemplate", group["workerTemplate"]), group["workerTemplate"]
            return [(spec["replicas"], leader), (spec["replicas"] * (group["size"] - 1), workers)]
        case "PyTorchJob" | "MPIJob":
            roles = spec.get("pytorchReplicaSpecs") or spec["mpiReplicaSpecs"]
            return [(role["replicas"], role["template"]) for role in roles.values()]
        case "HyperPodPyTorchJob":
            return [(role["replicas"], role["template"]) for role in spec["replicaSpecs"]]
        case "TrainJob":
            (job,) = runtime["spec"]["template"]["spec"]["replicatedJobs"]
            return [(spec["trainer"]["numNodes"], job["template"]["spec"]["template"])]
        case "RayJob":
            cluster = spec["rayClusterSpec"]
            workers = [(group["replicas"], group["template"]) for group in cluster.get("workerGroupSpecs", ())]
            return [(1, cluster["headGroupSpec"]["template"]), *workers, (1, spec["submitterPodTemplate"])]
    return []


def pods_of(manifest):
    objects = list(yaml.safe_load_all(manifest))
    runtime = next((each for each in objects if each["kind"] == "TrainingRuntime"), None)
    templates = [template for found in objects for count, template in _roles(found, runtime) for _ in range(count)]
    return [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"pod-{index}", "labels": each.get("metadata", {}).get("labels", {})},
            "spec": each["spec"],
        }
        for index, each in enumerate(templates)
    ]
