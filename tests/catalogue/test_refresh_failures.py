"""A failed refresh loses nothing, and says why."""

import logging
import re
from dataclasses import replace

import botocore.retries.standard
import pytest
from django.core import serializers

from planner.catalogue import models, reservations, store
from planner.catalogue.refresh import saving
from tests.catalogue.refreshing import changes
from tests.fake_aws import (
    EC2_QUOTAS,
    HYPERPOD_PRICES,
    HYPERPOD_QUOTAS,
    ROLE_KEYS,
    Refuse,
    Spoil,
    ec2_quotas,
    hyperpod_product,
    instance_type,
    product,
    quota,
    reservation,
)
from tests.servers import free_port

OPERATIONS = {
    "instance_types": "DescribeInstanceTypes",
    "offerings": "DescribeInstanceTypeOfferings",
    "zones": "DescribeAvailabilityZones",
    "subnets": "DescribeSubnets",
    "on_demand_prices": "GetProducts",
    "spot_prices": "DescribeSpotPriceHistory",
    "capacity_reservations": "DescribeCapacityReservations",
    "capacity_block_statuses": "DescribeCapacityBlockStatus",
    "hyperpod_prices": HYPERPOD_PRICES,
    "ec2_quotas": EC2_QUOTAS,
    "hyperpod_quotas": HYPERPOD_QUOTAS,
}
OPTIONAL = ("hyperpod_prices", "ec2_quotas", "hyperpod_quotas")
TYPES = "DescribeInstanceTypes"


def stored():
    return store.current(), reservations.cached()


def test_a_missing_permission_fails_its_part_alone_and_is_named(aws, refresh):
    aws.script["GetProducts"] = [Refuse("AccessDeniedException")]
    parts = refresh()
    denied = parts.pop("on_demand_prices")
    assert (denied.state, denied.error.message) == ("failed", "AWS denied pricing:GetProducts.")
    assert {part.state for part in parts.values()} == {"succeeded"}
    assert models.Refresh.objects.get().state == "partial"
    assert "z1.1xlarge" in store.current().types


@pytest.mark.parametrize("part", OPTIONAL)
@pytest.mark.long
def test_a_permission_that_is_taken_away_fails_its_part_alone(aws, refresh, part):
    refresh()
    before = stored()[0]
    aws.always[OPERATIONS[part]] = Refuse("AccessDeniedException")
    parts = refresh()
    assert {name: each.error.code for name, each in parts.items() if each.state != "succeeded"} == {
        part: "access_denied"
    }
    assert models.Refresh.objects.first().state == "partial"
    assert (store.current().quotas, store.current().prices) == (before.quotas, before.prices)


def test_a_role_that_predates_the_quotas_still_succeeds_and_is_told_what_to_allow(aws, refresh):
    aws.always["ListServiceQuotas"] = Refuse("AccessDeniedException")
    skipped = {name: part.error.fix for name, part in refresh().items() if part.state == "skipped"}
    assert list(skipped) == ["ec2_quotas", "hyperpod_quotas"]
    assert all(fix.startswith("Allow servicequotas:ListServiceQuotas ") for fix in skipped.values())
    assert models.Refresh.objects.get().state == "succeeded"
    assert refresh("zones", "ec2_quotas")["ec2_quotas"].state == "failed"  # asked for by name


