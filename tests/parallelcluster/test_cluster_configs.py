import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.formats.cluster_config.reader import looks_like_cluster_config, read_config
from planner.formats.text import decode
from planner.services.access import ANONYMOUS
from planner.services.checks.config import check_cluster_config
from planner.services.checks.question import CheckQuestion
from planner.services.parallelcluster.clusters import snapshot_of_config
from planner.sizing.errors import BadInput, TooLarge
from tests.components import FULL
from tests.parallelcluster.asking import CONFIG, ULTRASERVER_CONFIG, codes, config, finding, fleet, instances, nodes
from tests.parallelcluster.mutations import mutated

pytestmark = pytest.mark.django_db
TEXT = CONFIG.read_text()
DOCUMENT = yaml.safe_load(TEXT)
QUEUES = DOCUMENT["Scheduling"]["SlurmQueues"]
EXAMPLES = settings(max_examples=3000 if FULL else 150)


def line_with(words):
    return next(number for number, line in enumerate(TEXT.splitlines(), 1) if words in line)


def test_every_compute_resource_is_a_workload_and_the_head_node_is_not(bundled_catalogue):
    checked = check_cluster_config(CheckQuestion(text=TEXT), ANONYMOUS)
    assert [(one.name, one.cpus, one.launch.operation) for one in checked.workloads] == [
        ("train/p5", 192, "RunInstances"),
        ("serve/gpu", 48, "CreateFleet"),
    ]
    assert checked.fits
    assert checked.slurm_conf.startswith("SelectTypeParameters=CR_CPU_Memory\n")
    assert checked.slurm_conf.count("Default=YES") == 1


def test_sections_that_do_not_bear_on_sizing_change_no_node():
    extra = "SharedStorage: [{Name: 5, Odd: ~}]\nTags: nonsense\nDevSettings: {Url: '${SECRET}'}\n"
    assert config(TEXT + extra).workloads == config(TEXT).workloads


def test_settings_reach_the_cluster_that_jobs_are_checked_against(catalogue):
    custom = "CustomSlurmSettings: [{DefMemPerCPU: 100}, {SelectTypeParameters: CR_CPU}]"
    read = read_config(TEXT.replace("Scheduling: true", f"Scheduling: true\n    {custom}"))
    cluster = snapshot_of_config(catalogue, read)[0].cluster
    assert dict(cluster.partitions[0].settings) == {"DefCpuPerGPU": "24", "DefMemPerGPU": "249036"}
    assert dict(cluster.settings)["DefMemPerCPU"] == "100"
    assert not cluster.memory_scheduling


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(TEXT.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(TEXT.replace("\n", "\r\n").encode(), id="Windows line ends"),
        pytest.param(TEXT.encode("utf-16"), id="UTF-16"),
        pytest.param(TEXT.replace("\n", "\n\n").encode(), id="blank lines"),
        pytest.param(TEXT.replace(": ", ":\t").replace("\n", " \t\n").encode(), id="tabs that do not indent"),
        pytest.param(f"```yaml\n{TEXT}```\n".encode(), id="Markdown fence"),
        pytest.param(TEXT.replace("MaxCount: 4", 'MaxCount: "4"').replace("true", "yes").encode(), id="quotes and yes"),
        pytest.param(json.dumps(DOCUMENT).encode(), id="JSON"),
        pytest.param(json.dumps(DOCUMENT, indent="\t").encode(), id="JSON indented with tabs"),
    ],
)
def test_a_config_saved_another_way_reads_like_the_clean_one(data):
    assert looks_like_cluster_config(decode(data))
    answer, plain = config(decode(data)), config(TEXT)
    assert (answer.slurm_conf, answer.gres_conf, codes(answer)) == (plain.slurm_conf, plain.gres_conf, codes(plain))


