// A chosen file becomes the text of its box, so that the answer is always for what the box shows.

const MAX_SHOWN_BYTES = 2 ** 20; // more would stall the browser, so such a file is sent with the form instead

function showLineEnds(box, lineEnds) {
  const tick = document.getElementById(`${box.id}_line_ends`);
  if (!tick) return;
  Object.assign(tick, { value: lineEnds, checked: Boolean(lineEnds) });
  tick.parentElement.hidden = !lineEnds;
  tick.parentElement.querySelector("span").textContent = lineEnds === "cr" ? "old Mac" : "Windows";
}

function replaceText(box, text, lineEnds = "") {
  const before = box.value;
  box.value = text;
  if (before.trim() && before !== box.value) {
    const replaced = box.parentElement.querySelector(".replaced");
    replaced.querySelector("code").textContent = before;
    replaced.hidden = false;
  }
  showLineEnds(box, lineEnds);
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

async function textOf(chooser) {
  const body = new FormData();
  body.set("file", chooser.files[0]);
  body.set("csrfmiddlewaretoken", chooser.form.elements.csrfmiddlewaretoken.value);
  const response = await fetch(chooser.dataset.reader, { method: "POST", body });
  return response.json();
}

async function takeFile(chooser) {
  const box = chooser.form.elements[chooser.dataset.fills];
  const file = chooser.files[0];
  if (!file) return;
  const read = file.size <= MAX_SHOWN_BYTES && (await textOf(chooser).catch(() => null));
  if (chooser.files[0] !== file) return; // another has been chosen, or the box typed in, meanwhile
  document.getElementById(`${chooser.id}_error`).textContent = read?.error ?? "";
  if (read) chooser.value = "";
  if (read?.error) return;
  box.dataset.placeholder ??= box.placeholder;
  box.placeholder = read ? box.dataset.placeholder : `${file.name} is sent with the form, and is not shown here.`;
  replaceText(box, read ? read.text : "", read?.line_ends);
}

// It listens on the way down, so that a live form asks only once the box has its text.
document.addEventListener(
  "input",
  (event) => {
    const { target, isTrusted } = event;
    if (target.dataset.fills) {
      event.stopPropagation();
      takeFile(target);
    } else if (isTrusted && target.matches("textarea")) {
      const chooser = target.form.querySelector(`[data-fills="${target.name}"]`);
      if (chooser) chooser.value = "";
      target.placeholder = target.dataset.placeholder ?? target.placeholder;
    }
  },
  true,
);

// Text that takes the place of a whole file does not have that file's line ends.
document.addEventListener("beforeinput", ({ target }) => {
  if (target.matches("textarea") && target.selectionEnd - target.selectionStart === target.value.length) {
    showLineEnds(target, "");
  }
});
