"""Puts the plugin's actions and panels into QGIS, and keeps them in step with the project."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsApplication, QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import Qt, QTimer, pyqtBoundSignal
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QMenu

from . import admin, history, network, setup
from .conflict import ConflictPanel
from .locks import Locks
from .panel import Panel
from .project import version
from .rescue import rescue
from .sync import sync
from .widgets import tell
from .words import _
from .workspace import State, Workspace

if TYPE_CHECKING:
    from .runner import Flow


class Plugin:
    def __init__(self, iface: QgisInterface) -> None:
        self._iface = iface
        # Each action comes with the test of whether the node allows it.
        self._actions: list[tuple[QAction, Callable[[State | None], bool]]] = []
        self._connections: list[tuple[pyqtBoundSignal, Callable[..., object]]] = []

    def initGui(self) -> None:
        iface = self._iface
        self.workspace = Workspace()
        self.panel = Panel(iface, self.workspace)
        self.conflict = ConflictPanel(iface, self.workspace)
        self.locks = Locks(iface.mapCanvas(), self.workspace)
        iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        iface.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, self.conflict)
        self.conflict.hide()
        self._add_actions()
        # Layers are often added, or saved, several at a time.
        self._after_save = _delayed(500, self.workspace.refresh)
        self._after_layers = _delayed(200, lambda: self.workspace.runner.start("", self.workspace.follow_project()))
        self.timers = (self._after_save, self._after_layers)
        self._connect_own()
        self._connect_qgis()
        self._watch(QgsProject.instance().mapLayers().values())
        self._after_layers.start()

    def unload(self) -> None:
        for timer in self.timers:
            timer.stop()
        self.workspace.runner.close()
        self.workspace.presence.leave()
        for signal, slot in self._connections:
            signal.disconnect(slot)
        for layer in _tables(QgsProject.instance().mapLayers().values()):
            with suppress(TypeError):
                layer.beforeCommitChanges.disconnect(self._saving)
                layer.afterCommitChanges.disconnect(self._saved)
        self.conflict.close()
        self.locks.clear()
        for dock in (self.panel, self.conflict):
            self._iface.removeDockWidget(dock)
        for widget in (self.panel, self.conflict, self._toolbar, self.menu):
            widget.deleteLater()

    def _add_actions(self) -> None:
        self.menu = QMenu("satchel", self._iface.mainWindow())
        self._iface.pluginMenu().addMenu(self.menu)
        self._toolbar = self._iface.addToolBar("satchel")
        self._toolbar.setObjectName("satchelToolBar")
        show = self.panel.toggleViewAction()
        show.setIcon(QIcon(str(Path(__file__).with_name("icon.svg"))))
        self.menu.addAction(show)
        syncing = self._add(_("Sync…"), sync, lambda _state: bool(self.workspace.node))
        syncing.setIcon(QgsApplication.getThemeIcon("/mActionReload.svg"))
        self._toolbar.addActions([show, syncing])
        self.menu.addSeparator()
        self._add(_("History of the selected feature"), history.of_feature, bool)
        self._add(_("Layer as of a date (at central)…"), history.as_of, lambda state: bool(state and state.is_central))
        self.menu.addSeparator()
        self._add(_("Publish this project…"), admin.publish, _may_administer)
        self._add(_("Add a unit…"), admin.add_unit, _may_administer)
        self._add(_("Map the units"), network.map_network, _may_administer)
        self.menu.addSeparator()
        self._add(_("Join a network…"), setup.join)
        self._add(_("Use a node that exists…"), setup.choose_node)
        self._add(_("Choose the program…"), setup.choose_program)

    def _add(
        self,
        text: str,
        flow: Callable[[QgisInterface, Workspace], Flow[None]],
        allowed: Callable[[State | None], bool] = lambda _state: True,
    ) -> QAction:
        action = self.menu.addAction(text)
        action.triggered.connect(lambda: self.workspace.runner.start(text.rstrip("…"), flow(self._iface, self.workspace)))
        self._actions.append((action, allowed))
        return action

    def _enable(self) -> None:
        for action, allowed in self._actions:
            action.setEnabled(not self.workspace.runner.title and allowed(self.workspace.state))

    def _connect_own(self) -> None:
        self.workspace.runner.failed.connect(lambda text: tell(self._iface, text, Qgis.MessageLevel.Critical))
        self.workspace.runner.changed.connect(self._enable)
        self.workspace.changed.connect(self._enable)
        self.workspace.changed.connect(self.locks.update)
        self.panel.listing.conflict_chosen.connect(self.conflict.open)
        hint = _("This feature is locked until its conflict is settled, so your edit was undone.")
        self.locks.attempted.connect(lambda conflict: self.conflict.open(conflict, hint))
        self._enable()

    def _connect_qgis(self) -> None:
        project, canvas = QgsProject.instance(), self._iface.mapCanvas()
        self._note_project()
        self._connect(self._iface.projectRead, self._note_project)
        self._connect(project.projectSaved, self._note_project)
        self._connect(project.layersAdded, self._watch)
        self._connect(project.cleared, self.conflict.close)
        self._connect(project.cleared, self.locks.clear)
        self._connect(project.cleared, self._after_layers.start)
        self._connect(canvas.layersChanged, self.locks.update)
        self._connect(canvas.destinationCrsChanged, self.locks.update)
        self._connect(canvas.destinationCrsChanged, self.conflict.redraw)
        # QGIS restores the panels of the last session after it has loaded the plugins.
        self._connect(self._iface.initializationCompleted, self.conflict.close)

    def _connect(self, signal: pyqtBoundSignal, slot: Callable[..., object]) -> None:
        signal.connect(slot)
        self._connections.append((signal, slot))

    def _watch(self, added: Iterable[QgsMapLayer]) -> None:
        # A layer's signal must not be kept for later: using it once the layer has gone crashes QGIS.
        for layer in _tables(added):
            layer.beforeCommitChanges.connect(self._saving)
            layer.afterCommitChanges.connect(self._saved)
            self._after_layers.start()

    def _saving(self) -> None:
        # Reading the node holds the database for a while, and the user's save must not wait for that.
        self.workspace.runner.cancel_housekeeping()
        if self.workspace.node:
            rescue(self._iface, self.workspace.node)

    def _note_project(self) -> None:
        self.workspace.project_version = version()

    def _saved(self) -> None:
        self._after_save.start()


def _tables(layers: Iterable[QgsMapLayer]) -> list[QgsVectorLayer]:
    return [layer for layer in layers if isinstance(layer, QgsVectorLayer) and layer.providerType() in ("ogr", "postgres")]


def _may_administer(state: State | None) -> bool:
    return bool(state and state.may_administer)


def _delayed(milliseconds: int, act: Callable[[], None]) -> QTimer:
    timer = QTimer()
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(act)
    return timer
