"""Seeded random clusters and jobs, and what a real slurmctld does with them.

A round is one controller. Each of its jobs has partitions of its own, so every job meets idle nodes
and one scheduling pass settles them all.
"""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster
from tests import components
from tests.oracles.slurm import SlurmOracle, release_root

CONTROLLERS = 10
SUITES = {"24.11": "trixie", "26.05": "forky"}
JOBS_PER_ROUND = 50
TYPES = {  # vCPUs, MiB, GPUs and their GRES type
    "g4dn.xlarge": (4, 16384, 1, "t4"),
    "g5.2xlarge": (8, 32768, 1, "a10g"),
    "g6e.16xlarge": (64, 524288, 1, "l40s"),
    "g7e.12xlarge": (48, 524288, 2, "rtxproserver6000"),
    "g5.12xlarge": (48, 196608, 4, "a10g"),
    "g6.24xlarge": (96, 393216, 4, "l4"),
    "p6e-gb200.36xlarge": (144, 983040, 4, "gb200"),
    "g5.48xlarge": (192, 786432, 8, "a10g"),
    "p4d.24xlarge": (96, 1179648, 8, "a100"),
    "p5.48xlarge": (192, 2097152, 8, "h100"),
    "c5.xlarge": (4, 8192, 0, ""),
    "c5n.18xlarge": (72, 196608, 0, ""),
    "trn1.32xlarge": (128, 524288, 0, ""),
}


@dataclass(frozen=True)
class Round:
    cluster: SlurmCluster
    scripts: tuple[str, ...]


def controller(cluster, root=None):
    """A real slurmctld for a cluster."""
    conf = [f"SelectTypeParameters={'CR_CPU_Memory' if cluster.memory_scheduling else 'CR_CPU'}"]
    conf += [f"{key}={value}" for key, value in cluster.settings]
    devices = {}  # one line for all nodes with the same GPUs, since slurmctld reads gres.conf once per node
    for group in dict.fromkeys(group for partition in cluster.partitions for group in partition.groups):
        keys = {
            "CPUs": group.cpus,
            "RealMemory": group.real_memory,
            "State": "CLOUD",
            "Feature": ",".join(group.features),
            "Weight": group.weight,
            "Gres": group.gpu_count and f"gpu:{group.gpu_type}:{group.gpu_count}".replace("::", ":"),
            "Sockets": group.sockets,
            "CoresPerSocket": group.cores_per_socket,
            "ThreadsPerCore": group.threads_per_core,
            "MemSpecLimit": group.mem_spec_limit,
        }
        conf.append(f"NodeName={group.hostlist} " + " ".join(f"{key}={value}" for key, value in keys.items() if value))
        if group.gpu_count:
            kind = f" Type={group.gpu_type}" if group.gpu_type else ""
            devices.setdefault(f"Name=gpu{kind} File=/dev/nvidia[0-{group.gpu_count - 1}]", []).append(group.hostlist)
    gres = [f"NodeName={','.join(hosts)} {line}" for line, hosts in devices.items()]
    for partition in cluster.partitions:
        words = [f"PartitionName={partition.name}", "Nodes=" + ",".join(g.hostlist for g in partition.groups)]
        words += ["Default=YES"] * partition.default + ["OverSubscribe=EXCLUSIVE"] * partition.exclusive
        conf.append(" ".join(words + [f"{key}={value}" for key, value in partition.settings]))
    return SlurmOracle(conf, gres, root=root)


def measure(round_, root=None):
    with controller(round_.cluster, root) as slurm:
        if slurm.release == "22.05":
            slurm.power_up()
        return slurm.submit_all(round_.scripts, rivals=False)


def in_threads(work, items, at_once=CONTROLLERS):
    """Controllers mostly wait for their next scheduling pass, so several run side by side."""
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(work, items))


def root_of(release):
    """The system's own Slurm is Debian 12's."""
    components.program("slurmctld")
    return release_root(SUITES[release]) if release in SUITES else None


