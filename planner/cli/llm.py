"""nodefit llm."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli import output
from planner.cli.answers import say_gates
from planner.cli.options import text_option
from planner.cli.output import Cluster, Json, Region
from planner.cli.runtime import start_for_answers
from planner.services.access import OPERATOR
from planner.sizing.errors import BadInput

if TYPE_CHECKING:
    from planner.services.llm.answer import LlmAnswer
    from planner.services.llm.options import LlmOption

app = typer.Typer()
Text = str | None
_NAMED = "A bundled name, a Hub id or a config.json; and a trainer's configs or script."
_FILES = (".json", ".yaml", ".yml", ".sh", ".sbatch", ".slurm", ".txt")


@app.command()
def llm(
    click_context: typer.Context,
    llm: Annotated[list[str] | None, typer.Argument(metavar="[MODEL] [FILE]...", help=_NAMED)] = None,
    task: Annotated[Text, text_option("train or serve.")] = None,
    llm_config: Annotated[Text, typer.Option("--llm-config", "--config", metavar="FILE", help="A config.json.")] = None,
    instance_type: Annotated[Text, text_option("By default, every type is ranked.")] = None,
    platform: Annotated[Text, text_option("kubernetes or slurm.")] = None,
    cluster: Cluster = None,
    region: Region = None,
    gpu_memory_mib: Annotated[Text, text_option("In place of what CUDA reports for one GPU.")] = None,
    method: Annotated[Text, text_option("To train: full, lora or qlora.")] = None,
    precision: Annotated[Text, text_option("To train: bf16 or mixed.")] = None,
    strategy: Annotated[Text, text_option("To train: single, ddp, fsdp, zero1, zero2 or zero3.")] = None,
    gpus: Annotated[Text, text_option("To train: over all nodes.")] = None,
    micro_batch: Annotated[Text, text_option("To train: sequences on each GPU at once.")] = None,
    sequence: Annotated[Text, text_option("To train: tokens in each.")] = None,
    accumulation: Annotated[Text, text_option("To train: batches to a step.")] = None,
    checkpointing: Annotated[bool | None, typer.Option(help="To train: gradient checkpointing.")] = None,
    fused_loss: Annotated[bool | None, typer.Option(help="To train: a fused or chunked loss.")] = None,
    objective: Annotated[Text, text_option("To train: sft or dpo.")] = None,
    optimizer: Annotated[Text, text_option("To train: adamw or adamw_8bit.")] = None,
    offload: Annotated[Text, text_option("To train: optimizer or all, to the host's memory.")] = None,
    dataset: Annotated[Text, text_option("To train on, in the plan's command.")] = None,
    train_config: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="To train: a trainer's config or script, or its command.")
    ] = None,
    lora_rank: Annotated[Text, text_option("To train: LoRA's rank.")] = None,
    lora_targets: Annotated[Text, text_option("To train: such as q_proj,v_proj, or all-linear.")] = None,
    tokens: Annotated[Text, text_option("To train on in all, such as 2B.")] = None,
    tensor_parallel: Annotated[Text, text_option("To serve: GPUs that share each layer.")] = None,
    pipeline_parallel: Annotated[Text, text_option("To serve: stages.")] = None,
    context: Annotated[Text, text_option("To serve: tokens of one request, such as 32K.")] = None,
    concurrency: Annotated[Text, text_option("To serve: requests at once, on one replica.")] = None,
    gpu_memory_utilization: Annotated[Text, text_option("To serve: as in vLLM.")] = None,
    dtype: Annotated[Text, text_option("To serve: as in vLLM.")] = None,
    quantization: Annotated[Text, text_option("To serve: such as fp8 or awq.")] = None,
    kv_cache_dtype: Annotated[Text, text_option("To serve: auto or fp8.")] = None,
    vllm_version: Annotated[Text, text_option("To serve: the release.")] = None,
    input_tokens: Annotated[Text, text_option("To serve: of a typical prompt; 1024 by default.")] = None,
    output_tokens: Annotated[Text, text_option("To serve: of a typical answer; 256 by default.")] = None,
    requests_per_second: Annotated[Text, text_option("To serve: the traffic, over all replicas.")] = None,
    max_ttft_ms: Annotated[Text, text_option("To serve: to the first token; 2000 by default.")] = None,
    min_tokens_per_second: Annotated[Text, text_option("To serve: for one user; 20 by default.")] = None,
    benchmark: Annotated[Text, typer.Option(metavar="FILE", help="To serve: what vllm bench serve saved.")] = None,
    weights_claim: Annotated[Text, text_option("A claim for the weights, and for what is trained.")] = None,
    bundled: Annotated[bool, typer.Option("--list", help="List the bundled models.")] = False,
    as_json: Json = False,
) -> None:
    """Size a language model for training or serving, and rank the layouts that hold it."""
    start_for_answers(catalogue_only=not cluster)
    from planner.catalogue.llms import entries
    from planner.services.llm.answer import plan_llm
    from planner.services.llm.question import LlmQuestion

    if bundled:
        output.say_block("\n".join(entries()))
        return
    with output.reporting_errors(as_json):
        fields = {name: value for name, value in click_context.params.items() if name in LlmQuestion.model_fields}
        fields |= _inputs(llm or [], llm_config, train_config or [])
        fields["benchmark"] = output.read_file(benchmark) if benchmark else None
        answer = plan_llm(LlmQuestion.read(fields), OPERATOR)
    if as_json:
        output.say_json(answer)
    else:
        _say(answer)
    output.finish(answer.fits)


def _inputs(named: Sequence[str], llm_config: Text, train_config: Sequence[str]) -> dict[str, object]:
    """A file is told by what it holds. The configs that a trainer's own names are read too."""
    from planner.cli.trainer_files import is_file, is_model_config, with_named_configs

    names = [each for each in named if each != "-" and not (each.lower().endswith(_FILES) or is_file(each))]
    files = {each: output.read_file(each) for each in named if each not in names}
    models = [each for each, text in files.items() if is_model_config(each, text)]
    configs = [*(files.pop(each) for each in models), *([output.read_file(llm_config)] if llm_config else ())]
    if len(names) > 1:
        raise BadInput("Name one model.", "llm")
    if len(configs) > 1:
        raise BadInput("Give one config.json, not two.", "llm_config")
    for each in train_config:
        is_text = not is_file(each) and len(each.split()) > 1
        files["-" if is_text else each] = each if is_text else output.read_file(each)
    return {
        "llm": next(iter(names), None),
        "llm_config": next(iter(configs), None),
        "train_config": with_named_configs(files) or None,
    }


