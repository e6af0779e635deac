import csv
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from planner.services.plans.platforms import platform_named
from planner.services.plans.rankings import RankingQuestion, rank


def test_a_row_opens_its_plan_and_the_results_download(page, live_server):
    page.goto(f"{live_server.url}/compare/")
    page.get_by_label("Model").select_option("A10G")
    expect(page.locator(".ranking tbody tr")).to_have_count(3)  # the g5 sizes with 2 GPUs or more
    expect(page.locator(".chart rect.stranded")).to_have_count(3)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    assert [row["instance_type"] for row in rows] == ["g5.12xlarge", "g5.24xlarge", "g5.48xlarge"]
    page.locator(".ranking").get_by_role("link", name="g5.12xlarge").click()
    expect(page.locator(".verdict")).to_have_text(
        "Fits. 2 pods per node, 2 nodes in all, 2 of 8 GPUs idle, none stranded."
    )


@pytest.mark.parametrize("platform", ["kubernetes", "slurm"])
def test_every_row_counts_waste_as_its_plan_does_and_the_costs_add_up(db, platform):
    jobs = (
        {"total_accelerator_memory": 160, "replicas": 2},
        {"accelerators": 3, "replicas": 3},
        {"accelerators": 1, "vcpu": 20, "replicas": 5},
        {"accelerators": 2, "memory": 150},
        {"accelerators": 4, "efa": True, "replicas": 3},
    )
    planner, differing = platform_named(platform), []
    rows = [row for job in jobs for row in rank(RankingQuestion.read({**job, "platform": platform})).results]
    for row in rows:
        plan = planner.service(planner.question.read(row.plan))
        if any(
            getattr(row, name) != getattr(plan, name) for name in ("idle_accelerators", "stranded_accelerators", "cost")
        ):
            differing.append(row.plan_url)
        if hourly := plan.cost.on_demand:
            assert abs(hourly.job + hourly.free + hourly.stranded - hourly.nodes) < 0.001
    assert (differing, len(rows) > 100) == ([], True)


def test_accelerator_memory_is_labelled_for_one_replica_and_near_misses_are_near(page, live_server):
    page.goto(f"{live_server.url}/compare/?replicas=2")
    page.get_by_label("GiB a replica").fill("160")
    expect(page.get_by_role("row", name="p5.48xlarge")).to_contain_text("2 × H100")
    misses = re.findall(r"has (\d+) accelerators?, and the job needs (\d+)", page.locator("#answer").inner_text())
    assert misses
    assert [pair for pair in misses if int(pair[0]) * 2 < int(pair[1])] == []
