"""The corrected file: edited, read again and judged again, so that what is offered is known to fit."""

from collections.abc import Callable, Iterator, Sequence

from planner.formats.manifests.edits import can_write, changed_values, changes_between, edited, same_but_for_resources
from planner.formats.manifests.reader import Manifest
from planner.formats.manifests.resource_blocks import ReadResources, ResourceEdit
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.checking.corrections import capped, repaired
from planner.sizing.kubernetes.checking.cuts import Cut, cut_for, reason_for
from planner.sizing.kubernetes.verdict.model import Judged

ROUNDS = 5  # spelling, refusals and size each take one; shared anchors may need another
MAX_CHARACTERS = 2**20  # of a file that gets corrected: each round reads it again
Recheck = Callable[[str], tuple[Manifest, list[Judged]]]


def correction(original: Manifest, judged: Sequence[Judged], recheck: Recheck) -> tuple[str | None, list[Finding]]:
    """With the reason for each value. None when there is nothing to correct, or new values alone cannot help."""
    if len(original.text) > MAX_CHARACTERS:
        return None, []
    cuts = [cut_for(each.workload, each.verdict) for each in judged]  # once, so no round cuts more than a finding says
    manifest, best, now = original, None, judged
    for _ in range(ROUNDS):
        changes = [each for step in zip(manifest.sources, now, cuts, strict=True) for each in _changes(*step)]
        if not (changes := list(filter(can_write, changes))):
            break
        text = edited(manifest, changes)
        try:
            manifest, now = recheck(text)
        except BadInput:  # a way of writing YAML that an edit in place breaks
            break
        if all(each.fits is not False for each in now) and same_but_for_resources(original, manifest):
            best = text, manifest
    if best is None:
        return None, []
    steps = zip(original.sources, best[1].sources, cuts, strict=False)
    return best[0], list(dict.fromkeys(each for step in steps for each in _reasons(*step)))


def _changes(source: ReadResources, judged: Judged, cut: Cut) -> Iterator[ResourceEdit]:
    if source.respellings or not judged.workload.complete:
        yield from source.respellings
    else:
        resources = source.resources
        yield from changes_between(source, repaired(resources) if judged.refused else capped(resources, cut.caps))


def _reasons(before: ReadResources, after: ReadResources, cut: Cut) -> Iterator[Finding]:
    respelt = {(id(each.block), each.resource) for each in before.respellings}
    for block, changes in changed_values(before, after):
        for change in changes:
            yield reason_for(change, cut, (id(block), change.resource) in respelt)
