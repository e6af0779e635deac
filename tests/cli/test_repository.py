"""`nodefit check` as the gate of a repository."""

import json
import re
import shlex
import time
from dataclasses import dataclass

import httpx2
import pytest
import yaml
from knox.models import AuthToken
from typer.testing import CliRunner

from planner.cli.app import application
from planner.services.checks.question import CheckQuestion
from tests.conftest import ROOT
from tests.manifests.samples import GPU, TYPE, as_text, case, pod, resource

pytestmark = pytest.mark.django_db
ON_G5 = {"nodeSelector": {TYPE: "g5.12xlarge"}}
GOOD, WARNED, TOO_BIG = (as_text(pod(limits={GPU: count}, **ON_G5)) for count in (1, 4, 5))
WARNED_LINE = WARNED.splitlines().index(f"        {GPU}: 4") + 1


@dataclass
class Done:
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Writes files into a repository, and checks there."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")  # so that the command's own is undone
    monkeypatch.delenv("NODEFIT_URL", raising=False)

    def checked(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        result = CliRunner().invoke(application("check"), ["check", *arguments], catch_exceptions=False)
        return Done(result.exit_code, result.stdout, result.stderr)

    return checked


def verdicts(done):
    return {each["file"]: each.get("fits", "bad input") for each in json.loads(done.out)}


OTHER_FILES = {
    "service.yaml": as_text(resource("Service", {}, api="v1")),
    "empty.yml": "",
    "values.yaml": case("helm-values.yaml"),
    "package.json": '{"kind": 3',
    "compose.yaml": "services: {a: {image: b}}",
    "stack.yaml": "Resources:\n  Batch:\n    Properties:\n      ComputeResources:\n        InstanceType: a\n",
    "setup.sh": "#!/bin/bash\necho",
    "binary.json": b"\xff\x00\xfd" * 9 + b"\x81" * 99,
    ".github/pod.yaml": TOO_BIG,
    "node_modules/pod.yaml": TOO_BIG,
    "chart/pod.yaml": "apiVersion: v1\nkind: Pod\n{{- if .Values.a }}\n",
    "part/kustomization.yaml": "kind: Component\npatches: [{path: more.yaml}]",
    "part/more.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: {replicas: 2}",
}


def test_a_directory_gives_its_workloads_and_passes_over_the_rest(run):
    script = (ROOT / "examples/train.sbatch").read_text()
    files = {"a/pod.yml": GOOD.encode("utf-16"), "train.sh": script, **OTHER_FILES}
    done = run(files, ".", "--json", "--instance-type", "p5.48xlarge")
    assert (done.status, verdicts(done)) == (0, {"a/pod.yml": True, "train.sh": True})
    assert [line.split("'")[1] for line in done.err.splitlines()] == ["chart/pod.yaml"]


STATUSES = {
    "one that does not fit": (TOO_BIG, 1),
    "a broken manifest": (GOOD + "  - : [", 2),
    "a template of a pod": ("apiVersion: v1\nkind: Pod\n{% if a %}\nspec: {containers: []}", 3),
    "a request that cannot be read": (as_text(resource("Other", {"limits": {GPU: 1}})), 3),
}


@pytest.mark.parametrize(("text", "status"), STATUSES.values(), ids=STATUSES)
def test_the_worst_file_sets_the_status(run, text, status):
    assert run({"good.yaml": GOOD, "other.yaml": text}, ".").status == status


def test_a_directory_with_no_workload_has_no_verdict(run):
    done = run(OTHER_FILES, ".")
    assert (done.status, done.out, "No file holds a workload" in done.err) == (3, "", True)


@pytest.mark.parametrize(
    "name", ["resource-quota.yaml", "kueue-over-quota.yaml", "nodepool-limit.yaml", "trainjob-merge.yaml"]
)
def test_quotas_pools_and_runtimes_count_for_other_files(run, name):
    files = {f"{index}/object.yaml": as_text(each) for index, each in enumerate(yaml.safe_load_all(case(name)))}
    (whole,) = json.loads(run({"whole/all.yaml": case(name)}, "whole", "--json").out)
    (apart,) = json.loads(run(files, *files, "--json").out)
    assert (apart["fits"], apart["summary"]) == (False, whole["summary"])


def test_of_two_quotas_with_one_name_the_nearest_counts(run):
    def quota(gpus):
        return as_text(resource("ResourceQuota", {"hard": {f"requests.{GPU}": gpus}}, api="v1"))

    files = {"dev/quota.yaml": quota(0), "dev/pod.yaml": GOOD, "prod/quota.yaml": quota(8), "prod/a/pod.yaml": GOOD}
    assert verdicts(run(files, ".", "--json")) == {"dev/pod.yaml": False, "prod/a/pod.yaml": True}


IGNORES = {
    "nothing": (WARNED, {}, (), 1),
    "the option": (WARNED, {}, ("--ignore", "other,shm_small"), 0),
    "a comment for the file": (f"# nodefit: ignore=other, shm_small\r\n{WARNED}", {}, (), 0),
    "a comment on its line": (WARNED.replace("gpu: 4", "gpu: 4  # nodefit: ignore shm_small"), {}, (), 0),
    "a comment on another line": (WARNED.replace("kind: Pod", "kind: Pod  # nodefit: ignore shm_small"), {}, (), 1),
    "the config": (WARNED, {"nodefit.toml": 'ignore = ["shm_small"]'}, (), 0),
}


@pytest.mark.parametrize(("text", "more", "arguments", "status"), IGNORES.values(), ids=IGNORES)
def test_an_ignored_warning_is_not_shown_and_passes_strict(run, text, more, arguments, status):
    done = run({"pod.yaml": text, **more}, "pod.yaml", "--strict", *arguments)
    assert (done.status, "[shm_small]" in done.out) == (status, bool(status))


def test_ignoring_changes_no_verdict_and_hides_no_error(run):
    done = run({"a.yaml": TOO_BIG}, "a.yaml", "--ignore", "insufficient_resource")
    assert (done.status, "[insufficient_resource]" in done.out) == (1, True)
    done = run({"b.yaml": as_text(pod())}, "b.yaml", "--ignore", "instance_type_missing", "--format", "github")
    assert (done.status, "title=verdict::No verdict" in done.out) == (3, True)


def test_the_config_gives_the_type_variables_and_exclusions_and_options_win(run):
    config = '\ufeffinstance_type = "g5.xlarge"\r\nexclude = ["old/"]\r\n[variables]\r\nGPUS = 1\r\nCPUS = 1\r\n'
    text = as_text(pod({"cpu": "${CPUS}"}, {GPU: "${GPUS}"}))
    files = {"nodefit.toml": config, "jobs/pod.yaml": text, "old/a/pod.yaml": TOO_BIG}
    assert [run(files, *more).status for more in (["."], ["jobs/pod.yaml"], [".", "--var", "GPUS=4"])] == [0, 0, 1]
    assert run({}, ".", "--var", "GPUS=4", "--instance-type", "g5.12xlarge").status == 0
    assert run({"ci.toml": "strict = true"}, "w.yaml", "--config", "ci.toml").status == 2
    assert run({"w.yaml": WARNED}, "w.yaml", "--config", "ci.toml").status == 1


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("instance_typ = 'a'", "Did you mean instance_type"),
        ("a = ", "line 1"),
        ("ignore = 'a'", "ignore"),
        ("text = 'a'", "text"),
    ],
)
def test_a_wrong_config_is_named(run, config, words):
    done = run({"nodefit.toml": config + "\n", "pod.yaml": GOOD}, ".")
    assert (done.status, "nodefit.toml" in done.err, words in done.err) == (2, True, True)


