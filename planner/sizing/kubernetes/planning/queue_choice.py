"""The Kueue queue of a plan."""

from planner.sizing.errors import BadInput
from planner.sizing.findings import Action, Finding, info
from planner.sizing.kubernetes.admission.namespace import namespaces_with
from planner.sizing.kubernetes.cluster.policies import Policies
from planner.sizing.wording import counted, listed

_MOST_OFFERED = 8


def queue_and_namespace(reference: str | None, namespace: str | None, policies: Policies) -> tuple[str, str | None]:
    """`reference` is a name, or NAMESPACE/NAME. A name that only one namespace has implies that one."""
    stated, _, queue = (reference or "").rpartition("/")
    if stated and namespace and stated != namespace:
        raise BadInput(f"The queue is in {stated}, not {namespace}. Clear the namespace, or change the queue.", "queue")
    owners = [] if stated or namespace else namespaces_with(queue, policies)
    if len(owners) > 1:
        choices = listed((f"{each}/{queue}" for each in owners[:_MOST_OFFERED]), "or")
        raise BadInput(f"Several namespaces have a queue of that name. Choose {choices}.", "queue")
    return queue, stated or namespace or next(iter(owners), None)


def queue_offer(namespace: str | None, policies: Policies) -> list[Finding]:
    """For a plan that is in no queue."""
    queues = sorted(
        each.reference for each in policies.local_queues if not namespace or each.namespace in ("", namespace)
    )
    if not queues:
        return []
    actions = (Action(each, {"queue": each}) for each in queues[:_MOST_OFFERED])
    message = f"The plan is in none of the cluster's {counted(len(queues), 'Kueue queue')}."
    return [info("queue_not_chosen", message, "Choose one to check its quota.", *actions)]
