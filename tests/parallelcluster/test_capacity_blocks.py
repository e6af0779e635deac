import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planner.formats.capacity_blocks import read_reservation
from planner.services.access import Caller, LoginRequired
from planner.sizing.errors import BadInput
from tests.parallelcluster.asking import (
    ULTRASERVER_CONFIG,
    blocks,
    cache,
    codes,
    config,
    every_finding,
    finding,
    in_days,
    reservation,
    status,
)
from tests.parallelcluster.mutations import mutated

pytestmark = pytest.mark.django_db
SIGNED_IN = Caller(1)
ULTRASERVER = ULTRASERVER_CONFIG.read_text().replace("cr-0a1b2c3d4e5f60718", "cr-1")


def test_statuses_alone_give_a_verdict_sizes_and_topology():
    answer = blocks(statuses=[status(1, 18), status(2, 9), status(3, 18)])
    assert (answer.fits, answer.block_sizes) == (True, (9, 18))
    assert answer.topology_conf.splitlines()[1::2] == [
        "BlockName=Block2  Nodes=queue-st-block2-[1-9]",
        "BlockSizes=9,18",
    ]


def test_a_rejected_block_is_neither_healthy_nor_recommended():
    alone = blocks(statuses=[status(1, 16)], nodes=12)
    assert (alone.blocks[0].health, alone.job.fits_one_domain, alone.job.capacity_block_id) == ("rejected", False, None)
    assert "1 rejected" in alone.summary and "job_in_one_domain" not in codes(alone)
    assert blocks(statuses=[status(1, 16), status(2, 18)], nodes=12).job.capacity_block_id == "cb-2"


def test_nor_is_a_block_of_another_type_than_was_asked_for():
    answer = blocks(statuses=[status()], reservations=[reservation()], nodes=12, instance_type="p5.48xlarge")
    assert (answer.blocks[0].health, answer.job.capacity_block_id, answer.topology_conf) == ("rejected", None, "")


@pytest.mark.parametrize(
    ("size", "keys", "health"),
    [
        (18, {}, "healthy"),
        (20, {}, "rejected"),
        (18, {"AvailabilityZoneId": "use1-az6"}, "rejected"),
        (18, {"InstancePlatform": "Windows"}, "rejected"),
    ],
)
def test_nor_is_one_that_a_config_cannot_use(size, keys, health):
    text = ULTRASERVER_CONFIG.read_text().replace("cr-0a1b2c3d4e5f60718", "cr-1")
    records = {"statuses": [status(1, size)], "reservations": [reservation(1, size, **keys)]}
    answer = config(text, nodes=12, subnet_zones={"subnet-0aaa1111": "use1-az4"}, **records)
    assert {answer.blocks[0].health, answer.workloads[0].capacity_block.health} == {health}
    assert answer.job.capacity_block_id == ("cb-1" if health == "healthy" else None)


def test_every_invalid_size_is_named_in_one_finding():
    answer = blocks(statuses=[status(1, 16), status(2, 9), status(3, 36)])
    found = finding(answer, "block_size_invalid")
    assert found.message == (
        "The following capacity blocks have invalid block sizes: "
        "cb-1 (size: 16, allowed: [9, 18]); cb-3 (size: 36, allowed: [9, 18])."
    )
    assert "cr-1 and cr-3" in found.fix
    assert (answer.fits, answer.block_sizes) == (False, (9,))


def test_a_type_that_is_no_ultraserver_has_no_size_rule():
    answer = blocks(statuses=[status(1, 16)], instance_type="p5.48xlarge")
    assert (answer.fits, answer.topology_conf) == (True, "")


def test_a_healthy_block_in_use_is_busy():
    answer = blocks(statuses=[status(used=18)], reservations=[reservation(AvailableInstanceCount=0)], nodes=18)
    assert (answer.fits, answer.blocks[0].health, answer.job.fits_one_domain) == (True, "busy", True)


@pytest.mark.parametrize(
    ("statuses", "keys", "fields", "fits", "code"),
    [
        ([status(interconnect="impaired")], {}, {}, False, "interconnect_impaired"),
        ([status(interconnect="insufficient-data")], {}, {}, None, "interconnect_unknown"),
        ([status(failed=2)], {}, {}, False, "instances_unavailable"),
        ([status(failed=2)], {}, {"nodes": 16}, True, "instances_unavailable"),
        ([status(failed=2)], {}, {"nodes": 17}, False, "job_spans_domains"),
        ([], {}, {}, None, "block_status_missing"),
        ([], {"State": "scheduled", "StartDate": in_days(1)}, {}, None, "capacity_block_not_active"),
        ([], {"State": "scheduled"}, {"nodes": 4}, None, "job_domain_unknown"),
        ([], {"State": "expired"}, {}, False, "capacity_block_ended"),
        ([status()], {"EndDate": in_days(-1)}, {}, False, "capacity_block_ended"),
        ([status()], {"EndDate": in_days(0.5)}, {}, True, "capacity_block_ending"),
        ([status()], {"LaunchStatus": "unlaunchable"}, {}, False, "reservation_unlaunchable"),
        ([status()], {"InstanceType": "p5.48xlarge"}, {}, False, "reservation_type_mismatch"),
        ([status()], {"TotalInstanceCount": 9}, {}, True, "block_records_disagree"),
        ([status()], {}, {"max_count": 19}, False, "reservation_too_small"),
        ([status()], {}, {"max_count": 9}, True, "reservation_underused"),
    ],
)
def test_each_finding_names_both_ids(statuses, keys, fields, fits, code):
    answer = blocks(statuses=statuses, reservations=[reservation(**keys)], **fields)
    assert answer.fits is fits
    assert "cb-1" in finding(answer, code).message
    assert "cr-1" in finding(answer, code).message


