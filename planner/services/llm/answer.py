"""Which GPUs does this model need, and what do they cost?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import Field

from planner.catalogue.llms import known
from planner.catalogue.store import current
from planner.formats.trainers.given import Given, read_given
from planner.services.access import ANONYMOUS, Caller
from planner.services.gates import GateAnswers, gate_answers, gates_of
from planner.services.llm.finder import hub_token
from planner.services.llm.host_needs import HostNeeds, host_needs, own_host_gate
from planner.services.llm.hosts import Hosts, hosts_for
from planner.services.llm.models import UNNAMED, find_model
from planner.services.llm.options import LlmOption, Planner, Speed, TrainingSpeed
from planner.services.llm.question import LlmQuestion
from planner.services.llm.serving import savings_of, serving_findings, with_benchmark
from planner.services.questions import Answer, Part
from planner.sizing import gates as gate_rules
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, distinct
from planner.sizing.gates import Gate, Gates
from planner.sizing.llm import report
from planner.sizing.llm.architecture import NotUnderstood
from planner.sizing.llm.changes import change_findings
from planner.sizing.llm.layouts import Layout, Search, slow_network, spanning_note, without_needless_spans
from planner.sizing.llm.model import Model, is_path
from planner.sizing.llm.serving.speed_report import Saving
from planner.sizing.llm.task import Task
from planner.sizing.llm.training.fit import not_modelled, weights_finding
from planner.sizing.llm.training.task import TrainingTask
from planner.sizing.picture import Step
from planner.sizing.quantities import MIB
from planner.sizing.wording import listed, quoted


class GpuMemory(Part):
    """Of one GPU."""

    peak_mib: int = Field(description="Live tensors. For a server, with the cache that its requests need.")
    needed_mib: int = Field(description="What the GPU must have: the sum of `parts`.")
    available_mib: int = Field(description="What CUDA reports.")
    parts: dict[str, int] = Field(description="In MiB.")


class LlmAnswer(Answer):
    """`memory`, the cache and `gates` are of `layout`: the one that was asked for, or else the best option."""

    fits: bool | None
    summary: str
    gates: GateAnswers
    llm: str
    task: Literal["train", "serve"]
    parameters: int | None = Field(None, description="Null where the architecture is not understood.")
    length: int | None = Field(None, description="Tokens of the context or the training sequence, as it was read.")
    memory: GpuMemory | None = None
    kv_cache_mib: int | None = Field(None, description="One GPU's.")
    kv_cache_tokens: int | None = Field(None, description="As that release's log counts them.")
    longest_context: int | None = Field(None, description="At which `concurrency` requests fit.")
    speed: Speed | TrainingSpeed | None = Field(None, description="Of `layout`; for serving, of one replica.")
    host: HostNeeds | None = Field(None, description="For one node of `layout`.")
    savings: tuple[Saving, ...] = Field((), description="Where fp8 would meet the same targets for less.")
    layout: LlmOption | None = None
    options: tuple[LlmOption, ...] = Field((), description="Layouts that fit, best first.")
    explanation: tuple[Step, ...] = ()
    catalogue: CatalogueStatus


def plan_llm(question: LlmQuestion, caller: Caller = ANONYMOUS) -> LlmAnswer:
    """Size a language model for training or serving, and rank the layouts that hold it.

    On a server, only those who are signed in use its Hub token.
    """
    question.check()
    if question.cluster:
        caller.require_login("use a saved cluster")
    catalogue, model = current(question.region), None
    given = read_given(question.train_config) if question.train_config is not None else None
    try:
        model = _model(question, given, caller)
        if given and not given.job.training:
            return _unsized(question, model, catalogue, _by_weights(question, given, model, caller))
        return _sized(question, model, given, catalogue, caller)
    except NotUnderstood as why:
        name = question.llm or (given and given.job.model) or UNNAMED
        return _unsized(question, model, catalogue, report.no_rules(name, str(why)))


def _model(question: LlmQuestion, given: Given | None, caller: Caller) -> Model:
    token, job = partial(hub_token, caller), given and given.job
    if job and job.missing and not (job.model or question.llm or question.llm_config):
        raise BadInput(f"What it trains is in {listed(job.missing)}. Give that too.", "train_config", "required")
    if question.llm or not (job and job.model):
        return find_model(question.llm, question.llm_config, token)
    if question.llm_config is None and is_path(job.model) and not known(job.model):
        message = (
            f"It trains {quoted(job.model)}, a folder. Name the model that it holds in llm, or give its config.json."
        )
        raise BadInput(message, "llm", "required")
    name = f"hf://{job.model}@{job.revision}" if job.revision and question.llm_config is None else job.model
    return find_model(name, question.llm_config, token)


def _by_weights(question: LlmQuestion, given: Given, model: Model, caller: Caller) -> Gate:
    """For a trainer whose settings are not read."""
    hosts = hosts_for(question, caller) if question.instance_type else None
    if isinstance(hosts, Hosts) and model.origin != "likeness" and given.job.stated_layers is None:
        host = hosts.asked[0]
        gpus = question.gpus or given.gpus or host.hardware.accelerator_count
        if found := weights_finding(given.job, model.architecture, gpus, host.gpu):
            return Gate("fails", found.message, (found,))
    return report.no_rules(model.name, f"the settings of {given.job.trainer} are not read")


def _sized(question: LlmQuestion, model: Model, given: Given | None, catalogue: Catalogue, caller: Caller) -> LlmAnswer:
    task, hosts = question.task_for(model.architecture, given), hosts_for(question, caller)
    if isinstance(hosts, Gate):
        return _unsized(question, model, catalogue, hosts)
    task = with_benchmark(task, question, hosts)
    planner = Planner(model, task, hosts.platform, question, caller)
    search = Search(task)
    fitting, spanning = without_needless_spans(search.ranked(hosts.asked))
    options = planner.options(fitting)
    if question.instance_type or not options:
        shown = (
            search.best_on(hosts.asked[0]) if question.instance_type else (fitting or [search.nearest(hosts.asked)])[0]
        )
        plan = options[0][1] if options and options[0][0] == shown else planner.plan(shown)
    else:
        shown, plan = options[0]
    changes: list[Finding] = []
    if not options:
        free = Search(task.unpinned())
        options = planner.options(free.ranked(hosts.asked)) or planner.options(free.ranked(hosts.every))
        if not fitting:
            changes += change_findings(task, shown, hosts.asked, [layout for layout, _ in options])
    shown, options = shown.under_load(), [(layout.under_load(), plan) for layout, plan in options]
    gate = report.memory_gate(shown, bool(question.instance_type))
    if given and given.job.unmodelled:
        gate, options, changes = report.not_certain(shown, gate, not_modelled(given.job)), [], []
    savings = savings_of(planner, hosts, *options[0]) if options and fitting else ()
    gates, of_host = _gates(task, shown, gate, plan)
    findings = [
        *gate.findings,
        *of_host,
        *planner.shortfall(shown, plan),
        *changes,
        *slow_network(shown),
        *spanning_note(spanning),
        *(each for each in _of_plan(plan) if not (given and each.code == "host_memory_short")),
        *serving_findings(planner, shown, [layout for layout, _ in options], savings),
        *model.findings,
        *report.assumptions(shown, list(question.model_dump(exclude_none=True)), given.job.trainer if given else ""),
        *task.notes(shown.setup, shown.host.gpu, shown.fit),
        *(() if question.instance_type else [report.ONLY_NVIDIA]),
    ]
    return LlmAnswer(
        **_common(question, model, hosts.catalogue, gates, findings),
        **_figures(shown, model),
        summary=_summary(gates, gate, plan)
        + " It misses the speed targets." * bool(shown.lateness and gate.state == "passes"),
        speed=planner.speed(shown),
        host=host_needs(task, model.architecture, shown),
        savings=savings,
        layout=planner.option(shown, plan),
        options=tuple(planner.option(*each) for each in options),
    )


def _gates(task: Task, shown: Layout, memory: Gate, plan: Any) -> tuple[Gates, Sequence[Finding]]:
    """With the findings of a host gate that is not the plan's."""
    gates = {**gates_of(plan.gates, plan.findings), "gpu_memory": memory}
    if "host" not in gates:
        return gates, ()
    host = replace(gates["host"], caveat=plan.gates["host"].caveat)
    if not (isinstance(task, TrainingTask) and task.job):
        return {**gates, "host": host}, ()
    host = own_host_gate(task, shown, host)
    return {**gates, "host": host}, [each for each in host.findings if each.code == "host_memory_short"]


