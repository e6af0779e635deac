from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.formats.sbatch.options import MODELLED, UNMODELLED
from planner.services.access import OPERATOR
from planner.services.checks import sbatch as sbatch_check
from planner.services.checks.question import CheckQuestion
from planner.services.parallelcluster.clusters import cluster_of_resource
from planner.sizing.errors import BadInput
from planner.sizing.slurm.cluster.model import Partition, SlurmCluster
from planner.sizing.slurm.parallelcluster.nodes import default_node_group
from tests.oracles.slurm_cases import controller, root_of

ALL = 1992294  # a p5.48xlarge's RealMemory


def script(options):
    return f"#!/bin/bash\n#SBATCH {options}\nsrun true\n"


pytestmark = pytest.mark.usefixtures("bundled_catalogue")


@pytest.fixture(scope="module")
def check():
    def run(text, **fields):
        question = CheckQuestion.read({"text": text, "instance_type": "p5.48xlarge", **fields})
        return sbatch_check.check_sbatch(question, OPERATOR)

    return run


@pytest.fixture
def check_on(check, only_slurm_cluster):
    def run(cluster, options):
        only_slurm_cluster(cluster)
        return check(script(options), instance_type=None, cluster="saved")

    return run


def findings(checked, *severities):
    every = (*checked.findings, *(one for workload in checked.workloads for one in workload.findings))
    return {one.code: one for one in every if one.severity in (severities or ("error", "warning", "info"))}


def shares(checked):
    return [(one.cpus, one.memory_mib, one.gpus) for one in checked.workloads[0].allocation.per_node]


# Measured on real controllers, with p5.48xlarge nodes and memory scheduling on.
STARTS = {
    "--gpus=1": ([(1, ALL, 1)], 1),
    "--gpus=1 --mem=0": ([(1, ALL, 1)], 1),
    "--gpus=1 --mem=249036": ([(1, 249036, 1)], 8),
    "--gpus=1 --mem=249037": ([(1, 249037, 1)], 7),
    "--gres=gpu:2 -c48 --mem=400G": ([(48, 409600, 2)], 4),
    "--gpus=2 --cpus-per-gpu=24 --mem-per-gpu=200G": ([(48, 409600, 2)], 4),
    "--gpus=1 -c32 --mem-per-cpu=4G": ([(32, 131072, 1)], 6),
    "--gpus=1 --exclusive --mem-per-cpu=1G": ([(192, 196608, 8)], 1),
    "--gpus=1 --exclusive --mem-per-gpu=1G": ([(192, 8192, 8)], 1),
    "--gpus=12": ([(1, ALL, 8), (1, ALL, 4)], 1),
    "-N2 --gpus=3": ([(1, ALL, 2), (1, ALL, 1)], 1),
    "-n12 --gpus-per-task=1 -c8": ([(64, ALL, 8), (32, ALL, 4)], 1),
    "--gpus=2 --ntasks-per-gpu=2": ([(4, ALL, 2)], 1),
    "--gpus=8 --mem-per-gpu=256G": ([(1, 1835008, 7), (1, 262144, 1)], 1),
}


@pytest.mark.parametrize("options", STARTS)
def test_a_job_gets_what_slurm_gave_it(check, options):
    checked = check(script(options), memory_scheduling=True)
    assert (checked.fits, shares(checked), checked.workloads[0].jobs_per_node) == (True, *STARTS[options])


