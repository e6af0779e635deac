"""Where a plan's command, namespace and queue go in each kind."""

import os
import shlex
import subprocess

import pytest
import yaml

import nodefit
from planner.formats.submit.sbatch import launch_lines
from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.planning.job import KINDS
from tests.manifests.samples import EFA, NEURON, inventory, node
from tests.oracles.operators import pods_of
from tests.plans import codes, plan

pytestmark = pytest.mark.django_db
P5 = "p5.48xlarge"
PEERS = (
    "--nnodes=2 --nproc_per_node=8 --node_rank=$JOB_COMPLETION_INDEX --master_addr=my-job-0.my-job --master_port=29500"
)


def objects(name=P5, **fields):
    return {each["kind"]: each for each in yaml.safe_load_all(plan(name, **fields).manifest)}


def first_container(name=P5, **fields):
    return pods_of(plan(name, **fields).manifest)[0]["spec"]["containers"][0]


def line_of(name=P5, **fields):
    words = first_container(name, **fields)["command"]
    return words[2] if words[:2] == ["bash", "-c"] else " ".join(words)


def test_without_a_kind_or_a_command_the_manifest_is_one_plain_object():
    assert [list(objects(replicas=count)) for count in (1, 2)] == [["Pod"], ["Job"]]
    assert set(first_container(replicas=2)) == {"name", "image", "resources", "volumeMounts"}


@pytest.mark.parametrize("kind", KINDS)
def test_every_object_is_in_the_namespace_and_only_the_workload_is_queued(kind):
    written = objects(kind=kind.upper(), replicas=2, namespace="team-a", queue="gpus", command="python my.py")
    assert {each["metadata"]["namespace"] for each in written.values()} == {"team-a"}
    queues = {
        name: each["metadata"].get("labels", {}).get("kueue.x-k8s.io/queue-name") for name, each in written.items()
    }
    assert {name: queue for name, queue in queues.items() if queue} == {KINDS[kind]: "gpus"}
    assert "my.py" in str(written[KINDS[kind]])


def test_a_jobs_pods_have_names_in_dns():
    service, job = objects(replicas=2, command="train.py").values()
    template = job["spec"]["template"]
    assert (service["spec"]["clusterIP"], service["spec"]["selector"]) == ("None", template["metadata"]["labels"])
    assert template["spec"]["subdomain"] == service["metadata"]["name"]


MACHINES = (
    "--num_machines=2 --num_processes=16 --machine_rank=$JOB_COMPLETION_INDEX --main_process_ip=my-job-0.my-job "
    "--main_process_port=29500"
)
STANDARD = "--deepspeed_multinode_launcher=standard"
LAUNCHES = {
    "a script": ("train.py --epochs 3", f"torchrun {PEERS} train.py --epochs 3"),
    "an interpreter's script": ("/usr/bin/python3 -u train.py", f"torchrun {PEERS} train.py"),
    "a module": ("python -m pkg.train", f"torchrun {PEERS} -m pkg.train"),
    "set-up runs once": (
        "python -m pip install x && python prepare.py; A=1 python train.py 2>&1 | tee log",
        f"python -m pip install x && python prepare.py; A=1 torchrun {PEERS} train.py 2>&1 | tee log",
    ),
    "a comment and Windows's line ends": (
        "# python old.py\r\npython train.py \\\r\n  --lr 1",
        f"# python old.py\ntorchrun {PEERS} train.py \\\n  --lr 1",
    ),
    "a here-document and a substitution start nothing": (
        "cat > é.yaml <<END\npython no.py\nEND\npython train.py --seed $(python seed.py)",
        f"cat > é.yaml <<END\npython no.py\nEND\ntorchrun {PEERS} train.py --seed $(python seed.py)",
    ),
    "the user's own flag wins": (
        "torchrun --nproc-per-node 4 train.py --nnodes 7",
        f"torchrun {PEERS.replace(' --nproc_per_node=8', '')} --nproc-per-node 4 train.py --nnodes 7",
    ),
    "another program": ("./train --fast", f"torchrun {PEERS} --no_python ./train --fast"),
    "evaluation follows": ("python train.py && python eval.py", f"torchrun {PEERS} train.py && python eval.py"),
    "the one that is no chore": ("python main.py; python upload.py", f"torchrun {PEERS} main.py; python upload.py"),
    "two trainings": ("python sft.py && python dpo.py", f"torchrun {PEERS} sft.py && torchrun {PEERS} dpo.py"),
    "a trainer's module": ("python -m axolotl.cli.train c.yml", f"torchrun {PEERS} -m axolotl.cli.train c.yml"),
    "accelerate": ("accelerate launch train.py", f"accelerate launch {MACHINES} --multi_gpu {STANDARD} train.py"),
    "its config chooses the engine": (
        "accelerate launch --config_file f.yaml t.py --num_processes 3",
        f"accelerate launch {MACHINES} {STANDARD} --config_file f.yaml t.py --num_processes 3",
    ),
    "its other commands launch nothing": (
        "accelerate config default && python t.py",
        f"accelerate config default && torchrun {PEERS} t.py",
    ),
    "TRL": ("trl sft --accelerate_config zero3", f"trl sft --accelerate_config zero3 {MACHINES} {STANDARD}"),
    "Axolotl": (
        "axolotl preprocess c.yml && axolotl train c.yml --launcher torchrun",
        f"axolotl preprocess c.yml && axolotl train c.yml --launcher torchrun -- {PEERS}",
    ),
    "torchtune": ("tune run full --config 8B", f"tune run {PEERS} full --config 8B"),
    "verl": ("python3 -m verl.trainer.main_ppo && echo ok", "python3 -m verl.trainer.main_ppo && echo ok"),
    "servers that each fit a pod": ("vllm serve m -tp 8", "vllm serve m -tp 8"),
}


