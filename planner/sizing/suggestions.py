"""Which instance types to offer for a job: in Compare, and for a job that does not fit its own."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from planner.sizing.catalogue import REFERENCE_REGION, Catalogue
from planner.sizing.facts import HYPERPOD_TYPES
from planner.sizing.findings import Action, Finding, error, info
from planner.sizing.fixes import Attempt
from planner.sizing.hardware import HYPERPOD_PREFIX, Hardware, is_hyperpod_name
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.ranking import Needs, Scheduler, candidates, cheapest_that_fit
from planner.sizing.wording import counted, listed

SUGGESTIONS = 3
MOST_ATTEMPTED = 8  # types whose whole plan is worked out


def other_types(
    catalogue: Catalogue, name: str, needs: Needs, scheduler: Scheduler, attempt: Attempt | None = None
) -> list[Finding]:
    """Only types that can run the same image: one architecture, one maker, and no less accelerator memory.

    `attempt` holds each to the rest of a plan's question too: its policy, limits, kind and command.
    """
    own = catalogue.hardware(name)
    if own.accelerator and not needs.cpu_only:
        needs = replace(needs, maker=own.accelerator.maker, min_accelerator_memory=own.accelerator.memory_mib * MIB)
    prefix = HYPERPOD_PREFIX if is_hyperpod_name(name) else ""

    def may_do(other: Hardware) -> bool:
        return (
            other.architecture == own.architecture
            and other.accelerator_count >= (needs.accelerators or 0)
            and other.vcpus * MILLI >= (needs.cpu or 0)
            and other.memory_mib * MIB >= (needs.memory or 0)
            and other.name != own.name
            and (not prefix or other.name in HYPERPOD_TYPES)
            and is_offered(catalogue, other.name)
        )

    others = candidates(needs, filter(may_do, pool(catalogue, needs)))
    ranked = islice(cheapest_that_fit(needs, others, scheduler, catalogue), MOST_ATTEMPTED)
    offers = (_use(prefix + found.hardware.name) for found in ranked)
    actions = list(islice((each for each in offers if not attempt or attempt(each.set).fits), SUGGESTIONS))
    if not actions:
        return []
    names = listed(each.set["instance_type"] for each in actions)
    return [info("other_types_fit", f"The job fits on {names}.", "Compare ranks every type by cost.", *actions)]


def _use(name: str) -> Action:
    return Action(f"Use {name}", {"instance_type": name, "cluster": None})


def pool(catalogue: Catalogue, needs: Needs) -> Iterable[Hardware]:
    return catalogue.types.values() if needs.cpu_only else catalogue.accelerator_types


def is_offered(catalogue: Catalogue, name: str) -> bool:
    """Where the region's offerings are unknown, or the type is not EC2's to list, it may be."""
    return name not in catalogue.retired and bool(
        catalogue.zones.get(name) or not catalogue.zones or name in catalogue.origins
    )


def unavailable(catalogue: Catalogue, hardware: Hardware, market: str) -> list[str]:
    if not is_offered(catalogue, hardware.name):
        return [f"is not offered in {catalogue.status.region}"]
    if hardware.usage_classes and market not in hardware.usage_classes:
        return [f"is sold only as {listed(hardware.usage_classes)}"]
    return []


def ranking_findings(needs: Needs, market: str, catalogue: Catalogue, priced: list[bool]) -> list[Finding]:
    """`priced` says, of each type that fits, whether its price is known."""
    if not priced:
        return [error("no_type_fits", "No type meets every need.", "Loosen one, or use more, smaller replicas.")]
    message = "Accelerators differ in speed. This ranks cost and fit, not how soon the job ends."
    findings = [info("speed_not_ranked", message, "Time the job on the few types that you shortlist.")]
    if needs.accelerators is None and not needs.total_accelerator_memory:
        findings.append(info("accelerators_assumed", "Assumed: 1 accelerator for each replica."))
    if catalogue.reference_prices and market != "spot":
        message = f"{catalogue.status.region} has no list prices, so types are ranked by {REFERENCE_REGION}'s."
        findings.append(info("price_unknown", message, "An admin can refresh the catalogue or import prices."))
    if unpriced := priced.count(False):
        types = counted(unpriced, "type")
        message = f"No {market} price in {catalogue.status.region} is known for {types}, marked and ranked last."
        findings.append(info("price_unknown", message, "An admin can refresh the catalogue or import prices."))
    return findings
