import json

from playwright.sync_api import expect

from planner.catalogue.llms import entries

CONFIG = json.dumps(entries()["meta-llama/Llama-3.1-8B"]["config"] | {"_name_or_path": "our-secret"})


def test_from_a_model_s_name_to_a_manifest(page, live_server):
    page.goto(live_server.url)
    page.get_by_role("link", name="Model", exact=True).click()
    page.get_by_label("Model", exact=True).fill("Llama 3.1 70B")
    expect(page.locator(".subject")).to_contain_text("meta-llama/Llama-3.1-70B · 70.6 billion parameters")
    assert "llm=Llama+3.1+70B" in page.url
    page.locator(".options").get_by_role("link", name="g6e.12xlarge").click()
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