@pytest.mark.parametrize(("command", "line"), LAUNCHES.values(), ids=LAUNCHES)
def test_a_job_of_several_nodes_starts_one_process_an_accelerator(command, line):
    assert line_of(replicas=2, command=command) == line


ALONE = {
    "one GPU needs no launcher": ({"accelerators": 1, "command": "train.py"}, "python train.py"),
    "several do": ({"command": "python train.py"}, "torchrun --standalone --nproc_per_node=8 train.py"),
    "any other program runs once": ({"command": "nvidia-smi -L"}, "nvidia-smi -L"),
    "so does a server": ({"kind": "deployment", "replicas": 2, "command": "python app.py"}, "python app.py"),
    "Kubeflow hands over the counts": ({"kind": "pytorchjob", "command": "train.py"}, "torchrun train.py"),
    "HyperPod has its own launcher": (
        {"kind": "hyperpodpytorchjob", "command": "torchrun train.py"},
        "hyperpodrun --nnodes=1 --nproc_per_node=8 train.py",
    ),
    "the kubelet leaves the shell's dollars alone": (
        {"command": "echo $$ $(HOME) $(date)"},
        "echo $$$ $$(HOME) $(date)",
    ),
}


@pytest.mark.parametrize(("fields", "line"), ALONE.values(), ids=ALONE)
def test_how_other_kinds_start_the_command(fields, line):
    assert line_of(**fields) == line


def test_another_launcher_is_told_of_its_peers_by_variables():
    variables = {
        each["name"]: each.get("value") for each in first_container(replicas=2, command="deepspeed t.py")["env"]
    }
    assert (variables["MASTER_ADDR"], variables["PET_NODE_RANK"]) == ("my-job-0.my-job", "$(JOB_COMPLETION_INDEX)")
    assert list(variables).index("JOB_COMPLETION_INDEX") < list(variables).index("PET_NODE_RANK")


@pytest.mark.parametrize(("rank", "ending"), [("0", "leader"), ("1", "leader --headless")])
def test_a_server_wider_than_a_pod_spans_its_group(rank, ending):
    line = line_of(kind="leaderworkerset", replicas=2, command="vllm serve m -tp 8 -pp 2")
    env = {"LWS_WORKER_INDEX": rank, "LWS_LEADER_ADDRESS": "leader"}
    said = subprocess.run(["/bin/bash", "-c", f"echo {line}"], env=env, capture_output=True, text=True).stdout
    assert said == f"vllm serve m -tp 8 -pp 2 --nnodes 2 --node-rank {rank} --master-addr {ending}\n"


def test_mpi_ranks_get_the_paths_and_all_of_the_command():
    words = first_container(kind="mpijob", replicas=2, command="cd / && printenv RANK LOCAL_RANK")["command"]
    assert words[:6] == ["mpirun", "--allow-run-as-root", "-np", "16", "-N", "8"]
    assert {"PATH", "LD_LIBRARY_PATH", "FI_PROVIDER=efa"} <= set(words)
    ranks = {"OMPI_COMM_WORLD_RANK": "11", "OMPI_COMM_WORLD_LOCAL_RANK": "3", "PATH": os.defpath}
    assert subprocess.run(words[-3:], env=ranks, capture_output=True, text=True).stdout == "11\n3\n"


