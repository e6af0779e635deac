"""Kubernetes plans, checks of users' files, and rankings."""

from api.questions import question_route
from planner.services.kubernetes_plan import KubernetesAnswer, KubernetesQuestion, plan_kubernetes

urlpatterns = [
    question_route(
        "plans/kubernetes/",
        "kubernetes-plan",
        KubernetesQuestion,
        KubernetesAnswer,
        plan_kubernetes,
        example={"instance_type": "g5.12xlarge", "accelerators": 2},
    ),
]
