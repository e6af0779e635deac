"""Kueue, where the recorded cases do not reach: the wording, other kinds, cohort trees and what is not modelled."""

import json

import pytest
import yaml

from planner.sizing.errors import BadInput, TooLarge
from tests.manifests.samples import (
    GPU,
    TYPE,
    case,
    codes,
    deployment,
    gate_states,
    job,
    listing,
    node,
    pytorch_job,
    resource,
    said,
    severities,
    template,
    with_metadata,
)
from tests.plans import finding, plan
from tests.quotas.samples import KUEUE, QUEUE, admitted, flavor, groups, queued, team

FOUR = template(limits={GPU: 4})
SHARED = {"cohortName": "all"}
RECLAIMS = {**SHARED, "preemption": {"reclaimWithinCohort": "Any"}}


def training(pods=1, **labels):
    return queued(job(FOUR, parallelism=pods), **labels)


def test_a_job_over_its_files_own_queue_is_never_admitted(check):
    checked = check(case("kueue-over-quota.yaml"))
    assert checked.headline == "Kueue never admits it: it needs 16 GPUs, and the quota on p5 is 8."
    assert "The largest job that it admits has 1 such pod" in said(checked, "kueue_never_admits")
    assert "nothing else is in team-a" in said(checked, "queue_assumed")


DECISIONS = {
    "Kueue admits it now on the flavor g5.": (2, team()),
    "Kueue admits it now on the flavor g5, by borrowing.": (3, [*team(**SHARED), *team("b", **SHARED)]),
    "Kueue admits it now on the flavor g5, by preempting 2 workloads of team-b.": (
        2,
        [*team(**RECLAIMS), *team("b", **SHARED), admitted("b", 8, 5), admitted("b", 4), admitted("b", 4)],
    ),
    "8 of 16 GPUs are in use on g5, and it needs 12.": (3, [*team(gpus=16), admitted("a", 8)]),
    "the quota on g5 is 12, with all that it can borrow.": (
        4,
        [*team(limits={"borrowingLimit": 4}, **SHARED), *team("b", **SHARED)],
    ),
}


@pytest.mark.parametrize("words", DECISIONS)
def test_the_headline_gives_the_decision(check, words):
    pods, objects = DECISIONS[words]
    assert words in check(training(pods), nodes=[flavor(), *objects]).headline


def test_the_flavors_labels_choose_the_type_and_its_tolerations_open_the_nodes(check):
    assert check(training(), nodes=[flavor(), *team()]).total.nodes == {"g5.12xlarge": 1}
    taint = {"key": "team", "effect": "NoSchedule"}
    nodes = [node(kind="g5.12xlarge", taints=[taint]), node("other", "g6.12xlarge"), *team()]
    tolerant = flavor(tolerations=[{"key": "team", "operator": "Exists"}])
    assert check(training(), nodes=[*nodes, flavor()]).fits is False
    assert check(training(), nodes=[*nodes, tolerant]).workloads[0].placement.node == "gpu-0"


def test_a_queue_label_with_no_objects_is_unchecked_and_no_warning(check):
    checked = check(training(), instance_type="g5.12xlarge")
    assert (checked.fits, gate_states(checked)["quota"]) == (True, "unchecked")
    assert severities(checked, "queue_unchecked") == {"info"}


def test_a_queue_is_missing_only_from_a_clusters_own_list(check):
    objects = [flavor(), *team()]
    assert "Choose gpus" in said(check(training(queue="gpu"), nodes=objects), "queue_missing")
    assert gate_states(check(training(queue="gpu"), *objects))["quota"] == "unchecked"


def test_the_default_queue_takes_a_job_that_names_none(check):
    states = [
        gate_states(check(training(3, queue=None), nodes=[flavor(), *team(local=name)]))["quota"]
        for name in ("default", "gpus")
    ]
    assert states == ["fails", "passes"]


