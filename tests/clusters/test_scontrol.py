"""The scontrol reader, on the output of real controllers."""

from dataclasses import replace

import pytest

from planner.formats.scontrol.cluster import read_scontrol
from planner.formats.scontrol.settings import SIZING_KEYS
from planner.formats.text import decode
from planner.sizing.errors import BadInput
from planner.sizing.observation import MEMORY_ASSUMED
from planner.sizing.slurm.cluster.hosts import hostlist, names_in
from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster
from planner.sizing.slurm.cluster.overview import down_findings
from planner.sizing.slurm.request import unmodelled
from tests import components
from tests.clusters.samples import PARTITION, SLURM_NODES, slurm_node
from tests.oracles.slurm import SlurmOracle, expand, release_root

TYPES = {"g5.12xlarge", "p5.48xlarge"}
CONF = [
    "DefCpuPerGPU=2",
    "NodeName=q-dy-g-[1-3] CPUs=48 RealMemory=186777 State=CLOUD Feature=g,g5.12xlarge Weight=1000 Gres=gpu:a10g:4",
    "NodeName=ip-10-1-0-7 Sockets=2 CoresPerSocket=48 ThreadsPerCore=2 RealMemory=2097152 MemSpecLimit=1000 "
    "State=CLOUD Gres=gpu:8",
    "PartitionName=q Nodes=q-dy-g-[1-3] Default=YES DefMemPerGPU=1000 MaxTime=60 MaxNodes=2",
    "PartitionName=ml.p5.48xlarge Nodes=ip-10-1-0-7 OverSubscribe=EXCLUSIVE",
    "PartitionName=all Nodes=ALL DefMemPerCPU=20",
]
G5 = NodeGroup("q-dy-g-[1-3]", 3, 48, 186777, 4, "a10g", ("g", "g5.12xlarge"), 1000, ("g5.12xlarge",))
P5 = NodeGroup("ip-10-1-0-7", 1, 192, 2097152, 8, "", (), 1, ("ml.p5.48xlarge",), 2, 48, 2, 1000)
CLUSTER = SlurmCluster(
    (
        Partition("q", (G5,), True, settings=(("MaxNodes", "2"), ("MaxTime", "01:00:00"), ("DefMemPerGPU", "1000"))),
        Partition("ml.p5.48xlarge", (P5,), exclusive=True),
        Partition("all", (P5, G5), settings=(("DefMemPerCPU", "20"),)),
    ),
    settings=(("DefCpuPerGPU", "2"),),
)
RELEASES = [None, "trixie", "forky"] if components.FULL else [None, "forky"]


@pytest.fixture(scope="module", params=[(r, m) for r in RELEASES for m in (True, False)], ids=str)
def shown(request):
    """What scontrol prints while one job runs and one node is drained."""
    release, memory = request.param
    components.program("slurmctld")
    conf = [f"SelectTypeParameters={'CR_CPU_Memory' if memory else 'CR_CPU'}", "PrivateData=cloud", *CONF]
    with SlurmOracle(conf, root=release and release_root(release)) as slurm:
        [share] = slurm.submit("--gres=gpu:3 -c6 --mem=5000", keep=True).allocation
        slurm.run("scontrol", "update", "nodename=q-dy-g-3", "state=drain", "reason=bad InstanceType=p5.48xlarge")
        commands = (
            "show nodes",
            "-d show nodes",
            "-o show nodes",
            "show partition",
            "-o show partition",
            "show config",
        )
        texts = {command: slurm.run("scontrol", *command.split()).stdout for command in commands}
    return {**texts, "memory": memory, "share": share}


@pytest.mark.parametrize(
    "commands",
    [
        ("show nodes", "show partition", "show config"),
        ("show config", "show partition", "-d show nodes"),
        ("-o show nodes", "-o show partition", "show config"),
    ],
)
def test_the_cluster_read_back_is_the_one_in_slurm_conf(shown, commands):
    text = "".join(shown[command] for command in commands)
    for saved in (text.encode(), text.replace("\n", "\r\n").encode("utf-16")):
        assert read_scontrol(decode(saved), TYPES).snapshot.cluster == replace(
            CLUSTER, memory_scheduling=shown["memory"]
        )


