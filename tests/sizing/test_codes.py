import json

from planner.services.plans.withheld import answer_without_accounts
from planner.sizing.codes import gate_of
from tests.released.record import read

AT_SEVERAL_GATES = {"request_above_limit", "sbatch_options_conflict", "slurm_job_pending"}


def test_an_error_shows_at_the_gate_that_the_table_gives_it():
    answers = [case["answer"] for case in json.loads(read("786b57d", "answers.json"))["cases"]]
    shown = {
        (finding["code"], name)
        for answer in answers
        for name, gate in answer.get("gates", {}).items()
        for finding in answer["findings"]
        if finding["severity"] == "error" and finding["code"] in set(gate["codes"]) - AT_SEVERAL_GATES
    }
    assert len(shown) > 40
    assert [(code, name) for code, name in shown if not gate_of(code) or name not in (gate_of(code), "accepted")] == []


def test_a_new_code_is_hidden_from_those_who_may_not_read_the_cluster():
    findings = [{"code": code, "message": "account physics"} for code in ("slurm_brand_new", "slurm_few_cpus")]
    gates = {"quota": {"state": "waits", "reason": "account physics", "codes": ["slurm_brand_new"]}}
    shown = answer_without_accounts({"findings": findings, "gates": gates, "fits": True, "summary": "account physics"})
    assert shown["findings"].pop() == findings[1]
    assert "physics" not in json.dumps(shown)
