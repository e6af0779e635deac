"""List prices from AWS's public files."""

import tracemalloc
from decimal import Decimal

import pytest

from planner.catalogue import store
from planner.catalogue.aws import price_files
from planner.catalogue.models import Refresh
from tests.catalogue.refreshing import changes
from tests.fake_aws import EC2_FILE, GZIPPED, HYPERPOD_FILE, Drop, Refuse, Spoil, file_row, price_file
from tests.servers import free_port

FILES = {"on_demand_prices": EC2_FILE, "hyperpod_prices": HYPERPOD_FILE}


@pytest.fixture
def fetch(refresh):
    return lambda part, **options: refresh(part, public_prices=True, **options)[part]


def hourly(name):
    return store.current().prices_of(name).on_demand.hourly


def test_both_lists_come_with_no_credentials_and_no_call_to_the_account(aws, refresh, settings, region):
    settings.REFRESH_ROLE_ARN = "arn:aws:iam::111122223333:role/nodefit"
    parts = refresh(public_prices=True)
    assert {name: (part.state, part.records) for name, part in parts.items()} == dict.fromkeys(FILES, ("succeeded", 12))
    assert [(call.action, call.region, call.access_key) for call in aws.calls] == [
        (name, region, "") for name in FILES.values()
    ]
    assert (hourly("z1.1xlarge"), hourly("ml.z1.1xlarge")) == (Decimal("2.5"), Decimal("12.5"))


@pytest.mark.parametrize(
    "cells",
    [
        {"TermType": "Reserved"},
        {"Operating System": "Windows"},
        {"Tenancy": "Dedicated"},
        {"Pre Installed S/W": "SQL Web"},
        {"CapacityStatus": "UnusedCapacityReservation"},
        {"MarketOption": "CapacityBlock"},
        {"Location Type": "AWS Outposts"},
        {"Region Code": "us-east-1-bos-1"},
        {"Currency": "CNY"},
        {"Unit": "Quantity"},
        {"PricePerUnit": "0.0000000000"},
        {"Instance Type": ""},
        {"Operating System": ""},
    ],
    ids=str,
)
@pytest.mark.long
def test_another_price_of_the_same_type_is_passed_over(aws, fetch, region, cells):
    other = file_row("z1.1xlarge", "9", **cells)
    aws.records[EC2_FILE] = [other, file_row("z1.1xlarge", "1.0060000000", **{"Region Code": region}), other]
    assert changes(fetch("on_demand_prices")) == {("added", "z1.1xlarge"): "$1.006"}


def test_so_is_another_price_of_an_ml_type(aws, fetch):
    aws.records[HYPERPOD_FILE].append(file_row("ml.z1.1xlarge", "9", usageType="MXC1-Studio:ml.z1.1xlarge"))
    fetch("hyperpod_prices")
    assert hourly("ml.z1.1xlarge") == Decimal("12.5")


@pytest.mark.parametrize(
    "event",
    [GZIPPED, Spoil(lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n")],
    ids=["compressed", "saved on Windows"],
)
def test_a_mirrors_copy_reads_the_same(aws, fetch, event):
    aws.always[EC2_FILE] = event
    assert fetch("on_demand_prices").records == 12


def test_a_malformed_price_is_reported_and_the_rest_load(aws, fetch):
    aws.records[EC2_FILE][0]["PricePerUnit"] = "ask us"
    part = fetch("on_demand_prices")
    assert (part.state, part.records, "z1.1xlarge" in changes(part)["skipped", ""]) == ("succeeded", 11, True)


@pytest.mark.parametrize("part", FILES)
@pytest.mark.parametrize(
    ("event", "code", "words"),
    [
        pytest.param(Drop(lines=16), "broken_answer", "cut off", id="dropped between two rows"),
        pytest.param(Spoil(lambda text: text[:-30]), "broken_answer", "cut off", id="cut off in a row"),
        pytest.param(Spoil(lambda text: text + "x" * 500_000), "broken_answer", "unreadable", id="a line without end"),
        pytest.param(Spoil(lambda text: ""), "broken_answer", "not a price list", id="blank"),
        pytest.param(Spoil(lambda text: "<p>Sign in</p>"), "broken_answer", "not a price list", id="a proxy's page"),
        pytest.param(
            Spoil(lambda text: text.replace("TermType", "T")), "broken_answer", "TermType", id="a column less"
        ),
        pytest.param(Spoil(lambda text: price_file([])), "empty_answer", "are kept", id="no rows"),
        pytest.param(Spoil(lambda text: "".join(text.splitlines(True)[:9])), "small_answer", "3 ", id="few rows"),
        pytest.param(Refuse("", 404), "no_price_file", "not found", id="no such file"),
        pytest.param(Refuse("", 429), "throttled", "429", id="throttled"),
        pytest.param(Refuse("", 503), "aws_error", "503", id="a server error"),
    ],
)
@pytest.mark.long
def test_a_broken_file_changes_nothing(aws, fetch, part, event, code, words):
    fetch(part)
    before = store.current()
    aws.offer(aws.records["DescribeInstanceTypes"], usd="99")
    aws.always[FILES[part]] = event
    failed = fetch(part)
    assert (failed.state, failed.error.code, words in failed.error.message) == ("failed", code, True)
    assert store.current() == before


def test_server_errors_are_retried_with_backoff_and_a_limit(aws, fetch, pauses):
    aws.script[EC2_FILE] = [Refuse("", 503)] * 4
    assert fetch("on_demand_prices").records == 12
    assert 0 < pauses[0] < pauses[1] < pauses[2]
    aws.calls.clear()
    aws.always[EC2_FILE] = Refuse("", 503)
    assert (fetch("on_demand_prices").state, len(aws.calls)) == ("failed", 6)


@pytest.mark.parametrize("url", [f"http://me:hunter2@127.0.0.1:{free_port()}", "hunter2"], ids=["closed", "no URL"])
def test_a_wrong_address_names_the_setting_and_not_its_value(fetch, settings, caplog, url):
    settings.REFRESH_PRICE_FILES_URL = url
    error = fetch("on_demand_prices").error
    assert (error.code, "NODEFIT_PRICE_FILES_URL" in error.fix) == ("unreachable", True)
    assert "hunter2" not in f"{error} {caplog.text}"


def test_a_region_with_no_file_for_sagemaker_gets_its_ec2_prices(aws, refresh):
    aws.always[HYPERPOD_FILE] = Refuse("", 404)
    assert [part.state for part in refresh(public_prices=True).values()] == ["succeeded", "skipped"]
    assert Refresh.objects.get().state == "succeeded"


def test_chinas_prices_are_not_asked_for(aws, fetch):
    assert (fetch("on_demand_prices", region="cn-north-1").state, aws.calls) == ("skipped", [])


def test_a_file_of_prices_without_end_is_refused(fetch, monkeypatch):
    monkeypatch.setattr(price_files, "MOST_PRICES", 10)
    assert "over 10 prices" in fetch("on_demand_prices").error.message


def test_memory_does_not_grow_with_the_file(aws, region, monkeypatch):
    reserved = file_row("z1.1xlarge", "9", TermType="Reserved", PriceDescription="x" * 300)
    body = price_file([reserved] * 25_000 + aws.records[EC2_FILE]).encode()
    monkeypatch.setattr(aws, "download", lambda path, headers: (200, {}, body))
    reported = []
    tracemalloc.start()
    try:
        fetched = price_files.on_demand_prices(region, reported.append)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(fetched.items), reported) == (12, [20_000])
    assert peak < len(body) / 10
