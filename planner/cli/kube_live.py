"""What `nodefit why` asks of a Kubernetes cluster. It only runs `kubectl get`."""

import json
import re
from typing import Any

import typer

from planner.cli.cluster_sources import from_kubectl, kubectl_get, kubectl_options
from planner.services.access import Unavailable
from planner.sizing.errors import BadInput
from planner.sizing.wording import quoted

_TARGET = re.compile(r"(?:([A-Za-z][A-Za-z0-9.-]{0,252})/)?([a-z0-9][a-z0-9.-]{0,252})")
_WORKLOADS = "workloads.kueue.x-k8s.io"


def live_pod(target: str, namespace: str | None, context: str | None, kubeconfig: str | None) -> dict[str, Any]:
    """The fields of a check. `target` is a pod's name, a Job's, or KIND/NAME."""
    if not (named := _TARGET.fullmatch(target)):
        raise BadInput(f"{quoted(target)} is not the name of a pod. Give one, or KIND/NAME, such as job/train.")
    options = [*kubectl_options(context, kubeconfig), *([f"--namespace={namespace}"] if namespace else ())]
    found = _first([named[1]] if named[1] else ["pod", "job"], named[2], options)
    objects = [found] if found["kind"] == "Pod" else _stuck_pod_of(found, options) or [found]
    own = objects[0]
    if own["spec"].get("nodeName"):
        events = _items("events", [f"--field-selector=involvedObject.name={own['metadata']['name']}", *options])
        return {"text": _listed([own, *sorted(events, key=lambda each: each.get("lastTimestamp") or "")])}
    held = [each for each in _items(_WORKLOADS, options) if _is_owned(each, own)]
    return {"text": _listed([own, *held]), "inventory": _cluster(context, kubeconfig)}


def _first(kinds: list[str], name: str, options: list[str]) -> dict[str, Any]:
    for kind in kinds:
        done = kubectl_get(f"{kind}/{name}", options, "Try again.", keeps_errors=True)
        if not done.returncode:
            return dict(_parsed(done.stdout))
        if "(NotFound)" not in done.stderr:
            raise Unavailable(f"`kubectl get {kind}/{name}` failed. {done.stderr.strip()}")
    raise BadInput(f"There is no {' or '.join(kinds)} {quoted(name)} there. Check its name, and its namespace with -n.")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise Unavailable("kubectl printed something other than JSON. Check which kubectl is on PATH.") from None


def _items(kind: str, options: list[str]) -> list[dict[str, Any]]:
    """None where the cluster lacks the kind, or it may not be listed."""
    done = kubectl_get(kind, options, "Try again.", keeps_errors=True)
    return [] if done.returncode else list(_parsed(done.stdout).get("items", ()))


def _is_owned(found: dict[str, Any], owner: dict[str, Any]) -> bool:
    return any(each.get("uid") == owner["metadata"].get("uid") for each in found["metadata"].get("ownerReferences", ()))


def _stuck_pod_of(found: dict[str, Any], options: list[str]) -> list[dict[str, Any]]:
    """The newest of its pods that is not ready, if it has one."""
    labels = (found.get("spec", {}).get("selector") or {}).get("matchLabels")
    if not labels:
        return []
    pods = _items("pods", [f"--selector={','.join(f'{key}={value}' for key, value in labels.items())}", *options])

    def is_well(pod: dict[str, Any]) -> bool:
        is_ready = any(
            (each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", ())
        )
        return pod["status"].get("phase") == "Succeeded" or is_ready

    return sorted((each for each in pods if not is_well(each)), key=lambda each: each["metadata"]["creationTimestamp"])[
        -1:
    ]


def _cluster(context: str | None, kubeconfig: str | None) -> str | None:
    try:
        return "\n".join(from_kubectl(context, kubeconfig, with_pods=True, is_quiet=True).values())
    except (Unavailable, BadInput):
        typer.echo(
            "nodefit: the cluster's nodes and pods cannot be listed, so this goes by the status alone.", err=True
        )
        return None


def _listed(objects: list[dict[str, Any]]) -> str:
    return json.dumps({"kind": "List", "items": objects})
