"""The files of the bundled snapshot: one record a line, so that a new snapshot makes a readable diff."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from planner.catalogue import hardware_rows
from planner.sizing.cost import Price
from planner.sizing.facts import PUBLISHED_TYPES
from planner.sizing.hardware import Hardware

FOLDER = Path(__file__).parent / "bundled"
FORMAT = 1


@dataclass(frozen=True)
class SnapshotIndex:
    as_of: datetime
    source: str
    regions: tuple[str, ...]


@cache
def manifest() -> SnapshotIndex:
    found = _read("manifest.json")
    as_of = datetime.fromisoformat(found["as_of"]).replace(tzinfo=UTC)
    return SnapshotIndex(as_of, found["source"], tuple(found["regions"]))


@cache
def edition() -> str:
    """Changes with any of the bundled data, so that an upgrade loads it again."""
    digest = hashlib.sha256(repr(PUBLISHED_TYPES).encode())
    for path in sorted(FOLDER.rglob("*.json")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def parts(region: str) -> dict[str, tuple[datetime, int]]:
    """The date and size of each part that the snapshot has for a region."""
    zones, listed, as_of = offerings(region), prices(region), manifest().as_of
    found = {"instance_types": (as_of, len(zones))}
    if zones:
        found["offerings"] = (as_of, sum(map(len, zones.values())))
    if listed:
        day = next(iter(listed.values())).as_of
        found["on_demand_prices"] = (datetime(day.year, day.month, day.day, tzinfo=UTC), len(listed))
    return found


def instance_types() -> list[Hardware]:
    """As EC2 gave them, without corrections."""
    return [hardware_rows.from_row(row) for row in _read("instance_types.json")]


def offerings(region: str) -> dict[str, tuple[str, ...]]:
    """Zone ids by type name."""
    zones: dict[str, tuple[str, ...]] = {}
    if region in manifest().regions:
        for zone_ids, names in _read(f"offerings/{region}.json"):
            zones.update(dict.fromkeys(names.split(), tuple(zone_ids.split())))
    return zones


def prices(region: str) -> dict[str, Price]:
    """On-demand list prices by type name."""
    found = _read("prices.json")
    as_of = date.fromisoformat(found["as_of"])
    listed = found["usd_per_hour"].get(region, {})
    return {name: Price(Decimal(hourly), as_of, "bundled") for name, hourly in listed.items()}


def write(
    folder: Path, as_of: date, source: str, types: Iterable[Hardware], zones: Mapping[str, Mapping[str, set[str]]]
) -> None:
    (folder / "offerings").mkdir(parents=True, exist_ok=True)
    _write_rows(folder / "instance_types.json", sorted(map(hardware_rows.to_row, types)))
    for region, offered in zones.items():
        names_by_zones = defaultdict(list)
        for name in sorted(offered):
            names_by_zones[" ".join(sorted(offered[name]))].append(name)
        rows = sorted((zone_ids, " ".join(names)) for zone_ids, names in names_by_zones.items())
        _write_rows(folder / f"offerings/{region}.json", rows)
    about = {"format": FORMAT, "as_of": as_of.isoformat(), "source": source}
    described = {**about, "columns": hardware_rows.COLUMNS, "regions": sorted(zones)}
    (folder / "manifest.json").write_text(json.dumps(described, indent=2) + "\n")


def _read(name: str) -> Any:
    return json.loads((FOLDER / name).read_bytes())


def _write_rows(path: Path, rows: Iterable[object]) -> None:
    path.write_text("[\n" + ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows) + "\n]\n")
