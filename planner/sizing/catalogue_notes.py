"""What the catalogue has to say about an instance type and its price."""

from planner.sizing.catalogue import Catalogue
from planner.sizing.cost import Cost, Usage, cost
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, info, warning
from planner.sizing.hardware import Hardware, canonical_name, ec2_name, is_hyperpod_name

_ORIGINS = {"published": "AWS's published specifications", "manual": "an admin's entry"}


def sized_hardware(catalogue: Catalogue, name: str) -> Hardware:
    """A type that has the figures which a job plan needs."""
    hardware = catalogue.hardware(name)
    if not hardware.vcpus or not hardware.memory_mib:
        raise BadInput(
            f"The catalogue has no vCPU or memory figure for {hardware.name}. An admin can add it.",
            "instance_type",
            "incomplete_instance_type",
        )
    return hardware


def staleness(catalogue: Catalogue) -> list[Finding]:
    status = catalogue.status
    if not status.stale:
        return []
    message = f"The catalogue for {status.region} dates from {status.as_of:%Y-%m-%d}."
    return [warning("catalogue_stale", message, "Ask an admin to refresh it.")]


def region_findings(catalogue: Catalogue) -> list[Finding]:
    """Doubts about the region's data: that it is old, or missing."""
    findings = staleness(catalogue)
    if not catalogue.zones:
        message = f"Which types {catalogue.status.region} offers is not known, so every type is assumed to be there."
        findings.append(info("offerings_unknown", message, "An admin can add it to NODEFIT_REGIONS and refresh."))
    return findings


def unpriced_region(catalogue: Catalogue) -> list[Finding]:
    if any(prices.on_demand for prices in catalogue.prices.values()):
        return []
    message = f"No on-demand price is known in {catalogue.status.region}."
    return [info("price_unknown", message, "An admin can fetch AWS's list prices for it, or import your own.")]


def catalogue_findings(catalogue: Catalogue, hardware: Hardware) -> list[Finding]:
    """Doubts about a type's figures and whether the region has it."""
    name, region = hardware.name, catalogue.status.region
    findings = region_findings(catalogue)
    if name in catalogue.origins:
        message = f"The figures for {name} come from {_ORIGINS[catalogue.origins[name]]}, not from EC2's API."
        findings.append(info("hardware_not_from_ec2", message))
    elif name in catalogue.retired:
        findings.append(warning("type_retired", f"{region} no longer lists {name}.", "Choose another type or region."))
    elif catalogue.zones and not catalogue.zones.get(name):
        message = f"No zone of {region} offers {name}."
        findings.append(warning("type_not_offered", message, "Choose another type or region."))
    return findings


def _price_findings(catalogue: Catalogue, name: str) -> tuple[Finding, ...]:
    region, prices = catalogue.status.region, catalogue.prices_of(name)
    findings: tuple[Finding, ...] = ()
    if prices.on_demand is None:
        message = f"No on-demand price is known for {canonical_name(name)} in {region}."
        if prices.ec2_on_demand:
            message += f" The price shown is that of EC2's {ec2_name(name)}, and ml.* types cost more."
        elif prices.other_region:
            message += f" Shown in its place: {prices.other_region.stand_in}."
        elif is_hyperpod_name(name):
            message += " ml.* types cost more than the EC2 type of the same name."
        findings = (info("price_unknown", message, "An admin can fetch AWS's list prices, or import your own."),)
    shown = (prices.on_demand, prices.spot, prices.ec2_on_demand)
    fetched = [price.as_of for price in shown if price and price.source == "aws"]
    if fetched and min(fetched) < catalogue.stale_before:
        message = f"Prices in {region} were last fetched on {min(fetched)}."
        findings += (warning("price_stale", message, "Ask an admin to refresh them."),)
    return findings


def priced(catalogue: Catalogue, name: str, usage: Usage) -> tuple[Cost, tuple[Finding, ...]]:
    """`name` is as the user gave it, since "ml." changes the price."""
    findings = _price_findings(catalogue, name) if usage.nodes else ()
    return cost(catalogue.status.region, catalogue.prices_of(name), usage), findings
