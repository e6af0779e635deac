"""Runs in the sagemaker-hyperpod environment: for each set of `hyp` options on standard input, what it would submit."""

import json
import os
import sys

os.environ["VALIDATE_PROFILE_IN_CLUSTER"] = "false"

import click
from hyperpod_pytorch_job_template.registry import SCHEMA_REGISTRY
from hyperpod_pytorch_job_template.v1_1.model import PyTorchJobConfig
from sagemaker.hyperpod.cli.training_utils import generate_click_command
from sagemaker.hyperpod.training.constants import INSTANCE_RESOURCES, INSTANCE_TYPE_MIG_PROFILES
from sagemaker.hyperpod.training.hyperpod_pytorch_job import HyperPodPytorchJob


def submitted(options):
    try:
        job = PyTorchJobConfig(**{"job_name": "job", "image": "image", **options}).to_domain()
        replica = job.model_dump(include={"replicaSpecs"}, exclude_none=True)["replicaSpecs"][0]
        return HyperPodPytorchJob._process_replica_resources(replica)["template"]["spec"]["containers"][0]["resources"]
    except ValueError as error:
        return {"refused": str(error)}


def from_words(words):
    """The job that the command makes of its own arguments."""
    jobs = []
    command = click.command()(
        generate_click_command(schema_pkg="hyperpod_pytorch_job_template", registry=SCHEMA_REGISTRY)(
            lambda version, debug, job: jobs.append(job)
        )
    )
    command.main(words, standalone_mode=False)
    return jobs[0].model_dump(mode="json", exclude_none=True)


print(json.dumps({"types": INSTANCE_RESOURCES, "mig": INSTANCE_TYPE_MIG_PROFILES}), flush=True)
for line in sys.stdin:
    print(
        json.dumps([(from_words if isinstance(each, list) else submitted)(each) for each in json.loads(line)]),
        flush=True,
    )
