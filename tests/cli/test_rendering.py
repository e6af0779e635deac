"""`nodefit check DIR` on overlays and charts, with the real kubectl and helm."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests import components
from tests.manifests.samples import CASES

RELEASE = '[[helm]]\nchart = "charts/infer"\nvalues = ["charts/infer/values-prod.yaml"]\n'


@pytest.fixture
def repo(tmp_path):
    return Path(shutil.copytree(CASES / "kubernetes/repo", tmp_path / "repo"))


@pytest.fixture
def check(nodefit):
    tools = os.pathsep.join(str(Path(components.program(name)).parent) for name in ("kubectl", "helm"))
    return lambda *args: nodefit("check", *args, env={"PATH": tools})


def errors(done):
    lines = (each.partition(": error: ") for each in done.stdout.splitlines() if ": error: " in each)
    return {"/".join(Path(place).parts[-2:]) for place, _, _ in lines}


def test_an_overlay_is_judged_whole_and_its_finding_points_to_the_patch(check, repo):
    done = check(repo, "--format", "line")
    assert (done.returncode, errors(done)) == (1, {"prod/patch.yaml:10"})


def test_a_base_is_not_judged_alone_and_a_named_patch_stands_for_its_overlay(check, repo):
    listed = json.loads(check(repo / "apps", "--json").stdout)
    assert {Path(each["file"]).parent.name: each["fits"] for each in listed} == {"dev": True, "prod": False}
    assert any(each.get("file", "").endswith("patch.yaml") for each in listed[1]["findings"])
    assert check(repo / "apps/embed/overlays/prod/patch.yaml").returncode == 1


def test_a_chart_is_rendered_with_the_values_that_the_config_names(check, repo):
    (repo / "nodefit.toml").write_text(RELEASE)
    done = check(repo / "charts", "--format", "line")
    assert (done.returncode, errors(done)) == (1, {"infer/values-prod.yaml:2"})
    (repo / "nodefit.toml").write_text(RELEASE.replace("prod", "absent"))
    done = check(repo / "charts")
    assert (done.returncode, "values-absent.yaml" in done.stderr) == (2, True)


def test_what_cannot_be_rendered_has_no_verdict(check, nodefit, repo):
    done = nodefit("check", repo, env={"PATH": str(repo)})
    assert (done.returncode, "It takes helm" in done.stderr, "kustomize or kubectl" in done.stderr) == (3, True, True)
    (repo / "charts/infer/templates/more.yaml").write_text('{{ required "give a token" .Values.token }}')
    done = check(repo / "charts")
    assert (done.returncode, "give a token" in done.stderr) == (3, True)
