"""A ranking as CSV. An unknown price is an empty cell, never 0."""

from planner.formats.spreadsheet import safe_csv
from planner.services.plans.rankings import RankingAnswer

HEADER = (
    "rank",
    "instance_type",
    "accelerator_model",
    "accelerator_memory_mib",
    "accelerators_per_replica",
    "per_node",
    "nodes",
    "idle_accelerators",
    "region",
    "zones",
    "capacity_type",
    "hours",
    "total_usd",
    "used_usd",
    "stranded_usd",
    "free_usd",
    "stranded_accelerators",
    "price_stand_in",
)


def ranking_csv(answer: RankingAnswer) -> str:
    rows: list[tuple[object, ...]] = [HEADER]
    for place, row in enumerate(answer.results, 1):
        device = (row.accelerator_model, row.accelerator_memory_mib, row.accelerators)
        packing = (row.per_node, row.nodes, row.idle_accelerators)
        market = (answer.catalogue.region, " ".join(row.zones), answer.capacity_type, answer.hours)
        cost = row.total_cost
        dollars = (cost.total, cost.used, cost.stranded, cost.free) if cost else (None,) * 4
        more = (row.stranded_accelerators, cost.stand_in if cost else "")
        rows.append((place, row.instance_type, *device, *packing, *market, *dollars, *more))
    return safe_csv(rows)
