import json

import pytest
import yaml


def test_the_command_gives_the_apis_answer_and_writes_nothing(nodefit, api, tmp_path):
    done = nodefit("plan", "ml.g5.12xlarge", "--accelerators-limit", 2, "--json")
    from_api = api.post("/api/v1/plans/kubernetes/", {"instance_type": "ml.g5.12xlarge", "accelerators_limit": 2})
    assert (done.returncode, json.loads(done.stdout)) == (0, from_api.json())
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("args", "status", "says"),
    [
        pytest.param("plan g5.12xlarge --gpus 2 --explain", 0, "Kubelet reserve", id="fits"),
        pytest.param("plan --instance-type g5.12xlarge --gpus 5", 1, "Short of 1 GPU", id="does not fit"),
        pytest.param("plan g5.12xlarge --gpus 1.5", 2, "whole number", id="bad input"),
        pytest.param("plan g5.12xlarge --nodes 2", 2, "--nodes does not apply", id="another platform's option"),
        pytest.param("plan f2.6xlarge", 3, "No verdict", id="no verdict"),
        pytest.param("plan p5.48xlarge --platform slurm --gpus 1", 0, "#SBATCH", id="slurm"),
        pytest.param("compare --gpus 4 --model A10G", 0, "cheapest is g5.12xlarge", id="compare"),
        pytest.param("compare --gpus 64 --csv", 1, "instance_type", id="nothing to compare"),
    ],
)
def test_the_exit_status_is_the_verdict(nodefit, args, status, says):
    done = nodefit(*args.split())
    assert done.returncode == status
    assert says in done.stdout + done.stderr


def test_the_command_reads_what_the_server_stores(nodefit, tmp_path):
    (tmp_path / "prices.csv").write_text("instance_type,price\nml.g5.12xlarge,7.09\n")
    assert nodefit("import-prices", tmp_path / "prices.csv").returncode == 0
    cost = json.loads(nodefit("plan", "ml.g5.12xlarge", "--json").stdout)["cost"]["on_demand"]
    assert (cost["node"], cost["source"]) == ("7.0900", "imported")


def test_a_database_that_cannot_be_read_gives_no_verdict(nodefit, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/nodefit.sqlite3").write_text("not a database" * 100)
    done = nodefit("plan", "g5.xlarge")
    assert (done.returncode, "The database cannot be read" in done.stderr) == (3, True)


def test_an_emitted_manifest_passes_the_check(nodefit):
    manifest = nodefit("plan", "p5.48xlarge", "--replicas", 2, "--emit").stdout
    assert yaml.safe_load(manifest)["kind"] == "Job"
    assert nodefit("check", "--strict", stdin=manifest).returncode == 0


def test_check_reads_every_file_and_the_worst_sets_the_status(nodefit, tmp_path):
    for name, gpus in (("good", 1), ("big", 9)):
        (tmp_path / name).write_text(f"#!/bin/sh\n#SBATCH --gres=gpu:{gpus}\n")
    good, big, absent = (tmp_path / name for name in ("good", "big", "absent"))
    assert nodefit("check", good, big, "--instance-type", "p5.48xlarge").returncode == 1
    done = nodefit("check", absent, good, "--instance-type", "p5.48xlarge", "--json")
    assert (done.returncode, [body.get("fits") for body in json.loads(done.stdout)]) == (2, [None, True])


def test_check_prints_the_corrected_file(nodefit):
    pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - name: a\n    image: a\n"
    pod += "    resources: {limits: {memory: 256m, cpu: ${CPUS}}}  # kept\n"
    done = nodefit("check", "--instance-type", "c5.large", "--var", "CPUS=1", "--fixed", stdin=pod)
    assert done.stdout == pod.replace("256m", "256Mi")


def test_two_instance_types_are_refused(nodefit):
    done = nodefit("plan", "g5.xlarge", "--instance-type", "p5.48xlarge")
    assert (done.returncode, "Two instance types" in done.stderr) == (2, True)
