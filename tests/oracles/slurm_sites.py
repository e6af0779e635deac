"""Seeded sites with accounting, running jobs and an admin's restrictions, and scripts of the kind that people write.

A site is one slurmdbd and one controller. Each script is submitted alone and cancelled, so all meet the same state.
"""

import random
import re
import time
from dataclasses import dataclass, field

from tests.oracles.slurm_accounting import AccountingOracle
from tests.oracles.slurm_cases import TYPES

JOBS_PER_SITE = 25
PARENTS = {"research": "root", "product": "root", "nlp": "research", "vision": "research", "ads": "product"}
MEMBERS = {"alice": ("nlp", "vision"), "bob": ("nlp",), "carol": ("vision",), "dave": ("ads",)}
QOS = ("normal", "high", "debug", "long")
TIMES = ("00:30:00", "02:00:00", "04:00:00", "08:00:00", "12:00:00", "1-00:00:00", "48:00:00", "3-00:00:00")


@dataclass(frozen=True)
class Kind:
    """Nodes of one instance type, and the partition that holds only them."""

    partition: str
    names: tuple[str, ...]
    cpus: int
    memory: int
    gpus: int
    gpu_type: str
    feature: str


@dataclass
class Site:
    conf: list[str] = field(default_factory=list)
    gres: list[str] = field(default_factory=list)
    topology: list[str] = field(default_factory=list)
    accounts: list[str] = field(default_factory=list)  # sacctmgr's commands, before any job runs
    running: list[tuple[str, str]] = field(default_factory=list)  # a user and a script
    limits: list[str] = field(default_factory=list)  # sacctmgr's commands, once those run
    changes: list[str] = field(default_factory=list)  # scontrol's
    jobs: list[tuple[str, str]] = field(default_factory=list)


def random_site(seed, has_blocks=False):
    """`has_blocks` is whether the release has topology/block."""
    rng, site = random.Random(seed), Site()
    is_hyperpod = rng.random() < 0.55
    names = [rng.choice(["p5.48xlarge", "p5.48xlarge", "p4d.24xlarge"]), rng.choice(["g5.12xlarge", "g6.24xlarge"])]
    names += ["c5n.18xlarge"] * (rng.random() < 0.25)
    kinds = [_nodes(rng, site, index, name, is_hyperpod) for index, name in enumerate(names)]
    partitions = {kind.partition: [kind] for kind in kinds} | ({"dev": kinds} if is_hyperpod else {})
    _settings(rng, site, kinds, partitions, "dev" if is_hyperpod else kinds[0].partition)
    in_blocks = _topology(rng, site, kinds, has_blocks)
    _accounts(rng, site, kinds[0].partition)
    for _ in range(rng.choice([0, 2, 3, 4, 5, 8])):
        kind, user = rng.choice(kinds), rng.choice(["alice", *MEMBERS])
        options = {
            "partition": kind.partition,
            "account": rng.choice(MEMBERS[user]),
            "qos": rng.choice(["normal", *QOS]),
        }
        shape = rng.choice([_few_gpus, _few_gpus, _few_gpus, _cpu_tasks, _whole_nodes])(rng, kind)
        site.running.append((user, _script(rng, {**options, **shape, "nodes": 1, "time": "04:00:00"})))
    _limits(rng, site, kinds[0])
    reservation = _restrictions(rng, site, kinds, list(partitions))
    for _ in range(JOBS_PER_SITE):
        partition = rng.choice([*partitions, kinds[0].partition])
        kind = rng.choice(partitions[partition])
        user = rng.choice(["alice"] * 16 + ["bob", "carol", "dave"] * 6 + ["erin"])
        options = _job(rng, kind, user, reservation, in_blocks)
        if partition != ("dev" if is_hyperpod else kinds[0].partition) or rng.random() < 0.4:
            options = {"partition": partition, **options}
        if rng.random() < 0.02:
            options["partition"] = ",".join(rng.sample(list(partitions), 2))
        site.jobs.append((user, _script(rng, options)))
    return site


