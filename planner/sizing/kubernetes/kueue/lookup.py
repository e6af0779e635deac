"""From a job's labels to its ClusterQueue and priority, or to the gate that says why there is none."""

from dataclasses import dataclass

from planner.sizing.findings import Finding, info, warning
from planner.sizing.gates import Gate
from planner.sizing.kubernetes.admission.namespace import GIVE_NAMESPACE, namespaces_with
from planner.sizing.kubernetes.admission.quota_usage import priority_class
from planner.sizing.kubernetes.cluster.doubts import unread_gate
from planner.sizing.kubernetes.cluster.policies import ClusterQueue, LocalQueue, Policies
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.kueue.decision import takes_namespace
from planner.sizing.kubernetes.kueue.words import never
from planner.sizing.wording import listed, quoted

DEFAULT_QUEUE = "default"  # a LocalQueue of this name takes the jobs that name none
_QUEUES_NAMED = 6
_GIVE = "Give Kueue's objects as inventory, or push the cluster."


@dataclass(frozen=True, slots=True)
class Entry:
    local: LocalQueue
    spec: ClusterQueue
    priority: int
    assumptions: tuple[Finding, ...]
    unchecked: Gate | None = None  # stands for any decision but "never"


def local_queue(job: Workload, policies: Policies) -> LocalQueue | None:
    name, local = job.admission.queue or DEFAULT_QUEUE, policies.kueue.local
    return local.get((job.pod.namespace, name)) or local.get(("", name))


def entry_of(job: Workload, snapshot: Snapshot) -> Entry | Gate:
    policies, admission, local = snapshot.policies, job.admission, local_queue(job, snapshot.policies)
    if unread := policies.unread_of(
        "ClusterQueue", "LocalQueue", "ResourceFlavor", "Cohort", "WorkloadPriorityClass", "Workload"
    ):
        return unread_gate(unread)
    if local is None:
        return _no_local_queue(job, policies)
    if local.is_stopped:
        return never("queue_inactive", f"the LocalQueue {local.name} is stopped", "Have it resumed.", job)
    spec = policies.kueue.specs.get(local.cluster_queue)
    if spec is None:
        what = f"ClusterQueue {local.cluster_queue}"
        if any(each.listed for each in policies.cluster_queues):
            return never("queue_missing", f"the {what} does not exist", "Use another queue.", job)
        return _not_given(job, what)
    queue = f"the ClusterQueue {spec.name}"
    if stopped := policies.kueue.stoppage(spec.name):
        return never("queue_inactive", f"{queue} {stopped}", "Have it mended, or use another queue.", job)
    takes = takes_namespace(spec, local.namespace or job.pod.namespace, snapshot)
    if takes is False:
        fix = "Give it a namespaceSelector; {} takes all."
        if spec.namespaces:
            fix = "Label the namespace as its namespaceSelector asks."
        return never("queue_refuses_namespace", f"{queue} does not take the namespace {job.pod.namespace}", fix, job)
    name = admission.priority or priority_class(job, policies)
    classes = [each for each in policies.priorities if each.of_pods != bool(admission.priority)]
    priority = next((each.value for each in classes if each.name == name), None)
    if admission.priority and priority is None and any(each.listed for each in classes):
        fix = f"Choose {listed([each.name for each in classes[:_QUEUES_NAMED]], 'or')}."
        return never("priority_class_missing", f"the WorkloadPriorityClass {quoted(name)} does not exist", fix, job)
    unseen = [name for group in spec.groups for name in group.flavors if name not in policies.kueue.flavors]
    assumed = {
        f"its namespace has the labels that {spec.name} asks for": takes is None,
        f"the priority class {quoted(name)} exists, with the value 0": name and priority is None,
        f"the flavor {listed(unseen[:_QUEUES_NAMED])} has no labels or taints": unseen,
        f"the cohort {spec.parent} has no queues but those given": spec.parent and not spec.listed,
        f"nothing else is in {spec.name}": spec.used is None and not policies.queued_jobs,
    }
    notes = (
        info("queue_assumed", f"Assumed: {text}.", _GIVE, line=admission.queue_line)
        for text, applies in assumed.items()
        if applies
    )
    may_lack_class = admission.priority and priority is None and spec.listed  # the cluster has none, or none was given
    unchecked = _not_given(job, f"WorkloadPriorityClass {quoted(name)}") if may_lack_class else None
    return Entry(local, spec, priority or 0, tuple(notes), unchecked)


def _no_local_queue(job: Workload, policies: Policies) -> Gate:
    name, namespace = quoted(job.admission.queue), job.pod.namespace
    if job.namespace_assumed and namespaces_with(job.admission.queue, policies):
        return Gate("unchecked", f"Several namespaces have a queue {name}.", caveat=GIVE_NAMESPACE)
    if not any(each.listed for each in policies.local_queues):
        return _not_given(job, f"LocalQueue {name} of {namespace}")
    own = [each.name for each in policies.local_queues if job.is_in(each.namespace)][:_QUEUES_NAMED]
    fix = f"Choose {listed(own, 'or')}." if own else "Check the namespace: it has no queue."
    return never("queue_missing", f"the namespace {namespace} has no LocalQueue {name}", fix, job)


def _not_given(job: Workload, what: str) -> Gate:
    message = f"The {what} is not among Kueue's objects that were given, so its quota is not checked."
    finding = warning(
        "queue_unchecked", message, f"Kueue admits nothing without it. {_GIVE}", line=job.admission.queue_line
    )
    return Gate("unchecked", message, (finding,), caveat="Its Kueue queue was not checked.")
