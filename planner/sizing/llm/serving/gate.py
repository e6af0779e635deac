"""The gpu_memory gate of a job that starts vLLM or SGLang, on each kind of GPU that it may get."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, has_error, warning
from planner.sizing.gates import Gate
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpu_kinds import MODEL_UNCHECKED, UNKNOWN_GPUS, on_each_kind
from planner.sizing.llm.gpus import Gpu, gibibytes, gpu_of
from planner.sizing.llm.model import FindModel, Model, model_of, unknown_model
from planner.sizing.llm.processes import Gpus, decided, doubted, process_findings
from planner.sizing.llm.programs import Program
from planner.sizing.llm.serving.alternatives import what_would_fit
from planner.sizing.llm.serving.fit import length_refusals, serving_fit, split_refusals, weights_beyond
from planner.sizing.llm.serving.memory import serving_budget
from planner.sizing.llm.serving.options import Reading, read_options
from planner.sizing.llm.serving.refusals import checkpoint_refusals, command_refusals, releases_of
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.vllm_releases import VllmRelease, numbers
from planner.sizing.quantities import GIB
from planner.sizing.wording import quoted

_SGLANG_STATIC_SHARE = 0.8  # of a GPU for weights and cache; by default it takes more
_SGLANG_REFUSES_LONGER = "0.5.9"  # the oldest that was read to refuse a context beyond the model's; 0.4.10 only warns
_CONNECTOR_BYTES = 2 * GIB  # for a KV connector's buffers on the GPU: twice vLLM's kv_buffer_size
_DRAFT_CACHES = 4  # times the mean layer's, since in a hybrid only one layer in four has attention
_OF_MEMORY = ("weights_too_large", "kv_cache_too_small", "kv_cache_too_large")


def server_gate(program: Program, gpus: Gpus, find: FindModel) -> Gate:
    problems = [*process_findings(program, gpus), *command_refusals(program, gpus)]
    model = model_of(program, find)
    reading = read_options(program, model.architecture) if model else None
    kinds = list(dict.fromkeys(map(gpu_of, gpus.types)))
    if model is None or reading is None or reading.serving is None or not any(kinds):
        why = _why_not(program, model, reading)
        return decided(program, problems) if problems else Gate("unchecked", why, caveat=MODEL_UNCHECKED)
    if has_error(each for each in problems if each.code == "processes_above_gpus"):  # weighed on the GPUs that it has
        spread = replace(reading.serving, tensor_parallel=gpus.in_all, pipeline_parallel=1, data_parallel=1)
        reading = replace(reading, serving=spread, unknown="its split")
    gate = on_each_kind(kinds, lambda gpu: _on_gpu(program, model, reading, gpu, problems))
    if gate.state not in ("fails", "unknown") or program.stands_in:
        return gate
    instead = what_would_fit(program, model, reading, gpus, list(filter(None, kinds)), gate.findings)
    return replace(gate, findings=(*gate.findings, *instead))


def _why_not(program: Program, model: Model | None, reading: Reading | None) -> str:
    if not (name := program.text("model")):
        return "The file does not say which model it serves. The Model page sizes one."
    if model is None:
        return unknown_model(name)
    if reading and reading.unknown:
        return f"What {reading.unknown} does to its memory is not known."
    return UNKNOWN_GPUS


def _on_gpu(program: Program, model: Model, reading: Reading, gpu: Gpu, of_command: Sequence[Finding]) -> Gate:
    found, reason = (_with_sglang if program.name == "SGLang" else _with_vllm)(program, reading, gpu)
    reason = f"{model.name}'s {reason}"
    if refused := list(checkpoint_refusals(program, model)):
        found = refused
    elif reading.unknown:
        found = [each for each in found if each.code == "weights_too_large"]
    unsure = _OF_MEMORY if reading.saves_weights else _OF_MEMORY[1:] if reading.saves_cache else ()
    saver = reading.saves_weights or reading.saves_cache
    found = [
        replace(doubted(each), fix=f"What {saver} saves is not worked out. {each.fix}") if each.code in unsure else each
        for each in found
    ]
    problems = [*of_command, *(each if _is_sure(each, model, program) else doubted(each) for each in found)]
    if problems:
        gate = decided(program, problems, model.findings)
        if gate.state != "fails" and model.origin == "likeness" and has_error(found) and not program.unread:
            lead = f"If {quoted(model.name)} holds what its name says, it does not fit. {gate.reason}"
            return Gate("unknown", gate.reason, gate.findings, lead)
        return gate
    if reading.unknown:
        return Gate("unchecked", _why_not(program, model, reading), caveat=MODEL_UNCHECKED)
    if reading.costs:
        return Gate("unchecked", f"{reason} What {reading.costs} adds is not known.", caveat=MODEL_UNCHECKED)
    if model.origin in ("tune", "likeness") and not program.text("max-model-len") and program.name == "vLLM":
        why = f"That is with {model.like}'s context. Give --max-model-len, or map the name to its config in `models`."
        return Gate("unchecked", f"{reason} {why}", caveat=MODEL_UNCHECKED)
    return Gate("passes", reason, tuple(replace(each, severity="info", line=program.line) for each in model.findings))


def _is_sure(finding: Finding, model: Model, program: Program) -> bool:
    """A tune has its base's layers and perhaps another length. Of a likeness, nothing is sure."""
    of_length = ("context_too_long", *(() if program.text("max-model-len") else ("kv_cache_too_small",)))
    return model.origin != "likeness" and not (model.origin == "tune" and finding.code in of_length)


