"""The JSON that `vllm bench serve --save-result` writes."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from planner.formats.text import clean
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.llm.programs import json_in
from planner.sizing.llm.serving.confidence import Run

FIELD = "benchmark"
MAX_CHARACTERS = 8 * 2**20
_MOST = 10**12  # of any of its figures
_FIX = "Give the file that `vllm bench serve --save-result` writes."


def read_run(given: str | Mapping[str, Any]) -> Run:
    values = _values(given) if isinstance(given, str) else given
    completed, inputs, outputs, first, following = (
        _needed(values, name)
        for name in ("completed", "total_input_tokens", "total_output_tokens", "mean_ttft_ms", "mean_tpot_ms")
    )
    if inputs < completed or outputs < 2 * completed:
        raise BadInput(f"Its requests have no prompt, or under two output tokens. {_FIX}", FIELD)
    most, output = min(_number(values, "max_concurrency") or completed, completed), outputs / completed
    concurrency, rounds = most, completed / most
    if _number(values, "request_rate"):  # otherwise "inf". Little's law gives the requests that were under way
        latency = (first + following * (output - 1)) / 1000
        concurrency, rounds = min(most, completed / _needed(values, "duration") * latency), 0
    model = str(values.get("model_id") or "")
    return Run(model, inputs / completed, output, max(1, concurrency), rounds or None, first / 1000, following / 1000)


def _values(text: str) -> Mapping[str, Any]:
    """--append-result writes a line for each run, and the last one counts."""
    if len(text) > MAX_CHARACTERS:
        fix = "Save it without --save-detailed."
        raise TooLarge(f"A benchmark is limited to {MAX_CHARACTERS // 2**20} MiB. {fix}", FIELD)
    text = clean(text).replace("\xa0", " ").strip()
    if not (values := json_in(text) or json_in(text.rpartition("\n")[2])):
        raise BadInput(f"The benchmark is not a JSON object. {_FIX}", FIELD)
    return values


def _number(values: Mapping[str, Any], name: str) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        number = float(values.get(name))  # type: ignore[arg-type]
        return number if math.isfinite(number) and 1 / _MOST < number < _MOST else None
    return None


def _needed(values: Mapping[str, Any], name: str) -> float:
    if (number := _number(values, name)) is None:
        raise BadInput(f"The benchmark has no {name} above 0. {_FIX}", FIELD)
    return number
