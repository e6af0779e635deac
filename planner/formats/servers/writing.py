"""A sized server as the command that starts it."""

import shlex

from planner.sizing.llm.quantization import FP8
from planner.sizing.llm.serving.setup import BRING_CODE, Serving


def serve_command(model: str, revision: str | None, family: str, serving: Serving) -> str:
    """It has every setting that `serving` has, so that reading it gives the same one."""
    options = {
        "--revision": revision,
        "--tensor-parallel-size": serving.tensor_parallel,
        "--pipeline-parallel-size": serving.pipeline_parallel > 1 and serving.pipeline_parallel,
        "--max-model-len": serving.context,
        "--max-num-seqs": serving.sequences,
        "--max-num-batched-tokens": serving.batched_tokens,
        "--gpu-memory-utilization": serving.utilization,
        "--dtype": serving.dtype,
        "--quantization": serving.quantization == FP8 and "fp8",
        "--kv-cache-dtype": serving.caches_fp8 and "fp8",
    }
    given = (str(word) for flag, value in options.items() if value for word in (flag, value))
    return shlex.join(["vllm", "serve", model, *given, *["--trust-remote-code"] * (family in BRING_CODE)])
