import { drawVersion, fit, openMap, text } from "./map.js";

const drawing = JSON.parse(document.querySelector("#map").dataset.drawing);
const map = openMap(drawing.flat);
const sides = { before: L.featureGroup(), after: L.featureGroup() };
const bounds = new Map();

function choose(place) {
  document.querySelector("#changes .chosen")?.classList.remove("chosen");
  const change = document.getElementById(`change${place}`);
  change?.classList.add("chosen");
  return change;
}

// A change that the list has on another page is shown there.
function visit(place) {
  if (choose(place)) return choose(place).scrollIntoView({ block: "nearest" });
  const address = new URL(location);
  address.searchParams.set("from", place);
  address.hash = `change${place}`;
  location.assign(address);
}

for (const feature of drawing.features) {
  const both = L.featureGroup();
  for (const [side, version] of [["before", "base"], ["after", "unit"]]) {
    if (!feature[side]) continue;
    const layer = drawVersion(feature[side], version, true).addTo(sides[side]).addTo(both);
    layer.bindTooltip(text(feature.name), { sticky: true }).on("click", () => visit(feature.place));
  }
  bounds.set(feature.place, both.getBounds());
}
fit(map, L.featureGroup(Object.values(sides).filter((side) => side.getLayers().length)).getBounds(), 40);

for (const [side, group] of Object.entries(sides)) {
  const box = document.querySelector(`[data-side=${side}]`);
  box.checked = group.getLayers().length > 0;
  box.disabled = !box.checked;
  box.addEventListener("change", () => {
    if (box.checked) group.addTo(map);
    else group.remove();
    sides.after.bringToFront();
  });
  group.addTo(map);
}

document.querySelector("#changes").addEventListener("click", ({ target }) => {
  if (!target.dataset.place) return;
  choose(target.dataset.place);
  fit(map, bounds.get(Number(target.dataset.place)), 60);
  map.getContainer().scrollIntoView({ block: "nearest" });
});

if (drawing.omitted) document.querySelector("#map-note").textContent = `${drawing.omitted.toLocaleString("en")} more are only in the list.`;
