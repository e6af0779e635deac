from pathlib import Path

import pytest
from knox.models import AuthToken
from rest_framework.test import APIClient

from planner.catalogue.models import Refresh
from planner.catalogue.refresh import starting

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def stored(user):
    """The ids of one of each stored thing, owned by `user`, with markup in every name."""
    client = APIClient()
    client.force_login(user)

    def saved(route, **fields):
        response = client.post(f"/api/v1/{route}/", fields)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    nodes, pods, config = ((EXAMPLES / name).read_text() for name in ("nodes.json", "pods.json", "cluster-config.yaml"))
    refresh = Refresh(trigger="command", on_workers=False, started_by=MARKUP)
    starting.record(refresh, ["us-west-2"], ())
    user.groups.create(name=MARKUP)
    of_team = saved("clusters", name="of a team", text=nodes, pods=pods, teams=[MARKUP])
    return {
        "team": of_team,
        "team_plan": saved("saved-plans", name="a", request={"cluster": of_team, "accelerators": 1}),
        "cluster": saved("clusters", name=MARKUP, text=nodes, pods=pods),
        "shared": saved("clusters", name=f"shared {MARKUP}", text=config, shared=True),
        "plan": saved("saved-plans", name=MARKUP, platform="kubernetes", request={"instance_type": "g5.xlarge"}),
        "refresh": refresh.pk,
        "token": AuthToken.objects.create(user)[0].token_key,
    }
