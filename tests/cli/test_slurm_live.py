"""The commands that ask a Slurm cluster themselves, against a real controller with accounting."""

import json
import os

import pytest

from tests.oracles.slurm_sites import prepare, started
from tests.sizing.slurm.fates import answer_for
from tests.sizing.slurm.one_site import SITE, script


@pytest.fixture(scope="module")
def controller(slurm_database):
    with started(SITE, slurm_database) as slurm:
        prepare(slurm, SITE)
        yield slurm


def test_a_script_is_checked_as_its_user_and_its_correction_starts(controller, nodefit):
    text, env = script("--qos=debug --gres=gpu:8 -c8 --mem=8G -t120"), controller.environment_of("bob")
    done = nodefit("check", "--live", "--user=bob", "--json", stdin=text, env=env | {"SLURM_TIME_FORMAT": "relative"})
    answer = json.loads(done.stdout)
    assert (done.returncode, controller.try_job("bob", text)["outcome"]) == (1, "refused")
    assert answer["workloads"][0]["nearest"] == {"time": "01:00:00", "gres": "gpu:4"}
    assert "a job of bob, with the default account nlp" in done.stdout
    assert controller.try_job("bob", answer["fixed_text"])["allocation"][0]["gpus"] == 4


@pytest.mark.parametrize(
    ("command", "other", "is_complete"),
    [
        ("scontrol show assoc_mgr flags=assoc,qos", "scontrol -o show assoc_mgr", True),
        ("sacctmgr -P show qos", "sacctmgr -p list qos", True),
        ("sacctmgr -P show assoc", "sacctmgr -P show assoc tree", True),
        ("sacctmgr -P show assoc", "sacctmgr -P show user withassoc", True),
        ("sacctmgr -P show assoc", "sacctmgr -P show assoc user=bob", False),
        ("sacctmgr -P show qos", "sacctmgr -P show qos format=name,maxwall", False),
        ("sacctmgr -P show qos", "sacctmgr -nP show qos", False),
    ],
)
def test_output_in_another_form_reads_alike_or_is_said_to_lack_something(
    controller, bundled_catalogue, command, other, is_complete
):
    shown = controller.shown_to("alice") | {command: controller.run(*other.split()).stdout}
    answer = answer_for(script("--qos=normal --gres=gpu:8"), user="alice", inventory="".join(shown.values()))
    assert answer.workloads[0].placement.reason == "QOSMaxGRESPerUser"
    assert ("slurm_limits_checked" in answer.gates["quota"].codes) == is_complete


def test_a_plan_gets_what_it_says(controller, nodefit):
    done = nodefit(
        "plan", "--live", "--user=dave", "--gpus", 2, "--time", 30, "--json", env=controller.environment_of("dave")
    )
    plan = json.loads(done.stdout)
    [share] = controller.try_job("dave", plan["script"])["allocation"]
    assert {"node": share["node"], **plan["allocation"]["per_node"][0]} == share


@pytest.mark.parametrize(
    ("user", "options", "status", "words"),
    [
        ("alice", "--gres=gpu:8", 0, ["(QOSMaxGRESPerUser). Waiting will help.", "with 8 GPUs in use"]),
        ("bob", "-N2 --gres=gpu:8 --mem=8G", 1, ["Waiting will not help.", "counts as 16 GPUs"]),
    ],
)
def test_why_tells_a_wait_that_ends_from_one_that_does_not(controller, nodefit, user, options, status, words):
    job = controller.send(user, script(options)).stdout.strip()
    controller.next_pass()
    controller.next_pass()
    done = nodefit("why", job, env=controller.environment_of("dave"))
    controller.cancel(job)
    assert done.returncode == status and all(each in " ".join(done.stdout.split()) for each in words), done


def test_why_passes_on_what_scontrol_says_of_a_job_that_is_gone(controller, nodefit):
    done = nodefit("why", "9999", env=controller.environment_of("dave"))
    assert done.returncode and "Invalid job id" in done.stderr


def test_a_live_push_sends_the_accounts_and_only_the_settings_that_bear_on_jobs(controller, nodefit):
    done = nodefit("cluster", "push", "hpc", "--live", "--dry-run", env=controller.environment_of("dave"))
    text = json.loads(done.stdout)["text"]
    assert all(each in text for each in ("GresUsed=", "ReservationName=launch", "SwitchName=a", "|vision|carol|"))
    assert "CR_CORE_MEMORY" in text and "StateSaveLocation" not in text


@pytest.mark.parametrize("words", [("check", "--live"), ("why", "1"), ("cluster", "push", "a", "--live", "--dry-run")])
def test_away_from_a_login_node_the_error_says_what_to_do(nodefit, words):
    done = nodefit(*words, stdin=script("-N1"), env={"PATH": os.devnull})
    assert done.returncode and "Run this on a login node" in done.stderr


@pytest.mark.parametrize("job", ["job.sbatch", "1;id", "1 --all"])
def test_only_a_jobs_id_reaches_scontrol(nodefit, job):
    done = nodefit("why", job, env={"PATH": os.devnull})
    assert (done.returncode, "is not a job's id" in done.stderr) == (2, True)
