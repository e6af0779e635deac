"""Trainers' own commands and configs, as a question's train_config."""

import json
from pathlib import Path

import pytest

import nodefit
from planner.formats.trainers.given import read_given
from planner.sizing.llm.training.setup import OPTIMIZERS, Buckets

pytestmark = pytest.mark.usefixtures("db")
CASES = Path(__file__).parents[1] / "cases/training"
AXOLOTL, FACTORY, ZERO3 = (
    (CASES / each).read_text() for each in ("axolotl-qlora.yaml", "llamafactory-full.yaml", "zero3.json")
)
TRL = "trl sft --model_name_or_path Qwen/Qwen3-8B"
BASE = "base_model: Qwen/Qwen3-8B\n"
STAGE = "model_name_or_path: Qwen/Qwen3-8B\nstage: sft\nbf16: true\n"
FSDP = """distributed_type: FSDP
mixed_precision: bf16
num_processes: 8
fsdp_config: {fsdp_version: 2, fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP}"""
PLUGIN = "plugins: [axolotl.integrations.cut_cross_entropy.CutCrossEntropyPlugin]\n"

READ = {  # each from that trainer's source
    "TRL's defaults": (
        TRL,
        {"precision": "mixed", "micro_batch": 8, "sequence": 1024, "checkpointing": True, "fused_loss": True},
    ),
    "an older TRL's": (f"pip install trl==0.20.0 && {TRL}", {"checkpointing": False, "fused_loss": False}),
    "a bound on TRL": (f"pip install 'trl>=0.15,<0.22' && {TRL}", {"checkpointing": False, "fused_loss": False}),
    "a name that only an older TRL has": (
        f"{TRL} --torch_dtype bfloat16",
        {"precision": "bf16", "checkpointing": True, "fused_loss": False},
    ),
    "TRL's model_init_kwargs, which win": (
        f"""{TRL} --dtype bfloat16 --model_init_kwargs '{{"dtype": "float32"}}'""",
        {"precision": "mixed"},
    ),
    "TRL's padding": (f"{TRL} --max_length 1000 --pad_to_multiple_of 512", {"sequence": 1024}),
    "peft's": (
        f"{TRL} --use_peft",
        {"method": "lora", "lora_targets": ("q_proj", "v_proj"), "lora_rank": 16, "has_dropout": True},
    ),
    "DPO's": (
        TRL.replace("sft", "dpo") + " --use_peft",
        {"objective": "dpo", "fused_loss": False, "has_dropout": False},
    ),
    "a script on the Trainer": (
        "torchrun t.py --model_name_or_path Qwen/Qwen3-8B --bf16 --model-max-length=4096",
        {"checkpointing": False, "fused_loss": False, "sequence": 4096},
    ),
    "flags alone": ("--model_name_or_path Qwen/Qwen3-8B \\\n  --max_length 99", {"sequence": 99}),
    "a flag wins over the YAML": (
        ["trl sft --config c.yaml --max_length 9", "model_name_or_path: a/b\nmax_length: 5\ndtype: bfloat16"],
        {"sequence": 9, "precision": "bf16"},
    ),
    "accelerate upcasts for FSDP": ([f"{TRL} --dtype bfloat16", FSDP], {"strategy": "fsdp", "precision": "mixed"}),
    "but not a frozen base": ([f"{TRL} --dtype bfloat16 --use_peft", FSDP], {"precision": "bf16"}),
    "FSDP's older words": (f"{TRL} --fsdp 'shard_grad_op offload'", {"keeps_gathered": True, "offload": "all"}),
    "TRL's named config": (
        f"{TRL} --accelerate_config zero2",
        {"strategy": "zero2", "buckets": Buckets(5 * 10**8, 5 * 10**7)},
    ),
    "named in its YAML": ("model_name_or_path: a/b\naccelerate_config: zero1", {"strategy": "zero1"}),
    "accelerate's flags": (
        "accelerate launch --use_deepspeed --zero_stage 3 --offload_optimizer_device cpu "
        "sft.py --model_name_or_path a/b",
        {"strategy": "zero3", "offload": "optimizer"},
    ),
    "an optimizer": (f"{TRL} --optim paged_adamw_8bit", {"optimizer": OPTIMIZERS["paged_adamw_8bit"]}),
    "evaluation's own batch": (f"{TRL} --eval_strategy steps --per_device_train_batch_size 1", {"eval_batch": 8}),
    "Axolotl's defaults": (
        BASE,
        {"micro_batch": 1, "sequence": 512, "checkpointing": False, "fused_loss": False, "has_float32_ends": True},
    ),
    "its cut cross-entropy": (BASE + PLUGIN, {"fused_loss": True, "has_float32_ends": False}),
    "its FSDP1 is upcast": (BASE + "fsdp: [full_shard, auto_wrap]", {"strategy": "fsdp", "precision": "mixed"}),
    "its FSDP2 is not": (
        BASE + "fsdp_version: 2\nfsdp_config: {activation_checkpointing: true}",
        {"precision": "bf16", "checkpointing": True},
    ),
    "a config that it ships": (
        BASE + "deepspeed: deepspeed_configs/zero2.json",
        {"strategy": "zero2", "offload": "optimizer"},
    ),
    "LLaMA-Factory's defaults": (
        STAGE,
        {"method": "lora", "lora_rank": 8, "sequence": 2048, "micro_batch": 8, "checkpointing": True},
    ),
    "it upcasts what it trains": (STAGE + "finetuning_type: full", {"precision": "mixed"}),
    "unless told not to": (STAGE + "finetuning_type: full\npure_bf16: true", {"precision": "bf16"}),
    "its overrides": (
        ["llamafactory-cli train c.yaml cutoff_len=77 quantization_bit=4", STAGE],
        {"sequence": 77, "method": "qlora"},
    ),
    "its images": (STAGE + "template: qwen3_vl_nothink\nvideo_max_pixels: 16384", {"has_images": True}),
    "its neat packing": (STAGE + "neat_packing: true", {"mask": "given"}),
    "TRL joins what it packs": (f"{TRL} --packing --max_length 512", {"row": 8 * 512}),
    "or does not pad": (f"{TRL} --padding_free --max_length 512", {"row": 8 * 512}),
    "but not what it wraps": (f"{TRL} --packing --packing_strategy wrapped --max_length 512", {"row": 512}),
    "nor did an older TRL": (f"pip install trl==0.17.0 && {TRL} --packing", {"mask": ""}),
    "accelerate loads on every rank": ([TRL, FSDP], {"loading": "each_rank"}),
    "Axolotl's older word for offloading": (
        BASE + "gradient_checkpointing: offload",
        {"checkpointing": True, "offloads_activations": True},
    ),
    "LLaMA-Factory's": (STAGE + "use_unsloth_gc: true", {"offloads_activations": True}),
    "TRL's": (f"{TRL} --activation_offloading", {"offloads_activations": True}),
    "the ZeRO-3 that Axolotl ships for bf16": (
        BASE + "deepspeed: deepspeed_configs/zero3_bf16.json",
        {"zero_stage": 3},
    ),
    "two in one text": (f"{FACTORY}---\n{ZERO3}", {"strategy": "zero3", "offload": "optimizer"}),
}


