"""The gates of manifests and batch scripts that train a model."""

import json
import textwrap

import pytest
from typer.testing import CliRunner

import nodefit
from planner.cli.app import application
from planner.cli.trainer_files import named_files
from tests.llm.test_trainer_configs import AXOLOTL, CASES, FACTORY, ZERO3

pytestmark = pytest.mark.usefixtures("db")
LORA = "--model_name_or_path Qwen/Qwen3-8B --use_peft --dtype bfloat16 --per_device_train_batch_size 1"


def job(command, instance_type="g5.2xlarge", gpus=1, memory="24Gi", files=None, more=""):
    mounted = "volumeMounts: [{name: c, mountPath: /etc/train}]" if files else ""
    volumes = "volumes: [{name: c, configMap: {name: settings}}]" if files else ""
    text = f"""
    apiVersion: v1
    kind: Pod
    metadata: {{name: train}}
    spec:
      nodeSelector: {{node.kubernetes.io/instance-type: {instance_type}}}
      {volumes}
      containers:
        - name: main
          image: trainer
          command: [bash, -c, {json.dumps(command)}]
          resources: {{limits: {{nvidia.com/gpu: {gpus}, memory: {memory}{more}}}}}
          {mounted}
    """
    held = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": files}
    return textwrap.dedent(text) + f"\n---\n{json.dumps(held)}\n" * bool(files)


def script(line, nodes=1, gpus=8):
    return f"#!/bin/bash\n#SBATCH --nodes={nodes}\n#SBATCH --gpus-per-node={gpus}\n#SBATCH --exclusive\n{line}\n"


def gate(text, name="gpu_memory", **more):
    found = nodefit.check(text, **more).gates[name]
    return found.state, *(code for code in found.codes if code not in ("llm_settings_assumed", "node_disk_unknown"))


def test_the_cases_fail():
    assert gate((CASES / "train-70b-on-one-l4.yaml").read_text()) == ("fails", "gpu_memory_short")
    answer = nodefit.check((CASES / "accelerate-16-on-4.sbatch").read_text(), instance_type="g5.12xlarge")
    assert (
        answer.summary
        == "Does not fit. With --num_processes 16, accelerate starts 16 processes, and each node has 4 GPUs."
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"trl sft {LORA}", ("passes",)),
        (f"python -m trl.scripts.sft {LORA}", ("passes",)),
        (f"trl sft {LORA} --dtype float32", ("fails", "gpu_memory_short")),
        (f"trl sft {LORA} --max_length 65536", ("unknown", "gpu_memory_short", "gpu_memory_tight")),
        (f"trl sft {LORA} --max_length 65536 --packing", ("fails", "gpu_memory_short")),
        (f"pip install trl==1.14.2; trl sft {LORA} --torch_dtype bfloat16", ("unchecked", "training_not_modelled")),
        (f"trl sft {LORA} --use_lora", ("unchecked", "training_not_modelled")),
        (f"trl sft {LORA} --push_to_hub $MORE", ("unchecked", "training_not_modelled")),
        (f"trl sft {LORA} --chat_template_path Qwen/Qwen3-0.6B", ("unchecked", "training_not_modelled")),
        (f"trl sft {LORA} --chat_template_path own.jinja", ("passes",)),
        (f"trl sft {LORA} --model_name_or_path google/gemma-3-4b-it", ("passes", "training_text_only")),
        (f"python online_dpo.py {LORA}", ("unchecked",)),
        (f"trl sft {LORA} --use_dora", ("unchecked", "training_not_modelled")),
        (f"if [ -f x ]; then trl sft {LORA} --dtype float32; fi", ("unknown", "gpu_memory_short")),
        ("python train.py --model_name_or_path Qwen/Qwen3-8B --bf16", ("unknown", "gpu_memory_short")),
        ("python train.py --model_name_or_path Qwen/Qwen2.5-72B-Instruct --bf16", ("fails", "weights_too_large")),
        ("python train.py --model_name_or_path Qwen/Qwen3-0.6B --bf16 --per_device_train_batch_size 1", ("unchecked",)),
        ("trl grpo --model_name_or_path Qwen/Qwen2.5-72B-Instruct", ("fails", "weights_too_large")),
        (
            "python3 -m verl.trainer.main_ppo actor_rollout_ref.model.path=Qwen/Qwen3-32B",
            ("fails", "weights_too_large"),
        ),
        ("python3 -m verl.trainer.main_ppo actor_rollout_ref.model.path=Qwen/Qwen3-0.6B", ("unchecked",)),
        ("torchrun pretrain_gpt.py --tokenizer-model Qwen/Qwen3-32B --num-layers 64", ("fails", "weights_too_large")),
        ("torchrun pretrain_gpt.py --tokenizer-model Qwen/Qwen3-32B --num-layers 4", ("unchecked",)),
        ("axolotl train missing.yml", ("unchecked", "training_not_modelled")),
        ("deepspeed --num_gpus 2 t.py", ("fails", "processes_above_gpus")),
        (f"echo trl sft {LORA} --dtype float32", ("unchecked",)),
    ],
)
def test_only_what_is_certain_is_a_verdict(command, expected):
    state, *codes = gate(job(command))
    assert (state, *(each for each in codes if each != "llm_change_fits")) == expected