@pytest.mark.parametrize(
    "command", ['echo "a: {b} #c" ${X:-y} 🚀', "echo '\n---\nkind: Secret'", "echo {{ .Values.x }}"]
)
@pytest.mark.parametrize("kind", ["deployment", "rayjob"])
def test_a_command_stays_text(check, kind, command):
    (found,) = objects(kind=kind, command=command).values()
    words = (
        shlex.split(found["spec"]["entrypoint"])
        if kind == "rayjob"
        else first_container(kind=kind, command=command)["command"]
    )
    assert words == ["bash", "-c", command]
    assert check(plan(P5, kind=kind, command=command).manifest).fits is True


def test_neuron_runs_a_process_a_core_with_its_efa_settings():
    fields = {"name": "ml.trn1.32xlarge", "kind": "job", "replicas": 2}
    own = first_container(**fields)
    assert "--nproc_per_node=32" in line_of(**fields)
    assert (own["resources"]["limits"][NEURON], own["resources"]["limits"][EFA]) == ("16", "8")
    assert {"name": "FI_EFA_USE_DEVICE_RDMA", "value": "1"} in own["env"]


EFA_CASES = {
    "whole nodes get all, and AWS's huge pages": ({"replicas": 2}, "32", "5Gi"),
    "small pods across nodes get their share": ({"replicas": 8, "accelerators": 2}, "8", "5Gi"),
    "pods on one node get none": ({"replicas": 4, "accelerators": 2}, None, None),
    "independent servers get none": ({"replicas": 2, "kind": "deployment"}, None, None),
    "Karpenter launches no node for huge pages": ({"replicas": 2, "provisioner": "karpenter"}, "32", None),
    "nor has every node any": ({"replicas": 2, "hugepages": 0}, "32", None),
}


@pytest.mark.parametrize(("fields", "efa", "pages"), EFA_CASES.values(), ids=EFA_CASES)
def test_efa_goes_to_a_job_that_spans_nodes(fields, efa, pages):
    own = first_container(**{"kind": "job", **fields})
    limits = own["resources"]["limits"]
    assert (limits.get(EFA), limits.get("hugepages-2Mi")) == (efa, pages)
    assert ({"name": "FI_EFA_USE_HUGE_PAGE", "value": "0"} in own.get("env", [])) is bool(efa and not pages)


@pytest.mark.parametrize(("replicas", "domain", "clique"), [(1, False, False), (18, True, True), (19, True, False)])
def test_gb200_nodes_share_a_compute_domain_and_where_they_can_an_ultraserver(replicas, domain, clique):
    answer = plan("p6e-gb200.36xlarge", kind="pytorchjob", replicas=replicas)
    assert ("kind: ComputeDomain" in answer.manifest, "compute_domain_assumed" in codes(answer)) == (domain, domain)
    assert ("nvidia.com/gpu.clique" in answer.manifest) is clique


def test_no_ultraserver_holds_19_nodes(check):
    manifest = plan("p6e-gb200.36xlarge", kind="leaderworkerset", replicas=18).manifest
    assert [check(manifest.replace("size: 18", f"size: {size}")).fits for size in (18, 19)] == [True, False]


def test_a_launcher_that_has_no_room_stops_the_plan():
    nodes = inventory([node(kind="g5.12xlarge")], [])
    verdicts = [plan(None, kind="mpijob", inventory=nodes, accelerators=4, vcpu=cpu).fits for cpu in (None, 8)]
    assert verdicts == [True, False]


def test_a_plan_says_what_it_assumes_of_the_command():
    assert {"command_assumed", "command_launched", "image_assumed"} <= codes(plan(P5, kind="trainjob"))
    assert not {"command_assumed", "command_launched"} & codes(plan(P5, kind="trainjob", command="torchrun a.py"))


def test_a_plan_whose_command_needs_more_gpus_does_not_fit():
    answer = plan("g5.12xlarge", kind="deployment", command="vllm serve m --tensor-parallel-size 8")
    assert (answer.fits, answer.gates["gpu_memory"].state) == (False, "fails")


