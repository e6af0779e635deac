"""What each of squeue's reasons means, other than those of limits."""

from dataclasses import dataclass

from planner.sizing.gates import GateName


@dataclass(frozen=True)
class Meaning:
    gate: GateName
    cause: str
    waiting_helps: bool | None
    change: str


_LESS = "A smaller or shorter job may fit a gap sooner."
_ACCESS = "Move it with `scontrol update job {id} partition=NAME`, or change its account or QOS."
MEANINGS = {  # by the start of the reason. From squeue(1) and job_state_reason.c
    "None": Meaning("nodes", "The scheduler has not looked at it yet.", True, "Look again in a minute."),
    "SchedDefer": Meaning("nodes", "The scheduler has not looked at it yet.", True, "Look again in a minute."),
    "Priority": Meaning(
        "nodes",
        "Jobs of higher priority are ahead of it in its partition.",
        True,
        f"{_LESS} `sprio -j {{id}}` shows its priority.",
    ),
    "Resources": Meaning("nodes", "It is next in line, and the nodes that it needs are busy.", True, _LESS),
    "Nodes required for job": Meaning(
        "nodes",
        "Too many of its partition's nodes are down, drained, or kept for a partition of higher priority.",
        None,
        "Ask for fewer nodes. `sinfo -R` shows which are out, and why.",
    ),
    "ReqNodeNotAvail, Reserved for maintenance": Meaning(
        "nodes",
        "It would still be running when a maintenance reservation starts.",
        True,
        "Lower its time limit to end before then: `scontrol update job {id} timelimit=...`.",
    ),
    "ReqNodeNotAvail": Meaning(
        "nodes",
        "A node that it needs is down, drained or reserved.",
        None,
        "Ask for fewer nodes, or drop --nodelist. `sinfo -R` and `scontrol show reservation` show why.",
    ),
    "NodeDown": Meaning("nodes", "A node that it needs is down.", None, "Drop --nodelist, or ask an admin."),
    "No suitable topology": Meaning(
        "nodes", "The free nodes do not lie in blocks that suit it.", True, "A smaller --segment fits sooner."
    ),
    "Insufficient resources in topology": Meaning(
        "nodes", "No block has enough free for it.", True, "A smaller --segment fits sooner."
    ),
    "Reservation": Meaning(
        "nodes",
        "Its reservation has not started, or has no room for it.",
        True,
        "`scontrol show reservation` gives the times.",
    ),
    "ReservationDeleted": Meaning(
        "nodes", "Its reservation was deleted, so it is held.", False, "Submit it again without --reservation."
    ),
    "ReservationInvalid": Meaning(
        "nodes", "Its reservation is no longer valid.", False, "Submit it again without --reservation."
    ),
    "Licenses": Meaning(
        "nodes", "The licences that it asks for are in use.", True, "`scontrol show licenses` shows them."
    ),
    "MaxPoweredUpNodes": Meaning("nodes", "The cluster has as many nodes powered up as it may.", True, _LESS),
    "Cleaning": Meaning(
        "nodes", "It was requeued, and its last run is still being cleaned up.", True, "Look again in a minute."
    ),
    "Prolog": Meaning("nodes", "The site's prolog is still running for it.", True, "Look again in a minute."),
    "BurstBuffer": Meaning("nodes", "Its burst buffer is not ready.", True, "`scontrol show burst` shows its state."),
    "BadConstraints": Meaning(
        "nodes",
        "No nodes can give what it asks for, so it is held.",
        False,
        "Check its script with Nodefit, and submit it again.",
    ),
    "Constraints": Meaning(
        "nodes", "No node meets its constraints at present.", None, "Loosen --constraint or --extra."
    ),
    "PartitionDown": Meaning(
        "nodes",
        "Its partition is down, and starts no job until an admin brings it up.",
        None,
        "Move it with `scontrol update job {id} partition=NAME`, or ask an admin.",
    ),
    "PartitionInactive": Meaning(
        "nodes",
        "Its partition is inactive, and starts no job until an admin brings it up.",
        None,
        "Move it with `scontrol update job {id} partition=NAME`, or ask an admin.",
    ),
    "PartitionNodeLimit": Meaning(
        "nodes",
        "Its partition does not allow, or does not have, that number of nodes.",
        False,
        "Change it with `scontrol update job {id} numnodes=N`, or use another partition.",
    ),
    "PartitionTimeLimit": Meaning(
        "nodes",
        "Its time limit is over its partition's MaxTime.",
        False,
        "Lower it with `scontrol update job {id} timelimit=...`, or use another partition.",
    ),
    "PartitionConfig": Meaning(
        "nodes", "Its partition does not allow it: too many CPUs, or not its account or group.", False, _ACCESS
    ),
    "MaxMemPerLimit": Meaning(
        "nodes", "It asks for more memory than its partition allows.", False, "Submit it again with less memory."
    ),
    "uid ": Meaning("accepted", "Its partition is not for its user's groups.", False, "Use another partition."),
    "Job's account": Meaning("quota", "Its partition does not allow its account.", False, _ACCESS),
    "AccountNotAllowed": Meaning("quota", "Its partition does not allow its account.", False, _ACCESS),
    "Job's QOS": Meaning("quota", "Its partition does not allow its QOS.", False, _ACCESS),
    "QOSNotAllowed": Meaning("quota", "Its partition does not allow its QOS.", False, _ACCESS),
    "InvalidAccount": Meaning(
        "quota",
        "Its account is not one that its user may use.",
        False,
        "Change it with `scontrol update job {id} account=NAME`.",
    ),
    "InvalidQOS": Meaning(
        "quota",
        "Its QOS is not one that its user may use.",
        False,
        "Change it with `scontrol update job {id} qos=NAME`.",
    ),
    "QOSUsageThreshold": Meaning(
        "quota",
        "Its fair share is under what its QOS needs. That recovers as past use decays.",
        True,
        "Use another QOS.",
    ),
    "JobArrayTaskLimit": Meaning(
        "accepted",
        "As many of the array's tasks are running as its % allows.",
        True,
        "Raise that with `scontrol update job {id} arraytaskthrottle=N`.",
    ),
    "BeginTime": Meaning(
        "accepted",
        "Its start time has not come: it has --begin, or was requeued just now.",
        True,
        "`scontrol update job {id} starttime=now` lets it start.",
    ),
    "Dependency": Meaning(
        "accepted", "It waits for another job.", True, "`scontrol update job {id} dependency=` lets it start without."
    ),
    "DependencyNeverSatisfied": Meaning(
        "accepted",
        "The job that it waits for did not end as it needs.",
        False,
        "Cancel it, or let it start with `scontrol update job {id} dependency=`.",
    ),
    "JobHeldUser": Meaning("accepted", "Its user holds it.", False, "Run `scontrol release {id}`."),
    "JobHeldAdmin": Meaning("accepted", "An admin holds it.", False, "Ask an admin to run `scontrol release {id}`."),
    "JobHoldMaxRequeue": Meaning(
        "accepted",
        "It was requeued too often, so it is held.",
        False,
        "Find why it fails, then run `scontrol release {id}`.",
    ),
    "launch failed requeued held": Meaning(
        "accepted",
        "It failed to launch on a node, so it is held.",
        False,
        "Run `scontrol release {id}`, and tell an admin if it recurs.",
    ),
    "job requeued in held state": Meaning(
        "accepted", "It was requeued and held.", False, "Run `scontrol release {id}`."
    ),
    "user env retrieval failed": Meaning(
        "accepted",
        "Its user's environment could not be read, so it is held.",
        False,
        "Mend the login scripts, then run `scontrol release {id}`.",
    ),
    "DeadLine": Meaning(
        "accepted", "It can no longer end by its --deadline.", False, "Submit it again with a later one."
    ),
}
UNKNOWN = Meaning(
    "nodes", "Nodefit does not know this reason.", None, "`man squeue` explains it, under JOB REASON CODES."
)
