// Keeps what was typed across Back, a reload and a sign-in. It stays in this tab's sessionStorage, never on the server.
// A form takes part with data-draft. With data-draft="ask", its answer is asked for again too; "unlinked" is the same,
// but only while the page's address does not hold all of the form.
// Each step of the history has its own draft. A new step starts from the page's latest, unless its address says more.

const isNewStep = !history.state?.step;
const step = history.state?.step ?? `${Date.now()}.${Math.random()}`;
const stepKey = `draft ${step}`;
const latestKey = `draft ${location.pathname}`;
const draftForm = () => document.querySelector("form[data-draft]");
const draftKind = (form) => form.getAttribute("data-draft"); // a field named dataset hides form.dataset
const address = () => location.pathname + location.search;
const wasPosted = "posted" in document.body.dataset;
let isTyped = wasPosted;
let isSent = false;
let isAsking = false; // what the form now holds is the next step's text

function nameStep(url = location.href) {
  history.replaceState({ ...history.state, step }, "", url);
}

function valuesOf(form) {
  return [...new FormData(form)].filter(([name, value]) => name !== "csrfmiddlewaretoken" && !(value instanceof File));
}

// A full store makes room by the oldest steps. A draft that is too long even so is dropped: an older one would mislead.
function store(key, draft) {
  const older = Object.keys(sessionStorage).filter((each) => /^draft \d/.test(each) && each !== stepKey);
  for (const spare of [...older.sort(), key]) {
    try {
      sessionStorage.setItem(key, draft);
      return true;
    } catch {
      sessionStorage.removeItem(spare);
    }
  }
  return false;
}

function saveDraft() {
  const form = draftForm();
  if (!form || !isTyped) return false;
  if (draftKind(form) === "unlinked" && !document.querySelector("[data-unlinked]")) {
    for (const key of [stepKey, latestKey]) sessionStorage.removeItem(key);
    return true;
  }
  const draft = JSON.stringify({ address: address(), values: valuesOf(form), isSent });
  const isKept = (isAsking && stepKey in sessionStorage) || store(stepKey, draft);
  store(latestKey, draft);
  return isKept;
}

function fill(form, values) {
  const left = new Map(values);
  for (const input of form.querySelectorAll("[name]:not([type=file], [name=csrfmiddlewaretoken], button)")) {
    const isTicked = input.matches("[type=checkbox], [type=radio]");
    if (input.name.endsWith("_line_ends")) showLineEnds(form.elements[input.name.slice(0, -10)], left.get(input.name) ?? "");
    else if (isTicked) input.checked = values.some(([name, value]) => name === input.name && value === input.value);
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
  const draft = JSON.parse(sessionStorage.getItem(isNewStep ? latestKey : stepKey));
  if (!form || !draft || (isNewStep && location.search && draft.address !== address())) return;
  if (draft.address !== address()) nameStep(draft.address);
  const shown = JSON.stringify(valuesOf(form));
  fill(form, draft.values);
  if (shown === JSON.stringify(valuesOf(form))) return;
  isTyped = true;
  if (draftKind(form)) {
    store(stepKey, JSON.stringify(draft));
    const headers = { "HX-History-Restore-Request": "true" }; // the whole page, and not only its answer
    document.getElementById("answer").replaceChildren();
    htmx.ajax("POST", location.pathname, { source: form, headers, target: ".split", select: ".split", swap: "outerHTML" });
  }
  document.getElementById("restored").hidden = false;
}

function discardDraft() {
  isTyped = false;
  for (const key of [stepKey, latestKey]) sessionStorage.removeItem(key);
}

// One box that outlasts the answers around it: the name under which a plan is to be saved.
function restoreKept() {
  for (const input of document.querySelectorAll("[data-kept]")) input.value ||= sessionStorage.getItem(input.id) ?? "";
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-kept]")) sessionStorage.setItem(target.id, target.value);
  if (target.closest("form[data-draft]")) [isTyped, isSent, isAsking] = [true, false, false];
});
document.addEventListener("submit", ({ target }) => {
  for (const input of target.querySelectorAll("[data-kept]")) sessionStorage.removeItem(input.id);
  isSent = target === draftForm() && target.id !== "question";
  isAsking = target === draftForm() && !isSent;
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
document.addEventListener("htmx:replacedInHistory", () => nameStep()); // htmx writes its own state over it
addEventListener("pagehide", saveDraft);

document.addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("main > .notice.success")) { // what was sent has been stored
    for (const key of Object.keys(sessionStorage).filter((key) => key.startsWith("draft "))) {
      if (JSON.parse(sessionStorage.getItem(key)).isSent) sessionStorage.removeItem(key);
    }
  }
  restoreKept();
  // As a GET, a posted step opens again with no browser error, and without sending anything twice.
  if (!wasPosted || saveDraft() || document.querySelector("[data-once]")) {
    nameStep();
    for (const link of document.querySelectorAll("#answer a[target]")) link.removeAttribute("target");
  }
  if (!wasPosted) restoreDraft();
});
