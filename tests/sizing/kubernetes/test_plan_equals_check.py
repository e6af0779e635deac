"""Checking a plan's own manifest gives the plan's gates and figures, and so does its row in Compare."""

import random
from collections import Counter

import pytest

import nodefit
from planner.services.plans.node_settings import NodeSettings
from tests.manifests.samples import GPU, inventory, node, running
from tests.released.questions import random_plan

pytestmark = [pytest.mark.django_db, pytest.mark.standalone]
PLANS = 600
FIGURES = [
    *("fits", "summary", "instance_type", "requests", "limits", "replicas", "pods_per_node", "nodes", "stranded"),
    *("idle_accelerators", "stranded_accelerators", "node", "picture"),
]
# The manifest of such a plan is not the job that was asked for: its accelerators are left out.
NOT_AS_ASKED = {"accelerator_not_modelled", "hyperpod_accelerators_dropped"}


def random_cluster(rng, hardware):
    """Uneven nodes of the type, some of them busy or out of use, beside one of another type."""
    device, name = hardware.accelerator, hardware.name
    nodes, pods = [node("other", "m5.2xlarge", allocatable={GPU: "0"})], []
    taints = [{"key": "team", "effect": "NoSchedule"}] * (rng.random() < 0.2)
    for number in range(rng.choice([0, 1, 2, 3, 5])):
        amounts = {
            GPU: "0",
            "cpu": f"{hardware.vcpus * 1000 - 200}m",
            "memory": f"{hardware.memory_mib * rng.choice([92, 93, 93, 80]) // 100}Mi",
            device.resource: str(max(0, device.count - rng.choice([0] * 8 + [1, 99]))),
            "vpc.amazonaws.com/efa": str(hardware.efa_interfaces),
        }
        nodes.append(node(f"node-{number}", name, allocatable=amounts, taints=taints, unschedulable=rng.random() < 0.1))
        pods.append(running(f"node-{number}", {"cpu": "100m", "memory": "200Mi"}, "DaemonSet"))
        if rng.random() < 0.7:
            pods.append(running(f"node-{number}", {"cpu": "1", device.resource: 1}, rng.choice(["Job", "ReplicaSet"])))
    return inventory(nodes, pods) if rng.random() < 0.8 else inventory(nodes, ()).partition('{"kind": "PodList"')[0]


def seen_in(answer):
    markets = answer.cost and answer.cost.on_demand
    placement = answer.placement if answer.gates["accepted"].state != "fails" else None
    gates = {
        name: (gate.state, gate.reason)
        for name, gate in answer.gates.items()
        if gate.state != "fails" or name != "accepted"
    }
    return {name: getattr(answer, name) for name in FIGURES} | {
        "cost": markets,
        "gates": gates,
        "placement": placement and dict(placement),
    }


@pytest.mark.parametrize("on_cluster", [False, True], ids=["on estimates", "on clusters"])
@pytest.mark.long
def test_a_plan_and_the_check_of_its_manifest_agree(catalogue, on_cluster):
    rng, states = random.Random(7), Counter()
    types = [each for _, each in sorted(catalogue.types.items()) if each.accelerator and each.accelerator.resource]
    for _ in range(PLANS):
        hardware = rng.choice(types)
        fields = random_plan(rng, hardware) | ({"inventory": random_cluster(rng, hardware)} if on_cluster else {})
        if rng.random() < 0.1:
            fields |= {"memory": None, "memory_limit": 1, "policy": rng.choice(["packed", "hyperpod"])}
        plan = nodefit.plan(**fields)
        site = {name: value for name, value in fields.items() if name in ("inventory", *NodeSettings.model_fields)}
        checked = nodefit.check(plan.manifest, **site)
        (workload,) = checked.workloads
        assert not NOT_AS_ASKED & {each.code for each in plan.findings}
        assert seen_in(workload) == seen_in(plan), fields
        if plan.fits and not on_cluster:
            total = checked.total
            assert (total.nodes, total.cost) == ({plan.instance_type: plan.nodes}, plan.cost)
            assert (total.idle_accelerators, total.stranded_accelerators) == (
                plan.idle_accelerators,
                plan.stranded_accelerators,
            )
        states.update(f"{name} {gate.state}" for name, gate in plan.gates.items())
    reached = ("nodes passes", "nodes fails", "accepted fails", *["nodes waits"] * on_cluster)
    assert min(states[each] for each in reached) >= 5, states


@pytest.mark.parametrize("platform", ["kubernetes", "slurm"])
@pytest.mark.parametrize(
    "needs",
    [{"total_accelerator_memory": 160, "replicas": 2}, {"accelerators": 3, "replicas": 3}, {"memory": 100}],
    ids=str,
)
def test_a_row_of_compare_and_its_plan_mean_the_same_by_idle_and_stranded(platform, needs):
    rows = nodefit.compare(**needs, platform=platform).results
    assert rows
    for row in rows:
        plan = nodefit.plan(**row.plan, platform=platform)
        assert (row.idle_accelerators, row.stranded_accelerators) == (
            plan.idle_accelerators,
            plan.stranded_accelerators,
        )
        assert (" no GPU idle" in plan.summary) <= (row.idle_accelerators == 0)
        if hourly := plan.cost.on_demand:
            total = row.total_cost
            assert abs(total.stranded - hourly.stranded) + abs(total.free - hourly.free) < 0.001
            assert abs(hourly.job + hourly.free + hourly.stranded - hourly.nodes) < 0.001
