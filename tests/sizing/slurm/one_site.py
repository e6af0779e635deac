"""One site that has a little of everything. examples/slurm-site.txt is what its commands printed."""

from tests.oracles.slurm_sites import MEMBERS, PARENTS, Site
from tests.servers import ROOT

SHOWN = (ROOT / "examples/slurm-site.txt").read_text()
PENDING_JOB = (ROOT / "examples/pending-job.txt").read_text()  # alice's, of 8 GPUs


def script(options, body="srun python train.py"):
    return "\n".join(["#!/bin/bash", *(f"#SBATCH {word}" for word in options.split()), body, ""])


SITE = Site(
    conf=[
        "SelectTypeParameters=CR_Core_Memory",
        "EnforcePartLimits=NO",
        "AccountingStorageEnforce=associations,limits,qos",
        "AccountingStorageTRES=gres/gpu",
        "TopologyPlugin=topology/tree",
        "NodeName=gpu-[1-6] Sockets=2 CoresPerSocket=48 ThreadsPerCore=2 RealMemory=2000000 State=CLOUD "
        "Gres=gpu:h100:8 Feature=p5.48xlarge",
        "PartitionName=train Nodes=gpu-[1-6] Default=YES MaxTime=2-0",
        "PartitionName=ads Nodes=gpu-[1-6] AllowAccounts=ads MinNodes=2 MaxTime=2-0",
        "PartitionName=ml Nodes=gpu-[1-6] AllowGroups=ml State=DOWN MaxTime=2-0",
        "PartitionName=old Nodes=gpu-[1-6] State=INACTIVE",
    ],
    gres=["NodeName=gpu-[1-6] Name=gpu Type=h100 File=/dev/nvidia[0-7]"],
    topology=["SwitchName=a Nodes=gpu-[1-4]", "SwitchName=b Nodes=gpu-[5-6]"],
    accounts=[
        *(f"add qos {name}" for name in ("high", "debug")),
        *(f"add account {name} parent={parent} qos=normal,high,debug" for name, parent in PARENTS.items()),
        *(f"add user {user} account={','.join(own)} defaultaccount={own[0]}" for user, own in MEMBERS.items()),
    ],
    running=[
        ("alice", script("-wgpu-1 --exclusive -t4:00:00")),
        ("bob", script("-wgpu-2 --gres=gpu:4 -c48 --mem=500G -t4:00:00")),
    ],
    limits=[
        "modify qos normal set MaxTRESPerUser=gres/gpu=12",
        "modify qos debug set MaxTRESPerJob=gres/gpu=4 MaxWall=01:00:00 flags=DenyOnLimit",
        "modify qos high set MaxSubmitJobsPerUser=4",
        "modify account vision set GrpTRES=cpu=96",
        "modify user carol set qos=normal",
    ],
    changes=[
        "update NodeName=gpu-4 State=DRAIN Reason=Xid-79",
        "create reservation ReservationName=launch StartTime=now Duration=7-0 Accounts=ads Nodes=gpu-6",
        "create reservation ReservationName=demo StartTime=now+5days Duration=60 Users=alice Nodes=gpu-5",
    ],
)
