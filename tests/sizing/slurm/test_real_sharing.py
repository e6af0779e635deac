"""On a real controller, `jobs_per_node` copies hold resources at once, and one more waits."""

import random
from dataclasses import replace

import pytest

from planner.formats.sbatch.script import read_script
from planner.services.plans.slurm import SlurmJobQuestion, plan_slurm_job
from planner.sizing.slurm.cluster.model import Partition, SlurmCluster
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.parallelcluster.nodes import default_node_group
from planner.sizing.slurm.planning.header import JobNeeds, partition_defaults, recommend, script_text
from planner.sizing.slurm.request.job import RELEASES
from planner.sizing.slurm.submit import submit
from planner.sizing.slurm.verdict.sharing import sharing_of
from tests.components import FULL
from tests.oracles.slurm_cases import controller, in_threads, random_round, root_of

PER_CONTROLLER = 40
on_releases = pytest.mark.parametrize("release", RELEASES if FULL else RELEASES[:1])


def crowds(cases, release):
    """Of one more copy than each case says, those that run and those that wait."""
    root, batches = root_of(release), {}
    for index, (cluster, script, copies) in enumerate(cases):
        (partition,) = cluster.partitions
        groups = tuple(replace(node, hostlist=f"p{index}-n-[1-{node.count}]") for node in partition.groups)
        own = replace(partition, name=f"p{index}", groups=groups, default=False)
        key = (cluster.memory_scheduling, cluster.settings, index // PER_CONTROLLER // 2)
        batches.setdefault(key, []).append((own, script, copies))

    def counted(batch):
        (memory_scheduling, settings, _), jobs = batch
        cluster = SlurmCluster(tuple(partition for partition, _, _ in jobs), memory_scheduling, settings)
        with controller(cluster, root) as slurm:
            counts = slurm.crowd([(partition.name, script, copies + 1) for partition, script, copies in jobs])
        return zip((partition.name for partition, _, _ in jobs), counts, strict=True)

    by_partition = dict(pair for batch in in_threads(counted, batches.items()) for pair in batch)
    return [by_partition[f"p{index}"] for index in range(len(cases))]


def assert_crowds(recording, cases, release):
    """Each case is (cluster of one partition, script, copies that should start)."""
    print(f"\nSlurm {release}: {len(cases)} cases")
    assert cases
    counts = recording.verdicts(cases, lambda: crowds(cases, release))
    assert [(case, count) for case, count in zip(cases, counts, strict=True) if count != [case[2], 1]] == []


def alone(node, memory_scheduling=True, settings=()):
    return SlurmCluster((Partition("queue", (node,), True, settings=settings),), memory_scheduling)


def accelerated(catalogue):
    return [one for _, one in sorted(catalogue.types.items()) if one.accelerator and one.accelerator.resource]


@on_releases
def test_copies_of_each_recommended_header_share_a_node(recording, catalogue, db, release):
    asked = [
        (hardware, count, scheduling)
        for hardware in accelerated(catalogue)
        for count in range(1, hardware.accelerator_count + 1)
        for scheduling in (False, True)
    ]
    cases = []
    for index, (hardware, count, scheduling) in enumerate(asked if FULL else random.Random(1).sample(asked, 60)):
        node = default_node_group(hardware, 2 if index % 5 == 0 else 1)
        fields = {"accelerators": count, "nodes": node.count, "memory_scheduling": scheduling}
        answer = plan_slurm_job(SlurmJobQuestion.read({"instance_type": hardware.name, **fields}))
        assert answer.jobs_per_node == (node.gpu_count // count or 1)
        cases.append((alone(node, scheduling), answer.script, answer.jobs_per_node))
    assert_crowds(recording, cases, release)


@on_releases
def test_headers_and_partition_defaults_share_nodes_of_any_layout(recording, catalogue, release):
    cases = []
    for name in ("p5.48xlarge", "p4d.24xlarge", "g6e.12xlarge"):
        plain = default_node_group(catalogue.hardware(name))
        threaded = replace(plain, sockets=2, cores_per_socket=plain.cpus // 4, threads_per_core=2)
        for node in (plain, threaded, replace(plain, cpus=plain.cpus // 2, mem_spec_limit=4097)):
            defaults = partition_defaults(alone(node).partitions[0])
            settings = (("DefCpuPerGPU", defaults.def_cpu_per_gpu), ("DefMemPerGPU", defaults.def_mem_per_gpu))
            for count in (1, 3):
                header = script_text(recommend(JobNeeds(count), node, None).job)
                for script in (header, f"#!/bin/bash\n#SBATCH --gpus={count}\n"):
                    cases.append((alone(node, settings=settings), script, node.gpu_count // count))
    assert_crowds(recording, cases, release)


@on_releases
def test_jobs_per_node_holds_for_random_scripts(recording, release):
    cases = []
    for round_ in map(random_round, range(6000, 6012 if FULL else 6002)):
        for script in round_.scripts:
            job = read_script(script, {}).components[0].job
            first = next(
                one for one in round_.cluster.partitions if one.name in job.partitions[:1] or not job.partitions
            )
            partition = replace(first, groups=(replace(first.groups[0], count=1),), default=True)
            cluster = replace(round_.cluster, partitions=(partition,))
            outcome = submit(replace(job, partitions=()), SlurmSnapshot(cluster), RELEASES).outcome
            if (
                outcome.starts
                and not outcome.findings
                and (copies := sharing_of(cluster, job, outcome, None).per_node) <= 24
            ):
                cases.append((cluster, script, copies))
    assert_crowds(recording, cases, release)
