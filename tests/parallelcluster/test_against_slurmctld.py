"""Our lines on a real slurmctld: it must start without errors and hold the nodes that we describe."""

import json
import re

import pytest

from planner.formats.cluster_config.reader import read_config
from planner.services.parallelcluster.clusters import snapshot_of_config
from tests import components
from tests.oracles.slurm import SlurmOracle, expand, release_root
from tests.parallelcluster.asking import CONFIG, GB200, blocks, config, finding, instances, status

pytestmark = [pytest.mark.django_db, pytest.mark.oracle]


@pytest.fixture(params=["installed", "forky"])
def root(request):
    components.program("slurmctld")
    return None if request.param == "installed" else release_root(request.param)


def started(answer, root):
    conf = [*answer.slurm_conf.splitlines(), "PrivateData=cloud"]  # or 22.05 hides nodes that are powered down
    return SlurmOracle(conf, answer.gres_conf.splitlines(), answer.topology_conf.splitlines(), root)


def shown(slurm, kind):
    lines = slurm.run("scontrol", "-o", "--all", "show", kind).stdout.splitlines()
    return {line.split()[0].partition("=")[2]: dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines}


def queues_text(queues, **settings):
    return json.dumps({"SlurmQueues": queues, "SlurmSettings": settings})


@pytest.mark.parametrize("multithreading_off", [False, True])
def test_slurmctld_starts_on_the_lines_of_every_accelerator_type(catalogue, root, multithreading_off):
    names = [name for name, hardware in catalogue.types.items() if hardware.accelerator]
    resource = {"Name": "r", "MinCount": 1, "MaxCount": 2, "DisableSimultaneousMultithreading": multithreading_off}
    queues = [
        {"Name": name.replace(".", "-"), "ComputeResources": [{**resource, "InstanceType": name}]} for name in names
    ]
    answer = config(queues_text(queues, EnableMemoryBasedScheduling=True))
    with started(answer, root) as slurm:
        assert slurm.errors() == []
        real = shown(slurm, "nodes")
    print(f"{len(names)} types, {len(real)} nodes")
    assert len(names) > 80
    assert len(real) == len(names) * 2
    for plan in answer.workloads:
        node = real[f"{plan.queue}-dy-{plan.compute_resource}-1"]
        gres = f"gpu:{plan.gpu_type}:{plan.gpu_count}" if plan.gpu_count else "(null)"
        assert (int(node["CPUTot"]), int(node["RealMemory"]), node["Gres"]) == (plan.cpus, plan.real_memory, gres)


def test_the_example_config_takes_a_job_as_its_queue_settings_say(root):
    with started(config(CONFIG.read_text()), root) as slurm:
        assert slurm.errors() == []
        [share] = slurm.submit("--gpus=1").allocation
    assert (share.node[:6], share.cpus, share.memory_mib) == ("train-", 24, 249036)


CUSTOM = [
    {"RealMemory": 500},
    {"Sockets": 2},
    {"Sockets": 2, "CoresPerSocket": 12},
    {"Sockets": 2, "CoresPerSocket": 24},
    {"sockets": 2, "corespersocket": 12, "threadspercore": 2},
    {"Sockets": 2, "CoresPerSocket": 24, "ThreadsPerCore": 2},
    {"SocketsPerBoard": 2, "CoresPerSocket": 24},
    {"CoresPerSocket": 12},
    {"CoresPerSocket": 7},
    {"ThreadsPerCore": 2},
    {"MemSpecLimit": 2000},
    {"MemSpecLimit": 2000000},
    {"Feature": "fast,static,big"},
    {"feature": "only"},
    {"Features": "lost"},
    {"Reason": '"two words"'},
]


def test_custom_settings_give_the_nodes_and_partitions_that_slurmctld_builds(catalogue, root):
    resources = [
        instances("g5.12xlarge", Name=f"r{n}", MaxCount=1, CustomSlurmSettings=c) for n, c in enumerate(CUSTOM)
    ]
    queues = [
        {"Name": "first", "ComputeResources": resources},
        {"Name": "second", "CustomSlurmSettings": {"Default": "YES"}, "ComputeResources": resources[:1]},
    ]
    text = queues_text(queues, CustomSlurmSettings=[{"Nodes": "first_nodes,second_nodes", "PartitionName": "both"}])
    cluster = snapshot_of_config(catalogue, read_config(text))[0].cluster
    with started(config(text), root) as slurm:
        real, partitions = shown(slurm, "nodes"), shown(slurm, "partitions")
    for group in cluster.partitions[0].groups:
        node = real[expand(group.hostlist)[0]]
        ours = (group.cpus, group.real_memory, group.sockets or group.cpus, group.cores_per_socket or 1)
        assert ours == tuple(int(node[key]) for key in ("CPUTot", "RealMemory", "Sockets", "CoresPerSocket")), group
        assert set(group.features) == set(node["AvailableFeatures"].split(","))
        assert group.mem_spec_limit == int(node.get("MemSpecLimit", 0))
    assert {one.name: (one.default, len(one.groups)) for one in cluster.partitions} == {
        name: (one["Default"] == "YES", int(one["TotalNodes"])) for name, one in partitions.items()
    }


def ultraserver(name, size, number):
    target = {"CapacityReservationId": f"cr-{number}"}
    return {
        "Name": name,
        "InstanceType": GB200,
        "MinCount": size,
        "MaxCount": size,
        "CapacityReservationTarget": target,
    }


STATUSES = [status(1, 9), status(2, 18)]


@pytest.fixture
def two_blocks():
    """A new controller for each test, since a cancelled job's nodes linger."""
    resources = [ultraserver("a", 9, 1), ultraserver("b", 18, 2)]
    queue = {"Name": "u", "CapacityType": "CAPACITY_BLOCK", "ComputeResources": resources}
    with started(config(queues_text([queue]), statuses=STATUSES), release_root("forky")) as slurm:
        assert slurm.errors() == []
        yield slurm


def blocks_used(result):
    return {{"a": "cb-1", "b": "cb-2"}[share.node.split("-")[2]] for share in result.allocation}


@pytest.mark.parametrize("size", [9, 10, 18, 19] if components.FULL else [10, 19])
def test_an_idle_cluster_puts_a_job_in_the_domain_that_we_name(two_blocks, size):
    job = blocks(statuses=STATUSES, nodes=size).job
    expected = {job.capacity_block_id} if job.fits_one_domain else {"cb-1", "cb-2"}
    assert blocks_used(two_blocks.submit(f"-N{size}")) == expected


def test_with_blocks_of_two_sizes_a_busy_cluster_splits_a_job_as_we_warn(two_blocks):
    two_blocks.submit("-N10 --exclusive", keep=True)
    assert blocks_used(two_blocks.submit("-N10 --exclusive")) == {"cb-1", "cb-2"}
    assert "may split" in finding(blocks(statuses=STATUSES, nodes=10), "job_in_one_domain").fix
