"""The panel in which one conflict is settled."""

from __future__ import annotations

import json
import os
import tempfile
from typing import TYPE_CHECKING

from qgis.core import QgsGeometry
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtGui import QCloseEvent, QColor, QIcon, QPixmap
from qgis.PyQt.QtWidgets import QCheckBox, QDockWidget, QGridLayout, QHBoxLayout, QVBoxLayout, QWidget

from . import canvas, editing, layers
from .comparison import Comparison
from .model import Change, Conflict
from .process import Failure, list_option
from .sketch import Sketch
from .widgets import ask, button, label, tell, verb_of
from .words import _, sentence
from .workspace import Workspace

if TYPE_CHECKING:
    from .runner import Flow


class ConflictPanel(QgsDockWidget):
    def __init__(self, iface: QgisInterface, workspace: Workspace) -> None:
        super().__init__(_("satchel conflict"))
        self.setObjectName("satchelConflict")
        self._iface, self._workspace = iface, workspace
        self.conflict: Conflict | None = None
        self._sketch: Sketch | None = None
        self._shapes: dict[str, QgsGeometry] = {}
        pens = {"base": canvas.BASE, "current": canvas.CENTRAL, "unit": canvas.UNIT}
        self.overlays = {side: canvas.Overlay(iface.mapCanvas(), pen) for side, pen in pens.items()}
        self._legend = {side: _legend_entry(pens[side]) for side in ("base", "unit", "current")}
        self._title, self._reason, self._hint = label(bold=True), label(), label(bold=True)
        self.table = Comparison()
        self._keep_unit = button("", lambda: self._settle("--keep=unit"))
        self._keep_central = button(_("Keep central's"), lambda: self._settle("--keep=central"))
        self._keep_ticked = button(_("Keep the ticked values"), lambda: self._settle(_take(self.table.taken())))
        self._keep_both = button(_("Keep both"), lambda: self._settle("--as-new"))
        self._keep_merged = button(_("Merge the rest"), lambda: self._settle("--keep=merged"))
        self._keep_merged.setToolTip(_("Takes the changes that do not clash with central's."))
        self._draw = button("", self._toggle_sketch)
        self._lay_out()
        workspace.runner.changed.connect(self._enable)
        workspace.changed.connect(self._close_if_settled)

    def _lay_out(self) -> None:
        self.setWidget(QWidget())
        legend, buttons, column = QHBoxLayout(), QGridLayout(), QVBoxLayout(self.widget())
        for entry in self._legend.values():
            entry.toggled.connect(self.redraw)
            legend.addWidget(entry)
        legend.addStretch()
        legend.addWidget(self._draw)
        for place, choice in enumerate((self._keep_unit, self._keep_central, self._keep_ticked, self._keep_merged, self._keep_both)):
            buttons.addWidget(choice, 0, place)
        column.addWidget(self._title)
        column.addWidget(self._reason)
        column.addLayout(legend)
        column.addWidget(self.table, 1)
        column.addWidget(self._hint)
        column.addLayout(buttons)

    def open(self, conflict_id: str, hint: str = "") -> None:
        self._workspace.runner.start(_("Opening the conflict"), self._open(conflict_id, hint))

    def _open(self, conflict_id: str, hint: str = "") -> Flow[None]:
        if editing.holds_database(self._workspace.current()):
            editing.save_or_discard(self._iface, self._workspace.current())
        conflict: Conflict = (yield from self._workspace.call("conflicts", "show", conflict_id)).value
        if conflict.get("resolution"):
            self.close()
            self._workspace.refresh()
            raise Failure(_("That conflict has been settled meanwhile."))
        is_new = not self.conflict or self.conflict["id"] != conflict_id
        if is_new and self._sketch and self._sketch.is_edited():
            ask(self._iface, _("Opening another conflict discards the shape that you have drawn."), _("Discard the drawing"))
        if is_new:
            self._end_sketch()
        # What the user has ticked stays for as long as the values do.
        if is_new or self.conflict and self.conflict["shown"] != conflict["shown"]:
            self._present(conflict, {} if is_new else self.table.corrections())
        self._say(hint)
        self._come_up()
        if is_new:
            shapes = [shape for side in self._shapes for layer, shape in self._group_shapes(side) if layer == conflict["layer"]]
            canvas.zoom(self._iface.mapCanvas(), shapes, self._workspace.crs(conflict["layer"]))

    def _come_up(self) -> None:
        # Beside an attribute table it would make the window wider than the screen.
        window = self._iface.mainWindow()
        docks = (dock for dock in window.findChildren(QDockWidget) if dock.isVisible() and not dock.isFloating())
        neighbour = next((dock for dock in docks if window.dockWidgetArea(dock) == window.dockWidgetArea(self)), None)
        if neighbour and not self.isVisible() and not self.isFloating():
            window.tabifyDockWidget(neighbour, self)
        self.setUserVisible(True)

    def _present(self, conflict: Conflict, typed: dict[str, str]) -> None:
        self.conflict = conflict
        rows, synced = conflict["rows"], self._workspace.synced(conflict["layer"])
        versions = {"base": rows["base"], "current": rows["current"], "unit": rows["unit"]}
        self._shapes = {side: layers.shape_of(row, synced) for side, row in versions.items()}
        is_mine = conflict["unit"] == self._workspace.ready().status["name"]
        unit = _("Mine") if is_mine else conflict["unit"]
        for side, name in (("base", _("Before")), ("unit", unit), ("current", _("Central"))):
            self._legend[side].setText(name)
            self._legend[side].setVisible(any(not shape.isEmpty() for _layer, shape in self._group_shapes(side)))
        self._title.setText(f"{conflict['layer']} {conflict['key']}")
        self._reason.setText("\n".join([sentence(conflict["reason"]), *_together(conflict)]))
        self.table.show_columns(conflict["columns"], unit, typed)
        keep = _("Keep mine") if is_mine else _("Keep {unit}'s").format(unit=unit)
        self._keep_unit.setText(keep if rows["unit"] or "group" in conflict else _("{keep}: delete it").format(keep=keep))
        self._keep_unit.setToolTip(_("Makes this edit again. What it did not change stays as central has it."))
        self._keep_ticked.setVisible(any(column["differs"] for column in conflict["columns"]))
        self._keep_merged.setVisible(conflict.get("mergeable", False))
        self._keep_both.setVisible(conflict.get("copyable", False))
        self._draw.setVisible("group" not in conflict and any(not shape.isEmpty() for shape in self._shapes.values()))
        self.redraw()

    def redraw(self) -> None:
        for side, overlay in self.overlays.items():
            overlay.clear()
            if self.conflict and self._legend[side].isChecked():
                for layer, shape in self._group_shapes(side):
                    overlay.add([shape], self._workspace.crs(layer))

    def _group_shapes(self, side: str) -> list[tuple[str, QgsGeometry]]:
        """Returns one version of the feature and of those that go with it, each with its layer's name."""
        if not self.conflict:
            return []
        shapes = [(self.conflict["layer"], self._shapes[side])]
        for edit in self.conflict["together"]["edits"] if "together" in self.conflict else []:
            row = {"base": edit["before"], "unit": edit["after"], "current": edit["current"]}[side]
            shapes.append((edit["layer"], layers.shape_of(row, self._workspace.synced(edit["layer"]))))
        return shapes

    def _say(self, hint: str) -> None:
        self._hint.setText(sentence(hint))
        self._hint.setVisible(bool(hint))

    def _enable(self) -> None:
        self.widget().setEnabled(not self._workspace.runner.title)

    def _toggle_sketch(self) -> None:
        if self._sketch or not self.conflict:
            self._end_sketch()
            return
        column = self._workspace.synced(self.conflict["layer"])["geometry"]
        sides = ("unit", "current", "base") if column in self.table.taken() else ("current", "unit", "base")
        start = next(self._shapes[side] for side in sides if not self._shapes[side].isEmpty())
        self._sketch = Sketch(self._iface, start, self._workspace.crs(self.conflict["layer"]))
        self._draw.setText(_("Discard the drawing"))
        self._say(_("Edit the green shape with any of QGIS's tools. It replaces the shape of the version that you then keep."))

    def _end_sketch(self) -> None:
        if self._sketch:
            self._sketch.discard()
        self._sketch = None
        self._draw.setText(_("Draw the right shape"))
        self._say("")

    def _settle(self, way: str) -> None:
        if self.conflict:
            self._workspace.runner.start(_("Settling the conflict"), self._resolve(self.conflict, way))

    def _resolve(self, conflict: Conflict, way: str) -> Flow[None]:
        workspace = self._workspace
        editing.save_or_discard(self._iface, workspace.current())
        try:
            corrections = self.table.corrections()
            if self._sketch:
                corrections[workspace.synced(conflict["layer"])["geometry"]] = self._sketch.shape()
            with editing.paused(self._iface, workspace.current()):
                yield from _run_resolve(workspace, conflict, way, corrections)
        except Failure as refusal:
            # The row may have changed, and the next choice must be between the values that it has now.
            yield from self._open(conflict["id"], str(refusal))
            return
        self.close()
        yield from workspace.read()
        tell(self._iface, _("The conflict of {layer} {key} is settled. The next sync sends that.").format_map(conflict))

    def _close_if_settled(self) -> None:
        state = self._workspace.state
        if self.conflict and not self._workspace.trouble and not (state and self.conflict["id"] in [c["id"] for c in state.conflicts]):
            self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.conflict = None
        self._end_sketch()
        self.redraw()
        super().closeEvent(event)


