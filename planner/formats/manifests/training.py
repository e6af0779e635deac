"""What a pod template says about how it trains: /dev/shm, and the launcher's flags."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from planner.formats.launches import container_programs
from planner.formats.manifests.container_host import environment_of, files_of
from planner.formats.manifests.fields import MAX_VALUES, Fields, child, children, items_of_type
from planner.formats.placeholders import unmask
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.pod_resources import PodResources, thousandths, whole
from planner.sizing.kubernetes.cluster.workload import Processes, SharedMemory, accelerators
from planner.sizing.llm.programs import NPROC, Program, ProgramOption
from planner.sizing.resources import MEMORY

# Settings that count a pod's accelerators, in whatever program, script or field they stand.
_COUNT_SETTING = re.compile(
    r"(tensor(?:[-_]?(?:model[-_])?parallel(?:[-_]?(?:size|degree))?)?|tp[-_](?:size|degree)|(?<!\S)--?tp"
    r"|(?:n|num)proc[-_]?per[-_]?node|num[-_](?:processes|gpus|shards?|cores)|gpus?[-_]per[-_](?:node|worker|pod)"
    r"""|npernode|slotsPerWorker)["']?[\s=:]{1,40}(?:value )?["']?(\d{1,6}\b|[$<{])""",
    re.IGNORECASE,
)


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


def programs_of(
    spec: Map, container: Map, fields: Fields, own: Processes | None = None, is_joined: bool = False
) -> tuple[Program, ...]:
    """`own` is the count that an operator hands torchrun, which a flag overrides. It may hand it its peers too."""
    environment = environment_of(container, fields)
    configs = replace(fields.configs, files={**fields.configs.files, **files_of(spec, container, fields)})
    command, args = (list(map(str, items_of_type(container, key, str | int | float))) for key in ("command", "args"))
    line = line_of(container, "args" if args and len(command) < 3 else "command")
    image = fields.label(container, "image")
    programs = container_programs(command, args, environment, image, fields.variables, line, configs)
    given = {NPROC: ProgramOption(own.setting, str(own.count))} if own else {}
    return tuple(
        replace(each, options={**given, **each.options}, is_joined=is_joined) if each.name == "torchrun" else each
        for each in programs
    )


def processes_of(container: Map, programs: Sequence[Program], own: Processes | None) -> Processes | None:
    """By the last launcher that counts them, else by the operator or by the variable that a script's torchrun reads."""
    launches = [each for each in programs if not each.is_server]
    if not (counting := [each for each in launches if each.sizing]):
        return (
            None
            if any(each.name in ("accelerate", "DeepSpeed") for each in launches)
            else own or _from_variable(container)
        )
    last = counting[-1]
    option = last.sizing[0]
    if not last.per_node or not last.always_runs or option.is_default:
        return None
    stated = next((each for each in (own, _from_variable(container)) if each and each.setting == option.flag), None)
    return Processes(last.per_node, option.flag, stated.line if stated else last.line)


def _from_variable(container: Map) -> Processes | None:
    for each in items_of_type(container, "env", Map):
        if each.get("name") == "PET_NPROC_PER_NODE":
            count = re.fullmatch(r"[0-9]{1,6}", str(each.get("value")))
            return Processes(int(count[0]), each["name"], each.line) if count else None
    return None


def nodes_of(programs: Sequence[Program]) -> int:
    return max((each.nodes or 0 for each in programs if "nnodes" in each.options), default=0)


def counted_devices(found: Map) -> Processes | None:
    """The largest count of accelerators that a setting anywhere in the object names; 0 where a variable hides it."""
    settings = _COUNT_SETTING.findall(unmask(" ".join(_texts(found))))
    counts = [Processes(int(value) if value.isdigit() else 0, name.strip()) for name, value in settings]
    return max(counts, key=lambda each: each.count or math.inf, default=None)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in chain.from_iterable(value.items()) if isinstance(value, dict) else value:
            yield from _texts(inner)
    else:
        yield str(value)
