"""The control plane with its controller manager. This module plays the kubelets and the volume provisioner."""

import time
from collections import Counter
from contextlib import suppress
from functools import cache

from tests.oracles.kube import ApiError, KubeOracle
from tests.oracles.random_clusters import SHARED, ZONE, made, on_nodes, volume

CONTROLLERS = (
    "deployment,replicaset,statefulset,job,persistentvolume-binder,ephemeral-volume,resourceclaim-controller,"
    "disruption,resourcequota"
)
QUIET_SECONDS = 4  # with no change: several of the scheduler's back-offs, and of the volume binder's rounds
LISTED = {
    "v1": "Node Pod ResourceQuota PersistentVolume PersistentVolumeClaim",
    "storage.k8s.io/v1": "StorageClass",
    "scheduling.k8s.io/v1": "PriorityClass",
    "policy/v1": "PodDisruptionBudget",
    "resource.k8s.io/v1": "DeviceClass ResourceSlice ResourceClaim ResourceClaimTemplate",
}
_NOISE = {
    *("uid", "resourceVersion", "managedFields", "creationTimestamp", "lastTransitionTime", "lastProbeTime"),
    *("terminationMessagePath", "terminationMessagePolicy", "lastPhaseTransitionTime", "finalizers", "startTime"),
}


def _path(version, kind, namespace=None):
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    return (
        f"/{'api' if version == 'v1' else 'apis'}/{version}{f'/namespaces/{namespace}' if namespace else ''}/{plural}"
    )


def _path_of(found):
    return _path(found["apiVersion"], found["kind"], found["metadata"].get("namespace"))


def _trimmed(value):
    if isinstance(value, dict):
        return {key: _trimmed(inner) for key, inner in value.items() if key not in _NOISE}
    return list(map(_trimmed, value)) if isinstance(value, list) else value


class WholeCluster(KubeOracle):
    scheduler_settings = {"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}

    def _start(self):
        super()._start()
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={CONTROLLERS}",
            *("--leader-elect=false", "--secure-port=0", "--kube-api-qps=2000", "--kube-api-burst=2000"),
            "--pvclaimbinder-sync-period=1s",
        )
        self.apply(SHARED)
        canary = {"selector": {"matchLabels": {"a": "b"}}, "minAvailable": 0}
        self.apply([made("PodDisruptionBudget", "canary", "default", spec=canary)])
        self._wait(
            "the controllers",
            lambda: self.listed("policy/v1", "PodDisruptionBudget")[0]["status"].get("observedGeneration"),
        )

    def apply(self, objects):
        for each in objects:
            try:
                self.request("POST", _path_of(each) + "?fieldValidation=Strict", each)
            except ApiError as error:
                if error.code != 409:
                    raise
                self.request("PATCH", f"{_path_of(each)}/{each['metadata']['name']}", each)

    def listed(self, version, kind):
        return [
            {"apiVersion": version, "kind": kind, **each} for each in self.request("GET", _path(version, kind))["items"]
        ]

    def run_until_quiet(self):
        """Gives the pods."""
        seen, since = None, time.monotonic()
        while True:
            looked, pods, claims = (
                time.monotonic(),
                self.listed("v1", "Pod"),
                self.listed("v1", "PersistentVolumeClaim"),
            )
            state = [(each["metadata"]["uid"], each["spec"], each["status"].get("phase")) for each in (*pods, *claims)]
            # The scheduler never looks at a pod whose resource claim is missing.
            unjudged = (each["spec"] for each in pods if not each["status"].get("conditions"))
            is_new = any(not (each.get("nodeName") or each.get("resourceClaims")) for each in unjudged)
            if state != seen or is_new:
                seen = state
                self._provision(claims)
                self._run(pods, claims)
                since = time.monotonic()
            elif looked - since > QUIET_SECONDS:
                return pods
            else:
                self._retry_refused()
            time.sleep(0.1 if since > looked else 1)

    def _retry_refused(self):
        """A controller whose pod a quota has refused backs off for minutes. A change to its object ends that."""
        for each in (*self.listed("apps/v1", "ReplicaSet"), *self.listed("apps/v1", "StatefulSet")):
            if each["status"]["replicas"] < each["spec"]["replicas"]:
                again = {"metadata": {"annotations": {"again": str(time.monotonic())}}}
                self.request("PATCH", f"{_path_of(each)}/{each['metadata']['name']}", again)

    def _run(self, pods, claims):
        """A ReadWriteOnce volume attaches to one node, so a pod on another never starts."""
        once = {
            (c["metadata"]["namespace"], c["metadata"]["name"])
            for c in claims
            if c["spec"]["accessModes"] == ["ReadWriteOnce"]
        }
        attached = {}
        for pod in sorted(pods, key=lambda each: each["status"]["phase"] != "Running"):
            path, node = f"{_path_of(pod)}/{pod['metadata']['name']}", pod["spec"].get("nodeName")
            mounts = (each.get("persistentVolumeClaim", {}).get("claimName") for each in pod["spec"].get("volumes", ()))
            own = once & {(pod["metadata"]["namespace"], each) for each in mounts}
            with suppress(ApiError):
                if "deletionTimestamp" in pod["metadata"]:
                    self.request(
                        "DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
                    )
                elif (
                    node
                    and all(attached.setdefault(each, node) == node for each in own)
                    and pod["status"]["phase"] == "Pending"
                ):
                    ready = [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]
                    self.request("PATCH", f"{path}/status", {"status": {"phase": "Running", "conditions": ready}})

    def _provision(self, claims):
        @cache
        def zone_of(node):
            return self.request("GET", f"/api/v1/nodes/{node}")["metadata"]["labels"][ZONE]

        for claim in claims:
            metadata, spec = claim["metadata"], claim["spec"]
            notes, name = metadata.get("annotations", {}), spec.get("storageClassName")
            if "volume.kubernetes.io/storage-provisioner" in notes and not spec.get("volumeName"):
                node = notes.get("volume.kubernetes.io/selected-node")
                affinity = None if name == "efs" else on_nodes(ZONE, zone_of(node) if node else "us-east-1b")
                own = volume(f"{metadata['namespace']}-for-{metadata['name']}", name, spec["accessModes"][0], affinity)
                own["spec"]["claimRef"] = {key: metadata[key] for key in ("namespace", "name", "uid")}
                self.apply([own])


