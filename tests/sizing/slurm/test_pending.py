"""Why a job is pending, from `scontrol show job`. The seeded sites hold the same answers against real controllers."""

import pytest

from planner.sizing.errors import BadInput
from tests.sizing.slurm.fates import answer_for
from tests.sizing.slurm.one_site import PENDING_JOB, SHOWN, script

pytestmark = pytest.mark.usefixtures("bundled_catalogue")


def job(reason="QOSMaxGRESPerUser", **changes):
    text = PENDING_JOB.replace("QOSMaxGRESPerUser", reason)
    for old, new in changes.values():
        assert old in text
        text = text.replace(old, new)
    return text


def pending(text, **fields):
    return answer_for(text, **fields).workloads[0].pending


@pytest.mark.parametrize(
    ("reason", "helps", "words"),
    [
        ("Priority", True, "sprio -j 3"),
        ("Resources", True, "next in line"),
        ("DependencyNeverSatisfied", False, "Cancel it"),
        ("JobHeldUser", False, "scontrol release 3"),
        ("JobArrayTaskLimit", True, "arraytaskthrottle"),
        ("AssocMaxJobsLimit", True, "running jobs"),
        ("QOSMaxWallDurationPerJobLimit", False, "a time limit of 08:00:00"),
        ("AssocGrpGRES", None, "unless it is over the limit by itself"),
        ("ReqNodeNotAvail,_UnavailableNodes:gpu_a-[1-2]", None, "gpu_a-[1-2]"),
        ("launch_failed_requeued_held", False, "failed to launch"),
        ("SomethingNew", None, "man squeue"),
    ],
)
def test_a_reason_is_told_in_plain_words_with_what_to_change(reason, helps, words):
    told = pending(job(reason))
    assert (told.waiting_helps, words in f"{told.cause} {told.change}") == (helps, True), told


def test_the_cluster_gives_the_numbers_and_the_nearest_job():
    (answer,) = answer_for(job(), inventory=SHOWN).workloads
    assert answer.pending.cause.startswith("The QOS normal allows each user 12 GPUs (MaxTRESPU), with 8 GPUs in use")
    assert (answer.pending.waiting_helps, answer.nearest) == (True, {"gpus-per-node": "4"})


def test_a_lasting_cause_behind_the_shown_one_is_found():
    two = {"nodes": ("NumNodes=1", "NumNodes=2-2"), "tres": ("node=1", "node=2"), "tasks": ("NumTasks=1", "NumTasks=2")}
    told = pending(job("Priority", **two), inventory=SHOWN)
    assert (told.waiting_helps, "counts as 16 GPUs" in told.cause) == (False, True)


def test_the_job_and_its_cluster_may_come_in_one_text():
    assert pending(f"$ scontrol show job 3\n{job()}\n{SHOWN}") == pending(job(), inventory=SHOWN)


def test_one_line_output_and_a_name_that_looks_like_a_field_read_alike():
    text = " ".join(job(name=("finetune", "a JobState=RUNNING Reason=None")).split())
    assert pending(text) == pending(job())


def test_a_job_that_runs_is_not_pending():
    answer = answer_for(job("None", state=("PENDING", "RUNNING")))
    assert (answer.summary, answer.findings[0].code) == (
        "Job 3 is not pending: its state is RUNNING.",
        "slurm_job_not_pending",
    )


def test_of_many_jobs_the_first_are_explained_and_counted():
    answer = answer_for("".join(job("JobHeldUser", id=("JobId=3", f"JobId={number}")) for number in range(1, 61)))
    assert (len(answer.workloads), answer.file_findings[0].code) == (50, "slurm_jobs_left_out")
    assert answer.summary == "50 jobs are pending. Waiting will not help any of them."


def test_a_job_cut_short_is_bad_input():
    with pytest.raises(BadInput, match="no JobState with a Reason"):
        answer_for("JobId=3 JobName=a\n   JobState=PENDING\n")


def test_a_change_that_only_removes_an_option_reads_as_a_sentence():
    answer = answer_for(script("-qdebug --exclusive --gres=gpu:1"), inventory=SHOWN, user="bob")
    assert any("The nearest job that passes has no `--exclusive`." in each.fix for each in answer.findings)
