import pytest
from playwright.sync_api import expect

from tests.web.conftest import PHONE

pytestmark = pytest.mark.standalone
LINKS = (
    "/?instance_type=g5.xlarge&accelerators=1&vcpu=4&memory=16",
    "/model/?llm=qwen3-8b",
    "/compare/?model=A10G",
    "/check/?example=sbatch",
    "/slurm-nodes/?instance_types=g5.xlarge",
)


def test_the_verdict_is_on_the_first_screen_after_a_link_or_a_fix(plain_page, live_server):
    plain_page.set_viewport_size(PHONE)
    for link in reversed(LINKS):
        plain_page.goto(live_server.url + link)
        expect(plain_page.locator(".verdict")).to_be_in_viewport(ratio=1)
    plain_page.locator(".findings .button").first.click()
    expect(plain_page.locator(".verdict.yes")).to_be_in_viewport(ratio=1)
    plain_page.get_by_role("link", name="Change the job").click()
    expect(plain_page.get_by_label("Instance type")).to_be_in_viewport()


def test_the_models_price_is_whole_and_its_verdict_stays_in_view_while_typing(page, live_server):
    page.set_viewport_size(PHONE)
    page.goto(f"{live_server.url}/model/?llm=qwen3-32b")
    price = page.locator(".options td.number").first
    price.evaluate("cell => scrollBy(0, cell.getBoundingClientRect().top - 100)")
    expect(price).to_be_in_viewport(ratio=1)
    page.get_by_label("Instance type").fill("g5.xlarge")
    expect(page.locator("#latest")).to_contain_text("Does not fit")
    expect(page.locator("#latest")).to_be_in_viewport()
    page.locator("#latest").click()
    expect(page.locator(".verdict.no")).to_be_in_viewport()