@pytest.mark.parametrize(("texts", "fields"), READ.values(), ids=READ)
def test_each_trainer_has_its_own_defaults(texts, fields):
    job = read_given([texts] if isinstance(texts, str) else texts).job
    assert {name: getattr(job.training, name) for name in fields} == fields
    assert job.unmodelled == ()


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        (TRL, None),
        (f"{TRL} --num_processes 4", 4),
        (f"CUDA_VISIBLE_DEVICES=0,1 {TRL}", 2),
        ("torchrun --nnodes 2 --nproc-per-node 8 -m trl.scripts.sft --model_name_or_path a/b", 16),
        ("deepspeed --include localhost:0,1 sft.py --model_name_or_path a/b", 2),
        (f"{BASE}---\n{FSDP}", 8),
    ],
)
def test_a_launcher_counts_the_gpus(text, gpus):
    assert read_given([text]).gpus == gpus


@pytest.mark.parametrize("start", [f"{TRL} --model_revision ", f"{STAGE}model_revision: "])
@pytest.mark.parametrize(("given", "read"), [("main", None), ("main-v2", "main-v2"), ("v2", "v2")])
def test_a_revision_is_read_whole(start, given, read):
    assert read_given([start + given]).job.revision == read


def test_a_config_is_sized_as_the_same_fields_are():
    asked = {"instance_type": "p5.48xlarge", "gpus": 8}
    own = nodefit.llm(
        train_config=f"{TRL} --dtype bfloat16 --use_peft --lora_target_modules all-linear --lora_dropout 0", **asked
    )
    assert own.memory == nodefit.llm("Qwen/Qwen3-8B", method="lora", micro_batch=8, sequence=1024, **asked).memory


def test_the_cases_are_sized_and_say_how_they_were_read():
    qlora, full = nodefit.llm(train_config=AXOLOTL), nodefit.llm(train_config=[FACTORY, json.loads(ZERO3)])
    assert (qlora.fits, qlora.llm, qlora.length) == (True, "meta-llama/Llama-3.3-70B-Instruct", 4096)
    assert (full.fits, full.layout.arrangement) == (True, "ZeRO-3, optimizer offloaded")
    assert (
        "Read as Axolotl: SFT with QLoRA of rank 16"
        in {each.code: each.message for each in qlora.findings}["training_read"]
    )


