"""A whole config is Valid only if ParallelCluster's schema takes it and its region has its types."""

import copy
import json
import random
from pathlib import Path

import pytest
import yaml

from planner.formats.cluster_config import schema
from planner.formats.cluster_config.reader import read_config
from planner.sizing.errors import BadInput
from planner.sizing.findings import has_error
from tests.components import FULL
from tests.oracles import pcluster
from tests.parallelcluster.asking import CONFIG, codes, config, every_finding, finding, fleet, instances, nodes
from tests.parallelcluster.mutations import slots

pytestmark = pytest.mark.django_db
TEXT = Path(__file__).with_name("every_section.yaml").read_text()
SMALL = CONFIG.read_text()
HEAD_NODE = SMALL[SMALL.index("HeadNode") : SMALL.index("Scheduling")]
FAULTS = [  # the text, what stands in its place, the code, and words of the finding
    (SMALL, HEAD_NODE, "", "config_key_missing", "no HeadNode"),
    (SMALL, "- Name: serve\n      Capacity", "- Capacity", "config_key_missing", "SlurmQueues has no Name"),
    (SMALL, "- Name: p5\n          Inst", "- Inst", "config_key_missing", "ComputeResources has no Name"),
    (SMALL, "  Scheduler: slurm\n", "", "config_key_missing", "no Scheduler"),
    (SMALL, "Region:", "region:", "config_key_unknown", "Did you mean Region?"),
    (SMALL, "Scheduler: slurm", "Scheduler: Slurm", "config_value_invalid", "must be slurm"),
    (SMALL, "Os: ubuntu2404", "Os: centos7", "config_value_invalid", "alinux2023"),
    (SMALL, "Id: subnet-0aaa1111", "Id: subnet-1", "config_value_invalid", "starts with subnet-"),
    (SMALL, "Image:", "Region: us-east-1\nImage:", "config_key_repeated", "written twice"),
    (TEXT, '"1234"', "1234", "config_value_invalid", "Put it in quotes"),
    (TEXT, '"1234"', "2026-01-31", "config_value_invalid", "Put it in quotes"),
    (TEXT, '"1:04:30"', "1:04:30", "config_value_invalid", "Put it in quotes"),
    (TEXT, "Port: 8443", "Port: ", "config_value_null", "Dcv.Port"),
    (TEXT, "RetentionInDays: 14", "RetentionInDays: 15", "config_value_invalid", "RetentionInDays"),
    (TEXT, "NumberOfVolumes: 2", "NumberOfVolumes: 6", "config_value_invalid", "at least 2 and at most 5"),
    (TEXT, "ElasticIp: true", "SecurityGroups: [sg-0aaa1111]", "config_keys_conflict", "together"),
    (TEXT, "Key: cost-centre", "Key: team", "config_keys_conflict", "more than once"),
    (TEXT, "Key: queue", "Key: 'parallelcluster:x'", "config_keys_conflict", "reserved"),
    (TEXT, "StorageType: Ebs", "StorageType: Efs", "config_keys_conflict", "has EbsSettings"),
    (TEXT, "IamAuthorization: true", "Encrypted: true", "config_keys_conflict", "beside FileSystemId"),
    (TEXT, "ThroughputMode: provisioned, ", "", "config_keys_conflict", "ThroughputMode"),
    (TEXT, """'{"cluster": {}}'""", "cluster", "config_keys_conflict", "not JSON"),
]
ODD = [None, "", "x", "5", 0, 1, -1, 2.5, 10**6, True, "yes", "tRue", [], ["x"], [{}], {}, {"x": 1}, "x" * 300, "/NONE"]


@pytest.mark.parametrize(("text", "old", "new", "code", "words"), FAULTS, ids=[each[-1] for each in FAULTS])
def test_what_the_schema_refuses_is_one_error_with_its_line(text, old, new, code, words):
    answer = config(text.replace(old, new, 1))
    [found] = [each for each in every_finding(answer) if each.severity == "error"]
    assert (found.code, words in f"{found.message} {found.fix}", bool(found.line)) == (code, True, True), found
    assert (answer.fits, answer.gates["accepted"].state) == (False, "fails")
    assert not answer.summary.startswith("Valid")


def test_a_placeholder_is_held_to_the_schema_once_it_has_a_value():
    text = TEXT.replace("sg-0aaa1111", "${GROUP}").replace("Size: 200", "Size: <disk size>")
    assert config(text).fits
    assert config(text, variables={"GROUP": "sg-0bbb2222"}).fits
    assert codes(config(text, variables={"GROUP": "default"}), "error") == {"config_value_invalid"}


def test_a_scheduling_section_alone_is_checked_as_a_part():
    answer = config(SMALL[SMALL.index("Scheduling:") :])
    assert (answer.fits, "config_partial" in codes(answer)) == (True, True)


