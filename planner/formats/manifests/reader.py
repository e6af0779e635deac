"""A manifest's text as workloads."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from planner.formats.kubectl.cluster import Described, described
from planner.formats.manifests import governance, scheduling, training, unmodelled
from planner.formats.manifests.beside import REFERRED_KINDS, objects_beside
from planner.formats.manifests.budget import ReadingBudget
from planner.formats.manifests.container_host import HOLDING_KINDS, host_room
from planner.formats.manifests.fields import Fields, child
from planner.formats.manifests.kinds.built import origins_of
from planner.formats.manifests.kinds.role import Role
from planner.formats.manifests.lifecycle import lifecycle_of, with_claims
from planner.formats.manifests.neighbours import Owner, with_neighbours
from planner.formats.manifests.objects import load_file, separate_json
from planner.formats.manifests.resource_blocks import ReadResources, read_resources
from planner.formats.manifests.roles import roles_of, validates_template
from planner.formats.manifests.shape import check_name, check_shape
from planner.formats.manifests.train_job import RUNTIME_KINDS, runtime_key, runtime_roles, train_job_roles
from planner.formats.manifests.unread import unread_requests
from planner.formats.placeholders import fill
from planner.formats.policies.kinds import is_policy
from planner.formats.text import clean
from planner.formats.trainers.configs import Configs
from planner.formats.yaml_text import Map, line_of
from planner.sizing.errors import TooLarge
from planner.sizing.findings import Finding, error, info
from planner.sizing.kubernetes.admission.validation import refusals
from planner.sizing.kubernetes.cluster.doubts import TIME_SLICING
from planner.sizing.kubernetes.cluster.model import DEFAULT_NAMESPACE, Pod, Requirement, Toleration
from planner.sizing.kubernetes.cluster.pod_resources import effective_requests
from planner.sizing.kubernetes.cluster.policies import Policies
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload, accelerators
from planner.sizing.kubernetes.filters.taints import admitted_tolerations
from planner.sizing.llm.room import UNSAID
from planner.sizing.resources import NVIDIA_GPU
from planner.sizing.wording import quoted

MAX_VARIABLES = 200
MAX_REFERRED = 500

_JOIN_TORCHRUN = ("PyTorchJob", "TrainJob", "HyperPodPyTorchJob")  # whose operators tell it of its peers


@dataclass(frozen=True)
class Manifest:
    text: str  # as it was parsed: every line and column refers to this
    objects: tuple[Map, ...]
    workloads: tuple[Workload, ...]
    sources: tuple[ReadResources, ...]  # one for each workload
    findings: tuple[Finding, ...]  # about objects that start no pods
    variables: tuple[str, ...]
    cluster: Described  # its nodes, namespaces and policies


def read_manifest(
    text: str,
    variables: Mapping[str, str] | None = None,
    namespace: str | None = None,
    beside: str | None = None,
    configs: Mapping[str, str] | None = None,
) -> Manifest:
    """`namespace` is for the objects that name none. `beside` has other files' objects, `configs` their texts."""
    text = separate_json(clean(text))
    objects, loose = load_file(text)
    blank, budget = Fields(variables or {}, configs=Configs(configs or {})), ReadingBudget()
    others = objects_beside(beside, objects) if beside else []
    referred = (each for each in (*others, *objects) if each["kind"] in REFERRED_KINDS)
    blank.named = {(each["kind"], _name(each, blank)): each for each in referred}
    if len(blank.named) > MAX_REFERRED:
        raise TooLarge(f"A file is limited to {MAX_REFERRED} runtimes and classes. Leave out those not in use.", "text")
    blank.named |= {(each["kind"], _name(each, blank)): each for each in objects if each["kind"] in HOLDING_KINDS}
    workloads: list[Workload] = []
    sources: list[ReadResources] = []
    policies, asked = governance.policies_in([*others, *objects], blank)
    names = dict.fromkeys(asked)
    cluster, submitted = _cluster_in(objects, others, policies, blank)
    by_object, domains = [], Counter(_subdomain(found) for found in submitted)
    for found, roles in _roles(submitted, blank):
        by_object.append((found, roles))
        read = [_workload(found, role, budget, namespace) for role in roles]
        if _subdomain(found) and any(program.asks_for_ray for each, _ in read for program in each.programs):
            read = [(replace(each, peers=domains[_subdomain(found)]), source) for each, source in read]
        counted = training.counted_devices(found) if any(accelerators(each.pod.requests) for each, _ in read) else None
        workloads += _joined([replace(each, counted_devices=counted) for each, _ in read], roles, len(workloads))
        sources += [source for _, source in read]
        names.update((name, None) for role in roles for name in role.fields.names)
    if len(names) > MAX_VARIABLES:
        raise TooLarge(f"A file is limited to {MAX_VARIABLES} placeholders. Fill them in first.", "text")
    blocks = {id(each) for source in sources for block in source.sources for each in origins_of(block)}
    blocks |= set(_unused_templates(submitted))
    known = {id(found) for found, roles in by_object if any(role.strict for role in roles)}
    findings = tuple(unread_requests([*(found for found, _ in by_object), *loose], blocks, known))
    workloads = unmodelled.with_outside_doubts(workloads, [*others, *objects], blank)
    return Manifest(text, tuple(objects), tuple(workloads), tuple(sources), findings, tuple(names), cluster)


