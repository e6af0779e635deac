"""A saved cluster's JSON, in today's version. These names and defaults are what users have stored.

The rules' own types change freely; these change only with a new version and a step in upgrades.py. Where the rules
rename a field, give it here the new name, and the stored one as its `alias`.
"""

from datetime import datetime

from pydantic import BaseModel, ConfigDict

Amounts = dict[str, int]
Labels = dict[str, str]
Names = list[str]
Figures = dict[str, Amounts]


class Row(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, validate_by_name=True)


# --- Kubernetes ----------------------------------------------------------------------------------


class TaintRow(Row):
    key: str
    effect: str
    value: str = ""


class TolerationRow(Row):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class RequirementRow(Row):
    key: str
    operator: str
    values: Names = []
    is_field: bool = False


SelectorRows = list[RequirementRow]


class PodTermRow(Row):
    topology_key: str
    selector: SelectorRows | None
    namespaces: Names
    namespace_selector: SelectorRows | None = None


class SpreadRow(Row):
    term: PodTermRow
    max_skew: int
    min_domains: int = 1
    honors_selectors: bool = True
    honors_taints: bool = False


class HostPortRow(Row):
    port: int
    protocol: str = "TCP"
    address: str = "0.0.0.0"


class ClaimUseRow(Row):
    name: str = ""
    template: str = ""


class PodRow(Row):
    requests: Amounts
    node_selector: Labels = {}
    affinity: list[SelectorRows] | None = None
    tolerations: list[TolerationRow] = []
    namespace: str = "default"
    labels: Labels = {}
    pod_affinity: list[PodTermRow] = []
    anti_affinity: list[PodTermRow] = []
    spread: list[SpreadRow] = []
    host_ports: list[HostPortRow] = []
    priority: int | None = None
    preempts: bool = False
    volumes: Names = []
    claims: list[ClaimUseRow] = []
    mounting: None = None  # only a pod that is being checked has one


class PodGroupRow(Row):
    pod: PodRow
    nodes: dict[int, int]
    owner: str = ""
    stay: str = "unknown"
    terminating: bool = False
    controller: str = ""


class RunningRow(Row):
    groups: list[PodGroupRow]


class NodeRow(Row):
    name: str
    instance_type: str
    allocatable: Amounts
    capacity: Amounts = {}
    labels: Labels = {}
    taints: list[TaintRow] = []
    ready: bool = True
    cordoned: bool = False
    daemons: Amounts = {}
    running: Amounts = {}
    source: str = "observed"
    gpus_by: str = "plugin"


class PolicyRow(Row):
    name: str = ""
    namespace: str = ""
    line: int | None = None
    listed: bool = False


class UnreadRow(PolicyRow):
    kind: str
    cause: str


class ResourceQuotaRow(PolicyRow):
    hard: Amounts
    used: Amounts | None = None
    scopes: SelectorRows = []


class BoundsRow(Row):
    of: str
    least: Amounts = {}
    most: Amounts = {}
    ratio: Amounts = {}
    default_limits: Amounts = {}
    default_requests: Amounts = {}


class LimitRangeRow(PolicyRow):
    bounds: list[BoundsRow] = []


class PriorityRow(PolicyRow):
    value: int
    of_pods: bool = False
    is_default: bool = False
    preempts: bool | None = True


class FlavorRow(PolicyRow):
    labels: Labels = {}
    taints: list[TaintRow] = []
    tolerations: list[TolerationRow] = []
    has_topology: bool = False


class ShareRow(Row):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


class ResourceGroupRow(Row):
    resources: Names
    flavors: dict[str, dict[str, ShareRow]]


class CohortRow(PolicyRow):
    parent: str = ""
    groups: list[ResourceGroupRow] = []


