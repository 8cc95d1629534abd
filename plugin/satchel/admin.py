"""What central and admin units can do besides: publish the project, and add a unit."""

from __future__ import annotations

import os
import tempfile
from typing import TYPE_CHECKING

from qgis.core import (
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.gui import QgisInterface, QgsFileWidget, QgsPasswordLineEdit
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QCheckBox, QLineEdit, QListWidget, QListWidgetItem

from .process import Failure
from .widgets import Form, ask, path_field, path_in, tell, warn
from .words import _, ngettext
from .workspace import Workspace

if TYPE_CHECKING:
    from .runner import Flow


def publish(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    project = QgsProject.instance()
    if not project.fileName():
        raise Failure(_("Save the project first, in the folder of the GeoPackage or of the node."))
    question = _("Every unit gets {name} with its base maps, and again whenever it is saved. Passwords and code are left out.")
    ask(iface, question.format(name=project.baseName()), _("Save and publish") if project.isDirty() else _("Publish"))
    if project.isDirty() and not project.write():
        raise Failure(project.error())
    # A project that is stored in the database goes by its name.
    reply = yield from workspace.call("project", "add", "--", project.baseName() if project.projectStorage() else project.fileName())
    tell(iface, _("{name} is published. The next sync sends it.").format(name=reply.value["name"]))
    warn(iface, [*reply.warnings, *reply.value.get("notes", [])])
    workspace.refresh()
    waiting = [file["path"] for file in reply.value["files"] if file["state"] == "unconfirmed"]
    if waiting:
        question = _("A file goes whole, so these can show a unit more than its area or its layers:")
        if ask(iface, "\n".join([question, "", *waiting]), _("Keep them from such units"), _("Send them to all")):
            yield from workspace.call("project", "confirm", "--", reply.value["name"], *waiting)


def add_unit(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    with Form(iface, _("Add a unit"), _("Add")) as form, tempfile.TemporaryDirectory(prefix="satchel-") as folder:
        area = os.path.join(folder, "area.gpkg")
        polygons = _save_selection(iface.activeLayer(), area)
        name = form.add(_("Name"), QLineEdit())
        invite = form.add(_("Invite"), path_field(QgsFileWidget.StorageMode.SaveFile, _("Invites (*.invite)")))
        passphrase = form.add(_("Passphrase"), QgsPasswordLineEdit())
        passphrase.setPlaceholderText(_("Optional: seals the invite"))
        text = ngettext("The selected polygon", "The {count} selected polygons", polygons).format(count=polygons)
        has_area = form.add(_("Area"), QCheckBox(text if polygons else _("Everywhere; select a polygon first to give it an area")))
        has_area.setChecked(bool(polygons))
        has_area.setEnabled(bool(polygons))
        by_area = form.add(_("Layers that go by area,\nfor all units with one"), _layer_list(workspace))
        by_area.setEnabled(bool(polygons))
        has_area.toggled.connect(by_area.setEnabled)
        complaint = ""
        while True:
            form.fill_in(complaint)
            options = [f"--invite={path_in(invite)}", *(["--passphrase"] if passphrase.text() else [])]
            limited = _ticked(by_area) if has_area.isChecked() else []
            try:
                if not os.path.isabs(path_in(invite)):
                    raise Failure(_("Choose where to save the invite."))
                if has_area.isChecked() and not limited:
                    raise Failure(_("Tick the layers of which the unit gets only its area."))
                options += [f"--area={area}"] if limited else []
                reply = yield from workspace.call("unit", "add", *options, "--", name.text().strip(), passphrase=passphrase.text())
                break
            except Failure as failure:
                complaint = str(failure)
        # A unit's rows are chosen at the next export, so its first bundle is limited too.
        yield from _limit(workspace, limited)
        text = _("Added {name}. Sync to write its first bundle, and send it {invite} by another way: that holds its keys.")
        tell(iface, text.format(name=reply.value["name"], invite=path_in(invite)))
    yield from workspace.read()


def _save_selection(layer: object, path: str) -> int:
    """Writes a layer's selected polygons to a GeoPackage, and returns how many they are."""
    if not isinstance(layer, QgsVectorLayer) or layer.geometryType() != QgsWkbTypes.GeometryType.PolygonGeometry:
        return 0
    if not layer.selectedFeatureCount():
        return 0
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.onlySelectedFeatures = True
    options.skipAttributeCreation = True
    options.overrideGeometryType = QgsWkbTypes.Type.MultiPolygon
    failed, why, *_names = QgsVectorFileWriter.writeAsVectorFormatV3(layer, path, QgsProject.instance().transformContext(), options)
    if failed != QgsVectorFileWriter.WriterError.NoError:
        raise Failure(why)
    return int(layer.selectedFeatureCount())


def _layer_list(workspace: Workspace) -> QListWidget:
    choices = QListWidget()
    choices.setMaximumHeight(140)
    for layer in workspace.ready().layers.values():
        if "geometry" in layer and layer["mode"] != "backup":
            item = QListWidgetItem(layer["name"], choices)
            item.setCheckState(Qt.CheckState.Checked if layer["by_area"] else Qt.CheckState.Unchecked)
            # Other units may count on a layer's going by area, so it is not ended in passing.
            if layer["by_area"]:
                item.setFlags(Qt.ItemFlag.NoItemFlags)
    return choices


def _ticked(choices: QListWidget) -> list[str]:
    items = map(choices.item, range(choices.count()))
    return [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]


def _limit(workspace: Workspace, names: list[str]) -> Flow[None]:
    for name in names:
        if not workspace.synced(name)["by_area"]:
            yield from workspace.call("layer", "set", "--by-area", "--", name)
