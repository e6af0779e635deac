"""The question behind `plans/llm/`."""

import json
import re
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from planner.formats.trainers.configs import MAX_CONFIGS
from planner.formats.trainers.given import Given
from planner.services.plans.question import Claim
from planner.services.questions import AnyCase, Name, Question, Reference, VllmVersion, whole_number
from planner.sizing.errors import BadInput, Problem
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.quantization import BY_NAME
from planner.sizing.llm.serving.options import tokens_in
from planner.sizing.llm.serving.setup import DTYPES, Serving
from planner.sizing.llm.serving.task import ServingTask
from planner.sizing.llm.serving.traffic import INPUT_TOKENS, MAX_TTFT_MS, MIN_TOKENS_PER_SECOND, OUTPUT_TOKENS, Traffic
from planner.sizing.llm.serving.vllm_releases import NEWEST, vllm_release
from planner.sizing.llm.task import Task
from planner.sizing.llm.training.activations import target_names
from planner.sizing.llm.training.setup import (
    ALL_LINEAR,
    OFFLOADING,
    OPTIMIZERS,
    Method,
    Objective,
    Offload,
    Precision,
    Strategy,
    Training,
)
from planner.sizing.llm.training.task import TrainingTask
from planner.sizing.wording import listed, quoted

MAX_GPUS = 16_384
MAX_TOKENS = 10**15
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}
_NUMBER_OR_TEXT = WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 1}, {"type": "string"}]})
_TEXTS = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]})
_ALL_BUT_THE_ROUTER = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
_TRAINING = (
    "method",
    "precision",
    "micro_batch",
    "sequence",
    "accumulation",
    "checkpointing",
    "lora_rank",
    "lora_targets",
    "offload",
    "fused_loss",
    "objective",
)
TRAIN_FIELDS = (*_TRAINING, "optimizer", "strategy", "gpus", "tokens", "dataset", "train_config")
TRAFFIC_FIELDS = ("input_tokens", "output_tokens", "requests_per_second", "max_ttft_ms", "min_tokens_per_second")
SERVE_FIELDS = (
    *("tensor_parallel", "pipeline_parallel", "context", "concurrency", "gpu_memory_utilization", "dtype"),
    *("quantization", "kv_cache_dtype", "vllm_version", "benchmark"),
    *TRAFFIC_FIELDS,
)


def _length(value: object) -> int:
    try:
        return tokens_in(re.sub(r"[,_ ]|\.0*$", "", str(value)))
    except ValueError:
        raise ValueError(f"must be a number of tokens, such as 8192 or 32K, not {quoted(value)}") from None


def _tokens(value: object) -> int:
    found = re.fullmatch(r"([0-9.]{1,20}(?:e\+?[0-9]{1,2})?)([kmbt]?)", re.sub(r"[,_ ]", "", str(value).lower()))
    try:
        count = Decimal(found[1]) * _SCALES[found[2]] if found else 0
    except InvalidOperation:
        count = 0
    if not 1 <= count <= MAX_TOKENS:
        raise ValueError(f"must be a number of tokens, such as 500M or 2B, not {quoted(value)}")
    return int(count)


def _targets(value: object) -> object:
    return re.findall(r"[^\s,+]+", value) if isinstance(value, str) else value


def _texts(value: object) -> object:
    """A config may come as an object too."""
    items = value if isinstance(value, list | tuple) else [value]
    return [json.dumps(each, default=str) if isinstance(each, dict) else each for each in items]


def _one_of(names: dict[str, Any], unset: tuple[str, ...]) -> Any:
    def read(value: object) -> object:
        name = str(value).strip().lower()
        if name not in (*names, *unset):
            raise ValueError(f"must be {listed([unset[0], *names], 'or')}, not {quoted(value)}")
        return None if name in unset else name

    return Annotated[str | None, BeforeValidator(read), WithJsonSchema({"enum": [unset[0], *names, None]})]


