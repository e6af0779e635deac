"""What was typed outlasts a sign-in, an expired one, Back, tabs and reloads; and nothing is done twice."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client, RequestFactory
from knox.models import AuthToken
from playwright.sync_api import expect

from planner.catalogue.models import OwnPrice
from planner.clusters.models import SavedCluster, SavedPlan
from planner.web.server.refusals import refusal
from tests.conftest import ROOT
from tests.parallelcluster.asking import status
from tests.web.conftest import send_credentials, upload

SCRIPT = "#!/bin/bash\n#SBATCH --gpus=${GPUS}\nsrun our-secret\n"
BROWSER = {"Accept": "text/html"}
PLAN = {"name": "mine", "query": "instance_type=g5.xlarge"}


def test_signing_in_keeps_the_plan_and_its_name_outlasts_changes_and_fixes(page, live_server, user):
    page.goto(live_server.url)
    page.get_by_label("Accelerators", exact=True).fill("3")
    page.get_by_role("link", name="Sign in").click()
    send_credentials(page)
    expect(page.get_by_label("Accelerators", exact=True)).to_have_value("3")
    name = page.get_by_label("Save this plan as")
    name.fill("Nightly")
    page.get_by_label("Replicas").fill("x")
    expect(name).to_have_count(0)
    page.get_by_label("Replicas").fill("2")
    expect(name).to_have_value("Nightly")
    page.get_by_role("link", name="Use 4 GPUs").click()
    expect(page.get_by_label("Accelerators", exact=True)).to_have_value("4")
    expect(name).to_have_value("Nightly")
    page.get_by_role("button", name="Save").dblclick()
    expect(page.get_by_role("heading", name="Nightly")).to_be_visible()
    assert [plan.request["replicas"] for plan in SavedPlan.objects.all()] == ["2"]


def test_a_checked_file_outlasts_back_a_reload_and_a_sign_in_but_not_a_sign_out(page, live_server, user):
    page.goto(f"{live_server.url}/check/")
    text, verdict = page.get_by_label("Text", exact=True), page.locator(".verdict")
    text.fill(SCRIPT)
    page.get_by_label("Instance type").fill("g5.12xlarge")
    page.get_by_role("button", name="Check").click()
    page.get_by_role("textbox", name="GPUS").fill("2")
    page.get_by_role("button", name="Check").click()
    expect(verdict).to_contain_text("2 jobs per node")

    def is_all_there():
        expect(verdict).to_contain_text("2 jobs per node")
        expect(text).to_have_value(SCRIPT)
        expect(page.get_by_role("textbox", name="GPUS")).to_have_value("2")
        assert "secret" not in page.url

    page.locator(".subject").get_by_role("link").click()
    expect(page.get_by_role("heading", name="g5.12xlarge")).to_be_visible()
    page.go_back()
    is_all_there()
    page.reload()
    is_all_there()
    page.get_by_role("link", name="Sign in").click()
    send_credentials(page)
    is_all_there()
    assert "secret" not in str([each.get_decoded() for each in Session.objects.all()])
    page.get_by_text("engineer", exact=True).click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()
    assert "secret" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_without_javascript_a_link_in_a_posted_answer_leaves_its_page_open(plain_page, live_server):
    plain_page.goto(f"{live_server.url}/check/?example=sbatch")
    plain_page.get_by_role("button", name="Check").click()
    with plain_page.context.expect_page() as opened:
        plain_page.locator(".subject").get_by_role("link").click()
    expect(opened.value.get_by_role("heading", name="p5.48xlarge")).to_be_visible()
    expect(plain_page.locator(".verdict.yes")).to_be_visible()


def test_a_file_keeps_its_line_ends_until_they_are_unticked_or_it_is_replaced(page, live_server):
    script = "#!/bin/bash\r\n#SBATCH --gpus=1\r\n"
    page.goto(f"{live_server.url}/check/?example=sbatch")
    page.get_by_label("Or upload it").set_input_files(upload(script))
    for _ in range(2):
        with page.expect_event("load"):
            page.get_by_role("button", name="Check").click()
        expect(page.locator(".verdict")).to_have_text([re.compile("Windows line ends")])  # and no green one below
    expect(page.locator(".moot")).to_contain_text("Once the file is mended: Fits")
    expect(page.get_by_label("Keep the file's Windows line ends")).to_be_checked()
    page.get_by_label("Text", exact=True).fill(script.replace("\r", ""))
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".verdict.yes")).to_be_visible()


def test_an_upload_leaves_the_text_that_it_replaces_in_the_page(client, db):
    file = SimpleUploadedFile("job.sbatch", b"#!/bin/bash\n#SBATCH --gpus=1\n")
    assert "srun our-secret" in client.post("/check/", {"text": SCRIPT, "file": file}).text


def test_after_a_sign_in_has_expired_one_step_signs_in_and_does_what_was_asked(plain_page, live_server, user):
    page = plain_page
    page.goto(f"{live_server.url}/accounts/login/")
    send_credentials(page)
    page.get_by_label("Save this plan as").fill("Kept")
    Session.objects.all().delete()
    page.get_by_role("button", name="Save").click()
    send_credentials(page, password="wrong")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    send_credentials(page)
    page.get_by_label("Name", exact=True).fill("Renamed")
    Session.objects.all().delete()
    page.get_by_role("button", name="Rename").click()
    send_credentials(page)
    expect(page.get_by_role("heading", name="Renamed")).to_be_visible()

    page.goto(f"{live_server.url}/clusters/new/")
    page.get_by_label("Name", exact=True).fill("research")
    page.get_by_label("Or a file of the nodes").set_input_files(ROOT / "examples/nodes.json")
    page.context.clear_cookies()  # the form's token is stale too
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("heading", name="Send it again")).to_be_visible()
    page.get_by_label("Choose nodes.json again").set_input_files(ROOT / "examples/nodes.json")
    page.get_by_role("button", name="Try again").click()
    page.get_by_label("Choose nodes.json again").set_input_files(ROOT / "examples/nodes.json")
    send_credentials(page)
    expect(page.get_by_text("research is saved.")).to_be_visible()


def test_signing_in_with_a_form_is_paused_after_five_wrong_passwords_too(client, user):
    sent = {**PLAN, "sign_in_first": "true", "username": "engineer"}
    for _ in range(5):
        assert "wrong-one" not in client.post("/saved-plans/", sent | {"password": "wrong-one"}, headers=BROWSER).text
    assert client.post("/saved-plans/", sent | {"password": "engineer-password"}, headers=BROWSER).status_code == 429
    assert not SavedPlan.objects.exists()


def test_where_all_needs_a_sign_in_pasted_text_waits_in_the_page(client, db, settings):
    settings.REQUIRE_LOGIN = True
    response = client.post("/check/", {"text": SCRIPT}, headers=BROWSER)
    assert (response.status_code, "our-secret" in response.text) == (403, True)
    assert "no-store" in response["Cache-Control"]


def test_only_a_form_of_this_site_is_offered_again_and_never_with_its_password(db):
    strict, sent = Client(enforce_csrf_checks=True, headers=BROWSER), {"username": "typed-name", "password": "hunter2"}
    own = strict.post("/accounts/login/", sent, headers={"Origin": "http://testserver"})
    assert (own.status_code, "typed-name" in own.text, "hunter2" in own.text) == (403, True, False)
    foreign = strict.post("/accounts/login/", sent, headers={"Origin": "http://elsewhere.example"})
    assert (foreign.status_code, "typed-name" in foreign.text) == (403, False)
    assert "NODEFIT_TRUSTED_ORIGINS" in foreign.text


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_hands_the_form_back_without_the_database(status):
    request = RequestFactory().post("/check/", {"text": SCRIPT, "csrfmiddlewaretoken": "its-own"}, headers=BROWSER)
    response = refusal(request, status, "busy", "Try again shortly.")
    assert response.status_code == status
    assert all(each in response.text for each in ("our-secret", 'value="its-own"', "Try again shortly."))
    foreign = RequestFactory().post("/check/", {"text": SCRIPT}, headers=BROWSER | {"Origin": "http://other.example"})
    assert "our-secret" not in refusal(foreign, status, "busy", "Try again shortly.").text


def test_the_address_of_a_button_leads_to_its_page(client, cluster):
    plan = client.post("/saved-plans/", PLAN).url
    pages = {
        f"{plan}edit/": plan,
        f"{plan}delete/": plan,
        f"/clusters/{cluster}/delete/": f"/clusters/{cluster}/",
        "/accounts/tokens/abc/revoke/": "/accounts/tokens/",
        "/catalogue/refreshes/": "/catalogue/",
    }
    assert {address: client.get(address).url for address in pages} == pages
    assert (SavedPlan.objects.count(), SavedCluster.objects.count()) == (1, 1)


def test_the_yaml_follows_the_form_and_no_tab_wipes_another(page, live_server):
    page.goto(f"{live_server.url}/slurm-nodes/")
    yaml, verdict = page.get_by_label("Cluster config, queue"), page.locator(".verdict")
    page.get_by_label("Instance types", exact=True).fill("g5.2xlarge")
    expect(yaml).to_have_value(re.compile("g5.2xlarge"))
    page.get_by_text("YAML or config").click()
    edited = yaml.input_value().replace("g5.2xlarge", "g5.4xlarge")
    yaml.fill("")
    expect(page.get_by_text("Paste a config, a queue")).to_be_visible()
    yaml.focus()
    page.keyboard.insert_text(edited)
    expect(yaml).to_have_value(edited)
    expect(verdict).to_contain_text("of 16 CPUs")
    page.locator("label", has_text="Capacity blocks").click()
    expect(verdict).to_be_hidden()
    page.get_by_label("AWS CLI JSON").fill(json.dumps([status()]))
    with page.expect_event("load"):  # a live answer changes the address too, but loads nothing
        page.get_by_role("button", name="Check blocks").click()
    page.reload()
    expect(page.locator(".blocks")).to_contain_text("18 of 18 healthy")
    page.get_by_text("Form", exact=True).click()
    expect(verdict).to_contain_text("of 8 CPUs")
    expect(yaml).to_have_value(re.compile("g5.4xlarge"))
    assert "4xlarge" not in page.url


def test_the_tabs_keep_their_input_without_javascript(plain_page, live_server):
    page = plain_page
    page.goto(f"{live_server.url}/slurm-nodes/")
    page.get_by_label("Instance types", exact=True).fill("g5.2xlarge")
    page.get_by_role("button", name="Show nodes").click()
    assert "instance_types=g5.2xlarge" in page.url
    page.locator("label", has_text="Capacity blocks").click()
    expect(page.locator(".verdict")).to_be_hidden()
    page.get_by_label("AWS CLI JSON").fill("[kept")
    page.get_by_text("Form", exact=True).click()
    page.get_by_label("Instance types", exact=True).fill("g5.4xlarge")
    page.get_by_text("YAML or config").click()
    page.get_by_role("button", name="Check config").click()
    expect(page.locator(".verdict")).to_contain_text("of 16 CPUs")
    expect(page.get_by_label("AWS CLI JSON")).to_have_value("[kept")


def test_a_reload_makes_no_second_token(page, live_server, sign_in, user, client):
    sign_in(live_server.url, "engineer")
    page.goto(f"{live_server.url}/accounts/tokens/")
    page.get_by_role("button", name="New token").dblclick()
    expect(page.get_by_role("group", name="token")).to_be_visible()
    page.reload()
    client.force_login(user)
    assert "none was made" in client.post("/accounts/tokens/", {"newest": ""}).text  # a reload with no script
    assert AuthToken.objects.count() == 1
    page.get_by_role("button", name="New token").click()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(2)


def test_copies_of_one_form_that_arrive_together_save_one_plan(live_server, client, user):
    client.force_login(user)
    cookies = {"sessionid": client.cookies["sessionid"].value, "csrftoken": "a" * 32}

    def send(fields):
        sent = {"csrfmiddlewaretoken": cookies["csrftoken"], **fields}
        return requests.post(f"{live_server.url}/saved-plans/", sent, cookies=cookies, timeout=60).url

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(send, [PLAN] * 4))) == 1
    send(PLAN | {"query": "instance_type=g5.2xlarge"})
    assert SavedPlan.objects.count() == 2


@pytest.mark.parametrize("path", ["/catalogue/prices/", "/clusters/new/"])
def test_a_form_that_stores_does_not_choose_between_pasted_text_and_a_file(client, staff, path):
    client.force_login(staff)
    file = SimpleUploadedFile("prices.csv", b"instance_type,price\ng5.2xlarge,2\n")
    response = client.post(path, {"name": "a", "text": "instance_type,price\ng5.xlarge,1.2345", "file": file})
    assert (response.status_code, "1.2345</textarea>" in response.text) == (400, True)
    assert "a file was chosen too" in response.text
    assert not OwnPrice.objects.exists()
