"""A plan's plain manifest, a Pod or an indexed Job, and the parts that the other kinds in `submit/` share with it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from planner.sizing.kubernetes.job import Sized, plain_kind
from planner.sizing.kubernetes.model import QUEUE_LABEL
from planner.sizing.quantities import MIB, quantities, quantity
from planner.sizing.resources import MEMORY

Data = dict[str, Any]  # an entry that is None is not written
# Memory-backed volumes count against the memory limit, so /dev/shm gets only a part of it.
SHM_PERCENT_OF_LIMIT = 50
_PLAIN = re.compile(r"[A-Za-z][\w./-]*|/[\w/]+|\d+(?:m|[KMG]i)", re.ASCII)
_YAML_WORDS = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))


def job_manifest(
    name: str,
    image: str,
    replicas: int,
    sized: Sized,
    node_selector: Mapping[str, str],
    tolerations: Sequence[Mapping[str, str]],
    namespace: str | None = None,
    queue: str = "",
) -> str:
    spec = {"restartPolicy": "Never", **pod_spec({"name": "main", "image": image}, sized, node_selector, tolerations)}
    kind = plain_kind(replicas, queue)
    api, spec = ("v1", spec) if kind == "Pod" else ("batch/v1", indexed_job(replicas, {"spec": spec}))
    return yaml_documents(
        [{"apiVersion": api, "kind": kind, "metadata": metadata(name, namespace, queue), "spec": spec}]
    )


def metadata(name: str, namespace: str | None, queue: str) -> Data:
    return {"name": name, "namespace": namespace or None, "labels": {QUEUE_LABEL: queue} if queue else None}


def indexed_job(pods: int, template: Data) -> Data:
    return {"completionMode": "Indexed", "completions": pods, "parallelism": pods, "template": template}


def pod_spec(
    container: Data, sized: Sized, node_selector: Mapping[str, str], tolerations: Sequence[Mapping[str, str]]
) -> Data:
    shm = max(MIB, sized.limits.get(MEMORY, 0) * SHM_PERCENT_OF_LIMIT // 100 // MIB * MIB)
    resources = {"requests": quantities(sized.requests), "limits": quantities(sized.limits) or None}
    return {
        "nodeSelector": node_selector or None,
        "tolerations": tolerations or None,
        "containers": [
            {**container, "resources": resources, "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}
        ],
        "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": quantity(MEMORY, shm)}}],
    }


def yaml_documents(objects: Iterable[Data]) -> str:
    """Without PyYAML, whose import would slow every plan's start."""
    return "---\n".join("\n".join(_lines(each, "")) + "\n" for each in objects)


def _lines(mapping: Mapping[str, Any], indent: str) -> Iterator[str]:
    for name, value in mapping.items():
        key = f"{indent}{_text(name)}:"
        if isinstance(value, str):
            yield f"{key} {_text(value)}"
        elif value and isinstance(value, Mapping):
            yield key
            yield from _lines(value, f"{indent}  ")
        elif value and isinstance(value, Sequence) and isinstance(value[0], Mapping):
            yield key
            for item in value:
                first, *rest = _lines(item, f"{indent}    ")
                yield from (f"{indent}  - {first.lstrip()}", *rest)
        elif value is not None:
            yield f"{key} {json.dumps(value, ensure_ascii=False)}"


@lru_cache(maxsize=1024)
def _text(value: str) -> str:
    """A scalar that reads back as the same string."""
    is_plain = _PLAIN.fullmatch(value) and value.lower() not in _YAML_WORDS
    return value if is_plain else json.dumps(value, ensure_ascii=False)
