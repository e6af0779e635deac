import pytest
from knox.models import AuthToken
from playwright.sync_api import expect
from rest_framework.test import APIClient


def test_a_user_makes_a_token_uses_it_and_revokes_it(page, live_server, sign_in, user):
    sign_in(live_server.url, user.username)
    page.goto(f"{live_server.url}/accounts/tokens/")
    page.get_by_role("button", name="New token").click()
    token = page.get_by_role("group", name="token").inner_text()
    script = APIClient(headers={"Authorization": f"Token {token}"})
    assert script.get("/api/v1/clusters/").status_code == 200
    assert token not in str(list(AuthToken.objects.values()))
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("The token is revoked.")).to_be_visible()
    assert script.get("/api/v1/clusters/").status_code == 401


@pytest.mark.parametrize("url", ["/accounts/login/", "/admin/login/"])
def test_five_wrong_passwords_pause_that_name_but_not_its_neighbours(client, staff, user, url):
    for _ in range(5):
        client.post(url, {"username": "operator", "password": "wrong"})
    paused = client.post(url, {"username": "operator", "password": "operator-password"})
    assert (paused.status_code, "Too many attempts" in paused.text) == (429, True)
    assert client.post("/accounts/login/", {"username": "engineer", "password": "engineer-password"}).status_code == 302


def test_pages_carry_a_content_security_policy_with_nothing_inline(client, db):
    policy = client.get("/")["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy
