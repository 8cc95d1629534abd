"""Deals with unsaved edits of features that an unattended sync has deleted.

Left to itself, QGIS drops those, or else refuses to save any of the layer's other edits.
"""

from __future__ import annotations

from qgis.core import QgsFeature, QgsFeatureRequest, QgsGeometry, QgsMemoryProviderUtils, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface

from . import layers
from .nodes import Node
from .widgets import warn
from .words import _


class _Edits:
    """A copy of a layer's unsaved edits."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        buffer = layer.editBuffer()
        self._layer = layer
        # A feature that a filter hides looks deleted, though its edits can be saved.
        self._whole = _without_filter(layer) if layer.subsetString() else layer
        self._values, self._shapes = buffer.changedAttributeValues(), buffer.changedGeometries()
        self._added, self.deleted = buffer.addedFeatures(), set(buffer.deletedFeatureIds())

    def gone(self) -> set[int]:
        """Returns the ids of the edited features that the table no longer has."""
        missing = self._missing({*self._values, *self._shapes, *self.deleted})
        # A read that fails finds nothing too, so another must succeed between two that do not.
        if missing and self._read(QgsFeatureRequest().setLimit(1)):
            return self._missing(missing)
        return set()

    def _missing(self, fids: set[int]) -> set[int]:
        return fids - self._read(QgsFeatureRequest().setFilterFids(list(fids))) if fids else fids

    def _read(self, request: QgsFeatureRequest) -> set[int]:
        request.setNoAttributes().setFlags(QgsFeatureRequest.Flag.NoGeometry)
        return {feature.id() for feature in self._whole.dataProvider().getFeatures(request)}

    def as_feature(self, fid: int) -> QgsFeature:
        feature = QgsFeature(self._layer.fields())
        if _ids_are_keys(self._layer):
            feature.setAttribute(self._layer.primaryKeyAttributes()[0], fid)
        for place, value in self._values.get(fid, {}).items():
            feature.setAttribute(place, value)
        feature.setGeometry(self._shapes.get(fid, QgsGeometry()))
        return feature

    def drop(self, fids: set[int]) -> None:
        """Undoes every edit and makes the others again, since QGIS cannot forget just one. The buffer itself fills in no defaults."""
        buffer = self._layer.editBuffer()
        buffer.rollBack()
        self._layer.beginEditCommand(_("Edits"))
        for fid in self._shapes.keys() - fids:
            buffer.changeGeometry(fid, self._shapes[fid])
        for fid in self._values.keys() - fids:
            for place, value in self._values[fid].items():
                buffer.changeAttributeValue(fid, place, value)
        for fid in self.deleted - fids:
            buffer.deleteFeature(fid)
        # New features count down from -1.
        for fid in sorted(self._added, reverse=True):
            buffer.addFeature(self._added[fid])
        self._layer.endEditCommand()


def _ids_are_keys(layer: QgsVectorLayer) -> bool:
    """For other keys each layer makes up its own ids, and does not tell which key one stood for."""
    keys = layer.primaryKeyAttributes()
    return len(keys) == 1 and (layer.providerType() == "ogr" or layer.fields().at(keys[0]).typeName() in ("int2", "int4"))


def _without_filter(layer: QgsVectorLayer) -> QgsVectorLayer:
    whole = QgsVectorLayer(layer.source(), "", layer.providerType(), QgsVectorLayer.LayerOptions(False))
    whole.setSubsetString("")
    return whole


def rescue(iface: QgisInterface, node: Node) -> None:
    """Moves such edits to scratch layers. It must run before a save."""
    for layer in layers.vectors_of(node):
        if not layer.isValid() or not layer.isModified() or layer.subsetString() and not _ids_are_keys(layer):
            continue
        edits = _Edits(layer)
        gone = edits.gone()
        if gone - edits.deleted:
            _keep(iface, layer, [edits.as_feature(fid) for fid in sorted(gone - edits.deleted)])
        if gone and not _has_column_edits(layer):
            edits.drop(gone)


def _has_column_edits(layer: QgsVectorLayer) -> bool:
    saved = layer.dataProvider().fields().names()
    return bool(layer.editBuffer().addedAttributes()) or layer.fields().names()[: len(saved)] != saved


def _keep(iface: QgisInterface, layer: QgsVectorLayer, features: list[QgsFeature]) -> None:
    name = _("Edits of deleted {layer}").format(layer=layer.name())
    scratch = QgsMemoryProviderUtils.createMemoryLayer(name, layer.fields(), layer.wkbType(), layer.crs())
    scratch.dataProvider().addFeatures(features)
    QgsProject.instance().addMapLayer(scratch, False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, scratch)
    text = _("Features that you were editing have been deleted meanwhile. What you typed and drew is in the scratch layer “{name}”.")
    warn(iface, [text.format(name=name), _("If you moved their neighbours too, check that those still fit.")])