def test_so_does_a_network_that_predates_them(refresh, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_SERVICE_QUOTAS", f"http://127.0.0.1:{free_port()}")
    assert refresh()["ec2_quotas"].error.code == "unreachable"
    assert models.Refresh.objects.get().state == "succeeded"


def test_a_region_without_hyperpod_fails_no_refresh(aws, refresh):
    aws.records[HYPERPOD_PRICES] = [hyperpod_product("ml.z1.1xlarge", "3", "Studio")]
    aws.always[HYPERPOD_QUOTAS] = Refuse("NoSuchResourceException")
    assert refresh()["hyperpod_prices"].error.message == "AWS listed no HyperPod prices for this region."
    assert models.Refresh.objects.get().state == "succeeded"
    assert refresh("hyperpod_prices")["hyperpod_prices"].state == "failed"


def test_a_passing_fault_of_an_optional_part_is_a_failure_from_the_first(aws, refresh):
    aws.always[EC2_QUOTAS] = Refuse("TooManyRequestsException")
    assert refresh()["ec2_quotas"].state == "failed"


def test_offerings_load_even_when_types_do_not(aws, refresh):
    aws.always[TYPES] = Refuse("UnauthorizedOperation", 403)
    assert refresh()["instance_types"].error.fix.startswith("Allow ec2:DescribeInstanceTypes ")
    assert store.current().zones["z1.1xlarge"]


def test_empty_answers_wipe_nothing(aws, refresh):
    refresh()
    before = stored()
    aws.records = {operation: [] for operation in aws.records}
    assert [part.error.message[:14] for part in refresh().values()] == ["AWS listed no "] * len(OPERATIONS)
    assert stored() == before


def test_an_account_may_have_no_subnets_or_reservations(aws, refresh):
    aws.records |= {"DescribeSubnets": [], "DescribeCapacityReservations": [reservation(1, State="expired")]}
    refresh()
    aws.records |= {"DescribeCapacityReservations": [], "DescribeCapacityBlockStatus": []}
    assert {part.state for part in refresh().values()} == {"succeeded"}
    assert (reservations.cached().reservations, reservations.cached().statuses) == ((), ())


def test_much_smaller_answers_are_refused_until_forced(aws, refresh):
    parts = ("instance_types", "offerings", "on_demand_prices", "spot_prices", *OPTIONAL)
    refresh()
    before = stored()
    aws.records[EC2_QUOTAS] = ec2_quotas()[:4]
    aws.offer(aws.records[TYPES][:4])
    refused = refresh(*parts)
    assert {part.error.code for part in refused.values()} == {"small_answer"}
    assert "4 instance types where 12 are stored" in refused["instance_types"].error.message
    assert stored() == before
    assert refresh(*parts, force=True)["instance_types"].removed == 8


def test_a_small_answer_does_not_wipe_the_bundled_data_either(refresh):
    before = store.current("us-east-1")
    parts = refresh("instance_types", "offerings", "on_demand_prices", region="us-east-1")
    assert {part.error.code for part in parts.values()} == {"small_answer"}
    assert store.current("us-east-1") == before


def test_not_even_force_empties_a_regions_types(aws, refresh):
    refresh()
    aws.offer([])
    assert refresh("instance_types", force=True)["instance_types"].error.code == "empty_answer"
    assert not store.current().retired


@pytest.mark.parametrize("part", ["instance_types", "on_demand_prices", *OPTIONAL])
@pytest.mark.parametrize(
    ("event", "code"),
    [
        pytest.param(Spoil(lambda reply: reply[: len(reply) // 2]), "broken_answer", id="cut off"),
        pytest.param(Spoil(lambda reply: ""), "broken_answer", id="blank"),
        pytest.param(Spoil(lambda reply: "<html><body>Sign in</body></html>"), "broken_answer", id="a proxy's page"),
        pytest.param(Refuse("InvalidNextToken"), "aws_error", id="refused"),
    ],
)
@pytest.mark.long
def test_a_broken_last_page_changes_nothing(aws, refresh, part, event, code):
    refresh(part)
    before = stored()
    aws.offer([instance_type(record["InstanceType"], vcpus=99) for record in aws.records[TYPES]], usd="99")
    aws.records[EC2_QUOTAS] = ec2_quotas(99.0)
    aws.records[HYPERPOD_QUOTAS] = [{**record, "Value": 99.0} for record in aws.records[HYPERPOD_QUOTAS]]
    aws.script[OPERATIONS[part]] = [None, None, event]
    assert refresh(part)[part].error.code == code
    assert stored() == before


def test_pages_that_go_round_in_a_circle_end(aws, refresh):
    aws.always[TYPES] = Spoil(lambda reply: re.sub("<nextToken>.*</nextToken>", "<nextToken>0</nextToken>", reply))
    assert "pages without end" in refresh("instance_types")["instance_types"].error.message
    assert len(aws.calls) == 2


def test_a_fault_half_way_through_storing_changes_nothing(aws, refresh, monkeypatch):
    refresh()
    before = stored()
    aws.offer(aws.records[TYPES][1:])
    monkeypatch.setattr(saving, "_store_figures", lambda found: 1 / 0)  # by then, a type has been retired
    parts = refresh("instance_types", "zones")
    assert (parts["instance_types"].error.code, parts["zones"].state) == ("unexpected_error", "succeeded")
    assert stored() == before


@pytest.mark.parametrize(
    ("record", "name", "fault"),
    [
        pytest.param(instance_type("z1.1xlarge", "many"), "z1.1xlarge", "DefaultVCpus", id="a word for a number"),
        pytest.param(instance_type("z1.1xlarge", -4), "z1.1xlarge", "DefaultVCpus", id="a negative number"),
        pytest.param(instance_type("z1.1xlarge", 4, 10**30), "z1.1xlarge", "SizeInMiB", id="a huge number"),
        pytest.param({"InstanceType": "z1.1xlarge"}, "z1.1xlarge", "no vCPU or memory", id="figures gone"),
        pytest.param(instance_type("<b>"), "", "InstanceType", id="no usable name"),
    ],
)
def test_one_malformed_type_is_reported_and_the_rest_load(aws, refresh, record, name, fault):
    refresh("instance_types")
    aws.records[TYPES][0 if name else slice(0, 0)] = record if name else [record]
    aws.records[TYPES].append(instance_type("z2.new"))
    part = refresh("instance_types")["instance_types"]
    assert (part.state, part.skipped, part.added, part.removed) == ("succeeded", 1, 1, 0)
    assert fault in changes(part)["skipped", name]
    assert store.current().hardware("z1.1xlarge").vcpus == 4


def test_one_malformed_record_of_every_other_part_is_skipped(aws, refresh):
    aws.records["DescribeInstanceTypeOfferings"].append({"InstanceType": "z1.1xlarge"})
    aws.records["DescribeAvailabilityZones"].append({"ZoneName": "nameless"})
    aws.records["DescribeSubnets"].append({"SubnetId": "subnet-2"})
    aws.records["GetProducts"].append(product("z9.large", "1")[:-9])
    aws.records["DescribeSpotPriceHistory"][0]["Timestamp"] = "yesterday-ish"
    aws.records["DescribeCapacityReservations"].append(reservation(2, EndDate="soon"))
    aws.records["DescribeCapacityBlockStatus"].append({"InterconnectStatus": "ok"})
    aws.records[HYPERPOD_PRICES].append(hyperpod_product("ml.z9.large", "free"))
    aws.records[EC2_QUOTAS].append("not a record")
    aws.records[HYPERPOD_QUOTAS].append({"Value": 1.0})
    parts = list(refresh().values())[1:]
    assert [(part.state, part.skipped) for part in parts] == [("succeeded", 1)] * 10
    assert [part.records for part in parts] == [24, 2, 1, 12, 23, 1, 1, 12, 12, 12]


@pytest.mark.parametrize("value", [None, "many", -1.0, 1e300, float("nan"), True, [1]])
@pytest.mark.long
def test_a_quota_with_no_usable_value_is_named_and_never_read_as_0(aws, refresh, value):
    aws.records[EC2_QUOTAS][0] = quota(name := "Running On-Demand DL instances", value)
    part = refresh("ec2_quotas")["ec2_quotas"]
    assert (part.state, part.records, name in changes(part)["skipped", ""]) == ("succeeded", 11, True)
    assert name.lower() not in store.current().quotas


@pytest.mark.parametrize(
    ("part", "refusal", "code"),
    [
        ("instance_types", Refuse("RequestLimitExceeded", 503), "throttled"),
        ("on_demand_prices", Refuse("ThrottlingException"), "throttled"),
        ("instance_types", Refuse("InternalError", 500), "aws_error"),
        ("hyperpod_prices", Refuse("ThrottlingException"), "throttled"),
        ("ec2_quotas", Refuse("TooManyRequestsException"), "throttled"),
        ("hyperpod_quotas", Refuse("ServiceException", 500), "aws_error"),
    ],
    ids=lambda value: getattr(value, "code", value),
)
def test_throttling_and_server_errors_are_retried_with_backoff_and_a_limit(
    aws, refresh, pauses, monkeypatch, part, refusal, code
):
    backoff = botocore.retries.standard.ExponentialBackoff
    delay = backoff.delay_amount
    monkeypatch.setattr(backoff, "delay_amount", lambda self, context: delay(backoff(random=lambda: 1), context))
    aws.script[OPERATIONS[part]] = [None, refusal, refusal, refusal]
    assert refresh(part)[part].records == 12
    assert 0 < pauses[0] < pauses[1] < pauses[2]
    aws.calls.clear()
    aws.always[OPERATIONS[part]] = refusal
    assert refresh(part)[part].error.code == code
    assert len(aws.calls) == 6


@pytest.mark.parametrize(
    ("name", "refusal", "code", "words"),
    [
        ("us-west-2", Refuse("RequestExpired"), "expired_token", "have expired"),
        ("us-west-2", Refuse("AuthFailure", 401), "invalid_credentials", "did not accept the credentials"),
        ("af-south-1", Refuse("AuthFailure", 401), "region_not_enabled", "af-south-1 seems not to be enabled"),
        ("us-west-2", Refuse("OptInRequired", 401), "region_not_enabled", "us-west-2 seems not to be enabled"),
    ],
)
def test_refusals_are_explained_and_not_repeated(aws, refresh, name, refusal, code, words):
    aws.always["*"] = refusal
    errors = {part.error for part in refresh("instance_types", "zones", region=name).values()}
    assert [(error.code, words in error.message, bool(error.fix)) for error in errors] == [(code, True, True)]
    assert len(aws.calls) == 1


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no_credentials"),
        ({"AWS_PROFILE": "absent"}, "aws_configuration"),
        ({"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}, "unreachable"),
    ],
    ids=["no credentials", "no such profile", "nothing listens"],
)
def test_faults_of_the_set_up_are_explained(refresh, monkeypatch, variables, code):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert {part.error.code for part in refresh().values()} == {code}


def test_a_role_that_cannot_be_assumed_is_named_and_nothing_runs_without_it(aws, refresh, settings):
    settings.REFRESH_ROLE_ARN = "arn:aws:iam::111122223333:role/nodefit"
    aws.always["AssumeRole"] = Refuse("AccessDenied", 403)
    assert {part.error.message for part in refresh().values()} == {"AWS denied sts:AssumeRole."}
    assert len(aws.calls) == 1


def test_a_call_that_a_region_does_not_serve_is_no_failure(aws, refresh):
    aws.always["DescribeCapacityBlockStatus"] = Refuse("UnsupportedOperation")
    assert refresh()["capacity_block_statuses"].state == "skipped"
    assert models.Refresh.objects.get().state == "succeeded"
    assert reservations.cached().statuses == ()


def test_no_credential_reaches_the_database_a_log_or_a_page(aws, refresh, settings, monkeypatch, caplog, client, staff):
    keys = {
        "AWS_ACCESS_KEY_ID": "AKIAOWNKEYID00000000",
        "AWS_SECRET_ACCESS_KEY": "own-secret",
        "AWS_SESSION_TOKEN": "own-token",
    }
    for name, value in keys.items():
        monkeypatch.setenv(name, value)
    secrets = [*keys.values(), *ROLE_KEYS.values()]
    settings.REFRESH_ROLE_ARN = "arn:aws:iam::111122223333:role/nodefit"
    quoting = Refuse("UnauthorizedOperation", 403, " ".join(secrets))  # as AWS's signature errors quote the request
    aws.always |= {
        "DescribeSubnets": quoting,
        "ListServiceQuotas": replace(quoting, code="AccessDeniedException"),
        "GetProducts": replace(quoting, code=ROLE_KEYS["AccessKeyId"]),
    }
    caplog.set_level(logging.DEBUG)
    assert refresh()["subnets"].state == "failed"
    monkeypatch.setenv("AWS_SESSION_TOKEN", "own-token\npasted badly")
    assert refresh("zones")["zones"].state == "failed"

    client.force_login(staff)
    ids = models.Refresh.objects.values_list("pk", flat=True)
    paths = ["/catalogue/", *(f"{prefix}/refreshes/{pk}/" for pk in ids for prefix in ("/catalogue", "/api/v1"))]
    tables = [model.objects.all() for model in models.Refresh._meta.app_config.get_models()]
    everything = [
        caplog.text,
        *(client.get(path).text for path in paths),
        *(serializers.serialize("json", rows) for rows in tables),
    ]
    assert "AWS denied ec2:DescribeSubnets" in caplog.text
    assert [secret for secret in secrets if secret in "".join(everything)] == []
