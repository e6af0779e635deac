"""From a traffic target to replicas and their cost."""

import json

import pytest

import nodefit

pytestmark = pytest.mark.usefixtures("db")
# The fields of `vllm bench serve --save-result`, with the figures of gpustack's run of Qwen3-8B on an H100.
RUN = {
    **{"model_id": "Qwen/Qwen3-8B", "request_rate": "inf", "max_concurrency": 8, "completed": 100, "duration": 24.05},
    **{"total_input_tokens": 23260, "total_output_tokens": 22061, "mean_ttft_ms": 74.57, "mean_tpot_ms": 7.71},
}
AS_RUN = {"instance_type": "p5.4xlarge", "concurrency": 8, "input_tokens": 233, "output_tokens": 221}


def codes(answer):
    return {each.code for each in answer.findings}


def test_the_first_option_for_a_70b_model_is_one_node_that_meets_the_targets():
    first = nodefit.llm("Llama-3.1-70B-Instruct", context="8K", concurrency=32).options[0]
    assert (first.nodes, first.meets_targets, first.gpu == "L4") == (1, True, False)
    assert first.speed.tpot_ms <= 50 and first.speed.ttft_ms <= 2000


@pytest.mark.parametrize("platform", ["kubernetes", "slurm"])
def test_the_replicas_carry_the_traffic_within_the_targets_and_the_plan_agrees(platform):
    answer = nodefit.llm("Qwen3-32B", requests_per_second=30, min_tokens_per_second=25, platform=platform)
    meeting = [each for each in answer.options if each.meets_targets]
    assert [each.hourly for each in meeting] == sorted(each.hourly for each in meeting)
    assert len({each.gpus for each in meeting}) > 1 and "traffic_carried" in codes(answer)
    assert answer.memory.parts["kv_cache"] * meeting[0].gpus >= answer.speed.concurrency * 1280 / 4  # 256 KiB a token
    for option in meeting:
        assert option.replicas * option.speed.output_tokens_per_second >= 30 * 256 * 0.999
        assert option.speed.tpot_ms <= 40 and option.speed.ttft_ms <= 2000
        assert float(option.cost_per_million_tokens) == pytest.approx(float(option.hourly) / 27.648, abs=1e-4)
        plan = nodefit.plan(platform=platform, **option.plan)
        assert (plan.fits, plan.cost) == (True, option.cost)
        assert platform == "slurm" or (plan.replicas, plan.cost.best.nodes) == (option.replicas, option.hourly)


def test_a_faster_target_takes_a_wider_replica():
    asked = {"instance_type": "p5.48xlarge", "requests_per_second": 2, "context": 4096}
    slow, fast = (nodefit.llm("Qwen3-32B", min_tokens_per_second=each, **asked).layout for each in (20, 80))
    assert slow.gpus < fast.gpus and fast.meets_targets


def test_with_lengths_the_cache_holds_one_whole_context_and_the_typical_requests():
    asked = {"instance_type": "g6e.xlarge", "context": "64K"}
    assert nodefit.llm("Llama-3.1-8B", concurrency=32, **asked).fits is False
    assert nodefit.llm("Llama-3.1-8B", concurrency=32, input_tokens=1000, **asked).fits
    assert nodefit.llm("Llama-3.1-8B", concurrency=400, input_tokens=1000, **asked).fits is False
    assert nodefit.llm("Llama-3.1-8B", input_tokens=1000, **asked | {"instance_type": "g6.xlarge"}).fits is False


def test_what_fp8_is_said_to_save_is_what_asking_for_it_costs():
    asked = {"llm": "Qwen3-8B", "requests_per_second": 50}
    answer = nodefit.llm(**asked)
    assert answer.savings and "fp8_saves" in codes(answer)
    for saving in answer.savings:
        assert nodefit.llm(**asked | saving.set).options[0].hourly <= saving.hourly < answer.options[0].hourly


def test_nodes_are_not_joined_to_save_a_little():
    answer = nodefit.llm("DeepSeek-R1")
    assert answer.options[0].nodes == 1 and "spanning_left_out" in codes(answer)


def test_an_awq_checkpoint_fits_one_gpu_and_its_plan_names_such_a_one():
    first = nodefit.llm("Llama-3.1-70B", context="8K", quantization="awq").options[0]
    assert (first.gpus, round(float(first.hourly), 2)) == (1, 3.36)
    plan = nodefit.plan(**first.plan)
    assert plan.gates["gpu_memory"].state == "passes"
    assert "/models/Llama-3.1-70B-AWQ" in plan.manifest and "claimName: model-weights" in plan.manifest


def test_a_context_beyond_the_model_s_is_the_only_cause_that_is_given():
    answer = nodefit.llm("Qwen3-32B", context="128K")
    assert answer.summary == "Does not fit. A context of 131,072 is longer than the model's 40,960 tokens."
    assert [each.code for each in answer.findings if each.severity == "error"] == ["context_too_long"]


@pytest.mark.parametrize("given", [RUN, json.dumps(RUN), "\ufeff{}\r\n" + json.dumps(RUN) + "\r\n"])
def test_a_benchmark_calibrates_its_own_gpu(given):
    speed = nodefit.llm("Qwen3-8B", benchmark=given, **AS_RUN).speed
    assert (speed.tpot_ms, speed.ttft_ms) == pytest.approx((7.71, 74.57), rel=0.01)
    assert speed.error < nodefit.llm("Qwen3-8B", **AS_RUN).speed.error


def test_a_slow_run_at_a_rate_slows_other_questions_and_another_model_s_is_noticed():
    slow = RUN | {"mean_tpot_ms": 15.4, "request_rate": 2.0, "max_concurrency": None, "duration": 50, "model_id": "a/b"}
    plain, scaled = (nodefit.llm("Qwen3-8B", benchmark=each, **AS_RUN | {"concurrency": 64}) for each in (None, slow))
    assert scaled.speed.tpot_ms / plain.speed.tpot_ms == pytest.approx(2.2, rel=0.15)
    assert {"speed_calibrated", "benchmark_differs", "speed_estimated"} <= codes(scaled)


@pytest.mark.parametrize(
    ("asked", "field", "cause"),
    [
        ({"benchmark": RUN}, "instance_type", "what it ran on"),
        ({"benchmark": "Mean TPOT (ms): 7", **AS_RUN}, "benchmark", "--save-result"),
        ({"benchmark": RUN | {"completed": 0}, **AS_RUN}, "benchmark", "no completed"),
        ({"benchmark": RUN | {"mean_tpot_ms": 900}, **AS_RUN}, "benchmark", "Check the model"),
        ({"input_tokens": 9000, "context": 8192}, "input_tokens", "raise context"),
        ({"requests_per_second": 0}, "requests_per_second", "0.001"),
        ({"max_ttft_ms": "nan"}, "max_ttft_ms", "max_ttft_ms"),
    ],
)
def test_bad_traffic_names_its_field_and_the_fix(asked, field, cause):
    with pytest.raises(nodefit.BadInput, match=cause) as raised:
        nodefit.llm("Qwen3-8B", **asked)
    assert [each.field for each in raised.value.problems] == [field]
