"""What a release is asked, and what it stores, when it is recorded."""

import gzip
import json
import random

from planner.catalogue.snapshot import bundled
from planner.formats.kubectl.cluster import joined
from planner.sizing.facts import HYPERPOD_TYPES
from planner.sizing.kubernetes.planning.job import KINDS
from tests.clusters.samples import CONFIG, PARTITION, SLURM_NODES, slurm_node
from tests.oracles import random_neighbours
from tests.oracles.random_pods import make_case
from tests.oracles.recording import Recording
from tests.oracles.slurm_cases import random_round
from tests.oracles.slurm_sites import random_site
from tests.released.surface import ROOT

PRICES = "instance_type,price,as_of\nml.g5.12xlarge,7.09,2026-01-05\nml.p5.48xlarge,63.3,2026-01-05\n"
TOKEN = "hf_" + "Example0" * 4
_BUSY_SLURM = slurm_node("gpu-1", CPUAlloc=48, State="ALLOCATED") + slurm_node("gpu-2", State="IDLE+DRAIN")


def _file(name):
    return (ROOT / name).read_text()


def _recorded(name):
    return gzip.decompress((ROOT / "tests/recorded" / name).read_bytes()).decode()


def _kueue_cases():
    return [json.loads(line) for line in _recorded("kueue.jsonl.gz").splitlines()[::45]]


def _slurm_sites():
    """For a few seeded sites: what their commands printed, and their jobs with what became of them."""
    sites = [random_site(seed, has_blocks=True) for seed in range(2000, 2004)]
    real = Recording("real_sites-no_verdict_is_wrong_and_few_are_mis-26.05", False).verdicts(sites, None)
    for site, found in zip(sites, real, strict=True):
        yield (
            "\n".join([*found["shown"].values(), *found["groups"].values()]),
            zip(site.jobs, found["jobs"], strict=True),
        )


def clusters():
    """Between them, they fill in all that is stored of a cluster."""
    nodes, pods = _file("tests/cases/busy-nodes.json"), _file("tests/cases/busy-pods.json")
    governed = joined(
        [_file("examples/nodes.json"), _file("examples/policies.yaml"), _file("tests/released/policies.yaml")]
    )
    return [
        {"name": "busy", "text": nodes, "pods": pods, "shared": True},
        {"name": "nodes-only", "text": nodes},
        {"name": "example", "text": _file("examples/nodes.json"), "pods": _file("examples/pods.json")},
        {"name": "governed", "text": governed, "pods": _file("examples/pods.json")},
        {"name": "slurm", "text": SLURM_NODES + PARTITION, "memory_scheduling": True},
        {"name": "slurm-busy", "text": _BUSY_SLURM + PARTITION},
        {"name": "site", "text": _file("examples/slurm-site.txt")},
        {"name": "config", "text": CONFIG},
        *({"name": f"neighbours-{seed}", "text": random_neighbours.make_case(seed).inventory} for seed in range(10)),
        *({"name": f"site-{number}", "text": text} for number, (text, _) in enumerate(_slurm_sites())),
        *(
            {"name": f"kueue-{number}", "text": joined([nodes, json.dumps(case["cluster"])])}
            for number, case in enumerate(_kueue_cases())
        ),
    ]


def saved_plans():
    return [
        {"name": "estimate", "request": {"instance_type": "g5.12xlarge", "accelerators": 2}},
        {"name": "imported price", "request": {"instance_type": "ml.g5.12xlarge", "accelerators": 2, "replicas": 3}},
        {"name": "too big", "request": {"instance_type": "g5.xlarge", "accelerators": 2}},
        {"name": "on a cluster", "request": {"cluster": "busy", "instance_type": "p5.48xlarge", "accelerators": 4}},
        {"name": "slurm", "platform": "slurm", "request": {"instance_type": "p5.48xlarge", "accelerators": 1}},
        {
            "name": "queued",
            "request": {"cluster": "governed", "queue": "vision/gpus", "kind": "pytorchjob", "replicas": 2},
        },
        {"name": "limited", "platform": "slurm", "request": {"cluster": "site", "user": "alice", "nodes": 2}},
        {"name": "command", "request": {"instance_type": "g5.xlarge", "command": "python train.py --epochs 3"}},
        {"name": "token", "request": {"instance_type": "g5.xlarge", "command": f"HF_TOKEN={TOKEN} python train.py"}},
    ]


def posts():
    """Each is a route under /api/v1/ and a body."""
    rng = random.Random(1)
    types = [each for _, each in sorted(bundled("us-east-1").types.items()) if each.accelerator]
    return [
        *(("plans/kubernetes/", random_plan(rng, rng.choice(types))) for _ in range(120)),
        *(("plans/kubernetes/", body) for body in _plans_on_clusters(rng)),
        *(("plans/slurm-job/", body) for body in _slurm_plans(rng, types)),
        *(("checks/", body) for body in _checks()),
        *(("checks/", body) for body in _checks_on_clusters()),
        *(("rankings/", body) for body in _rankings()),
        *(("plans/llm/", body) for body in _models()),
        *(("plans/kubernetes/", body) for body in _submissions()),
        ("inventories/", {"text": _file("examples/nodes.json")}),
        ("inventories/", {"text": _file("tests/cases/busy-nodes.json"), "workers": 2}),
        ("checks/capacity-blocks/", {"statuses": _file("examples/capacity-block-status.json"), "nodes": 9}),
        *(
            (route, {"compute_resource": {"InstanceType": name, "Networking": {"SubnetIds": ["subnet-0aaa1111"]}}})
            for route in ("plans/slurm-nodes/", "plans/fleet/")
            for name in ("p5.48xlarge", "trn1.32xlarge", "g6f.large", "c5.large", "nonesuch")
        ),
    ]


