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


@pytest.mark.parametrize(
    ("launcher", "state"),
    [
        ("srun torchrun --nnodes $SLURM_NNODES --nproc_per_node 8 -m trl.scripts.sft", "passes"),
        ("srun torchrun --standalone --nproc_per_node 8 -m trl.scripts.sft", "fails"),
        ("srun accelerate launch --num_machines 4 --num_processes 32 sft.py", "passes"),
        ("srun accelerate launch --num_machines 1 --num_processes 32 sft.py", "fails"),
        ("srun accelerate launch sft.py", "unknown"),
    ],
)
def test_a_model_is_sharded_only_over_the_ranks_that_its_launcher_joins(launcher, state):
    flags = "--model_name_or_path Qwen/Qwen2.5-72B-Instruct --per_device_train_batch_size 1"
    flags += """ --deepspeed '{"zero_optimization": {"stage": 3}}'"""
    assert gate(script(f"{launcher} {flags}", 4), instance_type="p5.48xlarge")[0] == state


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
