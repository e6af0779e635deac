from playwright.sync_api import expect

import nodefit
from tests.usage.samples import job, runs, sacct

SCRIPT = "#!/bin/bash\n#SBATCH -J train\n#SBATCH --gres=gpu:4\n#SBATCH -c 48\n#SBATCH --mem=160G\npython train.py\n"


def test_from_pasted_sacct_output_to_a_corrected_script(page, live_server):
    page.goto(f"{live_server.url}/usage/")
    page.get_by_label("Record of use").fill(sacct(*runs(), job(9, "<b>once</b>", hours=1)))
    page.get_by_label("Instance type").fill("g5.12xlarge")
    page.get_by_role("button", name="Recommend").click()
    expect(page.locator(".workload h2")).to_have_text(["train", "<b>once</b>"])
    expect(page.locator(".workload").first.locator(".recommended .number")).to_have_text(["1", "5", "39 GiB"])

    page.get_by_text("Correct a script or a manifest").click()
    page.get_by_label("Script or manifest").fill(SCRIPT)
    page.get_by_role("button", name="Recommend").click()
    added = ["+#SBATCH --gres=gpu:1", "+#SBATCH --cpus-per-task=5", "+#SBATCH --mem=39G"]
    expect(page.locator("#corrected .added")).to_have_text(added)
    assert nodefit.check(page.locator("#corrected pre").text_content(), instance_type="g5.12xlarge").fits

    page.get_by_role("link", name="Plan it: train").click()
    expect(page.locator(".verdict")).to_contain_text("4 jobs per node")


def test_an_error_in_the_file_is_at_its_own_box(client, db):
    page = client.post("/usage/", {"text": sacct(*runs()), "job": "a: [1"})
    assert (page.status_code, 'data-field="job"' in page.text, "Recommended" in page.text) == (400, True, True)


def test_the_check_page_points_a_record_of_use_here(client, db):
    assert 'action="/usage/' in client.post("/check/", {"text": sacct(*runs())}).text
