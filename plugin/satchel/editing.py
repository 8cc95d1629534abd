"""What the open layers need before and after satchel writes to their database."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from qgis.core import QgsDataProvider, QgsMapLayer, QgsMapLayerStyle, QgsMemoryProviderUtils, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface, QgsAttributeDialog
from qgis.PyQt.QtWidgets import QApplication

from . import layers
from .nodes import Node
from .process import Failure
from .widgets import ask
from .words import _


def save_or_discard(iface: QgisInterface, node: Node) -> None:
    """Asks about unsaved edits. One that was kept unsaved would later overwrite what has come in, with no conflict."""
    modified = [layer for layer in layers.vectors_of(node) if layer.isModified()]
    if not modified:
        return
    question = _("There are unsaved edits in {layers}.").format(layers=", ".join(sorted(layer.name() for layer in modified)))
    if ask(iface, question, _("Save the edits"), _("Discard them")):
        for layer in modified:
            layer.rollBack(False)
        return
    # A parent must be saved before the rows that refer to it.
    relations = QgsProject.instance().relationManager()
    for layer in sorted(modified, key=lambda layer: len(relations.referencingRelations(layer))):
        if not layer.commitChanges(False):
            why = "\n".join(layer.commitErrors())
            raise Failure(_("The edits of {layer} could not be saved.").format(layer=layer.name()) + "\n" + why)


def reload(node: Node) -> None:
    """Shows what satchel has written. A repaint alone would keep the old feature count and columns."""
    for layer in layers.vectors_of(node):
        layer.reload()
        if layer.isValid() and not layer.isModified():
            layer.updateFields()
            layer.updateExtents()
        layer.triggerRepaint()


@contextmanager
def released(iface: QgisInterface, node: Node) -> Iterator[None]:
    """Lets go of the node's GeoPackage, so that features can be renumbered. The edits must have been saved.

    The layers stay in the project, on empty stand-ins. So the caller must keep the user from saving the project meanwhile.
    """
    project, canvas = QgsProject.instance(), iface.mapCanvas()
    with ExitStack() as undo:
        undo.callback(project.setDirty, project.isDirty())
        undo.callback(canvas.refresh)
        undo.callback(canvas.freeze, False)
        undo.callback(project.relationManager().updateRelationsStatus)
        canvas.freeze(True)
        canvas.stopRendering()
        # A form or a selection would go on meaning a number that another feature then has.
        for window in QApplication.topLevelWidgets():
            if isinstance(window, QgsAttributeDialog):
                window.close()
        for layer in layers.of_node(node):
            if isinstance(layer, QgsVectorLayer):
                _stop_editing(layer, undo)
            _stand_in(layer, undo)
        yield


def _stop_editing(layer: QgsVectorLayer, undo: ExitStack) -> None:
    layer.removeSelection()
    if layer.isEditable():
        if not layer.commitChanges():
            raise Failure("\n".join(layer.commitErrors()))
        undo.callback(layer.startEditing)


def _stand_in(layer: QgsMapLayer, undo: ExitStack) -> None:
    style = QgsMapLayerStyle()
    style.readFromLayer(layer)
    undo.callback(layer.setCrs, layer.crs())
    undo.callback(style.writeToLayer, layer)
    undo.callback(layer.setDataSource, layer.source(), layer.name(), layer.providerType(), QgsDataProvider.ProviderOptions())
    source, provider = "", "gdal"
    if isinstance(layer, QgsVectorLayer) and layer.isValid():
        empty = QgsMemoryProviderUtils.createMemoryLayer("", layer.dataProvider().fields(), layer.wkbType(), layer.crs())
        source, provider = empty.source(), "memory"
    if layer.isValid():
        layer.setDataSource(source, layer.name(), provider, QgsDataProvider.ProviderOptions())
