// A form that changes something is sent once, and only as a person has meant it.

// The second half of a double click can land on the next page, and must not press the button that is there.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || form.method !== "post") return;
  if (submitter.formMethod === "dialog" || form.ariaBusy || (submitter.dataset.ask && !confirm(submitter.dataset.ask))) event.preventDefault();
  else form.ariaBusy = true;
});

// Back can bring a page back as it was left.
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));

// Enter in a field presses the button that its data-enter names, and otherwise nothing.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.dataset.enter) return;
  event.preventDefault();
  document.getElementById(event.target.dataset.enter).click();
});
