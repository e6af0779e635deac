"""One line that starts a server on each of its nodes, and joins them in the way that its release needs."""

from planner.formats.submit.command import UserCommand
from planner.sizing.llm.hosting import Hosting

RAY_PORT = 6379
SGLANG_PORT = 29500


def with_flags(command: UserCommand, flags: str, before: str = "") -> str:
    return command.replaced(f"{before}{command.head}{command.rest}{' ' * bool(flags)}{flags}")


def reachable(hosting: Hosting) -> str:
    """SGLang listens only on loopback unless it is told otherwise."""
    return "--host 0.0.0.0" * (hosting.program.name == "SGLang" and "host" not in hosting.program.options)


def on_ray(hosting: Hosting) -> str:
    """The flags that put vLLM on a Ray cluster."""
    program = hosting.program
    wanted = ["distributed-executor-backend", *["data-parallel-backend"] * (program.count("data-parallel-size") != 1)]
    return " ".join(f"--{name} ray" for name in wanted if program.text(name) != "ray")


def is_joined_already(hosting: Hosting, command: UserCommand) -> bool:
    return "node-rank" in hosting.program.options or "ray start" in command.before


def joined(command: UserCommand, hosting: Hosting, nodes: int, gpus: int, leader: str, rank: str) -> str:
    """`leader` and `rank` are words for the shell, and `gpus` are those of each node."""
    program = hosting.program
    if nodes == 1 or is_joined_already(hosting, command):
        return with_flags(command, reachable(hosting))
    counts = f"--nnodes {nodes} " * ("nnodes" not in program.options) + f"--node-rank {rank}"
    if program.name == "SGLang":
        return with_flags(command, f"{counts} --dist-init-addr {leader}:{SGLANG_PORT} {reachable(hosting)}".strip())
    if hosting.release.has_nnodes and not program.asks_for_ray:
        return with_flags(command, f'{counts} --master-addr {leader} $([ "{rank}" = 0 ] || echo --headless)')
    address = f"{leader}:{RAY_PORT}"
    follow = f"until ray health-check --address {address}; do sleep 5; done; exec ray start --address {address} --block"
    lead = f"ray start --head --port {RAY_PORT}; until ray status | grep -q /{nodes * gpus}.0.GPU; do sleep 5; done"
    return with_flags(command, on_ray(hosting), f'{{ [ "{rank}" = 0 ] || {{ {follow}; }}; {lead}; }} && ')
