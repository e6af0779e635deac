"""From a model's name to ranked layouts, and what is offered when it does not fit."""

import json
import random
import shlex

import pytest

import nodefit
from planner.catalogue.llms import entries
from tests.service.conftest import EXAMPLES

pytestmark = pytest.mark.usefixtures("db")
ROUTE = "/api/v1/plans/llm/"


def codes(answer, severity=None):
    return [each.code for each in answer.findings if severity in (None, each.severity)]


def changes(answer):
    return [action for each in answer.findings if each.code == "llm_change_fits" for action in each.actions]


def test_a_32b_model_does_not_fit_one_24_gb_gpu_and_others_are_offered():
    answer = nodefit.llm("Qwen/Qwen3-32B", instance_type="g5.2xlarge", context="32K")
    assert (answer.fits, answer.gates["gpu_memory"].state, answer.gates["nodes"].state) == (False, "fails", "passes")
    assert answer.memory.available_mib == round(22.06 * 1024)  # CUDA's figure, not EC2's 22888
    assert codes(answer, "error") == ["weights_too_large"]
    assert answer.options
    assert all(option.headroom_mib > 0 for option in answer.options)


def test_the_other_layout_that_a_fix_names_is_the_smallest_and_not_the_fastest():
    answer = nodefit.llm("Llama-3.1-8B", task="train", instance_type="g5.2xlarge")
    other = nodefit.llm("Llama-3.1-8B", task="train", **changes(answer)[-1].set).layout
    assert other.hourly == min(option.hourly for option in answer.options) < answer.options[0].hourly


@pytest.mark.parametrize("platform", ["kubernetes", "slurm"])
@pytest.mark.parametrize("asked", [{"context": 8192}, {"task": "train", "checkpointing": True}], ids=["serve", "train"])
def test_each_option_s_plan_fits_costs_the_same_and_starts_its_processes(platform, asked, catalogue):
    answer = nodefit.llm("llama-3.1-70b", platform=platform, **asked)
    assert answer.layout == answer.options[0]
    assert sum(answer.memory.parts.values()) == answer.memory.needed_mib <= answer.memory.available_mib
    assert len(answer.options) >= 5
    for option in answer.options:
        plan = nodefit.plan(platform=platform, **option.plan)
        assert (plan.fits, plan.cost) == (True, option.cost)
        assert option.nodes == 1 or catalogue.types[option.instance_type].efa_interfaces
        text = plan.script if platform == "slurm" else plan.manifest
        assert "meta-llama/Llama-3.1-70B" in text
        checked = nodefit.check(text, instance_type=option.instance_type)
        assert checked.fits, (option, checked.summary)


def test_servers_rank_by_the_hour_that_meets_the_targets_and_training_by_the_work():
    hourly = [option.hourly for option in nodefit.llm("qwen3-8b").options if option.meets_targets]
    assert hourly == sorted(hourly)
    trained = nodefit.llm("qwen3-8b", tokens="2B")
    totals = [round(option.total_cost) for option in trained.options]
    assert totals == sorted(totals)
    assert trained.options[0].hourly > min(option.hourly for option in trained.options)
    assert {"work_cost_rough", "llm_nvidia_only", "llm_settings_assumed"} <= set(codes(trained))


def test_hours_follow_from_the_speed():
    layout = nodefit.llm("llama-2-7b", instance_type="p5.48xlarge", gpus=8, micro_batch=4, tokens=10**10).layout
    each = layout.speed.tokens_per_second_per_gpu
    assert float(layout.hours) == pytest.approx(1e10 / (8 * each) / 3600, rel=0.001)
    assert layout.speed.step_seconds == pytest.approx(4 * 2048 / each, rel=0.001)


