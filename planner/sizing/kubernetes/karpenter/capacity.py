"""What Karpenter believes that a pool's node of each type has. aws: providers/instancetype/types.go."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, reduce

from planner.sizing.facts import UNLISTED_ACCELERATORS
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster import kubelet
from planner.sizing.kubernetes.cluster.devices import advertised
from planner.sizing.kubernetes.cluster.estimate import Target, estimate, karpenter_capacity
from planner.sizing.kubernetes.cluster.model import Node, NodeSetup, Requirement
from planner.sizing.kubernetes.cluster.policies import NodeClass, NodePool
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.filters.selectors import holds
from planner.sizing.kubernetes.karpenter.labels import POOL_LABEL, PoolLabels, meets, normal
from planner.sizing.kubernetes.supply.assumed_node import device_of, granting
from planner.sizing.quantities import GIB, MILLI
from planner.sizing.resources import CPU, EFA, HUGEPAGES, MEMORY, PODS, STORAGE, Resources, is_accelerator, minus, plus

DEFAULT_DISK = 20 * GIB  # aws: providers/amifamily/resolver.go, DefaultEBS
AUTO_MODE_DISK = 80 * GIB  # the EKS user guide, "Create a Node Class"
# Families with instance store, from EC2's instance type guide. The catalogue does not have its size.
_LOCAL_NVME = re.compile(r"(?:[a-z]+\d+[a-z]*d[a-z]*|i[a-z]?\d+[a-z]*|g5|gr?6[ef]?|g7e|p[56][\w-]*|trn[12]n?|dl1)\.")
_RESERVED_DISK = GIB
_EVICTION_DISK_PERCENT = 10
_POD_ENI = "vpc.amazonaws.com/pod-eni"  # Karpenter knows how many a type has, and the catalogue does not
_NEVER_OVERLAID = (CPU, MEMORY, STORAGE, PODS)
NODES = "nodes"  # a pool's limit on their number


class PoolNodes:
    def __init__(self, pool: NodePool, site: Site) -> None:
        self.pool, self.labels, self._site = pool, PoolLabels(pool), site
        classes = (
            each for each in site.snapshot.policies.node_classes if (each.kind == "auto_mode") == pool.is_auto_mode
        )
        given = next((each for each in classes if each.name == pool.node_class), None)
        self._overlaid: dict[str, dict[str, int]] = {}
        self.has_class = given is not None
        self.node_class = given or NodeClass(kind="auto_mode" if pool.is_auto_mode else site.setup.kind)

    @cached_property
    def current(self) -> dict[int, Node]:
        nodes = enumerate(self._site.snapshot.nodes)
        return {index: node for index, node in nodes if node.labels.get(POOL_LABEL) == self.pool.name}

    @cached_property
    def types(self) -> list[Hardware]:
        """Those that its own requirements allow."""
        needs, catalogue = self.labels.of_type(self.labels.required), self._site.catalogue
        sized = (each for each in catalogue.types.values() if each.vcpus and each.memory_mib)
        return [each for each in sized if each.architecture in ("x86_64", "arm64") and meets(needs, each)]

    @property
    def disk(self) -> int | None:
        """What pods can have of it. None where it is the instance store, whose size the catalogue lacks."""
        if self.node_class.uses_instance_store:
            return None
        size = self.node_class.disk or (AUTO_MODE_DISK if self.pool.is_auto_mode else DEFAULT_DISK)
        reserves = self.pool.kubelet or self.node_class.kubelet
        reserved = reserves.kube_reserved.get(STORAGE, _RESERVED_DISK) + reserves.system_reserved.get(STORAGE, 0)
        return max(0, size * (100 - _EVICTION_DISK_PERCENT) // 100 - reserved)

    def disk_of(self, hardware: Hardware) -> int | None:
        """Auto Mode gives pods a type's local NVMe where that is the larger, as the EKS user guide has it."""
        return None if self.pool.is_auto_mode and _LOCAL_NVME.match(hardware.name) else self.disk

    @cached_property
    def overlays(self) -> list[tuple[Sequence[Requirement], Resources]]:
        """What each asks of the type, and adds. The heaviest is last, and wins. core: apis/v1alpha1/nodeoverlay.go."""
        labels = self.labels
        found: list[tuple[Sequence[Requirement], Resources]] = []
        given = () if self.pool.is_auto_mode else self._site.snapshot.policies.overlays
        for overlay in sorted(given, key=lambda each: (each.weight, each.name)):
            needs = normal(overlay.requirements)
            fixed = (each for each in needs if not labels.is_well_known(each.key))
            if all(holds(each, labels.fixed.get(each.key)) for each in fixed):
                added = {name: value for name, value in overlay.capacity.items() if name not in _NEVER_OVERLAID}
                found.append((labels.of_type(needs), added))
        return found

    def overlaid(self, hardware: Hardware) -> dict[str, int]:
        if hardware.name not in self._overlaid:
            matching = (added for needs, added in self.overlays if meets(needs, hardware))
            self._overlaid[hardware.name] = {name: value for added in matching for name, value in added.items()}
        return self._overlaid[hardware.name]

    def extras(self, hardware: Hardware) -> dict[str, int]:
        """All but CPU, memory and pods. It counts GPUs by EC2's Count, and Neuron devices only under NeuronInfo."""
        device, devices = hardware.accelerator, advertised(hardware)
        if device and (device.fraction or _lacks_neuron_info(hardware)):
            devices = {name: value for name, value in devices.items() if not is_accelerator(name)}
        if self.node_class.efa_interfaces is not None:
            devices[EFA] = min(self.node_class.efa_interfaces, hardware.efa_interfaces)
        disk = self.disk_of(hardware)
        return devices | ({} if disk is None else {STORAGE: disk}) | self.overlaid(hardware)

    def unknown(self, hardware: Hardware, requests: Resources) -> list[str]:
        known = {CPU, MEMORY, STORAGE, _POD_ENI, *(name for name, value in self.extras(hardware).items() if value)}
        return [name for name, value in requests.items() if value and name not in known]

    def capacity(self, hardware: Hardware) -> dict[str, int]:
        """What one node counts for against the pool's limits."""
        pods = kubelet.max_pods(hardware, self.setup(hardware))
        own = {CPU: hardware.vcpus * MILLI, MEMORY: karpenter_capacity(hardware), PODS: pods, NODES: 1}
        return self.extras(hardware) | own

    def headroom(self, now: bool, kept: Collection[int] = ()) -> Resources:
        """Its limits, less what is in use. core: provisioning/scheduling/scheduler.go, filterByRemainingResources.

        Later, Karpenter has removed the nodes that ran only jobs, but for those `kept` for the job's own pods.
        """
        used, running = {**_summed(self.current.values()), **(self.pool.used or {})}, self._site.snapshot.running
        if not now:
            served = running.served.get(PODS, {}) if running else {}
            staying = _summed(node for index, node in self.current.items() if index in kept or served.get(index))
            used = {name: min(value, used.get(name, 0)) for name, value in staying.items()}
        return minus(self.pool.limits, used)

    def target(self, hardware: Hardware, requests: Resources) -> Target:
        """Once it has launched a type, Karpenter goes by that node's own memory."""
        extras, device = self.extras(hardware), device_of(requests)
        peers = (node for node in self.current.values() if node.instance_type == hardware.name and node.ready)
        asked = [name for name, value in requests.items() if value]
        peer = next((node for node in peers if all(map(node.allocatable.get, asked))), None)
        if peer:
            target = self._site.target(replace(peer, running={}), requests)
        else:
            target = estimate(hardware, hardware.name, self.setup(hardware), bool(requests.get(EFA)), device)
        real = target.node.allocatable
        caps = {name: min(extras[name], real.get(name, extras[name])) for name in requests.keys() & extras.keys()}
        if caps != {name: real.get(name) for name in caps}:
            node = replace(target.node, allocatable={**real, **caps}, capacity={**target.node.capacity, **caps})
            target = replace(granting(target, caps), node=node)
        unseen = [name for name in (STORAGE, _POD_ENI) if requests.get(name) and name not in target.room]
        return granting(target, {name: requests[name] * real[PODS] for name in unseen})

    def setup(self, hardware: Hardware) -> NodeSetup:
        """The user's own figures come first, then the node class's, then the daemons of the pool's current nodes."""
        given, own = self._site.setup, self.pool.kubelet or self.node_class.kubelet
        setup = replace(given, karpenter=True, kind=self.node_class.kind, max_pods=given.max_pods or own.max_pods)
        if own.pods_per_core and setup.kind == "al2023" and not given.max_pods:
            setup = replace(setup, max_pods=min(kubelet.max_pods(hardware, setup), own.pods_per_core * hardware.vcpus))
        share = karpenter_capacity(hardware) * (own.eviction_memory_per_mille or 0) // 1000
        eviction = own.eviction_memory or share or kubelet.EVICTION_THRESHOLD
        usual = {CPU: kubelet.reserved_cpu(hardware.vcpus), MEMORY: kubelet.reserved_memory(hardware, setup)}
        reserved = {name: own.kube_reserved.get(name, usual[name]) + own.system_reserved.get(name, 0) for name in usual}
        reserved[MEMORY] += eviction - kubelet.EVICTION_THRESHOLD
        pages = self.overlaid(hardware).get(HUGEPAGES)
        derived = {
            "reserved_cpu": reserved[CPU] if reserved[CPU] != usual[CPU] else None,
            "reserved_memory": reserved[MEMORY] if reserved[MEMORY] != usual[MEMORY] else None,
            "hugepages": pages,
            **self._daemons,
        }
        unset = {name: value for name, value in derived.items() if getattr(given, name) is None}
        return replace(setup, **unset, overlay_hugepages=pages or 0)  # type: ignore[arg-type]

    @cached_property
    def _daemons(self) -> dict[str, int | None]:
        nodes = self.current.values() if self._site.snapshot.use_known else ()
        fields = {"daemon_cpu": CPU, "daemon_memory": MEMORY, "daemon_pods": PODS}
        return {
            field: max((node.daemons.get(name, 0) for node in nodes), default=None) for field, name in fields.items()
        }


def _summed(nodes: Iterable[Node]) -> Resources:
    return reduce(plus, ({**node.allocatable, **node.capacity, NODES: 1} for node in nodes), {})


def _lacks_neuron_info(hardware: Hardware) -> bool:
    device = hardware.accelerator
    return bool(device and device.kind == "neuron" and (device.listed_as_gpu or hardware.name in UNLISTED_ACCELERATORS))
