"""The speed rules against published runs. `python -m tests.llm.speeds` fits their overheads, and prints the errors."""

import csv
from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from math import log
from pathlib import Path
from statistics import mean, median

from planner.catalogue import llms
from planner.sizing.hardware import Accelerator, Hardware
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.gpus import Gpu, gpu_of
from planner.sizing.llm.quantization import BY_NAME
from planner.sizing.llm.serving.confidence import MOST_REQUESTS, error_of
from planner.sizing.llm.serving.memory import serving_budget
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.speed import Server
from planner.sizing.llm.serving.step import OVERHEADS, Overheads
from planner.sizing.llm.serving.vllm_releases import NEWEST, vllm_release
from planner.sizing.llm.wiring import Wiring
from tests.llm.fitting import fit, softened

FILE = Path(__file__).parents[1] / "data/serving_speed.csv"
GPUS = {  # EC2's model and MiB. Workstation editions are taken for the server's
    "A10G": ("A10G", 22888),
    "L40S": ("L40S", 45776),
    "A100": ("A100", 40960),
    "A100 80GB": ("A100", 81920),
    "H100": ("H100", 81920),
    "H200": ("H200", 144384),
    "B200": ("B200", 183359),
    "B300": ("B300", 275040),
    "RTX PRO 6000": ("RTX PRO Server 6000", 98304),
}
DRAWN_SHARE = 0.9  # InferenceX draws lengths from 80 to 100% of those that it states
# Round figures that every fit starts from, and is drawn back to where its runs say little.
START = Overheads(
    0.9, 0.8, 0.7, 0.8, 0.7, 0.5, 0.5, 0.7, 50, 40, 0.7, 20, 10, 1, 400, 20, 20, 5, 25, 0.6, 0.25, 20, 0.7
)


@dataclass(frozen=True)
class Published:
    row: dict[str, str]
    architecture: Architecture
    serving: Serving
    gpu: Gpu
    lengths: tuple[float, float]
    concurrency: int

    @property
    def has_room(self):
        serving = replace(self.serving, context=int(sum(self.lengths)))
        return serving_budget(self.architecture, serving, self.gpu).requests >= self.concurrency

    def pace(self, overheads):
        rounds = int(self.row["requests"] or 0) / self.concurrency or None
        server = Server(self.architecture, self.serving, self.gpu, Wiring(), self.lengths, overheads)
        return server.pace(self.concurrency, rounds=rounds)

    def ratios(self, overheads):
        """Of our time per token, and of our time to the first one, to the run's."""
        pace, row = self.pace(overheads), self.row
        is_whole = row["statistic"] == "mean_e2e_per_token"
        token = pace.concurrency / pace.tokens_per_second if is_whole else pace.next_token
        return 1000 * token / float(row["tpot_ms"]), row["ttft_ms"] and 1000 * pace.first_token / float(row["ttft_ms"])


def _published(row):
    model, mib = GPUS["RTX PRO 6000" if row["gpu"].startswith("RTX") else row["gpu"]]
    serving = Serving(
        int(row["tensor_parallel"]),
        quantization=BY_NAME.get(row["weights_dtype"]),
        caches_fp8=row["kv_dtype"] == "fp8",
        release=vllm_release(_release(row)),
        sequences=int(row["max_num_seqs"] or 0) or None,
        batched_tokens=int(row["max_batched_tokens"] or 0) or None,
    )
    share = DRAWN_SHARE if row["source"] == "inferencex" else 1
    lengths = share * float(row["input_tokens"]), share * float(row["output_tokens"])
    gpu = gpu_of(Hardware("any", accelerator=Accelerator("gpu", "NVIDIA", model, 8, mib)))
    return Published(row, llms.bundled(row["sized_as"]).architecture, serving, gpu, lengths, int(row["concurrency"]))


def _release(row):
    stated = row["engine_version"]
    return stated if stated.startswith("0.") else "0.8" if stated.startswith("2024") else NEWEST


def _rows():
    return csv.DictReader(FILE.read_text().splitlines())


@cache
def core():
    """Closed loops of at most 256 requests, with room for them all in the cache."""
    runs = (_published(row) for row in _rows() if row["load"] == "closed" and int(row["concurrency"]) <= MOST_REQUESTS)
    return [each for each in runs if each.has_room]


def static_batches():
    """The error of our throughput on Argonne's runs, which no fit has seen."""
    rows = (row for row in _rows() if row["source"] == "argonne" and llms.bundled(row["sized_as"]))
    runs = (each for each in map(_published, rows) if each.has_room)
    return [abs(each.pace(OVERHEADS).tokens_per_second / float(each.row["output_tokens_per_s"]) - 1) for each in runs]


def _setting(run):
    return run.row["source"], run.row["sized_as"], run.gpu.name, run.row["weights_dtype"]


def _misses(runs, overheads):
    """A setting with many rows counts for little more than one with few."""
    sizes = Counter(map(_setting, runs))
    for run in runs:
        weight, (token, first) = sizes[_setting(run)] ** -0.5, run.ratios(overheads)
        yield weight * softened(log(token))
        if first and run.row["source"] != "cloudrift":  # whose first tokens take seconds even with a few requests
            yield weight * (0.3 if run.architecture.has_experts else 0.7) * softened(log(first))


def fitted(runs):
    return fit(START, partial(_misses, runs))


@cache
def left_out():
    """Each core run, with its ratios from a fit that had nothing of its source."""
    sources = {run.row["source"] for run in core()}
    fits = {name: fitted([run for run in core() if run.row["source"] != name]) for name in sources}
    return [(run, *run.ratios(fits[run.row["source"]])) for run in core()]


def errors(scored, has_experts):
    """Of the time per token and to the first token, and the share of runs within the least error that we state."""
    own = [each for each in scored if each[0].architecture.has_experts == has_experts]
    covered = mean(abs(token - 1) <= error_of(run.architecture, 0) for run, token, _ in own)
    return mean(abs(token - 1) for _, token, _ in own), mean(abs(first - 1) for *_, first in own if first), covered


if __name__ == "__main__":
    best = fitted(core())
    print(*(f"{each.name} = {getattr(best, each.name):.3g}" for each in fields(best)), sep="\n")
    for name, scored in (("Left out", left_out()), ("As shipped", [(run, *run.ratios(OVERHEADS)) for run in core()])):
        for kind in ("dense", "mixture"):
            count = sum(run.architecture.has_experts == (kind == "mixture") for run in core())
            figures = "per token {:.1%}, first token {:.1%}, covered {:.0%}".format(*errors(scored, kind == "mixture"))
            print(f"{name}, {count} {kind}: {figures}")
    misses = static_batches()
    print(f"Argonne's {len(misses)} static batches: throughput {mean(misses):.1%}, median {median(misses):.1%}")
