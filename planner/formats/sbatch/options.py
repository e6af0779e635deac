"""sbatch's options, and words read as getopt reads them. Names are from sbatch(1) of 22.05, 24.11 and 26.05."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from planner.formats.placeholders import fill
from planner.formats.sbatch.lines import Word
from planner.sizing.findings import Finding, error, warning
from planner.sizing.slurm.cluster.behaviours import OPTIONS_SINCE
from planner.sizing.wording import listed, quoted


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


MODELLED = _names(
    "array constraint cores-per-socket cpus-per-gpu cpus-per-task exclusive gpus gpus-per-node gpus-per-socket "
    "gpus-per-task gres hint mem mem-per-cpu mem-per-gpu mincpus nodes ntasks ntasks-per-core ntasks-per-gpu "
    "ntasks-per-node ntasks-per-socket oversubscribe partition sockets-per-node threads-per-core time time-min "
    "account exclude nodelist qos reservation segment switches"
)
# These change what a job gets, or whether it is submitted, in ways that the rules do not follow.
NARROWING = _names(  # of them, those that cannot make a job fit a node that it is too large for
    "batch bb bbf consolidate-segments contiguous core-spec deadline distribution extra-node-info gres-flags licenses "
    "nodefile prefer reboot resv-ports spread-job spread-segments test-only thread-spec tmp use-min-nodes"
)
UNMODELLED = NARROWING | _names(
    "cluster-constraint clusters help mem-update overcommit resources tres-per-task usage version"
)
NO_EFFECT = _names(
    "acctg-freq begin chdir comment container container-id container-type context cpu-freq delay-boot "
    "dependency error export export-file extra get-user-env gid gpu-bind gpu-freq hold ignore-pbs input job-name "
    "kill-on-invalid-dep mail-type mail-user mcs-label mem-bind network nice no-kill no-requeue oom-kill-step "
    "open-mode output parsable priority profile propagate quiet requeue signal stepmgr tres-bind uid verbose "
    "wait wait-all-nodes wckey wrap"
)
PYXIS = _names(  # NVIDIA's container plugin adds these
    "container-entrypoint container-entrypoint-log container-env container-image container-mount-home "
    "container-mounts container-name container-readonly container-remap-root container-save container-workdir "
    "container-writable no-container-entrypoint no-container-mount-home no-container-remap-root"
)
_ALIASES = {"tasks-per-node": "ntasks-per-node", "ntasks-per-tres": "ntasks-per-gpu", "cluster": "clusters"}
_OPTIONAL_VALUE = _names("exclusive get-user-env nice no-kill oom-kill-step propagate resv-ports")
_NO_VALUE = _names(
    "consolidate-segments contiguous help hold ignore-pbs no-requeue overcommit oversubscribe parsable quiet reboot "
    "requeue spread-job spread-segments stepmgr test-only usage use-min-nodes verbose version wait"
) | (PYXIS - {f"container-{name}" for name in ("env", "image", "mounts", "name", "save", "workdir")})
_SHORT = {
    pair[0]: pair[2:]
    for pair in _names(
        "A=account a=array B=extra-node-info b=begin C=constraint c=cpus-per-task D=chdir d=dependency e=error "
        "F=nodefile G=gpus H=hold h=help i=input J=job-name k=no-kill L=licenses M=clusters m=distribution N=nodes "
        "n=ntasks O=overcommit o=output p=partition Q=quiet q=qos S=core-spec s=oversubscribe t=time V=version "
        "v=verbose W=wait w=nodelist x=exclude"
    )
}
OPTIONS = sorted(MODELLED | UNMODELLED | NO_EFFECT | _ALIASES.keys())
_RENAMED = {"workdir": "chdir", "share": "oversubscribe", "memory": "mem", "queue": "partition", "name": "job-name"}


@dataclass(frozen=True, slots=True)
class Directive:
    name: str  # the long name; empty for a placeholder that stands for a whole option
    value: str | None
    words: tuple[Word, ...]

    @property
    def line(self) -> int:
        return self.words[0].line


def read_directives(words: Sequence[Word]) -> tuple[list[Directive], list[Finding]]:
    remaining = iter(words)
    read = [item for word in remaining for item in _read_word(word, remaining)]
    return [each for each in read if isinstance(each, Directive)], [each for each in read if isinstance(each, Finding)]


def _read_word(word: Word, following: Iterator[Word]) -> Iterator[Directive | Finding]:
    text = word.text
    if text.startswith("--") and text != "--":
        yield _long(word, following)
    elif text.startswith("-") and text.strip("-"):
        yield from _short(word, following)
    elif fill(text, {}).names:
        yield Directive("", text, (word,))
    else:
        message = f"sbatch refuses this: {quoted(text)} is neither an option nor an option's value."
        fix = "Write options as --name=value, quote a value that has spaces, and start a comment with #."
        yield error("sbatch_syntax", message, fix, line=word.line)


def _long(word: Word, following: Iterator[Word]) -> Directive | Finding:
    typed, equals, value = word.text[2:].partition("=")
    names = [typed] if typed in OPTIONS or typed in PYXIS else [name for name in OPTIONS if name.startswith(typed)]
    if len(names) != 1:
        if not equals and names:
            next(following, None)  # its value, which needs no finding of its own
        return _unrecognised(typed, names, word.line)
    name = _ALIASES.get(names[0], names[0])
    if equals and name in _NO_VALUE:
        message = f"sbatch refuses this: --{name} takes no value."
        return error("sbatch_bad_value", message, f"Write --{name} alone.", line=word.line)
    return _with_value(name, value if equals else None, word, following)


def _short(word: Word, following: Iterator[Word]) -> Iterator[Directive | Finding]:
    for column, letter in enumerate(word.text[1:], 2):
        name = _SHORT.get(letter)
        if name is None:
            message = f"sbatch refuses this: it has no option {quoted('-' + letter)}."
            yield error("sbatch_unknown_option", message, "A long option starts with two dashes.", line=word.line)
            return
        if name not in _NO_VALUE:
            yield _with_value(name, word.text[column:] or None, word, following)
            return
        yield Directive(name, None, (word,))


def _with_value(name: str, value: str | None, word: Word, following: Iterator[Word]) -> Directive | Finding:
    if value is not None or name in _NO_VALUE or name in _OPTIONAL_VALUE:
        return Directive(name, value, (word,))
    second = next(following, None)  # even from the next line
    if second is None:
        message = f"sbatch refuses this: --{name} needs a value."
        return error("sbatch_bad_value", message, f"Write --{name}=VALUE, or remove it.", line=word.line)
    return Directive(name, second.text, (word, second))


def _unrecognised(typed: str, names: list[str], line: int) -> Finding:
    shown = quoted(f"--{typed}")
    if names:
        fix = f"Write it in full: {listed([f'--{name}' for name in names[:6]], 'or')}."
        if sum(name not in OPTIONS_SINCE for name in names) == 1:
            return warning("slurm_releases_differ", f"{shown} is ambiguous in newer releases only.", fix, line=line)
        return error("sbatch_ambiguous_option", f"sbatch refuses this: {shown} is short for several.", fix, line=line)
    near = [_RENAMED[typed]] if typed in _RENAMED else difflib.get_close_matches(typed[:40].lower(), OPTIONS, 1, 0.75)
    fix = f"Did you mean --{near[0]}?" if near else "Remove it, unless a plugin of your site adds it."
    return error("sbatch_unknown_option", f"sbatch refuses this: it has no option {shown}.", fix, line=line)
