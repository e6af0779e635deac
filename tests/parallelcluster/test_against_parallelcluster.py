"""Our requests, figures and verdicts beside those of the real ParallelCluster packages."""

import copy
import itertools
import json
import random

import botocore.session
import pytest
from botocore.validate import validate_parameters

from tests.components import FULL
from tests.oracles import pcluster
from tests.parallelcluster.asking import SUBNETS, codes, config, fleet, instances, nodes

pytestmark = [pytest.mark.django_db, pytest.mark.oracle]

TYPES = ["g5.12xlarge", "g6.12xlarge", "g6e.12xlarge"]
SUITED = {  # the ParallelCluster user guide's table, and its InstancesAllocationStrategyValidator
    "ONDEMAND": [None, "lowest-price", "prioritized"],
    "SPOT": [None, "lowest-price", "capacity-optimized", "price-capacity-optimized", "capacity-optimized-prioritized"],
    "CAPACITY_BLOCK": [None],
}
STRATEGIES = [*SUITED["SPOT"], "prioritized"]
FAMILIES = [
    ["g5.12xlarge", "g6.12xlarge", "g6e.12xlarge", "g4dn.12xlarge", "m6i.12xlarge"],
    ["g5.2xlarge", "g4dn.2xlarge", "g6f.2xlarge", "trn1.2xlarge", "m6i.2xlarge", "c6i.2xlarge"],
    ["inf1.xlarge", "inf2.xlarge", "c6i.xlarge", "c7a.large", "c7a.xlarge", "g5g.xlarge"],
    ["p5.48xlarge", "p5en.48xlarge", "g5.48xlarge", "trn2.48xlarge", "inf2.48xlarge", "m7i.48xlarge"],
]


def given(**keys):
    return {key: value for key, value in keys.items() if value is not None}


@pytest.fixture(scope="module")
def records():
    return pcluster.recorded_instance_types()


def launch_cases():
    shapes = [{"InstanceType": TYPES[0]}, *(instances(*TYPES[:count]) for count in (1, 2, 3))]
    axes = (SUITED, STRATEGIES, shapes, (1, 2, 3), (None, 0, 2, 0.75), (True, False))
    for kind, strategy, shape, subnets, price, all_or_nothing in itertools.product(*axes):
        queue = given(Name="q", CapacityType=kind, AllocationStrategy=strategy)
        queue["Networking"] = {"SubnetIds": SUBNETS[:subnets]}
        queue["ComputeResources"] = [given(Name="r", SpotPrice=price, **shape)]
        yield {"queue": queue, "count": 7, "all_or_nothing": all_or_nothing}


def our_launch(case):
    scaling = "all-or-nothing" if case["all_or_nothing"] else "best-effort"
    return fleet(case["queue"]["ComputeResources"][0], queue=case["queue"], count=7, scaling_strategy=scaling)


def test_requests_equal_the_node_daemons_but_for_an_unsuited_strategy(records):
    cases = list(launch_cases())
    if not FULL:
        cases = random.Random(1).sample(cases, 200)
    replaced = 0
    for case, real in zip(cases, pcluster.ask("launch", cases, {name: records[name] for name in TYPES}), strict=True):
        ours, queue, expected = our_launch(case), case["queue"], copy.deepcopy(real)
        if ours.operation == "CreateFleet" and queue.get("AllocationStrategy") not in SUITED[queue["CapacityType"]]:
            options = expected.get("SpotOptions") or expected["OnDemandOptions"]
            options["AllocationStrategy"] = "lowest-price"
            if queue["CapacityType"] == "CAPACITY_BLOCK":
                del options["AllocationStrategy"]
            replaced += 1
            assert "strategy_unsuited" in codes(ours, "error")
        assert ours.request == expected, case
    print(f"{len(cases)} launches, {len(cases) - replaced} identical, {replaced} with the strategy replaced")
    assert 0 < replaced < len(cases)


def test_every_request_passes_botocores_validation_and_its_enums():
    model = botocore.session.get_session().get_service_model("ec2")
    odd = [
        instances(*TYPES),
        instances(*TYPES, Networking=None, CapacityType="SPOT", AllocationStrategy="diversified"),
        instances(
            *TYPES, AllocationStrategy="prioritized", Networking={"SubnetIds": SUBNETS, "SingleAvailabilityZone": True}
        ),
        {"InstanceType": TYPES[0], "Networking": {"SubnetIds": None}},
    ]
    for answer in [*map(our_launch, launch_cases()), *map(fleet, odd)]:
        shape = model.operation_model(answer.operation).input_shape
        request = json.loads(answer.model_dump_json())["request"]
        validate_parameters(request, shape)
        for key in request.keys() & {"SpotOptions", "OnDemandOptions"}:
            allowed = shape.members[key].members["AllocationStrategy"].enum
            assert request[key].get("AllocationStrategy", "lowest-price") in allowed


