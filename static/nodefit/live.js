// Answers that follow as you type: what must change around them, and what must not.

let opened = [];
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  opened = [...detail.target.querySelectorAll("details[id][open], .tabs > input:checked")].map(({ id }) => id);
});

document.addEventListener("htmx:afterSwap", ({ detail }) => {
  for (const element of opened.map((id) => document.getElementById(id))) {
    if (element) element[element.tagName === "DETAILS" ? "open" : "checked"] = true;
  }
  const form = detail.requestConfig?.elt;
  if (!form?.matches("form[hx-trigger]")) return;
  placeErrors(form);
  updateFields(form, detail.requestConfig.formData);
  const verdict = document.querySelector("#answer :is(.verdict, .problems span)");
  const latest = document.getElementById("latest");
  if (latest) Object.assign(latest, { textContent: verdict?.textContent ?? "", hidden: !verdict });
});

function placeErrors(form) {
  const problems = [...document.querySelectorAll(".problems [data-field]")];
  for (const slot of form.querySelectorAll(".field-error")) {
    const input = slot.parentElement.querySelector("[name]");
    const own = problems.filter(({ dataset }) => dataset.field === input.name);
    slot.textContent = own.map((problem) => problem.firstChild.textContent).join(" ");
    input.ariaInvalid = own.length ? "true" : null;
    if (own.length) slot.closest("details")?.setAttribute("open", "");
  }
}

function updateFields(form, sent) {
  for (const update of document.querySelectorAll("data[data-name]")) {
    const { name, property } = update.dataset;
    const input = form.elements[name];
    const isTypedSince = property === "value" && input.value !== sent.get(name);
    if (!isTypedSince && input[property] !== update.value) input[property] = update.value;
    update.remove();
  }
}

// Signing in comes back to the plan as it is now.
function comeBackTo(address) {
  const link = document.getElementById("sign-in");
  if (link) link.search = new URLSearchParams({ next: address });
}
document.addEventListener("htmx:replacedInHistory", () => comeBackTo(location.pathname + location.search));
document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches("[hx-get], [data-draft=unlinked]")) return;
  const fields = new URLSearchParams(new FormData(form));
  for (const name of ["csrfmiddlewaretoken", "command"]) fields.delete(name);
  const command = new URLSearchParams(location.search).get("command"); // the server has taken its secrets out
  if (command) fields.set("command", command);
  comeBackTo(`${location.pathname}?${fields}`);
});

// An answer that failed to update must not pass for the answer to what the form now says.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) document.getElementById("connection").hidden = true;
});
for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, ({ detail: { xhr } }) => {
    const notice = document.getElementById("connection");
    const cause = xhr.status ? `answered ${xhr.status}` : "cannot be reached";
    const told = new DOMParser().parseFromString(xhr.responseText, "text/html").getElementById("refusal");
    notice.textContent = `The server ${cause}, so what is shown is out of date. ${told?.textContent ?? "Try again shortly."}`;
    notice.hidden = false;
  });
}