def test_a_job_that_names_no_namespace_is_taken_to_be_in_its_queues(check):
    checked = check(training(3, namespace=None), nodes=[flavor(), *team()])
    assert (checked.fits, "Assumed: team-a" in said(checked, "namespace_assumed")) == (False, True)


def test_a_queue_that_several_namespaces_have_needs_the_namespace(db, check):
    objects = [*team(), *team("b")]
    assert check(training(namespace=None), nodes=[flavor(), *objects], instance_type="g5.12xlarge").headline == (
        "Fits the node. Give its namespace to check its quota."
    )
    with pytest.raises(BadInput, match="Choose team-a/gpus or team-b/gpus"):
        plan("g5.12xlarge", queue="gpus", inventory=inventory(*objects))


def test_the_roles_of_a_job_are_admitted_together(check):
    checked = check(queued(pytorch_job(2, FOUR, FOUR)), nodes=[flavor(), *team()])
    assert [gate_states(each)["quota"] for each in checked.workloads] == ["fails", "fails"]
    assert checked.workloads[1].admission.eventually == 1


def test_a_deployments_pods_are_admitted_one_by_one(check):
    checked = check(queued(deployment(3, FOUR)), nodes=[flavor(), *team()])
    assert (checked.fits, checked.workloads[0].admission.now) == (False, 2)


def test_a_deployments_shortage_is_named_once_and_as_a_lower_bound(check):
    checked = check(queued(deployment(10, FOUR)), nodes=[flavor(), *team()])
    assert said(checked, "kueue_never_admits").count("it needs at least 12 GPUs") == 1


def test_each_job_of_a_file_counts_only_the_workloads_that_it_preempts_itself(check):
    borrowed = [admitted("b", 4) for _ in range(4)]
    cluster = [flavor(), *team(**RECLAIMS), *team("b", **SHARED), *borrowed]
    checked = check(*(with_metadata(training(), name=name) for name in "xyz"), nodes=cluster)
    assert [each.admission.preempts for each in checked.workloads] == [{"team-b": 1}, {"team-b": 1}, {}]
    assert [gate_states(each)["quota"] for each in checked.workloads] == ["passes", "passes", "waits"]


def test_preemptions_that_would_hold_the_server_are_refused(check, monkeypatch):
    monkeypatch.setattr("planner.sizing.kubernetes.cluster.ledger.MAX_PREEMPTION_STEPS", 5000)
    cluster = [flavor(), *team(gpus=100, **RECLAIMS), *team("b", 100, **SHARED), *[admitted("b", 1)] * 200]
    assert check(queued(deployment(2, FOUR)), nodes=cluster).workloads[0].admission.preempts == {"team-b": 8}
    with pytest.raises(TooLarge, match="Check fewer jobs or replicas"):
        check(queued(deployment(50, FOUR)), nodes=cluster)


def test_the_files_earlier_jobs_take_the_quota_first(check):
    checked = check(training(2), with_metadata(training(), name="second"), nodes=[flavor(), *team()])
    assert [gate_states(each)["quota"] for each in checked.workloads] == ["passes", "waits"]


@pytest.mark.parametrize(("limit", "state"), [(None, "passes"), (4, "passes"), (3, "fails")])
def test_a_cohort_borrows_from_its_parent_within_its_own_limit(check, limit, state):
    cohorts = [
        resource("Cohort", {"parentName": "top", "resourceGroups": groups(0, borrowingLimit=limit)}, "all", KUEUE),
        resource("Cohort", {"resourceGroups": groups(100)}, "top", KUEUE),
    ]
    assert gate_states(check(training(3), nodes=[flavor(), *team(**SHARED), *cohorts]))["quota"] == state


def test_a_cycle_of_cohorts_admits_nothing(check):
    cohorts = [resource("Cohort", {"parentName": to}, name, KUEUE) for name, to in (("all", "top"), ("top", "all"))]
    assert "cycle" in said(check(training(), nodes=[flavor(), *team(**SHARED), *cohorts]), "queue_inactive")


