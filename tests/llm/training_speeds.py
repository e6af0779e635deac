"""The step time against measured runs. `python -m tests.llm.training_speeds` fits its constants, and prints the errors.

Each row of training_speed.csv names its source. The runs of training_runs.csv are in every fit, and in no score.
"""

from collections import Counter
from dataclasses import dataclass, fields
from functools import cache, partial
from math import log
from statistics import mean

from planner.catalogue import llms
from planner.formats.llm_config.reader import read_architecture
from planner.sizing.hardware import Accelerator, Hardware
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.gpus import Gpu, gpu_of
from planner.sizing.llm.training.setup import ALL_LINEAR, Training
from planner.sizing.llm.training.speed import EFFICIENCY, ERROR, Efficiency, step_seconds
from planner.sizing.llm.wiring import Wiring
from tests.llm.fitting import fit, softened
from tests.llm.runs import rows

GPUS = {  # EC2's model, MiB and EFA interfaces. A network that is not stated is taken for that of EC2's type
    "A100 40GB": ("A100", 40960, 4),
    "A100 80GB": ("A100", 81920, 4),
    "H100": ("H100", 81920, 32),
    "H200": ("H200", 144384, 32),
}
# Round figures that every fit starts from.
START = Efficiency(0.75, 0.65, 200, 0.6, 0.7, 2, 3, 30, 2000, 150, 500, 0.2, 0.1)
MOSAIC_INTERFACES = 16  # llm-foundry states 1600 Gbps between its A100 nodes
OF_FMS = ("q_proj", "k_proj", "v_proj", "o_proj")  # what fms-acceleration's scenarios adapt


@dataclass(frozen=True)
class Run:
    source: str
    row: dict[str, str]
    architecture: Architecture
    training: Training
    gpu: Gpu
    wiring: Wiring | None
    seconds: float

    def ratio(self, efficiency):
        """Of our tokens a second to the run's."""
        return self.seconds / step_seconds(self.architecture, self.training, self.gpu, self.wiring, efficiency)


def _gpu(name):
    return gpu_of(Hardware("any", accelerator=Accelerator("gpu", "NVIDIA", GPUS[name][0], 8, GPUS[name][1])))


def architecture_of(row):
    """MPT's MLP has two matrices, so it is taken for a Llama whose three have as many numbers."""
    if known := row["sized_as"] and llms.bundled(row["sized_as"]):
        return known.architecture
    is_mpt = row["source"] == "llm-foundry"
    config = {
        "model_type": "llama",
        "num_hidden_layers": int(row["layers"]),
        "hidden_size": int(row["hidden"]),
        "num_attention_heads": int(row["heads"]),
        "num_key_value_heads": int(row["kv_heads"]),
        "intermediate_size": int(row["ffn"]) * 2 // 3 if is_mpt else int(row["ffn"]),
        "vocab_size": int(row["vocab"]),
        "tie_word_embeddings": is_mpt,
        "max_position_embeddings": int(row["sequence"]),
    }
    return read_architecture(config)


def published_run(row):
    """Only what a question can say is taken from it: selective checkpointing is none, and compiling is left out."""
    training = Training(
        row["method"],
        row["precision"],
        "fsdp" if row["strategy"] == "hsdp" else row["strategy"],
        *(int(row[name]) for name in ("gpus", "micro_batch", "sequence", "accumulation")),
        checkpointing=row["checkpointing"] == "full",
        lora_targets=OF_FMS if row["source"] == "fms-acceleration" else (ALL_LINEAR,),
        fused_loss=row["fused_loss"] == "True",
        has_dropout=row["source"] == "fms-acceleration",
        attention="flash_attention_2",
    )
    seconds = training.tokens * training.accumulation / float(row["tokens_per_s_per_gpu"])
    wiring = Wiring(
        training.gpus // int(row["nodes"]),
        max(GPUS[row["gpu"]][2], MOSAIC_INTERFACES * (row["source"] == "llm-foundry")),
    )
    return Run(row["source"], row, architecture_of(row), training, _gpu(row["gpu"]), wiring, seconds)


@cache
def published():
    """The 16-bit rows with no model parallelism."""
    plain = (row for row in rows("training_speed.csv") if {row[name] for name in ("tp", "pp", "cp", "ep")} <= {"", "1"})
    return [published_run(row) for row in plain if row["precision"] != "fp8"]


@cache
def own():
    """Nothing was sent in these."""

    def run(row):
        training = Training(
            *(row[name] for name in ("method", "precision", "strategy")),
            *(int(row[name]) for name in ("gpus", "micro_batch", "sequence", "accumulation")),
            row["checkpointing"] == "True",
            int(row["lora_rank"] or 16),
            tuple((row["lora_targets"] or ALL_LINEAR).split("+")),
            fused_loss=False,
        )
        architecture = llms.bundled(row["model"]).architecture
        return Run("own", row, architecture, training, _gpu("H200"), None, float(row["step_seconds"]))

    return [run(row) for row in rows("training_runs.csv") if row["outcome"] == "ran" and not row["cap_mib"]]


def _misses(runs, efficiency):
    """A source with many rows counts for little more than one with few."""
    sizes = Counter(run.source for run in runs)
    return [2 * sizes[run.source] ** -0.25 * softened(log(run.ratio(efficiency))) for run in runs]


def fitted(runs):
    return fit(START, partial(_misses, [*runs, *own()]))


@cache
def left_out():
    """Each published run, with its error under a fit that had nothing of its source."""
    fits = {
        name: fitted([run for run in published() if run.source != name]) for name in {run.source for run in published()}
    }
    return [(run, abs(run.ratio(fits[run.source]) - 1)) for run in published()]


def errors(scored):
    """On one node and in all, and the share of runs within the error that we state."""
    alone = [error for run, error in scored if run.row.get("nodes", "1") == "1"]
    return mean(alone), mean(error for _, error in scored), mean(error <= ERROR for _, error in scored)


if __name__ == "__main__":
    best = fitted(published())
    print(*(f"{each.name} = {getattr(best, each.name):.3g}" for each in fields(best)), sep="\n")
    shipped, ours = ([(run, abs(run.ratio(EFFICIENCY) - 1)) for run in runs] for runs in (published(), own()))
    for name, scored in (("Left out", left_out()), ("As shipped", shipped), ("Our own, in the fit", ours)):
        print("{}, {} runs: one node {:.1%}, all {:.1%}, covered {:.0%}".format(name, len(scored), *errors(scored)))
    for source, count in Counter(run.source for run in published()).items():
        print(
            f"{source}, {count} runs, left out: {mean(error for run, error in left_out() if run.source == source):.1%}"
        )
