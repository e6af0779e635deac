"""In a real browser: the answer is for what the page shows, and each step of the history keeps its own."""

import json
import re

import pytest
from playwright.sync_api import expect

from planner.clusters.models import SavedCluster, SavedPlan
from tests.conftest import ROOT
from tests.parallelcluster.asking import status
from tests.servers import environment, nodefit_server
from tests.sizing.slurm.one_site import PENDING_JOB
from tests.web.conftest import upload

CONFIG, NODES = ((ROOT / "examples" / name).read_text() for name in ("cluster-config.yaml", "nodes.json"))
MODEL = json.dumps(
    {
        "model_type": "llama",
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_attention_heads": 1,
        "num_hidden_layers": 1,
        "vocab_size": 64,
        "max_position_embeddings": 64,
    }
)


def script(gpus):
    return f"#!/bin/bash\n#SBATCH --gpus={gpus} --constraint=p5.48xlarge\n"


def check(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    with page.expect_event("load"):
        page.get_by_role("button", name="Check").click()


@pytest.mark.parametrize(
    "path",
    ["/check/", "/usage/", "/model/", "/slurm-nodes/", "/clusters/new/", "/clusters/inventory/", "/catalogue/prices/"],
)
def test_every_upload_becomes_the_text_of_its_box(page, live_server, sign_in, staff, path):
    sign_in(live_server.url, "operator")
    page.goto(live_server.url + path)
    choosers = page.locator("input[type=file]").all()
    for chooser in choosers:
        name = chooser.get_attribute("name")
        box = page.locator(f"textarea[name={'text' if name == 'file' else name.removesuffix('_file')}]")
        chooser.set_input_files({**upload(""), "buffer": f"# café {name}".encode("utf-16")})
        expect(box).to_have_value(f"\ufeff# café {name}")
        expect(chooser).to_have_value("")
    assert choosers


def test_text_pasted_after_an_upload_is_what_is_answered_also_after_a_reload(page, live_server):
    page.goto(f"{live_server.url}/slurm-nodes/?tab=blocks")
    page.get_by_label("Or upload the JSON").set_input_files(upload(json.dumps([status()])))
    expect(page.locator(".blocks")).to_contain_text("18 of 18 healthy")
    page.reload()
    expect(page.locator(".blocks")).to_contain_text("18 of 18 healthy")
    page.get_by_text("YAML or config").click()
    page.get_by_label("Or upload a config").set_input_files(upload(CONFIG))
    expect(page.locator(".verdict")).to_contain_text("Valid")
    page.get_by_label("Cluster config, queue").fill(CONFIG.replace("MaxCount", "MaxCont"))
    expect(page.locator(".verdict.no")).to_be_visible()


def test_an_uploaded_model_outlasts_back_and_a_file_that_is_no_text_changes_nothing(page, live_server):
    page.goto(f"{live_server.url}/model/?task=serve&llm=qwen3-8b")
    page.get_by_text("Your own config.json").click()
    page.get_by_label("Or upload it").set_input_files(upload(MODEL))
    expect(page.locator(".subject")).to_contain_text("Your config")
    page.get_by_role("link", name="Compare", exact=True).click()
    page.go_back()
    expect(page.locator(".subject")).to_contain_text("Your config")
    page.get_by_label("Or upload it").set_input_files({**upload(""), "buffer": bytes(range(256))})
    expect(page.get_by_text("This is not a text file")).to_be_visible()
    expect(page.get_by_label("Paste it")).to_have_value(MODEL)


def test_a_file_too_long_to_show_gives_way_to_what_is_typed_after_it(page, live_server):
    page.goto(f"{live_server.url}/check/")
    page.get_by_label("Or upload it").set_input_files(upload(script(1) + "#\n" * 2**20, "long.sbatch"))
    expect(page.get_by_label("Text", exact=True)).to_have_attribute("placeholder", re.compile("long.sbatch is sent"))
    check(page, script(4))
    expect(page.locator(".verdict")).to_contain_text("2 jobs per node")


def test_each_step_of_the_history_keeps_its_own_text(page, live_server):
    page.goto(f"{live_server.url}/check/")
    check(page, script(2))
    check(page, script(4))
    page.get_by_role("link", name="ParallelCluster config").click()
    expect(page.get_by_label("Text", exact=True)).to_have_value(re.compile("SlurmQueues"))
    for move, gpus in ((page.go_back, 4), (page.go_back, 2), (page.go_forward, 4)):
        move()
        expect(page.get_by_label("Text", exact=True)).to_have_value(script(gpus))
        expect(page.locator(".verdict")).to_contain_text(f"{8 // gpus} jobs per node")


def test_the_top_menu_comes_back_to_a_pasted_config(page, live_server):
    page.goto(f"{live_server.url}/slurm-nodes/?tab=config")
    page.get_by_label("Cluster config, queue").fill(CONFIG)
    expect(page).to_have_url(re.compile("instance_types="))
    for name in ("Compare", "Slurm nodes"):
        page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_label("Cluster config, queue")).to_have_value(CONFIG)
    expect(page.locator(".verdict")).to_contain_text("Valid")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PENDING_JOB.replace("JobState=PENDING", "JobState=FAILED"), "FAILED"),
        (re.sub(r"Reason=\S+", "Reason=ReqNodeNotAvail", PENDING_JOB), "Waiting may not help"),
        (script(1) + "vllm serve Qwen/Qwen3-32B --max-model-len 37000\n", "may not fit the GPUs"),
    ],
    ids=["a failed job", "a wait that may not end", "a model that may not fit"],
)
def test_no_green_tick_stands_on_a_doubt(page, live_server, text, words):
    page.goto(f"{live_server.url}/check/")
    check(page, text)
    expect(page.locator(".verdict.doubt")).to_contain_text(words)
    expect(page.locator(".verdict.yes")).to_have_count(0)


