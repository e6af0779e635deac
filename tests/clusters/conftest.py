import subprocess

import pytest
from rest_framework.test import APIClient

from tests import components
from tests.clusters.samples import listing, node


@pytest.fixture
def as_user(db):
    def client(user):
        api = APIClient()
        api.force_login(user)
        return api

    return client


@pytest.fixture
def mine(as_user, user):
    """A client for the API and the pages, signed in as `user`."""
    return as_user(user)


@pytest.fixture
def save(mine):
    def saved(client=mine, **fields):
        body = {"name": "research", "text": listing(node("a"), node("b")), **fields}
        response = client.post("/api/v1/clusters/", body)
        assert response.status_code == 201, response.content
        return response.json()

    return saved


@pytest.fixture
def inventory(api):
    def answer(*nodes, **fields):
        response = api.post("/api/v1/inventories/", {"text": listing(*nodes), **fields})
        assert response.status_code == 200, response.content
        return response.json()

    return answer


@pytest.fixture
def kubectl(kube):
    """The real kubectl, on the test's control plane."""

    def run(*args):
        own = [f"--kubeconfig={kube.kubeconfig}", f"--cache-dir={kube.dir / 'cache'}"]
        command = [components.program("kubectl"), *own, *args]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout

    return run