def _subdomain(found: Map) -> str:
    """Bare pods that share one can make a Ray cluster."""
    spec = found.get("spec")
    return str(spec.get("subdomain") or "") if found["kind"] == "Pod" and isinstance(spec, Map) else ""


def _unused_templates(objects: list[Map]) -> Iterator[int]:
    """Those of workers that a group of one pod does not start."""
    for found in objects:
        if found["kind"] == "InferenceService":
            yield id(child(found, "spec", "predictor", "workerSpec"))
        if found["kind"] == "LLMInferenceService":
            yield from (id(child(found, "spec", *path, "worker")) for path in ((), ("prefill",)))
        if found["kind"] == "LeaderWorkerSet":
            yield id(child(found, "spec", "leaderWorkerTemplate", "workerTemplate"))


def _cluster_in(
    objects: list[Map], others: list[Map], policies: Policies, fields: Fields
) -> tuple[Described, list[Map]]:
    """What the file says of its cluster, and the objects to submit. Beside its nodes, a pod with a status runs."""
    nodes = [found for found in objects if found["kind"] == "Node" and child(found, "status")]
    pods = [found for found in objects if nodes and found["kind"] == "Pod" and child(found, "spec").get("nodeName")]
    running = [found for found in pods if child(found, "status").get("phase")]
    seen = described({"Node": nodes, **({"Pod": running} if running else {})})  # type: ignore[dict-item]
    stated = (found for found in (*others, *objects) if found["kind"] == "Namespace")
    labelled = ((_name(found, fields), child(found, "metadata", "labels")) for found in stated)
    namespaces = {name: {key: fields.label(labels, key) for key in labels} for name, labels in labelled}
    observed = set(map(id, running))
    submitted = [each for each in objects if id(each) not in observed and not is_policy(each["kind"], each)]
    return replace(seen, snapshot=replace(seen.snapshot, policies=policies, namespaces=namespaces)), submitted


def _name(found: Map, fields: Fields) -> str:
    metadata = child(found, "metadata")
    return fields.label(metadata, "name") or fields.label(metadata, "generateName")


def _roles(objects: list[Map], blank: Fields) -> Iterator[tuple[Map, list[Role]]]:
    in_use = {runtime_key(found, blank) for found in objects if found["kind"] == "TrainJob"}
    for found in objects:
        if found["kind"] == "TrainJob":
            yield found, train_job_roles(found, blank.fork())
        elif found["kind"] not in RUNTIME_KINDS:
            yield found, roles_of(found, blank.fork())
        elif (found["kind"], _name(found, blank)) not in in_use:
            yield found, runtime_roles(found, blank.fork())


def _joined(workloads: list[Workload], roles: list[Role], first: int) -> list[Workload]:
    """The roles of one object, each knowing the job that it is part of."""
    pairs = list(zip(workloads, roles, strict=True))
    peers: Counter[str] = Counter()
    for each, role in pairs:
        peers[role.unit] += role.group if accelerators(each.pod.requests) and not role.runs_first else 0
    together = first + next((index for index, role in enumerate(roles) if not role.runs_first), 0)
    pairs = [(_with_its_job_s_server(each, role, pairs), role) for each, role in pairs]
    return [
        replace(each, job=first + index)
        if role.runs_first
        else replace(each, job=together, peers=_peers(each, peers[role.unit]))
        for index, (each, role) in enumerate(pairs)
    ]


def _peers(workload: Workload, pods: int) -> int:
    """A pod that is alone in its object, or a server's, may be joined by the others that its command counts."""
    is_whole = pods > 1 and not any(each.is_server for each in workload.programs)
    return pods if is_whole else max(workload.peers, pods)


def _with_its_job_s_server(workload: Workload, role: Role, pairs: list[tuple[Workload, Role]]) -> Workload:
    """A pod that only waits for Ray or mpirun runs a part of the program that its leader or launcher starts."""
    if workload.programs or not role.group or not accelerators(workload.pod.requests):
        return workload
    for other, its_role in pairs:
        own = other.pod.requests.get(NVIDIA_GPU, 0)
        wider = (
            each
            for each in other.programs
            if ((each.processes or 0) > own and each.is_server) or (each.trainer and not own)
        )
        if its_role.unit == role.unit and (servers := tuple(replace(each, stands_in=bool(own)) for each in wider)):
            return replace(workload, programs=servers)
    return workload


