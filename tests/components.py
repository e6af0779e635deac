"""Finds the real components that tests run against. A missing one skips the test, or fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("NODEFIT_COMPONENTS") or Path.home() / ".cache/nodefit")
IN_CI = os.environ.get("CI", "").lower() not in ("", "0", "false")
FULL = os.environ.get("NODEFIT_FULL") == "1"  # run every seeded case, not the part that CI runs


def missing(what):
    message = f"{what} is not installed. Run `make components`."
    if IN_CI:
        pytest.fail(message)
    pytest.skip(message)


def kube_bin():
    return os.environ.get("KUBE_BIN") or str(CACHE / "kube/bin")


def program(name):
    """The path of a program on PATH, among the Kubernetes tools, or in Debian's folders for servers."""
    folders = [
        kube_bin(),
        CACHE / "helm/bin",
        os.environ.get("PATH", ""),
        "/usr/sbin",
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(name)


def axe_script():
    """axe-core, the accessibility checker."""
    path = CACHE / "axe/node_modules/axe-core/axe.min.js"
    return path.read_text() if path.exists() else missing("axe-core")


def python_of(environment):
    """The interpreter of a package's own environment: "hyperpod" or "pcluster"."""
    path = CACHE / environment / "bin/python"
    return str(path) if path.exists() else missing(f"The {environment} environment")