def test_figures_of_every_accelerator_type_equal_parallelclusters(records, catalogue):
    names = [name for name in records if catalogue.types[name].accelerator]
    assert len(names) > 80
    for name, real in zip(names, pcluster.ask("figures", names, {name: records[name] for name in names}), strict=True):
        on, off = (nodes({"InstanceType": name, "DisableSimultaneousMultithreading": flag}) for flag in (False, True))
        assert [on.cpus, off.cpus, on.types[0].memory_mib, on.gpu_count] == real, name


def rarely(rng, *values, usual=None, chance=0.05):
    return rng.choice(values) if rng.random() < chance else usual


def random_resource(rng, index):
    family = rng.choice(FAMILIES)
    shape = instances(*rng.sample(family, rng.choice((1, 1, 2)))) if rng.random() < 0.8 else {"InstanceType": family[0]}
    return given(
        Name=rarely(rng, "Gpu", "default", "a" * 26, "r0", "a" * 25, "a_b", usual=f"r{index}"),
        MinCount=rarely(rng, -1, 0, 2, 10, 11, chance=0.15),
        MaxCount=rarely(rng, 0, 1, 2, 400, chance=0.15),
        SchedulableMemory=rarely(rng, 0, 4000, 32768, 32769, 196609, chance=0.15),
        DisableSimultaneousMultithreading=rarely(rng, True, chance=0.3),
        Efa=rarely(rng, {"Enabled": True}, {"Enabled": True, "GdrSupport": True}, {"GdrSupport": True}, chance=0.2),
        StaticNodePriority=rarely(rng, 0, 5000, 2**32 - 1, 2**32),
        CustomSlurmSettings=rarely(rng, {"cpus": 4}, {"Weight": 2}, {"Feature": "x"}, {"RealMemory": 100}),
        Networking=rarely(
            rng, {"PlacementGroup": {"Enabled": False}}, {"PlacementGroup": {"Enabled": True}}, {}, chance=0.1
        ),
        **shape,
        **rarely(
            rng, {"MaxCuont": 1}, {"Efa ": {}}, {"SpotPrice": None}, {"CapacityType": "SPOT"}, usual={}, chance=0.03
        ),
    )


def random_queue(rng, index):
    groups = ({"Enabled": True}, {"Enabled": False}, {"Name": "g"}, {"Name": "g", "Enabled": False}, {})
    subnets = rarely(rng, SUBNETS[:2], SUBNETS, SUBNETS[:1] * 2, usual=SUBNETS[:1], chance=0.2)
    return given(
        Name=rarely(rng, "q0", "Q", usual=f"q{index}"),
        CapacityType=rarely(rng, "SPOT", "SPOT", "SPOT", "ONDEMAND", "CAPACITY_BLOCK", "spot", chance=0.25),
        AllocationStrategy=rarely(rng, *STRATEGIES, chance=0.2),
        Networking=given(SubnetIds=subnets, PlacementGroup=rarely(rng, *groups, chance=0.3)),
        CustomSlurmSettings=rarely(rng, {"OverSubscribe": "NO"}, {"DefCpuPerGPU": 2}),
        ComputeResources=[random_resource(rng, number) for number in range(rng.choice((1, 1, 2)))],
    )


def random_config(rng):
    custom = rarely(rng, [{"TreeWidth": 3}], [{"MaxJobCount": 9}], [{"NodeName": "a-st-1", "CPUs": 1}])
    return {
        "Image": {"Os": "ubuntu2404"},
        "HeadNode": {
            "InstanceType": rarely(rng, "t3.micro", "m7g.xlarge", usual="m6i.xlarge"),
            "Networking": {"SubnetId": SUBNETS[0]},
        },
        "Scheduling": {
            "Scheduler": "slurm",
            "SlurmSettings": given(EnableMemoryBasedScheduling=rng.random() < 0.5, CustomSlurmSettings=custom),
            "SlurmQueues": [random_queue(rng, index) for index in range(rng.choice((1, 1, 2)))],
        },
    }


def test_a_config_is_refused_when_parallelclusters_validators_refuse_it(records):
    rng = random.Random(2)
    configs = [random_config(rng) for _ in range(2000 if FULL else 120)]
    names = [*itertools.chain(*FAMILIES), "t3.micro", "m7g.xlarge", "m6i.xlarge"]
    real = pcluster.ask("refusals", configs, {name: records[name] for name in names})
    differing = []
    for document, refusals in zip(configs, real, strict=True):
        answer = config(json.dumps(document))
        fits = answer.fits
        if fits is None:  # the mock has every type in every region
            fits = "config_region_needed" in codes(answer)
        if fits is not (not refusals):
            differing.append((refusals, codes(answer, "error"), document["Scheduling"]))
    accepted = sum(not refusals for refusals in real)
    print(f"{len(configs)} configs, {accepted} accepted, {len(differing)} differ", sorted(set(itertools.chain(*real))))
    assert not differing, "\n".join(map(str, differing))
    assert 0.2 < accepted / len(configs) < 0.8
