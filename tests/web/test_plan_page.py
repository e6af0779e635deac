import json
import subprocess

import pytest
from playwright.sync_api import expect


def test_it_opens_on_a_worked_example_and_follows_the_typing(page, live_server):
    page.goto(live_server.url)
    expect(page.locator(".verdict")).to_have_text("Fits. 2 pods per node, 2 of 4 GPUs idle, none stranded.")
    page.get_by_text("How this was worked out").click()
    page.get_by_label("Accelerators", exact=True).fill("1")
    expect(page.locator(".verdict")).to_have_text("Fits. 4 pods per node, 3 of 4 GPUs idle, none stranded.")
    expect(page.locator(".bar").first.locator("g.job")).to_have_count(4)
    expect(page.get_by_role("row", name="Advertised memory")).to_be_visible()
    expect(page).to_have_url(f"{live_server.url}/?instance_type=g5.12xlarge&accelerators=1")
    page.reload()
    expect(page.locator(".verdict")).to_have_text("Fits. 4 pods per node, 3 of 4 GPUs idle, none stranded.")


def test_one_click_applies_a_fix(page, live_server):
    page.goto(f"{live_server.url}/?instance_type=ml.p5.48xlarge&accelerators=2")
    expect(page.locator(".verdict")).to_have_text("Fits. 1 pod per node, 6 of 8 GPUs idle.")
    page.get_by_role("link", name="Use the packed values").click()
    expect(page.locator(".verdict")).to_have_text("Fits. 4 pods per node, 6 of 8 GPUs idle, none stranded.")
    expect(page.get_by_label("Policy", exact=True)).to_have_value("packed")


def test_bad_input_marks_its_field_and_keeps_what_was_typed(page, live_server):
    page.goto(live_server.url)
    page.get_by_label("Instance type").fill("g5.12xlarg")
    expect(page.locator("#answer")).to_contain_text("Did you mean g5.12xlarge")
    expect(page.get_by_label("Instance type")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("Accelerators", exact=True)).to_have_value("2")


def test_slurm_is_a_choice_on_the_same_page(page, live_server):
    page.goto(live_server.url)
    page.get_by_label("Slurm", exact=True).check()
    expect(page.get_by_role("group", name="sbatch")).to_contain_text("#SBATCH")
    expect(page.get_by_label("Replicas")).to_be_hidden()
    expect(page.locator(".bar").first.locator("g.job")).to_have_count(2)


def test_an_answer_that_could_not_update_says_so(page, live_server):
    page.goto(live_server.url)
    page.route(f"{live_server.url}/", lambda route: route.abort())
    page.get_by_label("Accelerators", exact=True).fill("1")
    expect(page.locator("#connection")).to_contain_text("out of date")


def test_it_works_without_javascript_and_loads_nothing_from_elsewhere(plain_page, live_server):
    page, requested = plain_page, []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(live_server.url)
    page.get_by_label("Accelerators", exact=True).fill("4")
    page.get_by_role("button", name="Plan").click()
    expect(page.locator(".verdict")).to_have_text("Fits. 1 pod per node, no GPU idle.")
    page.get_by_text("curl", exact=True).click()
    expect(page.get_by_role("group", name="curl")).to_be_visible()
    assert [url for url in requested if not url.startswith(live_server.url)] == []


@pytest.mark.parametrize("platform", ["kubernetes", "slurm"])
def test_the_curl_tab_gets_the_pages_answer(page, live_server, platform):
    page.goto(f"{live_server.url}/?platform={platform}&instance_type=p5.48xlarge&accelerators=3&memory=1.5Gi")
    command = page.locator("[aria-label=curl] code").text_content()
    answer = json.loads(subprocess.run(command, shell=True, capture_output=True, check=True).stdout)
    expect(page.locator(".verdict")).to_have_text(answer["summary"])


def test_markup_in_a_field_stays_text(client, db):
    body = client.get("/", {"instance_type": '"><script>alert(1)</script>'}).text
    assert "<script>alert" not in body
    assert "&lt;script&gt;alert" in body


def test_the_page_writes_the_chosen_kind_and_keeps_the_command_as_text(db, client):
    query = {"instance_type": "p5.48xlarge", "replicas": 2, "kind": "rayjob", "command": "python t.py '</textarea><b>'"}
    page = client.get("/", query).text
    assert "kind: RayJob" in page and '<option value="rayjob" selected>' in page
    assert "</textarea><b>" not in page and "&lt;/textarea&gt;&lt;b&gt;" in page
