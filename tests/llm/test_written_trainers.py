"""What is written for training reads back as what was sized, and passes its own check."""

import json
import random
import shlex

import pytest
import yaml

import nodefit
from planner.formats.trainers.settings import flags_of
from tests import trained_families
from tests.manifests.test_written import KINDS

pytestmark = pytest.mark.usefixtures("db")
MODELS = (
    "qwen3-0.6b",
    "qwen3-8b",
    "llama-3.1-8b",
    "gemma-3-4b",
    "phi-4",
    "qwen3-30b-a3b",
    "llama-3.3-70b",
    "gpt-oss-20b",
    "qwen3.5-9b",
    "qwen3-8b-fp8",
)
CHOICES = {
    "method": ["full", "lora", "qlora"],
    "precision": [None, "mixed"],
    "micro_batch": [None, 4],
    "sequence": [512, None, 8192],
    "accumulation": [None, 8],
    "checkpointing": [None, None, False],
    "fused_loss": [None, True, False],
    "optimizer": [None, "adamw_8bit"],
    "objective": [None, None, "dpo"],
    "lora_rank": [None, 64],
    "platform": [None, None, "slurm"],
}
ENGINES = [(None, None)] * 4 + [(each, None) for each in ("ddp", "fsdp", "zero1", "zero2", "zero3")]
ENGINES += [(None, "optimizer"), (None, "all"), ("fsdp", "all"), ("zero3", "optimizer")]


@pytest.mark.standalone
@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.long) for each in range(1, 4))])
def test_for_random_questions_the_command_reads_back_and_its_file_passes(seed):
    chance, written = random.Random(seed), 0
    for _ in range(50):
        asked = {name: chance.choice(values) for name, values in CHOICES.items()}
        asked["strategy"], asked["offload"] = chance.choice(ENGINES)
        answer = nodefit.llm(chance.choice(MODELS), **asked)
        if not answer.options:
            continue
        written, option = written + 1, chance.choice(answer.options)
        again = nodefit.llm(train_config=option.plan["command"], instance_type=option.instance_type)
        assert (again.layout.needed_mib, again.layout.gpus, again.fits) == (option.needed_mib, option.gpus, True), asked
        plan = nodefit.plan(platform=option.platform, **option.plan)
        checked = nodefit.check(
            plan.script if option.platform == "slurm" else plan.manifest, instance_type=option.instance_type
        )
        assert (checked.gates["gpu_memory"].state, checked.fits) == ("passes", True), (asked, checked.summary)
        assert (
            f"needs {option.needed_mib / 1024:.{1 if option.needed_mib < 102400 else 0}f} of"
            in checked.gates["gpu_memory"].reason
        )
    assert written >= 30  # the rest fit nowhere, or have an optimizer that FSDP refuses


@pytest.mark.parametrize("kind", [each for each in KINDS if each not in ("deployment", "rayjob")])
def test_on_several_nodes_every_kind_passes_its_check_with_the_same_figure(kind):
    layout = nodefit.llm("qwen3-32b", strategy="zero3", gpus=16, instance_type="p5.48xlarge").layout
    plan = nodefit.plan(**layout.plan | {"kind": kind})
    gate = nodefit.check(plan.manifest).gates["gpu_memory"]
    assert gate.state == "passes"
    assert gate.reason.startswith(f"Training Qwen/Qwen3-32B on 16 GPUs needs {layout.needed_mib / 1024:.1f}")
    assert plan.manifest.count("mountPath: /weights") == plan.manifest.count("mountPath: /dev/shm")


def container(**asked):
    plan = nodefit.plan(**nodefit.llm(**asked).layout.plan)
    return plan, list(yaml.safe_load_all(plan.manifest))[-1]["spec"]["template"]["spec"]["containers"][0]


def test_fsdp_in_bf16_is_written_without_the_flag_that_would_make_it_float32():
    asked = {"llm": "Llama-3.3-70B-Instruct", "sequence": 4096, "instance_type": "p5en.48xlarge", "gpus": 8}
    command = nodefit.llm(**asked).layout.plan["command"]
    assert "--bf16 false" in command
    upcast = nodefit.llm(train_config=command.replace("--bf16 false", "--bf16 true"), instance_type="p5en.48xlarge")
    assert upcast.memory.peak_mib > upcast.memory.available_mib and not upcast.fits