def _of_plan(plan: Any) -> list[Finding]:
    """Its fixes set a plan's fields, and its own view of the model gives way to this one."""
    own = plan.gates["gpu_memory"].codes if "gpu_memory" in plan.gates else ()
    told = (each for each in plan.findings if each.severity != "info" and each.code not in own)
    return [replace(each, actions=tuple(a for a in each.actions if a.set.keys() == {"weights_claim"})) for each in told]


def _summary(gates: Gates, memory: Gate, plan: Any) -> str:
    host = gates.get("host")
    if host and (host.state, memory.state) in (("fails", "passes"), ("fails", "unknown"), ("unknown", "passes")):
        return f"{gate_rules.headline({'host': host})}{' The model itself would fit.' * (memory.state == 'passes')}"
    if memory.state != "passes":
        return gate_rules.headline({"gpu_memory": memory})
    states = {gate.state for gate in gates.values()}
    if states & {"fails", "unknown"}:
        return f"{plan.summary} The model itself would fit."
    return (
        f"{memory.lead} {plan.summary}" if "waits" in states else f"{memory.lead} {host.caveat if host else ''}".strip()
    )


def _figures(layout: Layout, model: Model) -> dict[str, Any]:
    memory, budget, longest = layout.fit.memory, layout.fit.budget, model.architecture.longest
    parts = {name: size // MIB for name, size in memory.parts.items()}
    available = layout.host.gpu.memory // MIB
    return {
        "memory": GpuMemory(
            peak_mib=memory.peak // MIB, needed_mib=memory.needed // MIB, available_mib=available, parts=parts
        ),
        "length": budget.length if budget else getattr(layout.setup, "sequence", None),
        "kv_cache_mib": budget and max(0, budget.room) // MIB,
        "kv_cache_tokens": budget and budget.tokens,
        "longest_context": budget and budget.longest(longest),
        "explanation": report.explanation(layout, longest),
    }


def _unsized(question: LlmQuestion, model: Model | None, catalogue: Catalogue, gate: Gate) -> LlmAnswer:
    gates: Gates = {"gpu_memory": gate}
    return LlmAnswer(**_common(question, model, catalogue, gates, gate.findings), summary=gate_rules.headline(gates))


def _common(
    question: LlmQuestion, model: Model | None, catalogue: Catalogue, gates: Gates, findings: Sequence[Finding]
) -> dict[str, Any]:
    return {
        "fits": gate_rules.fits(gates),
        "gates": gate_answers(gates),
        "llm": model.name if model else question.llm or UNNAMED,
        "task": "train" if question.trains else "serve",
        "parameters": model and model.architecture.parameters,
        "catalogue": catalogue.status,
        "findings": distinct(findings),
    }