REFUSALS = {
    "--gpus-per-node=9": "slurm_too_many_gpus",
    "--gpus=12 -N1": "slurm_too_many_gpus",
    "--gres=gpu:H100:1": "slurm_gpu_type_unknown",
    "--gres=gpu:8 --cpus-per-gpu=25": "slurm_too_many_cpus",
    "-c193": "slurm_too_many_cpus",
    "--gres=gpu:8 --mem-per-gpu=256G": "slurm_too_much_memory",
    "-c192 --mem-per-cpu=11G": "slurm_too_much_memory",
    "--mem=1992295": "slurm_too_much_memory",
    "--threads-per-core=2": "slurm_layout_unavailable",
    "--gres=neuron:1": "slurm_gres_unknown",
    "-C p4d.24xlarge": "slurm_feature_unknown",
    "--array=0-1001": "slurm_array_too_large",
    "-N2 --gpus=1": "sbatch_options_conflict",
    "--gpus-per-task=1": "sbatch_options_conflict",
    "--gpus-per-socket=1": "sbatch_options_conflict",
    "--mem-per-gpu=1G": "sbatch_options_conflict",
    "--mem=1G --mem-per-cpu=1G": "sbatch_options_conflict",
    "-G1 -c2 --cpus-per-gpu=2": "sbatch_options_conflict",
    "--mem=1.5G": "sbatch_bad_value",
    "--mem=10GiB": "sbatch_bad_value",
    "--nodes=2-1": "sbatch_bad_value",
    "--ntasks=0": "sbatch_bad_value",
    "--gres=GPU:1": "sbatch_bad_value",
    "--time=1h": "sbatch_bad_value",
    "--array=3-1": "sbatch_bad_value",
    "--mail-type=FOO": "sbatch_bad_value",
    "--requeue=1": "sbatch_bad_value",
    "--nodes": "sbatch_bad_value",
    "--gpu=1": "sbatch_ambiguous_option",
    "--node=2": "sbatch_ambiguous_option",
    "--workdir=/tmp": "sbatch_unknown_option",
    "-Z": "sbatch_unknown_option",
    "--mem = 10G": "sbatch_syntax",
    "--exclusive user": "sbatch_syntax",
    "–nodes=2": "sbatch_syntax",
    "-J it's": "sbatch_syntax",
}


@pytest.mark.parametrize("options", REFUSALS)
def test_a_refusal_names_its_cause_and_line(check, options):
    checked = check(script(options), memory_scheduling=True)
    assert (checked.fits, findings(checked, "error")[REFUSALS[options]].line) == (False, 2)


CLEAN = "#!/bin/bash\n#SBATCH --gpus=2 -c48\n#SBATCH --mem=400G\nsrun true\n"
SAVED = {
    "a byte-order mark": ("\ufeff" + CLEAN, {"sbatch_byte_order_mark"}),
    "Windows line ends": (CLEAN.replace("\n", "\r\n"), {"sbatch_line_ends"}),
    "a blank first line": ("\n" + CLEAN, {"sbatch_no_shebang"}),
    "no first line": (CLEAN.partition("\n")[2], {"sbatch_no_shebang"}),
    "no-break spaces": (CLEAN.replace(" -", "\u00a0-"), {"sbatch_syntax"}),
    "tabs": (CLEAN.replace(" ", "\t"), set()),
    "blank lines": (CLEAN.replace("\n", "\n\n"), set()),
    "trailing spaces": (CLEAN.replace("\n", "  \n"), set()),
}


@pytest.mark.parametrize(("text", "errors"), SAVED.values(), ids=SAVED)
def test_a_script_saved_another_way_is_still_worked_out(check, text, errors):
    checked = check(text, memory_scheduling=True)
    assert (shares(checked), findings(checked, "error").keys()) == ([(48, 409600, 2)], errors)
    assert (checked.fits, checked.fixed_text) == (not errors, CLEAN if errors else None)


def test_a_markdown_fence_is_not_part_of_the_script(check):
    assert check(f"```bash\n{CLEAN}```\n").fits


TRAPS = {
    "--gpus=1": ({"slurm_takes_all_memory", "slurm_few_cpus"}, [(24, 249036, 1)]),
    "-N1 --gpus-per-task=1 --mem=100G": ({"slurm_few_cpus"}, [(24, 102400, 1)]),
    "--gpus=1 -c24 --mem=256G": ({"slurm_memory_just_over", "slurm_devices_idle"}, [(24, 249036, 1)]),
    "--gpus=8 -c8 --mem=2T": ({"slurm_too_much_memory"}, [(8, ALL, 8)]),
    "--gpus=8 -c8 --mem=1.5G": ({"sbatch_bad_value"}, [(8, 1536, 8)]),
    "--gpus=8 -c8\necho\n#SBATCH --mem=9G": ({"sbatch_line_ignored"}, [(8, 9216, 8)]),
    "--gpus=8 --cpus-per-gpu=25": ({"slurm_releases_differ"}, [(100, ALL, 4)] * 2),
    "--gpus=12 -n1 -c4": ({"slurm_releases_differ"}, [(4, ALL, 6)] * 2),
    "--gres=gpu:2 --gpus-per-node=8 -c8": ({"slurm_releases_differ"}, [(8, ALL, 8)]),
}


@pytest.mark.parametrize("options", TRAPS)
def test_a_trap_is_named_and_corrected(check, options):
    checked = check(script(options), memory_scheduling=True)
    corrected = check(checked.fixed_text, memory_scheduling=True)
    assert (findings(checked, "error", "warning").keys(), shares(corrected)) == TRAPS[options]
    assert (corrected.fits, corrected.fixed_text) == (True, None)


