"""Shorthand for tests of Kubernetes plans."""

from planner.services.plans.kubernetes import plan_kubernetes
from planner.services.plans.question import KubernetesQuestion


def plan(instance_type, **fields):
    return plan_kubernetes(KubernetesQuestion.read({"instance_type": instance_type, **fields}))


def finding(answer, code):
    (found,) = [finding for finding in answer.findings if finding.code == code]
    return found


def codes(answer):
    return {finding.code for finding in answer.findings}
