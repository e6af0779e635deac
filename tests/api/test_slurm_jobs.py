import pytest

from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster
from planner.sizing.slurm.planning.header import JobNeeds, weigh

URL = "/api/v1/plans/slurm-job/"


@pytest.fixture
def plan(api):
    def post(**fields):
        response = api.post(URL, fields, format="json")
        assert response.status_code == 200, response.content
        return response.json()

    return post


def by_code(answer):
    return {finding["code"]: finding for finding in answer["findings"]}


def test_two_of_eight_gpus_get_a_quarter_of_the_node(plan):
    answer = plan(instance_type="p5.48xlarge", accelerators=2, nodes=2, memory_scheduling=True)
    assert answer["summary"] == "Fits. 4 jobs per node, 2 nodes each, 12 of 16 GPUs idle, none stranded."
    assert answer["allocation"]["per_node"] == [{"cpus": 48, "memory_mib": 1992294 // 4, "gpus": 2}] * 2
    assert answer["partition_defaults"] == {"def_cpu_per_gpu": 24, "def_mem_per_gpu": 249036}
    assert answer["stranded"] == {"cpu": "0", "memory": "2Mi", "nvidia.com/gpu": "0"}
    assert [bar["label"] for bar in answer["picture"]] == ["GPUs", "CPU", "Memory"]
    cost = answer["cost"]["on_demand"]
    assert float(cost["job"]) == pytest.approx(float(cost["nodes"]) / 4, abs=0.001)


def test_an_instance_type_alone_states_each_assumption(plan):
    answer = plan(instance_type="ML.p5.48xlarge")
    assumed = {"slurm_nodes_assumed", "slurm_partition_assumed", "slurm_memory_scheduling_assumed"}
    assert assumed | {"slurm_hyperpod_rules"} <= by_code(answer).keys()
    assert (answer["allocation"]["gpus_per_node"], answer["allocation"]["memory_mib_per_node"]) == (8, None)


def test_neuron_nodes_are_taken_whole_unless_told_otherwise(plan):
    whole = plan(instance_type="trn1.32xlarge", accelerators=4)
    assert ("--exclusive" in whole["script"], "--gpus" in whole["script"], whole["jobs_per_node"]) == (True, False, 1)
    shared = plan(instance_type="trn1.32xlarge", accelerators=4, exclusive=False)
    assert (shared["jobs_per_node"], by_code(shared)["slurm_devices_shared"]["severity"]) == (4, "warning")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"instance_type": "g5.xlarge", "memory": 16}, "slurm_too_much_memory"),
        ({"instance_type": "g5.xlarge", "memory": 16}, "other_types_fit"),
        ({"instance_type": "inf2.xlarge", "accelerators": 2}, "other_types_fit"),
        ({"instance_type": "g5.xlarge", "vcpu": 5}, "slurm_too_many_cpus"),
        ({"instance_type": "g5.xlarge", "accelerators": 2}, "slurm_too_many_gpus"),
        ({"instance_type": "inf2.xlarge", "accelerators": 2}, "slurm_too_many_gpus"),
        ({"instance_type": "c5.xlarge", "accelerators": 1}, "slurm_no_gpus"),
        ({"instance_type": "c5.xlarge", "memory": 4, "memory_scheduling": True}, "slurm_memory_just_over"),
        ({"instance_type": "p5.48xlarge", "accelerators": 3}, "slurm_devices_idle"),
        ({"instance_type": "p5.48xlarge", "accelerators": 1, "exclusive": True}, "slurm_devices_idle"),
    ],
)
def test_a_findings_action_removes_it(plan, fields, code):
    after = plan(**fields | by_code(plan(**fields))[code]["actions"][0]["set"])
    assert after["fits"] and code not in by_code(after)


def test_a_compute_resource_has_its_own_cpus_and_count(plan):
    resource = {"Name": "p4", "InstanceType": "p4d.24xlarge", "MaxCount": 2, "DisableSimultaneousMultithreading": True}
    answer = plan(compute_resource=resource, queue="train", accelerators=1)
    assert (answer["allocation"]["cpus_per_node"], "--partition=train\n" in answer["script"]) == (6, True)
    assert "slurm_too_many_nodes" in by_code(plan(compute_resource=resource, nodes=3))


def test_an_exclusive_queue_runs_one_job_per_node(plan):
    resource = {"Name": "p5", "InstanceType": "p5.48xlarge"}
    answer = plan(compute_resource=resource, queue={"Name": "q", "JobExclusiveAllocation": True}, accelerators=1)
    assert (answer["jobs_per_node"], answer["allocation"]["gpus_per_node"]) == (1, 8)


def test_on_a_cluster_the_header_names_the_nodes_that_suit(plan, only_slurm_cluster, api, user):
    def nodes(name, cpus, memory, gpus, weight):
        return NodeGroup(f"{name[:2]}-[1-2]", 2, cpus, memory, gpus, "x", (name,), weight, (name,))

    cpu = Partition("cpu", (nodes("c5.xlarge", 4, 7782, 0, 1),), default=True)
    gpu = Partition("gpu", (nodes("g5.xlarge", 4, 15564, 1, 1), nodes("p4d.24xlarge", 96, 1120665, 8, 2)))
    only_slurm_cluster(SlurmCluster((cpu, gpu)))
    api.force_login(user)
    answer = plan(cluster="saved", accelerators=2)
    assert (answer["partition"], answer["instance_type"], answer["jobs_per_node"]) == ("gpu", "p4d.24xlarge", 4)
    assert "--partition=gpu\n#SBATCH --constraint=p4d.24xlarge\n" in answer["script"]


def test_a_partitions_name_stays_one_word_of_the_script(plan):
    assert "--partition='a b # $(c)'\n" in plan(instance_type="g5.xlarge", partition="a b # $(c)")["script"]


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"instance_type": "p5.49xlarge"},
        {"instance_type": "p5.48xlarge", "nodes": 0},
        {"instance_type": "p5.48xlarge", "gpus": 1},
        {"instance_type": "p5.48xlarge", "queue": "q"},
        {"instance_type": "p5.48xlarge", "compute_resource": {"InstanceType": "g5.xlarge"}},
        {"compute_resource": {"Instances": 3}},
    ],
)
def test_input_that_cannot_be_understood_is_a_400(api, fields):
    assert api.post(URL, fields, format="json").status_code == 400


def test_a_saved_cluster_needs_a_login(api):
    assert api.post(URL, {"cluster": "any"}, format="json").status_code == 401


@pytest.mark.parametrize("name", ["p5.48xlarge", "g5.12xlarge", "trn1.32xlarge", "g5.xlarge"])
def test_rankings_weigh_a_type_as_its_plan_does(plan, catalogue, name):
    answer = plan(instance_type=name, accelerators=3, memory_scheduling=True)
    weighed = weigh(catalogue.hardware(name), JobNeeds(3))
    assert (weighed.fits, weighed.jobs_per_node) == (answer["fits"], answer["jobs_per_node"])