def test_a_gpu_that_holds_the_peak_but_not_the_slack_warns_and_is_no_option():
    asked = {"instance_type": "p5.4xlarge", "gpus": 1, "method": "lora"}
    peak = nodefit.llm("qwen3-8b", **asked).memory.peak_mib
    answer = nodefit.llm("qwen3-8b", gpu_memory_mib=peak + 1500, **asked)
    assert (answer.fits, codes(answer, "warning")) == (None, ["gpu_memory_tight"])
    assert "p5.4xlarge" not in [option.instance_type for option in answer.options]


@pytest.mark.parametrize(
    ("name", "asked", "offered"),
    [
        ("llama-3.1-8b", {"instance_type": "g5.2xlarge"}, "context"),
        ("llama-3.1-8b", {"instance_type": "g6.2xlarge", "context": 49152}, "kv_cache_dtype"),
        ("llama-3.1-8b", {"instance_type": "g6e.xlarge", "context": 32768, "concurrency": 50}, "concurrency"),
        ("qwen3-14b", {"instance_type": "g6.2xlarge", "context": 4096}, "quantization"),
        ("llama-3.1-8b", {"instance_type": "g5.2xlarge", "method": "lora", "checkpointing": False}, "checkpointing"),
        ("llama-3.1-8b", {"instance_type": "g6e.xlarge", "task": "train"}, "method"),
        ("llama-3.2-1b", {"instance_type": "g5.2xlarge", "micro_batch": 16, "fused_loss": False}, "micro_batch"),
        ("llama-3.2-1b", {"instance_type": "g5.2xlarge", "micro_batch": 16, "fused_loss": False}, "fused_loss"),
        ("llama-3.2-3b", {"instance_type": "g5.2xlarge", "task": "train"}, "method"),
        ("llama-3.1-8b", {"instance_type": "p4d.24xlarge", "gpus": 8, "strategy": "ddp"}, "strategy"),
    ],
)
def test_the_smallest_change_is_offered(name, asked, offered):
    answer = nodefit.llm(name, **asked)
    assert answer.fits is not True
    assert any(offered in action.set and "instance_type" not in action.set for action in changes(answer))


@pytest.mark.standalone
@pytest.mark.long
def test_every_offered_change_fits(catalogue):
    chance, followed = random.Random(1), 0
    types = [
        "g4dn.xlarge",
        "g5.2xlarge",
        "g5.12xlarge",
        "g6.48xlarge",
        "g6e.xlarge",
        "p4d.24xlarge",
        "p5.4xlarge",
        None,
    ]
    for _ in range(120):
        trains = {"task": "train", "micro_batch": chance.choice([1, 8]), "gpus": chance.choice([None, 1, 4])}
        trains |= chance.choice([{}, {}, {"precision": "mixed"}, {"offload": "optimizer"}, {"objective": "dpo"}])
        serves = {"concurrency": chance.choice([1, 64]), "tensor_parallel": chance.choice([None, 1, 3, 8])}
        asked = {"llm": chance.choice(list(entries())), "instance_type": chance.choice(types)}
        asked |= chance.choice([trains, serves])
        for action in changes(nodefit.llm(**asked)):
            followed += 1
            assert nodefit.llm(**asked | action.set).fits, (asked, action)
    assert followed > 80


