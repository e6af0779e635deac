import json

import pytest
from playwright.sync_api import expect

from tests.parallelcluster.asking import CONFIG, STATUSES, ULTRASERVER_CONFIG, cache, in_days, reservation, status

pytestmark = pytest.mark.django_db


def test_a_browser_walks_the_slurm_nodes_page(page, live_server):
    page.goto(f"{live_server.url}/slurm-nodes/")
    answer = page.locator("#answer")
    expect(answer.locator(".verdict")).to_contain_text("48 CPUs")
    expect(answer.locator(".launch .rank")).to_have_count(6)
    expect(answer.locator(".launch .absent").first).to_contain_text("Not offered")

    page.get_by_label("Instance types", exact=True).fill("g5.2xlarge")
    expect(answer.locator(".verdict")).to_contain_text("of 8 CPUs")
    page.reload()  # the address is the plan
    expect(answer.get_by_role("group", name="slurm.conf")).to_contain_text("Gres=gpu:a10g:1")

    page.get_by_text("YAML or config").click()
    page.get_by_label("Or upload a config").set_input_files(ULTRASERVER_CONFIG)
    page.get_by_text("Its capacity blocks").click()
    page.get_by_label("EC2's records for this config").fill(STATUSES.read_text())
    page.get_by_role("button", name="Check config").click()
    expect(answer.locator(".blocks")).to_contain_text("18 of 18 healthy")
    answer.get_by_text("topology.conf", exact=True).click()
    expect(answer.get_by_role("group", name="topology.conf")).to_contain_text("ultra-st-gb200-[1-18]")

    page.locator("label", has_text="Capacity blocks").click()
    page.get_by_label("AWS CLI JSON").fill(json.dumps([status(size=16)]))
    page.get_by_role("button", name="Check blocks").click()
    expect(answer).to_contain_text("cb-1 (size: 16, allowed: [9, 18])")
    assert "cb-1" not in page.url


def test_a_browser_walks_the_capacity_blocks_page(page, live_server, user, sign_in):
    upcoming = reservation(3, State="scheduled", StartDate=in_days(3), EndDate="2099-05-06T11:30:00Z")
    cache([reservation(1), reservation(2, 9), upcoming], [status(1, failed=1), status(2, 9, used=9)])
    page.goto(f"{live_server.url}/capacity-blocks/")
    expect(page.get_by_label("Username")).to_be_visible()

    sign_in(live_server.url, "engineer")
    page.goto(f"{live_server.url}/capacity-blocks/")
    expect(page.locator(".blocks .badge")).to_have_text(["Degraded", "Busy", "Upcoming"])
    expect(page.locator(".blocks")).to_contain_text("to 6 May 2099, 11:30")
    expect(page.locator("main")).to_contain_text("fetched 2 hours ago")
    page.get_by_label("Reservation ids").fill("cr-1")
    page.get_by_label("Job size").fill("18")
    page.get_by_role("button", name="Check").click()
    expect(page.locator("[data-code=job_spans_domains]")).to_contain_text("Use at most 17 nodes")


def test_the_forms_yaml_gives_the_same_nodes_as_the_form(client):
    fields = {
        "instance_types": "p5.48xlarge",
        "efa": "true",
        "node_settings": 'Feature=a,b Reason="x y"',
        "max_count": 3,
    }
    first = client.get("/slurm-nodes/", fields).context
    second = client.post("/slurm-nodes/", {"tab": "config", "text": first["form"].values["text"]}).context
    assert (
        'Feature=a,b,compute,dynamic,efa,gpu,p5.48xlarge Weight=1000 Gres=gpu:h100:8 Reason="x y"'
        in first["answer"].slurm_conf
    )
    assert second["answer"].workloads[0].slurm_conf == first["answer"].slurm_conf


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"queue": "kept"}, "Name at least one instance type"),
        ({"queue": "kept", "instance_types": "g5.xlarge", "max_count": "many"}, "MaxCount must be a whole number"),
        ({"queue": "kept", "instance_types": "g5.xlarge", "node_settings": "Sockets"}, "Key=Value"),
    ],
)
def test_a_bad_form_names_the_cause_and_keeps_its_values(client, fields, words):
    response = client.get("/slurm-nodes/", fields)
    assert response.status_code == 400
    assert words in response.text
    assert 'value="kept"' in response.text


def test_pasted_text_is_kept_and_stays_text(client):
    for text, code in ((CONFIG.read_text().replace("Name: gpu", "Name: '<1b>'"), 200), ("a: [<1b>", 400)):
        response = client.post("/slurm-nodes/", {"tab": "config", "text": text})
        assert response.status_code == code
        assert "&lt;1b&gt;" in response.text
        assert "<1b>" not in response.text


def test_a_placeholder_gets_an_input(client):
    text = CONFIG.read_text().replace("MaxCount: 4", "MaxCount: ${NODES}")
    assert 'name="variables.NODES"' in client.post("/slurm-nodes/", {"text": text}).text
    assert "train-dy-p5-[1-6]" in client.post("/slurm-nodes/", {"text": text, "variables.NODES": "7"}).text
