"""How a launcher of the user's own is told of the job's nodes: each takes the same facts under other names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from planner.formats.shell import program_name
from planner.formats.submit.command import UserCommand
from planner.sizing.findings import Finding, warning
from planner.sizing.wording import quoted

PORT = 29500  # torchrun's default
_ADDRESSES = ("master_addr", "rdzv_endpoint", "main_process_ip")
_OWN_NODE = re.compile(r"""["']?(localhost|127\.0\.0\.1)\b""")
_LEAVE_OUT = "Leave that flag out, and it is set for you."


@dataclass(frozen=True, slots=True)
class Machines:
    """`leader`, `rank` and `port` are words for the shell."""

    count: int
    processes: int  # on each
    leader: str = ""
    rank: str = ""
    port: str | int = PORT
    has_home: bool = False  # a user's own accelerate config may be there, and other jobs may share the node

    @property
    def counts(self) -> dict[str, object]:
        """As torchrun's flags, like the next two."""
        return {"nnodes": self.count, "nproc_per_node": self.processes}

    @property
    def rendezvous(self) -> dict[str, object]:
        return self.counts | {"node_rank": self.rank, "master_addr": self.leader, "master_port": self.port}

    @property
    def torchrun_flags(self) -> dict[str, object]:
        """Only those that it needs."""
        if self.count == 1:
            return self.counts | ({"master_port": self.port} if self.has_home else {})
        return self.rendezvous


def told(command: UserCommand, machines: Machines) -> str:
    """Its own part of the line."""
    name = program_name(command.head.split()[0])
    if name == "trl":
        is_torchrun = command.sets("nproc_per_node", "nnodes")
        return _joined(
            command.own, *command.lacking(machines.torchrun_flags if is_torchrun else _of_accelerate(command, machines))
        )
    if name == "axolotl":
        flags = (
            machines.torchrun_flags if command.value("launcher") == "torchrun" else _of_accelerate(command, machines)
        )
        lacking = [] if command.value("launcher") == "python" else command.lacking(flags)
        return _joined(command.own, *["--"] * bool(lacking and " -- " not in command.rest), *lacking)
    if command.program == "variables" and name != "tune" and "torch.distributed" not in command.head:
        return _joined(*_variables(command, machines), command.own)
    if command.program == "accelerate":
        flags = _of_accelerate(command, machines)
    elif command.program == "deepspeed":
        flags = _of_deepspeed(command, machines)
    else:
        flags = machines.torchrun_flags
    return _joined(command.head.rstrip(), *command.lacking(flags), command.rest)


def _joined(*words: str) -> str:
    return " ".join(filter(None, words))


def _of_accelerate(command: UserCommand, machines: Machines) -> dict[str, object]:
    """--multi_gpu would put DDP in the place of a config's FSDP or DeepSpeed."""
    if command.value("accelerate_config") == "single_gpu" and machines.count * machines.processes == 1:
        return {}
    flags: dict[str, object] = {"num_machines": machines.count, "num_processes": machines.count * machines.processes}
    is_chosen = command.sets("config_file", "accelerate_config", "use_fsdp", "use_deepspeed", "use_megatron_lm", "cpu")
    if machines.count > 1:
        flags |= {"machine_rank": machines.rank, "main_process_ip": machines.leader, "main_process_port": machines.port}
        flags |= (
            {}
            if is_chosen or (machines.processes > 1 and (machines.has_home or command.sets("config")))
            else {"multi_gpu": True}
        )
        flags["deepspeed_multinode_launcher"] = "standard"  # or it would reach for the others over SSH
    elif machines.has_home:
        flags["main_process_port"] = machines.port
    return flags


def _of_deepspeed(command: UserCommand, machines: Machines) -> dict[str, object]:
    """Without SSH it needs a hostfile only to count: each node takes the line of its rank."""
    if machines.count == 1:
        return {"master_port": machines.port} if machines.has_home else {}
    hosts = f"\"$(f=$(mktemp); seq -f 'node%g slots={machines.processes}' {machines.count} >$f; echo $f)\""
    counts = {} if command.sets("include", "exclude") else {"num_nodes": machines.count, "num_gpus": machines.processes}
    return {
        "hostfile": hosts,
        "no_ssh": True,
        **counts,
        "node_rank": machines.rank,
        "master_addr": machines.leader,
        "master_port": machines.port,
    }


def _variables(command: UserCommand, machines: Machines) -> list[str]:
    """For LLaMA-Factory and ms-swift."""
    values = {name.upper(): value for name, value in machines.torchrun_flags.items()}
    values |= {"FORCE_TORCHRUN": 1} if machines.count > 1 and "swift" not in command.head else {}
    return [
        "env",
        *(f"{name}={value}" for name, value in values.items() if not re.search(rf"\b{name}=", command.before)),
    ]


def not_joined(commands: Sequence[UserCommand], machines: Machines) -> Iterator[Finding]:
    """Where each node would train by itself."""
    total = machines.count * machines.processes
    for each in commands if machines.count > 1 else ():
        stated = next(filter(None, map(each.value, ("num_machines", "num_nodes", "nnodes"))), "")
        if "verl." in each.head:
            message = "verl spreads over nodes through Ray, so here each node would run it alone."
            yield warning("launcher_not_joined", message, "Choose the kind rayjob, or start a Ray cluster before it.")
        elif stated.isdecimal() and stated.lstrip("0") != str(machines.count):
            message = f"The command counts {quoted(stated)} nodes, and the job has {machines.count}."
            yield warning("launcher_not_joined", message, _LEAVE_OUT)
        elif own := next((flag for flag in _ADDRESSES if _OWN_NODE.match(each.value(flag) or "")), ""):
            yield warning("launcher_not_joined", f"With that --{own}, each node looks for itself.", _LEAVE_OUT)
        elif each.sets("standalone"):
            yield warning("launcher_not_joined", "With --standalone, each node trains alone.", _LEAVE_OUT)
        elif (ranks := each.value("num_processes") or "").isdecimal() and ranks != str(total):
            message = (
                f"--num_processes counts those of all nodes. It is {quoted(ranks)}, and the job has room for {total}."
            )
            yield warning("launcher_not_joined", message, _LEAVE_OUT)
