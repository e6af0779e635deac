"""Kubernetes' own: ResourceQuota, LimitRange, PriorityClass and PodDisruptionBudget."""

from typing import Any, Literal

from planner.formats.policies.parts import Amounts, Few, LabelSelector, Number, Object, ObjectPart, Text, in_thousandths
from planner.sizing.kubernetes.cluster import policies
from planner.sizing.kubernetes.cluster.model import Requirement

Scope = Literal[
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
]


class ScopeExpression(ObjectPart):
    scope_name: Scope
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: Few[Text] = []


class ScopeSelector(ObjectPart):
    match_expressions: Few[ScopeExpression] = []


class QuotaSpec(ObjectPart):
    hard: Amounts = {}
    scopes: Few[Scope] = []
    scope_selector: ScopeSelector = ScopeSelector()


class QuotaStatus(ObjectPart):
    hard: Amounts = {}
    used: Amounts | None = None


class ResourceQuotaObject(Object):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()

    def policy(self, **common: Any) -> policies.ResourceQuota:
        spec, used = self.spec, self.status.used
        selected = (
            Requirement(e.scope_name, e.operator, tuple(e.values)) for e in spec.scope_selector.match_expressions
        )
        return policies.ResourceQuota(
            **common,
            hard=in_thousandths(spec.hard or self.status.hard),
            used=None if used is None else in_thousandths(used),
            scopes=(*(Requirement(scope, "Exists") for scope in spec.scopes), *selected),
        )


class LimitPart(ObjectPart):
    type: Text
    min: Amounts = {}
    max: Amounts = {}
    default: Amounts = {}
    default_request: Amounts = {}
    max_limit_request_ratio: Amounts = {}

    def bounds(self) -> policies.Bounds:
        """With the defaults that the API server fills in as it stores a LimitRange."""
        limits = self.max | self.default if self.type == "Container" else {}
        requests = self.min | limits | self.default_request if self.type == "Container" else {}
        return policies.Bounds(
            of=self.type,
            least=in_thousandths(self.min),
            most=in_thousandths(self.max),
            ratio=in_thousandths(self.max_limit_request_ratio),
            default_limits=in_thousandths(limits),
            default_requests=in_thousandths(requests),
        )


class LimitRangeSpec(ObjectPart):
    limits: Few[LimitPart] = []


class LimitRangeObject(Object):
    spec: LimitRangeSpec = LimitRangeSpec()

    def policy(self, **common: Any) -> policies.LimitRange:
        bounds = (each.bounds() for each in self.spec.limits if each.type in ("Container", "Pod"))
        return policies.LimitRange(**common, bounds=tuple(bounds))


class PriorityClassObject(Object):
    value: Number = 0
    global_default: bool = False
    preemption_policy: Text = ""

    def policy(self, **common: Any) -> policies.Priority:
        return policies.Priority(
            **common,
            value=self.value,
            of_pods=True,
            is_default=self.global_default,
            preempts=self.preemption_policy != "Never",
        )


class BudgetSpec(ObjectPart):
    selector: LabelSelector | None = None


class BudgetStatus(ObjectPart):
    disruptions_allowed: Number = 0


class PodDisruptionBudgetObject(Object):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()

    def policy(self, **common: Any) -> policies.DisruptionBudget:
        selector = self.spec.selector.selector() if self.spec.selector else None
        return policies.DisruptionBudget(**common, selector=selector, allowed=self.status.disruptions_allowed)
