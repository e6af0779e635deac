"""Follows every button on seeded random plans, as the page links it."""

import html
import os
import random
import re
from collections import Counter

import pytest

from planner.services.plans.slurm import SlurmJobQuestion, plan_slurm_job
from tests.clusters.samples import with_policies
from tests.conftest import ROOT
from tests.manifests.samples import case
from tests.plans import codes, finding, plan

pytestmark = pytest.mark.standalone
PLANS = 1500 if os.environ.get("NODEFIT_FULL") else 60
TYPES = (
    *("g5.xlarge", "g5.12xlarge", "g6e.48xlarge", "g4dn.12xlarge", "g5g.16xlarge", "p4d.24xlarge", "p5.48xlarge"),
    *("ml.g5.xlarge", "ml.g5.12xlarge", "ml.p4d.24xlarge", "ml.p5.48xlarge", "ml.trn1.32xlarge", "ml.c5.4xlarge"),
    *("inf1.xlarge", "inf2.xlarge", "inf2.48xlarge", "trn1.32xlarge", "trn2.48xlarge", "f2.48xlarge", "c5.4xlarge"),
)
VCPUS, MEMORY = (1, 4, 12, 24, 48, 96, 192), (4, 16, 30, 96, 192, 600, 2048)
# Each field with the share of plans that give it, and its values.
COMMON = {
    "accelerators": (0.8, (0, 1, 1, 2, 2, 3, 4, 5, 8, 16)),
    "vcpu": (0.5, VCPUS),
    "memory": (0.5, MEMORY),
    "threads_per_core": (0.1, (1,)),
}
FIELDS = {
    "kubernetes": {
        "replicas": (0.4, (2, 3, 5)),
        "vcpu_limit": (0.12, VCPUS),
        "memory_limit": (0.12, MEMORY),
        "efa": (0.2, (0, 1, 4, 40)),
        "policy": (0.2, ("packed", "hyperpod")),
        "provisioner": (0.1, ("karpenter",)),
        "kind": (0.15, ("job", "pytorchjob", "mpijob", "deployment")),
    },
    "slurm": {
        "nodes": (0.4, (2, 4)),
        "exclusive": (0.3, ("true", "false")),
        "memory_scheduling": (0.5, ("true", "false")),
    },
}
LIMITS = """
Name|Priority|Flags|GrpTRES|MaxTRES|MaxTRESPerNode|MaxWall|MaxTRESPU|MaxJobsPU
normal|0|DenyOnLimit||||08:00:00||
max8gpu|0|DenyOnLimit||gres/gpu=8||||

Cluster|Account|User|Partition|Share|GrpTRES|MaxJobs|MaxTRES|MaxWall|QOS|Def QOS
hpc|root|||1|||||normal|
hpc|chem|||1|||||normal|
hpc|chem|ana||1|||||normal|
"""


def buttons(response):
    """The finding, and the address of its button."""
    links = re.findall(
        r'<a(?: class="button small")? href="([^"]+)"',
        "".join(re.findall(r'<div class="actions.*?</div>', response.text)),
    )
    offers = [each for each in response.context["answer"].findings for _ in each.actions]
    return zip(offers, map(html.unescape, links), strict=True)


def follow_every_button(client, platform, count, seed, **fixed):
    chance, followed, failed = random.Random(seed), Counter(), []
    for _ in range(count):
        drawn = (COMMON | FIELDS[platform]).items()
        fields = {name: chance.choice(values) for name, (share, values) in drawn if chance.random() < share}
        fields = {"platform": platform, "instance_type": chance.choice(TYPES), **fields, **fixed}
        response = client.get("/", fields, headers={"HX-Request": "true"})
        for offer, link in buttons(response) if response.status_code == 200 else ():
            if offer.severity == "info" and offer.code != "other_types_fit":
                continue
            after = client.get(link, headers={"HX-Request": "true"}).context["answer"]
            followed[offer.code] += 1
            left = [each.code for each in after.findings if each.severity != "info"] if after else []
            if not (after and after.fits) or offer.code in left:
                failed.append((offer.code, link))
    print(f"{platform}: {len(failed)} of {followed.total()} buttons on {count} plans fail. {dict(followed)}")
    return followed, failed