def test_the_manifest_installs_what_its_image_lacks_and_has_room_for_checkpoints():
    plan, own = container(llm="qwen3-8b", strategy="zero3", optimizer="adamw_8bit", gpus=8, instance_type="p5.48xlarge")
    assert own["image"] == "huggingface/trl:1.14.2"
    assert own["command"][2].startswith("pip install -q bitsandbytes==0.51.0 deepspeed==0.19.2 && torchrun")
    assert int(own["resources"]["requests"]["ephemeral-storage"][:-2]) > (2 + 2 * 8) * 8.19e9 / 2**30
    assert "dataset_assumed" in [each.code for each in plan.findings]


def test_real_work_that_would_be_lost_with_its_pod_is_warned_of_and_a_claim_keeps_it():
    asked = {"llm": "qwen3-8b", "method": "lora", "dataset": "our/chats"}
    plan, own = container(**asked)
    assert "our/chats" in own["command"]
    assert [each.code for each in plan.findings if each.severity == "warning"] == ["training_output_lost"]
    plan, own = container(weights_claim="runs", **asked)
    assert "claimName: runs" in plan.manifest and "ephemeral-storage" not in plan.manifest
    assert "training_output_lost" not in [each.code for each in plan.findings]


def test_a_dataset_s_name_stays_one_word():
    command = nodefit.llm("qwen3-8b", dataset="a b; $(reboot)").layout.plan["command"]
    assert "--dataset_name 'a b; $(reboot)' " in command


def test_a_checkpoint_that_trl_refuses_is_read_from_a_16_bit_copy():
    assert "/models/Qwen3-8B-FP8-bf16" in container(llm="qwen3-8b-fp8", method="lora")[1]["command"]
    assert "pip uninstall -qy kernels" in container(llm="gpt-oss-20b", method="lora")[1]["command"][2]


@pytest.mark.standalone
def test_every_family_s_commands_are_those_that_the_real_trainer_ran():
    written = {title: trained_families.written(case) for title, case in trained_families.cases().items()}
    assert written == json.loads(trained_families.RECORD.read_text())


def test_a_plan_trains_once_on_the_data_unless_trl_s_own_settings_say_otherwise():
    own = "trl sft --model_name_or_path Qwen/Qwen3-8B --use_peft --dataset_name a/b --dataset_config c --packing"
    own += " --learning_rate 2e-4 --lora_alpha 8 --eos_token '<|im_end|>' --seed '1; reboot'"
    plain, kept, other = (
        flags_of(shlex.split(nodefit.llm(**asked).options[0].plan["command"]))[0]
        for asked in (
            {"llm": "Qwen3-8B", "method": "lora"},
            {"train_config": own},
            {"train_config": own, "dataset": "d/e"},
        )
    )
    names = ("num_train_epochs", "dataset_config", "packing", "learning_rate", "lora_alpha", "eos_token", "seed")
    assert [plain.get(each) for each in names] == ["1", None, None, None, "32", None, None]
    assert [kept.get(each) for each in names] == [None, "c", "True", "2e-4", "8", "<|im_end|>", None]
    assert "dataset_config" not in other


def warned(**asked):
    return [each.code for each in nodefit.llm("Qwen3-8B", **asked).findings if each.severity == "warning"]


def test_what_the_pod_lacks_is_warned_of():
    assert warned(method="lora", dataset="/data/mine", weights_claim="c") == ["dataset_assumed"]
    assert warned(method="lora", dataset="/weights/mine", weights_claim="c") == []
    assert warned(gpus=16, instance_type="p5.48xlarge") == ["image_assumed"]


def test_dpo_of_all_weights_keeps_them_in_float32_as_trl_does():
    assert "--dtype float32" in nodefit.llm("Qwen3-8B", objective="dpo").options[0].plan["command"]
    assert warned(objective="dpo") == []
    assert warned(objective="dpo", precision="bf16", strategy="fsdp") == ["training_rounds_updates"]


def test_several_nodes_come_before_one_only_if_they_save_a_tenth():
    ranked, spanning = (
        nodefit.llm("Qwen3-8B", objective="dpo", **each) for each in ({}, {"instance_type": "p4d.24xlarge"})
    )
    first, cheaper = ranked.options[0], spanning.options[0]
    assert (first.nodes, cheaper.nodes) == (1, 2) and "spanning_left_out" in [each.code for each in ranked.findings]
    assert 0.9 < cheaper.cost_per_billion_tokens / first.cost_per_billion_tokens < 1
