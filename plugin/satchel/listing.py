"""The panel's list of features: conflicts, what waits to go, what came in, and missing files."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from qgis.core import QgsGeometry
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QTreeWidget, QTreeWidgetItem

from . import canvas, layers
from .model import Change, Conflict
from .widgets import tooltip, verb_of
from .words import _, ngettext, sentence, when
from .workspace import LISTED, State, Workspace


class Listing(QTreeWidget):
    conflict_chosen = pyqtSignal(str)

    def __init__(self, map_canvas: QgsMapCanvas, workspace: Workspace) -> None:
        super().__init__()
        self._canvas, self._workspace = map_canvas, workspace
        self._acts: list[Callable[[], None]] = []
        self._collapsed = {"notes"}
        self.setHeaderHidden(True)
        self.setIndentation(12)
        self.itemClicked.connect(self._act)
        self.itemCollapsed.connect(lambda item: self._collapsed.add(item.data(0, Qt.ItemDataRole.UserRole)))
        self.itemExpanded.connect(lambda item: self._collapsed.discard(item.data(0, Qt.ItemDataRole.UserRole)))

    def show_state(self, state: State | None) -> None:
        scrolled = self.verticalScrollBar().value()
        self.clear()
        self._acts.clear()
        if state:
            self._add_conflicts(state)
            self._add_waiting(state)
            self._add_arrived(state)
            self._add_files(state)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scrolled)

    def _add_conflicts(self, state: State) -> None:
        if state.status["conflicts"]:
            section = self._section("conflicts", _("Conflicts ({count})").format(count=state.status["conflicts"]))
            groups: dict[str, list[Conflict]] = {}
            # A group is shown by the conflict that it is named after.
            for conflict in sorted(state.conflicts, key=lambda conflict: conflict.get("group", conflict["id"]) != conflict["id"]):
                groups.setdefault(conflict.get("group", conflict["id"]), []).append(conflict)
            for first, *others in list(groups.values())[:LISTED]:
                text = _("{layer} {key} and {more} more: {reason}") if others else "{layer} {key}: {reason}"
                text += " ({unit})" if state.is_central else ""
                self._entry(section, text.format(more=len(others), **first), partial(self.conflict_chosen.emit, first["id"]))
            self._count_rest(section, len(groups))
            if state.status["conflicts"] > len(state.conflicts):
                self._entry(section, _("Sync to see the newest."))

    def _add_waiting(self, state: State) -> None:
        # An edit that has not gone in is among the conflicts.
        waiting = [change for change in state.waiting if "conflict" not in change]
        counted = state.status["unsent"] + state.status["unacknowledged"]
        total = counted if counted > LISTED and not state.is_central else len(waiting)
        if not total:
            return
        title = _("Waiting to go, or for an answer ({count})") if state.status["unacknowledged"] else _("Waiting to go ({count})")
        self._add_changes(self._section("waiting", title.format(count=total)), waiting, total)

    def _add_arrived(self, state: State) -> None:
        arrival = state.status.get("arrived")
        if not arrival:
            return
        section = self._section("arrived", _("Came in, {time}").format(time=when(arrival["at"])))
        self._add_changes(section, state.arrived, arrival["changed"])
        if arrival["loaded"]:
            text = ngettext("{count} feature loaded", "{count} features loaded", arrival["loaded"])
            self._entry(section, text.format(count=arrival["loaded"]))

    def _add_files(self, state: State) -> None:
        files = state.status.get("files", {})
        lacking = state.status.get("missing_files", [])
        if files.get("missing"):
            section = self._section("files", _("Missing photos and files ({count})").format(count=files["missing"]))
            for file in lacking:
                self._entry(section, sentence(file["text"]), partial(self._zoom_to_key, file["layer"], file["key"]))
            self._count_rest(section, files["missing"])
        listed = {file["text"] for file in lacking}
        notes = [note for note in state.status["notes"] if note not in listed]
        if notes:
            section = self._section("notes", _("Good to know ({count})").format(count=len(notes)))
            for note in notes:
                self._entry(section, sentence(note))

    def _add_changes(self, section: QTreeWidgetItem, changes: list[Change], total: int) -> None:
        for change in changes:
            self._entry(section, _describe(change), partial(self._zoom_to_change, change))
        self._count_rest(section, total)

    def _section(self, name: str, title: str) -> QTreeWidgetItem:
        section = QTreeWidgetItem(self, [title])
        section.setData(0, Qt.ItemDataRole.UserRole, name)
        font = section.font(0)
        font.setBold(True)
        section.setFont(0, font)
        section.setToolTip(0, tooltip(title))
        section.setExpanded(name not in self._collapsed)
        return section

    def _entry(self, section: QTreeWidgetItem, text: str, act: Callable[[], None] = lambda: None) -> None:
        item = QTreeWidgetItem(section, [text])
        item.setToolTip(0, tooltip(text))
        item.setData(0, Qt.ItemDataRole.UserRole, len(self._acts))
        self._acts.append(act)

    def _count_rest(self, section: QTreeWidgetItem, total: int) -> None:
        rest = total - section.childCount()
        if rest > 0:
            self._entry(section, _("{count} not listed").format(count=rest))

    def _act(self, item: QTreeWidgetItem) -> None:
        if item.parent():
            self._acts[item.data(0, Qt.ItemDataRole.UserRole)]()

    def _zoom_to_change(self, change: Change) -> None:
        synced = self._workspace.synced(change["layer"])
        self._zoom(change["layer"], [layers.shape_of(row, synced) for row in (change["before"], change["after"])])

    def _zoom_to_key(self, name: str, key: str) -> None:
        synced = self._workspace.synced(name)
        found = (each for layer in self._workspace.on_map(name) for each in layers.features(layer, synced, [key] if key else []))
        self._zoom(name, [feature.geometry() for _key, feature in found])

    def _zoom(self, name: str, shapes: list[QgsGeometry]) -> None:
        shapes, crs = [shape for shape in shapes if not shape.isEmpty()], self._workspace.crs(name)
        if shapes:
            canvas.zoom(self._canvas, shapes, crs)
            self._canvas.flashGeometries(shapes[-1:], crs)


def _describe(change: Change) -> str:
    text = f"{change['layer']} {change['key']}: {verb_of(change['op'], change.get('removed', False))}"
    before, after = change["before"], change["after"]
    if before and after:
        text += " " + ", ".join(column for column in after if before.get(column) != after[column])
    return text