@pytest.mark.parametrize(
    ("name", "asked", "code"),
    [
        ("qwen3-14b", {"tensor_parallel": 5}, "parallel_size_refused"),  # 40 heads divide, 8 KV heads do not
        ("qwen2.5-7b", {"tensor_parallel": 8}, "parallel_size_refused"),
        ("qwen3-235b-a22b-fp8", {"tensor_parallel": 8, "vllm_version": "0.19"}, "parallel_size_refused"),
        ("llama-3.2-1b", {"pipeline_parallel": 24}, "parallel_size_refused"),
        ("phi-2", {"context": 8192}, "context_too_long"),
        ("gemma-2-2b", {"dtype": "half"}, "dtype_refused"),
        ("qwen3-4b", {"instance_type": "g4dn.xlarge", "dtype": "bfloat16", "context": 512}, "gpu_too_old"),
        ("gpt-oss-20b", {"instance_type": "g4dn.12xlarge"}, "gpu_too_old"),
        ("qwen3-0.6b", {"instance_type": "g4dn.xlarge", "task": "train"}, "gpu_too_old"),
        ("qwen3-4b", {"gpu_memory_utilization": 1, "vllm_version": "v0.19.1"}, "utilization_refused"),
        ("qwen3-4b", {"instance_type": "g5.2xlarge", "tensor_parallel": 4}, "layout_without_efa"),
        ("llama-3.1-8b", {"instance_type": "g5.2xlarge"}, "kv_cache_too_small"),
        ("llama-3.1-70b", {"gpus": 2}, "gpu_memory_short"),
        ("qwen3-4b", {"instance_type": "m5.large"}, "llm_no_gpu"),
    ],
)
def test_what_vllm_or_pytorch_refuses_does_not_fit(name, asked, code):
    answer = nodefit.llm(name, **{"instance_type": "p5.48xlarge", **asked})
    assert (answer.fits, codes(answer, "error")) == (False, [code])


@pytest.mark.parametrize(
    ("name", "asked", "code", "fits"),
    [
        ("qwen3-8b", {"instance_type": "inf2.xlarge"}, "llm_accelerator_not_covered", None),
        ("NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", {"task": "train"}, "llm_not_understood", None),
        ("qwen3-4b", {"instance_type": "g5.xlarge", "kv_cache_dtype": "fp8"}, "gpu_kernel_unknown", None),
        ("qwen3-8b", {"instance_type": "g7.2xlarge"}, "gpu_memory_assumed", True),
        ("qwen3-8b", {"vllm_version": "0.60"}, "vllm_release_unread", True),
        ("qwen3-8b", {"vllm_version": 0.2}, "vllm_settings", True),
        ("qwen3-8b", {"quantization": "awq"}, "quantization_assumed", True),
        ("qwen3-8b", {"method": "qlora"}, "training_unmeasured", True),
        ("qwen3-8b", {"method": "lora", "fused_loss": False}, "training_measured", True),
        ("qwen3-8b-fp8", {"method": "lora"}, "training_dequantizes", True),
        ("gemma-3-4b", {"method": "lora"}, "training_text_only", True),
        ("phi-2", {"sequence": 4096}, "sequence_too_long", True),
        ("qwen3-4b", {"instance_type": "g6e.xlarge", "gpus": 4}, "layout_without_efa", True),
        ("DeepSeek-R1-Distill-Llama-8B", {}, "llm_sized_as", True),
    ],
)
def test_assumptions_and_doubts_are_stated(name, asked, code, fits):
    answer = nodefit.llm(name, **asked)
    assert code in codes(answer)
    assert answer.fits is fits


def test_a_newer_release_slices_fp8_experts_that_an_older_one_refuses():
    assert nodefit.llm("qwen3-235b-a22b-fp8", instance_type="p5.48xlarge", tensor_parallel=8).fits


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("llama 3.1 8b instruct", "meta-llama/Llama-3.1-8B-Instruct"),
        ("META-LLAMA/Llama-3.1-8B", "meta-llama/Llama-3.1-8B"),
        ("Mistral-7B-Instruct-v0.3", "mistralai/Mistral-7B-Instruct-v0.3"),
    ],
)
def test_the_command_starts_the_model_that_was_named(typed, meant):
    assert nodefit.llm(typed).options[0].plan["command"].startswith(f"vllm serve {meant} ")


def test_gemma_on_a_t4_is_served_in_float32():
    answer = nodefit.llm("gemma-2-2b", instance_type="g4dn.xlarge", context=1024)
    assert answer.memory.parts["weights"] * 2**20 == pytest.approx(4 * answer.parameters, rel=0.01)


