"""Opens a unit's project, and opens it again when a sync has brought another."""

from __future__ import annotations

import os
from contextlib import suppress

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface

from . import layers
from .process import Cancelled
from .widgets import ask
from .words import _
from .workspace import Workspace


def version() -> tuple[str, int, int]:
    """Returns what tells the open project's file from another version of it."""
    path = QgsProject.instance().fileName()
    with suppress(OSError):
        found = os.stat(path)
        return path, found.st_mtime_ns, found.st_size
    return path, 0, 0


def newer(workspace: Workspace) -> str:
    """Returns the path of the project that has taken the open one's place on disk, or ""."""
    projects = workspace.ready().status.get("projects", [])
    path, *stamp = now = version()
    if now == workspace.project_version or not projects or not layers.of_node(workspace.current()):
        return ""
    # A project that satchel made is removed when a published one comes.
    return str(path if any(stamp) else projects[0])


def offer(iface: QgisInterface, workspace: Workspace) -> None:
    """Follows a sync that has brought the first project, or may have brought another."""
    projects = [path for path in workspace.ready().status.get("projects", []) if os.path.isfile(path)]
    with suppress(Cancelled):
        if newer(workspace):
            reopen(iface, newer(workspace))
        elif projects and not layers.of_node(workspace.current()):
            open_own(iface, projects[0])


def reopen(iface: QgisInterface, path: str) -> None:
    extent, crs = iface.mapCanvas().extent(), QgsProject.instance().crs()
    _open(iface, path, _("A new version of the project has come."))
    if QgsProject.instance().crs() == crs:
        iface.mapCanvas().setExtent(extent)


def open_own(iface: QgisInterface, path: str) -> None:
    _open(iface, path, _("The project {name} is ready.").format(name=os.path.basename(path)))


def _open(iface: QgisInterface, path: str, news: str) -> None:
    project = QgsProject.instance()
    vectors = [layer for layer in project.mapLayers().values() if isinstance(layer, QgsVectorLayer)]
    at_risk = [layer.name() for layer in vectors if layer.isModified() or layer.providerType() == "memory" and layer.featureCount()]
    if at_risk:
        loss = _("Opening it discards what is not saved in {layers}.").format(layers=", ".join(sorted(at_risk)))
        ask(iface, f"{news} {loss}", _("Discard that, and open it"))
    elif project.isDirty() and project.count():
        ask(iface, news + " " + _("Opening it discards unsaved changes to the open project. Your features are saved."), _("Open it"))
    for layer in vectors:
        layer.rollBack()
    iface.addProject(path)
