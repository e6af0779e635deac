"""A ParallelCluster config, as one of the formats that `checks/` takes."""

from dataclasses import dataclass

from planner.formats.cluster_config.reader import read_config
from planner.services.access import Caller
from planner.services.checks.question import Checked, CheckQuestion
from planner.services.gates import gates_of
from planner.services.parallelcluster.nodes import ClusterFields, plan_cluster, with_catalogue
from planner.services.parallelcluster.resource_plans import ComputeResourcePlan
from planner.sizing.slurm.parallelcluster.sized_config import MEMORY_SETTING_UNUSED


@dataclass(frozen=True, kw_only=True)
class CheckedConfig(Checked[ComputeResourcePlan]):
    slurm_conf: str
    gres_conf: str
    topology_conf: str


def check_cluster_config(question: CheckQuestion, caller: Caller) -> CheckedConfig:
    """One workload for each compute resource."""
    read, catalogue = with_catalogue(read_config(question.text, question.variables), question.region)
    is_its_own = read.config.whole or read.config.states_memory_scheduling  # the field is for scripts, and fragments
    is_unused = is_its_own and question.memory_scheduling not in (None, read.config.memory_scheduling)
    fields = ClusterFields(
        subnet_zones=question.subnet_zones,
        memory_scheduling=None if is_its_own else question.memory_scheduling,
        region=question.region,
    )
    answer = plan_cluster(read, fields, caller, catalogue)
    return CheckedConfig(
        answer.fits,
        answer.workloads,
        (*answer.findings, *[MEMORY_SETTING_UNUSED] * is_unused),
        variables=answer.variables,
        headline=answer.summary,
        gates=gates_of(
            answer.gates, [*answer.findings, *(found for one in answer.workloads for found in one.findings)]
        ),
        slurm_conf=answer.slurm_conf,
        gres_conf=answer.gres_conf,
        topology_conf=answer.topology_conf,
        catalogue=answer.catalogue,
    )
