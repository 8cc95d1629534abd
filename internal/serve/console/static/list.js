import { letter } from "./keys.js";

const form = document.querySelector("#list");
const boxes = [...form.querySelectorAll("[name=id]")];
const links = [...form.querySelectorAll("tbody a")];
const all = form.querySelector("[name=all]");
const status = document.querySelector("#ticked");
const hint = status.textContent;

const ticked = () => (all?.checked ? Number(all.value) : boxes.filter((box) => box.checked).length);

function update(event) {
  if (event?.target === all || event?.target.id === "every") boxes.forEach((box) => (box.checked = event.target.checked));
  if (all && boxes.some((box) => !box.checked)) all.checked = false;
  status.textContent = ticked() ? `${ticked().toLocaleString("en")} ticked` : hint;
  for (const button of form.querySelectorAll("button[name=keep]")) button.disabled = !ticked();
  form.querySelector("[value=both]").disabled ||= boxes.some((box) => box.checked && !("copyable" in box.dataset));
}

form.addEventListener("change", update);
update();

form.addEventListener("submit", (event) => {
  if (event.submitter.name !== "keep") return;
  const how = event.submitter.firstChild.textContent.trim();
  if (ticked() > 1 && !form.ariaBusy && !confirm(`${how}, for all ${ticked()} conflicts?`)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const at = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  const step = { j: 1, k: -1 }[letter(event)];
  if (step) links[Math.max(0, Math.min(links.length - 1, at + step))].focus();
  if (letter(event) === "x") boxes[at]?.click();
});
