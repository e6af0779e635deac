"""Runs in the sagemaker-hyperpod environment: for each set of `hyp` options on standard input, what it would submit."""

import json
import os
import sys

os.environ["VALIDATE_PROFILE_IN_CLUSTER"] = "false"

from hyperpod_pytorch_job_template.v1_1.model import PyTorchJobConfig
from sagemaker.hyperpod.training.constants import INSTANCE_RESOURCES, INSTANCE_TYPE_MIG_PROFILES
from sagemaker.hyperpod.training.hyperpod_pytorch_job import HyperPodPytorchJob


def submitted(options):
    try:
        job = PyTorchJobConfig(**{"job_name": "job", "image": "image", **options}).to_domain()
        replica = job.model_dump(include={"replicaSpecs"}, exclude_none=True)["replicaSpecs"][0]
        return HyperPodPytorchJob._process_replica_resources(replica)["template"]["spec"]["containers"][0]["resources"]
    except ValueError as error:
        return {"refused": str(error)}


print(json.dumps({"types": INSTANCE_RESOURCES, "mig": INSTANCE_TYPE_MIG_PROFILES}), flush=True)
for line in sys.stdin:
    print(json.dumps([submitted(options) for options in json.loads(line)]), flush=True)