def test_one_line_a_finding(run):
    lines = run({"pod.yaml": WARNED}, ".", "--format", "line").out.splitlines()
    assert len(lines) == len(json.loads(run({}, "pod.yaml", "--json").out)["findings"])
    assert any(line.startswith(f"pod.yaml:{WARNED_LINE}: warning: /dev/shm") for line in lines)


def test_annotations_keep_a_files_name_as_text(run):
    done = run({"a,b:\n::error 5%.yaml": WARNED}, ".", "--format", "github", "--ignore", "catalogue_stale")
    (line,) = done.out.splitlines()
    assert line.startswith(f"::warning file=a%2Cb%3A%0A%3A%3Aerror 5%25.yaml,line={WARNED_LINE},title=shm_small::/dev")


def test_sarif_has_findings_and_bad_input_at_their_lines(run):
    files = {"my pod.yaml": WARNED, "broken.yaml": "apiVersion: v1\nkind: Pod\n\ta: b"}
    report = json.loads(run(files, ".", "--format", "sarif", "--ignore", "catalogue_stale").out)
    (only,) = report["runs"]
    places = [(each, each["locations"][0]["physicalLocation"]) for each in only["results"]]
    assert [
        (each["ruleId"], each["level"], at["artifactLocation"]["uri"], at["region"]["startLine"]) for each, at in places
    ] == [
        ("invalid_yaml", "error", "broken.yaml", 3),
        ("shm_small", "warning", "my%20pod.yaml", WARNED_LINE),
    ]
    assert (report["version"], len(only["tool"]["driver"]["rules"])) == ("2.1.0", 2)


def test_each_verdict_is_printed_once(run):
    script = (ROOT / "examples/train.sbatch").read_text()
    assert run({"a.yaml": GOOD, "b.sbatch": script}, ".", "--instance-type", "p5.48xlarge").out.count("Fits.") == 2


def test_the_pre_commit_hook_checks_the_repository(run):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert run({"a/pod.yaml": TOO_BIG}, *shlex.split(hook["entry"])[2:], *hook["args"]).status == 1


