"""A device selector, in the CEL of k8s.io/dynamic-resource-allocation/cel. Importing this loads the CEL library."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice, repeat
from typing import Any

import celpy
from celpy import celtypes
from celpy.adapter import json_to_cel
from celpy.celparser import CELParseError
from celpy.evaluation import CELEvalError, Evaluator

from planner.sizing.kubernetes.cluster.claims import Device
from planner.sizing.quantities import parse_quantity

MAX_LENGTH = 2000  # characters that are parsed. Kubernetes takes five times as many
MAX_STEPS = 20_000  # nodes of the syntax tree that one evaluation visits; an ordinary selector takes about 100
MAX_SIZE = 10_000  # of a text or a list that an expression builds
_BUILDING = ("list_lit", "map_lit", "primary", "addition", "member_dot_arg")  # rules of the grammar that can make one
_SEMVER = re.compile(r"(\d{1,18})\.(\d{1,18})\.(\d{1,18})(?:\+[\w.-]+)?", re.ASCII)
_ABSENT = re.compile(r"no such (?:key|member in mapping)")

logging.getLogger("celpy").setLevel(logging.CRITICAL)  # it would log the user's expression


class Unfollowed(Exception):
    """Nodefit cannot tell what the selector gives."""


class Fails(Exception):
    """It reads something that the device lacks, which stops the scheduler too."""


class _TooCostly(BaseException):
    """The library turns any Exception into a value that `||` may absorb."""


@dataclass(frozen=True, order=True)
class _Ordered:
    """A quantity or a version."""

    value: Any


def _version(text: str) -> _Ordered:
    if not (found := _SEMVER.fullmatch(text)):
        raise ValueError(text)
    return _Ordered(tuple(map(int, found.groups())))


def _quantity(text: str) -> _Ordered:
    return _Ordered(Fraction(parse_quantity(str(text))))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "quantity": _quantity,
    "semver": _version,
    "compareTo": lambda one, other: celtypes.IntType((one > other) - (one < other)),
    "isGreaterThan": lambda one, other: celtypes.BoolType(one > other),
    "isLessThan": lambda one, other: celtypes.BoolType(one < other),
    "asInteger": lambda one: celtypes.IntType(int(str(one.value))),
    "major": lambda one: celtypes.IntType(one.value[0]),
    "minor": lambda one: celtypes.IntType(one.value[1]),
    "patch": lambda one: celtypes.IntType(one.value[2]),
    "lowerAscii": lambda text: celtypes.StringType(text.encode().lower().decode()),
    "upperAscii": lambda text: celtypes.StringType(text.encode().upper().decode()),
}


class _Domains(celtypes.MapType):
    """A domain that the device lacks is empty, and no error."""

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if key in self else celtypes.MapType()


class _Bounded(Evaluator):
    def __init__(self, ast: Any, activation: Any, steps: list[int]) -> None:
        super().__init__(ast, activation)
        self._steps = steps

    def sub_evaluator(self, ast: Any) -> Evaluator:
        return _Bounded(ast, self.activation, self._steps)

    def _visit_tree(self, tree: Any) -> Any:
        self._steps[0] += 1
        if self._steps[0] > MAX_STEPS:
            raise _TooCostly
        value = super()._visit_tree(tree)
        if tree.data in _BUILDING and next(islice(_parts(value), MAX_SIZE, None), False):
            raise _TooCostly
        return value


def _parts(value: Any) -> Iterator[bool]:
    """One for each item at any depth, since a short list can hold one long one many times over."""
    yield True
    if isinstance(value, str | bytes):
        yield from repeat(True, len(value))
    elif isinstance(value, list | dict):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _parts(each)


@cache
def _environment() -> Any:
    return celpy.Environment()


@lru_cache(maxsize=256)
def _program(expression: str) -> Any:
    if len(expression) > MAX_LENGTH:
        raise Unfollowed(f"it is longer than {MAX_LENGTH:,} characters")
    try:
        return _environment().program(_environment().compile(expression), functions=_FUNCTIONS)
    except (CELParseError, RecursionError):
        raise Unfollowed("it is not CEL that Nodefit can parse") from None


def _by_domain(driver: str, values: Mapping[str, Any]) -> _Domains:
    domains: dict[str, Any] = {}
    for name, value in values.items():
        domain, _, key = name.rpartition("/")
        domains.setdefault(celtypes.StringType(domain or driver), celtypes.MapType())[celtypes.StringType(key)] = value
    return _Domains(domains)


def _as_value(driver: str, device: Device) -> Any:
    attributes: dict[str, Any] = {name: json_to_cel(value) for name, value in device.attributes.items()}
    attributes |= {
        name: _version(text) if _SEMVER.fullmatch(text) else _Ordered(None) for name, text in device.versions.items()
    }
    fields = {
        "driver": celtypes.StringType(driver),
        "attributes": _by_domain(driver, attributes),
        "capacity": _by_domain(driver, {name: _quantity(text) for name, text in device.capacity.items()}),
    }
    return celtypes.MapType({celtypes.StringType(name): value for name, value in fields.items()})


def evaluate(expression: str, driver: str, device: Device) -> tuple[bool, int]:
    """Whether it selects the device, and the steps that this took."""
    program, steps = _program(expression), [0]
    try:
        result = _Bounded(program.ast, program.new_activation(), steps).evaluate({"device": _as_value(driver, device)})
    except (_TooCostly, RecursionError):
        raise Unfollowed("it costs too much to evaluate") from None
    except Exception as error:  # the library lets some of Python's own through
        if isinstance(error, CELEvalError) and _ABSENT.match(str(error.args[0])):
            raise Fails from None
        raise Unfollowed("it uses a function or a type that Nodefit does not evaluate") from None
    if not isinstance(result, celtypes.BoolType | bool):
        raise Unfollowed("it gives neither true nor false")
    return bool(result), steps[0]
