"""The manual's examples run, and it keeps up with the code."""

import ast
import re
import subprocess
from pathlib import Path

import pytest

from planner.sizing import codes
from tests import components
from tests.every_code import listed_codes
from tests.servers import NODEFIT, ROOT, environment, nodefit_server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = [path for package in ("nodefit", "planner", "api") for path in (ROOT / package).rglob("*.py")]
EXAMPLES = [
    pytest.param(block, id=f"{page.name} {number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S), 1)
]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs an example beside a copy of examples/, with `nodefit` on the path and a server of its own."""
    components.program("curl")
    folder = tmp_path_factory.mktemp("docs")
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "nodefit").write_text(f'#!/bin/sh\nexec {" ".join(NODEFIT)} "$@"\n')
    (folder / "nodefit").chmod(0o755)
    env = environment(folder / "data")
    env["PATH"] = f"{folder}:{Path(NODEFIT[0]).parent}:{env['PATH']}"
    with nodefit_server(env, "--workers", 1) as server:

        def run(script):
            command = ["bash", "-e", "-o", "pipefail", "-c", script.replace("http://127.0.0.1:8000", server.url)]
            return subprocess.run(
                command, cwd=folder, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL
            )

        yield run


@pytest.mark.slow
@pytest.mark.parametrize("script", EXAMPLES)
def test_the_example_runs_as_written(shell, script):
    done = shell(script)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def codes_in_source():
    calls = (node for path in SOURCES for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call))
    for call in calls:
        makes_finding = isinstance(call.func, ast.Name) and call.func.id in ("error", "warning", "info")
        if makes_finding and isinstance(call.args[0], ast.Constant):
            yield call.args[0].value


def test_every_finding_code_is_listed_once_and_every_listed_code_exists():
    listed = listed_codes()
    source = "".join(path.read_text() for path in SOURCES)
    assert set(codes_in_source()) - set(listed) == set()
    assert [code for code in listed if f'"{code}"' not in source or listed.count(code) > 1] == []


def test_every_setting_is_listed():
    used = {name for path in SOURCES for name in re.findall(r'"(NODEFIT_[A-Z_]+)"', path.read_text())}
    assert used - set(re.findall(r"NODEFIT_[A-Z_]+", (ROOT / "docs/settings.md").read_text())) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_table_of_codes_has_each_listed_code_once():
    assert sorted(" ".join(codes._TABLE.values()).split()) == sorted(listed_codes())
