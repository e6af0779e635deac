"""Which flags, quantization methods and model types a release of vLLM takes."""

from dataclasses import dataclass
from functools import cache

from planner.sizing.llm.serving.accepted_tables import VLLM
from planner.sizing.llm.serving.vllm_releases import numbers


@dataclass(frozen=True, slots=True)
class Accepted:
    name: str  # a flag's own name, whichever spelling this is of it
    since: str
    until: str  # the first release without it; empty while the newest has it
    is_switch: bool = False

    def is_in(self, release: str) -> bool:
        return numbers(self.since) <= numbers(release) and not (self.until and numbers(self.until) <= numbers(release))

    def absence_from(self, release: str) -> str:
        """As the end of a sentence."""
        return f"came in {self.since}" if numbers(release) < numbers(self.since) else f"was removed in {self.until}"


@cache
def accepted() -> dict[str, Accepted]:
    """By spelling: `--max-model-len`, `-tp`, `quantization=awq` or `model=qwen3`."""
    found = {}
    for span, words in VLLM.items():
        for word in words.split():
            spellings = word.rstrip("!").split("/")
            found[spellings[-1]] = Accepted(spellings[0].removeprefix("--"), *span, word.endswith("!"))
    return found
