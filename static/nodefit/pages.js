// Conveniences only: every page works without this file.
document.documentElement.classList.add("scripted");

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code); // plain HTTP has no clipboard access
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// An answer that follows as you type keeps its open tab and open sections.
let kept = [];
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  kept = [...detail.target.querySelectorAll("details[id][open], .tabs > input:checked")].map(({ id }) => id);
});
document.addEventListener("htmx:afterSwap", () => {
  for (const element of kept.map((id) => document.getElementById(id))) {
    if (element) element[element.tagName === "DETAILS" ? "open" : "checked"] = true;
  }
  const wrong = [...document.querySelectorAll("[data-field]")].map(({ dataset }) => dataset.field);
  for (const input of document.querySelectorAll(".field [name]")) {
    input.ariaInvalid = wrong.includes(input.name) ? "true" : null;
  }
});

// An answer that failed to update must not pass for the answer to what the form now says.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) document.getElementById("connection").hidden = true;
});
for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, ({ detail }) => {
    const notice = document.getElementById("connection");
    const cause = detail.xhr.status ? `answered ${detail.xhr.status}` : "cannot be reached";
    notice.textContent = `The server ${cause}, so what is shown is out of date. Try again shortly.`;
    notice.hidden = false;
  });
}
