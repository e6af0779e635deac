"""The three times that Slurm holds a job against its limits: at submission, before placing it, and after."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from planner.sizing.findings import error, info, warning
from planner.sizing.quota import most_within
from planner.sizing.slurm.accounting.charges import Charge, requested
from planner.sizing.slurm.accounting.identity import Identity, enforced
from planner.sizing.slurm.accounting.limits import Limit, limits_of, qos_in_order
from planner.sizing.slurm.accounting.model import Qos
from planner.sizing.slurm.accounting.wording import amount_text, limit_text, options_of
from planner.sizing.slurm.cluster.model import Partition
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.partition.rules import UNLIMITED, minutes
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.obstacles import Excess, Fate, Obstacle, may_differ
from planner.sizing.wording import listed

NOT_CHECKED = "Its account and QOS were not checked."
_UNFOLLOWED_FLAGS = ("Relative", "EnforceUsageThreshold")
_CHANGE_IT = "Change the job to keep within it, or use another QOS or account."


def _in_doubt(obstacle: Obstacle) -> Obstacle:
    return replace(obstacle, gate="quota", fate="may_wait", reason="", lead="May wait for other jobs to end.")


@dataclass(frozen=True)
class AccountingStage:
    snapshot: SlurmSnapshot
    demand: Demand
    partition: Partition
    who: Identity

    @cached_property
    def _rules(self) -> frozenset[str]:
        return enforced(self.snapshot)

    @cached_property
    def _of_partition(self) -> Qos | None:
        accounting, name = self.snapshot.state.accounting, self.partition.lowered.get("qos")
        return next((each for each in accounting.qos if each.name == name), None) if accounting else None

    @cached_property
    def _qos(self) -> list[Qos]:
        return qos_in_order(self.who, self._of_partition)

    @cached_property
    def limits(self) -> list[Limit]:
        accounting = self.snapshot.state.accounting
        if not accounting or "limits" not in self._rules or any(each.has("Relative") for each in self._qos):
            return []
        return limits_of(self.who, self._of_partition, accounting)

    @cached_property
    def _denies(self) -> bool | None:
        """Whether sbatch refuses a job that is too large by itself; None if that is not known."""
        if any(each.has("DenyOnLimit") for each in self._qos):
            return True
        is_known = self.who.qos_name and all(each.flags is not None for each in self._qos)
        return not self._qos if is_known else None

    @cached_property
    def request(self) -> Charge:
        return requested(self.demand, self.partition, self.snapshot.settings)

    @cached_property
    def minutes(self) -> int:
        """The job's time limit, or 0 if it has none. Without one of its own, it gets what a limit allows."""
        found = self.demand.job.minutes or minutes(self.partition.lowered.get("defaulttime", "")) or 0
        for limit in () if found else sorted(self.limits, key=self._time_order):
            each = {"wall": 1, "tres_minutes": self.request.get(limit.tres, 0)}.get(limit.kind.measure)
            if each and (self._denies or (limit.kind.measure == "wall" and (limit.in_qos or not found))):
                found = min(found or UNLIMITED, limit.value // each)
        return found

    def _time_order(self, limit: Limit) -> tuple[int, int]:
        owners = [each.owner for each in self.limits]
        of_qos = ("MaxTRESMins", "GrpTRESMins", "GrpTRESRunMins", "MaxWall", "GrpWall")
        order = of_qos if limit.in_qos else ("GrpTRESMins", "GrpTRESRunMins", "GrpWall", "MaxTRESMins", "MaxWall")
        return owners.index(limit.owner), order.index(limit.kind.name) if limit.kind.name in order else 0

    @cached_property
    def _charged_minutes(self) -> int:
        """A job that has no time limit by then counts as lasting for ever."""
        factor = self.who.qos.usage_factor if self.who.qos and self.who.qos.has("UsageFactorSafe") else 1
        return int(self.minutes * factor) if self.minutes else UNLIMITED

    @cached_property
    def _node_limit(self) -> Limit | None:
        caps = (each for each in self.limits if each.is_of_nodes and not each.kind.is_minimum)
        return min(caps, key=lambda each: each.value, default=None)

    @property
    def most_nodes(self) -> int:
        return self._node_limit.value if self._node_limit else UNLIMITED

    def at_submission(self) -> Iterator[Obstacle]:
        """A limit on submitted jobs always refuses, and counts every task of an array."""
        for limit in () if self.demand.job.is_queued else self.limits:
            asked = limit.asked(self.request, self.minutes, self.demand.job.array_size or 1)
            if limit.kind.measure == "submitted":
                if asked + (limit.used or 0) > limit.value:
                    yield self._obstacle(limit, asked, "refused")
            elif limit.kind.measure != "jobs" and self._denies and limit.sbatch_checks and limit.bars_alone(asked):
                yield self._obstacle(limit, asked, "refused")

    def before_placement(self) -> Iterator[Obstacle]:
        for limit in self.limits:
            if limit.kind.is_before_placement:
                yield from self._held_back(limit, limit.asked(self.request, self._charged_minutes))

    def on_node_count(self) -> Iterator[Obstacle]:
        if self._node_limit and self.demand.min_nodes > self._node_limit.value:
            yield self._obstacle(self._node_limit, self.demand.min_nodes, "never")

    def after_placement(self, charge: Charge, shareable: int = 0) -> Iterator[Obstacle]:
        """Node limits count distinct nodes, and `shareable` busy ones could take the job."""
        for limit in self.limits:
            if limit.kind.measure == "submitted" or limit.kind.is_before_placement:
                continue
            asked, used = limit.asked(charge, self._charged_minutes), limit.used or 0
            may_share = limit.is_of_nodes and asked - min(shareable, used, asked) <= max(0, limit.value - used)
            for obstacle in self._held_back(limit, asked):
                if obstacle.fate != "waits" or not may_share:
                    yield obstacle
                elif limit.used != self.snapshot.busy_nodes:
                    fix = "It starts only on a node that those jobs are on already, and the output does not say which."
                    yield _in_doubt(obstacle.with_fix(fix))

    def steering(self, may_spread: bool) -> Iterator[Obstacle]:
        """Under a limit on nodes, Slurm prefers those that count already: _find_grp_node_bitmap in its source."""
        for limit in self.limits:
            if limit.is_of_nodes and limit.used:
                cause = f"Since {limit_text(limit)}, Slurm prefers the nodes that those jobs are on."
                told = may_differ(f"{cause} The output does not say which they are.")
                is_tight = may_spread and max(self.demand.tasks, self.demand.gpus) > limit.value - limit.used
                yield _in_doubt(told) if is_tight else told
                return

    def _held_back(self, limit: Limit, asked: int) -> Iterator[Obstacle]:
        used = limit.used or 0
        if limit.kind.is_budget:
            is_safe, is_free = "safe" in self._rules, self.who.qos and not self.who.qos.usage_factor
            used, running = (0, 0) if is_free and limit.tres else (used, limit.running)
            if (used >= limit.value and (asked or not limit.tres)) or (is_safe and asked + used > limit.value):
                yield self._obstacle(limit, asked, "never")
            elif is_safe and asked and asked + used + running > limit.value:
                yield self._behind_running_jobs(replace(limit, used=used + running), asked, limit.value - used - asked)
        elif limit.bars_alone(asked):
            yield self._obstacle(limit, asked, "never")
        elif asked and not limit.kind.is_minimum and asked + used > limit.value:
            yield self._obstacle(limit, asked, "waits")

    def _behind_running_jobs(self, limit: Limit, asked: int, spare: int) -> Obstacle:
        """A budget holds the job only if those that run spend no more than `spare` of it."""
        waits = self._obstacle(limit, asked, "waits")
        waits = waits.with_fix("It starts only if the jobs that run end early enough. Lower --time.")
        leaves_nothing = spare * self._charged_minutes < asked  # less than one of its own minutes
        return replace(waits, fate="unknown") if leaves_nothing else waits

    def room_for(self, charge: Charge, tasks: int) -> int:
        """Of so many tasks of an array, those that the limits let run at once."""
        for limit in self.limits:
            is_spent = limit.kind.is_budget and "safe" not in self._rules
            if limit.kind.pool != "job" and limit.kind.measure != "submitted" and not is_spent:
                is_shared = limit.tres == "node" and not self.demand.whole_node
                room = limit.value - (limit.used or 0) - limit.running * limit.kind.is_budget
                tasks = most_within(room, 0 if is_shared else limit.asked(charge, self._charged_minutes), tasks)
        return tasks

    def _obstacle(self, limit: Limit, asked: int, fate: Fate) -> Obstacle:
        frees = not limit.bars_alone(asked) and not limit.kind.is_budget
        room = limit.value - (limit.used or 0) * (frees or limit.kind.is_budget or limit.kind.measure == "submitted")
        each_minute = max(1, asked // max(self._charged_minutes, 1))
        excess = Excess(limit_text(limit), limit.kind.measure, limit.tres, asked, room, room // each_minute)
        message, line = self._message(limit, asked), self.demand.job.line(*options_of(limit))
        fix = "Wait for those jobs to end." if frees or fate == "waits" else _CHANGE_IT
        if fate == "waits":
            finding = warning("slurm_limit_waits", message, fix, line=line)
            lead = f"Waits for other jobs to end ({limit.reason})."
            return Obstacle("quota", fate, finding, limit.reason, lead, excess)
        if fate == "refused":
            finding = error("slurm_limit_refuses", f"{message} sbatch refuses it with {limit.reason}.", fix, line=line)
            return Obstacle("quota", fate, finding, excess=excess)
        finding = error("slurm_limit_never", message, fix, line=line)
        return Obstacle("quota", "stops" if self._denies is None else fate, finding, limit.reason, excess=excess)

    def _message(self, limit: Limit, asked: int) -> str:
        rule, measure = limit_text(limit), limit.kind.measure
        message = f"{rule[0].upper()}{rule[1:]}"
        if limit.used and (limit.kind.is_budget or not limit.bars_alone(asked)):
            message += f", with {amount_text(limit, limit.used)} {'spent' if limit.kind.is_budget else 'in use'}"
        if measure == "jobs":
            return f"{message}."
        if measure in ("wall", "tres_minutes") and self._charged_minutes >= UNLIMITED:
            return f"{message}, and the job has no time limit."
        message += f", and the job {'asks for' if measure == 'wall' else 'counts as'} {amount_text(limit, asked)}."
        if measure == "wall" and not self.demand.job.minutes:
            return f"{message} That is the default time limit."
        is_charged_more = self.demand.whole_node and asked > limit.asked(self.request, self._charged_minutes)
        return message + " A job that takes whole nodes is charged all that they have." * is_charged_more

    @staticmethod
    def as_wait(obstacle: Obstacle) -> Obstacle:
        """For a limit that only the nodes that are free now would take the job over."""
        if obstacle.fate not in ("never", "stops"):
            return obstacle
        fix = "It passes on other nodes, once they are free."
        finding = warning("slurm_limit_waits", obstacle.finding.message, fix)
        return Obstacle("quota", "waits", finding, obstacle.reason, f"Waits for other nodes ({obstacle.reason}).")

    @staticmethod
    def as_doubt(obstacle: Obstacle) -> Obstacle:
        """For a wait that hangs on the amounts that the job gets, where its nodes are not known."""
        excess = obstacle.excess
        is_of_amounts = obstacle.fate == "waits" and excess and excess.tres not in ("", "node")
        return _in_doubt(obstacle) if is_of_amounts else obstacle

    def standing(self) -> Iterator[Obstacle]:
        """What was checked, or what is lacking for that."""
        accounting, who, job = self.snapshot.state.accounting, self.who, self.demand.job
        line, gaps = job.line("account", "qos"), list(who.gaps)
        names_qos = not self.snapshot.state.config_known and "qos" in self.partition.lowered
        if not (accounting or self._rules or names_qos):
            return
        if not self._rules and accounting:
            message = "The cluster enforces no limits of accounts or QOS: AccountingStorageEnforce is none."
            yield Obstacle("quota", "clear", info("slurm_limits_checked", message))
            return
        flags = [f"{qos.name} has Flags={flag}" for qos in self._qos for flag in _UNFOLLOWED_FLAGS if qos.has(flag)]
        if flags:
            message = f"The QOS {listed(flags)}, which can hold this job back and which Nodefit does not follow."
            yield Obstacle("quota", "unknown", warning("slurm_setting_unmodelled", message, "Try sbatch --test-only."))
        if missing := self.snapshot.state.missing_accounting:
            gaps.insert(0, f"Add the output of {listed(f'`{command}`' for command in missing)}.")
        elif hidden := [limit_text(each) for each in self.limits if each.used is None and not gaps]:
            gaps.append(f"The output does not show how much is in use where {hidden[0]}.")
        if gaps:
            message = f"The limits of accounts and QOS were {'checked only in part' if self.limits else 'not checked'}."
            finding = info("slurm_limits_unchecked", message, " ".join(gaps), line=line)
            yield Obstacle("quota", "unchecked", finding, lead=NOT_CHECKED)
            return
        account = f"the {'account' if job.account else 'default account'} {who.account}"
        names = [f"the {'QOS' if job.qos else 'default QOS'} {who.qos_name}"]
        names += [f"the partition's QOS {self._of_partition.name}"] if self._of_partition else []
        message = f"It was checked as a job of {who.user}, with {listed([account, *names])}."
        if not self.snapshot.state.config_known:
            message += " The cluster is assumed to enforce their limits; `scontrol show config` tells."
        yield Obstacle("quota", "clear", info("slurm_limits_checked", message, line=line))
