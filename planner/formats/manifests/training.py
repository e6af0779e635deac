"""What a pod template says about how it trains: /dev/shm, and the launcher's flags."""

import re

from planner.formats.manifests.fields import MAX_VALUES, Fields, child, children
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.pod_resources import PodResources, thousandths, whole
from planner.sizing.kubernetes.workload import Processes, SharedMemory, accelerators
from planner.sizing.resources import MEMORY

_PROCESSES = re.compile(r"(--nproc[-_]per[-_]node)[= \n]+[\"']?(\d{1,6})\b")
_NODES = re.compile(r"--(?:nnodes|num[-_]machines)[= \n]+[\"']?(\d{1,6})\b")
_PROCESSES_VARIABLE = "PET_NPROC_PER_NODE"  # torchrun reads its flags from PET_* too


def device_container(spec: Map, resources: PodResources) -> tuple[Map, int | None]:
    """The container that has the accelerators, else the first, and the memory limit that binds it."""
    pairs = list(zip(children(spec, "containers"), (b for b in resources.containers if b.kind == "main"), strict=True))
    if not pairs:
        return Map(), None
    container, block = next((pair for pair in pairs if accelerators(pair[1].defaulted)), pairs[0])
    limit = block.limits.get(MEMORY) or (resources.pod_level.limits.get(MEMORY) if resources.pod_level else None)
    return container, whole(MEMORY, limit) if limit else None


def shared_memory(spec: Map, container: Map, memory_limit: int | None, fields: Fields) -> SharedMemory:
    mounts = children(container, "volumeMounts", MAX_VALUES)
    names = [mount.get("name") for mount in mounts if fields.label(mount, "mountPath").rstrip("/") == "/dev/shm"]
    volume = next((each for each in children(spec, "volumes", MAX_VALUES) if each.get("name") in names[:1]), None)
    if volume is None:
        return SharedMemory("host" if spec.get("hostIPC") is True else "default", line=container.line)
    if "emptyDir" not in volume:
        return SharedMemory("host", line=volume.line)
    folder = child(volume, "emptyDir")
    try:
        size = whole(MEMORY, thousandths(fields.text(folder, "sizeLimit", needed=False) or "0"))
    except ValueError:
        size = 0
        fields.malformed("sizeLimit is not a quantity", "Write one such as 16Gi.", line_of(folder, "sizeLimit"))
    backing = "memory" if folder.get("medium") == "Memory" else "disk"
    return SharedMemory(backing, size if size > 0 else None, memory_limit, line_of(folder, "sizeLimit"))


def launched_processes(container: Map) -> Processes | None:
    """From torchrun's flag or variable, where it is a plain number."""
    for key in ("command", "args"):
        if found := _PROCESSES.search(_words(container, key)):
            return Processes(int(found[2]), found[1], line_of(container, key))
    variables = container.get("env")
    for variable in variables if isinstance(variables, list) else ():
        if isinstance(variable, Map) and variable.get("name") == _PROCESSES_VARIABLE:
            count = re.fullmatch(r"[0-9]{1,6}", str(variable.get("value")))
            return Processes(int(count[0]), _PROCESSES_VARIABLE, variable.line) if count else None
    return None


def launched_nodes(container: Map) -> int:
    found = _NODES.search(f"{_words(container, 'command')} {_words(container, 'args')}")
    return int(found[1]) if found else 0


def _words(container: Map, key: str) -> str:
    words = container.get(key)
    return " ".join(str(word) for word in words if isinstance(word, str | int)) if isinstance(words, list) else ""
