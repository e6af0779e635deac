"""PyTorchJob, after kubeflow/trainer 1.9's webhook and defaults, and MPIJob, after mpi-operator 0.8's validation.go."""

import re
from collections.abc import Iterator

from planner.formats.manifests.fields import Fields, child, children, items_of_type
from planner.formats.manifests.kinds.built import container, injected
from planner.formats.manifests.kinds.role import Role, check_label, processes, replica_role
from planner.formats.placeholders import fill
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.workload import Processes
from planner.sizing.wording import quoted

_WAITS_FOR_MASTER = container("init-pytorch", ("50m", "10Mi"), ("100m", "20Mi"))
_RANKS_A_NODE = re.compile(r"(?<!\S)(-N|--?npernode|-ppn|ppr(?=:\d+:node))[\s:=]+(\d{1,6})\b")
_RUNS_PYTHON = re.compile(r"\bpython|\.py\b")
_OWN_LAUNCHER = re.compile(r"torchrun|torch\.distributed|deepspeed|accelerate")


def pytorch_job_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = child(found, "spec")
    elastic, replicas = child(spec, "elasticPolicy"), child(spec, "pytorchReplicaSpecs")
    each = processes(fields, spec, "nprocPerNode") or processes(fields, elastic, "nProcPerNode")
    names = {name.capitalize() for name in replicas}
    check_label(found, fields)
    if elastic and "Worker" not in names:
        fields.refused("elasticPolicy needs a Worker", "Add one, or remove the policy.", elastic.line)
    if elastic.get("nProcPerNode") is not None and spec.get("nprocPerNode") is not None:
        fields.refused("it sets the process count twice", "Keep nprocPerNode.", line_of(elastic, "nProcPerNode"))
    for name in replicas:
        role = replica_role(name, child(replicas, name), fields, line_of(replicas, name))
        role.processes = each
        _check_pytorch_role(role, line_of(child(replicas, name), "replicas"))
        if name.capitalize() == "Worker" and "Master" in names:
            role.template = injected(role.template, "initContainers", _WAITS_FOR_MASTER)
        yield role


def _check_pytorch_role(role: Role, count_line: int | None) -> None:
    fields, containers = role.fields, children(child(role.template, "spec"), "containers")
    names = [fields.label(each, "name") for each in containers]
    if role.name not in ("Master", "Worker"):
        fields.refused(f"it has no role {quoted(role.name)}", "Write Master or Worker.", role.line)
    elif role.name == "Master" and role.replicas != 1:
        fields.refused(f"it has {role.replicas} Masters", "Keep one, and make the rest Workers.", count_line)
    elif not role.replicas:
        fields.refused("its Worker has no replicas", "Give it one, or remove the role.", count_line)
    if names and "pytorch" not in names and not any(fill(name, {}).missing for name in names):
        fields.refused("no container is named pytorch", "Give the training container that name.", containers[0].line)


def mpi_job_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = child(found, "spec")
    replicas = child(spec, "mpiReplicaSpecs")
    launcher = next((child(replicas, name) for name in replicas if name.lower() == "launcher"), None)
    is_current = fields.label(found, "apiVersion") != "kubeflow.org/v1"  # that one is the training operator's
    if launcher is None:
        fields.refused("it has no Launcher", "Add one that runs mpirun.", line_of(spec, "mpiReplicaSpecs"))
    if is_current:
        check_label(found, fields, 63 - len("-worker-0"))
    for name in replicas:
        is_worker, replica = name.lower() == "worker", child(replicas, name)
        role = replica_role(name, replica, fields, line_of(replicas, name), 0 if is_worker else 1)
        line = line_of(replica, "replicas")
        if is_worker:
            role.processes = _ranks(spec, launcher or Map(), role.fields)
            if is_current and not role.replicas and role.fields.complete:
                role.fields.refused("its Worker has no replicas", "Set replicas to 1 or more.", line)
        elif replica is launcher and role.replicas != 1:
            role.fields.refused(f"it has {role.replicas} Launchers", "Set replicas to 1.", line)
        yield role


def _ranks(spec: Map, launcher: Map, fields: Fields) -> Processes | None:
    """One rank a node is the usual way to start torchrun, or a program that drives every device."""
    owner = next(iter(children(child(launcher, "template", "spec"), "containers")), Map())
    words = (str(word) for key in ("command", "args") for word in items_of_type(owner, key))
    line = re.sub(r"(?m)(?:^|\s)#.*", "", "\n".join(words))
    ranks = processes(fields, spec, "slotsPerWorker")
    if own := _RANKS_A_NODE.search(line):
        key = "command" if "command" in owner else "args"
        ranks = Processes(int(own[2]), f"mpirun's {own[1]}", line_of(owner, key))
    may_be_slip = not own and _RUNS_PYTHON.search(line) and not _OWN_LAUNCHER.search(line)
    return None if ranks and ranks.count == 1 and not may_be_slip else ranks
