"""The partition stage: its state, who may use it, and its limits on a job's size and time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from planner.sizing.findings import error, info, warning
from planner.sizing.slurm.accounting.identity import Identity
from planner.sizing.slurm.cluster.behaviours import (
    ACCESS_LISTS_COVER_CHILD_ACCOUNTS,
    ACCOUNT_REASON_IS_A_SENTENCE,
    GROUPS_ALWAYS_ENFORCED,
)
from planner.sizing.slurm.cluster.model import Partition
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot, items
from planner.sizing.slurm.partition.memory_caps import OVER_NODE_CAP, node_cap_breach
from planner.sizing.slurm.partition.rules import cpu_limit, limit_breaches, size_breach
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.obstacles import Fate, Obstacle
from planner.sizing.wording import listed, quoted

_LISTED = 8  # names that a message offers
_NOT_CHECKED = "Whether it may use its partition was not checked."
NOT_IN_GROUP = "not in group permitted to use this partition"  # squeue puts the user's id before it
_ELSEWHERE = "Choose another partition."


@dataclass(frozen=True)
class Access:
    """A breach is "never" here. EnforcePartLimits decides, over all the job's partitions, whether that is a refusal."""

    snapshot: SlurmSnapshot
    demand: Demand
    partition: Partition
    who: Identity
    is_alone: bool  # whether it is the job's only partition

    @property
    def is_down(self) -> bool:
        return self.partition.lowered.get("state") == "down"

    @cached_property
    def named_elsewhere(self) -> list[str]:
        """The nodes that the job must have and the partition lacks."""
        required = self.demand.required
        return sorted(required - self.snapshot.names_of(self.partition)) if required else []

    def state(self) -> Iterator[Obstacle]:
        name, line = self.partition.name, self.demand.job.line("partition")
        if self.is_down:
            message = f"The partition {name} is down. It queues jobs, and starts none until an admin brings it up."
            finding = warning("slurm_partition_down", message, "Choose another partition, or ask an admin.", line=line)
            yield Obstacle("nodes", "waits", finding, "PartitionDown", f"Waits: the partition {name} is down.")

    def limits(self, minutes: int) -> Iterator[Obstacle]:
        """`minutes` is the job's time limit, or its default. A partition that is down does not add up its size."""
        least = self.demand.job.least_minutes
        minutes = least if least and self.snapshot.settings.get("enforcepartlimits") == "no" else minutes  # by backfill
        lifted = self.who.qos.flags or () if self.who.qos else ()
        oversize = None if self.is_down else size_breach(self.demand, self.partition)
        for finding in [oversize] if oversize else limit_breaches(self.demand, self.partition, minutes, lifted):
            reason = "PartitionTimeLimit" if finding.code == "slurm_time_limit" else "PartitionNodeLimit"
            if self.demand.total_cpus > cpu_limit(self.partition):
                reason = "PartitionConfig"
            reason = "" if self.is_down else reason
            yield Obstacle("nodes", "never", finding, reason)
        if outside := self.named_elsewhere:
            message = f"--nodelist names {outside[0]}, which is not in the partition {self.partition.name}."
            fix, line = "Change --nodelist or --partition.", self.demand.job.line("nodelist")
            yield Obstacle("nodes", "never", error("slurm_node_unknown", message, fix, line=line))

    def memory_cap(self) -> Iterator[Obstacle]:
        breach = node_cap_breach(self.demand, self.snapshot.cluster, self.partition)
        if breach and self.is_alone and not self.is_down:
            yield Obstacle("nodes", "never", breach, OVER_NODE_CAP)

    def doors(self) -> Iterator[Obstacle]:
        """What sbatch itself tests of the user."""
        job, who, name, own = self.demand.job, self.who, self.partition.name, self.partition.lowered
        is_lenient = not self.is_alone and self.snapshot.settings.get("enforcepartlimits") == "no"
        barred: Fate = "never" if is_lenient else "refused"
        if own.get("reqresv") == "yes" and not job.reservation:
            yield self._denied(barred, f"The partition {name} takes only jobs in a reservation.", "Add --reservation.")
        if own.get("rootonly") == "yes" and who.user != "root":
            yield self._denied(barred, f"Only root may submit to the partition {name} (RootOnly).", _ELSEWHERE)
        if hosts := items(own, "AllocNodes"):
            yield self._unchecked(f"takes jobs only from {quoted(','.join(hosts))} (AllocNodes)", "Submit it there.")
        groups = items(own, "AllowGroups")
        if not groups or who.user == "root":
            return
        rule = f"is for the groups {listed(groups[:_LISTED])} (AllowGroups)"
        if who.groups is None:
            yield self._unchecked(rule, "Give user, and add the output of `id` for that user.")
        elif not {group.lower() for group in who.groups} & set(groups):
            fate: Fate = barred if self.demand.has(GROUPS_ALWAYS_ENFORCED) else "never"
            message = f"The partition {name} {rule}, and {who.user} is in none of them."
            reason = "PartitionConfig" if self.demand.has(GROUPS_ALWAYS_ENFORCED) else NOT_IN_GROUP
            yield self._denied(fate, message, "Choose another partition, or ask to join one.", reason)

    def lists(self) -> Iterator[Obstacle]:
        who = self.who
        yield from self._listed("QOS", "Qos", [who.qos_name], "")
        covers_children = self.demand.has(ACCESS_LISTS_COVER_CHILD_ACCOUNTS)
        doubt = " It is assumed not to be a child of one of those." * (covers_children and not who.is_tree_known)
        yield from self._listed("account", "Accounts", who.accounts if covers_children else [who.account], doubt)

    def _listed(self, noun: str, key: str, names: list[str], doubt: str) -> Iterator[Obstacle]:
        """`names` are the job's own, and then any that stand for it."""
        own, name, option = self.partition.lowered, self.partition.name, noun.lower()
        allowed = items(own, f"Allow{key}")
        denied = [] if own.get(f"allow{key.lower()}") else items(own, f"Deny{key}")
        if not allowed and not denied:
            return
        verb, shown = ("allows only", f"Allow{key}") if allowed else ("denies", f"Deny{key}")
        rule = f"{verb} the {noun} {listed((allowed or denied)[:_LISTED], 'or')} ({shown})"
        if not names[0]:
            yield self._unchecked(rule, f"Give --{option}, or user with sacctmgr's output, for the default one.")
        elif bool(allowed) != bool(set(names) & set(allowed or denied)):
            message = f"The partition {name} {rule}, and the job's is {quoted(names[0])}.{doubt * bool(allowed)}"
            told = f"allows {','.join(allowed)} not" if allowed else f"denies {','.join(denied)} including"
            reason = f"Job's {noun} not permitted to use this partition ({name} {told} {names[0]})"
            if noun == "account" and not self.demand.has(ACCOUNT_REASON_IS_A_SENTENCE):
                reason = "PartitionConfig"
            yield self._denied("never", message, f"Change --{option} or --partition.", reason, option)

    def _denied(self, fate: Fate, message: str, fix: str, reason: str = "", option: str = "partition") -> Obstacle:
        finding = error("slurm_partition_denied", message, fix, line=self.demand.job.line(option, "partition"))
        return Obstacle("accepted" if option == "partition" and fate == "refused" else "quota", fate, finding, reason)

    def _unchecked(self, rule: str, fix: str) -> Obstacle:
        message = f"The partition {self.partition.name} {rule}, which was not checked."
        finding = info("slurm_access_unchecked", message, fix, line=self.demand.job.line("partition"))
        return Obstacle("accepted", "unchecked", finding, lead=_NOT_CHECKED)
