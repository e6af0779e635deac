"""ResourceQuota, as the API server applies it to each pod in turn."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import Gate, first_sentence
from planner.sizing.kubernetes.admission import quota_usage
from planner.sizing.kubernetes.admission.stages import Admitted, Allowance, fewer_pods, pod_counts
from planner.sizing.kubernetes.cluster.doubts import unread_gate
from planner.sizing.kubernetes.cluster.fit import with_slot
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.pod_resources import in_thousandths, written
from planner.sizing.kubernetes.cluster.policies import ResourceQuota
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.quantities import MILLI
from planner.sizing.quota import most_within
from planner.sizing.wording import counted, listed, quoted

_MOST_FINDINGS = 10
_REFUSED = "Refused by its namespace's quota."


@dataclass(frozen=True, slots=True)
class _Claimed:
    """By all of the file's jobs so far, for each quota's id and key."""

    used: Counter[tuple[int, str]] = field(default_factory=Counter)
    lasting: Counter[tuple[int, str]] = field(default_factory=Counter)


@dataclass(frozen=True, slots=True)
class _Line:
    """One key of one quota, in thousandths."""

    quota: ResourceQuota
    key: str
    each: tuple[int, ...]  # for one pod of each role
    wanted: int  # by the whole job
    used: int
    lasting: int  # of what is used, the part that servers hold
    counts_objects: bool = False

    def room(self, now: bool) -> int:
        return self.quota.hard[self.key] - (self.used if now else self.lasting)

    def most(self, role: int, count: int, now: bool) -> int:
        if self.counts_objects:
            return count * (self.wanted <= self.room(now))
        return most_within(self.room(now) - self.wanted + self.each[role] * count, self.each[role], count)

    def text(self, value: int) -> str:
        return written(quota_usage.resource_of(self.key), value)


def resource_quota(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    policies = snapshot.policies
    if unread := [each for each in policies.unread_of("ResourceQuota") if roles[0].is_in(each.namespace)]:
        return [Admitted(each, {"quota": unread_gate(unread)}) for each in roles]
    quotas = [each for each in policies.quotas if roles[0].is_in(each.namespace)]
    if not quotas or not all(each.complete for each in roles):
        return [Admitted(each) for each in roles]
    counts, usages = pod_counts(roles), [quota_usage.pod_usage(each.resources) for each in roles]
    earlier = next((each for each in reversed(ledger.claims) if isinstance(each, _Claimed)), _Claimed())
    lines = [line for quota in quotas for line in _lines(quota, roles, usages, snapshot, earlier)]
    wanted = Counter({(id(line.quota), line.key): line.wanted for line in lines})
    lasting = earlier.lasting + wanted if any(each.lasting for each in roles) else earlier.lasting
    claims = (_Claimed(earlier.used + wanted, lasting),) if any(each.replicas for each in roles) else ()
    admitted = []
    for index, (role, count) in enumerate(zip(roles, counts, strict=True)):
        own = [quota for quota in quotas if quota_usage.is_in_scope(role, quota, policies)]
        lacking = list(_unstated(role, own))
        now, ever = (
            0 if lacking else min((line.most(index, count, when) for line in lines), default=count)
            for when in (True, False)
        )
        allowance = Allowance(now, ever)
        gate = _gate(
            role, [line for line in lines if line.each[index] or line.counts_objects], lacking, allowance, quotas
        )
        gate = replace(gate, findings=(*gate.findings, *_notes(role, own, usages[index], snapshot)))
        role = replace(role, refused_by_policy=True) if gate.state == "fails" and not now else role
        role = _with_quota_room(role, index, lines) if role.own.change else role
        admitted.append(Admitted(role, {"quota": gate}, allowance, () if index else claims))
    return admitted


def _lines(
    quota: ResourceQuota,
    roles: Sequence[Workload],
    usages: Sequence[dict[str, int]],
    snapshot: Snapshot,
    earlier: _Claimed,
) -> Iterator[_Line]:
    in_scope = [quota_usage.is_in_scope(each, quota, snapshot.policies) for each in roles]
    objects = [] if any(each.own.count for each in roles) else quota_usage.object_keys(roles[0], quota)
    counts = pod_counts(roles)
    for key in quota.hard:
        each = tuple(usage.get(key, 0) * counted for usage, counted in zip(usages, in_scope, strict=True))
        wanted = MILLI if key in objects else sum(map(int.__mul__, each, counts))
        if wanted:
            seen, served = _held(quota, key, roles[0].pod.namespace, snapshot)
            used = seen if quota.used is None else quota.used.get(key, 0)
            freed = sum(_of_own_pods(role, key, own) for role, own in zip(roles, each, strict=True) if own)
            used, served = max(0, used - freed), max(0, served - freed)
            lasting = min(served, used) + earlier.lasting[id(quota), key]
            yield _Line(quota, key, each, wanted, used + earlier.used[id(quota), key], lasting, key in objects)


def _of_own_pods(role: Workload, key: str, each: int) -> int:
    """What the pods that it replaces count for. Their limits are not kept, so those follow their requests."""
    name, total = quota_usage.resource_of(key).removeprefix("count/"), 0
    for group in role.own.leaving:
        before, after = with_slot(group.pod.requests).get(name, 0), role.pod.requests.get(name, 0)
        own = each if key.startswith("limits.") and before == after else in_thousandths(name, before)
        total += own * sum(group.nodes.values())
    return total


def _with_quota_room(role: Workload, index: int, lines: Sequence[_Line]) -> Workload:
    """A rolling update needs quota for old and new pods at once."""
    own = role.own
    room = tuple(
        (line.room(now=True), _of_own_pods(role, line.key, each) // own.count, each)
        for line in lines
        if (each := line.each[index])
    )
    staying = role.replicas - role.lifecycle.rolling.may_stop(role.replicas) if role.lifecycle.rolling else 0
    is_short = any(left - before * staying < after for left, before, after in room)
    return replace(role, own=replace(own, quota_room=room, lacks_quota=is_short))


def _held(quota: ResourceQuota, key: str, namespace: str, snapshot: Snapshot) -> tuple[int, int]:
    """What the namespace's running pods count for, and its servers alone. Their limits and scopes are not kept."""
    if not snapshot.running or quota.scopes or key.startswith("limits."):
        return 0, 0
    name = quota_usage.resource_of(key).removeprefix("count/")
    holders = snapshot.running.held.get(name, {})
    held = [(holder, sum(at.values())) for holder, at in holders.items() if holder.namespace == namespace]
    every, served = sum(value for _, value in held), sum(value for holder, value in held if holder.stay == "server")
    return in_thousandths(name, every), in_thousandths(name, served)


