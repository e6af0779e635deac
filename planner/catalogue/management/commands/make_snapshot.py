"""Writes the bundled snapshot with the code that refreshes use. docs/catalogue.md has the command."""

from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from planner.catalogue import snapshot_files
from planner.catalogue.aws import listings
from planner.catalogue.aws.account import Account


class Command(BaseCommand):
    help = "Write the bundled snapshot of instance types and offerings from EC2, or from AWS_ENDPOINT_URL."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--as-of", required=True, type=date.fromisoformat, help="The data's date, not today's.")
        parser.add_argument("--source", required=True, help="Whom to credit for the data.")
        parser.add_argument("--regions", nargs="+", help="By default, those of the present snapshot.")
        parser.add_argument("--types-from", nargs="+", help="Regions to ask for types. By default, all of them.")
        parser.add_argument("--into", type=Path, default=snapshot_files.FOLDER)

    def handle(self, *args: str, **options: Any) -> None:
        regions = options["regions"] or snapshot_files.manifest().regions
        asked = options["types_from"] or regions
        types = {hardware.name: hardware for region in asked for hardware in _whole(listings.instance_types, region)}
        zones: dict[str, dict[str, set[str]]] = {region: defaultdict(set) for region in regions}
        for region, offered in zones.items():
            for name, zone_id in _whole(listings.offerings, region):
                offered[name].add(zone_id)
        snapshot_files.write(options["into"], options["as_of"], options["source"], types.values(), zones)
        self.stdout.write(f"Wrote {len(types)} instance types and the offerings of {len(zones)} regions.")


def _whole(listing: Callable[[Account], listings.Fetched[Any]], region: str) -> list[Any]:
    fetched = listing(Account(region))
    if fetched.skipped or not fetched.items:
        raise CommandError(f"The answer for {region} is empty or has malformed records: {fetched.skipped[:5]}")
    return fetched.items
