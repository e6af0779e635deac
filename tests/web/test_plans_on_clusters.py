"""A saved cluster's age, and what becomes of its plans when it goes."""

import re
from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from planner.clusters.models import SavedCluster, SavedPlan
from tests.conftest import ROOT


def test_new_pods_make_no_node_fresh_and_a_plan_shows_the_clusters_warnings(
    page, live_server, sign_in, client, cluster
):
    SavedCluster.objects.update(observed_at=timezone.now() - timedelta(days=3, hours=1))
    pods = (ROOT / "examples/pods.json").read_text().replace('"gpu-1"', '"of-another-cluster"')
    assert client.post(f"/clusters/{cluster}/edit/", {"name": "research", "pods": pods}).status_code == 302
    sign_in(live_server.url, "engineer")
    page.goto(f"{live_server.url}/clusters/{cluster}/")
    expect(page.locator(".page-head")).to_contain_text(
        re.compile(r"Observed .* 0\sminutes.*Its nodes are from .* 3\sdays")
    )
    page.get_by_role("link", name="Plan a job").click()
    expect(page.locator(".subject")).to_contain_text(re.compile(r"research, as of 3\sdays"))
    expect(page.locator(".findings .warning p", has_text="nodes that are not in the node list")).to_be_visible()


def test_deleting_a_cluster_names_its_plans_and_each_can_be_repaired(
    page, live_server, sign_in, client, cluster, other_user
):
    query = f"cluster={cluster}&instance_type=p4d.24xlarge&accelerators=2"
    client.post(f"/clusters/{cluster}/edit/", {"name": "research", "shared": "true"})
    client.post("/saved-plans/", {"name": "Nightly", "query": query})
    client.force_login(other_user)
    client.post("/saved-plans/", {"name": "A colleague's own", "query": query})
    sign_in(live_server.url, "engineer")
    page.goto(f"{live_server.url}/clusters/{cluster}/edit/")
    page.get_by_text("Delete this cluster").click()
    expect(page.locator("details.card li")).to_have_text(["Nightly", "1 more"])
    plan = page.get_by_role("link", name="Nightly").get_attribute("href")
    page.get_by_role("button", name="Delete for good").click()
    expect(page.get_by_text("2 saved plans named it")).to_be_visible()

    page.goto(live_server.url + plan)
    expect(page.get_by_text("Its cluster, research, has been deleted")).to_be_visible()
    assert cluster not in page.locator("main").inner_text()
    page.get_by_role("button", name="Save that answer instead").click()
    expect(page.get_by_text("Today's catalogue gives the same answer.")).to_be_visible()
    assert SavedPlan.objects.get(name="Nightly").request == {"instance_type": "p4d.24xlarge", "accelerators": "2"}


def test_a_link_to_a_deleted_cluster_can_be_taken_off_it(client, cluster):
    client.post(f"/clusters/{cluster}/delete/")
    page = client.get("/", {"instance_type": "g5.xlarge", "cluster": cluster}).text
    assert "selected>One that is deleted, or not shared</option>" in page
    assert '<option value="">None: estimate a new node' in page


def test_a_stale_form_neither_shares_a_cluster_again_nor_changes_its_kind_unasked(
    page, live_server, sign_in, client, cluster
):
    edit = f"/clusters/{cluster}/edit/"
    client.post(edit, {"name": "research", "shared": "true"})
    sign_in(live_server.url, "engineer")
    page.goto(live_server.url + edit)
    client.post(edit, {"name": "research"})  # made private in another tab
    config, save = (ROOT / "examples/cluster-config.yaml").read_text(), page.get_by_role("button", name="Save")
    page.get_by_label("Nodes or cluster config").fill(config)
    with page.expect_response(f"**{edit}") as refused:
        save.click()
    assert refused.value.status == 409
    expect(page.get_by_label("Shared")).not_to_be_checked()
    expect(page.get_by_label("Nodes or cluster config")).to_have_value(config)
    save.click()
    box = page.get_by_label("Change the cluster's kind")
    expect(box).to_have_accessible_description(re.compile("Slurm"))
    assert list(SavedCluster.objects.values_list("kind", "shared")) == [("kubernetes", False)]
    box.check()
    save.click()
    expect(page.get_by_text("research is saved.")).to_be_visible()
    assert list(SavedCluster.objects.values_list("kind", "shared")) == [("slurm", False)]
