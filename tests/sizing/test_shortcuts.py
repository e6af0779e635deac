"""Each shortcut that a plan takes gives what the long way gives."""

import random

from planner.catalogue.snapshot import bundled
from planner.services.plans.question import KubernetesQuestion
from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.planning.at_site import attempt_job, plan_job
from planner.sizing.ranking import Needs, candidates, cheapest_first, cheapest_that_fit, on_kubernetes, trial

CATALOGUE = bundled("us-east-1")
CHOICES = {
    "accelerators": (0, 1, 2, 3, 8, 9),
    "vcpu": (1, 7.5, 48, 300),
    "vcpu_limit": (2, 400),
    "memory": (1, 14, 180, 3000),
    "memory_limit": (4, 4000),
    "efa": (0, 1, 4),
    "replicas": (2, 5),
    "policy": ("packed", "hyperpod"),
    "threads_per_core": (1,),
    "hugepages": (0, 5),
    "max_pods": (2, 8),
    "namespace": ("team", "hyperpod-ns-a"),
}


def told(findings):
    return {(each.severity, each.code, each.message) for each in findings if each.severity != "info"}


def test_a_fix_is_proved_on_an_estimated_node_as_the_scheduler_would_prove_it():
    chance, verdicts = random.Random(1), []
    names = [each.name for each in CATALOGUE.accelerator_types] + ["m5.large", "ml.g5.12xlarge", "ml.trn1.32xlarge"] * 9
    for _ in range(1000):
        fields = {name: chance.choice(values) for name, values in CHOICES.items() if chance.random() < 0.3}
        question = KubernetesQuestion.read({"instance_type": chance.choice(names), **fields})
        site = Site(CATALOGUE, question.node_setup(), instance_type=question.instance_type)
        try:
            judged = plan_job(question.job(), question.policy, site, question.namespace).judged
        except BadInput:
            continue
        short = attempt_job(question.job(), question.policy, site, question.namespace, None)
        assert (short.fits, told(short.findings)) == (judged.fits, told(judged.findings + judged.workload.findings))
        verdicts.append(judged.fits)
    assert set(verdicts) == {True, False, None}


def test_types_that_are_tried_only_as_needed_come_in_the_order_of_a_ranking():
    chance, scheduler = random.Random(1), on_kubernetes(KubernetesQuestion().node_setup())
    for _ in range(30):
        needs = Needs(chance.choice((0, 1, 2, 4)), cpu=chance.choice((None, 30_000)), replicas=chance.randint(1, 20))
        types = candidates(needs, [*chance.sample(list(CATALOGUE.types.values()), 40), *CATALOGUE.accelerator_types])
        types = list(dict.fromkeys(types))
        fitting = [found for each in types if not (found := trial(needs, each, scheduler)).reasons]
        assert list(cheapest_that_fit(needs, types, scheduler, CATALOGUE)) == cheapest_first(fitting, CATALOGUE) != []
