"""The whole flow in a browser, against a real provider on loopback."""

import json
import re
import subprocess
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect

from tests import components
from tests.clusters.samples import listing, node
from tests.conftest import new_context
from tests.servers import NODEFIT, ROOT, environment, free_port, nodefit_server, process

ACCOUNTS = {
    "1": {"preferred_username": "engineer", "groups": ["ML research", "infra"]},
    "2": {"preferred_username": "colleague", "groups": ["ML research"]},
    "3": {"preferred_username": "lead", "groups": ["platform"]},
    "4": {"preferred_username": "operator", "email": "operator@example.com", "email_verified": False},
}


@pytest.fixture(scope="module")
def site(migrated, tmp_path_factory):
    """It has a local superuser named operator, and passwords turned off."""
    modules, port = components.CACHE / "oidc/node_modules", free_port()
    if not modules.exists():
        components.missing("oidc-provider")
    accounts = tmp_path_factory.mktemp("provider") / "accounts.json"
    accounts.write_text(json.dumps(ACCOUNTS))
    env = environment(
        migrated(),
        NODEFIT_OIDC_ISSUER=f"http://localhost:{port}",
        NODEFIT_OIDC_CLIENT_ID="nodefit",
        NODEFIT_OIDC_CLIENT_SECRET="$client-secret",
        NODEFIT_OIDC_STAFF_GROUP="platform",
        NODEFIT_LOCAL_PASSWORDS="false",
        DJANGO_SUPERUSER_PASSWORD="operator-password",
    )
    create = [*NODEFIT, "manage", "createsuperuser", "--noinput", "--username=operator", "--email=operator@example.com"]
    subprocess.run(create, env=env, check=True, capture_output=True)
    with nodefit_server(env, "--workers=1") as server:
        command = [components.program("node"), ROOT / "tests/oracles/oidc_provider.cjs", port]
        command += [f"{server.url}/accounts/sign-on/done/", accounts]
        with process(command, "The provider listens", env={"NODE_PATH": str(modules)}) as provider:
            yield SimpleNamespace(url=server.url, server=server, provider=provider, accounts=accounts)


@pytest.fixture
def tab(browser):
    """Opens a browser of its own for each person."""
    contexts = []

    def opened():
        contexts.append(context := new_context(browser))
        context.route(re.compile(r"^https://"), lambda route: route.abort())  # the provider's pages name a web font
        return context.new_page()

    yield opened
    for context in contexts:
        context.close()


def sign_on(page, subject):
    page.locator("[name=login]").fill(subject)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".menu summary, #user-tools")).to_be_visible()
    return page


def visit(page, url, subject):
    page.goto(url)
    page.get_by_role("link", name="Continue with your company account").click()
    return sign_on(page, subject)


def test_groups_are_teams_that_follow_the_provider(site, tab):
    owner = visit(tab(), f"{site.url}/clusters/new/", "1")
    expect(owner).to_have_url(f"{site.url}/clusters/new/")
    owner.get_by_label("Name", exact=True).fill("research")
    owner.get_by_label("Nodes or cluster config").fill(listing(node("a")))
    for team in ACCOUNTS["1"]["groups"]:
        owner.get_by_label(team).check()
    owner.reload()  # the draft keeps both ticks
    owner.get_by_role("button", name="Save", exact=True).click()
    expect(owner.locator("h1 .success")).to_have_text(["ML research", "infra"])

    expect(visit(tab(), owner.url, "2").locator("h1")).to_contain_text("research")
    site.accounts.write_text(json.dumps(ACCOUNTS | {"2": {"preferred_username": "renamed", "groups": []}}))
    later = tab()
    later.goto(f"{site.url}/accounts/sign-on/")
    expect(sign_on(later, "2").locator(".menu summary")).to_have_text("colleague")  # the same account
    assert later.goto(owner.url).status == 404


def test_one_group_is_staff(site, tab):
    expect(visit(tab(), f"{site.url}/admin/", "3").get_by_role("link", name="Identities")).to_be_visible()


def test_a_name_or_an_address_takes_over_no_account(site, tab):
    page = visit(tab(), f"{site.url}/accounts/login/?next=https://example.invalid/", "4")
    expect(page).to_have_url(f"{site.url}/")
    expect(page.locator(".menu summary")).to_have_text("operator-2")
    assert page.goto(f"{site.url}/catalogue/prices/").status == 403


def test_a_form_outlasts_a_sign_on(site, tab):
    page = visit(tab(), f"{site.url}/clusters/new/", "3")
    page.get_by_label("Name", exact=True).fill("typed before")
    page.get_by_label("Nodes or cluster config").fill(listing(node("a")))
    page.context.clear_cookies(name=re.compile("sessionid|_session.*"))
    page.get_by_role("button", name="Save", exact=True).click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Continue with your company account").click()
    sign_on(opened.value, "3")
    page.get_by_role("button", name="Send it again").click()
    page.get_by_role("button", name="Try again").click()  # signing on has changed the form's token
    expect(page.locator("h1")).to_contain_text("typed before")


@pytest.mark.slow
def test_passwords_are_off_and_a_made_up_answer_signs_nobody_in(site):
    with httpx2.Client(base_url=site.url, cookies={"csrftoken": "a" * 32}) as client:
        sent = {"username": "operator", "password": "operator-password", "csrfmiddlewaretoken": "a" * 32}
        for path, more in (("/accounts/login/", {}), ("/admin/login/", {}), ("/check/", {"sign_in_first": "true"})):
            assert 'type="password"' not in client.post(path, data=sent | more, headers={"Accept": "text/html"}).text
        state = httpx2.URL(client.get("/accounts/sign-on/").headers["Location"]).params["state"]
        for query in ("code=a&state=b", f"code=a&state={state}", "error=access_denied", ""):
            assert client.get(f"/accounts/sign-on/done/?{query}").status_code == 403
        assert client.get("/api/v1/clusters/").status_code == 401
        state = httpx2.URL(client.get("/accounts/sign-on/").headers["Location"]).params["state"]
        site.provider.stop()
        down = client.get(f"/accounts/sign-on/done/?code=a&state={state}")
        site.provider.start()
    assert (down.status_code, "cannot be reached" in down.text) == (503, True)
    assert "client-secret" not in site.server.output()
