"""Seeded random jobs on real controllers. `NODEFIT_FULL=1 pytest -s` on this file prints the published figures."""

from collections import Counter

import pytest

from planner.formats.sbatch.script import read_script
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.request.job import RELEASES, Outcome
from planner.sizing.slurm.submit import submit
from planner.sizing.slurm.verdict.gates import script_gates
from tests.components import FULL
from tests.oracles.slurm import expand
from tests.oracles.slurm_cases import in_threads, measure, random_round, root_of

FIRST_SEED = 8000


def predicted(cluster, script, releases):
    (component,) = read_script(script, {}).components
    if component.refused or not component.understood:
        return Outcome(False if component.refused else None, findings=component.findings)
    return submit(component.job, SlurmSnapshot(cluster), releases).outcome


def measured(rounds, release):
    """For each script of each round: whether sbatch took it, and each node's name, CPUs, memory and GPUs."""
    root = root_of(release)
    return [
        [
            (one.accepted, [(own.node, own.cpus, own.memory_mib, own.gres.get("gpu", 0)) for own in one.allocation])
            for one in results
        ]
        for results in in_threads(lambda one: measure(one, root), rounds)
    ]


def real_shares(cluster, allocation):
    groups = {name: group for one in cluster.partitions for group in one.groups for name in expand(group.hostlist)}
    return [(groups[node], *amounts) for node, *amounts in allocation]


def in_any_order(shares):
    """Releases that agree on a job may still number its nodes differently."""
    return Counter((node.instance_types, *amounts) for node, *amounts in shares)


@pytest.mark.parametrize("release", RELEASES)
def test_every_verdict_and_allocation_is_the_controllers(recording, release):
    count = 40 if FULL and recording.is_real else 10 if release == RELEASES[0] else 4
    rounds = [random_round(FIRST_SEED + index) for index in range(count)]
    tally, wrong = Counter(), []
    for round_, results in zip(rounds, recording.verdicts(rounds, lambda: measured(rounds, release)), strict=True):
        for script, (accepted, allocation) in zip(round_.scripts, results, strict=True):
            real = real_shares(round_.cluster, allocation) if allocation else []
            tally.update(jobs=1, started=bool(real), on_several_nodes=len(real) > 1)
            for name, releases, compared in (("named", [release], list), ("unnamed", RELEASES, in_any_order)):
                outcome = predicted(round_.cluster, script, releases)
                ours = [(own.node, own.cpus, own.memory, own.gpus) for own in outcome.held]
                is_refused = name == "named" and script_gates(outcome.findings)["accepted"].state == "fails"
                tally.update({f"verdicts_{name}": outcome.starts is not None, "refused_by_sbatch": is_refused})
                if (outcome.starts is not None and compared(ours) != compared(real)) or (is_refused and accepted):
                    wrong.append((name, script, outcome, (accepted, allocation)))
    print(f"\nSlurm {release}: {dict(tally)}, wrong: {len(wrong)}")
    assert not wrong, "\n".join(f"{name}: {script}{outcome}\n{result}" for name, script, outcome, result in wrong)
    assert tally["verdicts_named"] >= 0.98 * tally["jobs"]
    assert 0.5 < tally["started"] / tally["jobs"] < 0.8, "the jobs should be a mix of starts and refusals"
    assert tally["refused_by_sbatch"]