def test_admission_checks_leave_no_verdict_unless_the_quota_is_too_small_anyway(check):
    objects = [flavor(), *team(admissionChecksStrategy={"admissionChecks": [{"name": "capacity"}]})]
    assert [gate_states(check(training(n), nodes=objects))["quota"] for n in (1, 3)] == ["unknown", "fails"]
    elsewhere = team(admissionChecksStrategy={"admissionChecks": [{"name": "capacity", "onFlavors": ["p5"]}]})
    assert gate_states(check(training(), nodes=[flavor(), *elsewhere]))["quota"] == "passes"


def test_fair_sharing_leaves_no_verdict_only_where_quota_would_be_taken_back(check):
    objects = [flavor(), *team(fairSharing={"weight": 1}, **RECLAIMS), *team("b", **SHARED)]
    states = [gate_states(check(training(2), nodes=[*objects, admitted("b", n)]))["quota"] for n in (8, 12)]
    assert states == ["passes", "unknown"]


def test_a_required_topology_leaves_no_verdict_unless_the_quota_is_too_small_anyway(check):
    required = {"annotations": {"kueue.x-k8s.io/podset-required-topology": "rack"}}
    objects = [flavor(topologyName="racks"), *team()]
    assert [check(with_metadata(training(n), **required), nodes=objects).fits for n in (1, 3)] == [None, False]
    assert check(training(), nodes=objects).fits is True


def test_a_priority_class_is_missing_only_where_others_are_listed(check):
    ranked = training(**{"kueue.x-k8s.io/priority-class": "hihg"})
    high = {"apiVersion": KUEUE, "kind": "WorkloadPriorityClass", "metadata": {"name": "high"}, "value": 9}
    assert "Choose high" in said(check(ranked, nodes=[flavor(), *team(), high]), "priority_class_missing")
    assert check(ranked, nodes=[flavor(), *team()]).headline.endswith("Its Kueue queue was not checked.")


def inventory(*objects):
    return json.dumps(listing([flavor(), *objects]))


def test_a_plan_offers_the_queues_and_writes_the_chosen_one_into_a_job(db, check):
    asked = {"accelerators": 4, "inventory": inventory(*team(), *team("b", gpus=2))}
    actions = finding(plan("g5.12xlarge", **asked), "queue_not_chosen").actions
    plans = [plan("g5.12xlarge", **asked, **each.set) for each in actions]
    assert [each.gates["quota"].state for each in plans] == ["passes", "fails"]
    manifest = yaml.safe_load(plans[0].manifest)
    assert (manifest["kind"], manifest["metadata"]["namespace"]) == ("Job", "team-a")
    assert manifest["metadata"]["labels"] == {QUEUE: "gpus"}
    for each in plans:
        checked = check(each.manifest, inventory=asked["inventory"])
        assert (checked.gates["quota"].reason, checked.fits) == (each.gates["quota"].reason, each.fits)


def test_a_plan_for_a_type_that_the_queue_has_no_flavor_of_is_never_admitted(db):
    answer = plan("g6.12xlarge", queue="gpus", inventory=inventory(*team()))
    assert f"the flavor g5 does not match {TYPE}=g6.12xlarge" in answer.summary


def test_the_hyp_command_names_the_queue(db):
    assert "--queue-name gpus" in plan("ml.g5.12xlarge", accelerators=1, queue="team-a/gpus").hyp_command


@pytest.mark.parametrize("fields", [{"queue": "a/b/c"}, {"queue": "Gpus"}, {"queue": "a/gpus", "namespace": "b"}])
def test_a_wrong_queue_is_an_error_at_its_field(api, fields):
    response = api.post("/api/v1/plans/kubernetes/", {"instance_type": "g5.xlarge", **fields})
    assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, "queue")


def test_another_projects_kind_of_the_same_name_is_not_kueues(check):
    checked = check(job(FOUR), resource("Workload", {"queueName": 5}), instance_type="g5.12xlarge")
    assert (checked.fits, "not_modelled" in codes(checked)) == (True, False)
