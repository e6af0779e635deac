"""Adds up Prometheus' answers, window by window, into one record for each pod."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from planner.formats.prometheus.export import Export, ExportedPod, Figures, Gpus
from planner.formats.prometheus.queries import ACCELERATORS, QUERIES, STEP_SECONDS, TYPE_LABELS, WINDOW_SECONDS
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.usage.model import HOUR
from planner.sizing.usage.strategy import percentile

Labels = Mapping[str, str]
Ask = Callable[[str, int], Iterable[tuple[Labels, float]]]  # an instant query, at a time
WORKING_SHARE = 0.05  # a GPU that never got so busy, and never held WORKING_MIB, was not used
WORKING_MIB = 1024  # a CUDA context alone takes a few hundred
_OWNER_SERIES = {"ReplicaSet": "replicaset", "Job": "job_name"}
_NO_OWNER = ("", "<none>", "Node")


@dataclass
class _Pod:
    """What its windows have said so far. Where one value is kept, the latest window's wins."""

    steps: float = 0
    start: float = math.inf
    end: float = 0
    node: str = ""
    instance_type: str = ""
    gpu_model: str = ""
    mig_profile: str = ""
    owner: tuple[str, str] = ("", "")
    stated: dict[tuple[str, str, str], float] = field(default_factory=dict)  # by query, container and resource
    peaks: dict[tuple[str, str], float] = field(default_factory=dict)  # by query and container
    images: dict[str, str] = field(default_factory=dict)
    cpu: dict[str, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))  # with its steps
    busy: list[tuple[float, float]] = field(default_factory=list)
    working: int = 0
    gpu_memory: float | None = None  # of the fullest GPU, in MiB


class Gathering:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._pods: dict[tuple[str, str], _Pod] = defaultdict(_Pod)
        self._owners: dict[tuple[str, str, str], tuple[str, str]] = {}
        self._types: dict[str, str] = {}
        self._vcpus: dict[str, int] = {}
        self._answered: set[str] = set()

    def export(self, now: float, days: int) -> Export:
        # Prometheus 2 counts a step on a window's edge in both windows, so the edges fall between steps.
        last = int(now - STEP_SECONDS / 2) // STEP_SECONDS * STEP_SECONDS + STEP_SECONDS // 2
        for end in range(last - days * 24 * HOUR + WINDOW_SECONDS, last + 1, WINDOW_SECONDS):
            self._window(end)
        missing = {query.series: query.exporter for name, query in QUERIES.items() if name not in self._answered}
        missing.pop("", None)
        pods = [self._exported(*key, pod) for key, pod in sorted(self._pods.items()) if pod.steps]
        return Export(nodefit_usage=1, missing=missing, pods=pods)

    def _window(self, end: int) -> None:
        by_pod: dict[tuple[str, str], dict[str, list[tuple[Labels, float]]]] = defaultdict(lambda: defaultdict(list))
        for name, query in QUERIES.items():
            rows = [(labels, value) for labels, value in self._ask(query.text, end) if 0 <= value < 2**60]
            if rows:
                self._answered.add(name)
            elif name == "requests":  # no pod held an accelerator, or the window is older than what is kept
                return
            for labels, value in rows:
                if "pod" in labels:
                    by_pod[labels.get("namespace", ""), labels["pod"]][name].append((labels, value))
                elif name in _OWNER_SERIES.values():
                    self._owners[labels.get("namespace", ""), name, labels.get(name, "")] = _owner(labels)
                elif name == "node_cpus":
                    self._vcpus[labels.get("node", "")] = round(value)
                elif TYPE_LABELS[0] in labels:
                    self._types[labels.get("node", "")] = labels[TYPE_LABELS[0]]
        for key, answers in by_pod.items():
            _add(self._pods[key], answers)

    def _exported(self, namespace: str, name: str, pod: _Pod) -> ExportedPod:
        held = {key: value for key, value in pod.stated.items() if key[0] == "requests" and _is_accelerator(key[2])}
        _, main, resource = max(held, key=held.__getitem__, default=("", "", ""))
        others = {container for _, container, _ in pod.stated} - {main}

        def stated(query: str, containers: Iterable[str]) -> Figures:
            return _figures(
                [(pod.stated.get((query, c, "cpu")), pod.stated.get((query, c, "memory"))) for c in containers]
            )

        def peaks(containers: Iterable[str]) -> Figures:
            return _figures([(pod.peaks.get(("cpu_peak", c)), pod.peaks.get(("memory", c))) for c in containers])

        kind, owner = pod.owner if pod.owner[0] not in _NO_OWNER else ("Pod", name)
        top = self._owners.get((namespace, _OWNER_SERIES.get(kind, ""), owner), ("", ""))
        top_kind, top_name = top if top[0] not in _NO_OWNER else (kind, owner)
        profile = re.fullmatch(r"nvidia_com_mig_(\d+g)_(\w+)", resource)
        return ExportedPod(
            namespace=namespace,
            pod=name,
            kind=top_kind,
            name=re.sub(r"(-raycluster)?-[a-z0-9]{5}$", "", top_name) if kind == "RayCluster" else top_name,
            launch=top_name if top_kind == "JobSet" else owner,
            container=main,
            image=pod.images.get(main, "")[:512],
            node=pod.node,
            instance_type=self._types.get(pod.node, pod.instance_type),
            node_vcpus=self._vcpus.get(pod.node, 0),
            gpu_model=pod.gpu_model,
            mig_profile=f"mig-{profile[1]}.{profile[2]}" if profile else pod.mig_profile,
            start=min(pod.start, pod.end),
            end=pod.end + STEP_SECONDS,
            hours=round(pod.steps * STEP_SECONDS / HOUR, 4),
            accelerators=round(sum(held.values())),
            requests=stated("requests", [main]),
            limits=stated("limits", [main]),
            peaks=peaks([main]),
            cpu_p95=round(percentile(pod.cpu[main]) * MILLI) if pod.cpu[main] else None,
            requests_beside=stated("requests", others),
            peaks_beside=peaks(others),
            gpus=_gpus(pod),
            out_of_memory=("killed", main) in pod.peaks,
        )


