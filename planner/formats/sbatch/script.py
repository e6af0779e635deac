"""A batch script as the job that sbatch would submit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from planner.formats.placeholders import fill
from planner.formats.sbatch.lines import Header, Word, read_header, split_words
from planner.formats.sbatch.options import MODELLED, NARROWING, PYXIS, UNMODELLED, Directive, read_directives
from planner.formats.sbatch.values import BadValue, Fields, Unmodelled, fields_of, is_harmless
from planner.formats.text import BOM
from planner.sizing.findings import Finding, error, has_error, info, warning
from planner.sizing.slurm.cluster.behaviours import OPTIONS_SINCE
from planner.sizing.slurm.request.job import Job
from planner.sizing.wording import listed, quoted

_SIGNS = re.compile(r"(?im)(?:^|\r)[ \t]{0,80}#SBATCH\b")
_SHELL_SCRIPT = re.compile(r"\s{0,99}(?:```\w{0,9}\s{1,9})?#! ?/")
_YAML_OBJECT = re.compile(r"(?m)^(?:apiVersion|Scheduling):")  # a manifest may carry a script
_PATHS = ("output", "error", "input", "chdir")
_BEAT_HINT = ("ntasks-per-core", "threads-per-core")  # validate_hint_option, in Slurm's source
_DELAYS = ("begin", "dependency", "hold")


@dataclass
class Component:
    """One job; a heterogeneous job has several."""

    job: Job = field(default_factory=Job)
    directives: list[Directive] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    understood: bool = True  # whether `job` is what the script means, so that it can be worked out
    variables: list[str] = field(default_factory=list)
    corrections: list[tuple[Directive, str]] = field(default_factory=list)  # values as sbatch would take them

    @property
    def refused(self) -> bool:
        return has_error(self.findings)


@dataclass(frozen=True)
class Script:
    header: Header
    components: tuple[Component, ...]


def looks_like_sbatch(text: str) -> bool:
    text = text.lstrip(BOM)
    return bool(_SHELL_SCRIPT.match(text) or (_SIGNS.search(text) and not _YAML_OBJECT.search(text)))


def read_script(text: str, variables: Mapping[str, str], moot: frozenset[str] = frozenset()) -> Script:
    """A placeholder in one of the `moot` options needs no value, since the cluster would not mind which."""
    header = read_header(text)
    return Script(header, tuple(_Reader(header, variables, moot).read(words) for words in header.components))


class _Reader:
    def __init__(self, header: Header, variables: Mapping[str, str], moot: frozenset[str]) -> None:
        self.header, self.variables, self.moot = header, variables, moot
        self.component = Component(findings=list(header.broken), understood=not header.broken)
        self.values: dict[str, Fields] = {}  # by option: the last repeat wins
        self.lines: dict[str, int] = {}
        self.unfollowed: list[Finding] = []

    def read(self, words: list[Word]) -> Component:
        self._take_all(words)
        if self.header.other_scheduler and "ignore-pbs" not in self.lines:
            message = "sbatch also reads #PBS and #BSUB lines, which Nodefit does not follow."
            fix = "Remove them, or add #SBATCH --ignore-pbs."
            self._give_up(warning("sbatch_option_unmodelled", message, fix, line=self.header.other_scheduler))
        self.component.job = self._job()
        self.component.findings += self.unfollowed
        return self.component

    def _give_up(self, finding: Finding) -> None:
        self.component.findings.append(finding)
        self.component.understood = False

    def _take_all(self, words: list[Word], filled: bool = False) -> None:
        directives, findings = read_directives(words)
        for finding in findings:
            self._give_up(finding)
        for directive in directives:
            value = directive.value or "" if filled else self._filled(directive)
            if not filled:
                self.component.directives.append(directive)
            if value is not None and directive.name:
                self._take(directive, value)
            elif value is not None and not filled:  # a placeholder that stood for whole options
                self._take_all(split_words(value, directive.line)[0], filled=True)

    def _filled(self, directive: Directive) -> str | None:
        """The value with its placeholders filled in; None when it is not to be read."""
        name, line, component = directive.name, directive.line, self.component
        result = fill(directive.value or "", self.variables)
        if not result.names:
            return result.text
        bears = not name or name in UNMODELLED or (name in MODELLED and name not in self.moot)
        fix = "Fill it in before submitting, or give the option on sbatch's command line."
        if bears or name in MODELLED or name in _PATHS or "<" in result.text:
            message = f"sbatch does not expand {quoted(directive.value)}: it takes #SBATCH lines as they are written."
            component.findings.append(warning("sbatch_placeholder", message, fix, line=line))
        if not bears:
            return None
        component.variables += result.names
        for variable, default in result.defaulted:
            message = f"The placeholder {variable} was read as its default, {quoted(default)}."
            component.findings.append(info("placeholder_defaulted", message, f"Give {variable} a value.", line=line))
        for variable in dict.fromkeys(result.missing):
            message = f"The placeholder {variable} has no value."
            self._give_up(warning("placeholder_missing", message, f"Give {variable} a value.", line=line))
        if result.missing:
            return None
        component.corrections.append((directive, result.text))
        return result.text

    def _take(self, directive: Directive, value: str) -> None:
        name, line = directive.name, directive.line
        self._remark(directive, value)
        self.lines[name] = line
        try:
            if name in UNMODELLED and not is_harmless(name, value):
                raise Unmodelled
            self.values[name] = fields_of(name, value)
        except Unmodelled:
            shown = quoted(f"--{name}={value}" if value else f"--{name}")
            message = f"{shown} can change what the job gets, and Nodefit does not follow it."
            finding = warning("sbatch_option_unmodelled", message, "Check the script without it.", line=line)
            (self.unfollowed.append if name in NARROWING else self._give_up)(finding)
        except BadValue as bad:
            self._bad_value(directive, value, bad)

    def _bad_value(self, directive: Directive, value: str, bad: BadValue) -> None:
        message = f"sbatch refuses {quoted(value)} for --{directive.name}, which takes {bad.expected}."
        fix = f"Write --{directive.name}={bad.meant}." if bad.meant else "Correct the value."
        self.component.findings.append(error("sbatch_bad_value", message, fix, line=directive.line))
        if bad.meant:
            if directive in self.component.directives:  # else it is not in the script's own text
                self.component.corrections.append((directive, bad.meant))
            self.values[directive.name] = fields_of(directive.name, bad.meant)
        elif directive.name in MODELLED:
            self.component.understood = False

    def _remark(self, directive: Directive, value: str) -> None:
        name, line, findings = directive.name, directive.line, self.component.findings
        if name in self.lines and name in MODELLED:
            message = f"--{name} is also on line {self.lines[name]}. The last one counts."
            findings.append(info("sbatch_option_repeated", message, "Keep one.", line=line))
        if name in PYXIS and PYXIS.isdisjoint(self.lines):
            message = f"--{name} comes from the Pyxis plugin, which is assumed. Without it sbatch refuses the script."
            findings.append(info("sbatch_plugin_assumed", message, line=line))
        if name in _DELAYS:
            message = f"--{name} makes the job wait. The answer is for when it is released."
            findings.append(info("sbatch_start_delayed", message, line=line))
        if name in ("account", "qos") and self.lines.keys().isdisjoint(("account", "qos")):
            message = "Accounts and QOS have limits of their own, which are not checked."
            findings.append(info("sbatch_accounting_unchecked", message, line=line))
        if name.startswith("mem") and name in MODELLED and value.isdecimal() and 0 < len(value.lstrip("0")) < 3:
            message = f"--{name}={value} means {value} MiB."
            findings.append(warning("sbatch_memory_unit", message, f"For GiB, write {value}G.", line=line))

    def _job(self) -> Job:
        fields: Fields = {}
        if self.lines.keys() & _BEAT_HINT:
            self.values.pop("hint", None)
        for values in self.values.values():
            fields |= values
        types = {values["gpu_type"] for values in self.values.values() if values.get("gpu_type") is not None}
        if len(types) > 1:
            message = f"The GPU options name different types: {listed(sorted(quoted(t or 'any') for t in types))}."
            line = min(self.lines[name] for name, values in self.values.items() if "gpu_type" in values)
            self._give_up(warning("sbatch_option_unmodelled", message, "Name the same type in each.", line=line))
        fields["gpu_type"] = min(types, default="")
        fields["both_sharing_options"] = {"exclusive", "oversubscribe"} <= self.lines.keys()
        newer = tuple((name, OPTIONS_SINCE[name]) for name in self.lines if name in OPTIONS_SINCE)
        return Job(**fields, newer_options=newer, lines=self.lines, unfollowed=tuple(self.unfollowed))
