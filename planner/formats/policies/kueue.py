"""Kueue's objects, of v1beta1 and v1beta2."""

from typing import Any, Literal

from pydantic import Field

from planner.formats.kubectl.pod_spec import pod_requests
from planner.formats.policies.parts import (
    Amounts,
    Count,
    Expression,
    Few,
    Labels,
    LabelSelector,
    Name,
    Number,
    Object,
    ObjectPart,
    Quantity,
    Status,
    TaintPart,
    Text,
    TolerationPart,
    in_units,
)
from planner.sizing.kubernetes.cluster import policies
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.quantities import amount

StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
Search = Literal["MayStopSearch", "TryNextFlavor", "Borrow", "Preempt"]  # the last two are v1beta1's for the first


class WorkloadPriorityClassObject(Object):
    value: Number

    def policy(self, **common: Any) -> policies.Priority:
        return policies.Priority(**common, value=self.value)


class FlavorSpec(ObjectPart):
    node_labels: Labels = {}
    node_taints: Few[TaintPart] = []
    tolerations: Few[TolerationPart] = []
    topology_name: Text = ""


class ResourceFlavorObject(Object):
    spec: FlavorSpec = FlavorSpec()

    def policy(self, **common: Any) -> policies.Flavor:
        return policies.Flavor(
            **common,
            labels=self.spec.node_labels,
            taints=tuple(each.taint() for each in self.spec.node_taints),
            tolerations=tuple(each.toleration() for each in self.spec.tolerations),
            has_topology=bool(self.spec.topology_name),
        )


class QuotaPart(ObjectPart):
    name: Text
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None

    def share(self) -> policies.Share:
        limits = (self.borrowing_limit, self.lending_limit)
        borrows, lends = (None if each is None else amount(self.name, each) for each in limits)
        nominal = amount(self.name, self.nominal_quota)
        return policies.Share(nominal=nominal, borrowing_limit=borrows, lending_limit=lends)


class FlavorQuotas(ObjectPart):
    name: Name
    resources: Few[QuotaPart]


class Group(ObjectPart):
    covered_resources: Few[Text]
    flavors: Few[FlavorQuotas]

    def group(self) -> policies.ResourceGroup:
        flavors = {flavor.name: {each.name: each.share() for each in flavor.resources} for flavor in self.flavors}
        return policies.ResourceGroup(resources=tuple(self.covered_resources), flavors=flavors)


class CohortSpec(ObjectPart):
    parent_name: Text = ""
    parent: Text = ""
    resource_groups: Few[Group] = []


class CohortObject(Object):
    spec: CohortSpec = CohortSpec()

    def policy(self, **common: Any) -> policies.Cohort:
        groups = tuple(each.group() for each in self.spec.resource_groups)
        return policies.Cohort(**common, parent=self.spec.parent_name or self.spec.parent, groups=groups)


class BorrowWithinCohort(ObjectPart):
    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: Number | None = None


class PreemptionPart(ObjectPart):
    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort = BorrowWithinCohort()


class Fungibility(ObjectPart):
    when_can_borrow: Search = "MayStopSearch"
    when_can_preempt: Search = "TryNextFlavor"
    preference: Text = ""


class CheckRule(ObjectPart):
    name: Text
    on_flavors: Few[Text] = []


class CheckStrategy(ObjectPart):
    admission_checks: Few[CheckRule] = []


class ClusterQueueSpec(ObjectPart):
    cohort_name: Name = ""
    cohort: Name = ""
    resource_groups: Few[Group] = []
    namespace_selector: LabelSelector | None = None
    queueing_strategy: Literal["BestEffortFIFO", "StrictFIFO"] = "BestEffortFIFO"
    stop_policy: StopPolicy = "None"
    preemption: PreemptionPart = PreemptionPart()
    flavor_fungibility: Fungibility = Fungibility()
    fair_sharing: ObjectPart | None = None
    admission_checks: Few[Text] = []
    admission_checks_strategy: CheckStrategy = CheckStrategy()


class Reserved(ObjectPart):
    name: Text
    total: Quantity = "0"


class FlavorUse(ObjectPart):
    name: Text
    resources: Few[Reserved] = []


class ClusterQueueStatus(Status):
    flavors_reservation: Few[FlavorUse] | None = None
    flavors_usage: Few[FlavorUse] | None = None
    pending_workloads: Count = 0
    fair_sharing: ObjectPart | None = None


