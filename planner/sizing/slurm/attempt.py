"""One job in one partition: the partition, accounting and placement stages, in the order that slurmctld runs them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from planner.sizing.findings import Finding, has_error, warning
from planner.sizing.slurm.accounting.charges import Charge, allocated
from planner.sizing.slurm.accounting.identity import Identity
from planner.sizing.slurm.accounting.stage import AccountingStage
from planner.sizing.slurm.cluster.behaviours import (
    QUEUES_UNPLACEABLE_JOBS,
    SKIPS_NODES_OF_TOO_SMALL_PARTITIONS,
    TESTS_ONE_PARTITION_LIKE_SEVERAL,
)
from planner.sizing.slurm.cluster.model import Partition
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.partition.access import NOT_IN_GROUP, Access
from planner.sizing.slurm.partition.memory_caps import OVER_NODE_CAP, is_memory_cap
from planner.sizing.slurm.partition.reservations import booking_of
from planner.sizing.slurm.partition.rules import UNLIMITED, least_nodes, node_limit, time_limit
from planner.sizing.slurm.placing.capacity import is_big_enough
from planner.sizing.slurm.placing.node_sets import groups_of
from planner.sizing.slurm.placing.occupancy import TOO_FEW_IN_SERVICE, Occupancy
from planner.sizing.slurm.placing.placement import place_on_idle
from planner.sizing.slurm.placing.stock import Stock
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.irregular import ERRATIC
from planner.sizing.slurm.request.job import Outcome, Stop
from planner.sizing.slurm.request.obstacles import FAILING, Fate, Obstacle, Submission
from planner.sizing.slurm.request.unmodelled import Case, bearing_settings, may_shrink, unmodelled_finding

_OF_SIZE = ("slurm_too_many_nodes", "slurm_too_few_nodes", "slurm_too_many_cpus")


@dataclass(frozen=True)
class Attempt:
    snapshot: SlurmSnapshot
    demand: Demand
    partition: Partition
    who: Identity
    is_alone: bool = True  # whether it is the job's only partition

    @cached_property
    def access(self) -> Access:
        return Access(self.snapshot, self.demand, self.partition, self.who, self.is_alone)

    @cached_property
    def quota(self) -> AccountingStage:
        return AccountingStage(self.snapshot, self.demand, self.partition, self.who)

    @cached_property
    def stock(self) -> Stock:
        minutes = self.quota.minutes or time_limit(self.partition)
        booking = booking_of(self.snapshot.state, self.demand.job, self.who, minutes)
        return Stock(self.snapshot, self.demand, self.partition, booking, self.who.user)

    @cached_property
    def partition_stage(self) -> list[Obstacle]:
        access = self.access
        return [*access.limits(self.quota.minutes), *access.doors(), *access.state(), *access.memory_cap()]

    @cached_property
    def admission(self) -> list[Obstacle]:
        """All that Slurm looks at before the nodes. A job that any of it holds back is not tested against them."""
        return [
            *self.partition_stage,
            *self.quota.at_submission(),
            *self.quota.before_placement(),
            *self.access.lists(),
            *self.stock.booking.obstacles,
        ]

    @cached_property
    def _partition_nodes(self) -> int:
        is_lifted = self.who.qos and self.who.qos.has("PartitionMaxNodes") and self.demand.max_nodes
        return UNLIMITED if is_lifted else node_limit(self.partition)

    @cached_property
    def _most_nodes(self) -> int:
        limit = min(self._partition_nodes, self.quota.most_nodes)
        return max(limit, self.demand.min_nodes)  # a job over the limit has been told so already

    def submission(self) -> Submission:
        try:
            idle = place_on_idle(self.demand, self.partition, self.stock.idle, self._most_nodes, self.stock.topology)
        except Stop as stop:
            idle = Outcome(False if has_error(stop.findings) else None, (), self.partition, stop.findings, stop.wanted)
        here = Occupancy(self.stock, idle, self._most_nodes) if idle.starts and self.snapshot.nodes else None
        outcome = (here and (here.now or here.in_service)) or idle
        found = [*self.admission, *self.quota.on_node_count()]
        case = Case(self.snapshot, self.demand, self.partition, groups_of(self.stock.idle), outcome)
        is_told = any(each.reason == OVER_NODE_CAP for each in found)
        settings = [each for each in bearing_settings(case) if not (is_told and is_memory_cap(each))]
        is_capped = any(map(is_memory_cap, settings))
        if deciding := [each for each in settings if not idle.wanted or may_shrink(case, each)]:
            found.append(Obstacle("nodes", "unknown", unmodelled_finding(deciding)))
            found += self._limit_in_doubt(idle)
        elif not idle.starts:
            found += self._unplaced(idle, found, is_capped)
        else:
            found += self._placed((here and here.in_service) or idle, here)
            if here and here.now and case.choice_matters:
                may_spread = bool(here.shareable) and not case.is_fixed_per_node
                steered = list(self.quota.steering(may_spread)) if case.kinds_differ or may_spread else []
                found = list(map(self.quota.as_doubt, found)) if steered and case.kinds_differ else found
                found += [*steered, *here.doubt_of_amounts()]
        ready = here.nodes_ready if here else 0 if self.snapshot.nodes else None
        obstacles = (*_once(found), *self.quota.standing())
        result = Submission(outcome, obstacles, ready, may_have_limits=bool(self.quota.limits))
        if result.fate == "never" and (is_capped or any(each.fate == "unknown" for each in found)):
            is_untested = any(each.fate == "never" for each in self._holding(self.admission))
            is_untested &= not is_capped  # sbatch always tests these
            return result if is_untested else result.stopping()  # the test of its nodes may refuse it
        is_countable = self.is_alone and (len(outcome.held) == 1 or self.demand.whole_node)
        if here and here.now and is_countable and (size := self.demand.job.array_size) and result.starts_now:
            tasks = min(size, self.demand.job.array_throttle or size, here.copies_now)
            result = replace(result, tasks_now=max(1, self.quota.room_for(self._charge(outcome), tasks)))
        return result

    def _holding(self, earlier: list[Obstacle]) -> list[Obstacle]:
        """Those that keep Slurm from testing the job against the nodes at submission."""
        as_several = not self.is_alone or self.demand.has(TESTS_ONE_PARTITION_LIKE_SEVERAL)
        passed = [each for each in self.partition_stage if (each.reason == "PartitionDown") != as_several]
        passed = [each for each in passed if not as_several or each.reason != NOT_IN_GROUP]
        if self.demand.has(SKIPS_NODES_OF_TOO_SMALL_PARTITIONS):
            passed = [each for each in passed if each.reason in ("PartitionTimeLimit", OVER_NODE_CAP)]
        if self._has_no_node_count and not self._fails_first_test:
            passed = [each for each in passed if each.finding.code not in _OF_SIZE]
        return [each for each in earlier if each.reason and each not in passed]

    def _unplaced(self, idle: Outcome, earlier: list[Obstacle], is_capped: bool) -> list[Obstacle]:
        if idle.starts is None:
            return [Obstacle("nodes", "unknown", finding) for finding in idle.findings]
        holding = self._holding(earlier)
        if self._fails_first_test:
            holding = [each for each in holding if each in self.admission]
        elif self.snapshot.nodes and any(map(self.stock.is_withheld, self.stock.required)):
            return [Obstacle("nodes", "never", finding, "ReqNodeNotAvail") for finding in idle.findings]
        is_odd = self.demand.gpus or self.demand.tasks == 1 < self.demand.tasks_per_node
        is_doubtful = self.demand.has(QUEUES_UNPLACEABLE_JOBS) and is_odd and not self._fails_first_test
        is_doubtful = is_doubtful or (is_capped and not self.demand.has(TESTS_ONE_PARTITION_LIKE_SEVERAL))
        is_held = holding or self.demand.job.delay == "JobHeldUser"
        fate: Fate = "never" if is_held else "stops" if is_doubtful else "refused"
        return [Obstacle("nodes", fate, finding) for finding in idle.findings]

    @property
    def _has_no_node_count(self) -> bool:
        """That suits both the job and the partition. Slurm looks for one before it chooses nodes."""
        return self.demand.min_nodes > self._partition_nodes or 0 < self.demand.max_nodes < least_nodes(self.partition)

    @property
    def _fails_first_test(self) -> bool:
        """The test of the NodeName lines alone, which comes before even the limits on a job's nodes."""
        return not any(is_big_enough(node_set.group, self.demand) for node_set in self.stock.idle)

    def _charge(self, outcome: Outcome) -> Charge:
        return allocated(self.demand, outcome.shares, self.partition, self.snapshot.settings)

    def _limits_met(self, outcome: Outcome) -> list[Obstacle]:
        return list(self.quota.after_placement(self._charge(outcome))) if self.quota.limits else []

    def _limit_in_doubt(self, idle: Outcome) -> Iterator[Obstacle]:
        """One that the job would go over if no setting changed what it gets."""
        met = self._limits_met(idle) if idle.starts else []
        if over := next((each.finding for each in met if each.fate in FAILING), None):
            message = f"Unless the cluster's settings change what it gets, the job is over a limit. {over.message}"
            yield Obstacle("quota", "unknown", warning("slurm_setting_unmodelled", message, over.fix, line=over.line))

    def _placed(self, idle: Outcome, here: Occupancy | None) -> list[Obstacle]:
        """Whether it ever passes is judged on the idle cluster, where it may get other nodes than it would now."""
        when_idle = self._limits_met(idle)
        if here is None:
            return when_idle
        lasting = [each for each in when_idle if each.fate in FAILING]
        nodes = here.obstacle()
        may_start = here.now or (idle if nodes.fate == "may_wait" else None)
        charge = self._charge(may_start) if may_start else self.quota.request
        now = list(self.quota.after_placement(charge, here.shareable))
        if here.now and not any(each.fate in FAILING for each in now):
            if lasting and any(each.fate == "waits" for each in (*self.admission, *now)):
                return [Obstacle("quota", "unknown", _on_some_nodes(lasting[0].finding))]
            lasting = []
        found = [self.quota.as_wait(each) for each in now]
        found = [nodes, *found] if nodes.reason == TOO_FEW_IN_SERVICE else [*found, nodes]
        if lasting:
            first = next((each.reason for each in (*found, lasting[0]) if each.reason), "")
            return [replace(lasting[0], reason=first), *lasting[1:]]
        return found


def _on_some_nodes(over: Finding) -> Finding:
    message = f"The job keeps within a limit only on some of its nodes, and which it gets is not known. {over.message}"
    return warning(ERRATIC, message, "Keep it to one kind of node, with --partition or --constraint.", line=over.line)


def _once(obstacles: list[Obstacle]) -> Iterator[Obstacle]:
    """Two stages may find the same fault. Of a refused job, what it would wait for is moot."""
    refused = any(each.fate == "refused" for each in obstacles)
    kept: dict[tuple[str, str], Obstacle] = {}
    for each in obstacles:
        subject = each.excess.limit if each.excess else "" if each.gate == "nodes" else each.finding.message
        key = ("" if each.excess else each.finding.code, subject)
        if key not in kept or each.fate == "refused":
            kept[key] = each
    return (each for each in kept.values() if each.fate in FAILING or not refused)
