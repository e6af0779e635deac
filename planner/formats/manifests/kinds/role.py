"""One pod template of an object, with how many pods it makes, and what the kinds' readers share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from planner.formats.manifests.fields import Fields, child, invalid
from planner.formats.manifests.kinds.built import made
from planner.formats.placeholders import fill
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.pod_resources import thousandths, whole
from planner.sizing.kubernetes.cluster.workload import Doubt, Processes, SharedMemory
from planner.sizing.llm.programs import Program
from planner.sizing.resources import MEMORY
from planner.sizing.wording import quoted

INT32_MAX = 2**31 - 1
_LABEL_LENGTH = 63  # of a name in DNS


@dataclass
class Role:
    name: str
    template: Map  # with `spec`, and perhaps `metadata`
    replicas: int
    fields: Fields
    line: int | None = None  # None for an object's only role, which stands where the object does
    group: int = 0  # this role's pods in one distributed job; 0 when they are independent
    lasting: bool = False
    runs_first: bool = False  # ends before the other roles start
    strict: bool = True  # whether the template is a plain pod template, with no fields of its own
    processes: Processes | None = None
    owners: list[Map] = field(default_factory=list)  # specs around the template, which may suspend or queue it
    updates_by_surge: bool = False
    unit: str = ""  # roles of one object exchange data only with those of the same unit
    controller: str = ""  # where another project has a kind of the same name
    shared_memory: SharedMemory | None = None  # what the operator mounts, unless the template does
    programs: tuple[Program, ...] = ()  # where the operator writes the command
    doubts: tuple[Doubt, ...] = ()


def template_of(owner: Map, key: str = "template") -> Map:
    template = child(owner, key)
    if not child(template, "spec"):
        cause = f"a pod template is missing here. Add {key}.spec, or check its indentation."
        raise invalid(line_of(owner, key), cause)
    return template


def as_template(spec: Map) -> Map:
    return made(spec.line, {"spec": spec})


def processes(fields: Fields, owner: Map, key: str) -> Processes | None:
    """None for "auto" and the like, which follow the devices."""
    text = fields.text(owner, key, needed=False) or ""
    return Processes(int(text), key, line_of(owner, key)) if text.isascii() and text.isdigit() else None


def replica_role(name: str, replica: Map, fields: Fields, line: int | None, default: int = 1) -> Role:
    own = fields.fork()
    pods = own.count(replica, "replicas", default)
    return Role(name, template_of(replica), pods, own, line, pods, owners=[replica])


def in_groups(unit: str, templates: Mapping[str, Map], groups: int, size: int, fields: Fields) -> Iterator[Role]:
    """A server's pods, as a LeaderWorkerSet makes them. Of two templates, the first is for one pod of each group."""
    sizes = (1, size - 1) if len(templates) > 1 else (size,)
    for (name, template), pods in zip(templates.items(), sizes, strict=True):
        if pods > 0:
            yield Role(name, template, groups * pods, fields.fork(), template.line, pods, lasting=True, unit=unit)


def shared_memory(fields: Fields, owner: Map, key: str, default: int | None = None) -> SharedMemory:
    """The volume that an operator mounts, of the size that a field gives. 0 turns it off."""
    try:
        size = whole(MEMORY, thousandths(fields.text(owner, key, needed=False) or ""))
    except ValueError:
        return SharedMemory("memory", default)
    return SharedMemory("memory" if size else "default", size, line=line_of(owner, key))


def check_label(found: Map, fields: Fields, longest: int = _LABEL_LENGTH) -> None:
    """Operators name Services and hosts after the object, so they take fewer names than the API server."""
    metadata = child(found, "metadata")
    name = fill(fields.label(metadata, "name"), {})
    if name.text and not name.missing and (not name.text[0].isalpha() or "." in name.text or len(name.text) > longest):
        fix = f"Start it with a letter, and use no dot and at most {longest} characters."
        fields.refused(f"the name {quoted(name.text)} cannot name its hosts", fix, line_of(metadata, "name"))
