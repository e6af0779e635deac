"""A placeholder, a label or a switch of scheduler never changes the job silently."""

import re

import pytest
from playwright.sync_api import expect

from tests.conftest import ROOT

pytestmark = pytest.mark.standalone


def test_an_empty_accelerators_box_means_all_on_both_schedulers(page, live_server):
    page.goto(live_server.url)
    box = page.get_by_label("Accelerators", exact=True)
    box.fill("")
    page.get_by_label("vCPUs", exact=True).fill("8")
    expect(page.get_by_role("group", name="YAML")).to_contain_text(re.compile(r"cpu: .?8.*nvidia.com/gpu: .?4", re.S))
    expect(box).to_have_attribute("placeholder", "All")
    assert '"accelerators": 4' in page.locator("[aria-label=curl] code").text_content()
    page.get_by_text("Policy, limits and partitions").click()
    page.get_by_label("Accelerator limit").fill("2")
    expect(box).to_have_attribute("placeholder", "The limit")
    page.get_by_label("Slurm", exact=True).check()
    expect(page.get_by_role("group", name="sbatch")).to_contain_text("--gpus-per-node=2")


@pytest.mark.parametrize("platform", ["kubernetes", "slurm"])
@pytest.mark.parametrize(("name", "count"), [("g5.12xlarge", "4"), ("ml.p5.48xlarge", "8"), ("inf2.48xlarge", "12")])
def test_all_is_all_with_memory_given_too(client, db, platform, name, count):
    sent = {"platform": platform, "instance_type": name, "accelerators": "", "memory": 8}
    context = client.get("/", sent).context
    assert (context["base_query"]["accelerators"], context["answer"].idle_accelerators) == (count, 0)


@pytest.mark.parametrize(("platform", "shown"), [("kubernetes", "0"), ("slurm", "1")])
def test_a_link_without_accelerators_means_what_the_api_does_and_the_box_shows_it(client, db, platform, shown):
    linked = client.get("/", {"platform": platform, "instance_type": "g5.12xlarge", "vcpu": 8}).context
    assert linked["form"].values["accelerators"] == shown
    assert client.get("/", linked["form"].values).context["answer"].summary == linked["answer"].summary


def test_switching_the_scheduler_keeps_the_nodes_and_says_what_it_leaves_out(page, live_server):
    page.goto(live_server.url)
    page.get_by_role("link", name="4 whole nodes").click()
    page.get_by_label("EFA devices").fill("8")
    page.get_by_label("Slurm", exact=True).check()
    expect(page.get_by_role("group", name="sbatch")).to_contain_text("--nodes=4")
    expect(page.locator(".unused")).to_contain_text("leaves out “EFA devices”.")
    page.get_by_label("Nodes", exact=True).fill("3")
    expect(page.get_by_role("group", name="sbatch")).to_contain_text("--nodes=3")
    page.reload()
    page.get_by_label("Kubernetes", exact=True).check()
    expect(page.get_by_role("group", name="YAML")).to_contain_text("completions: 3")
    expect(page.get_by_label("EFA devices")).to_have_value("8")


def test_the_count_survives_the_switch_without_javascript(plain_page, live_server):
    plain_page.goto(f"{live_server.url}/?instance_type=p5.48xlarge&replicas=4")
    plain_page.get_by_label("Replicas").fill("6")
    plain_page.get_by_label("Slurm", exact=True).check()
    plain_page.get_by_role("button", name="Plan").click()
    expect(plain_page.get_by_role("group", name="sbatch")).to_contain_text("--nodes=6")
    plain_page.get_by_label("Nodes", exact=True).fill("")
    plain_page.get_by_role("button", name="Plan").click()
    expect(plain_page.get_by_role("group", name="sbatch")).to_contain_text("--nodes=1")


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("/?instance_type=p5.48xlarge&kind=RayJob", '<option value="rayjob" selected>'),
        ("/?platform=Slurm&instance_type=p5.48xlarge", 'value="slurm" checked'),
        ("/?platform=slurm&instance_type=p5.48xlarge&exclusive=1", '<option value="true" selected>'),
        ("/model/?llm=qwen3-8b&kv_cache_dtype=fp8_e5m2", '<option value="fp8_e5m2" selected>'),
        ("/model/?llm=qwen3-8b&checkpointing=yes", '<option value="true" selected>'),
        ("/compare/?model=h100", '<option value="H100" selected>'),
        ("/compare/?efa=4", 'value="4"'),
    ],
)
def test_a_choice_that_a_link_spells_its_own_way_is_the_one_shown(client, db, address, shown):
    response = client.get(address)
    assert (response.status_code, shown in response.text) == (200, True)


@pytest.mark.parametrize("path", ["/", "/compare/", "/model/", "/slurm-nodes/", "/check/", "/usage/"])
def test_a_chat_tools_tag_on_a_link_changes_nothing(client, db, path):
    tagged, bare = (client.get(path, query).context["answer"].summary for query in ({"utm_source": "slack"}, {}))
    assert tagged == bare


def test_choosing_a_cluster_brings_its_type_and_its_scheduler(page, live_server, sign_in, cluster, client):
    client.post("/clusters/new/", {"name": "hpc", "text": (ROOT / "examples/cluster-config.yaml").read_text()})
    sign_in(live_server.url, "engineer")
    page.get_by_label("Saved cluster").select_option(label="research")
    expect(page.get_by_label("Instance type")).to_have_value("p4d.24xlarge")
    expect(page.locator(".subject")).to_contain_text(re.compile("p4d.24xlarge.*research, as of"))
    page.get_by_label("Instance type").fill("g5.12xlarge")  # now by choice, as for a pool that scales from zero
    expect(page.locator(".subject")).to_contain_text("g5.12xlarge")
    page.get_by_label("Saved cluster").select_option(label="hpc")
    expect(page.get_by_label("Slurm", exact=True)).to_be_checked()
    expect(page.get_by_role("group", name="sbatch")).to_contain_text("--partition=serve")


@pytest.mark.parametrize(
    ("path", "label", "typed"), [("/", "Instance type", "g6e.48xlarge"), ("/model/", "Model", "Llama-3.1-70B")]
)
def test_what_is_typed_while_the_scripts_load_is_answered(page, live_server, path, label, typed):
    held = []
    page.route(re.compile(r"htmx.*\.js"), lambda route: held.append(route))
    page.goto(live_server.url + path, wait_until="commit")
    page.get_by_label(label, exact=True).fill(typed)
    expect(page.locator(".subject")).not_to_contain_text(typed)
    held[0].continue_()
    expect(page.locator(".subject")).to_contain_text(typed)
