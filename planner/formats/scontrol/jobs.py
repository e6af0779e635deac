"""Jobs, from `scontrol show job`, as the options that sbatch would take for them."""

import re
from collections.abc import Iterator
from contextlib import suppress

from planner.formats.sbatch.values import BadValue, Fields, Unmodelled, fields_of
from planner.formats.scontrol.records import Record, read_records
from planner.sizing.errors import BadInput
from planner.sizing.findings import warning
from planner.sizing.slurm.request.job import Job
from planner.sizing.slurm.verdict.pending import Queued
from planner.sizing.wording import counted, listed

_SIGN = re.compile(r"(?m)(?:^|[\r\ufeff])[ \t\xa0]*JobId=\d")
_PAIR = re.compile(r"(?<!\S)([A-Za-z_/:]{1,40})=(\S{0,10000})")
_JOB_NAME = re.compile(r"JobName=.*?(?=\s+UserId=|$)", re.MULTILINE)  # a user's own words may look like fields
_REASON = re.compile(r"JobState=\S+\s+Reason=(.{1,500}?)(?=\s+\w+=|\s*$)", re.MULTILINE)
_GPUS = re.compile(r"(?:^|,)(?:gres[:/])?gpu(?::([A-Za-z][\w.-]*))?(?:[:=](\d+))?(?=,|$)")
_OTHER_GRES = re.compile(r"\b(gres/(?!gpu\b)[\w:.-]+)=(\d{1,9})(?=,|$)", re.ASCII)
_UNSET = ("", "(null)", "N/A", "*", "0", "Unknown", "None", "UNLIMITED", "Partition_Limit")
_AS_SHOWN = {
    "Account": "account",
    "QOS": "qos",
    "Partition": "partition",
    "Reservation": "reservation",
    "TimeLimit": "time",
    "ReqNodeList": "nodelist",
    "ExcNodeList": "exclude",
    "Features": "constraint",
    "SegmentSize": "segment",
}
_OF_GPUS = {"TresPerNode": "gpus-per-node", "TresPerJob": "gpus", "TresPerTask": "gpus-per-task"}
_FOR_EACH_GPU = {"CpusPerTres": "cpus-per-gpu", "MemPerTres": "mem-per-gpu"}


def looks_like_shown_job(text: str) -> bool:
    return "JobState=" in text and bool(_SIGN.search(text)) and not text.lstrip("\ufeff \r\n").startswith("#!")


def read_jobs(text: str) -> list[Queued]:
    jobs = [_queued(record) for record in read_records(text).others["JobId"]]
    if not jobs:
        raise BadInput("There is no job. Give all of the output of `scontrol show job JOBID`.", "text")
    return jobs


def _queued(record: Record) -> Queued:
    body = _JOB_NAME.sub("", record.body, 1)
    shown = {key: value for key, value in reversed(_PAIR.findall(body)) if value.isprintable()}
    found = _REASON.search(body)
    if not (found and re.fullmatch(r"\d{1,12}", record.name, re.ASCII) and re.fullmatch("[A-Z_]+", shown["JobState"])):
        raise record.invalid("has no JobState with a Reason")
    words, _, nodes = "".join(filter(str.isprintable, found[1])).partition("UnavailableNodes:")
    reason = words.replace("_", " ") + f"UnavailableNodes:{nodes}" * bool(nodes)
    given = {key: value for key, value in shown.items() if value not in _UNSET}
    return Queued(
        record.name,
        shown["JobState"],
        reason,
        given.get("UserId", "").partition("(")[0],
        _job(given),
        _asks(_tres(given)),
        given.get("Dependency", ""),
        given.get("StartTime", "")[:40] if shown["JobState"] == "PENDING" else "",
        _unexplained_memory(given),
        given.get("FailedNode", "") if "Restarts" in given else None,
        {name: int(count) for name, count in _OTHER_GRES.findall(_tres(given))},
    )


def _tres(given: dict[str, str]) -> str:
    return given.get("ReqTRES", given.get("TRES", ""))


def _has_default_gpu_memory(given: dict[str, str]) -> bool:
    """DefMemPerGPU is shown without "gres", and even for a job that has its own --mem."""
    return given.get("MemPerTres", "").startswith("gpu")


