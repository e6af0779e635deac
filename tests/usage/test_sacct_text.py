import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nodefit
from planner.formats.usage_text import read_usage
from tests.usage.samples import COLUMNS, GIB, export, job, pods, runs, sacct, said

TEXT = sacct(*runs())
HEADER, *LINES = TEXT.splitlines()


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\ufeff" + TEXT.replace("\n", "\r\n"), id="saved on Windows"),
        pytest.param(f"```\n[a@head ~]$ sacct -P | tee out\n{TEXT}[a@head ~]$ \n```", id="with prompts, in a fence"),
        pytest.param(TEXT.replace("\n", "|\n"), id="from -p"),
        pytest.param(TEXT.replace("\n", "  \n  "), id="indented"),
        pytest.param(TEXT + TEXT, id="two outputs that overlap"),
        pytest.param("\n".join([HEADER, *(LINES[i] for i in (1, 3, 5, 0, 2, 4))]), id="steps before their jobs"),
        pytest.param(sacct(*runs(), columns=" ".join(COLUMNS.split()[::-1])), id="columns in another order"),
        pytest.param(TEXT + "9_[1-8]|x|alice|PENDING|Unknown|00:00:00|1|||00:00:00||\n", id="with a pending array"),
    ],
)
def test_it_reads_alike(text):
    assert read_usage(text) == read_usage(TEXT)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("JobID    JobName\n-------- -------\n1  a\n", "Without -P"),
        ("\n".join(LINES), "with its header"),
        ("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n1|a|b|c|1|COMPLETED|0:0", "lacks Elapsed"),
        (TEXT[:-90], "Line 7 has"),
        (TEXT.replace("30G", "30 gigs"), "On line 3, '30 gigs'"),
        (HEADER, "No job in it has run"),
        ('{"nodefit_usage": 2, "pods": []}', "Upgrade Nodefit"),
        (export(*pods(hours=-1)), "pods.0.hours"),
        (export(*pods())[:-9], "cut off"),
    ],
)
def test_bad_input_names_its_cause(text, words):
    with pytest.raises(nodefit.BadInput, match=words):
        nodefit.usage(text)


def with_steps(*steps, columns=COLUMNS):
    own, batch = job(1, rss="1G", gpu=None)
    later = [batch | {"JobID": f"1.{n}", "TRESUsageInTot": "", **step} for n, step in enumerate(steps)]
    return sacct([own, batch, *later], columns=columns)


@pytest.mark.parametrize("columns", [COLUMNS, COLUMNS.replace("Start ", "")])
def test_steps_add_up_only_if_they_ran_together(columns):
    def peak(second_start, elapsed):
        first = {"MaxRSS": "10G", "Elapsed": elapsed}
        return read_usage(with_steps(first, first | {"Start": second_start}, columns=columns)).runs[0].memory

    assert peak("2026-11-02T05:00:00", "05:00:00") == 11 * GIB
    assert peak("2026-11-02T00:00:00", "09:00:00") == 21 * GIB


def test_one_tasks_peak_never_passes_for_the_nodes():
    assert read_usage(with_steps({"MaxRSS": "10G", "NTasks": "4"})).runs[0].memory == 41 * GIB
    text = with_steps({"MaxRSS": "10G", "Elapsed": "3-00:00:00"}, columns=COLUMNS.replace("NTasks ", ""))
    answer = nodefit.usage(text.replace("|10:00:00|", "|3-00:00:00|"))
    assert answer.workloads[0].recommended["memory"] == "160Gi"
    assert "NTasks" in said(answer, "usage_series_missing")


@pytest.mark.parametrize(("asked", "gib"), [("64G", 32), ("64Gn", 64), ("2Gc", 16)])
def test_reqmem_in_its_old_and_new_forms(asked, gib):
    [run] = read_usage(f"JobID|JobName|Elapsed|NNodes|AllocCPUS|ReqMem\n1|a|01:00:00|2|16|{asked}").runs
    assert (run.requested.cpu, run.requested.memory) == (8000, gib * GIB)


@given(st.data())
def test_only_bad_input_escapes(data):
    cells = [line.split("|") for line in TEXT.splitlines()]
    odd = st.sampled_from(["", "0", "9" * 19, "1P", "99999-00:00:00", "cpu=0,node=0", "gres/gpu=9999", "mem=1", "٣"])
    for _ in range(data.draw(st.integers(1, 8))):
        row = data.draw(st.sampled_from(cells[1:]))
        row[data.draw(st.integers(0, len(row) - 1))] = data.draw(odd | st.text(max_size=8))
    with contextlib.suppress(nodefit.BadInput):
        answer = nodefit.usage("\n".join(map("|".join, cells)), instance_type="g5.12xlarge")
        assert 0 <= answer.total.idle_accelerator_hours <= answer.total.accelerator_hours
