"""What every question and answer has in common. Each input rule is written once, as a field type here."""

import difflib
import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema
from pydantic_core import ErrorDetails

from planner.sizing.errors import BadInput, Problem
from planner.sizing.findings import Finding
from planner.sizing.llm.serving.vllm_releases import NEWEST
from planner.sizing.quantities import GIB, MILLI, TIB, parse_quantity
from planner.sizing.wording import quoted

MAX_PROBLEMS = 20
MAX_DEVICES = 1024  # of one kind in one pod or node; the largest type has 64 Neuron cores
MAX_COPIES = 100_000  # replicas or nodes
MAX_VCPUS = 100_000
MAX_MEMORY = 1024 * TIB
_WHOLE = re.compile(r"[+-]?\d{1,18}(\.0*)?", re.ASCII)
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_UNION_BRANCH = re.compile(r"\[|^(bool|int|str|constrained-\w+)$")  # how pydantic names one, in an error's path
_SHOULD = re.compile(r"^(\w+ ){1,2}should")  # how most of pydantic's messages begin
_RULES = {
    "string_too_short": "must not be empty",
    "string_too_long": "is limited to {max_length:,} characters. Shorten it",
    "too_long": "is limited to {max_length:,} entries. Send fewer",
    "bool_parsing": "must be true or false",
    "decimal_parsing": "must be a number, such as 1.5",
    "float_parsing": "must be a number, such as 0.9",
}
_MEMORY = re.compile(r"([+-]?[\d.]+(?:[eE][+-]?\d+)?)\s*(?:([kmgt])(i?)(b?))?", re.ASCII | re.IGNORECASE)


def whole_number(least: int, most: int) -> Any:
    """Field metadata for a count that may arrive as JSON, a form value or a flag."""

    def read(value: object) -> int:
        text = str(value).strip()
        if not _WHOLE.fullmatch(text) or not least <= (number := int(text.partition(".")[0])) <= most:
            raise ValueError(f"must be a whole number from {least} to {most:,}, not {quoted(value)}")
        return number

    return BeforeValidator(read)


def _millicores(value: object) -> int:
    try:
        cores = parse_quantity(str(value))
    except ValueError:
        cores = Fraction(-1)
    if not 0 <= cores <= MAX_VCPUS:
        raise ValueError(f"must be from 0 to {MAX_VCPUS:,} vCPUs, such as 8, 3.5 or 500m, not {quoted(value)}")
    return math.ceil(cores * MILLI)


def _bytes(value: object) -> int:
    match = _MEMORY.fullmatch(str(value).strip())
    if match and match[2] == "m" and not match[3] + match[4]:
        raise ValueError(f"of {quoted(value)} means thousandths of a byte to Kubernetes. Write {match[1]}Mi")
    try:
        size = parse_quantity(match[1] if match else "")
    except ValueError:
        size = Fraction(-1)
    if match:
        size *= (1024 if match[3] else 1000) ** ("kmgt".index(match[2].lower()) + 1) if match[2] else GIB
    if not 0 <= size <= MAX_MEMORY:
        raise ValueError(f"must be a size from 0 to 1024Ti, such as 96 (GiB), 1.5Gi or 512Mi, not {quoted(value)}")
    return math.ceil(size)


def _name(value: object) -> object:
    if isinstance(value, str) and not value.strip().isprintable():
        raise ValueError("must be one line of printable text")
    return value.strip() if isinstance(value, str) else value


def _reference(value: object) -> object:
    return _name(str(value) if type(value) is int else value)


def _namespace(name: str) -> str:
    if not _NAMESPACE.fullmatch(name):
        raise ValueError("must be up to 63 lower-case letters, digits and inner hyphens, such as team-a")
    return name


def _vllm_version(value: object) -> str:
    text = f"{value:.2f}" if isinstance(value, float) and value < 0.7 else str(value).strip().lower()
    if text == "latest":
        return NEWEST
    if found := re.fullmatch(r"v?([0-9]{1,2}\.[0-9]{1,3}(?:\.[0-9]{1,3})?)([.a-z+][\w.+]*)?", text):
        return found[1]
    raise ValueError(f"must be a release, such as {NEWEST}, not {quoted(value)}")


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


AMOUNT_SCHEMA = WithJsonSchema({"anyOf": [{"type": "number", "minimum": 0}, {"type": "string"}]})
AnyCase = BeforeValidator(_lower)  # metadata for a Literal of lower-case choices
Devices = Annotated[int, Field(ge=0, le=MAX_DEVICES), whole_number(0, MAX_DEVICES)]
Copies = Annotated[int, Field(ge=1, le=MAX_COPIES), whole_number(1, MAX_COPIES)]
Millicores = Annotated[int, BeforeValidator(_millicores), AMOUNT_SCHEMA]  # given in vCPUs
Bytes = Annotated[int, BeforeValidator(_bytes), AMOUNT_SCHEMA]  # a bare number is GiB
Name = Annotated[str, Field(min_length=1, max_length=253), BeforeValidator(_name)]
Namespace = Annotated[Name, AfterValidator(_namespace)]
VllmVersion = Annotated[str, BeforeValidator(_vllm_version)]
Reference = Annotated[str, Field(min_length=1, max_length=253), BeforeValidator(_reference)]  # a name or an id


class Question(BaseModel):
    """The input of a service. A null field is the same as an absent one."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def read(cls, data: object) -> Self:
        """From JSON, form values or flags; raises BadInput with every problem."""
        if not isinstance(data, Mapping):
            raise BadInput("Send a JSON object of named fields.")
        try:
            return cls.model_validate(
                {name: value for name, value in data.items() if value is not None or name not in cls.model_fields}
            )
        except ValidationError as error:
            problems = [cls._problem(found) for found in error.errors()[:MAX_PROBLEMS]]
            raise BadInput.of(list({problem.field: problem for problem in problems}.values())) from None

    def changed(self, fields: Mapping[str, Any]) -> Self:
        """With the fields that a fix sets. For a question whose every field is optional."""
        return self.model_copy(update=self._read_fields(tuple(fields.items())))

    @classmethod
    @lru_cache(maxsize=1024)  # the same fixes come up again and again
    def _read_fields(cls, fields: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
        read = cls.read(dict(fields))
        return {name: getattr(read, name) for name, _ in fields}

    @classmethod
    def _problem(cls, found: ErrorDetails) -> Problem:
        name, *inner = [str(part)[:100] for part in found["loc"]] or [""]
        field = ".".join([name, *(part for part in inner if not _UNION_BRANCH.search(part))]) or None
        if found["type"] == "missing":
            return Problem(f"{field} is required.", field, "required")
        if found["type"] == "extra_forbidden":
            near = difflib.get_close_matches(field or "", cls.model_fields, 1)
            hint = f"Did you mean {near[0]}?" if near else f"The fields are {', '.join(cls.model_fields)}."
            return Problem(f"There is no field {quoted(field)}. {hint}", field, "unknown_field")
        if found["type"] == "value_error":
            return Problem(f"{field or ''} {found['ctx']['error']}.".strip(), field)
        rule = _RULES.get(found["type"], "").format(**found.get("ctx", {})) or _SHOULD.sub("must", found["msg"])
        return Problem(f"{field or 'The input'} {rule}.", field)


class Part(BaseModel):
    """A piece of an answer. Fields may be the frozen dataclasses that the rules return."""

    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class Answer(Part):
    """The output of a service: the API's JSON, and what pages and the command show."""

    findings: tuple[Finding, ...]