def _nodes(rng, site, index, name, is_hyperpod):
    cpus, memory, gpus, gpu_type = TYPES[name]
    count, family = rng.choice([2, 4, 4, 6, 8]), name.split(".")[0]
    partition = f"ml.{name}" if is_hyperpod else ("train", "infer", "cpu")[index]
    hosts = [f"{partition}-st-{family}-{number + 1}" for number in range(count)]
    if is_hyperpod:
        hosts = [
            f"ip-10-1-{rng.randrange(1, 9)}-{index * 80 + number * 9 + rng.randrange(9)}" for number in range(count)
        ]
    sockets, cores, threads = 2 if cpus > 48 else 1, cpus // 2, rng.choice([2, 2, 2, 2, 1])
    cpus, gpu_type = cores * threads, gpu_type * (rng.random() < 0.8)
    layout = f"Sockets={sockets} CoresPerSocket={cores // sockets} ThreadsPerCore={threads}"
    layout = layout if is_hyperpod or rng.random() < 0.7 else ""
    memory, varies = memory if is_hyperpod else memory * 95 // 100, rng.random() < 0.35
    spare = " MemSpecLimit=4096" * (rng.random() < 0.1)
    for host in hosts:
        line = f"NodeName={host} CPUs={cpus} {layout} RealMemory={memory - varies * rng.choice([0, 0, 1, 8, 12])}"
        line += " State=CLOUD" + f" Gres=gpu:{gpu_type}:{gpus}".replace("::", ":") * bool(gpus) + spare
        site.conf.append(line + f" Feature=static,{name},{family}" * (not is_hyperpod))
    if gpus:
        typed = f"Type={gpu_type}" * bool(gpu_type)
        parts = sockets if layout and rng.random() < 0.5 else 1  # as slurmd finds them: each socket has its own
        for part in range(parts):
            files, own = (f"{part * count // parts}-{(part + 1) * count // parts - 1}" for count in (gpus, cores))
            line = f"NodeName={','.join(hosts)} Name=gpu {typed} File=/dev/nvidia[{files}]"
            site.gres.append(line + f" Cores={own}" * (parts > 1))
    return Kind(partition, tuple(hosts), cpus, memory, gpus, gpu_type, "" if is_hyperpod else name)


def _settings(rng, site, kinds, partitions, default):
    select = rng.choice(["CR_Core_Memory"] * 4 + ["CR_Core", "CR_CPU_Memory", "CR_CPU_Memory", "CR_CPU"])
    is_typed = bool(kinds[0].gpu_type)
    site.conf += [
        f"SelectTypeParameters={select}",
        f"EnforcePartLimits={rng.choice(['ALL', 'NO', 'NO', 'ANY'])}",
        f"AccountingStorageEnforce={rng.choice(['associations,limits,qos'] * 7 + ['safe,qos', 'limits', 'qos'])}",
        "AccountingStorageTRES=gres/gpu" + f",gres/gpu:{kinds[0].gpu_type}" * (is_typed and rng.random() < 0.25),
        "PriorityType=priority/multifactor",
        "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=-1",
        *["DefMemPerCPU=2000"] * (rng.random() < 0.15),
    ]
    for name, own in partitions.items():
        chances = {
            "Default=YES": name == default,
            "OverSubscribe=EXCLUSIVE": 0.07,
            f"DefCpuPerGPU={rng.choice([4, 12])}": 0.12,
            f"DefMemPerGPU={rng.choice([16384, 40000])}": 0.1,
            f"DefaultTime={rng.choice(['01:00:00', '08:00:00'])}": 0.2,
            "TRESBillingWeights=CPU=1,Mem=0.25G,GRES/gpu=16": 0.1,
            f"PriorityTier={rng.choice([2, 10])}": 0.1,
            rng.choice(["MaxMemPerNode=180000", "MaxMemPerCPU=16000", "MaxCPUsPerNode=96"]): 0.04,
            rng.choice(["LLN=YES", "OverSubscribe=YES:4"]): 0.04,
        }
        words = [word for word, chance in chances.items() if rng.random() < chance]
        hosts = ",".join(host for kind in own for host in kind.names)
        site.conf.append(" ".join([f"PartitionName={name} Nodes={hosts}", *words]))


def _topology(rng, site, kinds, has_blocks):
    plugin = rng.choice(["", "", "", "tree", "tree", *["block", "block"] * has_blocks])
    size = rng.choice([2, 4]) if plugin == "tree" or all(len(kind.names) % 4 == 0 for kind in kinds) else 2
    leaves = [kind.names[start : start + size] for kind in kinds for start in range(0, len(kind.names), size)]
    if plugin == "tree":
        site.topology += [f"SwitchName=leaf{n} Nodes={','.join(hosts)}" for n, hosts in enumerate(leaves)]
        site.topology += [f"SwitchName=spine Switches=leaf[0-{len(leaves) - 1}]"] * (rng.random() < 0.6)
    elif plugin == "block":
        site.topology += [f"BlockName=block{n} Nodes={','.join(hosts)}" for n, hosts in enumerate(leaves)]
        site.topology.append(f"BlockSizes={size}" + f",{size * 2}" * (rng.random() < 0.5 and len(leaves) > 1))
    site.conf += [f"TopologyPlugin=topology/{plugin}"] * bool(plugin)
    return plugin == "block"