def random_round(seed):
    rng = random.Random(seed)
    partitions, scripts = [], []
    for index in range(JOBS_PER_ROUND):
        own = [_partition(rng, f"q{index}{letter}") for letter in "ab"[: rng.choice([1, 1, 1, 2])]]
        options = _job(rng, rng.choice(own[0].groups), own[0])
        if index:
            options["partition"] = ",".join(p.name for p in own[: rng.choice([1, 1, 1, 2])])
        else:
            own[0] = replace(own[0], default=True)
        partitions += own
        scripts.append(_script(rng, options))
    settings = rng.choice([()] * 6 + [(("DefMemPerCPU", "1000"),), (("DefMemPerNode", "4000"),)])
    return Round(SlurmCluster(tuple(partitions), seed % 2 == 0, settings), tuple(scripts))


def _partition(rng, name):
    groups = []
    for index, instance_type in enumerate(rng.sample(sorted(TYPES), rng.choice([1, 1, 1, 2, 3]))):
        groups += _groups(rng, name, f"r{index}", instance_type)
    first, settings = groups[0], {}
    gpus = first.gpu_count or 4
    chances = {
        "DefCpuPerGPU": (0.15, max(1, first.cpus // gpus // rng.choice([1, 1, 2]))),
        rng.choice(["DefMemPerGPU", "DefMemPerGPU", "DefMemPerCPU"]): (0.2, first.real_memory // gpus),
        "MaxNodes": (0.03, 2),
        "MaxTime": (0.05, "04:00:00"),
    }
    for key, (chance, value) in chances.items():
        if rng.random() < chance:
            settings[key] = str(first.real_memory // first.cpus if key == "DefMemPerCPU" else value)
    return Partition(name, tuple(groups), exclusive=rng.random() < 0.12, settings=tuple(settings.items()))


def _groups(rng, queue, resource, instance_type):
    vcpus, memory, gpus, gpu_type = TYPES[instance_type]
    threads = rng.choice([2, 2, 2, 1])
    cpus, layout = vcpus // 2 * threads, {}
    if rng.random() < 0.15:
        sockets = 2 if vcpus >= 48 else 1
        layout = {"sockets": sockets, "cores_per_socket": vcpus // 2 // sockets, "threads_per_core": threads}
    if rng.random() < 0.04:
        layout["mem_spec_limit"] = 1024
    counts = {"static": rng.choice([0, 0, 1, 2]), "dynamic": rng.choice([1, 2, 4, 4, 8])}
    weights = {"static": 1, "dynamic": rng.choice([1000, 1000, 100, 2000])}
    return [
        NodeGroup(
            f"{queue}-{kind[:2]}-{resource}-[1-{count}]",
            count,
            cpus,
            memory * 95 // 100,
            gpus,
            gpu_type,
            (kind, instance_type, resource, *["gpu"] * bool(gpus)),
            weights[kind],
            (instance_type,),
            **layout,
        )
        for kind, count in counts.items()
        if count
    ]


def _job(rng, node, partition):
    """Options drawn independently of each other, at sizes around the node's, so many jobs are refused."""
    options = {}

    def sometimes(chance, name, values):
        if rng.random() < chance:
            options[name] = rng.choice(values)

    def around(whole):
        return [max(1, whole // part) for part in (1, 2, 2, 4, 4, 8, 8, 16)] + [1, 2, 3, whole + 1]

    def sizes(mib):
        return [rng.choice([str(size), f"{size}M", f"{max(1, size // 1024)}G"]) for size in around(mib)]

    gpus = node.gpu_count or 1
    kind = rng.choice([""] * 12 + [f"{node.gpu_type or 'a100'}:"] * 3 + ["v100:"])
    sometimes(0.55, "nodes", [1, 1, 1, 1, 2, 2, 2, 3, 4, "1-2", "2-4"])
    sometimes(0.3, "ntasks", [1, 1, 2, 2, 3, 4, 4, 8, 12, 16, node.cpus, node.cpus + 2])
    sometimes(0.28, "ntasks-per-node", [1, 1, 2, 4, gpus, gpus, node.cpus])
    wants_gpus = rng.random() < (0.85 if node.gpu_count else 0.06)
    for _ in range(wants_gpus * rng.choice([1] * 12 + [2])):
        name = rng.choice(["gres"] * 3 + ["gpus"] * 3 + ["gpus-per-node"] * 2 + ["gpus-per-task"] * 2)
        counts = {"gpus": [*around(gpus), gpus * 2, gpus * 3 // 2], "gpus-per-task": [1, 1, 1, 2, gpus]}
        count = rng.choice(counts.get(name, [*around(gpus)[:9], gpus, gpus, gpus + 1]))
        options[name] = f"{'gpu:' * (name == 'gres')}{kind}{count}"
    sometimes(0.4, "cpus-per-task", around(node.cpus))
    per_gpu = 1 if wants_gpus else 0.03
    sometimes(per_gpu * (0.02 if "cpus-per-task" in options else 0.25), "cpus-per-gpu", around(node.cpus // gpus))
    sometimes(per_gpu * 0.04, "ntasks-per-gpu", [1, 2, 4])
    sometimes(0.03, "mincpus", around(node.cpus))
    for _ in range(rng.choice([0] * 20 + [1] * 39 + [2])):
        name = rng.choice(["mem", "mem", "mem-per-cpu", "mem-per-gpu" if rng.random() < per_gpu else "mem"])
        whole = node.real_memory // {"mem": 1, "mem-per-cpu": max(1, node.cpus // 4), "mem-per-gpu": gpus}[name]
        options[name] = rng.choice(sizes(whole) + ["0"] * (name == "mem"))
    sometimes(0.15, "exclusive", [None] * 12 + ["user"])
    if rng.random() < 0.04:
        rare = {"hint": "nomultithread", "threads-per-core": rng.choice([1, 1, 2]), "ntasks-per-core": 1}
        rare |= {"cores-per-socket": 8, "oversubscribe": None, "distribution": "cyclic", "gpu-bind": "closest"}
        options.update([rng.choice(list(rare.items()))])
    if not wants_gpus:
        sometimes(0.03, "gres", ["gpu:0", "none", "neuron:1"])
    one, other = node.instance_types[0], rng.choice(partition.groups).instance_types[0]
    sometimes(0.12, "constraint", [one, one, "dynamic", "static", "gpu", f"{one}|{other}", f"{one}&dynamic", "nvme"])
    sometimes(0.3, "time", ["30", "02:00:00", "1-00:00:00"])
    sometimes(0.3, "job-name", ["train", "'two words'"])
    return options


_SHORT = {"nodes": "N", "ntasks": "n", "cpus-per-task": "c", "gpus": "G", "partition": "p", "constraint": "C"}
_SHORTENED = {"partition": "part", "exclusive": "exclus", "cpus-per-task": "cpus-per-t", "mem-per-cpu": "mem-per-c"}


def _script(rng, options):
    lines = []
    for name, value in options.items():
        long = f"--{_SHORTENED.get(name, name) if rng.random() < 0.1 else name}"
        forms = [f"{long}={value}"] * 3 + [f"{long} {value}"] * (name != "exclusive")
        if name in _SHORT:
            forms += [f"-{_SHORT[name]} {value}", f"-{_SHORT[name]}{value}", f'{long}="{value}"']
        lines.append(f"#SBATCH {long if value is None else rng.choice(forms)}" + rng.choice([""] * 9 + ["  # why"]))
    rng.shuffle(lines)
    ignored = rng.choice([""] * 9 + ["#SBATCH --nodes=7"])
    return "\n".join(["#!/bin/bash", *lines, "srun python train.py", ignored, ""])
