import { lookAgain } from "./live.js";
import { fit, openMap, text } from "./map.js";

const table = document.querySelector("#units");
const picker = document.querySelector("#backdrop");
const rows = () => [...table.tBodies[0].rows];
const areas = new Map();
let order = { column: 1, sign: 1 };
let only = "";
let chosen = "";

// arrange applies the order and the filter to the table, and the table's grades to the map.
function arrange() {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const keyed = rows().map((row) => [row.cells[order.column].dataset.sort ?? row.cells[order.column].textContent, row]);
  const focused = document.activeElement;
  table.tBodies[0].append(...keyed.sort((a, b) => order.sign * collator.compare(a[0], b[0])).map(([, row]) => row));
  focused?.focus({ preventScroll: true });
  for (const row of rows()) {
    const { unit, grade } = row.dataset;
    row.classList.toggle("chosen", unit === chosen);
    row.hidden = only !== "" && grade !== only;
    areas.get(unit)?.eachLayer((path) => path.getElement()?.setAttribute("class", `leaflet-interactive area ${grade}${row.hidden ? " dim" : ""}`));
  }
  for (const button of document.querySelectorAll("#grades button")) button.ariaPressed = button.dataset.grade === only;
  for (const unit of byUrgency().reverse()) areas.get(unit).bringToFront();
  declutter();
}

const size = (layer, box = layer.getBounds()) => (box.getNorth() - box.getSouth()) * (box.getEast() - box.getWest());

// byUrgency names the areas from the top down: those in trouble first, and then the small ones, so that none is hidden.
function byUrgency() {
  const untroubled = 3;
  const drawn = rows().filter((row) => areas.has(row.dataset.unit));
  const keyed = drawn.map(({ hidden, dataset: { unit, rank } }) => ({ unit, rank: hidden ? Infinity : Math.min(rank, untroubled), size: size(areas.get(unit)) }));
  return keyed.sort((a, b) => a.rank - b.rank || a.size - b.size).map(({ unit }) => unit);
}

table.tHead.addEventListener("click", ({ target }) => {
  const cell = target.closest("th");
  order = { column: cell.cellIndex, sign: cell.cellIndex === order.column ? -order.sign : 1 };
  for (const other of cell.parentNode.cells) other.removeAttribute("aria-sort");
  cell.ariaSort = order.sign > 0 ? "ascending" : "descending";
  arrange();
});

document.querySelector("#grades").addEventListener("click", ({ target }) => {
  const grade = target.closest("button")?.dataset.grade ?? only;
  only = grade === only ? "" : grade;
  arrange();
});

function select(name) {
  chosen = name;
  for (const row of rows()) row.classList.toggle("chosen", row.dataset.unit === name);
  table.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

// A unit goes late or stale with time alone.
setInterval(lookAgain, 30_000);
document.addEventListener("refreshed", arrange);

const load = async (layer) => (await fetch(`map.json?layer=${encodeURIComponent(layer)}`)).json();
const first = await load(localStorage.getItem("backdrop") ?? "");
const map = openMap(first.flat);
const canvas = L.canvas({ pane: map.createPane("backdrop") });
const faint = { renderer: canvas, color: "#6b7885", weight: 0.8, opacity: 0.7, fillOpacity: 0.06, interactive: false };
let backdrop = L.featureGroup();

function drawBackdrop(shapes) {
  backdrop.remove();
  backdrop = L.geoJSON(shapes.backdrop, { style: faint, pointToLayer: (_, at) => L.circleMarker(at, { ...faint, radius: 2 }) });
  const missing = rows().length - Object.keys(shapes.areas).length;
  document.querySelector("#map-note").textContent = [
    shapes.partial && "A sample of its features.",
    missing === rows().length ? "No unit has an area yet: satchel unit set NAME --area FILE" : missing > 0 && `Only in the table: ${missing} with no area.`,
  ].filter(Boolean).join(" ");
}

picker.append(...first.layers.map((name) => new Option(name, name, false, name === first.layer)));
picker.parentNode.hidden = first.layers.length === 0;
picker.addEventListener("change", async () => {
  localStorage.setItem("backdrop", picker.value);
  drawBackdrop(await load(picker.value));
  backdrop.addTo(map);
});
drawBackdrop(first);

const all = L.featureGroup();
for (const [name, shape] of Object.entries(first.areas)) {
  if (shape) areas.set(name, L.geoJSON(shape).on("click", () => select(name)));
}
const bounds = (areas.size ? L.featureGroup([...areas.values()]) : backdrop).getBounds();
if (bounds.isValid()) fit(map, bounds, 20);
else map.setView([0, 0], 1);
backdrop.addTo(map);
all.addTo(map);
for (const [name, layer] of areas) {
  layer.addTo(all).bindTooltip(text(name), areas.size <= 30 ? { permanent: true, direction: "center", className: "name" } : { sticky: true });
  layer.eachLayer((path) => path.getElement()?.setAttribute("data-unit", name));
}

// A name that would cover another waits for a closer zoom.
function declutter() {
  const shown = [];
  for (const unit of byUrgency()) {
    const label = areas.get(unit).getTooltip()?.getElement();
    if (!label?.matches(".name")) continue;
    const a = label.getBoundingClientRect();
    const crowded = shown.some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom);
    if (!label.classList.toggle("crowded", crowded)) shown.push(a);
  }
}
map.on("moveend", () => requestAnimationFrame(declutter));

function visit(event) {
  const name = event.target.closest("tr")?.dataset.unit;
  if (event.target.closest("a") || (event.key && event.key !== "Enter")) return;
  select(name);
  if (areas.has(name)) fit(map, areas.get(name).getBounds(), 80);
}
table.tBodies[0].addEventListener("click", visit);
table.tBodies[0].addEventListener("keydown", visit);
arrange();
