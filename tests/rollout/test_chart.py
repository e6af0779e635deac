"""The chart, on a real API server. No kubelet runs it: each container's command is started here, with its variables."""

import base64
import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
import yaml

from tests import components, servers
from tests.clusters.samples import ALLOCATABLE, TYPE_LABEL
from tests.oracles.kube import KubeOracle
from tests.rollout.test_admission import deployment
from tests.servers import ROOT, wait_for

CHART = ROOT / "deploy/helm/nodefit"
EVERYTHING = (
    "url=https://nodefit.example.com,ingress.enabled=true,push.enabled=true,webhook.enabled=true,cluster.name=prod"
)
WORKLOADS = ("Deployment", "Job", "CronJob")
SERVICE = "nodefit.nodefit.svc"
MAKE_TOKEN = (
    "from planner.services.tokens import *; "
    "print(make_token(NewToken(scope='push', cluster_name='prod'), User.objects.create_user('platform')))"
)
pytestmark = pytest.mark.slow


def helm(*words):
    done = subprocess.run([components.program("helm"), *map(str, words)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def rendered(settings):
    text = helm("template", "nodefit", CHART, "--namespace=nodefit", *(["--set", settings] if settings else []))
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}


def pod_of(found):
    spec = found["spec"]
    return spec.get("jobTemplate", found)["spec"]["template"]["spec"]


class Installed:
    """Stands in for the kubelet and the cluster's DNS. Only folders, ports and the Service's address are changed."""

    def __init__(self, kube, stack, folder):
        self.kube, self.stack, self.folder, self.objects = kube, stack, folder, rendered(EVERYTHING)
        self.ports = {"web": servers.free_port(), "webhook": servers.free_port()}
        own = self.objects["Secret", "nodefit-webhook"]["data"]
        self.secrets = {
            "nodefit": {
                "DATABASE_URL": stack.enter_context(servers.postgres()).url,
                "REDIS_URL": stack.enter_context(servers.redis()).url,
                "NODEFIT_SECRET_KEY": "only-for-this-test-" * 3,
            },
            "nodefit-webhook": {name: base64.b64decode(value).decode() for name, value in own.items()},
        }
        for name, value in self.secrets["nodefit-webhook"].items():
            (folder / name).write_text(value)

    def container(self, name):
        found = next(
            each for (kind, own), each in self.objects.items() if own == f"nodefit-{name}" and kind in WORKLOADS
        )
        return pod_of(found)["containers"][0]

    def options(self, name):
        container, scratch = self.container(name), self.folder / name
        scratch.mkdir(exist_ok=True)
        env = {
            key: own
            for each in container.get("envFrom", ())
            for key, own in self.secrets[each["secretRef"]["name"]].items()
        }
        for each in container["env"]:
            named = each.get("valueFrom", {}).get("secretKeyRef")
            env[each["name"]] = (
                self.secrets[named["name"]][named["key"]] if named else each["value"].replace("/tmp", str(scratch))
            )
        tools = f"{Path(sys.executable).parent}:{components.kube_bin()}:/usr/bin:/bin"
        return {
            "cwd": scratch,
            "env": env
            | {"PATH": tools, "PYTHONPATH": str(ROOT), "TMPDIR": str(scratch), "NODEFIT_HOST": "127.0.0.1"}
            | {
                "PORT": str(self.ports.get(name, 1)),
                "HTTP_PROXY": f"http://127.0.0.1:{self.ports['web']}",
            }  # as the DNS
            | {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "http://127.0.0.1:9", "C_FORCE_ROOT": "1"},
        }

    def command(self, name):
        return [word.replace("/tls/", f"{self.folder}/") for word in self.container(name)["command"]]

    def run(self, name, command=None, **more):
        options = self.options(name)
        options["env"] |= more
        done = subprocess.run(command or self.command(name), capture_output=True, text=True, timeout=120, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self, name, ready):
        return self.stack.enter_context(servers.process(self.command(name), ready, **self.options(name)))

    def passes(self, name, probe):
        """A kubelet names the pod's address, checks no certificate, and must not need to follow a redirect."""
        if "exec" in probe:
            return "pong" in self.run(name, probe["exec"]["command"])
        asked = probe["httpGet"]
        assert asked["port"] in [each["name"] for each in self.container(name)["ports"]]
        headers = {"Host": "10.1.2.3:8000", **{each["name"]: each["value"] for each in asked.get("httpHeaders", ())}}
        address = f"{asked.get('scheme', 'http').lower()}://127.0.0.1:{self.ports[name]}{asked['path']}"
        return httpx2.get(address, headers=headers, verify=False, timeout=120).status_code == 200

    def kubectl(self, *words, text=None):
        own = [f"--kubeconfig={self.kube.kubeconfig}", f"--cache-dir={self.kube.dir / 'cache'}"]
        done = subprocess.run([components.program("kubectl"), *own, *words], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    components.program("kube-apiserver")
    with ExitStack() as stack:
        kube = stack.enter_context(KubeOracle())
        own = Installed(kube, stack, tmp_path_factory.mktemp("chart"))
        own.kubectl("create", "namespace", "nodefit")
        own.kubectl("label", "namespace", "nodefit", "pod-security.kubernetes.io/warn=restricted")
        own.run("migrate")
        token = own.run("migrate", ["nodefit", "manage", "shell", "-v0", "-c", MAKE_TOKEN]).strip()
        own.secrets["nodefit-cluster"] = {"NODEFIT_TOKEN": token}
        ready = {"web": "Listening at", "worker": " ready.", "beat": "beat: Starting", "webhook": "Listening at"}
        own.started = SimpleNamespace(**{name: own.start(name, words) for name, words in ready.items()})
        yield own


@pytest.mark.parametrize("settings", ["", f"{EVERYTHING},env.NODEFIT_RATE_LIMIT=6000000,ingress.tlsSecretName=a"])
def test_it_passes_lint_and_a_strict_dry_run_with_no_warning(installed, settings):
    helm("lint", "--strict", CHART, *(["--set", settings] if settings else []))
    text = yaml.safe_dump_all(rendered(settings).values())
    done = installed.kubectl("apply", "--dry-run=server", "--validate=strict", "-f-", text=text)
    assert (done.stderr, "e+06" in text) == ("", False)  # a pod that is not "restricted" gets a warning


def test_every_container_is_read_only_has_requests_and_passes_its_probes(installed):
    for pod in (pod_of(each) for (kind, _), each in installed.objects.items() if kind in WORKLOADS):
        [container] = pod["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
    probes = {
        (name, kind): installed.passes(name, probe)
        for name in vars(installed.started)
        for kind, probe in installed.container(name).items()
        if kind.endswith("Probe")
    }
    assert (len(probes), [each for each, passes in probes.items() if not passes]) == (6, [])


def test_people_are_sent_to_https_and_other_names_are_refused(installed):
    def status(host, path="/"):
        return httpx2.get(f"http://127.0.0.1:{installed.ports['web']}{path}", headers={"Host": host}).status_code

    assert [status("nodefit.example.com"), status(SERVICE), status("10.1.2.3")] == [301, 200, 400]
    assert [status("10.1.2.3", "/metrics"), status("other.example", "/metrics")] == [200, 400]


def test_the_charts_role_is_the_documented_one(installed):
    documented = yaml.safe_load((ROOT / "examples/push-role.yaml").read_text())
    assert installed.objects["ClusterRole", "nodefit-nodefit-push"]["rules"] == documented["rules"]


def test_the_cron_job_pushes_and_kubectl_apply_then_warns(installed):
    kube, objects = installed.kube, installed.objects
    kube.add_node("a", ALLOCATABLE["g5.12xlarge"], labels={TYPE_LABEL: "g5.12xlarge"})
    hook = objects["ValidatingWebhookConfiguration", "nodefit-nodefit-webhook"]
    hook["webhooks"][0]["clientConfig"]["service"]["port"] = installed.ports["webhook"]
    objects["Service", "nodefit-webhook"]["spec"] = {"type": "ExternalName", "externalName": "localhost"}
    installed.kubectl("apply", "-f-", text=yaml.safe_dump_all(objects.values()))

    account = pod_of(objects["CronJob", "nodefit-push"])["serviceAccountName"]
    config = json.loads(kube.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": installed.kubectl("create", "token", account, "-n=nodefit").stdout.strip()}
    (installed.folder / "kubeconfig").write_text(json.dumps(config))
    said = [installed.run("push", KUBECONFIG=str(installed.folder / "kubeconfig")) for _ in range(2)]
    assert [each.partition(":")[0] for each in said] == ["Saved prod", "Updated prod"]

    def warnings(found, *options):
        done = installed.kubectl("apply", "-n=default", "-f-", *options, text=json.dumps(found))
        assert re.search("created|configured", done.stdout)
        return done.stderr

    assert re.fullmatch(
        r"Warning: Nodefit: No current node fits.* See https://nodefit.example.com/check/\?cluster=prod\n",
        wait_for(lambda: warnings(deployment(5), "--dry-run=server"), "the API server to take up the webhook"),
    )
    assert "Nodefit: " in wait_for(lambda: warnings(deployment(6, name="big")) or warnings(deployment(5, name="big")))
    reviews = installed.started.web.output().count("admission/")
    assert warnings(deployment(2)) == ""
    wait_for(lambda: installed.started.web.output().count("admission/") > reviews, "its review")
    bare = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "a"},
        "spec": deployment(5)["spec"]["template"]["spec"],
    }
    assert "Nodefit: " in wait_for(lambda: warnings(bare, "--dry-run=server"))
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "1", "controller": True}
    assert warnings(bare | {"metadata": {"name": "b", "ownerReferences": [owner]}}) == ""

    stranger = httpx2.post(f"https://127.0.0.1:{installed.ports['webhook']}/", json={}, verify=False)
    assert stranger.status_code == 404
    for name in ("web", "webhook"):
        (stopped := getattr(installed.started, name)).stop()
        assert warnings(deployment(5, name=name)) == ""
        assert not re.search(f"hunter2|{installed.secrets['nodefit-webhook']['path']}", stopped.output())
    installed.started.web.start()
    installed.started.webhook.start()
