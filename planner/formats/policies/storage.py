"""PersistentVolumeClaim, PersistentVolume and StorageClass. A volume's source may hold secrets, and is not read."""

from typing import Any, Literal

from pydantic import Field

from planner.formats.policies.parts import (
    Amounts,
    Few,
    Labels,
    LabelSelector,
    Metadata,
    Name,
    NodeSelector,
    Object,
    ObjectPart,
    Text,
)
from planner.sizing.kubernetes.cluster import claims
from planner.sizing.kubernetes.cluster.model import Requirement, Terms
from planner.sizing.quantities import amount
from planner.sizing.resources import STORAGE

_OLD_ZONE, _ZONE = "failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"


class Annotations(ObjectPart):
    storage_class: Name | None = Field(None, alias="volume.beta.kubernetes.io/storage-class")
    is_default: Text = Field("", alias="storageclass.kubernetes.io/is-default-class")
    was_default: Text = Field("", alias="storageclass.beta.kubernetes.io/is-default-class")


class Annotated(Metadata):
    annotations: Annotations = Annotations()


class Labelled(Annotated):
    labels: Labels = {}


class Phase(ObjectPart):
    phase: Text = ""


class Requests(ObjectPart):
    requests: Amounts = {}


class ClaimSpec(ObjectPart):
    storage_class_name: Name | None = None
    access_modes: Few[Text] = []
    resources: Requests = Requests()
    volume_mode: Text = ""
    volume_name: Name = ""
    selector: LabelSelector | None = None


class PersistentVolumeClaimObject(Object):
    metadata: Annotated = Annotated()
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    def policy(self, **common: Any) -> claims.VolumeClaim:
        spec, by_annotation = self.spec, self.metadata.annotations.storage_class
        lost = "has lost its volume" if self.status.phase == "Lost" else ""
        return claims.VolumeClaim(
            **common,
            storage_class=spec.storage_class_name if by_annotation is None else by_annotation,
            modes=tuple(spec.access_modes),
            size=amount(STORAGE, spec.resources.requests.get("storage", "0")),
            is_block=spec.volume_mode == "Block",
            volume=spec.volume_name,
            selector=spec.selector.selector() if spec.selector else None,
            unusable="is being deleted" if self.metadata.deletion_timestamp else lost,
        )


class Reference(ObjectPart):
    name: Name = ""
    namespace: Name = ""


class VolumeAffinity(ObjectPart):
    required: NodeSelector | None = None


class Source(ObjectPart):
    driver: Text = ""


class VolumeSpec(ObjectPart):
    storage_class_name: Name = ""
    access_modes: Few[Text] = []
    capacity: Amounts = {}
    volume_mode: Text = ""
    claim_ref: Reference | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    csi: Source = Source()
    aws_elastic_block_store: Source | None = None


class PersistentVolumeObject(Object):
    metadata: Labelled = Labelled()
    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()

    def policy(self, **common: Any) -> claims.Volume:
        spec, owner = self.spec, self.spec.claim_ref
        return claims.Volume(
            **common,
            storage_class=self.metadata.annotations.storage_class or spec.storage_class_name,
            modes=tuple(spec.access_modes),
            size=amount(STORAGE, spec.capacity.get("storage", "0")),
            is_block=spec.volume_mode == "Block",
            labels=self.metadata.labels,
            reach=self._reach(),
            claim=f"{owner.namespace}/{owner.name}" if owner else "",
            is_released=self.status.phase in ("Released", "Failed") or bool(self.metadata.deletion_timestamp),
            driver="kubernetes.io/aws-ebs" if spec.aws_elastic_block_store else spec.csi.driver,
        )

    def _reach(self) -> Terms | None:
        """The VolumeZone plugin also holds a pod to a volume's zone label, unless the node has none."""
        required, labels = self.spec.node_affinity.required, self.metadata.labels
        terms = required.terms() if required else None
        if not (zones := labels.get(_ZONE) or labels.get(_OLD_ZONE)):
            return terms
        either = (Requirement(_ZONE, "In", tuple(zones.split("__"))), Requirement(_ZONE, "DoesNotExist"))
        return tuple((*term, each) for term in terms or ((),) for each in either)


class TopologyValues(ObjectPart):
    key: Text
    values: Few[Text] = []


class TopologyTerm(ObjectPart):
    match_label_expressions: Few[TopologyValues] = []


class StorageClassObject(Object):
    metadata: Annotated = Annotated()
    provisioner: Text
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    allowed_topologies: Few[TopologyTerm] = []

    def policy(self, **common: Any) -> claims.StorageClass:
        marks = self.metadata.annotations
        terms = (term.match_label_expressions for term in self.allowed_topologies)
        return claims.StorageClass(
            **common,
            provisioner=self.provisioner,
            waits_for_pod=self.volume_binding_mode == "WaitForFirstConsumer",
            reach=tuple(tuple(Requirement(e.key, "In", tuple(e.values)) for e in term) for term in terms) or None,
            default_since=self.metadata.creation_timestamp if "true" in (marks.is_default, marks.was_default) else None,
        )
