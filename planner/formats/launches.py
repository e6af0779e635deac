"""The launchers, trainers and model servers that a container or a batch script starts."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from planner.formats.background import with_neighbours
from planner.formats.placeholders import fill, unmask
from planner.formats.program_words import FLAG, HUB_VARIABLE, PYTHON, TRL_TRAINERS, is_training, variables_of
from planner.formats.shell import DEFAULTED, UNKNOWN, ShellCommand, commands, program_name, script_commands
from planner.formats.starting import as_started
from planner.formats.trainers.configs import Configs, written_in
from planner.sizing.llm.programs import Program, ProgramName

MAX_PROGRAMS = 20  # of one container or script
_MOST_TRIED = 100  # Python scripts and launchers, of which some turn out to train nothing
_MENTIONED = re.compile(
    r"torchrun|torch\.distributed|hyperpodrun|vllm|sglang|accelerate|deepspeed|trl|axolotl|llamafactory|lmf|model|\.ya?ml|\.json"
)
_LAUNCHERS = {
    ("torchrun",): "torchrun",
    ("hyperpodrun",): "torchrun",
    ("-m", "torch.distributed.run"): "torchrun",
    ("-m", "torch.distributed.launch"): "torchrun",
    ("accelerate", "launch"): "accelerate",
    ("accelerate-launch",): "accelerate",
    ("-m", "accelerate.commands.launch"): "accelerate",
    ("deepspeed",): "DeepSpeed",
    ("axolotl", "train"): "axolotl",
    ("llamafactory-cli", "train"): "llamafactory",
    ("lmf", "train"): "llamafactory",
}
_SERVERS: dict[tuple[str, ...], ProgramName] = {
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
_SERVER_VARIABLE = re.compile(rf"(VLLM|SGLANG|LMCACHE)_\w+|{HUB_VARIABLE.pattern}")
_MAY_START_RAY = re.compile(r"\bray\b(?!\S*=)(?<!backend.ray)|\.sh\b|RAY_ADDRESS")
_HEADLESS = re.compile(r"""\$\([^()\n]{0,200}echo ["']?--headless["']? ?\)""")  # on every node but the first
_STATED_RELEASE = re.compile(r"^# *vllm_version *[:=] *v?(0\.\d{1,3}(?:\.\d{1,3})?)\b", re.M)
_KUBERNETES_VARIABLE = re.compile(r"(?<!\$)\$\(([\w.-]+)\)")
_TRL_RELEASE = re.compile(
    r"\btrl(?:\[[\w,]{1,50}\])?(?:>=?[\d.]{1,10},)?(:|[=~<]=|<)v?(\d{1,2})\.(\d{1,3})(\.\d{1,3})?"
)
_RUNS_A_SCRIPT = ("sh", "bash", "exec", "source", ".")
_TEMPLATE = re.compile(r"\$?\{\{[^{}\n]{1,200}\}\}")


def container_programs(
    command: Sequence[str],
    args: Sequence[str],
    environment: Mapping[str, str | None],
    image: str,
    variables: Mapping[str, str],
    line: int | None = None,
    configs: Configs | None = None,
    is_wrapped: bool = False,
) -> tuple[Program, ...]:
    """`environment` has None for a value that is not known, and `configs` are the files that it finds.

    `variables` are the values given for the file's placeholders.
    """
    configs = configs or Configs()
    files = configs.files
    if not command and "vllm" in image and tuple(args[:2]) not in _SERVERS:  # vLLM's images start its server
        command = ("vllm", "serve") if args and not _runs_another(args[0]) else ()
    if not any(map(_MENTIONED.search, (*command, *args, *files.values()))):
        return ()
    known = dict(variables)
    for name, value in environment.items():
        known[name] = UNKNOWN if value is None else _filled(_referred(value, known), variables)
    words = [_referred(_HEADLESS.sub("--headless", word), known) for word in (*command, *args)]
    is_script = "c" in "".join(word for word in words if re.fullmatch(r"-[a-z]{1,5}", word))
    words = [_templates_filled(word, variables) if is_script else _filled(word, variables) for word in words]
    programs = _programs(
        commands(words, known),
        fill(unmask(image), variables).text,
        " ".join(words),
        configs,
        variables,
        is_wrapped,
    )
    has_ray = any(map(_MAY_START_RAY.search, (*words, *environment, *files.values())))
    return tuple(replace(each, line=line, may_have_ray=has_ray) for each in programs)


def script_programs(text: str, variables: Mapping[str, str], configs: Configs | None = None) -> tuple[Program, ...]:
    """A comment such as `# vllm_version: 0.19` names the release that a batch script runs."""
    configs = configs or Configs()
    if not _MENTIONED.search(text) and not configs.files:
        return ()
    stated, has_ray = _STATED_RELEASE.search(text), bool(_MAY_START_RAY.search(text))
    found = script_commands(_templates_filled(_HEADLESS.sub("--headless", text), variables), variables)
    programs = _programs(found, f"vllm:{stated[1]}" if stated else "", text, configs, variables, False)
    return tuple(replace(each, may_have_ray=has_ray) for each in programs)


def starts_programs(script: str) -> bool:
    return bool(script_programs(script, {}))


def _through_scripts(command: ShellCommand, configs: Configs, variables: Mapping[str, str]) -> Iterator[ShellCommand]:
    """The command or, where it runs a shell script that was given, that script's commands."""
    words = [word for word in command.words if program_name(word) not in _RUNS_A_SCRIPT and not word.startswith("-")]
    words = words[1:] if words[:1] == ["srun"] else words
    is_script = bool(words) and (words[0] in configs.files or words[0].endswith(".sh")) and not words[0].endswith(".py")
    if not is_script or (script := configs.text(words[0])) is None:
        yield command
        return
    at = command.words.index(words[0])
    behind, given = (*command.behind, *command.words[:at]), command.words[at + 1 :]
    known = {name: " ".join(value) for name, value in command.variables.items()}
    known |= {str(place): word for place, word in enumerate(given, 1)}
    text = _templates_filled(_HEADLESS.sub("--headless", script), variables)
    for each in script_commands(text, known):
        yield replace(each.inside(command), behind=(*behind, *each.behind))


def _runs_another(word: str) -> bool:
    return bool(_WRAPPER.fullmatch(program_name(word))) or program_name(word) in ("sh", "bash", "sleep", "ray")


def _referred(word: str, known: Mapping[str, str]) -> str:
    """The kubelet fills in $(NAME), and leaves one that it does not know as it is."""
    return _KUBERNETES_VARIABLE.sub(lambda match: known.get(match[1], match[0])[:1000], unmask(word))


def _filled(word: str, variables: Mapping[str, str]) -> str:
    filled = fill(word, variables)
    if filled.missing or _KUBERNETES_VARIABLE.search(filled.text):
        flag, equals, _ = word.partition("=")
        return flag + equals + UNKNOWN if equals and FLAG.fullmatch(flag) else UNKNOWN
    return filled.text + (DEFAULTED if filled.defaulted else "")


def _templates_filled(text: str, variables: Mapping[str, str]) -> str:
    return _TEMPLATE.sub(lambda match: _filled(match[0], variables), text)


def _programs(
    found: Iterable[ShellCommand],
    image: str,
    text: str,
    configs: Configs,
    variables: Mapping[str, str],
    is_wrapped: bool,
) -> tuple[Program, ...]:
    """`text` is all of the script, which may write configs and install a release."""
    configs = replace(configs, files={**configs.files, **written_in(text)}) if "<<" in text else configs
    every = (each for outer in found for each in _through_scripts(outer, configs, variables))
    launch = partial(_launched, configs=configs, release=_trl_release(f"{text} {image}"), tries=count(1))
    read = ((each, _program(each, image, launch, configs.files, is_wrapped)) for each in every)
    return with_neighbours(read, MAX_PROGRAMS)


def _trl_release(text: str) -> str:
    """The one that an image's tag names, or the newest that pip may take. Empty where there is none."""
    if not (found := _TRL_RELEASE.search(text)):
        return ""
    sign, major, minor, patch = found.groups("")
    if sign != "<" or patch.strip(".0"):
        return f"{major}.{minor}{patch}"
    return f"{major}.{int(minor) - 1}" if int(minor) else {"1": "0.29"}.get(major, "")


def _program(
    command: ShellCommand, image: str, launch: Callable[..., Program | None], files: Mapping[str, str], is_wrapped: bool
) -> Program | None:
    def started(program: Program | None, index: int) -> Program | None:
        return program and as_started(program, command, command.words[:index])

    names = [program_name(word).replace(DEFAULTED, "") for word in command.words]
    is_behind = bool(names) and (bool(_WRAPPER.fullmatch(names[0])) or names[:3] == ["ray", "job", "submit"])
    launcher, start = "", 0
    for index in range(len(names) if is_behind else min(1, len(names))):
        for length in (1, 2):
            key, words = tuple(names[index : index + length]), command.words[index + length :]
            if name := _SERVERS.get(key):
                is_wrapped = is_wrapped or key[-1].startswith("dynamo.")
                return started(_server(name, words, command, (*command.words[:index], image), files, is_wrapped), index)
            if key in _LAUNCHERS and names[index - 1 : index] not in (["-n"], ["--name"]):  # or it names an environment
                return started(launch(_LAUNCHERS[key], words, command), index)
        if names[index] == "trl" and "".join(names[index + 1 : index + 2]) in TRL_TRAINERS:
            return started(launch("trl", command.words[index + 1 :], command), index)
        if not launcher and PYTHON.fullmatch(names[index]):
            launcher, start = "python", index + 1
    script = next((word for word in command.words[start:] if not word.startswith("-")), "")
    if not launcher or not is_training(script):
        return None
    program = started(launch(launcher, command.words[start:], command), start)
    return program and replace(program, is_joined=names[0] in ("mpirun", "mpiexec"))


def _launched(
    launcher: str, words: Sequence[str], command: ShellCommand, configs: Configs, release: str, tries: Iterator[int]
) -> Program | None:
    """`release` is that of TRL, where it is known."""
    from planner.formats.trainers.launchers import launched  # a plain plan starts without the readers

    return launched(launcher, words, command, configs, release) if next(tries) <= _MOST_TRIED else None


def _server(
    name: ProgramName,
    words: Sequence[str],
    command: ShellCommand,
    images: Sequence[str],
    files: Mapping[str, str],
    is_wrapped: bool,
) -> Program:
    """Among `images` are the words before it, since srun and apptainer name theirs there."""
    from planner.formats.servers import config_file, flags  # their tables would slow every start
    from planner.formats.servers.images import release_in

    release = next(filter(None, (release_in(each, name) for each in images)), "")
    read = flags.read_arguments(name, config_file.with_config(words, files), release, is_wrapped)
    return Program(
        name,
        read.options,
        command.line,
        command.always_runs,
        read.is_whole and "config" not in read.options,
        release,
        variables_of(command, _SERVER_VARIABLE),
        tuple(read.unread),
        tuple(read.refused),
        is_wrapped=is_wrapped,
    )
