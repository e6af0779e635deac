"""The servers' images, and the release that an image holds."""

import re

from planner.sizing.llm.programs import ProgramName

SGLANG_IMAGE = "lmsysorg/sglang:v1.0.1"  # the newest release that was read
# vLLM's own images, AWS's, and copies of either. Other images' tags are their own makers' versions.
_TAG = re.compile(r"(?:^|[/+])vllm(?:-openai[\w-]*)?:v?(0\.\d{1,3}(?:\.\d{1,3})?)(?![\d]|\.\d+\.|rc|\.dev)")
_SGLANG_TAG = re.compile(r"(?:^|/)sglang:v?(\d{1,2}\.\d{1,3}\.\d{1,3})")
_DYNAMO_TAG = re.compile(r"ai-dynamo/vllm-runtime:(\d+\.\d+\.\d+)")
_IN_DYNAMO = {  # from the requirements of each of these releases of ai-dynamo
    **{"0.6.1": "0.10.2", "0.7.1": "0.11.0", "0.8.0": "0.12.0", "0.8.1": "0.12.0", "0.9.1": "0.14.1"},
    **{"1.0.2": "0.16.0", "1.1.1": "0.19.0", "1.2.1": "0.20.1", "1.3.1": "0.23.0", "1.4.2": "0.26.0"},
    **{"1.5.1": "0.28.0", "1.6.1": "0.31.0"},
}


def release_in(image: str, program: ProgramName) -> str:
    """Empty where its tag does not say."""
    if program == "SGLang":
        own = _SGLANG_TAG.search(image)
        return own[1] if own else ""
    if dynamo := _DYNAMO_TAG.search(image):
        return _IN_DYNAMO.get(dynamo[1], "")
    tag = _TAG.search(image)
    return tag[1] if tag else ""


def image_for(program: ProgramName, release: str) -> str:
    return SGLANG_IMAGE if program == "SGLang" else f"vllm/vllm-openai:v{release}{'.0' * (release.count('.') == 1)}"
