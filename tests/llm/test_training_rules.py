"""Training's memory and speed against the real trainers on a CPU, and against runs that others published."""

import json
from dataclasses import astuple, replace
from statistics import mean

import pytest

import nodefit
from planner.sizing.llm.training.memory import training_memory
from planner.sizing.llm.training.setup import OPTIMIZERS, Packing
from planner.sizing.llm.training.speed import EFFICIENCY, MEASURED_GPUS
from planner.sizing.quantities import MIB
from tests import other_trainers, trainers
from tests.llm import training_speeds

pytestmark = pytest.mark.usefixtures("db")


@pytest.mark.parametrize(
    ("case", "record", "title"),
    [
        pytest.param(case, each.RECORD, title, id=title)
        for each in (trainers, other_trainers)
        for title, case in each.CASES.items()
    ],
)
def test_a_rank_holds_what_the_real_trainer_s_did(case, record, title):
    assert trainers.beyond_bounds(trainers.ratios(case, json.loads(record.read_text())[title])) == {}


def published(method, note):
    """Ours and fms-acceleration's peak. It has FSDP1, plain AdamW, float32 adapters, and transformers 4's experts."""
    packing = Packing(is_nested=False, adapter_bytes=4, expert_bytes=1 / 2 + 4 / 64)
    for run in training_speeds.published():
        if run.training.method == method and run.row["note"] == note:
            loading = "sharded" * run.training.is_sharded
            own = replace(
                run.training, optimizer=OPTIMIZERS["adamw_torch"], packing=packing, is_fsdp1=True, loading=loading
            )
            yield training_memory(run.architecture, own).memory, float(run.row["peak_memory_mib"]) * MIB


@pytest.mark.parametrize(
    ("method", "note", "count", "usual"),
    [("qlora", "accelerated-peft-bnb", 10, 0.09), ("lora", "none", 4, 0.05), ("full", "none", 2, 0.005)],
)
def test_peaks_are_near_the_published_ones_and_the_slack_covers_them(method, note, count, usual):
    runs = list(published(method, note))
    assert len(runs) == count
    assert mean(abs(ours.peak / theirs - 1) for ours, theirs in runs) <= usual
    assert all(ours.peak + ours.beside["allocator_slack"] > theirs for ours, theirs in runs)


@pytest.mark.long
@pytest.mark.standalone
def test_with_each_source_left_out_of_the_fit_its_steps_are_foretold():
    alone, in_all, covered = training_speeds.errors(training_speeds.left_out())
    assert alone <= 0.12 and in_all <= 0.16 and covered >= 0.8
    assert astuple(training_speeds.fitted(training_speeds.published())) == pytest.approx(astuple(EFFICIENCY), rel=0.01)


def test_the_gpus_that_count_as_measured_are_those_of_the_runs():
    assert {run.gpu.name for run in (*training_speeds.published(), *training_speeds.own())} == set(MEASURED_GPUS)


def test_an_h100_is_about_twice_an_a100_and_not_three_times():
    """fms-fsdp measured 9,600 and 4,550 tokens a second for this, on 96 and 128 GPUs."""
    asked = {"strategy": "fsdp", "gpus": 8, "micro_batch": 2, "sequence": 4096, "checkpointing": False}
    speeds = [nodefit.llm("llama-2-7b", instance_type=each, **asked).speed for each in ("p5.48xlarge", "p4de.24xlarge")]
    assert speeds[0].tokens_per_second_per_gpu / speeds[1].tokens_per_second_per_gpu == pytest.approx(
        9600 / 4550, rel=0.1
    )


def test_no_step_is_faster_than_its_weights_can_be_gathered():
    """Each of four L40S gets three quarters of the weights twice, over PCIe 4's 32 GB a second."""
    answer = nodefit.llm(
        "qwen3-14b", method="lora", strategy="fsdp", instance_type="g6e.12xlarge", gpus=4, sequence=512
    )
    assert answer.speed.step_seconds > 2 * 0.75 * 2 * answer.parameters / 32e9
    assert answer.speed.error > nodefit.llm("qwen3-14b", method="lora", instance_type="p5.4xlarge").speed.error


