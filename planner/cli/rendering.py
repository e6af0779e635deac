"""Kustomize overlays and Helm charts, as their own tools render them."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import StringConstraints

from planner.cli.output import read_file
from planner.formats.text import clean, decode
from planner.formats.yaml_text import load_documents
from planner.services.questions import Question
from planner.sizing.errors import BadInput

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART = "Chart.yaml"
NOT_RENDERED = "not_rendered"  # the code of what gets no verdict for that
RENDER_SECONDS = 120  # a remote base is cloned first
_LONGEST_COMPLAINT = 400  # characters
_BASES = ("resources", "bases", "components")
_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902", "transformers", "replacements")
_Label = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9.-]{0,62}$")]


class Release(Question):
    """One `[[helm]]` of nodefit.toml. Its paths are from that file's folder."""

    chart: str
    values: tuple[str, ...] = ()
    name: _Label = "release"
    namespace: _Label | None = None


@dataclass(frozen=True)
class Kustomization:
    path: Path
    bases: tuple[Path, ...] = ()  # files and folders
    patches: tuple[Path, ...] = ()
    is_component: bool = False

    def parts(self, seen: set[Path] | None = None) -> Iterator[Path]:
        """The files that it is made of, those that have the last word first."""
        seen = set() if seen is None else seen
        seen.add(self.path.resolve())
        yield from (*reversed(self.patches), self.path)
        for base in reversed(self.bases):
            if not base.is_dir():
                yield base
            elif (inner := kustomization_in(base)) and inner.path.resolve() not in seen:
                yield from inner.parts(seen)


def _mapping_in(path: Path) -> dict[str, Any]:
    """Empty for a file that is broken, of which its own tool will tell."""
    try:
        return next((each for each in load_documents(clean(read_file(str(path)))) if isinstance(each, dict)), {})
    except BadInput:
        return {}


def kustomization_in(folder: Path) -> Kustomization | None:
    path = next((folder / name for name in KUSTOMIZATIONS if (folder / name).is_file()), None)
    if path is None:
        return None
    stated = _mapping_in(path)
    if "toolkit.fluxcd.io" in str(stated.get("apiVersion")):  # Flux's object of the same name
        return None

    def paths(keys: Sequence[str]) -> tuple[Path, ...]:
        entries = (entry for key in keys if isinstance(stated.get(key), list) for entry in stated[key])
        names = (each.get("path") if isinstance(each, dict) else each for each in entries)
        found = (os.path.normpath(folder / each) for each in names if isinstance(each, str) and each.isprintable())
        return tuple(Path(each) for each in found if os.path.exists(each))  # noqa: PTH110 - Path.exists raises on a long name

    return Kustomization(path, paths(_BASES), paths(_PATCHES), stated.get("kind") == "Component")


def is_library(chart: Path) -> bool:
    return _mapping_in(chart / CHART).get("type") == "library"


def built(overlay: Kustomization) -> str:
    tool = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
    return _output([*tool, str(overlay.path.parent.absolute())], "kustomize or kubectl")


def templated(release: Release) -> str:
    """Hooks are kept, since a hook's Job needs a node too. Tests are not."""
    options = [f"--values={Path(each).absolute()}" for each in release.values]
    options += [f"--namespace={release.namespace}"] if release.namespace else []
    return _output(
        ["helm", "template", release.name, str(Path(release.chart).absolute()), "--skip-tests", *options], "helm"
    )


def not_rendered(cause: str) -> BadInput:
    return BadInput(f"No verdict. {cause}", code=NOT_RENDERED)


def _output(command: list[str], needed: str) -> str:
    name = " ".join(command[:2])
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=RENDER_SECONDS, check=False
        )
    except OSError:
        raise not_rendered(
            f"It takes {needed} to render it. Put that on PATH, or exclude it in nodefit.toml."
        ) from None
    except subprocess.TimeoutExpired:
        raise not_rendered(
            f"`{name}` did not finish in {RENDER_SECONDS} seconds. Run it yourself to see why."
        ) from None
    if done.returncode:
        complaint = " ".join(done.stderr.decode(errors="replace").split())[:_LONGEST_COMPLAINT]
        raise not_rendered(f"`{name}` failed. Mend that, or exclude it in nodefit.toml. It says: {complaint}")
    return decode(done.stdout)