def test_a_field_wins_and_a_config_is_never_sharded_unasked():
    asked = {"train_config": BASE, "instance_type": "p4d.24xlarge"}
    answer = nodefit.llm(**asked)
    assert answer.fits is False
    actions = [action.set for each in answer.findings for action in each.actions]
    assert {"strategy": "fsdp"} in actions
    assert all(nodefit.llm(**asked | each).fits for each in actions)


@pytest.mark.parametrize("text", [BASE, f"{STAGE}finetuning_type: full"])
def test_a_config_that_a_field_shards_is_no_longer_loaded_whole(text):
    memory = nodefit.llm(train_config=text, strategy="zero3", gpus=16, instance_type="p5.48xlarge", sequence=512).memory
    assert memory.parts["weights"] == pytest.approx(2 * 8_190_735_360 / 16 / 2**20, abs=1)


def test_deepspeed_s_config_alone_adds_to_the_fields():
    answer = nodefit.llm("qwen3-8b", train_config=ZERO3, gpus=4, instance_type="g6e.12xlarge")
    assert (answer.fits, answer.layout.strategy, "optimizer" in answer.memory.parts) == (True, "zero3", False)


def test_the_trainer_leaves_fsdp_s_gradients_whole_while_batches_accumulate():
    command = f"{TRL} --fsdp --dtype bfloat16 --bf16 false --per_device_train_batch_size 1 --num_processes 8"
    one, four = (
        nodefit.llm(train_config=f"{command} --gradient_accumulation_steps {each}", instance_type="p5.48xlarge")
        for each in (1, 4)
    )
    assert (four.memory.peak_mib - one.memory.peak_mib) * 2**20 == pytest.approx(2 * one.parameters, rel=0.01)
    assert "training_gradients_whole" in [each.code for each in four.findings]


@pytest.mark.parametrize(
    ("texts", "named"),
    [
        (BASE + "context_parallel_size: 2", "context_parallel_size"),
        (BASE + "a_new_trick: true", "a_new_trick"),
        (BASE + "optimizer: muon", "the optimizer 'muon'"),
        (BASE + "deepspeed: deepspeed_configs/zero3.json", "ZeRO-3 in float32"),
        (BASE + "gradient_checkpointing: offload_disk", "activation_offloading of 'disk'"),
        (BASE + "adapter: qlora\nfsdp_version: 2\nfsdp_config: {cpu_ram_efficient_loading: true}", "Axolotl refuses"),
        ([STAGE + "quantization_bit: 4", FSDP], "QLoRA under FSDP2"),
        (STAGE + "freeze_vision_tower: false", "training the vision tower"),
        (STAGE + "template: qwen2_vl\nimage_max_pixels: 262144", "image_max_pixels"),
        (STAGE + "template: qwen3_vl\nimage_max_pixels: 262144\nenable_liger_kernel: true", "image_max_pixels"),
        (STAGE + "use_galore: true", "use_galore"),
        (FACTORY, "the missing 'zero3.json'"),
        (f"{TRL} --max_length $LENGTH", "a variable in max_length"),
        (f"{TRL} $MORE", "a variable"),
        (f"""{TRL} --gradient_checkpointing_kwargs '{{"every_n_layers": 4}}'""", "every_n_layers"),
        (f"""{TRL} --dataset_kwargs '{{"skip_prepare_dataset": true}}'""", "skip_prepare_dataset"),
        ("model_name_or_path: Qwen/Qwen3-8B\nmax_length: null", "a max_length of none"),
        ([TRL, '{"zero_optimization": {"stage": 3, "zero_hpz_partition_size": 8}}'], "zero_hpz_partition_size"),
        ([TRL, "distributed_type: FSDP"], "TRANSFORMER_BASED_WRAP"),
    ],
)
@pytest.mark.parametrize("instance_type", ["g5.xlarge", "p6-b200.48xlarge"])
def test_a_setting_that_is_not_modelled_is_named_and_leaves_no_verdict(texts, named, instance_type):
    answer = nodefit.llm(train_config=texts, instance_type=instance_type)
    assert (answer.fits, answer.options, named in answer.summary) == (None, (), True)
    assert answer.memory.peak_mib


def test_settings_that_bear_on_nothing_are_passed_over():
    more = "wandb_project: x\nlearning_rate: 2e-4\nsaves_per_epoch: 1\ntf32: true\nnum_proc: 4\ns3_bucket: b\n"
    more += "fp8: false\ntensor_parallel_size: 1\nlora_model_dir:\n"
    assert nodefit.llm(train_config=AXOLOTL + more).memory == nodefit.llm(train_config=AXOLOTL).memory


