import json
import re
import signal
import subprocess

import pytest

from tests.fake_aws import Refuse, instance_type
from tests.servers import NODEFIT, ROOT, environment, fake_aws, free_port


@pytest.fixture
def aws():
    with fake_aws() as fake:
        yield fake


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("data")  # shared, so that it is migrated once


@pytest.fixture
def env(data_dir, aws):
    return environment(data_dir, AWS_ENDPOINT_URL=aws.url, NODEFIT_REGIONS="mx-central-1")


def run(env, *arguments):
    return subprocess.run([*NODEFIT, *arguments], env=env, capture_output=True, text=True, timeout=300)


@pytest.mark.long
def test_an_interrupted_refresh_blocks_nothing_and_the_next_gives_plans_its_data(env, aws):
    hold = aws.hold("DescribeInstanceTypes")
    with subprocess.Popen(
        [*NODEFIT, "refresh"], env=env, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as first:
        assert hold.reached.wait(120)
        first.send_signal(signal.SIGINT)
    assert first.returncode == 130
    done = run(env, "refresh", "--json")
    assert (done.returncode, json.loads(done.stdout)["state"]) == (0, "succeeded")
    plan = json.loads(run(env, "plan", "z1.4xlarge", "--json").stdout)
    assert (plan["requests"]["nvidia.com/gpu"], plan["catalogue"]["source"]) == ("4", "aws")


def test_a_failed_part_gives_its_fix_and_status_1(env, aws):
    aws.always["DescribeSubnets"] = Refuse("UnauthorizedOperation", 403)
    done = run(env, "refresh", "--part", "zones", "--part", "subnets")
    assert done.returncode == 1
    assert "partly failed" in done.stdout
    assert "Allow ec2:DescribeSubnets" in done.stdout


def test_with_redis_down_it_says_so(env):
    done = run({**env, "REDIS_URL": f"redis://127.0.0.1:{free_port()}/0"}, "refresh")
    assert (done.returncode, "Redis is not answering" in done.stderr) == (1, True)


def test_the_example_prices_import(env):
    done = run(env, "import-prices", str(ROOT / "examples/prices.csv"))
    assert (done.returncode, done.stdout) == (0, "Imported 3 prices for us-east-1 and us-west-2.\n")


def test_a_role_without_the_quotas_is_told_so_with_status_0(env, aws):
    aws.always["ListServiceQuotas"] = Refuse("AccessDeniedException")
    done = run({**env, "NODEFIT_REGIONS": "ap-east-2"}, "refresh")
    assert (done.returncode, "Allow servicequotas:ListServiceQuotas" in done.stdout) == (0, True)


@pytest.mark.long
def test_public_prices_need_no_credentials_and_replace_the_ec2_price_of_an_ml_type(env, aws):
    aws.offer([instance_type("g5.xlarge")], usd="1.25")
    env = {**env, "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "NODEFIT_PRICE_FILES_URL": aws.url}
    env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{free_port()}"
    fetch, plan = (
        ("refresh", "--public-prices", "--region", "eu-west-1"),
        ("plan", "ml.g5.xlarge", "--region=eu-west-1"),
    )
    assert run(env, *fetch, "--part", "on_demand_prices").returncode == 0
    assert re.search(r"EC2's price; ml.\* costs more +\$1.25", run(env, *plan).stdout)
    assert run(env, *fetch).returncode == 0
    said = run(env, *plan).stdout
    assert re.search(r"On demand +\$11.25", said) and "EC2's price" not in said
