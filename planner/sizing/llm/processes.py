"""Whether a program's processes each find a GPU, and how sure a finding about a program is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from planner.sizing.catalogue import Catalogue
from planner.sizing.findings import Finding, error, has_error, warning
from planner.sizing.gates import Gate, first_sentence
from planner.sizing.hardware import Hardware
from planner.sizing.llm.programs import Program
from planner.sizing.wording import counted, listed

MAY_NOT_FIT = "It may not fit the GPUs."
UNSAID_SCRIPT = Gate("unchecked", "What its script trains is not known. The Model page sizes it.")


@dataclass(frozen=True, slots=True)
class Elsewhere:
    """Where a job that does not fit its GPUs could go."""

    catalogue: Catalogue
    names: Callable[[], Sequence[str] | None]  # of a cluster's own types; None for any
    cpu: int = 0  # millicores and bytes that it asks for
    memory: int = 0


@dataclass(frozen=True, slots=True)
class Gpus:
    """The NVIDIA GPUs that a job's programs find."""

    each: int  # in one pod, or on one node of a Slurm job
    in_all: int  # over the pods or nodes that work together
    types: Sequence[Hardware]  # that it may land on; none where that is open, or the GPUs are shared out
    holder: str = "pod"
    elsewhere: Elsewhere | None = None
    tasks: int = 1  # that srun starts on each node

    @property
    def peers(self) -> int:
        return max(1, self.in_all // self.each)

    def seen_by(self, program: Program) -> "Gpus":
        """A batch script's own shell runs on the first node alone. DeepSpeed and servers may reach the others."""
        each = min(self.each, int(program.visible.value or 1)) if program.visible else self.each
        is_alone = self.holder == "node" and program.starter == "shell" and program.name in ("torchrun", "python")
        return replace(self, each=each, in_all=each if is_alone else self.in_all * each // self.each)


def process_findings(program: Program, gpus: Gpus) -> list[Finding]:
    found = _too_many(program, gpus) or (
        None if program.is_server else _crowded(program, gpus) or _waits(program, gpus)
    )
    return [found] if found else []


def _too_many(program: Program, gpus: Gpus) -> Finding | None:
    processes, nodes = program.processes, program.nodes
    if processes is None or (nodes is None and program.is_server):
        return None
    available = max(gpus.in_all, gpus.each * (nodes or 1)) if program.counts_all_nodes else gpus.each
    is_told = program.is_joined and "nnodes" not in program.options
    if program.name == "accelerate" and nodes and not is_told:
        available = gpus.each * nodes
    if processes <= available:
        return None
    settings = listed(f"{each.flag} {each.value}" for each in program.sizing)
    holder = f"each {gpus.holder} has" if available == gpus.each else f"its {gpus.holder}s have"
    holder = (
        f"{program.visible.flag} leaves it" if program.visible and program.visible.value == str(available) else holder
    )
    message = f"With {settings}, {program.name} starts {processes} processes, and {holder} {counted(available, 'GPU')}."
    if program.name == "accelerate" and "nnodes" not in program.options and processes <= gpus.in_all:
        return warning("processes_above_gpus", message, "Add --num_machines, unless its default config has that.")
    found = error("processes_above_gpus", message, f"Ask for {processes} GPUs, or start {available} at most.")
    may_join_others = program.asks_for_ray or "data-parallel-address" in program.options
    return doubted(found) if may_join_others and gpus.in_all == gpus.each else found


def _crowded(program: Program, gpus: Gpus) -> Finding | None:
    if program.starter != "srun" or program.visible or (processes := gpus.tasks * (program.per_node or 0)) <= gpus.each:
        return None
    starts = f"srun starts {program.name} {gpus.tasks} times on each node, which makes {processes} processes"
    return error("processes_above_gpus", f"{starts} for {counted(gpus.each, 'GPU')}.", "Set --ntasks-per-node=1.")


def _waits(program: Program, gpus: Gpus) -> Finding | None:
    """For nodes that never come, unless another job starts them."""
    is_alone = gpus.holder == "node" and program.starter == "shell" and program.name == "torchrun"
    if not program.nodes or program.nodes <= gpus.peers * (1 if is_alone else gpus.tasks):
        return None
    waits = f"With {program.options['nnodes'].flag} {program.nodes}, {program.name} waits for as many nodes"
    if is_alone:
        fix = f"Ask for {program.nodes} nodes, and put srun before it."
        return warning("launcher_not_joined", f"{waits}, and without srun it starts on one.", fix)
    return warning(
        "launcher_not_joined", f"{waits}, and the job has {counted(gpus.peers, gpus.holder)}.", "Make them equal."
    )


def doubted(finding: Finding) -> Finding:
    return replace(finding, severity="warning") if finding.severity == "error" else finding


def decided(
    program: Program, problems: Sequence[Finding], notes: Sequence[Finding] = (), caveat: str = MAY_NOT_FIT
) -> Gate:
    """What may not run, may be run with other values, or has a flag that is not understood, only warns."""
    bearing = [*program.sizing, *filter(None, (program.visible, *map(program.options.get, ("model", "max-model-len"))))]
    is_sure = program.always_runs and program.is_whole and not program.unread
    is_sure = is_sure and not any(each.is_default for each in bearing)
    findings = tuple(replace(each if is_sure else doubted(each), line=each.line or program.line) for each in problems)
    told = tuple(replace(each, severity="info", line=program.line) for each in notes)
    reason = first_sentence(next((each for each in findings if each.severity == "error"), findings[0]))
    if has_error(findings):
        return Gate("fails", reason, findings + told)
    return Gate("unchecked", reason, findings + told, caveat=caveat)


def rank_counts(program: Program, gpus: Gpus) -> list[int]:
    """How many ranks a launcher may train with: the fewest and the most. Empty where that is not known."""
    peers = gpus.peers
    if program.name == "python":  # with several GPUs and no launcher, each trainer goes its own way
        return [gpus.in_all] if program.is_joined else sorted({1, peers}) if gpus.each == 1 else []
    if program.name == "accelerate" and program.sizing and program.processes:
        return [program.processes]
    each = program.per_node or gpus.each  # a variable is taken to count the GPUs
    if "nnodes" in program.options or program.is_joined:
        return [each * (("nnodes" in program.options and program.nodes) or peers)]
    return [each] if "standalone" in program.options else sorted({each, each * peers})