def _unstated(role: Workload, quotas: Sequence[ResourceQuota]) -> Iterator[Finding]:
    for quota in quotas:
        if lacking := dict(quota_usage.unstated(role.resources, quota)):
            message = (
                f"The ResourceQuota {quoted(quota.name)} counts {listed(lacking)}, which a container does not state."
            )
            fix = "State it in every container, init containers too, or add a LimitRange with defaults."
            yield error("quota_needs_resource", message, fix, line=next(iter(lacking.values())) or role.line or None)


def _gate(
    role: Workload,
    lines: Sequence[_Line],
    lacking: list[Finding],
    allowance: Allowance,
    quotas: Sequence[ResourceQuota],
) -> Gate:
    never = [_exceeded(role, line, allowance) for line in lines if line.wanted > line.room(now=False)]
    if faults := tuple([*lacking, *never][:_MOST_FINDINGS]):
        lead = f"Its namespace's quota allows only {allowance.eventually} of {counted(role.replicas, 'pod')}."
        return Gate("fails", first_sentence(faults[0]), faults, lead=lead if allowance.eventually else _REFUSED)
    if full := [line for line in lines if line.wanted > line.room(now=True)][:_MOST_FINDINGS]:
        # A controller tries again and again. Whoever creates the object itself just gets an error.
        is_refused = role.kind == "Pod" or any(line.counts_objects for line in full)
        found = tuple(_in_use(role, line, allowance, is_refused) for line in full)
        lead = f"{_REFUSED[:-1]}, for now:" if is_refused else "Waits for quota:"
        return Gate(
            "fails" if is_refused else "waits", first_sentence(found[0]), found, lead=f"{lead} {_use(full[0])}."
        )
    return Gate(
        "passes", f"It is within the ResourceQuota {listed(quoted(each.name) for each in quotas[:_MOST_FINDINGS])}."
    )


def _use(line: _Line) -> str:
    return f"{line.text(line.used)} of {line.text(line.quota.hard[line.key])} {line.key} are in use"


def _exceeded(role: Workload, line: _Line, allowance: Allowance) -> Finding:
    servers = f", of which servers hold {line.text(line.lasting)}" if line.lasting else ""
    message = (
        f"It needs {line.text(line.wanted)} of {line.key}, and the ResourceQuota {quoted(line.quota.name)} "
        f"allows {line.text(line.quota.hard[line.key])}{servers}."
    )
    most = allowance.eventually
    smaller = f"Run {counted(most, 'pod')}" if most else f"Ask for {line.text(max(0, line.room(now=False)))} at most"
    where = role.resources.line_of(quota_usage.resource_of(line.key)) or role.line or None
    return error(
        "quota_exceeded", message, f"{smaller}, or have the quota raised.", *fewer_pods(role, most), line=where
    )


def _in_use(role: Workload, line: _Line, allowance: Allowance, is_refused: bool) -> Finding:
    message = f"Under the ResourceQuota {quoted(line.quota.name)}, {_use(line)}, and it needs {line.text(line.wanted)}."
    if is_refused:
        fix = "The API server refuses it, and nothing tries again. Submit it once other work ends"
        return error("quota_in_use", message, f"{fix}{', or as a Job' * (role.kind == 'Pod')}.", line=role.line or None)
    fix = f"Wait, or run {counted(allowance.now, 'pod')}." if allowance.now else "Its pods are created once others end."
    return warning("quota_in_use", message, fix, *fewer_pods(role, allowance.now), line=role.line or None)


def _notes(
    role: Workload, quotas: Sequence[ResourceQuota], usage: dict[str, int], snapshot: Snapshot
) -> Iterator[Finding]:
    for quota in quotas[:_MOST_FINDINGS]:
        for key in quota_usage.ignored_keys(quota, usage):
            message = f"In the ResourceQuota {quoted(quota.name)}, {key} limits nothing."
            yield info("quota_key_ignored", message, f"Write requests.{quota_usage.resource_of(key)}.", line=quota.line)
    if unseen := [quoted(each.name) for each in quotas if each.used is None][:_MOST_FINDINGS]:
        basis = "the requests of the running pods" if snapshot.running else "this file"
        message = f"The ResourceQuota {listed(unseen)} shows no use, so only {basis} counted against it."
        yield info("quota_use_unknown", message, "Give the output of `kubectl get resourcequota -o json`.")