class ClusterQueueRow(CohortRow):
    namespaces: SelectorRows | None = None
    is_strict: bool = False
    is_stopped: bool = False
    inactive: str = ""
    preempts_own: str = "Never"
    reclaims: str = "Never"
    preempts_to_borrow: bool = False
    borrowing_threshold: int | None = None
    stops_at_borrowing: bool = True
    stops_at_preempting: bool = False
    prefers_preempting: bool = False
    shares_fairly: bool = False
    checks: dict[str, Names] = {}
    used: Figures | None = None
    pending: int = 0


class LocalQueueRow(PolicyRow):
    cluster_queue: str
    is_stopped: bool = False


class PodSetRow(Row):
    pod: PodRow
    count: int
    wants_topology: bool = False


class QueuedJobRow(PolicyRow):
    queue: str = ""
    priority: int = 0
    since: str = ""
    admitted_to: str = ""
    used: Figures = {}
    is_evicted: bool = False
    pod_sets: list[PodSetRow] = []


class KubeletRow(Row):
    max_pods: int | None = None
    pods_per_core: int = 0
    kube_reserved: Amounts = {}
    system_reserved: Amounts = {}
    eviction_memory: int | None = None
    eviction_memory_per_mille: int | None = None


class NodeClassRow(PolicyRow):
    kind: str = "al2023"
    disk: int | None = None
    uses_instance_store: bool = False
    efa_interfaces: int | None = None
    has_reservations: bool = False
    kubelet: KubeletRow = KubeletRow()


class NodePoolRow(PolicyRow):
    node_class: str = ""
    is_auto_mode: bool = False
    requirements: SelectorRows = []
    least_values: Amounts = {}
    labels: Labels = {}
    taints: list[TaintRow] = []
    limits: Amounts = {}
    used: Amounts | None = None
    weight: int = 0
    unusable: str = ""
    kubelet: KubeletRow | None = None


class NodeOverlayRow(PolicyRow):
    requirements: SelectorRows = []
    capacity: Amounts = {}
    weight: int = 0


class VolumeClaimRow(PolicyRow):
    storage_class: str | None = None
    modes: Names = []
    size: int = 0
    is_block: bool = False
    volume: str = ""
    selector: SelectorRows | None = None
    unusable: str = ""


class VolumeRow(PolicyRow):
    storage_class: str = ""
    modes: Names = []
    size: int = 0
    is_block: bool = False
    labels: Labels = {}
    reach: list[SelectorRows] | None = None
    claim: str = ""
    is_released: bool = False
    driver: str = ""


class StorageClassRow(PolicyRow):
    provisioner: str = ""
    waits_for_pod: bool = False
    reach: list[SelectorRows] | None = None
    default_since: str | None = None


class DisruptionBudgetRow(PolicyRow):
    selector: SelectorRows | None = None
    allowed: int = 0


class DeviceClassRow(PolicyRow):
    selectors: Names = []
    extended_resource: str = ""


class DeviceRow(Row):
    name: str
    attributes: dict[str, bool | int | str] = {}
    versions: Labels = {}
    capacity: Labels = {}
    unfollowed: str = ""


class DeviceSliceRow(PolicyRow):
    driver: str
    pool: str
    generation: int = 0
    slices: int = 1
    node: str = ""
    devices: list[DeviceRow] = []


class DeviceChoiceRow(Row):
    name: str
    device_class: str
    count: int | None = 1
    selectors: Names = []


class DeviceMatchRow(Row):
    attribute: str
    requests: Names = []


class DeviceClaimRow(PolicyRow):
    requests: list[list[DeviceChoiceRow]] = []
    matches: list[DeviceMatchRow] = []
    unfollowed: str = ""
    allocated: list[tuple[str, str, str]] | None = None
    reach: list[SelectorRows] | None = None