def _together(conflict: Conflict) -> list[str]:
    """Returns lines on what a choice decides besides."""

    def listed(title: str, entries: list[str], count: int) -> list[str]:
        entries = entries[:6]
        rest = [_("{count} more").format(count=count - len(entries))] if count > len(entries) else []
        return [title, *(f"  • {entry}" for entry in entries + rest)] if count else []

    def named(changes: list[Change]) -> list[str]:
        return [f"{change['layer']} {change['key']}: {verb_of(change['op'])}" for change in changes]

    if "together" not in conflict:
        return []
    together = conflict["together"]
    undoing = _("Keeping this edit would also make these changes, which undo edits made elsewhere:")
    following = _("These edits were snapped to this one, and stay as they are if central's version is kept:")
    return [
        *listed(_("The same choice settles these edits:"), [edit["text"] for edit in together["edits"]], together["count"]),
        *listed(undoing, named(together["undoes"]), together["undo_count"]),
        *listed(following, named(together["followers"]), together["follower_count"]),
    ]


def _legend_entry(pen: canvas.Pen) -> QCheckBox:
    swatch = QPixmap(12, 12)
    swatch.fill(QColor(pen.colour))
    entry = QCheckBox()
    entry.setIcon(QIcon(swatch))
    entry.setChecked(True)
    return entry


def _take(columns: list[str]) -> str:
    return list_option("take", columns) if columns else "--keep=central"


def _run_resolve(workspace: Workspace, conflict: Conflict, way: str, corrections: dict[str, str]) -> Flow[None]:
    arguments = ["conflicts", "resolve", conflict["id"], way, f"--shown={conflict['shown']}"]
    # A shape can be longer than a command line may be.
    with tempfile.TemporaryDirectory(prefix="satchel-") as folder:
        if corrections:
            path = os.path.join(folder, "corrections.json")
            with open(path, "w", encoding="utf-8") as file:
                json.dump(corrections, file)
            arguments.append(f"--set-from={path}")
        yield from workspace.call(*arguments)
