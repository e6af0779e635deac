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

// A link to a field opens its section and puts the cursor in it.
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#id_"]');
  const input = link && document.getElementById(link.hash.slice(1));
  if (!input) return;
  event.preventDefault();
  input.closest("details")?.setAttribute("open", "");
  input.scrollIntoView({ block: "center" });
  (input.querySelector("input") ?? input).focus();
});

// Two boxes for one number.
document.addEventListener("input", ({ target }) => {
  if (target.dataset.twin) target.form.elements[target.dataset.twin].value = target.value;
});

// A double click sends a form once. The server makes sure of that too, but could not show a new token twice.
const DOUBLE_CLICK_MS = 1500;
let sent = {};
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post" || event.target.id === "question") return;
  if (sent.form === event.target && event.timeStamp - sent.at < DOUBLE_CLICK_MS) event.preventDefault();
  else sent = { form: event.target, at: event.timeStamp };
});

// A table that is wider than its place says so.
const tables = new ResizeObserver((entries) => {
  for (const { target } of entries) markScrolling(target.closest(".scroll"));
});
function markScrolling(box) {
  box?.classList.toggle("scrolls", box.scrollWidth > box.clientWidth + 1);
}
function watchTables() {
  tables.disconnect();
  for (const each of document.querySelectorAll(".scroll, .scroll > table")) tables.observe(each);
}
watchTables();
document.addEventListener("htmx:afterSwap", watchTables);
