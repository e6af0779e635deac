import subprocess
import sys

import pytest

from tests.servers import environment

PROFILES = "[default]\nregion = eu-west-3\n[profile lab]\nregion = eu-north-1\n"
SHOW = "import sys, planner.catalogue.settings as s; print(s.CATALOGUE_DEFAULT_REGION, 'boto3' in sys.modules)"


@pytest.mark.parametrize(
    ("variables", "config", "expected"),
    [
        pytest.param({}, "", "us-east-1", id="us-east-1 when nothing says"),
        pytest.param({"NODEFIT_REGIONS": " EU-west-1, us-west-2", "AWS_REGION": "x"}, "", "eu-west-1", id="ours first"),
        pytest.param(
            {"NODEFIT_REGIONS": "", "AWS_DEFAULT_REGION": "us-west-2"}, PROFILES, "us-west-2", id="then AWS's"
        ),
        pytest.param({}, PROFILES, "eu-west-3", id="then the default profile's"),
        pytest.param({"AWS_PROFILE": "lab"}, PROFILES, "eu-north-1", id="or the named profile's"),
        pytest.param({}, "not a config", "us-east-1", id="a broken file does not stop planning"),
    ],
)
def test_the_default_region_is_found_without_boto3(tmp_path, variables, config, expected):
    (tmp_path / "config").write_text(config)
    env = environment(tmp_path, AWS_CONFIG_FILE=str(tmp_path / "config"), **variables)
    assert subprocess.check_output([sys.executable, "-c", SHOW], env=env, text=True).split() == [expected, "False"]
