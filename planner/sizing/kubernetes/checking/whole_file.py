"""How a manifest stands as a whole, and what its new nodes come to in words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, info, warning
from planner.sizing.gates import Gate, Gates, file_headline, first_sentence, fits, worst_of
from planner.sizing.idle import Total
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.verdict.model import Judged
from planner.sizing.wording import counted, listed

_TYPES_NAMED = 3


def with_file(given: Snapshot, own: Snapshot) -> Snapshot:
    """What a file says of its cluster counts too. Its nodes do only where no others were given."""
    base = given if given.nodes or not own.nodes else own
    return replace(
        base,
        namespaces={**given.namespaces, **own.namespaces},
        policies=own.policies.applied_over(given.policies),
        listed_kinds=given.listed_kinds,
    )


def file_findings(unread: Iterable[Finding], objects: int, judged: Sequence[Judged]) -> tuple[Finding, ...]:
    """Those that leave the file with no verdict."""
    if judged:
        return tuple(unread)
    message = f"None of the file's {counted(objects, 'object')} has a pod template."
    return (*unread, warning("no_workloads", message, "Check the file that holds the Pod, Job or Deployment."))


def too_long_to_correct(most: int) -> Finding:
    message = f"Files over {most // 2**20} MiB are checked but not corrected."
    return info("too_long_to_correct", message, "Check a workload alone to get its corrected text.")


def file_gates(judged: Sequence[Judged], gaps: tuple[Finding, ...]) -> Gates:
    own: Gates = {"nodes": Gate("unknown", first_sentence(gaps[0]), gaps)} if gaps else {}
    return worst_of((own, *(each.gates for each in judged)))


def manifest_headline(gates: Gates, judged: Sequence[Judged], total: Total) -> str:
    if len(judged) == 1 and judged[0].fits == fits(gates):
        return judged[0].headline
    return file_headline(gates, [each.gates for each in judged], _total_text(total))


def _total_text(total: Total) -> str:
    if not total.usage:
        return ""
    nodes = listed(f"{usage.nodes} × {name}" for name, usage in total.usage.items())
    if len(total.usage) > _TYPES_NAMED:
        nodes = counted(sum(usage.nodes for usage in total.usage.values()), "node")
    return f", on {nodes}" + (f" with {counted(total.idle, 'accelerator')} idle" if total.idle else "")
