import json

from playwright.sync_api import expect

import nodefit
from planner.catalogue.llms import entries
from tests.llm.test_choice import RUN
from tests.llm.test_trainer_configs import FACTORY, ZERO3

CONFIG = json.dumps(entries()["meta-llama/Llama-3.1-8B"]["config"] | {"_name_or_path": "our-secret"})


def test_from_a_model_s_name_to_a_manifest(page, live_server):
    page.goto(live_server.url)
    page.get_by_role("link", name="Model", exact=True).click()
    page.get_by_label("Model", exact=True).fill("Llama 3.1 70B")
    expect(page.locator(".subject")).to_contain_text("meta-llama/Llama-3.1-70B · 70.6 billion parameters")
    assert "llm=Llama+3.1+70B" in page.url
    page.locator(".options").get_by_role("link", name="g7e.24xlarge").click()
    expect(page.locator(".verdict")).to_contain_text("Fits")
    manifest = page.get_by_role("group", name="YAML")
    expect(manifest).to_contain_text('"serve", "meta-llama/Llama-3.1-70B", "--tensor-parallel-size", "4"')
    expect(manifest).to_contain_text("kind: Deployment")


def test_a_pasted_config_takes_a_fix_and_stays_out_of_the_address(page, live_server):
    page.goto(f"{live_server.url}/model/?instance_type=g5.2xlarge&llm=qwen3-4b")
    page.get_by_text("Your own config.json").click()
    page.get_by_label("Paste it").fill(CONFIG)
    expect(page.locator(".verdict")).to_contain_text("Does not fit on 1 × A10G")
    assert "secret" not in page.url
    page.get_by_role("button", name="Use a context of").click()
    expect(page.locator(".verdict")).to_contain_text("Fits on 1 × A10G")
    expect(page.get_by_label("Paste it")).to_have_value(CONFIG)
    assert "qwen" not in page.locator(".options a").first.get_attribute("href").lower()


def test_without_script_the_form_leads_to_an_address_that_can_be_shared(client, db):
    posted = client.post("/model/", {"llm": "qwen3-8b", "task": "train", "method": "lora", "context": "99"})
    assert posted.url == "/model/?llm=qwen3-8b&task=train&method=lora#answer"
    assert "A billion tokens" in client.get(posted.url).text


def test_a_config_in_a_link_is_not_read(client, db):
    assert "8.2 billion" in client.get("/model/", {"llm": "qwen3-8b", "llm_config": CONFIG}).text


def test_from_a_traffic_target_to_a_manifest_that_serves(page, live_server):
    page.goto(f"{live_server.url}/model/?llm=Qwen3-8B&context=8K")
    page.get_by_label("Requests a second").fill("50")
    page.get_by_label("Tokens a second, each").fill("30")
    expect(page.locator(".speed-chart")).to_contain_text("Target: 30")
    best = nodefit.llm("Qwen3-8B", context="8K", requests_per_second=50, min_tokens_per_second=30).options[0]
    expect(page.locator(".verdict")).to_contain_text(f"Fits on {best.replicas} replicas of")
    expect(page.locator(".speed-chart .point")).to_have_count(page.locator(".options tbody tr").count())
    page.locator(".options tbody a").first.click()
    manifest = page.get_by_role("group", name="YAML")
    for part in (f"replicas: {best.replicas}", best.instance_type, "startupProbe", "kind: Service"):
        expect(manifest).to_contain_text(part)


def test_a_benchmark_calibrates_the_page_and_stays_out_of_its_address(client, db):
    asked = {"llm": "qwen3-8b", "instance_type": "p5.4xlarge", "task": "serve", "benchmark": json.dumps(RUN)}
    shown = client.post("/model/", asked, HTTP_HX_REQUEST="true")
    assert 'data-code="speed_calibrated"' in shown.text
    assert "mean_tpot_ms" not in shown.text + str(shown.headers)


def test_a_trainer_s_config_takes_the_place_of_the_form_s_model_and_stays_out_of_the_address(page, live_server):
    page.goto(f"{live_server.url}/model/?llm=qwen3-0.6b&task=train&instance_type=g6e.12xlarge")
    page.get_by_text("Your trainer’s config").click()
    page.get_by_label("Its YAML or command").fill(f"{FACTORY}hub_token: our-secret")
    expect(page.locator(".verdict")).to_contain_text("the missing 'zero3.json'")
    expect(page.get_by_text("All weights", exact=True)).to_be_hidden()
    page.get_by_label("A config that it names").fill(ZERO3)
    expect(page.locator(".subject")).to_contain_text("Qwen/Qwen3-8B")
    expect(page.locator(".subject")).to_contain_text("ZeRO-3, optimizer offloaded")
    expect(page.locator(".facts")).to_contain_text("Its disk, with checkpoints")
    page.locator(".options tbody a").first.click()
    expect(page.get_by_role("group", name="YAML")).to_contain_text("pip install -q deepspeed")
    assert "secret" not in page.url