def test_qlora_of_65b_parameters_or_so_fits_48_gb_as_its_paper_says():
    asked = {"method": "qlora", "checkpointing": True, "sequence": 512, "instance_type": "g6e.xlarge"}
    config = entries()["meta-llama/Llama-2-7b-hf"]["config"]
    sizes = {"hidden_size": 8192, "intermediate_size": 22016, "num_hidden_layers": 80}
    answer = nodefit.llm(llm_config=config | sizes | {"num_attention_heads": 64, "num_key_value_heads": 64}, **asked)
    assert answer.parameters // 10**9 == 65
    assert 32 < answer.memory.peak_mib / 1024 < 48e9 / 2**30


@pytest.mark.parametrize(
    ("asked", "field", "cause"),
    [
        ({}, "llm", "Name a model"),
        ({"llm": "qwen3-33b"}, "llm", "Qwen/Qwen3-32B"),
        ({"llm": "qwen3-8b", "task": "serve", "gpus": 2}, "gpus", "is for the task train"),
        ({"llm": "qwen3-8b", "strategy": "single", "gpus": 2}, "strategy", "ddp or fsdp"),
        ({"llm": "qwen3-8b", "method": "lora", "lora_targets": ["query"]}, "lora_targets", "q_proj"),
        ({"llm": "qwen3-8b", "context": "long"}, "context", "such as 8192 or 32K"),
        ({"llm": "qwen3-8b", "tokens": "lots"}, "tokens", "such as 500M"),
        ({"llm": "qwen3-8b", "quantization": "gguf"}, "quantization", "awq"),
        ({"llm": "qwen3-8b", "instance_type": "p5.49xlarge"}, "instance_type", "p5.48xlarge"),
    ],
)
def test_bad_input_names_its_field_and_the_fix(api, asked, field, cause):
    response = api.post(ROUTE, asked, format="json")
    assert response.status_code == 400
    assert [(each["attr"], cause in each["detail"]) for each in response.json()["errors"]] == [(field, True)]


def test_on_a_saved_cluster_only_its_own_nodes_are_offered(api, user):
    api.force_authenticate(user)
    nodes = (EXAMPLES / "nodes.json").read_text()
    api.post("/api/v1/clusters/", {"name": "ours", "text": nodes}, format="json")
    own = {each["metadata"]["labels"]["node.kubernetes.io/instance-type"] for each in json.loads(nodes)["items"]}
    answer = api.post(ROUTE, {"llm": "qwen3-8b", "cluster": "ours"}, format="json").json()
    assert answer["fits"]
    assert {option["instance_type"] for option in answer["options"]} <= own
    assert all(option["plan"]["cluster"] == "ours" for option in answer["options"])
    too_many = api.post(ROUTE, {"llm": "llama-3.1-405b", "task": "train", "cluster": "ours"}, format="json").json()
    assert (too_many["fits"], too_many["options"]) == (False, [])


def test_a_slurm_cluster_gets_slurm_s_plans(api, user):
    api.force_authenticate(user)
    api.post(
        "/api/v1/clusters/", {"name": "hpc", "text": (EXAMPLES / "cluster-config.yaml").read_text()}, format="json"
    )
    answer = api.post(ROUTE, {"llm": "qwen3-8b", "method": "lora", "cluster": "hpc"}, format="json").json()
    assert answer["fits"]
    assert {option["platform"] for option in answer["options"]} == {"slurm"}


def test_the_command_gives_the_api_s_answer_and_a_plan_that_runs(nodefit, api, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(entries()["Qwen/Qwen3-8B"]["config"]), encoding="utf-16")
    told = nodefit("llm", config, "--task", "train", "--method", "lora", "--json")
    asked = api.post(ROUTE, {"llm_config": config.read_text("utf-16"), "method": "lora"}, format="json")
    assert (told.returncode, json.loads(told.stdout)) == (0, asked.json())
    short = nodefit("llm", "qwen3-32b", "--instance-type", "g5.2xlarge")
    assert short.returncode == 1
    planned = json.loads(nodefit(*shlex.split(short.stdout.splitlines()[-1])[1:], "--json").stdout)
    assert (planned["fits"], '"serve", "Qwen/Qwen3-32B"' in planned["manifest"]) == (True, True)