@pytest.mark.parametrize("platform", FIELDS)
@pytest.mark.long
def test_every_button_gives_a_plan_that_fits_without_its_finding(client, db, platform):
    followed, failed = follow_every_button(client, platform, PLANS, seed=1)
    assert failed == []
    assert followed.total() >= PLANS * 0.8
    assert len(followed) >= 6


def test_so_does_every_button_on_a_cluster_with_a_queue_and_a_pool(client, user):
    client.force_login(user)
    saved = {"name": "research", "text": with_policies(), "pods": (ROOT / "examples/pods.json").read_text()}
    assert client.post("/clusters/new/", saved).status_code == 302
    place = {"cluster": "research", "instance_type": "p4d.24xlarge", "queue": "vision/gpus"}
    followed, failed = follow_every_button(client, "kubernetes", PLANS // 4, seed=2, **place)
    assert failed == []
    assert followed.total() >= PLANS // 8


def test_so_does_every_button_on_a_slurm_cluster_with_limits(client, user):
    client.force_login(user)
    assert client.post("/clusters/new/", {"name": "hpc", "text": case("site-scontrol.txt") + LIMITS}).status_code == 302
    place = {"cluster": "hpc", "instance_type": "", "user": "ana", "time": "12:00:00"}
    followed, failed = follow_every_button(client, "slurm", PLANS // 2, seed=3, **place)
    assert failed == []
    assert followed["slurm_limit_refuses"] >= PLANS // 8


@pytest.mark.parametrize(
    "asked",
    [
        {"llm": "llama-3.1-8b", "instance_type": "g5.2xlarge"},
        {
            "llm": "qwen3-32b",
            "instance_type": "g5.12xlarge",
            "concurrency": 16,
            "tensor_parallel": 2,
            "platform": "slurm",
        },
        {"llm": "llama-3.1-8b", "instance_type": "g6e.xlarge", "task": "train"},
    ],
    ids=["serve", "serve on Slurm", "train"],
)
def test_so_does_every_button_on_the_model_page(client, db, asked):
    links = [link for _, link in buttons(client.get("/model/", asked, headers={"HX-Request": "true"}))]
    assert links
    assert [link for link in links if not client.get(link).context["answer"].fits] == []


def test_where_two_values_must_change_one_button_changes_both(db):
    answer = plan("g5.xlarge", accelerators=1, vcpu=4, memory=16)
    for each in (each for each in answer.findings if each.severity == "error"):
        (action,) = each.actions
        assert action.set["vcpu"] and action.set["memory"]
        assert re.fullmatch(r"Use \S+ (of )?(CPU|memory) and \S+ (of )?(CPU|memory)", action.label)


def test_the_packed_policy_is_offered_with_the_cpu_that_it_can_give(db):
    asked = {"accelerators": 8, "vcpu": 96}
    (action,) = (action for each in plan("ml.p4d.24xlarge", **asked).findings[:1] for action in each.actions)
    assert action.label.startswith("Use the packed policy and ")
    assert plan("ml.p4d.24xlarge", **asked | action.set).fits


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        pytest.param("f2.48xlarge", {"accelerators": 2, "vcpu": 192}, id="no other family has its FPGAs"),
        pytest.param("ml.g5.12xlarge", {"accelerators": 8, "vcpu_limit": 4}, id="its limit is refused on every type"),
    ],
)
def test_a_type_that_would_not_run_the_job_is_not_offered(db, name, fields):
    answer = plan(name, **fields)
    assert (answer.fits, "other_types_fit" in codes(answer)) == (False, False)


def test_a_slurm_job_that_is_told_to_ask_for_less_cpu_keeps_its_one_gpu(db):
    asked = {"instance_type": "g5.12xlarge", "accelerators": 1, "vcpu": 24}
    (action,) = finding(plan_slurm_job(SlurmJobQuestion.read(asked)), "slurm_devices_idle").actions
    after = plan_slurm_job(SlurmJobQuestion.read(asked | action.set))
    assert (after.allocation.gpus_per_node, after.allocation.cpus_per_node, after.jobs_per_node) == (1, 12, 4)


def test_a_fix_that_gives_cpu_leaves_a_whole_node_job_its_gpus(db):
    (action,) = finding(plan("ml.g5.12xlarge", vcpu_limit=4), "request_above_limit").actions
    assert plan("ml.g5.12xlarge", **{"vcpu_limit": 4} | action.set).requests["nvidia.com/gpu"] == "4"
