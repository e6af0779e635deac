"""Jobs that were recorded on a real controller with accounting: see tests/recorded/slurm_limits.md."""

import gzip
import json

import pytest

from tests.oracles.recording import FOLDER
from tests.sizing.slurm.fates import Tally, answer_for, verdict_of

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
CASES = [json.loads(line) for line in gzip.decompress((FOLDER / "slurm_limits.jsonl.gz").read_bytes()).splitlines()]
PENDING = [case for case in CASES if case["outcome"] == "pending"]


def inventory_of(case, without=""):
    return "\n".join(text for command, text in case["before"].items() if not (without and without in command))


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: str(case["id"]))


@each(CASES)
def test_the_verdict_and_the_reason_are_the_controllers(case):
    tally = Tally()
    tally.add(case["script"], case["user"], inventory_of(case), case)
    assert (tally.wrong, tally.counts["verdicts"], tally.counts["same_reason"]) == ([], 1, case["outcome"] == "pending")


@each(PENDING)
def test_a_pending_job_alone_is_never_told_wrongly_whether_waiting_helps(case):
    pending = answer_for(case["show_job"]).workloads[0].pending
    assert "does not know" not in pending.cause
    assert pending.waiting_helps in (None, case["when_empty"]) or pending.reason in ("Resources", "Reservation")


@each([case for case in CASES if case["outcome"] == "starts"])
def test_without_its_user_or_one_listing_a_job_that_starts_is_not_said_to_fail(case):
    for without, user in (("assoc_mgr", case["user"]), ("show qos", case["user"]), ("show assoc", None), ("", None)):
        answer = answer_for(case["script"], inventory=inventory_of(case, without), user=user)
        assert (verdict_of(answer), answer.gates["quota"].state) == ("starts_now", "unchecked"), without
