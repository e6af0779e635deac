"""The rules of docs/usage.md, each worked out by hand."""

from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nodefit
from planner.sizing.quantities import amount
from tests.usage.samples import GIB, START, codes, export, job, pods, price, runs, sacct, said

G5 = price("g5.12xlarge")


def only(text, **fields):
    [workload] = nodefit.usage(text, **fields).workloads
    return workload


def plan_of(url):
    return nodefit.plan(**dict(parse_qsl(urlsplit(url).query)))


def test_a_job_that_works_one_of_its_four_gpus():
    answer = nodefit.usage(sacct(*runs()), instance_type="g5.12xlarge")
    [workload] = answer.workloads
    assert (workload.name, workload.runs) == ("train", 3)
    assert workload.requested == {"cpu": "48", "memory": "160Gi", "accelerators": "4"}
    assert workload.used == {"cpu": "3", "memory": "30Gi", "accelerators": "1"}
    assert workload.recommended == {"cpu": "5", "memory": "39Gi", "accelerators": "1"}  # 3 × 1.5, and 30 × 1.3
    assert (answer.total.accelerator_hours, answer.total.idle_accelerator_hours) == (120, 30 * 3.1)
    assert float(answer.total.idle_cost) == pytest.approx(93 * G5 / 4, abs=0.01)
    assert float(workload.monthly_saving) == pytest.approx(30 * G5 * 3 / 4 * 730 / 168, abs=0.01)  # as one week's
    assert {"usage_gpus_idle", "usage_evidence"} <= codes(workload)
    assert "usage_assumed" in codes(answer)
    plan = plan_of(workload.plan_url)
    assert (plan.fits, plan.jobs_per_node, plan.allocation.memory_mib_per_node) == (True, 4, 39 * 1024)


@pytest.mark.parametrize(
    ("text", "is_enough"),
    [
        pytest.param(sacct(*runs(2)), False, id="two runs"),
        pytest.param(sacct(*runs(9, hours=0.05)), False, id="runs of three minutes"),
        pytest.param(sacct(*runs(1, hours=48)), True, id="one run of two days"),
        pytest.param(sacct(*runs(5, name="bash")), False, id="interactive shells"),
        pytest.param(export(*pods(100, hours=5)), False, id="many replicas for five hours"),
        pytest.param(export(*pods(1, hours=6)), True, id="a server for six hours"),
        pytest.param(export(*pods(8, hours=6, kind="PyTorchJob", launch="a")), False, id="one job of eight pods"),
    ],
)
def test_too_little_history_gives_no_recommendation(text, is_enough):
    workload = only(text)
    assert (workload.recommended is not None, workload.plan_url is not None) == (is_enough, is_enough)
    assert ("usage_too_little_history" in codes(workload)) != is_enough


@given(st.lists(st.integers(1, 150_000), min_size=3, max_size=14), st.integers(1, 30))
def test_memory_is_a_fifth_above_every_peak(peaks, hours):
    workload = only(sacct(*(job(number, rss=f"{peak}M", hours=hours) for number, peak in enumerate(peaks))))
    assert amount("memory", workload.recommended["memory"]) >= 1.2 * max(peaks) * 2**20


def test_one_odd_run_sets_the_memory_but_not_the_cpus():
    workload = only(sacct(*runs(29), job(30, busy=20, rss="50G")))
    assert workload.used | {"accelerators": ""} == {"cpu": "20", "memory": "50Gi", "accelerators": ""}
    assert (workload.recommended["cpu"], workload.recommended["memory"]) == ("5", "60Gi")


@pytest.mark.parametrize(
    "text",
    [
        sacct(*runs(2, memory="40G"), job(3, memory="40G", hours=0.01, rss="2G", State="OUT_OF_MEMORY")),
        export(*pods(limits={"memory": 40 * GIB}, out_of_memory=True)),
    ],
)
def test_a_run_that_ran_out_gets_half_as_much_again_whatever_was_sampled(text):
    workload = only(text)
    assert workload.recommended["memory"] == "60Gi"
    assert "with 40 GiB" in said(workload, "usage_out_of_memory")


def test_what_outgrows_its_type_says_so_and_saves_nothing():
    workload = only(sacct(*runs(State="OUT_OF_MEMORY")), instance_type="g5.12xlarge")
    assert (workload.recommended["memory"], workload.monthly_saving) == ("240Gi", None)
    assert "usage_outgrows_type" in codes(workload)


def test_cpus_that_were_all_in_use_are_not_cut():
    workload = only(sacct(*runs(cpus=8, busy=7.8)))
    assert (workload.recommended["cpu"], "usage_cpu_bound" in codes(workload)) == ("8", True)


def test_a_saving_counts_only_where_it_frees_an_accelerator_or_a_node():
    def saving(text):
        return float(only(text, instance_type="g5.12xlarge").monthly_saving)

    assert saving(sacct(*runs(gpu=(390, "70G")))) == 0  # it still takes every GPU
    assert saving(export(*pods(requests={"cpu": 8000, "memory": 40 * GIB}))) == 0  # four fitted before, too
    assert saving(export(*pods())) == pytest.approx(730 * G5 * 3 / 4, abs=0.01)  # 100 GiB stranded three GPUs
    assert saving(sacct(*runs(gpus=0, gpu=None))) == 0  # one at a time needs a node all the same
    side_by_side = runs(4, gpus=0, gpu=None, Start="2026-11-01T00:00:00")
    assert saving(sacct(*side_by_side)) == pytest.approx(3 * 10 * G5 * 730 / 168, abs=0.01)


