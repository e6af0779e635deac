"""The value of each sbatch option, as fields of a job."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from planner.sizing.slurm.cluster.hosts import names_up_to
from planner.sizing.slurm.partition.rules import minutes
from planner.sizing.slurm.request.job import MAX_JOB_NODES, memory_text

Fields = dict[str, Any]  # of a Job

MAX_SMALL_COUNT = 65_533  # Slurm keeps per-node and per-task counts in 16 bits
MAX_COUNT = 2**31 - 1
_MIB: dict[str, Fraction | int] = {"k": Fraction(1, 1024), "": 1, "m": 1, "g": 1024, "t": 1024**2}
_MEMORY = re.compile(r"\+?([0-9]{1,15})(?:([kmgt])b?)?", re.IGNORECASE | re.ASCII)
_LOOSE_MEMORY = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([kmgt])i?b?", re.IGNORECASE | re.ASCII)
_GPUS = re.compile(r"(?:([A-Za-z][\w.-]*):)?([0-9]{1,9})|([A-Za-z][\w.-]*)", re.ASCII)
_ARRAY_SPAN = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?")
_MAIL = r"(?:none|begin|end|fail|requeue|all|invalid_depend|stage_out|array_tasks|time_limit(?:_[589]0)?)"
_SIGNALS = "HUP|INT|QUIT|ABRT|KILL|ALRM|TERM|USR1|USR2|URG|CONT|STOP|TSTP|TTIN|TTOU|XCPU|CHLD"
_DEPENDENCY = r"(?:singleton|(?:after(?:any|burstbuffer|corr|notok|ok)?:)?[0-9][0-9_+:*]*+)"

# Options that change nothing about the allocation, but that sbatch refuses in any other form.
_FORMS = {
    "mail-type": (rf"(?:.*,)?{_MAIL}(?:,.*)?", "BEGIN,END,FAIL"),
    "open-mode": ("[at].*", "append or truncate"),
    "signal": (rf"(?:[BR]{{1,2}}:)?(?:[0-9]+|(?:SIG)?(?:{_SIGNALS}))(?:@[0-9]+)?", "B:USR1@60"),
    "wait-all-nodes": ("[01]", "0 or 1"),
    "kill-on-invalid-dep": ("yes|no", "yes or no"),
    "begin": (r".*[0-9].*|now|today|tomorrow|midnight|noon|elevenses|fika|teatime", "now+1hour or 16:00"),
    "dependency": (rf"{_DEPENDENCY}(?:[,?]{_DEPENDENCY})*+|", "afterok:1234 or singleton"),
    "gpu-bind": (r"(?:verbose,?)?(?:closest|none|(?:map_gpu|mask_gpu|per_task|single):.+)?", "closest or none"),
}
# Values at which an option that the rules do not follow changes nothing.
_HARMLESS = {
    "distribution": r"(?:block|cyclic|\*)(?::(?:block|cyclic|fcyclic|\*)){0,2}",
    "gres-flags": "disable-binding",
    "tmp": "0",
}


class BadValue(Exception):
    """sbatch refuses the value. `meant` is the same value as it takes it, where that is certain."""

    def __init__(self, expected: str, meant: str | None = None) -> None:
        self.expected, self.meant = expected, meant


class Unmodelled(Exception):
    """sbatch may take the value, but the rules do not follow it."""


def fields_of(name: str, value: str) -> Fields:
    """`value` is empty for an option that has none."""
    if name in _FORMS and not re.fullmatch(_FORMS[name][0], value, re.IGNORECASE):
        raise BadValue(f"a value such as {_FORMS[name][1]}")
    return _READERS[name](value) if name in _READERS else {}


def is_harmless(name: str, value: str) -> bool:
    return name in _HARMLESS and bool(re.fullmatch(_HARMLESS[name], value))


def _count(value: str, most: int = MAX_SMALL_COUNT) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,18}", value) or not 1 <= int(value) <= most:
        meant = re.fullmatch(r"=?([1-9][0-9]{0,3})(?:\.0+)?", value)
        raise BadValue(f"a whole number from 1 to {most:,}", meant[1] if meant else None)
    return int(value)


def _nodes(value: str) -> Fields:
    if re.fullmatch(r"0+(?:-[0-9]+)?|-[0-9]+|[0-9]+[kKmM]|[0-9][0-9-]*[,:][0-9,:-]+", value):
        raise Unmodelled
    least, dash, most = value.partition("-")
    try:
        span = _count(least, MAX_COUNT), _count(most if dash else least, MAX_COUNT)
    except BadValue as bad:
        raise BadValue("a count such as 2, or a range such as 2-4", None if dash else bad.meant) from None
    if span[0] > span[1]:
        raise BadValue("a range that starts with its smaller count", f"{span[1]}-{span[0]}")
    return {"min_nodes": span[0], "max_nodes": span[1]}


def _memory(value: str) -> int:
    """MiB, rounded up. Every unit is a power of 1024."""
    if match := _MEMORY.fullmatch(value):
        return math.ceil(int(match[1]) * _MIB[(match[2] or "").lower()])
    loose = _LOOSE_MEMORY.fullmatch(value)
    meant = memory_text(math.ceil(Fraction(loose[1]) * _MIB[loose[2].lower()])) if loose else None
    raise BadValue("a whole number with K, M, G or T, such as 64G", meant)


def _gpus(field: str, value: str) -> Fields:
    if not value or "," in value:
        raise Unmodelled
    match = _GPUS.fullmatch(value)
    if not match:
        raise BadValue("a count such as 2, or a type and a count such as h100:2")
    if match[1] == "gpu" and field != "gres_gpus":
        raise BadValue("a count alone: gpu: belongs to --gres", match[2])
    count = int(match[2] or 1)
    if not count and field == "gpus_per_task":
        raise Unmodelled
    return {field: count, "gpu_type": (match[1] or match[3] or "") if count else None}


def _gres(value: str) -> Fields:
    name, colon, rest = value.partition(":")
    if value == "none":
        return {"gres_gpus": 0}
    if name == "gpu" and (rest or not colon):
        return _gpus("gres_gpus", rest or "1")
    if name.lower() == "gpu" or value.isdecimal():
        meant = f"gpu:{rest or value}" if re.fullmatch("[0-9]{1,9}", rest or value) else None
        raise BadValue("gpu:COUNT or gpu:TYPE:COUNT", meant)
    if not re.fullmatch(r"[A-Za-z_][\w.:-]*", value, re.ASCII) or name in ("gres", "help"):
        raise Unmodelled
    return {"other_gres": name}


def _exclusive(value: str) -> Fields:
    """With "user" or "mcs", the job keeps others off its nodes but holds only what it asks for."""
    if value in ("topo", "oversubscribe"):
        raise Unmodelled
    if value not in ("", "exclusive", "user", "mcs"):
        raise BadValue("no value, or user or mcs")
    return {"exclusive": value in ("", "exclusive"), "shuns_others": value in ("user", "mcs")}


def _hint(value: str) -> Fields:
    if value in ("compute_bound", "memory_bound", "help"):
        raise Unmodelled
    if value not in ("multithread", "nomultithread"):
        raise BadValue("nomultithread, multithread, compute_bound or memory_bound")
    return {"threads_per_core": 1} if value == "nomultithread" else {}


def _minutes(value: str) -> int:
    found = minutes(value.removesuffix("-") + "-0" if value.endswith("-") else value)
    if found is None:
        raise BadValue("minutes, hours:minutes:seconds or days-hours, such as 02:00:00")
    return found


def _array(value: str) -> Fields:
    spans, _, at_once = value.partition("%")
    size = last = 0
    for span in spans.strip("[]").split(","):
        match = _ARRAY_SPAN.fullmatch(span)
        indexes = range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)) if match else range(0)
        if not indexes or not re.fullmatch(r"[0-9]*", at_once):
            raise BadValue("indexes such as 0-15, 1,3,5 or 0-15%4")
        size, last = size + len(indexes), max(last, indexes[-1])
    return {"array_size": size, "array_last": last, "array_throttle": int(at_once[:9] or 0)}


def _hosts(value: str) -> tuple[str, ...]:
    if "/" in value:  # a file of names
        raise Unmodelled
    names = names_up_to(value, MAX_JOB_NODES)
    if names is None:
        raise BadValue(f"up to {MAX_JOB_NODES:,} names, such as gpu-1,gpu-[4-7]")
    return names


def _one_name(value: str) -> str:
    if "," in value:  # Slurm tries each
        raise Unmodelled
    return value


def _delay(reason: str) -> Callable[[str], Fields]:
    return lambda value: {} if value.lower() == "now" or not (value or reason == "JobHeldUser") else {"delay": reason}


def _into(field: str, read: Callable[[str], Any] = _count) -> Callable[[str], Fields]:
    return lambda value: {field: read(value)}


_READERS: dict[str, Callable[[str], Fields]] = {
    "account": _into("account", str),
    "array": _array,
    "begin": _delay("BeginTime"),
    "constraint": _into("constraint", str),
    "cores-per-socket": _into("cores_per_socket"),
    "cpus-per-gpu": _into("cpus_per_gpu"),
    "cpus-per-task": _into("cpus_per_task"),
    "dependency": _delay("Dependency"),
    "exclude": _into("exclude", _hosts),
    "exclusive": _exclusive,
    "gpus": lambda value: _gpus("gpus", value),
    "gpus-per-node": lambda value: _gpus("gpus_per_node", value),
    "gpus-per-socket": lambda value: _gpus("gpus_per_socket", value),
    "gpus-per-task": lambda value: _gpus("gpus_per_task", value),
    "gres": _gres,
    "hint": _hint,
    "hold": _delay("JobHeldUser"),
    "mem": _into("memory", _memory),
    "mem-per-cpu": _into("memory_per_cpu", _memory),
    "mem-per-gpu": _into("memory_per_gpu", _memory),
    "mincpus": _into("min_cpus"),
    "nodelist": _into("nodelist", _hosts),
    "nodes": _nodes,
    "ntasks": _into("tasks", lambda value: _count(value, MAX_COUNT)),
    "ntasks-per-core": _into("tasks_per_core"),
    "ntasks-per-gpu": _into("tasks_per_gpu"),
    "ntasks-per-node": _into("tasks_per_node"),
    "ntasks-per-socket": _into("tasks_per_socket"),
    "oversubscribe": lambda _: {"oversubscribe": True},
    "partition": _into("partitions", lambda value: tuple(name for name in value.split(",") if name)),
    "qos": _into("qos", _one_name),
    "reservation": _into("reservation", _one_name),
    "segment": _into("segment"),
    "sockets-per-node": _into("sockets_per_node"),
    "switches": _into("switches", lambda value: _count(value.partition("@")[0])),
    "threads-per-core": _into("threads_per_core"),
    "time": _into("minutes", _minutes),
    "time-min": _into("least_minutes", _minutes),
}
