"""Objects of other files that a workload is held to or made from: quotas, pools, runtimes and the like."""

import json
from typing import Any

from planner.formats.manifests.kinds.built import made
from planner.formats.manifests.objects import load_objects, separate_json
from planner.formats.manifests.roles import TEMPLATE_KINDS
from planner.formats.manifests.train_job import RUNTIME_KINDS
from planner.formats.manifests.unmodelled import SCALERS
from planner.formats.policies.kinds import is_policy
from planner.formats.text import clean
from planner.formats.yaml_text import Map
from planner.sizing.errors import BadInput

REFERRED_KINDS = (*RUNTIME_KINDS, *TEMPLATE_KINDS, "RuntimeClass", "ComputeDomain", "Queue")


def is_shared(found: Map) -> bool:
    return found["kind"] in (*REFERRED_KINDS, *SCALERS, "Namespace") or is_policy(found["kind"], found)


def as_beside(objects: list[Map]) -> str | None:
    return json.dumps({"kind": "List", "items": objects}, ensure_ascii=False) if objects else None


def objects_beside(text: str, own: list[Map]) -> list[Map]:
    """They have no place in the file, so no finding points into them and no correction edits them."""
    try:
        objects = load_objects(separate_json(clean(text)))
    except BadInput as problem:
        raise problem.within("the objects beside it", "beside") from None
    taken = set(map(identity, own))
    return [_placeless(each) for each in objects if is_shared(each) and identity(each) not in taken]


def identity(found: Map) -> tuple[str, str, str]:
    metadata = found["metadata"] if isinstance(found.get("metadata"), Map) else {}
    return found["kind"], str(metadata.get("namespace", "")), str(metadata.get("name", ""))


def _placeless(value: Any) -> Any:
    if isinstance(value, Map):
        return made(0, {key: _placeless(inner) for key, inner in value.items()})
    return list(map(_placeless, value)) if isinstance(value, list) else value
