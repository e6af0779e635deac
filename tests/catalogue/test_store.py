"""What every answer reads from."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import OperationalError, connection
from django.utils import timezone

from planner.catalogue import loading, store, tables, writes
from planner.catalogue.models import InstanceType, RegionPart
from planner.sizing.errors import BadInput
from tests.fake_aws import instance_type
from tests.plans import codes, plan

READERS = 64


def test_a_warm_reading_costs_one_query_and_is_the_same_object(refresh, django_assert_num_queries):
    refresh()
    first = store.current()
    with django_assert_num_queries(1):
        assert store.current(" MX-Central-1 ") is first
        assert first.quotas


def test_an_unknown_region_gets_the_nearest_names(db):
    with pytest.raises(BadInput, match="Did you mean us-west-2"):
        store.current("us-wset-2")


def test_an_enabled_region_with_no_offerings_still_has_every_type(db, region):
    loading.load_if_empty()
    assert store.current().status.region == region
    assert store.current().hardware("p5.48xlarge").vcpus == 192
    assert not store.current().zones


def test_the_snapshot_answers_when_the_tables_do_not_exist(transactional_db):
    call_command("migrate", "catalogue", "zero", verbosity=0)
    try:
        assert store.current().hardware("g5.xlarge").vcpus == 4
        assert "eu-west-1" in store.regions()
    finally:
        call_command("migrate", verbosity=0)


def test_the_tables_of_the_first_release_answer_before_they_are_migrated(transactional_db, refresh):
    refresh("instance_types", "on_demand_prices")
    call_command("migrate", "catalogue", "0001", verbosity=0)
    try:
        assert store.current().prices_of("z1.1xlarge").on_demand
    finally:
        call_command("migrate", verbosity=0)


def test_an_outage_is_not_hidden_behind_the_snapshot(db):
    def down(*arguments):
        raise OperationalError("server closed the connection")

    with connection.execute_wrapper(down), pytest.raises(OperationalError):
        store.current()


def test_a_database_that_was_emptied_and_filled_again_is_read_again(transactional_db):
    for vcpus in (3, 5):
        call_command("flush", interactive=False, verbosity=0)
        with writes.writing():
            InstanceType.objects.create(name="own.large", vcpus=vcpus)
        assert store.current().hardware("own.large").vcpus == vcpus


def test_staleness_follows_the_clock_with_no_change_to_the_data(refresh, settings):
    refresh()
    assert not store.current().status.stale
    settings.CATALOGUE_STALE_DAYS = 0
    assert store.current().status.stale


@pytest.mark.parametrize(
    ("part", "source", "days", "stale"),
    [
        pytest.param("instance_types", "aws", 6, False, id="refreshed data lasts a week"),
        pytest.param("instance_types", "aws", 8, True, id="and no longer"),
        pytest.param("instance_types", "bundled", 89, False, id="bundled data lasts 90 days"),
        pytest.param("instance_types", "bundled", 91, True, id="and no longer either"),
        pytest.param("offerings", "aws", 8, True, id="old offerings count too"),
    ],
)
def test_old_data_is_stale(refresh, settings, part, source, days, stale):
    settings.CATALOGUE_BUNDLED_STALE_DAYS = 90
    refresh("instance_types", "offerings")
    as_of = timezone.now() - timedelta(days=days)
    with writes.writing():
        RegionPart.objects.filter(part=part).update(source=source, as_of=as_of)
    assert (store.current().status.stale, store.current().status.as_of) == (stale, as_of)


@pytest.mark.parametrize(("days", "flagged"), [(6, False), (9, True)])
def test_a_plan_flags_prices_that_refreshes_no_longer_reach(refresh, days, flagged):
    refresh()
    with writes.writing():
        RegionPart.objects.filter(part="on_demand_prices").update(as_of=timezone.now() - timedelta(days=days))
    assert ("price_stale" in codes(plan("z1.4xlarge"))) == flagged


def test_a_change_in_the_middle_of_a_reading_is_not_mixed_into_it(aws, refresh, monkeypatch):
    refresh()
    of_region = tables._of_region

    def change_first(region):  # the types have been read, and the offerings not yet
        monkeypatch.setattr(tables, "_of_region", of_region)
        aws.offer([*aws.records["DescribeInstanceTypes"], instance_type("new.large")])
        refresh("offerings")
        refresh("instance_types")
        return of_region(region)

    monkeypatch.setattr(tables, "_of_region", change_first)
    catalogue = store.current()
    assert "new.large" in catalogue.types
    assert "new.large" in catalogue.zones


def test_readers_see_each_part_old_or_new_while_refreshes_run(transactional_db, aws, refresh):
    names = [f"z2.{size}xlarge" for size in range(200)]
    aws.page_size, done, seen = 100, threading.Event(), set()

    def publish(generation):
        aws.offer([instance_type(name, generation) for name in names], str(generation), [f"az{generation}"])
        assert {part.state for part in refresh("instance_types", "offerings", "on_demand_prices").values()} == {
            "succeeded"
        }

    def read():
        try:
            while not done.wait(0.2):
                now = store.current()
                figures = {(now.types[n].vcpus, now.zones[n], now.prices[n].on_demand.hourly) for n in names}
                assert len(figures) == 1
                seen.update(figures)
        finally:
            connection.close()

    publish(1)
    with ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(read) for _ in range(READERS)]
        try:
            for generation in (2, 3, 4):
                publish(generation)
        finally:
            done.set()
    for reader in readers:
        reader.result()
    assert len(seen) > 1
