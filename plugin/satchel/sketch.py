"""A scratch layer in which the user draws a conflict's right shape, with QGIS's own tools."""

from __future__ import annotations

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsEditFormConfig,
    QgsFeature,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsProject,
    QgsWkbTypes,
)
from qgis.gui import QgisInterface
from qgis.PyQt.QtGui import QColor

from .process import Failure
from .words import _


class Sketch:
    def __init__(self, iface: QgisInterface, start: QgsGeometry, crs: QgsCoordinateReferenceSystem) -> None:
        layer = QgsMemoryProviderUtils.createMemoryLayer(_("The right shape"), QgsFields(), start.wkbType(), crs)
        layer.setCustomProperty("skipMemoryLayersCheck", 1)
        form = layer.editFormConfig()
        form.setSuppress(QgsEditFormConfig.FeatureFormSuppress.SuppressOn)
        layer.setEditFormConfig(form)
        if layer.renderer():
            layer.renderer().symbol().setColor(QColor(30, 160, 60, 120 if start.constGet().dimension() == 2 else 255))
        if start.constGet().dimension() == 0:
            layer.renderer().symbol().setSize(8)
        feature = QgsFeature()
        feature.setGeometry(start)
        layer.dataProvider().addFeature(feature)
        QgsProject.instance().addMapLayer(layer, False)
        QgsProject.instance().layerTreeRoot().insertLayer(0, layer)
        self._iface, self._id, self._active = iface, layer.id(), iface.activeLayer().id() if iface.activeLayer() else ""
        self._start = start
        layer.startEditing()
        iface.setActiveLayer(layer)
        iface.actionVertexToolActiveLayer().trigger()

    def is_edited(self) -> bool:
        layer = QgsProject.instance().mapLayer(self._id)
        return bool(layer) and [feature.geometry().asWkb() for feature in layer.getFeatures()] != [self._start.asWkb()]

    def shape(self) -> str:
        """Returns what is drawn as WKB in hex, which keeps every digit and every curve."""
        layer = QgsProject.instance().mapLayer(self._id)
        shapes = [feature.geometry() for feature in layer.getFeatures() if not feature.geometry().isEmpty()] if layer else []
        if len(shapes) != 1:
            raise Failure(_("The layer “The right shape” must hold one feature, and has {count}.").format(count=len(shapes)))
        if QgsWkbTypes.isMultiType(layer.wkbType()):
            shapes[0].convertToMultiType()
        return bytes(shapes[0].asWkb()).hex()

    def discard(self) -> None:
        project = QgsProject.instance()
        layer = project.mapLayer(self._id)
        if not layer:
            return
        self._iface.actionPan().trigger()
        layer.rollBack()
        project.removeMapLayer(layer)
        self._iface.setActiveLayer(project.mapLayer(self._active))
        self._iface.mapCanvas().refresh()
