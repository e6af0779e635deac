"""The volume that a claim has, or would get."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from planner.sizing.findings import Finding, error
from planner.sizing.kubernetes.cluster.claims import StorageClass, Volume, VolumeClaim
from planner.sizing.kubernetes.cluster.doubts import unread_doubt
from planner.sizing.kubernetes.cluster.model import Terms
from planner.sizing.kubernetes.cluster.policy import can_be_looked_up
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.kubernetes.filters.selectors import selects
from planner.sizing.wording import choices, quoted

NO_PROVISIONER = "kubernetes.io/no-provisioner"
# These attach a disk to one instance. File systems such as EFS ignore access modes.
_BLOCK_DRIVERS = ("ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com", "kubernetes.io/aws-ebs")


@dataclass(frozen=True, slots=True)
class Binding:
    reach: Terms | None = None
    attaches: bool = False
    free: tuple[Volume, ...] | None = None  # where it can only take one of these


@dataclass(slots=True)
class ClaimLookup:
    """One role's claims."""

    role: Workload
    snapshot: Snapshot
    faults: list[Finding] = field(default_factory=list)
    unseen: dict[str, None] = field(default_factory=dict)  # what was not given
    doubts: list[Doubt] = field(default_factory=list)

    def claim(self, name: str) -> VolumeClaim | None:
        policies = self.snapshot.policies
        return policies.named(policies.volume_claims, name, self.role.pod.namespace)

    def lacks(self, kind: str, name: str, code: str, message: str, fix: str) -> Binding:
        """It is missing only if the cluster's list of its kind was given."""
        unread = (each for each in self.snapshot.policies.unread_of(kind) if each.name in (name, ""))
        if found := next(unread, None):
            self.doubts.append(unread_doubt(found))
        elif kind in self.snapshot.listed_kinds and can_be_looked_up(name):
            return self.fails(code, message, fix)
        else:
            self.unseen[f"the {kind} {quoted(name)}" if name else f"a {kind} for its claim"] = None
        return Binding()

    def fails(self, code: str, message: str, fix: str) -> Binding:
        self.faults.append(error(code, message, fix, line=self.role.lifecycle.volume_line))
        return Binding(reach=())

    def missing(self, name: str) -> Binding:
        namespace, claims = self.role.pod.namespace, self.snapshot.policies.volume_claims
        fix = choices(
            name, (each.name for each in claims if each.namespace == namespace), "Create it, or check the namespace."
        )
        if self.role.namespace_assumed and any(each.name == name for each in claims):
            self.unseen[f"its namespace, though another than {namespace} has the claim {quoted(name)}"] = None
            return Binding()
        message = f"The namespace {namespace} has no volume claim {quoted(name)}."
        return self.lacks("PersistentVolumeClaim", name, "volume_claim_missing", message, fix)

    def binding(self, claim: VolumeClaim) -> Binding:
        policies, subject = (
            self.snapshot.policies,
            f"The volume claim {quoted(claim.name)}" if claim.name else "Its volume claim",
        )
        if claim.unusable:
            return self.fails(
                "volume_claim_unbound", f"{subject} {claim.unusable}.", "Create it again, or use another."
            )
        if not claim.volume:
            return self._unbound(claim, subject)
        if (volume := policies.named(policies.volumes, claim.volume)) is None:
            message = f"{subject} names the volume {quoted(claim.volume)}, which does not exist."
            return self.lacks("PersistentVolume", claim.volume, "volume_claim_unbound", message, "Create the volume.")
        if volume.claim not in ("", f"{self.role.pod.namespace}/{claim.name}", f"/{claim.name}"):
            message = f"{subject} names the volume {quoted(claim.volume)}, which another claim has."
            return self.fails("volume_claim_unbound", message, "Use that claim, or another volume.")
        return Binding(volume.reach, volume.driver in _BLOCK_DRIVERS)

    def _unbound(self, claim: VolumeClaim, subject: str) -> Binding:
        """kubernetes: a volume that exists comes first (pv_helpers.go, FindMatchingVolume), and then a new one."""
        policies, found = self.snapshot.policies, self._class_of(claim)
        name = found.name if found else claim.storage_class or ""
        owner = f"{self.role.pod.namespace}/{claim.name}"
        if kept := next((each for each in policies.volumes if each.claim == owner and not each.is_released), None):
            return Binding(kept.reach, kept.driver in _BLOCK_DRIVERS)
        free = tuple(each for each in policies.volumes if each.storage_class == name and _suits(each, claim))
        provisions = bool(found and found.provisioner != NO_PROVISIONER and claim.selector is None)
        if found and provisions and (found.waits_for_pod or not free):
            attaches = found.provisioner in _BLOCK_DRIVERS
            if attaches and not claim.is_block and {"ReadWriteMany", "ReadOnlyMany"} & {*claim.modes}:
                message = f"{subject} is for many nodes, and the class {quoted(name)} makes EBS volumes, for one."
                return self.fails("volume_claim_unbound", message, "Use a class of EFS or FSx, or ReadWriteOnce.")
            if attaches and not found.waits_for_pod and sum(len(e.values) for t in found.reach or () for e in t) != 1:
                self.doubt(
                    f"the zone that the class {quoted(name)} picks", "it makes the volume before the pod has a node"
                )
            return Binding(found.reach and _any_of([found.reach, *(each.reach for each in free)]), attaches)
        if free:
            if not (found and found.waits_for_pod) and len({each.reach for each in free}) > 1:
                self.doubt("which free volume its claim gets", "it is bound before the pod has a node")
            return Binding(_any_of([each.reach for each in free]), free[0].driver in _BLOCK_DRIVERS, free)
        if found or claim.storage_class == "":
            message = f"{subject} is not bound, no free volume suits it, and none is made for it."
            fix = "Create a volume of its class, size and access modes."
            return self.lacks("PersistentVolume", "", "volume_claim_unbound", message, fix)
        cause = (
            f"names the storage class {quoted(name)}, which does not exist"
            if name
            else "names no storage class, and none is the default"
        )
        fix = choices(name, (each.name for each in policies.storage_classes), "Create a storage class.")
        return self.lacks("StorageClass", name, "volume_claim_unbound", f"{subject} {cause}.", fix)

    def _class_of(self, claim: VolumeClaim) -> StorageClass | None:
        """Of several defaults, the newest counts."""
        policies = self.snapshot.policies
        if claim.storage_class is not None:
            return policies.named(policies.storage_classes, claim.storage_class)
        defaults = (each for each in policies.storage_classes if each.default_since is not None)
        return max(defaults, key=lambda each: each.default_since or "new", default=None)

    def doubt(self, what: str, effect: str) -> None:
        self.doubts.append(Doubt(what, effect, self.role.lifecycle.volume_line, "cluster"))


def _suits(volume: Volume, claim: VolumeClaim) -> bool:
    is_free = not (volume.claim or volume.is_released)
    is_able = volume.size >= claim.size and volume.is_block == claim.is_block and {*claim.modes} <= {*volume.modes}
    return is_free and is_able and selects(claim.selector or (), volume.labels)


def _any_of(several: Sequence[Terms | None]) -> Terms | None:
    return None if None in several else tuple(dict.fromkeys(term for each in several for term in each or ()))