def _accounts(rng, site, partition):
    site.accounts += [f"add qos {name}" for name in (*QOS[1:], "part")]
    for name, parent in PARENTS.items():
        site.accounts.append(f"add account {name} parent={parent}" + f" qos={','.join(QOS)}" * (parent == "root"))
    for user, accounts in MEMBERS.items():
        site.accounts.append(f"add user {user} account={','.join(accounts)} defaultaccount={accounts[0]}")
    if rng.random() < 0.15:
        own = rng.choice(["MaxTRES=gres/gpu=8", "GrpTRES=gres/gpu=16", "MaxWall=08:00:00", "MaxJobs=1"])
        whom = f"{rng.choice(['bob', 'erin'])} account=nlp partition={partition}"
        site.accounts.append(f"add user {whom}")
        site.limits.append(f"modify user where name={whom} set {own}")
    if rng.random() < 0.15:  # before the controller starts: a running 24.11 does not hand it down to grandchildren
        site.accounts.append(f"modify account {rng.choice(['nlp', 'research'])} set defaultqos={rng.choice(QOS[1:])}")
    if rng.random() < 0.2:
        site.limits.append(f"modify user carol set qos=normal,debug defaultqos={rng.choice(['normal', 'debug'])}")


def _limits(rng, site, kind):
    def tres(scale=1):
        sizes = {"gres/gpu": [4, 8, 8, 12, 16, 24, 32], "cpu": [48, 96, 192, 400, 800], "node": [1, 2, 2, 3, 4]}
        sizes |= {"mem": [131072, 524288, 2097152], "billing": [100, 400]}
        names = dict.fromkeys(rng.choices(list(sizes), [10, 5, 4, 2, 1], k=rng.choice([1, 1, 1, 2])))
        typed = any("gres/gpu:" in line for line in site.conf) and rng.random() < 0.5
        text = ",".join(f"{name}={rng.choice(sizes[name]) * scale}" for name in names)
        return text.replace("gres/gpu", f"gres/gpu:{kind.gpu_type}") if typed else text

    def limit(weights):
        name = rng.choices(list(weights), list(weights.values()))[0]
        if "Wall" in name:
            return f"{name}={rng.choice(TIMES[2:7])}"
        if name == "MinTRESPerJob":
            return f"{name}={rng.choice(['gres/gpu=1', 'gres/gpu=1', 'gres/gpu=2', 'cpu=8'])}"
        return f"{name}={tres(1440 if 'Mins' in name else 1) if 'TRES' in name else rng.choice([1, 2, 3, 5, 10, 15])}"

    shared = {"GrpTRES": 8, "GrpJobs": 2, "GrpSubmitJobs": 1, "MaxWall": 6, "MaxTRESPerJob": 6, "MaxTRESPerNode": 1}
    shared |= {"GrpTRESMins": 1, "GrpTRESRunMins": 1, "MaxTRESMinsPerJob": 1}
    of_qos = shared | {"MaxTRESPerUser": 9, "MaxJobsPerUser": 4, "MaxSubmitJobsPerUser": 3, "MinTRESPerJob": 2}
    of_qos |= {"MaxTRESPerAccount": 2, "MaxJobsPerAccount": 1, "MaxSubmitJobsPerAccount": 1}
    for name in (*QOS, "part"):
        words = [limit(of_qos) for _ in range(rng.choice([0, 0, 1, 1, 2]))]
        chances = {"DenyOnLimit": 0.35, "OverPartQOS": 0.15, "PartitionTimeLimit": 0.05}
        flags = [flag for flag, chance in chances.items() if rng.random() < chance]
        site.limits += [
            f"modify qos {name} set {word}" for word in [*words, *[f"flags={','.join(flags)}"] * bool(flags)]
        ]
    owners = [f"account {name}" for name in PARENTS] + [f"user {name}" for name in ("alice", *MEMBERS)]
    for owner in rng.sample(owners, rng.choice([0, 1, 1, 2, 3])):
        site.limits.append(f"modify {owner} set {limit(shared | {'MaxJobs': 4, 'MaxSubmitJobs': 3})}")


