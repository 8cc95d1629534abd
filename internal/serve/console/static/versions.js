import { drawVersion, fit, openMap } from "./map.js";

const shapes = await (await fetch(`conflict.json?id=${encodeURIComponent(document.querySelector("#map").dataset.id)}`)).json();
const map = openMap(shapes.flat);
const drawn = L.featureGroup();

for (const side of ["base", "central", "unit"]) {
  const box = document.querySelector(`[data-side=${side}]`);
  if (!shapes[side]) {
    box.checked = false;
    box.disabled = true;
    continue;
  }
  const layer = drawVersion(shapes[side], side, false).addTo(drawn);
  box.addEventListener("change", () => (box.checked ? drawn.addLayer(layer) : drawn.removeLayer(layer)));
}
fit(map, drawn.getBounds(), 60);
drawn.addTo(map);

const present = [shapes.base, shapes.unit, shapes.central].filter(Boolean).map((shape) => JSON.stringify(shape));
if (shapes.unit && shapes.central && new Set(present).size === 1) document.querySelector("#map-note").textContent = "The shape is the same in each.";
