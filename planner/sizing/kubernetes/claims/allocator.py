"""Allocates one node's devices to a pod's claims, by the search of dynamic-resource-allocation/structured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile

from planner.sizing.kubernetes.claims.matching import Matcher, NotFollowed, attribute_of
from planner.sizing.kubernetes.claims.published import Offered
from planner.sizing.kubernetes.cluster.claims import DeviceChoice, DeviceClaim

MAX_DEVICES = 32  # of one claim: resource/v1, AllocationResultsMaxSize
MAX_STEPS = 200_000  # sets of devices that are tried for one pod's claims, on all kinds of node
_Picks = tuple[tuple[DeviceChoice, tuple[int, ...]], ...]  # of one claim so far


class BreaksConstraint(Exception):
    """A claim for All has met a device that breaks its constraint. To the scheduler that is an error, not a misfit."""


@dataclass(frozen=True, slots=True)
class NodeDevices:
    offered: Sequence[Offered]
    kinds: Sequence[int]


class Allocator:
    def __init__(self, claims: Sequence[DeviceClaim], matcher: Matcher) -> None:
        self._claims, self._matcher, self._steps = claims, matcher, MAX_STEPS
        self.passed_over_all = False

    def copies(self, node: NodeDevices, free: frozenset[int]) -> list[frozenset[int]]:
        """The devices of each pod that the node takes, one after another."""
        found = []
        while taken := next(self._from_claim(0, node, free), None):
            found.append(taken)
            free -= taken
        return found

    def stops_at_once(self, node: NodeDevices, free: frozenset[int]) -> bool:
        try:
            next(self._from_claim(0, node, free), None)
        except BreaksConstraint:
            return True
        return False

    def _from_claim(self, at: int, node: NodeDevices, free: frozenset[int]) -> Iterator[frozenset[int]]:
        if at == len(self._claims):
            yield frozenset()
            return
        for own in self._from_request(self._claims[at], (), node, free):
            yield from (own | rest for rest in self._from_claim(at + 1, node, free - own))

    def _from_request(
        self, claim: DeviceClaim, picks: _Picks, node: NodeDevices, free: frozenset[int]
    ) -> Iterator[frozenset[int]]:
        taken = frozenset(each for _, own in picks for each in own)
        if len(picks) == len(claim.requests):
            yield taken
            return
        for choice in claim.requests[len(picks)]:
            if choice.count is None and claim.matches:
                in_turn = tuple(takewhile((free - taken).__contains__, self._able(choice, node, free)))
                if not _is_matched(claim, (*picks, (choice, in_turn)), node):
                    raise BreaksConstraint
            for own in self._sets(choice, node, free - taken):
                more = (*picks, (choice, own))
                if len(taken) + len(own) <= MAX_DEVICES and _is_matched(claim, more, node):
                    rest = self._from_request(claim, more, node, free)
                    if choice.count is None and choice is not claim.requests[len(picks)][0]:
                        # Measured: kube-scheduler 1.34.3 fails to fall back to All.
                        self.passed_over_all |= next(rest, None) is not None
                    else:
                        yield from rest

    def _able(self, choice: DeviceChoice, node: NodeDevices, free: frozenset[int]) -> list[int]:
        among = range(len(node.offered)) if choice.count is None else sorted(free)
        able = [at for at in among if self._matcher.selects(choice, node.offered[at], node.kinds[at])]
        if unfollowed := next(filter(None, (node.offered[at].device.unfollowed for at in able)), None):
            raise NotFollowed(unfollowed, "they decide which devices a claim can get")
        return able

    def _sets(self, choice: DeviceChoice, node: NodeDevices, free: frozenset[int]) -> Iterator[tuple[int, ...]]:
        """In the order of the slices. Sets of the same kinds of device are tried once."""
        able = self._able(choice, node, free)
        if choice.count is None:
            yield from [tuple(able)] if able and free.issuperset(able) else ()
            return
        tried = set()
        for own in combinations(able, choice.count) if choice.count <= min(len(able), MAX_DEVICES) else ():
            self._steps -= 1
            if self._steps < 0:
                raise NotFollowed("claims with so many ways to choose devices", "they cost too much to try")
            if (kinds := tuple(sorted(node.kinds[at] for at in own))) not in tried:
                tried.add(kinds)
                yield own
            if len({node.kinds[at] for at in able}) == 1:
                return


def _is_matched(claim: DeviceClaim, picks: _Picks, node: NodeDevices) -> bool:
    for match in claim.matches:
        bound = (
            own
            for choice, own in picks
            if not match.requests or not {choice.name, choice.name.partition("/")[0]}.isdisjoint(match.requests)
        )
        values = {attribute_of(node.offered[at], match.attribute) for own in bound for at in own}
        if None in values or len(values) > 1:
            return False
    return True