def test_sbatch_refuses_what_we_refuse_and_starts_our_corrections(recording, check, catalogue):
    texts = [*map(script, [*REFUSALS, *TRAPS]), *(text for text, _ in SAVED.values())]
    answers = [check(text, memory_scheduling=True) for text in texts]
    texts += dict.fromkeys(one.fixed_text for one in answers if one.fixed_text)
    answers += [check(text, memory_scheduling=True) for text in texts[len(answers) :]]
    node = default_node_group(catalogue.hardware("p5.48xlarge"), 2)

    def measure():
        with controller(SlurmCluster((Partition("queue", (node,), True),), True), root_of("22.05")) as slurm:
            results = [slurm.submit(script=text) for text in texts]  # one at a time, so that each meets idle nodes
        return [[(one.cpus, one.memory_mib, one.gres.get("gpu", 0)) for one in each.allocation] for each in results]

    for text, checked, real in zip(texts, answers, recording.verdicts(texts, measure), strict=True):
        if checked.fits is not None:
            assert list(map(tuple, real)) == (shares(checked) if checked.fits else []), text


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--gpus=12 -c8", "slurm_gpus_spread"),
        ("-N4 -n2 --exclusive", "slurm_nodes_cut"),
        ("-N2 --exclusive", "slurm_gpus_by_exclusive"),
        ("-G1 --exclusive", "slurm_devices_idle"),
        ("-c4", "slurm_no_gpu_held"),
        ("-G8 -c8 --mem=64", "sbatch_memory_unit"),
        ("-G1 --array=0-15", "sbatch_array"),
        ("-G1 --container-image=x", "sbatch_plugin_assumed"),
        ("-G1 --dependency=singleton", "sbatch_start_delayed"),
        ("-G1 -C efa -p anything", "slurm_feature_assumed"),
    ],
)
def test_a_job_that_starts_is_told_what_may_surprise_it(check, options, code):
    checked = check(script(options))
    assert checked.fits and code in findings(checked)


@pytest.mark.parametrize(
    "option", ["--overcommit", "--nodelist=a", "--gres-flags=enforce-binding", "-C [a*2&b]", "--sockets-per-node=2"]
)
def test_an_option_that_is_not_followed_gives_no_verdict_and_is_named(check, option):
    checked = check(script(f"-G1\n#SBATCH {option}"))
    finding = findings(checked)["sbatch_option_unmodelled"]
    assert (checked.fits, finding.line) == (None, 3)
    assert option.split()[-1].partition("=")[0] in finding.message


@pytest.mark.parametrize(
    ("options", "verdicts"),
    [
        ("--gres=gpu:2 --gpus-per-node=4", {None: None, "22.05": True, "24.11": True, "25.11": None, "26.05": False}),
        ("--gpus-per-task=1 --ntasks-per-node=2", {None: None, "22.05": True, "23.02": None, "25.11": False}),
    ],
)
def test_a_verdict_follows_the_named_release_or_else_all_of_them(check, options, verdicts):
    assert {version: check(script(options), slurm_version=version).fits for version in verdicts} == verdicts
    assert "22.05" in findings(check(script(options)), "warning")["slurm_releases_differ"].message


def test_a_server_can_name_the_release_for_everyone_and_says_so(check, settings):
    settings.SLURM_VERSION = "25.11"
    checked = check(script("--gpus-per-task=1 --ntasks-per-node=2"))
    assert (checked.fits, "slurm_version_assumed" in findings(checked)) == (False, True)


def test_two_jobs_of_half_the_advertised_memory_do_not_share_a_node(check):
    checked = check(script("--mem=4G"), instance_type="c5.xlarge", memory_scheduling=True)
    assert (checked.workloads[0].jobs_per_node, checked.fixed_text) == (1, script("--mem=3891M"))


def test_unscheduled_memory_can_run_out(check):
    checked = check(script("--mem=40000M"), instance_type="m5.4xlarge")
    assert checked.workloads[0].jobs_per_node == 16
    assert findings(checked)["slurm_memory_unscheduled"].actions[0].set == {"memory_scheduling": True}


def test_jobs_that_share_a_neuron_node_are_told_to_take_it_whole(check):
    checked = check(script("-c8"), instance_type="trn1.32xlarge")
    assert "slurm_devices_shared" in findings(checked, "warning")
    assert "#SBATCH --exclusive\n" in checked.fixed_text


