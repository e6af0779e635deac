// A form can be typed in while the other scripts still load. This one runs first, and tells them once they listen.

const typedEarly = new Set();
const noteEarly = ({ target }) => typedEarly.add(target);
document.addEventListener("input", noteEarly);

addEventListener("load", () => {
  document.removeEventListener("input", noteEarly);
  for (const input of typedEarly) input.dispatchEvent(new Event("input", { bubbles: true }));
});
