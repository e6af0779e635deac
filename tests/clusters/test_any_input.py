"""Whatever the files hold, saving gives a cluster whose page opens, or a refusal."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.clusters.models import SavedCluster
from tests.clusters.samples import GPU, PARTITION, SLURM_NODES, listing, node, running
from tests.clusters.test_node_list import DESCRIBED, ITEM, TEXTS
from tests.components import FULL

examples = settings(max_examples=1000 if FULL else 100)
SCALARS = st.one_of(
    st.sampled_from([None, True, 0, -1, 1.5, 10**30, "", "0", "1", "9" * 18, "1e999", "²Ki", "\0", "\ud800", "Node"]),
    st.text(max_size=8),
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner))


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


@st.composite
def damaged_list(draw, *items):
    document = copy.deepcopy({"kind": "List", "items": list(items)})
    parent, key = draw(st.sampled_from(list(places(document))))
    if isinstance(parent, dict) and draw(st.integers(0, 3)) == 0:
        parent[str(draw(SCALARS))] = parent.pop(key)
    else:
        parent[key] = draw(VALUES)
    return json.dumps(document)


@st.composite
def damaged_text(draw, text):
    start = draw(st.integers(0, len(text)))
    filler = draw(st.sampled_from(["\n", ":", "=", " ", "(", ","]) | SCALARS.map(str))
    return text[:start] + filler + text[start + draw(st.integers(0, 12)) :]


def try_saving(client, **files):
    response = client.post("/api/v1/clusters/", json.dumps({"name": "any", **files}), content_type="application/json")
    assert response.status_code in (201, 400)
    if response.status_code == 201:
        assert client.get(f"/clusters/{response.json()['id']}/").status_code == 200
        assert client.get(f"/api/v1/clusters/{response.json()['id']}/nodes/").status_code == 200
        SavedCluster.objects.all().delete()


@examples
@given(text=damaged_list(ITEM, node("b", "trn1.32xlarge")) | damaged_text(DESCRIBED) | damaged_text(TEXTS["yaml"]))
def test_a_damaged_node_list(mine, text):
    try_saving(mine, text=text)


@examples
@given(pods=damaged_list(running("a", {"cpu": "1", GPU: "1"}, "DaemonSet")))
def test_a_damaged_pod_list(mine, pods):
    try_saving(mine, text=listing(node("a")), pods=pods)


@examples
@given(text=damaged_text(SLURM_NODES + PARTITION))
@pytest.mark.long
def test_damaged_scontrol_output(mine, text):
    try_saving(mine, text=text)