def test_the_schema_does_not_stand_in_the_way_of_checking_a_job(api):
    job = {"text": "#!/bin/bash\n#SBATCH --gpus=1\n", "inventory": SMALL.replace(HEAD_NODE, "LoginNodes: 5\n")}
    assert api.post("/api/v1/checks/", job).json()["fits"]


@pytest.mark.parametrize("written", ["region: eu-west-2", "Region: EU-WEST-2"])
def test_a_region_in_the_wrong_case_is_refused_but_still_the_one_checked_against(written):
    answer = config(SMALL.replace("Region: us-east-1", written))
    assert answer.catalogue.region == "eu-west-2"
    assert answer.fits is False and {"config_key_unknown", "config_spelling"} & codes(answer, "error")


@pytest.mark.parametrize(("region", "fits"), [("us-est-1", None), ("us-gov-west-1", True)])
def test_a_region_that_may_be_a_slip_gives_no_verdict(region, fits):
    assert config(SMALL.replace("us-east-1", region)).fits is fits


@pytest.fixture
def elsewhere(catalogue):
    """A type that us-east-1 does not offer, by EC2's recorded answers."""
    lacking = (each for each in catalogue.types.values() if not catalogue.zones.get(each.name))
    return next(
        each.name
        for each in lacking
        if each.name not in catalogue.origins and each.architecture == "x86_64" and "on-demand" in each.usage_classes
    )


@pytest.mark.parametrize("place", ["m6i.xlarge", "m6i.large", "p5.48xlarge"], ids=["head", "login", "compute"])
def test_a_type_that_the_region_lacks_is_not_valid(elsewhere, place):
    text = TEXT.replace(place, elsewhere)
    found = finding(config(text), "type_not_offered")
    assert (found.severity, elsewhere in text.split("\n")[found.line - 1]) == ("error", True)
    assert config(text).fits is False
    assert config(text.replace("Region: us-east-1\n", ""), region="us-east-1").fits is False


def test_without_a_region_a_type_that_the_default_one_lacks_gives_no_verdict(elsewhere):
    answer = config(SMALL.replace("Region: us-east-1\n", "").replace("m6i.xlarge", elsewhere))
    assert (answer.fits, "config_region_needed" in codes(answer)) == (None, True)


@pytest.mark.parametrize("ask", [fleet, nodes])
def test_one_compute_resource_cannot_launch_in_a_region_that_has_none_of_its_types(elsewhere, ask):
    resource = instances(elsewhere, Networking={"SubnetIds": ["subnet-0aaa1111"]})
    assert ask(resource).fits
    assert ask(resource, region="us-east-1").gates["launch"].state == "fails"


@pytest.mark.parametrize(
    ("name", "code"), [("m6i.xlage", "instance_type_unknown"), ("ml.m6i.xlarge", "config_spelling")]
)
def test_the_head_nodes_type_must_exist(name, code):
    assert codes(config(SMALL.replace("m6i.xlarge", name)), "error") == {code}


@pytest.mark.oracle
def test_the_bundled_keys_are_the_real_schemas():
    assert schema.FILE.read_text() == pcluster.schema_text()


def changed(chance, document, keys):
    document = copy.deepcopy(document)
    holder, key = chance.choice(list(slots(document)))
    others = [each[name] for each, name in slots(document) if not isinstance(each[name], dict | list)]
    match chance.randrange(4):
        case 0:
            del holder[key]
        case 1 if isinstance(holder, dict):
            beside = [name for names in keys if holder.keys() <= names.keys() for name in names]
            holder[chance.choice(beside or ["Extra"])] = chance.choice([*others, *ODD])
        case _:
            holder[key] = chance.choice(ODD if chance.random() < 0.7 else others)
    return yaml.dump(document, Dumper=yaml.CSafeDumper)


@pytest.mark.oracle
def test_a_config_is_refused_when_the_real_schema_refuses_it_and_only_then():
    chance, document = random.Random(3), yaml.safe_load(TEXT)
    keys = list(json.loads(schema.FILE.read_text()).values())
    named = [text.replace(old, new, 1) for text, old, new, *_ in FAULTS]
    texts = [TEXT, SMALL, *named, *(changed(chance, document, keys) for _ in range(2000 if FULL else 150))]
    real = pcluster.ask("loads", texts)
    assert real[: 2 + len(named)] == [True, True] + [False] * len(named)
    wrongly_valid, wrongly_refused, unread = [], [], 0
    for text, is_taken in zip(texts, real, strict=True):
        try:
            if not is_taken and config(text).fits is not False:
                wrongly_valid.append(text)
            if is_taken and has_error(found := read_config(text).of_schema):
                wrongly_refused.append(found)
        except BadInput:
            unread += is_taken
    print(f"{len(texts)} configs, {sum(real)} taken, of which {unread} are bad input here")
    assert (wrongly_valid, wrongly_refused) == ([], [])
    assert 0.1 < sum(real) / len(real) < 0.9
