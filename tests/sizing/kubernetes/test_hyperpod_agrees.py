"""The hyperpod policy against the real sagemaker-hyperpod package."""

import itertools
import json
import math
import re
import shlex
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from planner.sizing.errors import BadInput
from planner.sizing.facts import HYPERPOD_TYPES
from tests import components
from tests.plans import plan

pytestmark = [pytest.mark.django_db, pytest.mark.oracle]
UNITS = {"": 1, "m": Decimal("0.001"), "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


class RealCli:
    def __init__(self, process):
        self._process = process
        tables = json.loads(process.stdout.readline())
        self.types, self.mig = tables["types"], tables["mig"]

    def submit(self, option_sets):
        print(json.dumps(option_sets), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@pytest.fixture(scope="module")
def cli():
    script = Path(__file__).parents[2] / "oracles/hyperpod_cli.py"
    command = [components.python_of("hyperpod"), "-P", "-W", "ignore", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield RealCli(process)


def counted(resources):
    """As the scheduler counts them, read without the product's own parser."""
    amounts = {}
    for name, value in resources.items():
        number, unit = re.fullmatch(r"([\d.]+)(\w*)", str(value)).groups()
        amounts[name] = math.ceil(Decimal(number) * UNITS[unit] * (1000 if name == "cpu" else 1))
    return amounts


def same(answer, real):
    ours = (counted(answer.requests), counted(answer.limits))
    return "refused" not in real and ours == (counted(real["requests"]), counted(real["limits"]))


def grid(size, profiles):
    devices = size["gpu"] or size["trainium"]
    amounts = [
        {"vcpu": vcpu, "memory": memory}
        for vcpu, memory in itertools.product((None, 1.7, size["cpu"]), (None, 0.3, 10, size["memory"] + 1))
    ]
    counts = [{}, {"accelerators": 0}, *({"accelerators": k} for k in sorted({1, 3, devices, devices + 1}))]
    yield from ({**count, **amount} for count in counts for amount in amounts)
    yield from ({"accelerators_limit": k} for k in range(1, devices + 1))
    if devices:  # without any, the CLI drops both figures unread, and Nodefit reports the contradiction
        yield {"accelerators": 1, "accelerators_limit": 2}
    yield {"vcpu": 1, "vcpu_limit": 1.5, "memory": 1, "memory_limit": 2.5}
    yield {"vcpu_limit": 500, "memory_limit": 5000}
    for efa in sorted({1, size["efa"] + 1} if size["efa"] else ()):
        for base in ({}, {"accelerators": 1}, {"vcpu": 1}):
            yield from (
                {**base, **fields} for fields in ({"efa": efa}, {"efa_limit": efa}, {"efa": efa, "efa_limit": 2})
            )
    for profile, count, amount in itertools.product(profiles, (1, 3, 57), amounts[:6]):
        yield {"accelerator_partition_type": profile, "accelerator_partition_count": count, **amount}
    yield {"accelerator_partition_type": "mig-1g.10gb", "accelerator_partition_count": 1}
    yield {"accelerator_partition_type": "mig-1g.10gb", "accelerator_partition_count": 1, "accelerators": 1}


def test_the_known_types_are_the_clis(cli):
    assert {f"ml.{name}" for name in HYPERPOD_TYPES} == set(cli.types)


def test_every_type_gets_what_the_cli_submits_over_a_grid_of_inputs(cli):
    submitted = refused = 0
    types = list(cli.types.items())[:: 1 if components.FULL else 4]
    for name, size in types:
        inputs = list(grid(size, cli.mig.get(name, ())))
        for fields, real in zip(inputs, cli.submit([{"instance_type": name, **f} for f in inputs]), strict=True):
            try:
                answer = plan(name, **fields)
            except BadInput:
                answer = None
            if "refused" in real:
                assert answer is None or answer.fits is False, (name, fields, real)
                refused += 1
            else:
                assert answer is not None and same(answer, real), (name, fields, real)
                submitted += 1
    print(f"{len(types)} types: {submitted} submitted alike, {refused} refused by both")
    assert submitted > refused > 0


def options_of(command):
    words = shlex.split(command.replace("\\\n", ""))
    assert words[:3] == ["hyp", "create", "hyp-pytorch-job"]
    return {flag[2:].replace("-", "_"): value for flag, value in zip(words[3::2], words[4::2], strict=True)}


def test_every_hyp_command_makes_the_cli_submit_its_plan(cli):
    shapes = [{}, {"accelerators": 1}, {"accelerators": 1, "efa": 1}, {"accelerators": 1, "efa": 0}, {"replicas": 3}]
    shapes += [{"vcpu": "1500m", "memory": "700Mi"}, {"accelerators": 1, "memory_limit": "5000Gi", "replicas": 2}]
    answers = [
        plan(name, policy=policy, **fields)
        for name in cli.types
        for policy in ("hyperpod", "packed")
        for fields in (*shapes, *({"accelerator_partition_type": p} for p in cli.mig.get(name, ())))
    ]
    with_command = [answer for answer in answers if answer.hyp_command]
    results = cli.submit([options_of(answer.hyp_command) for answer in with_command])
    assert [a.hyp_command for a, real in zip(with_command, results, strict=True) if not same(a, real)] == []
    print(f"{len(with_command)} commands")
    assert {answer.policy for answer in with_command} == {"hyperpod", "packed"}


@pytest.mark.parametrize("arguments", ["--epochs 3", "--sizes '[1, 2]' --note \"it's\" 'a\\b'"])
def test_the_cli_takes_the_namespace_the_queue_and_all_of_the_command(cli, arguments):
    answer = plan("ml.p5.48xlarge", replicas=2, namespace="team-a", queue="gpus", command=f"train.py {arguments}")
    (job,) = cli.submit([shlex.split(answer.hyp_command.replace("\\\n", ""))[3:]])
    (container,) = job["replicaSpecs"][0]["template"]["spec"]["containers"]
    assert (job["metadata"]["namespace"], job["metadata"]["labels"]) == (
        "team-a",
        {"kueue.x-k8s.io/queue-name": "gpus"},
    )
    assert (job["nprocPerNode"], container["volumeMounts"][0]["mountPath"]) == ("8", "/dev/shm")
    assert {"name": "FI_PROVIDER", "value": "efa"} in container["env"]
    script = f"hyperpodrun() {{ printf '%s\\n' \"$@\"; }}; export -f hyperpodrun; {shlex.join(container['command'])}"
    words = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.splitlines()
    assert words == ["--nnodes=2", "--nproc_per_node=8", "train.py", *shlex.split(arguments)]