def _workload(found: Map, role: Role, budget: ReadingBudget, namespace: str | None) -> tuple[Workload, ReadResources]:
    fields, spec = role.fields, child(role.template, "spec")
    runtime_class = _runtime_class(spec, fields)
    budget.spend_on_role(role, runtime_class)
    check_shape(spec, fields, role.strict)
    check_name(child(found, "metadata"), fields)
    if not _name(found, fields):
        fields.malformed("it has no name", "Add metadata.name.", found.line)
    source = read_resources(spec, child(runtime_class, "overhead", "podFixed") or child(spec, "overhead"), fields)
    pod = _pod(role.controller or found["kind"], spec, child(runtime_class, "scheduling"), source, fields)
    stated = fields.label(child(found, "metadata"), "namespace") or namespace
    role_name = fields.filled(role.name, role.line, needed=False) or role.name
    owner = Owner(fields.label(found, "kind"), _name(found, fields), role_name, stated or DEFAULT_NAMESPACE)
    pod, doubts = with_neighbours(pod, role.template, replace(owner, kind=role.controller or owner.kind), fields)
    pod = with_claims(pod, spec, fields)
    lifecycle = lifecycle_of(found, role, pod)
    doubts += unmodelled.doubts_of(found, role, pod)
    sliced = (name for name in pod.requests if name.endswith(".shared"))
    doubts += [Doubt(*TIME_SLICING, source.resources.line_of(name), "nothing") for name in sliced]
    container, memory_limit = training.device_container(spec, source.resources)
    shared_memory = training.shared_memory(spec, container, memory_limit, fields)
    if role.shared_memory and shared_memory.backing == "default":
        shared_memory = role.shared_memory
    is_mpi = found["kind"] == "MPIJob"  # whose ranks are not torchrun's
    own = None if is_mpi else role.processes
    programs = role.programs or training.programs_of(spec, container, fields, own, found["kind"] in _JOIN_TORCHRUN)
    may_load = any(each.loads_model for each in programs) or bool(role.group)
    if source.is_whole:  # otherwise a limit that seems to be missing may only be unread
        fields.findings += refusals(source.resources)
    fields.findings += unmodelled.assumptions(role, pod, found)
    workload = Workload(
        kind=owner.kind,
        name=owner.name,
        role=owner.role,
        line=role.line or found.line,
        job=0,
        replicas=role.replicas,
        peers=max(1, training.nodes_of(programs)),
        lasting=role.lasting,
        resources=source.resources,
        pod=pod,
        selector_line=next((line_of(spec, key) for key in ("nodeSelector", "affinity") if spec.get(key)), None),
        shared_memory=shared_memory,
        processes=training.processes_of(container, programs, role.processes),
        findings=tuple(dict.fromkeys(fields.findings)),
        complete=fields.complete,
        doubts=tuple(dict.fromkeys(doubts)),
        namespace_assumed=not stated or bool(fill(stated, {}).missing),
        admission=governance.admission_of(found, role),
        suspended_at=unmodelled.suspend_line(found, role),
        updates_by_surge=role.updates_by_surge,
        programs=programs,
        host=host_room(spec, container, source.resources, memory_limit, fields) if may_load else UNSAID,
        lifecycle=lifecycle,
        claims_devices=bool(spec.get("resourceClaims")),
    )
    budget.spend_on_workload(workload)
    return workload, source


def _runtime_class(spec: Map, fields: Fields) -> Map:
    name = fields.label(spec, "runtimeClassName")
    found = fields.named.get(("RuntimeClass", name)) if name else None
    if name and found is None:
        message = f"The RuntimeClass {quoted(name)} is not in this file. It was assumed to exist and to add nothing."
        fix = "If it sets an overhead or a node selector, paste it in too."
        fields.findings.append(info("runtime_class_assumed", message, fix, line=line_of(spec, "runtimeClassName")))
    elif child(spec, "overhead") and not child(found or Map(), "overhead", "podFixed"):
        message = "The pod sets overhead, which the API server takes only from a RuntimeClass that defines it."
        fix = "Remove overhead, and name the class in runtimeClassName."
        fields.findings.append(error("overhead_without_class", message, fix, line=line_of(spec, "overhead")))
    return found or Map()


def _pod(kind: str, spec: Map, of_class: Map, source: ReadResources, fields: Fields) -> Pod:
    selector = {**scheduling.node_selector(of_class, fields), **scheduling.node_selector(spec, fields)}
    affinity = scheduling.node_affinity(spec, fields)
    requests = effective_requests(source.resources)
    overwritten = () if validates_template(kind) else admitted_tolerations(Pod(requests))
    tolerations = (*scheduling.tolerations(spec, fields, overwritten), *scheduling.tolerations(of_class, fields))
    if node_name := fields.text(spec, "nodeName"):
        # The kubelet still checks selectors, room and NoExecute taints.
        pinned = Requirement("metadata.name", "In", (node_name,), is_field=True)
        affinity = tuple((*term, pinned) for term in affinity or ((),))
        tolerations += (Toleration(operator="Exists", effect="NoSchedule"),)
    return Pod(requests, selector, affinity, tolerations)
