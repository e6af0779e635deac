"""How vLLM's releases differ in what they run, and in their use of GPU memory. Read from their source."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

NEWEST = "0.36"  # the last one that was read
OLDEST = "0.8"  # before it, an older engine sized the cache in another way


@dataclass(frozen=True, slots=True)
class VllmRelease:
    name: str
    utilization: float = 0.90
    sampler_bytes: int = 14  # for each logit of the dummy batch; more while it sorted them
    counts_graphs: bool = False  # CUDA graphs come out of the budget
    is_extensible: bool = False  # the cache is sized after warm-up, from what is free
    block: int = 16  # tokens
    batches_in_flight: int = 1
    counts_by_request: bool = False  # its count of tokens is concurrency × length, not blocks × their size
    has_nvlink_buffers: bool = False
    has_largest_tier: bool = False  # larger batches on GPUs of 160 GiB
    refines_blocks: bool = False  # it cuts the experts' fp8 blocks finer, to fit their slices
    least_for_fp8: int = 80  # compute capability
    widens_fp8_experts: bool = False  # it runs them on GPUs without fp8 arithmetic
    quantizes_by_layer: bool = False  # otherwise --quantization fp8 first loads all of the 16-bit weights
    has_nnodes: bool = False  # it joins nodes itself, without Ray
    falls_back_to_ray: bool = True  # where its GPUs are more than the node's
    has_ray: bool = True  # among its requirements, and so in its image
    may_prefill_whole: bool = False  # before, it chunked a prompt whatever it was told
    has_ready_timeout: bool = False  # it gives up on an engine that takes ten minutes to load
    overlaps_steps: bool = False  # it schedules a step while the last one runs

    @property
    def was_read(self) -> bool:
        return numbers(OLDEST)[:2] <= numbers(self.name)[:2] <= numbers(NEWEST)[:2]

    def without_extensible_cache(self) -> "VllmRelease":
        return replace(self, is_extensible=False, utilization=min(0.92, self.utilization))


_CHANGES: dict[str, dict[str, Any]] = {  # from each release on
    "0.9": {"widens_fp8_experts": True},
    "0.11.1": {"sampler_bytes": 38, "has_nnodes": True, "may_prefill_whole": True},
    "0.13": {"quantizes_by_layer": True, "falls_back_to_ray": False},
    "0.14": {"least_for_fp8": 75, "overlaps_steps": True, "has_ready_timeout": True},
    "0.17": {"sampler_bytes": 14, "has_nvlink_buffers": True},
    "0.18": {"has_ray": False},
    "0.20": {"utilization": 0.92, "counts_graphs": True},
    "0.21": {"counts_by_request": True},
    "0.26": {"batches_in_flight": 2},
    "0.28": {"has_largest_tier": True},
    "0.29": {"refines_blocks": True},
    "0.34": {"utilization": 1.0, "is_extensible": True, "block": 64},
}


@lru_cache(128)
def vllm_release(name: str = NEWEST) -> VllmRelease:
    """`name` is numbers with dots between."""
    passed = (each for since, each in _CHANGES.items() if numbers(since) <= numbers(name))
    return replace(VllmRelease(name), **{field: value for each in passed for field, value in each.items()})


def numbers(name: str) -> tuple[int, ...]:
    """Three of them, so that 0.11 is 0.11.0."""
    return (*map(int, re.findall(r"[0-9]+", name)), 0, 0)[:3]
