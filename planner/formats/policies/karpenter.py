"""Karpenter's and EKS Auto Mode's pools, node classes and overlays, of v1 and v1beta1."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from planner.formats.policies.parts import (
    Amounts,
    Count,
    Expression,
    Few,
    Labels,
    Name,
    Object,
    ObjectPart,
    Quantity,
    Status,
    TaintPart,
    Text,
    in_units,
)
from planner.sizing.kubernetes.cluster import policies
from planner.sizing.quantities import amount
from planner.sizing.resources import MEMORY, STORAGE

Percent = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,2}(\.[0-9]{1,2})?%$")]


class Eviction(ObjectPart):
    memory: Quantity | Percent | None = Field(None, alias="memory.available")


class KubeletPart(ObjectPart):
    max_pods: Count | None = None
    pods_per_core: Count = 0
    kube_reserved: Amounts = {}
    system_reserved: Amounts = {}
    eviction_hard: Eviction = Eviction()

    def kubelet(self) -> policies.Kubelet:
        threshold = self.eviction_hard.memory or ""
        is_share = threshold.endswith("%")
        return policies.Kubelet(
            max_pods=self.max_pods,
            pods_per_core=self.pods_per_core,
            kube_reserved=in_units(self.kube_reserved),
            system_reserved=in_units(self.system_reserved),
            eviction_memory=amount(MEMORY, threshold) if threshold and not is_share else None,
            eviction_memory_per_mille=round(Decimal(threshold[:-1]) * 10) if is_share else None,
        )


class ClassReference(ObjectPart):
    kind: Text = "EC2NodeClass"
    name: Name = ""


class ClaimSpec(ObjectPart):
    node_class_ref: ClassReference = ClassReference()
    requirements: Few[Expression] = []
    taints: Few[TaintPart] = []
    kubelet: KubeletPart | None = None


class ClaimMetadata(ObjectPart):
    labels: Labels = {}


class ClaimPart(ObjectPart):
    metadata: ClaimMetadata = ClaimMetadata()
    spec: ClaimSpec = ClaimSpec()


class PoolSpec(ObjectPart):
    template: ClaimPart
    limits: Amounts = {}
    weight: Count = 0
    replicas: Count | None = None


class PoolStatus(Status):
    resources: Amounts | None = None


class NodePoolObject(Object):
    spec: PoolSpec
    status: PoolStatus = PoolStatus()

    def policy(self, **common: Any) -> policies.Policy:
        claim, used = self.spec.template.spec, self.status.resources
        if (kind := claim.node_class_ref.kind) not in ("EC2NodeClass", "NodeClass"):
            return policies.Unread(**common, kind="NodePool", cause=f"its nodes are those of a {kind}")
        return policies.NodePool(
            **common,
            node_class=claim.node_class_ref.name,
            is_auto_mode=kind == "NodeClass",
            requirements=tuple(each.requirement() for each in claim.requirements),
            least_values={each.key: each.min_values for each in claim.requirements if each.min_values},
            labels=self.spec.template.metadata.labels,
            taints=tuple(each.taint() for each in claim.taints),
            limits=in_units(self.spec.limits),
            used=None if used is None else in_units(used),
            weight=self.spec.weight,
            unusable=self._unusable(),
            kubelet=claim.kubelet.kubelet() if claim.kubelet else None,
        )

    def _unusable(self) -> str:
        """core: provisioning/provisioner.go, NewScheduler."""
        if self.spec.replicas is not None:
            return "it is static, and keeps a fixed number of nodes"
        if self.metadata.deletion_timestamp:
            return "it is being deleted"
        return "it is not ready" if self.status.condition("Ready", "False") else ""


class ProvisionerObject(Object):
    def policy(self, **common: Any) -> policies.Unread:
        return policies.Unread(**common, kind="Provisioner", cause="it is of Karpenter's retired alpha API")


class Volume(ObjectPart):
    volume_size: Quantity | None = None


class Device(ObjectPart):
    device_name: Text = ""
    root_volume: bool = False
    ebs: Volume = Volume()


class ImageTerm(ObjectPart):
    alias: Name = ""


class Interface(ObjectPart):
    interface_type: Text = ""


class EC2ClassSpec(ObjectPart):
    ami_family: Text = ""
    ami_selector_terms: Few[ImageTerm] = []
    block_device_mappings: Few[Device] = []
    instance_store_policy: Text = ""
    network_interfaces: Few[Interface] | None = None
    capacity_reservation_selector_terms: Few[ObjectPart] = []
    kubelet: KubeletPart = KubeletPart()


class EC2NodeClassObject(Object):
    spec: EC2ClassSpec = EC2ClassSpec()

    def policy(self, **common: Any) -> policies.NodeClass:
        spec, interfaces = self.spec, self.spec.network_interfaces
        family = (spec.ami_family or "".join(each.alias for each in spec.ami_selector_terms)).lower().partition("@")[0]
        efa = None if interfaces is None else sum(each.interface_type == "efa-only" for each in interfaces)
        return policies.NodeClass(
            **common,
            kind="bottlerocket" if family == "bottlerocket" else "al2023",
            disk=self._disk(family),
            uses_instance_store=spec.instance_store_policy == "RAID0",
            efa_interfaces=efa,
            has_reservations=bool(spec.capacity_reservation_selector_terms),
            kubelet=spec.kubelet.kubelet(),
        )

    def _disk(self, family: str) -> int | None:
        """aws: providers/instancetype/types.go, ephemeralStorage."""
        devices, name = self.spec.block_device_mappings, "/dev/xvdb" if family == "bottlerocket" else "/dev/xvda"
        usual = devices[-1:] if family == "custom" else [each for each in devices if each.device_name == name]
        sizes = (each.ebs.volume_size for each in (*(each for each in devices if each.root_volume), *usual))
        return next((amount(STORAGE, size) for size in sizes if size), None)


class Storage(ObjectPart):
    size: Quantity | None = None


class AutoClassSpec(ObjectPart):
    ephemeral_storage: Storage = Storage()
    capacity_reservation_selector_terms: Few[ObjectPart] = []


class NodeClassObject(Object):
    spec: AutoClassSpec = AutoClassSpec()

    def policy(self, **common: Any) -> policies.NodeClass:
        size, reservations = self.spec.ephemeral_storage.size, self.spec.capacity_reservation_selector_terms
        disk = amount(STORAGE, size) if size else None
        return policies.NodeClass(**common, kind="auto_mode", disk=disk, has_reservations=bool(reservations))


class OverlaySpec(ObjectPart):
    requirements: Few[Expression] = []
    capacity: Amounts = {}
    weight: Count = 0


class NodeOverlayObject(Object):
    spec: OverlaySpec

    def policy(self, **common: Any) -> policies.NodeOverlay:
        spec = self.spec
        requirements = tuple(each.requirement() for each in spec.requirements)
        return policies.NodeOverlay(
            **common, requirements=requirements, capacity=in_units(spec.capacity), weight=spec.weight
        )
