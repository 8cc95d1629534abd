// A page keeps itself true. When the node has changed, it fetches itself and replaces its parts that are marked
// data-live. If anything else differs, it loads itself again or, where a person may be choosing, says so.

const page = document.body.dataset;
const show = (id, shown) => (document.getElementById(id).hidden = !shown);
// markup has each live part as the console sent it, since scripts change what is on the page.
const markup = new Map();
let due = false;

// What the address says of the previous request must not be said again after a reload.
if (page.self) history.replaceState(null, "", page.self);
document.querySelector("#outdated a").addEventListener("click", (event) => {
  event.preventDefault();
  location.replace(location.href);
});

// lookAgain is for a page that changes with time alone.
export const lookAgain = () => (due = true);

function replace(part, fresh) {
  if (markup.get(part.id) === fresh.innerHTML) return;
  markup.set(part.id, fresh.innerHTML);
  const focused = part.contains(document.activeElement) && document.activeElement;
  // The fields themselves move over, with what was typed and the caret.
  for (const field of part.querySelectorAll("input[id]")) fresh.querySelector(`#${CSS.escape(field.id)}`)?.replaceWith(field);
  part.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "Satchel-Peek": "1" } });
  if (response.status === 503) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const differs = fresh.body.dataset.version !== page.version;
  if (differs && "reloads" in page) return location.reload();
  show("outdated", differs);
  for (const part of document.querySelectorAll("[data-live]")) {
    const now = fresh.getElementById(part.id);
    if (now) replace(part, now);
  }
  page.beat = fresh.body.dataset.beat;
  due = false;
  document.dispatchEvent(new Event("refreshed"));
}

function ago(seconds) {
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)} h ago` : `${Math.floor(seconds / 86400)} days ago`;
}

async function listen() {
  const response = await fetch("pulse.json", { signal: AbortSignal.timeout(20_000) });
  if (!response.ok) throw new Error(response.statusText);
  const { beat } = await response.json();
  if (beat && (due || beat !== page.beat)) {
    if (beat !== page.beat && page.beat) document.querySelectorAll("[data-passing]").forEach((note) => note.remove());
    await refresh();
  }
  for (const time of document.querySelectorAll("time[data-at]")) time.textContent = ago(Date.now() / 1000 - time.dataset.at);
}

let listening = false;
async function tick() {
  if (listening || document.hidden || document.querySelector("form[aria-busy]")) return;
  listening = true;
  show("stopped", await listen().then(() => false, () => true));
  listening = false;
}

// A page with no version shows nothing that can go out of date.
if (page.version) {
  setInterval(tick, 2000);
  document.addEventListener("visibilitychange", tick);
  addEventListener("pageshow", (event) => event.persisted && tick());
}
