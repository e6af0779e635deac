import pytest
import yaml

import nodefit
from tests.usage.samples import GIB, codes, export, pods, runs, sacct, said

USAGE, ON_G5 = sacct(*runs()), {"instance_type": "g5.12xlarge", "memory_scheduling": True}
MANIFEST = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: embed, namespace: ml}
spec:
  selector: {matchLabels: {app: embed}}
  template:
    metadata: {labels: {app: embed}}
    spec:
      containers:
        - name: proxy
          image: proxy
          resources: {requests: {cpu: 500m, memory: 1Gi}}
        - name: main
          image: embed
          resources:
            requests: {cpu: 8, memory: 100Gi}  # a guess
            limits: {memory: 100Gi, nvidia.com/gpu: 2}
"""
TWO_GPUS = export(*pods(accelerators=2))


def script(options, command="python train.py", name="-J train"):
    return "".join(["#!/bin/bash\n", *(f"#SBATCH {each}\n" for each in (name, *options.split())), command, "\n"])


@pytest.mark.parametrize(
    ("options", "command", "held"),
    [
        ("--gres=gpu:4 -c48 --mem=160G", "python a.py", (6, 39, 1)),  # Slurm gives whole cores
        ("--gpus=4 --cpus-per-gpu=12 --mem-per-gpu=40G", "python a.py", (6, 39, 1)),
        ("--gpus-per-node=4 --exclusive --mem=0", "python a.py", (6, 39, 1)),
        ("--gres=gpu:4 -c48 --mem-per-cpu=3G", "torchrun --nproc_per_node=4 a.py", (6, 39, 4)),
        ("--ntasks-per-node=4 --gpus-per-task=1 -c12", "srun python a.py", (8, 39, 4)),
    ],
)
def test_a_corrected_script_gets_what_was_recommended(options, command, held):
    answer = nodefit.check(script(options, command), usage=USAGE, **ON_G5)
    again = nodefit.check(answer.fixed_text, usage=USAGE, **ON_G5)
    got = again.workloads[0].allocation
    assert again.fits
    assert (got.cpus_per_node + got.cpus_per_node % 2, got.memory_mib_per_node / 1024, got.gpus_per_node) == held
    assert ("by hand" in said(answer, "usage_applied")) == (held[2] == 4) != ("saves" in said(answer, "usage_applied"))
    assert again.fixed_text is None


def test_a_corrected_manifest_changes_only_its_container_with_gpus():
    answer = nodefit.check(MANIFEST, usage=TWO_GPUS)
    wanted = MANIFEST.replace("cpu: 8", "cpu: 2400m").replace("100Gi", "12Gi").replace("gpu: 2", "gpu: 1")
    assert answer.fixed_text == wanted
    assert nodefit.check(wanted, instance_type="g5.12xlarge").fits


def test_a_cpu_limit_that_equals_its_request_stays_above_the_peak():
    fixed = nodefit.check(MANIFEST.replace("limits: {", "limits: {cpu: 8, "), usage=TWO_GPUS).fixed_text
    resources = yaml.safe_load(fixed)["spec"]["template"]["spec"]["containers"][1]["resources"]
    assert resources["requests"]["cpu"] == resources["limits"]["cpu"] == 4


def test_gpus_that_a_server_counts_on_stay():
    text = MANIFEST.replace("image: embed", "image: embed\n          command: [torchrun, --nproc-per-node=2, a.py]")
    assert "gpu: 2" in nodefit.check(text, usage=TWO_GPUS).fixed_text


@pytest.mark.parametrize(
    ("text", "usage", "fields", "words"),
    [
        (script("--gres=gpu:4"), sacct(*runs(State="OUT_OF_MEMORY")), ON_G5, "With the new requests: "),
        (script("--gres=gpu:4"), USAGE, {}, "Name its instance type"),
        (script("--gres=gpu:4", name="-J other"), USAGE, ON_G5, "no run of 'other'"),
        (script("--gres=gpu:4"), sacct(*runs(), *runs(first=5, User="bob")), ON_G5, "Give the user"),
        (script("--gres=gpu:4"), sacct(*runs(gpus=1)), ON_G5, "held 1 accelerator"),
        (MANIFEST, export(*pods(accelerators=2, peaks={"memory": 170 * GIB})), {}, "With the new requests: "),
        (MANIFEST, export(*pods(accelerators=2, namespace="other")), {}, "by 'ml'"),
        (MANIFEST, USAGE, {}, "is for an sbatch script"),
    ],
)
def test_nothing_is_offered_unless_it_is_known_to_pass(text, usage, fields, words):
    answer = nodefit.check(text, usage=usage, **fields)
    assert answer.fixed_text == nodefit.check(text, **fields).fixed_text
    assert words in said(answer, "usage_not_applied")
    assert "usage_applied" not in codes(answer)


def test_the_command_goes_by_the_scripts_name_as_slurm_does(nodefit, tmp_path):
    (tmp_path / "jobs").write_text(sacct(*runs(name="a.sh"), *runs(first=5, name="b.sh", rss="90G")), "utf-16")
    (tmp_path / "a.sh").write_text(script("--gres=gpu:4", name="-N1"))
    done = nodefit("check", tmp_path / "a.sh", "--usage", tmp_path / "jobs", "--instance-type=g5.12xlarge", "--fixed")
    assert (done.returncode, "#SBATCH --mem=39G\n" in done.stdout) == (0, True)
    shown = nodefit("usage", tmp_path / "jobs", "--instance-type=g5.12xlarge")
    assert (shown.returncode, "Recommended   5    117 GiB  1" in shown.stdout) == (0, True)


def test_a_script_with_no_name_is_not_sized_from_another_files_runs():
    def fixed(**fields):
        return nodefit.check(script("--gres=gpu:4 --mem=160G", name="-N1"), usage=USAGE, **ON_G5, **fields).fixed_text

    assert "--mem=160G" in fixed(file_name="evaluate.sbatch")
    assert "--mem=39G" in fixed(file_name="train.sbatch") == fixed()


def test_tasks_are_shared_among_as_many_nodes_as_its_runs_had():
    usage = sacct(*runs(cpus=96, gpus=8, busy=20, gpu=None, NNodes="2"))  # 10 CPUs of each node
    assert "--cpus-per-task=4\n" in nodefit.check(script("-n8 --gres=gpu:4 -c12"), usage=usage, **ON_G5).fixed_text