def test_a_nodes_use_is_what_the_job_was_given(shown):
    seen, share = read_scontrol(shown["-d show nodes"] + shown["show partition"], TYPES), shown["share"]
    nodes = {node.name: node for node in seen.snapshot.nodes}
    held = nodes[share.node]
    assert (held.used_cpus, held.used_memory, held.used_gpus) == (6, share.memory_mib, 3)
    assert [name for name, node in nodes.items() if node.is_out] == ["q-dy-g-3"]
    assert [finding.code for finding in down_findings(seen.snapshot)] == ["slurm_nodes_down"]


def test_without_the_config_only_allocated_memory_shows_that_memory_is_scheduled(shown):
    seen = read_scontrol(shown["show nodes"] + shown["show partition"], TYPES)
    assert (MEMORY_ASSUMED not in seen.findings) == seen.snapshot.cluster.memory_scheduling == shown["memory"]
    assert "gpu_use_unknown" in [finding.code for finding in seen.findings]


@pytest.mark.parametrize(
    ("gres", "count", "model"),
    [
        ("gpu:h100:8(S:0-1)", 8, "h100"),
        ("gpu:8(S:0,1),efa:32", 8, ""),
        ("shard:16,gpu:a100:4(S:0),gpu:a100:4(S:1)", 8, "a100"),
        ("gpu:1g.5gb:56", 56, "1g.5gb"),
        ("(null)", 0, ""),
    ],
)
def test_gres_is_read_in_each_form_that_slurmd_reports(gres, count, model):
    [group] = read_scontrol(slurm_node("a", Gres=gres) + PARTITION, TYPES).snapshot.cluster.partitions[0].groups
    assert (group.gpu_count, group.gpu_type, group.unmodelled) == (count, model, ())


def test_nodes_that_a_partition_has_and_the_output_lacks_are_reported():
    assert read_scontrol(slurm_node("a") + PARTITION, TYPES).findings[-1].code == "partition_nodes_missing"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SLURM_NODES, "scontrol show partition"),
        (f"No nodes in the system\n{PARTITION}", "PrivateData=cloud"),
        ("\n".join(CONF), "not slurm.conf"),
        (slurm_node("a", Partitions="other") + PARTITION, "from one cluster"),
        (slurm_node("a") + slurm_node("a", CPUTot=2) + PARTITION, "listed twice"),
        (slurm_node("a[1-999999999]") + PARTITION, "not one node"),
    ],
)
def test_incomplete_output_names_what_is_missing(text, words):
    with pytest.raises(BadInput, match=words):
        read_scontrol(text, TYPES)


def test_a_listing_of_too_many_associations_is_refused():
    with pytest.raises(BadInput, match="associations are limited to 100,000"):
        read_scontrol(SLURM_NODES + PARTITION + "Account|User\n" + "a|b\n" * 100_001, TYPES)


def test_a_host_list_expands_to_the_names_it_was_made_from():
    names = ["a-1", "a-2", "a-3", "a-9", "a-10", "b08", "b09", "b10", "b8", "login"]
    assert hostlist(names).startswith("a-[1-3,9-10],")
    assert sorted(expand(hostlist(names))) == sorted(names_in(hostlist(names))) == sorted(names)


def test_every_setting_that_can_void_a_verdict_is_kept():
    assert {*unmodelled.BEARS, *unmodelled.PLUGIN_KEYS} <= SIZING_KEYS


@pytest.mark.parametrize(("partition", "gpus"), [("q", 1), ("q", 4), ("ml.p5.48xlarge", 2)])
def test_a_plan_against_saved_output_gets_what_it_says_from_that_controller(controller, save, mine, partition, gpus):
    save(text="".join(controller.run("scontrol", "show", what).stdout for what in ("nodes", "partition", "config")))
    question = {"cluster": "research", "partition": partition, "accelerators": gpus}
    plan = mine.post("/api/v1/plans/slurm-job/", question).json()
    [share] = controller.submit(script=plan["script"]).allocation
    said = [plan["allocation"][f"{figure}_per_node"] for figure in ("cpus", "memory_mib", "gpus")]
    assert said == [share.cpus, share.memory_mib, share.gres["gpu"]]


