"""Plans, checks, Compare, Model and a cluster's page price an accelerator alike."""

import json
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from planner.catalogue.snapshot import bundled
from planner.clusters.models import SavedCluster
from tests.clusters.samples import GPU, codes, listing, node, running
from tests.conftest import ROOT

FAULTS = ROOT / "tests/cases/faults"
P4D = bundled("us-east-1").prices["p4d.24xlarge"].on_demand.hourly
TYPES = ("g4dn.12xlarge", "g5.12xlarge", "g5.48xlarge", "g6.xlarge", "g6e.12xlarge", "p4d.24xlarge")
ROUNDING = Decimal("0.0001")


def idle(cluster):
    return cluster["idle_cost"]["accelerators"], Decimal(cluster["idle_cost"]["hourly"])


def on_demand(answer):
    cost = answer["cost"]
    return cost["on_demand"] or cost["ec2_on_demand"] or cost["other_region"]


def test_nodes_that_are_powered_down_cost_nothing(save):
    assert idle(save(text=(FAULTS / "scaled-to-zero.txt").read_text())) == (0, 0)


def test_a_node_with_no_device_plugin_is_paid_for(save):
    cluster = save(text=(ROOT / "examples/nodes.json").read_text(), pods=(ROOT / "examples/pods.json").read_text())
    use = cluster["accelerators"]
    assert idle(cluster)[0] == use["total"] - use["in_use"] == 22
    assert idle(cluster)[1] == pytest.approx(P4D * 22 / 8, abs=ROUNDING)


def test_a_mig_slice_costs_its_part_of_a_gpu_on_the_page_and_in_a_plan(mine, save):
    cluster = save(text=(FAULTS / "mig-nodes.json").read_text())  # 4 GPUs and 7 of 28 slices are held
    assert idle(cluster) == (3, pytest.approx(P4D * 3 / 8, abs=ROUNDING))
    for fields, gpus in (
        ({"accelerator_partition_type": "mig-1g.5gb", "accelerator_partition_count": 7}, 1),
        ({"accelerators": 2}, 2),
    ):
        plan = mine.post("/api/v1/plans/kubernetes/", {"cluster": "research", **fields}).json()
        assert Decimal(on_demand(plan)["job"]) == pytest.approx(P4D * gpus / 8, abs=ROUNDING)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(TYPES),
    st.sampled_from(["", "ml."]),
    st.sampled_from(["us-east-1", "us-west-2", "eu-west-1"]),
    st.data(),
)
def test_every_answer_prices_the_same_gpus_alike(mine, save, name, prefix, region, data):
    def ask(route, **fields):
        return mine.post(f"/api/v1/{route}/", fields).json()

    count = bundled(region).types[name].accelerator_count
    used = data.draw(st.integers(1, count))
    job = {"instance_type": prefix + name, "accelerators": used}
    one = node("a", prefix + name, {GPU: str(count)}, {"topology.kubernetes.io/zone": f"{region}a"})
    SavedCluster.objects.all().delete()
    cluster = save(text=listing(one), pods=listing(running("a", {GPU: str(used)})))
    plan = ask("plans/kubernetes", **job, region=region, policy="packed")
    price = on_demand(plan)
    assert bool(price["stand_in"]) == (bool(prefix) or region != "us-east-1") and plan["cost"]["region"] == region
    others = [
        ask("plans/kubernetes", **job, cluster="research", policy="packed", vcpu=1, memory=1),
        ask("plans/slurm-job", **job, region=region),
        ask("checks", text=plan["manifest"], region=region)["workloads"][0],
        *(
            row
            for row in ask("rankings", accelerators=used, region=region)["results"]
            if row["instance_type"] == prefix + name
        ),
    ]
    assert {(on_demand(each)["job"], on_demand(each)["stand_in"]) for each in others} == {
        (price["job"], price["stand_in"])
    }
    assert idle(cluster) == (count - used, pytest.approx(Decimal(price["nodes"]) - Decimal(price["job"]), abs=ROUNDING))
    assert cluster["idle_cost"]["stand_ins"] == [price["stand_in"]] * bool(price["stand_in"] and used < count)
    layout = ask("plans/llm", llm="Qwen3-0.6B", instance_type=prefix + name, region=region)["layout"]
    assert (layout["hourly"], layout["price_stand_in"]) == (price["nodes"], price["stand_in"])


def test_a_region_with_no_prices_is_ranked_by_anothers_and_says_so(api):
    model = {"llm": "Llama-3.1-8B", "context": "4K", "region": "eu-west-1"}
    first = api.post("/api/v1/plans/llm/", model).json()["options"][0]
    assert (first["gpus"], first["idle_accelerators"], first["price_stand_in"]) == (1, 0, "us-east-1's price")
    ranking = api.post("/api/v1/rankings/", {"accelerators": 1, "region": "eu-west-1"}).json()
    assert "at us-east-1's price" in ranking["summary"] and "price_unknown" in codes(ranking)
    assert not ranking["results"][0]["price_known"]
    assert "This is us-east-1&#x27;s price." in api.get("/model/", model).text
    assert "us-east-1's price" in api.get("/compare/ranking.csv", {"accelerators": 1, "region": "eu-west-1"}).text


@pytest.mark.parametrize("platform", ["kubernetes", "slurm"])
@pytest.mark.parametrize(
    "needs", [{"accelerators": 1, "memory": 64}, {"accelerators": 3}, {"accelerators": 1, "vcpu": 20}]
)
def test_each_row_of_compare_is_its_plan_and_rounding_leaves_no_crumb(api, platform, needs):
    route = "/api/v1/plans/slurm-job/" if platform == "slurm" else "/api/v1/plans/kubernetes/"
    for row in api.post("/api/v1/rankings/", {**needs, "platform": platform, "hours": 24}).json()["results"]:
        assert api.post(route, row["plan"]).json()["cost"] == row["cost"], json.dumps(row["plan"])
        assert not any(
            0 < Decimal(row["total_cost"][part]) < 0.01 for part in ("free", "stranded") if row["total_cost"]
        )