def test_a_token_in_the_command_reaches_no_address_and_no_saved_plan(page, live_server, sign_in, user):
    token, addresses = "hf_" + "Example0" * 4, []
    page.on("request", lambda request: addresses.append(f"{request.url} {request.headers}"))
    page.goto(live_server.url)
    page.get_by_label("Command").fill(f"HF_TOKEN={token} python train.py")
    expect(page.locator("#answer")).to_contain_text("secretKeyRef")
    addresses += [page.url, page.get_by_role("link", name="Sign in").get_attribute("href")]
    shared = page.url
    sign_in(live_server.url, "engineer")
    page.goto(shared)
    expect(page.locator("#answer")).to_contain_text("secretKeyRef")
    page.get_by_label("Save this plan as").fill("a")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", name="Share it")).to_be_visible()
    assert token not in f"{addresses} {list(SavedPlan.objects.values())}"


@pytest.mark.parametrize("repeats", [330, 660], ids=["4,000 characters", "8,000 characters"])
def test_a_long_command_is_planned_and_outlasts_a_reload(page, migrated, repeats):
    command = "python train.py" + " --a='{\"b\"}'" * repeats
    with nodefit_server(environment(migrated()), "--workers=1") as server:
        page.goto(server.url)
        page.get_by_label("Accelerators", exact=True).fill("3")
        page.get_by_label("Command").fill(command)
        expect(page.locator("#answer")).to_contain_text("torchrun")
        page.reload()
        expect(page.locator("#answer")).to_contain_text("torchrun")
        page.get_by_role("button", name="Use 4 GPUs").click()
        expect(page.get_by_label("Accelerators", exact=True)).to_have_value("4")
        expect(page.get_by_label("Command")).to_have_value(command)


def test_the_page_says_what_its_figures_and_buttons_are(page, live_server):
    page.goto(f"{live_server.url}/?instance_type=g5.xlarge&accelerators=1&vcpu=4&memory=16")
    expect(page.locator("[data-code=other_types_fit]")).to_contain_text("Change the question:")
    expect(page.locator(".findings .info .button")).to_have_count(0)
    page.goto(f"{live_server.url}/?platform=slurm&instance_type=p5.48xlarge&nodes=2")
    expect(page.get_by_role("columnheader", name="Allocation per node")).to_be_visible()
    for typed, tokens in (("32k", "32,000"), ("32K", "32,768")):
        page.goto(f"{live_server.url}/model/?llm=qwen3-8b&context={typed}")
        expect(page.locator(".subject")).to_contain_text(f"context of {tokens} tokens")


def test_a_conflict_keeps_this_tabs_changes_and_the_others(page, live_server, sign_in, client, cluster):
    url = f"/api/v1/clusters/{cluster}/"
    client.patch(url, {"shared": True}, "application/json")
    sign_in(live_server.url, "engineer")
    page.goto(f"{live_server.url}/clusters/{cluster}/edit/")
    page.get_by_label("Shared").uncheck()
    client.patch(url, {"name": "renamed"}, "application/json")
    for told in ("has changed meanwhile", "renamed is saved."):
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.get_by_text(told)).to_be_visible()
    assert SavedCluster.objects.values_list("name", "shared").get() == ("renamed", False)


def test_an_update_to_a_deleted_cluster_can_be_saved_as_a_new_one(page, live_server, sign_in, cluster):
    sign_in(live_server.url, "engineer")
    page.goto(f"{live_server.url}/clusters/{cluster}/edit/")
    page.get_by_label("Nodes or cluster config").fill(NODES)
    SavedCluster.objects.all().delete()
    for told in ("has been deleted", "research is saved."):
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.get_by_text(told)).to_be_visible()


def test_a_part_is_removed_by_its_tick_box(page, live_server, sign_in, cluster):
    sign_in(live_server.url, "engineer")
    page.goto(f"{live_server.url}/clusters/{cluster}/edit/")
    page.get_by_text("Remove saved parts").click()
    page.get_by_label("Its pods, from").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("No pod list was saved")).to_be_visible()


def test_a_saved_plan_speaks_of_its_changes_and_its_cluster_in_words(
    page, live_server, sign_in, client, cluster, other_user
):
    def saved(**request):
        return client.post("/api/v1/saved-plans/", {"name": "a", "request": request}, "application/json").json()["page"]

    changed, private = saved(instance_type="g5.xlarge"), saved(cluster=cluster)
    plan = SavedPlan.objects.get(request__instance_type="g5.xlarge")
    plan.answer["cost"]["on_demand"]["job"], plan.answer["requests"]["nvidia.com/gpu"] = "1", "9"
    plan.save()
    sign_in(live_server.url, "colleague")
    page.goto(live_server.url + changed)
    expect(page.locator(".changes tbody th")).to_have_text(["Request, GPU", "Cost an hour, on demand, this job"])
    page.goto(live_server.url + private)
    expect(page.locator(".fields .badge")).to_have_text("Private")


def test_a_changed_password_is_confirmed(page, live_server, sign_in, user):
    sign_in(live_server.url, "engineer")
    page.goto(f"{live_server.url}/accounts/password/")
    for name, value in (
        ("old_password", "engineer-password"),
        ("new_password1", "a longer one"),
        ("new_password2", "a longer one"),
    ):
        page.locator(f"[name={name}]").fill(value)
    page.get_by_role("button", name="Change password").click()
    expect(page.get_by_text("Your password is changed.")).to_be_visible()
