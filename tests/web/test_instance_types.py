import re

import pytest
from django.contrib.auth.models import Permission
from playwright.sync_api import expect


def test_a_user_filters_sorts_and_opens_a_plan(page, live_server):
    page.goto(f"{live_server.url}/instance-types/")
    page.get_by_label("Search").fill("h100")
    expect(page.get_by_role("rowheader")).to_have_text(["p5.4xlarge", "p5.48xlarge"])
    expect(page.locator("#match-count")).to_contain_text("2 types")
    page.get_by_role("link", name="vCPUs").click()
    expect(page.get_by_role("rowheader")).to_have_text(["p5.48xlarge", "p5.4xlarge"])
    page.get_by_role("link", name="p5.48xlarge", exact=True).click()
    expect(page.get_by_role("main")).to_contain_text("$55.04")
    page.get_by_role("link", name="Plan a job").click()
    page.wait_for_url(f"{live_server.url}/?instance_type=p5.48xlarge")


def test_the_list_works_without_scripts_and_keeps_filters_across_pages(client, db):
    html = client.get("/instance-types/?accelerator_kind=none&min_vcpus=&page=2").text
    assert "1,345 types" in html
    assert 'href="?accelerator_kind=none&amp;min_vcpus=&amp;page=3"' in html


def test_each_row_links_to_its_plan_in_the_chosen_region(client, db):
    html = client.get("/instance-types/?search=g5.xlarge&region=eu-west-1").text
    assert 'href="/?instance_type=g5.xlarge&amp;region=eu-west-1"' in html


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("?min_vcpus=<b>", 400, 'value="&lt;b&gt;"'),
        ("?search=nothing-like-it", 200, "No instance type matches"),
        ("?search.x=1&ordering.y=2&page=x", 400, "search"),
        ("g5.xlrge/", 404, "Did you mean g5.xlarge"),
        ("g5.xlarge/?region=us-west-9", 400, "Did you mean us-west"),
        ("g6f.2xlarge/", 200, "0.25 of a GPU"),
        ("m5.large/", 200, "Not known"),
        ("p6e-gb200.36xlarge/", 200, "published specifications"),
    ],
)
def test_pages_explain_themselves(client, db, path, status, words):
    response = client.get(f"/instance-types/{path}")
    assert response.status_code == status
    assert words in response.text


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ("a100 80gb", ["p4de.24xlarge"]),
        ("A100-40GB", ["p4d.24xlarge"]),
        ("8x H100 80 GB", ["p5.48xlarge"]),
        ("4xa10g 24gb", ["g5.12xlarge", "g5.24xlarge"]),
        ("g6e 8xlarge", ["g6e.8xlarge", "g6e.48xlarge"]),
    ],
)
def test_search_takes_sizes_and_counts_as_people_write_them(client, db, search, names):
    assert [each.name for each in client.get("/instance-types/", {"search": search}).context["types"]] == names


@pytest.mark.parametrize("path", ["/instance-types/", "/instance-types/g5.xlarge/"])
def test_a_region_with_no_prices_says_why_it_shows_dashes(client, db, path):
    assert "No on-demand price is known in eu-west-2" in client.get(path, {"region": "eu-west-2"}).text
    assert "No on-demand price is known" not in client.get(path).text


def test_staff_are_offered_only_the_admin_pages_that_they_may_open(client, user):
    user.is_staff = True
    user.save()
    client.force_login(user)

    def offered():
        pages = (client.get(path).text for path in ("/catalogue/", "/catalogue/prices/", "/instance-types/g5.xlarge/"))
        return {
            link: client.get(link).status_code for page in pages for link in re.findall(r'href="(/admin/[^"?]*)', page)
        }

    assert offered() == {}
    user.user_permissions.add(Permission.objects.get(codename="add_correction"))
    assert offered() == {"/admin/": 200, "/admin/catalogue/correction/add/": 200}