def _say(answer: "LlmAnswer") -> None:
    from planner.services.llm.options import TrainingSpeed

    output.say(answer.summary, bold=True)
    if answer.layout:
        sizes = f"{answer.parameters:,} parameters, {answer.length or 0:,} tokens"
        output.say(f"{answer.llm}, {sizes}, on {answer.layout.instance_type}")
    if isinstance(speed := answer.speed, TrainingSpeed):
        step = f"{speed.step_seconds:,.2f} s a step (± {speed.error:.0%})"
        output.say(f"{speed.tokens_per_second_per_gpu:,.0f} tokens a second on each GPU, {step}")
    elif speed:
        times = f"a first token in {speed.ttft_ms:,.0f} ms, {speed.tpot_ms:,.1f} ms a token (± {speed.error:.0%})"
        output.say(f"At {speed.concurrency:g} at once: {times}, {speed.output_tokens_per_second:,.0f} tokens a second")
    if host := answer.host:
        output.say(
            f"A node needs {host.memory_mib / 1024:,.0f} GiB of memory and {host.disk_mib / 1024:,.0f} GiB of disk"
        )
    say_gates(answer.gates)
    options = _servers(answer) if answer.task == "serve" else _trainers(answer)
    for table in ([(step.label, step.value, step.note) for step in answer.explanation], options):
        if len(table) > 1:
            output.say()
            output.say_table(table)
    output.say()
    output.say_findings(answer.findings)
    if answer.options:
        output.say_block(f"\nThe first option's plan:\n{_plan_command(answer)}")


def _dollars(amount: object) -> str:
    return "no known price" if amount is None else f"${amount:,.2f}"


def _hourly(option: "LlmOption") -> str:
    return _dollars(option.hourly) + f" ({option.price_stand_in})" * bool(option.price_stand_in)


def _servers(answer: "LlmAnswer") -> list[tuple[object, ...]]:
    from planner.services.llm.options import Speed

    rows: list[tuple[object, ...]] = [
        ("Type", "GPUs", "Layout", "Replicas", "First token", "Tokens/s each", "An hour", "A million tokens")
    ]
    for each in answer.options:
        layout = (each.instance_type, f"{each.gpus} x {each.gpu}", each.arrangement, each.replicas)
        pace = ("", "")
        if isinstance(speed := each.speed, Speed):
            pace = (
                f"{speed.ttft_ms:,.0f} ms",
                f"{speed.tokens_per_second_per_user:,.0f}{' (slow)' * (not each.meets_targets)}",
            )
        rows.append((*layout, *pace, _hourly(each), _dollars(each.cost_per_million_tokens)))
    return rows


def _trainers(answer: "LlmAnswer") -> list[tuple[object, ...]]:
    is_timed = any(each.hours for each in answer.options)
    last = ("Hours", "In all") if is_timed else ("A billion tokens",)
    rows: list[tuple[object, ...]] = [("Type", "GPUs", "Nodes", "Layout", "GiB spare", "An hour", *last)]
    for each in answer.options:
        timed = f"{each.hours or 0:,.1f}", _dollars(each.total_cost)
        layout = (each.instance_type, f"{each.gpus} x {each.gpu}", each.nodes, each.arrangement)
        work = timed if is_timed else (_dollars(each.cost_per_billion_tokens),)
        rows.append((*layout, f"{each.headroom_mib / 1024:.1f}", _hourly(each), *work))
    return rows


def _plan_command(answer: "LlmAnswer") -> str:
    best = answer.options[0]
    fields = {**({"platform": "slurm"} if best.platform == "slurm" else {}), **best.plan}
    words = ["nodefit", "plan", str(fields.pop("instance_type"))]
    words += [word for name, value in fields.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    return shlex.join(words)
