"""The results of a check, for people, for editors, for GitHub and for code scanners."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import typer

from planner.cli import output
from planner.cli.answers import say_gates, say_plan, say_total
from planner.cli.launch_text import say_resource
from planner.cli.rendering import NOT_RENDERED
from planner.cli.source_lines import Located
from planner.services.checks.files import CheckAnswer
from planner.services.checks.manifest import KubernetesWorkload
from planner.services.parallelcluster.resource_plans import ComputeResourcePlan
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, Severity
from planner.sizing.wording import counted, listed

Result = tuple[str, CheckAnswer | BadInput]  # with its file's path
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_ERROR_LINE = re.compile(r"Line (\d+)")
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})  # GitHub's escapes
_IN_SARIF = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})  # no links, no placeholders
_GITHUB_SHOWS = 10  # errors of a step, and as many warnings
UNAVAILABLE = "unavailable"  # the code of a file that the server did not answer for
NO_VERDICT = (UNAVAILABLE, NOT_RENDERED)
_IN_PROPERTY = {**_IN_MESSAGE, ord(":"): "%3A", ord(","): "%2C"}


def _findings(results: Sequence[Result], with_info: bool = False) -> Iterator[tuple[str, Finding]]:
    """A file that does not pass always has one. Without notes, the cluster's own warnings are left out too."""
    for path, result in results:
        if isinstance(result, BadInput):
            for each in result.problems:
                line = _ERROR_LINE.match(each.message)
                severity: Severity = "warning" if each.code in NO_VERDICT else "error"
                yield path, Finding(severity, each.code, each.message, line=int(line[1]) if line else None)
            continue
        of_cluster = result.cluster.findings if result.cluster and not with_info else ()
        own = [each for each in result.findings if each not in of_cluster]
        if not result.fits and all(each.severity == "info" for each in own):
            yield path, Finding("warning" if result.fits is None else "error", "verdict", result.summary)
        yield from ((getattr(each, "path", path), each) for each in own if with_info or each.severity != "info")


def _words(finding: Finding) -> str:
    return f"{finding.message} {finding.fix}".strip()


def _line(path: str, finding: Finding) -> str:
    return f"{path}:{finding.line or 1}: {finding.severity}: {_words(finding)} [{finding.code}]"


def say_lines(results: Sequence[Result]) -> None:
    for path, each in _findings(results, with_info=True):
        output.say(_line(path, each))


def say_annotations(results: Sequence[Result]) -> None:
    """GitHub shows only the first few of each level, so files that do not pass come first, and the rest are counted."""
    ordered = sorted(results, key=lambda each: isinstance(each[1], BadInput) or not each[1].fits, reverse=True)
    found, left_out = sorted(_findings(ordered), key=lambda each: each[1].severity != "error"), []
    seen = Counter[str]()
    for path, each in found:
        seen[each.severity] += 1
        if seen[each.severity] > _GITHUB_SHOWS:
            left_out.append(f"nodefit: {_line(path, each)}")
            continue
        place = "" if path == "-" else f"file={_from_here(path).translate(_IN_PROPERTY)},line={each.line or 1},"
        output.say(f"::{each.severity} {place}title={each.code}::{_words(each).translate(_IN_MESSAGE)}")
    if more := [counted(n - _GITHUB_SHOWS, f"more {level}") for level, n in seen.items() if n > _GITHUB_SHOWS]:
        output.say(f"::notice title=Nodefit::This step's log lists {listed(more)}.")
    for line in left_out:
        output.say(line)
    _say_of_cluster(results)


def _say_of_cluster(results: Sequence[Result]) -> None:
    """Once, since they are no fault of any file."""
    clusters = (result.cluster for _, result in results if not isinstance(result, BadInput) and result.cluster)
    for words in dict.fromkeys(_words(f) for each in clusters for f in each.findings if f.severity != "info"):
        typer.echo(output.printable(f"nodefit: {words}"), err=True)


def _from_here(path: str) -> str:
    """GitHub matches paths from the repository's root, where a step runs."""
    whole = Path(path).absolute()
    return (whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else Path(path)).as_posix()


def say_sarif(results: Sequence[Result]) -> None:
    found = list(_findings(results))
    rules = [{"id": code} for code in sorted({each.code for _, each in found})]
    run = {
        "tool": {"driver": {"name": "Nodefit", "version": version("nodefit"), "rules": rules}},
        "results": [_sarif_result(path, each) for path, each in found],
    }
    typer.echo(json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2))
    _say_of_cluster(results)


def _sarif_result(path: str, finding: Finding) -> dict[str, Any]:
    place = {
        "artifactLocation": {"uri": quote(os.fsencode(_from_here(path)))},
        "region": {"startLine": finding.line or 1},
    }
    return {
        "ruleId": finding.code,
        "level": finding.severity,
        "message": {"text": _words(finding).translate(_IN_SARIF)},
        "locations": [{"physicalLocation": place}],
    }


def say_json(results: Sequence[Result], as_list: bool = True) -> None:
    """One named file gives the API's answer; more give a list of those, each with its `file`."""
    bodies = [
        output.error_body(result.problems) if isinstance(result, BadInput) else result.model_dump(mode="json")
        for _, result in results
    ]
    for (_, result), body in zip(results, bodies, strict=True):
        if not isinstance(result, BadInput):
            for owner, data in zip((result, *result.workloads), (body, *body["workloads"]), strict=True):
                for finding, shown in zip(owner.findings, data["findings"], strict=True):
                    shown |= {"file": finding.path} if isinstance(finding, Located) else {}
    named = [{"file": path, **body} for (path, _), body in zip(results, bodies, strict=True)]
    typer.echo(json.dumps(named if as_list else bodies[0], indent=2))


def say_text(results: Sequence[Result]) -> None:
    for path, result in results:
        name = "standard input" if path == "-" else path
        if isinstance(result, BadInput):
            typer.echo(output.printable(f"nodefit: {name}: {result}"), err=True)
        else:
            _say_answer(name, result)


def _say_answer(name: str, answer: CheckAnswer) -> None:
    output.say(f"{name}: {answer.summary}", bold=True)
    if not answer.is_one_verdict or answer.format == "parallelcluster":
        say_gates(answer.gates)
    if answer.adds_up:
        say_total(answer.total)
    output.say_findings(answer.file_findings)
    for workload in answer.workloads:
        output.say()
        is_told = workload.summary == answer.summary
        if isinstance(workload, ComputeResourcePlan):
            say_resource(workload)
        elif isinstance(workload, KubernetesWorkload):
            output.say(" ".join(filter(None, ("==", workload.kind, workload.name, workload.role))))
            say_plan(workload, is_told=is_told)
        else:
            say_plan(workload.model_copy(update={"script": None}), is_told=is_told)
    for text in (answer.slurm_conf, answer.gres_conf, answer.topology_conf, answer.diff):
        if text:
            output.say_block(f"\n{text.rstrip()}")
    output.say()


FORMATS: dict[str, Callable[[Sequence[Result]], None]] = {
    "text": say_text,
    "line": say_lines,
    "github": say_annotations,
    "sarif": say_sarif,
    "json": say_json,
}
