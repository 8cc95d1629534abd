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


def bring_up_to_date(iface: QgisInterface, workspace: Workspace, before: tuple[str, int, int], had: list[str]) -> None:
    """Follows a sync. before is the project's version from before that, and had the node's projects then."""
    projects = [path for path in workspace.ready().status.get("projects", []) if os.path.isfile(path)]
    now = version()
    was_satchels = any(_same(before[0], path) for path in had)
    with suppress(Cancelled):
        if was_satchels and now[0] == before[0] and now != before and projects:
            # A project that satchel made is removed when a published one comes.
            path = now[0] if os.path.isfile(now[0]) else projects[0]
            extent, crs = iface.mapCanvas().extent(), QgsProject.instance().crs()
            _open(iface, path, _("A new version of the project has come."))
            if QgsProject.instance().crs() == crs:
                iface.mapCanvas().setExtent(extent)
        elif projects and not had and not layers.of_node(workspace.current()):
            open_own(iface, projects[0])


def open_own(iface: QgisInterface, path: str) -> None:
    _open(iface, path, _("The project {name} is ready.").format(name=os.path.basename(path)))


def _same(a: str, b: str) -> bool:
    return os.path.normcase(os.path.realpath(a)) == os.path.normcase(os.path.realpath(b))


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
