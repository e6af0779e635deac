"""The copy of the stored catalogue that each change writes beside a SQLite database.

The command and `nodefit.plan()` read it in place of `tables`: a script has not set Django up, or has for its own site.
"""

import json
import os
import sqlite3
import subprocess
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any

from planner.catalogue.configured import settings

_DUMP = "import django; django.setup(); from planner.catalogue.tables import dump; print(dump())"


def beside(database: Path) -> Path:
    return database.with_name("catalogue.json")


def write(database: Path, text: str) -> None:
    draft = beside(database).with_suffix(".new")
    draft.write_text(text)
    draft.replace(beside(database))


def is_behind(database: Path, stored_token: str | None) -> bool:
    return not beside(database).exists() or json.loads(beside(database).read_bytes())["token"] != stored_token


def token() -> str | None:
    found: str | None = _copy()["token"]
    return found


def regions() -> list[str]:
    return [name for name in _copy()["tables"] if name]


def read(region: str) -> tuple[str | None, dict[str, Any] | None]:
    copy = _copy()
    return copy["token"], copy["tables"][""] | copy["tables"].get(region, {}) if copy["token"] else None


def _copy() -> Any:
    database = settings().CATALOGUE_FILE
    if not database.exists():
        return {"token": None, "tables": {}}
    file = beside(database) if beside(database).exists() else database
    status = file.stat()
    return _loaded(file, status.st_ino, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _loaded(file: Path, *_: int) -> Any:
    if file.suffix == ".json":
        return json.loads(file.read_bytes())
    # A database that an earlier release left has no copy until a server starts on it.
    env = {"DJANGO_SETTINGS_MODULE": "planner.cli.settings", "NODEFIT_DATA_DIR": str(file.parent), "DATABASE_URL": ""}
    done = subprocess.run([sys.executable, "-P", "-c", _DUMP], env=os.environ | env, capture_output=True, text=True)
    if done.returncode:
        raise sqlite3.DatabaseError(done.stderr.rpartition(": ")[2].strip())
    return json.loads(done.stdout)