def test_unavailable_instances_are_counted():
    assert "3 unavailable instances" in finding(blocks(statuses=[status(failed=3)]), "instances_unavailable").message


def test_every_reservation_of_a_block_is_matched_and_checked():
    statuses = [status(shares={"cr-1": 9, "cr-2": 9}), status(3, 16)]
    reservations = [reservation(1, 9, State="cancelled")]
    answer = blocks(statuses=statuses, reservations=reservations, capacity_reservation_ids=["cr-2"])
    assert [block.capacity_block_id for block in answer.blocks] == ["cb-1"]
    assert codes(answer, "error") == {"capacity_block_ended"}


def test_a_job_takes_the_smallest_usable_domain():
    statuses = [status(1, 18), status(2, 9, interconnect="impaired"), status(3, 9, failed=1), status(4, 9)]
    assert blocks(statuses=statuses, nodes=9).job.capacity_block_id == "cb-4"


def test_the_wrong_kind_of_id_is_told_the_right_one():
    answer = blocks(statuses=[status()], capacity_reservation_ids="cb-1, cr-9")
    assert finding(answer, "reservation_id_wrong_kind").fix == "Use cr-1."
    assert "cr-9" in finding(answer, "reservation_unknown").message
    assert answer.fits is False


def test_an_id_may_be_on_a_page_that_was_not_pasted():
    page = {"CapacityBlockStatuses": [status()], "NextToken": "more"}
    assert blocks(statuses=page, capacity_reservation_ids=["cr-9"]).fits is None
    assert "records_incomplete" in codes(blocks(statuses=page))


WRAPPED = json.dumps({"CapacityBlockStatuses": [status(failed=1)]}, indent=4)


@pytest.mark.parametrize(
    "statuses",
    [
        pytest.param(json.loads(WRAPPED), id="EC2's wrapper"),
        pytest.param(status(failed=1), id="one record"),
        pytest.param("\ufeff" + WRAPPED.replace("\n", "\r\n"), id="saved on Windows"),
        pytest.param(f"```json\n{WRAPPED}\n```", id="in a Markdown fence"),
        pytest.param(f'{{"CapacityReservations": []}}\n{WRAPPED}\n{WRAPPED}', id="several outputs in a row"),
    ],
)
def test_records_read_the_same_in_every_form(statuses):
    assert blocks(statuses=statuses) == blocks(statuses=[status(failed=1)])


@pytest.mark.parametrize(
    ("statuses", "words"),
    [
        (WRAPPED[:-10], "cut off"),
        ("$ aws ec2 describe-capacity-block-status\n" + WRAPPED, "Line 1 is not JSON"),
        ({"Reservations": []}, "no CapacityBlockId"),
        ([{**status(), "TotalCapacity": -1}], "TotalCapacity must be a whole number"),
        ([{**status(), "CapacityBlockId": "a\nb"}], "letters, digits and hyphens"),
        ([reservation(EndDate="soon")], "ISO date"),
        ("\n", "is empty"),
        (None, "Give statuses"),
    ],
)
def test_bad_records_name_their_fault(statuses, words):
    with pytest.raises(BadInput, match=words):
        blocks(statuses=statuses)


def test_a_scheduled_block_has_its_size_in_a_tag_and_dates_may_be_datetimes():
    tags = [{"Key": "aws:ec2capacityreservation:incrementalRequestedQuantity", "Value": "18"}]
    start = datetime(2026, 3, 1, 11, 30, tzinfo=UTC)
    read = read_reservation(reservation(size=0, Tags=tags, StartDate=start, EndDate="2026-03-01T13:30:00+02:00"))
    assert (read.size, read.start, read.end) == (18, start, start)


@given(mutated([status(), reservation(), {"CapacityBlockStatuses": [status(2, 9)]}]) | st.text())
def test_any_records_give_an_answer_or_bad_input(records):
    try:
        answer = blocks(statuses=records, nodes=9, max_count=18)
    except BadInput as error:
        assert str(error)
    else:
        assert json.loads(answer.model_dump_json())["summary"]