BAD = {
    "an unknown kind": ({"kind": "cronjob"}, "kind"),
    "an open quote": ({"command": "echo 'a"}, "command"),
    "a control character": ({"command": "echo \x1b[0m"}, "command"),
    "a name that no Service can have": ({"kind": "job", "replicas": 2, "job_name": "7b"}, "job_name"),
    "a name too long for Ray": ({"kind": "rayjob", "job_name": "a" * 48}, "job_name"),
    "too many bare pods": ({"kind": "pod", "replicas": 101}, "kind"),
}


@pytest.mark.parametrize(("fields", "field"), BAD.values(), ids=BAD)
def test_what_cannot_be_written_is_bad_input(fields, field):
    with pytest.raises(BadInput) as raised:
        plan(P5, **fields)
    assert [each.field for each in raised.value.problems] == [field]


SCRIPTS = {
    "a script": (
        "cd /w && python t.py",
        P5,
        "cd /w && srun",
        "torchrun --nnodes=2 --nproc_per_node=8 --rdzv_backend=c10d",
    ),
    "Neuron's cores": ("t.py", "trn1.32xlarge", "srun", "torchrun --nnodes=2 --nproc_per_node=16 "),
    "accelerate, once a node": (
        "accelerate launch t.py",
        P5,
        "srun --kill-on-bad-exit bash -c 'accelerate",
        "=$SLURM_NODEID",
    ),
    "DeepSpeed without SSH": ("deepspeed t.py", P5, "srun --kill-on-bad-exit bash -c 'deepspeed", "--no_ssh"),
    "DeepSpeed over the user's SSH": ("deepspeed --hostfile h t.py", P5, "deepspeed --hostfile h t.py", ""),
    "LLaMA-Factory": ("lmf train c.yaml", P5, "srun", "env NNODES=2 NPROC_PER_NODE=8 NODE_RANK=$SLURM_NODEID"),
    "a launcher behind uv": ("uv run --no-sync accelerate launch t.py", P5, "uv run --no-sync srun", "'accelerate"),
    "one behind conda": ("conda run -n x trl sft", P5, "conda run -n x srun", "'trl sft --num_machines=2"),
    "a script behind timeout": ("timeout 4h python t.py", P5, "timeout 4h srun torchrun", '" t.py'),
    "the user's own srun": ("srun python t.py", P5, "srun python t.py", ""),
}


@pytest.mark.parametrize(("command", "name", "start", "part"), SCRIPTS.values(), ids=SCRIPTS)
def test_a_batch_scripts_launch_line(catalogue, command, name, start, part):
    line = launch_lines(command, 2, 8, catalogue.hardware(name))[0].splitlines()[-1]
    assert line.startswith(start) and part in line


@pytest.mark.parametrize("platform", ["kubernetes", "slurm"])
def test_it_asks_which_of_two_programs_trains(db, platform):
    asked = {"instance_type": P5, "platform": platform, "command": "python a.py && python b.py"}
    with pytest.raises(nodefit.BadInput, match=r"Which program trains: 'a.py' or 'b.py'"):
        nodefit.plan(**asked)
    assert nodefit.plan(accelerators=1, **asked).fits


@pytest.mark.parametrize("kind", [each for each in KINDS if each not in ("deployment", "rayjob")])
@pytest.mark.parametrize(
    ("command", "rank"), [("accelerate launch t.py", "--machine_rank="), ("deepspeed t.py", "--node_rank=")]
)
def test_a_launcher_of_the_user_s_own_is_told_of_its_peers_in_every_kind(db, kind, command, rank):
    manifest = nodefit.plan(instance_type=P5, replicas=2, kind=kind, command=command).manifest
    assert rank in manifest and "torchrun" not in manifest
    assert not {each.code for each in nodefit.check(manifest).findings if each.severity != "info"}


@pytest.mark.parametrize(
    "asked",
    [
        {"command": "python3 -m verl.trainer.main_ppo"},
        {"command": "accelerate launch --num_machines 1 t.py"},
        {"command": "accelerate launch --config_file z.yaml --num_processes 8 t.py"},
        {"command": "torchrun --standalone t.py"},
        {"command": "torchrun --master_addr localhost t.py"},
        {"command": "accelerate launch t.py", "kind": "rayjob"},
    ],
)
def test_pods_that_would_each_train_alone_are_warned_of(db, asked):
    assert "launcher_not_joined" in [each.code for each in nodefit.plan(instance_type=P5, replicas=2, **asked).findings]
