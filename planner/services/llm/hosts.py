"""The instance types that a model may be laid out on."""

from dataclasses import dataclass, replace

from planner.catalogue.store import current, for_cluster
from planner.services.access import Caller
from planner.services.llm.question import LlmQuestion
from planner.services.plans.platforms import PlatformPlanner, platform_named
from planner.sizing.catalogue import Catalogue
from planner.sizing.gates import Gate
from planner.sizing.hardware import canonical_name
from planner.sizing.llm.layouts import Host, host_of, offered_names
from planner.sizing.llm.report import no_gpus
from planner.sizing.quantities import MIB


@dataclass(frozen=True, slots=True)
class Hosts:
    platform: PlatformPlanner
    catalogue: Catalogue
    asked: list[Host]  # the type that was named, or else all of them
    every: list[Host]


def hosts_for(question: LlmQuestion, caller: Caller) -> Hosts | Gate:
    """A gate says why there is none."""
    platform, catalogue, names = _site(question, caller)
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
    return Hosts(platform, catalogue, asked, every)


def _site(question: LlmQuestion, caller: Caller) -> tuple[PlatformPlanner, Catalogue, list[str]]:
    if not question.cluster:
        catalogue = current(question.region)
        return platform_named(question.platform), catalogue, offered_names(catalogue)
    from planner.services.clusters.lookup import open_cluster  # needs Django's models

    found, saved = open_cluster(question.cluster, caller, question.platform)
    catalogue = for_cluster(question.region, saved.region)
    kubernetes, slurm = saved.stored.kubernetes, saved.stored.slurm
    groups = [group for partition in slurm.cluster.partitions for group in partition.groups] if slurm else []
    names = [name for group in groups for name in group.instance_types]
    if kubernetes:
        names = [node.instance_type for node in kubernetes.nodes]
        names += offered_names(catalogue) if kubernetes.policies.pools else []
    return platform_named(found.kind), catalogue, list(dict.fromkeys(names))
