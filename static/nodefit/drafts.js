// Keeps what was typed across Back, a reload and a sign-in. It stays in this tab's sessionStorage, never on the server.
// A form takes part with data-draft. With data-draft="ask", its answer is asked for again too.

const draftKey = `draft ${location.pathname}`;
const draftForm = () => document.querySelector("form[data-draft]");
const address = () => location.pathname + location.search;
const wasPosted = "posted" in document.body.dataset;
let isTyped = wasPosted;
let isSent = false;

function valuesOf(form) {
  return [...new FormData(form)].filter(([name, value]) => name !== "csrfmiddlewaretoken" && !(value instanceof File));
}

function saveDraft() {
  const form = draftForm();
  if (!form || !isTyped) return false;
  try {
    sessionStorage.setItem(draftKey, JSON.stringify({ address: address(), values: valuesOf(form), isSent }));
    return true;
  } catch {
    sessionStorage.removeItem(draftKey); // too long to keep, and an older one would mislead
    return false;
  }
}

function fill(form, values) {
  const left = new Map(values);
  for (const input of form.querySelectorAll("[name]:not([type=file], [name=csrfmiddlewaretoken], button)")) {
    const isTicked = input.matches("[type=checkbox], [type=radio]");
    if (isTicked) input.checked = left.get(input.name) === input.value;
    else input.value = left.get(input.name) ?? input.value;
    if (!isTicked && input.value && input.value !== input.defaultValue && !input.matches("select")) {
      input.closest("details")?.setAttribute("open", "");
    }
  }
  // Fields that only an answer brings, such as a file's placeholders. A cluster's is missing when signed out.
  for (const [name, value] of values.filter(([name]) => !form.elements[name] && name !== "cluster")) {
    const input = Object.assign(document.createElement("input"), { type: "hidden", name, value });
    form.append(input);
  }
}

function restoreDraft() {
  const form = draftForm();
  const draft = JSON.parse(sessionStorage.getItem(draftKey));
  if (!form || draft?.address !== address()) return;
  const shown = JSON.stringify(valuesOf(form));
  fill(form, draft.values);
  if (shown === JSON.stringify(valuesOf(form))) return;
  isTyped = true;
  if (form.dataset.draft === "ask") {
    const headers = { "HX-History-Restore-Request": "true" }; // the whole page, and not only its answer
    document.getElementById("answer").replaceChildren();
    htmx.ajax("POST", location.pathname, { source: form, headers, target: ".split", select: ".split", swap: "outerHTML" });
  }
  document.getElementById("restored").hidden = false;
}

function discardDraft() {
  isTyped = false;
  sessionStorage.removeItem(draftKey);
}

// One box that outlasts the answers around it: the name under which a plan is to be saved.
function restoreKept() {
  for (const input of document.querySelectorAll("[data-kept]")) input.value ||= sessionStorage.getItem(input.id) ?? "";
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-kept]")) sessionStorage.setItem(target.id, target.value);
  if (target.closest("form[data-draft]")) [isTyped, isSent] = [true, false];
});
document.addEventListener("submit", ({ target }) => {
  for (const input of target.querySelectorAll("[data-kept]")) sessionStorage.removeItem(input.id);
  isSent = target === draftForm() && target.id !== "question";
  if (target.id === "sign-out") {
    isTyped = false;
    sessionStorage.clear();
  }
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-discard], #restored button")) discardDraft();
  if (target.matches("#restored button")) location.assign(location.pathname);
});
document.addEventListener("htmx:afterSwap", restoreKept);
addEventListener("pagehide", saveDraft);

document.addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("main > .notice.success")) { // what was sent has been stored
    for (const key of Object.keys(sessionStorage).filter((key) => key.startsWith("draft "))) {
      if (JSON.parse(sessionStorage.getItem(key)).isSent) sessionStorage.removeItem(key);
    }
  }
  restoreKept();
  if (!wasPosted) restoreDraft();
  // As a GET, this entry of the history opens again with no browser error, and without sending anything twice.
  else if (saveDraft() || document.querySelector("[data-once]")) {
    history.replaceState(history.state, "", location.href);
    for (const link of document.querySelectorAll("#answer a[target]")) link.removeAttribute("target");
  }
});
