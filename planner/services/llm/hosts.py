"""The instance types that a model may be laid out on."""

from dataclasses import dataclass, replace

from planner.services.access import Caller
from planner.services.clusters.given import given_cluster, slurm_cluster
from planner.services.llm.question import LlmQuestion
from planner.services.plans.platforms import Platform, platform_named
from planner.sizing.catalogue import Catalogue
from planner.sizing.gates import Gate
from planner.sizing.hardware import canonical_name
from planner.sizing.llm.layouts import Host, host_of, offered_names
from planner.sizing.llm.report import no_gpus
from planner.sizing.quantities import MIB


@dataclass(frozen=True, slots=True)
class Hosts:
    platform: Platform
    asked: list[Host]  # the type that was named, or else all of them
    every: list[Host]


def hosts_for(question: LlmQuestion, catalogue: Catalogue, caller: Caller) -> Hosts | Gate:
    """A gate says why there is none."""
    platform, names = _site(question, catalogue, caller)
    every = [host for name in names if (host := host_of(catalogue, name))]
    asked = every
    if question.instance_type:
        name, hardware = canonical_name(question.instance_type), catalogue.hardware(question.instance_type)
        if (host := host_of(catalogue, name)) is None:
            return no_gpus(name, hardware.accelerator is not None)
        asked = [host]
    if not asked:
        return no_gpus("the cluster" if question.cluster else catalogue.status.region, True)
    if question.gpu_memory_mib:
        sized = {host.gpu: replace(host.gpu, memory=question.gpu_memory_mib * MIB, is_reported=True) for host in asked}
        asked, every = ([replace(host, gpu=sized.get(host.gpu, host.gpu)) for host in each] for each in (asked, every))
    return Hosts(platform, asked, every)


def _site(question: LlmQuestion, catalogue: Catalogue, caller: Caller) -> tuple[Platform, list[str]]:
    if not question.cluster:
        return platform_named(question.platform), offered_names(catalogue)
    from planner.services.clusters.lookup import cluster_kind

    platform = platform_named(question.platform or cluster_kind(question.cluster, caller))
    if platform.name == "slurm":
        partitions = slurm_cluster(question.cluster, caller)[0].partitions
        names = [name for partition in partitions for group in partition.groups for name in group.instance_types]
    else:
        snapshot = given_cluster(question.cluster, None, caller).snapshot
        names = [node.instance_type for node in snapshot.nodes]
        names += offered_names(catalogue) if snapshot.policies.pools else []
    return platform, list(dict.fromkeys(names))
