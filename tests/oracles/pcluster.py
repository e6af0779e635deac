"""The real aws-parallelcluster and aws-parallelcluster-node packages as test oracles, in their own environment."""

import json
import os
import subprocess
from pathlib import Path

from planner.formats.cluster_config import schema
from tests import components
from tests.servers import environment

DRIVER = Path(__file__).with_name("pcluster_driver.py")


def ask(task, cases, instance_types=None):
    """One answer per case from the driver's function `task`. `instance_types` are EC2's records, by name."""
    done = subprocess.run(
        [components.python_of("pcluster"), "-I", DRIVER],
        input=json.dumps({"task": task, "cases": cases, "instance_types": instance_types or {}}),
        env=environment(os.devnull, AWS_DEFAULT_REGION="us-east-1"),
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


def schema_text():
    """What planner/formats/cluster_config/schema.json should hold: a line for each key."""
    [sections] = ask("schema", [None])
    written = []
    for name, keys in sorted(sections.items()):
        lines = (f"  {json.dumps(key)}: {json.dumps(field, sort_keys=True)}" for key, field in sorted(keys.items()))
        written.append(f'"{name}": {{\n' + ",\n".join(lines) + "\n}")
    return "{\n" + ",\n".join(written) + "\n}\n"


if __name__ == "__main__":
    schema.FILE.write_text(schema_text())
