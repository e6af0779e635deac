"""What stops a server on any GPU: a flag that its release lacks, nodes that nothing joins, or the wrong checkpoint."""

from collections.abc import Iterator

from planner.sizing.findings import Finding, error, warning
from planner.sizing.llm.model import Model
from planner.sizing.llm.processes import Gpus, doubted
from planner.sizing.llm.programs import Program
from planner.sizing.llm.quantization import NEED_A_CHECKPOINT
from planner.sizing.llm.serving.accepted import accepted
from planner.sizing.llm.serving.vllm_releases import NEWEST, VllmRelease, vllm_release
from planner.sizing.wording import counted, named, quoted

_UNNAMED_RELEASES = (NEWEST, "0.19")  # one that sizes its cache after warm-up, and one before


def releases_of(program: Program) -> list[VllmRelease]:
    """Those of vLLM that it may run."""
    return [vllm_release(name) for name in ([program.release] if program.release else _UNNAMED_RELEASES)]


def command_refusals(program: Program, gpus: Gpus) -> Iterator[Finding]:
    if program.unread:
        message = f"{program.name} has no flag {named(list(map(quoted, program.unread)))} that Nodefit knows."
        yield warning("server_flag_unread", message, "Check the spelling: the server stops at a flag that it lacks.")
    for flag in program.refused:
        message = f"vLLM {program.release} has no {flag}."
        yield error("server_flag_refused", message, "Remove the flag, or use a release that has it.")
    if program.name == "vLLM":
        yield from _unknown_method(program)
    yield from _not_joined(program, gpus)
    address = "master-addr" if program.name == "vLLM" else "dist-init-addr"
    is_told = program.is_joined or program.is_wrapped or program.options.keys() & {address, "data-parallel-address"}
    if (program.nodes or 1) > 1 and program.is_whole and not is_told:
        message = f"It has --nnodes {program.nodes} and no --{address}, so each node looks for the first on itself."
        yield warning("server_not_joined", message, f"Add --{address}, and each node's --node-rank.")


def _unknown_method(program: Program) -> Iterator[Finding]:
    method, releases = program.text("quantization"), releases_of(program)
    known = accepted().get(f"quantization={method}")
    if not method or method.lower() == "none" or (known and any(known.is_in(each.name) for each in releases)):
        return
    message = f"vLLM has no quantization method {quoted(method)}."
    if known:
        message = f"vLLM {releases[0].name} has no {method} quantization, which {known.absence_from(releases[0].name)}."
    found = error("quantization_refused", message, "Name a quantized checkpoint, and leave the flag out.")
    yield found if releases[0].was_read else doubted(found)


def _not_joined(program: Program, gpus: Gpus) -> Iterator[Finding]:
    processes = program.processes or 0
    if program.is_joined or program.nodes != 1 or not gpus.each < processes <= gpus.in_all:
        return
    fix = "Add --nnodes, --node-rank and --dist-init-addr."
    if program.name == "vLLM":
        releases = releases_of(program)
        takes_ray = program.asks_for_ray or any(each.falls_back_to_ray for each in releases)
        is_open = None in map(program.text, ("distributed-executor-backend", "data-parallel-backend"))
        has_own_way = program.text("distributed-executor-backend") == "external_launcher"
        if (takes_ray and program.may_have_ray) or is_open or has_own_way or "data-parallel-address" in program.options:
            return
        fix = "Start Ray on every node first, and add --distributed-executor-backend ray."
        if program.may_have_ray:
            fix = "Add --distributed-executor-backend ray: from 0.13, vLLM does not turn to Ray by itself."
        elif releases[0].has_nnodes:
            fix = "Add --nnodes, --node-rank and --master-addr, and --headless on every node but the first."
    has = f"each {gpus.holder} has {counted(gpus.each, 'GPU')}"
    message = f"{program.name} needs {processes} GPUs, {has}, and nothing joins the {gpus.holder}s."
    found = error("server_not_joined", message, f"{fix} A plan writes this for you.")
    yield doubted(found) if program.asks_for_ray else found


def checkpoint_refusals(program: Program, model: Model) -> Iterator[Finding]:
    """A folder may hold a quantized form whatever its name."""
    method, own = program.text("quantization") or "", model.architecture.quantization
    if not method.startswith(NEED_A_CHECKPOINT) or model.origin == "likeness":
        return
    if own is None or (("awq" in method or "gptq" in method) and not own.name.startswith("int")):
        stored = f"{own.name} weights" if own else "unquantized weights"
        message = f"--quantization {method} reads a checkpoint that was quantized that way, and this one has {stored}."
        yield error("quantization_refused", message, "Name such a checkpoint, and leave the flag out.")
