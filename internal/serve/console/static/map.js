// Leaflet takes a string for HTML, so all text reaches it as an element.
export function text(words) {
  const span = document.createElement("span");
  span.textContent = words;
  return span;
}

// A flat map shows coordinates as they are, for a system that satchel cannot convert.
export function openMap(flat) {
  const map = L.map("map", {
    crs: flat ? L.CRS.Simple : L.CRS.EPSG3857,
    minZoom: flat ? -30 : 0,
    maxZoom: flat ? 40 : 24,
    zoomSnap: 0.25,
    attributionControl: false,
  });
  if (flat) return map;
  L.control.scale({ imperial: false }).addTo(map);
  const { tiles, credit } = document.body.dataset;
  if (tiles) {
    L.tileLayer(tiles, { maxNativeZoom: 19, maxZoom: 24 }).addTo(map);
    L.control.attribution({ prefix: false }).addAttribution(text(credit).innerHTML).addTo(map);
  }
  return map;
}

export function fit(map, bounds, padding) {
  if (bounds.getNorthEast().equals(bounds.getSouthWest(), 0)) map.setView(bounds.getCenter(), map.options.crs.infinite ? 0 : 18);
  else map.fitBounds(bounds, { padding: [padding, padding], animate: false });
}

// Each version is thinner than the one beneath it, so that all show where they coincide.
const radii = { base: 15, central: 10, unit: 5 };

export function drawVersion(shape, version, interactive) {
  const style = { className: `version ${version}`, interactive };
  return L.geoJSON(shape, { style, pointToLayer: (_, at) => L.circleMarker(at, { ...style, radius: radii[version] }) });
}