def _is_accelerator(resource: str) -> bool:
    return bool(re.fullmatch(ACCELERATORS, resource))


def _owner(labels: Labels) -> tuple[str, str]:
    return labels.get("owner_kind", ""), labels.get("owner_name", "")


def _figures(pairs: list[tuple[float | None, float | None]]) -> Figures:
    """The sums of cores and of bytes."""
    cpu, memory = ([pair[side] for pair in pairs if pair[side] is not None] for side in (0, 1))
    return Figures(
        cpu=round(sum(each or 0 for each in cpu) * MILLI) if cpu else None,
        memory=round(sum(each or 0 for each in memory)) if memory else None,
    )


def _add(pod: _Pod, answers: dict[str, list[tuple[Labels, float]]]) -> None:
    steps = sum(value for _, value in answers["steps"])
    pod.steps += steps
    pod.start = min([pod.start, *(value for _, value in answers["start"])])
    pod.end = max([pod.end, *(value for _, value in answers["end"])])
    if answers["requests"]:  # a StatefulSet's pod keeps its name when its requests change
        pod.stated = {}
    for name in ("requests", "limits"):
        for labels, value in answers[name]:
            pod.stated[name, labels.get("container", ""), labels.get("resource", "")] = value
            pod.node = labels.get("node", pod.node)
    for name in ("cpu_peak", "memory", "killed"):
        for labels, value in answers[name]:
            key = name, labels.get("container", "")
            pod.peaks[key] = max(value, pod.peaks.get(key, 0))
            pod.instance_type = labels.get(TYPE_LABELS[1], pod.instance_type)
    for labels, _ in answers["owner"]:
        pod.owner = _owner(labels)
    for labels, _ in answers["image"]:
        pod.images[labels.get("container", "")] = labels.get("image", "")
    for labels, value in answers["cpu"]:
        pod.cpu[labels.get("container", "")].append((value, steps))
    _add_gpus(pod, answers, steps)


def _add_gpus(pod: _Pod, answers: dict[str, list[tuple[Labels, float]]], steps: float) -> None:
    working = set()
    for name, least in (("gpu_peak", WORKING_SHARE), ("gpu_memory", WORKING_MIB)):
        for labels, value in answers[name]:
            pod.gpu_model = labels.get("modelName", "")
            pod.mig_profile = f"mig-{labels['GPU_I_PROFILE']}" if "GPU_I_PROFILE" in labels else ""
            working |= {(labels.get("UUID"), labels.get("GPU_I_ID"))} if value >= least else set()
    pod.working = max(pod.working, len(working))
    pod.busy += [(min(1, value), steps) for _, value in answers["gpu_busy"] if steps]
    if answers["gpu_memory"]:
        pod.gpu_memory = max(pod.gpu_memory or 0, *(value for _, value in answers["gpu_memory"]))


def _gpus(pod: _Pod) -> Gpus | None:
    """Each working GPU is taken to need what the fullest held."""
    if not pod.busy:
        return None
    busy = sum(value * steps for value, steps in pod.busy) / sum(steps for _, steps in pod.busy)
    memory = None if pod.gpu_memory is None else round(pod.gpu_memory * MIB) * pod.working
    return Gpus(busy=round(busy, 4), working=pod.working, memory=memory)
