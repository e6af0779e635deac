"""Errors stand at their field, in the page's words, and advice points to what the page has."""

import html
import re

import pytest
from playwright.sync_api import expect

from planner.services.checks.question import CheckQuestion
from planner.services.llm.question import LlmQuestion
from planner.services.plans.question import KubernetesQuestion
from planner.services.plans.rankings import RankingQuestion
from planner.services.plans.slurm import SlurmJobQuestion
from planner.services.usage import UsageQuestion
from planner.web.labels import in_page_words, labels_in
from planner.web.pages.slurm_nodes_form import RESOURCE_LABELS
from tests.conftest import ROOT
from tests.manifests.samples import case
from tests.web.test_model_page import CONFIG

pytestmark = pytest.mark.standalone
RAW = re.compile(r"[a-z]_[a-z]|\bvcpu\b|should|pattern|\^|valid (boolean|decimal|number)")
FORMS = {
    "kubernetes": ("plan/page.html", "/", {"instance_type": "g5.12xlarge"}),
    "slurm": ("plan/page.html", "/", {"platform": "slurm", "instance_type": "g5.12xlarge"}),
    "compare": ("compare/page.html", "/compare/", {"model": "A10G"}),
    "serve": ("model/page.html", "/model/", {"llm": "qwen3-4b", "instance_type": "g5.xlarge", "task": "serve"}),
    "train": ("model/page.html", "/model/", {"llm": "qwen3-4b", "instance_type": "g5.xlarge", "task": "train"}),
    "nodes": (
        "slurm_nodes/page.html",
        "/slurm-nodes/",
        {"instance_types": "g5.xlarge", "subnets": "subnet-0a"},
    ),
    "types": ("catalogue/instance_types.html", "/instance-types/", {"search": "p5"}),
    "check": ("check/page.html", "/check/", {"text": "#!/bin/bash\n#SBATCH --gpus=1", "instance_type": "g5.xlarge"}),
}
HIDDEN = {"kubernetes": {"nodes"}, "slurm": {"replicas", "accelerators_limit"}}  # they fill the box that is shown


def errors_at_fields(page):
    return {name: html.unescape(text) for name, text in re.findall(r'id="id_(\w+)_error">(.+?)</small>', page)}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.long
def test_nonsense_in_any_field_is_refused_at_that_field_in_the_pages_words(client, db, form):
    template, path, good = FORMS[form]
    send, refused, astray = client.post if form == "check" else client.get, 0, {}
    for name in (RESOURCE_LABELS if form == "nodes" else labels_in(template)).keys() - HIDDEN.get(form, set()):
        response = send(path, good | {name: "?! '"})
        if response.status_code == 400:
            refused, error = refused + 1, errors_at_fields(response.text).get(name)
            if not error or RAW.search(re.sub(r"(such as|Choose|Did you mean|must be .* or) .*", "", error)):
                astray[name] = error or response.context["form"].problems
    assert astray == {}
    assert refused >= 7


def test_an_error_comes_to_its_field_as_you_type_and_goes_again(page, live_server):
    page.goto(f"{live_server.url}/?instance_type=g5.12xlarge&vcpu=2&accelerators=1&vcpu_limit=4")
    page.get_by_text("Policy, limits and partitions").click()
    page.get_by_label("vCPUs", exact=True).fill("8")
    limit = page.get_by_label("vCPU limit")
    expect(limit).to_have_accessible_description(re.compile("Raise “vCPU limit” or lower “vCPUs”.$"))
    page.get_by_role("link", name="Go to the field").click()
    expect(limit).to_be_focused()
    limit.fill("8")
    expect(page.locator(".verdict.yes")).to_be_visible()
    expect(page.locator(".field-error:visible, [aria-invalid=true]")).to_have_count(0)


def test_a_users_own_words_are_not_reworded():
    said = "There is no queue 'job_name', in `job_name` or a/job_name. Kueue's job_name isn't set."
    assert in_page_words(said, {"job_name": "Job name"}) == said.replace("s job_name", "s “Job name”")


