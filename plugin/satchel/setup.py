"""Joining a network, and telling the plugin where a node, its GeoPackage and the program are."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.gui import QgisInterface, QgsFileWidget, QgsPasswordLineEdit
from qgis.PyQt.QtWidgets import QFileDialog

from . import nodes
from .nodes import Node
from .process import Cancelled, Failure
from .program import NoProgram
from .sync import sync
from .widgets import Form, ask, path_field, path_in
from .words import _
from .workspace import Workspace

if TYPE_CHECKING:
    from .runner import Flow


def join(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    try:
        yield from workspace.program.call(".", "version")
    except NoProgram as missing:
        ask(iface, str(missing), _("Choose the program…"))
        yield from choose_program(iface, workspace)
    introduction = _("Your administrator has sent you an invite. The layers and the project will be kept in the folder that you choose.")
    with Form(iface, _("Join a network"), _("Join"), introduction) as form:
        invite = form.add(_("Invite"), path_field(QgsFileWidget.StorageMode.GetFile, _("Invites (*.invite);;All files (*)")))
        folder = form.add(_("Folder"), path_field(QgsFileWidget.StorageMode.GetDirectory))
        passphrase, complaint = None, ""
        while True:
            form.fill_in(complaint)
            try:
                node = yield from _join(workspace, path_in(invite), path_in(folder), passphrase.text() if passphrase else "")
                break
            except (Failure, OSError) as failure:
                complaint = str(failure)
                if isinstance(failure, Failure) and failure.needs == "passphrase":
                    passphrase = passphrase or form.add(_("Passphrase"), QgsPasswordLineEdit())
                    passphrase.setFocus()
                    complaint = _("This invite is sealed. Type its passphrase.")
    yield from workspace.switch(node)
    yield from sync(iface, workspace)


def _join(workspace: Workspace, invite: str, folder: str, passphrase: str) -> Flow[Node]:
    if not os.path.isfile(invite):
        raise Failure(_("Choose the invite's file."))
    if not os.path.isabs(folder):
        raise Failure(_("Choose a folder for the layers, by its whole path."))
    name = Path(invite).stem
    node = Node(nodes.new_folder(name), os.path.join(folder, name + ".gpkg"))
    if os.path.exists(node.database):
        raise Failure(_("{file} exists already. Choose another folder.").format(file=node.database))
    os.makedirs(folder, exist_ok=True)
    yield from workspace.program.call(node.folder, "join", f"--db={node.database}", "--", invite, passphrase=passphrase)
    return node


def choose_node(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    folder = _chosen(QFileDialog.getExistingDirectory(iface.mainWindow(), _("The node's folder, which holds satchel.json")))
    if not nodes.is_node(folder):
        raise Failure(_("{folder} is not a node's folder. Choose the one that holds satchel.json.").format(folder=folder))
    yield from workspace.switch(next((node for node in nodes.known() if node.folder == folder), Node(folder)))


def choose_database(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    path, _filter = QFileDialog.getOpenFileName(iface.mainWindow(), _("Where is it now?"), "", "GeoPackage (*.gpkg)")
    yield from workspace.call("config", "db", _chosen(path))
    yield from workspace.read()


def choose_program(iface: QgisInterface, workspace: Workspace) -> Flow[None]:
    files = "satchel (*.exe)" if sys.platform == "win32" else ""
    path, _filter = QFileDialog.getOpenFileName(iface.mainWindow(), _("The program satchel"), "", files)
    yield from workspace.program.choose(_chosen(path))
    yield from workspace.read()


def _chosen(path: str) -> str:
    if not path:
        raise Cancelled
    return os.path.normpath(path)