@pytest.mark.parametrize(
    ("strategy", "bytes_each"), [("zero1", (2, 12 / 8)), ("zero2", (2, 12 / 8)), ("zero3", (2 / 8, 12 / 8))]
)
def test_zero_shards_what_its_paper_says(strategy, bytes_each):
    answer = nodefit.llm("qwen3-8b", strategy=strategy, gpus=8, instance_type="p5.48xlarge")
    parts = [answer.memory.parts[name] * MIB / answer.parameters for name in ("weights", "optimizer")]
    assert parts == pytest.approx(bytes_each, rel=0.001)


def test_what_is_offloaded_leaves_the_gpu_for_the_host():
    asked = {"strategy": "zero3", "gpus": 4, "instance_type": "g6e.12xlarge"}
    kept, moved = (nodefit.llm("qwen3-8b", offload=each, **asked) for each in (None, "all"))
    assert not {"weights", "optimizer"} & moved.memory.parts.keys()
    assert (moved.host.memory_mib - kept.host.memory_mib) * MIB > 16 * kept.parameters
    assert moved.speed.step_seconds > kept.speed.step_seconds


def test_a_host_that_cannot_hold_what_is_offloaded_fails_and_is_no_option():
    answer = nodefit.llm("qwen3-32b", offload="all", gpus=4, instance_type="g5.12xlarge")
    assert (answer.fits, answer.gates["host"].state) == (False, "fails")
    assert answer.summary.startswith("Does not fit. What it offloads takes")
    assert answer.options and all(nodefit.plan(**each.plan).gates["host"].state == "passes" for each in answer.options)


def test_float32_copies_on_every_rank_leave_no_verdict_and_zero3_is_chosen_instead():
    asked = {"precision": "mixed", "gpus": 16, "instance_type": "p5en.48xlarge"}
    answer = nodefit.llm("llama-3.1-70b", strategy="fsdp", **asked)
    assert (answer.fits, answer.gates["gpu_memory"].state, answer.gates["host"].state) == (None, "passes", "unknown")
    assert nodefit.llm("llama-3.1-70b", **asked).layout.strategy == "zero3"


def test_an_8_bit_optimizer_is_never_put_under_fsdp():
    refused = nodefit.llm("qwen3-8b", optimizer="adamw_8bit", strategy="fsdp", gpus=8, instance_type="p5.48xlarge")
    assert (refused.fits, refused.gates["gpu_memory"].codes) == (False, ("optimizer_refused",))
    assert {"strategy": "zero3"} in [action.set for each in refused.findings for action in each.actions]
    assert "fsdp" not in [each.strategy for each in nodefit.llm("qwen3-14b", optimizer="adamw_8bit").options]


@pytest.mark.parametrize(
    ("name", "asked", "fits"),
    [
        ("Llama-3.1-8B", {"instance_type": "g5.xlarge"}, True),
        ("Llama-3.1-8B", {"instance_type": "g6.2xlarge", "lora_rank": 256, "accumulation": 8}, True),
        ("Llama-3.1-70B", {"instance_type": "g5.12xlarge", "sequence": 512}, None),  # each GPU loads all 38 GiB first
        ("Llama-3.1-70B", {"instance_type": "g5.xlarge"}, False),
    ],
)
def test_qlora_fails_only_for_certain(name, asked, fits):
    assert nodefit.llm(name, method="qlora", **asked).fits is fits


@pytest.mark.parametrize(("offload", "strategy"), [("all", "zero2"), ("optimizer", "fsdp"), ("optimizer", "ddp")])
def test_a_strategy_that_cannot_offload_is_bad_input(offload, strategy):
    with pytest.raises(nodefit.BadInput, match=r"cannot offload.*zero3"):
        nodefit.llm("qwen3-8b", offload=offload, strategy=strategy)
