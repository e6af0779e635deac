"""A model server's words as options. Both parsers take any prefix that only one flag has."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

from planner.formats.program_words import FLAG, option_of
from planner.formats.shell import UNKNOWN
from planner.sizing.llm.programs import ProgramName, ProgramOption, json_in
from planner.sizing.llm.serving.accepted import Accepted, accepted
from planner.sizing.llm.serving.accepted_tables import SGLANG
from planner.sizing.llm.serving.vllm_releases import NEWEST, OLDEST, vllm_release

_AS_VLLM_HAS_IT = {
    "model-path": "model",
    **dict.fromkeys(("tp", "tp-size"), "tensor-parallel-size"),
    **dict.fromkeys(("pp", "pp-size"), "pipeline-parallel-size"),
    **dict.fromkeys(("dp", "dp-size"), "data-parallel-size"),
    **dict.fromkeys(("ep", "expert-parallel-size"), "ep-size"),
    "attention-data-parallel-size": "attn-dp-size",
    "mem-fraction-static": "gpu-memory-utilization",
    "context-length": "max-model-len",
    "nccl-init-addr": "dist-init-addr",
}
_SGLANG_SWITCHES = ("enable-", "disable-", "no-", "trust-", "skip-")
# What Dynamo and KServe read before they hand the rest to the server. None bears on memory.
_OF_A_WRAPPER = re.compile(
    r"dyn-.*|connector|is-(prefill|decode)-worker|disaggregation-mode|migration-limit|endpoint|namespace|store-kv"
    r"|(request|event)-plane|discovery-backend|custom-jinja-template|model-(name|dir)|(http|grpc)-port"
)
_MOST_KEYS = 8
_OPPOSITES = {"enable": "disable", "disable": "enable"}
_OPPOSITES_SINCE = "0.33.0"  # its EnableDisableAction


@dataclass
class Arguments:
    """`options` go by vLLM's long names. A switch that is turned off goes by its name after "no-"."""

    options: dict[str, ProgramOption] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)  # flags that no release is known to have
    refused: list[str] = field(default_factory=list)  # why this release stops at a flag, as the end of a sentence
    is_whole: bool = True


def read_arguments(program: ProgramName, words: Sequence[str], release: str, is_wrapped: bool) -> Arguments:
    """`release` is empty where it is not known."""
    found, rest = Arguments(), list(reversed(words))
    is_exact = program == "vLLM" and bool(release) and vllm_release(release).was_read and not is_wrapped
    while rest:
        word = rest.pop()
        if (flag := FLAG.fullmatch(word)) is None:
            if "model" not in found.options and (UNKNOWN not in word or not found.options):
                found.options["model"] = option_of("", word)
            elif UNKNOWN in word:
                found.is_whole = False
            continue
        typed, value = word[: flag.end(1)], flag[2]
        spelling = typed.partition(".")[0].replace("_", "-")  # vLLM takes a JSON value's keys after dots
        meant = _meant(program, spelling, release if is_exact else "")
        if value is None and rest and not (meant and meant.is_switch) and not FLAG.fullmatch(rest[-1]):
            value = rest.pop()
        if meant is None:
            found.unread += [] if is_wrapped and _OF_A_WRAPPER.fullmatch(spelling.lstrip("-")) else [typed]
            continue
        if is_exact and not meant.is_in(release):
            found.refused.append(f"{spelling}, which {meant.absence_from(release)}")
        found.options.pop(meant.name.removeprefix("no-") if meant.name.startswith("no-") else f"no-{meant.name}", None)
        found.options[meant.name] = option_of(typed, _nested(typed, value or "", found.options.get(meant.name)))
    return found


def _nested(typed: str, value: str, before: ProgramOption | None) -> str:
    """`--a.b.c 1` is `--a '{"b": {"c": 1}}'`, joined with what went before."""
    keys = typed.split(".")[1:]
    if not keys or UNKNOWN in value:
        return value
    whole = inner = json_in(before.value or "") if before else {}
    for key in keys[:-1]:
        inner[key] = inner[key] if isinstance(inner.get(key), dict) else {}
        inner = inner[key]
    inner[keys[-1]] = json_in(f'{{"": {value}}}').get("", value)
    return json.dumps(whole) if len(keys) <= _MOST_KEYS else UNKNOWN


@lru_cache(1024)
def _meant(program: ProgramName, spelling: str, release: str) -> Accepted | None:
    if program == "SGLang":
        return _by_prefix(_sglang_flags(), spelling, NEWEST)
    if re.fullmatch(r"-O\d?", spelling):
        return Accepted("optimization-level", OLDEST, "", spelling != "-O")
    flags = _vllm_flags()
    exact, opposite = flags.get(spelling), _opposite(spelling)
    if exact and (not release or exact.is_in(release)):
        return exact
    if opposite and opposite.is_in(release or NEWEST):
        return opposite
    return _by_prefix(flags, spelling, release or NEWEST) or exact


def _opposite(spelling: str) -> Accepted | None:
    """The newest releases take --disable-x for --no-enable-x, and the other way round."""
    verb, _, subject = spelling.removeprefix("--").partition("-")
    other = accepted().get(f"--{_OPPOSITES.get(verb)}-{subject}")
    return Accepted(f"no-{other.name}", _OPPOSITES_SINCE, other.until, True) if other and other.is_switch else None


def _by_prefix(flags: dict[str, Accepted], spelling: str, release: str) -> Accepted | None:
    if (exact := flags.get(spelling)) and exact.is_in(release):
        return exact
    starting = {each for name, each in flags.items() if name.startswith(spelling) and each.is_in(release)}
    return starting.pop() if len({each.name for each in starting}) == 1 and spelling.startswith("--") else None


@cache
def _vllm_flags() -> dict[str, Accepted]:
    flags = {spelling: each for spelling, each in accepted().items() if spelling.startswith("-")}
    switches = (each for each in flags.values() if each.is_switch)
    return {f"--no-{each.name}": Accepted(f"no-{each.name}", each.since, each.until, True) for each in switches} | flags


@cache
def _sglang_flags() -> dict[str, Accepted]:
    names = (*(each.removeprefix("--") for each in SGLANG.split()), *_AS_VLLM_HAS_IT)
    return {
        f"--{name}": Accepted(_AS_VLLM_HAS_IT.get(name, name), OLDEST, "", name.startswith(_SGLANG_SWITCHES))
        for name in names
    }
