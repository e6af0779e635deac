"""Servers as people deploy them: the gpu_memory and host gates of whole files."""

import json
from pathlib import Path

import pytest
import yaml

import nodefit
from planner.catalogue.llms import entries

pytestmark = pytest.mark.usefixtures("db")
FOLDER = Path(__file__).parents[1] / "cases/serving"
ERRORS = {
    "cpu-cache.yaml": {"host_memory_short"},
    "expert-parallel.yaml": {"kv_cache_too_small"},
    "fp8-experts-on-a100.yaml": {"gpu_too_old"},
    "gpu-by-label.yaml": {"weights_too_large"},
    "serve-no-disk.yaml": {"weights_beyond_disk", "probe_ends_loading"},
    "sglang-context.yaml": {"context_too_long"},
    "sglang-fp8-tp8.yaml": {"parallel_size_refused"},
    "small-emptydir.yaml": {"weights_beyond_disk"},
    "vllm-036.yaml": {"kv_cache_too_small"},
    "vllm-awq-on-bf16.yaml": {"quantization_refused"},
    "vllm-fp8-t4-old.yaml": {"gpu_too_old"},
    "vllm-int4.yaml": {"quantization_refused"},
    "vllm-kv-cache-memory.yaml": {"kv_cache_too_large"},
    "vllm-lws-no-join.yaml": {"server_not_joined"},
    "vllm-old-arch2.yaml": {"model_too_new"},
    "vllm-pcp.yaml": {"processes_above_gpus"},
    "vllm-slurm-2nodes.sbatch": {"server_not_joined"},
    **{f"vllm-{name}.yaml": set() for name in ("abbrev-tp", "dotted-overrides", "dpn", "dp-ray", "offload-group")},
    "sglang-attn-dp.yaml": set(),
}
QWEN = ["Qwen/Qwen3-32B", "--max-model-len", "8192"]
TYPE = "node.kubernetes.io/instance-type"


def case(name):
    return nodefit.check((FOLDER / name).read_text(), instance_type="p5.48xlarge" if "sbatch" in name else None)


def told(answer, code):
    return next(each for each in answer.findings if each.code == code)


def checked(*others, on="p5.4xlarge", pod=(), fields=(), **container):
    own = {"name": "s", "image": "vllm/vllm-openai:v0.36.0", "args": QWEN, **container}
    own.setdefault("resources", {"limits": {"nvidia.com/gpu": 1, "memory": "12Gi"}})
    spec = {"containers": [own], "nodeSelector": {TYPE: on} if on else {}, **dict(pod)}
    objects = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "s"}, "spec": spec}, *others]
    return nodefit.check(yaml.safe_dump_all(objects), **dict(fields))


