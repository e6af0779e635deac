"""The gpu_memory gate of a job that starts torchrun, vLLM or SGLang. It fails only what is certain to fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from planner.sizing.findings import Finding, error, has_error, warning
from planner.sizing.gates import NO_MODEL, Gate, first_sentence, together
from planner.sizing.hardware import Hardware
from planner.sizing.llm.gpus import Gpu, gibibytes, gpu_of
from planner.sizing.llm.model import Model
from planner.sizing.llm.programs import Program
from planner.sizing.llm.serving.fit import serving_fit, split_refusals, weights_beyond
from planner.sizing.llm.serving.options import serving_of
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.vllm_releases import NEWEST, vllm_release
from planner.sizing.wording import counted, listed, quoted

_UNNAMED_RELEASES = (NEWEST, "0.19")  # one that sizes its cache after warm-up, and one before
_SGLANG_STATIC_SHARE = 0.8  # of a GPU for weights and cache; by default it takes more
# Options that make a model need more than is worked out here.
_MAY_COST = ("speculative-config", "speculative-algorithm", "enable-lora", "kv-transfer-config")
_CAVEAT = "It may not fit the GPUs."


@dataclass(frozen=True, slots=True)
class Gpus:
    """The NVIDIA GPUs that a job's programs find."""

    each: int  # in one pod, or on one node of a Slurm job
    in_all: int  # over the pods or nodes that work together
    hardware: Hardware | None  # None where the type is open, or its GPUs are shared out
    holder: str = "pod"


def program_gate(programs: Sequence[Program], gpus: Gpus, find: Callable[[str], Model | None]) -> Gate:
    if not programs or not gpus.each:
        return NO_MODEL
    return together([_gate(program, gpus, find) for program in programs])


def _gate(program: Program, gpus: Gpus, find: Callable[[str], Model | None]) -> Gate:
    problems = _too_many_processes(program, gpus)
    if program.name == "torchrun":
        unsaid = Gate("unchecked", "What its script trains is not known. The Model page sizes it.")
        return _decided(program, problems) if problems else unsaid
    name = program.text("model")
    model, gpu = find(name) if name else None, gpu_of(gpus.hardware) if gpus.hardware else None
    serving, unknown = serving_of(program)
    if model is None or gpu is None or serving is None:
        return _decided(program, problems) if problems else Gate("unchecked", _why_not(name, model, unknown))
    if problems:  # the weights are weighed on the GPUs that it has
        serving = replace(serving, tensor_parallel=gpus.in_all, pipeline_parallel=1)
    found, reason = _on_gpu(program, model, serving, gpu)
    problems += [each for each in found if not (problems or unknown) or each.code == "weights_too_large"]
    if problems:
        return _decided(program, problems, model.findings)
    if unknown:
        return Gate("unchecked", _why_not(name, model, unknown))
    is_open = model.origin != "bundled" and not program.text("max-model-len") and program.name == "vLLM"
    if costs := [f"--{each}" for each in _MAY_COST if each in program.options]:
        return Gate("unchecked", f"{reason} What {listed(costs)} adds is not known.")
    if is_open or model.origin == "likeness":
        return Gate("unchecked", f"{reason} That is {model.like}'s figure; the Model page takes its own config.")
    return Gate("passes", reason)


def _why_not(name: str | None, model: Model | None, unknown: str) -> str:
    if not name:
        return "The file does not say which model it serves. The Model page sizes one."
    if model is None:
        return f"{quoted(name)} is not a bundled model. The Model page takes its Hub id or its config."
    if unknown:
        return f"What {unknown} does to its memory is not known."
    return "The memory of its GPUs is not known. Name an instance type with whole NVIDIA GPUs."


