"""A real Prometheus holds series whose right answers are known. Their labels are those of each exporter's source."""

import hashlib
import hmac
import json
import re
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import nodefit
from planner.cli.prometheus import prometheus_export
from tests.servers import prometheus
from tests.usage.samples import GIB, price, said

END = int(time.time()) // 60 * 60 - 600 + 7  # scrapes are not on the minute
MINUTES = 720
KSM, DCGM = {"job": "kube-state-metrics"}, {"namespace": "gpu-operator", "pod": "dcgm-exporter-x"}
pytestmark = pytest.mark.oracle


class Series:
    """A sample each minute of the last twelve hours."""

    def __init__(self):
        self.families = defaultdict(list)

    def add(self, name, labels, value, minutes):
        written = ",".join(f'{key}="{own}"' for key, own in labels.items())
        values = ((minute, value(minute) if callable(value) else value) for minute in minutes)
        self.families[name] += [f"{name}{{{written}}} {own} {END - (MINUTES - at) * 60}\n" for at, own in values]

    def pod(self, name, owner, minutes, requests, node="n1", ends=True):
        own = {"namespace": "ml", "pod": name}
        self.add("kube_pod_owner", own | {"owner_kind": owner[0], "owner_name": owner[1]}, 1, minutes)
        last = max(minutes)
        phase = own | KSM | {"phase": "Running"}
        self.add("kube_pod_status_phase", phase, lambda at: int(at <= last), [*minutes, *[last + 1] * ends])
        for (container, resource), value in requests.items():
            labels = own | {"container": container, "resource": resource, "node": node}
            self.add("kube_pod_container_resource_requests", labels, value, minutes)
        return own

    def container(self, own, name, minutes, cores, memory, **labels):
        """Its counter starts from 0."""
        labels, counted, total = own | {"container": name} | labels, {}, 0
        for minute in minutes:
            counted[minute] = total = total + 60 * (cores(minute) if callable(cores) else cores)
        self.add("container_cpu_usage_seconds_total", labels, counted.get, minutes)
        self.add("container_memory_working_set_bytes", labels, memory, minutes)

    def text(self, without="^$"):
        kept = (lines for name, lines in self.families.items() if not re.match(without, name))
        return "".join(line for lines in kept for line in lines) + "# EOF\n"