def config_map(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": data}


def mounting(path, **volume):
    return {"volumeMounts": [{"name": "v", "mountPath": path}], "pod": {"volumes": [{"name": "v", **volume}]}}


@pytest.mark.parametrize("name", ERRORS)
def test_each_case_fails_for_its_own_cause_or_not_at_all(name):
    answer = case(name)
    assert {each.code for each in answer.findings if each.severity == "error"} == ERRORS[name]
    assert answer.fits is (not ERRORS[name])


def test_experts_over_data_parallel_ranks_leave_the_cache_that_vllm_reported():
    """It wanted 62.00 GiB and had 48.66."""
    message = told(case("expert-parallel.yaml"), "kv_cache_too_small").message
    assert float(message.split()[0]) == pytest.approx(48.66, rel=0.03) and message.endswith("62.0.")


def test_dynamo_s_tag_is_not_vllm_s():
    assert "with vLLM 0.12" in case("vllm-dynamo-tag.yaml").gates["gpu_memory"].reason


def test_a_folder_named_for_a_model_that_does_not_fit_has_no_verdict_until_it_is_mapped():
    text, config = (FOLDER / "local-path.yaml").read_text(), entries()["Qwen/Qwen3-4B"]["config"]
    meant = ("Qwen/Qwen3-32B", config, json.dumps(config))
    assert nodefit.check(text).fits is None
    assert [nodefit.check(text, models={"/models/Qwen3-32B/": each}).fits for each in meant] == [False, True, True]
    assert nodefit.check(text, models="/models/Qwen3-32B = qwen3-4b\r\n").fits
    with pytest.raises(nodefit.BadInput, match="In models, for '/models/Qwen3-32B'"):
        nodefit.check(text, models={"/models/Qwen3-32B": "qwen3-33b"})


def test_a_repository_s_settings_map_a_name_to_a_config_file(nodefit, tmp_path):
    (tmp_path / "small.json").write_text(json.dumps(entries()["Qwen/Qwen3-4B"]["config"]))
    (tmp_path / "nodefit.toml").write_text('[models]\n"/models/Qwen3-32B" = "small.json"\n')
    (file := tmp_path / "s.yaml").write_text((FOLDER / "local-path.yaml").read_text())
    assert nodefit("check", file).returncode == 0
    assert nodefit("check", file, "--model", "/models/Qwen3-32B=Qwen3-32B").returncode == 1


def test_only_what_holds_the_model_is_offered_with_its_flags_and_a_link(client):
    answer, text = case("what-would-fit.yaml"), (FOLDER / "what-would-fit.yaml").read_text()
    offer = told(answer, "llm_change_fits")
    assert "4 × A10G on g5.12xlarge and --tensor-parallel-size 4" in offer.message
    wider = text.replace("g5.xlarge", "g5.12xlarge").replace("gpu: 1", "gpu: 4").replace('"8192"', '"8192", "-tp", "4"')
    assert nodefit.check(wider).gates["gpu_memory"].state == "passes"
    assert not any("g5." in each.message or "g6." in each.message for each in answer.findings if "types" in each.code)
    assert "Fits on" in client.get(offer.link).text


def test_a_plan_on_small_disks_fails_and_a_claim_mends_it():
    asked = {"inventory": (FOLDER / "nodes-20gb-disk.json").read_text(), "kind": "deployment"}
    asked["command"] = "vllm serve Qwen/Qwen3-32B -tp 4 --max-model-len 8192"
    answer = nodefit.plan(**asked)
    found = told(answer, "weights_beyond_disk")
    assert (answer.fits, answer.gates["host"].state) == (False, "fails")
    assert "61.0 GiB of weights" in found.message and "16.9 GiB of disk" in found.message
    assert nodefit.plan(**asked | found.actions[0].set).fits


SCRIPT = {"command": ["bash", "/etc/c/run.sh"], "args": [], **mounting("/etc/c", configMap={"name": "c"})}
FROM_KEY = {"name": "M", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "M"}}}
HIDDEN = {
    "a ConfigMap's key": (config_map(M=QWEN[0]), {"args": ["$(M)"], "env": [FROM_KEY]}),
    "all of its keys": (config_map(M=QWEN[0]), {"args": ["$(M)"], "envFrom": [{"configMapRef": {"name": "c"}}]}),
    "a script in one": (config_map(**{"run.sh": f"M={QWEN[0]}\nexec vllm serve $M\n"}), SCRIPT),
    "a config file in one": (
        config_map(**{"a.yaml": f"model: {QWEN[0]}\nenforce-eager: true\n"}),
        SCRIPT | {"command": ["vllm", "serve", "--config", "/etc/c/a.yaml"]},
    ),
}


@pytest.mark.parametrize(("holder", "container"), HIDDEN.values(), ids=HIDDEN)
def test_a_model_is_found_behind(holder, container):
    assert told(checked(holder, on="g6e.xlarge", **container), "weights_too_large").severity == "error"


