"""Every page, in a real browser: axe-core's checks, a phone's width, the keyboard, and users' names as text."""

import pytest

from tests import components

pytestmark = pytest.mark.standalone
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
    "/usage/",
    "/slurm-nodes/",
    "/slurm-nodes/?tab=config",
    "/slurm-nodes/?tab=blocks",
    "/capacity-blocks/",
    "/instance-types/?search=a100",
    "/instance-types/p5.48xlarge/",
    "/catalogue/",
    "/catalogue/prices/",
    "/catalogue/refreshes/{refresh}/",
    "/clusters/",
    "/clusters/inventory/",
    "/clusters/new/",
    "/clusters/{cluster}/",
    "/clusters/{shared}/",
    "/clusters/{team}/edit/",
    "/saved-plans/",
    "/saved-plans/{plan}/",
    "/accounts/login/",
    "/accounts/tokens/",
    "/accounts/password/",
    "/nothing/",
]
REORDERED = PAGES[1], PAGES[5]  # on a phone, their answers move ahead of their forms
WALKED = [path for path in PAGES if "?" not in path or any(each in path for each in ("tab=", "slurm", "search="))]
AXE = """async () => {
    const found = await axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], resultTypes: ["violations"]});
    return found.violations.map(({id, nodes}) => `${id}: ${nodes[0].html.slice(0, 120)} ${nodes[0].failureSummary}`);
}"""
CUT_OFF = """() => {
    for (const each of document.querySelectorAll("main details:not([name])")) each.open = true;
    const ruler = document.createElement("canvas").getContext("2d"), found = [], ARROW = 18, PADDING = 18;
    for (const input of document.querySelectorAll("select, input[placeholder]")) {
        ruler.font = getComputedStyle(input).font;
        const text = input.placeholder ?? input.options[0].text;
        const room = input.clientWidth - PADDING - (input.options ? ARROW : 0);
        if (input.checkVisibility() && ruler.measureText(text).width > room) found.push(`"${text}" is cut off`);
    }
    return found;
}"""
UNMARKED_TABLES = """async () => {
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const saysSo = (box) => getComputedStyle(box, "::before").content.includes("Scroll");
    return [...document.querySelectorAll(".scroll")]
        .filter((box) => box.scrollWidth > box.clientWidth + 1 !== saysSo(box))
        .map((box) => `${box.ariaLabel} does not say whether it scrolls`);
}"""
# Notes each control that Tab has yet to reach, and each that it reaches with no ring or off the screen.
START_WALK = """() => {
    const controls = "a[href], button, select, textarea, summary, [tabindex], input:not([type=radio]), input:checked";
    window.unreached = new Set([...document.querySelectorAll(controls)].filter((each) => each.checkVisibility()));
    window.unseen = [];
    document.querySelector(".skip").focus();
    unreached.delete(document.activeElement);
    document.addEventListener("keyup", () => {
        const control = document.activeElement, shown = control.type === "radio" ? control.nextElementSibling : control;
        if (!unreached.delete(control)) return;
        const { top, bottom } = shown.getBoundingClientRect();
        if (getComputedStyle(shown).outlineStyle === "none" || bottom < 0 || top > innerHeight) unseen.push(control);
    });
    return unreached.size;
}"""
END_WALK = """() => Object.entries({ unreached, unseen }).flatMap(
    ([fault, controls]) => [...controls].map((each) => `${fault} by keyboard: ${each.outerHTML.slice(0, 80)}`))"""


def keyboard_faults(page):
    for _ in range(page.evaluate(START_WALK)):
        page.keyboard.press("Tab")
    return page.evaluate(END_WALK)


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
        faults[path] += page.evaluate(CUT_OFF) + page.evaluate(UNMARKED_TABLES)
        if path in (REORDERED if width < 900 else WALKED):
            faults[path] += keyboard_faults(page)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults[path].append("scrolls sideways")
        if page.locator("img[src=x]").count():
            faults[path].append("a name became markup")
        if "Catalogue for us-east-1" not in page.locator("footer").inner_text():
            faults[path].append("does not say where its catalogue came from")
    found = [f"{path}: {fault}" for path in PAGES for fault in faults[path]]
    assert not found, "\n".join(found)


def test_the_api_page_lists_the_routes(page, live_server):
    page.goto(f"{live_server.url}/api/v1/docs/")
    page.get_by_text("Size a Kubernetes job").click()
    assert page.get_by_role("button", name="Try it out").is_enabled()
