"""What plans write for a server. Real bash starts each node's line, and vLLM's own parsers read the commands."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

import nodefit
from planner.catalogue.llms import known
from planner.formats.launches import container_programs
from planner.formats.servers.writing import serve_command
from planner.sizing.llm.serving.options import read_options
from planner.sizing.llm.serving.vllm_releases import NEWEST, OLDEST

pytestmark = pytest.mark.usefixtures("db")
RECORD = Path(__file__).parents[1] / "recorded/vllm_parsers.json"
KINDS = ("pod", "job", "leaderworkerset", "pytorchjob", "trainjob", "mpijob", "rayjob")
WIDE = "vllm serve meta-llama/Meta-Llama-3.1-405B -tp 8 -pp 2 --max-model-len 8192"
RANKS = (
    "NODE_RANK",
    "JOB_COMPLETION_INDEX",
    "LWS_WORKER_INDEX",
    "PET_NODE_RANK",
    "OMPI_COMM_WORLD_RANK",
    "SLURM_NODEID",
)
STAND_INS = {
    "vllm": 'printf "%s\\n" "$@"',
    "ray": 'case $1 in status) echo " 0.0/16.0 GPU";; start) echo "ray $*" >&2;; esac',
    "srun": 'while [[ $1 == -* ]]; do shift; done; exec "$@"',
    "scontrol": "echo first",
}


def wide(release=NEWEST, **fields):
    image = f"vllm/vllm-openai:v{release}.0"
    return nodefit.plan("p5.48xlarge", **{"replicas": 2, "command": WIDE, "image": image, **fields})


def found(value, key):
    if isinstance(value, dict | list):
        yield from [value[key]] if isinstance(value, dict) and key in value else ()
        for inner in value.values() if isinstance(value, dict) else value:
            yield from found(inner, key)


def documents(answer):
    return list(yaml.safe_load_all(answer.manifest))


def run(line, rank, folder):
    for name, body in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/bash\n{body}\n")
        (folder / name).chmod(0o755)
    env = dict.fromkeys(RANKS, str(rank)) | dict.fromkeys(
        ("LWS_LEADER_ADDRESS", "MASTER_ADDR", "PET_MASTER_ADDR"), "first"
    )
    done = subprocess.run(
        ["bash", "-c", line], env={**env, "PATH": f"{folder}:/usr/bin:/bin"}, capture_output=True, text=True
    )
    return done.stdout.split("\n")[1:-1], done.stderr


def line_of(kind, release):
    if kind == "slurm":
        return nodefit.plan("p5.48xlarge", platform="slurm", nodes=2, command=WIDE, vllm_version=release).script
    return next(each[-1] for each in found(documents(wide(release, kind=kind)), "command") if "vllm serve" in each[-1])


@pytest.mark.parametrize("kind", [*KINDS[:-1], "slurm"])
def test_each_node_joins_as_its_release_needs(kind, tmp_path):
    (leader, _), (worker, _) = (run(line_of(kind, NEWEST), rank, tmp_path) for rank in (0, 1))
    address = leader[-1]
    assert leader[-6:] == ["--nnodes", "2", "--node-rank", "0", "--master-addr", address]
    assert worker[-7:] == ["--nnodes", "2", "--node-rank", "1", "--master-addr", address, "--headless"]
    (leader, head), (worker, member) = (run(line_of(kind, "0.10"), rank, tmp_path) for rank in (0, 1))
    assert (leader[-2:], "--nnodes" in leader, worker) == (["--distributed-executor-backend", "ray"], False, [])
    assert (head, member) == ("ray start --head --port 6379\n", f"ray start --address {address}:6379 --block\n")


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_passes_our_own_check_with_both_gates_decided(kind, release):
    planned = wide(release, kind=kind)
    for answer in (planned, nodefit.check(planned.manifest)):
        assert (answer.fits, answer.gates["gpu_memory"].state, answer.gates["host"].state) == (True, "passes", "passes")


@pytest.mark.parametrize("name", ["Llama-3.1-70B", "gpt-oss-120b", "Kimi-K2.5"])
def test_each_option_s_manifest_serves_and_its_command_reads_back(name):
    answer = nodefit.llm(name, context="32K", requests_per_second=8)
    assert answer.host.disk_mib * 2**20 > answer.parameters / 2
    for option in answer.options:
        plan = nodefit.plan(**option.plan)
        gates = nodefit.check(plan.manifest).gates
        assert (gates["gpu_memory"].state, gates["host"].state) == ("passes", "passes")
        (workload, service), model = documents(plan), known(answer.llm)
        assert next(found(workload, "containerPort")) == service["spec"]["ports"][0]["targetPort"] == 8000
        assert next(found(workload, "startupProbe"))["failureThreshold"] * 10 > answer.parameters / 2 / 125e6
        assert bool(list(found(workload, "secretKeyRef"))) is (name == "Llama-3.1-70B")
        (program,) = container_programs(shlex.split(option.plan["command"]), (), {}, option.plan["image"], {})
        serving = read_options(program, model.architecture).serving
        assert serve_command(answer.llm, None, model.architecture.family, serving) == option.plan["command"]


def test_several_wide_servers_are_groups_whose_leaders_alone_are_probed():
    spec = documents(wide(kind="leaderworkerset", replicas=6))[0]["spec"]
    group = spec["leaderWorkerTemplate"]
    assert (spec["replicas"], group["size"]) == (3, 2)
    assert [len(list(found(group[each], "readinessProbe"))) for each in ("leaderTemplate", "workerTemplate")] == [1, 0]


def test_sglang_gets_its_own_image_and_listens_beyond_loopback():
    command = "python3 -m sglang.launch_server --model-path Qwen/Qwen3-8B"
    answer = nodefit.plan("g6e.xlarge", kind="deployment", command=command)
    assert all(each in answer.manifest for each in ("lmsysorg/sglang:", '"--host", "0.0.0.0"', "port: 30000"))
    assert "server_address" in [each.code for each in answer.findings]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"kind": "hyperpodpytorchjob"}, "kind"),
        ({"kind": "rayjob", "command": "sglang serve --model-path a/b --tp 16"}, "kind"),
        ({"kind": "leaderworkerset", "replicas": 3}, "replicas"),
        ({"kind": "job", "replicas": 4}, "replicas"),
        ({"command": "python t.py", "weights_claim": "w"}, "weights_claim"),
    ],
)
def test_a_kind_that_cannot_hold_the_server_is_refused(fields, field):
    with pytest.raises(nodefit.BadInput) as raised:
        wide(**fields)
    assert [each.field for each in raised.value.problems] == [field]


def lines_for(release, folder):
    """The words after `vllm serve`: those that we write, then some that people type."""
    asked = [{}, {"quantization": "fp8", "kv_cache_dtype": "fp8"}, {"tensor_parallel": 4, "pipeline_parallel": 2}]
    answers = (
        nodefit.llm("Llama-3.1-70B", vllm_version=release, instance_type="p5.48xlarge", **each) for each in asked
    )
    written = [shlex.split(each.layout.plan["command"])[2:] for each in answers]
    written += filter(
        None, (run(line_of(kind, release), rank, folder)[0] for kind in ("job", "slurm") for rank in (0, 1))
    )
    typed = ("--tensor-parallel 4", "--tensor_parallel_size=2 -pp 2", "--max-model 99", "--max-num 4", "--nnodes 2")
    typed += ("--swap-space 4", "--disable-log-requests", "-q fp8", "--gpu-mem 0.5", "--rope-theta 5", "--nonesuch")
    return written, [["a/b", *each.split()] for each in typed]


def parsed_by(python, lines):
    script = Path(__file__).parents[1] / "oracles/vllm_parser.py"
    done = subprocess.run([python, "-P", script], input=json.dumps(lines), capture_output=True, text=True, check=True)
    return dict(zip(map(shlex.join, lines), json.loads(done.stdout.splitlines()[-1])["lines"], strict=True))


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_vllm_s_own_parser_takes_what_we_write_and_reads_flags_as_we_do(release, tmp_path):
    """From a record. To rewrite it, name a Python that has that release in NODEFIT_VLLM_0_8 or the like."""
    written, typed = lines_for(release, tmp_path)
    record = json.loads(RECORD.read_text())
    if python := os.environ.get(f"NODEFIT_VLLM_{release.replace('.', '_')}"):
        record[release] = parsed_by(python, written + typed)
        RECORD.write_text(json.dumps(record, indent=1) + "\n")
    for words in written + typed:
        real = record[release][shlex.join(words)]
        (ours,) = container_programs(["vllm", "serve"], words, {}, f"vllm/vllm-openai:v{release}.0", {})
        assert (real is None) is bool(ours.unread or ours.refused), words
        assert real is not None or words in typed
        for name, value in (real or {}).items():
            stated = ours.text("model" if name == "model_tag" else name.replace("_", "-"))
            assert stated == str(value) or (not stated and value in (None, 1, "auto", 0.9)), (words, name)