def _restrictions(rng, site, kinds, partitions):
    for name in partitions:
        chances = {
            "QoS=part": 0.3,
            f"MaxTime={rng.choice(TIMES[4:7])}": 0.3,
            f"MaxNodes={rng.choice([1, 2, 3])}": 0.08,
            "MinNodes=2": 0.02,
            rng.choice(["AllowAccounts=nlp,ads", "AllowAccounts=research", "DenyAccounts=vision"]): 0.1,
            rng.choice(["AllowQos=normal,high", "DenyQos=debug,long"]): 0.1,
            "AllowGroups=ml": 0.04,
            f"State={rng.choice(['DOWN', 'DOWN', 'DRAIN', 'INACTIVE'])}": 0.05,
        }
        site.changes += [f"update PartitionName={name} {word}" for word, p in chances.items() if rng.random() < p]
    for kind in kinds:
        if rng.random() < 0.25:
            hosts = ",".join(rng.sample(kind.names, rng.choice([1, 1, 2])))
            site.changes.append(f"update NodeName={hosts} State={rng.choice(['DRAIN', 'DRAIN', 'FAIL'])} Reason=Xid-79")
    if rng.random() > 0.3:
        return False
    hosts = ",".join(rng.sample(kinds[0].names, rng.choice([1, 2, 2])))
    whom = rng.choice(["Users=alice,bob", "Accounts=ads", "Accounts=research", "Users=-bob", "Groups=ml"])
    if rng.random() < 0.3:
        when = "StartTime=now+6hours Duration=120 Users=root Flags=MAINT,IGNORE_JOBS"
        site.changes.append(f"create reservation ReservationName=repair {when} Nodes={rng.choice([hosts, 'ALL'])}")
        return False
    when = f"StartTime={rng.choice(['now', 'now', 'now', 'now+10hours'])} Duration=7-0"
    flags = "IGNORE_JOBS" + rng.choice([""] * 9 + [",MAGNETIC"])
    site.changes.append(f"create reservation ReservationName=launch {when} {whom} Nodes={hosts} Flags={flags}")
    return True


def _gpu_option(rng, kind, count):
    typed = f"{kind.gpu_type or 'h100'}:" * (rng.random() < (0.15 if kind.gpu_type else 0.03))
    return rng.choice([{"gres": f"gpu:{typed}{count}"}, {"gpus-per-node": f"{typed}{count}"}]) if kind.gpus else {}


def _memory(rng):
    return rng.choice([{"mem": size} for size in ("16G", "32G", "64G", "120G", "160G")] + [{}, {"mem-per-cpu": "2G"}])


def _few_gpus(rng, kind):
    gpus = _gpu_option(rng, kind, rng.choice([1, 1, 2, 2, 4]))
    return {**gpus, "cpus-per-task": rng.choice([3, 4, 5, 7, 8, 12, 16]), **_memory(rng)}


def _whole_nodes(rng, kind):
    options = {"nodes": rng.choice([1, 2, 2, 3, 4]), "exclusive": None}
    options |= rng.choice([{}, {"ntasks-per-node": 1}, {"ntasks-per-node": kind.gpus or 4}])
    if options.get("ntasks-per-node") == 1 and rng.random() < 0.6:
        options["cpus-per-task"] = kind.cpus // rng.choice([1, 2, 2, 6])
    return options | rng.choice([{}, *[_gpu_option(rng, kind, kind.gpus)] * 2]) | rng.choice([{}, {}, {"mem": "0"}])


