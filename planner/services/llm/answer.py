"""Which GPUs does this model need, and what do they cost?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import Field

from planner.catalogue.store import current
from planner.services.access import ANONYMOUS, Caller
from planner.services.gates import GateAnswers, gate_answers, gates_of
from planner.services.llm.finder import hub_token
from planner.services.llm.hosts import hosts_for
from planner.services.llm.models import UNNAMED, find_model
from planner.services.llm.options import LlmOption, Planner, Speed
from planner.services.llm.question import LlmQuestion
from planner.services.llm.serving import HostNeeds, host_needs, savings_of, serving_findings, with_benchmark
from planner.services.questions import Answer, Part
from planner.sizing import gates as gate_rules
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.findings import Finding, distinct
from planner.sizing.gates import Gate, Gates
from planner.sizing.llm import report
from planner.sizing.llm.architecture import NotUnderstood
from planner.sizing.llm.changes import change_findings
from planner.sizing.llm.layouts import Layout, Search, slow_network, spanning_note, without_needless_spans
from planner.sizing.llm.model import Model
from planner.sizing.llm.serving.speed_report import Saving
from planner.sizing.picture import Step
from planner.sizing.quantities import MIB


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
    speed: Speed | None = Field(None, description="Of serving, for one replica of `layout`.")
    host: HostNeeds | None = Field(None, description="Of serving, for one node of `layout`.")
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
    try:
        model = find_model(question.llm, question.llm_config, partial(hub_token, caller))
        return _sized(question, model, catalogue, caller)
    except NotUnderstood as why:
        return _unsized(question, model, catalogue, report.no_rules(question.llm or UNNAMED, str(why)))


def _sized(question: LlmQuestion, model: Model, catalogue: Catalogue, caller: Caller) -> LlmAnswer:
    task, hosts = question.task_for(model.architecture), hosts_for(question, caller)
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
    savings = savings_of(planner, hosts, *options[0]) if options and fitting else ()
    findings = [
        *gate.findings,
        *changes,
        *slow_network(shown),
        *spanning_note(spanning),
        *_of_plan(plan),
        *serving_findings(planner, shown, [layout for layout, _ in options], savings),
        *model.findings,
        *report.assumptions(shown, list(question.model_dump(exclude_none=True))),
        *task.notes(shown.setup, shown.host.gpu, shown.fit),
        *(() if question.instance_type else [report.ONLY_NVIDIA]),
    ]
    gates: Gates = {**gates_of(plan.gates, plan.findings), "gpu_memory": gate}
    if "host" in gates:
        gates = {**gates, "host": replace(gates["host"], caveat=plan.gates["host"].caveat)}
    return LlmAnswer(
        **_common(question, model, hosts.catalogue, gates, findings),
        **_figures(shown, model),
        summary=_summary(gates, gate, plan)
        + " It misses the speed targets." * bool(shown.lateness and gate.state == "passes"),
        speed=planner.speed(shown),
        host=host_needs(planner, shown),
        savings=savings,
        layout=planner.option(shown, plan),
        options=tuple(planner.option(*each) for each in options),
    )


def _of_plan(plan: Any) -> list[Finding]:
    """Its fixes set a plan's fields, and its own view of the model gives way to this one."""
    own = plan.gates["gpu_memory"].codes if "gpu_memory" in plan.gates else ()
    told = (each for each in plan.findings if each.severity != "info" and each.code not in own)
    return [replace(each, actions=tuple(a for a in each.actions if a.set.keys() == {"weights_claim"})) for each in told]


def _summary(gates: Gates, memory: Gate, plan: Any) -> str:
    if memory.state != "passes":
        return gate_rules.headline({"gpu_memory": memory})
    doubt = gates["host"].caveat if "host" in gates else ""
    states = {gate.state for gate in gates.values()}
    if states & {"fails", "unknown"}:
        return f"{plan.summary} The model itself would fit."
    return f"{memory.lead} {plan.summary}" if "waits" in states else f"{memory.lead} {doubt}".strip()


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
