"""What the open layers need before and after satchel writes to their database."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from qgis.core import QgsDataProvider, QgsMapLayer, QgsMapLayerStyle, QgsMemoryProviderUtils, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface, QgsAttributeDialog, QgsDualView
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QAction, QApplication

from . import layers
from .nodes import Node
from .process import Failure
from .widgets import ask, warn
from .words import _

T = TypeVar("T")


def save_or_discard(iface: QgisInterface, node: Node) -> None:
    """Asks about unsaved edits. They are to go with this sync, and must not be saved over what it brings."""
    for form in _open_forms():
        if form.attributeForm().editable() and layers.reads(form.attributeForm().layer(), node):
            form.raise_()
            raise Failure(_("A feature's form is open. Press OK or Cancel there, and try again."))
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
        if not _save(layer):
            why = "\n".join(layer.commitErrors())
            raise Failure(_("The edits of {layer} could not be saved.").format(layer=layer.name()) + "\n" + why)


def _save(layer: QgsVectorLayer) -> bool:
    """Saves a layer's edits, and leaves it in edit mode. In a transaction group, only ending that is sure to free the database."""
    if not _in_transaction(layer):
        return bool(layer.commitChanges(False))
    return bool(layer.commitChanges() and layer.startEditing())


def _open_forms() -> list[QgsAttributeDialog]:
    return [form for form in widgets_of(QgsAttributeDialog) if form.isVisible()]


def widgets_of(kind: type[T]) -> list[T]:
    # Python knows a widget that QGIS has made only by its Qt class.
    return [sip.cast(widget, kind) for widget in QApplication.allWidgets() if widget.inherits(kind.__name__)]


def _in_transaction(layer: QgsVectorLayer) -> bool:
    return bool(layer.isValid() and layer.isEditable() and layer.dataProvider().transaction())


def holds_database(node: Node) -> bool:
    """Says whether unsaved edits keep satchel out, as they do in a project with transaction groups."""
    return any(_in_transaction(layer) and layer.isModified() for layer in layers.vectors_of(node))


@contextmanager
def paused(iface: QgisInterface, node: Node) -> Iterator[None]:
    """Undoes the edits that are made while satchel writes, and then reloads the layers. The earlier edits must have been saved."""

    def undo() -> None:
        for layer in layers.vectors_of(node):
            if _in_transaction(layer) or layer.isEditable() and layer.undoStack().index() and not layer.isEditCommandActive():
                layer.rollBack(_in_transaction(layer))
                warn(iface, [_("Your edit was undone, since the layers were being synced. Make it again afterwards.")])

    with ExitStack() as afterwards:
        # A transaction goes on seeing the rows as they were when it began, and an edit of those would undo what has come in.
        for layer in filter(_in_transaction, layers.vectors_of(node)):
            _stop_editing(layer, afterwards)
        watch = QTimer()
        watch.timeout.connect(undo)
        watch.start(100)
        afterwards.callback(reload, node)
        afterwards.callback(undo)
        afterwards.callback(watch.stop)
        yield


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
        undo.callback(_fill_tables)
        undo.callback(canvas.refresh)
        undo.callback(canvas.freeze, False)
        undo.callback(project.relationManager().updateRelationsStatus)
        canvas.freeze(True)
        canvas.stopRendering()
        # A form, a result of Identify or a selection would go on meaning a number that another feature then has.
        for form in _open_forms():
            form.close()
        for clear_results in iface.mainWindow().findChildren(QAction, "mClearResultsAction"):
            clear_results.trigger()
        for layer in layers.of_node(node):
            if isinstance(layer, QgsVectorLayer):
                _stop_editing(layer, undo)
            _stand_in(layer, undo)
        yield


def _fill_tables() -> None:
    """QGIS 3.44 leaves an attribute table empty when its layer gets another source."""
    for widget in widgets_of(QgsDualView):
        if widget.masterModel():
            widget.masterModel().layerCache().setFullCache(True)
            widget.masterModel().loadLayer()


def _stop_editing(layer: QgsVectorLayer, undo: ExitStack) -> None:
    layer.removeSelection()
    if layer.isEditable():
        if not layer.commitChanges():
            raise Failure("\n".join(layer.commitErrors()))
        undo.callback(lambda: sip.isdeleted(layer) or layer.startEditing())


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
