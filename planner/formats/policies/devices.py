"""Dynamic resource allocation, in resource.k8s.io v1, v1beta2 and v1beta1. A driver's own settings are not read."""

from typing import Annotated, Any, Literal

from pydantic import Field

from planner.formats.policies.parts import MAX_NAMES, Count, Few, Name, NodeSelector, Object, ObjectPart, Quantity, Text
from planner.sizing.kubernetes.cluster import claims

MAX_EXPRESSION = 10 * 1024  # characters: resource/v1, CELSelectorExpressionMaxLength
_Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class Present(ObjectPart):
    """Only whether it is there is read."""


class Expression(ObjectPart):
    expression: Annotated[str, Field(max_length=MAX_EXPRESSION)]


class DeviceSelector(ObjectPart):
    cel: Expression


class Selecting(ObjectPart):
    selectors: Few[DeviceSelector] = []

    @property
    def expressions(self) -> tuple[str, ...]:
        return tuple(each.cel.expression for each in self.selectors)


class ClassSpec(Selecting):
    extended_resource_name: Text = ""


class DeviceClassObject(Object):
    spec: ClassSpec = ClassSpec()

    def policy(self, **common: Any) -> claims.DeviceClass:
        spec = self.spec
        return claims.DeviceClass(**common, selectors=spec.expressions, extended_resource=spec.extended_resource_name)


class Attribute(ObjectPart):
    flag: bool | None = Field(None, alias="bool")
    number: _Whole | None = Field(None, alias="int")
    string: Text | None = None
    version: Text | None = None

    @property
    def value(self) -> bool | int | str | None:
        return next((each for each in (self.string, self.number, self.flag) if each is not None), None)


class Capacity(ObjectPart):
    value: Quantity


class DeviceFields(ObjectPart):
    attributes: Annotated[dict[Text, Attribute], Field(max_length=MAX_NAMES)] = {}
    capacity: Annotated[dict[Text, Capacity], Field(max_length=MAX_NAMES)] = {}
    consumes_counters: Few[Present] = []
    taints: Few[Present] = []
    binding_conditions: Few[Text] = []
    allow_multiple_allocations: bool = False


class DevicePart(DeviceFields):
    name: Text
    basic: DeviceFields | None = None  # v1beta1 has the fields here

    def device(self) -> claims.Device:
        own = self.basic or self
        unfollowed = {
            "partitionable devices": own.consumes_counters,
            "device taints": own.taints,
            "binding conditions": own.binding_conditions,
            "devices that several claims share": own.allow_multiple_allocations,
        }
        return claims.Device(
            self.name,
            {key: value for key, each in own.attributes.items() if (value := each.value) is not None},
            {key: each.version for key, each in own.attributes.items() if each.version is not None},
            {key: each.value for key, each in own.capacity.items()},
            next((what for what, is_set in unfollowed.items() if is_set), ""),
        )


class Pool(ObjectPart):
    name: Text
    generation: _Whole = 0
    resource_slice_count: Count = 1


class SliceSpec(ObjectPart):
    driver: Text
    pool: Pool
    node_name: Text = ""
    devices: Few[DevicePart] = []


class ResourceSliceObject(Object):
    spec: SliceSpec

    def policy(self, **common: Any) -> claims.DeviceSlice:
        spec, pool = self.spec, self.spec.pool
        return claims.DeviceSlice(
            **common,
            driver=spec.driver,
            pool=pool.name,
            generation=pool.generation,
            slices=pool.resource_slice_count,
            node=spec.node_name,
            devices=tuple(each.device() for each in spec.devices),
        )


class Wanted(Selecting):
    name: Text = ""
    device_class_name: Name = ""
    allocation_mode: Literal["ExactCount", "All"] = "ExactCount"
    count: Count = 1
    admin_access: bool = False
    capacity: Present | None = None

    def choice(self, name: str) -> claims.DeviceChoice:
        count = None if self.allocation_mode == "All" else self.count or 1
        return claims.DeviceChoice(name, self.device_class_name, count, self.expressions)


class Request(Wanted):
    """v1beta1 has the fields of `exactly` in the request itself."""

    exactly: Wanted | None = None
    first_available: Few[Wanted] = []

    def choices(self) -> tuple[claims.DeviceChoice, ...]:
        several = tuple(each.choice(f"{self.name}/{each.name}") for each in self.first_available)
        return several or ((self.exactly or self).choice(self.name),)


class Constraint(ObjectPart):
    requests: Few[Text] = []
    match_attribute: Text = ""


class DeviceRequests(ObjectPart):
    requests: Few[Request] = []
    constraints: Few[Constraint] = []


class ClaimSpec(ObjectPart):
    devices: DeviceRequests = DeviceRequests()

    def fields(self) -> dict[str, Any]:
        requests, constraints = self.devices.requests, self.devices.constraints
        wanted = [each for request in requests for each in request.first_available or [request.exactly or request]]
        unfollowed = {
            "adminAccess": any(each.admin_access for each in wanted),
            "requests for part of a device's capacity": any(each.capacity for each in wanted),
            "constraints other than matchAttribute": not all(each.match_attribute for each in constraints),
        }
        matching = (each for each in constraints if each.match_attribute)
        return {
            "requests": tuple(each.choices() for each in requests),
            "matches": tuple(claims.DeviceMatch(each.match_attribute, tuple(each.requests)) for each in matching),
            "unfollowed": next((what for what, is_set in unfollowed.items() if is_set), ""),
        }


class Result(ObjectPart):
    driver: Text
    pool: Text
    device: Text
    admin_access: bool = False  # such an allocation leaves the device free


class Results(ObjectPart):
    results: Few[Result] = []


class Allocation(ObjectPart):
    devices: Results = Results()
    node_selector: NodeSelector | None = None


class ClaimStatus(ObjectPart):
    allocation: Allocation | None = None


class ResourceClaimObject(Object):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    def policy(self, **common: Any) -> claims.DeviceClaim:
        if (allocation := self.status.allocation) is None:
            return claims.DeviceClaim(**common, **self.spec.fields())
        held = tuple(
            (each.driver, each.pool, each.device) for each in allocation.devices.results if not each.admin_access
        )
        reach = allocation.node_selector.terms() if allocation.node_selector else None
        return claims.DeviceClaim(**common, allocated=held, reach=reach)


class TemplateSpec(ObjectPart):
    spec: ClaimSpec = ClaimSpec()


class ResourceClaimTemplateObject(Object):
    spec: TemplateSpec

    def policy(self, **common: Any) -> claims.DeviceClaim:
        return claims.DeviceClaim(**common, **self.spec.spec.fields())