def test_kernels_can_only_help_so_a_fit_stands_and_a_miss_is_doubted():
    config = f"{BASE}adapter: lora\nsequence_len: 8192\nliger_rms_norm: true"
    fits, misses = (nodefit.llm(train_config=config, instance_type=each) for each in ("p5en.48xlarge", "g5.xlarge"))
    assert (fits.fits, misses.fits) == (True, None)
    assert "training_kernels" in [each.code for each in fits.findings]


def test_a_packed_batch_needs_its_mask_unless_attention_is_flash():
    """TRL joins 16 samples of 8,192 into one row. Its mask has a boolean and a 16-bit number for each pair: 48 GiB."""
    command = "trl sft --model_name_or_path Qwen/Qwen3-0.6B --dtype bfloat16 --max_length 8192"
    command += " --per_device_train_batch_size 16"
    flags = ("", "--packing", "--packing --attn_implementation flash_attention_2")
    answers = [nodefit.llm(train_config=f"{command} {each}", instance_type="g6e.8xlarge") for each in flags]
    assert [each.fits for each in answers] == [True, False, True]


@pytest.mark.parametrize(
    "text",
    ["base_model: {}\nadapter: lora\nlora_target_linear: true", "model_name_or_path: {}\nstage: sft\nbf16: true"],
)
def test_a_plan_adapts_no_experts_where_the_config_s_trainer_would_not(text):
    answer = nodefit.llm(train_config=text.format("Qwen/Qwen3-30B-A3B"), micro_batch=1, instance_type="p5en.48xlarge")
    command = answer.layout.plan["command"]
    assert set(read_given([command]).job.training.lora_targets) == {"q_proj", "k_proj", "v_proj", "o_proj"}
    assert nodefit.llm(train_config=command, instance_type="p5en.48xlarge").memory == answer.memory


@pytest.mark.parametrize(
    "config",
    [
        f"{BASE}rl: dpo\nfsdp_version: 2\nfsdp_config: {{activation_checkpointing: true}}\nsequence_len: 2048",
        "base_model: meta-llama/Llama-3.3-70B-Instruct\nadapter: qlora\nqlora_sharded_model_loading: true\n"
        "fsdp: [full_shard]\nfsdp_config: {fsdp_cpu_ram_efficient_loading: true}\ngradient_checkpointing: true",
    ],
)
def test_no_option_has_a_plan_that_fits_only_under_the_config_s_own_trainer(config):
    """TRL gathers DPO's reference whole, and loads a 4-bit model whole. Axolotl does neither."""
    options = nodefit.llm(train_config=config).options
    assert {nodefit.plan(**each.plan).gates["gpu_memory"].state for each in options} == {"passes"}
    asked = nodefit.llm(train_config=config, instance_type="p4d.24xlarge")
    assert asked.fits and any("Its plan starts TRL" in each.message for each in asked.findings)


def test_of_another_trainer_only_the_weights_are_weighed():
    command = "python3 -m verl.trainer.main_ppo actor_rollout_ref.model.path=Qwen/Qwen3-32B"
    assert [nodefit.llm(train_config=command, instance_type=each).fits for each in ("g5.xlarge", "p5.48xlarge")] == [
        False,
        None,
    ]


@pytest.mark.parametrize(
    ("texts", "said"),
    [
        (BASE + "micro_batch_size: many", "micro_batch_size must be a number from 1"),
        (BASE + "gradient_checkpointing: [1]", "must be true or false"),
        (BASE + "a: [", "Line "),
        ("apiVersion: v1\nkind: Pod", "a manifest"),
        ('{"model_type": "llama"}', "llm_config"),
        ("hello", "No trainer's settings"),
        (" ", "empty"),
        ("configs/a.yaml", "a file's name"),
        ("axolotl train a.yaml", "the missing 'a.yaml'. Give that too"),
        ([AXOLOTL, FACTORY], "more than one job"),
    ],
)
def test_bad_input_says_what_is_wrong(texts, said):
    with pytest.raises(nodefit.BadInput, match=said) as raised:
        nodefit.llm(train_config=texts)
    assert raised.value.problems[0].field == "train_config"


def test_a_model_is_asked_for_where_no_config_is_missing():
    with pytest.raises(nodefit.BadInput, match="Name a model"):
        nodefit.llm(train_config="distributed_type: FSDP")


def test_a_folder_s_model_is_asked_for():
    with pytest.raises(nodefit.BadInput, match=r"a folder. Name the model"):
        nodefit.llm(train_config="base_model: /fsx/ours")
    assert nodefit.llm("qwen3-0.6b", train_config="base_model: /fsx/ours").fits


def test_nothing_but_the_sizing_comes_out_of_a_config():
    answer = nodefit.llm(train_config=f"HF_TOKEN=hf_s3cret {TRL} --hub_token s3cret --use_peft --run_name s3cret")
    assert answer.options and "s3cret" not in answer.model_dump_json()
