"""The measured runs as questions. `python -m tests.llm.runs` prints the figures of docs/accuracy.md.

training_runs.csv was measured by tests/oracles/gpu.py on one H200. Each row of the vLLM files names its source.
"""

import csv
import re
from functools import cache
from pathlib import Path
from statistics import mean

import nodefit
from planner.catalogue import llms

DATA = Path(__file__).parent.parent / "data"
TYPES = {
    "H100": "p5.48xlarge",
    "H200": "p5en.48xlarge",
    "A100-40GB": "p4d.24xlarge",
    "A100-80GB": "p4de.24xlarge",
    "T4": "g4dn.12xlarge",
    "A10G": "g5.12xlarge",
    "L4": "g6.12xlarge",
    "L40S": "g6e.12xlarge",
    "RTX PRO 4500": "g7.24xlarge",
    "RTX PRO 6000": "g7e.24xlarge",
}
TRAINING = ("method", "precision", "strategy", "gpus", "micro_batch", "sequence", "accumulation", "checkpointing")
SERVING = ("vllm_version", "tensor_parallel", "pipeline_parallel", "gpu_memory_utilization", "dtype", "kv_cache_dtype")
MOST_CONTEXT_MIB = 873  # of any measured run: a cap bounds the allocator, and the GPU had this beside it


def rows(name):
    return list(csv.DictReader((DATA / name).read_text().splitlines()))


def trained(row, **more):
    fields = {name: row[name] or None for name in (*TRAINING, "lora_rank", "lora_targets")}
    return nodefit.llm(row["model"], instance_type=TYPES[row["gpu"]], fused_loss=False, **fields, **more)


def is_known(row):
    return row["gpu"] in TYPES and bool(llms.bundled(row["model"]) or llms.by_likeness(row["model"]))


def served(row, **more):
    fields = {name: row[name] for name in SERVING if row[name] not in ("", "default")}
    if row["gpu_total_gib"]:
        fields["gpu_memory_mib"] = round(float(row["gpu_total_gib"]) * 1024)
    return nodefit.llm(
        re.sub(r"^[^/]*/", "", row["model"]),  # with no maker in it, a name is never looked up
        instance_type=TYPES[row["gpu"]],
        context=row["max_model_len"] or None,
        quantization=row["quantization"] or None,
        **{"tensor_parallel": 1, **fields, **more},
    )


@cache
def training():
    """Each run that had no cap and ran, with the answer for it."""
    return [(row, trained(row)) for row in rows("training_runs.csv") if row["outcome"] == "ran" and not row["cap_mib"]]


def peak_errors():
    return [abs(answer.memory.peak_mib / int(row["allocated_mib"]) - 1) for row, answer in training()]


def needed_ratios():
    large = [(row, answer) for row, answer in training() if int(row["allocated_mib"]) > 10 * 1024]
    return [answer.memory.needed_mib / (int(row["allocated_mib"]) + int(row["outside_mib"])) for row, answer in large]


@cache
def serving(name):
    """Each start-up with a known config and release, with the answer for it."""
    known = (row for row in rows(name) if is_known(row) and row["vllm_version"] and row["outcome"] == "started")
    return [(row, served(row)) for row in known]


def cache_errors(name="vllm_runs.csv"):
    measured = ((float(row["kv_cache_gib"]), answer) for row, answer in serving(name) if row["kv_cache_gib"])
    return [abs(answer.kv_cache_mib / 1024 / size - 1) for size, answer in measured]


def token_errors(name="vllm_runs.csv"):
    measured = ((int(row["kv_cache_tokens"]), answer) for row, answer in serving(name) if row["kv_cache_tokens"])
    return [abs(answer.kv_cache_tokens / tokens - 1) for tokens, answer in measured]


if __name__ == "__main__":
    for title, errors in {
        "Training's peak": peak_errors(),
        "The KV cache": cache_errors(),
        "Its tokens": token_errors(),
        "The KV cache, held out": cache_errors("vllm_runs_held_out.csv"),
    }.items():
        print(f"{title}: {len(errors)} runs, off by {mean(errors):.2%} on average and {max(errors):.2%} at most")
    print(f"Needed, over the peak and the context: {mean(needed_ratios()):.3f} in {len(needed_ratios())} runs")
    print(
        "Verdicts on start-ups:", [[a.fits for _, a in serving("vllm_runs.csv")].count(v) for v in (True, None, False)]
    )
