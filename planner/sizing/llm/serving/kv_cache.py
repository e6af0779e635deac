"""What vLLM's KV cache holds of one request on one GPU."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from planner.sizing.llm.architecture import Attention, Layer, Recurrence

_NEARLY_EQUAL = 1.5  # groups of layers closer in size than this are all padded to the largest
_STATES_KEPT = 2  # of a recurrent layer, with prefix caching
_INDEX_SCALE_BYTES = 4
_SPARSE_FP8_EXTRA = 80  # sparse attention's fp8 cache keeps scales, and its rotary part in 16 bits


@dataclass(frozen=True, slots=True)
class CachePage:
    """One layer's cache: bytes a token for attention, or bytes a request for a recurrence."""

    token_bytes: int = 0
    window: int = 0
    state_bytes: int = 0


@dataclass(frozen=True)
class Cache:
    pages: Mapping[CachePage, int]  # how many layers have each, padding included
    block: int
    in_flight: int  # tokens

    @classmethod
    def of(
        cls, layers: Mapping[Layer, int], parallel: int, dtype_bytes: int, cache_bytes: int, block: int, in_flight: int
    ) -> "Cache":
        pages: Counter[CachePage] = Counter()
        for layer, count in layers.items():
            if layer.attention:
                pages[CachePage(token_bytes(layer.attention, parallel, cache_bytes), layer.attention.window)] += count
            elif layer.recurrence:
                pages[CachePage(state_bytes=state_bytes(layer.recurrence, parallel, dtype_bytes))] += count
        least, most = min(pages.values(), default=1), max(pages.values(), default=1)
        group = most if most < least * _NEARLY_EQUAL else least
        token, state = (
            max((getattr(page, key) for page in pages), default=0) for key in ("token_bytes", "state_bytes")
        )
        if token and state:  # a block grows until it is as large as a state
            block *= -(-state // (token * block))
        return cls({page: -(-count // group) * group for page, count in pages.items()}, block, in_flight)

    @property
    def token_bytes(self) -> int:
        """As though no layer forgot anything."""
        return sum(page.token_bytes * count for page, count in self.pages.items())

    def request_bytes(self, length: int) -> int:
        return sum(self._layer_bytes(page, length) * count for page, count in self.pages.items())

    def _layer_bytes(self, page: CachePage, length: int) -> int:
        if page.state_bytes:
            block_bytes = max(each.token_bytes for each in self.pages) * self.block
            return _STATES_KEPT * max(page.state_bytes, block_bytes)
        held = min(length, page.window - 1 + self.in_flight) if page.window else length
        return (-(-held // self.block) + bool(page.window)) * self.block * page.token_bytes


def token_bytes(attention: Attention, parallel: int, cache_bytes: int) -> int:
    """Each GPU has all of a latent cache, and at least one of the KV heads."""
    if not attention.latent:
        return max(1, attention.kv_heads // parallel) * (attention.key_size + attention.value_size) * cache_bytes
    index = attention.index_size and attention.index_size + _INDEX_SCALE_BYTES
    return attention.latent * cache_bytes + index + (_SPARSE_FP8_EXTRA if index and cache_bytes == 1 else 0)


def state_bytes(recurrence: Recurrence, parallel: int, dtype_bytes: int) -> int:
    state = recurrence.state * (4 if recurrence.state_is_float32 else dtype_bytes)
    return max(1, (recurrence.convolution * dtype_bytes + state) // parallel)
