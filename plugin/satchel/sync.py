"""The Sync button."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsProject
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QHBoxLayout, QLineEdit, QProgressDialog, QWidget

from . import drives, editing, nodes, project
from .model import Stick, Visit
from .nodes import Node
from .presence import is_open_elsewhere
from .process import Reply
from .runner import Job
from .widgets import Form, button, tell, warn, withdraw_messages
from .words import _, ngettext
from .workspace import Workspace

if TYPE_CHECKING:
    from .runner import Flow


def sync(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    node = workspace.current()
    withdraw_messages(iface)
    if not workspace.state:
        yield from workspace.read()
    status = workspace.ready().status
    roots, earlier = yield Job(lambda _progress, _cancelled: (drives.plugged_in(), _still_there(node.boxes)))
    sticks: list[Stick] = (yield from workspace.call("find", "--", *roots)).value if roots else []
    editing.save_or_discard(iface, node)
    box, note = _ask_where(iface, sticks, [*earlier, *(remote["name"] for remote in status["remotes"])])
    before = project.version()
    # A sync that fails or is stopped may have applied some bundles, so the node is read again in any case.
    workspace.refresh()
    with editing.paused(iface, node):
        reply = yield from workspace.call("sync", *_promises(node), f"--note={note}", "--", box)
    if any(bundle.get("in_use") for bundle in reply.value["imported"]):
        sent = reply.value["exported"]
        reply = yield from _sync_released(iface, workspace, box)
        reply.value["exported"] += sent
    yield from workspace.read()
    # A first sync that has brought nothing was with the wrong place.
    if workspace.ready().status["layers"]:
        node.boxes = [box, *(other for other in node.boxes if other != box)][:5]
        nodes.remember(node)
    if not status.get("projects") or project.version() != before:
        project.offer(iface, workspace)
    _report(iface, workspace, reply, box)


def sync_closed(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    """Syncs with the project closed, since Windows lets nobody replace a base map that QGIS has open."""
    path = QgsProject.instance().fileName()
    editing.save_or_discard(iface, workspace.current())
    if not iface.newProject(True):
        return
    try:
        yield from sync(iface, workspace)
    finally:
        if os.path.isfile(path):
            iface.addProject(path)


def _still_there(boxes: list[str]) -> list[str]:
    return [box for box in boxes if "://" in box or os.path.isdir(box)]


def _likely(sticks: list[Stick], others: list[str]) -> str:
    """Returns the place to suggest, or "" if that would be a guess. An old copy of a stick has bundles too."""
    found = [stick["box"] for stick in sticks]
    with_news = [stick["box"] for stick in sticks if stick["waiting"]]
    if len(with_news) == 1:
        return with_news[0]
    used_before = [box for box in others if box in with_news or not with_news and (not found or os.path.isabs(box))]
    if used_before:
        return used_before[0]
    return found[0] if len(found) == 1 else ""


def _ask_where(iface: QgisInterface, sticks: list[Stick], others: list[str]) -> tuple[str, str]:
    if sticks:
        introduction = ngettext("A stick with this network's bundles is plugged in.", "Several places hold its bundles.", len(sticks))
    elif others:
        introduction = _("No drive with this network's bundles was found, so here is the place that you used before.")
    else:
        introduction = _("No stick with this network's bundles was found. Choose a folder, or type a server's https:// address.")
    with Form(iface, _("Sync"), _("Sync"), introduction) as form:
        place = QComboBox()
        place.setEditable(True)
        place.addItems(list(dict.fromkeys([*(stick["box"] for stick in sticks), *others])))
        place.setEditText(_likely(sticks, others))
        row = QHBoxLayout(form.add(_("With"), QWidget()))
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(place, 1)
        browse = button(_("Folder…"), lambda: place.setEditText(QFileDialog.getExistingDirectory(form) or place.currentText()))
        browse.setAutoDefault(False)
        row.addWidget(browse)
        note = form.add(_("Note"), QLineEdit())
        note.setPlaceholderText(_("What did you do? Optional"))
        note.setMaxLength(500)
        (note if place.currentText() else place).setFocus()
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
            return (yield from workspace.call("sync", *_promises(node), "--", box))
    finally:
        editing.reload(node)
        shield.hide()
        shield.deleteLater()


def _promises(node: Node) -> list[str]:
    """This QGIS has saved its edits, but it cannot speak for another."""
    return [] if is_open_elsewhere(node) else ["--all-saved"]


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
        tell(iface, _("Some edits are in conflict. The panel lists them."), Qgis.MessageLevel.Warning)
