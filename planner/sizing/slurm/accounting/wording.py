"""A limit in words, with its numbers."""

from planner.sizing.slurm.accounting.charges import GPU
from planner.sizing.slurm.accounting.limits import Limit
from planner.sizing.slurm.request.job import CPU_OPTIONS, GPU_OPTIONS, MEMORY_OPTIONS, memory_text, time_text
from planner.sizing.wording import counted

_NOUNS = {"cpu": "CPU", "node": "node", "billing": "billing unit", GPU: "GPU"}
_WHOM = {"job": "a job", "group": "its jobs together", "user": "each user", "account": "each account"}
_OPTIONS = {"cpu": CPU_OPTIONS, "mem": MEMORY_OPTIONS, "node": ("nodes",), "gres": GPU_OPTIONS}


def amount_text(limit: Limit, amount: int) -> str:
    measure, (name, _, model) = limit.kind.measure, limit.tres.partition(":")
    if measure in ("jobs", "submitted"):
        return counted(amount, "running job" if measure == "jobs" else "job")
    if measure == "wall":
        return time_text(amount)
    noun = f"{model} {_NOUNS.get(name, name)}".strip()
    if measure == "tres_minutes":
        return f"{amount:,} {'MiB' if name == 'mem' else noun}-minutes"
    return f"{memory_text(amount)} of memory" if name == "mem" else counted(amount, noun)


def limit_text(limit: Limit) -> str:
    """ "the QOS high allows each user 8 GPUs (MaxTRESPU)"."""
    kind, amount = limit.kind, amount_text(limit, limit.value)
    if kind.is_minimum:
        return f"{limit.owner} needs a job to have {amount} or more ({kind.name})"
    whom = f"{_WHOM[kind.pool]} " if limit.in_qos or kind.pool != "user" else ""
    where = {"per_node": " on a node", "submitted": " running or queued"}.get(kind.measure, "")
    return f"{limit.owner} allows {whom}{amount}{where} ({kind.name})"


def options_of(limit: Limit) -> tuple[str, ...]:
    """Those whose line a finding points to."""
    by_measure = {"wall": ("time",), "submitted": ("array",)}.get(limit.kind.measure, ())
    return *by_measure, *_OPTIONS.get(limit.tres.partition("/")[0], ()), "exclusive", "qos", "account"
