"""Asks scontrol, sacctmgr and sacct on a login node. Every command here only reads."""

import os
import re
import subprocess

import typer

from planner.formats.sacct.table import COLUMNS
from planner.formats.scontrol.settings import CLUSTER_KEYS
from planner.formats.text import decode
from planner.services.access import Unavailable
from planner.sizing.errors import BadInput
from planner.sizing.slurm.accounting.model import ASSOCIATIONS_COMMAND, QOS_COMMAND, USAGE_COMMAND
from planner.sizing.wording import quoted

SECONDS = 120  # that one command may take
_KEPT = "|".join(("Configuration data", "ClusterName", "JobDefaults", "SLURM_VERSION", *CLUSTER_KEYS))
_RESHAPING = (
    "SLURM_TIME_FORMAT",
    "SLURM_JSON",
    "SLURM_YAML",
    "SACCT_FORMAT",
)  # variables that would change the output's form


def live_cluster() -> str:
    """Of the config, only the settings that bear on a job are kept."""
    config = _run("scontrol show config")
    partitions = _run("scontrol -a show partition")  # without -a, hidden partitions and their nodes are left out
    texts = [_run("scontrol -a -d show nodes"), partitions, *re.findall(rf"(?m)^(?:{_KEPT}) .*", config)]
    optional = ["scontrol show reservation", "scontrol show topology"]  # topology.yaml does not show in the config
    named = dict.fromkeys(re.findall(r"\sTopology=(\w[\w.-]*)", partitions))
    optional += [f"scontrol show topology {name}" for name in named if name != "default"]
    if not re.search(r"(?m)^AccountingStorageType += (\(null\)|\S*none)", config):
        optional += [USAGE_COMMAND, QOS_COMMAND, ASSOCIATIONS_COMMAND]
    for command in optional:
        try:
            texts.append(f"$ {command}\n{_run(command)}")
        except Unavailable as problem:
            typer.echo(f"nodefit: passed over, since {problem}", err=True)
    return "\n".join(texts)


def live_inventory(inventory: object, cluster: object, user: str | None) -> str:
    """With what `id` says of the user, who by default is whoever runs this."""
    if inventory or cluster:
        raise BadInput("--live asks the cluster itself. Leave out --inventory and --cluster.", "inventory")
    return f"{live_cluster()}\n{_groups(user)}"


def live_job(job_id: str) -> str:
    """The job, then its cluster."""
    if not re.fullmatch(r"\d{1,12}(?:[_+]\d{1,9})?", job_id, re.ASCII):
        raise BadInput(f"{quoted(job_id)} is not a job's id, such as 4242 or 4242_7. For a file, use `nodefit check`.")
    job = _run(f"scontrol -a show job {job_id}")
    user = re.search(r"\sUserId=([^(\s]+)\(", job)
    return f"{job}\n{live_cluster()}\n{_groups(user[1] if user else None)}"


def live_usage(days: int, user: str | None) -> str:
    """Of all the users whom the caller may see. -D adds the earlier tries of a job that was requeued."""
    if user and not re.fullmatch(r"[\w.@,-]+", user):
        raise BadInput(f"{quoted(user)} is not a user's name.", "user")
    return _run(f"sacct -P -D {f'--user={user}' if user else '-a'} -S now-{days}days -E now -o {COLUMNS}")


def _groups(user: str | None) -> str:
    """Nothing for a user whom this machine does not know: the answer then says what was not checked."""
    done = _done(["id", *(("--", user) if user else ())])
    return "" if done.returncode else decode(done.stdout)


def _run(command: str) -> str:
    done = _done(command.split())
    if done.returncode:
        complaint = (decode(done.stderr).strip() or decode(done.stdout).strip()).splitlines()[-1:]
        raise Unavailable(f"`{command}` failed. {' '.join(complaint)}".strip())
    return decode(done.stdout)


def _done(words: list[str]) -> "subprocess.CompletedProcess[bytes]":
    environment = {name: value for name, value in os.environ.items() if name not in _RESHAPING} | {"LC_ALL": "C"}
    try:
        return subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=SECONDS, check=False
        )
    except OSError as error:
        message = f"{words[0]} cannot be run: {error.strerror}. Run this on a login node, or give a file of its output."
        raise Unavailable(message) from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"`{' '.join(words)}` did not answer in {SECONDS} seconds.") from None
