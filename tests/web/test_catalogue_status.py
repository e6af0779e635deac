# ruff: noqa: F811
from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from planner.catalogue import store
from planner.catalogue.models import OwnPrice, Refresh
from tests.catalogue.refreshing import aws, pauses, refresh, region  # noqa: F401
from tests.fake_aws import Refuse, instance_type
from tests.servers import free_port

PRICES = "/catalogue/prices/"


@pytest.fixture
def as_staff(client, staff):
    client.force_login(staff)
    return client


def test_anyone_sees_the_ages_but_not_the_accounts_data_or_the_runs(aws, refresh, client):
    aws.always["GetProducts"] = Refuse("AccessDeniedException")
    refresh()
    html = client.get("/catalogue/").text
    assert "Spot prices" in html
    assert [
        words for words in ("Subnets", "quota", "AWS denied", "Refresh from AWS", "Fetch list") if words in html
    ] == []


def test_staff_see_the_last_error_with_its_fix(aws, refresh, as_staff):
    aws.always["GetProducts"] = Refuse("AccessDeniedException")
    refresh()
    assert "Allow pricing:GetProducts" in as_staff.get("/catalogue/").text


def test_staff_see_the_permission_that_a_skipped_part_lacks(aws, refresh, as_staff):
    aws.always["ListServiceQuotas"] = Refuse("AccessDeniedException")
    refresh()
    for path in ("/catalogue/", f"/catalogue/refreshes/{Refresh.objects.get().pk}/"):
        assert "Allow servicequotas:ListServiceQuotas" in as_staff.get(path).text


def test_stale_data_is_flagged_on_the_page(client, db, settings):
    settings.CATALOGUE_BUNDLED_STALE_DAYS = -100_000
    assert 'us-east-1 <span class="badge warning">Stale' in client.get("/catalogue/").text


@pytest.mark.parametrize(
    ("method", "path"), [("post", "/catalogue/refreshes/"), ("get", "/catalogue/refreshes/1/"), ("post", PRICES)]
)
def test_the_rest_is_for_staff(client, user, method, path):
    assert getattr(client, method)(path).url.startswith("/accounts/login/")
    client.force_login(user)
    assert getattr(client, method)(path).status_code == 403
    assert not Refresh.objects.exists()


def test_the_button_says_when_redis_is_down(as_staff, settings):
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}/0"
    assert "Redis is not answering" in as_staff.post("/catalogue/refreshes/", follow=True).text


def test_an_admin_watches_a_refresh_and_forces_a_refused_part(
    transactional_db, aws, refresh, staff, page, sign_in, live_server
):
    refresh()
    aws.offer(aws.records["DescribeInstanceTypes"][:7])
    hold = aws.hold("DescribeSubnets")
    sign_in(live_server.url, "operator")
    page.goto(f"{live_server.url}/catalogue/")
    page.get_by_role("button", name="Refresh from AWS").click()
    expect(page.get_by_role("row", name="Subnets")).to_contain_text("Running")
    hold.release.set()
    page.get_by_role("button", name="Force this part").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Succeeded")
    expect(page.get_by_role("row", name="z1.8xlarge")).to_contain_text("Removed")


def test_an_admin_fetches_public_prices_for_any_region(transactional_db, aws, staff, page, sign_in, live_server):
    aws.offer([instance_type("g5.xlarge")], usd="1.25")
    sign_in(live_server.url, "operator")
    page.goto(f"{live_server.url}/catalogue/")
    page.get_by_label("Region", exact=True).select_option("eu-west-1")
    page.get_by_role("button", name="Fetch list prices").click()
    page.get_by_role("button", name="Refresh again").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Succeeded")
    assert [call.action for call in aws.calls] == ["GET AmazonEC2", "GET AmazonSageMaker"] * 2
    page.get_by_role("link", name="Catalogue status").click()
    expect(page.get_by_role("row", name="eu-west-1 1 type")).to_be_visible()
    page.goto(f"{live_server.url}/?instance_type=ml.g5.xlarge&region=eu-west-1")
    expect(page.get_by_role("row", name="On demand")).to_contain_text("$11.25")


def test_imported_prices_reach_plans(as_staff, api):
    upload = SimpleUploadedFile("rates.csv", "Instance type;Price;Owner\r\nml.g5.12xlarge;7,09;x\r\n".encode("utf-16"))
    html = as_staff.post(PRICES, {"file": upload, "region": "us-east-1"}, follow=True).text
    assert "Imported 1 price for us-east-1. These columns were not read: &#x27;Owner&#x27;." in html
    cost = api.post("/api/v1/plans/kubernetes/", {"instance_type": "ml.g5.12xlarge"}).json()["cost"]["on_demand"]
    assert (Decimal(cost["node"]), cost["source"]) == (Decimal("7.09"), "imported")


def test_a_second_import_replaces_only_the_rows_that_it_names(as_staff):
    as_staff.post(PRICES, {"text": "type,price,market\ng5.xlarge,1,spot\ng5.xlarge,2,"})
    html = as_staff.post(PRICES, {"text": "type,price\ng5.xlarge,3"}, follow=True).text
    assert "replacing 1. us-east-1 was assumed for 1 row" in html
    prices = store.current().prices_of("g5.xlarge")
    assert (prices.on_demand.hourly, prices.spot.hourly) == (3, 1)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("g5.xlrge,1,", "Line 3: There is no instance type"),
        ("g5.xlarge,1,us-wset-2", "Did you mean us-west-2"),
        ("G6.xlarge,2,us-east-1", "Line 2 gives g6.xlarge another price"),
    ],
)
def test_one_wrong_row_imports_nothing_and_loses_no_text(as_staff, row, words):
    response = as_staff.post(PRICES, {"text": f"type,price,region\ng6.xlarge,1,\n{row}"})
    assert (response.status_code, words in response.text, row in response.text) == (400, True, True)
    assert not OwnPrice.objects.exists()