@pytest.mark.parametrize("part", [DOCUMENT["Scheduling"], QUEUES, QUEUES[0], QUEUES[0]["ComputeResources"]])
def test_a_part_of_a_config_is_read_too(part):
    assert config(yaml.safe_dump(part)).workloads[0].real_memory == 1992294


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT.replace("  ", "\t"), "indented with a tab"),
        (TEXT.replace("MaxCount: 4", "MaxCount: four"), f"Line {line_with('MaxCount: 4')}: .*MaxCount must be a whole"),
        (TEXT.replace("Scheduler: slurm", "Scheduler: awsbatch"), "must be slurm"),
        (TEXT[: TEXT.index("  SlurmQueues")], "SlurmQueues is missing"),
        (TEXT[: TEXT.index("Scheduling")], "no Scheduling section"),
        (f"{TEXT}---\n{TEXT}", "2 YAML documents"),
        ("[cluster default]\nscheduler = slurm\n", "ParallelCluster 2"),
    ],
    ids=lambda value: value[:24] if "\n" not in value else "",
)
def test_a_config_that_cannot_be_read_names_the_cause(text, words):
    with pytest.raises(BadInput, match=words):
        config(text)


@pytest.mark.parametrize(
    ("old", "new", "severity", "code"),
    [
        ("MaxCount: 4", "MaxCuont: 4", "error", "config_key_unknown"),
        ("MinCount: 1", "MinCount:", "error", "config_value_null"),
        ("CapacityType: SPOT", "CapacityType: spot", "error", "config_spelling"),
        ("InstanceType: p5.48xlarge", "InstanceType: p5.49xlarge", "error", "instance_type_unknown"),
        ("Name: serve", "Name: train", "error", "name_repeated"),
        ("m6i.xlarge", "m7g.xlarge", "error", "architecture_mismatch"),
        ("DefCpuPerGPU: 24", "MaxTime: 4:00:00", "warning", "custom_setting_time"),
        ("Region: us-east-1", "Region: xx-west-9", "warning", "config_region_unknown"),
        (
            "EnableMemoryBasedScheduling: true",
            "CustomSlurmSettingsIncludeFile: s3://b/k",
            "warning",
            "custom_file_unread",
        ),
    ],
)
def test_a_finding_stands_on_its_line_and_the_rest_is_still_sized(old, new, severity, code):
    answer = config(TEXT.replace(old, new))
    assert (finding(answer, code).severity, finding(answer, code).line) == (severity, line_with(old))
    assert answer.workloads[1].cpus == 48


@pytest.mark.parametrize("written", ["4:00:00", '"4:00:00"', "04:00:00", "1-00:00:00", "90:30"])
def test_a_time_reaches_slurm_as_parallelclusters_yaml_parser_reads_it(written):
    answer = config(TEXT.replace("DefCpuPerGPU: 24", f"MaxTime: {written}"))
    assert f" MaxTime={yaml.safe_load(written)} " in answer.slurm_conf


def test_the_configs_own_region_is_used_unless_another_is_asked_for():
    text = TEXT.replace("us-east-1", "eu-west-2")
    assert config(text).catalogue.region == "eu-west-2"
    assert "config_region_overridden" in codes(config(text, region="us-east-1"))


@pytest.mark.parametrize("placeholder", ["${N}", "$N", "{{.N}}", "<N>"])
def test_a_placeholder_in_a_number_gives_no_verdict_until_it_is_filled(placeholder):
    text = TEXT.replace("MaxCount: 4", f"MaxCount: {placeholder}")
    answer = config(text)
    assert (answer.fits, answer.variables, [one.cpus for one in answer.workloads]) == (None, ("N",), [None, 48])
    assert config(text, variables={"N": 4}).slurm_conf == config(TEXT).slurm_conf


def test_a_placeholder_for_a_subnet_leaves_the_verdict():
    assert config(TEXT.replace("subnet-0aaa1111", "${SUBNET}")).fits


def test_a_variable_cannot_add_a_line():
    with pytest.raises(BadInput, match="one line"):
        config(TEXT.replace("DefCpuPerGPU: 24", "DefCpuPerGPU: $N"), variables={"N": "1\nInclude /x"})


def test_an_oversized_config_is_refused():
    with pytest.raises(TooLarge):
        config(json.dumps([{"ComputeResources": [instances("g5.xlarge")] * 101}] * 2))


def test_aliases_cannot_blow_the_answer_up():
    settings = json.dumps({f"Key{number}": "x" * 1000 for number in range(100)})
    first = f"- &r {{InstanceType: g5.xlarge, CustomSlurmSettings: {settings}}}\n"
    with pytest.raises(TooLarge, match="characters in all"):
        config("ComputeResources:\n" + first + "- *r\n" * 100)


