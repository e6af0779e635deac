"""How vLLM is started."""

from dataclasses import dataclass, field

from planner.sizing.llm.architecture import Architecture, Quantization
from planner.sizing.llm.gpus import AMPERE, Gpu
from planner.sizing.llm.serving.vllm_releases import VllmRelease, vllm_release
from planner.sizing.quantities import GIB

DTYPES = {"bfloat16": "bfloat16", "bf16": "bfloat16", "float16": "float16", "fp16": "float16", "half": "float16"}
DTYPES |= dict.fromkeys(("float32", "fp32", "float"), "float32")
BRING_CODE = ("kimi_k2", "minimax_m2", "nemotron_h")  # their config or tokenizer is code in their repository
REFUSE_FLOAT16 = ("gemma2", "gemma3", "glm4")  # vLLM's _FLOAT16_NOT_SUPPORTED_MODELS


@dataclass(frozen=True, slots=True)
class Serving:
    """None leaves a setting to vLLM."""

    tensor_parallel: int = 1
    pipeline_parallel: int = 1
    context: int | None = None
    concurrency: int = 1  # requests at once
    utilization: float | None = None
    dtype: str | None = None
    quantization: Quantization | None = None  # for a checkpoint that has none of its own
    caches_fp8: bool = False
    release: VllmRelease = field(default_factory=vllm_release, hash=False)
    batched_tokens: int | None = None
    sequences: int | None = None
    is_eager: bool = False
    deals_experts: bool = False  # each GPU has whole experts, in place of a slice of each
    data_parallel: int = 1  # copies of everything but the experts, which are divided among them all
    cache_bytes: int | None = None  # of each GPU, in place of what the utilization leaves
    typical: int | None = None  # tokens of each of the `concurrency` requests, where that is less than the context

    @property
    def gpus(self) -> int:
        return self.tensor_parallel * self.pipeline_parallel * self.data_parallel

    def dtype_on(self, architecture: Architecture, gpu: Gpu) -> str:
        """vLLM takes the checkpoint's type where the GPU has it, and never float32 if a smaller one will do."""
        if self.dtype:
            return self.dtype
        takes_float16 = architecture.family not in REFUSE_FLOAT16
        if gpu.capability < AMPERE:
            return "float16" if takes_float16 else "float32"
        return "float16" if architecture.dtype == "float16" and takes_float16 else "bfloat16"

    def widths_on(self, architecture: Architecture, gpu: Gpu) -> tuple[int, int]:
        """The bytes of one unquantized number, and of one in the cache."""
        width, own = 4 if self.dtype_on(architecture, gpu) == "float32" else 2, architecture.quantization
        return width, 1 if self.caches_fp8 or (own and own.caches_fp8) else width

    def batch_on(self, gpu: Gpu) -> tuple[int, int]:
        """The most tokens and sequences of one step. vLLM's get_batch_defaults, raised to the concurrency."""
        is_large = gpu.memory >= 70 * GIB and not gpu.name.startswith("A100")
        is_largest = self.release.has_largest_tier and gpu.memory >= 160 * GIB
        tokens = self.batched_tokens or (16384 if is_largest else 8192 if is_large else 2048)
        sequences = self.sequences or max(self.concurrency, 1024 if is_large else 256)
        return tokens, min(tokens, sequences)
