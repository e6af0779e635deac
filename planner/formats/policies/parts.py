"""The parts that several kinds share."""

from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from planner.formats.kubectl.nodes import MAX_NAME
from planner.formats.kubectl.pod_rules import MAX_PARTS
from planner.sizing.kubernetes.cluster import model
from planner.sizing.kubernetes.cluster.pod_resources import thousandths
from planner.sizing.kubernetes.cluster.policy import Policy
from planner.sizing.quantities import amount

MAX_NAMES = 200  # of resources, labels, flavors or taints in one place
_T = TypeVar("_T")


def _filled(value: object, info: ValidationInfo) -> object:
    """The context, if there is one, fills placeholders in and says whether each had a value."""
    if not isinstance(value, str) or info.context is None:
        return value
    text, is_whole = info.context(value)
    if not is_whole:
        raise ValueError("needs a value for its placeholder")
    return text


def _scalar(value: object, info: ValidationInfo) -> object:
    """YAML reads an unquoted true or 8 as something other than text."""
    return str(value).lower() if isinstance(value, int | float) else _filled(value, info)


def _name(value: object, info: ValidationInfo) -> object:
    """Names only tie objects together, which a placeholder does as well as its value."""
    return info.context(value)[0] if isinstance(value, str) and info.context else _scalar(value, info)


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be printable text")
    return text


def _quantity(text: str) -> str:
    try:
        if thousandths(text) >= 0:
            return text
    except ValueError:
        pass
    raise ValueError("must be a quantity, such as 8 or 64Gi")


Text = Annotated[str, Field(max_length=MAX_NAME), BeforeValidator(_scalar), AfterValidator(_printable)]
Name = Annotated[str, Field(max_length=MAX_NAME), BeforeValidator(_name), AfterValidator(_printable)]
Quantity = Annotated[Text, AfterValidator(_quantity)]
Number = Annotated[int, Field(ge=-(2**31), lt=2**31), BeforeValidator(_filled)]
Count = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_filled)]
Few = Annotated[list[_T], Field(max_length=MAX_NAMES)]
Labels = Annotated[dict[Text, Text], Field(max_length=MAX_NAMES)]
Amounts = Annotated[dict[Text, Quantity], Field(max_length=MAX_NAMES)]


def in_units(amounts: dict[str, str]) -> dict[str, int]:
    return {name: amount(name, text) for name, text in amounts.items()}


def in_thousandths(amounts: dict[str, str]) -> dict[str, int]:
    return {name: thousandths(text) for name, text in amounts.items()}


class ObjectPart(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Metadata(ObjectPart):
    name: Name = ""
    namespace: Name = ""
    creation_timestamp: Text = ""
    deletion_timestamp: Text = ""


class Object(ObjectPart):
    metadata: Metadata = Metadata()

    def policy(self, **common: Any) -> Policy | None:
        """`common` holds the fields of every Policy. None for an object that governs nothing."""
        raise NotImplementedError


class Condition(ObjectPart):
    type: Text
    status: Text
    reason: Text = ""
    last_transition_time: Text = ""


class Status(ObjectPart):
    conditions: Few[Condition] = []

    def condition(self, kind: str, status: str = "True") -> Condition | None:
        return next((each for each in self.conditions if (each.type, each.status) == (kind, status)), None)


class Expression(ObjectPart):
    key: Text
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]
    values: Annotated[list[Text], Field(max_length=MAX_PARTS)] = []
    min_values: Count = 0

    def requirement(self) -> model.Requirement:
        """Gte and Lte are Karpenter's own."""
        if step := {"Gte": -1, "Lte": 1}.get(self.operator):
            bounds = (str(int(value) + step) if value.isascii() and value.isdigit() else "" for value in self.values)
            return model.Requirement(self.key, self.operator[:2], tuple(bounds))
        return model.Requirement(self.key, self.operator, tuple(self.values))


class LabelSelector(ObjectPart):
    match_labels: Labels = {}
    match_expressions: Few[Expression] = []

    def selector(self) -> model.Selector:
        labels = (model.Requirement(key, "In", (value,)) for key, value in self.match_labels.items())
        return (*labels, *(each.requirement() for each in self.match_expressions))


class TaintPart(ObjectPart):
    key: Text
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: Text = ""

    def taint(self) -> model.Taint:
        return model.Taint(self.key, self.effect, self.value)


class TolerationPart(ObjectPart):
    key: Text = ""
    operator: Text = ""
    value: Text = ""
    effect: Text = ""

    def toleration(self) -> model.Toleration:
        return model.Toleration(self.key, self.operator or "Equal", self.value, self.effect)


class NodeTerm(ObjectPart):
    match_expressions: Few[Expression] = []
    match_fields: Few[Expression] = []


class NodeSelector(ObjectPart):
    node_selector_terms: Few[NodeTerm] = []

    def terms(self) -> model.Terms:
        return tuple(
            (
                *(each.requirement() for each in term.match_expressions),
                *(replace(each.requirement(), is_field=True) for each in term.match_fields),
            )
            for term in self.node_selector_terms
        )
