"""Memory against what real GPUs measured. The bounds lie just past the figures of docs/accuracy.md."""

from statistics import mean

import pytest

from tests.llm import runs

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.standalone]
DIED = [row for row in runs.rows("training_runs.csv") if row["outcome"] == "out_of_memory"]
NO_ROOM = [row for row in runs.rows("vllm_runs.csv") if row["outcome"] != "started"]


def test_training_s_peak_is_as_near_as_published():
    errors = runs.peak_errors()
    assert len(errors) == 177
    assert mean(errors) <= 0.003
    assert max(errors) <= 0.032


def test_no_run_that_ran_out_of_memory_is_told_that_it_fits():
    assert len(DIED) == 39
    for row in DIED:
        answer = runs.trained(
            row, gpu_memory_mib=(row["cap_mib"] and int(row["cap_mib"]) + runs.MOST_CONTEXT_MIB) or None
        )
        assert answer.fits is not True, row
        assert answer.layout.plan not in [option.plan for option in answer.options]


def test_the_slack_is_not_extravagant():
    assert mean(runs.needed_ratios()) <= 1.26


def test_no_run_that_ran_is_told_that_it_cannot():
    capped = [row for row in runs.rows("training_runs.csv") if row["outcome"] == "ran" and row["cap_mib"]]
    answers = [runs.trained(row, gpu_memory_mib=int(row["cap_mib"]) + int(row["outside_mib"])) for row in capped]
    assert False not in [answer.fits for answer in (*answers, *(a for _, a in runs.training()))]


@pytest.mark.parametrize(
    ("name", "count", "usual", "most"), [("vllm_runs.csv", 75, 0.01, 0.08), ("vllm_runs_held_out.csv", 6, 0.007, 0.03)]
)
def test_the_kv_cache_and_its_tokens_are_as_near_as_published(name, count, usual, most):
    for errors in (runs.cache_errors(name), runs.token_errors(name)):
        assert len(errors) == count
        assert mean(errors) <= usual
        assert max(errors) <= most


def test_no_server_that_started_is_told_that_it_cannot():
    assert False not in [answer.fits for _, answer in runs.serving("vllm_runs.csv")]


@pytest.mark.parametrize("row", NO_ROOM, ids=lambda row: f"{row['model']} on {row['gpu']}")
def test_no_server_that_had_no_room_is_told_that_it_starts(row):
    for release in [row["vllm_version"]] if row["vllm_version"] else ["0.10", "0.12", "0.19", "0.29", "0.35"]:
        assert runs.served(row, vllm_version=release).fits is not True
