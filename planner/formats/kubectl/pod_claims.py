"""A running pod's priority and claims, from its spec as plain data, and back."""

from dataclasses import replace
from typing import Any

from planner.formats.kubectl.pod_rules import Data, text_of
from planner.sizing.kubernetes.cluster.model import ClaimUse, Pod


def with_claims(pod: Pod, spec: Data, status: Data, is_whole: bool) -> Pod:
    """A list that an older Nodefit stripped says nothing of priorities. In a whole one, none means 0."""
    priority = spec.get("priority", 0 if is_whole and not spec.get("priorityClassName") else None)
    if priority is not None and not isinstance(priority, int):
        raise TypeError(priority)
    mounted = (each.get("persistentVolumeClaim") for each in spec.get("volumes") or ())
    made = {each.get("name"): each.get("resourceClaimName") for each in status.get("resourceClaimStatuses") or ()}
    claims = [
        ClaimUse(
            text_of(each.get("resourceClaimName") or made.get(each.get("name"))),
            text_of(each.get("resourceClaimTemplateName")),
        )
        for each in spec.get("resourceClaims") or ()
    ]
    if extended := (status.get("extendedResourceClaimStatus") or {}).get("resourceClaimName"):
        claims.append(ClaimUse(text_of(extended)))
    volumes = tuple(text_of(each.get("claimName")) for each in mounted if each)
    return replace(pod, priority=priority, volumes=volumes, claims=tuple(claims))


def claims_data(pod: Pod) -> dict[str, Any]:
    """What `with_claims` reads back."""
    claims = [{"resourceClaimName": each.name, "resourceClaimTemplateName": each.template} for each in pod.claims]
    lists = {
        "volumes": [{"persistentVolumeClaim": {"claimName": name}} for name in pod.volumes],
        "resourceClaims": claims,
    }
    return {key: value for key, value in lists.items() if value} | (
        {} if pod.priority is None else {"priority": pod.priority}
    )
