"""How vLLM's releases differ in their use of GPU memory. Read from their source; docs/models.md has the method."""

from dataclasses import dataclass, replace
from typing import Any

NEWEST = "0.35"  # the last one that was read
OLDEST = "0.8"  # before it, an older engine sized the cache in another way


@dataclass(frozen=True, slots=True)
class VllmRelease:
    name: str
    utilization: float = 0.90
    sampler_bytes: int = 14  # for each logit of the dummy batch
    counts_graphs: bool = False  # CUDA graphs come out of the budget
    is_extensible: bool = False  # the cache is sized after warm-up, from what is free
    block: int = 16  # tokens
    batches_in_flight: int = 1
    counts_by_request: bool = False  # its count of tokens is concurrency × length, not blocks × their size
    has_nvlink_buffers: bool = False
    has_largest_tier: bool = False  # larger batches on GPUs of 160 GiB
    refines_blocks: bool = False  # it cuts the experts' fp8 blocks finer, to fit their slices

    @property
    def was_read(self) -> bool:
        return _numbers(OLDEST) <= _numbers(self.name)[:2] <= _numbers(NEWEST)


_CHANGES: dict[str, dict[str, Any]] = {  # from each release on
    "0.11.1": {"sampler_bytes": 38},  # it sorts the logits, where its images sampled with FlashInfer
    "0.17": {"sampler_bytes": 14, "has_nvlink_buffers": True},
    "0.20": {"utilization": 0.92, "counts_graphs": True},
    "0.21": {"counts_by_request": True},
    "0.26": {"batches_in_flight": 2},
    "0.28": {"has_largest_tier": True},
    "0.29": {"refines_blocks": True},
    "0.34": {"utilization": 1.0, "is_extensible": True, "block": 64},
}


def vllm_release(name: str = NEWEST) -> VllmRelease:
    """`name` is numbers with dots between."""
    passed = (each for since, each in _CHANGES.items() if _numbers(since) <= _numbers(name))
    return replace(VllmRelease(name), **{field: value for each in passed for field, value in each.items()})


def _numbers(name: str) -> tuple[int, ...]:
    return tuple(map(int, name.split(".")))