class ClusterQueueObject(Object):
    spec: ClusterQueueSpec
    status: ClusterQueueStatus = ClusterQueueStatus()

    def policy(self, **common: Any) -> policies.ClusterQueue:
        spec, status = self.spec, self.status
        borrowing, search = spec.preemption.borrow_within_cohort, spec.flavor_fungibility
        use = status.flavors_usage if status.flavors_reservation is None else status.flavors_reservation
        rules = {each.name: tuple(each.on_flavors) for each in spec.admission_checks_strategy.admission_checks}
        inactive = status.condition("Active", "False")
        return policies.ClusterQueue(
            **common,
            parent=spec.cohort_name or spec.cohort,
            groups=tuple(each.group() for each in spec.resource_groups),
            namespaces=spec.namespace_selector.selector() if spec.namespace_selector else None,
            is_strict=spec.queueing_strategy == "StrictFIFO",
            is_stopped=spec.stop_policy != "None",
            inactive=(inactive.reason or "Inactive") if inactive else "",
            preempts_own=spec.preemption.within_cluster_queue,
            reclaims=spec.preemption.reclaim_within_cohort,
            preempts_to_borrow=borrowing.policy != "Never",
            borrowing_threshold=borrowing.max_priority_threshold,
            stops_at_borrowing=search.when_can_borrow != "TryNextFlavor",
            stops_at_preempting=search.when_can_preempt != "TryNextFlavor",
            prefers_preempting=search.preference == "PreemptionOverBorrowing",
            shares_fairly=bool(spec.fair_sharing or status.fair_sharing),
            checks=dict.fromkeys(spec.admission_checks, ()) | rules,
            used=None if use is None else {f.name: in_units({r.name: r.total for r in f.resources}) for f in use},
            pending=status.pending_workloads,
        )


class LocalQueueSpec(ObjectPart):
    cluster_queue: Name
    stop_policy: StopPolicy = "None"


class LocalQueueObject(Object):
    spec: LocalQueueSpec

    def policy(self, **common: Any) -> policies.LocalQueue:
        spec = self.spec
        return policies.LocalQueue(**common, cluster_queue=spec.cluster_queue, is_stopped=spec.stop_policy != "None")


class Requirements(ObjectPart):
    requests: Amounts = {}
    limits: Amounts = {}


class Container(ObjectPart):
    resources: Requirements = Requirements()
    restart_policy: Text = ""


class Term(ObjectPart):
    match_expressions: Few[Expression] = []


class Terms(ObjectPart):
    node_selector_terms: Few[Term] = []


class NodeAffinity(ObjectPart):
    required: Terms = Field(Terms(), alias="requiredDuringSchedulingIgnoredDuringExecution")


class AffinityPart(ObjectPart):
    node_affinity: NodeAffinity = NodeAffinity()


class PodSpec(ObjectPart):
    containers: Few[Container] = []
    init_containers: Few[Container] = []
    overhead: Amounts = {}
    node_selector: Labels = {}
    affinity: AffinityPart = AffinityPart()
    tolerations: Few[TolerationPart] = []

    def pod(self) -> Pod:
        terms = self.affinity.node_affinity.required.node_selector_terms
        return Pod(
            pod_requests(self.model_dump(by_alias=True)),
            self.node_selector,
            tuple(tuple(each.requirement() for each in term.match_expressions) for term in terms) or None,
            tuple(each.toleration() for each in self.tolerations),
        )


class Template(ObjectPart):
    spec: PodSpec = PodSpec()


class PodSetPart(ObjectPart):
    count: Count = 1
    template: Template = Template()


class WorkloadSpec(ObjectPart):
    queue_name: Text = ""
    priority: Number = 0
    active: bool = True
    pod_sets: Few[PodSetPart] = []


class AssignmentPart(ObjectPart):
    flavors: Labels = {}
    resource_usage: Amounts = {}


class Admission(ObjectPart):
    cluster_queue: Text
    pod_set_assignments: Few[AssignmentPart] = []


class WorkloadStatus(Status):
    admission: Admission | None = None


class WorkloadObject(Object):
    """Its name is not kept, as a pod's is not."""

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    def policy(self, **common: Any) -> policies.QueuedJob | None:
        spec, status, admission = self.spec, self.status, self.status.admission
        if status.condition("Finished") or not (spec.active or admission):
            return None
        since = self.metadata.creation_timestamp
        common.update(name="", queue=spec.queue_name, priority=spec.priority, since=since)
        if admission is None:
            sets = (policies.PodSet(pod=each.template.spec.pod(), count=each.count) for each in spec.pod_sets)
            return policies.QueuedJob(**common, pod_sets=tuple(sets))
        used: dict[str, dict[str, int]] = {}
        for each in admission.pod_set_assignments:
            for name, value in in_units(each.resource_usage).items():
                held = used.setdefault(each.flavors.get(name, ""), {})
                held[name] = held.get(name, 0) + value
        if reserved := status.condition("QuotaReserved"):
            common["since"] = reserved.last_transition_time
        is_evicted = bool(status.condition("Evicted"))
        return policies.QueuedJob(**common, admitted_to=admission.cluster_queue, used=used, is_evicted=is_evicted)