def _unexplained_memory(given: dict[str, str]) -> int:
    if _has_default_gpu_memory(given) and (found := re.search(r"\bmem=([\d.]{1,15}[MGT])", _tres(given))):
        with suppress(BadValue):
            return int(fields_of("mem", _whole_mib(found[1]))["memory"])
    return 0


def _asks(tres: str) -> str:
    amounts = dict(re.findall(r"([\w/]+)=(\d{1,9})(?=,|$)", tres))
    nouns = {"gres/gpu": "GPU", "cpu": "CPU", "node": "node"}
    memory = [f"{size} of memory" for size in re.findall(r"\bmem=([\d.]{1,15}[MGTP])", tres)]
    return listed([*(counted(int(amounts[key]), noun) for key, noun in nouns.items() if key in amounts), *memory])


def _job(given: dict[str, str]) -> Job:
    fields: Fields = {}
    unread = []
    for name, value in _options(given):
        try:
            fields |= {key: own for key, own in fields_of(name, value).items() if own is not None}
        except (BadValue, Unmodelled):
            unread.append(f"The job's --{name} is not followed, so it was not put to the cluster.")
    if "," in given.get("Partition", "") and given.get("OverSubscribe") == "NO" and "Exclusive" not in given:
        unread.append("The output does not say whether the job or one of its partitions asks for whole nodes.")
    unfollowed = tuple(warning("sbatch_option_unmodelled", message, "Go by the reason alone.") for message in unread)
    return Job(**fields, unfollowed=unfollowed, is_queued=True)


def _options(given: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Slurm shows what it filled in too, so counts that only follow from others are left out."""
    for key, name in _AS_SHOWN.items():
        if key in given:
            yield name, given[key]
    if "MemPerTres" not in given:  # which replaces a default of the others
        name, key = ("mem-per-cpu", "MinMemoryCPU") if "MinMemoryCPU" in given else ("mem", "MinMemoryNode")
        yield name, _whole_mib(given.get(key, "0"))
    for key, name in (_OF_GPUS | _FOR_EACH_GPU).items():
        if (found := _GPUS.search(given.get(key, ""))) and not (key == "MemPerTres" and _has_default_gpu_memory(given)):
            yield name, f"{found[1]}:" * bool(found[1] and key in _OF_GPUS) + (found[2] or "1")
    least, _, most = given.get("NumNodes", "1").partition("-")
    if "Exclusive" in given and least != most == given.get("NumTasks"):  # 26.05 ends a range of its own at --ntasks
        most = ""
    if most:  # of a range, NumNodes starts at the count that Slurm last tried, and the TRES at the one asked for
        asked = re.search(r"\bnode=(\d{1,9})\b", _tres(given))
        least = asked[1] if asked else least
        yield "nodes", f"{least}-{most}"
    else:  # the job named no count, and this is scontrol's estimate
        least = "1"
    tasks, per_node = given.get("NumTasks", "1"), given.get("NtasksPerN:B:S:C", "0").partition(":")[0]
    if per_node not in _UNSET:
        yield "ntasks-per-node", per_node
    is_own_count = per_node in _UNSET and (tasks != least or "TresPerTask" in given)
    if is_own_count or (not most and tasks not in ("1", per_node)):
        yield "ntasks", tasks
    if given.get("CPUs/Task", "1") != "1" and "CpusPerTres" not in given:
        yield "cpus-per-task", given["CPUs/Task"]
    if given.get("ReqB:S:C:T", "").endswith(":1"):
        yield "threads-per-core", "1"
    if given.get("Exclusive", "NODE" if given.get("OverSubscribe") == "NO" else "") == "NODE":
        yield "exclusive", ""


def _whole_mib(size: str) -> str:
    """scontrol shows 1536M as 1.50G."""
    with suppress(BadValue):
        fields_of("mem", size)
        return size
    found = re.fullmatch(r"(\d{1,9}\.\d{1,9})([GT])", size, re.ASCII)
    return str(round(float(found[1]) * (1024 if found[2] == "G" else 1024**2))) if found else size