@pytest.mark.long
def test_a_runner_with_no_database_uses_the_servers_cluster(nodefit, live_server, user, tmp_path):
    env = {"NODEFIT_URL": live_server.url, "NODEFIT_TOKEN": AuthToken.objects.create(user)[1]}
    assert nodefit("cluster", "push", "prod", ROOT / "tests/cases/one-g5.json", env=env).returncode == 0
    done = nodefit("check", "-", "--cluster", "prod", stdin=as_text(pod(limits={GPU: 99})), env=env)
    assert (done.returncode, "== Pod example" in done.stdout) == (1, True), done.stderr
    planned = json.loads(nodefit("plan", "--cluster", "prod", "--gpus", 1, "--json", env=env).stdout)
    assert (planned["fits"], planned["cluster"]["name"]) == (True, "prod")
    refused = nodefit("check", "-", "--cluster", "prod", stdin=GOOD, env=env | {"NODEFIT_TOKEN": "wrong"})
    assert (refused.returncode, "refused NODEFIT_TOKEN" in refused.stderr) == (2, True)


def test_sarif_doubles_braces(run):
    text = (ROOT / "tests/cases/faults/sarif-braces.sbatch").read_text()
    results = json.loads(run({"a.sbatch": text}, ".", "--format=sarif", "--instance-type=g5.xlarge").out)["runs"][0][
        "results"
    ]
    words = " ".join(each["message"]["text"] for each in results)
    assert "{{" in words and not re.search(r"[{}]", re.sub(r"\{\{|\}\}", "", words))


def test_a_name_cannot_start_a_line_of_its_own(run):
    named = pod(limits={GPU: 1}, **ON_G5)
    named["metadata"]["name"] = "a\n::error::b"
    assert "\n::" not in run({"a.yaml": as_text(named), "b\n::error::c.yaml": GOOD}, ".").out


def test_github_gets_the_worst_ten_of_each_level_and_a_count_of_the_rest(run):
    files = {f"{kind}{number}.yaml": text for kind, text in (("a", WARNED), ("z", TOO_BIG)) for number in range(12)}
    lines = run(files, ".", "--format=github").out.splitlines()
    levels = [line.split()[0] for line in lines if line.startswith("::")]
    assert levels == ["::error"] * 10 + ["::warning"] * 10 + ["::notice"]
    assert "2 more errors and" in lines[20] and sum(": error: " in line for line in lines[21:]) == 2


def test_a_clusters_own_warnings_are_told_once_and_on_no_file(run):
    nodes = (ROOT / "tests/cases/one-g5.json").read_text()
    stray = json.dumps({"kind": "Pod", "metadata": {"name": "a"}, "spec": {"nodeName": "gone", "containers": []}})
    done = run(
        {"a.yaml": GOOD, "b.yaml": GOOD, "nodes.txt": f"{nodes}\n{stray}"},
        ".",
        "--format=github",
        "--inventory=nodes.txt",
    )
    assert "pods_on_unknown_nodes" not in done.out and done.err.count("not in the node list") == 1


def test_a_file_gets_only_the_shared_objects_that_can_bear_on_it(run, monkeypatch):
    def team(name):
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "a", "namespace": name}}
        job = pod(limits={GPU: 1}, **ON_G5)
        job["metadata"]["namespace"] = name
        hard = {f"requests.{GPU}": 0 if name == "team-77" else 1}
        return {f"{name}/quota.yaml": as_text(quota | {"spec": {"hard": hard}}), f"{name}/job.yaml": as_text(job)}

    sizes, read = [], CheckQuestion.read
    monkeypatch.setattr(CheckQuestion, "read", lambda fields: sizes.append(len(fields["beside"] or "")) or read(fields))
    done = run({name: text for number in range(80) for name, text in team(f"team-{number}").items()}, ".", "--json")
    assert [each["file"] for each in json.loads(done.out) if not each["fits"]] == ["team-77/job.yaml"]
    assert max(sizes) < 10 * 200  # a tenth of the quotas


@pytest.fixture
def busy_server(monkeypatch, api):
    """Gives the answers that are put in its list, in turn: a number is a 503 with that Retry-After."""
    answers, pauses = [], []
    fine = api.post("/api/v1/checks/", {"text": WARNED}).json()

    def request(*_, **__):
        if (pause := answers.pop(0)) is None:
            return httpx2.Response(200, json=fine)
        errors = [{"code": "busy", "detail": "Nodefit is busy.", "attr": None}]
        return httpx2.Response(503, json={"errors": errors}, headers={"Retry-After": str(pause)})

    monkeypatch.setattr(httpx2, "request", request)
    monkeypatch.setattr(time, "sleep", pauses.append)
    return answers, pauses


def test_a_busy_server_is_asked_again_when_it_says_and_the_results_in_hand_are_printed(run, busy_server, monkeypatch):
    monkeypatch.setenv("NODEFIT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("NODEFIT_TOKEN", "a")
    answers, pauses = busy_server
    answers += [5, 7, None, 100, 100]
    done = run(dict.fromkeys(("a.yaml", "b.yaml", "c.yaml"), WARNED), ".", "--cluster=a", "--format=sarif")
    results = json.loads(done.out)["runs"][0]["results"]
    unanswered = [
        each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        for each in results
        if each["ruleId"] == "unavailable"
    ]
    assert (done.status, unanswered, len(results) > 2) == (3, ["b.yaml", "c.yaml"], True)
    assert list(map(int, pauses)) == [5, 7, 100]