def test_slurms_release_may_be_pasted_as_it_prints_it(client, db):
    assert client.post("/check/", FORMS["check"][2] | {"slurm_version": "24.11.5"}).status_code == 200


@pytest.mark.parametrize("path", ["/saved-plans/{}/", "/clusters/{}/"])
def test_a_link_to_what_is_gone_says_so_in_plain_words(client, user, path):
    client.force_login(user)
    response = client.get(path.format("00000000-0000-4000-8000-000000000000"))
    assert (response.status_code, "deleted" in response.text, "matches" in response.text) == (404, True, False)


@pytest.mark.parametrize(
    ("template", "question", "elsewhere"),
    [
        ("plan/page.html", KubernetesQuestion, {"inventory"}),
        ("plan/page.html", SlurmJobQuestion, {"inventory", "compute_resource"}),
        ("check/page.html", CheckQuestion, {"variables", "beside", "file_name"}),
        ("usage/page.html", UsageQuestion, set()),
        ("compare/page.html", RankingQuestion, set()),
        ("model/page.html", LlmQuestion, set()),
    ],
)
def test_a_page_has_every_field_that_advice_can_name(template, question, elsewhere):
    assert question.model_fields.keys() - labels_in(template).keys() == elsewhere


def test_advice_to_give_an_inventory_leads_from_plan_to_check(client, db):
    page = client.get("/", {"instance_type": "g5.xlarge", "queue": "gpus"}).text
    assert ("as inventory" in page, 'objects on the <a href="/check/">Check page</a>' in page) == (False, True)


def test_check_takes_the_zones_that_it_asks_for(page, live_server):
    page.goto(f"{live_server.url}/check/?example=config")
    expect(page.get_by_text("No zone id is known").first).to_be_visible()
    subnets = set(re.findall(r"subnet-\w+", page.get_by_label("Text", exact=True).input_value()))
    page.get_by_label("Zones of its subnets").fill(", ".join(f"{each}=use1-az4" for each in subnets))
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".launch .offered").first).to_be_visible()
    expect(page.get_by_text("No zone id is known")).to_have_count(0)


def example(name):
    return (ROOT / "examples" / name).read_text()


@pytest.mark.parametrize(
    ("path", "field", "text", "leads_to"),
    [
        ("/check/", "text", example("nodes.json"), "/clusters/inventory/"),
        ("/check/", "text", example("capacity-block-status.json"), "/slurm-nodes/"),
        ("/check/", "text", CONFIG, "/model/"),
        ("/check/", "text", case("site-scontrol.txt"), "/clusters/new/"),
        ("/check/", "text", example("ultraserver-config.yaml"), "/slurm-nodes/"),
        ("/slurm-nodes/", "text", example("pytorchjob.yaml"), "/check/"),
        ("/slurm-nodes/", "text", example("train.sbatch"), "/check/"),
        ("/clusters/inventory/", "text", example("cluster-config.yaml"), "/slurm-nodes/"),
        ("/clusters/inventory/", "text", example("pytorchjob.yaml"), "/check/"),
        ("/model/", "llm_config", example("train.sbatch"), "/check/"),
        ("/check/", "text", "kind: Pod\napiVersion: v1\n\tspec:", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_text_for_another_page_gets_a_pointer_to_it(client, db, path, field, text, leads_to):
    found = re.search(r'class="notice pointer" method="post" action="([^#]+)', client.post(path, {field: text}).text)
    assert (found and found[1]) == leads_to


def test_the_pointer_takes_the_text_along(page, live_server):
    page.goto(f"{live_server.url}/check/")
    page.get_by_label("Text", exact=True).fill(example("capacity-block-status.json"))
    page.get_by_role("button", name="Check").click()
    page.get_by_role("button", name="Open it in Slurm nodes").click()
    expect(page.locator(".blocks")).to_contain_text("18 of 18 healthy")
