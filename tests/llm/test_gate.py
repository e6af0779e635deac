"""The gpu_memory gate of a job's programs: it fails only what is certain."""

import pytest

from planner.catalogue.llms import known
from planner.formats.launches import container_programs
from planner.sizing.llm.processes import Gpus
from planner.sizing.llm.program_gate import program_gate

LLAMA = "vllm serve meta-llama/Llama-3.1-8B-Instruct"
QWEN = "vllm serve Qwen/Qwen3-32B"
SGLANG = "python -m sglang.launch_server --model-path Qwen/Qwen3-32B"
CASES = {
    "more processes than GPUs": ("torchrun --nproc_per_node=8 t.py", 4, "fails", ["error processes_above_gpus"]),
    "as many, with a model unknown": ("torchrun --nproc_per_node=4 t.py", 4, "unchecked", []),
    "one for each GPU": ("torchrun --nproc_per_node=gpu t.py", 4, "unchecked", []),
    "too many in a branch": ("x || torchrun --nproc_per_node=8 t.py", 4, "unchecked", ["warning processes_above_gpus"]),
    "too many by default": ("torchrun --nproc_per_node=${N:-8} t.py", 4, "unchecked", ["warning processes_above_gpus"]),
    "an unknown model's parallelism": ("vllm serve a/b -tp 2 -dp 2", 2, "fails", ["error processes_above_gpus"]),
    "a Ray cluster elsewhere": (
        "vllm serve a/b -tp 8 --distributed-executor-backend ray",
        4,
        "unchecked",
        ["warning processes_above_gpus"],
    ),
    "several nodes of its own": ("vllm serve a/b -tp 4 -pp 2 --nnodes 2 --master-addr a", 4, "unchecked", []),
    "which cannot find each other": ("vllm serve a/b -tp 8 --nnodes 2", 4, "unchecked", ["warning server_not_joined"]),
    "an unknown model": ("vllm serve a/b", 1, "unchecked", []),
    "weights beyond the memory": (QWEN, 1, "fails", ["error weights_too_large"]),
    "both": (f"{QWEN} -tp 4", 1, "fails", ["error processes_above_gpus", "error weights_too_large"]),
    "GPUs that it does not use": (QWEN, 4, "fails", ["error weights_too_large"]),
    "weights that are offloaded": (f"{QWEN} --cpu-offload-gb 50", 1, "unchecked", ["warning weights_too_large"]),
    "options in a file": (f"{QWEN} --config a.yaml", 1, "unchecked", []),
    "options in a variable": (f"{QWEN} $MORE", 1, "unchecked", []),
    "a length in a variable": (f"{LLAMA} --max-model-len $LENGTH", 1, "unchecked", []),
    "weights beyond it, whatever the length": (f"{QWEN} --max-model-len $L", 1, "fails", ["error weights_too_large"]),
    "a folder's name": ("vllm serve /m/Qwen3-32B", 1, "unknown", ["warning weights_too_large", "info llm_sized_as"]),
    "the model's own length": (LLAMA, 1, "fails", ["error kv_cache_too_small"]),
    "a shorter one": (f"{LLAMA} --max-model-len 8k", 1, "passes", []),
    "one that shrinks to fit": (f"{LLAMA} --max-model-len auto", 1, "passes", []),
    "one that only some releases hold": (
        f"{LLAMA} --max-model-len 36000",
        1,
        "unchecked",
        ["warning gpu_memory_tight"],
    ),
    "one beyond the model's": (f"{QWEN} -tp 8 --max-model-len 64K", 8, "fails", ["error context_too_long"]),
    "which is allowed": (f"VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 {QWEN} -tp 8 --max-model-len 64K", 8, "passes", []),
    "a size that does not divide": (f"{LLAMA} -tp 3 --max-model-len 4096", 4, "fails", ["error parallel_size_refused"]),
    "a draft model": (f"{LLAMA} --max-model-len 4096 --speculative-config x", 1, "unchecked", []),
    "a tune's own length": ("vllm serve mistralai/Mistral-7B-Instruct-v0.3 -tp 2", 2, "unchecked", []),
    "SGLang": (f"{SGLANG} --tp 4", 4, "passes", []),
    "SGLang on too few": (f"{SGLANG} --tp 2", 2, "fails", ["error weights_too_large"]),
    "SGLang with a small share": (
        f"{SGLANG} --tp 4 --mem-fraction-static 0.5",
        4,
        "unchecked",
        ["warning gpu_memory_tight"],
    ),
}


@pytest.mark.parametrize(("script", "gpus", "state", "findings"), CASES.values(), ids=CASES)
def test_on_a10gs(catalogue, script, gpus, state, findings):
    programs = container_programs(["sh", "-c"], [script], {}, "an/image", {}, line=7)
    gate = program_gate(programs, Gpus(gpus, gpus, [catalogue.types["g5.48xlarge"]]), known)
    told = [each for each in gate.findings if each.code != "llm_change_fits"]
    assert (gate.state, [f"{each.severity} {each.code}" for each in told]) == (state, findings)
    assert (len(told) < len(gate.findings)) is (
        state in ("fails", "unknown") and "/b " not in script and "torchrun" not in script
    )
    assert {each.line for each in gate.findings} <= {7}


def test_the_image_s_tag_names_the_release(catalogue):
    """0.16 sorted its logits while it measured, which took 3 GiB more than 0.17 did."""
    args, gpus = ["Qwen/Qwen3-32B", "--max-model-len", "26000"], Gpus(1, 1, [catalogue.types["p5.4xlarge"]])
    programs = (container_programs([], args, {}, f"vllm/vllm-openai:v{tag}", {}) for tag in ("0.16.0", "0.17.0"))
    assert [program_gate(each, gpus, known).state for each in programs] == ["fails", "passes"]


def test_a_group_of_pods_shares_its_gpus_and_an_open_type_is_not_weighed():
    programs = container_programs(
        ["sh", "-c"], [f"ray start --head; {QWEN} -tp 8 -pp 2"], {}, "vllm/vllm-openai:v0.10.0", {}
    )
    assert [program_gate(programs, Gpus(8, total, ()), known).state for total in (8, 16)] == ["fails", "unchecked"]
