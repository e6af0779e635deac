"""A new user's way through the pages, in Chromium."""

from playwright.sync_api import expect

from tests.conftest import ROOT


def test_from_a_node_list_to_a_saved_cluster_and_a_saved_plan(live_server, user, page, sign_in):
    sign_in(live_server.url, "engineer")
    page.get_by_role("link", name="Clusters").click()
    page.get_by_role("link", name="Node inventory").click()
    page.get_by_label("Or a file").set_input_files(ROOT / "examples/nodes.json")
    page.get_by_role("button", name="Add up").click()
    expect(page.get_by_text("gpu-3 has no nvidia.com/gpu")).to_be_visible()

    page.get_by_role("button", name="Save as a cluster").click()
    page.get_by_label("Name", exact=True).fill("research")
    page.get_by_text("Kubernetes: the running pods").click()
    page.get_by_label("Or a file of the pods").set_input_files(ROOT / "examples/pods.json")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("4 unusable for want of CPU")).to_be_visible()

    page.get_by_role("link", name="Plan a job").click()
    form = page.locator("form[action='/saved-plans/']")
    form.locator("[name=name]").fill("Whole node")
    form.get_by_role("button").click()
    expect(page.get_by_role("heading", name="Whole node")).to_be_visible()
    expect(page.get_by_role("link", name="research")).to_be_visible()
