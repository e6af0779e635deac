import pytest

from tests.conftest import ROOT, new_context

PHONE = {"width": 390, "height": 740}


@pytest.fixture
def plain_page(browser):
    """A Chromium page with JavaScript off."""
    with new_context(browser, java_script_enabled=False) as context:
        yield context.new_page()


@pytest.fixture
def cluster(client, user):
    """The id of `user`'s cluster of p4d.24xlarge nodes. `client` is signed in."""
    client.force_login(user)
    files = {name: (ROOT / f"examples/{file}.json").read_text() for name, file in (("text", "nodes"), ("pods", "pods"))}
    return client.post("/clusters/new/", {"name": "research", **files}).url.split("/")[2]


def upload(text, name="file.txt"):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def send_credentials(page, username="engineer", password="engineer-password"):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