def random_plan(rng, hardware):
    is_ml = hardware.name in HYPERPOD_TYPES and rng.random() < 0.4
    choices = {
        "accelerators": (0.8, rng.choice([1, 1, 2, 3, 4, hardware.accelerator_count, hardware.accelerator_count + 1])),
        "replicas": (0.5, rng.choice([2, 3, 4, 16])),
        "vcpu": (0.2, rng.choice([1, hardware.vcpus // 2, hardware.vcpus])),
        "memory": (0.2, f"{hardware.memory_mib // rng.choice([1, 2, 3, 16])}Mi"),
        "efa": (0.1, rng.choice([0, 1])),
        "policy": (0.1, rng.choice(["packed", "hyperpod"])),
        "provisioner": (0.1, "karpenter"),
        "daemon_memory": (0.1, "500Mi"),
        "hugepages": (0.05, rng.choice([0, 4])),
    }
    given = {name: value for name, (chance, value) in choices.items() if rng.random() < chance}
    return {"instance_type": "ml." * is_ml + hardware.name, **given}


def _plans_on_clusters(rng):
    types = bundled("us-east-1").types
    for cluster, names in (
        ("busy", ("p5.48xlarge", "g6e.12xlarge", "g5.xlarge")),
        ("nodes-only", ("p5.48xlarge", "g6e.12xlarge")),
    ):
        for name in names * 7:
            yield {**random_plan(rng, types[name]), "instance_type": name, "cluster": cluster}
    yield from ({"cluster": "example", "accelerators": count} for count in (1, 2, 4, 8))
    for replicas in (1, 3, 9):
        yield from ({"cluster": "governed", "replicas": replicas, "queue": queue} for queue in (None, "vision/gpus"))


def _slurm_plans(rng, types):
    for _ in range(30):
        hardware = rng.choice(types)
        count = rng.choice([1, 2, hardware.accelerator_count, hardware.accelerator_count + 1])
        fields = {"accelerators": count, "nodes": rng.choice([1, 1, 4]), "memory_scheduling": rng.random() < 0.5}
        yield {"instance_type": hardware.name, **fields}
    for cluster in ("slurm", "slurm-busy", "config"):
        yield from ({"cluster": cluster, "accelerators": count} for count in (1, 4, 5))


def _checks():
    for path in sorted([*(ROOT / "tests/cases").glob("*.yaml"), *(ROOT / "examples").glob("*.yaml")]):
        text = path.read_text()
        yield from ({"text": text}, {"text": text, "instance_type": "g5.12xlarge"})
        if "config" not in path.name:
            yield from ({"text": text, "cluster": name} for name in ("busy", "nodes-only"))
    for case in map(make_case, range(40)):
        yield {"text": case.text, "inventory": json.dumps(case.nodes)}
        yield {"text": case.text, "instance_type": "g5.12xlarge"}
    for script in (_file("examples/train.sbatch"), *random_round(1).scripts[:30]):
        yield {"text": script, "instance_type": "p5.48xlarge", "memory_scheduling": True}
    yield from ({"text": _file("examples/train.sbatch"), "cluster": name} for name in ("slurm", "config"))
    yield from ({"text": text} for text in ("", "a: [", "kind: Service"))


def _rankings():
    yield {"total_accelerator_memory": 160, "replicas": 2, "model": "H100"}
    yield {"accelerators": 2, "model": "A10G", "replicas": 3, "hours": 24}
    yield {"accelerators": 1, "maker": "AWS", "efa": True}
    yield {"accelerators": 4, "model": "L40S", "platform": "slurm", "replicas": 2}
    yield {"accelerators": 64}
    yield {"accelerators": 1, "memory": 64, "platform": "slurm"}
    yield {"accelerators": 1, "region": "eu-west-1"}


def _checks_on_clusters():
    for seed in range(10):
        yield {"text": random_neighbours.make_case(seed).text, "cluster": f"neighbours-{seed}"}
    for number, case in enumerate(_kueue_cases()):
        yield {"text": json.dumps(case["job"]), "cluster": f"kueue-{number}"}
    for number, (_, jobs) in enumerate(_slurm_sites()):
        for (user, script), fate in list(jobs)[::2]:
            yield {"text": script, "user": user, "cluster": f"site-{number}"}
            if fate["outcome"] == "pending":
                yield {"text": fate["show_job"], "cluster": f"site-{number}"}
    for path in sorted((ROOT / "tests/cases").glob("*.sbatch")):
        yield from (
            {"text": path.read_text(), **there} for there in ({"instance_type": "p5.48xlarge"}, {"cluster": "site"})
        )


def _models():
    for llm in ("Llama-3.1-8B", "Qwen3-32B", "Llama-3.1-70B", "DeepSeek-R1"):
        yield {"llm": llm, "context": "8K", "concurrency": 4}
        yield {"llm": llm, "task": "train", "method": "lora", "tokens": "1B"}
    yield {"llm": "Llama-3.1-8B", "instance_type": "g5.2xlarge"}
    yield {"llm": "Llama-3.1-8B", "task": "train", "platform": "slurm"}
    yield {"llm": "Llama-3.1-8B", "context": "4K", "region": "eu-west-1"}
    yield from ({"llm": "Qwen3-32B", "cluster": name} for name in ("busy", "site"))


def _submissions():
    for kind in KINDS:
        for name, replicas in (("p5.48xlarge", 2), ("g5.12xlarge", 1), ("trn1.32xlarge", 2)):
            yield {"instance_type": name, "replicas": replicas, "kind": kind, "command": "python train.py --lr 1e-4"}