@pytest.mark.oracle
def test_starts_now_and_waits_are_what_the_busy_controller_does(save, mine):
    components.program("slurmctld")
    conf = ["SelectTypeParameters=CR_CPU_Memory", "PrivateData=cloud", CONF[1], "PartitionName=q Nodes=ALL Default=YES"]
    states = []
    with SlurmOracle(conf) as slurm:
        slurm.run("scontrol", "update", "nodename=q-dy-g-3", "state=drain", "reason=repair")
        for running in ("--gres=gpu:3 -c6 --mem=5000", "--gres=gpu:2 -c40 --mem=180000"):
            assert slurm.submit(running, keep=True).allocation
        commands = ("-d show nodes", "show partition", "show config")
        save(text="".join(slurm.run("scontrol", *command.split()).stdout for command in commands))
        # One node has 1 GPU, 42 CPUs and 181777 MiB left; the other 2, 8 and 6777.
        shapes = [(1, 1, 42, 181777), (1, 1, 43, 1), (1, 2, 8, 6777), (1, 2, 9, 1), (1, 2, 1, 6778), (1, 3, 1, 1)]
        for nodes, gpus, cpus, memory in [*shapes, (2, 1, 8, 100), (2, 2, 1, 100), (3, 1, 1, 100)]:
            script = f"#!/bin/sh\n#SBATCH -N{nodes} --gres=gpu:{gpus} -c{cpus} --mem={memory}\ntrue\n"
            (job,) = mine.post("/api/v1/checks/", {"text": script, "cluster": "research"}).json()["workloads"]
            states.append(job["placement"]["state"])
            assert states[-1] == ("starts_now" if slurm.submit(script=script).allocation else "waits"), script
    assert set(states) == {"starts_now", "waits"}


def test_a_job_is_spread_over_the_gpus_that_are_free(save, mine):
    busy = {"CPUAlloc": 2, "GresUsed": "gpu:a10g:2(IDX:0-1)"}
    save(text=slurm_node("a", **busy) + slurm_node("b", **busy) + PARTITION)
    answer = mine.post("/api/v1/checks/", {"text": "#!/bin/sh\n#SBATCH --gpus=4\n", "cluster": "research"}).json()
    assert answer["workloads"][0]["placement"] == {
        "state": "starts_now",
        "nodes_ready": 2,
        "reason": None,
        "tasks_now": None,
    }


@pytest.fixture(scope="module")
def controller():
    components.program("slurmctld")
    with SlurmOracle(["SelectTypeParameters=CR_CPU_Memory", "PrivateData=cloud", *CONF]) as slurm:
        yield slurm


def answer_for(mine, options, **fields):
    question = {"text": f"#!/bin/sh\n#SBATCH {options}\n", "cluster": "research", **fields}
    answer = mine.post("/api/v1/checks/", question).json()
    return answer, {each["code"]: each["message"] for each in answer["findings"]}


def test_a_job_waits_while_the_gpus_are_in_use(save, mine):
    save(text=slurm_node("a", CPUAlloc=2, GresUsed="gpu:a10g:3(IDX:0-2)") + PARTITION)
    answer, said = answer_for(mine, "--gres=gpu:2")
    assert (answer["fits"], answer["gates"]["nodes"]["state"]) == (True, "waits")
    assert "0 of the 1 node" in said["slurm_waits"]


def test_an_answer_says_that_it_changed_the_clusters_memory_scheduling(save, mine):
    save(text=slurm_node("a") + PARTITION, memory_scheduling=False)
    _, said = answer_for(mine, "--gres=gpu:1", memory_scheduling=True)
    assert "memory scheduling off" in said["slurm_memory_scheduling_changed"]


def test_a_job_on_nodes_of_no_known_type_has_no_cost(save, mine):
    save(text=slurm_node("a", AvailableFeatures="fast") + PARTITION)
    answer, said = answer_for(mine, "--gres=gpu:1")
    assert (answer["fits"], answer["workloads"][0]["cost"]) == (True, None)
    assert "an unknown type" in said["slurm_cost_unknown"]


def test_a_drained_node_is_named(save):
    saved = save(text=slurm_node("a") + slurm_node("b", State="IDLE+DRAIN") + PARTITION)
    assert "Down or drained: b." in {each["code"]: each["message"] for each in saved["findings"]}["slurm_nodes_down"]


def test_an_answer_says_that_a_busy_nodes_gpu_use_is_not_known(save, mine):
    save(text=slurm_node("a", CPUAlloc=2) + PARTITION)
    assert "gpu_use_unknown" in answer_for(mine, "--gres=gpu:1")[1]
