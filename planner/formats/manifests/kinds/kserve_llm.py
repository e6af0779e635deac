"""KServe's LLMInferenceService, after kserve/kserve 0.20: its types, validation and stock configs."""

from collections.abc import Iterator

from planner.formats.manifests.fields import Fields, child, children, items
from planner.formats.manifests.kinds.built import OPERATORS_IMAGE, container, made, merged
from planner.formats.manifests.kinds.kserve import vllm_serving, with_model_loader
from planner.formats.manifests.kinds.role import Role, as_template, in_groups
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.workload import SharedMemory
from planner.sizing.llm.programs import Program
from planner.sizing.quantities import GIB
from planner.sizing.wording import quoted

CONFIG_KIND = "LLMInferenceServiceConfig"
_PICKER = container("main", ("1", "2Gi"), ("6", "16Gi"))
_SHARED_MEMORY = {False: GIB, True: 8 * GIB}  # by whether it spans pods


def llm_service_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = _with_bases(child(found, "spec"), fields)
    parts = {"decode": spec, "prefill": child(spec, "prefill")} if spec.get("prefill") is not None else {"main": spec}
    for name, part in parts.items():
        yield from _workload(name, part, fields.label(child(spec, "model"), "uri"), fields.fork())
    picker = child(spec, "router", "scheduler")
    if child(spec, "router").get("scheduler") is not None and not child(picker, "pool").get("ref"):
        own, pod = fields.fork(), merged(made(picker.line, {"containers": [_PICKER]}), child(picker, "template"))
        yield Role("scheduler", as_template(pod), own.count(picker, "replicas"), own, picker.line, lasting=True)


def _with_bases(spec: Map, fields: Fields) -> Map:
    names = [fields.label(each, "name") for each in children(spec, "baseRefs")]
    whole = merged(Map(), *(child(fields.named.get((CONFIG_KIND, name), Map()), "spec") for name in names), spec)
    states_its_own = any(each.get("resources") for each in children(child(whole, "template"), "containers"))
    for name in names:
        if (CONFIG_KIND, name) not in fields.named:
            fields.lacks_runtime(f"The {CONFIG_KIND} {quoted(name)}", states_its_own, line_of(spec, "baseRefs"))
    return whole


def _workload(name: str, part: Map, uri: str, fields: Fields) -> Iterator[Role]:
    parallelism, spans = child(part, "parallelism"), part.get("worker") is not None
    data, local, pipeline = (fields.count(parallelism, key, 0) for key in ("data", "dataLocal", "pipeline"))
    faults = (
        (spans and not (data or local or pipeline), "a worker needs data or pipeline parallelism", "Set one."),
        (pipeline and (data or local), "it sets both pipeline and data parallelism", "Keep one."),
        (bool(data) != bool(local), "data and dataLocal go together", "Set both."),
    )
    for _, fault, fix in (each for each in faults if each[0]):
        fields.refused(fault, fix, parallelism.line)
    size = max(1, data // max(1, local) if data else pipeline) if spans else 1
    scaling = child(part, "scaling")
    groups = fields.count(scaling, "minReplicas") if scaling else fields.count(part, "replicas")
    keys = {name: "template", f"{name}-worker": "worker"} if spans else {name: "template"}
    main = made(part.line, {"containers": [{"name": "main", "image": OPERATORS_IMAGE}]})
    templates = {
        role: with_model_loader(as_template(merged(main, child(part, key))), uri) for role, key in keys.items()
    }
    for role in in_groups(name, templates, groups, size, fields):
        role.shared_memory = SharedMemory("memory", _SHARED_MEMORY[spans])
        role.programs = () if spans else _vllm(role, parallelism, uri)
        yield role


def _vllm(role: Role, parallelism: Map, uri: str) -> tuple[Program, ...]:
    """The stock command, which takes more options from its arguments and from a variable."""
    fields, main = role.fields, next(iter(children(child(role.template, "spec"), "containers")), Map())
    if main.get("command"):
        return ()
    words = [f"--tensor-parallel-size={fields.label(parallelism, 'tensor')}"] * bool(parallelism.get("tensor"))
    more = (str(each.get("value", "")) for each in children(main, "env") if each.get("name") == "VLLM_ADDITIONAL_ARGS")
    words += [word for text in (*more, *map(str, items(main, "args"))) for word in text.split()]
    return vllm_serving(uri, words, fields, parallelism.line)