def test_a_smaller_gpu_and_a_mig_slice_are_offered_with_plans_that_fit():
    small = {"busy": 0.2, "working": 1, "memory": 12 * GIB}
    workload = only(export(*pods(instance_type="p5.48xlarge", gpus=small)))
    assert not nodefit.plan("g6.xlarge", memory=workload.recommended["memory"]).fits
    whole, sliced = workload.smaller_gpus
    assert (whole.instance_type, sliced.gpu) == ("g6.2xlarge", "1g.20gb slice")  # a T4 is cheaper, but lacks bfloat16
    assert float(whole.monthly_saving) == pytest.approx(
        730 * (price("p5.48xlarge") / 8 - price("g6.2xlarge")), abs=0.01
    )
    assert [plan_of(each.plan_url).fits for each in workload.smaller_gpus] == [True, True]
    assert "busy for 20%" in said(workload, "usage_smaller_gpu")


@pytest.mark.parametrize(("image", "gib"), [("vllm/vllm-openai:v0.11.0", 12), ("trainer", 72)])
def test_memory_that_may_only_be_reserved_chooses_no_gpu(image, gib):
    held = {"busy": 0.2, "working": 1, "memory": gib * GIB}
    workload = only(export(*pods(instance_type="p5.48xlarge", image=image, gpus=held)))
    assert (workload.smaller_gpus, "usage_gpu_memory_reserved" in codes(workload)) == ((), True)


@pytest.mark.parametrize(
    ("gpu", "needed"),
    [((90, "70G"), "4"), ((150, "10G"), "2"), ((0, "0"), "1")],
    ids=["by their memory", "by their work", "never none"],
)
def test_the_gpus_that_a_slurm_job_keeps(gpu, needed):
    assert only(sacct(*runs(gpu=gpu)), instance_type="g5.12xlarge").recommended["accelerators"] == needed


def test_gpus_that_were_not_measured_are_neither_idle_nor_cut():
    answer = nodefit.usage(sacct(*runs(gpu=None)), instance_type="g5.12xlarge")
    total, [workload] = answer.total, answer.workloads
    assert (total.idle_accelerator_hours, total.unmeasured_accelerator_hours, total.idle_cost) == (0, 120, None)
    assert (workload.recommended["accelerators"], "accelerators" in workload.used) == ("4", False)
    assert "AutoDetect=nvml" in said(answer, "usage_series_missing")
    assert "GPUs" in said(workload, "usage_not_measured")


def test_a_sidecar_keeps_its_requests():
    workload = only(export(*pods(requests_beside={"cpu": 500, "memory": GIB}, peaks_beside={"memory": GIB // 2})))
    assert workload.requested == {"cpu": "8500m", "memory": "101Gi", "accelerators": "1"}
    assert workload.recommended == {"cpu": "2900m", "memory": "13Gi", "accelerators": "1"}


def test_runs_are_grouped_by_name_owner_and_gpus():
    jobs = [job(1, "a-20261101"), job(2, "a-20261102"), job(3, "a", gpus=2), job(4, "a", User="bob"), job(5, "a-70")]
    found = sorted((each.name, each.owner, each.runs) for each in nodefit.usage(sacct(*jobs)).workloads)
    assert found == [("a", "alice", 1), ("a", "alice", 2), ("a", "bob", 1), ("a-70", "alice", 1)]
    named = [pods(kind="Job", name=name, start=START + at)[0] for at, name in enumerate(("t-x7k2q", "t-2", "t"))]
    assert (only(export(*named)).name, only(export(*named)).runs) == ("t", 3)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"NodeList": "gpu-dy-g512xlarge-[3-4]"}, "g5.12xlarge"),
        ({"NodeList": "q-st-g6e-12xlarge-1"}, "g6e.12xlarge"),
        ({"Partition": "ml.p5.48xlarge"}, "ml.p5.48xlarge"),
        ({"AllocTRES": "cpu=48,gres/gpu:h100=4,gres/gpu=4,mem=160G,node=1"}, "p5.48xlarge"),
        ({"NodeList": "ip-10-0-0-1"}, None),
    ],
)
def test_the_type_is_told_from_the_record(changes, name):
    columns = "JobID JobName Partition NodeList Elapsed AllocTRES TRESUsageInTot"
    answer = nodefit.usage(sacct(*runs(**changes), columns=columns))
    assert answer.workloads[0].instance_type == name
    assert ("usage_type_unknown" in codes(answer), answer.total.idle_cost is None) == (not name, not name)


def test_a_mig_slice_counts_as_its_part_of_a_gpu():
    idle = {"busy": 0, "working": 0, "memory": 0}
    total = nodefit.usage(
        export(*pods(hours=70, instance_type="p4d.24xlarge", mig_profile="mig-1g.5gb", gpus=idle))
    ).total
    assert (total.accelerator_hours, total.idle_accelerator_hours) == (10, 10)
    assert total.idle_cost == Decimal(f"{10 * price('p4d.24xlarge') / 8:.2f}")


def test_the_dearest_are_listed_first_and_the_totals_count_all():
    answer = nodefit.usage(sacct(*(job(n, f"j{n}", hours=n) for n in range(1, 211))), instance_type="g5.12xlarge")
    assert [each.name for each in answer.workloads] == [f"j{n}" for n in range(210, 10, -1)]
    assert answer.total.accelerator_hours == 4 * 210 * 211 / 2
    assert "usage_workloads_left_out" in codes(answer)
