"""Marks the features that are in conflict, and turns an attempt to edit one into its conflict."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import partial

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from . import canvas, layers
from .workspace import Workspace


class Locks(QObject):
    # attempted has the id of the conflict whose feature the user has tried to edit. The edit is undone by then.
    attempted = pyqtSignal(str)

    def __init__(self, map_canvas: QgsMapCanvas, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.marks = canvas.Overlay(map_canvas, canvas.LOCKED)
        self._guards: list[_Guard] = []

    def update(self) -> None:
        self.clear()
        state = self._workspace.state
        if not state:
            return
        by_layer: dict[str, dict[str, str]] = defaultdict(dict)
        for conflict in state.conflicts:
            by_layer[conflict["layer"]][conflict["key"]] = conflict["id"]
        for name, ids in by_layer.items():
            for layer in self._workspace.on_map(name):
                found = list(layers.features(layer, self._workspace.synced(name), ids))
                entry = QgsProject.instance().layerTreeRoot().findLayer(layer)
                if entry and entry.isVisible():
                    self.marks.add((feature.geometry() for _key, feature in found), layer.crs())
                # Only a unit locks the features that are in conflict.
                if not state.is_central:
                    self._guards.append(_Guard(self, layer, {feature.id(): ids[key] for key, feature in found}))

    def clear(self) -> None:
        self.marks.clear()
        for guard in self._guards:
            guard.end()
        self._guards.clear()


class _Guard(QObject):
    """Undoes each edit of a layer that touches a locked feature. It could not be saved, and would hold up those that can."""

    def __init__(self, locks: Locks, layer: QgsVectorLayer, conflicts: dict[int, str]) -> None:
        super().__init__()
        self._locks, self._layer, self._conflicts = locks, layer, conflicts
        # _attempt is the conflict that was touched, and where the layer's undo stack stood before that.
        self._attempt: tuple[str, int] | None = None
        self._signals = (layer.attributeValueChanged, layer.geometryChanged, layer.featureDeleted)
        layer.raiseError.connect(self._refused)
        for signal in self._signals:
            signal.connect(self._touched)

    def end(self) -> None:
        self._attempt = None
        if not sip.isdeleted(self._layer):
            self._layer.raiseError.disconnect(self._refused)
            for signal in self._signals:
                signal.disconnect(self._touched)

    def _refused(self, message: str) -> None:
        """In a transaction group the database refuses the edit at once, and GDAL's message names the feature."""
        if "in conflict" in message:
            named = [*map(int, re.findall(r"feature (\d+)", message)), *self._layer.selectedFeatureIds(), *self._conflicts]
            for feature in [feature for feature in named if feature in self._conflicts][:1]:
                QTimer.singleShot(0, partial(self._locks.attempted.emit, self._conflicts[feature]))

    def _touched(self, feature: int, *_values: object) -> None:
        if feature in self._conflicts and not self._attempt:
            self._attempt = self._conflicts[feature], self._layer.undoStack().index()
            QTimer.singleShot(0, self._undo)

    def _undo(self) -> None:
        if not self._attempt or sip.isdeleted(self._layer):
            return
        if self._layer.isEditCommandActive():
            QTimer.singleShot(100, self._undo)
            return
        conflict, before = self._attempt
        stack = self._layer.undoStack()
        # The same signals come when the user undoes an older edit.
        is_new = stack.index() > before
        if is_new:
            stack.setIndex(before)
            self._layer.triggerRepaint()
        self._attempt = None
        if is_new:
            self._locks.attempted.emit(conflict)