class PoliciesRow(Row):
    quotas: list[ResourceQuotaRow] = []
    limit_ranges: list[LimitRangeRow] = []
    priorities: list[PriorityRow] = []
    flavors: list[FlavorRow] = []
    cohorts: list[CohortRow] = []
    cluster_queues: list[ClusterQueueRow] = []
    local_queues: list[LocalQueueRow] = []
    queued_jobs: list[QueuedJobRow] = []
    pools: list[NodePoolRow] = []
    node_classes: list[NodeClassRow] = []
    overlays: list[NodeOverlayRow] = []
    unread: list[UnreadRow] = []
    volume_claims: list[VolumeClaimRow] = []
    volumes: list[VolumeRow] = []
    storage_classes: list[StorageClassRow] = []
    budgets: list[DisruptionBudgetRow] = []
    device_classes: list[DeviceClassRow] = []
    slices: list[DeviceSliceRow] = []
    device_claims: list[DeviceClaimRow] = []
    claim_templates: list[DeviceClaimRow] = []


class KubernetesRow(Row):
    nodes: tuple[NodeRow, ...]
    use_known: bool
    running: RunningRow | None = None
    namespaces: dict[str, Labels] = {}
    policies: PoliciesRow = PoliciesRow()
    listed_kinds: Names = []


# --- Slurm ---------------------------------------------------------------------------------------


class NodeGroupRow(Row):
    hostlist: str
    count: int
    cpus: int
    real_memory: int
    gpu_count: int = 0
    gpu_type: str = ""
    features: Names = []
    weight: int = 1
    instance_types: Names = []
    sockets: int = 0
    cores_per_socket: int = 0
    threads_per_core: int = 0
    mem_spec_limit: int = 0
    unmodelled: Names = []


class PartitionRow(Row):
    name: str
    groups: list[NodeGroupRow]
    default: bool = False
    exclusive: bool = False
    settings: list[tuple[str, str]] = []


class SlurmClusterRow(Row):
    partitions: list[PartitionRow]
    memory_scheduling: bool = False
    settings: list[tuple[str, str]] = []


class SlurmNodeRow(Row):
    name: str
    instance_type: str
    cpus: int
    memory: int
    gpus: int
    usable_cpus: int
    usable_memory: int
    used_cpus: int = 0
    used_memory: int = 0
    used_gpus: int | None = 0
    is_down: bool = False
    is_drained: bool = False


class ReservationRow(Row):
    name: str
    nodes: str
    start: datetime
    end: datetime
    is_active: bool
    users: Names = []
    accounts: Names = []
    groups: Names = []
    flags: Names = []
    partition: str = ""
    whole_nodes: bool = True
    qos: Names = []
    allowed_partitions: Names = []


class SwitchRow(Row):
    name: str
    nodes: str
    children: Names = []


class TopologyRow(Row):
    switches: list[SwitchRow] = []
    blocks: Names = []
    block_sizes: list[int] = []


class AssociationRow(Row):
    account: str
    user: str = ""
    partition: str = ""
    parent: str | None = None
    is_default: bool | None = None
    qos: Names | None = None
    default_qos: str = ""
    limits: Figures = {}
    used: Figures | None = None


class QosRow(Row):
    name: str
    flags: Names | None = None
    usage_factor: float = 1.0
    limits: Figures = {}
    used: Figures | None = None
    by_user: dict[str, Figures] = {}
    by_account: dict[str, Figures] = {}


class AccountingRow(Row):
    associations: list[AssociationRow] = []
    qos: list[QosRow] = []
    missing: Names = []


class SlurmStateRow(Row):
    version: str = ""
    config_known: bool = False
    now: datetime | None = None
    flags: dict[str, Names] = {}
    reasons: Labels = {}
    owners: Labels = {}
    reservations: list[ReservationRow] | None = None
    topology: TopologyRow | None = None
    topologies: dict[str, TopologyRow] = {}
    accounting: AccountingRow | None = None
    groups: dict[str, Names] = {}


class SlurmRow(Row):
    cluster: SlurmClusterRow
    nodes: list[SlurmNodeRow] = []
    state: SlurmStateRow = SlurmStateRow()


class ClusterRow(Row):
    kubernetes: KubernetesRow | None = None
    slurm: SlurmRow | None = None
    region: str = ""
    older: dict[str, datetime] = {}
    lacks_slurm_details: bool = False