@pytest.mark.parametrize(
    "words",
    [["/m/Qwen--Qwen3-32B/snapshots/" + "a" * 40], ["/m/qwen-qwen3-32b/v2"], ["/m/1", "--served-model-name", QWEN[0]]],
)
def test_a_folder_is_taken_for_what_it_is_called(words):
    assert checked(args=[*words, *QWEN[1:]]).gates["gpu_memory"].state == "passes"


def test_a_flag_that_is_not_understood_leaves_no_certain_failure():
    answer = checked(on="g6e.xlarge", args=[*QWEN, "--shrink-the-weights"])
    assert (answer.fits, told(answer, "server_flag_unread").severity) == (True, "warning")
    assert "may not fit" in answer.summary


@pytest.mark.parametrize(
    ("tag", "flag", "fits"),
    [
        ("0.17.1", "--swap-space=4", True),
        ("0.18.0", "--swap-space=4", False),
        ("0.11.0", "--nnodes=1", False),
        ("0.19.0", "--disable-log-requests", False),
        ("0.36.0", "--disable-log-requests", True),
    ],
)
def test_a_flag_that_the_release_lacks_fails(tag, flag, fits):
    answer = checked(image=f"vllm/vllm-openai:v{tag}", args=[*QWEN, flag])
    assert (answer.fits, "server_flag_refused" in answer.gates["gpu_memory"].codes) == (fits, not fits)


@pytest.mark.parametrize(
    ("families", "state"), [(["g5", "g6"], "fails"), (["g6", "g7e"], "unknown"), (["p5", "g7e"], "passes")]
)
def test_each_gpu_that_a_pool_may_launch_is_judged(families, state):
    needs = [{"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": families}]
    spec = {"template": {"spec": {"requirements": needs, "nodeClassRef": {"name": "gpu"}}}}
    pool = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "gpu"}, "spec": spec}
    gate = checked(pool, on=None).gates["gpu_memory"]
    assert (gate.state, "gpu_kinds_differ" in gate.codes) == (state, state == "unknown")


def claim(size, mode="ReadWriteOnce"):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}}
    return [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "w"}, "spec": spec}]


CACHE = mounting("/root/.cache/huggingface", persistentVolumeClaim={"claimName": "w"})
ASKS = {"resources": {"requests": {"ephemeral-storage": "70Gi"}, "limits": {"nvidia.com/gpu": 1}}}
LIVE = {"livenessProbe": {"httpGet": {"path": "/health", "port": 8000}, "initialDelaySeconds": 60}}
START = {"startupProbe": {"httpGet": {"path": "/health", "port": 8000}, "failureThreshold": 180}}
HOSTS = {
    "a disk that nothing tells of": ([], {}, "unchecked", "node_disk_unknown"),
    "one that it asks for": ([], ASKS, "passes", None),
    "a small claim": (claim("50Gi"), CACHE, "fails", "weights_beyond_disk"),
    "a large one": (claim("80Gi"), CACHE, "passes", None),
    "a shared file system, whose size is nominal": (claim("5Gi", "ReadWriteMany"), CACHE, "unchecked", None),
    "a claim elsewhere than its downloads": (
        claim("5Gi"),
        CACHE | ASKS | {"args": [*QWEN, "--download-dir=/d"]},
        "passes",
        None,
    ),
    "a cache in memory": ([], mounting("/root/.cache", emptyDir={"medium": "Memory"}), "fails", "host_memory_short"),
    "offloading beyond its limit": ([], {"args": [*QWEN, "--kv-offloading-size=20"]}, "fails", "host_memory_short"),
    "a hasty liveness probe": ([], ASKS | LIVE, "unchecked", "probe_ends_loading"),
    "which a start-up probe holds back": ([], ASKS | LIVE | START, "passes", None),
}


@pytest.mark.parametrize(("others", "container", "state", "code"), HOSTS.values(), ids=HOSTS)
def test_the_host_gate(others, container, state, code):
    gate = checked(*others, **container).gates["host"]
    assert (gate.state, bool(gate.caveat)) == (state, state == "unchecked")
    assert code is None or code in gate.codes
