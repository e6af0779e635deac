"""The torchrun, vLLM and SGLang programs that a container or a batch script starts."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from planner.formats.placeholders import fill, unmask
from planner.formats.shell import DEFAULTED, UNKNOWN, ShellCommand, commands, program_name, script_commands
from planner.sizing.llm.programs import Program, ProgramName, ProgramOption

MAX_PROGRAMS = 20  # of one container or script
_MENTIONED = re.compile(r"torchrun|torch\.distributed|hyperpodrun|vllm|sglang")
_STARTS: dict[tuple[str, ...], ProgramName] = {
    ("torchrun",): "torchrun",
    ("hyperpodrun",): "torchrun",
    ("-m", "torch.distributed.run"): "torchrun",
    ("-m", "torch.distributed.launch"): "torchrun",
    ("vllm", "serve"): "vLLM",
    ("-m", "vllm.entrypoints.openai.api_server"): "vLLM",
    ("-m", "vllm.entrypoints.api_server"): "vLLM",
    ("-m", "dynamo.vllm"): "vLLM",
    ("sglang", "serve"): "SGLang",
    ("-m", "sglang.launch_server"): "SGLang",
    ("-m", "dynamo.sglang"): "SGLang",
}
# Commands that run the rest of their words. Others, such as echo, only mention a program.
_WRAPPER = re.compile(
    r"srun|exec|env|nohup|time|timeout|mpirun|mpiexec|python[\d.]*|uvx?|poetry|pixi|conda|mamba|singularity|apptainer"
    rf"|enroot|nsys|numactl|taskset|stdbuf|sudo|tini|{UNKNOWN}"
)
_ALIASES: dict[ProgramName, dict[str, str]] = {
    "torchrun": {},
    "vLLM": {
        "tp": "tensor-parallel-size",
        "pp": "pipeline-parallel-size",
        "dp": "data-parallel-size",
        "dpl": "data-parallel-size-local",
        "ep": "enable-expert-parallel",
        "dcp": "decode-context-parallel-size",
        "q": "quantization",
        "n": "nnodes",
        "sc": "speculative-config",
        "cc": "compilation-config",
        "device-memory-utilization": "gpu-memory-utilization",
    },
    "SGLang": {
        "model-path": "model",
        "tp": "tensor-parallel-size",
        "tp-size": "tensor-parallel-size",
        "pp": "pipeline-parallel-size",
        "pp-size": "pipeline-parallel-size",
        "dp": "data-parallel-size",
        "dp-size": "data-parallel-size",
        "mem-fraction-static": "gpu-memory-utilization",
        "context-length": "max-model-len",
    },
}
_TORCHRUN_SWITCHES = frozenset(("standalone", "m", "module", "no-python", "run-path", "use-env", "virtual-local-rank"))
_TORCHRUN_VARIABLES = {"nproc-per-node": "PET_NPROC_PER_NODE", "nnodes": "PET_NNODES"}
_VLLM_VARIABLES = ("VLLM_ALLOW_LONG_MAX_MODEL_LEN",)
_FLAG = re.compile(r"--?([A-Za-z][\w.-]*)(?:[= ]\s*(.*))?", re.S)
_VLLM_TAG = re.compile(r"vllm[^/:]*:v?(0\.\d{1,3}(?:\.\d{1,3})?)(?!\d)")
_KUBERNETES_VARIABLE = re.compile(r"(?<!\$)\$\(([\w.-]+)\)")
_TEMPLATE = re.compile(r"\$?\{\{[^{}\n]{1,200}\}\}")


def container_programs(
    command: Sequence[str],
    args: Sequence[str],
    environment: Mapping[str, str | None],
    image: str,
    variables: Mapping[str, str],
    line: int | None = None,
) -> tuple[Program, ...]:
    """`environment` has None for a valueFrom. `variables` are the values given for the file's placeholders."""
    if not command and "vllm" in image and tuple(args[:2]) not in _STARTS:  # vLLM's images start its server
        command = ("vllm", "serve") if args and not _runs_another(args[0]) else ()
    if not any(map(_MENTIONED.search, (*command, *args))):
        return ()
    known = dict(variables)
    for name, value in environment.items():
        known[name] = UNKNOWN if value is None else _filled(_referred(value, known), variables)
    words = [_referred(word, known) for word in (*command, *args)]
    is_script = "c" in "".join(word for word in words if re.fullmatch(r"-[a-z]{1,5}", word))
    words = [_templates_filled(word, variables) if is_script else _filled(word, variables) for word in words]
    tag = _VLLM_TAG.search(_filled(image, variables))
    found = _programs(commands(words, known))
    return tuple(replace(each, line=line, release=tag[1] if tag and each.name == "vLLM" else "") for each in found)