@pytest.mark.parametrize(
    "text", ["apiVersion: v1\ndata:\n  c: |\n    Scheduling:\n", "#!/bin/sh\ncat <<E\nScheduling:\nE", "a: b"]
)
def test_other_formats_are_not_taken_for_a_config(text):
    assert not looks_like_cluster_config(text)


def answers_or_refuses(ask):
    try:
        answer = ask()
    except BadInput as error:
        assert str(error)
    else:
        assert json.loads(answer.model_dump_json())["summary"]


@EXAMPLES
@given(mutated(DOCUMENT) | mutated(yaml.safe_load(ULTRASERVER_CONFIG.read_text())))
def test_any_value_in_a_config_gives_an_answer_or_bad_input(document):
    answers_or_refuses(lambda: config(json.dumps(document)))


@EXAMPLES
@given(st.integers(0, len(TEXT)), st.integers(0, 40), st.text(max_size=5))
def test_any_edit_of_its_text_gives_an_answer_or_bad_input(start, length, typed):
    answers_or_refuses(lambda: config(TEXT[:start] + typed + TEXT[start + length :]))


LONE = {
    **QUEUES[1]["ComputeResources"][0],
    "Networking": QUEUES[0]["Networking"],
    "CustomSlurmSettings": {"Sockets": 2},
}


@EXAMPLES
@given(mutated({"resource": LONE, "queue": {**QUEUES[0], "CapacityType": "SPOT", "ComputeResources": []}}))
def test_any_lone_compute_resource_gives_an_answer_or_bad_input(body):
    for ask in (nodes, fleet):
        answers_or_refuses(lambda ask=ask: ask(body["resource"], queue=body["queue"]))


def custom(setting):
    return "Scheduling: true", f"Scheduling: true\n    CustomSlurmSettings: [{setting}]"


MORE_RESOURCES = "".join(f"        - {{Name: c{number}, InstanceType: c5.xlarge}}\n" for number in range(49))


@pytest.mark.parametrize(
    ("old", "new", "code", "fits"),
    [
        ("MinCount: 1", "MinCount: 1\n          MinCount: 2", "config_key_repeated", False),
        ("MinCount: 1", "MinCount: ${LEAST:-1}", "config_value_defaulted", True),
        ("MinCount: 1", "MinCount: 1\n          StaticNodePriority: 0", "node_priority_invalid", False),
        ("InstanceType: m6i.xlarge", "InstanceType: t3.nano", "head_node_too_small", False),
        ("Enabled: true", "Enabled: false\n          Name: near", "placement_group_contradicts", False),
        ("        - Name: gpu\n", MORE_RESOURCES + "        - Name: gpu\n", "too_many_resources", False),
        ("- Name: train", "- Name: train\n      CapacityType: SPOT", "spot_price_in_template", True),
        ("- Name: train", "- Name: train\n      AllocationStrategy: lowest-price", "strategy_unused", True),
        ("DefCpuPerGPU: 24", "State: UP", "custom_setting_denied", False),
        (*custom("{NodeName: own-dy-1, CPUs: 2}"), "custom_setting_denied", False),
        (*custom("{NodeName: login1, CPUs: 2}"), "custom_nodes_unmodelled", True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_one_change_to_a_sound_config_draws_its_finding(old, new, code, fits):
    sound = TEXT.replace("MaxCount: 4", "MaxCount: 4\n          SpotPrice: 90") if code.startswith("spot") else TEXT
    answer = config(sound.replace(old, new, 1))
    assert (code in codes(answer) - codes(config(sound)), answer.fits) == (True, fits)


def test_a_job_size_is_said_not_to_be_used_without_capacity_blocks():
    assert finding(config(TEXT, nodes=4), "blocks_unused").severity == "info"


def test_a_saved_partition_of_part_of_a_queue_is_said_not_to_be_checked(api, user):
    api.force_login(user)
    text = TEXT.replace(*custom("{PartitionName: one, Nodes: train-dy-p5-1}"), 1)
    saved = api.post("/api/v1/clusters/", {"name": "lab", "text": text}).json()
    assert "custom_partition_unmodelled" in {each["code"] for each in saved["findings"]}
