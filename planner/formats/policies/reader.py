"""Objects as Policies, and as what `nodefit cluster push` sends of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, cast

from pydantic import ValidationError

from planner.formats.placeholders import unmask
from planner.formats.policies.kinds import KINDS
from planner.formats.policies.parts import Metadata, Object
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.kubernetes.cluster.policies import NO_POLICIES, Policies, Unread
from planner.sizing.kubernetes.cluster.policy import Policy
from planner.sizing.wording import quoted

MAX_POLICIES = 100_000
Found = tuple[str, Mapping[str, Any]]  # an object, after its kind
Fill = Callable[[str], tuple[str, bool]]  # gives text with its placeholders filled in, and whether all of them were


@cache
def _model(kind: str) -> type[Object]:
    """Imported only once an object is met, since defining them all takes a tenth of the command's start."""
    from planner.formats.policies import core, devices, karpenter, kueue, storage

    found = (getattr(module, f"{kind}Object", None) for module in (core, kueue, karpenter, storage, devices))
    return cast(type[Object], next(filter(None, found)))


def read_policies(objects: Sequence[Found], listed: bool, fill: Fill | None = None) -> Policies:
    """`listed` is for what a cluster printed. An object that cannot be read is kept as such, with the cause."""
    if not objects:
        return NO_POLICIES
    if len(objects) > MAX_POLICIES:
        raise TooLarge(
            f"Quotas, queues, Kueue's workloads, pools, volumes and claims are limited to {MAX_POLICIES:,} in all.",
            "text",
        )
    by_field = defaultdict(list)
    for kind, found in objects:
        if policy := _policy(kind, found, listed, fill):
            by_field["unread" if isinstance(policy, Unread) else KINDS[kind].field].append(policy)
    return Policies(**{field: tuple(found) for field, found in by_field.items()})  # type: ignore[arg-type]


def _policy(kind: str, found: Mapping[str, Any], listed: bool, fill: Fill | None) -> Policy | None:
    metadata = _metadata(found, fill)
    common: dict[str, Any] = {
        "name": metadata.name,
        "namespace": metadata.namespace,
        "line": None if listed else getattr(found, "line", None),
        "listed": listed or bool(metadata.creation_timestamp),
    }
    if (found.get("kind") or kind) != kind:
        return Unread(**common, kind=kind, cause=f"its kind must be written {kind}")
    try:
        return _model(kind).model_validate(found, context=fill).policy(**common)
    except (ValidationError, BadInput) as error:
        return Unread(**common, kind=kind, cause=_cause(error) if isinstance(error, ValidationError) else str(error))


def _metadata(found: Mapping[str, Any], fill: Fill | None = None) -> Metadata:
    try:
        return Object.model_validate(found, context=fill).metadata
    except ValidationError:
        return Metadata()


def _cause(error: ValidationError) -> str:
    first = error.errors()[0]
    path, fault = ".".join(map(str, first["loc"]))[:200], first["msg"].removeprefix("Value error, ")
    if first["type"] == "missing":
        return f"it has no {path}"
    value = "" if isinstance(first["input"], dict | list) else f", not {quoted(unmask(str(first['input'])))}"
    fault = "must be a mapping" if first["type"] == "model_type" else fault.replace("Input should", "must")
    return f"{quoted(path)} {fault}{value}"


def stripped(objects: Iterable[Found]) -> Iterator[dict[str, Any]]:
    """With only the fields that are read. One that cannot be read goes by its name alone, and reads so again."""
    for kind, found in objects:
        try:
            parsed = _model(kind).model_validate(found)
            if parsed.policy() is None:
                continue
        except (ValidationError, BadInput):
            metadata = _metadata(found).model_dump(include={"name", "namespace"})
            yield {"kind": kind, "metadata": metadata, "spec": "unread"}
        else:
            unnamed = {"metadata": {"name"}} if kind == "Workload" else None
            yield {"kind": kind, **parsed.model_dump(by_alias=True, exclude_unset=True, exclude=unnamed)}
