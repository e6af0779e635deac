"""nodefit llm."""

import shlex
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

app = typer.Typer()
Text = str | None


@app.command()
def llm(
    click_context: typer.Context,
    llm: Annotated[Text, typer.Argument(metavar="[MODEL]", help="A bundled name, a Hub id or a config.json.")] = None,
    task: Annotated[Text, text_option("train or serve.")] = None,
    llm_config: Annotated[Text, typer.Option("--llm-config", "--config", metavar="FILE", help="A config.json.")] = None,
    instance_type: Annotated[Text, text_option("By default, every type is ranked.")] = None,
    platform: Annotated[Text, text_option("kubernetes or slurm.")] = None,
    cluster: Cluster = None,
    region: Region = None,
    gpu_memory_mib: Annotated[Text, text_option("In place of what CUDA reports for one GPU.")] = None,
    method: Annotated[Text, text_option("To train: full, lora or qlora.")] = None,
    precision: Annotated[Text, text_option("To train: bf16 or mixed.")] = None,
    strategy: Annotated[Text, text_option("To train: single, ddp or fsdp.")] = None,
    gpus: Annotated[Text, text_option("To train: over all nodes.")] = None,
    micro_batch: Annotated[Text, text_option("To train: sequences on each GPU at once.")] = None,
    sequence: Annotated[Text, text_option("To train: tokens in each.")] = None,
    accumulation: Annotated[Text, text_option("To train: batches to a step.")] = None,
    checkpointing: Annotated[bool | None, typer.Option(help="To train: gradient checkpointing.")] = None,
    lora_rank: Annotated[Text, text_option("To train: LoRA's rank.")] = None,
    lora_targets: Annotated[Text, text_option("To train: such as q_proj,v_proj, or all-linear.")] = None,
    tokens: Annotated[Text, text_option("To train on in all, such as 2B.")] = None,
    tensor_parallel: Annotated[Text, text_option("To serve: GPUs that share each layer.")] = None,
    pipeline_parallel: Annotated[Text, text_option("To serve: stages.")] = None,
    context: Annotated[Text, text_option("To serve: tokens of one request, such as 32K.")] = None,
    concurrency: Annotated[Text, text_option("To serve: such requests at once.")] = None,
    gpu_memory_utilization: Annotated[Text, text_option("To serve: as in vLLM.")] = None,
    dtype: Annotated[Text, text_option("To serve: as in vLLM.")] = None,
    quantization: Annotated[Text, text_option("To serve: such as fp8 or awq.")] = None,
    kv_cache_dtype: Annotated[Text, text_option("To serve: auto or fp8.")] = None,
    vllm_version: Annotated[Text, text_option("To serve: the release.")] = None,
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
        if llm and llm.lower().endswith(".json"):
            if llm_config:
                raise BadInput("Give one config.json, not two.", "llm_config")
            fields["llm"], llm_config = None, llm
        fields["llm_config"] = output.read_file(llm_config) if llm_config else None
        answer = plan_llm(LlmQuestion.read(fields), OPERATOR, is_local=True)
    if as_json:
        output.say_json(answer)
    else:
        _say(answer)
    output.finish(answer.fits)


def _say(answer: "LlmAnswer") -> None:
    output.say(answer.summary, bold=True)
    if answer.layout:
        sizes = f"{answer.parameters:,} parameters, {answer.length or 0:,} tokens"
        output.say(f"{answer.llm}, {sizes}, on {answer.layout.instance_type}")
    say_gates(answer.gates)
    for table in ([(step.label, step.value, step.note) for step in answer.explanation], _options(answer)):
        if len(table) > 1:
            output.say()
            output.say_table(table)
    output.say()
    output.say_findings(answer.findings)
    if answer.options:
        output.say_block(f"\nThe first option's plan:\n{_plan_command(answer)}")


def _options(answer: "LlmAnswer") -> list[tuple[object, ...]]:
    def dollars(amount: object) -> str:
        return "no known price" if amount is None else f"${amount:,.2f}"

    is_timed = any(each.hours for each in answer.options)
    last = ("Requests",) if answer.task == "serve" else ("Hours", "In all") if is_timed else ("A billion tokens",)
    rows: list[tuple[object, ...]] = [("Type", "GPUs", "Nodes", "Layout", "GiB spare", "An hour", *last)]
    for each in answer.options:
        figures = {
            "Requests": f"{each.concurrency or 0:,.1f}",
            "Hours": f"{each.hours or 0:,.1f}",
            "In all": dollars(each.total_cost),
            "A billion tokens": dollars(each.cost_per_billion_tokens),
        }
        hourly = dollars(each.hourly) + f" ({each.price_stand_in})" * bool(each.price_stand_in)
        layout = (each.instance_type, f"{each.gpus} x {each.gpu}", each.nodes, each.arrangement)
        rows.append((*layout, f"{each.headroom_mib / 1024:.1f}", hourly, *map(figures.get, last)))
    return rows


def _plan_command(answer: "LlmAnswer") -> str:
    best = answer.options[0]
    fields = {**({"platform": "slurm"} if best.platform == "slurm" else {}), **best.plan}
    words = ["nodefit", "plan", str(fields.pop("instance_type"))]
    words += [word for name, value in fields.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    return shlex.join(words)
