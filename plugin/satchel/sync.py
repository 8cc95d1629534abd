"""The Sync button."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from qgis.core import Qgis
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QHBoxLayout, QLineEdit, QProgressDialog, QWidget

from . import drives, editing, nodes, project
from .model import Visit
from .process import Reply
from .runner import Job
from .widgets import Form, button, tell, warn
from .words import _, ngettext
from .workspace import Workspace

if TYPE_CHECKING:
    from .runner import Flow


def sync(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    node = workspace.current()
    if not workspace.state:
        yield from workspace.read()
    status = workspace.ready().status
    editing.save_or_discard(iface, node)
    sticks = yield from _find_sticks(workspace)
    earlier = [box for box in node.boxes if "://" in box or os.path.isdir(box)]
    box, note = _ask_where(iface, sticks, [*earlier, *(remote["name"] for remote in status["remotes"])])
    before = project.version()
    try:
        reply = yield from workspace.call("sync", f"--note={note}", "--", box)
        if any(bundle.get("in_use") for bundle in reply.value["imported"]):
            sent = reply.value["exported"]
            reply = yield from _sync_released(iface, workspace, box)
            reply.value["exported"] += sent
    finally:
        # A sync that failed or was stopped may have applied some bundles.
        editing.reload(node)
        workspace.refresh()
    node.boxes = [box, *(other for other in node.boxes if other != box)][:5]
    nodes.remember(node)
    yield from workspace.read()
    project.bring_up_to_date(iface, workspace, before, status.get("projects", []))
    _report(iface, workspace, reply, box)


def _find_sticks(workspace: Workspace) -> Flow[list[str]]:
    roots = yield Job(lambda _progress, _cancelled: drives.plugged_in())
    found = (yield from workspace.call("find", "--", *roots)).value if roots else []
    return [box["box"] for box in found]


def _ask_where(iface: QgisInterface, sticks: list[str], others: list[str]) -> tuple[str, str]:
    if sticks:
        introduction = ngettext("A stick with this network's bundles is plugged in.", "Several places hold its bundles.", len(sticks))
    else:
        introduction = _("No stick with this network's bundles was found. Choose a folder, or type a server's https:// address.")
    with Form(iface, _("Sync"), _("Sync"), introduction) as form:
        place = QComboBox()
        place.setEditable(True)
        place.addItems(list(dict.fromkeys(sticks + others)))
        row = QHBoxLayout(form.add(_("With"), QWidget()))
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(place, 1)
        browse = button(_("Folder…"), lambda: place.setEditText(QFileDialog.getExistingDirectory(form) or place.currentText()))
        browse.setAutoDefault(False)
        row.addWidget(browse)
        note = form.add(_("Note"), QLineEdit())
        note.setPlaceholderText(_("What did you do? Optional"))
        note.setMaxLength(500)
        (note if place.count() else place).setFocus()
        form.fill_in()
        while not _box_in(place):
            form.fill_in(_("Say where the bundles are."))
        return _box_in(place), note.text()


def _box_in(place: QComboBox) -> str:
    box = str(place.currentText()).strip(' "')
    # "E:" alone is not the root of a drive.
    return box + os.sep if box and os.path.splitdrive(box)[0] == box else box


def _sync_released(iface: QgisInterface, workspace: Workspace, box: str) -> Flow[Reply]:
    node = workspace.current()
    editing.save_or_discard(iface, node)
    shield = QProgressDialog(_("Some features get new numbers. The layers are back in a moment."), _("Cancel"), 0, 0, iface.mainWindow())
    shield.setWindowTitle("satchel")
    shield.setWindowModality(Qt.WindowModality.ApplicationModal)
    shield.canceled.connect(workspace.runner.cancel)
    # Cancel hides the dialog, which must stay until the layers are back.
    shield.canceled.connect(shield.show, Qt.ConnectionType.QueuedConnection)
    shield.show()
    try:
        with editing.released(iface, node):
            # QGIS closes its pooled connections from its event loop, which this lets run.
            yield Job(lambda _progress, _cancelled: None)
            return (yield from workspace.call("sync", "--", box))
    finally:
        shield.hide()
        shield.deleteLater()


def _report(iface: QgisInterface, workspace: Workspace, reply: Reply, box: str) -> None:
    visit: Visit = reply.value
    state = workspace.ready()
    received = any(bundle["outcome"] == "applied" for bundle in visit["imported"])
    if reply.warnings:
        warn(iface, reply.warnings)
    elif not state.status["layers"] and not state.is_central:
        text = _("{box} has no bundle for {name} yet. Sync again with a stick or a server that your administrator has written to.")
        tell(iface, text.format(box=box, name=state.status["name"]), Qgis.MessageLevel.Warning)
    else:
        news = _("News has come in.") if received else _("Nothing new has come in.")
        sent = _("Your bundle is on {box}.").format(box=box) if visit["exported"] else _("There was nothing to send.")
        tell(iface, f"{news} {sent}")
    if any(bundle["conflicts"] for bundle in visit["imported"]) and state.conflicts:
        tell(iface, _("Some edits are in conflict. They are marked on the map, and listed in the panel."), Qgis.MessageLevel.Warning)
