// A letter presses the control that has it as its data-key.

export function letter(event) {
  const typing = event.target.matches("select, input:not([type=checkbox], [type=radio])");
  return typing || event.ctrlKey || event.metaKey || event.altKey ? "" : event.key.toLowerCase();
}

document.addEventListener("keydown", (event) => {
  // A key that is held down must not settle one conflict after another.
  if (event.repeat) return;
  [...document.querySelectorAll("[data-key]")].find((control) => control.dataset.key === letter(event))?.click();
});