def script_programs(text: str, variables: Mapping[str, str]) -> tuple[Program, ...]:
    return _programs(script_commands(_templates_filled(text, variables), variables)) if _MENTIONED.search(text) else ()


def _runs_another(word: str) -> bool:
    return bool(_WRAPPER.fullmatch(program_name(word))) or program_name(word) in ("sh", "bash", "sleep", "ray")


def _referred(word: str, known: Mapping[str, str]) -> str:
    """The kubelet fills in $(NAME), and leaves one that it does not know as it is."""
    return _KUBERNETES_VARIABLE.sub(lambda match: known.get(match[1], match[0])[:1000], unmask(word))


def _filled(word: str, variables: Mapping[str, str]) -> str:
    filled = fill(word, variables)
    if filled.missing or _KUBERNETES_VARIABLE.search(filled.text):
        flag, equals, _ = word.partition("=")
        return flag + equals + UNKNOWN if equals and _FLAG.fullmatch(flag) else UNKNOWN
    return filled.text + (DEFAULTED if filled.defaulted else "")


def _templates_filled(text: str, variables: Mapping[str, str]) -> str:
    return _TEMPLATE.sub(lambda match: _filled(match[0], variables), text)


def _programs(found: Iterable[ShellCommand]) -> tuple[Program, ...]:
    return tuple(islice(filter(None, map(_program, found)), MAX_PROGRAMS))


def _program(command: ShellCommand) -> Program | None:
    names = [program_name(word).replace(DEFAULTED, "") for word in command.words]
    for index in range(len(names) if names and _WRAPPER.fullmatch(names[0]) else 1):
        for length in (1, 2):
            if name := _STARTS.get(tuple(names[index : index + length])):
                return _read(name, command.words[index + length :], command)
    return None


def _read(name: ProgramName, words: Sequence[str], command: ShellCommand) -> Program:
    options: dict[str, ProgramOption] = {}
    is_whole = True
    if name == "torchrun":
        given = ((key, flag) for key, flag in _TORCHRUN_VARIABLES.items() if flag in command.variables)
        options = {key: _option(flag, " ".join(command.variables[flag])) for key, flag in given}
    for key, option in _arguments(name, words):
        if key:
            options[key] = option
        elif name != "torchrun" and "model" not in options:
            options["model"] = option
        elif option.value is None:
            is_whole = False
        elif name == "torchrun":  # the script, whose own options follow
            break
    environment = {key: " ".join(command.variables[key]) for key in _VLLM_VARIABLES if key in command.variables}
    is_whole = is_whole and "config" not in options
    return Program(name, options, command.line, command.always_runs, is_whole, environment=environment)


def _arguments(name: ProgramName, words: Sequence[str]) -> Iterator[tuple[str, ProgramOption]]:
    """Each option under its long name, and each other word under an empty one."""
    rest = list(reversed(words))
    while rest:
        word = rest.pop()
        if (flag := _FLAG.fullmatch(word)) is None:
            yield "", _option("", word)
            continue
        key, value = flag[1].replace("_", "-"), flag[2]
        is_switch = key in _TORCHRUN_SWITCHES if name == "torchrun" else key.startswith(("enable-", "no-", "disable-"))
        is_switch = is_switch or key in ("trust-remote-code", "enforce-eager")
        if value is None and rest and not is_switch and not _FLAG.fullmatch(rest[-1]):
            value = rest.pop()
        yield _ALIASES[name].get(key, key), _option(word[: flag.end(1)], value or "")


def _option(flag: str, value: str) -> ProgramOption:
    return ProgramOption(flag, None if UNKNOWN in value else value.replace(DEFAULTED, "").strip(), DEFAULTED in value)