def cluster():
    series, always = Series(), range(MINUTES)
    gpu, cpu, memory = (("main", name) for name in ("nvidia_com_gpu", "cpu", "memory"))
    series.add("kube_node_status_capacity", {"node": "n1", "resource": "cpu"}, 48, always)
    series.add("kube_node_labels", {"node": "n2", "label_node_kubernetes_io_instance_type": "p4d.24xlarge"}, 1, always)

    # A server with a sidecar. It is killed and restarted half way, and works only one of its two GPUs.
    asked = {gpu: 2, cpu: 16, memory: 20 * GIB, ("proxy", "cpu"): 0.5, ("proxy", "memory"): GIB}
    own = series.pod("chat-5d9c7b6f4-x2v7k", ("ReplicaSet", "chat-5d9c7b6f4"), always, asked)
    owner = {"namespace": "ml", "replicaset": "chat-5d9c7b6f4", "owner_kind": "Deployment", "owner_name": "chat"}
    series.add("kube_replicaset_owner", owner, 1, always)
    main = own | {"container": "main"}
    series.add("kube_pod_container_resource_limits", main | {"resource": "memory"}, 20 * GIB, always)
    series.add("kube_pod_container_status_last_terminated_reason", main | {"reason": "OOMKilled"}, 1, always[400:])
    series.container(own, "main", always[:400], lambda at: 12 if 100 <= at < 108 else 2, 18 * GIB, id="first")
    series.container(own, "main", always[400:], 2, 9 * GIB, id="second")
    series.container(own, "proxy", always, 0.1, GIB // 4)
    series.container(own, "", always, 99, 99 * GIB)  # the pod's own cgroup, which must not be added
    for uuid, percent, mib in (("GPU-a", lambda at: 80 * (at % 2), 9000), ("GPU-b", 0, 3)):
        labels = DCGM | {
            "exported_namespace": "ml",
            "exported_pod": own["pod"],
            "UUID": uuid,
            "modelName": "NVIDIA A10G",
        }
        for instance, minutes in (("old", always[:300]), ("new", always[300:])):  # the exporter restarts too
            series.add("DCGM_FI_DEV_GPU_UTIL", labels | {"instance": instance}, percent, minutes)
            series.add("DCGM_FI_DEV_FB_USED", labels | {"instance": instance}, mib, minutes)
    series.add("DCGM_FI_DEV_GPU_UTIL", DCGM | {"UUID": "GPU-free"}, 0, always)

    # Three runs of a CronJob on a MIG slice. Two jobs scrape each container, and each counter is reset once.
    for run in range(3):
        name, minutes = f"embed-2980{run}000", range(run * 200, run * 200 + 120)
        asked = {("main", "nvidia_com_mig_1g_5gb"): 1, cpu: 4, memory: 16 * GIB}
        own = series.pod(f"{name}-abcde", ("Job", name), minutes, asked, "n2")
        owner = {"namespace": "ml", "job_name": name, "owner_kind": "CronJob", "owner_name": "embed"}
        series.add("kube_job_owner", owner, 1, minutes)
        for scraper in ("kubelet", "cadvisor"):
            series.container(own, "main", minutes[:60], 1.5, 2 * GIB, job=scraper)
            series.container(own, "main", minutes[60:], 1.5, (3 + run) * GIB, job=scraper)
        labels = own | {
            "UUID": "GPU-c",
            "GPU_I_ID": "7",
            "GPU_I_PROFILE": "1g.5gb",
            "modelName": "NVIDIA A100-SXM4-40GB",
        }
        series.add("DCGM_FI_PROF_GR_ENGINE_ACTIVE", labels, 0.25, minutes)
        series.add("DCGM_FI_DEV_FB_USED", labels, 2048, minutes)

    # Prometheus saw nothing of this pod for two hours, and never its GPU. The next has no accelerator.
    gappy = [*always[:240], *always[360:]]
    series.container(series.pod("notebook", ("<none>", "<none>"), gappy, {gpu: 1}), "main", gappy, 0.5, GIB)
    series.container(series.pod("web", ("<none>", "<none>"), always, {cpu: 1}), "main", always, 0.5, GIB)
    return series


@pytest.fixture(scope="module")
def server():
    with prometheus(cluster().text()) as own:
        yield own


@pytest.fixture(scope="module")
def exported(server):
    return prometheus_export(server.url, 2, None)


@pytest.fixture
def found(exported):
    return {each.name: each for each in nodefit.usage(exported).workloads}


def test_the_export_has_one_line_for_each_pod_with_an_accelerator(exported):
    assert (len(exported.splitlines()), json.loads(exported)["missing"]) == (5 + 2, {})


def test_a_server_that_was_restarted_and_works_one_gpu(found):
    chat = found["chat"]
    assert chat.requested == {"cpu": "16500m", "memory": "21Gi", "accelerators": "2"}
    assert chat.used == {"cpu": "12100m", "memory": "18688Mi", "accelerators": "1"}
    assert chat.recommended == {"cpu": "2900m", "memory": "31Gi", "accelerators": "1"}  # 2 × 1.2 and 20 × 1.5
    assert chat.instance_type == "g5.12xlarge"  # the only type with two A10Gs and 48 vCPUs
    assert (chat.total.accelerator_hours, chat.total.idle_accelerator_hours) == (24, pytest.approx(19.2, abs=0.03))
    assert float(chat.total.idle_cost) == pytest.approx(19.2 * price("g5.12xlarge") / 4, abs=0.05)


def test_runs_on_a_mig_slice_whose_counters_were_reset(found):
    embed = found["embed"]
    assert (embed.runs, embed.instance_type) == (3, "p4d.24xlarge")
    assert embed.used == {"cpu": "1500m", "memory": "5Gi", "accelerators": "1"}
    assert embed.recommended == {"cpu": "1800m", "memory": "6656Mi", "accelerators": "1"}
    assert (embed.total.accelerator_hours, embed.total.idle_accelerator_hours) == (round(6 / 7, 2), round(4.5 / 7, 2))
    assert "accelerator_partition_type=mig-1g.5gb" in embed.plan_url


def test_a_gap_is_not_filled_in(found):
    total = found["notebook"].total
    assert (
        total.accelerator_hours == total.unmeasured_accelerator_hours == pytest.approx(10, abs=5 / 60)
    )  # its lookback
    assert total.idle_accelerator_hours == 0


def test_series_that_are_missing_are_named():
    with prometheus(cluster().text(without="DCGM|container_cpu")) as own:
        words = said(nodefit.usage(prometheus_export(own.url, 1, None)), "usage_series_missing")
    named = re.findall(r"has no (\w+)", words)
    assert named == ["container_cpu_usage_seconds_total", "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_FB_USED"]


def test_the_command_needs_no_server(server, exported, nodefit):
    done = nodefit("usage", "--prometheus", f"{server.url}/graph", "--days=1", "--export")
    assert [each["pod"] for each in json.loads(done.stdout)["pods"]] == [p["pod"] for p in json.loads(exported)["pods"]]
    assert "chat, ml, g5.12xlarge" in nodefit("usage", stdin=done.stdout).stdout
    wrong = nodefit("usage", "--prometheus", server.url.replace("//", "//me:hunter2@") + "/elsewhere")
    assert (wrong.returncode, "404" in wrong.stderr, "hunter2" in wrong.stderr) == (3, True, False)


@contextmanager
def refusing():
    """Yields its address, and the one request that it gets."""
    seen = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.update(path=self.path, headers=self.headers, body=self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{own.server_port}/workspaces/ws-1", seen


def test_a_bearer_token_is_sent(nodefit):
    with refusing() as (url, seen):
        done = nodefit("usage", "--prometheus", url, env={"NODEFIT_PROMETHEUS_TOKEN": "abc"})
    assert (seen["headers"]["Authorization"], done.returncode, "bearer token" in done.stderr) == ("Bearer abc", 2, True)


def test_a_request_is_signed_as_aws_documents_sigv4(nodefit):
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true"}
    with refusing() as (url, seen):
        done = nodefit("usage", "--prometheus", url, "--sigv4-region=eu-west-1", env=keys)
    headers = seen["headers"]
    scope, signed, signature = re.findall(r"=(?:dummy/)?([^,]+)", headers["Authorization"])
    lines = "".join(f"{name}:{headers[name]}\n" for name in signed.split(";"))
    request = "\n".join(["POST", seen["path"], "", lines, signed, hashlib.sha256(seen["body"]).hexdigest()])
    text = "\n".join(["AWS4-HMAC-SHA256", headers["X-Amz-Date"], scope, hashlib.sha256(request.encode()).hexdigest()])
    key = b"AWS4secret"
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    assert (scope[8:], key.hex()) == ("/eu-west-1/aps/aws4_request", signature)
    assert "aps:QueryMetrics" in done.stderr
