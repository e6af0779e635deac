"""The objects of a repository's other files that can bear on one file, found without going through them all."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from planner.cli.repository import File
from planner.formats.manifests.beside import as_beside, identity, is_shared
from planner.formats.yaml_text import Map
from planner.sizing.kubernetes.admission.namespace import NAMESPACES_NAMED
from planner.sizing.kubernetes.cluster.model import DEFAULT_NAMESPACE

Identity = tuple[str, str, str]  # kind, namespace and name
_WORD = re.compile(r"[a-z0-9][a-z0-9.-]*")
_ANY_NAMESPACE = re.compile(r"""namespaceSelector|(?:namespace|queue-name)["']?:[^\n,]{0,100}[${]""")
_PLAIN = re.compile(r"[a-z0-9-]+")
_GOVERNING = ("ResourceQuota", "LimitRange", "LocalQueue")


class SharedObjects:
    def __init__(self, files: Iterable[File]) -> None:
        # Of each object, by folder: its two best definitions there or below, since a file's own does not count.
        self._nearest: dict[tuple[Identity, Path], list[tuple[int, File, Map]]] = defaultdict(list)
        self._order: dict[Identity, int] = {}
        self._by_namespace: dict[str, dict[Identity, None]] = defaultdict(dict)  # "" has what bears on every file
        self._queues: dict[str, dict[str, None]] = defaultdict(dict)  # by a LocalQueue's name, its namespaces
        self._cohorts: dict[Identity, None] = {}  # the ClusterQueues that may lend to each other
        for file in files:
            path = Path(file.path).resolve()
            for found in filter(is_shared, file.objects):
                self._add(found, file, path)
        governed = (name for name, own in self._by_namespace.items() if name and any(k[0] in _GOVERNING for k in own))
        self._first_governed = sorted(governed)[: NAMESPACES_NAMED + 2]  # a note names these, or says "and others"
        self._cluster_queues = [key for key in self._order if key[0] == "ClusterQueue"]

    def _add(self, found: Map, file: File, path: Path) -> None:
        kind, namespace, name = key = identity(found)
        self._order.setdefault(key, len(self._order))
        for folder in path.parents:
            best = [
                (len(path.parts), file, found),
                *(each for each in self._nearest[key, folder] if each[1] is not file),
            ]
            self._nearest[key, folder] = sorted(best, key=lambda each: each[0])[:2]
        owner = name if kind == "Namespace" else namespace
        if kind != "ClusterQueue" or not _PLAIN.fullmatch(name):
            self._by_namespace[owner if _PLAIN.fullmatch(owner) else ""][key] = None
        if kind == "LocalQueue":
            self._queues[name][namespace] = None
        if kind == "ClusterQueue" and _spec(found).keys() & {"cohort", "cohortName"}:
            self._cohorts[key] = None

    def beside(self, file: File, fields: Mapping[str, Any]) -> str | None:
        """Where several files define one object, as overlays do, the nearest counts."""
        if not (file.objects and self._order):
            return None
        folders = Path(file.path).resolve().parents

        def nearest(keys: Iterable[Identity]) -> dict[Identity, Map]:
            found = {key: next(self._definitions(key, folders, file), None) for key in keys}
            return {key: each for key, each in found.items() if each is not None}

        if _ANY_NAMESPACE.search(file.text):
            return as_beside(list(nearest(self._order).values()))
        given = [str(fields.get("namespace") or DEFAULT_NAMESPACE), *map(str, fields.get("variables", {}).values())]
        words = {*_WORD.findall(file.text), *given}
        owners = {name for word in words for name in islice(self._queues.get(word, ()), 2)}  # one, or several?
        namespaces = {"", *words, *owners, *self._first_governed}
        chosen = nearest(key for name in namespaces for key in self._by_namespace.get(name, ()))
        local = [each for each in (*chosen.values(), *file.objects) if each["kind"] == "LocalQueue"]
        names = {str(_spec(each).get("clusterQueue")) for each in local}
        is_open = fields.get("cluster") or fields.get("inventory") or not all(map(_PLAIN.fullmatch, names))
        queues = {*self._cluster_queues[: None if is_open else 1], *(("ClusterQueue", "", name) for name in names)}
        has_cohort = not queues.isdisjoint(self._cohorts) or "cohort" in file.text
        chosen |= nearest({*queues, *(self._cohorts if has_cohort else ())} & self._order.keys())
        return as_beside([chosen[key] for key in sorted(chosen, key=self._order.__getitem__)])

    def _definitions(self, key: Identity, folders: Iterable[Path], own: File) -> Iterator[Map]:
        for folder in folders:
            yield from (found for _, file, found in self._nearest.get((key, folder), ()) if file is not own)


def _spec(found: Map) -> Mapping[str, Any]:
    return found["spec"] if isinstance(found.get("spec"), Map) else {}