def test_a_model_that_was_not_checked_is_amber_and_a_plain_script_is_not():
    assert nodefit.check(job("axolotl train missing.yml")).summary.endswith("Its model was not checked.")
    assert nodefit.check(job("torchrun train.py --model resnet50")).summary.startswith("Fits. ")


def test_a_failure_says_what_would_fit():
    findings = nodefit.check(job(f"trl sft {LORA} --dtype float32")).findings
    assert "It fits with bf16 weights, or with QLoRA." in [each.message for each in findings]


def test_configs_are_read_from_a_config_map_a_here_document_or_the_question():
    asked = {"instance_type": "g6e.12xlarge", "gpus": 4, "memory": "300Gi"}
    files = {"c.yaml": FACTORY, "zero3.json": ZERO3}
    written = f"cat > c.yaml <<EOF\n{FACTORY}EOF\ncat <<'J' > zero3.json\n{ZERO3.strip()}\nJ\nlmf train c.yaml"
    assert gate(job("cd /etc/train && lmf train c.yaml", files=files, **asked)) == ("passes",)
    assert gate(job(written, **asked)) == ("passes",)
    assert gate(job("lmf train /workspace/c.yaml", **asked), configs=files) == ("passes",)
    assert gate(job("lmf train c.yaml", **asked), configs=f"{FACTORY}---\n{ZERO3}") == ("passes",)


def test_the_host_holds_what_is_offloaded_loaded_and_saved():
    def host(command, memory, more=""):
        return gate(job(command, "g6e.12xlarge", 4, memory, {"c.yaml": FACTORY, "zero3.json": ZERO3}, more), "host")

    room = ", ephemeral-storage: 400Gi"
    assert host("lmf train /etc/train/c.yaml", "300Gi", room) == ("passes",)
    assert host("lmf train /etc/train/c.yaml", "100Gi", room) == ("fails", "host_memory_short")
    assert host("lmf train /etc/train/c.yaml", "300Gi", ", ephemeral-storage: 100Gi") == (
        "unchecked",
        "weights_beyond_disk",
    )
    assert host("lmf train /etc/train/c.yaml", "300Gi", ", ephemeral-storage: 20Gi") == ("fails", "weights_beyond_disk")
    assert host(f"trl sft {LORA}", "32Gi", room) == ("passes",)  # its files are mapped
    assert host(f"trl sft {LORA} --dtype float32", "64Gi", room) == ("unknown", "host_memory_short")


def test_the_host_holds_offloaded_activations_and_they_never_fail_it_for_certain():
    """Qwen3-8B's 36 layers each keep 4,096 numbers of 32,768 tokens: 9 GiB, and up to twice that when pinned."""
    line = f"trl sft {LORA} --max_length 32768"
    asked = {"instance_type": "g6e.4xlarge", "memory": "16Gi", "more": ", ephemeral-storage: 100Gi"}
    assert gate(job(line, **asked), "host") == ("passes",)
    assert gate(job(f"{line} --activation_offloading", **asked), "host") == ("unchecked", "host_memory_short")
    assert gate(job(f"{line} --activation_offloading", **asked | {"memory": "32Gi"}), "host") == ("passes",)


@pytest.mark.parametrize(
    ("launcher", "state"),
    [
        ("srun torchrun --nnodes $SLURM_NNODES --nproc_per_node 8 -m trl.scripts.sft", "passes"),
        ("srun torchrun --standalone --nproc_per_node 8 -m trl.scripts.sft", "fails"),
        ("srun accelerate launch --num_machines 4 --num_processes 32 sft.py", "passes"),
        ("srun accelerate launch --num_machines 1 --num_processes 32 sft.py", "fails"),
        ("srun accelerate launch sft.py", "unknown"),
        ("srun accelerate launch --num_processes 32 sft.py", "unchecked"),
        ("srun bash -c 'torchrun --nnodes 4 --nproc_per_node 8 -m trl.scripts.sft \"$@\"' --", "unchecked"),
        ("srun torchrun --nnodes 8 --nproc_per_node 8 -m trl.scripts.sft", "unchecked"),
        ("torchrun --nnodes 4 --nproc_per_node 8 -m trl.scripts.sft", "unchecked"),
        ("CUDA_VISIBLE_DEVICES=0,1 srun torchrun --nnodes 4 --nproc_per_node gpu -m trl.scripts.sft", "fails"),
    ],
)
def test_a_model_is_sharded_only_over_the_ranks_that_its_launcher_joins(launcher, state):
    flags = "--model_name_or_path Qwen/Qwen2.5-72B-Instruct --per_device_train_batch_size 1"
    flags += """ --deepspeed '{"zero_optimization": {"stage": 3}}'"""
    assert gate(script(f"{launcher} {flags}", 4), instance_type="p5.48xlarge")[0] == state


