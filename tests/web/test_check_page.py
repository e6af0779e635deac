import re

from playwright.sync_api import expect

from tests.manifests.samples import case

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: one}
spec:
  containers:
    - name: main
      image: trainer
      resources:
        limits:
          memory: 256m  # <b>plenty</b>
          nvidia.com/gpu: ${GPUS}
"""


def test_it_asks_for_placeholders_then_shows_findings_by_their_lines_and_the_fix(page, live_server):
    page.goto(f"{live_server.url}/check/")
    page.get_by_label("Text", exact=True).fill(POD)
    page.get_by_label("Instance type").fill("g5.xlarge")
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".verdict")).to_contain_text("No verdict")
    page.get_by_label("GPUS").fill("1")
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".verdict")).to_contain_text("Fits")
    expect(page.locator(".line:has(+ .remark)", has_text="256m")).to_contain_text("<b>plenty</b>")
    expect(page.locator(".diff .added")).to_contain_text("memory: 256Mi")
    assert "256m" not in page.url


def test_a_pasted_script_is_not_blamed_for_the_browsers_line_ends_but_an_upload_is(page, live_server):
    page.goto(f"{live_server.url}/check/?example=sbatch")
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".verdict.yes")).to_be_visible()
    script = {"name": "job.sbatch", "mimeType": "text/plain", "buffer": b"#!/bin/bash\r\n#SBATCH --gpus=1\r\n"}
    page.get_by_label("Or upload it").set_input_files(script)
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".verdict.no")).to_be_visible()


def test_a_cluster_config_gets_its_slurm_conf(client, db):
    assert "RealMemory=186777" in client.get("/check/?example=config").text


def test_text_that_cannot_be_read_is_kept_for_correction(client, db):
    response = client.post("/check/", {"text": "kind: Pod\n\tspec: my-secret"})
    assert response.status_code == 400
    assert "my-secret</textarea>" in response.text
    assert "no-store" in response["Cache-Control"]


def test_a_clusters_link_opens_an_empty_form_on_that_cluster(client, db):
    response = client.get("/check/?cluster=research")
    assert (response.context["form"].values, response.context["answer"]) == ({"cluster": "research"}, None)


def test_a_gate_opens_by_keyboard_and_leads_to_its_finding(page, live_server):
    page.goto(f"{live_server.url}/check/")
    page.get_by_label("Text", exact=True).fill(case("two-whole-nodes.yaml"))
    page.get_by_text("Check against your own nodes").click()
    page.get_by_label("Node list", exact=True).fill(case("busy-nodes.json") + "\n---\n" + case("busy-pods.json"))
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#answer > :first-child .verdict.no")).to_contain_text("servers in")
    gate = page.locator("[data-gate=nodes]")
    expect(gate.locator("p")).to_be_hidden()
    gate.locator("summary").press("Enter")
    gate.get_by_role("link", name="held by servers").click()
    expect(page.locator("li:target")).to_contain_text("4 GPUs by servers in serving")
    expect(page.locator("li:target")).to_be_in_viewport()


def test_a_phone_shows_a_files_total_with_its_stranded_cost(page, live_server):
    page.set_viewport_size({"width": 390, "height": 2000})
    page.goto(f"{live_server.url}/check/")
    page.get_by_label("Text", exact=True).fill(
        case("anti-affinity.yaml") + "\n---\n" + case("three-jobs-one-node.yaml")
    )
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".total").get_by_role("row", name="g5.12xlarge")).to_contain_text("4")
    expect(page.locator(".total .cost .wasted")).to_be_in_viewport(ratio=1)


def test_a_lone_replicas_correction_cuts_no_more_than_its_finding_says(client, db):
    text = POD.replace("256m", "200Gi\n          cpu: 40").replace("${GPUS}", "1")
    answer = client.post("/check/", {"text": text, "instance_type": "g5.12xlarge"}).context["answer"]
    assert "at most 168794Mi" in answer.findings[0].fix
    assert "memory: 168794Mi" in answer.fixed_text


def test_the_workload_that_fails_stands_right_under_the_files_verdict(client, db):
    pods = (POD.replace("one", name).replace("${GPUS}", count) for name, count in (("small", "1"), ("big", "9")))
    page = client.post("/check/", {"text": "---\n".join(pods), "instance_type": "g5.xlarge"}).text
    assert re.findall(r'class="verdict (\w+)', page) == ["no", "no", "yes"]


def test_a_pending_slurm_job_shows_its_reason(client, db):
    sent = {"text": case("show-job.txt"), "inventory": case("site-scontrol.txt"), "user": "ana"}
    assert "Slurm's reason</dt><dd>QOSMaxGRESPerUser" in client.post("/check/", sent).text
