"""The account's quota in plans and checks. The fake AWS allows 384 vCPUs of P types: two p5.48xlarge nodes."""

import pytest

from tests.catalogue.refreshing import aws, pauses, refresh, region  # noqa: F401
from tests.manifests.samples import GPU, TYPE, as_text, case, job, template
from tests.quotas.samples import allows, pool

P5 = {"instance_type": "p5.48xlarge"}
WHOLE = template(limits={GPU: 8})
SCRIPT = "#!/bin/bash\n#SBATCH --nodes={}\n#SBATCH --gpus-per-node=8\nsrun train\n"
QUESTIONS = {
    "a plan": lambda nodes: ("plans/kubernetes/", {**P5, "replicas": nodes}),
    "a manifest": lambda nodes: ("checks/", {**P5, "text": as_text(job(WHOLE, parallelism=nodes))}),
    "a pool": lambda nodes: (
        "checks/",
        {"text": as_text(job(WHOLE, parallelism=nodes), pool(allows(TYPE, *P5.values())))},
    ),
    "a Slurm plan": lambda nodes: ("plans/slurm-job/", {**P5, "nodes": nodes}),
    "a script": lambda nodes: ("checks/", {**P5, "text": SCRIPT.format(nodes)}),
}


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_new_nodes_over_the_quota_fail_launch_for_those_who_are_signed_in(api, user, refresh, question):  # noqa: F811
    refresh()

    def ask(nodes):
        route, body = question(nodes)
        return api.post(f"/api/v1/{route}", body).json()

    assert (ask(3)["fits"], "On-Demand P" in str(ask(3))) == (True, False)
    api.force_authenticate(user)
    assert [ask(nodes)["gates"]["launch"]["state"] for nodes in (2, 3)] == ["passes", "fails"]
    (found,) = {each["fix"] for each in ask(3)["findings"] if each["code"] == "account_quota_exceeded"}
    assert (ask(3)["fits"], "ask for at least 576" in found) == (False, True)


@pytest.mark.parametrize(("name", "quota"), [("quota-capacity-block", ""), ("quota-spot", "Spot")])
def test_a_capacity_block_or_spot_does_not_count_against_the_on_demand_quota(api, user, refresh, name, quota):  # noqa: F811
    refresh()
    api.force_authenticate(user)
    text = case(f"kubernetes/{name}.yaml").replace("spec:\n  template:", "spec:\n  parallelism: 300\n  template:")
    told = " ".join(each["message"] for each in api.post("/api/v1/checks/", {"text": text}).json()["findings"])
    assert ("On-Demand P" in told, "Spot" in told) == (False, bool(quota))
