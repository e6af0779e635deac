"""Options that several commands share. Values stay text here: the services read and check them."""

from typing import Annotated, Any

import typer

NODE = "Kubernetes node settings"


def text_option(description: str, panel: str | None = None) -> Any:
    return typer.Option(help=description, rich_help_panel=panel, metavar="VALUE")


Provisioner = Annotated[str | None, text_option("nodegroup or karpenter.", NODE)]
MaxPods = Annotated[str | None, text_option("The kubelet's maxPods.", NODE)]
ReservedCpu = Annotated[str | None, text_option("The kubelet's reserve.", NODE)]
ReservedMemory = Annotated[str | None, text_option("The kubelet's reserve.", NODE)]
Hugepages = Annotated[str | None, text_option("Memory set aside.", NODE)]
DaemonCpu = Annotated[str | None, text_option("DaemonSets' requests.", NODE)]
DaemonMemory = Annotated[str | None, text_option("DaemonSets' requests.", NODE)]
DaemonPods = Annotated[str | None, text_option("DaemonSets' pods.", NODE)]
NodeKind = Annotated[str | None, text_option("al2023, bottlerocket or auto_mode.", NODE)]
ThreadsPerCore = Annotated[str | None, text_option("1 where multithreading is off.")]


Inventory = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE", help="What kubectl, or scontrol and sacctmgr, print of a cluster. Repeat it for each file."
    ),
]
Namespace = Annotated[str | None, text_option("For the pods, where they name none.")]
Live = Annotated[bool, typer.Option("--live", help="On a Slurm login node: ask scontrol and sacctmgr.")]
User = Annotated[str | None, text_option("Who submits, for Slurm's limits.")]
