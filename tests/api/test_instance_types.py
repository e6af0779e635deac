import json
from decimal import Decimal

import pytest

from planner.catalogue.snapshot_files import FOLDER

LIST = "/api/v1/instance-types/"


def names(api, query):
    return [found["name"] for found in api.get(f"{LIST}?page_size=2000&{query}").json()["results"]]


def test_the_list_is_paged_and_says_where_it_is_from(api):
    first = api.get(LIST).json()
    second = api.get(first["next"]).json()
    assert (first["count"], len(first["results"]), first["previous"]) == (1435, 100, None)
    assert not {found["name"] for found in first["results"]} & {found["name"] for found in second["results"]}
    assert (first["catalogue"]["source"], first["catalogue"]["region"]) == ("bundled", "us-east-1")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        pytest.param("search=ML.P4D", ["p4d.24xlarge", "p4de.24xlarge"], id="search ignores case and ml."),
        pytest.param("search=nvidia+h100", ["p5.4xlarge", "p5.48xlarge"], id="search has words, and finds models"),
        pytest.param("accelerator_kind=Media", ["vt1.3xlarge", "vt1.6xlarge", "vt1.24xlarge"], id="kind, by size"),
        pytest.param("accelerator_model=a10g&accelerator_count=4", ["g5.12xlarge", "g5.24xlarge"], id="exact count"),
        pytest.param("accelerator_model=T4&min_accelerator_count=4", ["g4dn.12xlarge", "g4dn.metal"], id="least count"),
        pytest.param("search=A100&min_accelerator_memory=80", ["p4de.24xlarge"], id="memory is of one device, in GiB"),
        pytest.param("search=inf1&efa=true", ["inf1.24xlarge"], id="with EFA"),
        pytest.param("search=trn1.&efa=false", ["trn1.2xlarge"], id="without EFA"),
        pytest.param("search=g5.&min_vcpus=96&min_memory=768Gi", ["g5.48xlarge"], id="vCPUs and memory"),
        pytest.param("search=GB200&architecture=arm64&efa=", ["p6e-gb200.36xlarge"], id="a blank filter is none"),
        pytest.param("search=trn3&region=us-east-1", [], id="a region keeps only what it offers"),
    ],
)
def test_filters(api, query, expected):
    assert names(api, query) == expected


def test_types_with_and_without_accelerators_are_all_of_them(api):
    assert (len(names(api, "accelerator_kind=any")), len(names(api, "accelerator_kind=none"))) == (90, 1345)


@pytest.mark.parametrize("ordering", ["price", "-price"])
def test_an_unknown_price_sorts_last_either_way(api, ordering):
    found = api.get(f"{LIST}?accelerator_kind=any&ordering={ordering}").json()["results"]
    priced = len(json.loads((FOLDER / "prices.json").read_text())["usd_per_hour"]["us-east-1"])
    prices = [Decimal(row["prices"]["on_demand"]["hourly"]) for row in found[:priced]]
    assert prices == sorted(prices, reverse=ordering == "-price")
    assert [row["prices"]["on_demand"] for row in found[priced:]] == [None] * (90 - priced) != []


def test_a_second_ordering_breaks_ties(api):
    assert names(api, "search=g5.&ordering=-accelerator_count,-vcpus")[:3] == [
        "g5.48xlarge",
        "g5.24xlarge",
        "g5.12xlarge",
    ]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("ordering=colour", "ordering"),
        ("min_vcpus=-1", "min_vcpus"),
        ("efa=perhaps", "efa"),
        ("region=mars-1", "region"),
        ("region=%00", "region"),
        ("acelerator_kind=gpu", "acelerator_kind"),
    ],
)
def test_a_bad_parameter_is_named(api, query, field):
    response = api.get(f"{LIST}?{query}")
    assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, field)


def test_one_type_by_any_spelling(api):
    found = api.get(f"{LIST}ML.G5.12xlarge/").json()
    assert (found["name"], found["vcpus"], found["memory_mib"], found["efa_interfaces"]) == (
        "g5.12xlarge",
        48,
        196608,
        1,
    )
    assert found["accelerator"].items() >= {"kind": "gpu", "model": "A10G", "count": 4, "memory_mib": 22888}.items()
    assert found["prices"]["on_demand"] == {
        "hourly": "5.672",
        "as_of": "2026-07-20",
        "source": "bundled",
        "stand_in": "",
    }
    assert (found["hyperpod_name"], found["hyperpod_prices"]["on_demand"]) == ("ml.g5.12xlarge", None)


def test_a_mistyped_name_gets_the_nearest(api):
    response = api.get(f"{LIST}g5.12xlarg/")
    assert response.status_code == 404
    assert "Did you mean g5.12xlarge" in response.json()["errors"][0]["detail"]


def test_stale_data_is_flagged(api, settings):
    settings.CATALOGUE_BUNDLED_STALE_DAYS = -100_000
    for answer in (api.get(LIST).json(), api.get(f"{LIST}g5.xlarge/").json()):
        assert answer["catalogue"]["stale"]
        assert [finding["code"] for finding in answer["findings"]] == ["catalogue_stale"]
