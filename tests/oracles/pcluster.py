"""The real aws-parallelcluster and aws-parallelcluster-node packages as test oracles, in their own environment."""

import json
import os
import subprocess
from pathlib import Path

from tests import components

DRIVER = Path(__file__).with_name("pcluster_driver.py")


def ask(task, cases, instance_types=None):
    """One answer per case from the driver's function `task`. `instance_types` are EC2's records, by name."""
    done = subprocess.run(
        [components.python_of("pcluster"), "-I", DRIVER],
        input=json.dumps({"task": task, "cases": cases, "instance_types": instance_types or {}}),
        env=os.environ,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def recorded_instance_types():
    """EC2's recorded answers, as moto ships them."""
    from moto.utilities.utils import load_resource

    return load_resource("ec2/resources/instance_types.json")