def _decided(program: Program, problems: Sequence[Finding], notes: Sequence[Finding] = ()) -> Gate:
    """What may not run, or may be run with other values, only warns."""
    bearing = [*program.sizing, *filter(None, map(program.options.get, ("model", "max-model-len")))]
    is_sure = program.always_runs and program.is_whole and not any(each.is_default for each in bearing)
    findings = tuple(replace(each if is_sure else _doubted(each), line=program.line) for each in problems)
    told = tuple(replace(each, severity="info", line=program.line) for each in notes)
    reason = first_sentence(next((each for each in findings if each.severity == "error"), findings[0]))
    if has_error(findings):
        return Gate("fails", reason, findings + told)
    return Gate("unchecked", reason, findings + told, caveat=_CAVEAT)


def _doubted(finding: Finding) -> Finding:
    return replace(finding, severity="warning")


def _too_many_processes(program: Program, gpus: Gpus) -> list[Finding]:
    processes, nodes = program.processes, program.nodes
    is_local = program.name == "torchrun"
    if processes is None or (nodes is None and not is_local):
        return []
    available = gpus.each if is_local else max(gpus.in_all, gpus.each * (nodes or 1))
    if processes <= available:
        return []
    settings = listed(f"{each.flag} {each.value}" for each in program.sizing)
    holder = f"each {gpus.holder} has" if available == gpus.each else f"its {gpus.holder}s have"
    message = f"With {settings}, {program.name} starts {processes} processes, and {holder} {counted(available, 'GPU')}."
    found = error("processes_above_gpus", message, f"Ask for {processes} GPUs, or start {available} at most.")
    may_join_others = (
        program.text("distributed-executor-backend") == "ray" or "data-parallel-address" in program.options
    )
    return [_doubted(found) if may_join_others and gpus.in_all == gpus.each else found]


def _on_gpu(program: Program, model: Model, serving: Serving, gpu: Gpu) -> tuple[list[Finding], str]:
    """Its problems, and its figures in a sentence. An error holds on every release that it may run."""
    architecture = model.architecture
    if program.environment.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN", "0") != "0":
        architecture = replace(architecture, longest=max(architecture.longest, serving.context or 0))
    releases = [vllm_release(name) for name in ([program.release] if program.release else _UNNAMED_RELEASES)]
    if "no-enable-extensible-kv-cache" in program.options:
        releases = [replace(each, is_extensible=False, utilization=min(0.92, each.utilization)) for each in releases]
    fits = [serving_fit(architecture, replace(serving, release=each), gpu) for each in releases]
    budget = fits[0].budget
    assert budget is not None
    weights = (
        f"{model.name}'s weights take {gibibytes(budget.weights)} of each {gpu.name}'s {gibibytes(gpu.memory)} GiB"
    )
    if program.name == "SGLang":
        problems = list(split_refusals(architecture, serving))
        if budget.weights > (serving.utilization or _SGLANG_STATIC_SHARE) * gpu.memory - budget.error:
            problems += [weights_beyond(budget.weights, gpu) if budget.weights > gpu.memory else _little_left(weights)]
        return _as_sure_as(model, serving, problems), f"{weights}, and SGLang sizes its cache from the rest."
    everywhere = set.intersection(*({each.code for each in fit.problems if each.severity == "error"} for fit in fits))
    is_sure = all(each.was_read for each in releases)
    first = next((fit.problems for fit in fits if fit.problems), ())
    problems = [
        each if each.code in everywhere and (is_sure or each.code == "weights_too_large") else _doubted(each)
        for each in first
    ]
    cache = f"{gibibytes(budget.room)} is left for the KV cache with vLLM {releases[0].name}"
    return _as_sure_as(model, serving, problems), f"{weights}, and {cache}."


def _little_left(weights: str) -> Finding:
    return warning("gpu_memory_tight", f"{weights}. Little is left for a cache.", "Use more or larger GPUs.")


def _as_sure_as(model: Model, serving: Serving, problems: list[Finding]) -> list[Finding]:
    """A tune has its base's layers and perhaps another length. Of a likeness, nothing is sure."""
    open_codes = ("context_too_long", *(() if serving.context else ("kv_cache_too_small",)))
    if model.origin == "tune":
        return [_doubted(each) if each.code in open_codes else each for each in problems]
    return list(map(_doubted, problems)) if model.origin == "likeness" else problems
