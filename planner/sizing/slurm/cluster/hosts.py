"""Slurm's host lists, to and from node names."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

_NUMBERED = re.compile(r"(.*?)(\d{1,9})", re.ASCII)
_RANGES = r"\[\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*+\]"
_HOST = re.compile(rf"(?:[^\s,\[\]]|{_RANGES})++", re.ASCII)
_MOST_BRACKETS = 4  # in one name


def hostlist(names: Iterable[str]) -> str:
    """gpu-1, gpu-2, gpu-3 and login give "gpu-[1-3],login". Leading zeros are kept."""
    numbers: dict[str, list[str]] = defaultdict(list)
    plain = []
    for name in names:
        if found := _NUMBERED.fullmatch(name):
            numbers[found[1]].append(found[2])
        else:
            plain.append(name)
    ranged = [prefix + (ends[0] if len(ends) == 1 else f"[{_ranges(ends)}]") for prefix, ends in numbers.items()]
    return ",".join(ranged + plain)


def names_in(hosts: str) -> Iterator[str]:
    """One by one, since a short list can stand for billions."""
    for host in _HOST.findall(hosts):
        yield from _expanded(host)


def names_up_to(hosts: str, most: int) -> tuple[str, ...] | None:
    """Each name once. None for a list that is malformed, or that has more."""
    if _HOST.sub("", hosts).strip(", ") or any(host.count("[") > _MOST_BRACKETS for host in _HOST.findall(hosts)):
        return None
    if any(int(first) > int(last) for first, last in re.findall(r"[\[,](\d{1,9})-(\d{1,9})(?=[\],])", hosts)):
        return None
    names = tuple(itertools.islice(names_in(hosts), most + 1))
    return tuple(dict.fromkeys(names)) if len(names) <= most else None


def _expanded(host: str) -> Iterator[str]:
    prefix, bracket, rest = host.partition("[")
    if not bracket:
        yield host
        return
    ranges, _, suffix = rest.partition("]")
    for first, _, last in (run.partition("-") for run in ranges.split(",")):
        for number in range(int(first), int(last or first) + 1):
            yield from (f"{prefix}{number:0{len(first)}}{ending}" for ending in _expanded(suffix))


def _ranges(numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for number in sorted(numbers, key=lambda number: (len(number), number)):
        if runs and number == str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in runs)
