"""A repository's nodefit.toml: the options that its checks share."""

import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from planner.cli.output import read_file
from planner.cli.rendering import CHART, Release
from planner.formats.llm_config.reader import config_values
from planner.formats.text import clean
from planner.services.checks.question import CheckQuestion
from planner.services.questions import Question
from planner.sizing.errors import BadInput

NAMES = ("nodefit.toml", ".nodefit.toml")
_NOT_SETTINGS = ("text", "beside", "inventory")


class _Own(Question):
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    strict: bool = False
    helm: tuple[Release, ...] = ()


@dataclass(frozen=True)
class CheckConfig:
    folder: Path = Path()
    fields: dict[str, Any] = field(default_factory=dict)  # of the question
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    strict: bool = False
    helm: tuple[Release, ...] = ()


class Configs:
    """Each file takes the nearest config above it, within its repository, unless one is named."""

    def __init__(self, named: str | None) -> None:
        self._named = _read(Path(named).absolute()) if named else None
        self._by_folder: dict[Path, CheckConfig] = {}

    def of(self, path: str | Path) -> CheckConfig:
        return self._named or self._in(Path(path).resolve().parent)

    def _in(self, folder: Path) -> CheckConfig:
        if folder not in self._by_folder:
            own = next((folder / name for name in NAMES if (folder / name).is_file()), None)
            is_top = (folder / ".git").exists() or folder == folder.parent
            self._by_folder[folder] = _read(own) if own else CheckConfig() if is_top else self._in(folder.parent)
        return self._by_folder[folder]

    def releases_of(self, chart: Path) -> list[Release]:
        return [each for each in self.of(chart / CHART).helm if Path(each.chart) == chart.resolve()]

    def is_excluded(self, path: Path) -> bool:
        config, whole = self.of(path), path.resolve()
        own = whole.relative_to(config.folder) if whole.is_relative_to(config.folder) else path
        patterns = [pattern.removeprefix("./").rstrip("/") for pattern in config.exclude]
        return any(fnmatch(part.as_posix(), pattern) for part in (own, *own.parents[:-1]) for pattern in patterns)


def with_configs_read(models: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A value that ends in .json names a model's config, from this folder."""
    files = {
        name: value for name, value in models.items() if isinstance(value, str) and value.lower().endswith(".json")
    }
    return models | {name: config_values(read_file(str(folder / value))) for name, value in files.items()}


def _from_folder(release: Release, folder: Path) -> Release:
    chart, values = (folder / release.chart).resolve(), [folder / each for each in release.values]
    if missing := next((each for each in (chart / CHART, *values) if not each.is_file()), None):
        raise BadInput(f"There is no file {missing}. The paths under [[helm]] are from this file's folder.")
    return release.model_copy(update={"chart": str(chart), "values": tuple(map(str, values))})


def _read(path: Path) -> CheckConfig:
    try:
        stated = tomllib.loads(clean(read_file(str(path))))
        own = _Own.read({name: stated.pop(name) for name in _Own.model_fields if name in stated})
        if misplaced := next((name for name in _NOT_SETTINGS if name in stated), None):
            raise BadInput(f"{misplaced} is not a setting. Give it on the command line.")
        if isinstance(stated.get("models"), dict):
            stated["models"] = with_configs_read(stated["models"], path.parent)
        releases = tuple(_from_folder(each, path.resolve().parent) for each in own.helm)
        CheckQuestion.read({**stated, "text": ""})
    except (tomllib.TOMLDecodeError, BadInput) as error:
        raise BadInput(f"In {path}: {error}", "config") from None
    return CheckConfig(path.resolve().parent, stated, own.ignore, own.exclude, own.strict, releases)