Count = Annotated[int, Field(ge=1, le=MAX_GPUS), whole_number(1, MAX_GPUS)]
Length = Annotated[int, BeforeValidator(_length), _NUMBER_OR_TEXT]
Figure = Annotated[float, Field(ge=0.001, le=10**6, allow_inf_nan=False)]
_CACHE_TYPES = dict.fromkeys(("fp8", "fp8_e4m3", "fp8_e5m2"))


class LlmQuestion(Question):
    """Name a model and what to do with it. Leave the type and the number of GPUs out, and they are chosen."""

    llm: Name | None = Field(None, title="Model", description="A bundled name or a Hub id, such as Qwen/Qwen3-32B.")
    llm_config: dict[str, Any] | str | None = Field(
        None, title="The config", description="A config.json, as an object or as text."
    )
    task: Annotated[Literal["train", "serve"], AnyCase] | None = Field(
        None, title="Task", description="By default serve, or train where a training field is given."
    )
    instance_type: Name | None = Field(None, title="Instance type")
    platform: Annotated[Literal["kubernetes", "slurm"], AnyCase] | None = Field(
        None, title="Scheduler", description="By default the cluster's, or kubernetes."
    )
    cluster: Reference | None = Field(
        None, title="Saved cluster", description="A saved cluster's name or id. Needs a login."
    )
    region: Name | None = Field(None, title="Region")
    gpu_memory_mib: Annotated[int, Field(ge=1, le=10**7), whole_number(1, 10**7)] | None = Field(
        None, title="One GPU, MiB", description="In place of what CUDA reports for one GPU."
    )

    method: Annotated[Method, AnyCase] | None = Field(None, title="Method", description="To train. By default full.")
    precision: Annotated[Precision, AnyCase] | None = Field(
        None, title="Precision", description="mixed keeps float32 weights. By default bf16, but for full dpo."
    )
    strategy: Annotated[Strategy, AnyCase] | None = Field(
        None, title="Strategy", description="By default the simplest that fits."
    )
    gpus: Count | None = Field(
        None, title="GPUs in all", description="Over all nodes. By default the fewest that hold it."
    )
    micro_batch: Count | None = Field(
        None, title="Batch on each GPU", description="Sequences on each GPU at once; 1 by default."
    )
    sequence: Length | None = Field(None, title="Sequence, tokens", description="Tokens; 2048 by default.")
    accumulation: Count | None = Field(
        None, title="Batches to a step", description="Batches to an optimizer step; 1 by default."
    )
    checkpointing: bool | None = Field(
        None, title="Gradient checkpointing", description="Gradient checkpointing; on by default."
    )
    fused_loss: bool | None = Field(
        None, title="Fused or chunked loss", description="It never holds all logits. On by default, but for dpo."
    )
    objective: Annotated[Objective, AnyCase] | None = Field(None, title="Objective", description="By default sft.")
    optimizer: Annotated[Literal["adamw", "adamw_8bit"], AnyCase] | None = Field(
        None, title="Optimizer", description="By default adamw."
    )
    offload: Annotated[Offload, AnyCase] | None = Field(
        None, title="Offload", description="To the host's memory: the optimizer's state, or the weights too."
    )
    dataset: Name | None = Field(
        None, title="Dataset", description="A Hub id or a folder, for the command. By default an example of TRL's."
    )
    train_config: Annotated[tuple[str, ...], Field(max_length=MAX_CONFIGS), BeforeValidator(_texts), _TEXTS] | None = (
        Field(
            None,
            title="Your trainer's config",
            description="A command or YAML of TRL, Axolotl or LLaMA-Factory, accelerate's config or DeepSpeed's JSON. "
            "A text, or a list of them. Other fields win over it.",
        )
    )
    lora_rank: Count | None = Field(None, title="LoRA rank", description="16 by default.")
    lora_targets: Annotated[tuple[Name, ...], Field(min_length=1, max_length=50), BeforeValidator(_targets)] | None = (
        Field(None, title="LoRA targets", description='Module names, or ["all-linear"], the default.')
    )
    tokens: Annotated[int, BeforeValidator(_tokens), _NUMBER_OR_TEXT] | None = Field(
        None, title="Tokens to train on", description="To train on in all, such as 2B. Gives hours and the whole cost."
    )

    tensor_parallel: Count | None = Field(
        None, title="Tensor parallel", description="To serve. By default the cheapest that meets the targets."
    )
    pipeline_parallel: Count | None = Field(None, title="Pipeline parallel")
    context: Length | None = Field(
        None, title="Context, tokens", description="--max-model-len. By default the model's own."
    )
    concurrency: Count | None = Field(
        None,
        title="Requests at once",
        description="On one replica; 1 by default. Each is of the whole context, unless a length or a rate is given.",
    )
    gpu_memory_utilization: float | None = Field(
        None, title="Memory utilization", gt=0, le=1, description="By default the release's."
    )
    dtype: _one_of(DTYPES, ("auto",)) = Field(None, title="Data type")  # type: ignore[valid-type]
    quantization: _one_of(BY_NAME, ("none", "auto")) = Field(None, title="Quantization")  # type: ignore[valid-type]
    kv_cache_dtype: _one_of(_CACHE_TYPES, ("auto", "bfloat16", "float16")) = Field(None, title="KV cache")  # type: ignore[valid-type]
    vllm_version: VllmVersion | None = Field(None, title="vLLM release", description=f"{NEWEST} by default.")
    input_tokens: Length | None = Field(
        None, title="Tokens in", description=f"Of a typical prompt; {INPUT_TOKENS} by default."
    )
    output_tokens: Length | None = Field(
        None, title="Tokens out", description=f"Of a typical answer; {OUTPUT_TOKENS} by default."
    )
    requests_per_second: Figure | None = Field(
        None, title="Requests a second", description="Over all replicas. Without it there is one replica."
    )
    max_ttft_ms: Figure | None = Field(
        None, title="First token within, ms", description=f"On average; {MAX_TTFT_MS} by default."
    )
    min_tokens_per_second: Figure | None = Field(
        None, title="Tokens a second, each", description=f"For one user; {MIN_TOKENS_PER_SECOND} by default."
    )
    benchmark: dict[str, Any] | str | None = Field(
        None, title="Your benchmark", description="The JSON that `vllm bench serve` saved on `instance_type`."
    )
    weights_claim: Claim | None = Field(
        None,
        title="Claim for the weights",
        description="A PersistentVolumeClaim, in place of the node's disk. Training saves to it.",
    )

    @property
    def trains(self) -> bool:
        return self.task == "train" if self.task else bool(self._given(TRAIN_FIELDS))

    def _given(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def check(self) -> None:
        own, other = ("train", "serve") if self.trains else ("serve", "train")
        problems = [
            Problem(f"{name} is for the task {other}, and this one is {own}. Leave it out.", name, "conflict")
            for name in self._given(SERVE_FIELDS if self.trains else TRAIN_FIELDS)
        ]
        if self.strategy == "single" and (self.gpus or 1) > 1:
            problems.append(
                Problem("The strategy single is one GPU. Choose ddp or fsdp, or one of ZeRO's.", "strategy", "conflict")
            )
        if self.offload and self.strategy and self.strategy not in OFFLOADING[self.offload]:
            problems.append(_cannot_offload(self.offload, self.strategy))
        if (self.tensor_parallel or 1) * (self.pipeline_parallel or 1) > MAX_GPUS:
            problems.append(Problem(f"A server is limited to {MAX_GPUS:,} GPUs.", "pipeline_parallel"))
        if self.benchmark is not None and not self.instance_type:
            message = "A benchmark does not say what it ran on. Give instance_type, and its tensor_parallel."
            problems.append(Problem(message, "instance_type", "required"))
        if problems:
            raise BadInput.of(problems)

    def task_for(self, architecture: Architecture, given: Given | None = None) -> Task:
        if self.trains:
            return self._training(architecture, given)
        traffic = self._traffic(self.context or architecture.usual_length)
        is_typical = self.input_tokens or self.output_tokens or self.requests_per_second
        serving = Serving(
            typical=sum(traffic.lengths) if is_typical else None,
            tensor_parallel=self.tensor_parallel or 1,
            pipeline_parallel=self.pipeline_parallel or 1,
            context=self.context,
            concurrency=self.concurrency or 1,
            utilization=self.gpu_memory_utilization,
            dtype=DTYPES.get(self.dtype or ""),
            quantization=BY_NAME.get(self.quantization or ""),
            caches_fp8=bool(self.kv_cache_dtype),
            release=vllm_release(self.vllm_version or NEWEST),
        )
        return ServingTask(architecture, serving, bool(self.tensor_parallel or self.pipeline_parallel), traffic)

    def _traffic(self, context: int) -> Traffic:
        """A length that was left out gives way to a short context."""
        output = self.output_tokens or min(OUTPUT_TOKENS, context - (self.input_tokens or context * 4 // 5))
        prompt = self.input_tokens or min(INPUT_TOKENS, context - output)
        if (self.input_tokens or self.output_tokens) and (min(prompt, output) < 1 or prompt + output > context):
            message = f"input_tokens and output_tokens together are more than the context of {context:,} tokens."
            raise BadInput(f"{message} Shorten them, or raise context.", "input_tokens", "conflict")
        given = self._given((*TRAFFIC_FIELDS, "concurrency"))
        return Traffic(**given | {"input_tokens": max(1, prompt), "output_tokens": max(1, output)})

    def _training(self, architecture: Architecture, given: Given | None) -> TrainingTask:
        """A field wins over the trainer's own config."""
        job, fields = given.job if given else None, self._given(_TRAINING)
        fields |= {"optimizer": OPTIMIZERS[self.optimizer]} if self.optimizer else {}
        base, strategy = (job and job.training) or Training(), self.strategy
        if not (job and job.trainer):
            fields = (
                ({"fused_loss": False, "precision": "mixed"} if self.objective == "dpo" else {})
                | ({"fused_loss": False} if architecture.habits.trips_trl else {})
                | ({"precision": "bf16"} if self.method in ("lora", "qlora") else {})
                | fields
            )
        if job and not strategy and base.strategy != "ddp":
            strategy = base.strategy
        if base.offload and strategy not in OFFLOADING[base.offload]:  # the config's went with its strategy
            fields = {"offload": None} | fields
        training = replace(base, **fields)
        if training.offload and strategy and strategy not in OFFLOADING[training.offload]:
            raise BadInput.of([_cannot_offload(training.offload, strategy)])
        if architecture.habits.trips_trl and ALL_LINEAR in training.lora_targets:
            training = replace(training, lora_targets=_ALL_BUT_THE_ROUTER)
        _check_targets(architecture, training)
        gpus = self.gpus or (given.gpus if given and strategy != "single" else None)
        return TrainingTask(architecture, training, gpus, strategy, job)


def _cannot_offload(offload: Offload, strategy: Strategy) -> Problem:
    choices = listed(OFFLOADING[offload], "or")
    return Problem(f"The strategy {strategy} cannot offload {offload}. Choose {choices}.", "offload", "conflict")


def _check_targets(architecture: Architecture, training: Training) -> None:
    """Like peft, it takes names that the model lacks, so long as it has one."""
    names, targets = target_names(architecture), {each.removeprefix("experts.") for each in training.lora_targets}
    if not training.trains_all and {*names, ALL_LINEAR}.isdisjoint(targets):
        choices = listed([ALL_LINEAR, *sorted(names)], "or")
        raise BadInput(f"The model has none of LoRA's target modules. Choose from {choices}.", "lora_targets")
    if outside := {"embed_tokens", "lm_head"} & targets:
        raise BadInput(f"Adapters on {listed(sorted(outside))} are not modelled. Leave that out.", "lora_targets")
