"""The units' areas as a layer, styled by how lately each was heard from."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsJsonUtils,
    QgsPalLayerSettings,
    QgsProject,
    QgsRendererCategory,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.gui import QgisInterface

from .widgets import tell, warn
from .words import _
from .workspace import Workspace

if TYPE_CHECKING:
    from .runner import Flow

_MAP_MARK = "satchel/units"
_MAP_FIELDS = {"name": "string", "freshness": "string", "last_sync": "string", "conflicts": "integer", "last_error": "string"}


def map_network(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    reply = yield from workspace.call("status", "--geojson")
    fields = "".join(f"&field={name}:{kind}(0)" for name, kind in _MAP_FIELDS.items())
    layer = QgsVectorLayer(f"MultiPolygon?crs=EPSG:4326{fields}", _("Units"), "memory")
    units = [unit for unit in reply.value["features"] if not unit["properties"]["revoked"]]
    for unit in units:
        feature = QgsFeature(layer.fields())
        feature.setAttributes([unit["properties"].get(name) for name in _MAP_FIELDS])
        if unit["geometry"]:
            parsed = QgsJsonUtils.stringToFeatureList(json.dumps({**unit, "properties": {}}))
            shape = QgsGeometry(parsed[0].geometry())
            shape.convertToMultiType()
            feature.setGeometry(shape)
        layer.dataProvider().addFeature(feature)
    _style(layer)
    project = QgsProject.instance()
    project.removeMapLayers([old.id() for old in project.mapLayers().values() if old.customProperty(_MAP_MARK)])
    project.addMapLayer(layer, False)
    project.layerTreeRoot().insertLayer(0, layer)
    unmapped = ", ".join(unit["properties"]["name"] for unit in units if not unit["geometry"])
    if unmapped:
        tell(iface, _("These units have no area, and are only in the layer's table: {names}").format(names=unmapped))
    warn(iface, reply.warnings)


def _style(layer: QgsVectorLayer) -> None:
    # Each grade has a pattern as well as a colour.
    grades = {
        "fresh": (_("Heard from lately"), "127,189,230,150", "solid"),
        "late": (_("Late"), "230,160,0,255", "b_diagonal"),
        "stale": (_("Out of touch"), "194,81,0,255", "diagonal_x"),
        "failed": (_("Failed"), "163,38,27,255", "dense4"),
        "never": (_("Not heard from yet"), "255,255,255,150", "solid"),
    }
    categories = [
        QgsRendererCategory(grade, QgsFillSymbol.createSimple({"color": colour, "style": pattern}), text)
        for grade, (text, colour, pattern) in grades.items()
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("freshness", categories))
    labels = QgsPalLayerSettings()
    labels.fieldName = "name"
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)
    layer.setReadOnly(True)
    layer.setCustomProperty(_MAP_MARK, 1)
    layer.setCustomProperty("skipMemoryLayersCheck", 1)
