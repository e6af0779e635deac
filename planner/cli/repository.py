"""The files of a check: those that are named, and those in directories that may hold a workload."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from planner.cli.output import read_file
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
_PATCH_LISTS = ("patches", "patchesStrategicMerge")


@dataclass
class File:
    path: str  # as the user would type it; "-" for standard input
    is_named: bool
    text: str = ""
    problem: BadInput | None = None
    objects: list[Map] = field(default_factory=list)
    passed_over: str = ""  # why, where that is worth saying


def gather(paths: Sequence[str], is_excluded: Callable[[Path], bool]) -> list[File]:
    """In a directory, what is no manifest, script or cluster config is left out."""
    files: dict[str, File] = {}
    for path in paths:
        is_folder = path != "-" and Path(path).is_dir()
        for each in map(str, _walk(Path(path), is_excluded)) if is_folder else [path]:
            file = File(each, not is_folder)
            if _read(file, is_alone=len(paths) == 1 and not is_folder) or file.is_named:
                files.setdefault(os.path.realpath(each), file)
    for patch in {patch for file in files.values() for patch in _patches(file)} & files.keys():
        if not files[patch].is_named:
            files[patch] = File(files[patch].path, False, passed_over="a Kustomize patch; check `kustomize build`")
    return list(files.values())


def _walk(folder: Path, is_excluded: Callable[[Path], bool]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=_unreadable):
        own = (name for name in folders if not name.startswith(".") and name not in _OTHERS_FOLDERS)
        folders[:] = sorted(name for name in own if not is_excluded(Path(parent, name)))
        paths = (Path(parent, name) for name in sorted(names) if _DATA.search(name) or _SCRIPT.search(name))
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
            file.passed_over = "an unrendered template; render it, and check the output"
        return code != "not_a_manifest" and "apiVersion" in file.text  # a broken manifest must not pass
    return True


def _patches(file: File) -> Iterator[str]:
    if Path(file.path).stem.lower() == "kustomization":
        lists = (found.get(key) for found in file.objects for key in _PATCH_LISTS)
        for entry in (entry for each in lists if isinstance(each, list) for entry in each):
            name = entry.get("path") if isinstance(entry, dict) else entry
            if isinstance(name, str) and name.isprintable():
                yield os.path.realpath(Path(file.path).parent / name)
