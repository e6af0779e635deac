"""Ways of storing weights in fewer bits."""

from planner.sizing.llm.architecture import Quantization

USUAL_GROUP = 128  # weights that share a scale


def grouped(bits: int, group: int = USUAL_GROUP) -> Quantization:
    """Integers with a 16-bit scale and a zero point for each group, as in GPTQ and AWQ."""
    return Quantization(f"int{bits}", bits / 8 + ((2 + bits / 8) / group if group > 0 else 0))


FP8 = Quantization("fp8", 1)
INT8 = Quantization("int8", 1)
INT4 = grouped(4)
NVFP4 = Quantization("nvfp4", 1 / 2 + 1 / 16)
NF4 = Quantization("nf4", 1 / 2 + 1 / 64 + 4 / 64 / 256)  # bitsandbytes, with its scales quantized too
MXFP4 = Quantization("mxfp4", 1 / 2 + 1 / 32)

# By the values of vLLM's --quantization. Those that name no width are taken at their usual one.
BY_NAME = {
    **dict.fromkeys(("fp8", "fp8_per_tensor", "fp8_per_channel", "fbgemm_fp8", "modelopt"), FP8),
    **dict.fromkeys(("int8", "w8a8", "compressed-tensors"), INT8),
    **dict.fromkeys(("int4", "w4a16", "awq", "awq_marlin", "auto_awq", "gptq", "gptq_marlin", "auto_gptq"), INT4),
    **dict.fromkeys(("nvfp4", "modelopt_fp4"), NVFP4),
    "mxfp4": MXFP4,
    "bitsandbytes": NF4,
}

# These methods read a checkpoint that was quantized beforehand. vLLM's get_quant_config refuses any other.
NEED_A_CHECKPOINT = ("awq", "gptq", "auto_", "compressed-tensors", "modelopt", "fbgemm_fp8")  # how their names start

# NVIDIA compute capability, from vLLM 0.35's get_min_capability of each method.
LEAST_CAPABILITY = {"mxfp4": 80}
USUAL_CAPABILITY = 75
