import json

import pytest

from tests.parallelcluster.asking import CONFIG, GB200, STATUSES, SUBNETS, cache, instances, reservation, status


def post(api, route, body):
    return api.post(f"/api/v1/{route}/", body, format="json")


def test_a_minimal_compute_resource_gets_its_settings(api):
    body = post(api, "plans/slurm-nodes", {"compute_resource": instances("g5.xlarge")}).json()
    expected = {
        "cpus": 4,
        "threads_per_core": 2,
        "real_memory": 15564,
        "gpu_count": 1,
        "gpu_type": "a10g",
        "efa": False,
    }
    assert {key: body[key] for key in expected} == expected
    assert body["gres_conf"].endswith("File=/dev/nvidia[0-0]\n")


@pytest.mark.parametrize("route", ["plans/slurm-nodes", "plans/fleet"])
@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"compute_resource": instances("g5.nope")}, "compute_resource"),
        ({"compute_resource": []}, "compute_resource"),
        ({"compute_resource": instances("g5.xlarge"), "count": 0}, "count"),
        ({"compute_resource": instances("g5.xlarge"), "extra": 1}, "extra"),
        ({"compute_resource": instances("g5.xlarge"), "queue": 5}, "queue"),
    ],
)
def test_bad_input_is_a_400_that_names_the_field(api, route, body, field):
    response = post(api, route, body)
    assert (response.status_code, [error["attr"] for error in response.json()["errors"]]) == (400, [field])


def test_reservation_ids_need_a_login_and_pasted_statuses_do_not(api, user):
    cache([reservation()], [status()])
    by_id = {"instance_type": GB200, "capacity_reservation_ids": ["cr-1"]}
    assert post(api, "checks/capacity-blocks", by_id).status_code == 401
    assert post(api, "checks/capacity-blocks", {**by_id, "statuses": [status(size=9)]}).json()["block_sizes"] == [9]
    api.force_authenticate(user)
    assert post(api, "checks/capacity-blocks", by_id).json()["block_sizes"] == [18]


def test_the_command_gives_the_apis_answer_for_an_uploaded_config(api, nodefit):
    with CONFIG.open("rb") as file:
        body = api.post("/api/v1/checks/cluster-config/", {"file": file}, format="multipart").json()
    done = nodefit("slurm-nodes", CONFIG, "--json")
    assert (done.returncode, json.loads(done.stdout)) == (0, body)


def test_the_fleet_command_gives_the_apis_request(api, nodefit):
    resource = instances("g5.xlarge", AllocationStrategy="prioritized", Networking={"SubnetIds": SUBNETS})
    body = post(api, "plans/fleet", {"compute_resource": resource, "count": 3}).json()
    flags = ["-t", "g5.xlarge", "--subnet", ",".join(SUBNETS), "--allocation-strategy", "prioritized", "--count", 3]
    assert json.loads(nodefit("fleet", *flags, "--json").stdout) == body


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["slurm-nodes", "-t", "g5.xlarge", "-t", "g5.2xlarge"], 1, "8 (loses 4)"),
        (["fleet", CONFIG], 2, "train/p5 or serve/gpu"),
        (["fleet", CONFIG, "--resource", "gpu"], 0, '"MaxPrice": "3.5"'),
        (["capacity-blocks", "--statuses", STATUSES], 0, "BlockSizes=9,18"),
        (["capacity-blocks", "cr-1"], 3, "is not checked"),
    ],
)
def test_the_exit_status_is_the_verdict(nodefit, arguments, code, words):
    done = nodefit(*arguments)
    assert done.returncode == code
    assert words in done.stdout + done.stderr