def test_a_resource_of_two_types_has_only_the_first_types_gpu(check_on, catalogue):
    types = [{"InstanceType": "g4dn.2xlarge"}, {"InstanceType": "g5.2xlarge"}]
    cluster, _ = cluster_of_resource(catalogue, {"Name": "g", "Instances": types})
    finding = findings(check_on(cluster, "--gpus=a10g:1"), "error")["slurm_gpu_type_unknown"]
    assert "gpu:t4:1" in finding.message and "its own compute resource" in finding.fix


@pytest.mark.parametrize(
    ("settings", "options", "fits", "code"),
    [
        ((), "-p other", False, "slurm_partition_unknown"),
        ((), "-N3", False, "slurm_too_many_nodes"),
        ((), "-p $QUEUE", None, "placeholder_missing"),
        ((("MaxTime", "60"),), "-t 1:00:01", False, "slurm_time_limit"),
        ((("MaxMemPerCPU", "1000"),), "-G1", None, "slurm_setting_unmodelled"),
        ((("DefCpuPerGPU", "many"),), "-G1", None, "slurm_setting_unmodelled"),
        ((("AllowGroups", "ml"),), "-G1", True, "slurm_cluster_idle"),
    ],
)
def test_a_saved_clusters_partitions_and_limits_hold(check_on, catalogue, settings, options, fits, code):
    node = replace(default_node_group(catalogue.hardware("p5.48xlarge")), count=2)
    checked = check_on(SlurmCluster((Partition("gpu", (node,), True, settings=settings),)), options)
    assert checked.fits is fits and code in findings(checked)


def test_the_constraint_names_the_type_when_nothing_else_does(check):
    checked = check(script("-C g5.12xlarge --exclusive"), instance_type=None)
    assert (checked.workloads[0].instance_type, shares(checked)) == ("g5.12xlarge", [(48, None, 4)])


def test_without_nodes_only_conflicting_options_get_a_verdict(check):
    unknown = check(script("-G1"), instance_type=None)
    assert (unknown.fits, list(findings(unknown))) == (None, ["sbatch_nodes_unknown"])
    assert check(script("-N2 -G1"), instance_type=None).fits is False


def test_each_component_of_a_heterogeneous_job_is_checked_alone(check):
    checked = check(script("-G8 -c8\n#SBATCH hetjob\n#SBATCH -N2 --exclusive"))
    assert (checked.fits, [one.allocation.nodes for one in checked.workloads]) == (True, [1, 2])
    assert check(script("-G8\n#SBATCH hetjob\n#SBATCH -c999")).fits is False


def test_a_job_of_more_nodes_than_are_laid_out_gets_no_verdict(check):
    assert "slurm_job_too_large" in findings(check(script("-N 2000000000")), "warning")


VALUES = [
    "",
    "0",
    "1",
    "2",
    "3",
    "8",
    "12",
    "1-3",
    "65533",
    "4G",
    "1.5G",
    "gpu:2",
    "h100:2",
    "$X",
    "a|b",
    "٣",
    "9" * 30,
]
options = st.builds(
    "--{}={}".format, st.sampled_from(sorted(MODELLED) * 9 + sorted(UNMODELLED)), st.sampled_from(VALUES)
)


@settings(max_examples=250)
@given(
    st.lists(options | st.text(max_size=8), max_size=5),
    st.sampled_from(["p5.48xlarge", "trn1.2xlarge", "c5.large", None]),
    st.booleans(),
    st.sampled_from(["2", "-G1 --mem=1.5G", "'", "a\nb"]),
)
def test_only_bad_input_escapes_and_every_refusal_has_a_cause(check, lines, name, scheduling, value):
    try:
        text = script("\n#SBATCH ".join(lines))
        checked = check(text, instance_type=name, memory_scheduling=scheduling, variables={"X": value})
    except BadInput:
        return
    assert (checked.fits is False) == bool(findings(checked, "error"))


def test_an_account_leaves_the_quota_unchecked(check):
    checked = check(script("--gpus=1 --account=research"))
    assert findings(checked)["sbatch_accounting_unchecked"].line == 2
    assert (checked.fits, checked.workloads[0].gates["quota"].state) == (True, "unchecked")


def test_a_node_list_is_said_not_to_be_used(check):
    assert (
        "the node list was not used"
        in findings(check(script("--gpus=1"), inventory="{}"))["sbatch_field_unused"].message
    )
