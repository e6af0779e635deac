"""The Model page. Its query string is the question, but for pasted text, which travels only in a POST."""

from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from planner.catalogue.llms import entries, known
from planner.formats.trainers.given import read_given
from planner.services.access import Caller
from planner.services.clusters.lookup import cluster_choices
from planner.services.llm.answer import GpuMemory, plan_llm
from planner.services.llm.question import SERVE_FIELDS, TRAIN_FIELDS, LlmQuestion
from planner.sizing.errors import BadInput
from planner.sizing.llm.memory import PART_NAMES
from planner.sizing.llm.model import is_path
from planner.sizing.llm.serving.traffic import MIN_TOKENS_PER_SECOND, Traffic
from planner.sizing.llm.serving.vllm_releases import NEWEST
from planner.sizing.llm.training.setup import STRATEGY_NAMES
from planner.web import choices
from planner.web.elsewhere import MODEL, TRAINER, pointer
from planner.web.forms import Form
from planner.web.live import live_page
from planner.web.speed_chart import speed_chart

PASTED = {"llm_config", "benchmark", "train_config"}
EXAMPLE = {"llm": "Qwen/Qwen3-32B", "task": "serve", "context": "32768"}
CHOICES = {
    "tasks": [("serve", "Serve"), ("train", "Train")],
    "methods": [("full", "All weights"), ("lora", "LoRA"), ("qlora", "QLoRA")],
    "precisions": [("bf16", "bf16"), ("mixed", "Mixed")],
    "strategies": list(STRATEGY_NAMES.items()),
    "switches": [("true", "On"), ("false", "Off")],
    "objectives": [("sft", "SFT"), ("dpo", "DPO")],
    "optimizers": [("adamw", "AdamW"), ("adamw_8bit", "8-bit AdamW")],
    "offloads": [("optimizer", "The optimizer"), ("all", "The weights too")],
    "caches": [("", "Unquantized"), ("fp8", "fp8")],
    "dtypes": [("", "As stored"), *((each, each) for each in ("bfloat16", "float16", "float32"))],
    "quantizations": [("", "As stored"), *((each, each) for each in ("fp8", "awq", "gptq", "int8", "nvfp4"))],
}
SECTIONS = {
    "serve": (
        "tensor_parallel",
        "pipeline_parallel",
        "gpu_memory_utilization",
        "dtype",
        "vllm_version",
    ),
    "train": ("precision", "strategy", "gpus", "accumulation", "lora_rank", "lora_targets", "dataset"),
    "savings": ("checkpointing", "fused_loss", "optimizer", "offload"),
    "place": ("region", "gpu_memory_mib", "weights_claim"),
}


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def model_page(request: HttpRequest) -> HttpResponse:
    linkable = LlmQuestion.model_fields.keys() - PASTED
    form = Form.posted(request) if request.method == "POST" else Form.linked(request, linkable, EXAMPLE)
    form.apply(form.values.pop("change", ""))
    task = form.values.setdefault("task", "train" if form.values.keys() & TRAIN_FIELDS else "serve")
    hidden = SERVE_FIELDS if task == "train" else TRAIN_FIELDS
    values = {name: value for name, value in form.fields_of(LlmQuestion).items() if name not in hidden}
    if task == "train":
        _with_trainer_s_own(values, form.values.get("launcher_config"))
    if "llm_config" in values:
        values.pop("llm", None)  # or the launch command would name it
    query = {name: value for name, value in values.items() if name not in PASTED}
    is_linkable = query == values
    if request.method == "POST" and is_linkable and not form.problems and "HX-Request" not in request.headers:
        return redirect(f"{request.path}?{urlencode(query)}#answer")
    answer = form.ask(request, LlmQuestion, plan_llm, values)
    context = {
        "form": form,
        "answer": answer,
        "base_query": query,
        "base_path": request.path,
        "action_form": None if is_linkable else "question",
        "bar": _bar(answer.memory) if answer and answer.memory else None,
        "chart": speed_chart(answer.options, _target(values)) if answer else None,
        "is_own_config": "llm_config" in values,
        "traffic": Traffic(),
        "stand_ins": sorted({each.price_stand_in for each in answer.options} - {""}) if answer else (),
        "in_use": {section: form.uses(names) for section, names in SECTIONS.items()},
        "pointer": None
        if answer
        else pointer(values.get("llm_config") or form.values.get("train_config"), MODEL, TRAINER),
        "clusters": partial(cluster_choices, Caller.of(request.user)),
        "bundled": entries,
        "newest_vllm": NEWEST,
        "choices": choices,
        **CHOICES,
    }
    return live_page(request, "model", context, urlencode(query))


def _with_trainer_s_own(values: dict[str, Any], second: object) -> None:
    """The form always has a model and a method, so a config's own take their places."""
    if not (texts := [each for each in (values.get("train_config"), second) if isinstance(each, str)]):
        return
    values["train_config"] = texts
    with suppress(BadInput):
        job = read_given(texts).job
        if job.model and (not is_path(job.model) or known(job.model)):
            values.pop("llm", None)
        if job.trainer and values.get("method") == "full":
            del values["method"]


def _target(values: dict[str, Any]) -> float:
    return float(values.get("min_tokens_per_second", MIN_TOKENS_PER_SECOND))


def _bar(memory: GpuMemory) -> dict[str, Any]:
    """Each part's place in percent, and where the GPU's memory ends."""
    whole, start, pieces = max(memory.needed_mib, memory.available_mib), 0, []
    free = {"free": memory.available_mib - memory.needed_mib} if memory.available_mib > memory.needed_mib else {}
    for name, size in (memory.parts | free).items():
        place = {"x": f"{100 * start / whole:.3f}%", "width": f"{100 * size / whole:.3f}%"}
        pieces.append({"kind": name, "label": PART_NAMES.get(name, "Free"), "mib": size, **place})
        start += size
    return {"pieces": pieces, "end": None if free else f"{100 * memory.available_mib / whole:.3f}%"}


urlpatterns = [path("model/", model_page, name="model")]
