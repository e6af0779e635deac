import csv
from decimal import Decimal

import pytest

from planner.formats.spreadsheet import safe_csv

URL = "/api/v1/rankings/"


@pytest.fixture
def rank(api):
    def ask(**needs):
        response = api.post(URL, needs)
        assert response.status_code == 200, response.text
        return response.json()

    return ask


def names(answer):
    return [row["instance_type"] for row in answer["results"]]


def test_types_rank_by_the_nodes_that_the_job_needs_not_by_list_price(rank):
    # Three GPUs each: two g5.12xlarge at $5.672, two g5.24xlarge at $8.144, or one g5.48xlarge at $16.288.
    answer = rank(accelerators=3, replicas=2, model="a10g", hours=10)
    best = answer["results"][0]
    assert (best["instance_type"], best["nodes"], best["idle_accelerators"]) == ("g5.12xlarge", 2, 2)
    assert best["total_cost"] == {
        "total": "113.4400",
        "used": "85.0800",
        "stranded": "28.3600",
        "free": "0.0000",
        "stand_in": "",
    }
    # Eight pods of 12 vCPUs: one g4dn.metal holds seven only, so eight g4dn.4xlarge at $1.204 beat it.
    order = names(rank(accelerators=1, vcpu=12, replicas=8, model="T4"))
    assert order.index("g4dn.4xlarge") < order.index("g4dn.metal")
    # Without that need for CPU, a full g4dn.metal at $7.824 beats them, at six times their list price.
    order = names(rank(accelerators=1, replicas=8, model="T4"))
    assert order.index("g4dn.metal") < order.index("g4dn.4xlarge")


@pytest.mark.parametrize(("platform", "route"), [("kubernetes", "kubernetes"), ("slurm", "slurm-job")])
@pytest.mark.parametrize(
    "needs", [{"replicas": 3, "memory": "20.5G"}, {"total_accelerator_memory": 100, "efa": True, "vcpu": 7.5}], ids=str
)
def test_every_row_is_what_its_plan_says(api, rank, platform, route, needs):
    rows = rank(platform=platform, **needs)["results"]
    assert len(rows) > 10
    for row in rows:
        plan = api.post(f"/api/v1/plans/{route}/", row["plan"]).json()
        per_node = plan.get("pods_per_node") or plan["jobs_per_node"]
        assert (plan["fits"], per_node, plan["cost"]) == (True, row["per_node"], row["cost"]), row["plan"]


def test_total_memory_sets_the_count_on_each_type(rank):
    counts = {row["instance_type"]: row["accelerators"] for row in rank(total_accelerator_memory=60)["results"]}
    assert [counts[name] for name in ("p5.48xlarge", "g6e.12xlarge", "g5.12xlarge")] == [1, 2, 3]
    assert counts["trn1.32xlarge"] == 4  # 2 would do, but the scheduler extension does not place 2


def test_types_with_no_price_come_last_and_are_marked(rank):
    rows = rank(accelerators=8)["results"]
    known = [row["price_known"] for row in rows]
    assert known == sorted(known, reverse=True) and set(known) == {True, False}
    totals = [Decimal(row["total_cost"]["total"]) for row in rows if row["price_known"]]
    assert totals == sorted(totals) and totals[0] > 0


def test_near_misses_say_what_ruled_them_out(rank):
    answer = rank(accelerators=1, memory=16, model="A10G")
    assert "g5.xlarge" not in names(answer)
    assert [(miss["instance_type"], "of memory" in miss["reason"]) for miss in answer["near_misses"]] == [
        ("g5.xlarge", True)
    ]
    assert "speed_not_ranked" in [finding["code"] for finding in answer["findings"]]


def test_filters_hold(rank, catalogue):
    assert {catalogue.types[name].accelerator.kind for name in names(rank(maker="aws"))} == {"neuron"}
    assert all(catalogue.types[name].efa_interfaces for name in names(rank(efa=True)))
    assert min(row["accelerator_memory_mib"] for row in rank(min_accelerator_memory=80)["results"]) == 81920
    assert {row["accelerator_model"] for row in rank(accelerators=0, vcpu=100)["results"]} == {None}
    assert set(names(rank(region="af-south-1"))) < set(names(rank())) | {"p6e-gb200.36xlarge"}


def test_no_fit_is_an_answer(rank):
    answer = rank(accelerators=64)
    assert (answer["results"], answer["findings"][0]["code"]) == ([], "no_type_fits")


@pytest.mark.parametrize(
    "needs",
    [
        {"model": "H10O"},
        {"maker": "nvida"},
        {"hours": 0},
        {"hours": "NaN"},
        {"hours": "1e-999999"},
        {"efa": -1},
        {"capacity_type": "free"},
    ],
    ids=str,
)
def test_bad_needs_name_their_field(api, needs):
    response = api.post(URL, needs)
    assert (response.status_code, [error["attr"] for error in response.json()["errors"]]) == (400, list(needs))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_csv_text_cannot_be_a_formula(text):
    assert next(csv.reader([safe_csv([[text, -2]])])) == [f"'{text}", "-2"]
