"""What a pod gives the container that loads a model: variables and files from ConfigMaps, volumes, and probes."""

from collections.abc import Iterator
from posixpath import normpath

from planner.formats.manifests.fields import Fields, items_of_type
from planner.formats.placeholders import fill, unmask
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.pod_resources import PodResources, thousandths, whole
from planner.sizing.llm.room import HostRoom, Mount, Probe
from planner.sizing.resources import MEMORY, STORAGE

HOLDING_KINDS = ("ConfigMap", "PersistentVolumeClaim")
_PROBES = {"startupProbe": "start-up", "livenessProbe": "liveness"}  # the first holds the second back
_PROBE_DEFAULTS = {"initialDelaySeconds": 0, "periodSeconds": 10, "failureThreshold": 3}
_READ_ONLY = {"configMap", "secret", "projected", "downwardAPI"}
_OF_ONE_NODE = {"ReadWriteOnce", "ReadWriteOncePod"}  # a shared file system, such as EFS, ignores a claim's size


def _at(owner: Map, *path: str) -> Map:
    """None of this bears on scheduling, so whatever is misshapen is passed over."""
    for key in path:
        inner = owner.get(key)
        owner = inner if isinstance(inner, Map) else Map()
    return owner


def _text(owner: Map, key: str, fields: Fields) -> str:
    value = owner.get(key)
    return fill(str(value), fields.variables).text if isinstance(value, str | int | float) else ""


def _config_map(reference: Map, fields: Fields) -> dict[str, str]:
    data = _at(fields.named.get(("ConfigMap", _text(reference, "name", fields)), Map()), "data")
    return {key: unmask(str(value)) for key, value in data.items() if isinstance(value, str | int | float)}


def environment_of(container: Map, fields: Fields) -> dict[str, str | None]:
    """None for a value that the file does not hold."""
    found: dict[str, str | None] = {}
    for source in items_of_type(container, "envFrom", Map):
        prefix = _text(source, "prefix", fields)
        found |= {prefix + name: value for name, value in _config_map(_at(source, "configMapRef"), fields).items()}
    for each in items_of_type(container, "env", Map):
        reference = _at(each, "valueFrom", "configMapKeyRef")
        referred = _config_map(reference, fields).get(_text(reference, "key", fields))
        found[str(each.get("name"))] = referred if "valueFrom" in each else str(each.get("value", ""))
    return found


def _mounted(spec: Map, container: Map, fields: Fields) -> Iterator[tuple[str, Map, Map]]:
    volumes = {_text(each, "name", fields): each for each in items_of_type(spec, "volumes", Map)}
    for mount in items_of_type(container, "volumeMounts", Map):
        yield normpath(_text(mount, "mountPath", fields)), mount, volumes.get(_text(mount, "name", fields), Map())


def files_of(spec: Map, container: Map, fields: Fields) -> dict[str, str]:
    """The texts that its ConfigMaps put in it, by path."""
    files: dict[str, str] = {}
    for path, mount, volume in _mounted(spec, container, fields):
        data = _config_map(source := _at(volume, "configMap"), fields)
        if chosen := items_of_type(source, "items", Map):
            data = {_text(each, "path", fields): data.get(_text(each, "key", fields), "") for each in chosen}
        part = _text(mount, "subPath", fields)
        files |= {path if part else f"{path}/{name}": text for name, text in data.items() if part in ("", name)}
    return files


def host_room(spec: Map, container: Map, resources: PodResources, memory: int | None, fields: Fields) -> HostRoom:
    """The kubelet holds a pod's use of the disk against the sum of its containers' limits."""
    blocks = [each for each in resources.containers if each.kind != "init"]
    own = _size(_at(container, "resources", "limits"), STORAGE, fields)
    limit = own and sum(whole(STORAGE, each.limits.get(STORAGE, 0)) for each in blocks)
    request = sum(whole(STORAGE, each.defaulted.get(STORAGE, 0)) for each in blocks)
    writable = (each for each in _mounted(spec, container, fields) if _READ_ONLY.isdisjoint(each[2]))
    mounts = tuple(_mount(path, volume, fields) for path, _, volume in writable)
    return HostRoom(memory, limit, request, mounts, _probe(container, fields))


def _size(owner: Map, key: str, fields: Fields) -> int | None:
    try:
        return max(0, whole(MEMORY, thousandths(_text(owner, key, fields)))) or None
    except ValueError:
        return None


def _mount(path: str, volume: Map, fields: Fields) -> Mount:
    name, folder = _text(volume, "name", fields), _at(volume, "emptyDir")
    if "emptyDir" in volume or volume.keys() == {"name"}:
        size, line = _size(folder, "sizeLimit", fields), line_of(folder, "sizeLimit") if folder else volume.line
        return Mount(path, name, "memory" if folder.get("medium") == "Memory" else "disk", size, line)
    claim = _at(volume, "ephemeral", "volumeClaimTemplate")
    if claimed := _text(_at(volume, "persistentVolumeClaim"), "claimName", fields):
        claim = fields.named.get(("PersistentVolumeClaim", claimed), Map())
    modes, asked = (
        set(items_of_type(_at(claim, "spec"), "accessModes", str)),
        _at(claim, "spec", "resources", "requests"),
    )
    if modes and modes <= _OF_ONE_NODE and not _at(claim, "spec").get("volumeName"):
        return Mount(path, name, "claim", _size(asked, "storage", fields), line_of(asked, "storage"))
    return Mount(path, name, "claim" if claimed else "other", None, volume.line)


def _probe(container: Map, fields: Fields) -> Probe | None:
    """Only one that asks the server itself, which answers once it has loaded."""
    key = next((each for each in _PROBES if _at(container, each)), "")
    probe = _at(container, key)
    if not (probe.keys() & {"httpGet", "tcpSocket"} or "/health" in str(probe.get("exec"))):
        return None
    texts = {name: _text(probe, name, fields) or "0" for name in _PROBE_DEFAULTS}
    if not all(each.isascii() and each.isdecimal() and len(each) < 10 for each in texts.values()):
        return None
    delay, period, failures = (int(text) or _PROBE_DEFAULTS[name] for name, text in texts.items())
    return Probe(_PROBES[key], delay + period * failures, line_of(container, key))
