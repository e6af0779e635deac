"""Writes the bundled snapshot with the code that refreshes use. docs/catalogue.md has the command."""

from argparse import ArgumentParser
from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from planner.catalogue import snapshot_files
from planner.catalogue.aws import listings
from planner.catalogue.aws.account import Account
from planner.sizing.hardware import Hardware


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
        types: dict[str, Hardware] = {}
        for region in options["types_from"] or regions:
            fetched = listings.instance_types(Account(region))
            self._require_whole(region, fetched)
            types.update((hardware.name, hardware) for hardware in fetched.items)
        zones = {region: self._zones(region) for region in regions}
        snapshot_files.write(options["into"], options["as_of"], options["source"], types.values(), zones)
        self.stdout.write(f"Wrote {len(types)} instance types and the offerings of {len(zones)} regions.")

    def _zones(self, region: str) -> dict[str, set[str]]:
        fetched = listings.offerings(Account(region))
        self._require_whole(region, fetched)
        zones = defaultdict(set)
        for name, zone_id in fetched.items:
            zones[name].add(zone_id)
        return zones

    def _require_whole(self, region: str, fetched: listings.Fetched[Any]) -> None:
        if fetched.skipped or not fetched.items:
            raise CommandError(f"The answer for {region} is empty or has malformed records: {fetched.skipped[:5]}")