SFT = "-m trl.scripts.sft --model_name_or_path Qwen/Qwen3-8B --per_device_train_batch_size 1"
SFT += """ --deepspeed '{"zero_optimization": {"stage": 3}}'"""


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (f"accelerate launch --multi_gpu {SFT}", "on 8 GPUs"),
        (f"CUDA_VISIBLE_DEVICES=0,1,2,3 accelerate launch {SFT}", "on 4 GPUs"),
        (f"export CUDA_VISIBLE_DEVICES=0,1,2,3\ndeepspeed --module {SFT[3:]}", "on 4 GPUs"),
        (f"CUDA_VISIBLE_DEVICES=0,1 deepspeed --num_gpus 8 --module {SFT[3:]}", "on 8 GPUs"),
        (f"accelerate launch --gpu_ids 0,1,2,3 {SFT}", "on 4 GPUs"),
        (f"srun --gres=gpu:4 accelerate launch {SFT}", "on 4 GPUs"),
        (f"env CUDA_VISIBLE_DEVICES=3 python -m trl.scripts.sft {LORA}", "on 1 GPU"),
        (f"CUDA_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node 8 {SFT}", "CUDA_VISIBLE_DEVICES leaves it 2 GPUs"),
        ("CUDA_VISIBLE_DEVICES=0 vllm serve Qwen/Qwen3-8B -tp 2", "CUDA_VISIBLE_DEVICES leaves it 1 GPU"),
        ("#SBATCH --ntasks-per-node=8\nsrun bash -c 'torchrun --nproc_per_node 8 t.py'", "64 processes for 8 GPUs"),
        (f"#SBATCH --ntasks-per-node=8\nsrun -n1 torchrun --nproc_per_node 8 {SFT}", "on 8 GPUs"),
        (f"#SBATCH --ntasks-per-node=8\ntorchrun --nproc_per_node 8 {SFT}", "on 8 GPUs"),
        (f"srun deepspeed --num_nodes 4 --module {SFT[3:]}", "the job has 1 node"),
    ],
)
def test_a_program_has_only_the_gpus_that_it_is_left(line, said):
    assert said in nodefit.check(script(line), instance_type="p5.48xlarge").gates["gpu_memory"].reason


def test_processes_that_nothing_joins_are_not_one_training():
    asked = {"instance_type": "g6e.4xlarge"}
    assert gate(script(f"python {SFT}", 8, 1), **asked)[0] == "fails"
    assert gate(script(f"srun python {SFT}", 8, 1), **asked)[0] == "unknown"
    assert gate(script(f"mpirun python {SFT}", 8, 1), **asked)[0] == "passes"


def test_a_launcher_waits_for_pods_that_its_job_lacks():
    manifest = nodefit.plan(instance_type="p5.48xlarge", replicas=2, kind="job", command=f"python {SFT}").manifest
    assert gate(manifest) == ("passes",)
    assert gate(manifest.replace("--nnodes=2", "--nnodes=4")) == ("unchecked", "launcher_not_joined")


@pytest.mark.parametrize(
    ("launcher", "state"),
    [
        ("accelerate launch --multi_gpu", "fails"),
        ("accelerate launch", "unknown"),
        ("ACCELERATE_USE_FSDP=true torchrun --nproc_per_node 8", "unknown"),
    ],
)
def test_a_config_outside_the_command_may_shard_the_model(launcher, state):
    line = f"{launcher} -m trl.scripts.sft --model_name_or_path Qwen/Qwen3-8B --packing"
    assert gate(script(line), instance_type="p4d.24xlarge")[0] == state


