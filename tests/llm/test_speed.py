"""The speed rules against published runs, and against what physics demands."""

from dataclasses import astuple

import pytest

import nodefit
from planner.sizing.llm.serving.confidence import MEASURED_GPUS
from planner.sizing.llm.serving.step import OVERHEADS
from tests.llm import speeds

pytestmark = pytest.mark.usefixtures("db")


@pytest.mark.long
@pytest.mark.standalone
def test_with_each_source_left_out_of_the_fit_its_runs_are_foretold():
    dense, mixtures = (speeds.errors(speeds.left_out(), has_experts) for has_experts in (False, True))
    assert dense[0] < 0.15 and mixtures[0] < 0.22
    assert dense[1] < 0.25
    assert min(dense[2], mixtures[2]) >= 0.8
    assert astuple(speeds.fitted(speeds.core())) == pytest.approx(astuple(OVERHEADS), rel=0.01)


def test_the_gpus_that_count_as_measured_are_those_of_the_runs():
    assert {run.gpu.name for run in speeds.core()} == MEASURED_GPUS


def test_an_answer_is_within_its_stated_error_of_a_run_on_aws():
    """aws-samples/sagemaker-genai-hosting-examples measured 51.3 ms a token, prefill included, on a g5.12xlarge."""
    asked = {"instance_type": "g5.12xlarge", "concurrency": 8, "input_tokens": 522, "output_tokens": 600}
    speed = nodefit.llm("Qwen3-32B", **asked).speed
    assert 1000 * 8 / speed.output_tokens_per_second == pytest.approx(51.3, rel=speed.error)


def test_no_token_comes_faster_than_the_weights_can_be_read():
    """Twelve L4s of 300 GB a second in three stages: a token waits for each stage's 4 GPUs in turn."""
    asked = {"instance_type": "g6.12xlarge", "tensor_parallel": 4, "pipeline_parallel": 3, "context": "8K"}
    answer = nodefit.llm("Llama-3.1-70B-Instruct", concurrency=32, **asked)
    assert 1000 * 2 * answer.parameters / (4 * 300e9) < answer.speed.tpot_ms < 1000 / 4
    told = {each.code: each.message for each in answer.findings}
    assert "the L4, a pipeline or several nodes" in told["speed_unmeasured"]
    assert (answer.fits, answer.layout.meets_targets, "speed_target_missed" in told) == (True, False, True)


def test_more_requests_at_once_are_slower_for_each_and_more_in_all():
    asked = {"instance_type": "p5.4xlarge", "input_tokens": 1000, "context": 4096}
    for name in ("qwen3-8b", "gpt-oss-20b"):
        found = [nodefit.llm(name, concurrency=each, **asked).speed for each in (1, 8, 64)]
        for field in ("ttft_ms", "tpot_ms", "output_tokens_per_second"):
            assert getattr(found[0], field) < getattr(found[1], field) < getattr(found[2], field)
