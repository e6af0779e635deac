from api.questions import question_route
from planner.services.plans.job_answer import SlurmJobAnswer
from planner.services.plans.slurm import SlurmJobQuestion, plan_slurm_job

urlpatterns = [
    question_route(
        "plans/slurm-job/",
        "slurm-job",
        SlurmJobQuestion,
        SlurmJobAnswer,
        plan_slurm_job,
        example={"instance_type": "p5.48xlarge", "accelerators": 2, "nodes": 1, "memory_scheduling": True},
    )
]
