"""KServe's InferenceService, after kserve/kserve 0.20: its defaults, validation, predictor.go and stock runtimes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from planner.formats.launches import container_programs
from planner.formats.manifests.fields import Fields, child, children, items
from planner.formats.manifests.kinds.built import OPERATORS_IMAGE, container, injected, made, merged, picked
from planner.formats.manifests.kinds.role import Role, as_template, check_label
from planner.formats.manifests.shape import CONTAINER_FIELDS, POD_FIELDS
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import info
from planner.sizing.kubernetes.cluster.pod_resources import SIDES
from planner.sizing.kubernetes.cluster.workload import SharedMemory
from planner.sizing.llm.programs import Program
from planner.sizing.resources import NVIDIA_GPU
from planner.sizing.wording import quoted

RUNTIME_KINDS = ("ServingRuntime", "ClusterServingRuntime")
_STORAGE_INITIALIZER = container("storage-initializer", ("100m", "100Mi"), ("1", "1Gi"))
_MODELCAR = container("modelcar", ("10m", "15Mi"))
_AGENT = container("agent", ("100m", "100Mi"), ("1", "1Gi"))
_QUEUE_PROXY = {"name": "queue-proxy", "image": OPERATORS_IMAGE, "resources": {"requests": {"cpu": "25m"}}}  # Knative's
_MAIN, _WORKER = "kserve-container", "worker-container"
_USUAL = container(_MAIN, ("1", "2Gi"))  # of every stock runtime but the next, and of a custom container
_MULTI_NODE = ("2", "6Gi"), ("4", "12Gi")
_SERVERS = (
    "model",
    "huggingface",
    "pytorch",
    "tensorflow",
    "triton",
    "onnx",
    "sklearn",
    "xgboost",
    "lightgbm",
    "pmml",
    "paddle",
    "art",
)
_RUNTIME_POD_KEYS = ("nodeSelector", "affinity", "tolerations", "volumes", "schedulerName", "containers")
_ANNOTATION = "serving.kserve.io/"


def inference_service_roles(found: Map, fields: Fields) -> Iterator[Role]:
    check_label(found, fields)
    for name in ("predictor", "transformer", "explainer"):
        if part := child(found, "spec", name):
            yield from _component(found, name, part, fields.fork())


def _component(found: Map, name: str, part: Map, fields: Fields) -> Iterator[Role]:
    least, most = fields.count(part, "minReplicas"), fields.count(part, "maxReplicas", 0)
    if least > most > 0:
        fields.refused("minReplicas is above maxReplicas", "Swap or change them.", line_of(part, "minReplicas"))
    keys = [key for key in _SERVERS if part.get(key) is not None]
    if len(keys) > 1 or not (keys or part.get("containers")):
        fields.refused(f"its {name} needs exactly one model or container", "Give it one, such as model.", part.line)
    server = child(part, keys[0]) if keys else Map(part.line)
    form = fields.label(child(server, "modelFormat"), "name").lower() or "".join(keys[:1])
    runtime = _runtime(server, form, part, fields) if keys else Map()
    pod = merged(picked(runtime, _RUNTIME_POD_KEYS), _own_pod(part, server if keys else None, _MAIN, bool(runtime)))
    role = Role(name, as_template(pod), least, fields, line_of(child(found, "spec"), name), lasting=True, unit=name)
    role.template["metadata"] = picked(part, ("labels", "annotations"))
    role.template = _with_sidecars(role.template, found, part, _uri(server, part, fields), fields)
    if form in ("huggingface", "vllm") and not runtime.get("metadata"):
        role.shared_memory = SharedMemory("memory")
    if part.get("workerSpec") is None:
        role.programs = _vllm(server, form, fields)
        yield role
    else:
        yield from _across_nodes(found, role, part, server, runtime)


def _own_pod(part: Map, server: Map | None, name: str, has_runtime: bool) -> Map:
    """A custom container gets the same defaults that the stock runtimes have."""
    pod, containers = picked(part, POD_FIELDS & part.keys()), children(part, "containers")
    if server is not None:
        first = merged(picked(server, CONTAINER_FIELDS & server.keys()), made(server.line, {"name": name}))
        containers = [first, *containers]
    elif containers:
        first = merged(made(part.line, {"name": name} if has_runtime else _USUAL), containers[0])
        containers = [first, *containers[1:]]
    pod["containers"] = containers
    return pod


def _runtime(server: Map, form: str, part: Map, fields: Fields) -> Map:
    """The spec of the runtime that it names or that takes its format, else of a stock one."""
    name = fields.label(server, "runtime")
    for (kind, own_name), runtime in sorted(fields.named.items(), key=lambda item: item[0][0] != RUNTIME_KINDS[0]):
        if kind in RUNTIME_KINDS and (own_name == name if name else _takes(runtime, form, part, fields)):
            return merged(child(runtime, "spec"), picked(runtime, ("metadata",)))
    line = line_of(server, "runtime")
    if name and not name.startswith("kserve-"):
        fields.lacks_runtime(f"The serving runtime {quoted(name)}", bool(server.get("resources")), line)
        sizes: dict[str, Any] = {"image": OPERATORS_IMAGE}
    else:
        message = "Assumed: KServe's stock runtime and settings, which fill in CPU and memory that it leaves out."
        fields.findings.append(info("operator_assumed", message, "Add your runtime to the file.", line=line))
        sizes = _USUAL if part.get("workerSpec") is None else container(_MAIN, *_MULTI_NODE)
    workers = {"containers": [{**sizes, "name": _WORKER}]}
    return made(server.line, {"containers": [{**sizes, "name": _MAIN}], "workerSpec": workers})


def _takes(runtime: Map, form: str, part: Map, fields: Fields) -> bool:
    spec = child(runtime, "spec")
    formats = (each for each in children(spec, "supportedModelFormats") if each.get("autoSelect") is True)
    is_alike = (spec.get("workerSpec") is None) == (part.get("workerSpec") is None) and not spec.get("disabled")
    return is_alike and any(fields.label(each, "name").lower() == form for each in formats)


def _uri(server: Map, part: Map, fields: Fields) -> str:
    if server.get("storage") or part.get("storageUris"):
        return "s3://"
    variables = (each for own in children(part, "containers") for each in children(own, "env"))
    return fields.label(server, "storageUri") or next(
        (fields.label(each, "value") for each in variables if each.get("name") == "STORAGE_URI"), ""
    )


def with_model_loader(template: Map, uri: str) -> Map:
    if uri.startswith("oci://"):
        return injected(template, "containers", _MODELCAR)
    is_copied = uri and not uri.startswith("pvc://")
    return injected(template, "initContainers", _STORAGE_INITIALIZER) if is_copied else template


def _with_sidecars(template: Map, found: Map, part: Map, uri: str, fields: Fields) -> Map:
    mode = fields.label(child(found, "metadata", "annotations"), f"{_ANNOTATION}deploymentMode")
    sidecars = [_AGENT] * any(part.get(key) is not None for key in ("logger", "batcher"))
    sidecars += [_QUEUE_PROXY] * (mode in ("Serverless", "Knative"))
    return injected(with_model_loader(template, uri), "containers", *sidecars)


def _vllm(server: Map, form: str, fields: Fields) -> tuple[Program, ...]:
    """The Hugging Face server runs vLLM for text generation, on all of its GPUs unless it is told otherwise."""
    args = [str(word).replace("--model_id", "--model") for word in items(server, "args")]
    may_be_other = server.get("command") or any("--backend" in word or "--task" in word for word in args)
    if form not in ("huggingface", "vllm") or may_be_other:
        return ()
    uri, gpus = fields.label(server, "storageUri"), fields.label(child(server, "resources", "limits"), NVIDIA_GPU)
    split = [f"--tensor-parallel-size={gpus}"] * (form == "huggingface" and bool(gpus))
    return vllm_serving(uri, [*split, *args], fields, line_of(server, "args"))


def vllm_serving(uri: str, args: list[str], fields: Fields, line: int | None) -> tuple[Program, ...]:
    model = [f"--model={uri.removeprefix('hf://').partition(':')[0]}"] * uri.startswith("hf://")
    return container_programs(("vllm", "serve"), [*model, *args], {}, "", fields.variables, line, is_wrapped=True)


def _across_nodes(found: Map, head: Role, part: Map, server: Map, runtime: Map) -> Iterator[Role]:
    fields, stated = head.fields, child(part, "workerSpec")
    if not fields.label(server, "storageUri").startswith(("pvc://", "oci://", "$")):
        fields.refused("workerSpec needs a pvc:// or oci:// storageUri", "Put the model on a claim.", server.line)
    if fields.label(child(found, "metadata", "annotations"), f"{_ANNOTATION}autoscalerClass") != "none":
        fix = f"Annotate it with {_ANNOTATION}autoscalerClass: none."
        fields.refused("workerSpec cannot autoscale", fix, found.line)
    sizes = merged(child(runtime, "workerSpec"), stated)
    tensor, pipeline = (max(1, fields.count(sizes, f"{key}ParallelSize")) for key in ("tensor", "pipeline"))
    pod = merged(picked(child(runtime, "workerSpec"), _RUNTIME_POD_KEYS), _own_pod(stated, None, _WORKER, True))
    if child(runtime, "metadata", "annotations").get(f"{_ANNOTATION}multinode-executor-backend") == "mp":
        nodes, of_head, of_worker = pipeline, tensor, tensor
    else:
        asked = (_gpus(each, fields) for each in (child(head.template, "spec"), pod))
        nodes, of_head, of_worker = _ray_layout(tensor * pipeline, *asked)
    head.template, head.group = _with_gpus(head.template, _MAIN, of_head), 1
    yield head
    if nodes > 1:
        worker = replace(head, name="worker", replicas=nodes - 1, group=nodes - 1, line=stated.line)
        yield replace(worker, template=_with_gpus(as_template(pod), _WORKER, of_worker), fields=fields.fork())


def _gpus(pod: Map, fields: Fields) -> int:
    first = next(iter(children(pod, "containers")), Map())
    text = fields.label(child(first, "resources", "requests"), NVIDIA_GPU)
    return int(text) if text.isascii() and text.isdigit() else 0


def _ray_layout(total: int, of_head: int, of_worker: int) -> tuple[int, int, int]:
    """Pods, and the GPUs of the head and of each worker, from those that each requests."""
    if not of_worker:
        return (1 + max(0, total - of_head), of_head, 1) if of_head else (total, 1, 1)
    nodes = 1 if of_head >= total else -(-total // of_worker)
    return nodes, total if nodes == 1 else of_head or total - of_worker * (nodes - 1), of_worker


def _with_gpus(template: Map, name: str, count: int) -> Map:
    resources = {side: {NVIDIA_GPU: count} for side in SIDES}
    return merged(template, made(template.line, {"spec": {"containers": [{"name": name, "resources": resources}]}}))