def _weights(size: int, gpu: Gpu) -> str:
    return f"weights take {gibibytes(size)} of each {gpu.name}'s {gibibytes(gpu.memory)} GiB"


def _with_vllm(program: Program, reading: Reading, gpu: Gpu) -> tuple[list[Finding], str]:
    """Its problems, and its figures in a sentence. An error holds on every release that it may run."""
    releases = releases_of(program)
    fits = [serving_fit(reading.architecture, _under(each, program, reading), gpu) for each in releases]
    budget = fits[0].budget
    assert budget is not None
    everywhere = set.intersection(*({each.code for each in fit.problems if each.severity == "error"} for fit in fits))
    is_sure = all(each.was_read for each in releases)
    problems = [
        each if each.code in everywhere and (is_sure or each.code == "weights_too_large") else doubted(each)
        for each in next((fit.problems for fit in fits if fit.problems), ())
    ]
    if "kv-transfer-config" in program.options and not problems and budget.spare < _CONNECTOR_BYTES:
        problems = [
            warning("gpu_memory_tight", "Little is left for its KV connector's buffers.", "Shorten the context.")
        ]
    if reading.drafts_itself and not problems and min(_spare_with_draft(reading, each) for each in fits) < budget.error:
        problems = [warning("gpu_memory_tight", "Little is left for its draft layer.", "Shorten the context.")]
    cache = f"{gibibytes(budget.room)} is left for the KV cache with vLLM {releases[0].name}"
    return problems, f"{_weights(budget.weights, gpu)}, and {cache}."


def _spare_with_draft(reading: Reading, fit: Fit) -> int:
    """A draft is one more layer, with its cache, and may have its own embedding and head."""
    assert fit.budget and reading.serving
    architecture, budget = reading.architecture, fit.budget
    layers = len(architecture.layers) / reading.serving.pipeline_parallel
    tables = 2 * 2 * architecture.vocabulary * architecture.hidden / reading.serving.tensor_parallel
    return int(budget.spare - tables - (budget.weights + _DRAFT_CACHES * budget.request) / layers)


def _under(release: VllmRelease, program: Program, reading: Reading) -> Serving:
    assert reading.serving
    serving = replace(reading.serving, release=release)
    if "no-enable-extensible-kv-cache" in program.options or serving.cache_bytes:
        serving = replace(serving, release=release.without_extensible_cache())
    if "no-enable-chunked-prefill" in program.options and release.may_prefill_whole and not serving.batched_tokens:
        return replace(serving, batched_tokens=serving.context or reading.architecture.usual_length)
    return serving


def _with_sglang(program: Program, reading: Reading, gpu: Gpu) -> tuple[list[Finding], str]:
    """It sizes its cache from what the weights leave, and starts however small that is."""
    assert reading.serving
    architecture = reading.architecture
    serving = replace(reading.serving, release=replace(reading.serving.release, refines_blocks=False))
    budget = serving_budget(architecture, serving, gpu)
    is_lenient = bool(program.release) and numbers(program.release) < numbers(_SGLANG_REFUSES_LONGER)
    problems = [doubted(each) if is_lenient else each for each in length_refusals(architecture, serving.context or 0)]
    problems += [*split_refusals(architecture, serving), *_sglang_shortage(serving, budget.weights, budget.error, gpu)]
    return problems, f"{_weights(budget.weights, gpu)}, and SGLang sizes its cache from the rest."


def _sglang_shortage(serving: Serving, weights: int, margin: int, gpu: Gpu) -> Iterator[Finding]:
    if weights > gpu.memory:
        yield weights_beyond(weights, gpu)
    elif weights > (serving.utilization or _SGLANG_STATIC_SHARE) * gpu.memory - margin:
        message = f"Its {_weights(weights, gpu)}. Little is left for a cache."
        yield warning("gpu_memory_tight", message, "Use more or larger GPUs.")
