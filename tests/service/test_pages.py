"""Every page, in a real browser: axe-core's checks, a phone's width, and users' names as text."""

import pytest

from tests import components

PAGES = [
    "/",
    "/?instance_type=g5.xlarge&accelerators=2&vcpu=4&max_pods=20&policy=packed",
    "/?instance_type=ml.p5.48xlarge&accelerators=2&efa=x",
    "/?platform=slurm&instance_type=p5.48xlarge&accelerators=3",
    "/model/",
    "/model/?llm=llama-3.1-70b&task=train&instance_type=g5.12xlarge&gpus=4&tokens=1B",
    "/check/",
    "/check/?example=sbatch",
    "/check/?example=config",
    "/compare/",
    "/slurm-nodes/",
    "/capacity-blocks/",
    "/instance-types/",
    "/instance-types/p5.48xlarge/",
    "/catalogue/",
    "/catalogue/prices/",
    "/catalogue/refreshes/{refresh}/",
    "/clusters/",
    "/clusters/inventory/",
    "/clusters/new/",
    "/clusters/{cluster}/",
    "/clusters/{shared}/",
    "/saved-plans/",
    "/saved-plans/{plan}/",
    "/accounts/login/",
    "/accounts/tokens/",
    "/accounts/password/",
    "/nothing/",
]
AXE = """async () => {
    const found = await axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], resultTypes: ["violations"]});
    return found.violations.map(({id, nodes}) => `${id}: ${nodes[0].html.slice(0, 120)} ${nodes[0].failureSummary}`);
}"""


@pytest.mark.parametrize(("scheme", "width"), [("light", 1360), ("dark", 390)])
def test_every_page_passes_wcag_aa_and_fits_the_screen(page, live_server, sign_in, stored, staff, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 900})
    sign_in(live_server.url, staff.username)
    axe, faults = components.axe_script(), {}
    for path in PAGES:
        assert page.goto(live_server.url + path.format(**stored)).status < 500
        page.evaluate(axe)
        faults[path] = page.evaluate(AXE)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults[path].append("scrolls sideways")
        if page.locator("img[src=x]").count():
            faults[path].append("a name became markup")
        if "Catalogue for us-east-1" not in page.locator("footer").inner_text():
            faults[path].append("does not say where its catalogue came from")
    assert {path: found for path, found in faults.items() if found} == {}


def test_the_api_page_lists_the_routes(page, live_server):
    page.goto(f"{live_server.url}/api/v1/docs/")
    page.get_by_text("Size a Kubernetes job").click()
    assert page.get_by_role("button", name="Try it out").is_enabled()
