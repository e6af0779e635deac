"""The limits that bind one job. Of each kind the first that is set wins, even if it is the loosest."""

from collections.abc import Iterator
from dataclasses import dataclass

from planner.sizing.slurm.accounting.charges import Charge
from planner.sizing.slurm.accounting.identity import Identity
from planner.sizing.slurm.accounting.kinds import KINDS, TRES_WORDED, LimitKind
from planner.sizing.slurm.accounting.model import COUNT, Accounting, Amounts, Association, Qos

_USE_OF = {"MaxJobs": "GrpJobs", "MaxSubmit": "GrpSubmit"}  # an association counts its jobs once
_CHECKED_AS_ONE = ("GrpTRES", "MaxTRESPU")  # by sbatch: the first QOS to set either hides both of the second's


@dataclass(frozen=True)
class Limit:
    kind: LimitKind
    tres: str
    value: int
    owner: str  # such as "the QOS high"
    in_qos: bool
    used: int | None = 0  # None where it is not known
    running: int = 0  # of a budget, what running jobs will still spend
    sbatch_checks: bool = True

    @property
    def reason(self) -> str:
        return self.kind.reason(self.tres, self.in_qos)

    @property
    def is_of_nodes(self) -> bool:
        return (self.tres, self.kind.measure) == ("node", "tres")

    def asked(self, charge: Charge, minutes: int, jobs: int = 1) -> int:
        amount = charge.get(self.tres, 0)
        by_measure = {"jobs": 1, "submitted": jobs, "wall": minutes, "tres": amount, "tres_minutes": amount * minutes}
        return by_measure.get(self.kind.measure, amount // max(charge["node"], 1))

    def bars_alone(self, asked: int) -> bool:
        return asked < self.value if self.kind.is_minimum else asked > self.value


def qos_in_order(who: Identity, of_partition: Qos | None) -> list[Qos]:
    pair = (who.qos, of_partition) if who.qos and who.qos.has("OverPartQOS") else (of_partition, who.qos)
    return list({each.name: each for each in pair if each}.values())


def limits_of(who: Identity, of_partition: Qos | None, accounting: Accounting) -> list[Limit]:
    """In the order of Slurm's checks. Where the job's QOS is not known, whatever any QOS could lift is left out."""
    strangers = () if who.qos_name else accounting.qos
    taken = {key for each in strangers if each.flags is None or each.has("OverPartQOS") for key in _keys(each.limits)}
    limits: list[Limit] = []
    for qos in qos_in_order(who, of_partition):
        hidden = {tres for name, tres in taken if name in _CHECKED_AS_ONE}
        limits += [each for each in _of_qos(qos, who, hidden) if (each.kind.name, each.tres) not in taken]
        taken |= _keys(qos.limits)
    if not accounting.qos:
        return limits
    taken |= {key for each in strangers for key in _keys(each.limits)}
    for association in filter(None, (who.own, *who.above)):
        for limit in _of_association(association, association is who.own):
            if not any((name, limit.tres) in taken for name in limit.kind.lifted_by or (limit.kind.name,)):
                limits.append(limit)
    return limits


def _keys(amounts: Amounts) -> set[tuple[str, str]]:
    return {(name, tres) for name, each in amounts.items() for tres in each}


def _set_in(amounts: Amounts) -> Iterator[tuple[LimitKind, str, int]]:
    """A limit on licences, burst buffers or energy cannot hold a job that Nodefit gives a verdict on."""
    for kind in KINDS:
        own = amounts.get(kind.name, {})
        for wanted in (COUNT, *TRES_WORDED) if own else ():
            yield from ((kind, tres, value) for tres, value in own.items() if tres.partition("/")[0] == wanted)


def _amount(used: Amounts | None, name: str, tres: str) -> int | None:
    return None if used is None else used.get(name, {}).get(tres, 0)


def _of_qos(qos: Qos, who: Identity, hidden: set[str]) -> Iterator[Limit]:
    pools: dict[str, Amounts | None] = {"job": {}, "group": qos.used, "user": None, "account": None}
    if qos.used is not None:
        pools["user"] = qos.by_user.get(who.own.user, {}) if who.own and who.own.used is not None else None
        pools["account"] = qos.by_account.get(who.account, {}) if who.account else None
    for kind, tres, value in _set_in(qos.limits):
        used, running = _amount(pools[kind.pool], kind.name, tres), _amount(qos.used, "GrpTRESRunMins", tres)
        is_checked = not (kind.name in _CHECKED_AS_ONE and tres in hidden)
        yield Limit(kind, tres, value, f"the QOS {qos.name}", True, used, running or 0, is_checked)


def _of_association(association: Association, is_own: bool) -> Iterator[Limit]:
    """A group's limits bind at every level. The others are inherited, so only the job's own association counts."""
    owner = f"the account {association.account}"
    owner = f"the association of {association.user} with {association.account}" if association.user else owner
    for kind, tres, value in _set_in(association.limits):
        if kind.in_association and (is_own or kind.pool == "group"):
            used = 0 if kind.pool == "job" else _amount(association.used, _USE_OF.get(kind.name, kind.name), tres)
            yield Limit(kind, tres, value, owner, False, used, _amount(association.used, "GrpTRESRunMins", tres) or 0)