def test_the_cache_needs_a_login_and_shows_its_age():
    cache([reservation()], [status()], hours_old=3)
    with pytest.raises(LoginRequired):
        blocks(capacity_reservation_ids=["cr-1"])
    answer = blocks(SIGNED_IN, capacity_reservation_ids=["cr-1"])
    assert answer.fits
    assert "3 hours ago" in finding(answer, "reservations_cached").message


def test_an_empty_cache_gives_no_verdict():
    assert blocks(SIGNED_IN, capacity_reservation_ids=["cr-1"]).fits is None


def test_a_config_reads_the_cache_for_signed_in_callers_only():
    cache([reservation()], [status(interconnect="impaired")])
    assert codes(config(ULTRASERVER, SIGNED_IN), "error") == {"interconnect_impaired"}
    anonymous = config(ULTRASERVER)
    assert "cb-1" not in anonymous.model_dump_json()
    assert "reservation_unchecked" in codes(anonymous, "warning")
    assert anonymous.topology_conf == "BlockName=Block1  Nodes=ultra-st-gb200-[1-18]\nBlockSizes=18\n"


@pytest.mark.parametrize(
    ("size", "keys", "errors"),
    [
        (18, {}, set()),
        (9, {}, {"reservation_too_small"}),
        (20, {}, {"block_size_invalid"}),
        (18, {"InstanceType": "p5.48xlarge"}, {"reservation_type_mismatch"}),
        (18, {"AvailabilityZoneId": "use1-az6"}, {"reservation_zone_mismatch"}),
        (18, {"InstancePlatform": "Windows"}, {"reservation_platform_mismatch"}),
        (18, {"ReservationType": "default", "CapacityBlockId": None}, {"reservation_kind_mismatch"}),
    ],
)
def test_a_config_must_agree_with_its_reservation(size, keys, errors):
    records = [status(size=size), reservation(size=size, **keys)]
    answer = config(ULTRASERVER, statuses=records, subnet_zones={"subnet-0aaa1111": "use1-az4"})
    assert codes(answer, "error") == errors
    assert all(found.line for found in every_finding(answer) if found.code in errors)


def test_the_reservation_supplies_a_missing_instance_type():
    text = ULTRASERVER.replace("InstanceType: p6e-gb200.36xlarge", "")
    assert config(text).fits is None
    assert config(text, statuses=[status(), reservation()]).workloads[0].cpus == 144


def test_statuses_alone_say_nothing_of_a_reservation_that_is_no_ultraserver():
    assert "reservation_unknown" in codes(config(ULTRASERVER, statuses=[status(2)]), "error")
    other = config(ULTRASERVER.replace("p6e-gb200.36xlarge", "p5.48xlarge"), statuses=[status(2)])
    assert codes(other) & {"reservation_unknown", "reservation_unchecked"} == {"reservation_unchecked"}


def test_another_regions_cache_is_not_held_against_a_config():
    cache([reservation(2)], [status(2)])
    assert "reservation_unknown" in codes(config(ULTRASERVER, SIGNED_IN))
    assert "reservation_unknown" not in codes(config(ULTRASERVER.replace("us-east-1", "xx-west-9"), SIGNED_IN))


def test_a_status_without_its_interconnect_is_taken_to_be_ok():
    bare = {key: value for key, value in status().items() if key != "InterconnectStatus"}
    answer = blocks(statuses=[bare])
    assert (answer.fits, finding(answer, "interconnect_not_given").severity) == (True, "info")


def test_a_job_has_no_domain_in_a_block_of_ordinary_instances():
    answer = blocks(statuses=[status(1, 16)], instance_type="p5.48xlarge", nodes=4)
    assert (answer.job.fits_one_domain, "job_without_domain" in codes(answer)) == (None, True)


def test_records_without_a_block_say_so():
    answer = blocks(statuses=[])
    assert (answer.blocks, "no_capacity_blocks" in codes(answer)) == ((), True)


def test_a_reservation_that_may_be_on_another_page_leaves_no_verdict():
    page = {"CapacityReservations": [reservation(2)], "NextToken": "more"}
    answer = config(ULTRASERVER, reservations=json.dumps(page))
    assert (answer.fits, "reservation_not_on_page" in codes(answer)) == (None, True)


def test_old_cached_records_draw_a_warning():
    cache([reservation()], [status()], hours_old=24 * 8)
    assert "8 days ago" in finding(blocks(SIGNED_IN, capacity_reservation_ids=["cr-1"]), "reservations_stale").message


def test_a_placement_group_beside_a_capacity_block_draws_a_warning():
    grouped = ULTRASERVER.replace("      Networking:\n", "      Networking:\n        PlacementGroup: {Enabled: true}\n")
    assert "placement_group_with_block" in codes(config(grouped), "warning") - codes(config(ULTRASERVER))


def test_the_type_of_a_bare_status_is_a_stated_assumption():
    assert "p6e-gb200" in finding(blocks(statuses=[status()], instance_type=None), "block_type_assumed").message
