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
_SOON = "Look again in a minute."
_MOVE = "Move it with `scontrol update job {id} partition=NAME`, or ask an admin."
_RELEASE = "Run `scontrol release {id}`."
# By gate and whether waiting helps, and then by the start of the reason. From squeue(1) and job_state_reason.c
_CAUSES_AND_CHANGES: dict[tuple[GateName, bool | None], dict[str, tuple[str, str]]] = {
    ("nodes", True): {
        "None": ("The scheduler has not looked at it yet.", _SOON),
        "SchedDefer": ("The scheduler has not looked at it yet.", _SOON),
        "Priority": (
            "Jobs of higher priority are ahead of it in its partition.",
            f"{_LESS} `sprio -j {{id}}` shows its priority.",
        ),
        "Resources": ("It is next in line, and the nodes that it needs are busy.", _LESS),
        "ReqNodeNotAvail, Reserved for maintenance": (
            "It would still be running when a maintenance reservation starts.",
            "Lower its time limit to end before then: `scontrol update job {id} timelimit=...`.",
        ),
        "No suitable topology": (
            "The free nodes do not lie in blocks that suit it.",
            "A smaller --segment fits sooner.",
        ),
        "Insufficient resources in topology": ("No block has enough free for it.", "A smaller --segment fits sooner."),
        "Reservation": (
            "Its reservation has not started, or has no room for it.",
            "`scontrol show reservation` gives the times.",
        ),
        "Licenses": ("The licences that it asks for are in use.", "`scontrol show licenses` shows them."),
        "MaxPoweredUpNodes": ("The cluster has as many nodes powered up as it may.", _LESS),
        "Cleaning": ("It was requeued, and its last run is still being cleaned up.", _SOON),
        "Prolog": ("The site's prolog is still running for it.", _SOON),
        "BurstBuffer": ("Its burst buffer is not ready.", "`scontrol show burst` shows its state."),
    },
    ("nodes", None): {
        "Nodes required for job": (
            "Too many of its partition's nodes are down, drained, or kept for a partition of higher priority.",
            "Ask for fewer nodes. `sinfo -R` shows which are out, and why.",
        ),
        "ReqNodeNotAvail": (
            "A node that it needs is down, drained or reserved.",
            "Ask for fewer nodes, or drop --nodelist. `sinfo -R` and `scontrol show reservation` show why.",
        ),
        "NodeDown": ("A node that it needs is down.", "Drop --nodelist, or ask an admin."),
        "Constraints": ("No node meets its constraints at present.", "Loosen --constraint or --extra."),
        "PartitionDown": ("Its partition is down, and starts no job until an admin brings it up.", _MOVE),
        "PartitionInactive": ("Its partition is inactive, and starts no job until an admin brings it up.", _MOVE),
    },
    ("nodes", False): {
        "ReservationDeleted": ("Its reservation was deleted, so it is held.", "Submit it again without --reservation."),
        "ReservationInvalid": ("Its reservation is no longer valid.", "Submit it again without --reservation."),
        "BadConstraints": (
            "No nodes can give what it asks for, so it is held.",
            "Check its script with Nodefit, and submit it again.",
        ),
        "PartitionNodeLimit": (
            "Its partition does not allow, or does not have, that number of nodes.",
            "Change it with `scontrol update job {id} numnodes=N`, or use another partition.",
        ),
        "PartitionTimeLimit": (
            "Its time limit is over its partition's MaxTime.",
            "Lower it with `scontrol update job {id} timelimit=...`, or use another partition.",
        ),
        "PartitionConfig": ("Its partition does not allow it: too many CPUs, or not its account or group.", _ACCESS),
        "MaxMemPerLimit": ("It asks for more memory than its partition allows.", "Submit it again with less memory."),
    },
    ("quota", True): {
        "QOSUsageThreshold": (
            "Its fair share is under what its QOS needs. That recovers as past use decays.",
            "Use another QOS.",
        ),
    },
    ("quota", False): {
        "Job's account": ("Its partition does not allow its account.", _ACCESS),
        "AccountNotAllowed": ("Its partition does not allow its account.", _ACCESS),
        "Job's QOS": ("Its partition does not allow its QOS.", _ACCESS),
        "QOSNotAllowed": ("Its partition does not allow its QOS.", _ACCESS),
        "InvalidAccount": (
            "Its account is not one that its user may use.",
            "Change it with `scontrol update job {id} account=NAME`.",
        ),
        "InvalidQOS": (
            "Its QOS is not one that its user may use.",
            "Change it with `scontrol update job {id} qos=NAME`.",
        ),
    },
    ("accepted", True): {
        "JobArrayTaskLimit": (
            "As many of the array's tasks are running as its % allows.",
            "Raise that with `scontrol update job {id} arraytaskthrottle=N`.",
        ),
        "BeginTime": (
            "Its start time has not come: it has --begin, or was requeued just now.",
            "`scontrol update job {id} starttime=now` lets it start.",
        ),
        "Dependency": ("It waits for another job.", "`scontrol update job {id} dependency=` lets it start without."),
    },
    ("accepted", False): {
        "uid ": ("Its partition is not for its user's groups.", "Use another partition."),
        "DependencyNeverSatisfied": (
            "The job that it waits for did not end as it needs.",
            "Cancel it, or let it start with `scontrol update job {id} dependency=`.",
        ),
        "JobHeldUser": ("Its user holds it.", _RELEASE),
        "JobHeldAdmin": ("An admin holds it.", "Ask an admin to run `scontrol release {id}`."),
        "JobHoldMaxRequeue": (
            "It was requeued too often, so it is held.",
            "Find why it fails, then run `scontrol release {id}`.",
        ),
        "launch failed requeued held": (
            "It failed to launch on a node, so it is held.",
            "Run `scontrol release {id}`, and tell an admin if it recurs.",
        ),
        "job requeued in held state": ("It was requeued and held.", _RELEASE),
        "user env retrieval failed": (
            "Its user's environment could not be read, so it is held.",
            "Mend the login scripts, then run `scontrol release {id}`.",
        ),
        "DeadLine": ("It can no longer end by its --deadline.", "Submit it again with a later one."),
    },
}
MEANINGS = {
    start: Meaning(gate, cause, helps, change)
    for (gate, helps), reasons in _CAUSES_AND_CHANGES.items()
    for start, (cause, change) in reasons.items()
}
UNKNOWN = Meaning(
    "nodes", "Nodefit does not know this reason.", None, "`man squeue` explains it, under JOB REASON CODES."
)
