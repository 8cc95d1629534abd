import { fit, openMap } from "./map.js";

const shapes = await (await fetch(`conflict.json?id=${encodeURIComponent(document.querySelector("#map").dataset.id)}`)).json();
const map = openMap(shapes.flat);
const drawn = L.featureGroup();

// Each is thinner than the one beneath it, so that all show where they coincide.
for (const [side, radius] of [["base", 15], ["central", 10], ["unit", 5]]) {
  const box = document.querySelector(`[data-side=${side}]`);
  if (!shapes[side]) {
    box.checked = false;
    box.disabled = true;
    continue;
  }
  const style = { className: `version ${side}`, interactive: false };
  const layer = L.geoJSON(shapes[side], { style, pointToLayer: (_, at) => L.circleMarker(at, { ...style, radius }) }).addTo(drawn);
  box.addEventListener("change", () => (box.checked ? drawn.addLayer(layer) : drawn.removeLayer(layer)));
}
fit(map, drawn.getBounds(), 60);
drawn.addTo(map);

const present = [shapes.base, shapes.unit, shapes.central].filter(Boolean).map((shape) => JSON.stringify(shape));
if (shapes.unit && shapes.central && new Set(present).size === 1) document.querySelector("#map-note").textContent = "The shape is the same in each.";
