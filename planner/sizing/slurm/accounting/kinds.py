"""Each kind of limit: what it measures, and squeue's word for a job that it holds back."""

from dataclasses import dataclass
from typing import Literal

Measure = Literal["jobs", "submitted", "wall", "tres", "per_node", "tres_minutes"]
Pool = Literal["job", "group", "user", "account"]  # whose use counts against it
TRES_WORDED = ("cpu", "mem", "node", "billing", "gres")  # the order of each row's words, and of Slurm's checks


@dataclass(frozen=True)
class LimitKind:
    name: str  # sacctmgr's column
    measure: Measure
    pool: Pool
    in_qos: str  # squeue's words, from job_state_reason.c: one, or one for each of TRES_WORDED
    in_association: str = ""
    is_budget: bool = False  # use that does not come back when jobs end
    is_minimum: bool = False
    lifted_by: tuple[str, ...] = ()  # the limits of a QOS that set an association's aside, if not its namesake

    @property
    def is_before_placement(self) -> bool:
        return self.measure in ("jobs", "wall")

    def reason(self, tres: str, in_qos: bool) -> str:
        words = (self.in_qos if in_qos else self.in_association).split()
        return words[TRES_WORDED.index(tres.partition("/")[0])] if len(words) > 1 else words[0]

    def gives(self, reason: str, tres: str, in_qos: bool) -> bool:
        return bool(self.in_qos if in_qos else self.in_association) and self.reason(tres, in_qos) == reason


def _words(pattern: str, *names: str) -> str:
    return " ".join(pattern.format(name) for name in (*names, "Billing", "GRES"))


# In the order that Slurm checks them.
KINDS = (
    LimitKind("GrpSubmit", "submitted", "group", "QOSGrpSubmitJobsLimit", "AssocGrpSubmitJobsLimit"),
    LimitKind("MaxSubmitPA", "submitted", "account", "MaxSubmitJobsPerAccount"),
    LimitKind("MaxSubmitPU", "submitted", "user", "QOSMaxSubmitJobPerUserLimit"),
    LimitKind("MaxSubmit", "submitted", "user", "", "AssocMaxSubmitJobLimit", lifted_by=("MaxSubmitPA", "MaxSubmitPU")),
    LimitKind("GrpJobs", "jobs", "group", "QOSGrpJobsLimit", "AssocGrpJobsLimit"),
    LimitKind("GrpWall", "wall", "group", "QOSGrpWallLimit", "AssocGrpWallLimit", is_budget=True),
    LimitKind("MaxJobsPA", "jobs", "account", "MaxJobsPerAccount"),
    LimitKind("MaxJobsPU", "jobs", "user", "QOSMaxJobsPerUserLimit"),
    LimitKind("MaxJobs", "jobs", "user", "", "AssocMaxJobsLimit", lifted_by=("MaxJobsPA", "MaxJobsPU")),
    LimitKind("MaxWall", "wall", "job", "QOSMaxWallDurationPerJobLimit", "AssocMaxWallDurationPerJobLimit"),
    LimitKind(
        "GrpTRESMins",
        "tres_minutes",
        "group",
        "QOSGrpCPUMinutesLimit QOSGrpMemoryMinutes QOSGrpNodeMinutes QOSGrpBillingMinutes QOSGrpGRESMinutes",
        "AssocGrpCPUMinutesLimit AssocGrpMemMinutes AssocGrpNodeMinutes AssocGrpBillingMinutes AssocGrpGRESMinutes",
        is_budget=True,
    ),
    LimitKind(
        "GrpTRES",
        "tres",
        "group",
        _words("QOSGrp{}", "CpuLimit", "MemLimit", "NodeLimit"),
        _words("AssocGrp{}", "CpuLimit", "MemLimit", "NodeLimit"),
    ),
    LimitKind(
        "GrpTRESRunMins",
        "tres_minutes",
        "group",
        "QOSGrpCPURunMinutesLimit QOSGrpMemoryRunMinutes QOSGrpNodeRunMinutes "
        "QOSGrpBillingRunMinutes QOSGrpGRESRunMinutes",
        "AssocGrpCPURunMinutesLimit AssocGrpMemRunMinutes AssocGrpNodeRunMinutes "
        "AssocGrpBillingRunMinutes AssocGrpGRESRunMinutes",
    ),
    LimitKind("MaxTRESRunMinsPA", "tres_minutes", "account", _words("Max{}RunMinsPerAccount", "Cpu", "Memory", "Node")),
    LimitKind("MaxTRESRunMinsPU", "tres_minutes", "user", _words("Max{}RunMinsPerUser", "Cpu", "Memory", "Node")),
    LimitKind(
        "MaxTRESMins",
        "tres_minutes",
        "job",
        "QOSMaxCpuMinutesPerJobLimit QOSMaxMemoryMinutesPerJob QOSMaxNodeMinutesPerJob "
        "QOSMaxBillingMinutesPerJob QOSMaxGRESMinutesPerJob",
        "AssocMaxCpuMinutesPerJobLimit AssocMaxMemMinutesPerJob AssocMaxNodeMinutesPerJob "
        "AssocMaxBillingMinutesPerJob AssocMaxGRESMinutesPerJob",
    ),
    LimitKind(
        "MaxTRES",
        "tres",
        "job",
        "QOSMaxCpuPerJobLimit QOSMaxMemoryPerJob QOSMaxNodePerJobLimit QOSMaxBillingPerJob QOSMaxGRESPerJob",
        "AssocMaxCpuPerJobLimit AssocMaxMemPerJob AssocMaxNodePerJobLimit AssocMaxBillingPerJob AssocMaxGRESPerJob",
    ),
    LimitKind(
        "MaxTRESPerNode",
        "per_node",
        "job",
        _words("QOSMax{}PerNode", "Cpu", "Memory", "Unknown"),
        _words("AssocMax{}PerNode", "Cpu", "Mem", "Unknown"),
    ),
    LimitKind("MinTRES", "tres", "job", _words("QOSMin{}", "CpuNotSatisfied", "Memory", "Node"), is_minimum=True),
    LimitKind("MaxTRESPA", "tres", "account", _words("Max{}PerAccount", "Cpu", "Memory", "Node")),
    LimitKind(
        "MaxTRESPU",
        "tres",
        "user",
        "QOSMaxCpuPerUserLimit QOSMaxMemoryPerUser QOSMaxNodePerUserLimit QOSMaxBillingPerUser QOSMaxGRESPerUser",
    ),
)
BY_NAME = {kind.name: kind for kind in KINDS}
