"""The files of a check: those that are named, and those in directories that may hold a workload."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from planner.cli.output import read_file
from planner.cli.rendering import (
    CHART,
    KUSTOMIZATIONS,
    Kustomization,
    Release,
    built,
    is_library,
    kustomization_in,
    not_rendered,
    templated,
)
from planner.cli.source_lines import Sources
from planner.formats.cluster_config.reader import looks_like_cluster_config
from planner.formats.manifests.objects import load_objects, separate_json
from planner.formats.sbatch.script import looks_like_sbatch
from planner.formats.text import clean
from planner.formats.yaml_text import Map
from planner.sizing.errors import BadInput

_DATA = re.compile(r"\.(ya?ml|json)([.-](template|tpl|tmpl))?$", re.IGNORECASE)
_SCRIPT = re.compile(r"\.(sbatch|slurm|sh|bash|sub|batch|job)$", re.IGNORECASE)
_DIRECTIVE = re.compile(r"^[ \t]*#SBATCH\b", re.MULTILINE)
_OTHERS_FOLDERS = ("node_modules", "site-packages", "venv")
Releases = Callable[[Path], Sequence[Release]]  # those that nodefit.toml names, of a chart


@dataclass
class File:
    path: str  # as the user would type it; "-" for standard input
    is_named: bool
    text: str = ""
    problem: BadInput | None = None
    objects: list[Map] = field(default_factory=list)
    passed_over: str = ""  # why, where that is worth saying
    sources: Sources | None = None  # where it was rendered
    namespace: str | None = None  # of its Helm release


def gather(paths: Sequence[str], is_excluded: Callable[[Path], bool], releases_of: Releases) -> list[File]:
    """In a directory, what is no manifest, script or cluster config is left out. Overlays and charts are rendered."""
    files: dict[str, File] = {}
    overlays: dict[Path, Kustomization] = {}
    charts: dict[Path, Path] = {}
    for path in paths:
        is_folder = path != "-" and Path(path).is_dir()
        for each in _walk(Path(path), is_excluded) if is_folder else [Path(path)]:
            if each.name == CHART and each.is_file():
                charts[each.parent.resolve()] = each.parent
            elif path != "-" and (overlay := _overlay_for(each, is_named=not is_folder)):
                overlays[overlay.path.resolve()] = overlay
            else:
                file = File(str(each) if is_folder else path, not is_folder)
                if _read(file, is_alone=len(paths) == 1 and not is_folder) or file.is_named:
                    files.setdefault(os.path.realpath(each), file)
    parts = {key: list(each.parts()) for key, each in overlays.items()}
    used = {part.resolve() for key, own in parts.items() for part in own if part.resolve() != key}
    rendered = [
        _rendered(each.path, partial(built, each), parts[key])
        for key, each in overlays.items()
        if not each.is_component and (key not in used or used >= overlays.keys())
    ]
    for chart in charts.values():
        rendered += _of_chart(chart, releases_of(chart))
    return [*(file for key, file in files.items() if file.is_named or Path(key) not in used), *rendered]


def _overlay_for(path: Path, is_named: bool) -> Kustomization | None:
    """A patch is never judged alone: one that is named stands for its overlay."""
    if path.name in KUSTOMIZATIONS:
        return kustomization_in(path.parent)
    near = (
        filter(None, map(kustomization_in, (path.parent, path.parent / os.pardir)))
        if is_named and path.is_file()
        else ()
    )
    return next((each for each in near if path.resolve() in map(Path.resolve, each.patches)), None)


def _of_chart(chart: Path, releases: Sequence[Release]) -> Iterator[File]:
    for release in releases or (() if is_library(chart) else [Release(chart=str(chart))]):
        values = [Path(os.path.relpath(each)) for each in reversed(release.values)]
        path = values[0] if values else chart / CHART
        file = _rendered(path, partial(templated, release), [*values, chart / "values.yaml"], chart)
        file.namespace = release.namespace
        yield file


def _rendered(path: Path, render: Callable[[], str], parts: Sequence[Path], chart: Path | None = None) -> File:
    file = File(str(path), False)
    try:
        file.text = render()
        file.objects = load_objects(clean(file.text))
    except BadInput as problem:
        is_empty = problem.problems[0].code == "not_a_manifest"
        file.problem, file.passed_over = (None, "it renders to nothing") if is_empty else (problem, "")
    file.sources = Sources(file.text, parts, chart)
    return file


def _walk(folder: Path, is_excluded: Callable[[Path], bool]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=_unreadable):
        if CHART in names:  # all else in a chart is for Helm to read
            folders[:], names = [], [CHART]
        own = (name for name in folders if not name.startswith(".") and name not in _OTHERS_FOLDERS)
        folders[:] = sorted(name for name in own if not is_excluded(Path(parent, name)))
        wanted = (
            name for name in sorted(names) if _DATA.search(name) or _SCRIPT.search(name) or name in KUSTOMIZATIONS
        )
        paths = (Path(parent, name) for name in wanted)
        yield from (path for path in paths if path.is_file() and not is_excluded(path))


def _unreadable(error: OSError) -> None:
    raise BadInput(f"Cannot read {error.filename}: {error.strerror}.")


def _read(file: File, is_alone: bool) -> bool:
    """Whether it is one to check, or to tell of."""
    try:
        file.text = read_file(file.path)
    except BadInput as problem:
        file.problem = problem
        return problem.problems[0].code != "not_text"
    if is_alone or _SCRIPT.search(file.path) or looks_like_sbatch(file.text):
        return bool(_DIRECTIVE.search(file.text.replace("\r", "\n")))
    if looks_like_cluster_config(file.text):
        return "SlurmQueues" in file.text  # CloudFormation's templates have ComputeResources too
    if "kind" not in file.text:
        return False
    try:
        file.objects = load_objects(separate_json(clean(file.text)))
    except BadInput as problem:
        code = problem.problems[0].code
        if code == "unrendered_template" and not file.is_named:
            if "containers" in file.text or "resources" in file.text:
                file.problem = not_rendered(
                    "It is a template, of no chart. Check it rendered, and exclude it in nodefit.toml."
                )
            else:
                file.passed_over = "an unrendered template with no pod in it"
        return code != "not_a_manifest" and "apiVersion" in file.text  # a broken manifest must not pass
    return True