def _is_of(case, found):
    metadata = found["metadata"]
    return (metadata.get("namespace") or metadata["name"]).startswith(case.name)


def _is_updated(pod, workload):
    own, wanted = pod["spec"]["containers"][0], workload["spec"]["template"]["spec"]["containers"][0]
    return own["image"] == wanted["image"] and own["resources"]["limits"] == wanted["resources"]["limits"]


def outcomes(cases):
    """For each case: its cluster as kubectl lists it, and what applying its file did."""
    with WholeCluster() as kube:
        for case in cases:
            namespaces = {case.name, *(each["metadata"].get("namespace", case.name) for each in case.objects)}
            kube.apply(made("Namespace", name) for name in sorted(namespaces))
            kube.apply(
                each for each in case.objects if each["kind"] not in ("ResourceQuota", "Deployment", "StatefulSet")
            )
        kube.apply(each for case in cases for each in case.objects if each["kind"] in ("Deployment", "StatefulSet"))
        kube.run_until_quiet()
        if quotas := [each for case in cases for each in case.objects if each["kind"] == "ResourceQuota"]:
            kube.apply(quotas)  # only now, so that their use counts every pod
            kube.run_until_quiet()
        before = [
            each for version, kinds in LISTED.items() for kind in kinds.split() for each in kube.listed(version, kind)
        ]
        kube.apply(each for case in cases for each in case.file[:-1])
        kube.apply(case.file[-1] for case in cases)
        after = kube.run_until_quiet()
    shared, left = (
        {(each["kind"], each["metadata"]["name"]) for each in SHARED},
        {each["metadata"]["uid"] for each in after},
    )
    for case in cases:
        own = [each for each in before if _is_of(case, each) or (each["kind"], each["metadata"]["name"]) in shared]
        pods = [
            each for each in after if _is_of(case, each) and each["metadata"].get("labels", {}).get("app") == "checked"
        ]
        running = [each for each in pods if each["status"]["phase"] == "Running"]
        others = (
            e["metadata"] for e in own if e["kind"] == "Pod" and e["metadata"].get("labels", {}).get("app") != "checked"
        )
        pending = {
            each["status"].get("conditions", [{}])[0].get("message"): each
            for each in pods
            if not each["spec"].get("nodeName")
        }
        yield {
            "cluster": _trimmed(own),
            "running": len(running),
            "updated": sum(_is_updated(each, case.file[-1]) for each in running),
            "evicted": Counter(each["namespace"] for each in others if each["uid"] not in left),
            "pending": _trimmed(list(pending.values())),  # one for each message of the scheduler's
        }