def _task_a_gpu(rng, kind):
    tasks = kind.gpus or 4
    options = {"nodes": rng.choice([1, 2, 2, 3, 4]), "ntasks-per-node": tasks}
    options |= {"gpus-per-task": 1} if kind.gpus and rng.random() < 0.2 else _gpu_option(rng, kind, kind.gpus)
    return (
        options
        | {"cpus-per-task": rng.choice([4, 11, 12, kind.cpus // tasks])}
        | rng.choice([_memory(rng), {"mem": "0"}])
    )


def _gpus_in_all(rng, kind):
    if not kind.gpus:
        return _cpu_tasks(rng, kind)
    count = rng.choice([1, 2, 2, 4, kind.gpus])
    by_gpu = {"gpus": count, "cpus-per-gpu": rng.choice([3, 4, 8]), "mem-per-gpu": rng.choice(["16G", "32G"])}
    by_task = {"ntasks": count * rng.choice([1, 2]), "gpus-per-task": 1, "cpus-per-task": rng.choice([4, 5, 8])}
    one_node = {"nodes": 1, "gpus": count, "cpus-per-task": rng.choice([8, 15])}
    return rng.choice([by_gpu, by_gpu, by_task | _memory(rng), one_node | _memory(rng)])


def _cpu_tasks(rng, kind):
    options = rng.choice([{"nodes": 1}, {"nodes": 1}, {}]) | {"ntasks": rng.choice([1, 1, 3, 8, 16, 64])}
    return options | rng.choice([{}, {"cpus-per-task": rng.choice([2, 3, 4])}]) | _memory(rng)


def _sweep(rng, kind):
    return {"array": rng.choice(["0-3", "1-8", "0-19%2", "1-12%4", "1-8%6"]), **_few_gpus(rng, kind)}


def _job(rng, kind, user, has_reservation, in_blocks):
    shapes = [_few_gpus] * 4 + [_whole_nodes] * 4 + [_task_a_gpu] * 3 + [_gpus_in_all, _cpu_tasks, _sweep] * 2
    options = rng.choice(shapes)(rng, kind)
    nodes = min(options.get("nodes", 1), len(kind.names))
    extras = [
        (0.55, "account", rng.choice([*MEMBERS.get(user, ("nlp",))] * 20 + ["ads", "physics"])),
        (0.5, "qos", rng.choice([*QOS] * 10 + ["urgent"])),
        (0.82, "time", rng.choice(TIMES)),
        (0.08, "hint", "nomultithread"),
        (0.01, "threads-per-core", 1),
        (0.01, "ntasks-per-core", 1),
        (0.02 * (nodes > 1), "nodes", f"{nodes}-{nodes + 2}"),
        (0.03, "wait-all-nodes", 1),
        (0.07, "exclude", ",".join(rng.sample(kind.names, rng.choice([1, 1, 2])))),
        (0.07, "nodelist", ",".join(sorted(rng.sample(kind.names, rng.choice([nodes] * 5 + [1]))))),
        (0.25 * has_reservation, "reservation", rng.choice(["launch"] * 12 + ["lunch"])),
        (0.4 * in_blocks * (nodes > 1), "segment", rng.choice([1, 2, 2, 4])),
        (0.1 * bool(kind.feature), "constraint", kind.feature),
        (0.02 * bool(kind.gpus), "gres" if "gres" in options else "gpus-per-node", None),
    ]
    for chance, name, value in extras:
        if rng.random() < chance and (value or name in options):
            options[name] = value or f"{'gpu:' * (name == 'gres')}{kind.gpus * 2}"  # the job's GPUs, not a node's
    return options


_SHORT = {"partition": "p", "account": "A", "qos": "q", "nodes": "N", "cpus-per-task": "c", "time": "t"}
_SHORT |= {"nodelist": "w", "exclude": "x", "ntasks": "n"}


def _script(rng, options):
    short = _SHORT if rng.random() < 0.25 else {}
    words = [
        f"-{short[name]} {value}" if name in short else f"--{name}" if value is None else f"--{name}={value}"
        for name, value in options.items()
    ]
    lines = [f"#SBATCH {word}" for word in ("--job-name=train", *words, "--output=%x_%j.out")]
    return "\n".join(["#!/bin/bash", *lines, "", "set -euo pipefail", "srun python train.py", ""])


def started(site, database, root=None):
    return AccountingOracle(database, site.accounts, site.conf, site.gres, site.topology, root)


def prepare(slurm, site):
    """Starts the site's running jobs, then restricts it. Returns their ids."""
    slurm.power_up()
    sent = [done.stdout.strip() for user, script in site.running if not (done := slurm.send(user, script)).returncode]
    slurm.next_pass()
    slurm.next_pass()
    slurm.run("scancel", "--state=PENDING")
    slurm.manage(*site.limits)
    for change in site.changes:
        slurm.run("scontrol", *change.split())
    time.sleep(1)  # slurmdbd tells the controller after it has answered sacctmgr
    return sent


def measure(site, database, root=None):
    """What the commands showed, and what became of each job: at once and, if it waited, on the emptied cluster."""
    with started(site, database, root) as slurm:
        running = prepare(slurm, site)
        shown = slurm.shown_to("alice")
        shown["scontrol show config"] = re.sub(r"(?m)^.*[ =]/(tmp|root|home)\b.*\n", "", shown["scontrol show config"])
        groups = {user: slurm.groups_of(user) for user, _ in site.jobs}
        jobs = [slurm.try_job(user, script) for user, script in site.jobs]
        if running:
            slurm.cancel(*running)
        for fate, job in zip(jobs, site.jobs, strict=True):
            if fate["outcome"] == "pending":
                fate["when_empty"] = bool(running) and slurm.try_job(*job)["outcome"] == "starts"
    return {"shown": shown, "groups": groups, "jobs": jobs}
