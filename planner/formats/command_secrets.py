"""Tokens, keys and passwords in a command line. Each gives way to a variable, so that no address or file holds it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from planner.sizing.findings import Finding, warning
from planner.sizing.wording import listed

# The last word or two of a variable or a flag. A tokenizer's own tokens are no secrets.
_SECRET_NAME = re.compile(
    r"(?:\w*_)?(?:\w*TOKEN|SECRET|\w*PASSWORD|PASSWD|API_?KEY|(?:ACCESS|SECRET|PRIVATE|LICENSE|WANDB|NGC)_KEY(?:_ID)?)"
)
_OF_A_TOKENIZER = re.compile(
    r"(?:\w*_)?(?:[BE]OS|EO[DT]|PAD|UNK|SEP|CLS|MASK|STOP|START|END|IMAGE|VIDEO|AUDIO|SPECIAL|PLACEHOLDER|INSTANCE|CLASS"
    r"|INITIALIZER|PER|FIRST|NEXT|LAST|NEW|MAX|MIN|NUM|USE)_?TOKEN"
)
_NO_SECRET = re.compile(r"(?i)true|false|none|null|empty|dummy|\d{1,6}|[-/~<$`].*|\./.*|.*\$[({A-Z_].*")
_VALUE = r"""(?P<value>'[^'\n]*'|"[^"\n]*"|[^\s'";&|()<>`]+)"""
_NAMED = re.compile(
    rf"(?:(?<![\w-])--(?P<flag>[\w.-]{{1,60}})(?:=|(?:[ \t]|\\\n)+)|\b(?P<variable>\w{{1,60}})=)(?={_VALUE})"
)
# Secrets that show what they are, by their makers' own prefixes, or by where they stand.
_SHAPES = {
    "HF_TOKEN": r"\b(hf_[A-Za-z0-9]{20,})",
    "AWS_ACCESS_KEY_ID": r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b",
    "GITHUB_TOKEN": r"\b(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})",
    "GITLAB_TOKEN": r"\b(glpat-[\w-]{20,})",
    "NGC_API_KEY": r"\b(nvapi-[\w-]{20,})",
    "WANDB_API_KEY": r"\bwandb login (?:--\S+ )*['\"]?(\w[\w-]{19,})",
    "API_KEY": r"(?<![\w-])(sk-[\w-]{20,})",
    "BEARER_TOKEN": r"\b(?i:bearer) +([\w.~+/-]{8,}=*)",
    "URL_PASSWORD": r"://[^\s/:@'\"]{0,200}:([^\s/@'\"$][^\s/@'\"]{0,200})@",
}
_QUOTING = re.compile(r"""\\.|'[^']*'?|"(?:\\.|[^"\\])*"?|(?<!\S)#[^\n]*""", re.DOTALL)
_REFERENCE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


@dataclass(frozen=True, slots=True)
class Secret:
    variable: str
    value: str
    start: int
    end: int


def secrets_in(line: str) -> list[Secret]:
    """In order. Two that would share a variable get one each."""
    found: list[Secret] = []
    values: dict[str, str] = {}
    for each in sorted(_candidates(line), key=lambda each: (each.start, -each.end)):
        if not found or each.start >= found[-1].end:
            names = (f"OTHER{number or ''}_{each.variable}" for number in range(len(values)))
            name = next(n for n in (each.variable, *names) if values.setdefault(n, each.value) == each.value)
            found.append(Secret(name, each.value, each.start, each.end))
    return found


def _candidates(line: str) -> Iterator[Secret]:
    for found in _NAMED.finditer(line):
        name, value = re.sub(r"\W", "_", found["flag"] or found["variable"]).upper(), found["value"]
        bare = value.strip("'\"")
        is_literal = bare and (not _NO_SECRET.fullmatch(bare) or (value[0] == "'" and "$" in bare[1:]))
        if _is_secret_name(name) and is_literal:
            is_own = found["variable"] == name
            shape = None if is_own else next((key for key, each in _SHAPES.items() if re.fullmatch(each, bare)), None)
            yield Secret(shape or re.sub(r"^(?=\d)", "_", name), bare, *found.span("value"))
    for name, shape in _SHAPES.items():
        yield from (Secret(name, found[1], *found.span(1)) for found in re.finditer(shape, line))


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name)) and not _OF_A_TOKENIZER.fullmatch(name)


def without_secrets(line: str) -> str:
    """Each reference is quoted for the place where it stands, so the shell gives the program the same words."""
    quotes = [found.span() for found in _QUOTING.finditer(line)]
    text = line
    for each in reversed(secrets_in(line)):
        around = next((line[start] for start, end in quotes if start < each.start < end), "")
        reference = {"'": f"'\"${each.variable}\"'", '"': f"${{{each.variable}}}"}.get(around, f'"${each.variable}"')
        text = text[: each.start] + reference + text[each.end :]
    return text


def secret_variables(line: str) -> tuple[str, ...]:
    """Those that the line reads and does not itself fill in."""
    read = dict.fromkeys(plain or braced for plain, braced in _REFERENCE.findall(line))
    own = [name for name in read if re.search(rf"""\b{name}=(?!['"]*\$\{{?{name}\b)""", line)]
    return tuple(name for name in read if _is_secret_name(name) and name not in own)


def secret_name(job_name: str) -> str:
    return f"{job_name}-secrets"


def secret_findings(line: str | None, job_name: str | None = None, namespace: str | None = None) -> tuple[Finding, ...]:
    """`job_name` is for Kubernetes."""
    if not (names := secret_variables(line or "")):
        return ()
    message = f"The command reads {listed(names)} from its environment. Nodefit keeps no secret in a plan."
    fix = f"Run `export {' '.join(f'{name}=…' for name in names)}` before sbatch, which passes it on."
    if job_name:
        secret = secret_name(job_name) + (f" -n {namespace}" if namespace else "")
        values = " ".join(f"--from-literal={name}=…" for name in names)
        fix = f"The pod starts only once its Secret exists: `kubectl create secret generic {secret} {values}`."
    return (warning("command_needs_secret", message, fix),)
