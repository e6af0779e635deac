"""Which devices a request selects. Devices that differ only in what no selector names are evaluated once."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from planner.sizing.kubernetes.claims.published import Offered, Published
from planner.sizing.kubernetes.cluster.claims import DeviceChoice, DeviceClaim, DeviceClass

MAX_STEPS = 300_000  # of CEL, for one pod's claims: about 3,000 kinds of device for an ordinary selector
_OVER_ALL_KEYS = (
    "all(",
    "exists(",
    "exists_one(",
    "map(",
    "filter(",
    "size(",
    "+",
    "\\",
)  # may read what it does not name
_MOST_TRIED = 100  # kinds of device, for a selector that has failed on one
_MOST_KEPT = 32  # groupings of a saved cluster's devices


class NotFollowed(Exception):
    """What, and why."""


class SelectorFails(Exception):
    """The selector, which reads an attribute that a device lacks."""


def attribute_of(offered: Offered, name: str) -> object:
    """By its full name. One with no domain is in the driver's."""
    device = offered.device
    for key in (name, name.removeprefix(f"{offered.id[0]}/")):
        if key in device.attributes:
            return type(device.attributes[key]), device.attributes[key]
        if key in device.versions:
            return "version", device.versions[key]
    return None


class Matcher:
    def __init__(self, claims: Sequence[DeviceClaim], classes: dict[str, DeviceClass], published: Published) -> None:
        self._classes, self._published, self._steps = classes, published, MAX_STEPS
        choices = [each for claim in claims for request in claim.requests for each in request]
        texts = [text for each in choices for text in self._selectors(each)]
        self._read = tuple(sorted({*texts, *(each.attribute for claim in claims for each in claim.matches)}))
        self._known: dict[tuple[str, int], bool] = {}

    def _selectors(self, choice: DeviceChoice) -> tuple[str, ...]:
        return (*self._classes[choice.device_class].selectors, *choice.selectors)

    def kinds(self) -> dict[str, tuple[int, ...]]:
        """For each node's devices, a number that alike ones share. A saved cluster keeps these."""
        kept = self._published.kinds
        if (found := kept.get(self._read)) is None:
            text, numbers, is_read = " ".join(self._read), dict[object, int](), dict[str, bool]()
            reads_all = any(each in text for each in _OVER_ALL_KEYS)

            def kind(offered: Offered) -> int:
                device, shown = offered.device, []
                for values in (device.attributes, device.versions, device.capacity):
                    for key, value in values.items():
                        if key not in is_read:
                            is_read[key] = reads_all or key.rpartition("/")[2] in text
                        if is_read[key]:
                            shown.append((key, type(value), value))
                return numbers.setdefault((offered.id[0], offered.is_gpu, device.unfollowed, *shown), len(numbers))

            if len(kept) >= _MOST_KEPT:
                kept.clear()
            found = kept[self._read] = {node: tuple(map(kind, own)) for node, own in self._published.by_node.items()}
        return found

    def selects(self, choice: DeviceChoice, offered: Offered, kind: int) -> bool:
        return all(self._holds(each, offered, kind) for each in self._selectors(choice))

    def _holds(self, expression: str, offered: Offered, kind: int) -> bool:
        if (expression, kind) not in self._known:
            from planner.sizing.kubernetes.claims import cel

            try:
                self._known[expression, kind], steps = cel.evaluate(expression, offered.id[0], offered.device)
            except cel.Unfollowed as error:
                raise NotFollowed("one of its device selectors", str(error)) from None
            except cel.Fails:
                if self._fails_on_all(expression, offered.id[0]):
                    raise SelectorFails(expression) from None
                effect = "the scheduler stops at the first device that lacks what it reads. Guard it with has()"
                raise NotFollowed("a selector that fails on some devices", effect) from None
            self._steps -= steps
            if self._steps < 0:
                raise NotFollowed("its device selectors on so many kinds of device", "they cost too much to evaluate")
        return self._known[expression, kind]

    def _fails_on_all(self, expression: str, driver: str) -> bool:
        from planner.sizing.kubernetes.claims import cel

        kinds, by_node = self.kinds(), self._published.by_node
        alike = {kind: each for node, own in by_node.items() for kind, each in zip(kinds[node], own, strict=True)}
        for each in islice(alike.values(), _MOST_TRIED):
            with suppress(cel.Fails):
                if each.id[0] == driver:
                    with suppress(cel.Unfollowed):
                        cel.evaluate(expression, driver, each.device)
                    return False
        return len(alike) <= _MOST_TRIED
