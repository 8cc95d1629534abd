"""A feature's history, and a layer as of a date."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from qgis.core import QgsMapLayer, QgsProcessingUtils, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QDate, Qt
from qgis.PyQt.QtWidgets import QDateEdit, QDialog, QDialogButtonBox, QTreeWidget, QTreeWidgetItem, QVBoxLayout
from qgis.PyQt.QtXml import QDomDocument

from . import layers
from .model import Change, Layer, Revision
from .process import Failure, list_option
from .widgets import Form, label, tell, tooltip, verb_of, warn
from .words import _, when
from .workspace import Workspace

if TYPE_CHECKING:
    from .runner import Flow

_LONGEST = 600


def _active(iface: QgisInterface, workspace: Workspace) -> tuple[QgsVectorLayer, Layer]:
    workspace.ready()
    layer = iface.activeLayer()
    synced = workspace.behind(layer)
    if not synced:
        raise Failure(_("Choose one of the synced layers in the list of layers first."))
    return layer, synced


def of_feature(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    layer, synced = _active(iface, workspace)
    if layer.selectedFeatureCount() != 1:
        raise Failure(_("Select one feature of {layer} first.").format(layer=layer.name()))
    feature = layer.selectedFeatures()[0]
    if layer.editBuffer() and layer.editBuffer().isFeatureAdded(feature.id()):
        raise Failure(_("That feature is new and not saved, so it has no history yet."))
    key = layers.key_of(feature, synced)
    revisions: list[Revision] = (yield from workspace.call("log", "--limit=0", "--", synced["name"], key)).value
    dialog = QDialog(iface.mainWindow())
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(_("History of {layer} {key}").format(layer=synced["name"], key=key))
    dialog.resize(760, 420)
    column = QVBoxLayout(dialog)
    if not workspace.ready().is_central:
        column.addWidget(label(_("These are the edits made here, up to the last sync. Central has everyone's.")))
    column.addWidget(_tree(revisions) if revisions else label(_("No edit of this feature is on record.")), 1)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    buttons.rejected.connect(dialog.reject)
    column.addWidget(buttons)
    dialog.show()


def _tree(revisions: list[Revision]) -> QTreeWidget:
    tree = QTreeWidget()
    tree.setHeaderLabels([_("Column"), _("Before"), _("After")])
    for revision in revisions:
        change = revision["feature"]
        op = "insert" if change["before"] is None else "delete" if change["after"] is None else "update"
        editor = ", ".join(revision.get("roles", [])) or revision.get("login", "")
        parts = [when(revision["made"]), revision["unit"], editor, verb_of(op), revision.get("note", "")]
        if "conflict" in change:
            parts.append(_("did not go in: {reason}").format(reason=change["conflict"]))
        item = _item(tree, [" · ".join(part for part in parts if part)])
        item.setFirstColumnSpanned(True)
        font = item.font(0)
        font.setBold(True)
        item.setFont(0, font)
        for name in change["after"] or change["before"] or {}:
            _item(item, [name, *_values(change, name)])
    tree.expandAll()
    for place in range(2):
        tree.setColumnWidth(place, 200)
    return tree


def _item(parent: QTreeWidget | QTreeWidgetItem, texts: list[str]) -> QTreeWidgetItem:
    item = QTreeWidgetItem(parent, texts)
    for place, text in enumerate(texts):
        item.setToolTip(place, tooltip(text))
    return item


def _values(change: Change, name: str) -> list[str]:
    if name in change.get("shapes", {}):
        return ["", change["shapes"][name]]
    texts = ["" if row is None else "NULL" if row[name] is None else str(row[name]) for row in (change["before"], change["after"])]
    return [text if len(text) <= _LONGEST else text[:_LONGEST] + "…" for text in texts]


def as_of(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    layer, synced = _active(iface, workspace)
    name, style = layer.name(), QDomDocument()
    layer.exportNamedStyle(style, categories=QgsMapLayer.StyleCategory.Symbology | QgsMapLayer.StyleCategory.Labeling)
    introduction = _("Adds a read-only copy of {layer}, as it was at the end of a day. It lasts until QGIS is closed.")
    with Form(iface, _("Layer as of a date"), _("Add"), introduction.format(layer=name)) as form:
        day = form.add(_("Date"), QDateEdit(QDate.currentDate()))
        day.setCalendarPopup(True)
        day.setDisplayFormat("yyyy-MM-dd")
        day.setMaximumDate(QDate.currentDate())
        complaint = ""
        while True:
            form.fill_in(complaint)
            date = day.date().toString(Qt.DateFormat.ISODate)
            path = os.path.normpath(QgsProcessingUtils.generateTempFilename("snapshot.gpkg"))
            try:
                reply = yield from workspace.call("snapshot", f"--as-of={date}", list_option("layers", [synced["name"]]), "--", path)
                break
            except Failure as failure:
                complaint = str(failure)
    past = QgsVectorLayer(path, _("{layer} as of {date}").format(layer=name, date=date), "ogr")
    past.importNamedStyle(style, QgsMapLayer.StyleCategory.Symbology | QgsMapLayer.StyleCategory.Labeling)
    past.setReadOnly(True)
    QgsProject.instance().addMapLayer(past)
    tell(iface, _("Added {layer}.").format(layer=past.name()))
    warn(iface, reply.value.get("notes", []))
