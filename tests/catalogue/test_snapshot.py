"""The bundled snapshot, read against what EC2 and the device plugins really say."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import botocore.session
import pytest
from django.core.management import CommandError, call_command

from planner.catalogue import loading, snapshot, snapshot_files, store, tables, writes
from planner.catalogue.management.commands import bundle_prices
from planner.catalogue.models import InstanceType, Offering
from planner.sizing.facts import HYPERPOD_TYPES
from planner.sizing.hardware import Hardware
from tests.fake_aws import instance_type
from tests.plans import codes, finding, plan


@pytest.mark.parametrize(
    ("name", "kind", "resource", "count", "memory_mib", "cores", "fraction"),
    [
        pytest.param("g6f.2xlarge", "gpu", "nvidia.com/gpu", 1, 5722, 0, "0.25", id="a fraction of a GPU is one GPU"),
        pytest.param("trn3.48xlarge", "neuron", "aws.amazon.com/neuron", 16, 147456, 4, None, id="Trainium3 is no GPU"),
        pytest.param("trn2.48xlarge", "neuron", "aws.amazon.com/neuron", 16, 98304, 4, None, id="Trainium2 has 96 GiB"),
        pytest.param("trn2u.48xlarge", "neuron", "aws.amazon.com/neuron", 16, 98304, 4, None, id="EC2 omits a trn2u's"),
        pytest.param(
            "inf1.24xlarge", "neuron", "aws.amazon.com/neuron", 16, 8192, 4, None, id="Inferentia counts once"
        ),
        pytest.param("dl2q.24xlarge", "inference", None, 8, 16000, 0, None, id="Qualcomm is listed but not planned"),
        pytest.param("f2.12xlarge", "fpga", None, 2, 81920, 0, None, id="an FPGA is listed but not planned"),
        pytest.param("vt1.24xlarge", "media", None, 8, 24576, 0, None, id="a media card is listed but not planned"),
        pytest.param("g5.12xlarge", "gpu", "nvidia.com/gpu", 4, 22888, 0, None, id="an older generation is not hidden"),
    ],
)
def test_accelerators_are_read_rightly(catalogue, name, kind, resource, count, memory_mib, cores, fraction):
    device = catalogue.hardware(name).accelerator
    assert (device.kind, device.resource, device.count) == (kind, resource, count)
    assert (device.memory_mib, device.cores, device.fraction) == (memory_mib, cores, fraction and Decimal(fraction))


def test_only_the_default_network_card_counts_for_pods(catalogue):
    node = catalogue.hardware("p5.48xlarge")
    assert (node.network_cards, node.default_card_interfaces, node.efa_interfaces) == (32, 2, 32)


def test_it_has_all_of_ec2s_types_and_the_published_one(catalogue):
    assert len(catalogue.types) == 1434 + 1
    assert sum(hardware.accelerator is not None for hardware in catalogue.types.values()) == 88 + 2  # and trn2u
    assert catalogue.origins == {"p6e-gb200.36xlarge": "published"}
    assert catalogue.types.keys() >= HYPERPOD_TYPES


def test_zones_are_ids_since_names_differ_between_accounts(catalogue):
    assert {zone for zones in catalogue.zones.values() for zone in zones} == {f"use1-az{n}" for n in range(1, 7)}
    assert len(snapshot_files.manifest().regions) == 30


def test_prices_are_dated_and_never_stand_in_for_others(catalogue):
    price = catalogue.prices_of("p5.48xlarge").on_demand
    assert (price.hourly, price.as_of, price.source) == (Decimal("55.04"), date(2026, 7, 20), "bundled")
    assert catalogue.prices_of("ml.p5.48xlarge").on_demand is None
    assert not snapshot.bundled("eu-west-1").prices
    assert all(catalogue.types[name].accelerator for name in catalogue.prices)


@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1"], ids=["a stored region", "one that is not stored"])
def test_loading_it_changes_no_answer_and_not_its_age(db, settings, region):
    settings.CATALOGUE_BUNDLED_STALE_DAYS = 100_000
    loading.load_if_empty()
    assert InstanceType.objects.count() == 1435
    assert replace(store.current(region), stale_before=date.min) == snapshot.bundled(region)
    assert store.current(region).status.as_of == datetime(2026, 12, 7, tzinfo=UTC)


def test_loading_it_again_does_nothing(db):
    loading.load_if_empty()
    before = tables.token()
    loading.load_if_empty()
    assert tables.token() == before


def test_a_new_releases_snapshot_replaces_bundled_data_and_no_other(aws, refresh, monkeypatch):
    aws.offer([instance_type("g5.xlarge", vcpus=6)])
    refresh()
    with writes.writing("us-east-1"):
        InstanceType.objects.create(name="own.large", vcpus=3)
    newer = [Hardware(name, vcpus=99) for name in ("g5.xlarge", "own.large", "m5.large", "new.large")]
    monkeypatch.setattr(snapshot_files, "edition", lambda: "the next")
    monkeypatch.setattr(snapshot_files, "instance_types", lambda: newer)
    monkeypatch.setattr(snapshot_files, "offerings", lambda region: {"new.large": ("new-az1",)})
    loading.load_if_empty()
    assert [store.current().types[hardware.name].vcpus for hardware in newer] == [6, 3, 99, 99]
    assert store.current().zones == {"g5.xlarge": ("zone-az1", "zone-az2")}
    assert store.current("us-east-1").zones == {"new.large": ("new-az1",)}
    assert not Offering.objects.filter(retired=True).exists()


def test_every_region_of_aws_can_be_planned_in(db):
    assert set(store.regions()) == set(botocore.session.get_session().get_available_regions("ec2"))


@pytest.mark.parametrize(("region", "doubted"), [("ap-southeast-7", True), ("eu-west-1", False)])
def test_a_plan_says_when_a_regions_offerings_are_not_known(db, region, doubted):
    answer = plan("g5.xlarge", region=region)
    assert (answer.fits, "offerings_unknown" in codes(answer)) == (True, doubted)


@pytest.mark.parametrize(("profile", "pods"), [("mig-1g.16gb", 4), ("mig-2g.32gb", 2)])
def test_the_two_gpus_of_a_g7_split_as_sagemakers_guide_says(db, profile, pods):
    answer = plan("g7.12xlarge", accelerator_partition_type=profile, accelerator_partition_count=1)
    assert (answer.fits, answer.pods_per_node) == (True, pods)


def test_a_gb200_has_the_efa_interfaces_that_aws_advises(db):
    answer = plan("p6e-gb200.36xlarge", replicas=2)
    assert answer.requests["vpc.amazonaws.com/efa"] == "8"
    (action,) = finding(answer, "efa_layout_assumed").actions
    fewer = plan("p6e-gb200.36xlarge", replicas=2, **action.set)
    assert (fewer.requests["vpc.amazonaws.com/efa"], "efa_layout_assumed" in codes(fewer)) == ("4", False)
    assert plan("p6e-gb200.36xlarge", efa=16).fits is False


def test_it_keeps_them_when_ec2_counts_every_card(aws, refresh):
    aws.offer([instance_type("p6e-gb200.36xlarge", NetworkInfo={"EfaInfo": {"MaximumEfaInterfaces": 16}})])
    refresh("instance_types")
    assert store.current().hardware("p6e-gb200.36xlarge").efa_interfaces == 8


@pytest.mark.parametrize(
    ("name", "said", "unsaid"),
    [
        pytest.param("p3.8xlarge", "p3 is an accelerator family that is no longer", "r3.", id="a former family"),
        pytest.param("ml.P2.xlarge", "p2 is an accelerator family that is no longer", "Did you", id="however typed"),
        pytest.param("p3dn.8xlarge", "Did you mean p3dn.24xlarge", "no longer", id="its relative is still there"),
        pytest.param("g8.8xlarge", "Did you mean g", "r8", id="an accelerator's name gets no CPU type"),
    ],
)
def test_an_unknown_accelerator_type_is_not_taken_for_a_misspelt_cpu_type(catalogue, name, said, unsaid):
    message = catalogue.unknown_type_message(name)
    assert (said in message, unsaid in message) == (True, False)


def test_the_bundled_prices_are_made_from_karpenters_list(tmp_path):
    with pytest.raises(CommandError, match="Give a checkout"):
        call_command("bundle_prices", tmp_path, into=tmp_path)
    (listing := tmp_path / bundle_prices.LIST).parent.mkdir(parents=True)
    prices = '"g5.xlarge": 1.500000, "m5.large": 0.100000,\n"p5.48xlarge": 0.000000, "p3.2xlarge": 3.000000,'
    listing.write_text(f"// generated at 2031-01-02T03:04:05Z for us-east-1\n{prices}")
    call_command("bundle_prices", tmp_path, into=tmp_path)
    written = json.loads((tmp_path / "prices.json").read_text())
    assert (written["as_of"], written["usd_per_hour"]) == ("2031-01-02", {"us-east-1": {"g5.xlarge": "1.5"}})