def run(*words):
    return CliRunner().invoke(application(), [*map(str, words)])


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name, text in {
        ".git/HEAD": "",
        "configs/qlora.yml": AXOLOTL,
        "configs/full.yaml": FACTORY,
        "configs/zero3.json": ZERO3,
        "scripts/run.sh": "axolotl train /workspace/configs/qlora.yml",
        "secrets.json": '{"token": "s3cret"}',
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_command_follows_a_script_to_its_config_in_the_repository(repository):
    (repository / "scripts/job.sbatch").write_text(script("cat secrets.json; srun bash scripts/run.sh", gpus=1))
    small, large = (run("check", ".", "--instance-type", each) for each in ("g5.2xlarge", "p5.4xlarge"))
    assert (small.exit_code, "gpu_memory_short" in small.output) == (1, True)
    assert (large.exit_code, "GPU memory: passes" in large.output) == (0, True)
    assert list(named_files("scripts/job.sbatch", "secrets.json configs/zero3.json")) == ["configs/zero3.json"]


def test_a_config_map_may_be_in_another_file(repository):
    pod, held = job("axolotl train /etc/train/own.yml", files={"own.yml": AXOLOTL}).split("\n---\n")
    (repository / "pod.yaml").write_text(pod)
    (repository / "map.json").write_text(held)
    assert "gpu_memory_short" in run("check", ".").output


def test_the_command_sizes_a_file_with_the_config_that_it_names(repository):
    result = run("llm", "configs/full.yaml", "--instance-type", "g6e.12xlarge")
    assert (result.exit_code, "ZeRO-3, optimizer offloaded" in result.output, "s a step" in result.output) == (
        0,
        True,
        True,
    )
    assert run("llm", "qwen3-0.6b", "configs/zero3.json", "--json").output.count('"strategy": "zero3"') > 1
    assert run("llm", "--train-config", f"trl sft {LORA}").exit_code == 0


TRAIN, SERVE = f"trl sft {LORA}", "vllm serve Qwen/Qwen3-8B --max-model-len 4096"


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} & {TRAIN}; wait",
        f"{TRAIN} >a.log 2>&1 &\nnohup {TRAIN} >b.log &\nwait",
        f"(cd a && {TRAIN}) & bash -c '{TRAIN}'",
        f"{SERVE} & sleep 60; {TRAIN}",
        f"{SERVE} & {SERVE} --port 8001",
        f"CUDA_VISIBLE_DEVICES=0 {TRAIN} & CUDA_VISIBLE_DEVICES=0 {TRAIN}",
        f"for seed in 1 2; do {TRAIN} & done; wait",
        f"run() {{ {TRAIN}; }}; run & run & wait",
        f"run() {{ {TRAIN} & }}; run; run; wait",
        f"run() {{ {TRAIN}; }}; for seed in 1 2; do run & done",
        f"for seed in 1 2; do {TRAIN} & done; wait; for a in b; do wait; done",
        "bash /etc/train/run.sh & bash /etc/train/run.sh",
    ],
)
def test_two_models_at_once_on_one_gpu_do_not_fit_as_one(command):
    """Qwen3-8B's 16-bit weights are 15.3 GiB, so two copies are more than an A10G has."""
    text = job(command, files={"run.sh": TRAIN})
    assert gate(text)[0] == "unknown" and "gpus_shared_by_programs" in gate(text)
    assert nodefit.check(text).fits is None


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} 2>&1 && {TRAIN} &>log",
        f"{TRAIN} & wait; {TRAIN}",
        f"{TRAIN} & wait $!; {TRAIN} & wait $!",
        f"{TRAIN}; {SERVE} & wait",
        f"nvidia-smi -l 5 & {TRAIN}",
        f"{SERVE} & python benchmark_serving.py --model Qwen/Qwen3-8B",
        f"for seed in 1 2; do {TRAIN} & wait; done",
        f"run() {{ {SERVE}; }}; run & wait",
        f"run() {{ {SERVE} & }}; run; wait",
    ],
)
def test_models_in_turn_each_have_the_gpu(command):
    assert gate(job(command))[0] == "passes"


def test_programs_with_their_own_gpus_share_only_the_host():
    text = job(f"CUDA_VISIBLE_DEVICES=0 {TRAIN} & env CUDA_VISIBLE_DEVICES=1 {TRAIN}", "g5.12xlarge", 2)
    assert (gate(text)[0], gate(text, "host")[0]) == ("passes", "unchecked")
    assert "Several programs run at once" in nodefit.check(text).gates["host"].reason


@pytest.mark.parametrize(("flag", "state"), [("--exact", "passes"), ("--overlap", "unknown")])
def test_steps_share_gpus_only_where_they_overlap(flag, state):
    step = f"srun {flag} --gpus=1 {TRAIN} &\n"
    assert gate(script(f"{step}{step}wait", gpus=4), instance_type="g5.12xlarge")[0] == state
